"""How far an output lies from its fp64 reference, and how far rounding alone could put it."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rooflab.spec.types import ElementType
from rooflab.store.records import Errors

Array = NDArray[Any]

_SAFETY = 8
_SAMPLE = 4096


def deviation(found: Array, expected: Array) -> Array:
    """|found - expected| in fp64. Equal infinities agree; a NaN is infinitely far from anything."""
    with np.errstate(all="ignore"):
        distance = np.subtract(found, expected, dtype=np.float64, casting="unsafe")
    np.abs(distance, out=distance)
    if found.dtype.kind == "i":  # Past 2**53, fp64 cannot tell neighbours apart.
        return np.where(
            found == expected, 0, np.maximum(distance, np.isfinite(distance) * (distance == 0))
        )
    if not np.isfinite(distance.sum()):
        distance[np.isnan(distance)] = np.inf
        distance[found == expected] = 0
    return distance


def magnitude(expected: Array) -> Array:
    return np.nan_to_num(np.abs(expected, dtype=np.float64), copy=False, nan=0, posinf=0)


def rounding_bound(
    expected: Array,
    output: ElementType,
    accumulator: ElementType,
    length: float | Array,
    spread: float | Array = 0,
) -> Array:
    """The error that a right kernel stays within, element by element.

        2·u_out·|ref| + 8·u_acc·√k·(|ref| + max(σ, typical)) + tiny

    k is the `length` of the reduction and σ the `spread`, the root sum of squares of its terms.
    Rounding errors add like a random walk, hence √k (Higham and Mary, 2019). The median of the
    output stands in for σ where terms cancel that no input shows, as in 1 - cos(x).
    """
    size = magnitude(expected)
    sample = size.reshape(-1)[:: size.size // _SAMPLE | 1]
    typical = float(np.median(sample[sample > 0])) if sample.any() else 0.0
    growth = _SAFETY * accumulator.unit_roundoff * np.sqrt(length)
    # Fast-math flushes subnormals to zero. In fp16 they are ordinary values, and it does not.
    tiny = output.smallest_normal * (2 * output.unit_roundoff if output.exponent_bits < 8 else 1)
    size *= 2 * output.unit_roundoff + growth
    size += growth * np.maximum(spread, typical) + tiny * np.sqrt(length)
    return size


def errors_of(distance: Array, expected: Array, output: ElementType, bound: Array) -> Errors:
    """The relative error leaves out elements whose reference is 0."""
    resolution = _finite(bound.max(initial=0))
    if not (absolute := float(distance.max(initial=0))):
        return Errors(0.0, 0.0, 0.0, 0.0 if output.is_float else None, resolution)
    size = magnitude(expected)
    if math.isinf(absolute) or not (largest := size.max()):
        return Errors(_finite(absolute), None, None, None, resolution)
    with np.errstate(all="ignore"):
        relative = np.divide(distance, size, out=np.zeros_like(size), where=size > 0).max()
        normwise = np.linalg.norm(distance / largest) / np.linalg.norm(size / largest)
        ulps = (distance / _ulp(size, output)).max() if output.is_float else math.nan
    return Errors(absolute, _finite(relative), _finite(normwise), _finite(ulps), resolution)


def worst(outputs: Iterable[Errors]) -> Errors:
    """Of several outputs. An error that is not finite leaves all of them unknown."""
    rows = [(e.absolute, e.relative, e.normwise, e.ulps, e.resolution) for e in outputs]
    largest = [
        max((value for value in column if value is not None), default=None)
        for column in zip(*rows, strict=True)
    ]
    if any(row[0] is None for row in rows):
        return Errors(None, None, None, None, largest[-1])
    return Errors(*largest)


def _ulp(size: Array, output: ElementType) -> Array:
    """The gap between neighbouring values of the output's type, at each size."""
    _, exponent = np.frexp(np.maximum(size, output.smallest_normal))
    return np.asarray(np.ldexp(1.0, exponent - output.significand_bits))


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
