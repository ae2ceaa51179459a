import numpy as np


def reference(passes, x):
    return {"y": np.array([(x.astype(np.int64) ^ key).sum(axis=0) for key in range(passes)])}
