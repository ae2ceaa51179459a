"""Intervals for a median and for a ratio of medians. The process is the independent sample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist, median

import numpy as np

# Runs that stop when their interval is narrow keep the narrow ones by luck too. Asking for more
# leaves 95% after that selection: see benchmarks/coverage.py.
_MEDIAN_LEVEL = 0.975
RATIO_LEVEL = 0.96


@dataclass(frozen=True)
class Estimate:
    """A value with its interval, which one sample does not have."""

    value: float
    low: float | None = None
    high: float | None = None

    @property
    def uncertainty(self) -> float | None:
        """The interval's longer arm, as a share of the value."""
        if self.low is None or self.high is None:
            return None
        return max(self.high - self.value, self.value - self.low) / self.value

    def widened(self, factor: float) -> "Estimate":
        if self.low is None or self.high is None:
            return self
        return Estimate(self.value, self.low / factor, self.high * factor)


def median_estimate(times: Sequence[float]) -> Estimate:
    """The median, between the two order statistics that hold it at 95%, whatever the noise.

    Under seven samples no two do. Then the interval is Student's on the logarithms, which assumes
    log-normal noise, widened to hold every sample.
    """
    ordered, count = sorted(times), len(times)
    if count < 2:
        return Estimate(ordered[0])
    if rank := _median_rank(count):
        return Estimate(median(ordered), ordered[rank - 1], ordered[-rank])
    logs = np.log(ordered)
    arm = _student(_MEDIAN_LEVEL, count - 1) * logs.std(ddof=1) / math.sqrt(count)
    low, high = _exp(logs.mean() - arm), _exp(logs.mean() + arm)
    return Estimate(median(ordered), min(low, ordered[0]), max(high, ordered[-1]))


def ratio_estimate(top: Sequence[float], bottom: Sequence[float], level: float) -> Estimate:
    """The ratio of medians, with the ratios that a Mann-Whitney test would not reject (Moses).

    With too few samples for ranks to reach `level`, the interval is Student's on the logarithms,
    widened to hold the ratio of every pair.
    """
    value, (m, n) = median(top) / median(bottom), (len(top), len(bottom))
    if min(m, n) < 2:
        return Estimate(value)
    a, b = np.log(np.sort(top)), np.log(np.sort(bottom))
    pairs = np.sort(np.subtract.outer(a, b), axis=None)
    # The normal approximation errs on the wide side this far out in the tails.
    spread = NormalDist().inv_cdf((1 + level) / 2) * math.sqrt(m * n * (m + n + 1) / 12)
    if (rank := math.floor(m * n / 2 - spread + 0.5)) >= 1:
        low, high = pairs[rank - 1], pairs[-rank]
    else:
        freedom = m + n - 2 if m == n else min(m, n) - 1
        arm = _student(level, freedom) * math.sqrt(a.var(ddof=1) / m + b.var(ddof=1) / n)
        centre = a.mean() - b.mean()
        low, high = min(centre - arm, pairs[0]), max(centre + arm, pairs[-1])
    return Estimate(value, min(_exp(low), value), max(_exp(high), value))


@cache
def _median_rank(count: int) -> int:
    """The largest r for which the r-th smallest and r-th largest hold the median; 0 if none."""
    below = rank = 0
    while (below := below + math.comb(count, rank)) / 2 ** (count - 1) <= 1 - _MEDIAN_LEVEL:
        rank += 1
    return rank


@cache
def _student(level: float, freedom: int) -> float:
    from scipy.special import stdtrit  # Slow to import, and seldom needed.

    return float(stdtrit(freedom, (1 + level) / 2))


def _exp(exponent: float) -> float:
    return math.exp(max(-700, min(700, exponent)))
