"""Where the time goes: one stacked bar for each point, and for its hottest functions and loops."""

from matplotlib.ticker import PercentFormatter

from rooflab.analysis.diagnosis import Diagnosis
from rooflab.analysis.results import Results, Row
from rooflab.analysis.shares import CATEGORIES
from rooflab.core.errors import shorten
from rooflab.report import canvas
from rooflab.report.canvas import Drawing
from rooflab.report.wording import percent

_MOST_BARS, _MOST_PARTS = 64, 6
_LEAST_PART = 0.03
_UNEXPLAINED = {"facecolor": "none", "edgecolor": "white", "hatch": "////", "linewidth": 0}

_Bar = tuple[str, Diagnosis, bool]
"""Its label, its diagnosis, and whether it is a part of the point above it."""


def draw_shares(results: Results, drawing: Drawing) -> None:
    rows = [row for row in results.rows if row.diagnosis and row.diagnosis.shares]
    if not any(row.is_examined for row in rows):
        return
    # If they do not all fit, examined points come first, and of those the ones that take longest.
    ranked = sorted(
        rows, key=lambda r: (not r.is_examined, -(r.measured.time.value if r.measured else 0))
    )
    kept = {row.point for row in ranked[:_MOST_BARS]}
    bars = [bar for row in rows if row.point in kept for bar in _bars(row)]
    if len(bars) > _MOST_BARS:
        bars = [bar for bar in bars if not bar[2]]
    (axes,) = drawing.panels([""], height=0.7 + 0.2 * len(bars))
    heights, left = range(len(bars)), [0.0] * len(bars)
    thickness = [0.45 if is_part else 0.75 for _, _, is_part in bars]
    for number, name in enumerate(CATEGORIES):
        widths = [getattr(found.shares, name) for _, found, _ in bars]
        axes.barh(heights, widths, thickness, left, **canvas.tint(number))
        named = [
            (start + width / 2, height, f"{name}: {percent(width)}\n{label}")
            for height, start, width, (label, _, _) in zip(heights, left, widths, bars, strict=True)
            if width >= 0.005
        ]
        canvas.marks(axes, named, number, marker="")
        left = [start + width for start, width in zip(left, widths, strict=True)]
    keys = []
    for height, (_, found, _) in enumerate(bars):
        axes.text(1.01, height, found.word, va="center", fontsize=8, color=canvas.FAINT)
        if (shares := found.shares) and (gap := shares.unexplained):
            axes.barh(height, gap, thickness[height], shares.core - gap, **_UNEXPLAINED)  # type: ignore[arg-type]
            keys = [canvas.key("hatched: time that the model does not explain", "")]
    axes.set_yticks(heights, [shorten(label, 45) for label, _, _ in bars])
    for text, (_, _, is_part) in zip(axes.get_yticklabels(), bars, strict=True):
        text.set_color(canvas.FAINT if is_part else canvas.INK)
    axes.set(xlim=(0, 1.2), ylim=(len(bars) - 0.4, -0.6), xlabel="Share of the time")
    axes.set_xticks([0, 0.25, 0.5, 0.75, 1])
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.spines["bottom"].set_bounds(0, 1)
    axes.grid(axis="y", visible=False)
    drawing.legend(CATEGORIES, keys, marker="s")
    drawing.mention_selection(len(kept), len(rows), "points: the slowest of those with a diagnosis")


def _bars(row: Row) -> list[_Bar]:
    assert row.diagnosis
    parts = [
        (f"{part.name} ({percent(part.wall_share)})", part.diagnosis, True)
        for part in (row.breakdown.hot if row.breakdown else ())
        if part.diagnosis and part.diagnosis.shares and (part.wall_share or 0) >= _LEAST_PART
    ]
    return [(row.label, row.diagnosis, False), *(parts[:_MOST_PARTS] if len(parts) > 1 else ())]
