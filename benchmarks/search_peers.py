"""For search.py: replays Kernel Tuner's strategies and Optuna's default, all with their defaults.

    PYTHON -m benchmarks.search_peers FOLDER RESULTS.jsonl SEEDS [TUNER...]

Each result is appended to the file, and what the file already has is not run again. Only distinct,
allowed points count against a peer's budget. Its answer is the point with the lowest time seen.
"""

import contextlib
import io
import json
import random
import sys
import warnings
from pathlib import Path

import numpy as np
import optuna
from kernel_tuner import util
from kernel_tuner.interface import Options, strategy_map
from kernel_tuner.runners.simulation import SimulationRunner
from kernel_tuner.searchspace import Searchspace

from benchmarks.search_spaces import CONDITIONS, recorded_spaces

# The others are exhaustive, or are for several objectives.
TUNERS = [*(n for n in strategy_map if n not in ("brute_force", "nsga2", "nsga3")), "optuna"]
IGNORE_THE_BUDGET = ("optuna", "bayes_opt")
"""Their first 50 points are the same under any budget, so one run serves all budgets."""
FREE_CALLS = 20
"""A peer that keeps asking for known points is stopped after this many calls for each of its budget."""
OPTUNA_FREE_CALLS = 3


class Cache(dict):
    """Kernel Tuner's cache of results, which notes the order in which they are asked for."""

    def __init__(self, space, observed, most_calls):
        self.space, self.observed, self.asked, self.calls_left = space, observed, {}, most_calls

    def __contains__(self, key):
        return tuple(map(int, key.split(","))) in self.observed

    def __getitem__(self, key):
        self.calls_left -= 1
        if self.calls_left < 0:
            raise util.StopCriterionReached("it asks only for known points")
        point = tuple(map(int, key.split(",")))
        time = self.asked[point] = self.observed[point]
        result = dict(zip(self.space.axes, point, strict=True))
        return result | ({"time": time} if time else {"__error__": util.RuntimeFailedConfig()})


def kernel_tuner_space(space):
    def allowed(*values):
        return values in space.times

    from constraint import FunctionConstraint

    return Searchspace(space.axes, [FunctionConstraint(allowed)], 10**9, block_size_names=[])


def kernel_tuner_run(name, space, searchspace, observed, budget, seed):
    random.seed(seed)
    np.random.seed(seed)
    options = Options(
        tune_params=space.axes,
        restrictions=searchspace._modified_restrictions,
        restrictions_unmodified=[lambda *values: values in space.times],
        strategy_options=Options(max_fevals=budget),
        max_fevals=budget,
        budget=util.TuningBudget(None, budget),
        cache=(cache := Cache(space, observed, FREE_CALLS * budget)),
        objective=["time"],
        objective_higher_is_better=[False],
        metrics=None,
        verbose=False,
        seed=seed,
    )
    runner = SimulationRunner(None, Options(kernel_name=space.name), Options(quiet=True), 1, None)
    with contextlib.suppress(util.StopCriterionReached), contextlib.redirect_stdout(io.StringIO()):
        strategy_map[name].tune(searchspace, runner, options)
    return cache.asked


def optuna_run(space, observed, budget, seed):
    study, asked = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed)), {}
    for _ in range(OPTUNA_FREE_CALLS * budget):
        trial = study.ask()
        point = tuple(v[trial.suggest_int(n, 0, len(v) - 1)] for n, v in space.axes.items())
        if point in observed:
            asked[point] = observed[point]
        study.tell(trial, observed.get(point) or float("inf"))
        if len(asked) == budget:
            break
    return asked


def main(folder, path, seeds, tuners):
    path.touch()
    done = {tuple(json.loads(line)[:5]) for line in path.read_text().splitlines()}
    spaces = [(space, kernel_tuner_space(space)) for space in recorded_spaces(folder)]
    for seed in range(seeds):
        for space, searchspace in spaces:
            seen = {noise: space.observed(seed, noise) for _, noise in CONDITIONS}
            for name in tuners:
                runs = {}
                for budget, noise in sorted(CONDITIONS, reverse=True):
                    if (key := (name, space.name, budget, noise, seed)) in done:
                        continue
                    if name not in IGNORE_THE_BUDGET or noise not in runs:
                        job = seen[noise], budget, seed
                        runs[noise] = (
                            optuna_run(space, *job)
                            if name == "optuna"
                            else kernel_tuner_run(name, space, searchspace, *job)
                        )
                    tried = dict(list(runs[noise].items())[:budget])
                    chosen = min(tried, key=lambda p: tried[p] or np.inf, default=None)
                    with path.open("a") as file:
                        share = space.share(chosen) if chosen else 0
                        print(json.dumps([*key, share, len(tried)]), file=file)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4:] or TUNERS)
