"""The plan and the logs of one run under the binary translator in `harness/translator`.

The layouts here are those of `translator.h`.
"""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rooflab.backends.environment import preloading
from rooflab.backends.runtime import SOURCES, Runtime
from rooflab.toolchain.binary import Binary
from rooflab.toolchain.compilers import compile_own
from rooflab.toolchain.instruction import MemoryOperand

GROUPS, MOST_LEVELS, MOST_ACCESSES = 4, 4, 1 << 18
PAGE_LINES = 64
_MOST_BLOCKS, _NO_REGISTER = 1 << 20, 255
_OPTIONS = """
    -O2 -fPIC -shared -nostdlib -ffreestanding -fno-stack-protector -fno-strict-aliasing
    -mgeneral-regs-only -Wl,-z,initfirst -Wl,-e,start_static
"""
_FAILURES = {
    1: "The system refused the memory or the files that counting needs. Each thread reserves "
    "256 MiB of address space, a part of it executable, and reads /proc/self/maps.",
    2: "It has an instruction that rooflab cannot translate, such as those of Intel APX.",
    3: "One of its threads runs more than a million different basic blocks, which is the limit.",
    4: "It spends its time in code that it can rewrite while it runs, as some JIT compilers do.",
    5: "It leaves a signal handler without returning from it, and counting stops there.",
}


def _record(**fields: object) -> np.dtype[np.void]:
    return np.dtype(list(fields.items()))


_PLAN = _record(
    **dict.fromkeys(("failure", "unended", "window", "has_window"), "u8"),
    **dict.fromkeys(("levels", "access_count"), "u8"),
    **dict.fromkeys(("sets", "ways"), ("u8", MOST_LEVELS)),
    group=("u1", PAGE_LINES),
)
_ACCESS = np.dtype("u8,i4,u2,u1,u1,u1,u1,u1,V5")
_TRAFFIC = _record(bytes=("u8", (GROUPS, MOST_LEVELS)), other_accesses="u8", other_misses="u8")
_LOG = _record(
    **dict.fromkeys(("pid", "block_count", "text_size", "file_count", "ran_in_window"), "u8"),
    unused=("u8", 507),
    files=("S1024", 4096),
    blocks=("u8,u4,u2,u2", _MOST_BLOCKS),
    text=("u1", 32 << 20),
    counts_before=("u8", _MOST_BLOCKS),
    counts=("u8", _MOST_BLOCKS),
    events=("u8", (_MOST_BLOCKS, 4)),
    traffic=(_TRAFFIC, MOST_ACCESSES),
)


class Block(NamedTuple):
    """Instructions that always run together. Blocks may overlap."""

    file: str
    """The file of the code. It is empty for code that the program generated."""
    offset: int
    code: bytes


class BlockCounts(NamedTuple):
    executions: int
    before: int
    """Its executions while a kernel's caches were warmed."""
    elements: int
    """Those that its last instruction went through, if that is a repeated one."""
    seen: int
    taken: int
    mispredicted: int
    """How many of the executions that the branch predictor has `seen` it mispredicted."""


class Access(NamedTuple):
    """A memory operand to simulate."""

    key: int
    operand: MemoryOperand
    is_counted: bool
    """If this is false, the access only warms the caches for a kernel's call."""


@dataclass(frozen=True)
class Simulation:
    caches: Sequence[tuple[int, int]]
    """The sets and ways of each level."""
    groups: Sequence[int]
    """For each line of a page: 0 if its sets are left out, and otherwise 1 to GROUPS."""
    accesses: Sequence[Access]
    """The accesses to simulate, in the order of their keys."""


def access_key(file: str, offset: int, instruction: bytes) -> int:
    """How `trace_accesses` in translate.c recognizes an instruction in another run."""
    key = 0
    for byte in os.fsencode(file) or instruction:
        key = (key + byte + 1) * 0x9E3779B97F4A7C15 % 2**64
    return (key + offset) % 2**64 if file else key


def library(runtime: Runtime) -> str:
    """It is built at its first use, since many workspaces never count."""
    path = runtime.folder / "translator.so"
    if not path.exists():
        sources = sorted(map(str, (SOURCES / "translator").glob("*.c")))
        with tempfile.TemporaryDirectory(dir=runtime.folder) as draft:
            compile_own([*_OPTIONS.split(), "-o", path.name, *sources], Path(draft))
            Path(draft, path.name).rename(path)
    return str(path)


