"""What the rules ask of the package. It runs in Snakemake's own process."""

import atexit
import fcntl
import math
import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from rooflab.errors import RooflabError, describe
from rooflab.machine.detect import detect
from rooflab.measure.plan import Plan
from rooflab.pipeline.freshness import renew_probe_request, renew_request
from rooflab.pipeline.running import plan_from_yaml
from rooflab.spec.config import load_config
from rooflab.workspace import Workspace


@contextmanager
def _without_traceback() -> Iterator[None]:
    try:
        yield
    except (RooflabError, OSError) as error:
        print(describe(error), file=sys.stderr, flush=True)
        sys.exit(2)


class Driver:
    """Reads and validates everything before any job runs, and says how the run ended."""

    # With `exec`, the step is Snakemake's own child, and can see to it that it dies with it.
    command = f"exec {shlex.quote(sys.executable)} -P -m rooflab --parent $PPID"

    def __init__(self, workflow: Any) -> None:
        self._workflow, self._workspace, self._machine = workflow, Workspace(), detect()
        self._plans: dict[str, Plan] = {}
        self._lock: TextIO | None = None
        self._succeeded = False
        with _without_traceback():
            settings = workflow.config_settings
            self.config = load_config(
                self._workspace, _relative(settings.configfiles), settings.config
            )

    def reports(self, _: Any) -> list[str]:
        """An input function: the page of every experiment that the config lists."""
        with _without_traceback():
            if not self.config.experiments:
                raise RooflabError("the config lists no experiments. Add 'experiments: [NAME]'.")
            for name in self.config.experiments:
                self._prepare(name)
        return [f"results/{name}/report.html" for name in self.config.experiments]

    def request(self, wildcards: Any) -> str:
        """An input function: a file that is written anew when the results are stale."""
        with _without_traceback():
            self._prepare(wildcards.name)
        return str(self._workspace.work_file(wildcards.name, "request"))

    def probe_request(self, _: Any) -> str:
        with _without_traceback():
            self._take_over()
        return str(self._workspace.probe_request)

    def check_threads(self, wildcards: Any) -> int:
        """Checks run side by side, so each claims as much of the cores as of the memory."""
        plan: Plan | None = self._plans.get(wildcards.name)
        share = plan.memory_needed / self._machine.memory if plan else 1
        return max(1, math.ceil(share * self.all_cores()))

    def all_cores(self, *_: object) -> int:
        """A job that claims these runs alone."""
        return int(self._workflow.resource_settings.cores or 1)

    def succeeded(self) -> None:
        self._succeeded = True

    @property
    def _fresh(self) -> bool:
        return self.config.fresh and not self._workflow.output_settings.dryrun

    def _prepare(self, name: str) -> None:
        if self._workflow.is_main_process and name not in self._plans:
            self._plans[name] = plan_from_yaml(self._workspace, self.config, name, self._machine)
            self._take_over()
            renew_request(
                self._workspace, self._plans[name], self._fresh, self._is_whole("{name}", name)
            )

    def _is_whole(self, part: str, name: str = "") -> bool:
        """Whether the outputs whose patterns have this part all exist."""
        outputs = (str(output) for rule in self._workflow.rules for output in rule.output)
        patterns = (re.sub(r"\{name,[^}]*\}", "{name}", output) for output in outputs)
        return all(Path(p.replace("{name}", name)).exists() for p in patterns if part in p)

    def _take_over(self) -> None:
        """Unlike Snakemake's lock, ours goes with its process: if we get it, that one is stale."""
        if self._lock or not self._workflow.is_main_process:
            return
        self._workspace.work.mkdir(parents=True, exist_ok=True)
        self._lock = (self._workspace.work / "lock").open("w")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RooflabError("another run is using this workspace. Wait for it to end.") from None
        for stale in (
            *Path(".snakemake/locks").glob("*"),
            *self._workspace.results.rglob(".*.draft"),
        ):
            stale.unlink()
        # Outputs are written by rename, so what a killed run left is whole, and is simply redone.
        self._workflow.dag_settings.force_incomplete = True
        renew_probe_request(
            self._workspace,
            self._machine,
            self._fresh and self.config.probe,
            self._is_whole("results/hardware/"),
        )
        atexit.register(self._conclude)

    def _conclude(self) -> None:
        """At exit, since Snakemake calls no handler when there was nothing to do."""
        workflow = self._workflow
        was_current = workflow.scheduler is not None and not len(workflow.dag)
        if workflow.output_settings.dryrun or not (self._succeeded or was_current):
            return
        from rooflab.pipeline import reporting
        from rooflab.report.terminal import print_headlines

        results = self._workspace.results
        names = [name for name in self._plans if (results / name / "report.html").exists()]
        if not names:
            return
        try:
            headlines = reporting.headlines(self._workspace, names)
            if self._succeeded:
                reporting.index(self._workspace)  # No rule does when one report is the target.
            print_headlines(headlines)
            if self.config.strict and any(headline.failures for headline in headlines):
                raise RooflabError("some points failed, and 'strict' is set.")
        except (RooflabError, OSError) as error:
            print(describe(error), file=sys.stderr, flush=True)
            os._exit(1)  # An exit handler has no other way to set the status.


def _relative(paths: list[Path]) -> list[Path]:
    return [Path(os.path.relpath(path)) for path in paths]
