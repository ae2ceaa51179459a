"""Gathers the evidence of a point for its diagnosis."""

from dataclasses import replace

from rooflab.analysis.diagnosis import Diagnosis, diagnose, diagnose_part, diagnose_usage
from rooflab.analysis.evidence import Evidence
from rooflab.analysis.gpu_diagnosis import diagnose_gpu
from rooflab.analysis.profile import Hotspot
from rooflab.analysis.results import Row
from rooflab.analysis.shares import Usage
from rooflab.machine.roof import Roof
from rooflab.store.records import Outcome, RunRecord

_IDLE = 0.03
"""A smaller share of idle CPUs is an error of the measurement."""
_LONG_CALL = 0.02
_LEAST_PART = 0.05
"""A smaller part has too few samples for a time of its own."""


def diagnose_point(
    run: RunRecord, outcome: Outcome, row: Row, roof: Roof | None
) -> Diagnosis | None:
    if not (row.measured and row.work):
        return None
    threads, usage = row.point.cpus, _usage(outcome, row)
    declares_gpu = not run.probe and run.declared and run.declared.kind == "gpu"
    has_warps = outcome.counts and outcome.counts.warps  # An imported point names no device.
    is_gpu = row.device == "gpu" or (not row.device and (declares_gpu or has_warps))
    if not (roof and row.position):
        return diagnose_gpu(row, None) if is_gpu else diagnose_usage(usage, threads)
    efficiency = row.scaling.efficiency if row.scaling and threads > 1 else None
    evidence = Evidence(
        seconds=row.measured.time.value,
        work=row.work,
        threads=threads,
        roof=roof,
        actual=row.position,
        counted=row.counted,
        symptoms=outcome.symptoms,
        usage=usage,
        efficiency=(efficiency.high or efficiency.value) if efficiency else None,
        is_call=run.source is None and not row.is_program,
        is_profiled=outcome.profile is not None,
    )
    return diagnose_gpu(row, evidence) if is_gpu else diagnose(evidence)


def with_traced_parts(row: Row, outcome: Outcome, roof: Roof | None) -> Row:
    """Diagnoses a kernel's functions and loop nests from their traces, where they have any."""
    own, symptoms, counts = row.breakdown, outcome.symptoms, outcome.counts
    if not (own and symptoms and counts and row.measured):
        return row
    usage = _usage(outcome, row)
    seconds = row.measured.time.value * usage.running
    shared = Usage(denormals=usage.denormals, false_sharing=usage.false_sharing)

    def diagnosed(part: Hotspot) -> Hotspot:
        is_loop = part.kind == "loop"
        loops = tuple(e for e in symptoms.loops if (e.nest if is_loop else e.function) == part.name)
        share = sum(each.share for each in loops)
        if part.kind == "rest" or share < _LEAST_PART or not any(each.demand for each in loops):
            return part
        _, found = diagnose_part(
            seconds * share,
            (counts.loops if is_loop else counts.functions).get(part.name),
            roof,
            row.point.cpus,
            shared,
            symptoms=replace(
                symptoms, loops=tuple(replace(e, share=e.share / share) for e in loops)
            ),
        )
        return replace(part, diagnosis=found) if found.shares else part

    functions, loops, hot = (tuple(map(diagnosed, p)) for p in (own.functions, own.loops, own.hot))
    return replace(row, breakdown=replace(own, functions=functions, loops=loops, hot=hot))


def _usage(outcome: Outcome, row: Row) -> Usage:
    measured, threads = row.measured, row.point.cpus
    assert measured
    if row.device == "gpu":
        return Usage()
    if row.is_program:
        # A program's CPU time includes its start-up, which its own time may leave out.
        is_whole = measured.wall and measured.time.value > 0.8 * measured.wall
        system = (measured.system or 0) / (measured.wall or 1) / threads
        return Usage(system=min(1, system) if is_whole else 0)
    # The time is a median, and so leaves out the moments when another program had the CPU.
    samples = outcome.timing.samples if outcome.timing else ()
    asleep = 1 - max((sample.cpus_busy for sample in samples), default=threads) / threads
    if symptoms := outcome.symptoms:
        sleeps = symptoms.asleep > _IDLE
        if threads > 1:  # A worker without work may spin through a short repetition.
            asleep = max(asleep, symptoms.asleep)
    else:
        sleeps = threads > 1 or measured.time.value > _LONG_CALL
    usage = Usage(waiting=asleep if sleeps and asleep > _IDLE else 0)
    if outcome.profile and (hardware := outcome.profile.hardware):
        usage = replace(usage, topdown=hardware.topdown)
    if not symptoms:
        return usage
    system = (1 - usage.waiting) * symptoms.system
    return replace(
        usage,
        system=system,
        waiting=usage.waiting + (1 - usage.waiting - system) * symptoms.waiting,
        page_faults=symptoms.page_faults,
        imbalance=symptoms.imbalance,
        serial=symptoms.serial,
        denormals=symptoms.denormals,
        false_sharing=symptoms.false_sharing,
    )