class TranslatedRun:
    """A folder for one run. With `has_window`, only the call that the harness marks is counted."""

    def __init__(
        self, runtime: Runtime, has_window: bool, simulation: Simulation | None = None
    ) -> None:
        self._library, self._has_window = library(runtime), has_window
        self._folder = tempfile.TemporaryDirectory(prefix="count-", dir=runtime.folder)
        self._path = Path(self._folder.name, f"plan-{0:016}")
        self._path.with_name(f"loader-{0:016}").symlink_to(self._library)
        self._write_plan(simulation or Simulation((), [0] * PAGE_LINES, ()))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._folder.cleanup()

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        """What to add to the program's `env`."""
        return preloading(self._library, env) | {"ROOFLAB_TRANSLATOR": self._folder.name}

    @staticmethod
    def launcher(program: str) -> tuple[str, ...]:
        """The words to put before it. A static program needs a translated parent to load it."""
        return ("/bin/sh", "-c", 'exec "$0" "$@"') if Binary(program).is_static else ()

    def _write_plan(self, simulation: Simulation) -> None:
        plan, caches = np.zeros((), _PLAN), simulation.caches
        plan["has_window"], plan["levels"] = self._has_window, len(caches)
        plan["access_count"], plan["group"] = len(simulation.accesses), simulation.groups
        for level, (sets, ways) in enumerate(caches):
            plan["sets"][level], plan["ways"][level] = sets, ways
        with self._path.open("wb") as file:
            file.write(plan.tobytes())
            file.write(np.array(list(map(_packed, simulation.accesses)), _ACCESS).tobytes())
            file.truncate(file.tell() + sum(8 * sets * ways for sets, ways in caches[-1:]))

    @property
    def _plan(self) -> np.void:
        return np.void(np.fromfile(self._path, _PLAN, 1)[0])

    def _logs(self) -> Iterator[np.void]:
        for path in sorted(self._path.parent.glob("log-*")):
            if path.stat().st_size == _LOG.itemsize:  # A thread may be killed while it starts.
                yield np.memmap(path, _LOG, "r")[0]

    @property
    def failure(self) -> str | None:
        """Why the counts are incomplete, or None."""
        if next(self._logs(), None) is None and not self._plan["failure"]:
            return "It did not load rooflab's counting library. A set-user-ID program never does."
        if self._plan["unended"] and not self._plan["failure"]:
            return "One of its processes was killed, or left a signal handler without returning."
        return _FAILURES.get(int(self._plan["failure"]))

    @property
    def uncounted_programs(self) -> list[str]:
        """The programs that were started and did not load the translator."""
        markers = self._path.parent.glob("exec-*")
        return sorted({Path(path.read_text(errors="replace")).name for path in markers})

    @property
    def processes_in_window(self) -> int:
        logs = self._logs()
        return len({int(log["pid"]) for log in logs if log["ran_in_window"]})

    def executed_blocks(self) -> int:
        """How many blocks have been executed so far. It may be called while the program runs."""
        if self._has_window and not self._plan["window"]:
            return 0
        columns = ("counts", "counts_before")
        return sum(int(log[c][: log["block_count"]].sum()) for log in self._logs() for c in columns)

    def blocks(self) -> dict[Block, BlockCounts]:
        """The counts of each block, summed over threads and processes."""
        found: dict[Block, BlockCounts] = {}
        for log in self._logs():
            if self._has_window and not log["ran_in_window"]:
                continue
            count, text = log["block_count"], log["text"][: log["text_size"]].tobytes()
            files = [os.fsdecode(name) for name in log["files"][: log["file_count"]]]
            columns = [log[name][:count] for name in ("counts", "counts_before", "events")]
            values = np.column_stack(columns)
            ran = np.flatnonzero(values[:, :2].any(axis=1))
            for (offset, start, size, file), own in zip(
                log["blocks"][ran].tolist(), values[ran].tolist(), strict=True
            ):
                block = Block(files[file], offset if files[file] else 0, text[start : start + size])
                if earlier := found.get(block):
                    own = map(sum, zip(earlier, own, strict=True))
                found[block] = BlockCounts(*own)
        return found

    def traffic(self) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
        """For each access: its bytes by group and level, and then how often the bursts saw it
        outside the sampled sets, and how often it missed the first level there."""
        count, levels = self._plan["access_count"], self._plan["levels"]
        moved, seen, missed = np.zeros((count, GROUPS, levels)), np.zeros(count), np.zeros(count)
        for log in self._logs():
            if log["ran_in_window"] or not self._has_window:
                own = log["traffic"][:count]
                moved += own["bytes"][:, :, :levels]
                seen += own["other_accesses"]
                missed += own["other_misses"]
        return moved, seen, missed


def _packed(access: Access) -> tuple[object, ...]:
    each = access.operand
    kinds = (each.stores, each.streams, each.is_repeated, not access.is_counted, each.is_index_wide)
    return (
        *(access.key, each.displacement, each.size),
        *(_NO_REGISTER if number is None else number for number in (each.base, each.index)),
        *(each.scale, sum(kind << bit for bit, kind in enumerate(kinds)), each.lanes, bytes(5)),
    )
