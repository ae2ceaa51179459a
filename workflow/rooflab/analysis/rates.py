"""Chooses the unit of a kernel's speed: FLOP/s, operations or bytes per second."""

from collections.abc import Sequence

from rooflab.analysis.results import Row
from rooflab.core.groups import grouped

_LOW_INTENSITY = 1.0
"""FLOPs per byte. Below it a kernel is bound by main memory on any current CPU or GPU."""


def rate_kinds(rows: Sequence[Row]) -> dict[str, str]:
    """For each kernel, `flops`, `ops` or `bytes`, or "" if its points share no kind of work."""
    by_kernel = grouped((row for row in rows if row.measured), lambda row: row.point.kernel)
    return {kernel: _kind(own) for kernel, own in by_kernel.items()}


def _kind(rows: Sequence[Row]) -> str:
    kinds = ("flops", "ops", "bytes")
    shared = [kind for kind in kinds if all(getattr(row.work, kind, None) for row in rows)]
    if "flops" in shared and all(map(_is_bound_by_bandwidth, rows)):
        return "bytes"
    return shared[0] if shared else ""


def _is_bound_by_bandwidth(row: Row) -> bool:
    """It uses the compulsory bytes, so a matrix product stays in FLOP/s despite cache misses."""
    return bool(row.intensity and row.intensity < _LOW_INTENSITY and not row.is_program)
