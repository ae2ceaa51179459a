"""One point of a sweep."""

import itertools
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from rooflab.core.columns import PREFIX
from rooflab.core.names import AXES, REVISION
from rooflab.core.types import TYPES

Value = int | float | str
Scope = Mapping[str, Value]


@dataclass(frozen=True)
class Point:
    """A value for every axis. Points are hashable, and equal points are the same point.

    A Python variant has no `compiler` and no `flags`.

    An imported point has "" for a `variant`, `precision` or `cache` that its file does not name.
    """

    kernel: str
    variant: str
    precision: str
    threads: int
    ranks: int
    compiler: str | None
    flags: str | None
    cache: str
    parameters: dict[str, Value]
    tunables: dict[str, Value]
    revision: str | None = None

    def __hash__(self) -> int:
        return hash(self._key)

    @cached_property
    def _key(self) -> frozenset[object]:
        """A frozenset remembers its hash, and computes it again after it has been pickled."""
        built_with = self.precision, self.compiler, self.flags, self.revision
        rest = self.kernel, self.variant, built_with, self.threads, self.ranks
        return frozenset((rest, *self.parameters.items(), *self.tunables.items()))

    @cached_property
    def coordinates(self) -> dict[str, Value]:
        """The value of every axis that this point has. The dict is shared, so do not change it."""
        built_in = {axis: value for axis in AXES if (value := getattr(self, axis)) is not None}
        own = self.parameters | self.tunables
        if self.revision is not None:
            built_in[PREFIX * (REVISION in own) + REVISION] = self.revision
        return built_in | own

    @property
    def problem(self) -> tuple[object, ...]:
        """A key that is equal for points with the same problem and resources, in any precision."""
        return (self.kernel, tuple(self.parameters.items()), self.threads, self.ranks, self.cache)

    @cached_property
    def contest(self) -> tuple[object, ...]:
        """A key that is equal for the points that are ranked against each other."""
        return (*self.problem, self.precision)

    @property
    def cpus(self) -> int:
        """How many CPUs the point uses. It is compared with the roof for that many."""
        return self.threads * self.ranks

    def untuned(self) -> "Point":
        """The point without its tunables, compiler and flags."""
        return replace(self, compiler=None, flags=None, tunables={})

    def scope(self, machine: Scope) -> dict[str, Value]:
        """What a kernel's expressions may use at this point."""
        context = {"threads": self.threads, "ranks": self.ranks}
        if self.precision in TYPES:
            context["itemsize"] = TYPES[self.precision].itemsize
        return {**machine, **context, **self.parameters}


def varying_axes(points: list[Point]) -> list[str]:
    """The axes on which these points differ. A point that lacks an axis is ignored for it."""
    pairs = dict.fromkeys(itertools.chain.from_iterable(p.coordinates.items() for p in points))
    return [axis for axis, values in Counter(axis for axis, _ in pairs).items() if values > 1]


def namer(points: list[Point], axes: list[str] | None = None) -> Callable[[Point], str]:
    """Names a point among `points`, by default by all that varies: `tiled fp32 n=512 TILE=32`."""
    chosen = varying_axes(points) if axes is None else axes
    flag_sets = [flags.split() for flags in {point.flags for point in points} if flags is not None]
    alike = (len(set(words)) == 1 for words in zip(*flag_sets, strict=False))
    shared = len(list(itertools.takewhile(bool, alike)))
    bare = ("kernel", "variant", "precision", "compiler", "flags", "cache")

    def name(point: Point) -> str:
        at = {**point.coordinates}
        if point.flags is not None:
            at["flags"] = " ".join(point.flags.split()[shared:])
        words = (str(at[a]) if a in bare else f"{a}={at[a]}" for a in chosen if a in at)
        return " ".join(filter(None, words)) or point.variant or point.kernel

    return name
