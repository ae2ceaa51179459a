"""Which working sets to probe, and what their bandwidths say of the caches. It needs no clock."""

import itertools
import math
from collections.abc import Mapping

from rooflab.core.errors import RooflabError
from rooflab.core.units import show_bytes
from rooflab.machine.roof import mixed_rate, share_served
from rooflab.store.machine import Machine

_FACTOR = 2**0.5
_NOISE = 1.05
_SAME_LEVEL = 1.15
"""Two levels whose loads differ by less than this cannot be told apart by a sweep."""
_DRAM_BYTES, _DRAM_BYTES_A_THREAD = 2**27, 2**24
"""The smallest working set for DRAM. A virtual machine may report less L3 than it has."""
_DRAM_BYTES_WITHOUT_L3 = 2**29
"""Some Arm servers have a last-level cache of 100 MiB that Linux does not list."""


def level_sizes(machine: Machine, threads: int) -> dict[str, int]:
    """For each level, a working set that it holds and the level before it does not.

    Each lies at the fast end of its level, since a ceiling must not be too low. The threads get
    equal parts, so the core with the smallest caches decides.
    """
    first, second = (_smallest_share(machine, level, threads) for level in ("L1", "L2"))
    private, last = machine.capacity("L2", threads), machine.capacity("L3", threads)
    sizes = {"L1": threads * first * 2 // 3, "L2": threads * min(second // 2, 4 * first)}
    if last:
        sizes["L3"] = min(3 * private, private + last // 2)
    least = max(threads * _DRAM_BYTES_A_THREAD, _DRAM_BYTES if last else _DRAM_BYTES_WITHOUT_L3)
    sizes["DRAM"] = min(max(4 * last, 16 * private, least), machine.memory // 2)
    if sizes["DRAM"] < 2 * (private + last):
        whose = "its control group allows" if machine.is_memory_limited else "the machine has"
        raise RooflabError(
            f"the probe needs {show_bytes(4 * (private + last))} of memory to measure DRAM beyond "
            f"the caches, but {whose} only {show_bytes(machine.memory)}. Give it more memory, or "
            "declare the machine in hardware/ and set 'probe: false'."
        )
    return {level: size // 1024 * 1024 for level, size in sizes.items()}


def _smallest_share(machine: Machine, level: str, threads: int) -> int:
    """The bytes of a cache that a thread has for itself, where the most threads share one."""
    totals = [machine.capacity(level, count) for count in range(1, threads + 1)]
    sharers = {total: len(list(same)) for total, same in itertools.groupby(totals)}
    return min((b - a) // sharers[b] for a, b in itertools.pairwise([0, *sharers]))


def sweep_sizes(machine: Machine, threads: int) -> list[int]:
    """Each is about 1.4 times the last. The one nearest to a cache's size is moved onto it."""
    sizes = level_sizes(machine, threads)
    steps = math.ceil(math.log(sizes["DRAM"] / sizes["L1"], _FACTOR))
    found = {round(sizes["L1"] * _FACTOR**step / 1024) * 1024 for step in range(steps)}
    for level in machine.caches:
        edge = machine.capacity(level, threads)
        found = found - {min(found, key=lambda size: abs(math.log(size / edge)))} | {edge}
    return sorted(size for size in found | set(sizes.values()) if size <= sizes["DRAM"])


def read_sweep(
    machine: Machine, threads: int, loads: Mapping[int, float], ceilings: Mapping[str, float]
) -> tuple[dict[str, int], dict[int, float]]:
    """The working set that each cache holds, and the bandwidth ceiling at each size.

    `loads` is the bandwidth of plain loads at each size. Where it lies between those of two levels,
    it tells which share of the bytes the faster one serves. The same share mixes their ceilings.
    A cache holds a working set while it serves half of it, and never more than its own size.
    """
    sizes = level_sizes(machine, threads)
    # A disturbance only slows a run down, and a smaller working set is not slower than a larger.
    rates = {size: max(r for s, r in loads.items() if s >= size) for size in sorted(loads)}
    held, bandwidths = {}, {}
    for level, following in itertools.pairwise(sizes):
        fast, slow, hardware = (
            rates[sizes[level]],
            rates[sizes[following]],
            machine.capacity(level, threads),
        )
        shares = {
            size: _share(rate, fast, slow) if fast > _SAME_LEVEL * slow else size <= hardware
            for size, rate in rates.items()
            if sizes[level] <= size < sizes[following]
        }
        for size, share in shares.items():
            bandwidths[size] = mixed_rate(share, ceilings[level], ceilings[following])
        if machine.caches_assumed:
            held[level] = min(
                hardware, max((s for s in shares if shares[s] == 1), default=hardware)
            )
        elif level == "L3":  # Other virtual machines may take a part of it.
            held[level] = min([hardware, *(size for size in shares if shares[size] < 0.5)])
        else:
            held[level] = hardware
    return held, bandwidths | {sizes["DRAM"]: ceilings["DRAM"]}


def _share(rate: float, fast: float, slow: float) -> float:
    if rate * _NOISE >= fast or rate <= _NOISE * slow:
        return float(rate * _NOISE >= fast)
    return share_served(rate, fast, slow)
