"""How the processes of points that are compared take turns."""

import math
from collections.abc import Sequence
from dataclasses import replace

from rooflab.backends.runner import Pilot
from rooflab.spec.objects import MeasurePolicy
from rooflab.store.timings import Schedule

_BATCH_SECONDS = 0.4e-3
"""The shortest turn takes about this long, including the test of its outputs."""
_QUICK_CALL_SECONDS, _SLOW_CALL_SECONDS = 50e-6, 8e-3
_PASSES = 4
"""A last-level cache that resists thrashing needs this many passes to drop another process's
data."""
_CLOSE = 1.5
_SECONDS_IF_FAR, _SECONDS_IF_CLOSE = 2e-3, 10e-3
_ROUNDS_IN_BUDGET = 20
_FEWEST_TURNS, _MOST_TURNS, _MOST_TURNS_IF_NEW = 3, 64, 10


def turn_warm_up(call_seconds: float, array_bytes: int | None, cache_bytes: int) -> int:
    """The number of untimed calls after which the caches are as if the process had run alone.

    One call is enough for arrays that are much smaller than the last-level cache, and for arrays
    that are far too large for it. `array_bytes` is None for a kernel that allocates its own memory.
    """
    is_near = array_bytes is None or cache_bytes / 8 < array_bytes < 2 * cache_bytes
    is_cheap = call_seconds < (_SLOW_CALL_SECONDS if is_near else _QUICK_CALL_SECONDS)
    return _PASSES if is_cheap else 1


def with_turns(
    schedule: Schedule, pilot: Pilot, group: Sequence[Pilot], warm_up: int, policy: MeasurePolicy
) -> Schedule:
    """Adds to the schedule how many turns a process takes.

    More turns make a round's ratio more precise, but only more rounds average over memory layouts.
    So a process takes many turns only if a rival is close, and if the budget has room for them. A
    call that is much slower than the start of a process gets no turns, because whole runs pair such
    calls just as well.
    """
    # A kernel that keeps its answer takes far longer on new inputs than on repeated ones.
    call = pilot.later_seconds * (max(schedule.ratio, 1) if schedule.on_new_inputs else 1)
    if schedule.decoy or call <= 0 or len(group) < 2:
        return schedule
    warm_up = 1 if schedule.on_new_inputs else warm_up  # Each call is given warm arrays anyway.
    seconds = max(_SECONDS_IF_FAR, pilot.start_seconds / 8)
    ratios = (other.later_seconds / pilot.later_seconds for other in group if other is not pilot)
    if any(1 / _CLOSE < ratio < _CLOSE for ratio in ratios):
        finer = math.sqrt(max(MeasurePolicy.threshold / policy.threshold, 1))
        wanted = finer * max(_SECONDS_IF_CLOSE, 2 * pilot.start_seconds)
        seconds = max(seconds, min(wanted, policy.budget / _ROUNDS_IN_BUDGET))
    turns = round(seconds / (max(_BATCH_SECONDS, call) + warm_up * call))
    turns = max(turns, _FEWEST_TURNS * (call < _SLOW_CALL_SECONDS))
    turns = min(turns, _MOST_TURNS_IF_NEW if schedule.on_new_inputs else _MOST_TURNS)
    if turns < 2:
        return schedule
    schedule = replace(schedule, peak_bytes=pilot.peak_bytes, pilot_seconds=pilot.wall_seconds)
    return replace(schedule, turns=turns, turn_warm_up=warm_up)
