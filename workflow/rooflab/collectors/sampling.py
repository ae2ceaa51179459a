"""Build the program in `harness/sampler`, make its command line, and read its records."""

import os
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path
from statistics import fmean

from rooflab.backends.runtime import SOURCES
from rooflab.collectors.hardware_counters import Event
from rooflab.core.groups import grouped
from rooflab.toolchain.code_map import Site
from rooflab.toolchain.compilers import compile_own

NO_CALLER, UNKNOWN_CALLER = 0, 1
_ENOUGH_SAMPLES = 2500
_SHORTEST, _LONGEST = 2e-3, 4e-3
_SECONDS_PER_CPU = 1e-3
"""The period grows by this much for each CPU. One process unwinds the stacks of all CPUs, and a
thread that it delays holds up the others."""
_SAMPLES_OF_SHORT_RUN, _SHORTEST_ON_ONE_CPU = 1000, 1e-4


class ThreadState(IntEnum):
    USER = 0
    SYSTEM = 1
    ASLEEP = 2


@dataclass(frozen=True)
class SampledThread:
    pid: int
    tid: int
    rank: int | None
    program: str


@dataclass
class Recording:
    period: float
    frames: dict[int, tuple[int, Site]] = field(default_factory=dict)
    """Each frame's caller and site. A caller has a lower number than its callees."""
    threads: dict[int, SampledThread] = field(default_factory=dict)
    samples: list[tuple[int, int, ThreadState, int]] = field(default_factory=list)
    """The innermost frame, the thread, what it was doing, and how many samples."""
    counters: dict[str, tuple[int, int, int]] = field(default_factory=dict)
    weights: tuple[int, int] = (0, 0)
    """The sum of the samples that each look at a running thread gave, and that of their squares."""
    wall: float = 0
    user: float = 0
    system: float = 0
    page_faults: int = 0
    has_perf: bool = False
    may_stop: bool = False
    stops: int = 0

    @property
    def observations(self) -> int:
        """How many independent samples would be as precise (Kish, Survey Sampling, 1965)."""
        total, squares = self.weights
        return round(total**2 / squares) if squares else 0


def sampling_period(seconds: float, cpus: int) -> float:
    """The time between two samples of a thread, for a run of this wall time."""
    # A lone thread holds up no other, so its shares stay true when frequent samples slow it.
    if cpus == 1 and (short := seconds / _SAMPLES_OF_SHORT_RUN) < _SHORTEST:
        return round(max(short, _SHORTEST_ON_ONE_CPU), 4)
    wanted = min(max(seconds * cpus / _ENOUGH_SAMPLES, _SHORTEST), _LONGEST)
    return round(max(wanted, cpus * _SECONDS_PER_CPU), 4)


def sampler_command(
    folder: Path, output: str, period: float, events: Sequence[Event] = (), source: str = "auto"
) -> list[str]:
    """The words that go before a command. The sampler is built in `folder` at its first use."""
    if not (program := folder / "sampler").exists():
        with tempfile.TemporaryDirectory(dir=folder) as draft:
            sources = map(str, sorted((SOURCES / "sampler").glob("*.c")))
            compile_own(["-O1", "-o", "sampler", *sources], Path(draft))
            Path(draft, "sampler").replace(program)
    return [str(program), output, str(round(period * 1e9)), source, *map(str, events), "--"]


def read_recording(output: str, period: float) -> Recording:
    found, modules = Recording(period), {}
    for record in Path(output).read_bytes().split(b"\0")[:-1]:
        kind, _, rest = record.decode(errors="replace").partition(" ")
        if kind == "module":
            _, number, name = record.split(b" ", 2)
            modules[int(number)] = os.fsdecode(name)
        elif kind == "frame":
            frame, caller, module, address = map(int, rest.split())
            found.frames[frame] = caller, (modules[module], address)
        elif kind == "thread":
            *numbers, program = rest.split(" ", 4)
            thread, pid, tid, rank = map(int, numbers)
            found.threads[thread] = SampledThread(pid, tid, None if rank < 0 else rank, program)
        elif kind == "samples":
            frame, thread, activity, count = map(int, rest.split())
            found.samples.append((frame, thread, ThreadState(activity), count))
        elif kind == "counter":
            event, value, enabled, running = rest.split()
            found.counters[event] = int(value), int(enabled), int(running)
        elif kind == "weights":
            total, squares = map(int, rest.split())
            found.weights = total, squares
        elif kind == "run":
            found.wall, found.user, found.system = map(float, rest.split()[:3])
            found.page_faults, has_perf, may_stop, found.stops = map(int, rest.split()[3:])
            found.has_perf, found.may_stop = bool(has_perf), bool(may_stop)
    return found


def merged(runs: Sequence[Recording]) -> Recording:
    """The average of several runs of one command, in which a sample stands for less time."""
    found = Recording(
        runs[0].period / len(runs),
        counters=runs[0].counters,
        weights=(sum(run.weights[0] for run in runs), sum(run.weights[1] for run in runs)),
        wall=fmean(run.wall for run in runs),
        user=fmean(run.user for run in runs),
        system=fmean(run.system for run in runs),
        page_faults=round(fmean(run.page_faults for run in runs)),
        has_perf=runs[0].has_perf,
        may_stop=runs[0].may_stop,
        stops=sum(run.stops for run in runs),
    )
    processes: dict[object, int] = {}
    threads: dict[object, int] = {}
    for run in runs:
        shift, numbers = max(found.frames, default=0), {}
        for frame, (caller, site) in run.frames.items():
            found.frames[frame + shift] = caller + shift * (caller > UNKNOWN_CALLER), site
        for number, process, place in _roles(run):
            numbers[number] = own = threads.setdefault((process, place), len(threads))
            pid = processes.setdefault(process, len(processes))
            found.threads[own] = replace(run.threads[number], pid=pid, tid=place)
        found.samples += [(f + shift, numbers[t], state, n) for f, t, state, n in run.samples]
    return found


def _roles(run: Recording) -> Iterator[tuple[int, object, int]]:
    """Each thread's number, a name for its process that holds in every run, and its place there."""
    ordered = sorted(run.threads, key=lambda n: (run.threads[n].pid, run.threads[n].tid))
    started: Counter[tuple[int | None, str]] = Counter()
    for numbers in grouped(ordered, lambda n: run.threads[n].pid).values():
        kind = run.threads[numbers[0]].rank, run.threads[numbers[0]].program
        started[kind] += 1
        for place, number in enumerate(numbers):
            yield number, (kind, started[kind]), place
