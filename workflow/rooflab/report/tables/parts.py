"""The tables of functions, loops, source lines and threads, and the call stacks."""

from pathlib import Path

import pandas as pd

from rooflab.analysis.profile import Hotspot
from rooflab.analysis.results import Results
from rooflab.core.columns import DIAGNOSIS_COLUMNS, LEVELS, MIX_COLUMNS
from rooflab.core.statistics import Estimate
from rooflab.report.tables.points import Cells, attribute, fields, interval, point_table


def parts(results: Results, kind: str) -> pd.DataFrame | None:
    """The table of each point's functions or loops. `kind` is "function" or "loop"."""
    records = [
        (row.point, {kind: part.name, **_cells(part)})
        for row in results.rows
        if row.breakdown
        for part in getattr(row.breakdown, f"{kind}s")
    ]
    return point_table(results, records)


def _cells(part: Hotspot) -> Cells:
    where, rate, mix = part.where, part.flop_rate, part.mix
    giga = rate and Estimate(*(end and end / 1e9 for end in (rate.value, rate.low, rate.high)))  # type: ignore[arg-type]
    ends = {level: part.traffic_intervals.get(level, (None, None)) for level in LEVELS[1:]}
    return {
        **interval("time_share", part.share),
        **fields(part, "calls", "gain_if_doubled", "gain_if_free"),
        **fields(mix, **MIX_COLUMNS),
        "file": (where and where.file) or None,
        "line": (where and where.line) or None,
        "module": Path(where.module).name or None if where else None,
        **interval("time", part.time, "_s"),
        **fields(part, "wall_share", "imbalance", active_threads="threads"),
        **interval("gflops", giga),
        "intensity": mix.flops / mix.DRAM if mix.flops is not None and mix.DRAM else None,
        **fields(part.position, roof_fraction="fraction", bound="bound"),
        **{
            f"bytes_{level}_{end}": n
            for level in ends
            for end, n in zip(("lo", "hi"), ends[level], strict=True)
        },
        **{column: attribute(part, path) for column, path in DIAGNOSIS_COLUMNS.items()},
        "note": part.note or None,
    }


def lines(results: Results) -> pd.DataFrame | None:
    records = [
        (
            row.point,
            {"file": Path(line.file).name, "line": line.number, "function": line.function}
            | {"time_share": line.samples / row.breakdown.samples}
            | fields(line, "executions", "l1_misses", "last_level_misses", source="text"),
        )
        for row in results.rows
        if row.breakdown and row.breakdown.profile
        for line in row.breakdown.profile.lines
    ]
    return point_table(results, records)


def threads(results: Results) -> pd.DataFrame | None:
    records = [
        (
            row.point,
            fields(thread, "program", "rank", "process", thread="number")
            | {
                f"{kind}_s": getattr(thread, kind) * profile.sampling.period
                for kind in ("working", "openmp", "mpi", "other")
            },
        )
        for row in results.rows
        if row.breakdown and (profile := row.breakdown.profile) and profile.sampling
        for thread in profile.threads
    ]
    return point_table(results, records)


def folded_stacks(results: Results) -> str | None:
    """As flamegraph.pl and speedscope read them. Of several points, each is a root."""
    lines = [
        " ".join((f"{row.label.replace(';', ',')};" * (len(results.rows) > 1) + stack).split())
        + f" {samples}\n"
        for row in results.rows
        if row.breakdown and row.breakdown.profile
        for stack, samples in row.breakdown.profile.stacks.items()
    ]
    return "".join(lines) or None
