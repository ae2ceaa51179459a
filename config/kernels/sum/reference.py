import math


def reference(x):
    """Exactly rounded, so that the fp64 variants have something better to be measured against."""
    return {"return": math.fsum(x.tolist())}
