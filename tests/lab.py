"""A throw-away workspace whose steps run one at a time, in this process."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import yaml

from rooflab.core.point import Point
from rooflab.core.workspace import PACKAGE, Workspace
from rooflab.engine.plan import Plan
from rooflab.pipeline import reporting, steps
from rooflab.pipeline.handover import handed_over
from rooflab.store.checks import Check
from rooflab.store.store import Store

SNAKEMAKE = [sys.executable, "-m", "snakemake", "--cores", "8"]
# An experiment without a `count` key is not counted, in this process and in all that it starts.
os.environ["ROOFLAB_COUNT"] = "false"


class Lab:
    def __init__(self, root, keep=False):
        """With `keep`, the folder is a workspace already."""
        self.root = Path(root)
        self.workspace = Workspace(self.root)
        self.store = Store(self.workspace.store)
        if not keep:
            self.write("Snakefile", (PACKAGE / "starter" / "Snakefile").read_text())
            self.configure()

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False)
        path.write_text(text)
        return path

    def configure(self, **settings):
        self.write("config/config.yaml", {"probe": False, "experiments": ["e"]} | settings)

    def source(self, name, content):
        """A file beside the experiments."""
        return self.write(f"config/experiments/{name}", content)

    def experiment(self, content, name="e"):
        return self.source(f"{name}.yaml", content)

    def check(self, name="e"):
        steps.plan(self.workspace, name, frozen=False)
        steps.build(self.workspace, name, jobs=2)
        steps.check(self.workspace, name)
        checks = handed_over(self.workspace, name, "checks", list[tuple[Point, Check]])
        return [check for _, check in checks]

    def run(self, name="e"):
        """Every step up to the tables. Returns the summary."""
        self.check(name)
        return self.measure(name)

    def measure(self, name="e"):
        steps.measure(self.workspace, name)
        experiment = handed_over(self.workspace, name, "plan", Plan).request.experiment
        if experiment.count or experiment.profile or experiment.auto_count:
            steps.count(self.workspace, name)
        reporting.aggregate(self.workspace, name)
        return self.table(name)

    def table(self, name="e", file="summary"):
        return pd.read_csv(self.workspace.results / name / f"{file}.csv")

    def records(self, kind="timings", name="e"):
        folder = self.store.folder(name) / kind
        return {path.name: path.read_bytes() for path in folder.glob("*.json")}

    def snakemake(self, *arguments):
        return subprocess.run(
            [*SNAKEMAKE, *arguments], cwd=self.root, capture_output=True, text=True
        )

    def rooflab(self, *arguments):
        command = [sys.executable, "-m", "rooflab", *map(str, arguments)]
        return subprocess.run(command, cwd=self.root, capture_output=True, text=True)


def processes_under(folder):
    """The ids of live processes that work in `folder` or run a program from it."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if any((entry / link).readlink().is_relative_to(folder) for link in ("cwd", "exe")):
                found.append(int(entry.name))
        except OSError:
            continue
    return found
