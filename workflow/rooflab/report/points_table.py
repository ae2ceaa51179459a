"""The page's table of all points."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from rooflab.analysis.results import Row
from rooflab.core.point import varying_axes
from rooflab.core.units import show_seconds
from rooflab.report.wording import figures, percent, ratio, roof_of, verdict_of


@dataclass(frozen=True)
class Column:
    """A column of the page's table of points."""

    heading: str
    text: Callable[[Row], object]
    is_number: bool = True


def _giga(rate: float | None) -> str:
    return figures(rate / 1e9) if rate else ""


def _of_pattern(row: Row) -> str:
    is_of_memory = row.position and row.position.bound != "compute"
    return percent(row.position.pattern_fraction) if row.position and is_of_memory else ""


def _metric(name: str, row: Row) -> str:
    return figures(row.measured.metrics.get(name), 4) if row.measured else ""


def _scaled(name: str, row: Row) -> str:
    if row.scaling is None:
        return ""
    is_ratio = name == "speedup"
    return ratio(row.scaling.speedup) if is_ratio else percent(row.scaling.efficiency.value)


_COLUMNS = (
    Column("Time", lambda row: row.measured and show_seconds(row.measured.time.value)),
    Column("±", lambda row: row.measured and percent(row.measured.time.uncertainty)),
    Column("Repetitions", lambda row: row.measured and row.measured.repetitions),
    Column("Parallel speed-up", partial(_scaled, "speedup"), is_number=False),
    Column("Efficiency", partial(_scaled, "efficiency")),
    Column("GFLOP/s", lambda row: row.measured and _giga(row.measured.flop_rate)),
    Column("GOP/s", lambda row: row.measured and _giga(row.measured.op_rate)),
    Column("GB/s", lambda row: row.measured and _giga(row.measured.byte_rate)),
    Column("Of roof", roof_of, is_number=False),
    Column("Of pattern", _of_pattern),
    Column("Speed-up", lambda row: row.comparison and ratio(row.comparison.speedup), False),
    Column("Verdict", lambda row: row.comparison and verdict_of(row.comparison), is_number=False),
    Column("Rank", lambda row: row.place),
    Column("Error", lambda row: row.errors and figures(row.errors.normwise, 2)),
    Column("Agreement", lambda row: row.agreement.replace("_", " "), is_number=False),
    Column("Diagnosis", lambda row: row.diagnosis and row.diagnosis.word, is_number=False),
)


def point_columns(rows: Sequence[Row], is_about_scaling: bool) -> list[Column]:
    """The axes, the columns that say something of these rows, and what a command printed."""
    axes = varying_axes([row.point for row in rows]) or ["variant"]
    names = dict.fromkeys(name for row in rows if row.measured for name in row.measured.metrics)
    left_out = set() if is_about_scaling else {"Parallel speed-up", "Efficiency"}
    if max(Counter(row.point.contest for row in rows).values(), default=0) < 2:
        left_out.add("Rank")
    columns = [*_COLUMNS, *(Column(name, partial(_metric, name)) for name in names)]
    return [
        *(Column(axis, partial(_coordinate, axis), is_number=False) for axis in axes),
        Column("Status", lambda row: row.status, is_number=False),
        *(each for each in columns if each.heading not in left_out and any(map(each.text, rows))),
    ]


def _coordinate(axis: str, row: Row) -> str:
    return str(row.point.coordinates.get(axis, ""))


def cells(row: Row, columns: Sequence[Column]) -> list[str]:
    return [str(column.text(row) or "") for column in columns]
