"""The stored course of a search."""

from dataclasses import dataclass

from rooflab.core.point import Point

SCREENED, FINALIST, INACCURATE = "screened", "finalist", "too_inaccurate"
"""How far a point came in its search. Only a finalist can win."""


@dataclass(frozen=True)
class SearchTrial:
    point: Point
    time: float | None
    """Its first short timing, which steered the search. None if it failed or cannot win."""
    spent: float
    """Its share of the seconds that its batch took to choose, build, check and time."""
    checked: float | None = None
    """When it passed its check. A newer check means that its code or its inputs have changed."""


@dataclass(frozen=True)
class SearchLog:
    """The search of one problem."""

    trials: tuple[SearchTrial, ...]
    axes: tuple[str, ...]
    """Those that it was free to change, and those that are computed from them."""
    size: float
    """The number of points in its space, before `where`."""
    is_exhausted: bool
    timings: tuple[float, ...] = ()
    """When each timing that steered it was made. `rooflab prune` keeps those, for a replay."""
