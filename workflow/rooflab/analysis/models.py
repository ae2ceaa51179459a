"""Fits a model to each region and metric of a run or a file, and ranks them by predicted cost."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import median

import numpy as np

from rooflab.analysis.forecasts import Basis, BudgetUse, Curve, FittedModel, Forecast, ModelSet
from rooflab.analysis.model_guides import RegionWork, guide_of
from rooflab.analysis.model_inputs import (
    MOST_FUNCTIONS,
    Region,
    demand_of,
    sampled_functions,
    series_of,
)
from rooflab.analysis.results import Row
from rooflab.core.errors import RooflabError, shorten
from rooflab.core.regions import At, can_be_modelled
from rooflab.core.statistics import median_estimate
from rooflab.machine.roof import Roof
from rooflab.modeling.choice import advise, best_next, design_of, grid_towards
from rooflab.modeling.model import MOST_POINTS, Model, require_enough, share_growth
from rooflab.modeling.series import Measurements, Series
from rooflab.spec.modeling import NOT_NEEDED, TIME, Modeling
from rooflab.store.records import RunRecord

_DRAWN = 8
_STEPS = 48
_MOST_TOGETHER, _MOST_CELLS = 100, 200_000
"""The limits on the regions that are fitted together, and on the sum of their squared numbers of
points. A model's memory grows with that square."""
Demands = Mapping[str, Mapping[At, RegionWork]]
"""By region and point. They guide only the models of time."""


def study_models(
    run: RunRecord, model: Modeling, rows: Sequence[Row], roofs: Mapping[int, Roof]
) -> ModelSet:
    places = model.regions([row.point for row in rows])
    every = {name: {at: rows[i] for at, i in own.items()} for name, own in places.items()}
    known = {
        name: {at: rows[i] for at, i in model.learns_from(own).items()}
        for name, own in places.items()
    }
    series = [series_of(name, m, own) for m in model.metrics for name, own in known.items()]
    faults = tuple(
        f"{s.region} ({s.metric}): no point has it." for s in series if not s.repetitions
    )
    found = Measurements(model.over, tuple(s for s in series if s.repetitions), faults)
    demands = {
        name: {at: demand_of(row, roofs) for at, row in own.items()} for name, own in known.items()
    }
    wholes = model_all(found, model.targets, _DRAWN, demands)
    models = []
    for place, fitted in enumerate(wholes.models):
        if model.verify:
            measured = series_of(fitted.region, fitted.metric, every[fitted.region])
            fitted = _verified(fitted, measured)
        if fitted.metric == TIME and (model.budget or place < _DRAWN):
            fitted = replace(fitted, spending=_spending(run, model, known[fitted.region]))
        models.append(fitted)
    functions = _functions(known, roofs)
    found = Measurements(model.over, tuple(series for series, _ in functions))
    parts = model_all(found, model.targets, 0, {s.region: own for s, own in functions}).models
    if model.verify:
        sampled = {series.region: series for series, _ in _functions(every, roofs, most=None)}
        parts = tuple(_verified(part, sampled[part.region]) for part in parts)
    return replace(wholes, models=(*models, *(replace(part, is_part=True) for part in parts)))


def _functions(
    regions: Mapping[str, Region], roofs: Mapping[int, Roof], most: int | None = MOST_FUNCTIONS
) -> list[tuple[Series, dict[At, RegionWork]]]:
    return [
        (replace(series, region=f"{name}: {series.region}"), work)
        for name, own in regions.items()
        for series, work in sampled_functions(own, roofs, most)
    ]


def _verified(fitted: FittedModel, measured: Series) -> FittedModel:
    forecasts = []
    for forecast in fitted.forecasts:
        values = measured.repetitions.get(forecast.at)
        forecasts.append(replace(forecast, measured=median_estimate(values) if values else None))
    return replace(fitted, forecasts=tuple(forecasts))


def _spending(run: RunRecord, model: Modeling, region: Region) -> BudgetUse | None:
    """Repeats the decision that ended the measurements, to report why they ended."""
    measured = {at: row.measured.times for at, row in region.items() if row.measured}
    if run.source and model.targets:
        workers = _workers(region, grid_towards(list(measured), model.targets))
        repetitions = max(round(median(map(len, measured.values()))), 2)
        design = design_of(model, workers, repetitions)
        advice, runs = best_next(design, measured)
        return BudgetUse(len(measured), len(workers), advice.spent, advice.reason, runs)
    if not model.budget:
        return None
    workers = {
        at: r.point.cpus for at, r in region.items() if r.measured or r.message == NOT_NEEDED
    }
    advice = advise(design_of(model, workers, run.policy.repetitions), measured)
    return BudgetUse(len(measured), len(region), advice.spent, advice.reason)


def _workers(region: Region, points: list[At]) -> dict[At, float]:
    """Guesses the workers of unmeasured points, from a parameter that they are proportional to."""
    for axis in range(len(points[0])):
        if len(ratios := {row.point.cpus / at[axis] for at, row in region.items()}) == 1:
            return {at: at[axis] * min(ratios) for at in points}
    return dict.fromkeys(points, 1.0)


