"""How often planted slowdowns are caught, and equal kernels are called different, on this machine.

Each trial times two binaries afresh, with their pilots and the stopping rule, as a run does. The
peers then get the mean time that those trials took. They need the Debian packages libbenchmark-dev,
libbenchmark-tools and hyperfine.

    python -m benchmarks.verdicts --trials 100 --peer-trials 20
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import yaml
from scipy.stats import binomtest

from benchmarks.verdict_peers import CASES, Peers
from rooflab import Lab
from rooflab.core.workspace import Workspace
from rooflab.engine.comparison import DIFFERENT
from rooflab.engine.evaluator import Evaluator
from rooflab.engine.plan import Plan
from rooflab.engine.strategy import Batch
from rooflab.pipeline import steps
from rooflab.pipeline.handover import handed_over


class Kernel(NamedTuple):
    size: int
    outputs: int
    threads: int


KERNELS = {
    "compute": Kernel(1024, 1024, 1),
    "memory": Kernel(2**23, 1, 1),
    "threads": Kernel(2048, 2048, 2),
}
VARIANTS = {
    "base": {"EXTRA": 0, "MARK": 0},
    "twin": {"EXTRA": 0, "MARK": 1},
    "plus1": {"EXTRA": 1, "MARK": 0},
    "plus3": {"EXTRA": 3, "MARK": 0},
}
# The variant, and the threshold. Equal kernels are tried at the one that is harder for them.
QUESTIONS = {"1%": ("plus1", 0.005), "3%": ("plus3", 0.02), "equal": ("twin", 0.005)}
NEIGHBOUR = "a = bytearray(1 << 26)\nwhile True: bytes(a); sum(range(500_000))"
"""It is not pinned, and it both copies memory and computes."""


def experiment(name):
    size, outputs, threads = KERNELS[name]
    source = {"source": str(CASES / "kernels.c"), "extra_flags": "-fopenmp"}
    kernel = {
        "function": name,
        "parameters": {"n": size},
        "arguments": {
            "n": {"type": "int64"},
            "x": {"shape": ["n"]},
            "y": {"shape": [outputs], "intent": "out"},
        },
        "variants": {variant: source | {"tunables": own} for variant, own in VARIANTS.items()},
    }
    return {"kernel": kernel, "sweep": {"threads": threads}}


def plan_of(folder, name):
    workspace = Workspace(Lab(folder).path)
    config = {"probe": False, "experiments": list(KERNELS)}
    (folder / "config/config.yaml").write_text(yaml.safe_dump(config))
    for each in KERNELS:
        text = yaml.safe_dump(experiment(each), sort_keys=False)
        (folder / f"config/experiments/{each}.yaml").write_text(text)
    steps.plan(workspace, name, frozen=False)
    return workspace, handed_over(workspace, name, "plan", Plan)


@contextmanager
def busy_neighbour():
    with subprocess.Popen([sys.executable, "-c", NEIGHBOUR]) as neighbour:
        try:
            yield
        finally:
            neighbour.kill()


def report(label, variant, count, trial):
    """Prints the rate with its 95% interval, and returns the mean seconds of a trial."""
    start = time.perf_counter()
    verdicts = Counter(trial() for _ in range(count))
    seconds = (time.perf_counter() - start) / count
    hits = sum(verdicts[each] for each in (DIFFERENT if variant == "twin" else ["slower"]))
    low, high = binomtest(hits, count).proportion_ci(method="wilson")
    rate = f"{hits:3} of {count:3} ({low:4.0%} to {high:4.0%})"
    print(f"{label:40} {rate} {seconds:5.2f} s  {dict(verdicts)}", flush=True)
    return seconds


def measure(folder, name, question, label, options, peers):
    variant, threshold = QUESTIONS[question]
    workspace, plan = plan_of(folder, name)
    plan = replace(plan, policy=replace(plan.policy, threshold=threshold))
    base, other = (point for point in plan.points if point.variant in ("base", variant))
    with Evaluator(workspace, plan) as evaluator:
        evaluator.check([base, other])

        def trial():
            found = evaluator.run(Batch([base, other], race=str(time.time())))[other]
            if found.failed or found.timing.program:
                sys.exit(f"{label}: the two were not timed against each other. {found.check}")
            return found.comparison.verdict

        count = options.equal if variant == "twin" and options.equal else options.trials
        seconds = report(f"{label} rooflab", variant, count, trial)
    for tool in (peers.google, peers.hyperfine) if peers else ():
        peer_trial = partial(tool, variant, threshold, seconds)
        report(f"{label} {tool.__name__}", variant, options.peer_trials, peer_trial)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--equal", type=int, help="trials of equal kernels, if not --trials")
    parser.add_argument("--peer-trials", type=int, default=0)
    parser.add_argument("--kernels", nargs="+", choices=KERNELS, default=KERNELS)
    parser.add_argument("--questions", nargs="+", choices=QUESTIONS, default=QUESTIONS)
    parser.add_argument("--loads", nargs="+", choices=("idle", "busy"), default=("idle", "busy"))
    parser.add_argument("--folder", type=Path, help="keeps the builds and every trial's batches")
    parser.add_argument("--tools", default="/usr/share/benchmark", help="where compare.py is")
    options = parser.parse_args()
    print(f"{'':40} called slower (or, if equal, different), and the time of a trial")
    with nullcontext(options.folder) if options.folder else tempfile.TemporaryDirectory() as place:
        (folder := Path(place).absolute()).mkdir(exist_ok=True)
        for name in options.kernels:
            plan_of(folder, name)
            peers = None
            if options.peer_trials:
                peers = Peers(folder, name, KERNELS[name], VARIANTS, options.tools)
            for load in options.loads:
                with busy_neighbour() if load == "busy" else nullcontext():
                    for question in options.questions:
                        label = f"{name:8} {load:5} {question:6}"
                        measure(folder, name, question, label, options, peers)


if __name__ == "__main__":
    main()
