"""Rate and error against size."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rooflab.analysis.results import Results, Row
from rooflab.report import canvas
from rooflab.report.series import (
    Arrangement,
    arrange,
    following,
    size_axis,
    text_parameters,
    tunables_of,
)
from rooflab.spec.units import show_bytes

_WORKING_SET = "Working set"
_MOST_OWN_TICKS = 8


class _Size:
    """The horizontal axis. Sizes of different kernels compare by their working sets."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.axis = size_axis(rows)
        is_parameter = any(self.axis in row.point.parameters for row in rows)
        self.name = self.axis or "Variant"
        if (
            is_parameter
            and len({row.point.kernel for row in rows}) > 1
            and all(row.work for row in rows)
        ):
            self.name = _WORKING_SET
        self.within = following(rows, self.axis) | tunables_of(rows)
        self._values = sorted({x for row in rows if (x := self.of(row, 0)) is not None})

    def of(self, row: Row, series: int) -> float | None:
        if self.name == _WORKING_SET:
            return row.work.working_set if row.work else None
        value = row.point.coordinates.get(self.axis) if self.axis else series
        return None if isinstance(value, str) else value

    def set_up(self, axes: Axes) -> None:
        if self.axis is None:
            axes.set_xticks([])
            axes.margins(x=0.2)
            return
        axes.set_xlabel(self.name)
        if self._values[0] > 0 and self._values[-1] >= 4 * self._values[0]:
            axes.set_xscale("log")
            axes.set_xlim(self._values[0] / 1.3, self._values[-1] * 1.3)
            if self.name == _WORKING_SET:
                canvas.log_ticks(axes.xaxis, show_bytes, base=4)
            else:
                canvas.log_ticks(axes.xaxis)
        if len(self._values) <= _MOST_OWN_TICKS and self.name != _WORKING_SET:
            axes.set_xticks(self._values, [f"{x:.8g}" for x in self._values])

    def draw(
        self,
        axes: Axes,
        series: dict[int, list[Row]],
        height: Callable[[Row], float],
        best: Callable[..., Row],
    ) -> list[tuple[float, Row, int]]:
        """A line through the `best` row at each size, and faint dots for the other tunables."""
        drawn = []
        for number, rows in series.items():
            look, by_size = canvas.look(number), defaultdict(list)
            for row in rows:
                by_size[self.of(row, number)].append(row)
            for row in by_size.pop(None, []):  # It lacks the axis, and is the same all along it.
                axes.axhline(height(row), color=look["color"], linestyle="--")
            line = [
                (x, best(by_size[x], key=height))
                for x in sorted(x for x in by_size if x is not None)
            ]
            others = [(x, height(r)) for x, top in line for r in by_size[x] if r is not top]
            if len(line) > 40:
                look["markersize"] = 2
            if others:
                axes.plot(*zip(*others, strict=True), linestyle="", alpha=0.3, **look)
            axes.plot([x for x, _ in line], [height(row) for _, row in line], **look)
            drawn += [(x, row, number) for x, row in line]
        return drawn


def draw_rate(results: Results) -> Figure:
    rows = [row for row in results.rows if row.measured]
    if not rows:
        return canvas.note("No point was timed.")
    unit, work = _work(rows)
    size = _Size(rows)
    panel_axes = [a for a in ("precision", "threads", *text_parameters(rows)) if a != size.axis]
    arranged = arrange(rows, panel_axes, size.within)
    figure, grid = canvas.panels(list(arranged.panels), height=3.4)

    def rate(row: Row) -> float:
        assert row.measured is not None
        return work(row) / row.measured.time.value

    rates = [rate(row) for row in rows]
    for axes, series in zip(grid, arranged.panels.values(), strict=True):
        bars = [
            (x, work(row) / time.high, work(row) / time.low, canvas.look(number)["color"])
            for x, row, number in size.draw(axes, series, rate, max)
            if row.measured and (time := row.measured.time).low and time.high
        ]
        if bars:
            xs, lows, highs, colours = zip(*bars, strict=True)
            axes.vlines(xs, lows, highs, colors=colours, linewidth=1)
        size.set_up(axes)
        if max(rates) > 20 * min(rates):
            axes.set(yscale="log", ylim=(min(rates) / 1.5, max(rates) * 1.5))
            canvas.log_ticks(axes.yaxis)
        else:
            axes.set_ylim(0, max(rates) * 1.15)
    return _finish(figure, arranged, unit)


def draw_accuracy(results: Results) -> Figure:
    rows = [row for row in results.rows if row.errors and row.errors.normwise is not None]
    if not rows:
        return canvas.note("No point has a finite error against a reference.")
    if not any(map(normwise, rows)):
        return canvas.note("Every checked point equals its fp64 reference exactly.")
    size = _Size(rows)
    arranged = arrange(
        rows, ["precision", *text_parameters(rows)], size.within | {"threads", "cache"}
    )
    figure, grid = canvas.panels(list(arranged.panels), height=2.9, share_y=False)
    for axes, series in zip(grid, arranged.panels.values(), strict=True):
        floor = error_axis(axes, [row for own in series.values() for row in own])
        size.draw(axes, series, lambda row, floor=floor: normwise(row) or floor, max)  # type: ignore[misc]
        size.set_up(axes)
    return _finish(figure, arranged, "Norm-wise error against fp64")


def normwise(row: Row) -> float:
    return (row.errors and row.errors.normwise) or 0.0


def error_axis(axes: Axes, rows: Sequence[Row]) -> float:
    """A logarithmic axis with a place below all others for exact results. Returns that place."""
    errors = [error for row in rows if (error := normwise(row))] or [1e-16]
    has_exact = not all(map(normwise, rows))
    floor: float = min(errors) / (max(errors) / min(errors)) ** 0.12 / 4
    axes.set(
        yscale="log",
        ylim=(
            floor * (floor / min(errors)) ** 0.4 if has_exact else min(errors) / 3,
            max(errors) * 3,
        ),
    )
    canvas.log_ticks(axes.yaxis, "{:.0e}".format)
    if has_exact:
        ticks = [t for t in axes.get_yticks() if min(errors) / 1.5 < t < max(errors) * 3]
        ticks = ticks if any(map(normwise, rows)) else []
        axes.set_yticks([floor, *ticks], ["exact", *(f"{tick:.0e}" for tick in ticks)])
    return floor


def _work(rows: Sequence[Row]) -> tuple[str, Callable[[Row], float]]:
    """The measure of work that every row has."""
    for unit, kind in (("GFLOP/s", "flops"), ("Gop/s", "ops"), ("GB/s", "bytes")):
        if all(getattr(row.work, kind) for row in rows):
            return unit, lambda row: float(getattr(row.work, kind)) / 1e9  # noqa: B023
    return "Calls a second", lambda _: 1.0


def _finish(figure: Figure, arranged: Arrangement, unit: str) -> Figure:
    figure.supylabel(unit, fontsize=9)
    canvas.legend(figure, arranged.names)
    canvas.mention_left_out(figure, arranged.left_out)
    return figure
