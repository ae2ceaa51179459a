"""Axes and conditions. A space can count, iterate, sample and give neighbours without a list."""

import math
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

Key = tuple[int, ...]
"""A point, as the index of its value on each axis."""
Keys = NDArray[np.intp]
"""An array with one key in each row."""
Settings = dict[str, Any]

_REPAIRED_AT_ONCE = 40
_POWERS_SHARE = 1 / 3
"""Powers of two often suit the hardware, so where they are rare they get this share of draws."""
_WHOLE_AXIS = 32
"""On a longer axis, the neighbours of a value are a selection of the others."""


@dataclass(frozen=True)
class Condition:
    names: Collection[str]
    """The axes that it reads. The fewer they are, the sooner a space finds allowed points."""
    holds: Callable[[Settings], object]


def is_number(value: object) -> bool:
    return isinstance(value, Real) and -1e300 < cast(float, value) < 1e300


def _is_power_of_two(value: object) -> bool:
    return is_number(value) and math.frexp(cast(float, value))[0] == 0.5


class Space:
    """The union of some blocks, each of which is the product of its axes' values.

    An axis that a block lacks, such as another variant's tunable, has the value None there.
    Conditions are tested in order, so an earlier one can guard a later one.
    """

    def __init__(
        self,
        blocks: Sequence[Mapping[str, Sequence[Hashable]]],
        conditions: Sequence[Condition] = (),
    ) -> None:
        blocks = [block for block in blocks if all(map(len, block.values()))]
        self.axes: dict[str, list[Any]] = {}
        """All values of each axis. Numbers are in rising order, and come before the others."""
        for name in dict.fromkeys(name for block in blocks for name in block):
            values: dict[Any, None] = {v: None for b in blocks for v in b.get(name, [None])}
            self.axes[name] = sorted(values, key=lambda v: v if is_number(v) else math.inf)
        self._indices = {n: {v: i for i, v in enumerate(own)} for n, own in self.axes.items()}
        self._blocks = [
            [
                np.unique([at[v] for v in block.get(name, [None])])
                for name, at in self._indices.items()
            ]
            for block in blocks
        ]
        self._members = [[set(own.tolist()) for own in block] for block in self._blocks]
        self._is_power = [np.array([*map(_is_power_of_two, own)]) for own in self.axes.values()]
        self._values = [np.fromiter(own, object, len(own)) for own in self.axes.values()]
        self._conditions = conditions
        self._reads = np.array([[n in c.names for n in self.axes] for c in conditions], dtype=bool)

    @property
    def size(self) -> int:
        """The number of points before the conditions."""
        return sum(math.prod(map(len, block)) for block in self._blocks)

    def settings(self, key: Key) -> Settings:
        return {name: own[i] for (name, own), i in zip(self.axes.items(), key, strict=True)}

    def key(self, settings: Mapping[str, Any]) -> Key | None:
        """The key of a point, or None if this space does not allow the point."""
        key = tuple(at.get(settings.get(name), -1) for name, at in self._indices.items())
        return key if self._blocks_of(key) and self.allowed(self._rows([key])) else None

    def allowed(self, keys: Keys) -> list[Key]:
        return list(map(tuple, keys[self._broken(keys) < 0].tolist()))

    def walk(self, most_tests: int) -> Iterator[Key]:
        """The allowed points in order, until the conditions have been tested `most_tests` times.

        A condition is tested as soon as its axes have values, which cuts off whole branches.
        """
        last_read = [int(np.flatnonzero(reads).max(initial=0)) for reads in self._reads]
        depths = np.maximum.accumulate(last_read or [0])
        due = [
            [c.holds for c, at in zip(self._conditions, depths, strict=False) if at == depth]
            for depth in range(len(self.axes))
        ]
        axes = list(self.axes.items())
        for block in self._blocks:
            pending: list[tuple[Key, Settings]] = [((), {})]
            while pending and most_tests > 0:
                key, settings = pending.pop()
                if (depth := len(key)) == len(axes):
                    yield key
                    continue
                name, values = axes[depth]
                most_tests -= len(block[depth])
                for index in block[depth][::-1].tolist():
                    longer = settings | {name: values[index]}
                    if all(holds(longer) for holds in due[depth]):
                        pending.append(((*key, index), longer))

    def sample(self, rng: np.random.Generator, tries: int) -> list[Key]:
        """Up to `tries` random points, from all blocks in equal shares."""
        share = -(-tries // max(1, len(self._blocks)))
        found = [k for b in self._blocks for k in self._sample(b, rng, share)]
        return [found[index] for index in rng.permutation(len(found))]

    def neighbours(self, key: Key, rng: np.random.Generator) -> list[Key]:
        """The points that differ in one axis, and the nearest point of each other block."""
        found = []
        for block in self._blocks_of(key):
            for axis, own in enumerate(block):
                if len(own) > _WHOLE_AXIS:
                    steps = 2 ** np.arange(int(math.log2(len(own))))
                    near = np.searchsorted(own, key[axis]) + np.r_[steps, -steps]
                    powers, others = own[self._is_power[axis][own]], rng.choice(own, 12)
                    own = np.r_[own.take(near, mode="clip"), powers, others]
                found += [(*key[:axis], index, *key[axis + 1 :]) for index in own.tolist()]
        for block in self._blocks if len(self._blocks) > 1 else ():
            pairs = zip(key, block, strict=True)
            found.append(tuple(i if i in own else int(rng.choice(own)) for i, own in pairs))
        return self.allowed(self._rows([each for each in dict.fromkeys(found) if each != key]))

    def near(self, key: Key, rng: np.random.Generator, tries: int, changes: float) -> list[Key]:
        """Up to `tries` points in which about `changes` axes differ, mostly by small steps."""
        block = self._blocks_of(key)[0]
        sizes = np.array([len(own) for own in block])
        start = np.array([np.searchsorted(own, i) for own, i in zip(block, key, strict=True)])
        shape = tries, len(key)
        rows, axes = np.nonzero(rng.random(shape) * np.count_nonzero(sizes > 1) < changes)
        steps = (sizes[axes] ** rng.random(len(axes)) ** 2).astype(int)
        steps *= rng.choice([-1, 1], len(axes))
        is_outside = (start[axes] + steps < 0) | (start[axes] + steps >= sizes[axes])
        moved = np.tile(start, (tries, 1))
        moved[rows, axes] += np.where(is_outside, -steps, steps)
        columns = [own.take(at, mode="clip") for own, at in zip(block, moved.T, strict=True)]
        return self.allowed(np.column_stack(columns)[(moved != start).any(axis=1)])

    def _rows(self, keys: Sequence[Key]) -> Keys:
        return np.array(keys, dtype=np.intp).reshape(len(keys), len(self.axes))

    def _blocks_of(self, key: Key) -> list[list[Keys]]:
        pairs = zip(self._blocks, self._members, strict=True)
        return [block for block, sets in pairs if all(map(set.__contains__, sets, key))]

    def _draw(self, block: list[Keys], rng: np.random.Generator, count: int) -> Keys:
        columns = []
        for own, is_power in zip(block, self._is_power, strict=True):
            columns.append(column := own[rng.integers(len(own), size=count)])
            if 1 < len(powers := own[is_power[own]]) < _POWERS_SHARE * len(own):
                rows = np.flatnonzero(rng.random(count) < _POWERS_SHARE)
                column[rows] = powers[rng.integers(len(powers), size=len(rows))]
        return np.column_stack(columns)

    def _sample(self, block: list[Keys], rng: np.random.Generator, tries: int) -> list[Key]:
        """Draws again only the axes of the condition that a point breaks (Moser and Tardos, 2010).

        Ten conditions that each allow a tenth then cost about 100 tries, and not 10^10.
        """
        count = min(tries, _REPAIRED_AT_ONCE) if len(self._conditions) > 1 else tries
        # The last row is for the points that break no condition, which start afresh.
        redrawn = np.vstack([*self._reads, np.ones(len(block), dtype=bool)])
        keys, broken = np.zeros((count, len(block)), dtype=np.intp), np.full(count, -1)
        found: list[Key] = []
        for drawn in np.split(self._draw(block, rng, tries - tries % count), tries // count):
            keys = np.where(redrawn[broken], drawn, keys)
            broken = self._broken(keys)
            found += map(tuple, keys[broken < 0].tolist())
        return found

    def _broken(self, keys: Keys) -> Keys:
        """For each key, the index of the first condition that it breaks, or else -1."""
        broken = np.full(len(keys), -1)
        for number, condition in enumerate(self._conditions):
            rows, read = np.flatnonzero(broken < 0), np.flatnonzero(self._reads[number])
            names = [name for name in self.axes if name in condition.names]
            columns = [self._values[axis][keys[rows, axis]].tolist() for axis in read]
            values = zip(*columns, strict=True) if columns else [()] * len(rows)
            fails = [not condition.holds(dict(zip(names, row, strict=False))) for row in values]
            broken[rows[np.array(fails, dtype=bool)]] = number
        return broken
