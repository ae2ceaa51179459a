"""Count by Callgrind, where binary translation is not possible, as on Arm."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from rooflab.collectors.callgrind import Dump
from rooflab.collectors.operations import Executions
from rooflab.collectors.subject import Subject
from rooflab.collectors.traffic import Traffic
from rooflab.toolchain.code_map import Place, Site
from rooflab.toolchain.instruction import Instruction

TOOL = "Callgrind"
_TINY = 128
"""The size of a first-level cache so small that nearly every access passes it. Callgrind counts
write-backs only for its last level, so L1 is simulated as the last level behind this one."""
_WHOLLY_EMULATED = ("SSE2", "AVX", "AVX2")


def has_all_instructions(subject: Subject) -> bool:
    """Whether Valgrind has this CPU's vector instructions.

    If not, libraries choose other code under it than when they are timed.
    """
    return subject.machine.vector_extension in _WHOLLY_EMULATED


def executions(dump: Dump, read: Callable[[Site], Instruction | None]) -> Executions:
    counts = dump.executions
    instructions = {site: instruction for site in counts if (instruction := read(site))}
    return Executions(instructions, counts, dump.repeats)


def traffic(simulation: Callable[[int, int], Dump], caches: dict[str, int]) -> Traffic[Site]:
    """Each cache is simulated in turn. A write-back counts for the code that evicts the line."""
    found = Traffic[Site]([*list(caches)[1:], "DRAM"])
    for cache, row in zip(caches, np.eye(len(caches)), strict=True):
        for site, amount in simulation(*_sizes(caches, cache)).bytes_beyond.items():
            found.add(site, amount * row[np.newaxis])
    return found


def misses(subject: Subject, caches: dict[str, int]) -> tuple[Counter[Place], Counter[Place]]:
    """The data misses in the first level and in the last."""
    program = subject.emulated[0].program
    dump = subject.simulation(*_sizes(caches, list(caches)[-1]))
    first, last = dump.total("D1mr", "D1mw"), dump.total("DLmr", "DLmw")
    return program.by_place(first), program.by_place(last)


def _sizes(caches: dict[str, int], cache: str) -> tuple[int, int]:
    return _TINY if cache == "L1" else caches["L1"], caches[cache]
