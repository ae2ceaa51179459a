"""The input, thread and resource functions of the rules. They run in Snakemake's own process.

They schedule nothing. They only decide whether an experiment's request file counts as a new input,
or is marked `ancient` because the results are current.
"""

import atexit
import math
import os
import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from snakemake.io import ancient

from rooflab.backends import allocation
from rooflab.core.errors import RooflabError, describe
from rooflab.core.files import write_atomically
from rooflab.core.forking import useful_processes
from rooflab.core.workspace import SHIPPED, Workspace
from rooflab.engine.plan import Plan, Request, make_plan
from rooflab.machine.detect import detect
from rooflab.pipeline import cluster, freshness, probing, steps
from rooflab.pipeline.display import Display
from rooflab.pipeline.handover import handed_over
from rooflab.pipeline.lock import exclusive
from rooflab.spec.config import load_config
from rooflab.spec.objects import Config
from rooflab.spec.resources import Resources

ALWAYS_DRAWN = ["roofline", "rate", "repetitions", "accuracy"]
_FILES = ["summary.csv", "samples.csv", "history.csv", "setup.json", "report.html"]
_FILES += [f"{figure}.{suffix}" for figure in ALWAYS_DRAWN for suffix in ("svg", "pdf", "png")]
_ENVIRONMENT = Path("workflow", "envs", "rooflab.yaml")


@contextmanager
def _without_traceback() -> Iterator[None]:
    try:
        yield
    except (RooflabError, OSError) as error:
        print(describe(error), file=sys.stderr, flush=True)
        sys.exit(2)


@dataclass(frozen=True)
class _Submitted:
    request: Request
    plan: Plan | None = None
    current: set[str] = field(default_factory=set)
    """The values of the `shard` wildcard whose results are current."""
    is_whole: bool = True
    """Whether all result files exist. Snakemake would not notice a deleted table as long as the
    page that is made from it exists."""


