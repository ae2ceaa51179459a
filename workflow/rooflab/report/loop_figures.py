"""Rooflines with a dot for each hot loop or function, and the paths of those dots in a sweep."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from operator import attrgetter
from typing import Any, NamedTuple

from matplotlib.axes import Axes

from rooflab.analysis.hotspots import is_integer_work
from rooflab.analysis.profile import Hotspot
from rooflab.analysis.results import Results, Row
from rooflab.core.groups import grouped
from rooflab.core.point import Point, namer
from rooflab.core.units import show_rate
from rooflab.report import canvas, ceilings, labels
from rooflab.report.canvas import Drawing
from rooflab.report.counted_figures import LEVEL_MARKERS
from rooflab.report.program_text import name_of, place_of, share_of_roof, workers_of
from rooflab.report.wording import counted, percent

_MOST_PANELS, _MOST_DOTS, _MOST_LABELS, _MOST_PATHS = 6, 60, 14, 8
_LEAST_LABELLED = 0.01
_size = attrgetter("size")
_FEWER = ceilings.DECLARED
_WHOLE: dict[str, Any] = {"marker": "*", "markersize": 11, "color": canvas.INK, "zorder": 5}


class _LoopDot(NamedTuple):
    part: Hotspot
    place: tuple[float, float]
    level: str
    """The level whose bytes give its intensity."""
    work: str

    @property
    def name(self) -> str:
        line = self.part.where.line if self.part.where and self.part.kind == "loop" else 0
        return name_of(self.part, 32) + f":{line}" * bool(line)

    @property
    def caption(self) -> str:
        part, rate = self.part, show_rate(self.place[1] * 1e9, f"{self.work}/s")
        figures = (f"{percent(part.wall_share)} of the time", rate, share_of_roof(part))
        word = part.diagnosis.word if part.diagnosis else ""
        lines = (f"{name_of(part)} {place_of(part)}", ", ".join(filter(None, figures)), word)
        return "\n".join(filter(None, lines))


def dots_of(row: Row) -> list[_LoopDot]:
    """A dot lies at the intensity of the level that is nearest to its own bandwidth, so that its
    distance from the roof is the share that the tables give."""
    found = []
    for part in row.breakdown.hot if row.breakdown else ():
        level, moved = "L1", part.mix.L1
        if part.position and part.level_bytes:
            level, moved = part.position.level, part.level_bytes
        work, amount = "FLOP", part.mix.flops
        if row.is_program and is_integer_work(part.mix):
            work, amount = "OP", part.mix.integer_ops
        if amount and moved and part.time and part.flop_rate:
            found.append(
                _LoopDot(part, (amount / moved, amount / part.time.value / 1e9), level, work)
            )
    return found[:_MOST_DOTS]


def draw_parts(results: Results, drawing: Drawing) -> None:
    """A panel for the largest profiled point of each variant."""
    rows = sorted(filter(dots_of, results.rows), key=_size)
    chosen = {(r.point.kernel, r.point.variant, r.is_program or r.point.cpus): r for r in rows}
    kept = {row.point for row in list(chosen.values())[:_MOST_PANELS]}
    panels = [
        (row, work, dots)
        for row in results.rows
        if row.point in kept
        for work in ("FLOP", "OP")
        if (dots := [dot for dot in dots_of(row) if dot.work == work])
        if work == "FLOP" or sum(dot.part.wall_share or 0 for dot in dots) >= 2 * _LEAST_LABELLED
    ]
    if not panels:
        return
    titles = [
        (row.label if len(results.rows) > 1 else f"{row.label} on {workers_of(row)}")
        + ": loops with hardly any FLOPs" * (work == "OP")
        for row, work, _ in panels
    ]
    keys: dict[str, dict[str, Any]] = {}
    for axes, (row, work, dots) in zip(
        drawing.panels(titles, 4, share_y=False), panels, strict=True
    ):
        alike = [dot for _, own, dots in panels if own == work for dot in dots]
        keys |= _set_up(axes, results, row, dots, alike, with_whole=work == "FLOP")
        for number, dot in enumerate(dots):
            size = 3 + 22 * (dot.part.wall_share or 0) ** 0.5
            colour = _FEWER if dot.part.threads != row.point.cpus else canvas.tint(0)
            look = {"color": colour["color"], "alpha": 0.7, "zorder": 4, "markersize": size}
            marker = LEVEL_MARKERS.get(dot.level, "D")
            canvas.marks(axes, [(*dot.place, dot.caption)], None, marker=marker, **look)
            if number < _MOST_LABELS and (dot.part.wall_share or 0) >= _LEAST_LABELLED:
                text = f"{dot.name} {percent(dot.part.wall_share)}"
                labels.label(axes, text, dot.place, labels.beside(0.7 * size))
        if work == "FLOP" and (whole := _whole(row)):
            canvas.marks(axes, [whole], None, **_WHOLE)
            keys["whole program, by its DRAM bytes"] = _WHOLE | {"linestyle": ""}
    shown = [dot for _, _, dots in panels for dot in dots]
    drawing.legend([], [*_level_keys(shown), *keys.items()], len(chosen) - len(kept))


def _whole(row: Row) -> canvas.Mark | None:
    if not (row.is_program and row.intensity and row.measured and (rate := row.measured.flop_rate)):
        return None
    name = f"The whole program\n{show_rate(rate, 'FLOP/s')}"
    return row.intensity, rate / 1e9, name


def _set_up(
    axes: Axes,
    results: Results,
    row: Row,
    dots: Sequence[_LoopDot],
    in_view: Sequence[_LoopDot],
    with_whole: bool = False,
) -> dict[str, dict[str, Any]]:
    """Draws the roofs of `row` and of the fewest threads of any dot. Returns legend entries."""
    work, roof = dots[0].work, results.roof_of(row)
    peaks = [dot.part.position.peak for dot in dots if dot.part.position]
    names = list(dict.fromkeys(filter(None, peaks))) or ceilings.peak_names([row]) or ["fp64"]
    names = ["int32"] if work == "OP" else names
    major = [dot for dot in in_view if (dot.part.wall_share or 0) >= _LEAST_LABELLED] or in_view
    places = [dot.place for dot in major]
    if with_whole and (whole := _whole(row)):
        places.append(whole[:2])
    view = ceilings.limits(places, filter(None, [roof]), names)
    ceilings.set_up(axes, view, work)
    axes.set_ylabel(f"G{work}/s")
    ceilings.draw_ceilings(axes, roof, names, work)
    keys = dict(ceilings.KEYS) if roof else {}
    fewest = min(dot.part.threads or row.point.cpus for dot in dots)
    if fewest < row.point.cpus and (lower := results.roofs.get(fewest)):
        ceilings.draw_outline(axes, lower, names, _FEWER)
        keys[f"roof of {counted(fewest, 'thread')}"] = _FEWER
    return keys


def _level_keys(dots: Sequence[_LoopDot]) -> list[canvas.Key]:
    levels = {dot.level for dot in dots}
    return [
        canvas.key(f"bytes of {name}", m) for name, m in LEVEL_MARKERS.items() if name in levels
    ]


def draw_paths(results: Results, drawing: Drawing) -> None:
    """A panel for each variant and for each of size, threads and ranks that is swept."""
    sweeps = list(_sweeps([row for row in results.rows if row.is_program and dots_of(row)]))
    shares: dict[str, float] = defaultdict(float)
    for dot in (dot for rows in sweeps[:_MOST_PANELS] for row in rows for dot in dots_of(row)):
        if dot.work == "FLOP" and (share := dot.part.wall_share or 0) >= _LEAST_LABELLED:
            shares[dot.name] += share
    names = sorted(shares, key=lambda name: -shares[name])[:_MOST_PATHS]

    def drawn(row: Row) -> list[_LoopDot]:
        return [dot for dot in dots_of(row) if dot.name in names and dot.work == "FLOP"]

    if not (panels := [rows for rows in sweeps[:_MOST_PANELS] if all(map(drawn, rows))]):
        return
    every = [dot for rows in panels for row in rows for dot in drawn(row)]
    grid = drawing.panels([_title(results, rows) for rows in panels], 4)
    keys: dict[str, dict[str, Any]] = {}
    for axes, rows in zip(grid, panels, strict=True):
        steps = [(row, dot) for row in rows for dot in drawn(row)]
        keys |= _set_up(axes, results, rows[-1], [dot for _, dot in steps], every)
        for name, path in grouped(steps, lambda step: step[1].name).items():
            number = names.index(name)
            for row, dot in path:
                mark = (*dot.place, f"{dot.caption}\n{row.label}")
                marker, fill = LEVEL_MARKERS.get(dot.level, "D"), row is rows[-1]
                look = {"markersize": 6, "zorder": 4, "fillstyle": "full" if fill else "none"}
                canvas.marks(axes, [mark], number, marker=marker, **look)
            for (_, start), (_, end) in pairwise(path):
                arrow = {"arrowstyle": "->", "shrinkA": 3, "shrinkB": 3, **canvas.tint(number)}
                axes.annotate("", end.place, start.place, arrowprops=arrow)
    bar: dict[str, Any] = {"marker": "", "linestyle": "-", "linewidth": 4}
    left_out = max(0, len(sweeps) - _MOST_PANELS)
    drawing.legend(names, [*_level_keys(every), *keys.items()], left_out, **bar)


def _sweeps(rows: Sequence[Row]) -> Iterator[list[Row]]:
    """For each variant and axis, the longest series in which only that axis varies.

    All parameters count as one axis, since some are often derived from the others.
    """
    without: tuple[Callable[[Point], Point], ...] = (
        lambda point: replace(point, parameters={}),
        lambda point: replace(point, threads=0),
        lambda point: replace(point, ranks=0),
    )
    for own in grouped(rows, lambda row: (row.point.kernel, row.point.variant)).values():
        for rest in without:
            series = grouped(own, lambda row, rest=rest: rest(row.point)).values()  # type: ignore[misc]
            longest = max(series, key=lambda each: (len(each), max(map(_size, each))))
            if len(longest) > 1:
                yield sorted(longest, key=_size)


def _title(results: Results, rows: Sequence[Row]) -> str:
    step = namer([row.point for row in rows])
    variants = {row.point.variant for row in results.rows}
    path = f"from {step(rows[0].point)} to {step(rows[-1].point)}"
    return f"{rows[0].point.variant}: {path}" if len(variants) > 1 else path
