"""Chooses the simplest formula that stands for all that were weighed.

Each likely hypothesis is fitted again, to the middle of the mixture at the measured points and one
and two steps past them. It is also tried with its exponents set free, since a real time often grows
as n**1.08 where the work grows as n.
"""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from rooflab.modeling.formula import Formula, Term, rounded
from rooflab.modeling.observations import Array
from rooflab.modeling.posterior import Posterior
from rooflab.modeling.search import solve
from rooflab.modeling.terms import FACTORS, POWERS, Regime, Terms, columns

_TOLERANCES = 0.05, 0.3
"""How far a formula may stray one and two steps past the data, in deviations of the prediction."""
_LAST_TOLERANCE, _FIRST_TOLERANCE = 0.5, 2.0
"""The same at the largest and the smallest point, in deviations of the first step."""
_LEAST_TOLERANCE = 1e-3
_TERM_COST, _FREE_COST = 1.5, 2.0
_NEGLIGIBLE = 1e-9
_ITERATIONS = 3


def select(posterior: Posterior, names: Sequence[str], work: Formula | None) -> Formula:
    data, fits, space = posterior.data, posterior.fits, posterior.space
    probes, wanted, tolerances = _probes(posterior)
    keys = np.column_stack([fits.hypotheses.reshape(len(fits.constant), -1), fits.constant])
    _, first, owner = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    weights = np.bincount(owner.ravel(), posterior.weights)
    # Only an exact fit has negative coefficients, and a metric below 0 a negative constant.
    is_signed = (fits.coefficients[:, first] < 0).any(axis=0) | (data.values.min() < data.shift)

    # The candidates are each hypothesis, and then each again without its constant.
    hypotheses, count = np.tile(fits.hypotheses[first], (2, 1, 1)), 2 * len(first)
    constant = np.append(fits.constant[first] | (data.shift > 0), np.zeros(len(first), dtype=bool))
    shares = columns(hypotheses, constant, space.tables(probes)) / wanted / tolerances
    target = (1 - data.shift / wanted) / tolerances
    is_tilted = hypotheses.any(axis=2).T
    is_tilted = np.vstack([~is_tilted.any(axis=0), is_tilted])
    logs = np.log(probes / data.points.max(axis=0)).T
    tilts = np.vstack([np.zeros((count, len(names))), _tilts(shares, is_tilted, logs, target)])
    hypotheses, is_tilted = np.tile(hypotheses, (2, 1, 1)), np.tile(is_tilted, 2)
    shares = np.tile(shares, (1, 2, 1)) * np.exp(is_tilted[:, :, None] * (tilts @ np.log(probes).T))
    coefficients, squares = _least_squares(shares, target)

    score = np.log(np.tile(weights, 4)) - squares / 2
    score -= _TERM_COST * (coefficients != 0).sum(axis=0) + _FREE_COST * (tilts != 0).sum(axis=1)
    is_wrong = ((coefficients < 0).any(axis=0) & ~np.tile(is_signed, 4)) | ~np.isfinite(score)
    is_counted = space.is_counted(hypotheses)
    is_wrong |= is_counted & tilts.any(axis=1)
    if weights @ is_counted[: len(first)] > 0.5:
        is_wrong |= ~is_counted
    for axis in (k for k in range(len(names)) if not data.falls_along(k)):
        powers = POWERS[np.pad(hypotheses[:, :, axis], ((0, 0), (1, 0)))].T + tilts[:, axis]
        is_wrong |= ((powers < 0) & is_tilted & (coefficients != 0)).any(axis=0)
    if is_wrong.all():
        level = rounded(float(wanted[-2]) - data.shift)
        return Formula(names, (Term(level, ((0, 0),) * len(names), Regime()),))
    best = int(np.argmax(np.where(is_wrong, -np.inf, score)))
    rows = np.vstack([0 * hypotheses[best, :1], hypotheses[best]])
    terms = (
        Term(rounded(coefficient), _factors(row, tilts[best] * tilted), space.regimes[row[-1]])
        for row, coefficient, tilted in zip(
            rows, coefficients[:, best], is_tilted[:, best], strict=True
        )
        if coefficient
    )
    return Formula(names, tuple(terms), work)


def _probes(posterior: Posterior) -> tuple[Array, Array, Array]:
    """The points at which a formula is judged, the values that it should have, and how nearly."""
    data = posterior.data
    probes = np.vstack([data.points, *(data.points.max(axis=0) * data.steps**k for k in (1, 2))])
    middles, deviations = posterior.summary(probes)
    wanted, deviations = np.exp(np.clip(middles, -690, 690)), deviations[-2:]
    logs = np.log(data.points)
    smallness = ((logs.max(axis=0) - logs) / np.ptp(logs, axis=0)).mean(axis=1)
    within = _LAST_TOLERANCE * (_FIRST_TOLERANCE / _LAST_TOLERANCE) ** smallness * deviations[0]
    tolerances = np.append(within, np.multiply(_TOLERANCES, deviations))
    return probes, wanted, np.clip(tolerances, _LEAST_TOLERANCE, 1)


def _least_squares(shares: Array, target: Array) -> tuple[Array, Array]:
    """The coefficients by column and candidate, and each candidate's sum of squared residuals."""
    sizes = np.abs(shares).max(axis=2, keepdims=True)
    sizes[sizes == 0] = 1
    solved = solve(np.vstack([shares / sizes, np.broadcast_to(target, shares[:1].shape)]), 1e-13)
    parts = solved.coefficients * (np.abs(solved.coefficients) > _NEGLIGIBLE * abs(target).max())
    return parts / sizes[:, :, 0], solved.squares


def _tilts(shares: Array, is_tilted: NDArray[np.bool], logs: Array, target: Array) -> Array:
    """By candidate and parameter: the best change of the exponent, by Gauss-Newton steps."""
    tilts, size = np.zeros((shares.shape[1], len(logs))), len(shares)
    coefficients, _ = _least_squares(shares, target)
    for _ in range(_ITERATIONS):
        tilted = shares * np.exp(is_tilted[:, :, None] * (tilts @ logs))
        growing = np.einsum("tcp,tc->cp", tilted, coefficients * is_tilted)
        found, _ = _least_squares(np.vstack([tilted, growing * logs[:, None]]), target)
        coefficients = found[:size]
        tilts += np.clip(np.nan_to_num(found[size:].T), -0.3, 0.3)
    return np.round(tilts, 2)


def _factors(row: Terms, tilts: Array) -> tuple[tuple[Fraction | float, int], ...]:
    return tuple(
        (round(float(power) + float(tilt), 4) if tilt else power, logs)
        for (power, logs), tilt in zip((FACTORS[index] for index in row[:-1]), tilts, strict=True)
    )
