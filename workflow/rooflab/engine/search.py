"""Search each problem's space with short timings, and then race the best points afresh."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from rooflab.core.digest import digest
from rooflab.core.errors import RooflabError
from rooflab.core.files import read_cached, write_json
from rooflab.core.groups import grouped
from rooflab.core.point import Point, namer
from rooflab.core.progress import Progress
from rooflab.core.units import show_seconds
from rooflab.engine.comparison import relative_times, timed_of
from rooflab.engine.plan import Plan, validate
from rooflab.engine.strategy import Batch, Evaluation, Strategy
from rooflab.store.checks import DISAGREES, Check
from rooflab.store.searches import FINALIST, INACCURATE, SCREENED, SearchLog, SearchTrial

if TYPE_CHECKING:
    from rooflab.engine.search_space import SearchSpace

_TOO_SLOW = 3
"""A point is given up if one call takes this many times as long as the best so far."""
_BORROWED = 4
"""How many of the other problems' best points a search tries first."""
_SEMIFINALISTS, _FINALISTS, _FINALISTS_OF_A_VARIANT = 12, 5, 2
_WITHIN_REACH = 1.3
"""A point that is slower than the best by this factor is not raced, even though its short timing is
noisy."""
_MOST_FINALS = 3
_RACE_SHARE = 0.25
"""At most this share of a time budget is kept for the races."""


