"""Rate, latency and error against the size of the problem, and error against time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from matplotlib.axes import Axes

from rooflab.analysis.results import Results, Row
from rooflab.core.groups import grouped
from rooflab.core.point import varying_axes
from rooflab.core.types import PRECISIONS
from rooflab.core.units import show_bytes, show_seconds
from rooflab.report import canvas
from rooflab.report.canvas import Drawing
from rooflab.report.series import (
    arrange,
    colour_numbers,
    following,
    parameters_of,
    setting_axes,
    size_axis,
    text_parameters,
)
from rooflab.report.wording import RATE_UNITS, caption

_WORKING_SET = "Working set"
_ERROR = "Norm-wise error against fp64"
_MOST_OWN_TICKS, _MOST_BARS = 8, 32
_FRONT: dict[str, Any] = {"color": canvas.FAINT, "linewidth": 1.2, "drawstyle": "steps-post"}
_FILLS = dict(zip(PRECISIONS, ("full", "none", "left", "bottom"), strict=True))


class _SizeAxis:
    """The horizontal axis. Sizes of different kernels compare by their working sets."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.axis = size_axis(rows)
        self._by_working_set = (
            self.axis in parameters_of(rows)
            and len({row.point.kernel for row in rows}) > 1
            and all(map(_working_set, rows))
        )
        self.within = following(rows, self.axis)
        self._values = sorted({x for row in rows if (x := self._of(0, row)) is not None})

    def _of(self, series: int, row: Row) -> float | None:
        if self._by_working_set:
            return _working_set(row)
        value = row.point.coordinates.get(self.axis) if self.axis else series
        return None if isinstance(value, str) else value

    def set_up(self, axes: Axes) -> None:
        if self.axis is None:
            axes.set_xticks([])
            axes.margins(x=0.2)
            return
        axes.set_xlabel(_WORKING_SET if self._by_working_set else self.axis)
        least, most = self._values[0], self._values[-1]
        if least < most:  # Matplotlib does not scale an axis to marks that are moved sideways.
            axes.set_xlim(least - (most - least) / 15, most + (most - least) / 15)
        if least > 0 and most >= 4 * least:
            axes.set(xscale="log", xlim=(least / 1.3, most * 1.3))
            show, base = (show_bytes, 4) if self._by_working_set else (canvas.plain, 10)
            canvas.log_ticks(axes.xaxis, show, base)
        if len(self._values) <= _MOST_OWN_TICKS and not self._by_working_set:
            axes.set_xticks(self._values, [f"{x:.8g}" for x in self._values])

    def draw(
        self,
        axes: Axes,
        number: int,
        rows: list[Row],
        height: Callable[[Row], float],
        outermost: Callable[..., Row] = max,
        name: Callable[[Row], str] = caption,
        **shift: Any,
    ) -> list[tuple[float, Row]]:
        """Draws a line through the highest or lowest row at each size, and returns those rows.

        The other tunables are faint dots.
        """
        by_size = grouped(rows, partial(self._of, number))
        for row in by_size.pop(None, []):  # It lacks the axis, so it is the same all along it.
            axes.axhline(height(row), linestyle="--", **canvas.tint(number))
        sizes = sorted(x for x in by_size if x is not None)
        line = [(x, outermost(by_size[x], key=height)) for x in sizes]
        others = [(x, row) for x, top in line for row in by_size[x] if row is not top]
        joined = {"linestyle": "-", "markersize": 2 if len(line) > 40 else 4.5}
        for own, style in ((others, canvas.MINOR), (line, joined)):
            named = [(x, height(row), partial(name, row)) for x, row in own]
            canvas.marks(axes, named, number, **style, **shift)
        return line


@dataclass(frozen=True)
class _Speed:
    """How speed is shown: as the rate of a kind of work that every row has, or as the time."""

    name: str
    work: str | None

    @staticmethod
    def of(rows: Sequence[Row]) -> "_Speed":
        preferred = {row.rate_kind for row in rows}
        for kind in sorted(RATE_UNITS, key=lambda kind: kind not in preferred):
            if all(getattr(row.work, kind) for row in rows):
                return _Speed(f"G{RATE_UNITS[kind]}", kind)
        return _TIME

    def value(self, row: Row, seconds: float | None = None) -> float:
        assert row.measured is not None
        seconds = seconds or row.measured.time.value
        return float(getattr(row.work, self.work)) / 1e9 / seconds if self.work else seconds

    def interval(self, row: Row) -> tuple[float, float]:
        assert row.measured is not None
        return self.value(row, row.measured.time.low), self.value(row, row.measured.time.high)

    def set_up(self, axes: Axes, side: str, values: Sequence[float]) -> None:
        axis = axes.xaxis if side == "x" else axes.yaxis
        show = canvas.plain if self.work else show_seconds
        if max(values) > 20 * min(values):
            limits = min(values) / 1.5, max(values) * 1.5
            axes.set(**{f"{side}scale": "log", f"{side}lim": limits})
            canvas.log_ticks(axis, show)
        else:
            axes.set(**{f"{side}lim": (0, max(values) * 1.15)})
            axis.set_major_formatter(lambda value, _: show(value) if value else "0")


