"""What limits a point on a GPU, from its roof, its resources and Nsight Compute's counters."""

from collections.abc import Iterator

from rooflab.analysis import causes
from rooflab.analysis.diagnosis import NO_ROOF, Diagnosis, at_roof
from rooflab.analysis.evidence import NEAR_ROOF, Evidence
from rooflab.analysis.results import Row
from rooflab.core.units import show_seconds
from rooflab.store.counts import WarpActivity

_LAUNCH_SECONDS = 8e-6
_WARP = 32
_WIDEST_REQUEST, _USUAL_REQUEST = 16, 4
"""The sectors of a coalesced request, if each thread takes 16 bytes, and if it takes four."""
_LOW_OCCUPANCY = 0.3
_LEAST_WASTE = 0.35


def diagnose_gpu(row: Row, case: Evidence | None) -> Diagnosis:
    """`case` is None if the point has no roof. The counters can still name a flaw."""
    assert row.measured
    seconds, is_near = row.measured.time.value, bool(case and case.compulsory.fraction >= NEAR_ROOF)
    if seconds <= _LAUNCH_SECONDS and not is_near:
        return Diagnosis(
            "too_small",
            f"A call takes {show_seconds(seconds)}, which is about the cost of a launch.",
            "Fuse it with adjacent kernels, launch them as a CUDA graph, or give it more work.",
        )
    # Wasted sectors can fill a level's bandwidth, so this goes by the compulsory bytes.
    if case and is_near and (case.is_call or case.compulsory.bound == "compute"):
        return at_roof(case)
    warps = (row.counted and row.counted.counts.warps) or WarpActivity()
    wasteful = [each for each in _waste(row, warps, is_near) if (each.share or 0) >= _LEAST_WASTE]
    if wasteful:
        worst = max(wasteful, key=lambda each: each.share or 0)
        gain = 1 / max(1 / _WARP, 1 - (worst.share or 0))
        return Diagnosis(worst.word, worst.finding, worst.step, gain)
    if case and causes.is_at_roof(case):
        return at_roof(case)
    if (
        case
        and (excess := causes.excess_of(case))[0] >= causes.EXCESS
        and case.actual.fraction > 0.3
    ):
        step = "Keep the data that a block uses again in shared memory or in registers."
        return Diagnosis("excess_traffic", excess[1], step, 1.1 / case.compulsory.fraction)
    if found := _low_occupancy(row, warps):
        return found
    if not case:
        return NO_ROOF
    if None not in (warps.occupancy, warps.active_threads, warps.sectors_per_request):
        finding = "Its occupancy, coalescing, bank conflicts and divergence show no flaw."
        return Diagnosis(
            "unknown", finding, "Look at the reasons for its stalls in Nsight Compute."
        )
    step = (
        "Set 'count: true'."
        if case.is_call
        else "Also import the output of 'ncu --csv --page raw --set full'."
    )
    return Diagnosis("unknown", "Its occupancy, coalescing and divergence are not known.", step)


def _waste(row: Row, warps: WarpActivity, is_near: bool) -> Iterator[Diagnosis]:
    """Each has, as its `share`, the part of the sectors, passes or lanes that does no work."""
    first = (row.counted and row.counted.mix.L1) or 0
    shared = min(1, warps.shared_bytes / first) if warps.shared_bytes and first else None
    if (sectors := warps.sectors_per_request) and sectors > 1.5 * _USUAL_REQUEST:
        finding = f"A warp's access to global memory touches {sectors:.1f} sectors of 32 bytes."
        used = min(1, _WIDEST_REQUEST / sectors)
        if warps.sector_use:
            finding += f" Its loads use {warps.sector_use:.0%} of the bytes that they fetch."
            used = min(used, warps.sector_use)
        step = "Let neighbouring threads use neighbouring elements, or go through shared memory."
        yield Diagnosis("uncoalesced_access", finding, step, share=(1 - used) * (1 - (shared or 0)))
    if is_near:
        return
    if conflicts := warps.bank_conflicts:
        finding = f"Bank conflicts cause {conflicts:.0%} of its passes over shared memory."
        step = "Pad each row of the shared array by one element, or swizzle its indices."
        yield Diagnosis("bank_conflicts", finding, step, share=conflicts * (shared or 1))
    if active := warps.active_threads:
        finding = f"On average only {active:.1f} of a warp's {_WARP} threads are active."
        step = "Let the threads of a warp take the same branches, and fill each block's last warp."
        yield Diagnosis("divergence", finding, step, share=1 - active / _WARP)


def _low_occupancy(row: Row, warps: WarpActivity) -> Diagnosis | None:
    allowed = row.gpu_kernels[0].occupancy if len(row.gpu_kernels) == 1 else None
    share = warps.occupancy or (allowed and allowed.share)
    if not share or share >= _LOW_OCCUPANCY:
        return None
    finding = f"Its occupancy is {share:.0%}, which may be too few warps to hide latency."
    step = "Launch more blocks, or use fewer registers and less shared memory in each."
    if allowed and allowed.share < _LOW_OCCUPANCY:
        finding += f" The occupancy is limited by {' and '.join(allowed.limiters)}."
        step = "Use fewer registers or less shared memory in a block, or choose another block size."
    elif allowed:
        step = "Launch more blocks, and give them equal work. Its resources would allow more warps."
    return Diagnosis("low_occupancy", finding, step, 1 / share)
