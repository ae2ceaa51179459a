"""Speed-up and efficiency against the count of workers, beside the ideal and the fitted law."""

from dataclasses import astuple
from typing import Any

from matplotlib.axes import Axes

from rooflab.analysis.best import main_series
from rooflab.analysis.results import Results, Row
from rooflab.analysis.scaling import ScalingPoint, ScalingSeries
from rooflab.core.groups import grouped
from rooflab.report import canvas
from rooflab.report.canvas import Drawing
from rooflab.report.series import CHOSEN, MOST_PANELS, numbered
from rooflab.report.wording import caption, percent, ratio

_IDEAL: dict[str, Any] = {"color": canvas.INK, "linestyle": "--", "linewidth": 1}
_LAW: dict[str, Any] = {"linestyle": ":", "linewidth": 1.3}
_LAST: dict[str, Any] = {"marker": "o", "markersize": 11, "fillstyle": "none", "linestyle": ""}
_MOST_OWN_TICKS = 9
_LINEAR_UP_TO = 8


def draw_scaling(results: Results, drawing: Drawing) -> None:
    """Series that have the same ideal share a pair of panels."""
    if not (drawn := main_series(results.scaling, results.row)):
        return
    names = numbered({each.name: results.row(each.points[0]) for each in drawn}, results.rows)
    pairs = grouped(drawn, _title)
    shown = list(pairs)[: MOST_PANELS // 2]
    grid = drawing.panels([text for title in shown for text in (title, "")], 3.6, share_y=False)
    for title, left, right in zip(shown, grid[::2], grid[1::2], strict=True):
        every = []
        for series in pairs[title]:
            rows = list(map(results.row, series.points))
            every += _draw_series(left, right, names.index(series.name), series, rows)
        _set_up(left, right, pairs[title][0], every)
    keys = [("ideal", _IDEAL)]
    if laws := sorted({f"{series.fit.law}'s" for series in drawn if series.fit}):
        keys.append(canvas.key(f"{' or '.join(laws)} law, fitted", "", **_LAW))
    if any(series.stops_paying for series in drawn):
        keys.append(canvas.key("more workers stop helping", **_LAST))
    drawing.legend(names, keys, 2 * (len(pairs) - len(shown)))
    drawing.mention_selection(len(drawn), len(results.scaling), f"series: {CHOSEN}")


def _title(series: ScalingSeries) -> str:
    fewest = series.points[0].coordinates[series.over]
    return f"{series.mode.capitalize()} scaling from {series.over}={fewest:g}"


def _draw_series(
    left: Axes, right: Axes, number: int, series: ScalingSeries, rows: list[Row]
) -> list[ScalingPoint]:
    points = [row.scaling for row in rows if row.scaling]
    workers = [own.workers for own in points]
    names = [
        f"{caption(row)}\nspeed-up {ratio(own.speedup)}, efficiency {percent(own.efficiency.value)}"
        for row, own in zip(rows, points, strict=True)
    ]
    for axes, name in ((left, "speedup"), (right, "efficiency")):
        values, lows, highs = zip(*(astuple(getattr(own, name)) for own in points), strict=True)
        named = zip(workers, values, names, strict=True)
        canvas.marks(axes, named, number, linestyle="-", markersize=4.5 if len(rows) < 40 else 2)
        canvas.error_bars(axes, zip(workers, lows, highs, strict=True), number)
    if fit := series.fit:
        fitted = workers[: len(fit.speedups)]
        left.plot(fitted, fit.speedups, **_LAW, **canvas.tint(number))
        right.plot(fitted, fit.efficiencies, **_LAW, **canvas.tint(number))
    if series.stops_paying:
        last = points[workers.index(series.last_to_pay.value)]
        left.plot(last.workers, last.speedup.value, **_LAST, **canvas.tint(number))
    return points


def _set_up(left: Axes, right: Axes, series: ScalingSeries, every: list[ScalingPoint]) -> None:
    counts = sorted({scaled.workers for scaled in every})
    first, last = counts[0], counts[-1]
    left.plot([first, last], [1, last / first], **_IDEAL)
    right.axhline(1, **_IDEAL)
    left.set_ylabel("Speed-up" if series.mode == "strong" else "Scaled speed-up")
    right.set_ylabel("Efficiency")
    right.set_ylim(0, max(1.1, 1.08 * max(scaled.efficiency.value for scaled in every)))
    right.yaxis.set_major_formatter(lambda share, _: f"{share:.0%}")
    is_wide = last > _LINEAR_UP_TO * first
    if is_wide:
        left.set_yscale("log")
        canvas.log_ticks(left.yaxis)
    else:
        left.set_ylim(0, 1.1 * max(last / first, *(scaled.speedup.value for scaled in every)))
    for axes in (left, right):
        axes.set_xlabel(series.over)
        if is_wide:
            axes.set_xscale("log")
            canvas.log_ticks(axes.xaxis, base=2)
        elif len(counts) <= _MOST_OWN_TICKS:
            axes.set_xticks(counts, [f"{count:g}" for count in counts])
