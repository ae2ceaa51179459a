"""The ceilings that a probed or a declared machine offers to a given number of threads."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

from rooflab.spec.objects import Hardware, MemoryLevel, ThreadFigures
from rooflab.store.gpu import Card
from rooflab.store.machine import Probe

_PRIVATE = ("L1", "L2")
_CPU_LEVELS = ("L1", "L2", "L3", "DRAM")
_ONE_PASS = 2.2
"""A pass moves at most twice its working set: each line is fetched and written back."""
# The shares of a pattern's arrays that it reads, writes, and updates in place.
PATTERNS = {
    "load": (1, 0, 0),
    "store": (0, 1, 0),
    "copy": (1 / 2, 1 / 2, 0),
    "triad": (2 / 3, 1 / 3, 0),
    "update": (0, 0, 1),
    "daxpy": (1 / 2, 0, 1 / 2),
}


@dataclass(frozen=True)
class Level:
    name: str
    capacity: float | None
    bandwidth: float | None
    patterns: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Roof:
    """The ceilings at one thread count. Levels run from the nearest to the farthest."""

    threads: int
    peaks: dict[str, float]
    levels: tuple[Level, ...]
    by_size: dict[int, float] = field(default_factory=dict)
    """The bandwidth ceiling from each size of working set up to the next."""
    vector_bits: int | None = None

    def near(self, working_set: float, name: str) -> Level:
        """The level that serves a working set, with the bandwidths measured near that size.

        A size on the slope between two levels gets a share of its bytes from each. The same shares
        give the bandwidths of its access patterns.
        """
        levels = [level for level in self.levels if level.bandwidth]
        index, own = next((i, level) for i, level in enumerate(levels) if level.name == name)
        assert own.bandwidth is not None
        if not self.by_size:
            return own
        bandwidth = _at_size(self.by_size, working_set)
        if is_faster := bandwidth > own.bandwidth:
            # Past a cache's size the time per byte rises steeply and then levels off, so a
            # straight line between two measured sizes is still an upper bound of the bandwidth.
            for low, high in itertools.pairwise(self.by_size):
                if low < working_set < high:
                    way = (working_set - low) / (high - low)
                    bandwidth = mixed_rate(way, self.by_size[high], bandwidth)
        other = levels[max(index - 1, 0) if is_faster else min(index + 1, len(levels) - 1)]
        share = share_served(bandwidth, other.bandwidth or 0, own.bandwidth)
        patterns = {
            pattern: mixed_rate(share, other.patterns.get(pattern, rate), rate)
            for pattern, rate in own.patterns.items()
        }
        return replace(own, bandwidth=bandwidth, patterns=patterns)

    def for_traffic(self, working_set: float, name: str, traffic: float) -> "Roof":
        """The roof for counted traffic, of which `traffic` comes from the level `name`.

        The sweep passes over its whole working set. A kernel that moves much more than that works
        on smaller parts, which may come at the level's full bandwidth.
        """
        near, is_one_pass = self.near(working_set, name), traffic <= _ONE_PASS * working_set
        levels = tuple(
            near
            if e.name == name and (is_one_pass or (near.bandwidth or 0) > (e.bandwidth or 0))
            else e
            for e in self.levels
        )
        return replace(self, levels=levels)

    def times(self, count: int) -> "Roof":
        """The roof of so many such machines together."""

        def scaled(figures: Mapping[str, float]) -> dict[str, float]:
            return {name: count * value for name, value in figures.items()}

        levels = tuple(
            Level(
                e.name,
                count * (e.capacity or 0) or None,
                count * (e.bandwidth or 0) or None,
                scaled(e.patterns),
            )
            for e in self.levels
        )
        by_size = {count * size: count * rate for size, rate in self.by_size.items()}
        return replace(self, peaks=scaled(self.peaks), levels=levels, by_size=by_size)


def mixed_rate(share: float, one: float, other: float) -> float:
    """The bandwidth when `share` of the bytes move at the rate `one`, and the rest at `other`."""
    return 1 / (share / one + (1 - share) / other) if 0 < share < 1 else one if share else other


def share_served(rate: float, one: float, other: float) -> float:
    """The inverse of `mixed_rate`: the share of the bytes that moved at the rate `one`."""
    return 0 if one == other else min(max((1 / rate - 1 / other) / (1 / one - 1 / other), 0), 1)


@lru_cache(maxsize=256)  # Every point of a projection asks for the same few roofs.
def declared_roof(hardware: Hardware, threads: int) -> Roof:
    """A GPU's figures hold for any number of threads. A CPU's follow `_at_threads`."""
    cores, is_cpu = hardware.cores, hardware.kind == "cpu"
    used = min(threads, cores) if is_cpu else cores
    private = _PRIVATE if is_cpu else ()
    totals = {
        name: replace(level, size=level.size * cores) if name in private and level.size else level
        for name, level in hardware.memory.items()
    }
    known = [(cores, ThreadFigures(hardware.peaks, totals, hardware.by_size))]
    known += hardware.by_threads.items()
    peaks = {
        name: _at_threads(
            {n: each.peaks[name] for n, each in known if name in each.peaks}, used, True
        )
        for name in hardware.peaks
    }
    levels = tuple(
        _level(
            name, [(n, e.memory[name]) for n, e in known if name in e.memory], used, name in private
        )
        for name in totals
    )
    curves = {count: each.by_size for count, each in known if each.by_size}
    return Roof(threads, peaks, levels, _curve(curves, used, cores), hardware.vector_bits)


def _at_threads(figures: Mapping[int, float], threads: int, is_per_core: bool = False) -> float:
    """A figure at any thread count, from those at some counts. It is 0 if there are none.

    Twelve threads reach at most twice what six do, and at most what sixteen do. The least of such
    limits is an upper bound, as a roof must be. Below the lowest count, what each core has for
    itself shrinks in proportion, and what the cores share does not.
    """
    if threads in figures or not figures:
        return figures.get(threads, 0)
    if is_per_core and threads < (lowest := min(figures)):
        return figures[lowest] * threads / lowest
    return min(math.ceil(threads / count) * figure for count, figure in figures.items())


def _level(
    name: str, known: list[tuple[int, MemoryLevel]], threads: int, is_private: bool
) -> Level:
    def figure(values: dict[int, float | None]) -> float:
        return _at_threads({n: value for n, value in values.items() if value}, threads, is_private)

    patterns = {p: figure({n: e.patterns[p] for n, e in known if e.patterns}) for p in PATTERNS}
    return Level(
        name,
        figure({count: each.size for count, each in known if each.size}) or None,
        figure({count: each.bandwidth for count, each in known if each.bandwidth}) or None,
        patterns if all(patterns.values()) else {},
    )


def _curve(curves: dict[int, dict[int, float]], threads: int, cores: int) -> dict[int, float]:
    """As `_at_threads`, where twice the threads are also given twice the working set."""
    if threads in curves:
        return curves[threads]
    if threads < min(curves, default=0) or cores not in curves:
        return {}
    copies = {count: math.ceil(threads / count) for count in curves}
    scaled = [
        {n * size: n * rate for size, rate in curves[count].items()} for count, n in copies.items()
    ]
    sizes = sorted({size for curve in scaled for size in curve})
    return {size: min(_at_size(curve, size) for curve in scaled) for size in sizes}


def _at_size(curve: Mapping[int, float], working_set: float) -> float:
    """The figure at the nearest size below, since a roof must not be too low."""
    return curve[max((size for size in curve if size <= working_set), default=min(curve))]


def measured_roof(probe: Probe, threads: int) -> Roof:
    return declared_roof(probed_hardware(probe), threads)


def probed_hardware(probe: Probe) -> Hardware:
    """The probe as a declared machine.

    Roofs are made from this, so its saved file gives the same.
    """
    machine = probe.machine
    reaches: dict[str, dict[int, int]] = {}
    for reach in probe.reaches:
        reaches.setdefault(reach.level, {})[reach.threads] = reach.bytes
    measured = {}
    for threads in sorted({ceiling.threads for ceiling in probe.ceilings}):
        own = {ceiling.name: ceiling for ceiling in probe.ceilings if ceiling.threads == threads}
        peaks = {name: each.best for name, each in own.items() if name.startswith(("fp", "int"))}
        memory = {
            name: MemoryLevel(
                reaches.get(name, {}).get(threads),
                own[name].best,
                {pattern: own[f"{name}_{pattern}"].typical for pattern in PATTERNS},
            )
            for name in _CPU_LEVELS
            if name in own
        }
        measured[threads] = ThreadFigures(peaks, memory, probe.by_size.get(threads, {}))
    whole = measured.pop(machine.cores)
    memory = dict(whole.memory)
    for name, sizes in reaches.items():
        # Where cores differ, a size that is inferred from other thread counts can be too large.
        exact = {
            n: machine.capacity(name, n)
            for n in range(1, machine.cores)
            if machine.capacities and n not in sizes
            if _at_threads(sizes, n) > machine.capacity(name, n)
        }
        if name in _PRIVATE:
            memory[name] = replace(memory[name], size=sizes[1])
            if sizes[1] * machine.cores != sizes[machine.cores]:
                exact[machine.cores] = sizes[machine.cores]
        for threads, size in exact.items():
            measured.setdefault(threads, ThreadFigures({}, {})).memory[name] = MemoryLevel(
                size, None
            )
    by_threads = dict(sorted(measured.items()))
    return Hardware(
        "local",
        "cpu",
        machine.cores,
        whole.peaks,
        memory,
        "",
        by_size=whole.by_size,
        by_threads=by_threads,
        vector_bits=probe.vector_bits,
    )


def measured_gpu_roof(card: Card, probe: Probe, declared: Hardware | None = None) -> Roof:
    """If `declared` describes this card, it adds the peaks that the probe cannot reach.

    Those are the precisions that are not probed, and the tensor cores, whose fastest instructions
    the probe does not use. L1 is emptied between launches, so it has no capacity.
    """
    best = {ceiling.name: ceiling.best for ceiling in probe.ceilings}
    capacities = {"L1": None, "L2": card.l2, "HBM": card.memory, "host": None}
    levels = tuple(Level(name, size, best[name]) for name, size in capacities.items())
    peaks = {name: peak for name, peak in best.items() if name.startswith("fp")}
    if (
        declared
        and (declared.kind, declared.cores) == ("gpu", card.multiprocessors)
        and declared.architecture in (None, card.architecture)
    ):
        for name, peak in declared.peaks.items():
            if name not in peaks or name.endswith("_tensor"):
                peaks[name] = max(peak, peaks.get(name, 0))
    return Roof(1, peaks, levels)
