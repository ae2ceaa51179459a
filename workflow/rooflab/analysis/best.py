"""The best point. Every table, figure and page that picks one asks this module."""

import math
import shlex
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from rooflab.analysis.results import Row, Winner
from rooflab.analysis.scaling import ScalingSeries
from rooflab.core.groups import grouped
from rooflab.core.point import Point, namer, varying_axes
from rooflab.engine.comparison import ITSELF, Timed, compare, places
from rooflab.store.records import RunRecord

if TYPE_CHECKING:
    import pandas as pd

K = TypeVar("K", bound=Hashable)

FEW = 16
_TUNED = ("variant", "compiler", "flags")


def best_first(frame: "pd.DataFrame") -> "pd.DataFrame":
    """Orders points that solve the same problem: the shortest median time is the best.

    A better `place` comes before that, since places rest on paired times. Points without a time
    come last. Of two equal times, the earlier row comes first.
    """
    return frame.sort_values(["place", "time_s"] if "place" in frame else "time_s", kind="stable")


def best(frame: "pd.DataFrame", by: list[str]) -> "pd.DataFrame":
    """The best point of each group of rows that are equal in the columns `by`, best first."""
    return best_first(frame).drop_duplicates(by)


def best_rows(rows: Sequence[Row], key: Callable[[Row], K]) -> dict[K, Row]:
    """The best row for each value of `key`, in the order in which the values first appear."""
    return {each: _best_row(own) for each, own in grouped(rows, key).items()}


def _best_row(rows: Sequence[Row]) -> Row:
    """Places compare within one contest only, so the best of each contest are compared by time."""
    contests = grouped(rows, lambda row: row.point.contest).values()
    leaders = (min(own, key=lambda row: (row.place or math.inf, _order(row))) for own in contests)
    return min(leaders, key=_order)


def _order(row: Row) -> tuple[bool, bool, float]:
    return not row.can_win, row.disagrees, row.measured.time.value if row.measured else math.inf


def _size(row: Row) -> tuple[bool, tuple[float, ...]]:
    return bool(row.measured), row.size


def representatives(rows: Sequence[Row], few: int = FEW) -> list[Row]:
    """All rows if they are few, and otherwise each variant's best at its largest timed problem."""
    if len(rows) <= few:
        return list(rows)
    chosen = []
    for own in grouped(
        rows, lambda r: (r.point.kernel, r.point.variant, r.point.precision)
    ).values():
        largest = max(map(_size, own))
        chosen.append(_best_row([row for row in own if _size(row) == largest]))
    return chosen[: 2 * FEW]


def main_series(
    series: Sequence[ScalingSeries], row_of: Callable[[Point], Row], few: int = FEW
) -> list[ScalingSeries]:
    """All scaling series if they are few, and otherwise those that end in a representative."""
    ends = {row.point for row in representatives([row_of(s.points[-1]) for s in series], few)}
    return [each for each in series if each.points[-1] in ends]


def best_of_run(rows: Sequence[Row]) -> Row | None:
    """Times of different problems do not compare, so the highest rate of work decides here.

    A point that passed its check comes before one that was not checked. Rates of different kinds
    do not compare either: FLOP/s come first, then operations, then bytes.
    """
    timed = [row for row in rows if row.can_win]

    def merit(row: Row) -> tuple[bool, int, float]:
        return row.status == "ok", ("", "bytes", "ops", "flops").index(row.rate_kind), row.rate or 0

    unbeaten = best_rows(timed, lambda row: (row.point.contest, row.status))
    winners = best_rows(list(unbeaten.values()), merit)
    return winners[max(winners)] if winners else None


def find_winners(
    run: RunRecord, rows: Sequence[Row], timed: Mapping[Point, Timed]
) -> tuple[Winner, ...]:
    """The best configuration of each variant at each problem, and a problem's fastest first."""
    by_point = {row.point: row for row in rows}
    if run.searches:
        problems = [[by_point[trial.point] for trial in each.trials] for each in run.searches]
        tuned = {axis for each in run.searches for axis in each.axes}
    else:
        by_problem = grouped(rows, lambda row: replace(row.point.untuned(), variant=""))
        problems, tuned = list(by_problem.values()), {*_TUNED}
        tuned.update(name for row in rows for name in row.point.tunables)
    firsts = [own[0].point for own in problems]
    name = namer(firsts, [axis for axis in varying_axes(firsts) if axis not in tuned])
    has_problems = bool(set(varying_axes(firsts)) - tuned)
    by_kernel = grouped(problems, lambda own: own[0].point.kernel).values()
    largest = {max(own, key=lambda each: max(map(_size, each)))[0].point for own in by_kernel}
    chooser = _Chooser(run, timed, "precision" in varying_axes(list(by_point)))
    winners: list[Winner] = []
    for own, first in zip(problems, firsts, strict=True):
        variants = grouped(own, lambda row: row.point.variant).values()
        label = name(first) if has_problems else ""
        found = (chooser.winner(each, label, first in largest) for each in variants)
        winners += sorted(
            filter(None, found), key=lambda w: (by_point[w.point].place, w.time.value)
        )
    return tuple(winners)


class _Chooser:
    def __init__(self, run: RunRecord, timed: Mapping[Point, Timed], has_precisions: bool) -> None:
        self._run, self._timed, self._has_precisions = run, timed, has_precisions
        self._outcomes = {outcome.point: outcome for outcome in run.outcomes}

    def winner(self, rows: list[Row], problem: str, is_largest: bool) -> Winner | None:
        """Of the configurations that share the first place, the one with the shortest median."""
        timed, policy = self._timed, self._run.policy
        if not (able := [row for row in rows if row.can_win]):
            return None
        ranks = [row.place for row in able]
        if len({row.point.contest for row in able}) > 1 or 1 not in ranks:
            ranks = [*places([timed[row.point] for row in able], policy)]
        leading = (row for row, rank in zip(able, ranks, strict=True) if rank == 1)
        row, *ties = sorted(leading, key=_order)
        points = [each.point for each in rows]
        default = next((p for p in points if self._outcomes[p].is_default), None)
        gain = None
        if default and default in timed:
            is_own = default == row.point
            gain = ITSELF if is_own else compare(timed[default], timed[row.point], policy)
        varying = varying_axes(points)
        name = namer([], varying) if varying else lambda _: ""
        return Winner(
            point=row.point,
            problem=problem,
            settings=name(row.point),
            time=timed[row.point].time,
            ties=tuple(name(tie.point) for tie in ties),
            default=default,
            default_settings=name(default) if default else "",
            gain=gain,
            flags=self._flags(row),
            tried=len(rows),
            is_largest=is_largest,
        )

    def _flags(self, row: Row) -> str:
        """A command decides for itself how its tunables reach the compiler."""
        point, note = row.point, self._run.builds.get(self._outcomes[row.point].build)
        if point.flags is None or note is None or row.is_program:
            return point.flags or ""
        defines = [f"-D{name}={value}" for name, value in point.tunables.items()]
        if self._has_precisions:
            words = (word for command in note.commands for word in command.split())
            defines += dict.fromkeys(w for w in words if w.startswith(("-DREAL=", "-DREAL_KIND=")))
        return " ".join(filter(None, (point.flags, shlex.join([*note.extra_flags, *defines]))))