_TIME, _OPS = _Speed("Time per call", None), _Speed("GOP/s", "ops")


def draw_rate(results: Results, drawing: Drawing) -> None:
    if rows := [row for row in results.rows if row.measured]:
        _draw_speed(results, drawing, rows, _Speed.of(rows))
    else:
        drawing.note("No point was timed.")


def draw_time(results: Results, drawing: Drawing) -> None:
    """Applies to programs that only move bytes, such as messages: a rate hides their latency."""
    rows = [row for row in results.rows if row.measured]
    if rows and all(row.is_program for row in rows) and _Speed.of(rows).work == "bytes":
        _draw_speed(results, drawing, rows, _TIME)


def _draw_speed(results: Results, drawing: Drawing, rows: list[Row], speed: _Speed) -> None:
    size = _SizeAxis(rows)
    if size.axis is None and len(rows) <= _MOST_BARS:
        _draw_bars(drawing, rows, speed, colour_numbers(results.rows))
        return
    panel_axes = [a for a in (*setting_axes(rows), *text_parameters(rows)) if a != size.axis]
    arranged = arrange(rows, panel_axes, size.within, results.rows)
    grid = drawing.panels(arranged.titles, height=3.4, y_label=speed.name)
    values = list(map(speed.value, rows))
    for axes, panel in zip(grid, arranged.panels, strict=True):
        for position, (number, own) in enumerate(panel.series.items()):
            shift = canvas.dodged(axes, position, len(panel.series)) if size.axis else {}
            line = size.draw(axes, number, own, speed.value, max if speed.work else min, **shift)
            bars = [(x, *speed.interval(row)) for x, row in line]
            canvas.error_bars(axes, bars, number, **shift)
        size.set_up(axes)
        speed.set_up(axes, "y", values)
    drawing.legend(arranged.names, left_out=arranged.left_out)


def _draw_bars(
    drawing: Drawing, rows: list[Row], speed: _Speed, colour: Callable[[Row], int]
) -> None:
    """If no size varies, each point gets a bar, with the fastest at the top."""
    rows = sorted(rows, key=speed.value, reverse=bool(speed.work))
    (axes,) = drawing.lanes([row.label for row in rows], 0.3)
    values, lanes = list(map(speed.value, rows)), range(len(rows))
    speed.set_up(axes, "x", values)
    if axes.get_xscale() == "linear":  # A bar's length means nothing on a logarithmic axis.
        axes.barh(
            lanes, values, 0.6, color=[canvas.tint(colour(r))["color"] for r in rows], alpha=0.6
        )
    lows, highs = zip(*map(speed.interval, rows), strict=True)
    axes.hlines(lanes, lows, highs, color=canvas.INK, linewidth=1)
    canvas.marks(axes, zip(values, lanes, map(caption, rows), strict=True), None)
    axes.set_xlabel(speed.name)


def draw_latency(results: Results, drawing: Drawing) -> None:
    """The time of one operation against the working set, for kernels with `ops` and no FLOPs."""
    rows = [row for row in results.rows if row.measured]
    sizes = set(map(_working_set, rows))
    has_only_ops = all(row.work and row.work.ops and not row.work.flops for row in rows)
    if not (has_only_ops and all(sizes) and len(sizes) > 1):
        return
    times = list(map(_nanoseconds, rows))
    within = following(rows, size_axis(rows))
    arranged = arrange(rows, ["threads", *text_parameters(rows)], within, results.rows)
    grid = drawing.panels(arranged.titles, height=3.4, y_label="Time per operation (ns)")
    for axes, panel in zip(grid, arranged.panels, strict=True):
        axes.set(xscale="log", xlim=(min(sizes) / 1.5, max(sizes) * 1.5), xlabel=_WORKING_SET)
        axes.set(yscale="log", ylim=(min(times) / 1.5, max(times) * 2))
        canvas.log_ticks(axes.xaxis, show_bytes, base=4)
        canvas.log_ticks(axes.yaxis)
        for number, own in panel.series.items():
            by_size = sorted(grouped(own, _working_set).items())
            line = [(x, min(alike, key=_nanoseconds)) for x, alike in by_size]
            named = [
                (x, y := _nanoseconds(row), f"{caption(row)}\n{canvas.plain(y)} ns per operation")
                for x, row in line
            ]
            canvas.marks(axes, named, number, linestyle="-")
            ends = [(x, *_OPS.interval(row)) for x, row in line]
            bars = [(x, 1 / low, 1 / high) for x, low, high in ends]
            canvas.error_bars(axes, bars, number)
        machine, threads = results.run.machine, panel.rows[0].point.threads
        _mark_caches(axes, {name: machine.capacity(name, threads) for name in machine.caches})
    drawing.legend(arranged.names, left_out=arranged.left_out)


