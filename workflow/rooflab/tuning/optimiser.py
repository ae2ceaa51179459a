"""Bayesian optimisation: choose the next points to evaluate from the costs of those so far.

It never learns the budget, so a longer search begins with the points of a shorter one. Its effort
is limited by counts and not by a clock, so the same seed and costs give the same points.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
from scipy.special import ndtri

from rooflab.tuning.space import Key, Space
from rooflab.tuning.surrogate import Floats, Surrogate

_RANDOM_FIRST = 10
_MOST_FITTED = 240
"""The fit takes cubic time, so a long search fits only a selection of its points."""
_LEADERS = 4
"""Candidates are looked for around this many of the best points."""
_NEAR, _FAR = 500, 250
"""The most candidates around the best points, and from the rest of the space."""
_CLIMBS = 2
_TRIES = 400
_CHANGES = (2.5, 2.5, 3, 4, 4, 5, 7)
"""How many axes change in each attempt to find candidates. Strict conditions need them all."""
_RESERVE = 4000
_MOST_TESTS = 1_500_000
"""A space counts as exhausted if this many tests of its conditions find no new point."""


def normal_scores(costs: Floats) -> Floats:
    """Only the order of the costs is used, so their scale and outliers do not matter."""
    ordered = np.sort(costs)
    ranks = np.searchsorted(ordered, costs) + np.searchsorted(ordered, costs, side="right")
    return np.asarray(ndtri(ranks / (2 * len(costs))))


def no_point_found(size: int) -> str:
    if size <= _MOST_TESTS // 2:
        return "the search is empty: no point meets this condition."
    return (
        "the search is empty: no point meets this condition, among more than a million that were "
        "tested. Narrow the axes, or write it as simple conditions joined by 'and'."
    )


class Optimiser:
    def __init__(self, space: Space, seed: int) -> None:
        self.space = space
        self.costs: dict[Key, float] = {}
        """The cost of each point that was told, in order. A failure costs infinity."""
        self._rng, self._surrogate = np.random.default_rng(seed), Surrogate(space)
        self._reserve: dict[Key, None] = {}
        """Allowed points that have not been evaluated, in random order."""
        self._neighbours: dict[Key, list[Key]] = {}
        self._can_find_more = True

    def tell(self, key: Key, cost: float | None) -> None:
        self.costs[key] = math.inf if cost is None else cost
        self._reserve.pop(key, None)

    def ranked(self) -> list[Key]:
        """The points that did not fail, best first."""
        passed = (key for key, cost in self.costs.items() if cost < math.inf)
        return sorted(passed, key=self.costs.__getitem__)

    def ask(self, count: int = 1) -> list[Key]:
        """Up to `count` new points, and none once the space is exhausted."""
        self._fill_reserve()
        if len(self.costs) < _RANDOM_FIRST and self._reserve:
            return list(islice(self._reserve, count))
        ranked, reserve = self.ranked(), list(self._reserve)
        far = [reserve[index] for index in self._rng.permutation(len(reserve))[:_FAR]]
        if not (candidates := self._new([*self._around(ranked), *far])):
            return []
        self._fit()
        # The best of many axes at once is rarely among the candidates, but the model leads there.
        climbed = candidates
        for _ in range(_CLIMBS):
            (top,) = self._choose(climbed, 1)
            climbed = self._new([top, *self.space.neighbours(top, self._rng)[:_NEAR]])
            candidates = candidates + climbed
        return self._choose(climbed if count == 1 else self._new(candidates), count)

    def _new(self, keys: Iterable[Key]) -> list[Key]:
        return [key for key in dict.fromkeys(keys) if key not in self.costs]

    def _choose(self, keys: Sequence[Key], count: int) -> list[Key]:
        return [keys[row] for row in self._surrogate.most_promising(np.array(keys), count)]

    def _fit(self) -> None:
        keys, costs = list(self.costs), np.array(list(self.costs.values()))
        fitted = np.arange(len(keys))
        if len(keys) > _MOST_FITTED:  # The best, the latest, and an even selection of the others.
            order, third = np.argsort(costs, kind="stable"), _MOST_FITTED // 3
            spread = np.linspace(third, len(keys) - 1, third).astype(int)
            fitted = np.unique(np.r_[order[:third], order[spread], fitted[-third:]])
        self._surrogate.fit(np.array([keys[i] for i in fitted]), normal_scores(costs[fitted]))

    def _around(self, ranked: Sequence[Key]) -> list[Key]:
        """Candidates near the best points."""
        if not (leaders := ranked[:_LEADERS]):
            return []
        known, found = self._neighbours, []
        self._neighbours = {k: known.get(k) or self.space.neighbours(k, self._rng) for k in leaders}
        for attempt, changes in enumerate(_CHANGES):
            leader = leaders[(attempt % 2) * int(self._rng.integers(len(leaders)))]
            found += self._new(self.space.near(leader, self._rng, _TRIES, changes))[: _NEAR // 2]
            if attempt and len(found) >= _NEAR // 10:
                break
        else:  # They were hard to find, and are kept for later.
            self._reserve |= dict.fromkeys(found)
        return self._new(key for own in self._neighbours.values() for key in own)[:_NEAR] + found

    def _fill_reserve(self) -> None:
        """Keeps a reserve of allowed points.

        It walks the whole space only when sampling finds none.
        """
        if not self._can_find_more or len(self._reserve) >= _RESERVE:
            return
        size = self.space.size
        if size > _RESERVE:
            self._keep(self.space.sample(self._rng, _TRIES))
            wanted = _RANDOM_FIRST if not self.costs else 1
            for _ in range(min(size, _MOST_TESTS // 3) // _RESERVE):
                if len(self._reserve) >= wanted:
                    return
                self._keep(self.space.sample(self._rng, _RESERVE))
        if not self._reserve:
            new = (key for key in self.space.walk(_MOST_TESTS) if key not in self.costs)
            found = list(islice(new, _RESERVE + 1))
            self._can_find_more = len(found) > _RESERVE
            self._keep(found[index] for index in self._rng.permutation(len(found)))

    def _keep(self, keys: Iterable[Key]) -> None:
        self._reserve |= dict.fromkeys(self._new(keys))
