"""Intervals for a median and for a ratio of medians. The process is the independent sample."""

import bisect
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist, median

import numpy as np
from numpy.typing import NDArray

# Timing stops when an interval is narrow, so it favours intervals that are narrow by luck. These
# higher levels leave a true coverage of 95%, as benchmarks/coverage.py shows.
_MEDIAN_LEVEL = 0.975
RATIO_LEVEL = 0.96
_MOST_PAIRS = 40_000
_MOST_EXACT, _MOST_EXACT_PAIRS = 200, 60
_INTERPOLATIONS = 12
_RESOLUTION = 1e-12

_Array = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Estimate:
    """A value with its confidence interval. A single sample gives no interval."""

    value: float
    low: float | None = None
    high: float | None = None

    @property
    def uncertainty(self) -> float | None:
        """The larger distance from the value to an end of the interval, relative to the value."""
        if self.low is None or self.high is None:
            return None
        return max(self.high - self.value, self.value - self.low) / self.value

    def widened(self, factor: float) -> "Estimate":
        if self.low is None or self.high is None:
            return self
        return Estimate(self.value, self.low / factor, self.high * factor)


def median_estimate(times: Sequence[float]) -> Estimate:
    """The median, with a distribution-free 95% interval between two order statistics.

    That needs at least seven samples. With fewer, the interval is Student's on the logarithms,
    which assumes log-normal noise, and it is widened to hold every sample.
    """
    ordered, count = sorted(times), len(times)
    if count < 2:
        return Estimate(ordered[0])
    if rank := _median_rank(count):
        return Estimate(median(ordered), ordered[rank - 1], ordered[-rank])
    if ordered[0] <= 0:  # An imported metric may be 0, which has no logarithm and no such interval.
        return Estimate(median(ordered))
    logs = np.log(ordered)
    margin = student(_MEDIAN_LEVEL, count - 1) * math.sqrt(_variance(logs) / count)
    centre = math.fsum(logs) / count
    low, high = _exp(centre - margin), _exp(centre + margin)
    return Estimate(median(ordered), min(low, ordered[0]), max(high, ordered[-1]))


def ratio_estimates(
    top: Sequence[float], bottom: Sequence[float], levels: Sequence[float]
) -> list[Estimate]:
    """The ratio of medians, with the ratios that a Mann-Whitney test would not reject (Moses).

    With too few samples for ranks to reach a level, the interval is Student's on the logarithms,
    widened to hold the ratio of every pair.
    """
    above, below, (m, n) = sorted(top), sorted(bottom), (len(top), len(bottom))
    value = _middle(above) / _middle(below)
    if min(m, n) < 2:
        return [Estimate(value) for _ in levels]
    a, b = np.log(above), np.log(below)
    difference = _ranked_differences(a, b)
    found = []
    for level in levels:
        # The normal approximation errs on the wide side this far out in the tails.
        spread = _normal(level) * math.sqrt(m * n * (m + n + 1) / 12)
        if (rank := math.floor(m * n / 2 - spread + 0.5)) >= 1:
            low, high = difference(rank - 1), difference(m * n - rank)
        else:
            freedom = m + n - 2 if m == n else min(m, n) - 1
            margin = student(level, freedom) * math.sqrt(_variance(a) / m + _variance(b) / n)
            centre = math.fsum(a) / m - math.fsum(b) / n
            low, high = min(centre - margin, a[0] - b[-1]), max(centre + margin, a[-1] - b[0])
        found.append(Estimate(value, min(_exp(low), value), max(_exp(high), value)))
    return found


def paired_estimates(logs: Sequence[float], levels: Sequence[float]) -> list[Estimate]:
    """A ratio from its logarithms in independent pairs, by the method of Hodges and Lehmann.

    The interval holds the ratios that Wilcoxon's signed-rank test would not reject. With too few
    pairs for ranks to reach a level, it is Student's, widened to hold every pair.
    """
    values, count = np.sort(logs), len(logs)
    means = np.sort(np.add.outer(values, values)[np.tri(count, dtype=bool)]) / 2
    value, found = _middle(means), []
    for level in levels:
        if rank := _signed_rank(count, level):
            low, high = means[rank - 1], means[-rank]
        else:
            margin = student(level, count - 1) * math.sqrt(_variance(values) / count)
            centre = math.fsum(values) / count
            low, high = min(centre - margin, values[0]), max(centre + margin, values[-1])
        found.append(Estimate(_exp(value), _exp(low), _exp(high)))
    return found


