import numpy as np


def reference(x):
    return {"y": np.polyval([7, 6, 5, 4, 3, 2, 1], x)}
