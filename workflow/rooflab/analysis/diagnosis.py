"""What limits a point, a function or a loop, and what to try.

The time is split into shares first. The word then names the cause whose cure would remove most.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import inf

from rooflab.analysis import causes
from rooflab.analysis.causes import Cause
from rooflab.analysis.counted import Counted, judge_by_level, main_precision, mix_of
from rooflab.analysis.evidence import NEAR_PATTERN, NEAR_ROOF, Evidence
from rooflab.analysis.roofline import ABOVE_ROOF, RoofPosition, judge
from rooflab.analysis.shares import Shares, Usage, shares_of
from rooflab.core.units import show_seconds
from rooflab.machine.roof import Roof
from rooflab.spec.layout import Work
from rooflab.store.counts import OPENMP, Counts, Origin, Remark, Tally
from rooflab.store.symptoms import SourceLine, Symptoms, TriedStep

RAISE_THE_PEAK = "Only fewer operations or a narrower type would raise the roof."
_MARGIN = 1.1
"""A promised gain is raised by this factor, because the roof and the point are both noisy."""
_LEAST_SHARE = 0.25
"""A cause with a smaller share of the time is not reported as the flaw."""
_LEAST_EXPLAINED = 0.4
_POOR_EFFICIENCY = 0.67
_CALL_SECONDS, _LONE_FORK_SECONDS, _FORK_SECONDS = 100e-9, 1e-6, 8e-6
_CALL_INSTRUCTIONS = 400
"""A call that runs more instructions than this spends its time on work, however short it is."""
_OF_THREADS = ("poor_scaling", "load_imbalance", "false_sharing")
_MEASURED = ("system_time", "denormals", "load_imbalance", "poor_scaling")
_BY_THE_MODEL = ("instruction_bound", "dependency_chain", "division")
_WORTH_TELLING = 0.15
_WEIGHTS = dict.fromkeys(_MEASURED, 1.7) | {"instruction_bound": 0.5}
"""A measured cause is surer than a modelled one, and `instruction_bound` says the least."""
_WHATEVER_THE_ROOF = (*_OF_THREADS, "system_time", "denormals", "branch_misses", "no_fma")


@dataclass(frozen=True, slots=True)
class Diagnosis:
    word: str
    finding: str
    step: str
    gain: float | None = None
    """The most that the step could give."""
    shares: Shares | None = None
    share: float | None = None
    """The share of the time that a cure is expected to remove."""
    lines: tuple[SourceLine, ...] = ()
    """The source of the hot loop."""
    remedies: tuple[str, ...] = ()
    """What rooflab can try itself, the most promising first."""
    tried: TriedStep | None = None
    """The best of the steps that passed the check and gained."""
    tried_in_vain: tuple[TriedStep, ...] = ()
    is_examined: bool = False
    """Whether it rests on counts or traces, and not on the time alone."""


NO_ROOF = Diagnosis(
    "unknown",
    "It has no roof to be compared with.",
    "Give the kernel 'flops' or 'bytes', and set 'probe: true' or declare the hardware.",
)


def diagnose_part(
    seconds: float,
    tally: Tally | None,
    roof: Roof | None,
    threads: int = 1,
    usage: Usage | None = None,
    remarks: tuple[Remark, ...] = (),
    symptoms: Symptoms | None = None,
) -> tuple[RoofPosition | None, Diagnosis]:
    """Judges a program, a function or a loop by its counts. `seconds` is its wall time."""
    usage = usage or Usage()
    if not (roof and tally and seconds > 0):
        uncounted = Diagnosis("unknown", "It was not counted.", "Set 'count: true'.")
        return None, diagnose_usage(usage, threads, uncounted if roof else NO_ROOF)
    moved = next((n for name in ("DRAM", "L1") if (n := tally.traffic.get(name)) is not None), None)
    work = Work(tally.total_flops, tally.integer_ops, moved, None, 0, 0, 0)
    if "DRAM" not in tally.traffic:  # Nothing tells where its data are, so it gets L1's roof.
        work = replace(work, working_set=1)
    if not (plain := judge(roof, work, seconds, (main_precision(tally) or "fp64",))):
        return None, diagnose_usage(usage, threads)
    counts = Counts(0, tally, Origin("counted"), Origin("simulated"), remarks=remarks)
    position, _ = judge_by_level(plain, roof, counts, work.flops, seconds)
    counted = Counted(counts, mix_of(tally), None, compulsory=plain)
    case = Evidence(seconds, work, threads, roof, position, counted, symptoms, usage)
    return position, diagnose(replace(case, is_call=False, is_part=True))


def diagnose_usage(usage: Usage, threads: int, otherwise: Diagnosis = NO_ROOF) -> Diagnosis:
    """Without a roof, only what was measured directly can be named."""
    is_known = usage.topdown or usage.running < 1 - _LEAST_SHARE
    shares = shares_of([], usage) if is_known else None
    cause = largest_cause(causes.measured_causes(usage, threads))
    if not cause:
        return replace(otherwise, shares=shares)
    return replace(_of_cause(cause, _MARGIN / max(0.01, 1 - cause.share)), shares=shares)


def diagnose(case: Evidence) -> Diagnosis:
    if case.compulsory.lacks_bandwidth:
        if not case.loops:
            finding = f"The data fit in {case.compulsory.holder}, whose bandwidth is not known."
            return Diagnosis("unknown", finding, "Set 'probe: true'.")
        case = _under_the_peak(case)
    if case.compulsory.fraction > 1.5 * ABOVE_ROOF:
        step, shares = "Check 'flops' and 'bytes'.", case.shares if case.loops else None
        return Diagnosis("unknown", "It is far above its roof.", step, shares=shares)
    found = _too_small(case) or _by_cause(case)
    hottest = next((loop.traced.lines for loop in case.loops if loop.traced), ())
    remarks = (
        case.shares.misfit * bool(case.loops),
        *(case.symptoms.notes if case.symptoms else ()),
    )
    finding = " ".join(filter(None, (found.finding, *remarks)))
    return replace(
        found,
        is_examined=bool(case.loops),
        finding=finding,
        shares=case.shares,
        lines=found.lines or hottest,
    )


def _under_the_peak(case: Evidence) -> Evidence:
    """A slower level than the one with the data is no limit, so only the core's peak is used."""
    position = case.compulsory
    share = (case.work.flops or 0) / case.seconds / case.roof.peaks.get(position.peak or "", inf)
    position = replace(position, bound="compute", fraction=max(share, 1e-3), pattern_fraction=None)
    counted = case.counted and replace(case.counted, compulsory=position)
    return replace(case, actual=position, counted=counted)


