"""Weighs every formula under every mix of misfit, and predicts points that were not measured.

The work is done on the logarithm of the metric, to first order around each formula's own fit. So
errors are relative, and no prediction can fall below 0.
"""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from rooflab.modeling.misfit import Misfits, draw_misfits
from rooflab.modeling.observations import Array, Observations
from rooflab.modeling.search import Fits, search, sign_costs, solve
from rooflab.modeling.terms import TermSpace, columns, misfit_costs

_SURPRISE = 0.06
"""If there is misfit, each doubling past the data adds this much unforeseen relative error."""
_LEAST_SURPRISE = 0.023
"""Even timings that fit a formula within their noise stray this far from it past their range."""
_SHARES, _SHARE_WEIGHTS = (0.16, 0.5, 0.84), np.array([0.3, 0.4, 0.3])
"""The median jumps from one group of formulas to another, so three quantiles are averaged."""
_WIDEST = 1.5
"""The limit on the deviation of a logarithm. First order fails where a formula is near 0."""
_STEPS = np.linspace(-3.6, 3.6, 25)
_STEP_WEIGHTS = np.array([NormalDist().pdf(step) for step in _STEPS])
_RUNS_OF_A_MEAN = 30
_COMPONENTS = 200
_FREEDOM = 3, 10
"""The range of degrees of freedom that the repetitions get in the scale of all variances."""
_TRUSTED_POINTS = 8
"""All mixes of misfit are too simple, so more points than this do not make one of them surer."""
_CONSTANT_COST = 1.7
"""With misfit, a constant and a steep term can explain any high last point, and overshoot."""
_MOST_COUNTED_ODDS = np.log(2.5)
"""If there is misfit, the count is at most this much likelier than the times' own trend."""
_FEWEST_TO_DOUBT, _STRAY_DEVIATIONS, _STRAY_SHARE = 8, 4.0, 0.1


@dataclass(frozen=True)
class _Conditioned:
    """Arrays by component and point. `links` has a middle axis for the measured points, and
    `unknown` has a first axis for the columns."""

    weights: Array
    means: Array
    links: Array
    unknown: Array


