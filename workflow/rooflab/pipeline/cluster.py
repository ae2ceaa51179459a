"""A run on a cluster. Each shard is one job, and `gather` joins the shards.

One job for each step would wait in the queue five times, and might meet five kinds of node.
"""

import math
import platform
import re
import shlex
import time
from dataclasses import replace
from pathlib import Path

from rooflab.backends.dependencies import UNKNOWN, Dependencies, Surroundings, merge, stamp_of
from rooflab.core.digest import digest
from rooflab.core.errors import Location, RooflabError, changed_during_run
from rooflab.core.files import read_cached
from rooflab.core.names import MACHINE_NAMES
from rooflab.core.workspace import PACKAGE, Workspace
from rooflab.engine.groups import families, shard_of
from rooflab.engine.plan import MEMORY_SHARE, Plan, Request, make_plan
from rooflab.machine.detect import detect
from rooflab.pipeline import freshness, probing
from rooflab.pipeline.freshness import Completion
from rooflab.spec.resources import Resources
from rooflab.spec.sweep import expand
from rooflab.store.machine import Machine
from rooflab.store.records import RunRecord

_POINTS_A_SHARD = 500
"""This many points take about 20 minutes at the default budget."""
_MOST_SEARCH_SHARDS = 16
NOT_ASKED = {"cpus_per_task": -1, "mem_mb": 0}
"""These values keep an option out of `sbatch`. None would not."""


def for_cluster(request: Request) -> tuple[Request, Plan | None]:
    """The request with its number of shards, and a trial plan if the login node can make one."""
    _require_plain_name(request.experiment.name)
    depends = _may_depend_on_machine(request)
    try:
        trial = make_plan(request, replace(detect(), memory=2**62))
    except RooflabError:
        if not depends:
            raise
        trial = None
    shards = request.experiment.resources.shards
    if shards is None and trial and request.experiment.search:
        shards = min(len(families(trial)), _MOST_SEARCH_SHARDS)
    if shards is None:
        shards = math.ceil(len(trial.points) / _POINTS_A_SHARD) if trial else 1
    if trial and not depends:
        shards = min(shards, len(families(trial)))
    return replace(request, shards=shards), trial


def job_resources(asked: Resources, trial: Plan | None = None) -> dict[str, int | str | None]:
    """The resources under the names that Snakemake's Slurm plugin and the generic profile read."""
    ranks = trial.most_ranks if trial else 1
    return {
        "nodes": asked.nodes,
        "tasks": None if asked.gpus else asked.nodes,  # The plugin would count them per GPU.
        "cpus_per_task": asked.cpus,
        "gres": f"gpu:{asked.gpus}" if asked.gpus else None,
        "mem_mb": asked.memory and math.ceil(asked.memory / 2**20),  # Schedulers' MB are MiB.
        "runtime": math.ceil(asked.runtime / 60) if asked.runtime else None,
        "slurm_partition": asked.partition,
        "constraint": asked.constraint,
        "ranks_per_node": math.ceil(ranks / (asked.nodes or 1)),
    }


def module_loading(asked: Resources) -> str:
    """The shell command that loads the experiment's environment modules, if it has any."""
    script = str(PACKAGE / "pipeline" / "load_modules.sh")
    return f"source {shlex.join([script, *asked.modules])};" if asked.modules else ""


def node_of(request: Request) -> Machine:
    """This node, limited to what the job has requested.

    A job on several nodes counts as another machine, so that its times are never mixed with those
    of one node.
    """
    machine, asked = detect(), request.experiment.resources
    if asked.memory:
        machine = replace(machine, memory=min(machine.memory, asked.memory))
    if asked.nodes and asked.nodes > 1:
        identity = digest(machine.identity, asked.nodes)
        machine = replace(machine, identity=identity, nodes=asked.nodes)
    return machine


def plan_of_shard(request: Request, number: int) -> Plan:
    name, asked, node = request.experiment.name, request.experiment.resources, node_of(request)
    if number > request.shards:
        raise RooflabError(
            f"'{name}' now has only {request.shards} shards, so this job is out of date. Run "
            "snakemake again."
        )
    if (asked.cpus or 1) > len(node.cpus):  # Its threads would take turns.
        raise RooflabError(
            f"'{name}' asked for {asked.cpus} CPUs, but its job on {platform.node()} may use only "
            f"{len(node.cpus)}. Make sure that the profile does not set cpus_per_task for "
            "rooflab's rules, and does not bind their jobs to fewer CPUs."
        )
    plan = make_plan(request, node)
    if asked.memory and not plan.policy.memory:
        # This records the limit, so a point that exceeded it is tried again when it is raised.
        policy = replace(plan.policy, memory=int(MEMORY_SHARE * node.memory))
        plan = replace(plan, policy=policy)
    return shard_of(plan, number, request.shards)


