"""A point's `Profile`: sampled time, calls, the hottest lines, and marked regions."""

import linecache
import time
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from rooflab.collectors import emulation
from rooflab.collectors.subject import Subject, Unobserved
from rooflab.core.errors import shorten
from rooflab.store.counts import OPENMP, Edge, Line, Part, Phase, Profile, Regions, Span
from rooflab.toolchain.code_map import Place

_MOST_LINES = 12
_MOST_EDGES = 300
_MOST_SPANS = 5000
FEW_SAMPLES = 100
_MUCH_WAITING = 0.2


def sample_point(subject: Subject) -> Profile:
    """Samples a kernel.

    This is the part of a profile that depends on time, so it must run alone.
    """
    try:
        program, hits = subject.timed.program, subject.hits(subject.timed, "sample")
    except Unobserved as why:
        return Profile(time.time(), {}, notes=(f"No time was sampled. {why}",))
    places: Counter[Place] = Counter()
    functions: Counter[str] = Counter()
    loops: Counter[str] = Counter()
    inner_loops = {}
    for reported, samples in hits.items():
        place = program.place(site := program.before(reported))
        places[place] += samples
        functions["(calling it)" if place.is_harness else place.function] += samples
        if place.is_harness or not place.loop:
            continue
        loops[place.loop] += samples
        if place.inner_loop and (inner := program.loop(site)):
            loops[place.inner_loop] += samples
            inner_loops[place.inner_loop] = Part(
                place.function, "", inner.file, inner.line, inner.last_line, within=place.loop
            )
    notes, regions = [], None
    if functions.total() < FEW_SAMPLES:
        notes.append(
            f"Only {functions.total()} samples fell in its calls, so the shares are rough."
        )
    if functions[OPENMP] > _MUCH_WAITING * functions.total():
        notes.append(
            "Much of the time is in the OpenMP runtime, where threads wait. If the point scales "
            "well, another program probably ran during the sampling. In that case, profile it "
            "again with --config fresh=true."
        )
    if any(Path(file).name == "rooflab.h" for file in subject.timed.files):
        try:
            marked = subject.build("marked", "lines", ("-DROOFLAB_REGIONS",))
            regions = read_regions(subject.records(marked, "trace"))
        except Unobserved as why:
            notes.append(f"No regions were timed. {why}")
    return Profile(
        created=time.time(),
        functions=dict(functions.most_common()),
        loops=dict(loops.most_common()),
        lines=hottest_lines(places, _MOST_LINES),
        loop_parts=inner_loops,
        regions=regions,
        machine=subject.machine.identity,
        notes=tuple(notes),
    )


def with_counts(profile: Profile, subject: Subject, caches: dict[str, int]) -> Profile:
    """Adds the calls, and each line's executions and misses."""
    try:
        target, dump = subject.emulated
        first, last = emulation.misses(subject, caches)
    except Unobserved as why:
        return replace(profile, notes=(*profile.notes, f"No calls or misses were counted. {why}"))
    executions: dict[tuple[str, int] | None, int] = {}
    for site, count in dump.executions.items():
        line = target.program.place(site).line
        executions[line] = max(executions.get(line, 0), count)

    def counted(line: Line) -> Line:
        at = line.file, line.number
        if at not in executions:
            return line
        misses = (sum(n for place, n in each.items() if place.line == at) for each in (first, last))
        l1, beyond = misses
        return replace(line, executions=executions[at], l1_misses=l1, last_level_misses=beyond)

    lines = tuple(map(counted, profile.lines))
    return replace(profile, lines=lines, edges=_edges(subject), build=target.name)


def hottest_lines(places: Counter[Place], most: int) -> tuple[Line, ...]:
    samples: Counter[tuple[str, int]] = Counter()
    functions: dict[tuple[str, int], str] = {}
    for place, count in places.most_common():
        if place.line and not place.is_harness:
            samples[place.line] += count
            functions.setdefault(place.line, place.function)
    linecache.checkcache()
    return tuple(
        Line(*at, functions[at], shorten(linecache.getline(*at).strip(), 120), count)
        for at, count in samples.most_common(most)
    )


def _edges(subject: Subject) -> tuple[Edge, ...]:
    """The calls between functions.

    A parallel region counts as part of its function, so calls through the OpenMP runtime are left
    out.
    """
    target, dump = subject.emulated
    calls: Counter[tuple[str, str]] = Counter()
    instructions: Counter[tuple[str, str]] = Counter()
    for sites, count in dump.calls.items():
        caller, callee = map(target.program.place, sites)
        is_inner = callee.is_outlined or OPENMP in (caller.function, callee.function)
        if count and not is_inner and not callee.is_harness:
            pair = "" if caller.is_harness else caller.function, callee.function
            calls[pair] += count
            instructions[pair] += dump.inclusive[sites]
    largest = instructions.most_common(_MOST_EDGES)
    return tuple(Edge(*pair, calls[pair], amount) for pair, amount in largest)


def read_regions(records: list[str]) -> Regions | None:
    """The region with the empty name is the whole call. Threads are numbered as they appear."""
    threads: dict[str, int] = {}
    opened: dict[tuple[int, str], list[float]] = defaultdict(list)
    spans = []
    for record in records:
        moment, thread_id, begins, name = record.split(" ", 3)
        thread = threads.setdefault(thread_id, len(threads))
        if begins == "1":
            opened[thread, name].append(float(moment))
        elif opened[thread, name]:
            start = opened[thread, name].pop()
            spans.append(Span(name, thread, start, float(moment) - start))
        else:
            raise Unobserved(f'ROOFLAB_END("{name}") has no ROOFLAB_BEGIN before it in its thread.')
    if opened[0, ""]:
        raise Unobserved(
            "One call reaches more than a million markers. Move them out of the inner loops."
        )
    for (_, name), starts in opened.items():
        if starts:
            raise Unobserved(f'ROOFLAB_BEGIN("{name}") has no ROOFLAB_END after it in its thread.')
    spans.sort(key=lambda span: (span.start, -span.seconds))
    by_name = defaultdict(list)
    for span in spans:
        by_name[span.name].append(span)
    whole = by_name.pop("")[0]
    phases = tuple(Phase(name, len(own), _covered(own)) for name, own in by_name.items())
    kept = tuple(span for span in spans if span.name)[:_MOST_SPANS]
    return Regions(whole.seconds, phases, kept) if phases else None


def _covered(spans: list[Span]) -> float:
    """The time inside at least one of the spans, which are in order of their starts."""
    total = reached = 0.0
    for span in spans:
        end = max(reached, span.start + span.seconds)
        total += end - max(reached, span.start)
        reached = end
    return total
