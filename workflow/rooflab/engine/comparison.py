"""Decide whether one point is faster than another, and give the confidence interval.

Points that were timed together are compared in pairs. The batches of one process share its memory
layout, so they are not independent. Each round of processes therefore gives one ratio, and the
interval comes from the spread between the rounds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from statistics import median

from rooflab.core.statistics import (
    RATIO_LEVEL,
    Estimate,
    median_estimate,
    paired_estimates,
    ratio_estimates,
)
from rooflab.spec.objects import MeasurePolicy
from rooflab.store.timings import Sample, Timing

DRIFT = 0.10
"""The share by which a machine's speed may change between two runs, beyond the noise in each."""
DIFFERENT = ("faster", "slower")

_DEFAULTS = MeasurePolicy()
_FALSE_ALARMS, _FALSE_ALARMS_IN_ALL = 0.01, 0.05
_EARLY_SHARE = 0.1
"""The stopping rule tests many times, so each test may use only this share of the false alarms."""
_FEWEST_PAIRS = 5
"""With fewer rounds, an unpaired test is better, because it has twice the degrees of freedom."""


@dataclass(frozen=True)
class Timed:
    """The repetitions of a point. Points that were timed together have equal `interleaving`."""

    times: Sequence[float]
    interleaving: str = ""
    stated: Estimate | None = None
    """The median with its interval, where a file gives that in place of the repetitions."""
    rounds: Sequence[Sample] = ()
    """If the timing was paired: the point's sample of each round, from the first round on."""
    program: str = ""
    """Equal for points that run identical binaries, and so share one timing."""
    gauge: float | None = None
    """The seconds of the harness's fixed loop, which tell how fast the machine was."""

    @cached_property
    def time(self) -> Estimate:
        return self.stated or median_estimate(self.times)


def timed_of(timing: Timing) -> Timed:
    digest = timing.reported and timing.reported.digest
    stated = Estimate(timing.times[0], digest.low, digest.high) if digest else None
    rounds = timing.samples if timing.is_paired else ()
    return Timed(timing.times, timing.interleaving, stated, rounds, timing.program, timing.gauge)


def timed_in_rounds(samples: Sequence[Sample]) -> Timed:
    return Timed([sample.seconds for sample in samples], rounds=samples)


@dataclass(frozen=True, slots=True)
class Comparison:
    speedup: Estimate
    """The baseline's time over the point's, with its 95% interval."""
    verdict: str
    is_identical: bool = False
    """Whether the two run identical binaries, and so were not timed against each other."""

    @property
    def within(self) -> float | None:
        """For `same`: the largest difference that the interval leaves possible, as a share."""
        low, high = self.speedup.low, self.speedup.high
        return max(high, 1 / low) - 1 if self.verdict == "same" and low and high else None


ITSELF = Comparison(Estimate(1.0, 1.0, 1.0), "same")
IDENTICAL = replace(ITSELF, is_identical=True)


def compare(
    baseline: Timed, point: Timed, policy: MeasurePolicy = _DEFAULTS, drift: float = DRIFT
) -> Comparison:
    """The speed-up of `point`. A difference must hold at 99%, or more with many `comparisons`."""
    if point.program and point.program == baseline.program:
        return IDENTICAL
    levels = RATIO_LEVEL, 1 - _false_alarms(policy)
    measured, sure = _speedups(baseline, point, levels)
    if baseline.interleaving != point.interleaving:
        slowing = point.gauge / baseline.gauge if point.gauge and baseline.gauge else 1
        measured, sure = (_across_runs(each, drift, slowing) for each in (measured, sure))
    if verdict := _difference(sure, policy.threshold):
        return Comparison(measured, verdict)
    is_same = _lies_within(measured, same_within(policy.threshold))
    return Comparison(measured, "same" if is_same else "unclear")


def _across_runs(speedup: Estimate, drift: float, slowing: float) -> Estimate:
    """Widens the interval of two points that were timed in separate runs.

    The machine's speed changed by the factor `slowing`. A kernel may have felt none or all of that,
    so the interval covers both cases. `drift` allows for changes that the fixed loop does not feel,
    such as a change in memory bandwidth.
    """
    if speedup.low is None or speedup.high is None:
        return speedup
    low, high = speedup.low * min(slowing, 1), speedup.high * max(slowing, 1)
    return Estimate(speedup.value, low, high).widened(1 + drift)


def same_within(threshold: float) -> float:
    """The widest interval that is still called `same`: 5% for a threshold of 2%."""
    return threshold + min(1.5 * threshold, 0.03)


