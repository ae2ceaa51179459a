"""An experiment's `model` key."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from rooflab.core.errors import Location, suggestion
from rooflab.core.point import Point, Scope
from rooflab.core.regions import At, numeric_axes, regions, usual_parameters
from rooflab.spec.expression import Expression

MOST_PARAMETERS = 4
LEAST_VALUE, MOST_VALUE = 1e-15, 1e15
TIME = "time_s"
METRICS = (
    *(TIME, "flops", "bytes", "peak_memory_bytes"),
    *("counted_flops", "bytes_L1", "bytes_L2", "bytes_L3", "bytes_DRAM"),
)
"""The metrics that can be modelled, besides those that a command prints."""
NOT_NEEDED = "Not measured: the model chose other points within its budget."


@dataclass(frozen=True)
class ModelKey:
    """The `model` key as the user wrote it."""

    location: Location
    over: tuple[str, ...] = ()
    predict: tuple[dict[str, Expression], ...] = ()
    metrics: tuple[str, ...] = (TIME,)
    budget: float | None = None
    uncertainty: float = 0.05
    verify: bool = False


@dataclass(frozen=True)
class Modeling:
    """The `model` key, resolved for a run's points. It is stored with the run."""

    over: tuple[str, ...]
    targets: tuple[At, ...] = ()
    metrics: tuple[str, ...] = (TIME,)
    budget: float | None = None
    uncertainty: float = 0.05
    verify: bool = False

    def regions(self, points: Sequence[Point]) -> dict[str, dict[At, int]]:
        """For each region, the indices of the points that its model describes."""
        found = regions([point.coordinates for point in points], self.over)
        return {name or points[min(own.values())].kernel: own for name, own in found.items()}

    def learns_from(self, region: dict[At, int]) -> dict[At, int]:
        """The points to fit. A point that verifies a prediction is held out."""
        return {at: i for at, i in region.items() if not (self.verify and at in self.targets)}


def resolve_model(key: ModelKey | None, points: Sequence[Point], machine: Scope) -> Modeling | None:
    if key is None:
        return None
    coordinates = [point.coordinates for point in points]
    tunables = {name for point in points for name in point.tunables}
    over = key.over or tuple(usual_parameters(coordinates, tunables))
    if not 1 <= len(over) <= MOST_PARAMETERS:
        raise key.location.error(
            f"a model needs 1 to {MOST_PARAMETERS} parameters that are each swept over 3 values "
            f"or more, but there are {len(over)}. Sweep the parameters, and name them under "
            "'over'."
        )
    _require_numeric(over, numeric_axes(coordinates), key.location)
    written = (tuple(target_value(at[name], machine) for name in over) for at in key.predict)
    targets = tuple(dict.fromkeys(written))
    return Modeling(over, targets, key.metrics, key.budget, key.uncertainty, key.verify)


def _require_numeric(over: Sequence[str], numeric: Collection[str], location: Location) -> None:
    for name in over:
        if name not in numeric:
            hint = suggestion(name, numeric)
            raise location.error(f"'{name}' is not an axis with numeric values. {hint}")


def target_value(written: Expression, machine: Scope) -> float:
    written.require_names(machine)
    if not LEAST_VALUE <= (value := float(written.number(machine))) <= MOST_VALUE:
        raise written.location.error(f"the value must be from {LEAST_VALUE:g} to {MOST_VALUE:g}.")
    return value
