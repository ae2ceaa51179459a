"""Makes the row of a point from its own records and those of its baseline."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import replace

from rooflab.analysis import counted
from rooflab.analysis.cautions import Caution, cautions
from rooflab.analysis.counted import Counted
from rooflab.analysis.gpu import GpuKernel, occupancy
from rooflab.analysis.profile import breakdown
from rooflab.analysis.projection import project
from rooflab.analysis.results import Measured, Row
from rooflab.analysis.roofline import judge
from rooflab.engine.comparison import timed_of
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
    baseline: Timing | None,
    noise: float,
) -> Row:
    work, counts, timing = outcome.work, outcome.counts, outcome.timing
    declared_flops = work.flops if work else None
    if work and counts and timing and outcome.is_program:
        counts = counted.of_whole_program(counts, timing)
        # A program that declares no arrays and no bytes has 0, which is not known to be true.
        work = work if work.bytes else replace(work, bytes=None, working_set=None)
    if work and counts:
        work = counted.filled(work, counts.total)
    row = Row(
        point=outcome.point,
        label=label,
        status=outcome.status,
        message=outcome.message,
        agreement=outcome.agreement,
        stage=outcome.stage,
        work=work,
        errors=outcome.errors,
        measured=_measured(timing, work) if timing and work else None,
        device=outcome.device,
        is_program=outcome.is_program,
        counted=Counted(counts, counted.mix_of(counts.total), declared_flops) if counts else None,
        breakdown=breakdown(outcome.profile, counts, outcome.point.threads),
        gpu_kernels=tuple(
            GpuKernel(usage, occupancy(usage), outcome.divergence) for usage in outcome.resources
        ),
    )
    if timing and (measured := row.measured):
        if roof and not (timing.reported and timing.reported.elsewhere):
            row = _judged(row, roof, outcome.peaks)
        found = cautions(run, outcome, measured.time, row.position, baseline, noise)
        if row.counted and row.counted.disagreement:
            found += (Caution("declared_flops", row.counted.disagreement),)
        row = replace(row, cautions=found if outcome.stage in ("", FINALIST) else ())
    return _projected(run, outcome, row) if run.project else row


def _judged(row: Row, roof: Roof, peaks: tuple[str, ...]) -> Row:
    assert row.work and row.measured
    own, seconds = row.counted, row.measured.time.value
    if own and own.declared_flops is None and not any("_" in name for name in peaks):
        precision = counted.main_precision(own.counts.total)
        peaks = (precision,) if precision and precision in roof.peaks else peaks
    plain = judge(roof, row.work, seconds, peaks, row.point.cache == "cold")
    if own is None or plain is None:
        return replace(row, position=plain)
    if row.work.working_set and row.point.cache != "cold":
        traffic = own.counts.total.traffic.get(plain.level, 0)
        roof = roof.for_traffic(row.work.working_set, plain.level, traffic)
    position, notes = counted.judge_by_level(plain, roof, own.counts, row.work.flops, seconds)
    peak = counted.mix_peak(roof, own.counts.total, plain.peak)
    own = replace(own, mix_peak=peak, compulsory=plain, notes=notes)
    return replace(row, position=position, counted=own)


def _projected(run: RunRecord, outcome: Outcome, row: Row) -> Row:
    """Counted traffic depends on this machine's caches, so the declared bytes are carried over."""
    device = outcome.device or (run.declared.kind if run.declared else "cpu")
    outcome = replace(outcome, work=row.work, device=device)
    seconds = row.measured.time.value if row.measured else None
    here = (row.counted and row.counted.compulsory) or row.position
    return replace(row, projections=tuple(project(outcome, seconds, here, m) for m in run.project))


def _measured(timing: Timing, work: Work) -> Measured:
    """The times are either rooflab's own samples, or those that another tool reported."""
    samples, reported, times = timing.samples, timing.reported, timing.times
    time, digest = timed_of(timing).time, reported.digest if reported else None
    quartiles = statistics.quantiles(times, method="inclusive") if len(times) > 1 else None
    mean = digest.mean if digest else statistics.fmean(times)

    def per(amount: float | None, seconds: float | None) -> float | None:
        return None if amount is None or not seconds else amount / seconds

    measured = Measured(
        time=time,
        times=times,
        calls=reported.calls if reported else tuple(sample.calls for sample in samples),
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
        user, system, peak_bytes = reported.user, reported.system, reported.peak_bytes
        return replace(measured, user=user, system=system, peak_bytes=peak_bytes)
    copies = [sample.transfer_seconds for sample in samples if sample.transfer_seconds]
    return replace(
        measured,
        stop_reason=timing.stop_reason,
        timed_on=timing.schedule.timed_on if timing.schedule else "",
        gauge=timing.gauge,
        wall=statistics.fmean(sample.wall_seconds for sample in samples),
        user=statistics.fmean(sample.user_seconds for sample in samples),
        system=statistics.fmean(sample.system_seconds for sample in samples),
        peak_bytes=max(sample.peak_bytes for sample in samples),
        cpus_busy=statistics.median(sample.cpus_busy for sample in samples),
        metrics={key: _median(s.metrics.get(key) for s in samples) for key in samples[0].metrics},
        transfers=tuple(map(statistics.median, zip(*copies, strict=True))),
    )


def _deviation(times: Sequence[float]) -> float:
    """`statistics.stdev` computes with exact fractions, which is slow for thousands of points."""
    return math.dist(times, [statistics.fmean(times)] * len(times)) / math.sqrt(len(times) - 1)


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.median(known) if known else None
