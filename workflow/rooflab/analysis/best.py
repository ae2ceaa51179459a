"""The best point. Every table, figure and page that picks one asks this module."""

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, TypeVar

from rooflab.analysis.results import Row
from rooflab.core.groups import grouped

if TYPE_CHECKING:
    import pandas as pd

K = TypeVar("K", bound=Hashable)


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
    import pandas as pd  # Slow to import, and the index page has no need of it.

    keys = list(map(key, rows))
    times = [None if row.disagrees else row.measured and row.measured.time.value for row in rows]
    frame = pd.DataFrame({"key": keys, "time_s": times, "row": rows})
    # Places compare within one contest only, so they just mark the rows that are beaten there.
    contests = list(zip(keys, (row.point.contest for row in rows), strict=True))
    places = pd.Series([row.place or 1 for row in rows], dtype=float).mask(frame.time_s.isna())
    first = places.groupby(pd.Series(contests, dtype=object).factorize()[0]).transform("min")
    frame["place"] = places != first
    winners = {key(row): row for row in best(frame, ["key"]).row}
    return {each: winners[each] for each in keys}


def best_at_largest(rows: Sequence[Row], key: Callable[[Row], Hashable]) -> list[Row]:
    """For each value of `key`, the best row at the largest problem that has a time."""

    def size(row: Row) -> tuple[bool, float, float]:
        flops, moved = (row.work.flops, row.work.bytes) if row.work else (0, 0)
        return bool(row.measured), flops or 0, moved or 0

    winners = best_rows(rows, lambda row: (key(row), size(row)))
    return [max(own, key=size) for own in grouped(winners.values(), key).values()]


def best_of_run(rows: Sequence[Row]) -> Row | None:
    """Times of different problems do not compare, so the highest rate of work decides here.

    A point that passed its check comes before one that was not checked.
    """
    timed = [row for row in rows if row.measured and not row.disagrees]
    by_flops = all(row.work and row.work.flops for row in timed)

    def merit(row: Row) -> tuple[bool, float]:
        assert row.measured is not None
        rate = row.measured.flop_rate if by_flops else row.measured.byte_rate
        return row.status == "ok", rate or 0

    unbeaten = best_rows(timed, lambda row: (row.point.contest, row.status))
    winners = best_rows(list(unbeaten.values()), merit)
    return winners[max(winners)] if winners else None