@dataclass(frozen=True)
class Posterior:
    """A mixture whose components are the likeliest pairs of a hypothesis and a mix of misfit."""

    data: Observations
    space: TermSpace
    misfits: Misfits
    whiten: Array
    """By mix: the inverse of the Cholesky factor of the covariance of the data."""
    mix: NDArray[np.intp]
    fits: Fits
    weights: Array
    sizes: Array
    """What each column was divided by."""
    whitened: Array
    """By column, component and point. The last column holds the residuals."""
    steps: Array
    """What the mix changes in the coefficients of `fits`, times `sizes`."""
    covariance: Array
    """The covariance of `steps`."""
    scale: Array
    """The factor on every variance that the residuals call for."""

    def summary(self, points: Array) -> tuple[Array, Array]:
        """The middle and the deviation of the logarithm of the shifted metric, at each point."""
        at = self._conditioned(points)
        deviations = np.sqrt(self._variances(points, at))
        found = np.empty((len(_SHARES), len(points)))
        for i in range(len(points)):
            values = (at.means[:, i, None] + deviations[:, i, None] * _STEPS).ravel()
            order = np.argsort(values)
            weights = (at.weights[:, i, None] * _STEP_WEIGHTS).ravel()[order]
            below = (np.cumsum(weights) - weights / 2) / weights.sum()
            found[:, i] = np.interp(_SHARES, below, values[order])
        return _SHARE_WEIGHTS @ found, (found[-1] - found[0]) / 2

    def joints(self, points: Array) -> tuple[Array, Array]:
        """The probability and the covariance of the logarithms, without misfit and with it.

        They are kept apart because even a small chance of misfit would dominate one covariance.
        """
        at = self._conditioned(points)
        weights = at.weights.min(axis=1) / at.weights.min(axis=1).sum()
        parts = [
            part for part in (weights * (self.mix == 0), weights * (self.mix > 0)) if part.any()
        ]
        covariances = [self._joint(points, at, part / part.sum()) for part in parts]
        return np.sum(parts, axis=1), np.array(covariances)

    def _joint(self, points: Array, at: _Conditioned, weights: Array) -> Array:
        """The covariance within the components plus that between them."""
        scaled = weights * self.scale
        by_mix = np.bincount(self.mix, scaled, len(self.whiten))
        found: Array = np.tensordot(by_mix, self.misfits.covariance(points, points), 1)
        spread = np.einsum("c,ijc,jcp->icp", scaled, self.covariance, at.unknown)
        found += np.tensordot(at.unknown, spread, ((0, 1), (0, 1)))
        found -= np.tensordot(at.links * scaled[:, None, None], at.links, ((0, 1), (0, 1)))
        off = at.means - weights @ at.means
        found += (off.T * weights) @ off
        return found

    def _variances(self, points: Array, at: _Conditioned) -> Array:
        found = self.misfits.variance(points)[self.mix]
        found += np.einsum("icp,ijc,jcp->cp", at.unknown, self.covariance, at.unknown)
        found -= np.einsum("cnp,cnp->cp", at.links, at.links)
        found = self.scale[:, None] * (np.maximum(found, 0) + self.data.spread**2 / _RUNS_OF_A_MEAN)
        logs, known = np.log2(points), np.log2(self.data.points)
        beyond = np.maximum(logs - known.max(axis=0), known.min(axis=0) - logs).clip(0).sum(axis=1)
        found += _SURPRISE**2 * beyond * (self.mix > 0)[:, None]
        least: Array = _LEAST_SURPRISE**2 * np.minimum(beyond, 1) * (self.data.spread > 0)
        return np.minimum(np.maximum(found, least), _WIDEST**2)

    def _conditioned(self, points: Array) -> _Conditioned:
        """A hypothesis that falls to 0 or below at a point gets no weight there."""
        slopes = columns(self.fits.hypotheses, self.fits.constant, self.space.tables(points))
        values = np.einsum("tcp,tc->cp", slopes, self.fits.coefficients)
        weights = self.weights[:, None] * np.where(values > 0, 1, 1e-30)
        values = np.where(values > 0, values, self.data.values.min())
        slopes /= values * self.sizes[:, :, None]
        links = (self.whiten @ self.misfits.covariance(self.data.points, points))[self.mix]
        explained = (self.whitened.transpose(1, 0, 2) @ links).transpose(1, 0, 2)
        moves = np.einsum("tcp,tc->cp", slopes, self.steps) + explained[-1]
        means = np.log(values) + np.clip(moves, -2 * _WIDEST, 2 * _WIDEST)
        return _Conditioned(weights, means, links, slopes - explained[:-1])


def infer(data: Observations, space: TermSpace) -> Posterior:
    found = _weigh(data, space, search(data, space))
    if (doubted := _doubting_strays(found)) is not None:
        found = _weigh(doubted, space, search(doubted, space))
    return found