def _mark_caches(axes: Axes, caches: Mapping[str, int]) -> None:
    left, right = axes.get_xlim()
    style: dict[str, Any] = {"textcoords": "offset points", "ha": "right", "va": "top", "size": 8}
    for name, size in caches.items():
        if left < size < right:
            axes.axvline(size, color=canvas.FAINT, linestyle="--", linewidth=0.9)
            text = f"{name} {show_bytes(size)}"
            axes.annotate(text, (size, 1), (-3, -3), axes.get_xaxis_transform(), **style)


def draw_accuracy(results: Results, drawing: Drawing) -> None:
    rows = [row for row in results.rows if row.errors and row.errors.normwise is not None]
    if not any(map(_error, rows)):
        exact = "Every checked point equals its fp64 reference exactly."
        drawing.note(exact if rows else "No point has a finite error against a reference.")
        return
    size = _SizeAxis(rows)
    within = size.within | {"threads", "ranks", "cache"}
    arranged = arrange(rows, ["precision", *text_parameters(rows)], within, results.rows)
    grid = drawing.panels(arranged.titles, height=2.9, share_y=False, y_label=_ERROR)
    for axes, panel in zip(grid, arranged.panels, strict=True):
        height = _error_axis(axes, panel.rows)
        for position, (number, own) in enumerate(panel.series.items()):
            shift = canvas.dodged(axes, position, len(panel.series)) if size.axis else {}
            size.draw(axes, number, own, height, name=_error_caption, **shift)
        size.set_up(axes)
    drawing.legend(arranged.names, left_out=arranged.left_out)


def draw_pareto(results: Results, drawing: Drawing) -> None:
    """Error against time in a study of error, for each problem at its largest size."""
    if results.run.check != "report":
        return
    rows = [r for r in results.rows if r.measured and r.errors and r.errors.normwise is not None]
    if not rows:
        drawing.note("No point has both a time and an error.")
        return
    size, problem = size_axis(rows), sorted(parameters_of(rows))
    if size and all(size in row.point.parameters for row in rows):
        problem = [size, *sorted(set(problem) - following(rows, size))]
        largest = max(float(row.point.parameters[size]) for row in rows)
        rows = [row for row in rows if row.point.parameters[size] == largest]
    varying = varying_axes([row.point for row in rows])
    means = [axis for axis in ("kernel", "ranks", "threads", "cache") if axis in varying]
    arranged = arrange(rows, means + problem, {"precision"}, results.rows)
    grid = drawing.panels(arranged.titles, share_y=False, y_label=_ERROR)
    for axes, panel in zip(grid, arranged.panels, strict=True):
        height = _error_axis(axes, panel.rows)
        for number, own in panel.series.items():
            for precision, fill in _FILLS.items():
                alike = [row for row in own if row.point.precision == precision]
                named = [(_TIME.value(row), height(row), _error_caption(row)) for row in alike]
                canvas.marks(axes, named, number, fillstyle=fill, markersize=7)
        front = sorted((_TIME.value(row), height(row)) for row in panel.rows if row.on_front)
        axes.plot(*zip(*front, strict=True), zorder=1, **_FRONT)
        times = list(map(_TIME.value, panel.rows))
        axes.set(xscale="log", xlim=(min(times) / 1.6, max(times) * 1.6), xlabel=_TIME.name)
        canvas.log_ticks(axes.xaxis, show_seconds)
    shown = {row.point.precision for row in rows}
    keys = [
        canvas.key(name, ms=7, fillstyle=fill) for name, fill in _FILLS.items() if name in shown
    ]
    drawing.legend(arranged.names, [*keys, ("Pareto front", _FRONT)], arranged.left_out)


def _error_axis(axes: Axes, rows: Sequence[Row]) -> Callable[[Row], float]:
    """Makes a logarithmic axis with exact results at the bottom. Returns each row's height."""
    errors = [error for row in rows if (error := _error(row))]
    least, most = min(errors, default=1e-16), max(errors, default=1e-16)
    floor: float = least / (most / least) ** 0.12 / 4
    has_exact = len(errors) < len(rows)
    bottom = floor * (floor / least) ** 0.4 if has_exact else least / 3
    axes.set(yscale="log", ylim=(bottom, most * 3))
    canvas.log_ticks(axes.yaxis, "{:.0e}".format)
    if has_exact:
        ticks = [tick for tick in axes.get_yticks() if errors and least / 1.5 < tick < most * 3]
        axes.set_yticks([floor, *ticks], ["exact", *(f"{tick:.0e}" for tick in ticks)])
    return lambda row: _error(row) or floor


def _error(row: Row) -> float:
    return (row.errors and row.errors.normwise) or 0.0


def _error_caption(row: Row) -> str:
    return f"{caption(row)}\nnorm-wise error {_error(row):.2g}"


def _working_set(row: Row) -> float:
    return (row.work and row.work.working_set) or 0


def _nanoseconds(row: Row) -> float:
    return 1 / _OPS.value(row)
