"""Count a run by binary translation, and simulate its caches in a second one. x86-64 only."""

import platform
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from threading import Event, Thread

import numpy as np
from numpy.typing import NDArray

from rooflab.backends.runtime import Runtime
from rooflab.backends.translator import (
    GROUPS,
    MOST_ACCESSES,
    MOST_LEVELS,
    PAGE_LINES,
    Access,
    Block,
    BlockCounts,
    Simulation,
    TranslatedRun,
    access_key,
)
from rooflab.collectors.operations import Executions
from rooflab.collectors.subject import STARTS_PROCESSES, TOO_LONG_FOR_AUTO, Unobserved
from rooflab.collectors.traffic import LINE, Traffic, geometry
from rooflab.toolchain.binary import Binary
from rooflab.toolchain.code_map import Site

TOOL = "binary translation"
GENERATED = "generated code"
"""This replaces the file name for code that is in no file."""

_ALWAYS_DECODED = 50_000
"""This many bytes of the busiest code are always decoded."""
_UNDECODED = 0.001
"""The share of the work that may lie in blocks that have no FLOPs and are not decoded."""
_SAMPLED_LINES = ((2e7, 64), (2e8, 16), (float("inf"), GROUPS))
"""Each pair is a number of accesses, and how many cache lines of each page are simulated up to that
number."""
_MOST_FOR_ALL_SETS = 2e9
_BRIEFER = 20
"""Under `count: auto`, these limits are lower by this factor."""
_LEAST_SEEN, _OFTEN_MISSING, _FAR_MORE = 100, 0.1, 4


class Untranslatable(Unobserved):
    """Binary translation cannot run the program. Callgrind may still be able to."""


def is_available() -> bool:
    return platform.machine() == "x86_64"


@dataclass(frozen=True)
class _Decoded:
    site: Site
    key: int
    code: bytes


