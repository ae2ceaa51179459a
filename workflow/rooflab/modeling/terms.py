"""The performance model normal form: c0 + Σ c·Π x^i·log2(x)^j (Calotoiu et al., SC 2013).

A term is a row of integers: an index into `FACTORS` for each parameter, then an index into the
space's regimes. A row of zeros is no term. A hypothesis is `MOST_TERMS` such rows.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rooflab.modeling.observations import Array, Observations

Terms = NDArray[np.int64]

MOST_TERMS = 3
_MOST_BREAKS = 12
_FEWEST_TO_BREAK, _FEWEST_IN_REGIME = 6, 2
"""Distinct values of a parameter: in all, and in each regime."""

# Powers by the power of the logarithm beside them. Algorithms mostly give the usual ones.
_USUAL = {0: "1 2 3 -1", 1: "0 1"}
_OTHERS = {
    0: "1/2 3/2 1/4 1/3 2/3 3/4 4/5 5/4 4/3 5/3 7/4 9/4 7/3 5/2 8/3 11/4 7/2 4 "
    "-1/4 -1/3 -1/2 -2/3 -3/4 -3/2 -2",
    1: "1/4 1/3 1/2 2/3 3/4 5/4 4/3 3/2 2 5/2 3 -1/2 -1",
    2: "0 1/4 1/3 1/2 2/3 3/4 1 3/2 2 5/2",
}
_usual, _others = (
    [(Fraction(power), logs) for logs, powers in table.items() for power in powers.split()]
    for table in (_USUAL, _OTHERS)
)
FACTORS = [(Fraction(0), 0), *_usual, *_others]
USUAL = np.arange(1 + len(_usual))
SEARCHED = np.arange(len(USUAL) + 2)
"""The factors that a search tries in a further term: the usual ones, and the square roots."""
POWERS, _LOGS = np.array(FACTORS, dtype=float).T
_GROWTH = np.where(POWERS < 0, -POWERS / 10, 1 + POWERS + _LOGS / 100) * (np.arange(len(_LOGS)) > 0)
"""Orders the factors: none, then those that fall, then those that grow."""

# What each part of a hypothesis costs: minus the logarithm of its prior probability.
_LOG_COST, _USUAL_COST, _OTHER_COST = 2.0, 3.0, 4.5
_UNUSUAL_MISFIT_COST = 2.5
"""An unusual factor costs this much more if the formula does not even fit within the noise."""
_TERM_COST, _BREAK_COST = 1.0, 3.0
_EXTRA_COST = 1.5
"""For a second factor of one parameter, in another term."""
_COUNTED_COST = -7.0
_FACTOR_COSTS = np.where(np.arange(len(FACTORS)) < len(USUAL), _USUAL_COST, _OTHER_COST)
_FACTOR_COSTS[[0, FACTORS.index((Fraction(0), 1))]] = 0, _LOG_COST


@dataclass(frozen=True)
class Regime:
    """The points at which one parameter lies from `lo` up to `hi`."""

    axis: int = 0
    lo: float = 0
    hi: float = math.inf
    is_counted: bool = False
    """A term in this regime is multiplied by the counted work."""

    @property
    def breaks(self) -> int:
        return (self.lo > 0) + (self.hi < math.inf)


@dataclass(frozen=True)
class TermSpace:
    """The terms that a set of points can tell apart."""

    factors: tuple[Terms, ...]
    """For each parameter, those that it may take."""
    regimes: tuple[Regime, ...]
    """First comes the one that holds everywhere. Then there is a pair for each of `edges` changes
    of regime, the lower one first. Those between two changes and the counted ones follow."""
    edges: int
    work: Callable[[Array], Array] | None = None
    """The counted work at any points."""

    def tables(self, points: Array) -> list[Array]:
        """For each place in a term, the value of each of its choices at each point."""
        tables = [x ** POWERS[:, None] * np.log2(x) ** _LOGS[:, None] for x in points.T]
        axes, lows, highs = self._bounds
        along = points.T[axes]
        within: Array = np.where((along >= lows[:, None]) & (along < highs[:, None]), 1.0, 0.0)
        if self.work:
            within[self._is_counted] *= self.work(points)
        return [*tables, within]

    def is_counted(self, hypotheses: Terms) -> NDArray[np.bool]:
        return np.asarray(self._is_counted[hypotheses[:, :, -1]].any(axis=1))

    def costs(self, hypotheses: Terms) -> Array:
        """A factor that comes again in a later term is paid for once."""
        factors, breaks = hypotheses[:, :, :-1], self._breaks[hypotheses[:, :, -1]].max(axis=1)
        each = _FACTOR_COSTS[factors]
        for later in range(1, hypotheses.shape[1]):
            each[:, later] *= (factors[:, :later] != factors[:, later, None]).all(axis=1)
        terms = np.maximum(hypotheses.any(axis=2).sum(axis=1) - 1, 0)
        extra = np.maximum((each > 0).sum(axis=1) - 1, 0).sum(axis=1)
        found: Array = each.sum(axis=(1, 2)) + _TERM_COST * terms + _EXTRA_COST * extra
        found += _BREAK_COST * breaks + _COUNTED_COST * self.is_counted(hypotheses)
        return found

    @cached_property
    def _bounds(self) -> tuple[Terms, Array, Array]:
        axes, lows, highs = np.array([(each.axis, each.lo, each.hi) for each in self.regimes]).T
        return axes.astype(int), lows, highs

    @cached_property
    def _is_counted(self) -> NDArray[np.bool]:
        return np.array([each.is_counted for each in self.regimes])

    @cached_property
    def _breaks(self) -> Terms:
        return np.array([each.breaks for each in self.regimes])


def space_of(data: Observations, work: Callable[[Array], Array] | None) -> TermSpace:
    factors, outer, inner = [], [], []
    for axis, column in enumerate(data.points.T):
        values = np.unique(column)
        # Below 1 a logarithm is negative, and no measure of work.
        allowed = (_LOGS == 0) | (values[0] >= 1)
        factors.append(np.flatnonzero(allowed & ((POWERS >= 0) | data.falls_along(axis))))
        if len(values) < _FEWEST_TO_BREAK:
            continue
        places = range(len(values) - _FEWEST_IN_REGIME, _FEWEST_IN_REGIME - 1, -1)
        edges = {
            place: _rounded_between(*values[place - 1 : place + 1])
            for place in places[:: 1 + len(places) // _MOST_BREAKS]
        }
        for edge in edges.values():
            outer += [Regime(axis, hi=edge), Regime(axis, lo=edge)]
        for upper, lower in itertools.combinations(edges, 2):
            inner += [Regime(axis, edges[lower], edges[upper])] * (
                upper - lower >= _FEWEST_IN_REGIME
            )
    regimes = [Regime(), *outer, *inner]
    regimes += [Regime(each.axis, each.lo, each.hi, True) for each in regimes if work]
    return TermSpace(tuple(factors), tuple(regimes), len(outer) // 2, work)


def _rounded_between(low: float, high: float) -> float:
    """The geometric mean, with four digits unless it takes more to stay between the two."""
    rounded = (float(f"{math.sqrt(low * high):.{digits}g}") for digits in range(4, 18))
    return next((each for each in rounded if low < each < high), high)


def columns(hypotheses: Terms, constant: NDArray[np.bool], tables: list[Array]) -> Array:
    """By term, hypothesis and point. The constant comes first, and what is absent is 0."""
    terms = hypotheses.transpose(1, 0, 2)
    found = np.empty((1 + len(terms), len(hypotheses), tables[0].shape[1]))
    found[0] = constant[:, None]
    found[1:] = terms.any(axis=2, keepdims=True)
    for place, table in enumerate(tables):
        if len(table) > 1:
            found[1:] *= table[terms[:, :, place]]
    return found


def misfit_costs(hypotheses: Terms) -> Array:
    """What a hypothesis costs in addition when it needs a misfit to explain the data."""
    unusual = (hypotheses[:, :, :-1] >= len(USUAL)).any(axis=1).sum(axis=1)
    found: Array = _UNUSUAL_MISFIT_COST * unusual
    return found


def leading_factors(hypotheses: Terms) -> Terms:
    """By hypothesis and parameter: the factor that grows fastest, or else the one that falls."""
    factors = hypotheses[:, :, :-1]
    return np.take_along_axis(factors, _GROWTH[factors].argmax(axis=1)[:, None], axis=1)[:, 0]


def factor_priors() -> Array:
    """How likely each factor is to lead, if nothing is known about the program."""
    likely: Array = np.exp(-_FACTOR_COSTS)
    likely /= likely.sum()
    return likely
