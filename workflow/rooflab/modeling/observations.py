"""From repetitions to one value a point, and the noise that is left in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Repetitions = Mapping[tuple[float, ...], Sequence[float]]

LEAST_NOISE = 1e-5
"""Exact data, such as counts, are taken to be this noisy, which keeps the algebra sound."""
_OUTLIER_DEVIATIONS = 4.0
_LEAST_STEP = 1.25
_POOLED_FREEDOM = 20
"""The noise of all points weighs as much in a point's own as this many of its repetitions."""


@dataclass(frozen=True)
class Observations:
    points: Array
    """One row a point, one column a parameter."""
    values: Array
    """With `shift` added, so all above 0."""
    shift: float
    noise: Array
    """The standard error of each value, as a share of it."""
    counts: Array
    spread: float
    """The standard deviation of one repetition, as a share; 0 where nothing was repeated."""
    freedom: int
    """The degrees of freedom behind `spread`."""

    @property
    def steps(self) -> Array:
        """For each parameter, the factor of one step past the data: that of its last two values."""
        last = np.array([np.unique(column)[-2:] for column in self.points.T])
        found: Array = np.maximum(last[:, 1] / last[:, 0], _LEAST_STEP)
        return found

    def falls_along(self, axis: int) -> bool:
        """Whether a value is ever below the one before it, where only this parameter grew.

        If no two points differ in this parameter alone, that cannot be ruled out.
        """
        others = np.delete(self.points, axis, axis=1)
        order = np.lexsort([self.points[:, axis], *others.T])
        in_line = (others[order[1:]] == others[order[:-1]]).all(axis=1)
        return not in_line.any() or bool((np.diff(self.values[order])[in_line] < 0).any())


def observe(repetitions: Repetitions, errors: Mapping[tuple[float, ...], float]) -> Observations:
    """`errors` are relative standard errors that the repetitions do not show."""
    points = np.array(list(repetitions), dtype=float)
    counts = np.array([len(each) for each in repetitions.values()])
    owner = np.repeat(np.arange(len(points)), counts)
    runs = np.concatenate([np.sort(each) for each in repetitions.values()]).astype(float)
    # Errors are judged as shares, so a metric that reaches 0 is lifted clear of it.
    shift = 0.0 if runs.min() > 0 else float((0.1 * np.ptp(runs) or 1) - runs.min())
    runs += shift

    first = np.cumsum(counts) - counts
    medians = (runs[first + (counts - 1) // 2] + runs[first + counts // 2]) / 2
    kept = ~_outliers(runs / medians[owner] - 1, owner, counts)
    owner, runs = owner[kept], runs[kept]
    counts = np.bincount(owner)
    values = np.bincount(owner, runs) / counts

    squares = np.bincount(owner, (runs / values[owner] - 1) ** 2)
    freedom = len(runs) - len(points)
    pooled = squares.sum() / max(freedom, 1)
    variances = (squares + _POOLED_FREEDOM * pooled) / (counts - 1 + _POOLED_FREEDOM)
    known = [errors.get(at, 0) for at in repetitions]
    noise = np.maximum(np.hypot(np.sqrt(variances / counts), known), LEAST_NOISE)
    return Observations(points, values, shift, noise, counts.astype(float), pooled**0.5, freedom)


def _outliers(off: Array, owner: NDArray[np.intp], counts: NDArray[np.intp]) -> NDArray[np.bool]:
    """Repetitions far from their point's median. Of two, neither can be told to be the odd one."""
    judged = counts[owner] > 2
    distances = np.abs(off[judged & (off != 0)])
    if not len(distances):
        return np.zeros(len(off), dtype=bool)
    far: NDArray[np.bool] = judged & (
        np.abs(off) > _OUTLIER_DEVIATIONS * 1.4826 * np.median(distances)
    )
    # A point that is noisier than the others throughout has no outliers.
    far &= (np.bincount(owner, far) < counts / 2)[owner]
    return far


def spread_out(points: list[tuple[float, ...]], most: int) -> list[tuple[float, ...]]:
    """At most `most` of the points: the last, and then always the farthest from those taken."""
    if len(points) <= most:
        return points
    logs = np.log(points)
    logs /= np.maximum(np.ptp(logs, axis=0), 1e-9)
    taken, distances = [len(points) - 1], np.full(len(points), np.inf)
    while len(taken) < most:
        distances = np.minimum(distances, ((logs - logs[taken[-1]]) ** 2).sum(axis=1))
        taken.append(int(distances.argmax()))
    return [points[index] for index in sorted(taken)]
