"""Figures with a horizontal lane for each point: repetitions, projections and portability."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cbook import boxplot_stats
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from rooflab.analysis.best import representatives
from rooflab.analysis.portability import main_problems
from rooflab.analysis.projection import Projection
from rooflab.analysis.results import Results
from rooflab.core.errors import shorten
from rooflab.core.units import show_seconds
from rooflab.report import canvas
from rooflab.report.canvas import Drawing
from rooflab.report.series import CHOSEN
from rooflab.report.wording import problem_namer

_MOST_LANES, _ONE_COLUMN = 40, 16
_WIDEST = 60
_HERE: dict[str, Any] = {"color": canvas.INK, "marker": "x", "linestyle": "", "markersize": 6}
_MEAN: dict[str, Any] = {"color": canvas.INK, "marker": "|", "linestyle": "", "ms": 16, "mew": 2}


def draw_repetitions(results: Results, drawing: Drawing) -> None:
    """Box plots of each point's repetitions, around its own median."""
    every = [(row.label, row.measured) for row in results.rows if row.measured]
    if not (timed := [(label, own) for label, own in every if len(own.times) > 1]):
        drawing.note(
            "No point has several repetitions to show." if every else "No point was timed."
        )
        return
    least_sure = sorted(timed, key=lambda pair: -(pair[1].time.uncertainty or 0))[:_MOST_LANES]
    kept = set(map(id, least_sure))
    shown = [pair for pair in timed if id(pair) in kept]
    columns = 1 if len(shown) <= _ONE_COLUMN else 2
    height = math.ceil(len(shown) / columns)
    grid = drawing.grid(1, columns, 0.19 * height + 1, sharex=True)
    beyond = 0
    for column, axes in enumerate(grid):
        part = shown[column * height : (column + 1) * height]
        offsets = [100 * (np.array(own.times) / own.time.value - 1) for _, own in part]
        beyond += sum(int((abs(own) > _WIDEST).sum()) for own in offsets)
        _draw_boxes(axes, offsets, [label for label, _ in part])
        axes.set(ylim=(height - 0.4, -0.6), xlabel="Difference from the point's median time (%)")
        axes.tick_params(axis="y", labelsize=7.5, length=0)
    left, right = grid[0].get_xlim()
    grid[0].set_xlim(max(left, -_WIDEST), min(right, _WIDEST))
    drawing.mention_selection(len(shown), len(timed), "points: those with the widest intervals")
    if beyond:
        drawing.remark(f"Repetitions beyond ±{_WIDEST}% are not shown. There are {beyond}.")


def _draw_boxes(axes: Axes, offsets: list[NDArray[np.float64]], names: list[str]) -> None:
    """`Axes.boxplot` makes five artists of each box, which is slow to draw."""
    boxes, lanes = [boxplot_stats(own)[0] for own in offsets], range(len(names))
    for low, high, width, colour in (
        ("whislo", "whishi", 1, canvas.INK),
        ("q1", "q3", 7, canvas.PALE),
    ):
        ends = [box[low] for box in boxes], [box[high] for box in boxes]
        axes.hlines(lanes, *ends, linewidth=width, color=colour)
    outliers = [
        (float(x), lane, f"{names[lane]}\none repetition: {x:+.1f}%")
        for lane, box in enumerate(boxes)
        for x in np.unique(box["fliers"].round(1))  # Closer ones would cover each other.
        if abs(x) <= _WIDEST
    ]
    canvas.marks(axes, outliers, None, marker=".", color=canvas.FAINT)
    medians = [(0, lane, f"{names[lane]}\n{len(offsets[lane])} repetitions") for lane in lanes]
    canvas.marks(axes, medians, None, marker="|", markersize=7)
    axes.set_yticks(lanes, [shorten(name, 56) for name in names])
    axes.grid(False, axis="y")


