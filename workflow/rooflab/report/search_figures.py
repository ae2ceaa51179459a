"""The course of a search, and the axes that mattered in it."""

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from rooflab.analysis.results import Results
from rooflab.core.units import show_seconds
from rooflab.report import canvas
from rooflab.report.canvas import Drawing
from rooflab.report.wording import percent

_SLOWEST_SHOWN = 10
"""As a multiple of the best time. Slower points would squeeze the others into a line."""


def draw_search(results: Results, drawing: Drawing) -> None:
    if not results.searches:
        return
    titles = [each.winner.problem for each in results.searches]
    grid = drawing.panels(titles, 3.0, share_y=False, y_label="Time per call")
    for axes, each in zip(grid, results.searches, strict=True):
        trials, winner = results.run.searches[each.number].trials, each.winner
        timed = [(n, t.time, results.row(t.point).label) for n, t in enumerate(trials, 1) if t.time]
        numbers, times = [n for n, _, _ in timed], np.array([time for _, time, _ in timed])
        marks = [(n, time, f"{label}\n{show_seconds(time)}") for n, time, label in timed]
        canvas.marks(axes, marks, 0, alpha=0.45, markersize=3.5, markeredgewidth=0)
        lowest = np.minimum.accumulate(times)
        axes.step([*numbers, len(trials)], [*lowest, lowest[-1]], where="post", **canvas.tint(0))
        raced = f"{results.row(winner.point).label}\n{show_seconds(winner.time.value)} in the race"
        canvas.marks(axes, [(len(trials), winner.time.value, raced)], 1, markersize=7)
        canvas.error_bars(axes, [(len(trials), winner.time.low, winner.time.high)], 1)
        shown = [lowest[-1], winner.time.value, min(times.max(), _SLOWEST_SHOWN * lowest[-1])]
        if winner.default and (default := results.row(winner.default).measured):
            axes.axhline(default.time.value, color=canvas.FAINT, linestyle="--")
            shown.append(default.time.value)
        failed = [n for n, trial in enumerate(trials, 1) if not trial.time]
        top = axes.get_xaxis_transform()
        axes.plot(
            failed,
            [1] * len(failed),
            "x",
            color=canvas.FAINT,
            transform=top,
            clip_on=False,
            in_layout=False,
        )
        axes.set(yscale="log", ylim=(min(shown) / 1.1, max(shown) * 1.15), xlabel="Points tried")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        canvas.log_ticks(axes.yaxis, show_seconds)
    keys = [
        canvas.key("the best so far", "", linestyle="-", color=canvas.tint(0)["color"]),
        canvas.key("the default", "", linestyle="--"),
        canvas.key("failed, given up or too inaccurate", "x"),
    ]
    left_out = len(results.run.searches) - len(grid)
    drawing.legend(["a first short timing", "the winner in the race"], keys, left_out)


def draw_axis_effects(results: Results, drawing: Drawing) -> None:
    if not (searches := [each for each in results.searches if each.effects]):
        return
    names = list(dict.fromkeys(effect.axis for each in searches for effect in each.effects))
    for axes, each in zip(drawing.lanes(names, columns=len(searches)), searches, strict=True):
        lanes = {names.index(effect.axis): effect for effect in each.effects}
        axes.barh(list(lanes), [own.change for own in lanes.values()], 0.6, **canvas.tint(0))
        ends = [(e.change, lane, f"{e.axis}\n{percent(e.change)}") for lane, e in lanes.items()]
        canvas.marks(axes, ends, None, marker="")
        axes.set_title(f"{each.winner.point.variant} {each.winner.problem}".strip())
        axes.set_xlabel("Typical change in time")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
