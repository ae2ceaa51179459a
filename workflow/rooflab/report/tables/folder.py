"""The tables of a `results/NAME` folder as DataFrames, and its other files of data."""

import csv
import io
import json
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from rooflab.analysis.portability import ENDS, KINDS
from rooflab.analysis.results import Results
from rooflab.core.cells import number_text, safe_cell
from rooflab.report.tables import models, parts, points
from rooflab.report.tables.points import fields, frame_of, joined
from rooflab.store.records import RunRecord


def _activities(results: Results) -> pd.DataFrame | None:
    """The kernels, copies and API calls that make up 90% of a profile's time."""
    records = [
        fields(each.activity, "kind", "name", "calls", total_s="seconds")
        | fields(each, mean_s="mean", time_share="share", cumulative_share="running_share")
        for each in results.activities
    ]
    return frame_of(records) if records else None


# Each function returns None if its table does not apply to the run.
TABLES: dict[str, Callable[[Results], pd.DataFrame | None]] = {
    "summary": points.summary,
    "samples": points.samples,
    "best": points.best,
    "scaling": points.scaling,
    "functions": partial(parts.parts, kind="function"),
    "loops": partial(parts.parts, kind="loop"),
    "lines": parts.lines,
    "threads": parts.threads,
    "activities": _activities,
    "gpu_kernels": points.gpu_kernels,
    "transfers": points.transfers,
    "projection": points.projection,
    "models": models.models,
    "predictions": models.predictions,
    "next_runs": models.next_runs,
}


def table(results: Results, name: str) -> pd.DataFrame | None:
    """The table of `NAME.csv`, or None if this run has no such table."""
    return TABLES[name](results) if name in TABLES else None


def tables(results: Results) -> dict[str, pd.DataFrame]:
    """The tables that apply to this run, by the stems of their files."""
    return {name: found for name in TABLES if (found := table(results, name)) is not None}


def csv_text(frame: pd.DataFrame, header: bool = True) -> str:
    """Numbers keep every digit, and text that a spreadsheet would run as a formula is escaped."""
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    if header:
        writer.writerow(safe_cell(str(name)) for name in frame.columns)
    writer.writerows(zip(*(_texts(column) for _, column in frame.items()), strict=True))
    return text.getvalue()


def _texts(column: "pd.Series[Any]") -> list[str]:
    """Formats each distinct value once. `to_csv` formats every cell, and takes twice as long."""
    codes, values = (column.map(str, "ignore") if column.dtype == object else column).factorize()
    show = number_text if column.dtype.kind == "f" else lambda value: str(safe_cell(value))
    texts = np.array(
        [*map(show, values.tolist()), ""], dtype=object
    )  # A missing value has code -1.
    return list(texts[codes].tolist())


def portability_table(found: pd.DataFrame) -> pd.DataFrame:
    """The columns of `portability.csv`, from the frame that `portability` returns."""
    columns = ["variant", "machine", "settings", "status", "time_s", "time_lo_s", "time_hi_s"]
    columns += [f"{kind}_efficiency" for kind in KINDS]
    columns += [f"{kind}_portability{end}" for kind in KINDS for end in ENDS]
    return joined(frame_of(list(map(dict, found.problem))), found[columns])


def _trace_json(results: Results) -> str | None:
    """The marked regions in the Trace Event Format, which Perfetto opens. A point is a process."""
    events: list[dict[str, object]] = []
    for number, row in enumerate(results.rows, 1):
        if row.breakdown and row.breakdown.profile and (regions := row.breakdown.profile.regions):
            name = {"name": row.label}
            events.append({"ph": "M", "name": "process_name", "pid": number, "args": name})
            events += (
                {"ph": "X", "name": span.name, "pid": number, "tid": span.thread + 1}
                | {"ts": round(1e6 * span.start, 3), "dur": round(1e6 * span.seconds, 3)}
                for span in regions.spans
            )
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ns"}) if events else None


OTHER_FILES: dict[str, Callable[[Results], str | None]] = {
    "trace.json": _trace_json,
    "extrap.txt": models.measurements_text,
    "stacks.txt": parts.folded_stacks,
}


def setup_json(run: RunRecord) -> bytes:
    """What may explain a difference between two runs, as names and texts."""
    machine = run.machine
    if run.source:
        names = ", ".join(file.name for file in run.source.files)
        return (
            msgspec.json.format(msgspec.json.encode({"cpu": machine.cpu, "imported": names}))
            + b"\n"
        )
    tools = {tool for build in run.builds.values() for tool in build.tools}
    flags = {
        f"flags of {o.point.kernel} {o.point.variant}": " ".join(run.builds[o.build].extra_flags)
        for o in run.outcomes
        if o.build in run.builds and run.builds[o.build].extra_flags
    }
    setup = {
        "cpu": machine.cpu,
        **({"gpu": f"{run.card.name}, CUDA {run.card.driver}"} if run.card else {}),
        "cores": str(machine.cores),
        "caches": ", ".join(f"{level} {size}" for level, size in machine.caches.items()),
        "os": machine.os,
        "compilers and libraries": "; ".join(sorted(tools)),
        "tunables": " ".join(sorted({name for o in run.outcomes for name in o.point.tunables})),
        "commit": run.provenance.commit or "",
        "rooflab": run.provenance.versions.get("rooflab", ""),
        **{f"${name}": value for name, value in run.provenance.environment.items()},
    }
    return msgspec.json.format(msgspec.json.encode(setup | flags)) + b"\n"