def _by_cause(case: Evidence) -> Diagnosis:
    found = list(causes.measured_causes(case.usage, case.threads))
    found += causes.modelled_causes(case) if case.loops else ()
    if not any(cause.word in _OF_THREADS and cause.share >= _LEAST_SHARE for cause in found):
        found += _poor_efficiency(case)
    is_at_roof = causes.is_at_roof(case)
    if is_at_roof:
        found = [cause for cause in found if cause.word in _WHATEVER_THE_ROOF]
    if case.compulsory.fraction >= NEAR_ROOF and case.compulsory.bound != "compute":
        found = [cause for cause in found if cause.share >= 1.5 * _LEAST_SHARE]
    cause = largest_cause(found)
    if not (cause or is_at_roof) and case.loops:  # Several small causes share the time.
        cause = max(found, key=lambda cause: cause.share)
    if (cause and cause.word == "at_roof") or (is_at_roof and not cause):
        return at_roof(case)
    explained = case.shares.explained
    is_guess = case.shares.source == "model" and (explained or 1) < _LEAST_EXPLAINED
    if not cause or not cause.share or (is_guess and cause.word in _BY_THE_MODEL):
        return _unknown(case)
    cause = replace(cause, share=min(cause.share, 1 if is_at_roof else 1 - case.floor))
    return _of_cause(cause, _most_gain(case, cause))


def largest_cause(found: Iterable[Cause]) -> Cause | None:
    """None if no cause is large. Other measured causes of some size are added to its finding."""
    found = list(found)
    large = (cause for cause in found if cause.share >= _LEAST_SHARE)
    cause = max(large, key=lambda cause: cause.share * _WEIGHTS.get(cause.word, 1), default=None)
    for other in found:
        if (
            cause
            and other.word in _MEASURED
            and other.word != cause.word
            and other.share >= _WORTH_TELLING
        ):
            remedies = tuple(dict.fromkeys((*cause.remedies, *other.remedies)))
            cause = replace(cause, finding=f"{cause.finding} {other.finding}", remedies=remedies)
    return cause


def _of_cause(cause: Cause, gain: float) -> Diagnosis:
    lines = cause.loop.lines if cause.loop else ()
    return Diagnosis(
        cause.word, cause.finding, cause.step, gain, None, cause.share, lines, cause.remedies
    )


def _most_gain(case: Evidence, cause: Cause) -> float:
    to_roof = _MARGIN / max(case.compulsory.fraction, 1e-3)
    lanes = (case.roof.vector_bits or 512) / (32 if case.demand.fp32_flops else 64)
    limits = {
        "no_fma": 2,
        "not_vectorized": min(lanes, to_roof) if case.demand.flops else to_roof,
        "poor_scaling": _MARGIN / max(0.01, 1 - cause.share),
        "load_imbalance": _MARGIN / max(0.01, 1 - cause.share),
    }
    return max(1, limits.get(cause.word, to_roof))


