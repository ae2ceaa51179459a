"""Where a series of times, each from another run, moves to a new level.

Binary segmentation proposes places, and a place stays only if the levels on its two sides differ
by two tests. One is Student's t. Since that trusts normal tails, the two sides must also hardly
overlap, or else differ by a rank test, which holds for any noise.
"""

import itertools
import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from rooflab.core.statistics import student

_Array = NDArray[np.float64]

FALSE_ALARMS = 0.01
SHORTEST = 3
"""The fewest measurements that make a level. One or two slow runs are outliers."""
_HOLDS_AN_OUTLIER = 6
_MOST_PLACES = 30
_MAD_OF_STEPS = 0.954
"""The median of |a - b| for two standard normal values."""


def change_points(
    times: Sequence[float], threshold: float, false_alarms: float = FALSE_ALARMS
) -> dict[int, float]:
    """The index at which each new level starts, with the ratio of its time to the level before."""
    if len(times) < 2 * SHORTEST:
        return {}
    logs = np.log(np.asarray(times, dtype=float))
    edges = _proposed(logs)
    while len(edges) > 2:
        # The allowance is shared among all the places where the levels could have begun and ended.
        alarms = false_alarms / len(logs) ** (1 if len(edges) == 3 else 2)
        sides = [
            (logs[a:b], logs[b:c]) for a, b, c in zip(edges, edges[1:], edges[2:], strict=False)
        ]
        doubtful = [i for i, pair in enumerate(sides) if not _differ(*pair, threshold, alarms)]
        if not doubtful:
            ratios = (math.exp(np.median(after) - np.median(before)) for before, after in sides)
            return dict(zip(edges[1:-1], ratios, strict=True))
        del edges[1 + min(doubtful, key=lambda i: _gain(*sides[i]))]
    return {}


def _proposed(logs: _Array) -> list[int]:
    """The edges of the levels, from 0 to the length. A running median hides lone outliers."""
    padded = np.concatenate([logs[2:3], logs, logs[-3:-2]])
    smooth = np.median([padded[:-2], logs, padded[2:]], axis=0)
    noise = np.median(np.abs(np.diff(logs))) / _MAD_OF_STEPS
    least, edges = 2 * noise**2 * math.log(len(logs)) + 1e-12, [0, len(logs)]
    while len(edges) < _MOST_PLACES:
        gain, place = max(_best_split(smooth, *ends) for ends in itertools.pairwise(edges))
        if gain <= least:
            break
        edges = sorted([*edges, place])
    return edges


def _best_split(values: _Array, start: int, end: int) -> tuple[float, int]:
    """By how much one more level lowers the sum of squares at most, and where it would start."""
    if (count := end - start) < 2 * SHORTEST:
        return 0, start
    sizes = np.arange(SHORTEST, count - SHORTEST + 1)
    sums = np.cumsum(values[start:end] - values[start:end].mean())[sizes - 1]
    gains = sums**2 * count / (sizes * (count - sizes))
    return float(gains.max()), start + int(sizes[gains.argmax()])


def _gain(before: _Array, after: _Array) -> float:
    return float((np.median(after) - np.median(before)) ** 2 / (1 / len(before) + 1 / len(after)))


def _differ(before: _Array, after: _Array, threshold: float, alarms: float) -> bool:
    if abs(np.median(after) - np.median(before)) <= math.log1p(threshold):
        return False
    m, n = len(before), len(after)
    ordered = np.sort(before)
    wins = (ordered.searchsorted(after, "left") + ordered.searchsorted(after, "right")).sum() / 2
    ranked = abs(wins - m * n / 2) / math.sqrt(m * n * (m + n + 1) / 12)  # Mann and Whitney
    middle, sign = (np.median(before) + np.median(after)) / 2, 1 if 2 * wins > m * n else -1
    strays = (sign * (before - middle) > 0).sum() + (sign * (after - middle) < 0).sum()

    # One run that was very slow must not hide the change.
    before, after = (_winsorized(each) for each in (before, after))
    rest = np.concatenate([before - before.mean(), after - after.mean()])
    if not (squares := float(rest @ rest)) > 1e-20:
        return True
    # A machine stays slow for several runs, and those count for less than independent ones.
    memory = min(max(float(rest[1:] @ rest[:-1]) / squares, 0), 0.99)
    inflation = math.sqrt((1 + memory) / (1 - memory))
    error = math.sqrt(squares / (m + n - 2) * (1 / m + 1 / n)) * inflation
    if abs(after.mean() - before.mean()) <= student(1 - alarms, m + n - 2) * error:
        return False
    apart = strays <= (min(m, n) >= _HOLDS_AN_OUTLIER)
    return bool(apart or ranked / inflation > -NormalDist().inv_cdf(alarms / 2))


def _winsorized(values: _Array) -> _Array:
    """One in ten, at each end, is moved to the nearest of the others."""
    ordered, cut = np.sort(values), max(len(values) // 10, int(len(values) >= _HOLDS_AN_OUTLIER))
    return np.clip(values, ordered[cut], ordered[-1 - cut])
