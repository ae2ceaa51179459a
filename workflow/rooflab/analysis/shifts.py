"""Says how the limit moves from a baseline to the variants that improve on it."""

from collections.abc import Iterator, Sequence

from rooflab.analysis.results import Compared, Row
from rooflab.analysis.shares import CATEGORIES, Shares
from rooflab.core.groups import grouped

_ACTIVITIES = dict(
    zip(
        CATEGORIES,
        (
            "executing instructions",
            "waiting for memory",
            "mispredicted branches",
            "the operating system",
            "sleeping or waiting for other threads",
        ),
        strict=True,
    )
)
_MOVES, _LEAST_SHARE = 0.1, 0.05
_MOST_PROBLEMS, _MOST_VARIANTS, _MOST_PARTS = 3, 4, 3


def shifts_of(rows: Sequence[Row], compared: Compared) -> tuple[str, ...]:
    """One paragraph for each of the largest problems at which several variants were examined."""
    known = [r for r in rows if r.is_examined and r.comparison and _shares(r) and not r.disagrees]
    contests = [
        [min(own, key=_seconds) for own in grouped(rivals, lambda r: r.point.variant).values()]
        for rivals in grouped(known, lambda row: row.point.contest).values()
    ]
    contests = [sorted(own, key=_seconds, reverse=True) for own in contests if len(own) > 1]
    contests.sort(key=lambda own: (-len(own), -_seconds(own[0])))
    return tuple(" ".join(_sentences(own, compared)) for own in contests[:_MOST_PROBLEMS])


def _shares(row: Row) -> Shares | None:
    return row.diagnosis.shares if row.diagnosis else None


def _seconds(row: Row) -> float:
    return row.measured.time.value if row.measured else 0


def _sentences(rows: list[Row], compared: Compared) -> Iterator[str]:
    slowest, fastest = rows[0], rows[-1]
    before = _shares(slowest)
    assert before
    yield f"The time of '{slowest.label}' goes to {_listed(before)}."
    for row in rows[1:][-_MOST_VARIANTS:]:
        after = _shares(row)
        assert after
        grown = max(CATEGORIES, key=lambda name: getattr(after, name) - getattr(before, name))
        old, new = getattr(before, grown), getattr(after, grown)
        change = f"the share of {_ACTIVITIES[grown]} grows from {old:.0%} to {new:.0%}"
        change = change if new - old >= _MOVES else "its shares are nearly the same"
        found = compared(slowest, row)
        speed = f"{found.speedup.value:.3g} times as fast"
        speed += ", which is not a significant difference" * (found.verdict != "faster")
        yield f"'{row.label}' is {speed}, and {change}."
    parts = [
        f"{part.name} takes {part.wall_share:.0%}, mostly for {_ACTIVITIES[shares.limited_by]}"
        for part in (fastest.breakdown.hot if fastest.breakdown else ())
        if (part.wall_share or 0) >= _LEAST_SHARE and part.diagnosis
        if (shares := part.diagnosis.shares)
    ]
    assert after
    yield f"The remaining time of '{fastest.label}' goes to {_listed(after)}."
    if len(parts) > 1:
        yield f"Of that time, {'; '.join(parts[:_MOST_PARTS])}."


def _listed(shares: Shares) -> str:
    names = sorted(CATEGORIES, key=lambda name: -getattr(shares, name))
    *most, last = (
        f"{_ACTIVITIES[name]} ({share:.0%})"
        for name in names
        if (share := getattr(shares, name)) >= _LEAST_SHARE
    )
    return f"{', '.join(most)} and {last}" if most else last
