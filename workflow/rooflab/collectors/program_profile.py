"""A whole program's `Profile`, from sampled runs of it."""

import linecache
import os
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from rooflab.backends.command_runner import CommandRunner
from rooflab.backends.scratch import Scratch
from rooflab.collectors import hardware_counters
from rooflab.collectors.base import Inspection
from rooflab.collectors.profiles import FEW_SAMPLES, hottest_lines
from rooflab.collectors.sampling import (
    Recording,
    ThreadState,
    merged,
    read_recording,
    sampler_command,
    sampling_period,
)
from rooflab.collectors.stacks import Stack, folded, python_function, read_stacks
from rooflab.core.errors import PointFailure, shorten
from rooflab.store.counts import (
    MPI,
    MPI_START,
    OPENMP,
    ROUGH_SHARES,
    SYSTEM,
    Extent,
    Part,
    Profile,
    Sampling,
    Thread,
)
from rooflab.toolchain.code_map import C_LIBRARY, CodeMap, Place, Site

_MOST_DECODED = 200
_DECODED_SHARE = 0.0005
_MOST_FUNCTIONS, _MOST_LOOPS, _MOST_LINES, _LOOP_LINES = 500, 300, 30, 12
_NOTABLE = 0.1
_OTHERS = "(other functions)"
_TIMEOUTS = 2
_GOALS = ((800, 20, 1.5), (200, 3, 8))
"""A short program runs again until it has that many independent samples, runs or seconds."""
_COMPILERS_LIBRARY = re.compile(r"lib(stdc\+\+|c\+\+(abi)?|gcc_s|gfortran|quadmath)[-.]")


def sample_program(inspection: Inspection) -> Profile:
    subject, runs = inspection.subject, [_sampled_run(inspection)]
    while _needs_another_run(runs):
        runs.append(_sampled_run(inspection))
    profile = profile_of(merged(runs), inspection.copies)
    ranks = {thread.rank for thread in profile.threads} - {None}
    if 0 < len(ranks) < subject.point.ranks:
        missing = f"Only {len(ranks)} of the {subject.point.ranks} ranks were sampled."
        why = "Ranks on other nodes cannot be seen."
        profile = replace(profile, notes=(*profile.notes, f"{missing} {why}"))
    return replace(profile, machine=subject.machine.identity)


def _sampled_run(inspection: Inspection) -> Recording:
    runner, subject = inspection.runner, inspection.subject
    assert isinstance(runner, CommandRunner)
    period = sampling_period(subject.seconds, subject.point.cpus)
    limits = replace(runner.limits, seconds=_TIMEOUTS * runner.limits.seconds)
    with Scratch() as output:
        folder = runner.supervisor.runtime.folder
        before = sampler_command(folder, output.path, period, hardware_counters.events())
        finished, printed = runner.run_under(subject.data, before, limits=limits)
        if not finished.succeeded:
            failure = replace(runner, limits=limits).failure(finished, printed)
            why = failure.about("No time was sampled. During the sampling, the program")
            raise PointFailure(failure.status, why)
        return read_recording(output.path, period)


def _needs_another_run(runs: list[Recording]) -> bool:
    observations = sum(run.observations for run in runs)
    seconds = sum(run.wall for run in runs) + runs[-1].wall
    return any(
        0 < observations < wanted and len(runs) < most_runs and seconds < most_seconds
        for wanted, most_runs, most_seconds in _GOALS
    )


@dataclass
class _Sum:
    """The samples of one function or loop."""

    part: Part
    threads: Counter[int] = field(default_factory=Counter)
    extents: Counter[tuple[int, int]] = field(default_factory=Counter)
    system: int = 0


