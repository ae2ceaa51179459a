"""The steps up to the store: plan, build, check, measure and count, or else import."""

from dataclasses import replace
from typing import TYPE_CHECKING

from rooflab.backends.gpu_errors import OUT_OF_GPU_MEMORY
from rooflab.core.errors import RooflabError
from rooflab.core.files import write_json
from rooflab.core.point import Point
from rooflab.core.workspace import Workspace
from rooflab.engine.building import Builds
from rooflab.engine.plan import Plan, Request, make_plan
from rooflab.machine.detect import detect
from rooflab.pipeline import cluster, freshness, probing
from rooflab.pipeline.freshness import Completion, conclude
from rooflab.pipeline.handover import handed_over
from rooflab.spec.objects import Config
from rooflab.store.checks import Check
from rooflab.store.records import RunRecord
from rooflab.store.searches import FINALIST

if TYPE_CHECKING:
    from rooflab.engine.evaluator import Evaluator


def request_from_yaml(workspace: Workspace, config: Config, name: str) -> Request:
    from rooflab.spec.experiment import load_experiment

    return Request(load_experiment(workspace, config, name), config.hardware, config.probe)


def submit_here(workspace: Workspace, request: Request, fresh: bool) -> Request:
    """Validate a request for this machine, and write it for the first step."""
    made = None if request.experiment.imports else make_plan(request, detect())
    return freshness.submit(workspace, request, made, fresh)


def plan(workspace: Workspace, name: str, frozen: bool = False) -> None:
    """With `frozen`, plan the request that was submitted, and do not read the YAML files."""
    request = _request(workspace, name, frozen)
    if workspace.shard:
        made = cluster.plan_of_shard(request, workspace.shard[1])
    else:
        made = make_plan(request, detect())
    freshness.accept(workspace, request)
    write_json(workspace.work_file(name, "plan"), made)


def build(workspace: Workspace, name: str, jobs: int) -> None:
    made, builds = _plan_for_here(workspace, name), Builds()
    builds.extend(made, made.points, workspace.work, jobs)
    workspace.work_file(name, "checks").unlink(missing_ok=True)
    write_json(workspace.work_file(name, "builds"), builds)


def check(workspace: Workspace, name: str) -> None:
    from rooflab.engine.run import strategies_of

    with _evaluator(workspace, name) as evaluator:
        checks = evaluator.check(
            [p for each in strategies_of(evaluator.plan) for p in each.certain]
        )
    write_json(workspace.work_file(name, "checks"), list(checks.items()))


def measure(workspace: Workspace, name: str) -> None:
    from rooflab.engine.run import measure_run

    with _evaluator(workspace, name) as evaluator:
        made, ceilings = evaluator.plan, None
        evaluator.records.adopt(handed_over(workspace, name, "checks", list[tuple[Point, Check]]))
        if made.request.probe and workspace.shard:  # No job knows its node before it has begun.
            ceilings = probing.probed(workspace, made.machine, made.request.not_before)
        elif made.request.probe and not (ceilings := probing.stored(workspace, made.machine)):
            raise RooflabError("this machine has not been probed. Run 'rooflab probe' first.")
        run = measure_run(evaluator, ceilings)
    retry = evaluator.retry or any(OUT_OF_GPU_MEMORY in each.message for each in run.outcomes)
    if run.searches:  # Failed points are a normal part of a search that has a winner.
        finalists = {each.point for each in run.outcomes if each.stage == FINALIST}
        retry &= any(finalists.isdisjoint(t.point for t in each.trials) for each in run.searches)
    conclude(workspace, made.request, "measure", run, evaluator.records.dependencies(), retry)


def count(workspace: Workspace, name: str) -> None:
    from rooflab.pipeline.investigation import investigate

    with _evaluator(workspace, name) as evaluator:
        request = evaluator.plan.request
        timed = handed_over(workspace, name, "measure", Completion)
        if timed.token != request.token:
            raise RooflabError(
                f"'{name}' was planned again after it was timed. Run 'rooflab measure {name}' "
                "first."
            )
        run = investigate(evaluator, handed_over(workspace, name, "run", RunRecord))
    conclude(workspace, request, "count", run, timed.files, timed.retry)


def _evaluator(workspace: Workspace, name: str) -> "Evaluator":
    from rooflab.engine.evaluator import Evaluator  # NumPy is slow to import.

    made = _plan_for_here(workspace, name)
    return Evaluator(workspace, made, handed_over(workspace, name, "builds", Builds))


def import_files(workspace: Workspace, name: str, frozen: bool = False) -> None:
    from rooflab.importers.imported_run import imported_run

    request = _request(workspace, name, frozen)
    if not request.experiment.imports:
        raise RooflabError(
            f"'{name}' has no 'import' key, so it must be measured. Start with 'rooflab plan "
            f"{name}'."
        )
    run = imported_run(request.experiment, request.declared)
    freshness.accept(workspace, request)
    conclude(workspace, request, "import_files", run, {}, retry=False)


def run_all(workspace: Workspace, name: str, fresh: bool, page: bool = True) -> None:
    """Every step that the waiting request needs, in this one process."""
    from rooflab.pipeline import reporting

    request = submit_here(workspace, handed_over(workspace, name, "request", Request), fresh)
    if request.probe and not request.experiment.imports:
        probing.probe(workspace, fresh)
    if not freshness.is_current(workspace, request):
        if request.experiment.imports:
            import_files(workspace, name, frozen=True)
        else:
            plan(workspace, name, frozen=True)
            build(workspace, name, len(detect().cpus))
            check(workspace, name)
            measure(workspace, name)
        if request.last_step == "count":
            count(workspace, name)
    if page and not has_report(workspace, request):
        for step in (reporting.aggregate, reporting.draw, reporting.report):
            step(workspace, name)
        reporting.index(workspace)


def has_report(workspace: Workspace, request: Request) -> bool:
    """Whether the page was written after the run ended."""
    name = request.experiment.name
    page, run = (
        workspace.results / name / "report.html",
        workspace.work_file(name, request.last_step),
    )
    return page.exists() and run.exists() and page.stat().st_mtime >= run.stat().st_mtime


def _request(workspace: Workspace, name: str, frozen: bool) -> Request:
    if frozen:
        return handed_over(workspace.whole, name, "request", Request)
    from rooflab.spec.config import load_config

    config = load_config(workspace)
    return submit_here(workspace, request_from_yaml(workspace, config, name), config.fresh)


def _plan_for_here(workspace: Workspace, name: str) -> Plan:
    made = handed_over(workspace, name, "plan", Plan)
    here = cluster.node_of(made.request) if workspace.shard else detect()
    if made.machine.identity != here.identity:
        raise RooflabError(f"'{name}' was planned for another machine. Run 'rooflab plan {name}'.")
    return replace(made, machine=here)
