"""Picks the points that `count: auto` looks at, and the advice to try, so that both are cheap."""

import statistics
from collections.abc import Collection, Mapping, Sequence

from rooflab.core.groups import grouped
from rooflab.core.point import Point
from rooflab.store.records import Outcome

_FOR_ALL, _FOR_THE_EXPLAINED = 6.0, 2.0
_LEAST_SECONDS, _SECONDS_A_POINT, _CALLS_A_POINT = 4.0, 0.3, 2
"""The budgets, in seconds. That of the unexplained points grows with the points that were timed."""
_BUILD_SECONDS, _BYTES_A_SECOND = 0.4, 1e8
_WATCHING, _COUNTING = (0.2, 2), (0.2, 20)
"""The seconds that each takes whatever the size, and its time in calls of the kernel."""
_PYTHON_FACTOR = 5
"""Starting an interpreter makes the fixed time so much longer."""
_FASTEST = 3
_TRIALS_AUTO, _TRIALS_ASKED = 3.5, 60.0
"""The seconds for trying advice, under `auto` and where counting was asked for."""
_TRIAL_SECONDS, _TRIAL_LOADS, _TRIAL_CALLS = 1.0, 5, 40
"""A trial takes a build, a check and a race."""


def cheap_points(outcomes: Sequence[Outcome], explained: Collection[Point]) -> dict[Point, bool]:
    """The points to watch, each with whether to count it too.

    If that is cheap, all are counted. Otherwise the points are only watched, unless they declare no
    FLOPs, and the `explained` ones, whose time alone gives a diagnosis, come last. The costs are
    estimated from the stored timings, so the same timings give the same choice.
    """
    seconds = {
        each.point: statistics.median(each.timing.times)
        for each in outcomes
        if each.timing and each.work and not each.is_program and each.device != "gpu"
        # A model's or a search's budget is for finding the answer, and only that is looked at.
        if not each.has_rough_time and each.timing.stop_reason != "model"
    }
    baselines = {each.baseline for each in outcomes}
    timed = sorted((o for o in outcomes if o.point in seconds), key=lambda o: seconds[o.point])
    # Of the many settings of a tuned variant, only the fastest are of interest.
    tuned = grouped(
        timed, lambda o: (o.point.contest, o.point.variant, o.point.compiler, o.point.flags)
    )
    wanted = [
        each
        for alike in tuned.values()
        for place, each in enumerate(alike)
        if place < _FASTEST or each.point in baselines
    ]

    def cost(each: Outcome, counts: bool) -> float:
        size = (each.work and each.work.working_set) or 0
        factor = 1 if each.point.compiler else _PYTHON_FACTOR
        return sum(
            factor * fixed + size / _BYTES_A_SECOND + calls * seconds[each.point]
            for fixed, calls in (_WATCHING, _COUNTING)[: 1 + counts]
        )

    def needs_counts(each: Outcome) -> bool:
        return not (each.point in explained or (each.work and each.work.flops))

    builds = _BUILD_SECONDS * len({each.build for each in wanted})
    if builds + sum(cost(each, True) for each in wanted) <= _FOR_ALL:
        return {each.point: True for each in wanted}
    budget = max(_LEAST_SECONDS, _SECONDS_A_POINT * len(seconds))
    budget += _CALLS_A_POINT * sum(seconds.values())
    chosen, built, spent = {}, set[str](), 0.0
    for each in sorted(wanted, key=lambda each: (each.point in explained, cost(each, False))):
        limit = _FOR_THE_EXPLAINED if each.point in explained else budget
        for counts in dict.fromkeys((needs_counts(each), False)):
            price = cost(each, counts) + _BUILD_SECONDS * (each.build not in built)
            if spent + price <= limit:
                spent, chosen[each.point] = spent + price, counts
                built.add(each.build)
                break
    return chosen


def affordable_trials(
    outcomes: Sequence[Outcome], wanted: Mapping[Point, Sequence[str]], is_auto: bool
) -> dict[Point, list[str]]:
    """The remedies to try at each point, within a budget.

    The largest problem of each variant comes first, since that is the one which the page explains.
    Under `auto`, no other is tried. Each point gets its first remedy before any gets its second.
    """
    timed = {o.point: o for o in outcomes if o.timing and wanted.get(o.point)}
    seconds = {p: statistics.median(o.timing.times) for p, o in timed.items() if o.timing}

    def size(point: Point) -> float:
        work = timed[point].work
        return (work and work.working_set) or 0

    def cost(point: Point) -> float:
        return (
            _TRIAL_SECONDS
            + _TRIAL_LOADS * size(point) / _BYTES_A_SECOND
            + _TRIAL_CALLS * seconds[point]
        )

    left = _TRIALS_AUTO if is_auto else _TRIALS_ASKED + _TRIAL_SECONDS * len(timed)
    ordered = sorted((p for p in timed if cost(p) <= left), key=lambda p: (-size(p), seconds[p]))
    variants = grouped(ordered, lambda point: (point.kernel, point.variant)).values()
    queue = [
        (place > 0, rank, cost(point), point, name)
        for points in variants
        for place, point in enumerate(points[: 1 if is_auto else None])
        for rank, name in enumerate(wanted[point])
    ]
    chosen: dict[Point, list[str]] = {}
    for *_, price, point, name in sorted(queue, key=lambda entry: entry[:3]):
        if price <= left:
            left -= price
            chosen.setdefault(point, []).append(name)
    return chosen
