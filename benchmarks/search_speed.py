"""How long `rooflab.search` takes to choose a point, in spaces of 10^12 points.

python -m benchmarks.search_speed [--evaluations 2000]
"""

import argparse
import resource
import time

import numpy as np

import rooflab

TEN = {f"x{i}": range(1, 11) for i in range(12)}
SPACES = {
    "12 axes of 10": (TEN, None),
    "a function allows 1 in 1,000": (TEN, lambda p: hash(tuple(p.values())) % 1000 == 0),
    "an expression allows 1 in 1,000": (
        TEN,
        f"({' + '.join(f'{37 * i * i + 11} * {name}' for i, name in enumerate(TEN))}) % 1000 == 0",
    ),
    "40 axes of 2": ({f"x{i}": (1, 2) for i in range(40)}, None),
    "3 axes of 10,000": ({f"x{i}": range(1, 10_001) for i in range(3)}, None),
}
WINDOW = 20


def replay(axes, where, evaluations):
    """The CPU seconds before each evaluation, and the cost of the answer, which is at best 1."""
    rng, stamps = np.random.default_rng(0), [time.process_time()]
    target = np.log([rng.choice(values) for values in axes.values()])

    def cost(point):
        stamps.append(time.process_time())
        return 1 + np.sum((np.log(list(point.values())) - target) ** 2)

    best = rooflab.search(cost, axes, where=where, budget=evaluations)
    return np.diff(stamps), cost(best)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evaluations", type=int, default=2000)
    parser.add_argument("--only", type=int, nargs="+", default=range(len(SPACES)), help="by index")
    options = parser.parse_args()
    print(f"CPU milliseconds a point: median (largest) of the {WINDOW} points before each count.")
    for name in (list(SPACES)[index] for index in options.only):
        seconds, cost = replay(*SPACES[name], options.evaluations)
        windows = {n: 1e3 * seconds[n - WINDOW : n] for n in (200, 2000) if n <= len(seconds)}
        cells = [f"at {n}: {np.median(ms):.0f} ({ms.max():.0f})" for n, ms in windows.items()]
        print(f"{name:32} first: {1e3 * seconds[0]:.0f}", *cells, f"cost: {cost:.2f}", sep="  ")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB")


if __name__ == "__main__":
    main()
