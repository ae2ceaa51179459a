"""The HTML pages. Each is one file that needs no network."""

import base64
import hashlib
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
from markupsafe import Markup

from rooflab.analysis.results import Headline, Results, Row
from rooflab.core.groups import grouped
from rooflab.core.point import Point, namer, varying_axes
from rooflab.core.units import peak_unit, show_bytes, show_rate, show_seconds
from rooflab.report import program_text, svg, winner_words, wording
from rooflab.report.flame_graph import flame_boxes
from rooflab.report.series import representatives, shown_series
from rooflab.report.wording import figures, percent, ratio, roof_of, verdict_of
from rooflab.store.counts import OPENMP

if TYPE_CHECKING:
    import pandas as pd

_TEMPLATES = Path(__file__).parent / "templates"
_SCRIPTS = ("page.js", "figures.js", "tables.js", "flame.js")
_WORDING = (
    *("percent", "ratio", "figures", "rate_of", "roof_of", "counted", "rightness", "sureness"),
    "agreement_of",
    *("unlike", "metric_value", "model_warnings"),
)
"""The functions of `wording` that templates use as filters."""
_MOST_ROWS = 5000
_MOST_LEADERS = 8


def report_page(results: Results, figures: Mapping[str, bytes]) -> str:
    """`figures` holds SVG files by name."""
    points = [row.point for row in results.rows]
    messages, findings = defaultdict(list), defaultdict(list)
    for row in sorted(results.rows, key=lambda row: not row.disagrees):
        if row.status != "ok" and not (results.run.source and row.status == "unchecked"):
            messages[row.status, row.message].append(row.label)
        for caution in row.cautions:
            findings[caution.remedy].append((row.label, caution.finding))
    return _template("report.html").render(
        results=results,
        run=results.run,
        headline=results.headline,
        axes=varying_axes(points) or ["variant"],
        messages=messages,
        findings=findings,
        figures=figures,
        answers=_answers(results),
        programs=program_text.sampled_programs(results),
        tools=sorted({tool for build in results.run.builds.values() for tool in build.tools}),
        flags=list(dict.fromkeys(row.point.flags for row in results.rows if row.point.flags)),
    )


def index_page(headlines: Sequence[Headline]) -> str:
    return _template("index.html").render(headlines=headlines)


def portability_page(table: "pd.DataFrame", machines: Sequence[str], figure: bytes) -> str:
    from rooflab.analysis.portability import main_problems  # These two import pandas.
    from rooflab.analysis.ranking import records_of

    def by_variant(frame: "pd.DataFrame") -> list[list[dict[str, object]]]:
        return list(grouped(records_of(frame), lambda row: row["group"]).values())

    return _template("portability.html").render(
        machines=machines,
        leaders=by_variant(main_problems(table)),
        variants=by_variant(table),
        label=wording.problem_namer(table.problem),
        figures={"portability": figure},
    )


@dataclass(frozen=True)
class Answers:
    """The rows that the top of the page speaks of."""

    worst: dict[str, Row]
    """The passing row with the largest error, by precision."""
    leaders: list[Row]
    """Each variant's best at its kernel's largest counted problem, or only the winners if many."""
    shared: str
    """The values of the varying axes that all leaders have in common."""
    name: Callable[[Point], str]
    """Tells a leader from the others."""
    untimed: list[Row]
    """If nothing was timed, these are the points whose work is known all the same."""


def _answers(results: Results) -> Answers:
    explained = [ranking for ranking in results.rankings if ranking.is_explained]
    leaders = [point for ranking in explained for point in ranking.leaders]
    if len(leaders) > _MOST_LEADERS and len(explained) > 1:
        leaders = [ranking.winner for ranking in explained]
    del leaders[_MOST_LEADERS:]
    points = [row.point for row in results.rows]
    varying = varying_axes(points)
    values = {axis: {point.coordinates.get(axis) for point in leaders} for axis in varying}
    shared = [a for a in varying if a != "variant" and len(values[a]) == 1 and values[a] != {None}]
    checked = [
        r for r in results.rows if r.status == "ok" and r.errors and r.errors.normwise is not None
    ]
    checked.sort(key=lambda row: (row.errors and row.errors.normwise) or 0)
    untimed = [] if explained else [row for row in results.rows if row.intensity]
    return Answers(
        worst={row.point.precision: row for row in checked},
        leaders=list(map(results.row, leaders)),
        shared=namer(points, shared)(leaders[0]) if shared else "",
        name=namer(points, [axis for axis in varying if axis not in shared]),
        untimed=representatives(untimed)[:_MOST_LEADERS],
    )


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


_COLUMNS = (
    Column("Time", lambda row: row.measured and show_seconds(row.measured.time.value)),
    Column("±", lambda row: row.measured and percent(row.measured.time.uncertainty)),
    Column("Reps", lambda row: row.measured and row.measured.repetitions),
    Column("GFLOP/s", lambda row: row.measured and _giga(row.measured.flop_rate)),
    Column("GOP/s", lambda row: row.measured and _giga(row.measured.op_rate)),
    Column("GB/s", lambda row: row.measured and _giga(row.measured.byte_rate)),
    Column("Of roof", roof_of, is_number=False),
    Column("Of pattern", _of_pattern),
    Column("Speed-up", lambda row: row.comparison and ratio(row.comparison.speedup), False),
    Column("Verdict", lambda row: row.comparison and verdict_of(row.comparison), is_number=False),
    Column("Place", lambda row: row.place),
    Column("Error", lambda row: row.errors and figures(row.errors.normwise, 2)),
    Column("Agreement", lambda row: row.agreement.replace("_", " "), is_number=False),
    Column("Diagnosis", lambda row: row.diagnosis and row.diagnosis.word, is_number=False),
)


def point_columns(rows: Sequence[Row]) -> list[Column]:
    """The columns for which any row has a value, and then the numbers that a command printed."""
    names = dict.fromkeys(name for row in rows if row.measured for name in row.measured.metrics)
    metrics = [Column(name, partial(_metric, name)) for name in names]
    return [column for column in (*_COLUMNS, *metrics) if any(map(column.text, rows))]


@cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    script = "\n".join((_TEMPLATES / name).read_text("utf-8") for name in _SCRIPTS)
    environment.globals.update(
        script=Markup(script),
        point_columns=point_columns,
        representatives=representatives,
        shown_series=shown_series,
        openmp=OPENMP,
        program=program_text,
        flame_boxes=flame_boxes,
        most_rows=_MOST_ROWS,
    )
    environment.filters |= {name: getattr(wording, name) for name in _WORDING} | {
        **{name: getattr(winner_words, name) for name in ("subject_of", "gain_of", "ties_of")},
        "seconds": show_seconds,
        "bytes": show_bytes,
        "rate": show_rate,
        "peak_unit": peak_unit,
        "counts": wording.counts_of,
        "inline": svg.inline,
        "sha256": lambda text: base64.b64encode(hashlib.sha256(text.encode()).digest()).decode(),
        "date": lambda moment: time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(moment)),
    }
    return environment.get_template(name)
