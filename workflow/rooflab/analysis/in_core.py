"""The in-core model: the time that instructions need if all their data are in L1.

As in the ECM model and in llvm-mca, that is the time of the busiest unit, or of the longest
dependency chain if that is longer. The rates come from the probe. Where a machine is only
declared, they are those of a common core of today.
"""

from dataclasses import dataclass

from rooflab.machine.roof import Roof
from rooflab.store.counts import Tally
from rooflab.store.symptoms import Demand

CHAIN = "a dependency chain"
DIVIDER = "the divider"
LOADS, STORES, FMA_UNITS = "loads", "stores", "the FMA units"
SHUFFLES, ISSUE = "shuffles", "instruction issue"
VECTOR_UNITS, ATOMICS = "the vector units", "atomic instructions"
LOAD_CYCLES = 4.5

_USUAL_CLOCK = 3e9
_RELOAD_CYCLES, _ATOMIC_CYCLES = 8, 8
_DIVISION_LATENCY, _INTEGER_DIVISION_CYCLES = 13, 6
_LINE = 64


@dataclass(frozen=True)
class CoreTime:
    """Seconds of wall time, with the work shared evenly among the threads."""

    by_bottleneck: dict[str, float]
    branches: float
    """Lost to mispredicted branches, beside the others."""

    @property
    def bottleneck(self) -> str:
        return max(self.by_bottleneck, key=self.by_bottleneck.__getitem__)

    @property
    def seconds(self) -> float:
        return self.by_bottleneck[self.bottleneck]

    def without(self, *bottlenecks: str) -> float:
        return max(each for name, each in self.by_bottleneck.items() if name not in bottlenecks)


def clock_of(roof: Roof) -> float:
    """Cycles per second, summed over the roof's threads."""
    peaks = roof.peaks
    chain = peaks.get("fp64_chain", 0)
    if "int64_chain" in peaks:
        return max(peaks["int64_chain"], 3 * chain)  # In case that one test was disturbed.
    return 4 * chain or _USUAL_CLOCK * roof.threads


def core_time(demand: Demand, roof: Roof) -> CoreTime:
    clock = clock_of(roof)
    precision = "fp32" if demand.fp32_flops > demand.flops / 2 else "fp64"

    def rate(name: str, per_cycle: float) -> float:
        return roof.peaks.get(name) or per_cycle * clock

    issue = rate("int64_issue", 4)
    is_wide = issue > 5 * clock
    multipliers = min(2 * clock, rate("fp64_scalar", 4) / 2)
    lanes = (roof.vector_bits or 256) / 64
    units = max(rate("fp64_no_fma", 2 * lanes) / lanes, multipliers)
    adders = min(units, 2 * clock)
    # Vector loads and stores are as fast as the probe found them in L1.
    first = roof.levels[0].patterns if roof.levels and roof.levels[0].name == "L1" else {}
    width = (roof.vector_bits or 256) / 8
    vector_loads = max(first.get("load", 0) / width, 2 * clock * 0.9)
    vector_stores = max(first.get("store", 0) / width, clock * 0.9)
    scalar_divisions = rate(f"{precision}_scalar_division", 1 / 4)
    divider = max(
        demand.divisions / scalar_divisions,
        demand.divided_lanes / (roof.peaks.get(f"{precision}_division") or 2 * scalar_divisions),
    )
    chain_cycles = (
        demand.chain_cycles
        + LOAD_CYCLES * demand.chain_loads
        + _RELOAD_CYCLES * demand.chain_reloads
        + _DIVISION_LATENCY * demand.chain_divisions
    )
    by_bottleneck = {
        FMA_UNITS: demand.multiplications / multipliers,
        "the adders": demand.additions / adders,
        LOADS: max(demand.vector_loads / vector_loads, demand.loads / ((2 + is_wide) * clock)),
        STORES: max(demand.vector_stores / vector_stores, demand.stores / ((1 + is_wide) * clock)),
        SHUFFLES: demand.shuffles / ((1 + is_wide) * clock),
        VECTOR_UNITS: demand.vector_operations / max(units, 3 * clock),
        "the integer units": demand.integer_operations / (4 * clock),
        ISSUE: demand.issued / issue,
        "taken branches": demand.taken_branches / clock,
        ATOMICS: demand.atomics * _ATOMIC_CYCLES / clock,
        DIVIDER: divider + demand.integer_divisions * _INTEGER_DIVISION_CYCLES / clock,
        CHAIN: chain_cycles / clock
        + demand.chain_additions / rate("fp64_add_chain", 1 / 3)
        + demand.chain_multiplications / rate("fp64_chain", 1 / 4),
    }
    return CoreTime(by_bottleneck, demand.mispredictions / rate("int64_misprediction", 1 / 18))


def scaled(demand: Demand, factor: float) -> Demand:
    return Demand(*(amount * factor for amount in vars(demand).values()))


def total(demands: list[Demand]) -> Demand:
    return Demand(*map(sum, zip(*(vars(each).values() for each in demands), strict=True)))


def demand_of(tally: Tally) -> Demand | None:
    """The demand as far as counts tell it. They do not show shuffles, or which loop is hot."""
    if not tally.instructions:
        return None
    flops, fused = tally.total_flops or 0, tally.fused_flops or 0
    single = (tally.flops or {}).get("fp32", 0)
    lane_bits = 32 if single > flops / 2 else 64
    widths = tally.widths or {0: flops}
    per_lane = sum(n / max(1, bits // lane_bits) for bits, n in widths.items()) / (flops or 1)
    divided, paired = tally.divisions or 0, (tally.fusable_flops or 0) / 2
    operations = (flops - fused / 2) * per_lane
    first, beyond = tally.traffic.get("L1", 0), tally.traffic.get("L2", 0)
    element = lane_bits / 8 / (per_lane or 1)
    loads = first / element * 2 / 3 if tally.loads is None else tally.loads
    stores = tally.stores or 0
    lines, chained = beyond / _LINE, tally.chained_flops or 0
    is_fused = fused > flops / 2
    return Demand(
        instructions=tally.instructions,
        issued=tally.instructions - (tally.taken_branches or 0.1 * tally.instructions),
        loads=min(loads, tally.instructions),
        vector_loads=min(loads, operations),
        stores=stores,
        vector_stores=min(stores, operations),
        multiplications=(fused / 2 + paired) * per_lane,
        additions=paired * per_lane,
        vector_operations=operations,
        taken_branches=tally.taken_branches or 0,
        mispredictions=tally.mispredictions or 0,
        divisions=divided * per_lane,
        divided_lanes=divided,
        integer_divisions=tally.integer_divisions or 0,
        flops=flops,
        fp32_flops=single,
        scalar_flops=widths.get(0, 0),
        fusable_flops=2 * paired,
        vector_bytes=operations * element * (1 - widths.get(0, 0) / (flops or 1)),
        chain_additions=chained * (not is_fused),
        chain_multiplications=chained * is_fused,
        chain_loads=tally.chained_loads or 0,
        lines=lines,
        # If more comes into L1 than the code takes from it, most of each line is fetched in vain.
        strided_lines=lines * (beyond > 2 * first and not tally.indirect_loads),
        scattered_lines=min(lines, (tally.indirect_loads or 0) + (tally.chained_loads or 0)),
    )
