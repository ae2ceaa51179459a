"""Heat maps of speed over two tunables, or over one and the size."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle
from matplotlib.ticker import PercentFormatter

from rooflab.analysis.best import best_rows
from rooflab.analysis.results import Results, Row
from rooflab.core.errors import shorten
from rooflab.core.groups import grouped
from rooflab.core.point import Value, namer, varying_axes
from rooflab.report import canvas
from rooflab.report.canvas import Drawing
from rooflab.report.series import MOST_PANELS, following, size_axis
from rooflab.report.wording import caption

_MOST_MAPS = 4
_MOST_TICKS = 12


@dataclass(frozen=True)
class _Map:
    x: str
    y: str
    title: str
    rows: list[Row]


def draw_tunables(results: Results, drawing: Drawing) -> None:
    by_variant = grouped(results.rows, lambda row: (row.point.kernel, row.point.variant))
    varying = varying_axes([row.point for row in results.rows])
    # Every variant's largest problem comes before any variant's second.
    ranked = [pair for rows in by_variant.values() for pair in enumerate(_maps(rows, varying))]
    maps = [each for _, each in sorted(ranked, key=lambda pair: pair[0])]
    if not maps:
        return
    shown = maps[: max(_MOST_MAPS, min(sum(not rank for rank, _ in ranked), MOST_PANELS))]
    grid = drawing.panels([each.title for each in shown], 3.2, share_y=False)
    images = [_draw(axes, each) for axes, each in zip(grid, maps, strict=False)]
    grid[0].figure.colorbar(
        images[0],
        ax=grid,
        location="bottom",
        shrink=0.4,
        aspect=30,
        pad=0.02,
        format=PercentFormatter(1),
        label="Speed, as a share of the variant's best",
    )
    drawing.mention_left_out(len(maps) - len(grid))


def _maps(rows: list[Row], varying: Sequence[str]) -> list[_Map]:
    """The heat maps of one variant, with the largest problem first."""
    points = [row.point for row in rows]
    tunables = [axis for axis in varying_axes(points) if axis in points[0].tunables]
    tunables.sort(key=lambda name: -len({point.tunables[name] for point in points}))
    size = size_axis(rows)
    if len(tunables) > 1:
        x, y, free = tunables[0], tunables[1], set()
    elif tunables and size is not None and size in points[0].parameters:
        x, y, free = size, tunables[0], following(rows, size)
    else:
        return []
    free |= {*points[0].tunables, "compiler", "flags"}
    title = namer(points, [axis for axis in varying if axis not in free])
    panels = grouped(rows, lambda row: title(row.point))
    timed = [_Map(x, y, name, own) for name, own in panels.items() if any(map(_speed, own))]
    return sorted(timed, key=lambda each: max(row.size for row in each.rows), reverse=True)


def _speed(row: Row) -> float:
    return 1 / row.measured.time.value if row.measured else 0


def _draw(axes: Axes, each: _Map) -> AxesImage:
    xs, ys = _ticks(axes.xaxis, each.rows, each.x), _ticks(axes.yaxis, each.rows, each.y)
    best = best_rows(each.rows, lambda row: row.point.contest)
    cells = best_rows(
        each.rows, lambda r: (xs[(at := r.point.coordinates)[each.x]], ys[at[each.y]])
    )
    shares = np.full((len(ys), len(xs)), np.nan)
    for (x, y), row in cells.items():
        if row.measured:
            share = shares[y, x] = _speed(row) / _speed(best[row.point.contest])
            if max(len(xs), len(ys)) <= _MOST_TICKS:
                colour = "white" if share < 0.6 else "black"
                axes.text(x, y, f"{100 * share:.0f}", ha="center", va="center", size=7.5, c=colour)
            if row is best[row.point.contest]:
                frame = Rectangle((x - 0.5, y - 0.5), 1, 1, fill=False, linewidth=1.5)
                axes.add_artist(frame).set_clip_on(False)
    failed = [cell for cell, row in cells.items() if row.failed]
    axes.plot([x for x, _ in failed], [y for _, y in failed], "x", color=canvas.INK)
    canvas.marks(axes, [(*cell, caption(row)) for cell, row in cells.items()], None, marker="")
    axes.grid(False)
    return axes.imshow(
        shares, "viridis", vmin=0, vmax=1, origin="lower", aspect="auto", interpolation="none"
    )


def _ticks(axis: Axis, rows: Sequence[Row], name: str) -> dict[Value, int]:
    """Labels the axis, and gives the place of each value on it."""
    seen = {row.point.coordinates[name] for row in rows}
    values = sorted(seen, key=lambda value: (isinstance(value, str), value))
    texts = [shorten(str(value), 14) for value in values]
    is_level = axis.axes.xaxis is axis
    most = min(_MOST_TICKS, 60 // (max(map(len, texts)) + 1)) if is_level else _MOST_TICKS
    step = -(-len(values) // most)
    axis.set_ticks(range(0, len(values), step), texts[::step])
    axis.set_label_text(name)
    return {value: place for place, value in enumerate(values)}
