"""Reads a `results/NAME` folder back, so that it can be compared with others."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from rooflab.core.cells import unescape
from rooflab.core.columns import SAMPLE_COLUMNS, giving_way
from rooflab.core.errors import Location, RooflabError, shorten
from rooflab.importers.tables import decimal_mark, numbers, read_tables

_NUMBERS = ("time_s", "time_lo_s", "time_hi_s", "roof_fraction", "gauge_s")


@dataclass(frozen=True)
class FinishedRun:
    """The two frames have one row for each point. Their index is its line in `summary.csv`."""

    folder: Path
    points: pd.DataFrame
    """The value of each axis as text, which is empty if the point lacks the axis."""
    summary: pd.DataFrame
    """The status, the message, the time with its interval, and the share of the roof."""
    setup: dict[str, str]
    """The content of `setup.json`. It is empty if there is no such file."""


def read_folder(folder: Path, with_times: bool = True) -> FinishedRun:
    """Needs only the tables, so a folder can be kept without its store.

    `with_times` reads `samples.csv` too, and adds each point's repetitions as the column `times`.
    """
    path, samples_path = folder / "summary.csv", folder / "samples.csv"
    cells = _read_table(path, "status")
    if cells.empty:
        raise RooflabError(f"{path} has no points.")
    columns = list(cells.columns)
    axes = [name for name in columns[: columns.index("status")] if name not in SAMPLE_COLUMNS]
    points = _axis_values(cells, axes)
    names = ["status", "message", "agreement", *_NUMBERS]
    summary = cells.reindex(columns=giving_way(names, axes), fill_value="")
    summary = summary.set_axis(names, axis="columns")
    for name in _NUMBERS:
        summary[name] = _positive(summary[name][summary[name] != ""], path)
    if with_times:
        samples = _read_table(samples_path, "time_s")
        times = _positive(samples.time_s, samples_path)
        by_point = times.groupby(keys_of(_axis_values(samples, axes))).agg(tuple).to_dict()
        summary["times"] = [by_point.get(key, ()) for key in keys_of(points)]
        for line in summary.index[summary.time_s.notna() & ~summary.times.astype(bool)]:
            raise Location(str(path), line).error(
                "samples.csv has no repetitions of this point. Use both files of one run."
            )
    return FinishedRun(folder, points, summary, _setup(folder / "setup.json"))


def keys_of(points: pd.DataFrame) -> "pd.Series[Any]":
    """Each row as one hashable value: the pairs of axis and value that it has."""
    axes, rows = list(points.columns), points.to_numpy(object).tolist()
    pairs = [tuple(pair for pair in zip(axes, row, strict=True) if pair[1]) for row in rows]
    return pd.Series(pairs, points.index, dtype=object)


def named(points: pd.DataFrame) -> "pd.Series[str]":
    """Names each row by the axes that have several values, as in `threads=2 TILE=16`."""
    varying = points.loc[:, points.mask(points == "").nunique() > 1]
    return keys_of(varying).map(lambda pairs: " ".join(map("=".join, pairs)))


def _read_table(path: Path, needed: str) -> pd.DataFrame:
    """The cells as text, indexed by line. A spreadsheet may have saved the file again."""
    if not path.is_file():
        raise RooflabError(f"{path} does not exist. Name a folder such as results/matmul.")
    remedy = "Use the file as rooflab wrote it."
    if not (tables := read_tables(path, lambda header: needed in header)):
        raise Location(str(path), 1).error(f"no column '{needed}'. {remedy}")
    table, header = tables[0], tables[0].header
    for other in tables[1:]:
        raise other.location.error(f"a second table starts here. {remedy}")
    widths = table.widths[table.widths != len(header)]
    table.refuse(widths.astype(str), f"{{}} cells under {len(header)} columns.")
    cells = table.cells.set_axis(header, axis="columns").map(unescape)
    cells = cells.loc[:, ~cells.columns.duplicated()]
    if decimal_mark(cells.get("time_s", ())) == ",":
        return cells.replace(r"^(-?\d+),(\d+(?:[eE][-+]?\d+)?)$", r"\1.\2", regex=True)
    return cells


def _axis_values(cells: pd.DataFrame, axes: list[str]) -> pd.DataFrame:
    """A user's pandas script writes 32 back as 32.0 in a column with gaps, so ".0" is dropped."""
    return cells.reindex(columns=axes, fill_value="").replace(r"^(-?\d+)\.0$", r"\1", regex=True)


def _positive(cells: "pd.Series[str]", path: Path) -> "pd.Series[float]":
    values = numbers(cells)
    for line in cells.index[~(values > 0)]:
        message = f"{cells.name} is '{shorten(cells[line])}', not a number above 0."
        raise Location(str(path), line).error(message)
    return values


def _setup(path: Path) -> dict[str, str]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, str])
    except FileNotFoundError:
        return {}
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise RooflabError(f"{path} is damaged ({error}). Make it again, or remove it.") from None
