"""Makes the row of a point from its own records and those of its baseline."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from rooflab.analysis import counted
from rooflab.analysis.cautions import REMEDIES, Caution, cautions
from rooflab.analysis.counted import Counted
from rooflab.analysis.gpu import GpuKernel, occupancy
from rooflab.analysis.profile import breakdown
from rooflab.analysis.projection import Demands, Projection, project
from rooflab.analysis.results import Measured, Row
from rooflab.analysis.roofline import RoofPosition, judge
from rooflab.core.point import Point
from rooflab.core.statistics import Estimate
from rooflab.engine.comparison import ITSELF, Timed, compare
from rooflab.machine.roof import Roof
from rooflab.spec.layout import Work
from rooflab.store.records import Outcome, RunRecord
from rooflab.store.searches import FINALIST
from rooflab.store.timings import Timing


def row_of(
    run: RunRecord,
    outcome: Outcome,
    label: str,
    roof: Roof | None,
    timed: Mapping[Point, Timed],
    baseline: Timing | None,
    noise: float,
) -> Row:
    point, work, counts, timing = outcome.point, outcome.work, outcome.counts, outcome.timing
    declared_flops = work.flops if work else None
    if work and counts and timing and outcome.is_program:
        counts = counted.of_whole_program(counts, timing)
        # A program that declares no arrays and no bytes has 0, which is not known to be true.
        work = work if work.bytes else replace(work, bytes=None, working_set=None)
    if work and counts:
        work = counted.filled(work, counts.total)
    own = Counted(counts, counted.mix_of(counts.total), declared_flops) if counts else None
    measured, position, comparison, doubts = None, None, None, tuple[Caution, ...]()
    if timing and work:
        measured = _measured(timing, timed[point].time, work)
        if roof and not (timing.reported and timing.reported.elsewhere):
            position, own = _judged(outcome, work, measured.time.value, own, roof)
        doubts = cautions(run, outcome, measured.time, position, baseline, noise)
        if own and own.disagreement:
            doubts += (Caution("declared_flops", own.disagreement, REMEDIES["declared_flops"]),)
    if timing and baseline and (base := outcome.baseline):
        comparison = ITSELF if base == point else compare(timed[base], timed[point], run.policy)
    # Counted traffic depends on this machine's caches, so a projection uses the declared bytes.
    here = (own and own.compulsory) or position
    return Row(
        point=point,
        label=label,
        status=outcome.status,
        message=outcome.message,
        agreement=outcome.agreement,
        stage=outcome.stage,
        work=work,
        declared_work=outcome.work,
        errors=outcome.errors,
        measured=measured,
        position=position,
        comparison=comparison,
        cautions=doubts if outcome.stage in ("", FINALIST) else (),
        device=outcome.device,
        is_program=outcome.is_program,
        counted=own,
        breakdown=breakdown(outcome.profile, counts, point.threads),
        gpu_kernels=tuple(
            GpuKernel(usage, occupancy(usage), outcome.divergence) for usage in outcome.resources
        ),
        size=problem_size(outcome),
        projections=_projections(run, outcome, work, measured, here),
    )


def problem_size(outcome: Outcome) -> tuple[float, ...]:
    """Defines "the largest problem": by declared work, then by parameters, then by CPUs.

    Counted work is not used, since it differs between the variants of one problem.
    """
    point, work = outcome.point, outcome.work
    amounts = (work.flops or work.ops or 0, work.bytes or 0) if work else (0, 0)
    numbers = [value for value in point.parameters.values() if not isinstance(value, str)]
    return *amounts, *numbers, point.cpus, -point.ranks


def _judged(
    outcome: Outcome, work: Work, seconds: float, own: Counted | None, roof: Roof
) -> tuple[RoofPosition | None, Counted | None]:
    """The point's position under its roof, and its counts with what the roof adds to them."""
    peaks, is_cold = outcome.peaks, outcome.point.cache == "cold"
    if own and own.declared_flops is None and not any("_" in name for name in peaks):
        precision = counted.main_precision(own.counts.total)
        peaks = (precision,) if precision and precision in roof.peaks else peaks
    plain = judge(roof, work, seconds, peaks, is_cold)
    if own is None or plain is None:
        return plain, own
    if work.working_set and not is_cold:
        traffic = own.counts.total.traffic.get(plain.level, 0)
        roof = roof.for_traffic(work.working_set, plain.level, traffic)
    position, notes = counted.judge_by_level(plain, roof, own.counts, work.flops, seconds)
    peak = counted.mix_peak(roof, own.counts.total, plain.peak)
    return position, replace(own, mix_peak=peak, compulsory=plain, notes=notes)


def _projections(
    run: RunRecord,
    outcome: Outcome,
    work: Work | None,
    measured: Measured | None,
    here: RoofPosition | None,
) -> tuple[Projection, ...]:
    point, device = outcome.point, outcome.device or (run.declared and run.declared.kind)
    cpus = None if device == "gpu" else point.cpus
    demands = Demands(work, outcome.peaks, cpus, point.cache == "cold")
    seconds = measured.time.value if measured else None
    return tuple(project(demands, seconds, here, machine) for machine in run.project)


def _measured(timing: Timing, time: Estimate, work: Work) -> Measured:
    """The times are either rooflab's own samples, or those that another tool reported."""
    samples, reported, times = timing.samples, timing.reported, timing.times
    digest = reported.digest if reported else None
    quartiles = statistics.quantiles(times, method="inclusive") if len(times) > 1 else None
    mean = digest.mean if digest else statistics.fmean(times)

    def per(amount: float | None, seconds: float | None) -> float | None:
        return None if amount is None or not seconds else amount / seconds

    measured = partial(
        Measured,
        time=time,
        times=times,
        calls=reported.calls if reported else tuple([sample.calls for sample in samples]),
        mean=mean,
        deviation=digest.deviation if digest else _deviation(times) if quartiles else None,
        quartile_range=quartiles[2] - quartiles[0] if quartiles else None,
        flop_rate=per(work.flops, time.value),
        op_rate=per(work.ops, time.value),
        byte_rate=per(work.bytes, time.value),
        mean_flop_rate=per(work.flops, mean),
        digest=digest,
    )
    if reported:
        return measured(user=reported.user, system=reported.system, peak_bytes=reported.peak_bytes)
    copies = [sample.transfer_seconds for sample in samples if sample.transfer_seconds]
    return measured(
        stop_reason=timing.stop_reason,
        timed_on=timing.schedule.timed_on if timing.schedule else "",
        gauge=timing.gauge,
        wall=statistics.fmean([sample.wall_seconds for sample in samples]),
        user=statistics.fmean([sample.user_seconds for sample in samples]),
        system=statistics.fmean([sample.system_seconds for sample in samples]),
        peak_bytes=max([sample.peak_bytes for sample in samples]),
        cpus_busy=statistics.median([sample.cpus_busy for sample in samples]),
        metrics={key: _median(s.metrics.get(key) for s in samples) for key in samples[0].metrics},
        transfers=tuple(map(statistics.median, zip(*copies, strict=True))),
    )


def _deviation(times: Sequence[float]) -> float:
    """`statistics.stdev` computes with exact fractions, which is slow for thousands of points."""
    return math.dist(times, [statistics.fmean(times)] * len(times)) / math.sqrt(len(times) - 1)


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.median(known) if known else None
