"""How real measurements stray from any formula.

The logarithm of measured over formula is a Gaussian process (Kennedy and O'Hagan, JRSS B 63, 2001)
over the logarithms of the parameters. Its parts are a Brownian motion along each parameter, one
across all of them, a tilt that changes the exponent, a bend, and scatter from point to point. So
misfit near the edge of the data carries on past it, and grows less sure with distance. How much
there is of each part is not known: mixes of many kinds and sizes are drawn.
"""

from dataclasses import dataclass

import numpy as np

from rooflab.modeling.observations import Array

_DRAWS = 36
_PRIOR_OF_NONE = 0.1
_LIKELIEST_SIZE, _SIZE_SPREAD, _LARGEST_SIZE = 0.12, 1.5, 1.0
# The kinds of mix. The columns are scatter, scatter at the small end, Brownian motion, tilt, bend.
_KINDS = np.array(
    [
        [1.0, 0, 0, 0, 0],
        [0.3, 4, 0.5, 3, 0],
        [0.2, 0, 2, 0, 0],
        [0.3, 4, 0.5, 0, 0],
        [0.7, 0, 0.5, 4, 0],
        [0.2, 0, 1, 3, 6],
    ]
)
_ALONG, _ACROSS = (-1.5, 0), (-1.2, 0)
"""The range of the log10 of a parameter's part over the largest, and of the part across them."""
_IN_SEARCH = 2.0


@dataclass(frozen=True)
class Misfits:
    """One entry for each mix. Sizes are standard deviations over the range of the data."""

    centre: Array
    span: Array
    along: Array
    across: Array
    tilt: Array
    bend: Array
    scatter: Array
    small_end: Array
    """More scatter where the parameters are small, and overheads that no term stands for show."""
    log_prior: Array

    def covariance(self, first: Array, second: Array) -> Array:
        """By mix, first point and second point."""
        u, v = self._placed(first), self._placed(second)
        a, b = u[:, None], v[None]
        near, far = np.minimum(abs(a), abs(b)), np.maximum(abs(a), abs(b))
        # An integrated Brownian motion, outwards from the centre.
        slopes = (a * b > 0) * near**2 * (3 * far - near) / 6
        ends = self._variogram(u)[:, :, None] + self._variogram(v)[:, None]
        found: Array = (ends - self._variogram(a - b)) / 2
        found += np.einsum("ck,uvk->cuv", self.bend**2, slopes)
        found += np.einsum("ck,uvk->cuv", self.tilt**2, a * b)
        found += (a == b).all(axis=2) * self._scatter(u)[:, :, None]
        return found

    def variance(self, points: Array) -> Array:
        u = self._placed(points)
        slopes = self.bend**2 @ (abs(u) ** 3 / 3).T + self.tilt**2 @ (u * u).T
        found: Array = self._variogram(u) + slopes + self._scatter(u)
        return found

    def _placed(self, points: Array) -> Array:
        """The data lie from -1/2 to 1/2."""
        placed: Array = (np.log2(points) - self.centre) / self.span
        return placed

    def _scatter(self, placed: Array) -> Array:
        smallness = np.clip(0.5 - placed, 0, 1).mean(axis=1)
        found: Array = self.scatter[:, None] ** 2 + (self.small_end[:, None] * smallness**2) ** 2
        return found

    def _variogram(self, steps: Array) -> Array:
        along = np.tensordot(self.along**2, abs(steps), (1, -1))
        found: Array = along + np.multiply.outer(self.across**2, np.linalg.norm(steps, axis=-1))
        return found


def typical_misfit(points: Array) -> Misfits:
    """One mix to search under, in units of the scatter, which is left to the caller."""
    along, none = np.full((1, points.shape[1]), _IN_SEARCH), np.zeros(1)
    return Misfits(*_extent(points), along, none, 0 * along, 0 * along, none, none, none)


def draw_misfits(points: Array, residual: float) -> Misfits:
    """Mixes from half of `residual`, the best formula's, upwards; and first one of no misfit."""
    dimensions = points.shape[1]
    count = _DRAWS * min(dimensions, 2) + 1
    size = np.geomspace(min(residual, _LIKELIEST_SIZE / 10) / 2, _LARGEST_SIZE, count)
    log_prior = -0.5 * np.minimum((np.log(size / _LIKELIEST_SIZE) / _SIZE_SPREAD) ** 2, 8)
    log_prior += np.log(1 - _PRIOR_OF_NONE) - np.logaddexp.reduce(log_prior)
    size[0], log_prior[0] = 0, np.log(_PRIOR_OF_NONE)

    # An additive recurrence spreads the draws more evenly than chance would.
    even = np.arange(count, dtype=float) * np.sqrt([2, 3, 5, 7, 11])[:, None] % 1
    shares = _between(_ALONG, even[1 : 1 + dimensions])
    shares = (shares / shares.max(axis=0)).T
    scatter, small_end, motion, tilt, bend = size * np.resize(_KINDS, (count, 5)).T
    return Misfits(
        *_extent(points),
        along=motion[:, None] * shares,
        across=motion * _between(_ACROSS, even[0]) * (dimensions > 1),
        tilt=tilt[:, None] * shares,
        bend=bend[:, None] * shares,
        scatter=scatter,
        small_end=small_end,
        log_prior=log_prior,
    )


def _between(exponents: tuple[float, float], shares: Array) -> Array:
    found: Array = 10 ** np.interp(shares, (0, 1), exponents)
    return found


def _extent(points: Array) -> tuple[Array, Array]:
    logs = np.log2(points)
    return (logs.min(axis=0) + logs.max(axis=0)) / 2, np.ptp(logs, axis=0)
