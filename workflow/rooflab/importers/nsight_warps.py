"""Nsight Compute's metrics of occupancy, divergence, coalescing and bank conflicts."""

from rooflab.importers.counters import Counters
from rooflab.store.counts import WarpActivity

_OCCUPANCY = "sm__warps_active.avg.pct_of_peak_sustained_active"
_THREADS = "sm__thread_inst_executed_per_inst_executed.ratio"
_SECTOR_USE = "sm__sass_average_data_bytes_per_sector_mem_global_op_ld.pct"
_GLOBAL = "l1tex__t_{}_pipe_lsu_mem_global_op_{}.sum"
_REQUESTS, _SECTORS = (
    [_GLOBAL.format(n, op) for op in ("ld", "st")] for n in ("requests", "sectors")
)
_CONFLICTS = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared{}.sum"
_WAVEFRONTS = "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum"
_WAVEFRONT_BYTES = 128

METRICS = (
    _OCCUPANCY,
    *(name.replace("sm__", "smsp__") for name in (_THREADS, _SECTOR_USE)),
    *(*_REQUESTS, *_SECTORS, _CONFLICTS.format("")),
)
"""What to ask ncu for. The reader names a metric of a sub-partition (smsp) as one of the SM."""
NAMES = {
    *(_OCCUPANCY, _THREADS, _SECTOR_USE, *_REQUESTS),
    *map(_CONFLICTS.format, ("", "_op_ld", "_op_st")),
}
LABELS = {"achieved occupancy": _OCCUPANCY, "avg. active threads per warp": _THREADS}


def activity_of(counters: Counters) -> WarpActivity | None:
    def share(name: str) -> float | None:
        return counters[name] / 100 if counters.get(name) else None

    pairs = [
        (counters[sectors], counters[requests])
        for sectors, requests in zip(_SECTORS, _REQUESTS, strict=True)
        if sectors in counters and counters.get(requests)
    ]
    parts = [
        counters[name] for op in ("_op_ld", "_op_st") if (name := _CONFLICTS.format(op)) in counters
    ]
    conflicts = counters.get(_CONFLICTS.format(""), sum(parts) if parts else None)
    passes = counters.get(_WAVEFRONTS)
    found = WarpActivity(
        occupancy=share(_OCCUPANCY),
        active_threads=counters.get(_THREADS) or None,
        sectors_per_request=sum(s for s, _ in pairs) / sum(r for _, r in pairs) if pairs else None,
        sector_use=share(_SECTOR_USE),
        shared_bytes=passes and passes * _WAVEFRONT_BYTES,
        bank_conflicts=min(1, conflicts / passes) if passes and conflicts is not None else None,
    )
    return None if found == WarpActivity() else found
