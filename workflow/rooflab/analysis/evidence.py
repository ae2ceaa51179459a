"""All that a diagnosis knows of a point, a function or a loop, and the time of its hot loops."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from rooflab.analysis.counted import Counted, served_by
from rooflab.analysis.in_core import CoreTime, clock_of, core_time, demand_of, scaled, total
from rooflab.analysis.roofline import RoofPosition
from rooflab.analysis.shares import Shares, Split, Usage, shares_of, split
from rooflab.core.groups import grouped
from rooflab.machine.roof import Roof
from rooflab.spec.layout import Work
from rooflab.store.counts import Remark, Tally
from rooflab.store.symptoms import Demand, Symptoms, TracedLoop

LINE = 64
NEAR_ROOF, NEAR_PATTERN = 0.5, 0.7
_STREAM_SLACK = 1.5
"""Several streams, or a few stores among the loads, may be so much slower than the probe's."""
_MISS_CYCLES = {"L2": 15, "L3": 100}
_OVERLAPPING_HITS = {"L2": 8, "L3": 8}
_FARTHEST_MISS_CYCLES = 600
"""The most that one miss can cost, with a walk of the page table."""
_LEAST_TRACED = 0.4
_UNCOUNTED = Tally()


@dataclass(frozen=True)
class HotLoop:
    """A loop with what it does in one call. Without traces, all the code counts as one loop."""

    traced: TracedLoop | None
    demand: Demand
    model: CoreTime
    split: Split
    is_library: bool = False

    @property
    def seconds(self) -> float:
        return self.split.core + self.split.memory + self.split.branches