class Rules:
    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        self._workflow, self._overrides, self._workspace = workflow, config, Workspace()
        self._submitted: dict[str, _Submitted] = {}
        self._exit, self._is_held = ExitStack(), False
        self._display: Display | None = None
        own = _ENVIRONMENT.absolute()
        self.environment = str(own if own.exists() else SHIPPED / _ENVIRONMENT)
        if not workflow.is_main_process:
            allocation.remember()

    def locate(self, page: str) -> None:
        """`page` is `results/NAME/report.html`, under the `prefix` of a module if there is one."""
        self._workspace = Workspace(Path(page).parents[2])

    def reports(self, _: Any) -> list[str]:
        """The page of every experiment that the config lists."""
        with _without_traceback():
            if not self._config.experiments:
                raise RooflabError("the config lists no experiments. Add 'experiments: [NAME]'.")
        for name in self._config.experiments:
            self._experiment(name)
        return [f"results/{name}/report.html" for name in self._config.experiments]

    def request(self, wildcards: Any) -> Any:
        """The file with the frozen experiment, which its jobs read."""
        is_current = wildcards.get("shard", "all") in self._experiment(wildcards.name).current
        return _input(Workspace().work_file(wildcards.name, "request"), is_current)

    def run(self, wildcards: Any) -> list[Any]:
        """The output of the step that leaves the whole run in the store."""
        submitted, files = self._experiment(wildcards.name), Workspace()
        last = files.work_file(wildcards.name, submitted.request.last_step)
        return [str(last), _input(files.work_file(wildcards.name, "redraw"), submitted.is_whole)]

    def shards(self, wildcards: Any) -> list[str]:
        name, request = wildcards.name, self._experiment(wildcards.name).request
        shards = (Workspace(shard=(name, n)) for n in range(1, request.shards + 1))
        return [str(shard.work_file(name, request.last_step_on_node)) for shard in shards]

    def ceilings(self, wildcards: Any) -> list[str]:
        """The files of the probe.

        On a cluster they are no input, since each shard probes its own node.
        """
        names = [wildcards.name] if wildcards else self._config.experiments
        requests = [self._experiment(name).request for name in names]
        wanted = any(r.probe and not (r.shards or r.experiment.imports) for r in requests)
        return ["results/hardware/local.yaml", "results/hardware/ceilings.csv"] if wanted else []

    def probe_request(self, _: Any) -> Any:
        return _input(Workspace().probe_request, self._is_probe_current)

    def command(self, wildcards: Any) -> str:
        """With `exec` a step is Snakemake's own child, so that it can die with Snakemake."""
        modules = ""
        if wildcards.get("shard", "all") != "all":
            resources = self._experiment(wildcards.name).request.experiment.resources
            modules = cluster.module_loading(resources)
        python, root = shlex.quote(sys.executable), shlex.quote(str(self._workspace.root))
        return f"{modules} exec {python} -P -m rooflab --parent $PPID --directory {root}".lstrip()

    def all_cores(self, *_: object) -> int:
        """A job that claims these runs alone. On a cluster it has its node to itself anyway."""
        if self._workflow.is_main_process and self._on_cluster:
            return 1
        return int(self._workflow.resource_settings.cores or 1)

    def check_threads(self, wildcards: Any) -> int:
        """Checks run side by side.

        Each claims the same share of the cores as it needs of the memory.
        """
        plan = self._experiment(wildcards.name).plan
        share = plan.memory_needed / plan.machine.memory if plan else 1
        return max(1, math.ceil(share * self.all_cores()))

    def writing_threads(self, wildcards: Any) -> int:
        """The cores for the tables or figures. An import or a search may have any size."""
        plan = self._experiment(wildcards.name).plan
        points = len(plan.points) if plan and not plan.request.experiment.search else None
        return min(useful_processes(points), self.all_cores())

    def node(self, is_timing: bool = False) -> dict[str, object]:
        """The resources of a shard's job. Snakemake adds up the `runtime` of a group's rules."""
        asked = {key: partial(self._resource, key) for key in cluster.job_resources(Resources())}
        # The key `mpi` keeps the Slurm plugin from starting a job step. A step would be bound to a
        # part of the node, and could not launch an MPI program. The empty value asks for no ranks.
        whole_node: dict[str, object] = {"slurm_extra": "--exclusive", "mpi": ""}
        return whole_node | asked | ({} if is_timing else {"runtime": 0})

    @cached_property
    def _config(self) -> Config:
        files = [Path(os.path.relpath(file)) for file in self._workflow.configfiles]
        with _without_traceback():
            return load_config(self._workspace, self._overrides, files)

    @property
    def _is_running(self) -> bool:
        """False for a dry run, `--report`, `--dag` and their like."""
        return self._workflow.executor_plugin is not None and not self._workflow.dryrun

    @property
    def _on_cluster(self) -> bool:
        """Whether jobs go to a cluster. In a dry run, only `use_threads` shows that they would."""
        if self._workflow.dryrun:
            return bool(self._workflow.execution_settings.use_threads)
        return not self._workflow.local_exec

    @cached_property
    def _is_probe_current(self) -> bool:
        if not self._workflow.is_main_process:
            return True
        with _without_traceback():
            self._hold_workspace()
            probing.submit(self._workspace, self._config.fresh)
            here = None if self._on_cluster else probing.stored(self._workspace, detect())
            if self._display and (self._config.fresh or not here):
                self._display.expect_probe()
            return probing.is_published(self._workspace, here) and not self._config.fresh

    def _experiment(self, name: str) -> _Submitted:
        if name not in self._submitted:
            with _without_traceback():
                if self._workflow.is_main_process:
                    self._submitted[name] = self._submit(name)
                else:  # A queued job reads no YAML, which may have been edited since.
                    frozen = handed_over(self._workspace, name, "request", Request)
                    self._submitted[name] = _Submitted(frozen)
        return self._submitted[name]

    def _submit(self, name: str) -> _Submitted:
        workspace, plan = self._workspace, None
        request = steps.request_from_yaml(workspace, self._config, name)
        if not request.experiment.imports:
            if self._on_cluster:
                request, plan = cluster.for_cluster(request)
            else:
                plan = make_plan(request, detect())
        self._hold_workspace()
        deployment = sorted(map(str, self._workflow.deployment_settings.deployment_method))
        software = [deployment, Path(self.environment).read_text()] if deployment else None
        request = freshness.submit(workspace, request, plan, self._config.fresh, software)
        if request.shards:
            current = set(map(str, cluster.current_shards(workspace, request)))
        else:
            current = {"all"} if freshness.is_current(workspace, request) else set()
        if self._display and plan and not current:
            self._display.expect(plan)
        write_atomically(workspace.work_file(name, "redraw"), os.urandom(8).hex())
        is_whole = all((workspace.results / name / file).exists() for file in _FILES)
        return _Submitted(request, plan, current, is_whole)

    def _resource(self, key: str, wildcards: Any, input: Any, **context: Any) -> object:
        """The experiment's value of a resource, or else the profile's default.

        Snakemake itself ignores that default once a rule has the key.
        """
        submitted = self._experiment(wildcards.name)
        asked = cluster.job_resources(submitted.request.experiment.resources, submitted.plan)[key]
        default = dict((self._workflow.resource_settings.default_resources or {}).items()).get(key)
        # Snakemake's own formula for memory goes by the size of the input, which says nothing here.
        if asked is None and default and not (key == "mem_mb" and default.is_evaluable()):
            asked = default.evaluate(wildcards, input=input, **context).value
        return cluster.NOT_ASKED.get(key) if asked is None else asked

    def _hold_workspace(self) -> None:
        if self._is_held:
            return
        if self._exit.enter_context(exclusive(self._workspace)):
            # The last run was killed, so Snakemake's lock is stale. On a cluster its jobs may have
            # outlived it, and be writing their drafts now.
            drafts = () if self._on_cluster else self._workspace.results.rglob(".*.draft")
            for stale in (*Path(".snakemake/locks").glob("*"), *drafts):
                stale.unlink()
        self._is_held = True
        atexit.register(self._conclude)
        # As with --rerun-incomplete. Outputs are written by rename, so a killed job is just redone.
        self._workflow.dag_settings.force_incomplete = True
        if self._on_cluster:  # A job that states no memory gets all of its node's.
            os.environ.setdefault("SBATCH_MEM_PER_NODE", "0")
        elif self._is_running and not self._workflow.output_settings.verbose:
            self._display = self._exit.enter_context(Display(self._workspace))

    def _conclude(self) -> None:
        """Prints the summary.

        This runs at exit, since Snakemake calls no handler when it has nothing to do.
        """
        try:
            with self._exit:
                if self._is_running:
                    self._print_summary()
        except (RooflabError, OSError) as error:
            print(describe(error), file=sys.stderr, flush=True)
            os._exit(1)  # An exit handler has no other way to set the status.

    def _print_summary(self) -> None:
        from rooflab.pipeline import reporting
        from rooflab.report.terminal import print_headlines

        workspace = self._workspace
        requests = {name: each.request for name, each in self._submitted.items()}
        names = [
            name
            for name, request in requests.items()
            if freshness.completion(workspace, request) and steps.has_report(workspace, request)
        ]
        if not names:
            return
        index = workspace.results / "index.html"
        newest = max((workspace.results / name / "report.html").stat().st_mtime for name in names)
        if not index.exists() or index.stat().st_mtime < newest:
            reporting.index(workspace)  # No rule does this when one report is the target.
        print_headlines(headlines := reporting.headlines(workspace, names))
        if self._config.strict and any(headline.failures for headline in headlines):
            raise RooflabError("some points failed, and 'strict' is set.")


def _input(path: Path, is_current: bool) -> Any:
    return ancient(str(path)) if is_current else str(path)
