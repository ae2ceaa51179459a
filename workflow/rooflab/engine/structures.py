"""Inputs with a structure that a kernel relies on, such as a positive definite matrix.

A matrix is the last two axes of its array, and a sequence is the last axis.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rooflab.backends.values import as_declared, as_held
from rooflab.spec.layout import Slot

Array = NDArray[Any]

_MARGIN = 1.25
"""The factor by which a diagonal dominates. It still dominates after rounding to bf16, and after
the check has added noise."""


def make_matrix(kind: str, noise: Array, slot: Slot) -> Array:
    """`noise` is uniform in [-1, 1). Both kinds are well conditioned, and cost O(n²) to make."""
    matrix = as_declared(_mirrored(noise, slot) if kind == "spd" else noise, slot)
    diagonal = np.einsum("...ii->...i", matrix)
    extra = 1 + np.abs(diagonal)
    diagonal[...] = 0
    if kind == "spd":
        # By Wigner's law the noise has eigenvalues within 1.16·√n of zero, or 1.64·√n if complex.
        diagonal[...] = 2 * np.sqrt(matrix.shape[-1] * (1 + slot.is_complex)) + extra
    else:
        sizes = np.abs(matrix)
        diagonal[...] = _MARGIN * np.maximum(sizes.sum(-1), sizes.sum(-2)) + extra
    return as_held(matrix, slot)


def make_permutation(first: int, slot: Slot, rng: np.random.Generator) -> Array:
    ordered = np.broadcast_to(np.arange(first, first + slot.shape[-1]), slot.shape)
    return np.asarray(rng.permuted(ordered, axis=-1))


def restore(kind: str, declared: Array, disturbed: Array, slot: Slot) -> Array:
    """Give an input its structure back, after the check has added noise to it."""
    if kind == "sorted":
        return np.sort(disturbed.astype(np.float64), axis=-1).astype(disturbed.dtype)
    if kind == "sparse":  # Its symmetry cannot be seen from the values alone.
        return declared
    is_square = len(slot.declared_shape) > 1 and len(set(slot.declared_shape[-2:])) == 1
    if is_square and np.array_equal(_mirrored(declared, slot), declared):
        return _mirrored(disturbed, slot)
    return disturbed


def _mirrored(values: Array, slot: Slot) -> Array:
    """The upper triangle becomes the lower one's transpose, or its conjugate transpose."""
    rank = len(slot.declared_shape)
    is_lower, transposed = (
        np.tri(slot.shape[rank - 1], dtype=bool),
        values.swapaxes(rank - 2, rank - 1),
    )
    if slot.is_complex:
        is_lower, transposed = is_lower[..., None], transposed * np.array([1, -1], values.dtype)
    return np.where(is_lower, values, transposed)
