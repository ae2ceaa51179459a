"""The HTML pages. Each is one file that needs no network."""

import base64
import hashlib
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
from markupsafe import Markup

from rooflab.analysis.best import main_series, representatives
from rooflab.analysis.results import Headline, Results, Row
from rooflab.analysis.trends import MOST_TRENDS, MachineHistory, Trend
from rooflab.core.groups import grouped
from rooflab.core.point import Point, namer, varying_axes
from rooflab.core.units import peak_unit, show_bytes, show_rate, show_seconds
from rooflab.report import program_text, svg, trend_chart, winner_words, wording
from rooflab.report.flame_graph import flame_boxes
from rooflab.report.points_table import cells, point_columns
from rooflab.store.counts import OPENMP

if TYPE_CHECKING:
    import pandas as pd

_TEMPLATES = Path(__file__).parent / "templates"
_SCRIPTS = ("page.js", "figures.js", "filter.js", "tables.js", "flame.js")
_WORDING = (
    *("percent", "ratio", "figures", "rate_of", "roof_of", "counted", "rightness", "sureness"),
    *("agreement_of", "scaling_of", "gain_if_free", "tried_gain"),
    *("unlike", "metric_value", "model_basis", "model_lines", "model_warnings"),
)
"""The functions of `wording` that templates use as filters."""
_MOST_ROWS = 500
"""Later rows of a table are in the page as data, which is several times smaller than markup."""
_MOST_LEADERS = 8


def report_page(
    results: Results,
    figures: Mapping[str, bytes],
    files: Sequence[str] = (),
    has_index: bool = False,
) -> str:
    """`figures` holds SVG files by name. The page links to the `files` that lie beside it."""
    messages, findings = defaultdict(list), defaultdict(list)
    for row in sorted(results.rows, key=lambda row: (not row.failed, not row.disagrees)):
        if row.status != "ok" and not (results.run.source and row.status == "unchecked"):
            messages[row.status, row.message].append(row.label)
        for caution in row.cautions:
            findings[caution.remedy].append((row.label, caution.finding))
    return _template("report.html").render(
        results=results,
        run=results.run,
        headline=results.headline,
        files=files,
        has_index=has_index,
        messages=messages,
        findings=findings,
        figures=figures,
        revisions=results.revisions,
        answers=_answers(results),
        programs=program_text.sampled_programs(results),
        tools=sorted({tool for build in results.run.builds.values() for tool in build.tools}),
        flags=list(dict.fromkeys(row.point.flags for row in results.rows if row.point.flags)),
    )


def history_page(
    name: str, runs: int, machines: Sequence[MachineHistory], revisions: Sequence[Trend]
) -> str:
    page = _template("history.html")
    return page.render(name=name, runs=runs, machines=machines, revisions=revisions)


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
    is_about_scaling: bool
    """Whether the experiment's main question is what more threads or ranks gain."""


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
        is_about_scaling=bool(results.headline.scaling),
    )


@cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    script = "\n".join((_TEMPLATES / name).read_text("utf-8") for name in _SCRIPTS)
    environment.globals.update(
        script=Markup(script),
        point_columns=point_columns,
        representatives=representatives,
        main_series=main_series,
        openmp=OPENMP,
        files=(),
        program=program_text,
        flame_boxes=flame_boxes,
        trend_chart=trend_chart,
        most_trends=MOST_TRENDS,
        most_rows=_MOST_ROWS,
    )
    environment.filters |= {name: getattr(wording, name) for name in _WORDING} | {
        **{name: getattr(winner_words, name) for name in ("subject_of", "gain_of", "ties_of")},
        "cells": cells,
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
