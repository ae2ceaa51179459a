"""A model of one metric: its formula, its predictions, and reasons to doubt them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rooflab.core.errors import RooflabError, shorten
from rooflab.core.regions import FEWEST_VALUES, At, can_be_modelled
from rooflab.modeling.formula import Formula, exact_polynomial
from rooflab.modeling.intervals import Trend, interval, trend_of
from rooflab.modeling.observations import Array, Repetitions, observe, spread_out
from rooflab.modeling.posterior import infer
from rooflab.modeling.selection import select
from rooflab.modeling.series import Guide
from rooflab.modeling.terms import FACTORS, Terms, factor_priors, leading_factors, space_of
from rooflab.spec.modeling import LEAST_VALUE, MOST_PARAMETERS, MOST_VALUE

_ENOUGH_VALUES = 5
MOST_POINTS = 200
_LARGEST = 1e300
_PRIOR_REGIONS = 3.0
"""What is known of programs in general weighs as much as this many regions of this program."""
_UNDECIDED, _FAR, _MISFIT, _TOGETHER = 2.0, 10.0, 0.25, 0.995


@dataclass(frozen=True)
class Prediction:
    """The mean of many runs lies from `lo` to `hi`, with a probability of 90%."""

    value: float
    lo: float
    hi: float
    warnings: tuple[str, ...] = ()


class Model:
    def __init__(
        self, parameters: Sequence[str], repetitions: Repetitions, guide: Guide | None = None
    ) -> None:
        """Raises a `RooflabError` that says why, if these measurements give no model."""
        self.parameters, self._guide = tuple(parameters), guide or Guide()
        require_enough(self.parameters, list(repetitions))
        self._count = len(repetitions)
        kept = spread_out(sorted(repetitions), MOST_POINTS)
        self._work = _formula_of(self.parameters, self._guide.work)
        with np.errstate(all="ignore"):
            data = observe({at: repetitions[at] for at in kept}, self._guide.errors)
            self._posterior = infer(data, space_of(data, self._work))
        self._data = self._posterior.data
        self._usual_growth: Array | None = None

    @property
    def formula(self) -> str:
        return self._formula.text

    @property
    def work_name(self) -> str:
        """The name of the count that fixes the formula's exponents, if one does."""
        return self._guide.work_name if self._formula.is_counted else ""

    @property
    def caches(self) -> tuple[str, ...]:
        """The caches that the formula expects to give out past the data."""
        return tuple(dict.fromkeys(cliff.cache for cliff in self._formula.cliffs))

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(self._doubts())

    def predict(self, /, **at: float) -> Prediction:
        if at.keys() != set(self.parameters):
            raise RooflabError(f"give a value for each of {', '.join(self.parameters)}, no others.")
        return self.predict_all([tuple(at[name] for name in self.parameters)])[0]

    def predict_all(self, points: Sequence[At]) -> list[Prediction]:
        for at in points:
            _require_range(self.parameters, at)
        array = np.array(points, dtype=float).reshape(len(points), len(self.parameters))
        with np.errstate(all="ignore"):
            found = np.transpose(self._predicted(array)).tolist()
        return [
            Prediction(value, lo, hi, tuple(self._doubts_at(at, lo, hi)))
            for at, (value, lo, hi) in zip(array, found, strict=True)
        ]

    def residuals(self) -> list[tuple[At, float, float]]:
        """Each point that was fitted, its mean without outliers, and the formula's value."""
        points = map(tuple, self._data.points.tolist())
        means = (self._data.values - self._data.shift).tolist()
        return list(zip(points, means, self._fitted.tolist(), strict=True))

    def uncertainty(self, points: Sequence[At]) -> tuple[Array, Array, float]:
        """Weights, as many covariances of the logarithms here, and the variance of one run's."""
        with np.errstate(all="ignore"):
            return *self._posterior.joints(np.array(points, dtype=float)), self._data.spread**2

    @cached_property
    def _formula(self) -> Formula:
        with np.errstate(all="ignore"):
            found = select(self._posterior, self.parameters, self._work)
        if not (self._guide.cliffs or self._guide.risks):
            return found
        working_set = _formula_of(self.parameters, self._guide.working_sets)
        return replace(
            found, working_set=working_set, cliffs=self._guide.cliffs if working_set else ()
        )

    @property
    def _fitted(self) -> Array:
        with np.errstate(all="ignore"):
            return self._formula(self._data.points)

    def _predicted(self, points: Array) -> tuple[Array, Array, Array]:
        """The formula's values, and the intervals widened to hold them."""
        values = np.minimum(self._formula(points), _LARGEST)
        usual = self._trend.last if self._usual_growth is None else self._usual_growth
        slowdown = self._formula.slowdown(points)
        risk = replace(self._formula, cliffs=self._guide.risks).slowdown(points)
        lo, hi = interval(self._posterior, self._trend, usual, points, slowdown, risk)
        if self._data.values.min() >= self._data.shift:
            values, lo = np.maximum(values, 0), np.maximum(lo, 0)
        return values, np.fmin(lo, values), np.fmax(hi, values)

    @cached_property
    def _trend(self) -> Trend:
        with np.errstate(all="ignore"):
            return trend_of(self._posterior)

    def _growth(self) -> tuple[Terms, Array]:
        """Each component's leading factors, and by parameter the probability of each factor."""
        leading, weights = leading_factors(self._posterior.fits.hypotheses), self._posterior.weights
        weights = weights * ~self._posterior.space.is_counted(self._posterior.fits.hypotheses)
        return leading, np.array([np.bincount(own, weights, len(FACTORS)) for own in leading.T])

    def _doubts(self) -> Iterator[str]:
        data = self._data
        for name, column in zip(self.parameters, data.points.T, strict=True):
            if (count := len(set(column))) < _ENOUGH_VALUES:
                yield (
                    f"{count} values of {name} cannot tell formulas well apart. "
                    f"Measure {_ENOUGH_VALUES} or more."
                )
        logs = np.log(data.points)
        together = np.triu(np.abs(np.atleast_2d(np.corrcoef(logs.T))) > _TOGETHER, 1)
        for first, second in np.argwhere(together):
            yield (
                f"{self.parameters[first]} and {self.parameters[second]} change only together, so "
                "the data cannot decide which of them matters. Change one without the other."
            )
        off = np.abs((self._fitted + data.shift) / data.values - 1)
        if (typical := np.quantile(off - 2 * data.noise, 0.8)) > _MISFIT:
            yield (
                f"The formula misses some points by over {typical:.0%}. It follows "
                "the largest ones, so do not use it for small sizes."
            )
        if self._count > MOST_POINTS:
            yield f"{MOST_POINTS} of the {self._count} points were used, spread evenly."

    def _doubts_at(self, at: Array, lo: float, hi: float) -> Iterator[str]:
        points, shift = self._data.points, self._data.shift
        if hi + shift > _UNDECIDED * (lo + shift):
            yield (
                "The data cannot decide between formulas that predict very different values. "
                "Measure nearer to this point, or with less noise."
            )
        beyond = np.maximum(at / points.max(axis=0), points.min(axis=0) / at)
        if beyond.max() > _FAR:
            yield (
                f"{self.parameters[beyond.argmax()]} lies {beyond.max():.0f} times past the data. "
                "The interval cannot allow for a change of regime that has not begun in them."
            )


