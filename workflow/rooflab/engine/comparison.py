"""Is one point faster than another, and how surely?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from rooflab.core.statistics import RATIO_LEVEL, Estimate, median_estimate, ratio_estimates

THRESHOLD = 0.02
"""A smaller difference comes from memory layout as often as from the code."""
SAME_WITHIN = 0.05
DRIFT = 0.10
"""The share by which a machine's speed may change between two runs, beyond the noise in each."""

_VERDICT_LEVEL = 0.99


@dataclass(frozen=True)
class Timed:
    """The repetitions of a point. Points that were timed in turns have equal `interleaving`."""

    times: Sequence[float]
    interleaving: str = ""
    stated: Estimate | None = None
    """The median with its interval, where a file gives that in place of the repetitions."""

    @cached_property
    def time(self) -> Estimate:
        return self.stated or median_estimate(self.times)


@dataclass(frozen=True)
class Comparison:
    speedup: Estimate
    verdict: str


def compare(baseline: Timed, point: Timed, drift: float = DRIFT) -> Comparison:
    """The speed-up of `point` with its 95% interval. A difference must hold at 99%."""
    widening = 1 if baseline.interleaving == point.interleaving else 1 + drift
    if baseline.stated or point.stated:
        found = [_ratio_of_intervals(baseline.time, point.time)] * 2
    else:
        found = ratio_estimates(baseline.times, point.times, (RATIO_LEVEL, _VERDICT_LEVEL))
    measured, sure = (each.widened(widening) for each in found)
    return Comparison(measured, _verdict(measured, sure))


def _ratio_of_intervals(top: Estimate, bottom: Estimate) -> Estimate:
    """Divides the opposite ends of the two intervals, which gives a conservative interval."""
    if not (top.low and top.high and bottom.low and bottom.high):
        return Estimate(top.value / bottom.value)
    return Estimate(top.value / bottom.value, top.low / bottom.high, top.high / bottom.low)


def _verdict(speedup: Estimate, sure: Estimate) -> str:
    if sure.low is None or sure.high is None or speedup.low is None or speedup.high is None:
        return "unclear"
    if sure.low > 1 + THRESHOLD / 2 and speedup.value > 1 + THRESHOLD:
        return "faster"
    if 1 / sure.high > 1 + THRESHOLD / 2 and 1 / speedup.value > 1 + THRESHOLD:
        return "slower"
    return "same" if max(speedup.high, 1 / speedup.low) <= 1 + SAME_WITHIN else "unclear"


def places(rivals: Sequence[Timed]) -> list[int]:
    """The places of points that are ordered best first. Ties share a place, as in 1, 1, 3.

    A point gets the next place if it is `slower` than the fastest point of the current place, or
    than the one whose interval ends lowest. The second test keeps one noisy point from tying all
    the others together.
    """
    found: list[int] = []
    fastest = surest = rivals[0]
    place = 1
    for position, rival in enumerate(rivals, 1):
        ahead = [fastest] if surest is fastest else [fastest, surest]
        apart = (each for each in ahead if rival.time.value > each.time.value * (1 + THRESHOLD))
        if any(compare(each, rival).verdict == "slower" for each in apart):
            fastest, surest, place = rival, rival, position
        elif (rival.time.high or math.inf) < (surest.time.high or math.inf):
            surest = rival
        found.append(place)
    return found
