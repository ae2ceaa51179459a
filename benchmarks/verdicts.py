"""False and missed verdicts on this machine, with the default stopping rule.

Each size gives one comparison of identical kernels, and one with a kernel that does 10% more.
Last, the whole is timed again, to show how far separate runs drift apart.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from rooflab import Lab
from rooflab.analysis.finished_folder import read_folder
from rooflab.analysis.regression import compare_runs
from rooflab.engine.comparison import DRIFT

HERE = Path(__file__).parent


def experiment(source, sizes):
    passes = {"base": 20, "twin": 20, "slowed": 22}
    kernel = {
        "function": "passes",
        "parameters": {"n": 1},
        "arguments": {
            "n": {"type": "int64"},
            "x": {"shape": ["n"]},
            "y": {"shape": ["n"], "intent": "out"},
        },
        "variants": {
            name: {"source": source, "tunables": {"PASSES": n}} for name, n in passes.items()
        },
    }
    # PASSES is a tunable that the baseline has too, so it is named with it.
    return {"kernel": kernel, "sweep": {"n": sizes}, "baseline": {"variant": "base", "PASSES": 20}}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--comparisons", type=int, default=200)
    parser.add_argument("--again", type=int, default=30, help="sizes to time a second time")
    options = parser.parse_args()
    sizes = np.geomspace(500, 50_000, options.comparisons).round().astype(int).tolist()
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(folder, probe=False)
        summary = lab.run(experiment(HERE / "passes.c", sizes), "e").summary
        for variant in ("twin", "slowed"):
            rows = summary[summary.variant == variant]
            print(
                f"{variant}: {rows.verdict.value_counts().to_dict()}, median speed-up {rows.speedup.median():.3f}"
            )
        arm = (summary.time_hi_s - summary.time_lo_s) / 2 / summary.time_s
        print(f"median: {summary.repetitions.median():.0f} repetitions, ±{arm.median():.1%}")

        first = read_folder(lab.path / "results/e")
        some = sizes[:: max(1, len(sizes) // options.again)]
        lab.run(experiment(HERE / "passes.c", some), "e", fresh=True)
        second = read_folder(lab.path / "results/e")
    for drift in (0, DRIFT):
        changes = compare_runs(first, second, drift).points.comparison
        false = sum(change.verdict in ("faster", "slower") for change in changes)
        print(
            f"separate runs, allowing {drift:.0%} drift: {false} of {len(changes)} called different"
        )
    apart = np.abs(np.log([change.speedup.value for change in changes]))
    print(
        f"they differed by {np.expm1(np.median(apart)):.1%} (median), {np.expm1(apart.max()):.1%} (most)"
    )


if __name__ == "__main__":
    main()
