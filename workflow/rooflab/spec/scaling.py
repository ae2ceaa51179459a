"""An experiment's `scaling` key."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rooflab.core.errors import Location, suggestion
from rooflab.core.point import Point

if TYPE_CHECKING:  # Stored records hold a `Scaling`, and reading them needs no YAML library.
    from rooflab.spec.document import Node


@dataclass(frozen=True)
class Scaling:
    """What is left as None is inferred from the points."""

    over: str | None = None
    mode: str | None = None


def parse_scaling(node: "Node") -> Scaling:
    """`node` has been validated. It holds nothing if the key is absent."""
    return Scaling(node.get("over").data, node.get("mode").data)


def require_workers(scaling: Scaling, points: Collection[Point], location: Location) -> None:
    """`over` must name an axis whose values can count workers."""
    if scaling.over is None:
        return
    values = {point.coordinates.get(scaling.over) for point in points} - {None}
    here = Location(location.file, key="scaling.over")
    if not values:
        hint = suggestion(scaling.over, _numeric_axes(points))
        raise here.error(f"the points have no axis '{scaling.over}'. {hint}")
    for value in sorted(values, key=str):
        if not isinstance(value, int | float) or value < 1:
            raise here.error(
                f"'{scaling.over}' has the value {value!r}, which cannot be a number of workers. "
                "Name an axis whose values are numbers from 1 up."
            )


def _numeric_axes(points: Iterable[Point]) -> set[str]:
    return {a for point in points for a, v in point.coordinates.items() if not isinstance(v, str)}
