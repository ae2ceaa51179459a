"""For verdicts.py: the same comparisons by Google Benchmark's compare.py and by hyperfine.

Both get rooflab's rule: a difference must be significant at 1% and beyond the threshold. compare.py
has its own U test. hyperfine has no test, so the same one is applied to the times that it exports.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from scipy.stats import mannwhitneyu

CASES = Path(__file__).with_name("verdict_cases")
REPETITIONS = 12
"""compare.py asks for at least 9."""


def verdict(p_value, slowdown, threshold):
    if p_value >= 0.01 or max(slowdown, 1 / slowdown) <= 1 + threshold:
        return "none"
    return "slower" if slowdown > 1 else "faster"


class Peers:
    def __init__(self, folder, name, kernel, variants, tools):
        """`tools` is the folder of compare.py."""
        sys.path.append(tools)
        self._folder, self._name, self._calls = folder, name, {}
        self._cpus = sorted(os.sched_getaffinity(0))[: kernel.threads]
        sizes = [f"-DKERNEL={name}", f"-DSIZE={kernel.size}", f"-DOUTPUTS={kernel.outputs}"]
        for tool, flags in (("google", ["-DGOOGLE"]), ("plain", [])):
            self._make(f"{name}-{tool}.o", "c++", "-c", *sizes, *flags, CASES / "peers.cpp")
        for variant, tunables in variants.items():
            defines = [f"-D{key}={value}" for key, value in tunables.items()]
            self._make(f"{variant}.o", "cc", "-c", *defines, CASES / "kernels.c")
            for tool, libraries in (("google", ["-lbenchmark"]), ("plain", [])):
                objects = f"{name}-{tool}.o", f"{variant}.o"
                self._make(f"{name}-{tool}-{variant}", "c++", *objects, *libraries)

    def _make(self, output, *command):
        flags = ("-O3", "-march=native", "-fopenmp", "-falign-functions=64")
        if not (self._folder / output).exists():
            subprocess.run([*command, *flags, "-o", output], cwd=self._folder, check=True)

    def _run(self, *command):
        threads = {"OMP_NUM_THREADS": str(len(self._cpus)), "OMP_PROC_BIND": "close"}
        pinned = ["taskset", "-c", ",".join(map(str, self._cpus)), *map(str, command)]
        done = subprocess.run(
            pinned, cwd=self._folder, env=os.environ | threads, capture_output=True, check=True
        )
        return done.stdout

    def google(self, variant, threshold, seconds):
        from gbench.report import get_difference_report

        # It aims at 1.4 times its least time, after shorter runs that find the number of calls.
        least = seconds / 2 / (REPETITIONS + 1) / 1.4
        options = (f"--benchmark_repetitions={REPETITIONS}", f"--benchmark_min_time={least}")
        runs = [
            json.loads(self._run(f"./{self._name}-google-{v}", *options, "--benchmark_format=json"))
            for v in ("base", variant)
        ]
        report = {row["name"]: row for row in get_difference_report(*runs, utest=True)}
        slowdown = 1 + report["kernel/real_time_median"]["measurements"][0]["time"]
        return verdict(report["kernel/real_time"]["utest"]["time_pvalue"], slowdown, threshold)

    def _calls_in(self, seconds):
        """How many calls make a run of about that long, under the present load."""
        calls = 1
        while seconds not in self._calls:
            start = time.perf_counter()
            self._run(f"./{self._name}-plain-base", calls)
            if (took := time.perf_counter() - start) > seconds / 2:
                self._calls[seconds] = max(round(calls * seconds / took), 1)
            calls *= 2
        return self._calls[seconds]

    def hyperfine(self, variant, threshold, seconds):
        calls = self._calls_in(seconds / 2 / REPETITIONS)
        commands = [f"./{self._name}-plain-{v} {calls}" for v in ("base", variant)]
        self._run("hyperfine", "-N", "--runs", REPETITIONS, "--export-json", "h.json", *commands)
        old, new = (
            r["times"] for r in json.loads((self._folder / "h.json").read_text())["results"]
        )
        return verdict(mannwhitneyu(old, new).pvalue, median(new) / median(old), threshold)
