"""`rooflab.search` beside Kernel Tuner's strategies and Optuna's default, on replayed GPU spaces.

The peers are no dependency: install them anywhere, and name that Python with --peer.

    python -m venv /tmp/peer && /tmp/peer/bin/pip install kernel_tuner scikit-optimize optuna
    python -m benchmarks.search FOLDER --results replays.jsonl --peer /tmp/peer/bin/python

FOLDER holds the spaces, as `search_spaces.py` describes them. Each result is added to the file, so a
run that is stopped goes on. After a change to the optimiser, delete the lines of rooflab from it.
"""

import argparse
import json
import subprocess
from contextlib import suppress
from itertools import product
from pathlib import Path

import pandas as pd

import rooflab
from benchmarks.search_spaces import CONDITIONS, recorded_spaces

HELD_OUT = ("convolution-w6600", "gemm-titan")
"""No choice in the optimiser was made by looking at these."""
COLUMNS = ["tuner", "space", "budget", "noise", "seed", "share", "tried"]


def replays(space, seed):
    """A larger budget extends a smaller one, so one search serves all budgets of a noise."""
    for noise, most in dict(sorted((noise, n) for n, noise in CONDITIONS)).items():
        observed, asked = space.observed(seed, noise), []

        def cost(point, observed=observed, asked=asked, noise=noise):
            asked.append(tuple(point.values()))
            if not noise and space.share(asked[-1]) == 1:
                raise StopIteration  # Nothing can change the answer now.
            return observed[asked[-1]]

        with suppress(StopIteration):
            rooflab.search(cost, space.axes, where=lambda p: tuple(p.values()) in space.times, budget=most, seed=seed)  # fmt: skip
        for budget in (n for n, own in CONDITIONS if own == noise):
            chosen = min(filter(observed.get, asked[:budget]), key=observed.get)
            yield (
                "rooflab",
                space.name,
                budget,
                noise,
                seed,
                space.share(chosen),
                len(asked[:budget]),
            )


def rows_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def show(frame):
    """Every space weighs the same, and a peer's seed counts only if it has run on all spaces."""
    runs = frame.groupby(["tuner", "seed"]).share.transform("size")
    frame = frame[runs == frame.space.nunique() * len(CONDITIONS)]
    usual = frame[(frame.budget == 100) & (frame.noise == 0)]
    table = frame.pivot_table("share", "tuner", ["budget", "noise"])[list(CONDITIONS)]
    table.columns = [f"{n}" + f", {noise:.0%} noise" * bool(noise) for n, noise in CONDITIONS]
    table["100, held out"] = usual[usual.space.isin(HELD_OUT)].groupby("tuner").share.mean()
    table["100, others"] = usual[~usual.space.isin(HELD_OUT)].groupby("tuner").share.mean()
    by_seed = usual.groupby(["tuner", "seed"]).share.mean().groupby("tuner")
    table = table.assign(error=by_seed.sem(), seeds=by_seed.size()).sort_values("100")[::-1]
    print("The optimum's time over the chosen point's, by evaluations. `error` is the standard error at 100.")  # fmt: skip
    print(table.round(3).to_string(), end="\n\n")
    print(usual.pivot_table("share", "space", "tuner")[table.index[:4]].round(3).to_string())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--results", type=Path, default="replays.jsonl")
    parser.add_argument("--peer", help="a Python that has kernel_tuner and optuna")
    parser.add_argument("--tuners", nargs="+", default=[], help="only these peers")
    options = parser.parse_args()
    if options.peer:
        job = [options.folder, options.results, str(options.seeds), *options.tuners]
        subprocess.run([options.peer, "-m", "benchmarks.search_peers", *job], check=True)
    options.results.touch()
    known = {(row[0], row[1], row[4]) for row in rows_of(options.results)}
    for seed, space in product(range(options.seeds), recorded_spaces(options.folder)):
        if ("rooflab", space.name, seed) not in known:
            lines = [json.dumps(row) + "\n" for row in replays(space, seed)]
            with options.results.open("a") as file:
                file.writelines(lines)
    show(pd.DataFrame(rows_of(options.results), columns=COLUMNS))


if __name__ == "__main__":
    main()
