"""A point's `Symptoms`, from a run of some tens of milliseconds at full speed."""

import linecache
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rooflab.collectors.subject import Subject, Unobserved
from rooflab.core.errors import shorten
from rooflab.core.groups import grouped
from rooflab.store.counts import OPENMP, Remark
from rooflab.store.symptoms import Demand, SourceLine, Symptoms, TracedLoop
from rooflab.toolchain import remarks
from rooflab.toolchain.code_map import Place
from rooflab.toolchain.program import Program

if TYPE_CHECKING:
    from rooflab.toolchain.instruction_traces import InstructionTrace

_RUNNING, _ASLEEP, _DISTURBED = 0, 2, 4
_LEAST_STEPS, _LEAST_SAMPLES = 40, 40
_MOST_LINES, _NEAR_LINES = 4, 3
_HOT_LINE = 0.08


class _Sample(NamedTuple):
    thread: int
    state: int
    is_in_parallel: bool
    """Whether OpenMP says that the first thread is in a parallel region."""
    place: Place


def find_symptoms(subject: Subject) -> Symptoms:
    try:
        if subject.schedule.decoy:
            raise Unobserved(
                "Only its first call on an input is timed, and one call is too short to sample."
            )
        target = subject.timed
        mode = f"symptoms:{round(subject.seconds * 1e9)}"
        records = grouped(
            (record.split(" ", 1) for record in subject.records(target, mode)), lambda r: r[0]
        )
    except Unobserved as why:
        return Symptoms(time.time(), notes=(f"Its calls were not watched. {why}",))

    def of_kind(kind: str, fields: int) -> list[list[str]]:
        return [text.split(" ", fields - 1) for _, text in records.get(kind, [])]

    def figure(kind: str, default: int = 0) -> int:
        return int(records[kind][0][1]) if kind in records else default

    place = _placer(target.program, of_kind("segment", 4))
    samples = [
        _Sample(int(thread), int(state), inside == "1", place(int(at)))
        for thread, state, inside, at in of_kind("sample", 4)
    ]
    threads = subject.point.threads

    def waits(at: Place) -> bool:
        return at.function == OPENMP and threads > 1

    traces, false_sharing = _read_traces(of_kind("trace", 2), lambda at: waits(place(at)))
    running = [each.place for each in samples if each.state & ~_DISTURBED == _RUNNING]
    loops = _loops([at for at in running if not waits(at)], traces, place)
    folder = Path(target.command[0]).parent
    return replace(
        _of_threads([each for each in samples if not each.state & _DISTURBED], threads),
        system=min(1, figure("system") / 1000),
        page_faults=figure("faults"),
        denormals=max(0, 1 - figure("flushed", 1000) / 1000),
        false_sharing=false_sharing,
        loops=loops,
        remarks=_remarks(loops, remarks.read(folder)) if subject.variant.is_compiled else (),
        machine=subject.machine.identity,
    )


def _read_traces(
    records: list[list[str]], is_waiting: Callable[[int], bool]
) -> tuple[list["InstructionTrace"], float]:
    """The traces of working threads, and the share of them that show false sharing."""
    if not records:  # Only x86-64 has traces, and only there is their decoder installed.
        return [], 0
    from rooflab.toolchain.instruction_traces import add_mispredictions, falsely_shared, read_trace

    read = (read_trace(int(thread), bytes.fromhex(steps)) for thread, steps in records)
    kept = [t for t in read if len(t.addresses) >= _LEAST_STEPS and not is_waiting(t.addresses[0])]
    add_mispredictions(kept)
    return kept, len(falsely_shared(kept)) / (len(kept) or 1)


def _of_threads(samples: list[_Sample], threads: int) -> Symptoms:
    """How long the threads wait, and for what. Every thread is sampled equally often."""
    whole = max(Counter(each.thread for each in samples).values(), default=0)
    if whole < _LEAST_SAMPLES:
        note = "Other programs disturbed its threads, so it is not known how long they wait."
        return Symptoms(time.time(), notes=(note,) * (threads > 1))
    awake = [each for each in samples if each.state != _ASLEEP]
    found = Symptoms(time.time(), asleep=max(0, 1 - len(awake) / (threads * whole)))
    if threads == 1:
        return found
    running = [each for each in awake if each.state == _RUNNING]
    working = [each for each in running if each.place.function != OPENMP]
    parallel = Counter(each.thread for each in _parallel_work(working))
    return replace(
        found,
        waiting=1 - len(working) / len(running) if running else 0,
        serial=(len(working) - parallel.total()) / whole,
        imbalance=(max(parallel.values(), default=0) - parallel.total() / threads) / whole,
    )


