"""The work, the instruction mix and the hierarchical roofline of a counted point."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from rooflab.analysis.roofline import ABOVE_ROOF, RoofPosition
from rooflab.machine.roof import Roof
from rooflab.spec.layout import Work
from rooflab.store.counts import Counts, Origin, Tally
from rooflab.store.timings import Timing

_LANE_BITS = {"fp64": 64, "fp32": 32, "fp16": 16}
_DISAGREES = 0.05


@dataclass(frozen=True)
class Mix:
    """The figures of a tally, as tables show them."""

    flops: float | None
    fp64: float | None
    fp32: float | None
    fp16: float | None
    fma_share: float | None
    vector_share: float | None
    vector_bits: int | None
    """The width that does most of the FLOPs. 0 is scalar."""
    divisions: float | None
    integer_ops: float | None
    instructions: float | None
    L1: float | None
    L2: float | None
    L3: float | None
    DRAM: float | None


@dataclass(frozen=True)
class Counted:
    counts: Counts
    mix: Mix
    declared_flops: float | None
    mix_peak: float | None = None
    """FLOP/s at this FMA share and these vector widths."""
    compulsory: RoofPosition | None = None
    """The point's position by its declared bytes. That of its row uses the counted traffic."""
    notes: tuple[str, ...] = ()

    @property
    def operations_source(self) -> str | None:
        return describe(self.counts.operations)

    @property
    def traffic_source(self) -> str | None:
        return describe(self.counts.traffic)

    @property
    def all_notes(self) -> str:
        return " ".join((*self.counts.notes, *self.notes))

    @property
    def disagreement(self) -> str | None:
        declared, counted = self.declared_flops, self.mix.flops
        if declared is None or counted is None or abs(counted - declared) <= _DISAGREES * declared:
            return None
        return f"'flops' declares {declared:.4g}, but {counted:.4g} were counted"


def describe(origin: Origin | None) -> str | None:
    if origin is None:
        return None
    method = f"{origin.method} by {origin.tool}" if origin.tool else origin.method
    return f"{method}, {origin.build} build{', approximate' * origin.approximate}"


def mix_of(tally: Tally) -> Mix:
    flops, widths = tally.total_flops, tally.widths

    def of_precision(name: str) -> float | None:
        """Counting instructions finds every precision. A hardware counter finds only its own."""
        is_whole = tally.flops is not None and tally.instructions is not None
        return (tally.flops or {}).get(name, 0 if is_whole else None)

    return Mix(
        flops=flops,
        fp64=of_precision("fp64"),
        fp32=of_precision("fp32"),
        fp16=of_precision("fp16"),
        fma_share=tally.fused_flops / flops if flops and tally.fused_flops is not None else None,
        vector_share=1 - widths.get(0, 0) / sum(widths.values()) if widths else None,
        vector_bits=max(widths, key=widths.__getitem__) if widths else None,
        divisions=tally.divisions,
        integer_ops=tally.integer_ops,
        instructions=tally.instructions,
        L1=tally.traffic.get("L1"),
        L2=tally.traffic.get("L2"),
        L3=tally.traffic.get("L3"),
        DRAM=tally.traffic.get("DRAM"),
    )


def filled(work: Work, tally: Tally) -> Work:
    """Counted figures stand in for those that were not declared."""
    return replace(
        work,
        flops=tally.total_flops if work.flops is None else work.flops,
        ops=tally.integer_ops if work.ops is None else work.ops,
        bytes=tally.traffic.get("DRAM") if work.bytes is None else work.bytes,
    )


def of_whole_program(counts: Counts, timing: Timing) -> Counts:
    """Leaves out the total, unless it is all the work of the time that was measured."""
    if not counts.is_complete:
        return replace(counts, total=Tally())
    if counts.operations and any(s.seconds != s.wall_seconds for s in timing.samples):
        note = (
            "The counts cover the whole process, but the time that it prints may not. "
            "So only its functions and loops have counted rates."
        )
        return replace(counts, total=Tally(), notes=(*counts.notes, note))
    return counts


