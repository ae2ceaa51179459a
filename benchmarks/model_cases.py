"""For models.py: made-up functions. A case is what a modeller is given, and the true values at the
points that it must predict."""

import itertools
from dataclasses import dataclass

import numpy as np

AXES = ((4, 8, 16, 32, 64), (10, 20, 40, 80, 160))
REACH, REPETITIONS = 4, 5
# Extra-P's default search space: powers, by the highest power of the logarithm beside them.
_POWERS = {
    2: (0, 1 / 4, 1 / 3, 1 / 2, 2 / 3, 3 / 4, 1, 3 / 2, 2, 5 / 2),
    1: (5 / 4, 4 / 3, 3),
    0: (4 / 5, 5 / 3, 7 / 4, 9 / 4, 7 / 3, 8 / 3, 11 / 4),
}
_FACTORS = sorted((i, j) for top, row in _POWERS.items() for i in row for j in range(top + 1))
# The terms of a function, and the parameters that are multiplied in each.
_SHAPES = {1: [[[0]]], 2: [[[0, 1]], [[0], [1]], [[0], [0, 1]], [[1], [0, 1]]]}


@dataclass(frozen=True)
class Case:
    known: dict
    truth: dict


def in_normal_form(rng, points):
    lead = [_FACTORS[k] for k in rng.integers(len(_FACTORS), size=points.shape[1])]
    factors = [x**i * np.log2(x) ** j for x, (i, j) in zip(points.T, lead, strict=True)]
    return _combined(rng, np.array(factors))


def outside_normal_form(rng, points):
    """Each factor is a power with a wobble, a cost that steps up smoothly, or x / log x."""
    factors = []
    for x in points.T:
        power, middle = rng.uniform(0.3, 2.5), x.min() * 2 ** rng.uniform(1, 5)
        kinds = (
            x**power * (1 + 0.15 * np.sin(np.log2(x) * rng.uniform(1, 2) + rng.uniform(0, 6))),
            x**power * (1 + rng.uniform(0.3, 2) / (1 + (middle / x) ** 2)),
            x ** (power + 0.5) / np.log2(x),
        )
        factors.append(kinds[rng.integers(len(kinds))])
    return _combined(rng, np.array(factors))


def _combined(rng, factors):
    values, shapes = rng.uniform(0.001, 1000), _SHAPES[len(factors)]
    for term in shapes[rng.integers(len(shapes))]:
        values = values + rng.uniform(0.001, 1000) * factors[term].prod(axis=0)
    return values


def made_up(family, parameters, noise, count, seed, repetitions=REPETITIONS):
    """`noise` is uniform: 0.1 is ±10%. The target lies 4 times as far out in every parameter."""
    grid = list(itertools.product(*AXES[:parameters]))
    target = tuple(REACH * axis[-1] for axis in AXES[:parameters])
    functions, jitter = (np.random.default_rng([seed, k]) for k in range(2))
    cases = []
    for _ in range(count):
        values = family(functions, np.array([*grid, target], dtype=float))
        runs = values[:-1, None] * (1 + jitter.uniform(-noise, noise, (len(grid), repetitions)))
        cases.append(Case(dict(zip(grid, runs.tolist(), strict=True)), {target: values[-1]}))
    return cases
