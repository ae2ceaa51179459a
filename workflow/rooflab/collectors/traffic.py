"""The simulated caches, and the bytes that each level of memory serves."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from rooflab.machine.roof import declared_roof, probed_hardware
from rooflab.store.records import RunRecord

K = TypeVar("K", bound=Hashable)
Other = TypeVar("Other", bound=Hashable)

LINE = 64
_STUDENT = 3.182
"""The 97.5% quantile of Student's t for the four groups of sampled sets."""
_UNSEEN = 3
"""An event that a sample never saw is expected in it at most this often (the rule of three)."""
_ROUGH = 0.25
_SLIGHT = 0.02


def cache_sizes(
    run: RunRecord, threads: int, working_set: float, are_concurrent: bool = False
) -> dict[str, int]:
    """The cache sizes to simulate, from the machine that gives the point its roof.

    Threads that `are_concurrent` each have their own caches, and share the last level.

    Valgrind instead runs the threads in turn, each for a long time, through one set of caches. A
    thread sees only its own L1, L2 and L3, so those sizes are simulated. But the other threads
    would then evict its data between two calls. So if the working set fits in all the threads'
    caches of a level together, these are simulated as one cache.
    """
    hardware = probed_hardware(run.probe) if run.probe else run.declared

    def sizes_at(count: int) -> dict[str, int]:
        sizes = {name: run.machine.capacity(name, count) for name in run.machine.caches}
        if hardware and hardware.kind == "cpu":
            levels = declared_roof(hardware, min(count, run.machine.cores)).levels
            sizes |= {e.name: int(e.capacity) for e in levels if e.name[0] == "L" and e.capacity}
        return sizes

    own, together = sizes_at(1), sizes_at(threads)
    if are_concurrent:
        return {n: together[n] if n == max(own) else own[n] for n in sorted(own)}
    return {
        n: size if working_set <= size else min(size, own[n])
        for n, size in sorted(together.items())
    }


def geometry(size: int) -> tuple[int, int]:
    """The sets and the ways. The number of sets must be a power of two, so the ways are adjusted.

    Large caches are indexed by physical address, which spreads strides that would collide in the
    virtual addresses that the simulation sees. More ways make up for some of that.
    """
    least_ways = 8 if size <= 2**17 else 16
    lines = max(size // LINE, 2)
    sets = 1 << max((lines // least_ways).bit_length() - 1, 0)
    return sets, round(lines / sets)


@dataclass
class Traffic(Generic[K]):
    """Simulated bytes by instruction, by function, or by any other key."""

    levels: list[str]
    """The levels that serve the bytes, from L2 to DRAM."""
    share: float = 1
    """The share of the cache sets that were simulated."""
    moved: dict[K, NDArray[np.float64]] = field(default_factory=dict)
    """The bytes in the simulated sets, with a row for each group of sets and a column for each
    level."""
    overlooked: dict[K, float] = field(default_factory=dict)
    """The bytes from L2 of accesses whose stride keeps them out of the simulated sets."""

    def add(self, key: K, moved: NDArray[np.float64], overlooked: float = 0) -> None:
        self.moved[key] = self.moved.get(key, 0) + moved
        self.overlooked[key] = self.overlooked.get(key, 0) + overlooked

    def by(self, key_of: Callable[[K], Other]) -> "Traffic[Other]":
        found = Traffic[Other](self.levels, self.share)
        for key, moved in self.moved.items():
            found.add(key_of(key), moved, self.overlooked[key])
        return found

    def estimate(self, key: K) -> dict[str, float]:
        sums = self._rows(key).sum(axis=0) / self.share
        return dict(zip(self.levels, sums.tolist(), strict=True))

    def intervals(self, key: K) -> dict[str, tuple[float, float]]:
        """Each group of sets gives an estimate of its own, and their spread gives the interval."""
        if self.share == 1:
            return {}
        rows = self._rows(key) / self.share
        error = rows.std(axis=0, ddof=1) * np.sqrt(len(rows) * (1 - self.share))
        halves = np.maximum(_STUDENT * error, _UNSEEN * LINE / self.share).tolist()
        return {
            level: (max(value - half, 0), value + half)
            for (level, value), half in zip(self.estimate(key).items(), halves, strict=True)
        }

    def is_overlooked(self, key: K, accessed: float) -> bool:
        """Whether the simulated sets miss much of this key's traffic.

        `accessed` is the number of bytes that it loads and stores.
        """
        first = self.estimate(key)[self.levels[0]]
        return self.overlooked.get(key, 0) > max(_ROUGH * first, _SLIGHT * accessed)

    def is_too_rough(self, accessed: float) -> bool:
        """Whether all sets had better be simulated, as for a stride of a whole page."""
        total = self.by(lambda _: None)
        return total.is_overlooked(None, accessed) or any(
            high - low > max(high * 2 * _ROUGH, _SLIGHT * accessed)
            for low, high in total.intervals(None).values()
        )

    def _rows(self, key: K) -> NDArray[np.float64]:
        return self.moved.get(key, np.zeros((2, len(self.levels))))
