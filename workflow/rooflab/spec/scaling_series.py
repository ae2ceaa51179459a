"""Which points form a scaling series, and whether it is strong or weak.

This is read from the points and not from the sweep's text, so that imported data has series too.
"""

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from rooflab.core.point import Point, Value, varying_axes
from rooflab.spec.scaling import Scaling

EVEN = 1.25
"""In a weak series, the work per worker may vary by this factor, because sizes are rounded."""

_COUNTS = ("ranks", "threads")
_DIMENSIONS = (1, 2, 3)

_SIZE = re.compile(
    r"[nmkl]|n_?[xyz]|(\w+_)?(n|size|length|len|dims?|dimensions?|resolution|width|height|work"
    r"|workload|problem|mesh|grid)(_\w+)?|(\w*_|n|num)?(elem|element|particle|atom|bodie|point|cell"
    r"|dof|unknown|row|col|column|item|sample|vertice|edge|pixel|record|key)s(_\w+)?"
)
_NO_SIZE = re.compile(
    r"chunk|block|tile|comm|world|team|pool|group|cache|proc|thread|rank|mem|halo|ghost"
)
_PER_WORKER = re.compile(r"(^|_)(local|per_(rank|thread|proc\w*|core|worker|node|gpu|task))(_|$)")
_COUNT = r"((n|num|nr|nb|no|number|of|total|mpi|omp)_?)*({})(_?(count|used|total))?"
_WORKERS = re.compile(
    _COUNT.format("cores?|cpus?|workers?|processors?|gpus?|threads?|ranks|procs|processes")
)
_PERHAPS_WORKERS = re.compile(_COUNT.format("nodes?|sockets|tasks|jobs|devices|p|p_?[xyz]"))

_At = Mapping[str, Value]
_Figures = Sequence[float | None]


@dataclass(frozen=True)
class SeriesLine:
    """Indices of points, by rising count of workers."""

    over: str
    mode: str
    members: tuple[int, ...]


def words_of(name: str) -> str:
    """`numThreads` and `Num. threads` are both `num_threads`."""
    name = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=^n)(?=[A-Z])", " ", re.sub("[µμ]", "u", name))
    return "_".join(re.findall(r"[^\W_]+", name.lower().replace("/", " per ").replace("%", " pct")))


def is_size(name: str) -> bool:
    """Whether a parameter is named like the size of a problem, or of one worker's part of it."""
    words = _PER_WORKER.sub("_", words_of(name)).strip("_")
    return bool(_SIZE.fullmatch(words)) and not _NO_SIZE.search(words)


def named_mode(text: str) -> str | None:
    """The mode that a label or a file's name states, as in `weak_scaling.csv`."""
    modes = set(re.findall(r"(?<![a-z])(weak|strong)(?![a-rt-z])", words_of(text)))
    return modes.pop() if len(modes) == 1 else None


def workers_parameter(
    asked: Scaling, points: Sequence[Point], works: _Figures, times: _Figures
) -> str | None:
    """The parameter that counts the workers, if neither threads nor ranks vary."""
    varying = varying_axes(list(points))
    for pattern in () if set(varying) & set(_COUNTS) else (_WORKERS, _PERHAPS_WORKERS):
        for axis in (axis for axis in varying if pattern.fullmatch(words_of(axis))):
            values = [point.coordinates.get(axis, 1) for point in points]
            if all(isinstance(value, int) and value >= 1 for value in values):
                # `nodes` may be those of a graph, and `p` an order. Then the time does not fall.
                lines = find_lines(replace(asked, over=axis), points, works, times)
                is_stated = asked.mode or any(_stated_mode(point.coordinates) for point in points)
                gains = sum(_gain(line.members, times) > 1.2 for line in lines)
                is_cluster = "node" in axis.lower() and 1 in values
                if pattern is _WORKERS or is_stated or is_cluster or 2 * gains > len(lines):
                    return axis
    return None


def scaling_advice(
    asked: Scaling,
    points: Sequence[Point],
    works: _Figures,
    times: _Figures,
    lines: list[SeriesLine],
) -> list[str]:
    """What to tell the user if the workers vary, but the points do not show the mode."""
    varying = varying_axes(list(points))
    counts = [axis for axis in ((asked.over,) if asked.over else _COUNTS) if axis in varying]
    if not (counts and any(times)):
        return []
    taken = {index for line in lines for index in line.members}
    is_whole, guided = len(taken) == len(points), replace(asked, mode=asked.mode or "weak")
    possible = [] if is_whole else find_lines(guided, points, works)
    unclear = [line for line in possible if taken.isdisjoint(line.members)]
    if unclear:
        axes = varying_axes([points[index] for index in unclear[0].members])
        others = ", ".join(axis for axis in axes if axis != unclear[0].over) or "the work"
        return [
            f"Some points are in no scaling series: {others} changes with {unclear[0].over}, and "
            "that does not show whether the problem grew. Add 'scaling: {mode: strong}' to the "
            "experiment if it stayed the same, or 'scaling: {mode: weak}' if it grew in proportion."
        ]
    # A serial variant beside a threaded one needs no series.
    if not lines and len({point.variant for point in points}) == 1:
        others = ", ".join(axis for axis in varying if axis not in counts) or "both counts"
        return [
            f"There is no scaling series, since the points differ in {others}. Name the axis that "
            f"counts the workers with 'scaling: {{over: AXIS}}'. In an import, you can also set a "
            "column to 'ignore' under 'columns'."
        ]
    is_open = not (asked.mode or any(works) or any(_stated_mode(p.coordinates) for p in points))
    if (
        lines
        and is_open
        and all(line.mode == "strong" and _gain(line.members, times) < 1.1 for line in lines)
    ):
        return [
            "More workers do not shorten these times. rooflab reads them as strong scaling. If "
            "the problem grew with the workers, add 'scaling: {mode: weak}' to the experiment."
        ]
    return []


