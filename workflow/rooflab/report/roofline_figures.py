"""The roofline, with a panel for each precision and thread count, and the paths along it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch

from rooflab.analysis.best import best_rows
from rooflab.analysis.results import Results, Row
from rooflab.core.groups import grouped
from rooflab.core.point import Point, namer, varying_axes
from rooflab.report import canvas, ceilings
from rooflab.report.canvas import Drawing
from rooflab.report.series import (
    arrange,
    following,
    numbered,
    parameters_of,
    setting_axes,
    size_axis,
)
from rooflab.report.wording import caption

_MOST_PATHS, _MOST_STEPS = 8, 8
_BENDS = (0.2, -0.2, 0.45, -0.45, 0.0)
_FEWER = {"color": "#bbbbbb", "linewidth": 2, "zorder": 1.8}
_ARROW: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 9, "zorder": 3.5}
_ARROW |= {"shrinkA": 1, "shrinkB": 1}

_Paths = dict[str, list[Row]]


def draw_roofline(results: Results, drawing: Drawing) -> None:
    """CPU and GPU points have different roofs. This is the CPU's, unless only a GPU was timed."""
    devices = {row.device == "gpu" for row in results.rows if row.measured}
    _draw_device(results, drawing, on_gpu=devices == {True})


def draw_gpu_roofline(results: Results, drawing: Drawing) -> None:
    if len({row.device == "gpu" for row in results.rows if row.measured}) == 2:
        _draw_device(results, drawing, on_gpu=True)


def _draw_device(results: Results, drawing: Drawing, on_gpu: bool) -> None:
    run, every = results.run, [row for row in results.rows if (row.device == "gpu") == on_gpu]
    roofs = {row.point.cpus: roof for row in every if (roof := results.roof_of(row))}
    if not (rows := [row for row in every if row.intensity and row.measured]):
        _draw_untimed(replace(results, rows=tuple(every), roofs=roofs), drawing)
        return
    is_probed = run.gpu_probe if on_gpu else run.probe
    is_declared = run.declared and (run.declared.kind == "gpu") == on_gpu
    declared = results.declared_roofs if is_declared and is_probed else {}
    arranged = arrange(rows, setting_axes(rows), parameters_of(rows), results.rows)
    grid = drawing.panels(arranged.titles, height=4, y_label="GFLOP/s")
    shown_roofs = [*roofs.values(), *declared.values()]
    view = ceilings.limits(list(map(_place, rows)), shown_roofs, ceilings.peak_names(rows))
    winners = best_rows(rows, lambda row: (row.point.contest, _build_of(row.point)))
    best = {row.point for row in winners.values()}
    for axes, panel in zip(grid, arranged.panels, strict=True):
        ceilings.set_up(axes, view)
        for number, own in panel.series.items():
            for fill in ("none", "full"):
                alike = [_mark(row) for row in own if row.point in best and _fill(row) == fill]
                canvas.marks(axes, alike, number, fillstyle=fill, markersize=5.5, zorder=4)
            slower = [_mark(row) for row in own if row.point not in best]
            canvas.marks(axes, slower, number, **canvas.MINOR)
        cpus, peaks = panel.rows[0].point.cpus, ceilings.peak_names(panel.rows)
        ceilings.draw_ceilings(axes, roofs.get(cpus), peaks)
        if cpus in declared:
            ceilings.draw_outline(axes, declared[cpus], peaks, ceilings.DECLARED)
    keys = list(ceilings.KEYS) if roofs else []
    if any(_fill(row) == "none" for row in rows):
        keys.append(canvas.key("hollow: data in a cache", "s", fillstyle="none"))
    if len(best) < len(rows):
        keys.append(canvas.key("faint: slower tunables", "s", **canvas.MINOR))
    if declared:
        keys.append((f"declared: {results.machine_name}", ceilings.DECLARED))
    drawing.legend(arranged.names, keys, arranged.left_out)


def _draw_untimed(results: Results, drawing: Drawing) -> None:
    """A point without a time lies somewhere on the vertical line of its intensity."""
    rows = [row for row in results.rows if row.intensity and row.status == "skipped"]
    names = list(dict.fromkeys(row.point.precision for row in rows))
    roof = results.roofs.get(max((row.point.cpus for row in rows), default=0))
    if roof is None or not (peaks := ceilings.peaks(roof, names)):
        drawing.note("No timed point has both FLOPs and bytes, so none has a place on a roofline.")
        return
    (axes,) = drawing.panels(["No point was timed. Each would lie on its vertical line."], 3)
    top = max(peaks.values()) / 1e9
    view = ceilings.limits([(row.intensity or 0, top) for row in rows], [roof], names)
    ceilings.set_up(axes, view)
    ceilings.draw_ceilings(axes, roof, names)
    arranged = arrange(rows, (), parameters_of(rows), results.rows)
    for number, own in (each for panel in arranged.panels for each in panel.series.items()):
        foot = view[1][0] * 1.15 ** (1 + number % 6)
        feet = [(row.intensity or 0, foot, caption(row)) for row in own]
        axes.vlines(sorted({x for x, *_ in feet}), *view[1], linewidth=0.8, **canvas.tint(number))
        canvas.marks(axes, feet, number)
    axes.set_ylabel("GFLOP/s")
    drawing.legend(arranged.names, ceilings.KEYS)


