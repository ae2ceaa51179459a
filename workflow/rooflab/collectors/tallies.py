"""From counted instructions and simulated traffic to the `Counts` of a kernel or a program."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rooflab.collectors import emulation
from rooflab.collectors.operations import Executed, tally
from rooflab.collectors.subject import Subject
from rooflab.collectors.traffic import Traffic
from rooflab.store.counts import MPI, OPENMP, Counts, Origin, Tally
from rooflab.toolchain.code_map import Place

_MOST_PARTS = 200
_UNREADABLE = 0.001
"""The share of instructions that may lie outside any file, as those of the vDSO do."""
_NEGLIGIBLE = 0.01
_VARIES, _FEW_INSTRUCTIONS = 0.1, 10_000


@dataclass(frozen=True)
class CountedRun:
    done: list[Executed]
    traffic: Traffic[Place] | None
    tool: str
    notes: Sequence[str] = ()
    build: str = "timed"


def counts_of(
    evidence: CountedRun, subject: Subject, caches: dict[str, int], wanted: Collection[str] = ()
) -> Counts:
    """The counts in all, and for the largest functions and loops and those that are `wanted`."""
    widths_hold = _widths_hold(evidence, subject)

    def parts(name_of: Callable[[Place], str | None]) -> dict[str, Tally]:
        done: dict[str | None, list[Executed]] = defaultdict(list)
        for each in evidence.done:
            done[name_of(each.place)].append(each)
        traffic = None
        if evidence.traffic:
            traffic = evidence.traffic.by(lambda at: None if at.is_harness else name_of(at))
        names = sorted(filter(None, done), key=lambda n: -sum(each.count for each in done[n]))
        kept = (name for rank, name in enumerate(names) if rank < _MOST_PARTS or name in wanted)
        return {name: _tally(done[name], traffic, name, widths_hold) for name in kept}

    total = parts(lambda _: "all").get("all", Tally())
    notes = [*evidence.notes, *[total.missing] * bool(total.missing)]
    operations = _operations_origin(evidence, widths_hold, notes)
    traffic = _traffic_origin(evidence, subject, notes)
    return Counts(
        created=time.time(),
        total=replace(total, missing=""),
        operations=operations if total.flops is not None else None,
        traffic=traffic if "DRAM" in total.traffic else None,
        notes=tuple(notes),
        functions=parts(lambda place: place.function),
        loops=parts(lambda place: place.loop),
        inner_loops=parts(lambda place: place.inner_loop),
        machine=subject.machine.identity,
        caches=caches if evidence.traffic else {},
    )


def _tally(
    done: list[Executed], traffic: Traffic[str | None] | None, name: str, widths_hold: bool
) -> Tally:
    if why := _why_unsteady(done):
        return Tally(missing=f"Nothing was counted. {why}")
    part = tally(done)
    accessed = part.traffic["L1"]
    if why := _why_unknown(done):
        part = Tally(missing=f"No operations were counted. {why}")
    if not widths_hold:
        part = replace(part, widths=None)
    if traffic is None:
        return part
    if traffic.is_overlooked(name, accessed):
        why = (
            "No traffic is given, because its stride misses the sample of cache sets that was "
            "simulated."
        )
        return replace(part, missing=f"{part.missing} {why}".strip())
    served = part.traffic | traffic.estimate(name)
    return replace(part, traffic=served, traffic_intervals=traffic.intervals(name))


def _why_unknown(done: list[Executed]) -> str | None:
    for each in done:
        if each.instruction and not each.instruction.is_known:
            return (
                f"rooflab does not know the work of instructions such as '{each.instruction.name}'."
            )
    if _unread(done) > _UNREADABLE * sum(each.count for each in done):
        return "It runs code that is in no file, such as that of a JIT compiler."
    return None


def _why_unsteady(done: list[Executed]) -> str | None:
    """Says so if the two counting runs did different work.

    They run at different speeds, so they differ for work that depends on the clock, such as a loop
    that runs for one second. The timed run then did yet another amount.
    """
    work = [each for each in done if each.place.function not in (OPENMP, MPI)]
    weights = [each.instruction.flops if each.instruction else 0 for each in work]
    counts = np.array([(each.count, each.second_count) for each in work], float).reshape(-1, 2)
    flops, instructions = weights @ counts, counts.sum(axis=0)
    first, second = flops if flops[0] > _NEGLIGIBLE * instructions[0] else instructions
    if (change := abs(first - second) / max(first, second, _FEW_INSTRUCTIONS)) <= _VARIES:
        return None
    return f"Its work differs by {change:.0%} between two runs, so it depends on time or chance."


def _unread(done: list[Executed]) -> float:
    return sum(each.count for each in done if not each.instruction)


def _widths_hold(evidence: CountedRun, subject: Subject) -> bool:
    """Whether the counted code had the same vector widths as the timed code."""
    if evidence.build != "timed":
        return False
    if evidence.tool != emulation.TOOL or emulation.has_all_instructions(subject):
        return True
    flops = [(e.count * e.instruction.flops, e.place) for e in evidence.done if e.instruction]
    in_libraries = sum(amount for amount, place in flops if not place.is_own)
    return in_libraries <= _NEGLIGIBLE * sum(amount for amount, _ in flops)


def _operations_origin(evidence: CountedRun, widths_hold: bool, notes: list[str]) -> Origin:
    done = evidence.done
    if (unread := _unread(done)) and not _why_unknown(done):
        notes.append(
            f"The work of {unread:.0f} instructions is left out, because their code is in no file."
        )
    if is_masked := any(each.instruction and each.instruction.is_masked for each in done):
        notes.append(
            "Masked vector instructions count with all their lanes, so the true FLOPs may be fewer."
        )
    if not widths_hold:
        notes.append(
            "The vector width is not known. Valgrind has no AVX-512 or SVE, so it ran other code "
            "than was timed."
        )
    return Origin("counted", evidence.build, is_masked, evidence.tool)


def _traffic_origin(evidence: CountedRun, subject: Subject, notes: list[str]) -> Origin | None:
    if evidence.traffic is None:
        return None
    is_shared, streams = subject.point.threads * subject.point.ranks > 1, False
    if evidence.tool == emulation.TOOL:
        if is_shared:
            notes.append(
                "The threads took turns in one simulated set of caches, so the traffic is "
                "approximate."
            )
        stores = (e.instruction for e in evidence.done if e.instruction and e.instruction.stored)
        if streams := any(each.name.startswith(("movnt", "vmovnt", "stnp")) for each in stores):
            notes.append(
                "Streaming stores are simulated as ordinary stores, so the true traffic may be "
                "less."
            )
    elif is_shared:
        notes.append(
            "The traffic is approximate, since cache lines that pass between cores are not "
            "simulated."
        )
    share = evidence.traffic.share
    return Origin("simulated", evidence.build, is_shared or streams, evidence.tool, share)
