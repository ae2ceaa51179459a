"""Counted FLOPs and simulated traffic beside their closed forms, and what counting costs.

Name some of its parts, such as `large`, to run only those.
"""

import sys
import tempfile
import time
from pathlib import Path

from rooflab import Lab

SOURCE = str(Path(__file__).with_name("counting_matmul.c"))
SQUARE = {"shape": ["n", "n"]}
MATMUL = {
    "function": "matmul",
    "parameters": {"n": 203},
    "arguments": {"n": {"type": "int64"}, "A": SQUARE, "B": SQUARE, "C": SQUARE | {"intent": "out"}},
    "flops": "2 * n**3",
    "variants": {
        "openmp": {"source": SOURCE, "extra_flags": "-fopenmp"},
        "openblas": {"source": SOURCE, "extra_flags": "-DBLAS", "libraries": ["openblas"]},
    },
}  # fmt: skip
DRAM = "min(4 * L3, (cores + 2) * 2**26)"


def counted(lab, kernel, sweep, **more):
    """The summary, and the seconds that counting it and writing its report took."""
    experiment = {"kernel": kernel, "sweep": sweep, **more}
    lab.run(experiment | {"count": False})
    start = time.perf_counter()
    summary = lab.run(experiment | {"count": True}).summary
    return summary, time.perf_counter() - start


def flops(lab):
    both = {"compiler": ["gcc", "clang"], "threads": [1, 2]}
    cases = (
        ("daxpy", "daxpy", {"variant": "openmp", "n": 100_003} | both, 0.001),
        ("stencil", "stencil", {"n": 61} | both, 0.001),
        ("matmul", MATMUL, {"variant": "openmp"} | both, 0.001),
        ("OpenBLAS", MATMUL, {"variant": "openblas", "n": 512, "threads": [1, 2]}, 0.01),
    )
    for name, kernel, sweep, allowed in cases:
        summary, _ = counted(lab, kernel, sweep)
        error = (summary.counted_flops / summary.flops - 1).abs().max(skipna=False)
        print(f"{name}: FLOPs off by at most {error:.3%} at {len(summary)} points", flush=True)
        yield error <= allowed


def streams(lab):
    for kernel, size, expected in (("daxpy", 16, 24), ("triad", 24, 32)):
        summary, seconds = counted(lab, kernel, {"variant": "serial", "n": f"{DRAM} // {size}"})
        each = summary.bytes_DRAM[0] / summary.n[0]
        print(f"{kernel}: {each:.2f} DRAM bytes an element, counted in {seconds:.0f} s", flush=True)
        yield abs(each / expected - 1) <= 0.03 and seconds < 60


def layer_condition(lab):
    """The sizes are the last two of the `stencil` experiment."""
    found = []
    planes = {"nz": "max(8, min(n, min(4 * L3, cores * 2**26) // 16 // n**2))"}
    for n in ("int(sqrt(L2 / 8 / 16))", "int(sqrt(L2 / 8 * 4))"):
        summary, seconds = counted(lab, "stencil", {"variant": "plain", "n": n}, derive=planes)
        found.append(7 * summary.bytes_L3[0] / summary.flops[0])
        print(f"stencil, n = {summary.n[0]}: {found[-1]:.1f} L3 bytes a cell, counted in {seconds:.0f} s", flush=True)  # fmt: skip
        yield seconds < 60
    yield found[0] < 28 and found[1] > 38


def blocking(lab):
    summary, _ = counted(lab, "matmul", {"variant": ["ikj", "blocked"], "n": 520})
    plain, blocked = summary.bytes_L3
    print(f"matmul: L3 serves ikj {plain / 1e6:.0f} MB, and blocked {blocked / 1e6:.0f} MB")
    yield blocked < plain / 2


def large(lab):
    summary, seconds = counted(lab, "matmul", {"variant": "naive", "n": 1100})
    error, each = summary.counted_flops[0] / summary.flops[0] - 1, summary.bytes_L3[0] / 1100**3
    print(f"naive matmul, n = 1100: FLOPs off by {error:.3%}, {each:.2f} L3 bytes an iteration, counted in {seconds:.0f} s")  # fmt: skip
    yield abs(error) < 0.001 and seconds < 60


def main():
    parts = [flops, streams, layer_condition, blocking, large]
    parts = [part for part in parts if part.__name__ in sys.argv[1:]] or parts
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(folder, probe=False, measure={"repetitions": 1})
        met = [each for part in parts for each in part(lab)]
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
