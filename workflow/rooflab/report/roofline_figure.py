"""The roofline: one panel for each precision and thread count."""

import math
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rooflab.analysis.results import Results, Row
from rooflab.analysis.roofline import Roof, ridge
from rooflab.report import canvas
from rooflab.report.series import arrange, tunables_of
from rooflab.spec.units import show_rate

_HALF: dict[str, Any] = {"color": canvas.FAINT, "linestyle": "--", "linewidth": 0.9}
_DECLARED: dict[str, Any] = {"color": "#7b3294", "linestyle": "-.", "linewidth": 1}
_RIDGE: dict[str, Any] = {
    "color": canvas.INK,
    "marker": "o",
    "markerfacecolor": "white",
    "linestyle": "",
}
_HOLLOW: dict[str, Any] = {
    "color": canvas.FAINT,
    "marker": "s",
    "fillstyle": "none",
    "linestyle": "",
}
_LOWER = {"_no_fma": "no FMA", "_scalar": "scalar"}

_Limits = tuple[float, float]


def draw_roofline(results: Results) -> Figure:
    rows = [row for row in results.rows if row.intensity and row.measured]
    if not rows:
        return canvas.note(
            "No timed point has both FLOPs and bytes, so none has a place on a roofline."
        )
    parameters = {name for row in rows for name in row.point.parameters}
    arranged = arrange(rows, ("precision", "threads"), parameters | tunables_of(rows))
    figure, grid = canvas.panels(list(arranged.panels), height=4)
    xs, ys = _limits(results, rows)
    for axes, series in zip(grid, arranged.panels.values(), strict=True):
        axes.set(xscale="log", yscale="log", xlim=xs, ylim=ys)
        axes.set_xlabel("Intensity (FLOP/byte)")
        canvas.log_ticks(axes.xaxis)
        canvas.log_ticks(axes.yaxis)
        for number, own in series.items():
            for fill in ("none", "full"):
                if places := [_position(row) for row in own if _fill(row) == fill]:
                    style = canvas.look(number, fillstyle=fill, markersize=5.5)
                    axes.plot(*zip(*places, strict=True), linestyle="", zorder=4, **style)
        _draw_ceilings(axes, results, [row for own in series.values() for row in own])
    more = [("50% of the lowest roof", _HALF), ("ridge", _RIDGE)] * bool(results.roofs)
    if any(_fill(row) == "none" for row in rows):
        more.append(("hollow: data in a cache", _HOLLOW))
    if results.run.probe and results.declared_roofs:
        more.append((f"declared: {results.machine_name}", _DECLARED))
    figure.supylabel("GFLOP/s", fontsize=9)
    canvas.legend(figure, arranged.names, more)
    canvas.mention_left_out(figure, arranged.left_out)
    return figure


def _position(row: Row) -> tuple[float, float]:
    assert row.intensity and row.measured and row.measured.flop_rate
    return row.intensity, row.measured.flop_rate / 1e9


def _fill(row: Row) -> str:
    return "none" if row.judgement and row.judgement.holder.startswith("L") else "full"


def _peaks(roof: Roof, rows: list[Row]) -> dict[str, float]:
    names = dict.fromkeys(row.judgement.peak for row in rows if row.judgement)
    return {name: roof.peaks[name] for name in names if name and name in roof.peaks}


def _bandwidths(roof: Roof) -> dict[str, float]:
    return {level.name: level.bandwidth for level in roof.levels if level.bandwidth}


def _limits(results: Results, rows: list[Row]) -> tuple[_Limits, _Limits]:
    xs, ys = (list(values) for values in zip(*map(_position, rows), strict=True))
    xs.append(max(xs) * 7)  # Room for the labels of the peaks.
    for roof in (*results.roofs.values(), *results.declared_roofs.values()):
        for peak in _peaks(roof, rows).values():
            ridges = [ridge(peak, bandwidth) for bandwidth in _bandwidths(roof).values()]
            xs += [min(ridges) / 6, max(ridges) * 4]
            ys += [peak / 1e9, peak / 40e9]
    return (min(xs) / 2, max(xs) * 2), (min(ys) / 1.6, max(ys) * 2)


