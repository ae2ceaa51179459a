"""Measure the ceilings: peak FLOP/s, and the bandwidth of each level for each access pattern."""

import platform
import signal
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from rooflab.core.digest import digest
from rooflab.core.errors import RooflabError
from rooflab.core.units import show_bytes
from rooflab.machine import sweep
from rooflab.machine.cgroup import control_groups
from rooflab.store.machine import Ceiling, Machine, Probe, Reach
from rooflab.toolchain.compilers import compile_own, system_compiler

SOURCE = Path(__file__).with_name("probe.c")
_METHOD = 3
"""Raise this when a change to the probe makes earlier ceilings incomparable."""
FLAGS = ("-O2", "-pthread", "-ffp-contract=fast", "-fno-tree-vectorize", "-falign-loops=64")

# Each ceiling is the best of its tests.
_PEAKS = {
    "": ("fma", "no_fma"),
    "_no_fma": ("no_fma",),
    "_scalar": ("scalar_fma", "scalar_no_fma"),
    **{f"_{test}": (test,) for test in ("division", "scalar_division", "chain")},
}
_OF_THE_CORE = ("fp64_add_chain", "int64_chain", "int64_issue", "int64_misprediction")
"""The in-core model needs these too."""
_PATTERNS = {
    "load": ("load", "load2"),
    "store": ("store",),
    "copy": ("copy",),
    "triad": ("triad", "rolled_triad"),
    "update": ("update",),
    "daxpy": ("daxpy", "rolled_daxpy"),
}
_STREAMING = ("streaming_store", "streaming_copy", "streaming_triad")
_MANY_STREAMS = ("load4", "update2")
_SWEPT = "load2"

_TEST_SECONDS = 0.01
_SWEEP_SECONDS = 0.005
_SECONDS = 14.0
_LEAST_ROUNDS, _MOST_ROUNDS = 2, 9
_THROTTLED = 0.01
"""If a CPU quota paused the probe for this share of its time, the figures may be too low."""

_Test = tuple[str, int]
_Rates = dict[_Test, list[float]]


def probe_key(machine: Machine) -> str:
    return digest(machine.identity, system_compiler().identity, _METHOD)


def measure_ceilings(machine: Machine, progress: Callable[[str], None] = print) -> Probe:
    """Runs many short rounds, so that a brief slowdown of the machine spoils no ceiling."""
    counts = sorted({1, *machine.groups, machine.cores})
    tests = {threads: planned_tests(machine, threads) for threads in counts}
    rates: dict[int, _Rates] = {threads: defaultdict(list) for threads in counts}
    with tempfile.TemporaryDirectory(prefix="rooflab-probe-") as folder:
        program = _build(Path(folder))
        start, throttled = time.monotonic(), control_groups().throttled_seconds()
        for number in _rounds():
            progress(f"round {number}")
            for threads in counts:
                bits, found = _run(
                    program, machine.cpus[:threads], tests[threads], machine.is_hybrid
                )
                for test, slices in found.items():
                    rates[threads][test] += slices
    throttled = control_groups().throttled_seconds() - throttled
    probe = probe_from_rates(machine, rates, bits)
    return replace(probe, was_throttled=throttled > _THROTTLED * (time.monotonic() - start))


def planned_tests(machine: Machine, threads: int) -> dict[_Test, float]:
    """The seconds for which to run each test, by its name and working set."""
    sizes = sweep.level_sizes(machine, threads)
    tests = {(_SWEPT, size): _SWEEP_SECONDS for size in sweep.sweep_sizes(machine, threads)}
    return tests | {test: _TEST_SECONDS for group in _ceilings(sizes).values() for test in group}


def probe_from_rates(machine: Machine, rates: dict[int, _Rates], vector_bits: int) -> Probe:
    """`rates` has, by thread count, the rate of each slice of each test."""
    from rooflab.machine.hardware_file import as_written

    sizes: dict[str, int] = {}
    ceilings, reaches, by_size = [], [], {}
    for threads, own in rates.items():
        levels = sweep.level_sizes(machine, threads)
        best = {}
        for name, group in _ceilings(levels).items():
            best[name] = as_written(max(max(own[test]) for test in group))
            typical = as_written(max(statistics.median(own[test]) for test in group))
            ceilings.append(Ceiling(name, threads, best[name], typical))
        loads = {size: max(own[_SWEPT, size]) for size in sweep.sweep_sizes(machine, threads)}
        held, bandwidths = sweep.read_sweep(machine, threads, loads, best)
        reaches += [Reach(level, threads, size) for level, size in held.items()]
        sizes |= {f"{level}/{threads}": size for level, size in levels.items()}
        by_size[threads] = {size: as_written(rate) for size, rate in bandwidths.items()}
    compiler = system_compiler().version
    return Probe(
        time.time(), machine, compiler, vector_bits, tuple(ceilings), tuple(reaches), sizes, by_size
    )


def _ceilings(sizes: dict[str, int]) -> dict[str, list[_Test]]:
    found = {
        precision + suffix: [(f"{precision}_{test}", 0) for test in tests]
        for precision in ("fp64", "fp32")
        for suffix, tests in _PEAKS.items()
    }
    found["int32"] = [("int32_add", 0)]
    found |= {test: [(test, 0)] for test in _OF_THE_CORE}
    for level, size in sizes.items():
        # Streaming stores pass the caches by, so they can only set the ceiling of DRAM.
        patterns = _PATTERNS | ({"streaming": _STREAMING} if level == "DRAM" else {})
        every = [*(test for tests in patterns.values() for test in tests), *_MANY_STREAMS]
        found[level] = [(test, size) for test in every]
        found |= {f"{level}_{name}": [(t, size) for t in tests] for name, tests in patterns.items()}
    return found


def _rounds() -> Iterator[int]:
    start = time.monotonic()
    for done in range(_MOST_ROUNDS):
        if done >= _LEAST_ROUNDS and (time.monotonic() - start) * (done + 1) / done > _SECONDS:
            return
        yield done + 1


def _build(folder: Path) -> Path:
    is_arm = platform.machine() == "aarch64"
    target = ["-mcpu=native"] if is_arm else ["-march=native", "-mprefer-vector-width=512"]
    try:
        compile_own([*FLAGS, *target, str(SOURCE), "-o", "probe"], folder)
    except RooflabError:
        if not is_arm:
            raise
        # A compiler older than the CPU cannot name it. NEON is part of every Armv8.
        compile_own([*FLAGS, str(SOURCE), "-o", "probe"], folder)
    return folder / "probe"


def _run(
    program: Path, cpus: tuple[int, ...], tests: dict[_Test, float], balance: bool
) -> tuple[int, _Rates]:
    """If we are killed, the probe ends at its next line of output."""
    done = subprocess.run(
        [program, ",".join(map(str, cpus)), str(max(size for _, size in tests)), str(int(balance))],
        input="".join(f"{name} {size} {seconds}\n" for (name, size), seconds in tests.items()),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        why = done.stderr.strip()
        if done.returncode == -signal.SIGKILL and (limit := control_groups().memory):
            why = (
                f"It may have reached the {show_bytes(limit)} memory limit of the container or "
                "job (its control group)."
            )
        raise RooflabError(
            f"the probe failed with status {done.returncode}. {why} "
            "To go on without it, declare the machine in hardware/, or set 'probe: false'."
        )
    bits, *lines = done.stdout.splitlines()
    rates = [[float(word) for word in line.split()] for line in lines]
    return int(bits), dict(zip(tests, rates, strict=True))
