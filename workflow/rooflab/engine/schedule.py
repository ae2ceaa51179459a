"""Decide, once for each point, which calls its repetitions time.

A kernel may be faster on inputs that it has just seen. It may cache the answer, work in place on
data that has converged, or have its branches learned by the CPU. Such a kernel is timed on new
inputs. If its inputs cannot be renewed, each process times only its first call on them.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from rooflab.backends.runner import Pilot, Runner
from rooflab.backends.workload import HarnessResults, Verifier, Workload
from rooflab.core.errors import PointFailure
from rooflab.spec.objects import Variant
from rooflab.store.timings import Schedule

_DIFFERENT = 1.10
_DIFFERENT_BESIDE_ANOTHER = 1.04
_BEYOND_DOUBT = 4
_MOST_ATTEMPTS = 5
_FIRST_DIFFERENT = {"arrays": 1.5, "scalars": 10, "nothing": 100}
"""For each kind of decoy, the factor by which the first call must differ from later ones. A decoy
that is less like the declared inputs warms up less, so it needs a larger factor."""
_CLEAR, _FEW_PROCESSES, _MOST_PROCESSES = 10, 2, 5
_FAULT_MARGIN = 1.5
_START_SECONDS = 2e-4
"""The first call of a process may take this long to bind libraries and to page in its code."""
_LOOKUP_SECONDS, _LOOKUP_BYTES_PER_SECOND = 5e-6, 1e9
_PATIENCE, _LEAST_PATIENCE_SECONDS = 10, 2


def run_pilot(
    runner: Runner, variant: Variant, workload: Workload, cache: str, verifier: Verifier
) -> Pilot:
    """Runs the pilots that decide how a point is timed. Raises `PointFailure`."""
    pilot = _renewing_pilot(runner, variant, workload, cache, verifier)
    if not runner.keeps_state:
        return pilot
    renewed = pilot.schedule.renewed
    pilot = confirmed(pilot, lambda: runner.pilot(workload, cache, renewed, verifier))
    return _first_call_pilot(runner, variant, workload, cache, verifier, pilot) or pilot


def confirmed(pilot: Pilot, again: Callable[[], Pilot]) -> Pilot:
    """Accepts a difference between new and repeated inputs if two of three pilots show it.

    Another program can disturb a whole pilot, above all if the arrays outgrow the caches. A very
    large difference needs no second pilot.
    """
    if not _differs(pilot, _DIFFERENT) or pilot.quartiles[0] > _BEYOND_DOUBT:
        return pilot
    others = []
    for _ in range(2):
        others.append(other := again())
        if _differs(other, _DIFFERENT) and (other.schedule.ratio > 1) == (pilot.schedule.ratio > 1):
            return other
    return min(others, key=lambda each: abs(math.log(each.schedule.ratio)))


def _renewing_pilot(
    runner: Runner, variant: Variant, workload: Workload, cache: str, verifier: Verifier
) -> Pilot:
    """Runs a pilot that renews as many of the arrays as the kernel allows.

    A `setup` may have copied or converted an array, so that the kernel does not see its new values.
    The pilot then fails, and is run again with fewer arrays renewed. Nudged arrays are not used
    with a `setup`, because their answer is too near the old one to show that failure.
    """
    units = [] if "fetch" in variant.hooks else workload.renewable
    if "setup" not in variant.hooks:
        if workload.nudged:
            with suppress(PointFailure):  # The kernel need not work on nudged values.
                return runner.pilot(workload, cache, (*chain(*units), *workload.nudged), verifier)
        return runner.pilot(workload, cache, tuple(chain(*units)), verifier)
    for renewed in list(dict.fromkeys(filter(None, _selections(units))))[:_MOST_ATTEMPTS]:
        try:
            return runner.pilot(workload, cache, renewed, verifier)
        except PointFailure as failure:
            if failure.status == "timeout":
                break
    return runner.pilot(workload, cache, (), verifier)


def _selections(units: list[tuple[str, ...]]) -> Iterator[tuple[str, ...]]:
    """The sets of arrays to try to renew: all of them, all but one, and each one alone."""
    yield tuple(chain(*units))
    yield from (tuple(chain(*(unit for unit in units if unit != left))) for left in units[::-1])
    yield from units


def _first_call_pilot(
    runner: Runner,
    variant: Variant,
    workload: Workload,
    cache: str,
    verifier: Verifier,
    pilot: Pilot,
) -> Pilot | None:
    """A pilot for timing first calls, if inputs that are not renewed make later calls differ."""
    has_setup = "setup" in variant.hooks
    arrays = [s for s in workload.layout if s.is_input and s.intent != "scalar" and s.size]
    # Without a repeatable answer, the pilot could not tell which arrays the setup has copied.
    is_unproven = has_setup and verifier.checksum is None
    renewed = tuple(filter(workload.never_repeats, () if is_unproven else pilot.schedule.renewed))
    if renewed and len(renewed) == len(arrays):
        return None
    # A decoy may make the kernel loop for ever.
    patience = _PATIENCE * pilot.wall_seconds + _LEAST_PATIENCE_SECONDS
    limits = replace(runner.limits, seconds=min(runner.limits.seconds, patience))
    run = replace(runner, limits=limits).first_call_pilot

    for decoy, limit in _FIRST_DIFFERENT.items():
        schedule = replace(pilot.schedule, on_new_inputs=True, renewed=renewed, decoy=decoy)
        is_slow = pilot.first_seconds > limit * pilot.later_seconds
        if decoy == "nothing":
            schedule = replace(schedule, warm_up=0)
            is_worth_trying = is_slow and _may_be_lookup(pilot, workload)
        else:
            is_worth_trying = (is_slow or has_setup) and bool(workload.decoy(schedule))
        if not is_worth_trying or (renewed and decoy != "arrays"):
            continue
        found: list[HarnessResults] = []
        with suppress(PointFailure):  # The decoy may not suit the kernel.
            while True:
                found.append(run(workload, cache, schedule, verifier))
                ratio = first_call_ratio(found, has_setup)
                if 1 / limit <= ratio <= limit:
                    break
                if len(found) >= (_FEW_PROCESSES if ratio > _CLEAR * limit else _MOST_PROCESSES):
                    return Pilot(replace(schedule, calls=1, ratio=ratio))
            if found[-1].is_other_answer:  # The kernel did compute both answers.
                return None
    return None


def first_call_ratio(found: Sequence[HarnessResults], has_setup: bool) -> float:
    """The first call's time over that of later calls, without the harmless one-time costs.

    The quickest call of each kind is used, since an interruption only adds time. The first call
    after a `setup` may compile code, or touch memory for the first time, and neither counts. Later
    calls can be slower only if a state is not restored, as when its values become subnormal.
    """
    slack, later = min(f.slack_seconds for f in found), min(f.later_seconds for f in found)
    first = min(f.first_seconds for f in found)
    if has_setup and first + slack < later:
        return (first + slack) / later
    if any(f.loaded_code for f in found):
        return 1
    faults = has_setup * _FAULT_MARGIN * min(f.fault_seconds for f in found)
    return max((first - faults - slack) / max(later, found[0].tick), 1)


def _may_be_lookup(pilot: Pilot, workload: Workload) -> bool:
    """Whether later calls take no longer than finding an answer and copying it would."""
    size = sum(slot.nbytes for slot in workload.layout)
    is_quick = pilot.later_seconds < _LOOKUP_SECONDS + size / _LOOKUP_BYTES_PER_SECOND
    return is_quick and pilot.first_seconds > _START_SECONDS


def choose_schedules(group: Sequence[Pilot]) -> list[Schedule]:
    """Decides which points of a compared group are timed on new inputs.

    Two equal kernels near the limit could fall on either side of it, and would then seem to differ.
    So once one point is timed on new inputs, a smaller difference is enough for the others.
    """
    is_any_new = any(_differs(pilot, _DIFFERENT) for pilot in group)
    return [
        p.schedule
        if p.schedule.decoy
        else replace(
            p.schedule, on_new_inputs=is_any_new and _differs(p, _DIFFERENT_BESIDE_ANOTHER)
        )
        for p in group
    ]


def _differs(pilot: Pilot, limit: float) -> bool:
    """The median must be past the limit, and three quarters of the ratios past half of it."""
    (low, high), ratio = pilot.quartiles, pilot.schedule.ratio
    return (ratio > limit and low > limit**0.5) or (ratio < 1 / limit and high < limit**-0.5)
