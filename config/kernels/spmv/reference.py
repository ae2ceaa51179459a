import numpy as np


def reference(n, starts, columns, values, x):
    rows = np.repeat(np.arange(n), np.diff(starts))
    return {"y": np.bincount(rows, values * x[columns], minlength=n)}