def share_growth(models: Sequence[Model]) -> None:
    """Makes each region's formulas likelier if they grow as the program's other regions do.

    This is empirical Bayes: the others' posteriors are the prior. Call it before any prediction.
    """
    growths, priors = [model._growth() for model in models], factor_priors()
    total = sum(own for _, own in growths)
    for model, (leading, own) in zip(models, growths, strict=True):
        pooled = np.maximum(total - own, 0) + _PRIOR_REGIONS * priors
        ratios = pooled / pooled.sum(axis=1, keepdims=True) / priors
        old = model._posterior
        factors = np.take_along_axis(ratios, leading.T, axis=1).prod(axis=0)
        # The other regions say nothing about whether this one's time follows its count.
        is_free = ~old.space.is_counted(old.fits.hypotheses)
        if is_free.any():
            factors /= np.average(factors[is_free], weights=old.weights[is_free])
        weights = old.weights * np.where(is_free, factors, 1)
        model._posterior = replace(old, weights=weights / weights.sum())
    usual = np.median([model._trend.last for model in models], axis=0) if models else None
    for model in models:
        model._usual_growth = usual


def _formula_of(names: tuple[str, ...], counts: Mapping[At, float]) -> Formula | None:
    if not can_be_modelled(counts) or min(counts.values()) <= 0:
        return None
    exact = exact_polynomial(names, counts) if len(names) == 1 else None
    return exact or Model(names, {at: [count] for at, count in counts.items()})._formula


def require_enough(names: tuple[str, ...], points: list[At]) -> None:
    if not 1 <= len(names) <= MOST_PARAMETERS:
        raise RooflabError(
            f"a model has 1 to {MOST_PARAMETERS} parameters, not {len(names)}. Choose which."
        )
    for at in points:
        _require_range(names, at)
    for axis, name in enumerate(names):
        if (count := len({at[axis] for at in points})) < FEWEST_VALUES:
            raise RooflabError(
                f"too few distinct values of {shorten(name)}: {count}. A model needs "
                f"{FEWEST_VALUES}, and is better with {_ENOUGH_VALUES}."
            )


def _require_range(names: tuple[str, ...], at: At) -> None:
    for name, value in zip(names, at, strict=True):
        if not LEAST_VALUE <= value <= MOST_VALUE:
            raise RooflabError(
                f"{shorten(name)} is {value:g}, but a model takes powers and logarithms of it. "
                f"Keep it from {LEAST_VALUE:g} to {MOST_VALUE:g}."
            )