def _draw_ceilings(axes: Axes, results: Results, rows: list[Row]) -> None:
    threads = rows[0].point.threads
    roof = results.roofs.get(threads)
    if roof is None or not (peaks := _peaks(roof, rows)):
        axes.text(0.03, 0.95, "no known peak", transform=axes.transAxes, color=canvas.FAINT)
        return
    top, bandwidths = max(peaks.values()), _bandwidths(roof)
    fastest, memory = max(bandwidths.values()), list(bandwidths.values())[-1]
    _draw_slopes(axes, top, bandwidths)
    above = math.inf
    lower = {
        words: roof.peaks[name + suffix]
        for name in peaks
        for suffix, words in _LOWER.items()
        if name + suffix in roof.peaks
    }
    for name, peak in sorted((peaks | lower).items(), key=lambda item: -item[1]):
        is_main = name in peaks
        colour = canvas.INK if is_main else canvas.FAINT
        right = axes.get_xlim()[1]
        axes.plot(
            [ridge(peak, fastest), right],
            [peak / 1e9] * 2,
            color=colour,
            linestyle="-" if is_main else ":",
        )
        is_close = above / peak < 1.5
        axes.annotate(
            f"{name} {show_rate(peak, 'FLOP/s')}",
            (right, peak / 1e9),
            (-2, -2 if is_close else 2),
            textcoords="offset points",
            ha="right",
            va="top" if is_close else "bottom",
            color=colour,
            fontsize=8,
        )
        above = peak
    _draw_roof(axes, top / 2, memory / 2, _HALF)
    axes.plot(ridge(top, memory), top / 1e9, zorder=3, **_RIDGE)
    axes.annotate(
        f"ridge {ridge(top, memory):.3g}",
        (ridge(top, memory), top / 1e9),
        (0, 5),
        textcoords="offset points",
        ha="right",
        fontsize=8,
    )
    if results.run.probe and (declared := results.declared_roofs.get(threads)):
        for peak in _peaks(declared, rows).values():
            _draw_roof(axes, peak, list(_bandwidths(declared).values())[-1], _DECLARED)


def _draw_roof(axes: Axes, peak: float, bandwidth: float, style: dict[str, Any]) -> None:
    left, right = axes.get_xlim()
    axes.plot(
        [left, ridge(peak, bandwidth), right],
        [left * bandwidth / 1e9, peak / 1e9, peak / 1e9],
        **style,
    )


def _draw_slopes(axes: Axes, peak: float, bandwidths: dict[str, float]) -> None:
    """Levels that are too close for a label each share one, above the fastest of them."""
    left, bottom = axes.get_xlim()[0], axes.get_ylim()[0]
    bundles: list[list[str]] = []
    for name in sorted(bandwidths, key=lambda name: -bandwidths[name]):
        if bundles and bandwidths[bundles[-1][-1]] / bandwidths[name] < 1.6:
            bundles[-1].append(name)
        else:
            bundles.append([name])
        rate = bandwidths[name] / 1e9
        axes.plot(
            [left, peak / 1e9 / rate], [left * rate, peak / 1e9], color=canvas.INK, linewidth=1
        )
    for names in bundles:
        rate = bandwidths[names[0]] / 1e9
        x = 1.12 * max(left, bottom / rate)
        axes.text(
            x,
            1.08 * x * rate,
            ", ".join(f"{name} {bandwidths[name] / 1e9:.3g}" for name in names) + " GB/s",
            rotation=math.degrees(math.atan(rate)),
            transform_rotates_text=True,
            rotation_mode="anchor",
            va="bottom",
            fontsize=8,
            zorder=5,
        )