def draw_projection(results: Results, drawing: Drawing) -> None:
    """Each point's time here, and its bound and its estimate on the other machines."""
    every = [row for row in results.rows if any(p.roof for p in row.projections)]
    if not (rows := representatives(every)):
        return
    machines = [machine.name for machine in results.run.project]
    (axes,) = drawing.lanes([row.label for row in rows], 0.16 + 0.09 * len(machines))
    for lane, row in enumerate(rows):
        here, *there = (lane + offset for offset in _offsets(len(machines) + 1))
        for number, (found, height) in enumerate(zip(row.projections, there, strict=True)):
            _draw_projected(axes, found, row.label, number, height)
        if row.measured:
            seconds = row.measured.time.value
            name = f"{row.label}\nmeasured: {show_seconds(seconds)}"
            canvas.marks(axes, [(seconds, here, name)], None, **_HERE)
    axes.set(xscale="log", xlabel="Time per call (further left is faster)")
    canvas.log_ticks(axes.xaxis, show_seconds)
    keys = [canvas.key("filled: bound, the least time", ms=6)]
    if any(found.estimate for row in results.rows for found in row.projections):
        keys.append(canvas.key("hollow: estimate, not measured", ms=6, fillstyle="none"))
    if any(row.measured for row in rows):
        keys.append(("measured", _HERE))
    drawing.legend(machines, keys)
    drawing.mention_selection(len(rows), len(every), f"points: {CHOSEN}")


def _draw_projected(axes: Axes, found: Projection, point: str, number: int, height: float) -> None:
    for pace, kind, fill in ((found.roof, "bound", "full"), (found.estimate, "estimate", "none")):
        if pace:
            name = f"{point}\n{kind} on {found.machine}: {show_seconds(pace.seconds)}"
            name = "\n".join((name, *found.notes))
            canvas.marks(axes, [(pace.seconds, height, name)], number, fillstyle=fill, ms=6)
    if found.roof and found.estimate:
        ends = found.roof.seconds, found.estimate.seconds
        axes.plot(ends, (height, height), linewidth=0.8, alpha=0.5, **canvas.tint(number))


def draw_portability(table: pd.DataFrame, machines: list[str], drawing: Drawing) -> None:
    """Each variant's efficiency on each machine, and its performance portability."""
    label = problem_namer(table.problem)
    every = [own for _, own in main_problems(table).groupby("group", sort=False)]
    lanes = every[:_MOST_LANES]
    names = [f"{own.variant.iloc[0]} {label(own.problem.iloc[0])}".strip() for own in lanes]
    grid = drawing.lanes(names, 0.2 + 0.07 * len(machines), columns=2)
    kinds = {"application": "the machine's fastest variant", "architectural": "the roof"}
    for axes, (kind, reference) in zip(grid, kinds.items(), strict=True):
        for lane, (own, name) in enumerate(zip(lanes, names, strict=True)):
            for mean in own[f"{kind}_portability"].dropna()[:1]:
                text = f"{name}\nportability: {mean:.0%}"
                canvas.marks(axes, [(mean, lane, text)], None, clip_on=False, **_MEAN)
            shares = own.set_index("machine").filter(like=f"{kind}_efficiency")
            for number, (machine, offset) in enumerate(
                zip(machines, _offsets(len(machines)), strict=True)
            ):
                (share, *ends), height = shares.loc[[machine]].iloc[0], lane + offset
                axes.plot(ends, (height, height), **canvas.tint(number))  # NaN draws nothing.
                text = f"{name} on {machine}: {share:.0%}"
                canvas.marks(axes, [(share, height, text)], number, ms=6, clip_on=False)
        axes.set(xlim=(0, 1), xlabel=f"Speed as a share of {reference}")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    drawing.legend(machines, [("portability", _MEAN | {"ms": 10})])
    drawing.mention_selection(len(lanes), len(every), "variants: the first ones")


def _offsets(count: int) -> list[float]:
    """Heights from the middle of a lane, which keep `count` marks in it apart."""
    return [0.8 * ((number + 0.5) / count - 0.5) for number in range(count)]
