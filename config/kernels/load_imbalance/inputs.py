import numpy as np


def inputs(rows, longest):
    terms = np.ceil(longest * (np.arange(1, rows + 1) / rows) ** 4).astype(np.int64)
    return {"terms": terms, "all_terms": terms.sum()}
