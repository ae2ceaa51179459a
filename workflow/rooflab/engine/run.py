"""Let the strategies drive an evaluator, and make the record of the whole run."""

import importlib.metadata
import logging
import platform
import time
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from rooflab.backends.base import Recipe
from rooflab.backends.builds import backend_of, obtain_build
from rooflab.backends.crashes import with_source_line
from rooflab.backends.environment import inherited_settings
from rooflab.backends.runtime import prepare_runtime
from rooflab.core.files import write_atomically
from rooflab.core.git import Repository
from rooflab.core.groups import grouped
from rooflab.core.point import Point, varying_axes
from rooflab.core.progress import muted
from rooflab.engine.evaluator import Evaluator
from rooflab.engine.model_budget import ModelBudget
from rooflab.engine.plan import Plan
from rooflab.engine.search import Search
from rooflab.engine.strategy import Evaluation, Strategy, Sweep
from rooflab.machine.card import find_card
from rooflab.machine.gpu_probe import gpu_probe_key, measure_gpu_ceilings, probe_obstacle
from rooflab.machine.hardware_file import ceilings_csv, gpu_yaml
from rooflab.spec.axes import DEFAULT_COMPILER, DEFAULT_FLAGS, default_tunables
from rooflab.spec.layout import work_of
from rooflab.store.checks import Check
from rooflab.store.gpu import Card
from rooflab.store.machine import Probe
from rooflab.store.records import BuildNote, Outcome, Provenance, RunRecord
from rooflab.store.searches import SCREENED
from rooflab.store.store import Store, add_record, look_up
from rooflab.toolchain.nvcc import find_nvcc

STRATEGIES: list[type[Strategy]] = [Search, ModelBudget, Sweep]
"""Each is offered the points that those before it have not taken."""

_PACKAGES = ("rooflab", "snakemake", "numpy")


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


def record_of(
    evaluator: Evaluator, outcomes: tuple[Outcome, ...], probe: Probe | None
) -> RunRecord:
    plan, experiment = evaluator.plan, evaluator.plan.request.experiment
    card = find_card() if any(each.device == "gpu" and each.timing for each in outcomes) else None
    return RunRecord(
        created=time.time(),
        started=plan.started,
        name=plan.name,
        description=experiment.description,
        check=experiment.check,
        policy=plan.policy,
        machine=plan.machine,
        declared=plan.request.declared,
        probe=probe,
        provenance=_provenance(evaluator),
        builds={
            build.identity: BuildNote(product.tools, product.commands, recipe.variant.extra_flags)
            for recipe in (plan.recipe(each.point) for each in outcomes if each.build)
            if (product := (build := evaluator.builds.of(recipe)).product)
        },
        outcomes=outcomes,
        project=experiment.project,
        scaling=experiment.scaling,
        model=plan.model,
        card=card,
        gpu_probe=_gpu_probe(evaluator, card) if card and plan.request.probe else None,
    )


def _swept(evaluator: Evaluator, evaluations: dict[Point, Evaluation]) -> tuple[Outcome, ...]:
    plan = evaluator.plan
    evaluator.build(plan.points)
    defaults = {_default_among(plan, own) for own in grouped(plan.points, Point.untuned).values()}
    return tuple(
        replace(outcome_of(evaluator, point, evaluations[point]), is_default=point in defaults)
        for point in plan.points
    )


def _default_among(plan: Plan, points: list[Point]) -> Point | None:
    """If the sweep lacks the default compiler or flags, its first ones stand in, as in a search."""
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


def outcome_of(evaluator: Evaluator, point: Point, evaluation: Evaluation) -> Outcome:
    plan, check, timing = evaluator.plan, evaluation.check, evaluation.timing
    recipe, variant, scope = plan.recipe(point), plan.variant(point), plan.scope(point)
    build, backend = evaluator.builds.of(recipe), backend_of(variant)
    work = None
    if check.scalars is not None or recipe.kernel.inputs is None:
        known = scope | (check.scalars or {}) | point.tunables
        work = work_of(variant, evaluator.layout(point), known)
    verdict = (timing and timing.failure) or check
    peaks = (variant.peak,) if variant.peak else (point.precision, variant.accumulate)
    outcome = Outcome(
        point=point,
        status=verdict.status,
        message=verdict.message,
        build=build.identity,
        baseline=plan.baseline_of.get(point),
        peaks=tuple(filter(None, peaks)),
        work=work,
        errors=check.errors,
        timing=timing if timing and not timing.failure else None,
        device=variant.device,
        is_program=backend.is_program,
        agreement=check.agreement if verdict is check else "",
    )
    if build.product is None:
        return outcome
    if outcome.status == "crashed":
        with_lines = partial(_program_with_lines, evaluator, recipe)
        message = with_source_line(outcome.message, build.product.program[0], with_lines)
        outcome = replace(outcome, message=message)
    static = backend.analyse(recipe, build.product, scope)
    outcome = replace(outcome, resources=static.resources, divergence=static.divergence)
    return replace(outcome, status="crashed", message=static.fault) if static.fault else outcome


def _program_with_lines(evaluator: Evaluator, recipe: Recipe) -> str | None:
    machine, work = evaluator.plan.machine.identity, evaluator.workspace.work
    recipe = replace(recipe, inspection="lines")
    product = obtain_build(recipe, machine, work, prepare_runtime(work)).product
    return product.program[0] if product else None


def _gpu_probe(evaluator: Evaluator, card: Card) -> Probe | None:
    """The card is probed only now, when a point has been timed on it."""
    if not (nvcc := find_nvcc()):
        return None
    if why := probe_obstacle(card, nvcc):  # A framework may bring a toolkit of its own that works.
        logging.getLogger(__name__).warning("The GPU was not probed: %s.", why)
        return None
    plan, workspace = evaluator.plan, evaluator.workspace
    path = Store(workspace.store).probe_path(gpu_probe_key(plan.machine, card, nvcc))
    if not (probe := look_up(path, Probe, plan.request.not_before)):
        add_record(path, probe := measure_gpu_ceilings(plan.machine, card, nvcc))
    write_atomically(workspace.results / "hardware" / "local-gpu.yaml", gpu_yaml(card, probe))
    write_atomically(workspace.results / "hardware" / "gpu-ceilings.csv", ceilings_csv(probe))
    return probe


def _provenance(evaluator: Evaluator) -> Provenance:
    experiment = evaluator.plan.request.experiment
    found = [each for name in _PACKAGES for each in importlib.metadata.distributions(name=name)]
    versions = {"python": platform.python_version()} | {each.name: each.version for each in found}
    yaml = dict(experiment.yaml)
    for kernel in experiment.kernels.values():
        yaml |= kernel.yaml
    repository = Repository.holding(evaluator.workspace.root)
    commits = {name: revision.commit for name, revision in experiment.revisions.items()}
    state = repository.state() if repository else None
    return Provenance(versions, state, inherited_settings(), yaml, commits)
