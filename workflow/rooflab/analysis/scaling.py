"""Strong and weak scaling: each point's speed-up and efficiency, and each series' law."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from rooflab.analysis.scaling_laws import FEWEST_TO_FIT, LawFit, fit_law, karp_flatt, last_to_pay
from rooflab.core.point import Point, namer, varying_axes
from rooflab.core.statistics import Estimate, median_estimate
from rooflab.engine.comparison import DRIFT, Timed, compare
from rooflab.spec.scaling_series import SeriesLine, find_lines, is_even, scaling_advice
from rooflab.store.records import Outcome, RunRecord


@dataclass(frozen=True, slots=True)
class ScalingPoint:
    """Compares a point with the point of its series that has the fewest workers."""

    workers: float
    speedup: Estimate
    """The ratio of their rates of work."""
    efficiency: Estimate
    karp_flatt: Estimate | None
    """For strong scaling only."""


@dataclass(frozen=True, slots=True)
class ScalingSeries:
    name: str
    over: str
    mode: str
    points: tuple[Point, ...]
    """The timed points, ordered by their number of workers."""
    fit: LawFit | None
    """It covers only the first points, if the workers of the later ones shared CPUs."""
    last_to_pay: Estimate
    stops_paying: bool
    """The series has points with more workers than `last_to_pay`."""
    notes: tuple[str, ...]
    last: ScalingPoint
    """The point with the most workers."""


def study_scaling(
    run: RunRecord, timed: Mapping[Point, Timed], crowded: Collection[Point]
) -> tuple[dict[Point, ScalingPoint], tuple[ScalingSeries, ...], list[str]]:
    """Returns the scaled points, their series, and advice. `crowded` points have too few CPUs."""
    works = {outcome.point: _amount(outcome) for outcome in run.outcomes}
    points = list(works)
    times = [own.time.value if (own := timed.get(point)) else None for point in points]
    lines = find_lines(run.scaling, points, list(works.values()), times)
    studies = [
        _Study(line, members, timed, works, crowded)
        for line in lines
        if len(members := [points[i] for i in line.members if points[i] in timed]) > 1
    ]
    # A series is named by what tells its first point from those of the other series.
    firsts, counts = [study.points[0] for study in studies], {study.over for study in studies}
    name = namer(firsts, [axis for axis in varying_axes(firsts) if {axis} != counts])
    scaled = {p: own for s in studies for p, own in zip(s.points, s.scaled, strict=True)}
    series = tuple(s.series(name(s.points[0]), bool(run.builds)) for s in studies)
    return scaled, series, scaling_advice(run.scaling, points, list(works.values()), times, lines)


def asked_about(run: RunRecord, series: Sequence[ScalingSeries]) -> bool:
    """Whether the experiment names scaling, has three counts of workers, or varies nothing else."""
    is_named = bool(run.scaling.over or run.scaling.mode)
    return any(is_named or len(each.points) > 2 or len(series) == 1 for each in series)


def _amount(outcome: Outcome) -> float | None:
    work = outcome.work
    return (work.flops or work.ops or work.bytes or None) if work else None


class _Study:
    def __init__(
        self,
        line: SeriesLine,
        points: Sequence[Point],
        timed: Mapping[Point, Timed],
        works: Mapping[Point, float | None],
        crowded: Collection[Point],
    ) -> None:
        self.over, self._mode, self.points = line.over, line.mode, tuple(points)
        self._timed = [timed[point] for point in points]
        self._workers = [float(point.coordinates[line.over]) for point in points]
        amounts = [works[point] or 0 for point in points]
        # If the work of a weak series does not grow, it was declared for one worker.
        self._knows_growth = all(amounts) and amounts[-1] > amounts[0]
        sizes = amounts if self._knows_growth else self._workers
        self._growth = [size / sizes[0] if line.mode == "weak" else 1 for size in sizes]
        self._fair = len(list(takewhile(lambda point: point not in crowded, points)))

    @cached_property
    def scaled(self) -> list[ScalingPoint]:
        return list(self._scaled())

    def _scaled(self) -> Iterator[ScalingPoint]:
        base, itself = self._workers[0], Estimate(1.0, 1.0, 1.0)
        yield ScalingPoint(base, itself, itself, None)
        _, *others = zip(self._workers, self._growth, self._timed, strict=True)
        for workers, growth, own in others:
            speedup = _times(compare(self._timed[0], own).speedup, growth)
            serial = _karp_flatt(speedup, workers, base) if self._mode == "strong" else None
            yield ScalingPoint(workers, speedup, _times(speedup, base / workers), serial)

    def series(self, name: str, was_run_here: bool) -> ScalingSeries:
        rates, fit = self._rates(), None
        if self._fair >= FEWEST_TO_FIT:
            fit = fit_law(self._mode, self._workers[: self._fair], rates[: self._fair])
        notes = (*self._notes_on_points(was_run_here), *self._notes_on_fit(fit))
        paying = last_to_pay(self._workers, rates)
        stops = paying.value < self._workers[-1]
        last = self.scaled[-1]
        return ScalingSeries(
            name, self.over, self._mode, self.points, fit, paying, stops, notes, last
        )

    def _rates(self) -> list[Estimate]:
        # Each point gets half of the allowance, so a pair gets the drift that `compare` allows.
        together = len({own.interleaving for own in self._timed}) == 1
        widening = 1 if together else (1 + DRIFT) ** 0.5
        rates = []
        for growth, own in zip(self._growth, self._timed, strict=True):
            time = (median_estimate(own.times) if own.stated else own.time).widened(widening)
            low, high = (end and growth / end for end in (time.high, time.low))
            rates.append(Estimate(growth / time.value, low, high))
        return rates

    def _notes_on_points(self, was_run_here: bool) -> Iterator[str]:
        over, base = self.over, self._workers[0]
        if base != 1:
            yield (
                f"The series starts at {over}={base:g}. Speed-up and efficiency are relative to "
                "that point, so they leave out any loss up to it."
            )
        if self._mode == "weak" and not self._knows_growth:
            yield f"The work is taken to grow in proportion to {over}."
        elif self._mode == "weak" and not is_even(
            [growth / count for growth, count in zip(self._growth, self._workers, strict=True)]
        ):
            yield f"The work is not in proportion to {over}, so efficiency compares rates of work."
        if len({own.interleaving for own in self._timed}) > 1:
            yield f"The points were timed separately, so intervals allow for {DRIFT:.0%} of drift."
        if was_run_here and all(p.threads * p.ranks == 1 for p in self.points):
            yield f"Every point ran on one CPU. If {over} need CPUs, sweep 'threads: {over}'."

    def _notes_on_fit(self, fit: LawFit | None) -> Iterator[str]:
        if self._fair < len(self._workers):
            yield (
                f"From {self.over}={self._workers[self._fair]:g} on, the workers had to "
                "share CPUs. No law is fitted to those points."
            )
        if fit is None:
            yield (
                f"Too few points to fit a law: it needs {FEWEST_TO_FIT} values of "
                f"{self.over}, and there {'is' if self._fair == 1 else 'are'} {self._fair}."
            )
        elif fit.is_poor:
            yield (
                f"{fit.law}'s law fits badly, by up to {fit.worst_miss:.0%}, so its serial "
                "fraction describes no part of the code and predicts nothing."
            )


def _times(estimate: Estimate, factor: float) -> Estimate:
    low, high = (end and end * factor for end in (estimate.low, estimate.high))
    return Estimate(estimate.value * factor, low, high)


def _karp_flatt(speedup: Estimate, workers: float, base: float) -> Estimate | None:
    value, low, high = (
        None if each is None else karp_flatt(each, workers, base)
        for each in (speedup.value, speedup.high, speedup.low)
    )
    return None if value is None else Estimate(value, low, high)
