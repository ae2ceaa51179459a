"""For overhead.py: prints the seconds that Kernel Tuner takes for each number of points given."""

import json
import sys
import time
from pathlib import Path

import numpy as np
from kernel_tuner import tune_kernel

SOURCE = Path(__file__).with_name("kernel_tuner_add.c").read_text()


def seconds_for(points):
    a, b = np.random.default_rng(0).uniform(-1, 1, (2, 100))
    start = time.perf_counter()
    results, _ = tune_kernel(
        "add",
        SOURCE,
        100,
        [np.zeros(100), a, b, np.int32(100)],
        {"UNUSED": list(range(points))},
        answer=[a + b, None, None, None],
        lang="C",
        compiler="gcc",
        compiler_options=["-O3", "-march=native"],
        iterations=7,
        quiet=True,
    )
    assert len(results) == points
    return time.perf_counter() - start


seconds_for(2)
print(json.dumps([seconds_for(int(points)) for points in sys.argv[1:]]))
