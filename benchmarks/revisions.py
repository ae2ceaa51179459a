"""How often `rooflab diff` raises a false alarm, and how often `rooflab bisect` finds the commit.

Building and checking need no idle machine. So run it once with `--folder DIR --prepare`, and then
with the same folder: that run only times.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import yaml

from rooflab.analysis.changes import FAILING
from rooflab.core.workspace import Workspace
from rooflab.pipeline import regressions
from rooflab.spec.config import load_config
from rooflab.spec.expression import Expression

KERNEL = Path(__file__).with_name("revisions_kernel.c")
LENGTH = 30
CULPRIT, BROKEN = 30, (4, 34)
"""Among 60 commits. Any 30 in a row that hold the culprit hold one that does not build."""
STARTS = [start for start in range(LENGTH) if start not in BROKEN]
IDENTITY = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid")


def git(folder, *words):
    return subprocess.check_output(["git", *IDENTITY, *words], cwd=folder, text=True).strip()


def experiment(sizes):
    arrays = {"x": {"shape": ["n"]}, "y": {"shape": ["n"], "intent": "out"}}
    kernel = {
        "function": "relax",
        "parameters": {"n": 256},
        "arguments": {"n": {"type": "int64"}} | arrays,
        "reference": "reference.py",
        "variants": {"plain": {"source": "relax.c"}},
    }
    return yaml.safe_dump({"kernel": kernel, "sweep": {"n": sizes}}, sort_keys=False)


def make_history(folder):
    """Every commit has a binary of its own, so that every comparison is really timed."""
    (files := folder / "config/experiments").mkdir(parents=True)
    (folder / "config/config.yaml").write_text("{probe: false, experiments: [gate]}")
    (files / "reference.py").write_text('def reference(x):\n    return {"y": 0.5 * x}\n')
    (files / "gate.yaml").write_text(experiment([round(64 * 1.1**k) for k in range(50)]))
    (files / "one.yaml").write_text(experiment([256]))
    git(folder, "init", "-q", "-b", "main")
    for number in range(2 * LENGTH):
        passes = 103 if number >= CULPRIT else 100
        start = f"#define PASSES {passes}\n#define NUMBER {number}\n"
        (files / "relax.c").write_text(start + "#error\n" * (number in BROKEN) + KERNEL.read_text())
        git(folder, "add", "config")
        git(folder, "commit", "-q", "-m", f"Commit {number}")


def configured(workspace, **measure):
    config = load_config(workspace)
    place = config.experiments["gate"]
    given = {key: Expression(text, place) for key, text in measure.items() if text}
    return replace(config, measure=given)


def prepare(workspace, hashes):
    config = configured(workspace, repetitions="1", threshold="99%")
    regressions.diff(workspace, config, ["gate"], hashes[:2], most_explained=0)
    for pair in zip(hashes[::2], hashes[1::2], strict=True):
        regressions.diff(workspace, config, ["one"], pair, most_explained=0)


def gate(workspace, config, hashes, _):
    (found,), _ = regressions.diff(workspace, config, ["gate"], hashes[:2], most_explained=0)
    assert not any(change.is_identical for change in found.changes)
    return {
        "result": "failed" if found.of_kind(*FAILING) else "passed",
        "verdicts": Counter(change.kind for change in found.changes),
        "ratios": [round(change.slowdown, 4) for change in found.changes],
    }


def bisect(workspace, config, hashes, start):
    steps, ends = [], (hashes[start], hashes[start + LENGTH])

    def note(old, new, change):
        steps.append((hashes.index(old.hash), hashes.index(new.hash), round(change.slowdown, 4)))

    found = regressions.bisect(workspace, config, "one", ends, explains=False, say=note)
    result = "could not tell" if found.followed else "saw no slowdown"
    if found.culprit:
        result = "right" if found.culprit.hash == hashes[CULPRIT] else "wrong"
    return {"result": result, "steps": steps}


def trials(trial, cases, seconds, log, *arguments):
    results, verdicts, started = Counter(), Counter(), time.monotonic()
    for case in cases:
        spent = time.monotonic() - started
        if results and spent + spent / results.total() > seconds:
            break
        found = trial(*arguments, case)
        results[found["result"]] += 1
        verdicts.update(found.get("verdicts", {}))
        print(json.dumps(found), file=log, flush=True)
    if runs := results.total():
        each = (time.monotonic() - started) / runs
        print(f"{trial.__name__}: {dict(results)} in {runs} runs of {each:.1f} s", flush=True)
    if verdicts:
        print(f"  its points: {dict(verdicts)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--diffs", type=int, default=40, help="runs of the gate of 50 points")
    parser.add_argument("--bisections", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=3600, help="start no run that ends later")
    parser.add_argument("--budget", help="measure.budget, such as '0.2 s'; by default rooflab's")
    parser.add_argument("--busy", action="store_true", help="run beside a process that spins")
    parser.add_argument("--folder", type=Path, help="keep the history, its builds and runs.jsonl")
    parser.add_argument("--prepare", action="store_true", help="only build and check")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = (
            options.folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        ).resolve()
        if not (folder / "config").exists():
            make_history(folder)
        hashes = tuple(git(folder, "rev-list", "--reverse", "main").split())
        workspace = Workspace(folder)
        if options.prepare:
            prepare(workspace, hashes)
            return
        if options.busy:
            neighbour = subprocess.Popen(
                [sys.executable, "-c", f"import os\nwhile os.getppid() == {os.getpid()}: pass"]
            )
            stack.callback(neighbour.kill)
        log = stack.enter_context((folder / "runs.jsonl").open("a"))
        arguments = log, workspace, configured(workspace, budget=options.budget), hashes
        starts = random.Random(options.seed).choices(STARTS, k=options.bisections)
        end = time.monotonic() + options.seconds
        trials(bisect, starts, options.seconds, *arguments)
        trials(gate, range(options.diffs), end - time.monotonic(), *arguments)


if __name__ == "__main__":
    main()
