"""Amdahl's and Gustafson's laws, the Karp-Flatt metric, and where more workers stop helping.

Both laws are one curve, g + (1 - g) / p. In Amdahl's (1967) it is the time on p workers, and g is
the serial fraction. In Gustafson's (1988) it is the rate of one of the p, and g the parallel one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rooflab.core.statistics import Estimate

FEWEST_TO_FIT = 3
"""A law has two unknowns, so it fits any two points exactly."""
WORTH_DOUBLING = 1.1

_POOR_ON_AVERAGE, _POOR_AT_WORST = 0.05, 0.10
_LEVEL = 0.96
_DIGITS = 8

_Array = NDArray[np.float64]


@dataclass(frozen=True)
class LawFit:
    law: str
    serial_fraction: Estimate
    speedups: tuple[float, ...]
    efficiencies: tuple[float, ...]
    """The law's values at each number of workers, relative to the first measured rate."""
    worst_miss: float
    """As a share of the law's value."""
    is_poor: bool


def amdahl(serial_fraction: float, workers: float) -> float:
    return 1 / (serial_fraction + (1 - serial_fraction) / workers)


def gustafson(serial_fraction: float, workers: float) -> float:
    return workers - serial_fraction * (workers - 1)


def karp_flatt(speedup: float, workers: float, base: float = 1) -> float | None:
    """The serial fraction with which Amdahl's law gives `speedup` over `base` workers.

    For a base of one this is Karp and Flatt's (1/S - 1/p) / (1 - 1/p), of 1990. From a larger base,
    no fraction explains a great slowdown.
    """
    divisor = speedup * (1 - 1 / workers) - (1 - 1 / base)
    return (1 / base - speedup / workers) / divisor if workers > base and divisor > 0 else None


def fit_law(mode: str, workers: Sequence[float], rates: Sequence[Estimate]) -> LawFit:
    """Amdahl's for `strong`, else Gustafson's. `workers` rise, and `rates` are in any one unit.

    Least squares on the logarithms, with the rate at the first count as an unknown too: it is as
    noisy as any other, and as a fixed divisor its error would enter every point.
    """
    counts, logs = np.array(workers, float), np.log([rate.value for rate in rates])
    is_strong = mode == "strong"
    heights = -logs if is_strong else logs - np.log(counts)
    along = (1 / counts[0] - 1 / counts) / (1 / counts[0] - 1 / counts[-1])
    most = math.log(counts[-1] / counts[0])

    fall = _best_fall(heights, along, most)
    misses = _centred(heights - _curve(fall, along))
    arms = np.array([_log_arm(rate) for rate in rates])
    arm = _arm_of_fall(fall, along, misses, arms)

    def fraction(at: float) -> float:
        g = karp_flatt(math.exp(min(max(at, 0), most)), workers[-1], workers[0]) or 0.0
        return abs(round(g if is_strong else 1 - g, _DIGITS))

    fitted = logs + misses if is_strong else logs - misses
    return LawFit(
        law="Amdahl" if is_strong else "Gustafson",
        serial_fraction=Estimate(fraction(fall), *sorted(map(fraction, (fall - arm, fall + arm)))),
        speedups=tuple(np.exp(fitted - logs[0]).tolist()),
        efficiencies=tuple((np.exp(fitted - logs[0]) * counts[0] / counts).tolist()),
        worst_miss=float(np.abs(np.expm1(logs - fitted)).max()),
        is_poor=_is_poor(misses, arms),
    )


def last_to_pay(workers: Sequence[float], rates: Sequence[Estimate]) -> Estimate:
    """The number of workers beyond which a doubling gains less than 10%. It may be the last one.

    The interval spans the counts that it could be, given those of the rates.
    """
    prices = [WORTH_DOUBLING ** math.log2(count) for count in workers]
    offers = list(zip(workers, rates, prices, strict=True))
    best = max(offers, key=lambda offer: offer[1].value / offer[2])[0]
    if any(rate.low is None for rate in rates):
        return Estimate(best)
    sure = max((rate.low or 0) / price for _, rate, price in offers)
    possible = [count for count, rate, price in offers if (rate.high or 0) / price >= sure]
    return Estimate(best, possible[0], possible[-1])


def _curve(fall: float, along: _Array) -> _Array:
    """Its logarithm, from 0 at the first count to -`fall` at the last.

    It is nearly linear in `fall`, as it is not in g, so an interval for `fall` can be symmetric.
    """
    return np.log1p(math.expm1(-fall) * along)


def _best_fall(heights: _Array, along: _Array, most: float) -> float:
    from scipy.optimize import minimize_scalar  # Slow to import.

    def cost(fall: float) -> float:
        return float(np.var(heights - _curve(fall, along)))

    inner = minimize_scalar(cost, bounds=(0, most), method="bounded", options={"xatol": 1e-12})
    return min((0.0, most, float(inner.x)), key=cost)


def _arm_of_fall(fall: float, along: _Array, misses: _Array, arms: _Array) -> float:
    """From the points' own intervals or, if they scatter more than those explain, from that."""
    from scipy.special import stdtrit

    slopes = _centred(along * math.exp(-fall) / np.exp(_curve(fall, along)))
    shares = slopes / (slopes @ slopes)
    from_noise = float(np.linalg.norm(shares * arms))
    if arms.all() and _scatter(misses) <= _typical(arms) / 2:
        return from_noise
    student = stdtrit(len(misses) - 2, (1 + _LEVEL) / 2)
    return max(from_noise, float(student * _scatter(misses) * np.linalg.norm(shares)))


def _is_poor(misses: _Array, arms: _Array) -> bool:
    return _scatter(misses) > max(_POOR_ON_AVERAGE, _typical(arms)) or bool(
        (np.abs(misses) > np.maximum(_POOR_AT_WORST, 2 * np.maximum(arms, _typical(arms)))).any()
    )


def _log_arm(rate: Estimate) -> float:
    return math.log(rate.high / rate.low) / 2 if rate.low and rate.high else 0


def _scatter(misses: _Array) -> float:
    return math.sqrt(misses @ misses / (len(misses) - 2))


def _typical(arms: _Array) -> float:
    return float(np.median(arms))


def _centred(values: _Array) -> _Array:
    return values - float(values.mean())