def is_settled(baseline: Timed, point: Timed, policy: MeasurePolicy) -> bool:
    """Whether more rounds would hardly change the verdict of two points that are timed together."""
    alarms, threshold = _false_alarms(policy), policy.threshold
    likely, certain = _speedups(baseline, point, (1 - _FALSE_ALARMS, 1 - _EARLY_SHARE * alarms))
    if _difference(certain, threshold) or _lies_within(likely, threshold):
        return True
    # A difference that lies at the threshold itself would never be decided.
    return certain.uncertainty is not None and certain.uncertainty <= threshold / 4


def _false_alarms(policy: MeasurePolicy) -> float:
    """The chance of a false alarm that one comparison may have.

    Bonferroni's bound holds however the comparisons depend on each other.
    """
    return min(_FALSE_ALARMS, _FALSE_ALARMS_IN_ALL / (policy.comparisons or 1))


def _speedups(baseline: Timed, point: Timed, levels: Sequence[float]) -> list[Estimate]:
    if baseline.stated or point.stated:
        return [_ratio_of_intervals(baseline.time, point.time)] * len(levels)
    if len(ratios := _round_ratios(baseline, point)) >= _FEWEST_PAIRS:
        return paired_estimates(ratios, levels)
    return list(_unpaired(tuple(baseline.times), tuple(point.times), tuple(levels)))


@lru_cache(maxsize=256)
def _unpaired(
    top: Sequence[float], bottom: Sequence[float], levels: Sequence[float]
) -> list[Estimate]:
    """Places, speed-ups and advice compare the same pairs, and a long imported series is slow."""
    return ratio_estimates(top, bottom, levels)


def _round_ratios(top: Timed, bottom: Timed) -> list[float]:
    """The logarithm of the ratio in each round that both took part in."""
    if top.interleaving != bottom.interleaving:
        return []
    found = []
    for above, below in zip(top.rounds, bottom.rounds, strict=False):
        turns = zip(above.turns, below.turns, strict=False) if above.party == below.party else ()
        ratios = [math.log(a / b) for a, b in turns if a and b]
        found.append(median(ratios) if ratios else math.log(above.seconds / below.seconds))
    return found


def _ratio_of_intervals(top: Estimate, bottom: Estimate) -> Estimate:
    """Divides the opposite ends of the two intervals, which gives a conservative interval."""
    if not (top.low and top.high and bottom.low and bottom.high):
        return Estimate(top.value / bottom.value)
    return Estimate(top.value / bottom.value, top.low / bottom.high, top.high / bottom.low)


def _difference(sure: Estimate, threshold: float) -> str | None:
    if sure.low and sure.low > 1 + threshold / 2 and sure.value > 1 + threshold:
        return "faster"
    if sure.high and 1 / sure.high > 1 + threshold / 2 and 1 / sure.value > 1 + threshold:
        return "slower"
    return None


def _lies_within(speedup: Estimate, share: float) -> bool:
    return bool(speedup.low and speedup.high and max(speedup.high, 1 / speedup.low) <= 1 + share)


def relative_times(rivals: Sequence[Timed]) -> list[float]:
    """Times by which rivals can be ordered, even if some had fewer rounds than others.

    Medians over different rounds would include the machine's drift between those rounds. So each
    point is paired with the one that has the most rounds.
    """
    anchor = max(rivals, key=lambda each: (len(each.rounds), -each.time.value))
    return [
        anchor.time.value * paired_estimates(ratios, [RATIO_LEVEL])[0].value
        if len(ratios := _round_ratios(each, anchor)) >= _FEWEST_PAIRS
        else each.time.value
        for each in rivals
    ]


def places(rivals: Sequence[Timed], policy: MeasurePolicy = _DEFAULTS) -> list[int]:
    """The place of each point. Ties share a place, as in 1, 1, 3.

    In the order of their times, a point gets the next place if it is `slower` than the fastest
    point of the current place, or than the one whose interval ends lowest. The second test keeps
    one noisy point from tying all the others together.
    """
    order = sorted(range(len(rivals)), key=relative_times(rivals).__getitem__)
    found, place = [1] * len(rivals), 1
    fastest = surest = rivals[order[0]]
    for position, index in enumerate(order[1:], 2):
        rival, ahead = rivals[index], [fastest] if surest is fastest else [fastest, surest]
        if any(compare(each, rival, policy).verdict == "slower" for each in ahead):
            fastest, surest, place = rival, rival, position
        elif (rival.time.high or math.inf) < (surest.time.high or math.inf):
            surest = rival
        found[index] = place
    return found
