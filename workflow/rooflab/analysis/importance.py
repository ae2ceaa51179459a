"""Which axes of a search matter, judged from the short timings of the points that it tried."""

import numpy as np

from rooflab.analysis.results import AxisEffect
from rooflab.core.point import varying_axes
from rooflab.store.searches import SearchLog
from rooflab.tuning.space import Space
from rooflab.tuning.surrogate import Surrogate

_FEWEST_POINTS, _MOST_POINTS = 8, 300
_FITS, _SHUFFLES = 12, 8


def axis_effects(search: SearchLog, variant: str) -> tuple[AxisEffect, ...]:
    """By how much the time of a tried point typically changes if one axis takes another's value.

    A search changes several axes at once, so plain averages would credit one axis with the effect
    of another. The changes are therefore read from a Gaussian process of the logarithm of time.
    """
    times = {t.point: t.time for t in search.trials if t.time and t.point.variant == variant}
    points = list(times)[:: 1 + len(times) // _MOST_POINTS]
    logs = np.log([times[point] for point in points])
    if len(points) < _FEWEST_POINTS or not np.ptp(logs):
        return ()
    names, values = varying_axes(points), [point.coordinates for point in points]
    space = Space([{name: [own[name] for own in values] for name in names}])
    keys, model = np.array([space.key(own) for own in values]), Surrogate(space)
    for _ in range(_FITS):
        model.fit(keys, (logs - logs.mean()) / logs.std())
    rng, keys = np.random.default_rng(0), np.tile(keys, (_SHUFFLES, 1))
    effects, unchanged = [], model.predict(keys)
    for axis, name in enumerate(names):
        shuffled = keys.copy()
        rng.shuffle(shuffled[:, axis])
        change = np.abs(model.predict(shuffled) - unchanged)[shuffled[:, axis] != keys[:, axis]]
        effects.append(AxisEffect(name, float(np.expm1(logs.std() * change.mean()))))
    return tuple(sorted(effects, key=lambda effect: -effect.change))