def find_lines(
    asked: Scaling, points: Sequence[Point], works: _Figures, times: _Figures = ()
) -> list[SeriesLine]:
    """`works` and `times` are those of one call, where known. No point is in two lines."""
    lines: list[SeriesLine] = []
    left = {index: point.coordinates for index, point in enumerate(points)}
    for over in (asked.over,) if asked.over else _COUNTS:
        families: dict[Hashable, dict[int, _At]] = defaultdict(dict)
        for index, at in left.items():
            if isinstance(at.get(over), int | float):
                families[_family(at, over)][index] = at
        for family in families.values():
            if len({at[over] for at in family.values()}) > 1:
                lines += _Family(family, points, works, times, over, asked.mode).lines()
        taken = {index for line in lines for index in line.members}
        left = {index: at for index, at in left.items() if index not in taken}
    return lines


def scaling_bases(asked: Scaling, points: Sequence[Point]) -> list[int | None]:
    """For each point the first of its series, so that the two can be timed together."""
    # Work is not known before inputs are made. With a mode given, every series is found without it.
    lines = find_lines(Scaling(asked.over, asked.mode or "weak"), points, [None] * len(points))
    bases = {index: line.members[0] for line in lines for index in line.members}
    return [bases.get(index) for index in range(len(points))]


def is_even(amounts: Sequence[float], within: float = EVEN) -> bool:
    return min(amounts) > 0 and max(amounts) <= within * min(amounts)


def _stated_mode(at: _At) -> str | None:
    return next(filter(None, (named_mode(v) for v in at.values() if isinstance(v, str))), None)


def _gain(group: Sequence[int], times: _Figures) -> float:
    """The first time over the shortest. It is 1 if the times are not known."""
    known = [time for index in group if times and (time := times[index])]
    return known[0] / min(known) if known else 1


def _links(lines: list[SeriesLine]) -> int:
    return sum(len(line.members) - 1 for line in lines)


def _family(at: _At, over: str) -> Hashable:
    """What points of one series share: every text, and threads when ranks are the workers."""
    held = _COUNTS if over in _COUNTS else ()
    return tuple(
        (axis, value if axis != over and (isinstance(value, str) or axis in held) else None)
        for axis, value in at.items()
    )


