"""The tables whose rows start with a point: the summary, the samples and each topic's details."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, zip_longest
from types import NoneType
from typing import Any

import numpy as np
import pandas as pd

from rooflab.analysis.gpu import GpuKernel
from rooflab.analysis.results import Results, Winner
from rooflab.core.columns import PREFIX, SAMPLE_COLUMNS, SUMMARY_COLUMNS, giving_way
from rooflab.core.names import AXES, REVISION
from rooflab.core.point import Point
from rooflab.core.statistics import Estimate

Cells = Mapping[str, object]

_GIGA = re.compile("gflops|gbytes|gops")
_LARGEST_EXACT = 2**53


def summary(results: Results) -> pd.DataFrame:
    """What a command printed comes last, and keeps its name unless an axis has it."""
    metrics = frame_of([row.measured.metrics if row.measured else {} for row in results.rows])
    points = _point_columns(results, [row.point for row in results.rows])
    ours = _attributes(results.rows, SUMMARY_COLUMNS)
    ours.columns = giving_way(list(ours.columns), [*points.columns, *metrics.columns])
    metrics = metrics.rename(columns={axis: PREFIX + axis for axis in points.columns})
    return pd.concat([points, ours, metrics], axis="columns")


def samples(results: Results) -> pd.DataFrame:
    timed = [(row.point, row.measured) for row in results.rows if row.measured]
    records = [
        (repetition, seconds, calls or np.nan)
        for _, measured in timed
        for repetition, (seconds, calls) in enumerate(
            zip_longest(measured.times, measured.calls), 1
        )
    ]
    points = _point_columns(results, [point for point, _ in timed])
    points = points.loc[points.index.repeat([len(measured.times) for _, measured in timed])]
    ours = pd.DataFrame(records, columns=SAMPLE_COLUMNS)
    return pd.concat([points.reset_index(drop=True), ours], axis="columns")


def best(results: Results) -> pd.DataFrame | None:
    def cells(winner: Winner) -> Cells:
        row = results.row(winner.point)
        default = winner.default and results.row(winner.default).measured
        names = ("gflops", "gbytes_per_s", "max_rel_error")
        return {
            "status": row.status,
            **interval("time", winner.time, "_s"),
            **{name: _scaled(name, [attribute(row, SUMMARY_COLUMNS[name])])[0] for name in names},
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
    def pace(prefix: str, name: str) -> dict[str, str]:
        ends = {"gflops": "flop_rate", "gbytes_per_s": "byte_rate", "time_s": "seconds"}
        ends["speedup"] = "speedup"
        return {f"{prefix}_{end}": f"{name}.{attribute}" for end, attribute in ends.items()}

    if not (found := [each for row in results.rows for each in row.projections]):
        return None
    paths = {"target": "machine", "target_threads": "threads", "bound": "bound"}
    paths |= pace("roof", "roof") | pace("estimated", "estimate")
    paths |= {"assumed_roof_fraction": "efficiency", **pace("all_cores_roof", "all_cores_roof")}
    ours = _attributes(found, paths).assign(message=[" ".join(each.notes) for each in found])
    points = [row.point for row in results.rows for _ in row.projections]
    return joined(_point_columns(results, points), ours)


def fields(source: object, /, *names: str, **renamed: str) -> dict[str, Any]:
    """Cells from the attributes of `source`. They are all empty if `source` is None."""
    attributes = {name: name for name in names} | renamed
    return {
        column: None if source is None else getattr(source, name)
        for column, name in attributes.items()
    }


def interval(name: str, estimate: Estimate | None, unit: str = "") -> dict[str, Any]:
    """The three cells of an estimate, such as `time_s`, `time_lo_s` and `time_hi_s`."""
    value, low, high = (estimate.value, estimate.low, estimate.high) if estimate else [None] * 3
    return {name + unit: value, f"{name}_lo{unit}": low, f"{name}_hi{unit}": high}


def frame_of(records: Sequence[Cells], columns: list[str] | None = None) -> pd.DataFrame:
    """A column of numbers gets a numeric dtype, with NaN for None, even if it has no value."""
    if columns is None:
        columns = list(dict.fromkeys(chain.from_iterable(records)))
    return pd.DataFrame({name: _typed([each.get(name) for each in records]) for name in columns})


def columns_of(frame: pd.DataFrame) -> dict[str, list[Any]]:
    """The columns as lists of plain Python values, with None for a missing value."""
    plain = frame.astype(object).mask(frame.isna(), None)
    return {str(name): own.tolist() for name, own in plain.items()}


def stacked(tables: Sequence[Mapping[str, list[Any]]]) -> pd.DataFrame:
    """Puts the rows of tables that are given by their columns into one frame."""
    blanks = [[None] * max(map(len, table.values())) for table in tables]
    pairs = list(zip(tables, blanks, strict=True))
    return pd.DataFrame(
        {
            name: _typed(list(chain.from_iterable(own.get(name, blank) for own, blank in pairs)))
            for name in dict.fromkeys(chain.from_iterable(tables))
        }
    )


def joined(users: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
    """Puts the columns that the user named first. Ours are renamed where the names are equal."""
    ours = ours.set_axis(giving_way(list(ours.columns), list(users.columns)), axis="columns")
    return pd.concat([users, ours], axis="columns")


def _typed(cells: list[Any]) -> Any:
    """pandas chooses the dtype of a list, except in these two cases."""
    kinds = set(map(type, cells))
    if kinds <= {float, NoneType}:
        return np.array(cells, dtype=float)
    # A float cannot hold every digit of a large integer, such as a 64-bit seed.
    has_gaps = {int, NoneType} <= kinds
    is_large = has_gaps and any(type(cell) is int and abs(cell) > _LARGEST_EXACT for cell in cells)
    return np.array(cells, dtype=object) if is_large else cells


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
    machine = results.machine_name
    return frame_of([{"machine": machine, **point.coordinates} for point in points], axes)


def attribute(value: Any, path: str) -> Any:
    """The attribute with that dotted name, or None if any step on the way is None."""
    for name in path.split("."):
        value = None if value is None else getattr(value, name)
    return value


def _attributes(sources: Sequence[object], paths: Mapping[str, str]) -> pd.DataFrame:
    """A column for each dotted name. Many names start alike, and that part is read only once."""
    known: dict[str, list[Any]] = {"": list(sources)}

    def values(path: str) -> list[Any]:
        if path not in known:
            start, _, name = path.rpartition(".")
            known[path] = [None if each is None else getattr(each, name) for each in values(start)]
        return known[path]

    return pd.DataFrame({name: _typed(_scaled(name, values(path))) for name, path in paths.items()})


def _scaled(column: str, values: list[Any]) -> list[Any]:
    return [value and value / 1e9 for value in values] if _GIGA.search(column) else values
