"""`rooflab run` on the mini-application, beside its closed forms, its own timers and a plain run.

The grid must outgrow the last cache, or the closed forms of the DRAM bytes do not hold.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from rooflab.core.workspace import SHIPPED

CASES = {"serial": (1, 1), "openmp": (2, 1), "mpi": (1, 2)}
"""The threads and ranks of each."""
ALLOWED = {"flops": 0.01, "dram": 0.10, "share": 0.03, "cost": 20}
AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


def timed(command, folder, env):
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)  # fmt: skip
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - start, done.stdout


def own_figures(output):
    """What the program says of each loop."""
    rows = re.findall(r"(\w+) +(\S+) s +(\d+) FLOPs +(\d+) bytes", output)
    own = pd.DataFrame(rows, columns=["name", "seconds", "flops", "bytes"]).set_index("name")
    own = own.astype(float)
    return own.assign(share=own.seconds / float(re.search(r"total +(\S+) s", output)[1]))


def errors(results):
    """The program's timers are those of its first run, which is not the one that was sampled."""
    own, loops = (
        own_figures((results / "output.txt").read_text()),
        pd.read_csv(results / "loops.csv"),
    )
    found = loops.groupby(loops.loop.str.partition(":")[0]).sum(numeric_only=True).loc[own.index]
    return pd.DataFrame(
        {
            "own share": own.share,
            "sampled": found.wall_share,
            "share": found.wall_share - own.share,
            "flops": found.counted_flops / own.flops - 1,
            "dram": (found.bytes_DRAM / own.bytes - 1).where(own.bytes > 0),
        }
    )


def measure(case, folder, options):
    threads, ranks = CASES[case]
    make = ["make", f"OUT={folder}", *["MPI=1"] * (ranks > 1)]
    timed(make, SHIPPED / "config" / "kernels" / "miniapp", os.environ)
    command = ["mpirun", "-n", str(ranks)] * (ranks > 1)
    command += ["./miniapp", str(options.n), str(options.steps)]
    env = os.environ | AS_ROOT | {"OMP_NUM_THREADS": str(threads)}
    plain, _ = timed(command, folder, env)
    run = [sys.executable, "-m", "rooflab", "run", *(["--hardware", options.hardware] if options.hardware else [])]  # fmt: skip
    whole, _ = timed([*run, "--", *command], folder, env)
    table = errors(folder / "rooflab-results")
    print(f"\n{case}: a plain run takes {plain:.1f} s, and rooflab run {whole:.0f} s, which is {whole / plain:.1f} times as long.")  # fmt: skip
    print(table.to_string(float_format="{:+.2%}".format, na_rep="", index_names=False), flush=True)
    worst = table.abs().max()
    # The fixed costs of starting and of drawing weigh too much on a shorter run.
    is_quick = plain < 10 or whole < ALLOWED["cost"] * plain
    return is_quick and all(worst[name] <= ALLOWED[name] for name in ("flops", "dram", "share"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--n", type=int, default=3072)
    parser.add_argument("--steps", type=int, default=200, help="10 gives a short version")
    parser.add_argument("--hardware", help="without it, the first case may include the probe")
    options, met = parser.parse_args(), []
    for case in options.cases:
        with tempfile.TemporaryDirectory() as folder:
            met.append(measure(case, Path(folder), options))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
