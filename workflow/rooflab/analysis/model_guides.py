"""What a model of time can know beside the times: the counted work, and the machine's caches."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from statistics import median

import numpy as np

from rooflab.core.regions import At, can_be_modelled
from rooflab.machine.roof import Level, Roof
from rooflab.modeling.observations import Repetitions
from rooflab.modeling.series import Cliff, Guide

_PLATEAU = 1.25
"""Bandwidths within this factor of a level's own count as that level's."""
_OVERFLOWN = 4
"""A working set this many times a cache's size is taken to have left that cache."""
_ONE_PASS = 3
"""Traffic up to this many times the declared bytes is one pass over the arrays."""
_REUSED_SHARE = 0.5
"""Code that passes over its data many times is taken to reuse this share of its working set."""
_OVERLAP = 2.5
"""Computing and moving data overlap in part: the powers of their times add up. With 1 they would
not overlap at all, and with a large power only the longer one would count."""
_LEAST_FACTOR = 1.05


@dataclass(frozen=True)
class RegionWork:
    """What a region asks of the machine at one point. Any part may be missing."""

    counts: Mapping[str, float | None]
    """Measures of its work by name, the most trusted first."""
    working_set: float | None = None
    bytes: float | None = None
    """The declared bytes, which one pass over its arrays moves."""
    pattern: str | None = None
    traffic: Mapping[str, float | None] = field(default_factory=dict)
    """The counted bytes that each level serves."""
    roof: Roof | None = None


def guide_of(demands: Mapping[At, RegionWork], times: Repetitions) -> Guide:
    """Uses only the points that have times."""
    demands = {at: demand for at, demand in demands.items() if at in times}
    for name in dict.fromkeys(name for each in demands.values() for name in each.counts):
        work = {at: count for at, each in demands.items() if (count := each.counts.get(name))}
        if can_be_modelled(work):
            sizes = {at: each.working_set for at, each in demands.items() if each.working_set}
            return _with_caches(Guide(work, name, sizes), demands, times)
    return Guide()


def _with_caches(guide: Guide, demands: Mapping[At, RegionWork], times: Repetitions) -> Guide:
    at = max(demands, key=lambda at: demands[at].working_set or 0)
    largest, roof = demands[at], demands[at].roof
    # With the number of threads the caches change too, and one cliff would not describe that.
    if not (roof and largest.working_set) or any(each.roof != roof for each in demands.values()):
        return guide
    levels = [level for level in roof.levels if level.bandwidth]
    now, (size, traffic) = median(times[at]), _counted(demands, guide.work, at)
    return replace(
        guide,
        cliffs=tuple(_cliffs(largest, size, traffic, levels, now)),
        risks=tuple(_outgrown_blocks(largest.working_set, size, traffic, levels, now)),
    )


def _cliffs(
    largest: RegionWork, size: float, traffic: Mapping[str, float], levels: list[Level], now: float
) -> Iterator[Cliff]:
    """The rises in time that begin, or go on, past the largest working set that was measured."""
    roof = largest.roof
    assert roof and largest.working_set
    moved, pattern, reused = largest.bytes or 0, largest.pattern, 1.0
    counted = _missed_traffic(size, traffic, levels)
    if counted > _ONE_PASS * moved:
        moved, pattern, reused = counted, "load", _REUSED_SHARE if moved else 1.0
    ramps = [
        (inner, outer, start / reused, end / reused)
        for inner, outer in itertools.pairwise(levels)
        if inner.capacity
        for start, end in [_ramp(roof, inner, outer)]
    ]
    if not (moved and ramps):
        return

    def moving(level: Level) -> float:
        return _seconds(moved, level, pattern)

    sizes = [math.log(size) for ramp in ramps for size in ramp[2:]]
    seconds = [moving(level) for ramp in ramps for level in ramp[:2]]
    moving_now = float(np.interp(math.log(largest.working_set), sizes, seconds))
    computing = max(now**_OVERLAP - moving_now**_OVERLAP, 0)
    for inner, outer, start, end in ramps:
        then = (computing + moving(outer) ** _OVERLAP) ** (1 / _OVERLAP)
        if end > _PLATEAU * largest.working_set and then > _LEAST_FACTOR * now > 0:
            yield Cliff(inner.name, max(start, largest.working_set), end, then / now)
            now = then


def _outgrown_blocks(
    start: float, size: float, traffic: Mapping[str, float], levels: list[Level], now: float
) -> Iterator[Cliff]:
    """Code can reuse a block of its data in a cache that the whole working set has left.

    The block may grow with the problem, as some rows of a matrix do, and leave that cache at any
    size. The counts do not tell it from a block of a fixed size, which never leaves.
    """
    for inner, outer in itertools.pairwise(levels[1:]):
        if inner.capacity and size >= _OVERFLOWN * inner.capacity:
            reused = max(traffic.get(inner.name, 0) - traffic.get(outer.name, 0), 0)
            here, there = (_seconds(reused, level, "load") ** _OVERLAP for level in (inner, outer))
            then = (max(now**_OVERLAP - here, 0) + there) ** (1 / _OVERLAP)
            if then > _LEAST_FACTOR * now > 0:
                yield Cliff(inner.name, start, _OVERFLOWN * start, then / now)


def _seconds(moved: float, level: Level, pattern: str | None) -> float:
    return moved / (level.patterns.get(pattern or "") or level.bandwidth or math.inf)


def _counted(
    demands: Mapping[At, RegionWork], work: Mapping[At, float], largest: At
) -> tuple[float, dict[str, float]]:
    """The working set of the largest counted point, and its traffic scaled to `largest`."""
    counted = [at for at in work if any(demands[at].traffic.values()) and demands[at].working_set]
    if not counted:
        return 0, {}
    at = max(counted, key=work.__getitem__)
    scale = work.get(largest, work[at]) / work[at]
    traffic = {name: scale * moved for name, moved in demands[at].traffic.items() if moved}
    return demands[at].working_set or 0, traffic


def _missed_traffic(size: float, traffic: Mapping[str, float], levels: list[Level]) -> float:
    """The bytes that miss the last cache that a working set of this size has left.

    Code that does not reuse its data within that cache will not do so in the next one either.
    """
    found = 0.0
    for inner, outer in itertools.pairwise(levels):
        if inner.capacity and size >= _OVERFLOWN * inner.capacity:
            found = traffic.get(outer.name) or found
    return found


def _ramp(roof: Roof, inner: Level, outer: Level) -> tuple[float, float]:
    """The working sets between which the bandwidth falls from one level's to the next one's.

    Where the probe has not measured that, they are half the cache's size and twice its size.
    """
    assert inner.capacity and inner.bandwidth and outer.bandwidth
    size, rates = inner.capacity, roof.by_size.items()
    held = (s for s, rate in rates if s <= size and _PLATEAU * rate >= inner.bandwidth)
    left = (s for s, rate in rates if s > size and rate <= _PLATEAU * outer.bandwidth)
    return max(held, default=size / 2), min(left, default=2 * size)
