"""What it costs to count a point and to try advice on it, and which points a budget can afford."""

import statistics
from collections.abc import Collection, Mapping, Sequence

from rooflab.core.groups import grouped
from rooflab.core.point import Point
from rooflab.store.counts import Counts, Profile
from rooflab.store.records import Outcome
from rooflab.store.symptoms import Symptoms

_FOR_ALL, _FOR_THE_EXPLAINED = 6.0, 2.0
_LEAST_SECONDS, _SECONDS_A_POINT, _CALLS_A_POINT = 4.0, 0.3, 2
"""The budgets in seconds. The one for points without a diagnosis grows with the timed points."""
_BUILD_SECONDS, _BYTES_A_SECOND, _MOST_BYTES_A_POINT = 0.4, 1e8, 3e8
_WATCHING, _COUNTING = (0.2, 2), (0.2, 20)
_SAMPLING, _EMULATING = (2.5, 2), (1.5, 150)
_SAMPLING_A_PROGRAM, _COUNTING_A_PROGRAM = (0.5, 1.1), (1.0, 5)
"""Each cost is a fixed time in seconds, and a multiple of the time of one call or run."""
_PYTHON_FACTOR = 5
"""A Python variant's fixed time is this many times longer, since it starts an interpreter."""
_FASTEST = 3
_TRIALS_AUTO, _TRIALS_ASKED = 3.5, 60.0
"""The seconds for trying advice, under `auto` and where counting was asked for."""
_LONG_TRIAL, _USUAL_TRIAL = (1.0, 5, 40), (0.4, 2.5, 15)
"""A trial takes a build, a check and a race: fixed seconds, loads of the arrays, and calls.

The budget allows for a long trial. The time left expects a usual one.
"""


def collecting_seconds(outcome: Outcome, kinds: Collection[type]) -> tuple[float, float]:
    """Guesses how long these records take: alone on the machine, and then beside other points."""
    if outcome.is_program:
        alone, beside = {Profile: _SAMPLING_A_PROGRAM, Counts: _COUNTING_A_PROGRAM}, {}
    else:
        alone = {Profile: _SAMPLING, Symptoms: _WATCHING}
        beside = {Profile: _EMULATING, Counts: _COUNTING}
    return (
        sum(_seconds(outcome, cost) for kind, cost in alone.items() if kind in kinds),
        sum(_seconds(outcome, cost) for kind, cost in beside.items() if kind in kinds),
    )


def trial_seconds(outcome: Outcome, cost: tuple[float, float, float] = _USUAL_TRIAL) -> float:
    """A guess of how long it takes to try one step of advice on this point."""
    fixed, loads, calls = cost
    loading = loads * _working_set(outcome) / _BYTES_A_SECOND
    return fixed + loading + calls * _call_seconds(outcome)


def advice_seconds(outcomes: Sequence[Outcome], is_auto: bool) -> float:
    """A guess of how long all trials will take. About one step is tried on each point."""
    budget = _trial_budget(len(outcomes), is_auto)
    affordable = (each for each in outcomes if trial_seconds(each, _LONG_TRIAL) <= budget)
    return min(sum(map(trial_seconds, affordable)), budget)


def _trial_budget(points: int, is_auto: bool) -> float:
    return _TRIALS_AUTO if is_auto else _TRIALS_ASKED + _LONG_TRIAL[0] * points


def _seconds(outcome: Outcome, cost: tuple[float, float]) -> float:
    factor = 1 if outcome.point.compiler or outcome.is_program else _PYTHON_FACTOR
    loading = _working_set(outcome) / _BYTES_A_SECOND
    return factor * cost[0] + loading + cost[1] * _call_seconds(outcome)


def _working_set(outcome: Outcome) -> float:
    return (outcome.work and outcome.work.working_set) or 0


def _call_seconds(outcome: Outcome) -> float:
    return statistics.median(outcome.timing.times) if outcome.timing else 0


def cheap_points(outcomes: Sequence[Outcome], explained: Collection[Point]) -> dict[Point, bool]:
    """Chooses the points to watch, and says for each whether to count it too.

    If that is cheap, all points are counted. Otherwise they are only watched, unless they declare
    no FLOPs. The `explained` points already have a diagnosis from their time, so they come last.
    The costs are estimated from the stored timings, so the same timings give the same choice.
    """
    seconds = {
        each.point: _call_seconds(each)
        for each in outcomes
        if each.timing and each.work and not each.is_program and each.device != "gpu"
        # A search or a model's budget times many points only briefly. Those are not examined.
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
        return sum(collecting_seconds(each, (Symptoms, Counts) if counts else (Symptoms,)))

    def needs_counts(each: Outcome) -> bool:
        return not (each.point in explained or (each.work and each.work.flops))

    builds = _BUILD_SECONDS * len({each.build for each in wanted})
    if builds + sum(cost(each, True) for each in wanted) <= _FOR_ALL:
        return {each.point: True for each in wanted}
    budget = max(_LEAST_SECONDS, _SECONDS_A_POINT * len(seconds))
    budget += _CALLS_A_POINT * sum(seconds.values())
    budget += sum(min(_working_set(each), _MOST_BYTES_A_POINT) for each in timed) / _BYTES_A_SECOND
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
    """Chooses the remedies to try at each point, within a budget.

    The largest problem of each variant comes first, since that is the one which the page explains.
    Under `auto`, no other problem is tried. Each point gets its first remedy before any point gets
    its second.
    """
    timed = {o.point: o for o in outcomes if o.timing and wanted.get(o.point)}
    costs = {point: trial_seconds(each, _LONG_TRIAL) for point, each in timed.items()}
    left = _trial_budget(len(timed), is_auto)
    ordered = sorted(
        (point for point in timed if costs[point] <= left),
        key=lambda point: (-_working_set(timed[point]), _call_seconds(timed[point])),
    )
    variants = grouped(ordered, lambda point: (point.kernel, point.variant)).values()
    queue = [
        (place > 0, rank, costs[point], point, name)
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
