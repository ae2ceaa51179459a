"""Ranks the timed points of a run, and finds its winners and its Pareto front."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from rooflab.analysis.best import best, best_first
from rooflab.analysis.results import Ranking, Row, WinCount
from rooflab.core.point import Point
from rooflab.engine.comparison import Timed, compare, places
from rooflab.spec.objects import MeasurePolicy

_FIGURES = ["time_s", "error"]
_COLUMNS = ["point", "kernel", "variant", "problem", "task", "size", "counted", "timed", *_FIGURES]
# The page compares variants, so it takes the largest of the problems at which most were timed.
_SIZE = ["variants", "size", "time_s"]


def point_frame(
    rows: Sequence[Row],
    timed: Mapping[Point, Timed],
    policy: MeasurePolicy,
) -> pd.DataFrame:
    """One row for each point, with the columns that the other functions here need.

    Points with equal `problem` compete for places. Those with equal `task` differ in precision too.
    """
    sizes = {size: order for order, size in enumerate(sorted({row.size for row in rows}))}
    records = [
        {
            "point": (point := row.point),
            "kernel": point.kernel,
            "variant": point.variant,
            "problem": point.contest,
            "task": point.problem,
            "size": sizes[row.size],
            "counted": bool(row.counted),
            "timed": timed.get(point),
            "time_s": row.measured.time.value if row.measured and row.can_win else None,
            "error": row.errors and row.errors.normwise,
        }
        for row in rows
    ]
    frame = pd.DataFrame(records, columns=_COLUMNS).astype(dict.fromkeys(_FIGURES, float))
    frame["problem"], frame["task"] = frame.problem.factorize()[0], frame.task.factorize()[0]
    by_problem = frame.dropna(subset="time_s").groupby("problem").timed
    place = by_problem.transform(lambda own: places(own.tolist(), policy))
    return frame.assign(place=place.astype("Int64"), on_front=on_pareto_front(frame))


def on_pareto_front(frame: pd.DataFrame) -> "pd.Series[bool]":
    """A point is on the front if its error is below that of every faster point of its task."""
    known = frame.dropna(subset=["time_s", "error"]).sort_values(["time_s", "error"])
    lowest = known.assign(error=known.groupby("task").error.cummin())
    return (~lowest.duplicated(["task", "error"])).reindex(frame.index, fill_value=False)


def rankings(frame: pd.DataFrame, policy: MeasurePolicy) -> tuple[Ranking, ...]:
    """One for each problem that has a timed point, in the order of the sweep."""
    timed = frame.dropna(subset="time_s")
    leaders = best(timed, ["problem", "variant"])
    # The runner-up is the first point after the winner, if leaders come before all other points.
    runners_up = pd.concat([leaders, best_first(timed.drop(leaders.index))]).groupby("problem")
    problems = (
        leaders.groupby("problem")
        .agg(leaders=("point", tuple), variants=("point", "size"), counted=("counted", "any"))
        .join(best(timed, ["problem"]).set_index("problem").drop(columns="counted"))
        .join(runners_up.nth(1).set_index("problem")[["point", "timed"]].add_suffix("_next"))
        .assign(ties=timed.place.eq(1).groupby(timed.problem).sum() - 1)
        .loc[timed.problem.unique()]
    )
    for column, order in (("is_largest", _SIZE), ("is_explained", ["counted", *_SIZE])):
        problems[column] = ~problems.sort_values(order, ascending=False).duplicated("kernel")
    return tuple(
        Ranking(
            leaders=each["leaders"],
            runner_up=each["point_next"],
            lead=each["timed_next"] and compare(each["timed_next"], each["timed"], policy),
            ties=each["ties"],
            is_largest=each["is_largest"],
            is_explained=each["is_explained"],
        )
        for each in records_of(problems)
    )


def win_counts(ranked: Sequence[Ranking]) -> tuple[WinCount, ...]:
    """The variants that won a problem, by kernel. Those with the most wins come first."""
    records = [
        (each.winner.kernel, each.winner.variant, each.lead.verdict == "faster")
        for each in ranked
        if each.lead and len(each.leaders) > 1
    ]
    wins = pd.DataFrame(records, columns=["kernel", "variant", "sure"])
    by_variant = wins.groupby(["kernel", "variant"], sort=False)
    counts = by_variant.agg(won=("sure", "size"), surely=("sure", "sum"))
    counts["problems"] = counts.groupby("kernel").won.transform("sum")
    counts = counts.sort_values("won", ascending=False, kind="stable").reset_index()
    return tuple(WinCount(**each) for each in records_of(counts))


def records_of(frame: pd.DataFrame) -> list[dict[Any, Any]]:
    """The rows as dicts of plain Python values, with None for a missing value."""
    return frame.astype(object).mask(frame.isna(), None).to_dict("records")