def _weigh(data: Observations, space: TermSpace, fits: Fits) -> Posterior:
    misfits, count = draw_misfits(data.points, float(fits.residual[0])), len(data.values)
    factor = np.linalg.cholesky(
        misfits.covariance(data.points, data.points) + np.diag(data.noise**2)
    )
    whiten = np.linalg.inv(factor)

    slopes = columns(fits.hypotheses, fits.constant, space.tables(data.points))
    values = np.einsum("thn,th->hn", slopes, fits.coefficients)
    slopes /= values
    sizes = np.abs(slopes).max(axis=2)
    sizes[sizes == 0] = 1
    problem = np.concatenate([slopes / sizes[:, :, None], np.log(data.values / values)[None]])
    whitened = problem[:, None] @ whiten.transpose(0, 2, 1)
    solved = solve(whitened, ridge=1.0)

    freedom = np.clip(data.freedom, *_FREEDOM)
    evidence = -(freedom + count) / 2 * np.log(freedom + solved.squares)
    evidence -= np.log(solved.pivots).sum(axis=0) / 2
    evidence += (misfits.log_prior - np.log(np.einsum("cnn->cn", factor)).sum(axis=1))[:, None]
    evidence -= sign_costs(solved.coefficients + (fits.coefficients * sizes)[:, None])
    evidence -= space.costs(fits.hypotheses)
    evidence[1:] -= misfit_costs(fits.hypotheses) + _CONSTANT_COST * fits.constant
    # Counts fix the exponents, so no tilt may change them. The time per unit of work drifts with
    # the size, so the largest points must tell more of it than the others, unlike in pure scatter.
    unfit = misfits.tilt.any(axis=1) | (misfits.scatter > misfits.along.max(axis=1))
    evidence[np.outer(unfit, space.is_counted(fits.hypotheses))] = -np.inf
    evidence = _doubting_counts(evidence, space.is_counted(fits.hypotheses))

    chosen, weights = _resampled(_tempered(evidence, min(1, _TRUSTED_POINTS / count)))
    mix, hypothesis = np.unravel_index(chosen, evidence.shape)
    whitened, steps = whitened[:, mix, hypothesis], solved.coefficients[:, mix, hypothesis]
    whitened[-1] -= np.einsum("tcn,tc->cn", whitened[:-1], steps)
    return Posterior(
        data=data,
        space=space,
        misfits=misfits,
        whiten=whiten,
        mix=mix,
        fits=fits.take(hypothesis),
        weights=weights,
        sizes=sizes[:, hypothesis],
        whitened=whitened,
        steps=steps,
        covariance=solved.covariance[:, :, mix, hypothesis],
        scale=(freedom + solved.squares[mix, hypothesis]) / (freedom + count - 2),
    )


def _doubting_counts(evidence: Array, is_counted: NDArray[np.bool]) -> Array:
    """Leaves some weight to the trend of the times, unless they follow the count exactly.

    The time per unit of work often goes on rising, which the count cannot show.
    """
    counted, others = evidence[1:, is_counted], evidence[1:, ~is_counted]
    if not (np.isfinite(counted).any() and np.isfinite(others).any()):
        return evidence
    odds = _log_sum(counted) - _log_sum(others)
    found = evidence.copy()
    found[1:, ~is_counted] += max(0, odds - _MOST_COUNTED_ODDS)
    found[1:] += _log_sum(evidence[1:]) - _log_sum(found[1:])
    return found


def _tempered(evidence: Array, power: float) -> Array:
    """Evens out the mixes of misfit, and keeps their total weight against that of no misfit."""
    some = power * evidence[1:]
    some += _log_sum(evidence[1:]) - _log_sum(some)
    return np.vstack([evidence[:1], some])


def _log_sum(logs: Array) -> float:
    return float(logs.max() + np.log(np.exp(logs - logs.max()).sum()))


def _resampled(evidence: Array) -> tuple[np.ndarray, Array]:
    """Systematic resampling keeps the weight of the many unlikely pairs, which make the tails."""
    weights = np.exp(evidence - evidence.max()).ravel()
    marks = (np.arange(_COMPONENTS) + 0.5) / _COMPONENTS * weights.sum()
    chosen, times = np.unique(np.searchsorted(np.cumsum(weights), marks), return_counts=True)
    return chosen, times / _COMPONENTS


def _doubting_strays(found: Posterior) -> Observations | None:
    """Raises the noise of points that disagree with all the others. Returns None if none does."""
    data, best = found.data, found.weights.argmax()
    if len(data.values) < _FEWEST_TO_DOUBT:
        return None
    whiten = found.whiten[found.mix[best]]
    slopes = found.whitened[:-1, best] @ whiten
    precision = (whiten**2).sum(axis=0)
    precision -= np.einsum("in,ij,jn->n", slopes, found.covariance[:, :, best], slopes)
    precision = np.maximum(precision, 1e-9)
    left_out = np.abs(found.whitened[-1, best] @ whiten / precision)
    deviations = left_out * np.sqrt(precision)
    usual = max(_STRAY_DEVIATIONS * 1.4826 * np.median(deviations), 2)
    stray = (deviations > usual) & (left_out > _STRAY_SHARE)
    noise = np.where(stray, np.maximum(left_out, data.noise), data.noise)
    return replace(data, noise=noise) if stray.any() else None