def batch_size(tried: int) -> int:
    """The number of points to try next.

    A batch is built in parallel and shares one reference, but its points cannot learn from each
    other. The size does not depend on the machine or the budget, so neither changes which points
    are tried.
    """
    return min(max(4, tried // 8), 16)


class Search(Strategy):
    """It takes the plan's starting points, and adds the points that it tries."""

    shows_progress = True

    def __init__(self, plan: Plan, offered: Sequence[Point]) -> None:
        self.points = self.certain = offered if plan.request.experiment.search else []
        self._plan, self._searches = plan, list[_ProblemSearch]()
        self._evaluations: dict[Point, Evaluation] = {}
        self._batches: Iterator[Batch] = iter(())

    def begin(self, folder: Path) -> None:
        if self.points:
            self._batches = self._search_all(folder / "searches")

    def ask(self) -> Batch | None:
        return next(self._batches, None)

    def tell(self, evaluations: Mapping[Point, Evaluation]) -> None:
        self._evaluations |= evaluations
        timings = (each.timing for each in evaluations.values() if not each.failed)
        self._searches[-1].timings.update(timing.created for timing in timings if timing)

    @property
    def evaluations(self) -> dict[Point, Evaluation]:
        """The last evaluation of each point, in the order in which the points were first tried."""
        return {point: self._evaluations[point] for each in self._searches for point in each.trials}

    @property
    def stages(self) -> dict[Point, str]:
        return {p: each.stage(p) for each in self._searches for p in each.trials}

    @property
    def baselines(self) -> dict[Point, Point]:
        """A finalist gets the baseline of its variant's starting point, if both ran in the
        final."""
        planned = self._plan.baseline_of
        return {
            point: planned[start.point]
            for each in self._searches
            for start in each.space.starts
            for point in each.finalists
            if point.variant == start.point.variant and start.point in planned
            if point == start.point or planned[start.point] in each.finalists
        }

    @property
    def defaults(self) -> set[Point]:
        return {s.point for each in self._searches for s in each.space.starts if s.is_default}

    @property
    def logs(self) -> tuple[SearchLog, ...]:
        return tuple(each.log for each in self._searches)

    def _search_all(self, folder: Path) -> Iterator[Batch]:
        from rooflab.engine.search_space import search_spaces

        plan, offered = self._plan, set(self.points)
        spaces = search_spaces(plan.request.experiment, plan.machine.scope)
        spaces = [space for space in spaces if space.starts[0].point in offered]
        firsts = [space.starts[0].point for space in spaces]
        progress = Progress(plan.name)
        for number, (space, first) in enumerate(zip(spaces, firsts, strict=True)):
            # The nearest problem gives its finalists, and the others give their winners.
            others = [each.finalists for each in reversed(self._searches)]
            borrowed = [p for own in others[:1] for p in own[:2]] + [
                p for o in others for p in o[:1]
            ]
            name = f"{namer(firsts)(first)}: " * (len(spaces) > 1)
            self._searches.append(search := _ProblemSearch(plan, space, self._evaluations))
            borrowed = list(dict.fromkeys(borrowed))[:_BORROWED]
            for batch in chain(search.explore(folder, borrowed), search.race()):
                racing = f"; racing {len(batch.points)} of them" * bool(batch.race)
                progress.update(
                    f"{name}searching ({search.status}{racing})",
                    (number + search.share) / len(spaces),
                )
                yield batch


class _ProblemSearch:
    def __init__(
        self, plan: Plan, space: "SearchSpace", evaluations: dict[Point, Evaluation]
    ) -> None:
        from rooflab.tuning.optimiser import Optimiser  # SciPy is slow to import.

        key = plan.request.experiment.search
        assert key is not None
        self._plan, self._key, self.space, self._evaluations = plan, key, space, evaluations
        self._optimiser = Optimiser(space.space, key.seed)
        self.trials: dict[Point, SearchTrial] = {}
        self.timings: set[float] = set()
        self.finalists: list[Point] = []
        """The fastest comes first."""
        self._is_exhausted = False

    @property
    def log(self) -> SearchLog:
        size = float(min(self.space.space.size, 10**300))
        trials, timings = tuple(self.trials.values()), tuple(sorted(self.timings))
        return SearchLog(trials, self.space.axes, size, self._is_exhausted, timings)

    @property
    def status(self) -> str:
        best = f", and the best takes {show_seconds(self._best)}" if self._best else ""
        return f"{len(self.trials)} tried{best}"

    @property
    def share(self) -> float:
        """How much of its work is done, roughly. The races are the last tenth."""
        points = self._key.points
        return 0.9 * min(1, len(self.trials) / points if points else self._spent / self._seconds)

    def stage(self, point: Point) -> str:
        if self._is_inaccurate(point):
            return INACCURATE
        return FINALIST if point in self.finalists else SCREENED

    def explore(self, folder: Path, borrowed: list[Point]) -> Iterator[Batch]:
        """Yields batches of points to try, until the budget is spent.

        The trials of an earlier run are replayed first, from the store, and cost what they cost
        then. So a killed search goes on where it was, and a larger budget extends a smaller one.
        That holds even if the other problems now offer different `borrowed` points.
        """
        key, space = self._key, self.space
        name = digest(space.identity, key.seed, key.max_rel_error, self._plan.machine.identity)
        earlier = read_cached(path := folder / f"{name}.json", list[SearchTrial]) or []
        first = [start.point for start in space.starts]
        first += [space.point(own) for point in borrowed if (own := space.key(point))]
        while room := self._room():
            started, done = time.monotonic(), len(self.trials)
            size = batch_size(done) if done else len(space.starts)
            wanted = [*(t.point for t in earlier[done : done + size]), *first, *self._ask(size)]
            points = [p for p in dict.fromkeys(wanted) if p not in self.trials][: min(size, room)]
            if not points:
                self._is_exhausted = True
                return
            valid = [point for point in points if self._is_valid(point)]
            yield Batch(valid, repetitions=1, limit=self._best and _TOO_SLOW * self._best)

            spent = (time.monotonic() - started) / len(points)
            for index, point in enumerate(points, done):
                trial = self._trial(point, spent)
                if index < len(earlier) and earlier[index].checked != trial.checked:
                    del earlier[index:]
                self._record(earlier[index] if index < len(earlier) else trial)
            if len(self.trials) > len(earlier):
                write_json(path, list(self.trials.values()))

    def race(self) -> Iterator[Batch]:
        """Times the best points again, because the best of many noisy timings is partly luck.

        If many points are close to the best, a semifinal picks the few that run in the final.
        """
        times = {point: trial.time for point, trial in self.trials.items() if trial.time}
        ranked = sorted(filter(self._can_win, times), key=times.__getitem__)
        close = [p for p in ranked[:_SEMIFINALISTS] if times[p] < _WITHIN_REACH * times[ranked[0]]]
        if len(close) > _FINALISTS + 1:
            yield Batch(close, race="semifinal")
            close = self._by_race(close)[:_FINALISTS]
        for _ in range(_MOST_FINALS):
            order = list(filter(self._can_win, dict.fromkeys([*close, *ranked])))
            by_variant = grouped(order, lambda point: point.variant).values()
            entrants = [*filter(self._can_win, close)]
            entrants += [point for own in by_variant for point in own[:_FINALISTS_OF_A_VARIANT]]
            entrants += [s.point for s in self.space.starts if self._is_timed(s.point)]
            if not (entrants := list(dict.fromkeys(entrants))):
                return
            yield Batch(entrants, race="final")
            self.finalists = self._by_race(entrants)
            if all(map(self._is_timed, entrants)):
                return

    def _room(self) -> int:
        """How many more points the budget allows. Each variant's first point is always tried."""
        key, done = self._key, len(self.trials)
        if not done:
            return len(self.space.starts)
        if key.points is not None:
            return max(0, key.points - done)
        left, spent = self._seconds - self._spent, self._spent
        return max(0, math.ceil(left / max(spent / done, 1e-6)))

    @property
    def _best(self) -> float | None:
        return min((trial.time for trial in self.trials.values() if trial.time), default=None)

    @property
    def _seconds(self) -> float:
        budget, racing = self._key.seconds or 0, self._plan.policy.budget
        return budget - min(_RACE_SHARE * budget, (_SEMIFINALISTS + _FINALISTS) * racing)

    @property
    def _spent(self) -> float:
        return sum(trial.spent for trial in self.trials.values())

    def _ask(self, count: int) -> list[Point]:
        """Asks the optimiser for new points.

        Two of its keys can mean the same point, if blocks of the sweep overlap.
        """
        while keys := self._optimiser.ask(count):
            points = {key: self.space.point(key) for key in keys}
            for key in (key for key, point in points.items() if point in self.trials):
                self._optimiser.tell(key, self.trials[points[key]].time)
            if new := [point for point in points.values() if point not in self.trials]:
                return new
        return []

    def _is_valid(self, point: Point) -> bool:
        """Bad input that would stop a whole sweep fails only this one point of a search."""
        try:
            validate(self._plan, point)
        except RooflabError as error:
            self._evaluations[point] = Evaluation(Check(0, "build_failed", str(error)))
            return False
        return True

    def _trial(self, point: Point, spent: float) -> SearchTrial:
        found = self._evaluations[point]
        seconds = found.timing.times[0] if found.timing and self._can_win(point) else None
        return SearchTrial(point, seconds, spent, None if found.failed else found.check.created)

    def _record(self, trial: SearchTrial) -> None:
        self.trials[trial.point] = trial
        if key := self.space.key(trial.point):  # A default may lie outside the space.
            self._optimiser.tell(key, trial.time)

    def _is_timed(self, point: Point) -> bool:
        return not self._evaluations[point].failed

    def _is_inaccurate(self, point: Point) -> bool:
        limit, errors = self._key.max_rel_error, self._evaluations[point].check.errors
        if limit is None or not self._is_timed(point):
            return False
        return errors is None or errors.relative is None or errors.relative > limit

    def _can_win(self, point: Point) -> bool:
        disagrees = self._evaluations[point].check.agreement == DISAGREES
        return self._is_timed(point) and not (disagrees or self._is_inaccurate(point))

    def _by_race(self, points: Sequence[Point]) -> list[Point]:
        """The points that finished the race, with the fastest first."""
        timed = {
            point: timed_of(timing)
            for point in points
            if self._is_timed(point) and (timing := self._evaluations[point].timing)
        }
        times = dict(zip(timed, relative_times([*timed.values()]) if timed else (), strict=True))
        return sorted(times, key=lambda point: (not self._can_win(point), times[point]))
