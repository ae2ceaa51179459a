"""The steps up to the store: probe, plan, build, check and measure."""

from dataclasses import replace

from rooflab.errors import RooflabError
from rooflab.machine.detect import detect
from rooflab.machine.probe import measure_ceilings, probe_key
from rooflab.measure.building import Builds, build_all
from rooflab.measure.plan import Plan, Request, make_plan
from rooflab.measure.progress import Progress
from rooflab.pipeline.freshness import Completion, ProbeRequest, renew_request
from rooflab.pipeline.handover import handed_over
from rooflab.spec.model import Config
from rooflab.store.files import read_cached, write_atomically, write_json
from rooflab.store.records import Check, Machine, Probe
from rooflab.store.store import Store, look_up, write_record
from rooflab.workspace import Workspace


def probe(workspace: Workspace, fresh: bool) -> None:
    from rooflab.formats.hardware_file import hardware_yaml
    from rooflab.formats.tables import ceilings_csv

    machine, asked = detect(), read_cached(workspace.probe_request, ProbeRequest)
    path = Store(workspace.store).probe_path(probe_key(machine))
    found = look_up(path, Probe, asked.not_before if asked else 0)
    if fresh or not found:
        found = measure_ceilings(machine, Progress("probe").update)
        write_record(path, found)
    write_atomically(workspace.results / "hardware" / "local.yaml", hardware_yaml(found))
    write_atomically(workspace.results / "hardware" / "ceilings.csv", ceilings_csv(found))


def plan_from_yaml(workspace: Workspace, config: Config, name: str, machine: Machine) -> Plan:
    from rooflab.spec.experiment import load_experiment

    experiment = load_experiment(workspace, config, name)
    return make_plan(Request(experiment, config.hardware, config.probe), machine)


def plan(workspace: Workspace, name: str, frozen: bool) -> None:
    """`frozen`: from the request that Snakemake's main process wrote, not from the YAML files."""
    if frozen:
        made = make_plan(handed_over(workspace, name, "request", Request), detect())
    else:
        from rooflab.spec.config import load_config

        config = load_config(workspace)
        made = plan_from_yaml(workspace, config, name, detect())
        made = replace(made, request=renew_request(workspace, made, config.fresh))
    for later in ("builds", "checks"):  # They are lists by point, and the points may have changed.
        workspace.work_file(name, later).unlink(missing_ok=True)
    write_json(workspace.work_file(name, "plan"), made)


def build(workspace: Workspace, name: str, jobs: int) -> None:
    builds = build_all(_plan_for_here(workspace, name), workspace.work, jobs)
    workspace.work_file(name, "checks").unlink(missing_ok=True)
    write_json(workspace.work_file(name, "builds"), builds)


def check(workspace: Workspace, name: str) -> None:
    from rooflab.measure.bench import Bench
    from rooflab.measure.checking import check_all

    builds = handed_over(workspace, name, "builds", Builds)
    with Bench(workspace, _plan_for_here(workspace, name), builds) as bench:
        checks = check_all(bench)
    write_json(workspace.work_file(name, "checks"), checks)


def measure(workspace: Workspace, name: str) -> None:
    from rooflab.measure.bench import Bench
    from rooflab.measure.run import measure_run

    made, store = _plan_for_here(workspace, name), Store(workspace.store)
    builds = handed_over(workspace, name, "builds", Builds)
    checks = handed_over(workspace, name, "checks", list[Check])
    ceilings = None
    if made.request.probe:
        ceilings = look_up(store.probe_path(probe_key(made.machine)), Probe)
        if ceilings is None:
            raise RooflabError("this machine has not been probed. Run 'rooflab probe' first.")
    with Bench(workspace, made, builds) as bench:
        write_record(store.run_path(name), measure_run(bench, checks, ceilings))
    retry = any(each.scalars is None and each.status != "skipped" for each in checks)
    completion = Completion(made.request.token, builds.files, store.state(name), retry)
    write_json(workspace.work_file(name, "completion"), completion)


def _plan_for_here(workspace: Workspace, name: str) -> Plan:
    made, here = handed_over(workspace, name, "plan", Plan), detect()
    if made.machine.identity != here.identity:
        raise RooflabError(f"'{name}' was planned for another machine. Run 'rooflab plan {name}'.")
    return replace(made, machine=here)