class Translation:
    """`start` runs the program in that `TranslatedRun`. The methods raise `Unobserved`."""

    def __init__(
        self,
        start: Callable[[TranslatedRun], None],
        runtime: Runtime,
        kernel_name: Callable[[str], str] | None = None,
        copies: Mapping[str, str] | None = None,
        tell: Callable[[str, float], None] = lambda _doing, _seconds_left: None,
    ) -> None:
        """For a kernel, `kernel_name` gives a file's name in a site, and one call is counted.

        During a long simulation, `tell` is given its progress and the seconds that it still needs.
        """
        self._start, self._runtime, self._is_kernel = start, runtime, kernel_name is not None
        self._name = cache(kernel_name or str)
        self._tell = tell
        self._binary = cache(lambda file: Binary((copies or {}).get(file, file)))
        self._decoded: dict[Block, list[_Decoded]] = {}
        self._executed_blocks = 0
        self.executions = Executions()
        self.uncounted_programs: list[str] = []

    def count(self) -> Executions:
        with self._run(None) as run:
            blocks, self._executed_blocks = run.blocks(), run.executed_blocks()
            found = self.executions = Executions()
            self.uncounted_programs = run.uncounted_programs
        for block in _worth_decoding(blocks):
            self._decoded[block] = decoded = list(self._decode(block))
            if blocks[block].executions:
                found.elements[decoded[-1].site] += blocks[block].elements
        found.counts = self._by_site(blocks)
        return found

    def simulate(self, caches: dict[str, int], is_brief: bool = False) -> Traffic[Site]:
        """Simulates the caches.

        Call `count` first: this adds the branches and the second counts to its result.
        """
        if not 0 < len(caches) <= MOST_LEVELS:
            raise Unobserved("The sizes of this machine's caches are not known.")
        sites, accesses = self._accesses()
        counts, elements = self.executions.counts, self.executions.elements
        times = np.array([counts[site] for site in sites], float)
        lanes = np.array([access.operand.lanes or 1 for access in accesses])
        work = times @ lanes + elements.total() / LINE
        cost = work * (_BRIEFER if is_brief else 1)
        if is_brief and cost > _MOST_FOR_ALL_SETS:
            raise Unobserved(TOO_LONG_FOR_AUTO)
        lines = next(lines for most, lines in _SAMPLED_LINES if cost <= most)
        traffic = self._simulate(caches, lines, sites, accesses, times * lanes)
        if cost * (_BRIEFER if is_brief else 1) < _MOST_FOR_ALL_SETS and traffic.is_too_rough(
            8 * work
        ):
            return self._simulate(caches, PAGE_LINES, sites, accesses, times * lanes)
        return traffic

    def _simulate(
        self,
        caches: dict[str, int],
        lines: int,
        sites: Sequence[Site],
        accesses: Sequence[Access],
        times: NDArray[np.float64],
    ) -> Traffic[Site]:
        shapes = [geometry(size) for size in caches.values()]
        groups = sampled_lines(lines, min(sets for sets, _ in shapes))
        with self._run(Simulation(shapes, groups, accesses)) as run:
            blocks, (moved, seen, missed) = run.blocks(), run.traffic()
        self.executions.second_counts = self._by_site(blocks)
        self.executions.branches = self._branches(blocks)

        share = np.count_nonzero(groups) / PAGE_LINES
        rates = np.where(seen >= _LEAST_SEEN, missed / np.maximum(seen, 1), 0)
        outside = LINE * times * rates * (rates > _OFTEN_MISSING)
        outside *= outside > _FAR_MORE * moved[:, :, 0].sum(axis=1) / share
        traffic = Traffic[Site]([*list(caches)[1:], "DRAM"], share=float(share))
        for number in np.flatnonzero(moved.any(axis=(1, 2)) | (outside > 0)).tolist():
            if accesses[number].is_counted:
                traffic.add(sites[number], moved[number], float(outside[number]))
        return traffic

    @contextmanager
    def _run(self, simulation: Simulation | None) -> Iterator[TranslatedRun]:
        with TranslatedRun(self._runtime, self._is_kernel, simulation) as run:
            began, ended = time.monotonic(), Event()

            def report() -> None:
                while simulation and not ended.wait(3):
                    if 0.01 < (done := run.executed_blocks() / max(self._executed_blocks, 1)) < 1:
                        left = (time.monotonic() - began) * (1 - done) / done
                        self._tell(f"simulating its caches ({done:.0%})", left)

            (reporter := Thread(target=report, daemon=True)).start()
            try:
                self._start(run)
            finally:
                ended.set()
                reporter.join()
            if why := run.failure:
                raise Untranslatable(why)
            if self._is_kernel and (run.processes_in_window > 1 or run.uncounted_programs):
                raise Unobserved(STARTS_PROCESSES)
            yield run

    def _decode(self, block: Block) -> Iterator[_Decoded]:
        from rooflab.toolchain import x86  # iced-x86 is installed on x86-64 only.

        # Generated code lies elsewhere in each run, so its blocks are numbered instead.
        known = self.executions.instructions
        file, start = GENERATED, len(known) << 10
        if block.file:
            file, start = self._name(block.file), self._binary(block.file).address_of(block.offset)
        first_key, at = access_key(block.file, block.offset, b""), 0
        while at < len(block.code):
            if (site := (file, start + at)) not in known:
                known[site] = x86.decode(block.code[at : at + 15], start + at)
            code = block.code[at : at + known[site].size]
            yield _Decoded(site, first_key + at if block.file else access_key("", 0, code), code)
            at += len(code)

    def _by_site(self, blocks: Mapping[Block, BlockCounts]) -> Counter[Site]:
        found: Counter[Site] = Counter()
        for block, counts in blocks.items():
            for each in self._decoded.get(block, ()) if counts.executions else ():
                found[each.site] += counts.executions
        return found

    def _branches(self, blocks: Mapping[Block, BlockCounts]) -> dict[Site, tuple[float, float]]:
        seen: Counter[Site] = Counter()
        taken: Counter[Site] = Counter()
        wrong: Counter[Site] = Counter()
        for block, counts in blocks.items():
            if counts.seen and block in self._decoded:
                site = self._decoded[block][-1].site
                seen[site] += counts.seen
                taken[site] += counts.taken
                wrong[site] += counts.mispredicted
        return {site: (taken[site] / n, wrong[site] / n) for site, n in seen.items()}

    def _accesses(self) -> tuple[list[Site], list[Access]]:
        from rooflab.toolchain import x86

        busiest: dict[int, _Decoded] = {}
        for each in (each for decoded in self._decoded.values() for each in decoded):
            instruction = self.executions.instructions[each.site]
            if instruction.memory:
                busiest.setdefault(each.key, each)
        found = [
            (each.site, Access(key, operand, each.site in self.executions.counts))
            for key, each in busiest.items()
            for operand in x86.memory_operands(each.code)
        ]
        found = sorted(found[: MOST_ACCESSES - 1], key=lambda pair: pair[1].key)
        return [site for site, _ in found], [access for _, access in found]


def _worth_decoding(blocks: Mapping[Block, BlockCounts]) -> Iterator[Block]:
    """The blocks to decode, with the busiest first.

    Most blocks of a large program run only once, and decoding them all would be slow.
    """
    from rooflab.toolchain import x86

    work = {b: (n.executions + n.before) * len(b.code) + n.elements for b, n in blocks.items()}
    left = whole = sum(work.values())
    size = 0
    for block in sorted(work, key=work.__getitem__, reverse=True):
        if size < _ALWAYS_DECODED or left > _UNDECODED * whole or x86.may_have_flops(block.code):
            yield block
        size, left = size + len(block.code), left - work[block]


def sampled_lines(lines: int, sets: int) -> list[int]:
    """Chooses about `lines` cache lines of each page to simulate, and gives each a group from 1 on.

    The other lines get 0. The smallest cache has `sets` sets, and all lines of one set must be
    chosen or left out together. A step of a quarter of the sets plus one spreads the choice evenly
    over strides of 2 and 4 lines.
    """
    period = min(sets, PAGE_LINES)
    count = min(period, max(GROUPS, lines * period // PAGE_LINES))
    groups = [0] * period
    for number in range(count):
        step = period // 4 + 1 if period >= 8 else 1
        groups[(5 + number * step) % period] = 1 + number * GROUPS // count
    return groups * (PAGE_LINES // period)
