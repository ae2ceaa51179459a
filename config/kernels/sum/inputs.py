import numpy as np


def inputs(rng, n, data):
    """The terms shrink as 1/√n, so that neither they nor their sum leave the range of fp16."""
    x = rng.uniform(0.5, 1.5, n) / np.sqrt(n)
    if data == "ill-conditioned":
        # Half of the terms all but cancel the other half: Σ|x| / |Σx| is about 1000.
        x[n // 2 : n // 2 * 2] = -0.998 * x[: n // 2]
        rng.shuffle(x)
    elif data != "well-conditioned":
        raise ValueError(f"data is '{data}': choose well-conditioned or ill-conditioned")
    return {"x": x}
