"""The tables of fitted models, and measurements in the text format of Extra-P."""

from collections.abc import Sequence

import pandas as pd

from rooflab.analysis.forecasts import FittedModel, ModelSet
from rooflab.analysis.results import Results
from rooflab.core.cells import number_text
from rooflab.core.columns import giving_way
from rooflab.core.regions import At
from rooflab.modeling.series import Measurements, Series
from rooflab.report.tables.points import Cells, fields, frame_of
from rooflab.report.wording import model_basis

_FORMULA = ("region", "metric", "formula")
_PREDICTION = ("value", "lo", "hi")
_VERIFICATION = ("rank", "measured", "error", "warnings")
_RECORD = ("record_error", "record_held")
_RECORD_VALUES = ("record_value", "record_lo", "record_hi", "record_measured")


def formulas(modelled: ModelSet, more: Sequence[str] = _RECORD) -> pd.DataFrame:
    """What `rooflab model` prints. A model that predicts nothing has one row, for its formula."""
    records = [
        (
            each.at if each else (),
            fields(model, *_FORMULA)
            | _record(model)
            | fields(each, *_PREDICTION, "rank", "error")
            | {"measured": each and each.measured and each.measured.value}
            | {"warnings": " ".join(model.warnings + (each.warnings if each else ()))},
        )
        for model in modelled.models
        for each in model.forecasts or [None]
    ]
    return _table(records, _FORMULA, modelled.parameters, (*_PREDICTION, *more))


def _record(model: FittedModel) -> dict[str, object]:
    if not (record := model.record):
        return {}
    measured = record.measured and record.measured.value
    cells = (record.value, record.lo, record.hi, measured, record.error, record.holds)
    return dict(zip((*_RECORD_VALUES, *_RECORD), cells, strict=True))


def models(results: Results) -> pd.DataFrame | None:
    """One row for each model. The parameters give the largest point, which its record is of."""
    if (modelled := results.modelled) is None:
        return None
    records = [
        (
            model.record.at if model.record else (),
            fields(model, *_FORMULA)
            | _record(model)
            | {"basis": model_basis(model), "warnings": " ".join(model.warnings)},
        )
        for model in modelled.models
    ]
    after = (*_RECORD_VALUES, *_RECORD, "warnings")
    return _table(records, (*_FORMULA, "basis"), modelled.parameters, after)


def predictions(results: Results) -> pd.DataFrame | None:
    return formulas(results.modelled, _VERIFICATION) if results.modelled else None


def next_runs(results: Results) -> pd.DataFrame | None:
    modelled = results.modelled
    if not (modelled and results.run.source and any(model.spending for model in modelled.models)):
        return None
    records = [
        (at, {"region": model.region, "order": order, "predicted_s": seconds})
        for model in modelled.models
        if model.spending
        for order, (at, seconds) in enumerate(model.spending.next_runs, 1)
    ]
    return _table(records, ("region", "order"), modelled.parameters, ("predicted_s",))


def measurements_text(results: Results) -> str | None:
    if (modelled := results.modelled) is None:
        return None
    series = (
        Series(m.region, m.metric, dict(m.repetitions)) for m in modelled.models if not m.is_part
    )
    return extrap_text(Measurements(modelled.parameters, tuple(series)))


def extrap_text(measurements: Measurements) -> str | None:
    """Text for `extrap --text FILE`. The format needs the same points in every region, so points
    that only some regions have are left out. Returns None if no point remains."""
    every = [series.repetitions for series in measurements.series]
    points = sorted(set.intersection(*map(set, every))) if every else []
    if not points:
        return None
    lines = [f"PARAMETER {'_'.join(name.split())}" for name in measurements.parameters]
    if left_out := len(set().union(*every)) - len(points):
        lines.append(f"# Left out: {left_out} points that only some regions have.")
    lines += [f"POINTS ({' '.join(map(number_text, at))})" for at in points]
    for series in measurements.series:
        lines += [f"REGION {' '.join(series.region.split()) or 'main'}"]
        lines += [f"METRIC {' '.join(series.metric.split())}"]
        lines += [f"DATA {' '.join(map(number_text, series.repetitions[at]))}" for at in points]
    return "\n".join(lines) + "\n"


def _table(
    records: Sequence[tuple[At, Cells]],
    before: Sequence[str],
    parameters: Sequence[str],
    after: Sequence[str],
) -> pd.DataFrame:
    """The model's parameters stand between our columns `before` and `after`."""
    ours = frame_of([cells for _, cells in records], [*before, *after])
    ours.columns = giving_way([*before, *after], parameters)
    places = frame_of([dict(zip(parameters, at, strict=False)) for at, _ in records], [*parameters])
    first = len(before)
    return pd.concat([ours.iloc[:, :first], places, ours.iloc[:, first:]], axis="columns")
