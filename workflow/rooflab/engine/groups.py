"""Which points stay together: in one round of timing, and in one job on a cluster."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

from rooflab.core.point import Point
from rooflab.engine.model_budget import budgeted_regions
from rooflab.engine.plan import Plan
from rooflab.spec.axes import names_used
from rooflab.spec.objects import Experiment, Kernel

Group = list[Point]

MOST_PROBLEMS = 200
"""The inputs of each problem keep a scratch file open, so only this many are held at once."""
_ENOUGH_POINTS = 64


def compared_groups(
    points: Sequence[Point], contest: Callable[[Point], Hashable], *links: Mapping[Point, Point]
) -> list[Group]:
    """Groups the points that solve the same problem or are linked, directly or through others."""
    leaders: dict[Hashable, Hashable] = {}

    def leader(point: Point) -> Hashable:
        found = contest(point)
        while (above := leaders.get(found, found)) != found:
            leaders[found] = leaders.get(above, above)
            found = leaders[found]
        return found

    for point in points:
        for link in links:
            if point in link:
                leaders[leader(point)] = leader(link[point])
    groups = defaultdict(list)
    for point in points:
        groups[leader(point)].append(point)
    return list(groups.values())


def cohorts(
    groups: Sequence[Group],
    problems: Mapping[Point, str],
    sizes: Mapping[str, int],
    most_bytes: int,
) -> Iterator[list[Group]]:
    """Packs groups whose inputs fit in memory together, so that their rounds can be interleaved.

    A group is split only if its own inputs do not fit. Its parts then count as separate runs.
    """

    def fits(held: set[str]) -> bool:
        return len(held) <= MOST_PROBLEMS and sum(sizes[name] for name in held) <= most_bytes

    def parts(group: Group) -> Iterator[Group]:
        by_problem = defaultdict(list)
        for point in group:
            by_problem[problems[point]].append(point)
        part: Group = []
        held: set[str] = set()
        for problem, members in by_problem.items():
            if part and not fits(held | {problem}):
                yield part
                part, held = [], set()
            part += members
            held.add(problem)
        yield part

    cohort: list[Group] = []
    held: set[str] = set()
    for part in (part for group in groups for part in parts(group)):
        own = {problems[point] for point in part}
        if cohort and (sum(map(len, cohort)) >= _ENOUGH_POINTS or not fits(held | own)):
            yield cohort
            cohort, held = [], set()
        cohort.append(part)
        held |= own
    if cohort:
        yield cohort


def families(plan: Plan) -> list[Group]:
    """Groups the points that must run on one node, because their times are compared.

    These are rivals, baselines, one problem in other precisions or on more workers, and the points
    that share a model's budget.
    """
    experiment = plan.request.experiment
    varied = {name: _varied(experiment, kernel) for name, kernel in experiment.kernels.items()}

    def family(point: Point) -> Hashable:
        held = (item for item in point.parameters.items() if item[0] not in varied[point.kernel])
        return point.kernel, point.cache, *held

    regions = [list(region.values()) for region in budgeted_regions(plan).values()]
    budgets = {point: region[0] for region in regions for point in region}
    return compared_groups(plan.points, family, *plan.links, budgets)


def shard_of(plan: Plan, number: int, count: int) -> Plan:
    """The plan of one of `count` shards. Each family goes to the shard with the fewest points."""
    own: set[Point] = set()
    loads = [(0, shard) for shard in range(1, count + 1)]
    for family in sorted(families(plan), key=len, reverse=True):
        load, shard = loads[0]
        own.update(family if shard == number else ())
        heapq.heapreplace(loads, (load + len(family), shard))
    return replace(
        plan,
        points=tuple(point for point in plan.points if point in own),
        baselines=tuple(pair for pair in plan.baselines if pair[0] in own),
    )


def _varied(experiment: Experiment, kernel: Kernel) -> set[str]:
    """The names that differ within a family: workers, precision, and what is computed from them."""
    uses = [(key, s.default.names) for key, s in kernel.parameters.items() if not s.is_text]
    text = kernel.parameters.keys() - dict(uses).keys()
    uses += [(key, value.names) for key, value in experiment.derive.items() if key not in text]
    numeric = dict(uses).keys()
    uses += [
        (key, frozenset(names_used(axis)))
        for block in experiment.sweep
        for key, axis in block.items()
        if key in numeric
    ]
    varied = {"threads", "ranks", "itemsize"}
    while more := {key for key, used in uses if used & varied} - varied:
        varied |= more
    return varied