class _Totals:
    def __init__(self, recording: Recording, code: CodeMap) -> None:
        self.functions: dict[str, _Sum] = {}
        self.loops: dict[str, _Sum] = {}
        self.lines: Counter[Place] = Counter()
        self.stacks: Counter[Stack] = Counter()
        self.threads: dict[int, Counter[str]] = defaultdict(Counter)
        self._code = code
        stacks = read_stacks(recording.frames, code)
        work = []
        for frame, thread, activity, count in recording.samples:
            stack, site = stacks[frame], recording.frames[frame][1]
            kind = {None: "working", OPENMP: "openmp", MPI: "mpi"}.get(stack.runtime, "other")
            if activity is ThreadState.ASLEEP and stack.runtime not in (OPENMP, MPI):
                self.threads[thread]["other"] += count
                continue
            self.threads[thread][kind] += count
            if stack.runtime:
                self._function(Part(stack.runtime)).threads[thread] += count
                self.stacks[stack] += count
            else:
                work.append((stack, site, thread, activity, count))
        self._hot = _hot_sites(((site, count) for _, site, _, _, count in work), code)
        self._places = code.places([*self._hot, *self._hot.values()])
        for each in work:
            self._add_work(*each)

    def _function(self, part: Part) -> _Sum:
        return self.functions.setdefault(part.function, _Sum(part))

    def _add_work(
        self, stack: Stack, site: Site, thread: int, activity: ThreadState, count: int
    ) -> None:
        # A page fault reports its own instruction, but a timer reports the one after the slow one.
        site = self._hot.get(site, site) if activity is ThreadState.USER else site
        if python := python_function(site[0]):
            place = Place(python.name)
            sums = [self._function(Part(python.name, "", python.file, python.line))]
        else:
            place = self._places.get(site) or Place(self._code.module(site[0]).calls(site[1])[0])
            sums = self._native_sums(site, place, count)
        for each in sums:
            each.threads[thread] += count
            each.system += count * (activity is ThreadState.SYSTEM)
        if not place.line and stack.python_line:
            place = Place(stack.python_line[2], line=stack.python_line[:2])
        self.lines[place] += count
        self.stacks[stack if stack.names else Stack((sums[0].part.function,))] += count

    def _native_sums(self, site: Site, place: Place, count: int) -> list[_Sum]:
        path, address = site
        module = self._code.module(path)
        if (symbol := module.symbol(address)) is None:
            return [self._function(Part(place.function))]
        loop = module.loop(address) if place.loop else None
        opening = module.opening(symbol)
        file, line = (os.path.normpath(opening.file), opening.line) if opening else ("", 0)
        if loop and loop.function != module.calls(address)[0]:  # It was inlined.
            file, line = loop.file, loop.line
        function = self._function(Part(place.function, path, file, line))
        if file == function.part.file and line < function.part.line:
            function.part = replace(function.part, line=line)
        function.extents[symbol.start, symbol.start + symbol.size] += count
        if not loop:
            return [function]
        part = Part(loop.function, path, loop.file, loop.line, loop.last_line)
        own = self.loops.setdefault(loop.name, _Sum(part))
        first, last = loop.machine.addresses[0], loop.machine.addresses[-1]
        own.extents[first, last + module.code(symbol)[last].size] += count
        return [function, own]


def _hot_sites(samples: Iterable[tuple[Site, int]], code: CodeMap) -> dict[Site, Site]:
    """The sites in functions that are worth decoding, each with the instruction before it."""
    counts: Counter[Site] = Counter()
    sites = defaultdict(set)
    for (path, address), count in samples:
        if not python_function(path) and (symbol := code.module(path).symbol(address)):
            counts[path, symbol.start] += count
            sites[path, symbol.start].add(address)
    least = _DECODED_SHARE * counts.total()
    return {
        (path, address): (path, code.module(path).before(address))
        for (path, start), count in counts.most_common(_MOST_DECODED)
        if count >= least
        for address in sites[path, start]
    }


def profile_of(recording: Recording, copies: Mapping[str, str] | None = None) -> Profile:
    programs: Counter[str] = Counter()
    for _, thread, activity, count in recording.samples:
        programs[recording.threads[thread].program] += count * (activity is not ThreadState.ASLEEP)
    code = CodeMap(max(programs, key=programs.__getitem__, default=""), copies)
    totals = _Totals(recording, code)
    threads = _threads(recording, totals.threads)
    positions = {number: position for position, number in enumerate(threads)}
    linecache.checkcache()
    functions, function_parts = _largest(totals.functions, _MOST_FUNCTIONS, positions)
    loops, loop_parts = _largest(totals.loops, _MOST_LOOPS, positions)
    functions[_OTHERS] = totals.stacks.total() - functions.total()

    # If Linux does not allow samples in the kernel, only the sum of the system time is known.
    unseen = round((recording.user + recording.system) / recording.period) - programs.total()
    seen = sum(count for *_, activity, count in recording.samples if activity is ThreadState.SYSTEM)
    system = max(0, min(unseen, round(recording.system / recording.period) - seen))
    functions[SYSTEM] = totals.stacks[Stack((SYSTEM,))] = system
    sources = ["perf_event"] * recording.has_perf + ["ptrace"] * bool(recording.stops)
    return Profile(
        created=time.time(),
        functions=dict((+functions).most_common()),
        loops=dict(loops),
        lines=hottest_lines(totals.lines, _MOST_LINES),
        notes=tuple(_notes(recording, code, function_parts, unseen - system)),
        function_parts=function_parts,
        loop_parts=loop_parts,
        stacks=folded(totals.stacks),
        threads=tuple(threads.values()),
        sampling=Sampling(
            "+".join(sources),
            *(recording.period, recording.wall, recording.user, recording.system),
            recording.page_faults,
            code.program,
            recording.observations,
        ),
        hardware=hardware_counters.scaled(recording.counters),
    )


