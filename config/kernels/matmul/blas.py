"""The BLAS that NumPy was built with: years of tuning, and the mark to aim for."""

import numpy as np


def matmul(n, A, B, C):
    np.matmul(A, B, out=C)
