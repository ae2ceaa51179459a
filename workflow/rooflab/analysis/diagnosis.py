"""What limits a point, what to try, and the most that this could gain.

A rule names a flaw only if it accounts for much of the measured time. Rules are tried rank by rank,
and within a rank the largest share of the time wins. docs/diagnosis.md gives the reasons.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from rooflab.analysis.counted import Counted, judge_by_level, main_precision, mix_of, served_by
from rooflab.analysis.in_core import core_time, demand_of
from rooflab.analysis.roofline import ABOVE_ROOF, RoofPosition, judge
from rooflab.analysis.shares import Shares, Usage, shares_of, split
from rooflab.core.units import show_bytes, show_seconds
from rooflab.machine.roof import Roof
from rooflab.spec.layout import Work
from rooflab.store.counts import OPENMP, Counts, Origin, Remark, Tally

_NEAR_ROOF = 0.5
_MARGIN = 1.1
"""A promised gain is raised by this factor, because the roof and the point are both noisy."""
_NEAR_PATTERN = 0.7
_POOR_EFFICIENCY = 0.67
_CALL_SECONDS, _LONE_FORK_SECONDS, _FORK_SECONDS = 100e-9, 1e-6, 8e-6
_EXCESS = 1.6
_LINE = 64
_CHAINS = 48
"""Few cores can keep more cache misses than this in flight."""


@dataclass(frozen=True)
class Diagnosis:
    word: str
    finding: str
    step: str
    gain: float | None = None
    """The most that the step could give."""
    shares: Shares | None = None


NO_ROOF = Diagnosis(
    "unknown",
    "It has no roof.",
    "Give the kernel 'flops' or 'bytes', and set 'probe: true' or declare the hardware.",
)
Found = tuple[float, Diagnosis] | None
"""What a rule returns: the share of the time that its flaw accounts for, and the diagnosis."""


@dataclass(frozen=True)
class Evidence:
    """What the rules know about a timed point that has a roof."""

    seconds: float
    work: Work
    threads: int
    roof: Roof
    actual: RoofPosition
    counted: Counted | None
    cpus_busy: float | None = None
    efficiency: float | None = None
    """The upper end of the interval of the parallel efficiency."""
    vector_bits: int | None = None
    can_count: bool = True
    is_gpu: bool = False
    is_profiled: bool = False

    @property
    def compulsory(self) -> RoofPosition:
        """The position by the declared bytes. `actual` uses the counted traffic, if any."""
        return (self.counted and self.counted.compulsory) or self.actual

    @property
    def tally(self) -> Tally:
        return self.counted.counts.total if self.counted else Tally()

    @property
    def headroom(self) -> float:
        """The gain from reaching the roof with the traffic that the point has now."""
        return _MARGIN / self.actual.fraction

    @property
    def lean_headroom(self) -> float:
        """The gain from reaching the roof with only the compulsory traffic."""
        return _MARGIN / self.compulsory.fraction

    @property
    def scalar_share(self) -> float:
        return self.share_of_flops((self.tally.widths or {}).get(0))

    def share_of_time(self, amount: float | None, ceiling: str) -> float:
        rate = self.roof.peaks.get(f"{self.actual.peak or 'fp64'}_{ceiling}")
        return amount / rate / self.seconds if amount and rate else 0

    def share_of_flops(self, amount: float | None) -> float:
        return (amount or 0) / (self.tally.total_flops or 1)


def diagnose_part(
    seconds: float,
    tally: Tally | None,
    roof: Roof | None,
    threads: int = 1,
    usage: Usage | None = None,
    remarks: tuple[Remark, ...] = (),
) -> tuple[RoofPosition | None, Diagnosis]:
    """Judges a program, a function or a loop by its counts. `seconds` is its wall time."""
    if not (roof and tally and seconds > 0):
        return None, NO_ROOF
    moved = next((n for name in ("DRAM", "L1") if (n := tally.traffic.get(name)) is not None), None)
    work = Work(tally.total_flops, tally.integer_ops, moved, None, 0, 0, 0)
    if not (plain := judge(roof, work, seconds, (main_precision(tally) or "fp64",))):
        return None, NO_ROOF
    counts = Counts(0, tally, Origin("counted"), Origin("simulated"), remarks=remarks)
    position, _ = judge_by_level(plain, roof, counts, work.flops, seconds)
    counted = Counted(counts, mix_of(tally), None, compulsory=plain)
    case = Evidence(seconds, work, threads, roof, position, counted, can_count=False)
    return position, diagnose(case, usage)


def diagnose(case: Evidence, usage: Usage | None = None) -> Diagnosis:
    usage, splits = usage or Usage(), []
    if demand := demand_of(case.tally):
        served = served_by(case.roof, case.tally.traffic)
        moving = sum(n / rate for name, (n, rate) in served.items() if name != "L1")
        most = case.seconds if demand.scattered_lines else 1.5 * moving
        model = core_time(demand, case.roof)
        splits = [split(case.seconds * usage.running, model, 0, most)]
    return replace(_word(case), shares=shares_of(splits, usage) if splits else None)


def _word(case: Evidence) -> Diagnosis:
    if case.compulsory.lacks_bandwidth:
        finding = f"The data fits in {case.compulsory.holder}, whose bandwidth is not known."
        return Diagnosis("unknown", finding, "Set 'probe: true'.")
    if case.compulsory.fraction > 1.5 * ABOVE_ROOF:
        return Diagnosis("unknown", "It is far above its roof.", "Check 'flops' and 'bytes'.")
    for rank in _RANKS:
        if found := [each for rule in rank if (each := rule(case))]:
            return max(found, key=lambda each: each[0])[1]
    return _unknown(case)


def _unknown(case: Evidence) -> Diagnosis:
    if case.counted is None or case.counted.counts.operations is None:
        step = "Set 'count: true' to see its instructions and traffic."
        if not case.can_count:
            step = "Declare its hot loop as a kernel, with 'count: true'."
        step = (case.counted and case.counted.all_notes) or step
        return Diagnosis("unknown", "Its time alone does not tell why.", step)
    step = "Set 'profile: true' to find its hottest lines."
    if case.is_profiled or case.is_gpu or not case.can_count:
        step = "Look at its hottest lines."
    if case.threads > 1 and case.efficiency is None:
        step = "Sweep 'threads' from 1 to see how it scales. " + step
    return Diagnosis("unknown", "No one flaw that the counts can show accounts for its time.", step)


# These rules need only the time of the whole call.


def too_small(case: Evidence) -> Found:
    seconds = case.seconds
    overhead, cause, step = _overhead(case)
    is_call = case.can_count or case.is_gpu
    if not is_call or seconds > overhead or case.compulsory.fraction >= _NEAR_ROOF:
        return None
    finding = f"A call takes {show_seconds(seconds)}, about the cost of {cause}."
    gain = case.lean_headroom
    if (threads := case.threads) > 1:
        # One thread can reach only its share of the roof, and several threads must be started.
        gain = max(gain / threads, 1 / (1 / gain + _CALL_SECONDS / max(seconds, _CALL_SECONDS)))
    return 1, Diagnosis("too_small", finding, f"{step}, or give each call more work.", max(gain, 1))


def _overhead(case: Evidence) -> tuple[float, str, str]:
    """Returns the fixed cost of such a call in seconds, its cause, and how to avoid it."""
    if case.is_gpu:
        return _FORK_SECONDS, "a launch", "Fuse it with its neighbours"
    functions = case.counted.counts.functions if case.counted else {}
    if case.seconds > _CALL_SECONDS and (case.threads > 1 or OPENMP in functions):
        overhead = _FORK_SECONDS if case.threads > 1 else _LONE_FORK_SECONDS
        return overhead, "starting and joining threads", "Use no threads below some size"
    return _CALL_SECONDS, "the call and its loop's two ends", "Inline it"


def poor_scaling(case: Evidence) -> Found:
    """Threads that saturate a shared memory level also scale badly, but `at_roof` names that."""
    busy = case.cpus_busy / case.threads if case.cpus_busy and case.threads > 1 else None
    efficiency = busy if case.efficiency is None else case.efficiency
    near = _POOR_EFFICIENCY if case.actual.bound != "DRAM" else _NEAR_ROOF
    if efficiency is None or efficiency > _POOR_EFFICIENCY or case.actual.fraction > near:
        return None
    if case.actual.bound == "DRAM" and (case.actual.pattern_fraction or 0) > _POOR_EFFICIENCY:
        return None
    finding = f"Its parallel efficiency is at most {efficiency:.0%}."
    step = "Look for a serial part, uneven shares of the work, locks, or writes to shared lines."
    if busy is not None and busy < _POOR_EFFICIENCY:
        finding += f" {case.threads} threads kept {case.cpus_busy:.1f} CPUs busy."
    return 1, Diagnosis("poor_scaling", finding, step, min(_MARGIN / efficiency, case.headroom))


def at_roof(case: Evidence) -> Found:
    actual, compulsory = case.actual, case.compulsory
    excess = excess_of(case)
    is_lean = not excess or excess[0] < _EXCESS
    of_pattern = compulsory.pattern_fraction or 0
    near_pattern = compulsory.bound != "compute" and of_pattern >= _NEAR_PATTERN
    is_near = is_lean and (near_pattern or actual.fraction >= _NEAR_ROOF)
    if compulsory.fraction < _NEAR_ROOF and (not is_near or division_share(case) > 0.85):
        return None
    finding = "Little is left at this intensity."
    if actual.fraction < _NEAR_ROOF and near_pattern:
        finding = f"It moves {of_pattern:.0%} of what its mix of reads and writes can. {finding}"
    step = "Less traffic would not raise the roof: only fewer FLOPs or a narrower type would help."
    if actual.bound != "compute":
        step = (
            f"Less traffic through {actual.bound} would raise the roof: fuse loops, block, or use "
            "a narrower type."
        )
    return 1, Diagnosis("at_roof", finding, step)


# These rules look at the counted instructions.


def no_fma(case: Evidence) -> Found:
    """Comes before `at_roof`: a core with separate adders can pass half its roof without FMA."""
    share = case.share_of_flops(case.tally.fusable_flops)
    is_scalar = case.scalar_share > 0.5
    if share < 0.5 or is_scalar or case.actual.bound != "compute" or case.actual.fraction < 0.2:
        return None
    is_waiting = chain_share(case) > 0.7 and case.actual.fraction < _NEAR_ROOF
    if is_waiting or division_share(case) > 0.5:
        return None
    return share, Diagnosis(
        "no_fma",
        f"{share:.0%} of the FLOPs are separate multiplications and additions that could pair up.",
        "Let the compiler fuse them: -march=native and -ffp-contract=fast, which -std=c99 and "
        "clang leave off.",
        2,
    )


def division_share(case: Evidence) -> float:
    is_scalar = case.scalar_share > 0.5
    floating = case.share_of_time(
        case.tally.divisions, "scalar_division" if is_scalar else "division"
    )
    # An integer division takes at least as long as a scalar floating one.
    return floating + case.share_of_time(case.tally.integer_divisions, "scalar_division")


def division(case: Evidence) -> Found:
    if (share := division_share(case)) < 0.3:
        return None
    count = (case.tally.divisions or 0) + (case.tally.integer_divisions or 0)
    # Below 60% of the time, the divisions may only be links of a dependency chain.
    return share + (share > 0.6), Diagnosis(
        "division",
        f"Its {count:.3g} divisions and square roots need {min(share, 1):.0%} of the time.",
        "Multiply by a reciprocal that is computed once, or put the terms over one denominator.",
        case.headroom,
    )


def chain_share(case: Evidence) -> float:
    """The share of the time that dependent operations need, at the latency of an FMA.

    An addition may take half of that latency. A share above 2.5 can only mean that the core
    overlaps the chains of short loops.
    """
    share = case.share_of_time(case.tally.chained_flops, "chain")
    return min(share, 1) if share < 2.5 else 0


def dependency_chain(case: Evidence) -> Found:
    if (share := chain_share(case)) < (0.85 if _is_mostly_calls(case) else 0.55):
        return None
    return share, Diagnosis(
        "dependency_chain",
        f"Operations that each wait for the one before take about {share:.0%} of the time.",
        "Keep several sums or chains at once: 'omp simd reduction', -ffast-math, or by hand.",
        case.headroom,
    )


def not_vectorized(case: Evidence) -> Found:
    tally, counted = case.tally, case.counted
    scalar = case.scalar_share
    if scalar < 0.7 or not counted or (tally.total_flops or 0) < 0.05 * (tally.instructions or 0):
        return None
    finding = f"{scalar:.0%} of the FLOPs are scalar."
    for remark in counted.counts.remarks[:1]:
        finding += f" The compiler says of {remark.file}:{remark.line}: {remark.text}."
    step = "Get the loop vectorized: -O3 -march=native, 'restrict' or 'omp simd', stride 1."
    lanes = (case.vector_bits or 512) / (32 if "fp32" in (tally.flops or {}) else 64)
    gain = min(lanes, case.lean_headroom)
    if _is_mostly_calls(case):
        step = "Inline what the loop calls. For exp or sin, -ffast-math lets it call vector ones."
        gain = case.lean_headroom
    return 0.52, Diagnosis("not_vectorized", finding, step, gain)


def _is_mostly_calls(case: Evidence) -> bool:
    """A dependency chain overlaps with such calls, and vector code also removes their cost."""
    loops = case.counted.counts.loops if case.counted else {}
    inside = sum(loop.instructions or 0 for loop in loops.values())
    return bool(loops) and inside < 0.6 * (case.tally.instructions or 0)


# These rules look at the use of memory.


def memory_latency(case: Evidence) -> Found:
    """Finds loads that wait for each other, or that the prefetcher cannot predict."""
    tally, seconds = case.tally, case.seconds * case.threads
    lines = tally.traffic.get("L2", 0) / _LINE
    loads = tally.indirect_loads or 0
    chased = (tally.chained_loads or 0) > 0.02 * (tally.instructions or 1)
    if not (chased or (loads and lines > 0.3 * loads and loads > 0.3 * lines)):
        return None
    loads = (tally.chained_loads or 1) if chased else loads
    origin = "the load before" if chased else "data or a hash"
    each = show_seconds(seconds / loads)
    finding = f"{loads:.3g} loads take their address from {origin}: {each} a load."
    if not chased:
        step = "Prefetch, or store the data in the order of its use."
        return 2, Diagnosis("memory_latency", finding, step, case.lean_headroom)
    step = f"Follow several chains at once; the gain is for up to {_CHAINS}."
    gain = case.lean_headroom
    level = next((each for each in case.roof.levels[1:] if each.name == case.actual.bound), None)
    if level and level.bandwidth:
        # The same lines must still be loaded, and no faster than a stream loads them.
        gain = case.headroom * level.patterns.get("load", level.bandwidth) / level.bandwidth
    return 2, Diagnosis("memory_latency", finding, step, min(gain, _CHAINS))


def excess_of(case: Evidence) -> tuple[float, str, float, float] | None:
    """For the busiest level: its traffic divided by the compulsory traffic, its name, its bytes
    and its share of the time. Fetching a line in order to write it counts as compulsory."""
    work, served = case.work, served_by(case.roof, case.tally.traffic)
    if not work.bytes or not served:
        return None
    level = max(served, key=lambda name: served[name][0] / served[name][1])
    moved, rate = served[level]
    needed = work.bytes + work.written * (level != "L1")
    return moved / needed, level, moved, moved / rate / case.seconds


def excess_traffic(case: Evidence) -> Found:
    if not (excess := excess_of(case)):
        return None
    ratio, level, moved, share = excess
    traffic = case.tally.traffic
    # More comes into L1 than the code takes from it: most of each line is fetched in vain.
    is_strided = traffic.get("L2", 0) > 2 * traffic.get("L1", float("inf"))
    is_modest = level in ("L1", "L2") and case.compulsory.fraction > 0.25
    if ratio < _EXCESS or not (is_strided or (share > 0.3 and not is_modest)):
        return None
    step = "Fuse the passes, or block the loops, so that data is used again while it is near."
    if is_strided:
        step = (
            "Most of each line is fetched in vain: put the loop with stride 1 innermost, or block."
        )
    elif level == "L1":
        step = "Keep a tile of values in registers, so that each load serves more FLOPs."
    finding = f"{level} serves {show_bytes(moved)}, {ratio:.3g} times the compulsory traffic."
    weight = max(share, 0.9 * is_strided) * (0.5 if level == "L1" else 1)
    return weight, Diagnosis("excess_traffic", finding, step, case.lean_headroom)


_RANKS: tuple[tuple[Callable[[Evidence], Found], ...], ...] = (
    (too_small,),
    (poor_scaling,),
    (no_fma,),
    (at_roof,),
    (memory_latency, division, dependency_chain, excess_traffic, not_vectorized),
)
