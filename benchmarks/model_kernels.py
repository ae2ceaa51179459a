"""For models.py: three shipped kernels are timed in cache only, and predicted at DRAM size.

Each is an ordinary experiment with `verify`. The point that verifies is not counted.
"""

from rooflab import Lab

# The kernel, its variants, the sizes whose working sets fit a quarter of a 32 MiB L3, and the size
# to predict, whose working set is 78 MB or more.
KERNELS = (
    ("matmul", ["ikj", "blocked", "packed"], [72, 120, 200, 340, 560], 1800),
    ("stencil", ["plain", "blocked"], [20, 28, 40, 56, 80], 250),
    ("triad", ["serial"], [1024, 4096, 16384, 65536, 262144], 2**24),
)


def experiments():
    for kernel, variants, sizes, target in KERNELS:
        yield {
            "kernel": kernel,
            "sweep": {"variant": variants, "n": sizes},
            "count": {"where": f"n < {target}"},
            "measure": {"repetitions": 3},
            "model": {"predict": [{"n": target}], "verify": True},
        }


def past_the_cache(folder):
    """Yields the kernel, its variant, the measurements, the target, and the row of its prediction."""
    lab = Lab(folder)
    for experiment in experiments():
        run = lab.run(experiment, name=experiment["kernel"])
        for row in run.table("predictions").itertuples():
            samples = run.samples[run.samples.n != row.n]
            own = (
                samples[samples.variant == row.region] if samples.variant.nunique() > 1 else samples
            )
            known = {(float(n),): list(times) for n, times in own.groupby("n").time_s}
            yield f"{experiment['kernel']} {row.region}", known, (float(row.n),), row
