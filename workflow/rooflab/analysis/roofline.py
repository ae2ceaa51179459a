"""The roofline model (Williams, Waterman and Patterson, 2009): what a point could reach."""

import math
from dataclasses import dataclass

from rooflab.machine.roof import PATTERNS, Level, Roof
from rooflab.spec.layout import Work

ABOVE_ROOF = 1.05
"""Noise cannot explain a share of the roof that is larger than this."""
INTEGER_PEAK = "int32"
"""The peak for the operations of a kernel that has no FLOPs."""


@dataclass(frozen=True, slots=True)
class RoofPosition:
    """Where a point stands under its roof."""

    bound: str
    fraction: float
    attainable: float | None
    peak: str | None
    holder: str
    """The memory level that holds the working set."""
    level: str
    """The first level, from the holder outwards, whose bandwidth is known."""
    pattern: str | None
    pattern_fraction: float | None

    @property
    def lacks_bandwidth(self) -> bool:
        """The roof is that of a slower level than the one with the data, so it is no limit."""
        return self.holder != self.level and self.bound != "compute"


def attainable(peak: float, bandwidth: float, intensity: float) -> float:
    return min(peak, bandwidth * intensity)


def ridge(peak: float, bandwidth: float) -> float:
    """The least intensity that can reach the peak."""
    return peak / bandwidth


def judge(
    roof: Roof, work: Work, seconds: float, peaks: tuple[str, ...], cold: bool = False
) -> RoofPosition | None:
    """Returns None if the work is not known, or the roof has no peak for its precision.

    A working set of unknown size is taken to lie in main memory.
    """
    if work.bytes is None:
        return None
    known = [name for name in peaks if name in roof.peaks]
    peak = max(known, key=roof.peaks.__getitem__, default=None)
    if (work.flops and peak is None) or not (work.flops or work.bytes):
        return None
    beyond = _holding_and_beyond(roof, work.working_set or 0, cold or work.working_set is None)
    level = next(each for each in (*beyond, *reversed(roof.levels)) if each.bandwidth)
    if work.working_set and not cold:
        level = roof.near(work.working_set, level.name)
    assert level.bandwidth is not None

    bound, fraction, limit = level.name, work.bytes / seconds / level.bandwidth, None
    of_integer_peak = (work.ops or 0) / seconds / roof.peaks.get(INTEGER_PEAK, math.inf)
    if work.flops and peak:
        intensity = work.flops / work.bytes if work.bytes else math.inf
        limit = attainable(roof.peaks[peak], level.bandwidth, intensity)
        fraction = work.flops / seconds / limit
        if intensity >= ridge(roof.peaks[peak], level.bandwidth):
            bound = "compute"
    elif fraction < of_integer_peak <= ABOVE_ROOF:
        # Integers narrower than 32 bits can pass that peak, which is then no roof for them.
        bound, fraction = "compute", of_integer_peak
    pattern = nearest_pattern(work) if level.patterns and work.bytes else None
    of_pattern = work.bytes / seconds / level.patterns[pattern] if pattern else None
    return RoofPosition(
        bound, fraction, limit, peak, beyond[0].name, level.name, pattern, of_pattern
    )


def nearest_pattern(work: Work) -> str | None:
    amounts = (work.read, work.written, work.updated)
    if not sum(amounts):
        return None
    mix = [amount / sum(amounts) for amount in amounts]
    return min(PATTERNS, key=lambda name: math.dist(PATTERNS[name], mix))


def _holding_and_beyond(roof: Roof, working_set: float, cold: bool) -> tuple[Level, ...]:
    """A cache of unknown size is skipped. Main memory of unknown size holds any working set."""
    for index, level in enumerate(roof.levels):
        is_cache = level.name.startswith("L")
        if is_cache and (cold or level.capacity is None):
            continue
        if level.capacity is None or working_set <= level.capacity:
            return roof.levels[index:]
    return roof.levels[-1:]


def across_nodes(roof: Roof, cores: int, nodes: int) -> Roof:
    """Scales one node's roof to the nodes that the ranks use. Ranks fill one node after another,
    and the last node counts as if it were full."""
    return roof if nodes == 1 else roof.times(min(nodes, math.ceil(roof.threads / cores)))