class _Family:
    """Points that differ only in numbers. Several groupings are tried, and the best is kept."""

    def __init__(
        self,
        members: dict[int, _At],
        points: Sequence[Point],
        works: _Figures,
        times: _Figures,
        over: str,
        mode: str | None,
    ) -> None:
        self._at = dict(sorted(members.items(), key=lambda member: member[1][over]))
        self._works, self._times, self._over, self._mode = works, times, over, mode
        first = next(iter(members))
        values = {axis: {at[axis] for at in members.values()} for axis in members[first]}
        varying = [axis for axis in values if axis != over and len(values[axis]) > 1]
        self._varying = sorted(varying, key=lambda axis: -len(values[axis]))
        self._sizes = [axis for axis in self._varying if axis in points[first].parameters]
        self._parameters = [
            a for a, value in points[first].parameters.items() if not isinstance(value, str)
        ]

    def lines(self) -> list[SeriesLine]:
        return max(map(self._lines_of, self._groupings()), key=self._score)

    def _groupings(self) -> Iterator[list[list[int]]]:
        """Yields candidate groupings of the points.

        In the first, all other axes are equal. In the later ones, axes may change with the workers,
        or a size may be divided among them.
        """
        yield self._groups(self._varying)
        # Without the work or a mode to go by, any two numbers could happen to be in proportion.
        is_guided = self._mode or self._has_work(list(self._at))
        for shared in (None, *(axis for axis in self._sizes if is_guided or is_size(axis))):
            held = [axis for axis in self._varying if axis != shared]
            for axis in list(held):
                # An axis may follow the workers if the others tell the points apart without it.
                others = [other for other in held if other != axis]
                if all(map(self._rises, self._groups(others, shared))):
                    held = others
            yield self._groups(held, shared)

    def _groups(self, held: Sequence[str], shared: str | None = None) -> list[list[int]]:
        groups = defaultdict(list)
        for index, at in self._at.items():
            share = shared and f"{float(at[shared]) / float(at[self._over]):.9g}"
            groups[share, *(at[axis] for axis in held)].append(index)
        return list(groups.values())

    def _rises(self, group: list[int]) -> bool:
        return len(set(self._values(group, self._over))) == len(group)

    def _lines_of(self, groups: list[list[int]]) -> list[SeriesLine]:
        modes = ((g, self._mode_of(g)) for g in groups if len(g) > 1 and self._rises(g))
        return [SeriesLine(self._over, mode, tuple(group)) for group, mode in modes if mode]

    def _score(self, lines: list[SeriesLine]) -> tuple[int, int]:
        """How many pairs of points are in series that the work confirms, and in any series."""
        proven = [line for line in lines if self._mode_by_work(line.members) == line.mode]
        return _links(proven), _links(lines)

    def _mode_of(self, group: list[int]) -> str | None:
        by_work = self._mode_by_work(group)
        moving = [axis for axis in self._sizes if len(set(self._values(group, axis))) > 1]
        if self._mode:
            # Where work is known to differ, a ratio of times is no speed-up.
            is_refuted = self._mode == "strong" and self._has_work(group) and by_work != "strong"
            return None if is_refuted and moving else self._mode
        if by_work == "weak" and not moving and self._falls(group):
            return None  # The `bytes` of an import may be those that the workers exchange.
        if by_work or (moving and self._has_work(group)):
            works = [self._works[index] or 0 for index in group]
            # Work that was computed from a rounded rate is not exactly the same.
            is_near = is_even(works, 1.02) and not any(map(is_size, moving))
            return by_work or ("strong" if is_near else None)
        return self._mode_by_parameters(group, moving)

    def _mode_by_parameters(self, group: list[int], moving: list[str]) -> str | None:
        """Weak needs evidence that the problem grew, and strong that no size grew.

        Otherwise it is None.
        """
        counts, stated = self._values(group, self._over), _stated_mode(self._at[group[0]])
        falls = self._falls(group)
        moving = [axis for axis in moving if not self._counts_workers(group, axis)]
        shares = [axis for axis in moving if self._follows(group, axis, -1)]
        rest = [axis for axis in moving if axis not in shares]
        sizes = [a for a in rest if is_size(a) and self._values(group, a) != counts]
        fixed = [axis for axis in self._parameters if axis not in moving and is_size(axis)]
        is_each = [bool(_PER_WORKER.search(words_of(axis))) for axis in fixed]
        if stated == "weak" or any(self._follows(group, axis, 1) for axis in sizes):
            return None if falls or stated == "strong" else "weak"
        if any(is_each) and all(is_each) and not (falls or stated or shares):
            return "weak"
        if sizes or not moving or stated:
            return None if sizes else "strong"
        # A count such as `chunks` may grow with the workers while the problem stays the same.
        # Values that hardly change, or that are fractions, were measured.
        is_explained = bool(fixed) or all(
            self._follows(group, axis, 1) or is_even(values) or any(value % 1 for value in values)
            for axis in rest
            if (values := self._values(group, axis))
        )
        return "strong" if is_explained and (falls or (shares and fixed)) else None

    def _falls(self, group: list[int]) -> bool:
        """Whether the time falls too much for weak scaling."""
        counts = self._values(group, self._over)
        return _gain(group, self._times) > min(1.5, math.sqrt(counts[-1] / counts[0]))

    def _counts_workers(self, group: list[int], axis: str) -> bool:
        """Whether an axis counts workers too, as `total_cores` does.

        `nodes` must not exceed the CPUs.
        """
        cpus = [float(self._at[i]["threads"]) * float(self._at[i]["ranks"]) for i in group]
        rows = zip(self._values(group, axis), self._values(group, self._over), cpus, strict=True)
        are_few = all(value <= max(others) for value, *others in rows)
        words = words_of(axis)
        is_layout = re.search(r"(ranks|tasks|procs|processes|threads|cores)_per_|^ppn$", words)
        return bool(
            _WORKERS.fullmatch(words)
            or is_layout
            or (are_few and _PERHAPS_WORKERS.fullmatch(words))
        )

    def _mode_by_work(self, group: Sequence[int]) -> str | None:
        if not self._has_work(group):
            return None
        works = [self._works[index] or 0 for index in group]
        counts = self._values(group, self._over)
        shares = [work / count for work, count in zip(works, counts, strict=True)]
        if is_even(works, within=1.001):
            return "strong"
        return "weak" if is_even(shares, min(EVEN, math.sqrt(counts[-1] / counts[0]))) else None

    def _has_work(self, group: Sequence[int]) -> bool:
        return all(self._works[index] for index in group)

    def _follows(self, group: list[int], axis: str, sign: int) -> bool:
        """Whether it grows (1) or shrinks (-1) with the workers, or their square or cube root."""
        pairs = list(zip(self._values(group, axis), self._values(group, self._over), strict=True))
        return not is_even([size for size, _ in pairs], 1.05) and any(
            is_even([size / count ** (sign / power) for size, count in pairs], within=1.05)
            for power in _DIMENSIONS
        )

    def _values(self, group: Sequence[int], axis: str) -> list[float]:
        return [float(self._at[index][axis]) for index in group]
