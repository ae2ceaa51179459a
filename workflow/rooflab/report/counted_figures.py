"""The figures of counted and profiled points: rooflines by counted traffic, and time."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from rooflab.analysis.results import Results, Row
from rooflab.core.columns import LEVELS
from rooflab.core.errors import shorten
from rooflab.core.groups import grouped
from rooflab.core.units import show_bytes, show_rate
from rooflab.report import canvas, ceilings
from rooflab.report.canvas import Drawing
from rooflab.report.series import arrange, parameters_of
from rooflab.report.wording import caption, percent

LEVEL_MARKERS = dict(zip((*LEVELS, "host"), "o^sDX", strict=True))
_MIX: dict[str, Any] = {"marker": "_", "markersize": 16, "markeredgewidth": 1.4}
_FARTHEST = 1e3
"""A level with this many times less traffic than the busiest would only stretch the axis."""
_MOST_BARS, _MOST_FUNCTIONS = 30, 7


class _Dot(NamedTuple):
    mark: canvas.Mark
    style: dict[str, Any]


_Dots = Callable[[Row], list[_Dot]]


def draw_hierarchical(results: Results, drawing: Drawing) -> None:
    shown = {dot.style["marker"] for row in results.rows for dot in _by_level(row)}
    key = partial(canvas.key, color=canvas.INK, fillstyle="none")
    keys = [key(level, marker) for level, marker in LEVEL_MARKERS.items() if marker in shown]
    keys.append(key("filled: the level that bounds it", "s", fillstyle="full"))
    keys += [key("ceiling of its instruction mix", **_MIX)] * ("_" in shown)
    _draw(results, drawing, {"": _by_level}, keys)


def draw_cache_aware(results: Results, drawing: Drawing) -> None:
    """After Ilic, Pratas and Sousa (2014), the intensity uses all bytes that the core asks for."""
    dots = partial(_against_l1, lambda row: row.work.flops if row.work else None)
    _draw(results, drawing, {"": dots})


def draw_integer(results: Results, drawing: Drawing) -> None:
    def integer(row: Row) -> float | None:
        return row.counted.mix.integer_ops if row.counted else None

    def both(row: Row) -> float | None:
        flops = row.counted.mix.flops if row.counted else None
        return flops and (integer(row) or 0) + flops

    kinds = {"integer": integer, "integer + FLOP": both}
    if any(map(integer, results.rows)):
        _draw(results, drawing, {k: partial(_against_l1, of) for k, of in kinds.items()}, work="OP")


def _traffic(row: Row) -> dict[str, float]:
    traffic = row.counted.counts.total.traffic if row.counted else {}
    return {level: traffic[level] for level in LEVEL_MARKERS if traffic.get(level)}


def _by_level(row: Row) -> list[_Dot]:
    traffic, rate = _traffic(row), row.measured and row.measured.flop_rate
    flops = row.work and row.work.flops
    if not (flops and rate and traffic and row.counted and row.counted.counts.traffic):
        return []
    bound = row.position and row.position.bound.replace("HBM", "DRAM")
    dots = [
        _Dot(
            (flops / moved, rate / 1e9, f"{caption(row)}\n{level}: {show_bytes(moved)}"),
            {"marker": LEVEL_MARKERS[level], "fillstyle": "full" if level == bound else "none"},
        )
        for level, moved in traffic.items()
        if moved * _FARTHEST > max(traffic.values())
    ]
    if peak := row.counted.mix_peak:
        name = f"{caption(row)}\nceiling of its instruction mix: {show_rate(peak, 'FLOP/s')}"
        dots.append(_Dot((max(dot.mark[0] for dot in dots), peak / 1e9, name), _MIX))
    return dots


def _against_l1(amount_of: Callable[[Row], float | None], row: Row) -> list[_Dot]:
    amount, moved = amount_of(row), _traffic(row).get("L1")
    if not (amount and moved and row.measured):
        return []
    return [_Dot((amount / moved, amount / row.measured.time.value / 1e9, caption(row)), {})]


def _draw(
    results: Results,
    drawing: Drawing,
    kinds: dict[str, _Dots],
    keys: Sequence[canvas.Key] = (),
    work: str = "FLOP",
) -> None:
    """One panel for each precision, thread count and kind of work."""
    rows = [row for row in results.rows if any(dots(row) for dots in kinds.values())]
    if not rows:
        return
    arranged = arrange(rows, ("precision", "threads"), parameters_of(rows))
    panels = [(panel, kind) for panel in arranged.panels for kind in kinds]
    titles = [": ".join(filter(None, (panel.title, kind))) for panel, kind in panels]
    grid = drawing.panels(titles, height=4, y_label=f"G{work}/s")
    places = [dot.mark[:2] for row in rows for dots in kinds.values() for dot in dots(row)]
    roofs = list(filter(None, map(results.roof_of, rows)))
    view = ceilings.limits(places, roofs, [n for kind in kinds for n in _peaks(kind, rows)])
    for axes, (panel, kind) in zip(grid, panels, strict=True):
        ceilings.set_up(axes, view, work)
        for number, own in panel.series.items():
            _draw_series(axes, list(map(kinds[kind], own)), number)
        ceilings.draw_ceilings(axes, results.roof_of(panel.rows[0]), _peaks(kind, panel.rows), work)
    # Where shapes tell the levels apart, the legend shows a series as a bar of its colour.
    bar: dict[str, Any] = {"marker": "", "linestyle": "-", "linewidth": 4} if keys else {}
    more = [*keys, *(ceilings.KEYS if roofs else ())]
    drawing.legend(arranged.names, more, arranged.left_out, **bar)


def _peaks(kind: str, rows: list[Row]) -> list[str]:
    floating = ceilings.peak_names(rows) if kind != "integer" else []
    return [*floating, *["int32"] * bool(kind)]


def _draw_series(axes: Axes, points: list[list[_Dot]], number: int) -> None:
    """A thin line joins the dots of one point's levels."""
    for dots in points:
        if len(levels := [dot.mark[:2] for dot in dots if dot.style != _MIX]) > 1:
            axes.plot(*zip(*levels, strict=True), linewidth=0.5, alpha=0.5, **canvas.tint(number))
    for alike in grouped((d for dots in points for d in dots), lambda d: repr(d.style)).values():
        style = {"markersize": 5.5, "zorder": 4} | alike[0].style
        canvas.marks(axes, [dot.mark for dot in alike], number, **style)


