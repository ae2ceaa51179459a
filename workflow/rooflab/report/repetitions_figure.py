"""Box plots of each point's repetitions, around its own median."""

import math

from matplotlib.figure import Figure

from rooflab.analysis.results import Results
from rooflab.errors import shorten
from rooflab.report import canvas
from rooflab.spec.point import namer

MOST_BOXES = 64
_ONE_COLUMN = 16
_WIDEST = 60


def draw_repetitions(results: Results) -> Figure:
    timed = [(row.point, row.measured) for row in results.rows if row.measured]
    if not timed:
        return canvas.note("No point was timed.")
    label = namer([point for point, _ in timed])
    least_sure = sorted(range(len(timed)), key=lambda i: -(timed[i][1].time.uncertainty or 0))
    shown = [timed[index] for index in sorted(least_sure[:MOST_BOXES])]
    columns = 1 if len(shown) <= _ONE_COLUMN else 2
    height = math.ceil(len(shown) / columns)
    figure = Figure(figsize=(canvas.WIDTH, 0.19 * height + 1), layout="constrained")
    grid = figure.subplots(1, columns, sharex=True, squeeze=False)[0]
    beyond = 0
    for column, axes in enumerate(grid):
        part = shown[column * height : (column + 1) * height]
        offsets = [[100 * (t / own.time.value - 1) for t in own.times] for _, own in part]
        beyond += sum(abs(offset) > _WIDEST for own in offsets for offset in own)
        axes.boxplot(
            offsets,
            orientation="horizontal",
            tick_labels=[shorten(label(point), 56) for point, _ in part],
            widths=0.6,
            showcaps=False,
            medianprops={"color": canvas.look(1)["color"]},
            flierprops={"marker": ".", "markersize": 3, "markeredgecolor": canvas.FAINT},
        )
        axes.set(ylim=(height + 0.6, 0.4), xlabel="Time, against the point's median (%)")
        axes.tick_params(axis="y", labelsize=7.5, length=0)
    left, right = grid[0].get_xlim()
    grid[0].set_xlim(max(left, -_WIDEST), min(right, _WIDEST))
    notes = [f"the {len(shown)} least certain of {len(timed)} points"] * (len(shown) < len(timed))
    notes += [f"repetitions beyond ±{_WIDEST}%, not shown: {beyond}"] * bool(beyond)
    if notes:
        figure.suptitle("; ".join(notes), color=canvas.FAINT, fontsize=9)
    return figure