def gather(workspace: Workspace, request: Request) -> None:
    name, parts = request.experiment.name, list(_finished(workspace, request).values())
    if len(parts) < request.shards or not parts:
        raise RooflabError(f"not every shard of '{name}' has finished. Run snakemake again.")
    if why := _unlike(parts):
        raise RooflabError(f"the shards of '{name}' ran on {why}")
    runs, done = zip(*parts, strict=True)
    files = _seen_from_here(workspace, request, parts)
    first, on_gpu = runs[0], next((run for run in runs if run.card), runs[0])
    outcomes = {outcome.point: outcome for run in runs for outcome in run.outcomes}
    order = (
        outcomes if request.experiment.search else expand(request.experiment, first.machine.scope)
    )
    whole = replace(
        first,
        created=time.time(),
        started=min(run.started or run.created for run in runs),
        card=on_gpu.card,
        gpu_probe=on_gpu.gpu_probe,
        builds={key: note for run in runs for key, note in run.builds.items()},
        outcomes=tuple(outcomes[p] for p in order),
        searches=tuple(search for run in runs for search in run.searches),
    )
    if whole.probe:
        probing.publish(workspace, whole.probe)
    freshness.conclude(workspace, request, "gather", whole, files, any(each.retry for each in done))


def _seen_from_here(
    workspace: Workspace, request: Request, parts: list[tuple[RunRecord, Completion]]
) -> Dependencies:
    """The shards' dependencies, in the state that the login node sees.

    The login node cannot watch a compute node's libraries and variables, so it watches its own.
    """
    here, found = Surroundings(workspace.work), Dependencies()
    started = min(run.started or run.created for run, _ in parts)
    for key, used in {item for _, done in parts for item in done.files.items()}:
        now, path = here.state(key), here.path(key)
        is_edited = now != used and path is not None and stamp_of(path)[3] > started * 1e9
        is_file = key.startswith("file:") and used != UNKNOWN
        if path and is_edited and is_file and _is_users(path, workspace, request):
            raise changed_during_run(path)
        merge(found, {key: used if is_edited or used == UNKNOWN or not now else now})
    return found


def current_shards(workspace: Workspace, request: Request) -> set[int]:
    """The shards that need no job: all of them if the run is current, or else the finished ones."""
    numbers = range(1, request.shards + 1)
    if freshness.completion(workspace, request):
        shards = (replace(workspace, shard=(request.experiment.name, n)) for n in numbers)
        is_whole = all(freshness.completion(shard, request) for shard in shards)
        return set(numbers) if is_whole and freshness.is_current(workspace, request) else set()
    parts = {n: part for n, part in _finished(workspace, request).items() if part[1].holds}
    return set() if _unlike(list(parts.values())) else set(parts)


def _finished(workspace: Workspace, request: Request) -> dict[int, tuple[RunRecord, Completion]]:
    name, parts = request.experiment.name, {}
    for number in range(1, request.shards + 1):
        shard = replace(workspace, shard=(name, number))
        done = freshness.completion(shard, request)
        if done and (run := read_cached(shard.work_file(name, "run"), RunRecord)):
            parts[number] = run, done
    return parts


def _unlike(parts: list[tuple[RunRecord, Completion]]) -> str | None:
    """Why the times of these shards cannot be pooled, if they cannot."""
    nodes = {
        run.machine.identity: f"{done.host} ({run.machine.cpu}; {run.machine.cores} cores, "
        f"{len(run.machine.cpus)} CPUs)"
        for run, done in parts
    }
    cards = {run.card: f"{done.host} ({run.card.name})" for run, done in parts if run.card}
    if len(nodes) < 2 and len(cards) < 2:
        return None
    kind, unlike = ("machines", nodes.values()) if len(nodes) > 1 else ("GPUs", cards.values())
    return (
        f"different {kind}, so their times cannot be compared: {', and '.join(unlike)}. Choose "
        "one kind of node with resources.partition or resources.constraint, or set "
        "resources.shards to 1. Then run again. The finished points are kept."
    )


def _is_users(path: str, workspace: Workspace, request: Request) -> bool:
    kernels = request.experiment.kernels.values()
    folders = {variant.folder for kernel in kernels for variant in kernel.variants.values()}
    return any(Path(path).is_relative_to(f) for f in {str(workspace.root.absolute()), *folders})


def _may_depend_on_machine(request: Request) -> bool:
    """Whether the YAML files mention a name such as `cores`.

    A word in a comment counts too. That is harmless, since the compute node still reports any bad
    input.
    """
    files = [request.experiment.yaml, *(k.yaml for k in request.experiment.kernels.values())]
    texts = (text for file in files for text in file.values())
    return any(re.search(rf"\b({'|'.join(MACHINE_NAMES)})\b", text) for text in texts)


def _require_plain_name(name: str) -> None:
    """Executors pass the name through several shells, so it must need no quotes."""
    if not re.fullmatch(r"\w[\w.+-]*", name):
        raise Location(f"config/experiments/{name}.yaml").error(
            "on a cluster, an experiment's name may hold only letters, digits and _ . + -. "
            "Rename the file."
        )
