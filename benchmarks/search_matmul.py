"""Search the packed matmul's space for a given time, and then time the winner against OpenBLAS.

The second run is a plain sweep in a workspace of its own, so it shares no timing with the search.

    python -m benchmarks.search_matmul [--budget "5 min"] [--keep FOLDER]
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import yaml

from rooflab import Lab
from rooflab.core.workspace import SHIPPED
from rooflab.report.winner_words import winner_lines


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", default="5 min")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--n", type=int, default=1024)
    parser.add_argument("--repetitions", type=int, default=30, help="of the second run")
    parser.add_argument("--keep", type=Path, help="a folder for the search, which can then go on")
    options = parser.parse_args()
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # They would hold NumPy back.
        os.environ.pop(name, None)
    experiment = yaml.safe_load((SHIPPED / "config/experiments/tune-matmul.yaml").read_text())
    experiment["sweep"]["n"] = options.n
    experiment["search"] = {"budget": options.budget, "seed": options.seed}
    with tempfile.TemporaryDirectory() as folder:
        started = time.monotonic()
        run = Lab(options.keep or Path(folder, "search"), probe=False).run(experiment, name="tune-matmul")  # fmt: skip
        print(*winner_lines(run._results.headline), sep="\n")
        print(f"The search took {time.monotonic() - started:.0f} s in all.", flush=True)

        (winner,) = run.table("best").to_dict("records")
        tuned = {axis: winner[axis] for axis in experiment["sweep"]}
        confirmation = {
            "kernel": experiment["kernel"],
            "sweep": [tuned, {"n": options.n}],
            "baseline": {"variant": "numpy"},
            "measure": {"repetitions": options.repetitions},
        }
        summary = Lab(Path(folder, "confirmation"), probe=False).run(confirmation).summary
    print("The winner, the default configuration and OpenBLAS, on one thread:")
    columns = [*tuned, "status", "gflops", "speedup", "speedup_lo", "speedup_hi", "verdict"]
    print(summary[columns].round(3).to_string(index=False))


if __name__ == "__main__":
    main()
