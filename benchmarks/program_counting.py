"""What counting a whole program costs, and its counts beside the mini-application's closed forms."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rooflab.backends.runtime import prepare_runtime
from rooflab.backends.translator import library
from rooflab.collectors.translation import Translation
from rooflab.machine.detect import detect
from rooflab.toolchain.code_map import CodeMap

MINIAPP = Path(__file__).parents[1] / "config" / "kernels" / "miniapp"
CLOSED_FORM = re.compile(r"^(\w+) +\S+ s +(\d+) FLOPs +(\d+) bytes", re.M)


def run(command, added=()):
    """Its seconds, its peak memory in MiB, and what it printed."""
    start, env = time.perf_counter(), os.environ | {"OMP_NUM_THREADS": "1"} | dict(added)
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as child:
        output = child.stdout.read()
        usage = os.wait4(child.pid, 0)[2]
    return time.perf_counter() - start, usage.ru_maxrss / 1024, output


def measure(command, runtime, caches):
    """Prints the costs and the errors, and yields whether each meets its target."""
    plain, memory, output = run(command)
    peaks = []
    tool = Translation(lambda at: peaks.append(run(command, at.environment({}))[1]), runtime)
    start = time.perf_counter()
    executions = tool.count()
    counting = (time.perf_counter() - start) / plain
    traffic = tool.simulate(caches)
    simulating = (time.perf_counter() - start) / plain - counting
    print(f"plain run: {plain:.1f} s and {memory:.0f} MiB")
    print(f"  counting: {counting:.2f} times as long, {peaks[0] - memory:.0f} MiB more")
    print(f"  simulating: {simulating:.2f} times as long, {peaks[1] - memory:.0f} MiB more")
    yield plain < 5 or (counting < 3 and simulating < 15)

    places = CodeMap(command[0]).places(s for s in executions.counts if s[0] == command[0])
    names = {site: place.function.split()[0] for site, place in places.items()}
    by_function = traffic.by(names.get)
    for name, flops, moved in CLOSED_FORM.findall(output):
        sites = [site for site in names if names[site] == name]
        counted = sum(executions.counts[s] * executions.instructions[s].flops for s in sites)
        errors = [counted / int(flops) - 1]
        errors += [by_function.estimate(name)["DRAM"] / int(moved) - 1] if int(moved) else []
        print(f"  {name}:", *(f"{what} {e:+.2%}" for what, e in zip(("FLOPs", "DRAM bytes"), errors, strict=False)), flush=True)  # fmt: skip
        yield abs(errors[0]) < 0.01 and abs(errors[-1]) < 0.1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--n", type=int, default=3072, help="the grid must outgrow the caches")
    parser.add_argument("--steps", type=int, nargs="+", default=[5, 170])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        subprocess.run(["make", "-s", f"OUT={folder}"], cwd=MINIAPP, check=True)
        library(runtime := prepare_runtime(folder))
        caches = dict(sorted(detect().caches.items()))
        commands = ([str(folder / "miniapp"), str(options.n), str(n)] for n in options.steps)
        met = [each for command in commands for each in measure(command, runtime, caches)]
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
