import numpy as np


def reference(x):
    return {"y": sum(x.astype(np.int64) >> bit & 1 for bit in range(32))}
