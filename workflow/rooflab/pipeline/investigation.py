"""The step `count`: collect the evidence for each point's diagnosis, and then try its advice."""

from collections.abc import Hashable
from dataclasses import replace

from rooflab.analysis.results import Row
from rooflab.analysis.summary import summarize
from rooflab.core.point import Point
from rooflab.core.progress import Countdown
from rooflab.engine.auto_count import advice_seconds, affordable_trials, cheap_points, trial_seconds
from rooflab.engine.collecting import collect
from rooflab.engine.evaluator import Evaluator
from rooflab.engine.remedies import remedies_for, try_remedies
from rooflab.store.records import RunRecord

_BY_TIME = ("at_roof", "too_small")
"""These diagnoses need no counts: the time of a point is enough."""


def investigate(evaluator: Evaluator, run: RunRecord) -> RunRecord:
    is_auto, cheap = evaluator.plan.request.experiment.auto_count, dict[Point, bool]()
    if is_auto and (run.probe or run.declared):  # A diagnosis needs a roof.
        explained = {r.point for r in _rows(run) if r.diagnosis and r.diagnosis.word in _BY_TIME}
        cheap = cheap_points(run.outcomes, explained)
    plan, count = evaluator.plan, evaluator.plan.request.experiment.count
    examined = [
        each
        for each in run.outcomes
        if each.timing and not each.is_program and (run.probe or run.declared)
        if each.point in cheap or plan.meets(count, each.point)
        # Hardly any advice can be tried on the other variants.
        if plan.variant(each.point).is_compiled and each.device != "gpu"
    ]
    run = collect(evaluator, run, cheap, later=advice_seconds(examined, is_auto))
    looked_at = {
        each.point for each in run.outcomes if each.symptoms or (each.is_program and each.counts)
    }
    if not looked_at:
        return run
    remedies = {
        row.point: remedies_for(plan, row.point, row.diagnosis.remedies)
        for row in _rows(run)
        if row.diagnosis and row.point in looked_at
    }
    chosen = affordable_trials(run.outcomes, {p: list(own) for p, own in remedies.items()}, is_auto)
    guesses: dict[Hashable, float] = {
        each.point: len(chosen[each.point]) * trial_seconds(each)
        for each in run.outcomes
        if each.point in chosen
    }
    tried = {}
    with Countdown(run.name, guesses) as countdown:
        for number, (point, names) in enumerate(chosen.items(), 1):
            with countdown.part(point, f"trying advice on point {number} of {len(chosen)}"):
                own = {name: remedies[point][name] for name in names}
                tried[point] = try_remedies(evaluator, point, own)
    outcomes = (replace(each, tried=tried.get(each.point, ())) for each in run.outcomes)
    return replace(run, outcomes=tuple(outcomes))


def _rows(run: RunRecord) -> tuple[Row, ...]:
    return summarize(run, rows_only=True).rows
