"""Picks the points that `count: auto` looks at, and the advice to try, so that both are cheap."""

import statistics
from collections.abc import Collection, Mapping, Sequence

from rooflab.core.groups import grouped
from rooflab.core.point import Point
from rooflab.store.records import Outcome
from rooflab.store.searches import FINALIST

_LEAST_SECONDS, _SECONDS_A_POINT, _CALLS_A_POINT = 4.0, 0.2, 2
"""The budget has a fixed part, and a part for each timed point."""
_START_SECONDS, _BUILD_SECONDS, _BYTES_A_SECOND, _CALLS = 0.15, 0.4, 1e8, 4
"""Looking at a point takes two processes, a build, its inputs, and some calls."""
_FASTEST = 3
_TRIALS_AUTO, _TRIALS_ASKED = 4.0, 60.0
"""The seconds for trying advice, under `auto` and where counting was asked for."""
_TRIAL_SECONDS, _TRIAL_LOADS, _TRIAL_CALLS = 1.0, 5, 40
"""A trial takes a build, a check and a race."""


def cheap_points(outcomes: Sequence[Outcome], explained: Collection[Point]) -> set[Point]:
    """`explained` are the points whose time alone gives a diagnosis. They come last.

    The costs are estimated from the stored timings, so the same timings give the same choice.
    """
    seconds = {
        each.point: statistics.median(each.timing.times)
        for each in outcomes
        if each.timing and each.work and not each.is_program and each.device != "gpu"
        # A model's or a search's budget is for finding the answer, and only that is looked at.
        if each.stage in ("", FINALIST) and each.timing.stop_reason != "model"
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

    def cost(each: Outcome) -> float:
        size = (each.work and each.work.working_set) or 0
        return _START_SECONDS + size / _BYTES_A_SECOND + _CALLS * seconds[each.point]

    left = _LEAST_SECONDS + sum(_SECONDS_A_POINT + _CALLS_A_POINT * s for s in seconds.values())
    chosen, built = set(), set[str]()
    for each in sorted(wanted, key=lambda each: (each.point in explained, cost(each))):
        price = cost(each) + _BUILD_SECONDS * (each.build not in built)
        if price <= left:
            left -= price
            chosen.add(each.point)
            built.add(each.build)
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
