"""Decide which points of a group have had enough rounds.

A group shares its time budget. A point stops once its comparisons are settled, and the rest of the
budget goes to the comparisons that are still open. A point that has stopped never starts again, so
any two points have their first rounds in common, and are compared on those.
"""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from rooflab.engine.comparison import Timed, is_settled, relative_times, timed_in_rounds
from rooflab.spec.objects import MeasurePolicy
from rooflab.store.timings import Sample

K = TypeVar("K", bound=Hashable)

FEWEST = 7
"""The fewest samples whose range holds the median at 95%, with the stopping rule's margin."""
FEWEST_IF_PRECISE = 10
MOST, MOST_IF_OPEN = 60, 240
LOOKS = (FEWEST, FEWEST_IF_PRECISE, 14, 20, 28, 40, MOST, 85, 120, 170)
"""The rounds after which the verdicts are tested. Each test is a chance of a false alarm."""
NOISY = 0.05
_MOST_IF_SETTLED = 20
_SLOW_START = 3


def stop_reasons(
    samples: Mapping[K, Sequence[Sample]],
    active: Collection[K],
    policy: MeasurePolicy,
    pairs: Iterable[tuple[K, K]] = (),
    contests: Iterable[Sequence[K]] = (),
) -> dict[K, str]:
    """The `active` points that stop now, as `fixed`, `precise`, `decided`, `budget` or `limit`.

    The comparisons are the `pairs`, and each point of a contest against the fastest of it.
    """
    count = min(len(samples[key]) for key in active)
    if policy.repetitions:
        return dict.fromkeys(active, "fixed") if count >= policy.repetitions else {}
    if count < FEWEST:
        return {}
    is_spent = sum(_charged(own, policy) for own in samples.values()) >= policy.budget * len(
        samples
    )
    is_alone, is_over = len(samples) == 1, is_spent or count >= MOST_IF_OPEN
    if not (is_alone or is_over or count in LOOKS):
        return {}

    timed = {key: timed_in_rounds(own) for key, own in samples.items()}
    compared = [*pairs, *(pair for contest in contests for pair in _with_leader(contest, timed))]
    undecided = {
        key
        for a, b in compared
        if a != b and a in active and b in active and not is_settled(timed[a], timed[b], policy)
        for key in (a, b)
    }
    reasons = {}
    for key in active:
        if key not in undecided:
            has_spent = is_spent or sum(s.wall_seconds for s in samples[key]) >= policy.budget
            reasons[key] = _reason(timed[key], has_spent, is_alone, policy)
        elif is_over:
            reasons[key] = "budget" if is_spent else "limit"
    return {key: reason for key, reason in reasons.items() if reason}


def _charged(samples: Sequence[Sample], policy: MeasurePolicy) -> float:
    """The time that a point has taken from the group's budget.

    A slow point cannot avoid its first rounds, so they use up at most its own share.
    """
    seconds = [sample.wall_seconds for sample in samples]
    return min(sum(seconds[:FEWEST]), policy.budget) + sum(seconds[FEWEST:])


def _with_leader(contest: Sequence[K], timed: Mapping[K, Timed]) -> list[tuple[K, K]]:
    times = relative_times([timed[key] for key in contest])
    return [(contest[times.index(min(times))], key) for key in contest]


def _reason(timed: Timed, has_spent: bool, is_alone: bool, policy: MeasurePolicy) -> str:
    """Why a point with no open comparison stops. It is empty if the point needs more rounds."""
    count, uncertainty = len(timed.times), timed.time.uncertainty or 0
    if count < FEWEST_IF_PRECISE and not has_spent:
        return ""
    if uncertainty <= policy.uncertainty:
        return "precise"
    is_enough = has_spent or uncertainty <= NOISY or count >= _MOST_IF_SETTLED
    if is_enough and not (is_alone or policy.is_uncertainty_given):
        return "decided"
    return "limit" if count >= MOST else "budget" if has_spent else ""


def warm_up_rounds(times: Sequence[float]) -> int:
    """How many of a program's first runs were warm-up: each took far longer than any later one."""
    counts = range(1, len(times) - 1)
    return max((n for n in counts if min(times[:n]) > _SLOW_START * max(times[n:])), default=0)
