"""The axes and ceilings of any roofline.

Peaks and bandwidths are in base units, as in `Roof`. Places are (intensity, rate / 1e9).
"""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from matplotlib.axes import Axes

from rooflab.analysis.results import Row
from rooflab.analysis.roofline import ridge
from rooflab.core.units import show_rate
from rooflab.machine.roof import Roof
from rooflab.report import canvas, labels

HALF: dict[str, Any] = {"color": canvas.FAINT, "linestyle": "--", "linewidth": 0.9}
DECLARED: dict[str, Any] = {"color": "#7b3294", "linestyle": "-.", "linewidth": 1}
RIDGE: dict[str, Any] = {"color": canvas.INK, "marker": "o", "mfc": "white", "linestyle": ""}
KEYS = (("50% of the lowest roof", HALF), ("ridge", RIDGE))
"""The legend's entries for what `draw_ceilings` draws."""
_LOWER = {"_no_fma": "no FMA", "_scalar": "scalar"}

Limits = tuple[tuple[float, float], tuple[float, float]]


def peak_names(rows: Iterable[Row]) -> list[str]:
    """The peaks that these rows are compared with."""
    return list(dict.fromkeys(r.position.peak for r in rows if r.position and r.position.peak))


def peaks(roof: Roof, names: Iterable[str]) -> dict[str, float]:
    return {name: roof.peaks[name] for name in names if name in roof.peaks}


def bandwidths(roof: Roof) -> dict[str, float]:
    return {level.name: level.bandwidth for level in roof.levels if level.bandwidth}


def main_memory(roof: Roof) -> float:
    """The bandwidth of main memory. That is the last level, except for a GPU's link to its host."""
    rates = bandwidths(roof)
    return ([rate for name, rate in rates.items() if name != "host"] or [rates["host"]])[-1]


def limits(
    places: Sequence[tuple[float, float]], roofs: Iterable[Roof], names: Collection[str]
) -> Limits:
    """A view of all `places`, and of the ridges of the named peaks."""
    xs, ys = (list(values) for values in zip(*places, strict=True))
    xs.append(max(xs) * 7)  # Room for the labels of the peaks.
    for roof in roofs:
        for peak in peaks(roof, names).values():
            ridges = [ridge(peak, bandwidth) for bandwidth in bandwidths(roof).values()]
            xs += [min(ridges) / 6, max(ridges) * 4]
            ys += [peak / 1e9, peak / 40e9]
    return (min(xs) / 2, max(xs) * 2), (min(ys) / 1.6, max(ys) * 2)


def set_up(axes: Axes, view: Limits, work: str = "FLOP") -> None:
    """Makes the axes logarithmic and sets their limits. Call this before drawing ceilings."""
    axes.set(xscale="log", yscale="log", xlim=view[0], ylim=view[1])
    axes.set_xlabel(f"Intensity ({work}/byte)")
    canvas.log_ticks(axes.xaxis)
    canvas.log_ticks(axes.yaxis)


def draw_ceilings(
    axes: Axes, roof: Roof | None, names: Collection[str], work: str = "FLOP"
) -> None:
    """The named peaks and their lower ceilings, each level's slope, the ridge and the 50% line."""
    if roof is None or not (main := peaks(roof, names)):
        axes.text(0.03, 0.95, "no known peak", transform=axes.transAxes, color=canvas.FAINT)
        return
    top, rates = max(main.values()), bandwidths(roof)
    fastest, memory = max(rates.values()), main_memory(roof)
    draw_slopes(axes, top, rates)
    lower = {
        words: roof.peaks[name + suffix]
        for name in main
        for suffix, words in _LOWER.items()
        if name + suffix in roof.peaks
    }
    for name, peak in sorted((main | lower).items(), key=lambda item: -item[1]):
        text = f"{name} {show_rate(peak, 'OP/s' if name.startswith('int') else f'{work}/s')}"
        draw_peak(axes, text, peak, fastest, is_main=name in main)
    draw_roof(axes, top / 2, memory / 2, HALF)
    corner = ridge(top, memory), top / 1e9
    axes.plot(*corner, zorder=3, **RIDGE)
    labels.label(axes, f"ridge {corner[0]:.3g}", corner, labels.AROUND)


def draw_peak(axes: Axes, text: str, peak: float, bandwidth: float, is_main: bool = True) -> None:
    """A level line, from the slope of `bandwidth` to the right edge."""
    right, colour = axes.get_xlim()[1], canvas.INK if is_main else canvas.FAINT
    style = "-" if is_main else ":"
    if ridge(peak, bandwidth) > right:
        return
    axes.plot([ridge(peak, bandwidth), right], [peak / 1e9] * 2, color=colour, linestyle=style)
    labels.label(axes, text, (right, peak / 1e9), labels.LEFTWARD, color=colour)


def draw_roof(axes: Axes, peak: float, bandwidth: float, style: dict[str, Any]) -> None:
    """One slope and one peak, with no label."""
    left, right = axes.get_xlim()
    axes.plot(
        [left, ridge(peak, bandwidth), right],
        [left * bandwidth / 1e9, peak / 1e9, peak / 1e9],
        **style,
    )


def draw_slopes(axes: Axes, peak: float, rates: dict[str, float]) -> None:
    """Slopes that are too close together for a label each share one label, above the highest."""
    left, bottom = axes.get_xlim()[0], axes.get_ylim()[0]
    bundles: list[list[str]] = []
    for name in sorted(rates, key=lambda name: -rates[name]):
        if bundles and rates[bundles[-1][-1]] / rates[name] < 1.6:
            bundles[-1].append(name)
        else:
            bundles.append([name])
        rate = rates[name] / 1e9
        axes.plot(
            [left, peak / 1e9 / rate], [left * rate, peak / 1e9], color=canvas.INK, linewidth=1
        )
    for names in bundles:
        rate = rates[names[0]] / 1e9
        x = 1.2 * max(left, bottom / rate)
        if 2 * x * rate > min(peak / 1e9, axes.get_ylim()[1]) or 2 * x > axes.get_xlim()[1]:
            continue  # Too little of the slope is in view.
        axes.text(
            x,
            1.08 * x * rate,
            ", ".join(f"{name} {canvas.plain(rates[name] / 1e9)}" for name in names) + " GB/s",
            rotation=math.degrees(math.atan(rate)),
            transform_rotates_text=True,
            rotation_mode="anchor",
            va="bottom",
            fontsize=8,
            zorder=5,
            in_layout=False,
        )


def draw_outline(axes: Axes, roof: Roof, names: Iterable[str], style: dict[str, Any]) -> None:
    """A second roof, for comparison: the slope of its main memory and the named peaks."""
    for peak in peaks(roof, names).values():
        draw_roof(axes, peak, main_memory(roof), style)
