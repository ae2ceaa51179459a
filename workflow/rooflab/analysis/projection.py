"""What a point could reach on another machine: at its roof, and at the measured efficiency."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from rooflab.analysis.roofline import ABOVE_ROOF, RoofPosition, judge
from rooflab.core.units import show_bytes
from rooflab.machine.roof import declared_roof
from rooflab.spec.layout import Work
from rooflab.spec.objects import Hardware

_WHOLE_BANDWIDTH = (
    "The bound uses the DRAM bandwidth of the whole machine. A few cores cannot reach that, so "
    "expect a longer time."
)


@dataclass(frozen=True, slots=True)
class ProjectedTime:
    """The seconds of one call on the other machine, and the rates that follow from them."""

    seconds: float
    flop_rate: float | None = None
    byte_rate: float | None = None
    speedup: float | None = None
    """The measured time divided by this one."""


@dataclass(frozen=True, slots=True)
class Projection:
    machine: str
    threads: int | None = None
    """The cores that it would use of a CPU. A GPU is used whole."""
    bound: str | None = None
    roof: ProjectedTime | None = None
    all_cores_roof: ProjectedTime | None = None
    efficiency: float | None = None
    estimate: ProjectedTime | None = None
    """Assumes that the point reaches the same share of the roof there as it did here."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Demands:
    """All that a point's bound on another machine depends on."""

    work: Work | None
    peaks: tuple[str, ...]
    cpus: int | None
    """It is None for a point that ran on a GPU, which gets every core of a CPU."""
    is_cold: bool


def project(
    point: Demands, seconds: float | None, here: RoofPosition | None, machine: Hardware
) -> Projection:
    """`seconds` is the point's median time, and `here` its position under its own roof."""
    found = _bound(point, machine)
    if not (point.work and found.roof and found.all_cores_roof):
        return found
    flops, moved = point.work.flops, point.work.bytes

    def taking(time: float) -> ProjectedTime:
        return ProjectedTime(time, *[x / time if x else None for x in (flops, moved, seconds)])

    doubt = _doubt(seconds, here)
    efficiency = min(here.fraction, 1.0) if here and not doubt else None
    return Projection(
        machine=machine.name,
        threads=found.threads,
        bound=found.bound,
        roof=taking(found.roof.seconds),
        all_cores_roof=taking(found.all_cores_roof.seconds),
        efficiency=efficiency,
        estimate=taking(found.roof.seconds / efficiency) if efficiency else None,
        notes=(*found.notes, f"No estimate: {doubt}.") if doubt else found.notes,
    )


@lru_cache(maxsize=256)  # Every configuration of a problem has the same bound.
def _bound(point: Demands, machine: Hardware) -> Projection:
    if obstacle := _obstacle(point.work, point.peaks, machine):
        return Projection(machine.name, notes=(obstacle,))
    assert point.work is not None
    work = replace(point.work, bytes=point.work.bytes or 0)
    threads = min(point.cpus or machine.cores, machine.cores)
    # For a call that takes one second, the share of the roof equals the shortest possible time.
    there, whole = (
        judge(declared_roof(machine, count), work, 1.0, point.peaks, point.is_cold)
        for count in (threads, machine.cores)
    )
    assert there is not None and whole is not None
    is_partial = machine.kind == "cpu" and threads < machine.cores and there.bound == "DRAM"
    is_partial &= not any("DRAM" in each.memory for each in machine.by_threads.values())
    return Projection(
        machine=machine.name,
        threads=threads if machine.kind == "cpu" else None,
        bound=there.bound,
        roof=ProjectedTime(there.fraction),
        all_cores_roof=ProjectedTime(whole.fraction),
        notes=(*_caveats(work, there), *[_WHOLE_BANDWIDTH] * is_partial),
    )


def _obstacle(work: Work | None, peaks: Sequence[str], machine: Hardware) -> str | None:
    """The reason why the point has no bound on this machine, if there is one."""
    if work is None or not (work.flops or work.bytes):
        return "No bound: neither the FLOPs nor the bytes of the point are known."
    if work.flops and not any(peaks):
        return "No bound: the precision of the point is not known."
    if work.flops and not machine.peaks.keys() & peaks:
        return (
            f"No bound: the machine declares no {' or '.join(peaks)} peak, "
            f"only {', '.join(machine.peaks)}."
        )
    sizes = [level.size for name, level in machine.memory.items() if name in ("HBM", "DRAM")]
    if sizes and all(size and size < (work.working_set or 0) for size in sizes):
        largest = show_bytes(max(filter(None, sizes)))
        return f"No bound: the data does not fit in the machine's {largest} of memory."
    return None


def _caveats(work: Work, there: RoofPosition) -> tuple[str, ...]:
    if not work.bytes:
        return ("Without the point's bytes, the bound is the compute peak alone.",)
    if there.lacks_bandwidth:
        return (
            f"The data fits in {there.holder}, whose bandwidth the machine does not declare. "
            f"The figures are for data in {there.level}; from {there.holder} it may run faster.",
        )
    return ()


def _doubt(seconds: float | None, here: RoofPosition | None) -> str | None:
    """The reason why the measured efficiency cannot be carried over, if there is one."""
    if seconds is None:
        return "the point has no time"
    if here is None:
        return "the point has no roof on the machine where it ran"
    if here.lacks_bandwidth:
        return f"the bandwidth of {here.holder}, which held the data, is not known"
    return "the point ran above its own roof" if here.fraction > ABOVE_ROOF else None