def _threads(recording: Recording, kinds: Mapping[int, Counter[str]]) -> dict[int, Thread]:
    """Launchers and helper threads, which sleep nearly all the time, are left out."""
    busy = {number: own.total() - own["other"] for number, own in kinds.items()}
    least = 0.01 * max(busy.values(), default=0)
    kept = [(number, recording.threads[number]) for number in busy if busy[number] > least]
    kept.sort(key=lambda pair: (pair[1].rank is None, pair[1].rank, pair[1].pid, pair[1].tid))
    processes: dict[int, list[int]] = {}
    found = {}
    for number, thread in kept:
        processes.setdefault(thread.pid, []).append(number)
        found[number] = Thread(
            len(processes) - 1,
            len(processes[thread.pid]) - 1,
            Path(thread.program).name,
            thread.rank,
            *(kinds[number][kind] for kind in ("working", "openmp", "mpi", "other")),
        )
    return found


def _largest(
    sums: Mapping[str, _Sum], most: int, positions: Mapping[int, int]
) -> tuple[Counter[str], dict[str, Part]]:
    samples = Counter({name: each.threads.total() for name, each in sums.items()})
    kept, parts = Counter(dict(samples.most_common(most))), {}
    for name in kept:
        part, threads = sums[name].part, sums[name].threads
        numbers = range(part.line, min(part.last_line + 1, part.line + _LOOP_LINES))
        text = [shorten(linecache.getline(part.file, n).rstrip(), 160) for n in numbers]
        parts[name] = replace(
            part,
            text=tuple(text) if any(text) else (),
            extents=tuple(Extent(*span, n) for span, n in sums[name].extents.most_common()),
            system=sums[name].system,
            threads={positions[n]: threads[n] for n in positions if threads[n]},
        )
    return kept, parts


def _notes(
    recording: Recording, code: CodeMap, parts: Mapping[str, Part], unseen: int
) -> Iterable[str]:
    if not recording.has_perf and not recording.may_stop:
        yield (
            "No time was sampled, because this system forbids both perf_event_open and ptrace. "
            "Set kernel.perf_event_paranoid to 2, or start the container with --cap-add SYS_PTRACE."
        )
        return
    if recording.observations < FEW_SAMPLES:
        yield f"{ROUGH_SHARES}: there are only {recording.observations} samples."
    seconds = unseen * recording.period
    if unseen > FEW_SAMPLES / 2 and seconds > _NOTABLE * (recording.user + recording.system):
        yield (
            f"{seconds / (recording.user + recording.system):.0%} of the CPU time is in no sample. "
            "Threads and processes that end within a few milliseconds are often missed."
        )
    if not recording.may_stop:
        yield "This system forbids ptrace, so sleeping threads and Python functions were not seen."
    if any(python_function(path) for _, (path, _) in recording.frames.values()):
        return  # A Python program's libraries are seldom compiled by its user.
    modules: Counter[str] = Counter()
    for name, part in parts.items():
        modules[part.module] += sum(part.threads.values()) * (name not in (OPENMP, MPI, MPI_START))
    for path, count in modules.most_common():
        module = code.module(path)
        is_bare = path and not module.binary.has_lines and not C_LIBRARY.match(module.name)
        is_users = not _COMPILERS_LIBRARY.match(module.name)
        if is_bare and is_users and count > _NOTABLE * modules.total():
            names = "" if module.binary.has_symbols else "the names of all its functions, "
            yield (
                f"{module.name} has no debug information. Compile it with -g, and do not strip "
                f"it, to see {names}inlined functions and the line of each loop. It will run just "
                "as fast."
            )
            return