@dataclass(frozen=True)
class Evidence:
    seconds: float
    work: Work
    threads: int
    roof: Roof
    actual: RoofPosition
    counted: Counted | None
    symptoms: Symptoms | None = None
    usage: Usage = field(default_factory=Usage)
    efficiency: float | None = None
    """The upper end of the interval of the parallel efficiency."""
    is_call: bool = True
    """It is a kernel's call that rooflab timed, and no program or imported figure."""
    is_part: bool = False
    """Its bytes are counted ones, so it is not known how many of them are compulsory."""

    is_profiled: bool = False

    @property
    def compulsory(self) -> RoofPosition:
        """The position by the declared bytes. `actual` uses the counted traffic, if any."""
        return (self.counted and self.counted.compulsory) or self.actual

    @property
    def tally(self) -> Tally:
        return self.counted.counts.total if self.counted else _UNCOUNTED

    @property
    def remarks(self) -> tuple[Remark, ...]:
        counted = self.counted.counts.remarks if self.counted else ()
        return (*(self.symptoms.remarks if self.symptoms else ()), *counted)

    @property
    def floor(self) -> float:
        """The share of the time that the work needs at the roof, which no cure can remove."""
        position = self.compulsory
        moving = position.pattern_fraction if position.holder != "L1" else None
        return min(1, max(position.fraction, moving or 0))

    @cached_property
    def loops(self) -> list[HotLoop]:
        """Empty if it was neither traced nor counted."""
        traced = [each for each in (self.symptoms.loops if self.symptoms else ()) if each.demand]
        if sum(each.share for each in traced) >= _LEAST_TRACED:
            return self._traced_loops(traced)
        demand = demand_of(self.tally)
        return [self._loop(None, demand, self._running, self.tally)] if demand else []

    @cached_property
    def demand(self) -> Demand:
        return total([loop.demand for loop in self.loops])

    @cached_property
    def shares(self) -> Shares:
        splits = [loop.split for loop in self.loops] or [self._declared_split()]
        if lost := self.seconds * self.usage.running - self._running:
            splits.append(Split(lost, 0, 0, lost))
        shares = shares_of(splits, self.usage)
        # Without a count of the instructions, the model had nothing to be compared with.
        return replace(shares, explained=None) if self.loops and not self.is_anchored else shares

    @property
    def busiest_level(self) -> str | None:
        """The level beyond L1 whose counted traffic takes longest."""
        served = served_by(self.roof, self.tally.traffic)
        served.pop("L1", None)
        return max(served, key=lambda name: served[name][0] / served[name][1], default=None)

    @property
    def is_anchored(self) -> bool:
        return bool(self.tally.instructions or self._flops_to_go_by)

    def share(self, seconds: float) -> float:
        return seconds / self.seconds

    @property
    def _running(self) -> float:
        """The time in the program's own instructions, less what subnormal numbers cost."""
        return self.seconds * self.usage.running * (1 - self.usage.denormals)

    @property
    def _flops_to_go_by(self) -> float | None:
        """Declared FLOPs leave out those inside a function such as exp."""
        loops = self.symptoms.loops if self.symptoms else ()
        if not any(each.demand and each.demand.flops for each in loops):
            return None
        calls = sum(each.share for each in loops if each.demand and _is_library(each))
        return self.tally.total_flops or (self.work.flops if calls < 0.3 else None)

    def _traced_loops(self, traced: list[TracedLoop]) -> list[HotLoop]:
        """Traces show what a loop does, and counts how often. Loops that are counted together are
        taken to run equally close to their models."""
        seconds = self._running / sum(each.share for each in traced)

        def repeats(loop: TracedLoop) -> float:
            """How often the traced instructions would fit in the loop's time, by the model."""
            assert loop.demand
            model = core_time(loop.demand, self.roof)
            return loop.share * seconds / (model.seconds + model.branches)

        def closeness(loops: list[TracedLoop], name: str, amount: float) -> float:
            modelled = sum(repeats(each) * getattr(each.demand, name) for each in loops)
            return float(amount / modelled) if modelled else 0.5

        # Counts of another build, such as one without AVX-512, still have the right FLOPs.
        is_exact = self.tally.widths is not None and self.tally.instructions
        if (flops := self._flops_to_go_by) and not is_exact:
            usual = closeness(traced, "flops", flops)
        elif self.tally.instructions:
            usual = closeness(traced, "instructions", self.tally.instructions)
        else:
            usual = 0.5
        found, counts = [], self.counted.counts if self.counted and is_exact else None
        for (function, nest), loops in grouped(traced, lambda e: (e.function, e.nest)).items():
            tally = counts and counts.loops.get(nest or "")
            if counts and not tally and not any(e.nest for e in traced if e.function == function):
                tally = counts.functions.get(function)
            own = usual
            if tally and tally.instructions and sum(each.share for each in loops) >= 0.05:
                own = closeness(loops, "instructions", tally.instructions)
            else:
                tally = None
            among = sum(each.share for each in (loops if tally else traced))
            for each in loops:
                assert each.demand
                demand, part = scaled(each.demand, own * repeats(each)), each.share / among
                found.append(
                    self._loop(each, demand, each.share * seconds, tally or self.tally, part)
                )
        return sorted(found, key=lambda loop: -loop.seconds)

    def _loop(
        self,
        traced: TracedLoop | None,
        demand: Demand,
        seconds: float,
        tally: Tally,
        part: float = 1,
    ) -> HotLoop:
        """`part` is this loop's share of the traffic in `tally`."""
        irregular = max(demand.strided_lines, demand.conflicting_lines) + demand.scattered_lines
        level = self.compulsory.holder
        if tally.traffic.keys() - {"L1"}:
            served = served_by(self.roof, tally.traffic)
            served.pop("L1", None)
            moving = part * sum(n / self._streaming(name) for name, (n, _) in served.items())
            # Counts alone do not show that a load stalls, and a core overlaps hits in a cache.
            overlaps = {} if traced or demand.chain_loads else _OVERLAPPING_HITS
            waits = sum(
                min(irregular, part * n / LINE) * self._miss(name) / overlaps.get(name, 1)
                for name, (n, _) in served.items()
            )
        elif level == "L1":
            moving, waits = 0, demand.conflicting_lines * self._miss("L2")
        else:
            moving = LINE * (demand.lines + demand.written_lines) / self._streaming(level)
            waits = irregular * self._miss(level)
        most = _STREAM_SLACK * moving + waits
        if self.usage.false_sharing > 0.25:
            most = seconds
        model = core_time(demand, self.roof)
        least = seconds * self.floor * (self.compulsory.bound not in ("compute", "L1"))
        divided = split(seconds, model, least, most)
        return HotLoop(traced, demand, model, divided, bool(traced and _is_library(traced)))

    def _declared_split(self) -> Split:
        """From the time alone: the least that the declared work asks of the core and of memory."""
        position, seconds = self.compulsory, self._running
        first = self.roof.levels[0]
        least = (self.work.bytes or 0) / first.bandwidth if first.bandwidth else 0
        least *= first.name == "L1"
        if position.bound == "compute":
            least = position.fraction * self.seconds
        elif position.peak and self.work.flops:
            least = max(least, self.work.flops / self.roof.peaks[position.peak])
        moving = (self.work.bytes or 0) / self._streaming(position.level)
        is_streaming = position.bound != "compute" and self.floor >= NEAR_ROOF
        most = 0 if position.holder == "L1" else seconds if is_streaming else moving
        return split(seconds, CoreTime({"": least}, 0), 0, most)

    def _streaming(self, name: str) -> float:
        """The bandwidth of a loop that both reads and writes."""
        levels = [level for level in self.roof.levels if level.bandwidth]
        level = next((each for each in levels if each.name == name), levels[-1])
        return level.patterns.get("daxpy") or level.bandwidth or 1

    def _miss(self, level: str) -> float:
        return _MISS_CYCLES.get(level, _FARTHEST_MISS_CYCLES) / clock_of(self.roof)


def _is_library(loop: TracedLoop) -> bool:
    """A library's dense vector loop, as in BLAS, is the work itself and no overhead."""
    demand = loop.demand
    return not loop.is_own and not (demand and demand.flops > 2 * demand.instructions)
