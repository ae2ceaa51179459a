"""Let the strategies drive an evaluator through a whole run."""

from contextlib import nullcontext
from dataclasses import replace

from rooflab.core.groups import grouped
from rooflab.core.point import Point, varying_axes
from rooflab.core.progress import muted
from rooflab.engine.evaluator import Evaluator
from rooflab.engine.model_budget import ModelBudget
from rooflab.engine.plan import Plan
from rooflab.engine.run_record import outcome_of, record_of
from rooflab.engine.search import Search
from rooflab.engine.strategy import Evaluation, Strategy, Sweep
from rooflab.spec.axes import DEFAULT_COMPILER, DEFAULT_FLAGS, default_tunables
from rooflab.store.checks import Check
from rooflab.store.machine import Probe
from rooflab.store.records import Outcome, RunRecord
from rooflab.store.searches import SCREENED
from rooflab.store.store import Store

STRATEGIES: list[type[Strategy]] = [Search, ModelBudget, Sweep]
"""Each strategy is offered the points that the earlier ones have not taken."""


def strategies_of(plan: Plan) -> list[Strategy]:
    strategies, left = [], list(plan.points)
    for kind in STRATEGIES:
        strategies.append(strategy := kind(plan, left))
        taken = set(strategy.points)
        left = [point for point in left if point not in taken]
    return strategies


def measure_run(evaluator: Evaluator, probe: Probe | None) -> RunRecord:
    plan = evaluator.plan
    evaluations: dict[Point, Evaluation] = {}
    for strategy in (strategies := strategies_of(plan)):
        strategy.begin(Store(evaluator.workspace.store).folder(plan.name))
        skipped = Evaluation(Check(0, "skipped", strategy.skip_message))
        evaluations |= dict.fromkeys(strategy.points, skipped)
        while batch := strategy.ask():
            with muted() if strategy.shows_progress else nullcontext():
                found = evaluator.run(batch)
            strategy.tell(found)
            evaluations |= found

    for search in (each for each in strategies if isinstance(each, Search) and each.points):
        return replace(
            record_of(evaluator, _searched(evaluator, search), probe), searches=search.logs
        )
    return record_of(evaluator, _swept(evaluator, evaluations), probe)


def _swept(evaluator: Evaluator, evaluations: dict[Point, Evaluation]) -> tuple[Outcome, ...]:
    plan = evaluator.plan
    evaluator.build(plan.points)
    defaults = {_default_among(plan, own) for own in grouped(plan.points, Point.untuned).values()}
    return tuple(
        replace(outcome_of(evaluator, point, evaluations[point]), is_default=point in defaults)
        for point in plan.points
    )


def _default_among(plan: Plan, points: list[Point]) -> Point | None:
    """The point with the default configuration.

    If the sweep lacks the default compiler or flags, its first ones are taken, as in a search.
    """
    if not (varying := varying_axes(points)):
        return points[0]
    first = points[0]
    wanted = default_tunables(plan.variant(first), first.scope(plan.machine.scope))
    for axis, usual in (("compiler", DEFAULT_COMPILER), ("flags", DEFAULT_FLAGS)):
        values = [getattr(point, axis) for point in points]
        wanted[axis] = usual if usual in values else values[0]
    return next((p for p in points if all(p.coordinates[a] == wanted[a] for a in varying)), None)


def _searched(evaluator: Evaluator, search: Search) -> tuple[Outcome, ...]:
    stages, baselines, defaults, outcomes = search.stages, search.baselines, search.defaults, []
    for point, evaluation in search.evaluations.items():
        if evaluation.check.created:
            outcome = outcome_of(evaluator, point, evaluation)
        else:  # It was refused before its build.
            status, why = evaluation.check.status, evaluation.check.message
            outcome = Outcome(point, status, why, "", None, (), None, None, None)
        if outcome.timing and outcome.timing.stop_reason == "model":
            outcome = replace(outcome, timing=replace(outcome.timing, stop_reason=SCREENED))
        outcome = replace(outcome, baseline=baselines.get(point), is_default=point in defaults)
        outcomes.append(replace(outcome, stage=stages[point]))
    return tuple(outcomes)
