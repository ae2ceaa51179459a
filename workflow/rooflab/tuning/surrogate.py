"""A Gaussian process that predicts how good the points of a space are.

The kernel is Matérn 3/2, and each feature of each axis has a weight that is learned from the
evaluations (Rasmussen and Williams, 2006, sections 4.2 and 5.4).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular
from scipy.special import ndtr

from rooflab.tuning.space import Keys, Space, is_number

Floats = NDArray[np.floating[Any]]

# What each kind of difference weighs before there is evidence. The weights are then scaled by the
# number of axes, so that two random points are about equally far apart in any space.
_POSITION, _ALIGNMENT, _OTHER_NUMBER, _OTHER_WORD = 1.0, 0.15, 0.15, 0.4
_SCALE = 4
_NOISE = 0.02
_MARGIN = 0.25
"""Only a gain beyond this many deviations counts as an improvement. Without it, a search spends
its budget on the axes that change nothing, since there it is sure to equal its best point."""
_PRIOR_DEVIATION = 1.2
"""The prior's standard deviation for the logarithm of each weight."""
_STEPS, _STEP_SIZE = 2, 0.3
"""Each fit takes a few steps from the last fit's weights, since only a little data is new."""


def _features(values: Sequence[object]) -> list[tuple[Floats, float]]:
    """Numbers that describe an axis's values, each with its first weight.

    A time changes smoothly with a size, and jumps where the size suits vectors, warps or cache
    lines. So besides its position, a value has its alignment, and whether it is a power of two.
    """
    numbers = np.array([value for value in values if is_number(value)], dtype=float)
    if len(numbers) < 3 or numbers[0] == numbers[-1]:
        return []
    position = np.linspace(0, 1, len(numbers))
    if numbers[0] > 0 and np.ptp(logs := np.log(numbers)):
        position = (position + (logs - logs[0]) / np.ptp(logs)) / 2
    found = [(position, _POSITION)]
    if len(numbers) > 4 and numbers[0] >= 0 and not (numbers % 1).any():
        whole = [int(number) or 1 for number in numbers]
        twos = np.array([(number & -number).bit_length() for number in whole])
        is_power = np.array([number.bit_count() == 1 for number in whole], dtype=float)
        if np.ptp(is_power):
            found.append((is_power, _ALIGNMENT))
        if np.ptp(twos) and not is_power.all():
            found.append(((twos - twos.min()) / np.ptp(twos), _ALIGNMENT))
    words = 0, len(values) - len(numbers)
    return [(np.pad(feature, words, constant_values=0.5), weight) for feature, weight in found]


def _matern(squared_distances: Floats) -> tuple[Floats, Floats]:
    """The covariance, with 1 added for the unknown mean, and its slope in the squared distance."""
    distances = np.sqrt(3 * squared_distances)
    decay = np.exp(-distances)
    return (1 + distances) * decay + 1, -1.5 * decay


def expected_improvement(gain: Floats, deviation: Floats) -> Floats:
    """The expected improvement of a normal variable over 0 (Jones, Schonlau and Welch, 1998)."""
    z = gain / deviation
    density = np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    return np.asarray(gain * ndtr(z) + deviation * density)


@dataclass(frozen=True)
class _Embedded:
    """Some points, one a column."""

    features: Floats
    indices: NDArray[np.int32]


class Surrogate:
    def __init__(self, space: Space) -> None:
        axes = {axis: own for axis, own in enumerate(space.axes.values()) if len(own) > 1}
        features = {axis: _features(own) for axis, own in axes.items()}
        self._varying = list(axes)
        self._features = [(axis, each) for axis, own in features.items() for each, _ in own]
        weights = [weight for own in features.values() for _, weight in own]
        weights += [_OTHER_NUMBER if own else _OTHER_WORD for own in features.values()]
        self._prior = np.log([*(_SCALE * weight / len(axes) for weight in weights), _NOISE])
        self._logs = self._prior.copy()
        """The logarithms of the weights, and last that of the noise's share of the variance."""

    def fit(self, keys: Keys, scores: Floats) -> None:
        """Lower scores are better. They should be roughly normal, with a deviation near 1."""
        self._known, count = self._embed(keys), len(keys)
        features, indices = self._known.features, self._known.indices
        differences = np.concatenate(
            [
                (features[:, :, None] - features[:, None]) ** 2,
                indices[:, :, None] != indices[:, None],
            ]
        ).reshape(-1, count * count)
        for steps_left in range(_STEPS, -1, -1):
            weights = np.exp(self._logs)
            squares = (weights[:-1].astype(np.float32) @ differences).reshape(count, count)
            covariance, slope = _matern(squares.astype(float))
            covariance.flat[:: count + 1] += weights[-1] + 1e-4
            factor = cholesky(covariance, lower=True, check_finite=False)
            whitening = solve_triangular(factor, np.eye(count), lower=True, check_finite=False)
            white = whitening @ scores
            coefficients, variance = whitening.T @ white, (white @ white + 1e-3) / count
            if steps_left:  # Up the gradient of the log likelihood and of the prior.
                misfit = np.outer(coefficients, coefficients) / variance - whitening.T @ whitening
                by_weight = differences @ (misfit * slope).astype(np.float32).ravel()
                gradient = weights * np.append(by_weight, np.trace(misfit)) / 2
                gradient -= (self._logs - self._prior) / _PRIOR_DEVIATION**2
                self._logs += _STEP_SIZE * gradient / np.hypot(1, gradient)
        self._whitening, self._white = whitening.astype(np.float32), white
        self._variance, self._best = variance, scores.min()

    def predict(self, keys: Keys) -> Floats:
        return self._covariance(self._embed(keys), self._known) @ (self._whitening.T @ self._white)

    def most_promising(self, keys: Keys, count: int) -> list[int]:
        """The rows with the highest expected improvement.

        Each choice removes the uncertainty around it, so that the next one lies elsewhere.
        """
        points = self._embed(keys)
        explained = self._covariance(points, self._known) @ self._whitening.T
        gain = self._best - _MARGIN - explained @ self._white
        left = 2 - np.einsum("ij,ij->i", explained, explained)
        chosen: list[int] = []
        while True:
            left = np.maximum(left, 1e-6)
            promise = expected_improvement(gain, np.sqrt(self._variance * left))
            promise[chosen] = -np.inf
            chosen.append(row := int(promise.argmax()))
            if len(chosen) >= min(count, len(keys)):
                return chosen
            shared = self._covariance(points, self._embed(keys[[row]]))[:, 0]
            shared = (shared - explained @ explained[row]) / math.sqrt(left[row] + _NOISE)
            explained, left = np.column_stack([explained, shared]), left - shared**2

    def _embed(self, keys: Keys) -> _Embedded:
        features = np.array([own[keys[:, axis]] for axis, own in self._features], dtype=np.float32)
        return _Embedded(features.reshape(-1, len(keys)), keys.T[self._varying].astype(np.int32))

    def _covariance(self, rows: _Embedded, columns: _Embedded) -> Floats:
        weights = np.exp(self._logs[:-1]).astype(np.float32)
        smooth, exact = np.split(weights, [len(self._features)])
        squares = -2 * (rows.features.T * smooth) @ columns.features
        squares += (smooth @ rows.features**2)[:, None] + smooth @ columns.features**2
        for weight, row, column in zip(exact, rows.indices, columns.indices, strict=True):
            squares += weight * (row[:, None] != column)
        return _matern(np.maximum(squares, 0))[0]
