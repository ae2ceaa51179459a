import numpy as np


def reference(x):
    positive = x[x > 0]
    return {"kept": np.pad(positive, (0, x.size - positive.size))}
