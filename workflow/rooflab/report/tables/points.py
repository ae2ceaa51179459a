"""The tables whose rows start with a point: the summary, the samples and each topic's details."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from rooflab.analysis.gpu import GpuKernel
from rooflab.analysis.projection import ProjectedTime, Projection
from rooflab.analysis.results import Results, Row, Winner
from rooflab.core.columns import PREFIX, SAMPLE_COLUMNS, SUMMARY_COLUMNS, giving_way
from rooflab.core.names import AXES, REVISION
from rooflab.core.point import Point
from rooflab.core.statistics import Estimate

Cells = Mapping[str, object]

_GIGA = ("gflops", "gbytes_per_s", "roof_gflops", "gops", "gflops_mean", "mix_roof_gflops")
_LARGEST_EXACT = 2**53


def summary(results: Results) -> pd.DataFrame:
    """What a command printed comes last, and keeps its name unless an axis has it."""
    metrics = frame_of([row.measured.metrics if row.measured else {} for row in results.rows])
    points = _point_columns(results, [row.point for row in results.rows])
    ours = pd.DataFrame({name: _typed(_column(results.rows, name)) for name in SUMMARY_COLUMNS})
    ours.columns = giving_way(list(ours.columns), [*points.columns, *metrics.columns])
    metrics = metrics.rename(columns={axis: PREFIX + axis for axis in points.columns})
    return pd.concat([points, ours, metrics], axis="columns")


def samples(results: Results) -> pd.DataFrame:
    timed = [(row.point, row.measured) for row in results.rows if row.measured]
    records = [
        (repetition, seconds, calls or None)
        for _, measured in timed
        for repetition, (seconds, calls) in enumerate(
            zip_longest(measured.times, measured.calls), 1
        )
    ]
    points = _point_columns(results, [point for point, _ in timed])
    points = points.loc[points.index.repeat([len(measured.times) for _, measured in timed])]
    ours = pd.DataFrame(records, columns=SAMPLE_COLUMNS).apply(pd.to_numeric)
    return pd.concat([points.reset_index(drop=True), ours], axis="columns")


def best(results: Results) -> pd.DataFrame | None:
    def cells(winner: Winner) -> Cells:
        row = results.row(winner.point)
        default = winner.default and results.row(winner.default).measured
        return {
            "status": row.status,
            **interval("time", winner.time, "_s"),
            **{
                name: _column([row], name)[0]
                for name in ("gflops", "gbytes_per_s", "max_rel_error")
            },
            **interval("gain", winner.gain.speedup if winner.gain else None),
            "gain_verdict": winner.gain and winner.gain.verdict,
            "default_settings": winner.default_settings,
            "default_time_s": default and default.time.value,
            "ties": len(winner.ties),
            "tied_with": "; ".join(winner.ties),
            "tried": winner.tried,
            "compiler_flags": winner.flags,
        }

    return point_table(results, [(winner.point, cells(winner)) for winner in results.winners])


def scaling(results: Results) -> pd.DataFrame | None:
    records = []
    for number, series in enumerate(results.scaling, 1):
        rows, fit = list(map(results.row, series.points)), series.fit
        for row in rows:
            assert row.scaling is not None
            cells = {
                "series": number,
                "scaling_over": series.over,
                "scaling_mode": series.mode,
                "base_workers": rows[0].point.coordinates[series.over],
                **interval("parallel_speedup", row.scaling.speedup),
                **interval("efficiency", row.scaling.efficiency),
                **interval("karp_flatt", row.scaling.karp_flatt),
                **interval("serial_fraction", fit.serial_fraction if fit else None),
                **interval("pays_up_to", series.last_to_pay),
                "law": fit and fit.law,
                "law_fits": fit and ("badly" if fit.is_poor else "well"),
                "scaling_notes": " ".join(series.notes),
            }
            records.append((row.point, cells))
    return point_table(results, records)


def gpu_kernels(results: Results) -> pd.DataFrame | None:
    def cells(kernel: GpuKernel) -> Cells:
        usage, occupancy = kernel.resources, kernel.occupancy
        return {
            "function": usage.function,
            "architecture": f"sm_{usage.architecture}",
            **fields(usage, "registers", "spilled_bytes", "stack_bytes", "shared_bytes"),
            "block_threads": usage.threads,
            **fields(occupancy, resident_blocks="blocks", occupancy="share"),
            "occupancy_limiter": occupancy and ", ".join(occupancy.limiters),
            **fields(kernel.divergence, "warps", divergent_warps="mixed", divergence="share"),
        }

    return point_table(results, [(r.point, cells(k)) for r in results.rows for k in r.gpu_kernels])


def transfers(results: Results) -> pd.DataFrame | None:
    records = [
        (row.point, {"time_s": own.time.value, "to_device_s": copies[0], "to_host_s": copies[1]})
        for row in results.rows
        if (own := row.measured) and (copies := own.transfers)
    ]
    return point_table(results, records)


def projection(results: Results) -> pd.DataFrame | None:
    def pace(prefix: str, found: ProjectedTime | None) -> Cells:
        return {
            f"{prefix}_gflops": found and found.flop_rate and found.flop_rate / 1e9,
            f"{prefix}_gbytes_per_s": found and found.byte_rate and found.byte_rate / 1e9,
            f"{prefix}_time_s": found and found.seconds,
            f"{prefix}_speedup": found and found.speedup,
        }

    def cells(found: Projection) -> Cells:
        return {
            **fields(found, target="machine", target_threads="threads", bound="bound"),
            **pace("roof", found.roof),
            **pace("estimated", found.estimate),
            "assumed_roof_fraction": found.efficiency,
            **pace("all_cores_roof", found.all_cores_roof),
            "message": " ".join(found.notes),
        }

    return point_table(results, [(r.point, cells(p)) for r in results.rows for p in r.projections])


def fields(source: object, /, *names: str, **renamed: str) -> dict[str, Any]:
    """Cells from the attributes of `source`. They are all empty if `source` is None."""
    attributes = {name: name for name in names} | renamed
    return {
        column: None if source is None else getattr(source, name)
        for column, name in attributes.items()
    }


def interval(name: str, estimate: Estimate | None, unit: str = "") -> dict[str, Any]:
    """The three cells of an estimate, such as `time_s`, `time_lo_s` and `time_hi_s`."""
    columns = (f"{name}{end}{unit}" for end in ("", "_lo", "_hi"))
    return dict(zip_longest(columns, astuple(estimate) if estimate else ()))


def frame_of(records: Sequence[Cells], columns: list[str] | None = None) -> pd.DataFrame:
    """A column of numbers gets a numeric dtype, with NaN for None, even if it has no value."""
    if columns is None:
        columns = list(dict.fromkeys(name for record in records for name in record))
    return pd.DataFrame({name: _typed([each.get(name) for each in records]) for name in columns})


def joined(users: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
    """Puts the columns that the user named first. Ours are renamed where the names are equal."""
    ours = ours.set_axis(giving_way(list(ours.columns), list(users.columns)), axis="columns")
    return pd.concat([users, ours], axis="columns")


def _typed(cells: list[Any]) -> Any:
    """pandas chooses the dtype of a list, except in these two cases."""
    known = [cell for cell in cells if cell is not None]
    if not known:
        return np.full(len(cells), np.nan)
    # A float cannot hold every digit of a large integer, such as a 64-bit seed.
    is_large = any(isinstance(cell, int) and abs(cell) > _LARGEST_EXACT for cell in known)
    return np.array(cells, dtype=object) if is_large and len(known) < len(cells) else cells


def point_table(results: Results, records: Sequence[tuple[Point, Cells]]) -> pd.DataFrame | None:
    if not records:
        return None
    points, cells = zip(*records, strict=True)
    return joined(_point_columns(results, points), frame_of(cells))


def _point_columns(results: Results, points: Iterable[Point]) -> pd.DataFrame:
    """Every table has the axes of the whole run, even those that its own points lack."""
    parameters = (name for row in results.rows for name in row.point.parameters)
    tunables = (name for row in results.rows for name in row.point.tunables)
    revision = [REVISION] * any(row.point.revision for row in results.rows)
    axes = list(dict.fromkeys(["machine", *AXES, *revision, *parameters, *tunables]))
    return frame_of([{"machine": results.machine_name} | p.coordinates for p in points], axes)


def attribute(value: Any, path: str) -> Any:
    """The attribute with that dotted name, or None if any step on the way is None."""
    for name in path.split("."):
        value = None if value is None else getattr(value, name)
    return value


def _column(rows: Sequence[Row], column: str) -> list[Any]:
    values: list[Any] = list(rows)
    for name in SUMMARY_COLUMNS[column].split("."):
        values = [None if value is None else getattr(value, name) for value in values]
    return [value and value / 1e9 for value in values] if column in _GIGA else values