def _parallel_work(working: list[_Sample]) -> list[_Sample]:
    """Without OpenMP's word for it, the first thread's work counts if other threads do the same."""
    if any(each.is_in_parallel for each in working):
        return [each for each in working if each.thread or each.is_in_parallel]
    shared = {e.place.function for e in working if e.thread and not e.place.is_outlined}
    return [e for e in working if e.thread or e.place.is_outlined or e.place.function in shared]


def _placer(program: Program, segments: list[list[str]]) -> Callable[[int], Place]:
    known = [(int(start), int(end), int(bias), file) for start, end, bias, file in segments]

    @cache
    def place(address: int) -> Place:
        for start, end, bias, file in known:
            if start <= address < end:
                return program.place(program.site(file, address - bias))
        return Place("(compiled at run time)", is_own=True)

    return place


def _loops(
    samples: list[Place], traces: list["InstructionTrace"], place: Callable[[int], Place]
) -> tuple[TracedLoop, ...]:
    """The samples give each loop nest its share, and the traces split it among its inner loops."""

    def nest(at: Place) -> tuple[str, str | None, bool]:
        return at.function, at.loop, at.is_own or at.is_harness

    by_nest = grouped(traces, lambda trace: nest(place(trace.addresses[0])))
    found = []
    for key, count in Counter(map(nest, samples)).items():
        loop, own = TracedLoop(*key, count / len(samples)), by_nest.get(key, [])
        for alike in grouped(own, lambda trace: trace.loop).values():
            strides = sum((trace.strides for trace in alike), Counter[int]())
            found.append(
                replace(
                    loop,
                    share=loop.share * len(alike) / len(own),
                    demand=_demand(alike),
                    lines=_lines([place(at) for trace in alike for at in trace.addresses]),
                    stride=max(strides, key=strides.__getitem__, default=0),
                )
            )
        found += [loop] * (not own)
    return tuple(sorted(found, key=lambda loop: -loop.share))


def _demand(traces: Sequence["InstructionTrace"]) -> Demand:
    amounts: dict[str, float] = defaultdict(float)
    for trace in traces:
        for name, amount in trace.amounts.items():
            amounts[name] += amount
    # Compilers also put single integers in vector registers.
    if amounts.pop("wide_accesses", 0) < 0.1 * amounts["vector_loads"] and not amounts["flops"]:
        amounts["vector_bytes"] = 0
    amounts["fusable_flops"] = 2 * min(amounts.pop("added", 0), amounts.pop("multiplied", 0))
    return Demand(**{name: round(amount, 2) for name, amount in amounts.items()})


def _lines(places: list[Place]) -> tuple[SourceLine, ...]:
    """The lines that most of the traced instructions belong to, in their order in the source.

    Traces are used here because they are exact. A sample lands one instruction after the slow one.
    """
    counts = Counter(at.line for at in places if at.line and not at.is_harness)
    hot = [at for at, n in counts.most_common(_MOST_LINES) if n >= _HOT_LINE * counts.total()]
    linecache.checkcache()
    return tuple(
        SourceLine(Path(file).name, number, shorten(linecache.getline(file, number).strip(), 120))
        for file, number in sorted(hot)
    )


def _remarks(loops: Sequence[TracedLoop], said: list[Remark]) -> tuple[Remark, ...]:
    """What the compiler said of the hot loops. A remark stands at the head of its loop."""
    found = []
    for loop in (each for each in loops if each.lines and each.share >= 0.15):
        file = loop.lines[0].file
        numbers = [line.number for line in loop.lines if line.file == file]
        near = [r for r in said if Path(r.file).name == file and numbers[-1] - r.line >= 0]
        if near and (last := max(near, key=lambda r: r.line)).line >= numbers[0] - _NEAR_LINES:
            found.append(replace(last, file=file))
    return tuple(dict.fromkeys(found))
