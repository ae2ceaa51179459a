"""How long the page of a 20,000-point sweep takes to make and to open, and how large it is.

The run is made up. The three steps that turn it into a page are the real commands.
"""

import itertools
import math
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.browser import chromium, visit
from rooflab.core.workspace import SHIPPED, Workspace
from rooflab.spec.hardware import load_hardware
from rooflab.spec.layout import Work
from rooflab.store.store import Store
from tests.support import outcome, run_of

VARIANTS = {"blocked": 0.2, "unrolled": 0.35, "packed": 0.8, "recursive": 0.5}
SWEEP = {
    "variant": list(VARIANTS),
    "precision": ["fp64", "fp32"],
    "threads": [1, 4],
    "n": list(range(40, 2001, 40)),
    "TILE": [8, 16, 32, 64, 128],
    "UNROLL": [1, 2, 4, 8, 16],
}


def made_up_run():
    """Matrix products whose speed peaks at some tile and unrolling, with 2% of noise."""
    noise, outcomes = random.Random(1), []
    for variant, precision, threads, n, tile, unroll in itertools.product(*SWEEP.values()):
        matrix = n * n * (8 if precision == "fp64" else 4)
        work = Work(2 * n**3, None, 3 * matrix, 3 * matrix, 2 * matrix, matrix, 0)
        detuning = 1 + math.log2(tile / 32) ** 2 / 5 + math.log2(unroll / 4) ** 2 / 9
        peak = threads * (20e9 if precision == "fp64" else 40e9)
        seconds = work.flops * detuning * (1 + 100 / n) / (peak * VARIANTS[variant])
        outcomes.append(
            outcome(
                variant,
                [seconds * noise.lognormvariate(0, 0.02) for _ in range(10)],
                baseline=len(outcomes) % (math.prod(map(len, SWEEP.values())) // len(VARIANTS)),
                work=work,
                precision=precision,
                threads=threads,
                parameters={"n": n},
                tunables={"TILE": tile, "UNROLL": unroll},
            )
        )
    here, *others = (
        load_hardware(SHIPPED / "hardware" / f"{name}.yaml")
        for name in ("crackle1", "epyc-7763", "a100-sxm-80gb")
    )
    return replace(run_of(*outcomes, declared=here), project=tuple(others))


def main(folder):
    run = made_up_run()
    Store(Workspace(folder).store).add_run(run)
    seconds, page = 0.0, folder / "results" / run.name / "report.html"
    for step in ("aggregate", "draw", "report"):
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "rooflab", step, run.name], cwd=folder, check=True)
        seconds += (own := time.perf_counter() - start)
        print(f"{step}: {own:.1f} s")
    print(f"{len(run.outcomes)} points: made in {seconds:.1f} s (target: under 30)")
    print(f"size: {page.stat().st_size / 1e6:.2f} MB (target: under 5)")
    with chromium() as browser:
        start = time.perf_counter()
        with visit(browser, page) as seen:
            seen.page.screenshot()  # It waits until the page is drawn.
            print(f"opened in {time.perf_counter() - start:.2f} s (target: under 3)")
            print(
                f"console messages: {len(seen.errors)}, requests: {len(seen.requests)} (target: 0)"
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else temporary))