def model_all(
    found: Measurements, targets: Sequence[At], drawn: int = 0, demands: Demands | None = None
) -> ModelSet:
    """The regions are taken to be those of one program. One bad region does not stop the others.

    The `drawn` costliest regions of each metric get curves.
    """
    faults, by_metric = list(found.faults), defaultdict(list)
    for series in found.series:
        try:
            require_enough(found.parameters, list(series.repetitions))
            by_metric[series.metric].append(series)
        except RooflabError as error:
            faults.append(f"{shorten(series.region, 200)} ({series.metric}): {error}".strip())
    models = []
    for metric, own in by_metric.items():
        known = demands if demands and metric == TIME else {}
        fitted: list[FittedModel] = []
        for group in _groups(own):
            fitted += _fitted(found.parameters, group, known, targets, drawn)
        ranked = _ranked(sorted(fitted, key=_cost, reverse=True))
        models += [*ranked[:drawn], *(replace(each, curves=()) for each in ranked[drawn:])]
    return ModelSet(found.parameters, tuple(models), tuple(faults))


def _groups(every: list[Series]) -> list[list[Series]]:
    points = min(max(len(series.repetitions) for series in every), MOST_POINTS)
    count = math.ceil(len(every) / min(_MOST_TOGETHER, _MOST_CELLS // points**2))
    return [every[first::count] for first in range(count)]


def fit_together(
    parameters: Sequence[str], group: Sequence[Series], demands: Demands
) -> list[Model]:
    """The models of regions that share their growth rates."""
    models = []
    for series in group:
        guide = guide_of(demands.get(series.region, {}), series.repetitions)
        models.append(Model(parameters, series.repetitions, replace(guide, errors=series.errors)))
    share_growth(models)
    return models


def _fitted(
    parameters: Sequence[str],
    group: list[Series],
    demands: Demands,
    targets: Sequence[At],
    drawn: int,
) -> list[FittedModel]:
    records = _records(parameters, group, demands)
    models = fit_together(parameters, group, demands)
    found = [
        FittedModel(
            region=series.region,
            metric=series.metric,
            formula=model.formula,
            warnings=model.warnings,
            residuals=tuple(model.residuals()),
            forecasts=_forecasts(model, targets),
            repetitions=tuple(series.repetitions.items()),
            record=records.get(series.region),
            basis=Basis(model.work_name, model.caches, 0 if model.work_name else len(group) - 1),
        )
        for series, model in zip(group, models, strict=True)
    ]
    for place in sorted(range(len(found)), key=lambda place: -_cost(found[place]))[:drawn]:
        found[place] = replace(found[place], curves=_curves(models[place], group[place], targets))
    return found


def _forecasts(model: Model, targets: Sequence[At]) -> tuple[Forecast, ...]:
    return tuple(
        Forecast(at, each.value, each.lo, each.hi, each.warnings)
        for at, each in zip(targets, model.predict_all(targets) if targets else (), strict=True)
    )


def _records(
    parameters: Sequence[str], group: list[Series], demands: Demands
) -> dict[str, Forecast]:
    """Fits every region again without its largest point, and predicts that point."""
    smaller, held_out = [], []
    for series in group:
        largest = max(series.repetitions, key=math.prod)
        rest = {at: values for at, values in series.repetitions.items() if at != largest}
        if can_be_modelled(rest):
            smaller.append(replace(series, repetitions=rest))
            held_out.append((largest, median_estimate(series.repetitions[largest])))
    models = fit_together(parameters, smaller, demands)
    return {
        series.region: replace(_forecasts(model, [at])[0], measured=measured, warnings=())
        for series, model, (at, measured) in zip(smaller, models, held_out, strict=True)
    }


def _cost(fitted: FittedModel) -> float:
    return fitted.forecasts[0].value if fitted.forecasts else max(fitted.residuals)[1]


def _ranked(models: list[FittedModel]) -> list[FittedModel]:
    values = np.array([[each.value for each in model.forecasts] for model in models])
    ranks = (-values).argsort(axis=0, kind="stable").argsort(axis=0) + 1
    return [
        replace(
            model,
            forecasts=tuple(replace(f, rank=r) for f, r in zip(model.forecasts, own, strict=True)),
        )
        for model, own in zip(models, ranks.tolist(), strict=True)
    ]


def _curves(model: Model, series: Series, targets: Sequence[At]) -> tuple[Curve, ...]:
    """Two curves along each parameter: through the most points, and through the first target."""
    curves = []
    for axis in range(len(model.parameters)):
        lines = Counter((at[:axis], at[axis + 1 :]) for at in series.repetitions)
        _, fullest = max((count, rest) for rest, count in lines.items())
        values = [at[axis] for at in (*series.repetitions, *targets)]
        xs = np.geomspace(min(values), max(values), _STEPS).tolist()
        for before, after in dict.fromkeys(
            [fullest, *((t[:axis], t[axis + 1 :]) for t in targets[:1])]
        ):
            predicted = model.predict_all([(*before, x, *after) for x in xs])
            steps = tuple((x, p.value, p.lo, p.hi) for x, p in zip(xs, predicted, strict=True))
            curves.append(Curve(axis, (*before, xs[0], *after), steps))
    return tuple(curves)
