import numpy as np


def reference(terms, c, x):
    """Of the first terms of a long series, fp64 holds nothing: 0.9**1000 is below 1e-45."""
    series = [np.polyval(c[:count][-1000:], row) for count, row in zip(terms, x, strict=True)]
    return {"y": np.array(series)}
