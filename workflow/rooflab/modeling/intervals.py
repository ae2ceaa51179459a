"""The 90% interval of a prediction.

Its core is the spread of the mixture of models. Real programs also change their trend in ways that
the data give little sign of, so the interval reaches out towards three such changes. Their factors
minimise the interval score on the programs that benchmarks/models.py calls `tuned`.
"""

from dataclasses import dataclass

import numpy as np

from rooflab.modeling.observations import Array
from rooflab.modeling.posterior import Posterior

_BELOW, _ABOVE = 1.5, 1.9
"""In deviations of the mixture. Times exceed a prediction by more than they fall short."""
_AS_THE_OTHERS, _MOST_DEVIATIONS = 1.9, 3
"""A region that is predicted to grow faster than the others have may fall back to their growth. The
limit in its own deviations spares a region that is plainly of a higher order."""
_AS_BEFORE = 1.25
"""Growth that slowed in the last step may come back."""
_STOPS_FALLING = 1.15
"""Strong scaling ends without warning."""
_LOWER_CLIFF, _HIGHER_CLIFF = 0.75, 0.8
"""The first is a share of the logarithm of a cliff. The second multiplies the root of that, since
code that is predicted to slow a little may wait for single loads, and then slows a lot."""
_MOST_RISE = np.log(4)
"""For each step past the data. Steep formulas that fit only the last point reach far higher."""


@dataclass(frozen=True)
class Trend:
    """How the metric grows where all parameters are largest. The arrays are by parameter."""

    top: Array
    last: Array
    before: Array
    """The exponents of its growth over the last step, and over the step before."""


def trend_of(posterior: Posterior) -> Trend:
    known = posterior.data.points
    top, values = known.max(axis=0), np.array([np.unique(own)[-3:] for own in known.T])
    along = np.eye(len(top), dtype=bool)[:, None]
    points = np.where(along, values[:, :, None], top).reshape(-1, len(top))
    logs = posterior.summary(points)[0].reshape(values.shape)
    before, last = (np.diff(logs) / np.diff(np.log(values))).T
    return Trend(top, last, before)


def interval(
    posterior: Posterior, trend: Trend, usual: Array, points: Array, slowdown: Array, risk: Array
) -> tuple[Array, Array]:
    """`usual` has the last exponents of the program's median region, `slowdown` the factor that
    the caches add at each point, and `risk` a further factor that they may add."""
    middle, deviation = posterior.summary(points)
    beyond, cliff = np.log(points / trend.top).clip(0), np.log(slowdown)
    # Data that follow a formula exactly, as counts do, are trusted to go on doing so.
    doubt = np.sqrt(posterior.weights @ (posterior.mix > 0))
    growth = middle - posterior.summary(np.minimum(points, trend.top))[0]
    falls = (-np.minimum(trend.last, trend.before)).clip(0, 1)
    below = (
        _BELOW * deviation,
        _AS_THE_OTHERS * doubt * (growth - beyond @ usual).clip(0, _MOST_DEVIATIONS * deviation),
        _LOWER_CLIFF * cliff,
    )
    above = (
        _ABOVE * deviation,
        _AS_BEFORE * doubt * (beyond @ trend.before - growth).clip(0),
        _STOPS_FALLING * doubt * (beyond @ falls),
        _HIGHER_CLIFF * np.sqrt(cliff),
        np.log(risk),
    )
    below_data = np.log(posterior.data.points.min(axis=0) / points).clip(0)
    steps = ((beyond + below_data) / np.log(posterior.data.steps)).sum(axis=1).clip(1)
    rise = np.minimum(np.linalg.norm(above, axis=0), _MOST_RISE * steps)
    logs = middle + cliff + [-np.linalg.norm(below, axis=0), rise]
    lo, hi = np.exp(np.minimum(logs, 690)) - posterior.data.shift
    return lo, hi
