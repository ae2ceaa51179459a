"""Make slightly different values for inputs that stay the same under every seed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rooflab.core.types import TYPES
from rooflab.spec.layout import Slot

_SMALLER = 8
"""A decoy's integer scalars are this many times smaller. A table that the kernel fills for the
decoy then saves little of the real call's work."""


def nudged(values: NDArray[Any], steps: int) -> NDArray[Any]:
    """Moves floats toward zero by `steps` units in the last place, which keeps a kernel's work.

    Signs, order and symmetry do not change. Neither do whole numbers, which may be indices, masks
    or exact zeros.
    """
    with np.errstate(invalid="ignore"):
        sizes = np.maximum(np.abs(_toward_zero(values, steps)), np.floor(np.abs(values)))
    return np.where(np.isnan(values), values, np.copysign(sizes, values))


def decoy_of(values: NDArray[Any], slot: Slot) -> NDArray[Any]:
    """Makes values that a kernel can probably take, and that differ from the given ones.

    Calls on them are neither timed nor checked. An array of indices stays within its range, and a
    permutation stays a permutation.
    """
    is_float = TYPES[slot.type].is_float
    if slot.intent == "scalar" and not is_float:
        return np.asarray(max(int(values) // _SMALLER, min(int(values), 1)), values.dtype)
    flat = (_toward_zero(values, 1) if is_float else values).flatten()
    if slot.intent == "scalar" or flat.tobytes() != values.tobytes():
        return flat.reshape(values.shape)
    if (other := int(np.argmax(flat[::-1] != flat[-1]))) and not is_float:
        flat[[-1 - other, -other]] = flat[[-other, -1 - other]]
    else:
        flat[-1] = 0 if flat[-1] else 1
    return flat.reshape(values.shape)


def _toward_zero(values: NDArray[Any], steps: int) -> NDArray[Any]:
    """Zeros, the smallest numbers, infinities and NaNs are kept, so no value becomes subnormal."""
    bits = values.view(f"u{values.itemsize}")
    smallest = next(t.smallest_normal for t in TYPES.values() if t.numpy_name == values.dtype.name)
    with np.errstate(invalid="ignore", over="ignore"):
        moves = np.isfinite(values) & (np.abs(values) >= 2 * smallest)
        return np.where(moves, bits - bits.dtype.type(steps), bits).view(values.dtype)
