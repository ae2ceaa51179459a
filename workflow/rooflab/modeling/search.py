"""Finds the likeliest formulas, by a beam search that changes one thing at a time."""

import itertools
import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from rooflab.modeling.misfit import typical_misfit
from rooflab.modeling.observations import LEAST_NOISE, Array, Observations
from rooflab.modeling.terms import (
    FACTORS,
    MOST_TERMS,
    SEARCHED,
    USUAL,
    Regime,
    Terms,
    TermSpace,
    columns,
    leading_factors,
)

_KEPT = 40
_BEAM, _ROUNDS = 3, 4
_WORTH_A_LOOK = 4.0
_NEGATIVE_COST = 4.0
_EXACT = 3 * LEAST_NOISE
"""The residual up to which a formula may subtract."""


@dataclass(frozen=True)
class Fits:
    hypotheses: Terms
    constant: NDArray[np.bool]
    coefficients: Array
    """By term and hypothesis, as `columns` has them."""
    residual: Array
    """The typical residual, as a share of the value."""
    score: Array

    def take(self, chosen: NDArray[np.intp]) -> "Fits":
        return Fits(
            self.hypotheses[chosen],
            self.constant[chosen],
            self.coefficients[:, chosen],
            self.residual[chosen],
            self.score[chosen],
        )


@dataclass(frozen=True)
class Solution:
    """The solutions of many least-squares problems. The last axes run over the problems."""

    coefficients: Array
    covariance: Array
    squares: Array
    """The sum of squared residuals."""
    pivots: Array
    """Their product is the determinant of the normal equations."""


def solve(whitened: Array, ridge: float) -> Solution:
    """Solves thousands of small problems at once, which LAPACK would take one by one.

    `whitened` holds the columns and then the target, each with the points on its last axis. The
    method is the sweep operator (Goodnight, The American Statistician 33, 1979).
    """
    size = len(whitened) - 1
    gram = np.empty((size + 1, size + 1, *whitened.shape[1:-1]))
    for i in range(size + 1):
        gram[i, i:] = gram[i:, i] = np.einsum("...n,j...n->j...", whitened[i], whitened[i:])
    pivots = np.empty((size, *gram.shape[2:]))
    for i in range(size):
        pivots[i] = np.maximum(gram[i, i], 0) + ridge
        row = gram[i] / pivots[i]
        gram -= gram[:, i, None] * row
        gram[i] = gram[:, i] = row
        gram[i, i] = -1 / pivots[i]
    return Solution(gram[:-1, -1], -gram[:-1, :-1], np.maximum(gram[-1, -1], 0), pivots)


def sign_costs(coefficients: Array) -> Array:
    found: Array = _NEGATIVE_COST * (coefficients < 0).sum(axis=0)
    return found


def search(data: Observations, space: TermSpace) -> Fits:
    """The best hypotheses, best first."""
    # On its way the search may pass formulas that subtract, since they lead to the exact ones.
    screen = _Screen(data, space, adds_up=False)
    found, scores = np.empty((0, MOST_TERMS, len(space.factors) + 1), dtype=np.int64), np.empty(0)
    keys, expanded = np.empty(0, dtype=np.int64), set[int]()
    new = _seeds(data, space)
    for _ in range(_ROUNDS + len(space.factors)):
        new, new_keys = _distinct(new, keys)
        found, keys = np.concatenate([found, new]), np.concatenate([keys, new_keys])
        scores = np.concatenate([scores, screen.fit(new, np.ones(len(new), dtype=bool)).score])
        order = np.argsort(-scores)
        beam = [i for i in _leaders(found[order[:200]], order) if i not in expanded]
        beam = [i for i in beam if scores[i] > scores[order[0]] - _WORTH_A_LOOK]
        if not beam:
            break
        expanded.update(beam)
        new = np.concatenate([_neighbours(found[index], space) for index in beam])
    return _finalists(_Screen(data, space, adds_up=True), space, found[order[: 2 * _KEPT]])


def _finalists(screen: "_Screen", space: TermSpace, best: Terms) -> Fits:
    """The best of these hypotheses and the plain ones, each with a constant and without."""
    lead = np.append(leading_factors(best[:1])[0], 0)
    plain, keys = _distinct(_plain(space, lead), np.empty(0, dtype=np.int64))
    others, _ = _distinct(np.concatenate([best, _stepped(space, plain)]), keys)
    every = np.concatenate([plain, others])
    fits = screen.fit(np.concatenate([every, every]), np.repeat([True, False], len(every)))
    order = np.argsort(-fits.score)
    is_kept = (np.arange(len(order)) < _KEPT) | (order % len(every) < len(plain))
    return fits.take(order[is_kept & np.isfinite(fits.score[order])])


