import numpy as np


def reference(terms, c, x):
    return {"y": np.polyval(c[0], x), "z": np.polyval(c[1, : terms // 4], x)}
