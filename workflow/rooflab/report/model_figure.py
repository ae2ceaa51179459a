"""Each model along each of its parameters: points, curve and band, beside the residuals."""

from collections.abc import Callable
from functools import partial
from typing import Any

from matplotlib.axes import Axes

from rooflab.analysis.forecasts import Curve, FittedModel
from rooflab.analysis.results import Results
from rooflab.core.regions import At
from rooflab.report import canvas
from rooflab.report.canvas import Drawing
from rooflab.report.wording import metric_value

_Namer = Callable[[FittedModel, At], str]

_MOST_ROWS = 6
_PREDICTED: dict[str, Any] = {"marker": "o", "markersize": 10, "fillstyle": "none"}
_VERIFIED: dict[str, Any] = {"marker": "x", "markersize": 7, "markeredgewidth": 1.6}


def draw_models(results: Results, drawing: Drawing) -> None:
    drawn = [model for model in results.modelled.models if model.curves] if results.modelled else []
    if not (results.modelled and drawn):
        return
    names = results.modelled.parameters
    regions = list(dict.fromkeys(model.region for model in drawn))
    rows = list(dict.fromkeys((m.metric, axis) for m in drawn for axis in range(len(names))))
    titles = [
        title
        for metric, axis in rows[:_MOST_ROWS]
        for title in (f"{metric} over {names[axis]}", "Residuals of the formula")
    ]
    grid = drawing.panels(titles, height=3.6, share_y=False)

    def place(model: FittedModel, at: At) -> str:
        return " ".join([model.region, *(f"{n}={x:g}" for n, x in zip(names, at, strict=True))])

    for (metric, axis), left, right in zip(rows, grid[::2], grid[1::2], strict=False):
        own = [model for model in drawn if model.metric == metric]
        for model in own:
            number = regions.index(model.region)
            for curve in (curve for curve in model.curves if curve.axis == axis):
                _draw_curve(left, model, curve, number, place)
            _draw_residuals(right, model, axis, number, place)
        _set_up(left, right, own, names[axis])
    forecasts = [each for model in drawn for each in model.forecasts]
    keys = [canvas.key("90% interval", "", linestyle="-", linewidth=7, alpha=0.3)]
    keys += [canvas.key("predicted", **_PREDICTED)] * bool(forecasts)
    keys += [canvas.key("measured afterwards", **_VERIFIED)] * any(f.measured for f in forecasts)
    if len(names) > 1 and forecasts:
        keys.append(canvas.key("through the predicted point", "", linestyle="--"))
    drawing.legend(regions, keys, 2 * len(rows[_MOST_ROWS:]))


def _draw_curve(axes: Axes, model: FittedModel, curve: Curve, number: int, place: _Namer) -> None:
    def mark(points: list[tuple[At, float]], word: str, **style: Any) -> None:
        show = partial(metric_value, metric=model.metric)
        named = [(at[curve.axis], y, f"{place(model, at)}\n{word} {show(y)}") for at, y in points]
        canvas.marks(axes, named, number, **style)

    xs, values, lows, highs = zip(*curve.steps, strict=True)
    measured = [(at, mean) for at, mean, _ in model.residuals if curve.passes(at)]
    forecasts = [each for each in model.forecasts if curve.passes(each.at)]
    axes.fill_between(xs, lows, highs, alpha=0.18, linewidth=0, **canvas.tint(number))
    axes.plot(xs, values, linestyle="-" if measured else "--", **canvas.tint(number))
    mark(measured, "measured")
    mark([(each.at, each.value) for each in forecasts], "predicted", **_PREDICTED)
    mark([(f.at, f.measured.value) for f in forecasts if f.measured], "measured", **_VERIFIED)


def _draw_residuals(axes: Axes, model: FittedModel, axis: int, number: int, place: _Namer) -> None:
    shares = [(at, mean / fitted - 1) for at, mean, fitted in model.residuals if fitted > 0]
    canvas.marks(axes, [(at[axis], y, f"{place(model, at)}\n{y:+.1%}") for at, y in shares], number)


def _set_up(left: Axes, right: Axes, models: list[FittedModel], parameter: str) -> None:
    metric = models[0].metric
    if all(step[2] > 0 for model in models for curve in model.curves for step in curve.steps):
        left.set_yscale("log")
        canvas.log_ticks(left.yaxis, lambda value: metric_value(value, metric))
    right.axhline(0, color=canvas.INK, linewidth=1)
    reach = max(0.01, *map(abs, right.get_ylim()))
    right.set_ylim(-reach, reach)
    right.yaxis.set_major_formatter(
        lambda share, _: f"{100 * share:+.3g}%" if abs(share) > 1e-9 else "0"
    )
    for axes in (left, right):
        axes.set_xlabel(parameter)
        axes.set_xscale("log")
        canvas.log_ticks(axes.xaxis)