class _Screen:
    """Scores hypotheses quickly: by weighted least squares, under one shape of misfit."""

    def __init__(self, data: Observations, space: TermSpace, adds_up: bool) -> None:
        self._data, self._space, self._tables = data, space, space.tables(data.points)
        self._adds_up = adds_up
        self._noise = float(np.median(data.noise))
        shape = typical_misfit(data.points).covariance(data.points, data.points)[0]
        shape += np.diag((1 + (data.noise / self._noise) ** 2) / 2)
        self._whiten = np.linalg.inv(np.linalg.cholesky(shape)).T

    def fit(self, hypotheses: Terms, constant: NDArray[np.bool]) -> Fits:
        count = len(self._data.values)
        shares = columns(hypotheses, constant, self._tables)
        shares /= self._data.values
        sizes = np.sqrt(np.einsum("thn,thn->th", shares, shares) / count)
        used = (sizes > 0).sum(axis=0)
        sizes[sizes == 0] = 1
        whitened = np.empty((len(shares) + 1, *shares.shape[1:]))
        whitened[:-1] = (shares.reshape(-1, count) @ self._whiten).reshape(shares.shape)
        whitened[:-1] /= sizes[:, :, None]
        whitened[-1] = self._whiten.sum(axis=0)
        solved = solve(whitened, ridge=1e-12)
        coefficients = solved.coefficients / sizes

        variance = np.maximum(solved.squares / np.maximum(count - used, 1), self._noise**2)
        occam = np.log1p(solved.pivots / variance).sum(axis=0)
        score = -(count * np.log(variance) + solved.squares / variance + occam) / 2
        score -= self._space.costs(hypotheses) + sign_costs(coefficients)
        # A program's costs add up. Only exact data, such as a count of (n - 2)**3, can subtract.
        is_exact = (variance < _EXACT**2) & (count > used)
        score[(coefficients < 0).any(axis=0) & ~is_exact & self._adds_up] = -np.inf
        above_zero = (np.einsum("thn,th->hn", shares, coefficients) > 0).all(axis=1)
        score[~above_zero | (used > max(count - 1, 2)) | np.isnan(score)] = -np.inf
        return Fits(hypotheses, constant, coefficients, np.sqrt(variance), score)


def _seeds(data: Observations, space: TermSpace) -> Terms:
    """Sums and products of the powers that a straight line through the logarithms suggests; and at
    each edge, the powers that the points below it suggest, with any usual one above it."""
    dimensions = len(space.factors)
    subsets = np.array([(*bits, 0) for bits in itertools.product((0, 1), repeat=dimensions)])
    shapes = np.array(list(itertools.combinations_with_replacement(subsets, MOST_TERMS)))
    found = [shapes * _nearest_powers(data.points, data.values)]
    # A large constant flattens that line. The points well above it show the powers.
    if (high := data.values > np.median(data.values)).sum() > dimensions:
        found.append(
            shapes * _nearest_powers(data.points[high], data.values[high] - data.values.min())
        )
    for index in range(1, 2 * space.edges, 2):
        regime = space.regimes[index]
        below = data.points[:, regime.axis] < regime.hi
        term = _nearest_powers(data.points[below], data.values[below])
        usual = np.intersect1d(SEARCHED[1:], space.factors[regime.axis])
        found.append(np.tile([term, term, 0 * term], (len(usual), 1, 1)))
        found[-1][:, :, -1] = index, index + 1, index + 1
        found[-1][:, 1, regime.axis] = usual
    seeds = np.concatenate(found)
    for axis, allowed in enumerate(space.factors):
        seeds[:, :, axis] *= np.isin(seeds[:, :, axis], allowed)
    return seeds


def _plain(space: TermSpace, lead: Terms) -> Terms:
    """The simplest hypotheses, which are weighed however they rank: the constant, and one term.

    The term is `lead` with a usual factor in place of one of its own, or the counted work.
    """
    terms = [0 * lead]
    for axis, choices in enumerate(space.factors):
        places = np.arange(len(lead)) == axis
        terms += [np.where(places, factor, lead) for factor in choices[choices < len(USUAL)]]
    if space.work:
        counted = np.append(0 * lead[:-1], space.regimes.index(Regime(is_counted=True)))
        terms.append(counted)
        # Threads or ranks share the work.
        shared = FACTORS.index((Fraction(-1), 0))
        for axis in (k for k, choices in enumerate(space.factors) if shared in choices):
            terms.append(np.where(np.arange(len(lead)) == axis, shared, counted))
    return np.pad(np.array(terms)[:, None], ((0, 0), (0, MOST_TERMS - 1), (0, 0)))


