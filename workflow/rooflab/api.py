"""rooflab from Python: a workspace, its runs as DataFrames, and their figures."""

import os
import subprocess
import sys
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from rooflab.analysis.results import Results
from rooflab.analysis.summary import summarize
from rooflab.core.errors import Location, RooflabError, shorten
from rooflab.core.files import write_json
from rooflab.core.names import require_experiment_name
from rooflab.core.workspace import Workspace
from rooflab.engine.plan import Request
from rooflab.pipeline.function_objects import with_files
from rooflab.pipeline.history import history_table
from rooflab.pipeline.lock import exclusive
from rooflab.report.tables.folder import table, tables
from rooflab.spec.config import load_config
from rooflab.spec.experiment import experiment_from, load_experiment
from rooflab.store.records import RunRecord
from rooflab.store.store import Store

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ERROR = "rooflab: "


class Run:
    """One run of an experiment. In a notebook it displays as its report."""

    def __init__(self, record: RunRecord) -> None:
        self._record = record
        self.name = record.name

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row for each point, with the columns of `summary.csv`."""
        return self.table("summary")

    @cached_property
    def samples(self) -> pd.DataFrame:
        """One row for each repetition, with the columns of `samples.csv`."""
        return self.table("samples")

    def table(self, name: str) -> pd.DataFrame:
        """Any table of the run, by the name of its CSV file: "functions", "scaling" and so on."""
        if (found := table(self._results, name)) is None:
            known = ", ".join(tables(self._results))
            raise RooflabError(f"{self.name} has no table '{name}'. It has: {known}.")
        return found

    def figure(self, name: str, ax: "Axes | None" = None) -> "Figure":
        """A figure, by the name of its file. With `ax` it is drawn there."""
        from rooflab.report.figures import figure

        return figure(self._results, name, ax)

    def __repr__(self) -> str:
        statuses = self.summary["status"].value_counts().items()
        return f"<Run {self.name!r}: {', '.join(f'{n} {status}' for status, n in statuses)}>"

    def _repr_html_(self) -> str:
        from rooflab.report.notebook import notebook_html

        return notebook_html(self._results)

    @cached_property
    def _results(self) -> Results:
        return summarize(self._record)


class Lab:
    """A workspace. If the folder has no `config/`, it is set up as `rooflab init` would.

    Keywords override `config/config.yaml`, as `--config` does: `Lab("my-lab", probe=False)`.
    """

    _writes_files, _front_end = True, ""

    def __init__(self, folder: str | os.PathLike[str] = ".", **config: Any) -> None:
        self.path = Path(folder).expanduser().absolute()
        self._workspace, self._config = Workspace(self.path), config
        self._store = Store(self._workspace.store)
        if self.path.is_file():
            raise RooflabError(f"{self.path} is a file. Name the folder of a workspace.")
        if not (self.path / "config").is_dir() and not self._workspace.store.is_dir():
            self._workspace.create()

    def __repr__(self) -> str:
        return f"Lab({str(self.path)!r})"

    def run(
        self, experiment: str | Mapping[str, Any], name: str | None = None, fresh: bool = False
    ) -> Run:
        """Run an experiment, given by its name or as a dict, and write `results/NAME`.

        It measures only what has changed, unless `fresh` is set. Paths in a dict are relative to
        the workspace.
        """
        workspace = self._workspace
        config = load_config(workspace, overrides=self._config)
        if not isinstance(experiment, Mapping | str | os.PathLike):
            raise RooflabError(
                f"give one experiment, by name or as a dict, and not {shorten(repr(experiment))}."
            )
        if isinstance(experiment, Mapping):
            require_experiment_name(name := name or "unnamed", Location("name"))
            keys = with_files(workspace, experiment, name)
            spec = experiment_from(workspace, config, name, keys)
        elif name in (None, experiment):
            spec = load_experiment(workspace, config, experiment)
        else:
            raise RooflabError(
                f"the experiment '{experiment}' has a name already. Give 'name' only with a dict."
            )
        request = Request(spec, config.hardware, config.probe, front_end=self._front_end)
        with exclusive(workspace):
            write_json(workspace.work_file(spec.name, "request"), request)
            _run_steps(self.path, spec.name, fresh or config.fresh, self._writes_files)
        run = self.load(spec.name)
        if config.strict and run._results.headline.failures:
            raise RooflabError(
                "some points failed, and 'strict' is set. Their messages are in the run's "
                "summary, which Lab.load() returns."
            )
        return run

    def load(self, name: str, run: int | None = None) -> Run:
        """The last run of an experiment, or the run of that number. Nothing is measured."""
        require_experiment_name(name, Location("name"))
        return Run(self._store.run(name, run))

    def history(self, name: str) -> pd.DataFrame:
        """The summaries of all runs, the oldest first, with `run`, `started` and `commit`."""
        require_experiment_name(name, Location("name"))
        if not self._store.run_paths(name):
            raise self._store.no_run(name)
        return history_table(self._workspace, name)


def _run_steps(root: Path, name: str, fresh: bool, page: bool) -> None:
    """Run in a new process, so that nothing in the caller's changes a result or a time.

    The caller may have threads of its own, and modules and settings that are out of date.
    """
    command = [sys.executable, "-P", "-m", "rooflab", "--parent", str(os.getpid()), "all-steps"]
    command += ["--fresh"] * fresh + ["--no-page"] * (not page) + ["--", name]
    with subprocess.Popen(
        command, cwd=root, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    ) as child:
        assert child.stdout is not None
        try:
            for line in child.stdout:
                if line.startswith(_ERROR):
                    raise RooflabError((line + child.stdout.read()).removeprefix(_ERROR).strip())
                print(line, end="", file=sys.stderr, flush=True)
        except BaseException:
            child.kill()
            raise
    if child.returncode:
        raise RooflabError(f"the run of '{name}' ended with status {child.returncode}.")
