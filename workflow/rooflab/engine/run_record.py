"""Make the stored record of a run: the outcome of each point, and where it all came from."""

import importlib.metadata
import logging
import platform
import time
from dataclasses import replace
from functools import partial

from rooflab.backends.base import Recipe
from rooflab.backends.builds import backend_of, obtain_build
from rooflab.backends.crashes import with_source_line
from rooflab.backends.environment import inherited_settings
from rooflab.backends.runtime import prepare_runtime
from rooflab.core.files import write_atomically
from rooflab.core.git import Repository
from rooflab.core.point import Point
from rooflab.core.user_text import for_users
from rooflab.engine.evaluator import Evaluator
from rooflab.engine.strategy import Evaluation
from rooflab.machine.card import find_card
from rooflab.machine.gpu_probe import gpu_probe_key, measure_gpu_ceilings, probe_obstacle
from rooflab.machine.hardware_file import ceilings_csv, gpu_yaml
from rooflab.spec.layout import work_of
from rooflab.store.gpu import Card
from rooflab.store.machine import Probe
from rooflab.store.records import BuildNote, Outcome, Provenance, RunRecord
from rooflab.store.store import Store, add_record, look_up
from rooflab.toolchain.nvcc import find_nvcc

_PACKAGES = ("rooflab", "snakemake", "numpy")


def record_of(
    evaluator: Evaluator, outcomes: tuple[Outcome, ...], probe: Probe | None
) -> RunRecord:
    plan, experiment = evaluator.plan, evaluator.plan.request.experiment
    card = find_card() if any(each.device == "gpu" and each.timing for each in outcomes) else None
    return RunRecord(
        created=time.time(),
        started=plan.started,
        front_end=plan.request.front_end,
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
        message=for_users(verdict.message),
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
        outcome = replace(outcome, message=for_users(message))
    static = backend.analyse(recipe, build.product, scope)
    outcome = replace(outcome, resources=static.resources, divergence=static.divergence)
    return replace(outcome, status="crashed", message=static.fault) if static.fault else outcome


def _program_with_lines(evaluator: Evaluator, recipe: Recipe) -> str | None:
    machine, work = evaluator.plan.machine.identity, evaluator.workspace.work
    recipe = replace(recipe, inspection="lines")
    product = obtain_build(recipe, machine, work, prepare_runtime(work)).product
    return product.program[0] if product else None


def _gpu_probe(evaluator: Evaluator, card: Card) -> Probe | None:
    """The GPU's ceilings. A card is probed only once a point has been timed on it."""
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