def draw_profile(results: Results, drawing: Drawing) -> None:
    every = [row for row in results.rows if row.breakdown and row.breakdown.samples]
    if not (rows := every[:_MOST_BARS]):
        return
    shares = [_shares(row) for row in rows]
    names = [name for name, _ in sum(shares, Counter()).most_common(_MOST_FUNCTIONS)]
    (axes,) = drawing.panels([""], height=0.7 + 0.22 * len(rows))
    for height, (row, own) in enumerate(zip(rows, shares, strict=True)):
        left = 0.0
        for number, name in enumerate(names):
            if share := own[name]:
                axes.barh(height, share, 0.7, left, **canvas.tint(number))
                text = f"{name}: {percent(share)}\n{row.label}"
                canvas.marks(axes, [(left + share / 2, height, text)], number, marker="")
                left += share
        axes.barh(height, 1 - left, 0.7, left, color="#cccccc")
    axes.set_yticks(range(len(rows)), [shorten(row.label, 45) for row in rows])
    axes.set(xlim=(0, 1), ylim=(len(rows) - 0.4, -0.6), xlabel="Share of the sampled CPU time")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y", visible=False)
    drawing.legend(names, [canvas.key("others", "s", color="#cccccc")])
    drawing.mention_selection(len(rows), len(every), "profiled points: the first ones of the sweep")


def _shares(row: Row) -> Counter[str]:
    parts = row.breakdown.functions if row.breakdown else ()
    return Counter({part.name: part.share.value for part in parts if part.share})
