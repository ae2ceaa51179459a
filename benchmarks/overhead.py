"""What a point costs, beside Kernel Tuner, and how a sweep's cost grows.

Kernel Tuner is no dependency: install it anywhere, and name that Python with --peer.

    python -m venv /tmp/peer && /tmp/peer/bin/pip install kernel_tuner
    python -m benchmarks.overhead --peer /tmp/peer/bin/python
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from rooflab import Lab

FEW, MANY = 10, 110


def experiment(points):
    sweep = {"n": {"from": 1, "to": points}, "variant": "serial"}
    # The peer counts nothing, so neither do we.
    return {"kernel": "add", "sweep": sweep, "measure": {"repetitions": 7}, "count": False}


def require_ok(run, points):
    if list(run.summary.status) != ["ok"] * points:
        sys.exit(f"The sweep of {points} points failed.")


def our_point(folder):
    """Seconds for one more point: checked, timed, stored and reported."""
    lab, took = Lab(folder, probe=False), {}
    for points in (1, FEW, MANY):
        start = time.perf_counter()
        run = lab.run(experiment(points), name="add", fresh=True)
        took[points] = time.perf_counter() - start
        require_ok(run, points)
    return (took[MANY] - took[FEW]) / (MANY - FEW)


def peer_point(python, folder):
    command = [python, Path(__file__).with_name("kernel_tuner_peer.py"), str(FEW), str(MANY)]
    said = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    few, many = json.loads(said.splitlines()[-1])
    return (many - few) / (MANY - FEW)


def whole_run(points):
    """Seconds, and the peak memory of the largest process, from `snakemake` to the page."""
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(folder)
        config = {"probe": False, "hardware": "crackle1", "experiments": ["e"]}
        (lab.path / "config/config.yaml").write_text(yaml.safe_dump(config))
        (lab.path / "config/experiments/e.yaml").write_text(yaml.safe_dump(experiment(points)))
        command = [sys.executable, "-m", "snakemake", "--cores", "8"]
        start = time.perf_counter()
        run = subprocess.Popen(
            command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(run.pid, 0)
        took = time.perf_counter() - start
        if status:
            sys.exit(f"Snakemake failed on the sweep of {points} points.")
        require_ok(lab.load("e"), points)
    return took, usage.ru_maxrss * 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", help="a Python that has kernel_tuner")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", action="store_true", help="run sweeps of 500 and 5,000 points")
    options = parser.parse_args()
    points, peers = [], []
    for _ in range(options.rounds):
        with tempfile.TemporaryDirectory() as folder:
            points.append(our_point(folder))
            peers += [peer_point(options.peer, folder)] if options.peer else []
    if points:
        print(f"One more point: {1e3 * statistics.median(points):.0f} ms")
    if peers:
        ratios = ", ".join(
            f"{ours / theirs:.2f}" for ours, theirs in zip(points, peers, strict=True)
        )
        print(
            f"Kernel Tuner: {1e3 * statistics.median(peers):.0f} ms; ours over theirs, by round: {ratios}"
        )
    if options.scale:
        (small, _), (large, memory) = whole_run(500), whole_run(5000)
        print(
            f"500 points: {small:.0f} s; 5,000: {large:.0f} s ({large / small:.1f}×), {memory / 1e6:.0f} MB"
        )


if __name__ == "__main__":
    main()