def main_precision(tally: Tally) -> str | None:
    """Code that uses tensor cores at all can pass every other peak."""
    flops = {name: amount for name, amount in (tally.flops or {}).items() if amount}
    return max(flops, key=lambda name: (_is_tensor(name), flops[name]), default=None)


def _is_tensor(peak: str) -> bool:
    return peak.endswith(("_tensor", "tf32"))


def served_by(roof: Roof, traffic: Mapping[str, float]) -> dict[str, tuple[float, float]]:
    """Bytes and bandwidth of each level that has both. DRAM's bytes are those of HBM, if any."""
    names = [level.name for level in roof.levels]
    counted = {
        "HBM" if name == "DRAM" and "HBM" in names else name: n for name, n in traffic.items()
    }
    return {
        level.name: (counted[level.name], level.bandwidth)
        for level in roof.levels
        if level.bandwidth and counted.get(level.name)
    }


def judge_by_level(
    plain: RoofPosition, roof: Roof, counts: Counts, flops: float | None, seconds: float
) -> tuple[RoofPosition, tuple[str, ...]]:
    """The level that is nearest to its own bandwidth is the bound (Yang et al., 2020).

    A simulated cache that is slightly too small loses everything, while a real one keeps a part.
    So a level is ignored if its simulated traffic could not have moved in the measured time.
    """
    if not counts.total.traffic.keys() - {"L1"}:
        return plain, ()
    least = {name: n / rate for name, (n, rate) in served_by(roof, counts.total.traffic).items()}
    notes = []
    if counts.traffic and counts.traffic.method == "simulated":
        for name in [name for name in least if name != "L1" and least[name] > ABOVE_ROOF * seconds]:
            notes.append(
                f"The simulated {name} traffic is {least.pop(name) / seconds:.0%} of what that "
                "level can move in the time, so the real caches kept more. "
                "rooflab ignores that level when it picks the roof."
            )
    level = max(least, key=least.__getitem__, default=plain.level)
    if notes and least.get(level, 0) < plain.fraction * seconds:
        return plain, tuple(notes)
    if flops and plain.peak:
        least["compute"] = flops / roof.peaks[plain.peak]
    elif plain.bound == "compute":
        least["compute"] = plain.fraction * seconds
    if not least:
        return plain, tuple(notes)
    bound = max(least, key=least.__getitem__)
    limit = flops / least[bound] if flops else None
    judged = replace(plain, bound=bound, fraction=least[bound] / seconds, attainable=limit)
    holder = plain.holder if bound == "compute" else level
    return replace(judged, holder=holder, level=level), tuple(notes)


def mix_peak(roof: Roof, tally: Tally, peak: str | None) -> float | None:
    """The FLOP/s that the core could issue at this FMA share and, where known, these widths.

    Without a measured figure, code with no FMA gets half the peak. Narrow vectors get the scalar
    peak times their lanes. With tensor cores, each kind of FLOP takes its turn at its own peak.
    """
    flops, kinds = tally.total_flops, tally.flops or {}
    if flops and any(map(_is_tensor, kinds)) and kinds.keys() <= roof.peaks.keys():
        return flops / sum(amount / roof.peaks[name] for name, amount in kinds.items())
    if not flops or tally.fused_flops is None or peak not in _LANE_BITS or peak not in roof.peaks:
        return None
    assert peak is not None
    full, scalar = roof.peaks[peak], roof.peaks.get(f"{peak}_scalar")
    fused = tally.fused_flops / flops
    slowdown = fused + (1 - fused) * full / roof.peaks.get(f"{peak}_no_fma", full / 2)
    seconds = flops / full
    if scalar and tally.widths:
        lanes = {bits: max(1, bits // _LANE_BITS[peak]) for bits in tally.widths}
        seconds = sum(n / min(full, scalar * lanes[bits]) for bits, n in tally.widths.items())
    return flops / seconds / slowdown