def _poor_efficiency(case: Evidence) -> list[Cause]:
    """Threads that saturate a shared memory level also scale badly, but `at_roof` names that."""
    efficiency, actual = case.efficiency, case.actual
    near = _POOR_EFFICIENCY if actual.bound != "DRAM" else NEAR_ROOF
    if efficiency is None or efficiency > _POOR_EFFICIENCY or actual.fraction > near:
        return []
    if actual.bound == "DRAM" and (actual.pattern_fraction or 0) > _POOR_EFFICIENCY:
        return []
    finding = f"Its parallel efficiency is at most {efficiency:.0%}."
    step = "Look for a serial part, for locks or atomics, and for data that several threads write."
    return [Cause("poor_scaling", 1 - efficiency, finding, step, ("one_thread",))]


def _too_small(case: Evidence) -> Diagnosis | None:
    seconds, threads = case.seconds, case.threads
    overhead, step = _CALL_SECONDS, "Inline it"
    cause = "so much of that may go to the call itself, and to starting and ending its loops"
    instructions = case.counted.counts.total.instructions if case.counted else None
    functions = {each.function for each in case.symptoms.loops} if case.symptoms else set()
    functions |= set(case.counted.counts.functions if case.counted else ())
    if seconds > _CALL_SECONDS and (threads > 1 or OPENMP in functions):
        overhead = _FORK_SECONDS if threads > 1 else _LONE_FORK_SECONDS
        cause = "which is about the cost of starting and joining threads"
        step = "Run small sizes on one thread"
    elif threads == 1 and (instructions or 0) > _CALL_INSTRUCTIONS:
        return None
    if not case.is_call or seconds > overhead or case.floor >= NEAR_ROOF:
        return None
    gain = _MARGIN / case.compulsory.fraction
    if threads > 1:
        # One thread can reach only its share of the roof, and several threads must be started.
        gain = max(gain / threads, 1 / (1 / gain + _CALL_SECONDS / max(seconds, _CALL_SECONDS)))
    return Diagnosis(
        "too_small",
        f"A call takes {show_seconds(seconds)}, {cause}.",
        f"{step}, or give each call more work.",
        max(gain, 1),
        share=max(0, 1 - threads * case.compulsory.fraction),
        remedies=("one_thread",),
    )


def at_roof(case: Evidence) -> Diagnosis:
    actual, of_pattern = case.actual, case.compulsory.pattern_fraction or 0
    if actual.bound == "compute" and case.shares.limited_by != "memory":
        finding = f"It reaches {actual.fraction:.0%} of the core's peak."
        if case.loops and causes.uses_half_width(case, case.loops[0]):
            finding += f" {causes.HALF_WIDTH}"
            return Diagnosis("at_roof", finding, "Use wider vectors.", remedies=("wide",))
        return Diagnosis("at_roof", finding, RAISE_THE_PEAK)
    level = actual.level if actual.bound == "compute" else actual.bound
    if level == "L1" and case.shares.limited_by == "memory":
        level = case.busiest_level or level
    step = f"Only less traffic through {level} would raise the roof: "
    if causes.steps_in_time(case):
        finding = (
            "It updates its arrays in place many times, as time steps do, and each pass is limited "
            f"by the bandwidth of {level}."
        )
        return Diagnosis("at_roof", finding, f"{step}do several steps on one block at a time.")
    finding = f"It reaches {actual.fraction:.0%} of the bandwidth of {level}."
    if actual.fraction < NEAR_ROOF and of_pattern > ABOVE_ROOF:
        finding = (
            "It moves its data faster than the probe did with a similar mix of reads and writes."
        )
    elif actual.fraction < NEAR_ROOF and of_pattern >= NEAR_PATTERN:
        finding = (
            f"It reaches {of_pattern:.0%} of the bandwidth that {level} has for its mix of reads "
            "and writes."
        )
    elif actual.fraction < NEAR_ROOF or actual.bound != level:
        finding = (
            f"It waits for {level} for {case.shares.memory:.0%} of the time, and moves little "
            "more than the compulsory traffic."
        )
    return Diagnosis("at_roof", finding, f"{step}fuse loops, block them, or use a narrower type.")


def _unknown(case: Evidence) -> Diagnosis:
    if case.loops:
        step = "Set 'profile: true' to see which source lines take the time."
        if case.is_part or case.is_profiled:
            step = "Look at its hottest source lines."
        if case.threads > 1 and case.efficiency is None:
            step = f"Sweep 'threads' from 1 to see how it scales. {step}"
        return Diagnosis("unknown", "No cause was found that explains its time.", step)
    notes = case.counted.all_notes if case.counted else ""
    return Diagnosis(
        "unknown",
        "There is no diagnosis, since it was timed but not counted.",
        notes or "Set 'count: true' to get one.",
    )
