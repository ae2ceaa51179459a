import numpy as np


def reference(digits):
    return {"counts": np.bincount(digits.astype(np.int64) & 3, minlength=4)}