def draw_trajectories(results: Results, drawing: Drawing) -> None:
    """Each variant's path on the roofline as its threads, its ranks or its size grow."""
    rows = [row for row in results.rows if row.intensity and row.measured and row.device != "gpu"]
    points = [row.point for row in rows]
    label = namer(
        points, [a for a in varying_axes(points) if a in ("machine", "kernel", "variant")]
    )
    if not (panels := dict(_panels(rows, label))):
        return
    every = {name for paths in panels.values() for name in paths}
    panels = {title: dict(list(paths.items())[:_MOST_PATHS]) for title, paths in panels.items()}
    used = {name: path[0] for paths in panels.values() for name, path in paths.items()}
    names = numbered(used, results.rows)
    grid = drawing.panels(list(panels), height=4, y_label="GFLOP/s")
    shown = [[row for path in paths.values() for row in path] for paths in panels.values()]
    view = _close_view(results, [row for own in shown for row in own])
    keys = dict(ceilings.KEYS if results.roofs else ())
    for axes, paths, own in zip(grid, panels.values(), shown, strict=True):
        ceilings.set_up(axes, view)
        counts, peaks = sorted({row.point.cpus for row in own}), ceilings.peak_names(own)
        ceilings.draw_ceilings(axes, results.roofs.get(counts[-1]), peaks)
        if len(counts) > 1 and (fewest := results.roofs.get(counts[0])):
            keys["the lowest roof at the fewest threads"] = _FEWER
            ceilings.draw_outline(axes, fewest, peaks, _FEWER)
        for name, path in paths.items():
            _draw_path(axes, path, names.index(name))
    drawing.legend(names, keys.items())
    drawing.mention_selection(len(used), len(every), "paths: the first ones of the sweep")


def _close_view(results: Results, rows: list[Row]) -> ceilings.Limits:
    """Limits that are close to the paths, and that still show the roof above them."""
    xs, ys = zip(*map(_place, rows), strict=True)
    names, tops = ceilings.peak_names(rows), list(ys)
    for roof in results.roofs.values():
        reach = 4 * max(xs) * max(ceilings.bandwidths(roof).values())
        tops += [min(peak, reach) / 1e9 for peak in ceilings.peaks(roof, names).values()]
    return (min(xs) / 4, max(xs) * 4), (min(ys) / 1.5, max(tops) * 1.5)


def _panels(rows: Sequence[Row], name: Callable[[Point], str]) -> Iterator[tuple[str, _Paths]]:
    """A title and paths for each axis that grows, in the first precision that has any path."""
    varying, size = varying_axes([row.point for row in rows]), size_axis(rows)
    sizes = [size] if size and size in parameters_of(rows) else []
    for axis in (*(a for a in ("threads", "ranks") if a in varying), *sizes):
        for precision, alike in grouped(rows, lambda row: row.point.precision).items():
            kinds = grouped(
                (r for r in alike if axis in r.point.coordinates), lambda r: name(r.point)
            )
            found = [(kind, path) for kind, own in kinds.items() if (path := _path(own, axis))]
            if paths := dict(found):
                steps = sorted(
                    row.point.coordinates[axis] for path in paths.values() for row in path
                )
                yield f"{precision}, {axis} from {steps[0]} to {steps[-1]}", paths
                break


def _path(rows: Sequence[Row], axis: str) -> list[Row]:
    """The longest path on which only `axis`, what follows from it and the tunables change.

    Each step has the best tunables. Of equally long paths, that of the largest problem is taken.
    """
    moving = following(rows, axis, given=())

    def rest(row: Row) -> tuple[object, ...]:
        at = row.point.coordinates
        return tuple(v for a, v in at.items() if a not in moving and a not in row.point.tunables)

    steps = best_rows(rows, lambda row: (rest(row), row.point.coordinates[axis])).values()
    paths = grouped(sorted(steps, key=lambda row: row.point.coordinates[axis]), rest).values()
    path = max(paths, key=lambda p: (len(p), p[-1].size))
    kept = {round(n * (len(path) - 1) / (_MOST_STEPS - 1)) for n in range(_MOST_STEPS)}
    return [path[step] for step in sorted(kept)] if len(path) > 1 else []


def _draw_path(axes: Axes, path: list[Row], number: int) -> None:
    canvas.marks(axes, map(_mark, path), number, markersize=4, zorder=4)
    for start, end in pairwise(map(_place, path)):
        # Vertical arrows of different series bend differently, so that they keep apart.
        bend = _BENDS[number % len(_BENDS)] * math.isclose(start[0], end[0], rel_tol=0.1)
        own = _ARROW | canvas.tint(number)
        axes.add_artist(FancyArrowPatch(start, end, connectionstyle=f"arc3,rad={bend}", **own))


def _build_of(point: Point) -> tuple[str | None, ...]:
    return point.variant, point.compiler, point.flags


def _place(row: Row) -> tuple[float, float]:
    assert row.intensity and row.measured and row.measured.flop_rate
    return row.intensity, row.measured.flop_rate / 1e9


def _mark(row: Row) -> canvas.Mark:
    return *_place(row), partial(caption, row)


def _fill(row: Row) -> str:
    return "none" if row.position and row.position.holder.startswith("L") else "full"
