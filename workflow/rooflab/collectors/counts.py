"""A kernel's `Counts`: the operations and the traffic of one call, in all and by part."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from rooflab.backends.translator import TranslatedRun
from rooflab.collectors import emulation, translation
from rooflab.collectors.operations import Executed, Executions, executed
from rooflab.collectors.subject import Subject, Target, Unobserved
from rooflab.collectors.tallies import CountedRun, counts_of
from rooflab.collectors.traffic import Traffic
from rooflab.store.counts import Counts, Remark, Tally
from rooflab.toolchain import remarks
from rooflab.toolchain.code_map import Site

_HOT = 0.1


def count_point(subject: Subject, caches: dict[str, int], cpu: int) -> Counts:
    said: list[str] = []
    try:
        try:
            evidence = _translated(subject, caches, cpu) if translation.is_available() else None
        except translation.Untranslatable as why:
            said, evidence = [str(why)], None
        evidence = evidence or _emulated(subject, caches)
    except Unobserved as why:
        note = " ".join(["Nothing was counted.", *said, str(why)])
        return Counts(time.time(), Tally(), notes=(note,), machine=subject.machine.identity)
    return replace(counts_of(evidence, subject, caches), remarks=_remarks(subject, evidence.done))


def _translated(subject: Subject, caches: dict[str, int], cpu: int) -> CountedRun:
    target = subject.timed

    def start(run: TranslatedRun) -> None:
        subject.records(target, "simulate", cpu, run.environment)

    def own(file: str) -> str:
        return target.program.site(file, 0)[0]

    tool = translation.Translation(start, subject.runtime, own)
    executions = tool.count()
    return _evidence(
        target, executions, lambda: tool.simulate(caches, subject.is_brief), translation.TOOL
    )


def _emulated(subject: Subject, caches: dict[str, int]) -> CountedRun:
    target, dump = subject.emulated
    executions = emulation.executions(dump, target.program.instruction)
    return _evidence(
        target, executions, lambda: emulation.traffic(subject.simulation, caches), emulation.TOOL
    )


def _evidence(
    target: Target, executions: Executions, simulate: Callable[[], Traffic[Site]], tool: str
) -> CountedRun:
    program = target.program
    try:
        traffic, notes = simulate().by(program.place), []
    except Unobserved as why:
        traffic, notes = None, [f"No caches were simulated. {why}"]
    places = {site: program.place(site) for site in executions.counts}
    done = executed(executions, places, (("", code) for code in program.own_code.values()))
    return CountedRun(done, traffic, tool, notes, target.name)


def _remarks(subject: Subject, done: list[Executed]) -> tuple[Remark, ...]:
    """Why the loops with much scalar arithmetic were not vectorized, the busiest loop first."""
    if not subject.variant.is_compiled:
        return ()
    scalar = [e for e in done if e.instruction and e.instruction.flops and not e.instruction.bits]
    lines: Counter[tuple[str, int]] = Counter()
    for each in scalar:
        if each.place.line:
            lines[Path(each.place.line[0]).name, each.place.line[1]] += int(each.count)
    said = [
        replace(r, file=Path(r.file).name)
        for r in remarks.read(Path(subject.timed.command[0]).parent)
    ]
    found = []
    for (file, line), count in lines.most_common():
        # A loop's remark stands at its head, which is the last such line before its body.
        before = [remark for remark in said if remark.file == file and remark.line <= line]
        if before and count >= _HOT * lines.total():
            head = max(remark.line for remark in before)
            found += [remark for remark in before if remark.line == head][:1]
    return tuple(dict.fromkeys(found))
