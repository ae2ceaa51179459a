import math


def reference(n, x):
    deviations = x - math.fsum(x.tolist()) / n
    return {"return": math.fsum((deviations**2).tolist()) / n}