@cache
def _signed_rank(count: int, level: float) -> int:
    """How many of the smallest sums of ranks the test rejects; 0 if it can reject none."""
    sums = count * (count + 1) // 2
    if count > _MOST_EXACT_PAIRS:
        return math.floor(sums / 2 - _normal(level) * math.sqrt(sums * (2 * count + 1) / 12) + 0.5)
    chances = np.zeros(sums + 1)
    chances[0] = 0.5**count
    for rank in range(1, count + 1):
        chances[rank:] = chances[rank:] + chances[:-rank]
    return int(np.searchsorted(chances.cumsum(), (1 - level) / 2, side="right"))


def _middle(ordered: _Array | Sequence[float]) -> float:
    return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def _variance(values: _Array) -> float:
    """For a handful of values, this is many times faster than NumPy's `var`."""
    offsets = values - math.fsum(values) / len(values)
    return float(offsets @ offsets) / (len(values) - 1)


def _ranked_differences(a: _Array, b: _Array) -> Callable[[int], float]:
    """Returns a function that gives the k-th smallest of all differences. The arrays are sorted."""
    if len(a) * len(b) <= _MOST_PAIRS:
        (differences := (a[:, None] - b).ravel()).sort()
        return differences.item
    if len(a) > len(b):
        mirrored = _ranked_differences(b, a)
        return lambda rank: -mirrored(len(a) * len(b) - 1 - rank)
    return lambda rank: _select(a, b, rank)


def _select(a: _Array, b: _Array, rank: int) -> float:
    """Finds the difference of this rank without listing all pairs, by narrowing two bounds.

    For each of `a`, the values of `b` from `first` to `last` give differences between the bounds.
    """
    low, high, total = a[0] - b[-1], a[-1] - b[0], len(a) * len(b)
    first, last = np.zeros(len(a), int), np.full(len(a), len(b))
    for step in itertools.count():
        if (between := (last - first).sum()) <= 2 * len(a):
            break
        if high - low < _RESOLUTION:  # Very many pairs tie.
            return float((low + high) / 2)
        # Interpolation that aims a little towards the middle closes in from both sides. Bisection
        # takes over where the differences are not spread evenly.
        share = (rank - total + last.sum()) / between if step < _INTERPOLATIONS else 0.5
        middle = low + (high - low) * (share + 0.1 * (0.5 - share))
        cut = np.searchsorted(b, a - middle)
        if total - cut.sum() > rank:
            high, first = middle, cut
        else:
            low, last = middle, cut
    counts = last - first
    partners = np.arange(counts.sum()) + np.repeat(last - counts.cumsum(), counts)
    return float(np.sort(np.repeat(a, counts) - b[partners])[rank - (total - last.sum())])


@cache
def _median_rank(count: int) -> int:
    """The largest r for which the r-th smallest and r-th largest hold the median; 0 if none."""
    if count > _MOST_EXACT:
        from scipy.special import bdtr

        tail = (1 - _MEDIAN_LEVEL) / 2
        return bisect.bisect(range(count), tail, key=lambda rank: float(bdtr(rank, count, 0.5)))
    below = rank = 0
    while (below := below + math.comb(count, rank)) / 2 ** (count - 1) <= 1 - _MEDIAN_LEVEL:
        rank += 1
    return rank


@cache
def _normal(level: float) -> float:
    return NormalDist().inv_cdf((1 + level) / 2)


@cache
def student(level: float, freedom: int) -> float:
    from scipy.special import stdtrit  # Slow to import, and seldom needed.

    return float(stdtrit(freedom, (1 + level) / 2))


def _exp(exponent: float) -> float:
    return math.exp(max(-700, min(700, exponent)))
