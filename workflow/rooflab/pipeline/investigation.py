"""The step `count`: collect the evidence for each point's diagnosis, and then try its advice."""

from dataclasses import replace

from rooflab.analysis.results import Row
from rooflab.analysis.summary import summarize
from rooflab.core.point import Point
from rooflab.core.progress import Progress
from rooflab.engine.auto_count import affordable_trials, cheap_points
from rooflab.engine.collecting import collect
from rooflab.engine.evaluator import Evaluator
from rooflab.engine.remedies import remedies_for, try_remedies
from rooflab.store.records import RunRecord

_BY_TIME = ("at_roof", "too_small")
"""The time alone is enough for these words."""


def investigate(evaluator: Evaluator, run: RunRecord) -> RunRecord:
    is_auto, cheap = evaluator.plan.request.experiment.auto_count, dict[Point, bool]()
    if is_auto and (run.probe or run.declared):  # A diagnosis needs a roof.
        explained = {r.point for r in _rows(run) if r.diagnosis and r.diagnosis.word in _BY_TIME}
        cheap = cheap_points(run.outcomes, explained)
    run = collect(evaluator, run, cheap)
    looked_at = {
        each.point for each in run.outcomes if each.symptoms or (each.is_program and each.counts)
    }
    if not looked_at:
        return run
    remedies = {
        row.point: remedies_for(evaluator.plan, row.point, row.diagnosis.remedies)
        for row in _rows(run)
        if row.diagnosis and row.point in looked_at
    }
    chosen = affordable_trials(run.outcomes, {p: list(own) for p, own in remedies.items()}, is_auto)
    progress, tried = Progress(f"{run.name}: advice"), {}
    for number, (point, names) in enumerate(chosen.items(), 1):
        progress.update(f"trying steps on point {number} of {len(chosen)}")
        tried[point] = try_remedies(evaluator, point, {n: remedies[point][n] for n in names})
    outcomes = (replace(each, tried=tried.get(each.point, ())) for each in run.outcomes)
    return replace(run, outcomes=tuple(outcomes))


def _rows(run: RunRecord) -> tuple[Row, ...]:
    return summarize(run, rows_only=True).rows
