"""The fitted models of a run or a file, and their predictions."""

from dataclasses import dataclass

from rooflab.core.regions import At
from rooflab.core.statistics import Estimate


@dataclass(frozen=True)
class Forecast:
    """A prediction with its 90% interval. Rank 1 is the costliest region at this point."""

    at: At
    value: float
    lo: float
    hi: float
    warnings: tuple[str, ...] = ()
    rank: int = 1
    measured: Estimate | None = None
    """The measurement that verifies the prediction. The model has not seen it."""

    @property
    def error(self) -> float | None:
        measured = self.measured.value if self.measured else None
        return self.value / measured - 1 if measured else None

    @property
    def holds(self) -> bool:
        return self.measured is not None and self.lo <= self.measured.value <= self.hi


@dataclass(frozen=True)
class Curve:
    """The prediction along one parameter. The others have the values that `through` gives."""

    axis: int
    through: At
    steps: tuple[tuple[float, float, float, float], ...]
    """Each step is the parameter's value, the prediction, and the two ends of its interval."""

    def passes(self, at: At) -> bool:
        return all(
            a == b or k == self.axis for k, (a, b) in enumerate(zip(at, self.through, strict=True))
        )


@dataclass(frozen=True)
class BudgetUse:
    """How much of one region's budget was spent, and why the measurements ended."""

    points: int
    of_points: int
    share: float | None
    reason: str
    next_runs: tuple[tuple[At, float], ...] = ()
    """The points to measure next, each with the seconds that it is predicted to take."""


@dataclass(frozen=True)
class Basis:
    """What a model rests on, beside its own measurements."""

    work: str = ""
    """The name of the count that fixes its exponents."""
    caches: tuple[str, ...] = ()
    """The caches that it expects to give out past the data."""
    regions: int = 0
    """The number of other regions whose growth rates it took into account."""


@dataclass(frozen=True)
class FittedModel:
    region: str
    metric: str
    formula: str
    warnings: tuple[str, ...]
    residuals: tuple[tuple[At, float, float], ...]
    """Each point, its mean, and the formula's value."""
    forecasts: tuple[Forecast, ...]
    repetitions: tuple[tuple[At, list[float]], ...]
    curves: tuple[Curve, ...] = ()
    record: Forecast | None = None
    """The largest point, as a model of the other points predicted it."""
    basis: Basis = Basis()
    spending: BudgetUse | None = None
    is_part: bool = False
    """The region is a function of a profile. Functions are ranked only among themselves."""


@dataclass(frozen=True)
class ModelSet:
    parameters: tuple[str, ...]
    models: tuple[FittedModel, ...]
    """They are grouped by metric, and the costliest region comes first."""
    faults: tuple[str, ...] = ()
    """Why the other regions have no model."""
