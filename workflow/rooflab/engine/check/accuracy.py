"""How far an output lies from its fp64 reference, and how far rounding alone could put it."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rooflab.core.types import ElementType
from rooflab.store.checks import Errors

Array = NDArray[Any]
Bound = Callable[[Array, slice], Array]
"""The error allowed in a part of an output, given |reference| there."""

_SAFETY = 8
_SAMPLE = 4096
_BLOCK = 2**14
"""The number of elements that are compared at a time. The temporary arrays then stay in cache."""


@dataclass
class ErrorTally:
    """One flat output against its reference. `worst` is the largest error beyond its bound."""

    absolute: float = 0
    relative: float = 0
    ulps: float = 0
    error_norm: float = 0
    reference_norm: float = 0
    resolution: float = 0
    beyond: int = 0
    worst: tuple[float, float, int] = (0, 0, 0)
    """The error, the bound and the index of that element."""

    def errors(self, output: ElementType) -> Errors:
        """The relative error leaves out elements whose reference is 0."""
        resolution = _finite(self.resolution)
        if math.isinf(self.absolute) or (self.absolute and not self.reference_norm):
            return Errors(_finite(self.absolute), None, None, None, resolution)
        normwise = self.error_norm and self.error_norm / self.reference_norm
        ulps = _finite(self.ulps) if output.is_float else None
        return Errors(self.absolute, _finite(self.relative), _finite(normwise), ulps, resolution)


def tally(found: Array, expected: Array, output: ElementType, bound: Bound) -> ErrorTally:
    total = ErrorTally()
    with np.errstate(all="ignore"):
        for start in range(0, found.size, _BLOCK):
            part = slice(start, start + _BLOCK)
            distance, size = (
                distance_between(found[part], expected[part]),
                magnitude(expected[part]),
            )
            allowed, farthest = bound(size, part), float(distance.max())
            total.resolution = max(total.resolution, float(allowed.max()))
            total.reference_norm = math.hypot(total.reference_norm, _norm(size))
            if not farthest:
                continue
            total.absolute = max(total.absolute, farthest)
            total.error_norm = math.hypot(total.error_norm, _norm(distance))
            size = modulus(size) if output.part else size
            total.relative = max(total.relative, (distance / size).max(where=size > 0, initial=0))
            if output.is_float:
                total.ulps = max(total.ulps, (distance / _ulp(size, output)).max())
            if (beyond := (distance > allowed) | np.isinf(distance)).any():
                at = int(np.where(beyond, distance, -1).argmax())
                total.beyond += int(beyond.sum())
                total.worst = max(total.worst, (distance[at], allowed[at], start + at))
    return total


def is_within(found: Array, expected: Array, bound: Bound) -> bool:
    """Whether every element is within its bound. It stops at the first block that is not."""
    with np.errstate(all="ignore"):
        return all(
            (
                distance_between(found[part], expected[part])
                <= bound(magnitude(expected[part]), part)
            ).all()
            for part in (slice(start, start + _BLOCK) for start in range(0, found.size, _BLOCK))
        )


def rounding_bound(
    expected: Array,
    output: ElementType,
    accumulator: ElementType,
    length: float | Array,
    spread: float | Array = 0,
    typical: float | None = None,
) -> Bound:
    """The error that a right kernel stays within, element by element.

        2·u_out·|ref| + 8·u_acc·√k·(|ref| + max(σ, typical)) + tiny

    k is the `length` of the reduction and σ the `spread`, the root sum of squares of its terms.
    Rounding errors add like a random walk, hence √k. The median of |ref| or of σ stands in where
    terms cancel that no input shows, as in 1 - cos(x), unless `typical` is given.
    """
    if typical is None:
        typical = max(typical_size(expected), typical_size(np.atleast_1d(spread)))
    # Fast-math flushes subnormals to zero. In fp16 they are ordinary values, and it does not.
    tiny = output.smallest_normal * (2 * output.unit_roundoff if output.exponent_bits < 8 else 1)

    def bound(size: Array, part: slice) -> Array:
        k, sigma = (
            each[part] if isinstance(each, np.ndarray) else each for each in (length, spread)
        )
        growth = _SAFETY * accumulator.unit_roundoff * np.sqrt(k)
        floor = growth * np.maximum(sigma, typical) + tiny * np.sqrt(k)
        return np.asarray((2 * output.unit_roundoff + growth) * size + floor)

    return bound


def worst(outputs: Iterable[Errors]) -> Errors:
    """The largest errors of several outputs. If one is not finite, all of them are unknown."""
    rows = [(e.absolute, e.relative, e.normwise, e.ulps, e.resolution) for e in outputs]
    largest = [
        max((value for value in column if value is not None), default=None)
        for column in zip(*rows, strict=True)
    ]
    if any(row[0] is None for row in rows):
        return Errors(None, None, None, None, largest[-1])
    return Errors(*largest)


def distance_between(found: Array, expected: Array) -> Array:
    """The absolute differences in fp64.

    Equal infinities agree, and a NaN is infinitely far from anything.
    """
    distance: Array = np.abs(found.astype(np.float64, copy=False) - expected)
    if found.dtype.kind in "iu" and expected.dtype.kind in "iu" and found.itemsize == 8:
        # Past 2**53, fp64 cannot tell neighbours apart. A long double can.
        distance = np.abs(found.astype(np.longdouble) - expected).astype(np.float64)
    if not np.isfinite(distance.sum()):
        distance[np.isnan(distance)] = np.inf
        distance[found == expected] = 0
    return distance


def magnitude(expected: Array) -> Array:
    size: Array = np.abs(expected.astype(np.float64, copy=False))
    size[~np.isfinite(size)] = 0
    return size


def modulus(parts: Array) -> Array:
    """For each real or imaginary part, the size of the complex number that it belongs to."""
    return np.repeat(np.hypot(parts[0::2], parts[1::2]), 2)


def typical_size(values: Array) -> float:
    """The median magnitude of the values that are not zero."""
    sample = magnitude(values[:: values.size // _SAMPLE | 1])
    return float(np.median(sample[sample > 0])) if sample.any() else 0.0


def _norm(values: Array) -> float:
    largest = float(values.max())
    return largest * float(np.linalg.norm(values / largest)) if 0 < largest < math.inf else largest


def _ulp(size: Array, output: ElementType) -> Array:
    """The gap between neighbouring values of the output's type, at each size."""
    power_of_two = np.maximum(size, output.smallest_normal).view(np.int64) & np.int64(0x7FF << 52)
    return np.asarray(power_of_two.view(np.float64) * (2 * output.unit_roundoff))


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