def _stepped(space: TermSpace, plain: Terms) -> Terms:
    """Plain hypotheses whose coefficient changes once or twice, as it does from cache to cache."""
    places = {regime: index for index, regime in enumerate(space.regimes)}
    found = [plain[:0]]
    for regime in space.regimes:
        if regime.lo > 0:
            parts = [replace(regime, lo=0, hi=regime.lo), regime]
            parts += [replace(regime, lo=regime.hi, hi=math.inf)] * (regime.breaks - 1)
            found.append(plain[space.is_counted(plain) == regime.is_counted])
            found[-1][:, 1 : len(parts)] = found[-1][:, :1]
            found[-1][:, : len(parts), -1] = [places[part] for part in parts]
    return np.concatenate(found)


def _nearest_powers(points: Array, values: Array) -> Terms:
    logs = np.column_stack([np.log(points), np.ones(len(points))])
    slopes = np.linalg.lstsq(logs, np.log(values))[0][:-1]
    powers = np.array([float(power) if power and not log else np.inf for power, log in FACTORS])
    return np.append(np.abs(powers - slopes[:, None]).argmin(axis=1), 0)


def _distinct(hypotheses: Terms, seen: Terms) -> tuple[Terms, Terms]:
    """Those not seen yet, each once and with its terms in order, and their keys."""
    codes = hypotheses @ 128 ** np.arange(hypotheses.shape[2])
    order = np.argsort(-codes, axis=1)
    codes = np.take_along_axis(codes, order, axis=1)
    # The sum wraps around, as a hash does.
    keys, first = np.unique(codes @ 0x9E3779B97F4A7C1 ** np.arange(MOST_TERMS), return_index=True)
    twice = ((codes[first, 1:] == codes[first, :-1]) & (codes[first, 1:] > 0)).any(axis=1)
    wanted = ~twice & ~np.isin(keys, seen, assume_unique=True)
    return hypotheses[first[wanted, None], order[first[wanted]]], keys[wanted]


def _leaders(ranked: Terms, indices: NDArray[np.intp]) -> list[int]:
    """The best hypothesis of each of the best shapes. A shape is the parameters of each term."""
    shapes = np.sort((ranked > 0) @ 2 ** np.arange(ranked.shape[2]), axis=1)
    first = np.unique(shapes @ 32 ** np.arange(MOST_TERMS), return_index=True)[1]
    return [int(indices[place]) for place in np.sort(first)[:_BEAM]]


def _neighbours(hypothesis: Terms, space: TermSpace) -> Terms:
    count = int(hypothesis.any(axis=1).sum())
    found = []
    for axis, choices in enumerate(space.factors):
        own = hypothesis[:, axis]
        alone = [np.arange(MOST_TERMS) == row for row in range(count)]
        together = [own == factor for factor in set(own.tolist()) - {0}]
        for rows in alone + together:
            changed = np.repeat(hypothesis[None], len(choices), axis=0)
            changed[:, rows, axis] = choices[:, None]
            found.append(changed)
    for row in range(count):
        found.append(hypothesis[None] * (np.arange(MOST_TERMS) != row)[:, None])
    if count < MOST_TERMS:
        further = _further_terms(hypothesis[:count], space)
        found.append(np.repeat(hypothesis[None], len(further), axis=0))
        found[-1][:, count] = further
    return np.concatenate([*found, _with_breaks(hypothesis, count, space)])


def _further_terms(terms: Terms, space: TermSpace) -> Terms:
    """The terms that there are, and the constant, with a usual factor in place of one of theirs."""
    found = []
    for term in (*terms, np.zeros(terms.shape[1], dtype=np.int64)):
        for axis, choices in enumerate(space.factors):
            usual = choices[choices < len(SEARCHED)]
            found.append(np.repeat(term[None], len(usual), axis=0))
            found[-1][:, axis] = usual
    return np.concatenate(found)


def _with_breaks(hypothesis: Terms, count: int, space: TermSpace) -> Terms:
    """A term split in two at each edge, with and without a step; or the present edge, moved."""
    below = np.arange(1, 2 * space.edges, 2)
    moved = np.repeat(hypothesis[None], len(below), axis=0)
    if (regimes := hypothesis[:, -1]).any():
        moved[:, regimes > 0, -1] = below[:, None] + 1 - regimes[regimes > 0] % 2
        return moved
    found = [moved[:0]]
    if count < MOST_TERMS:
        found.append(moved.copy())
        found[-1][:, count, -1] = below + 1
    for row in range(count):
        others = np.delete(hypothesis, row, axis=0)
        split = np.repeat(np.array([[hypothesis[row], hypothesis[row], others[0]]]), len(below), 0)
        split[:, 0, -1], split[:, 1, -1] = below, below + 1
        stepped = split.copy()
        stepped[:, 2], stepped[:, 2, -1] = 0, below + 1
        found += [split, stepped]
    return np.concatenate(found)
