"""Measure a GPU's ceilings, at whatever clocks it is set to."""

import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from rooflab.core.digest import digest
from rooflab.core.errors import RooflabError
from rooflab.store.gpu import Card
from rooflab.store.machine import Ceiling, Machine, Probe
from rooflab.toolchain.compilers import Compiler
from rooflab.toolchain.nvcc import architecture_option, incompatibility

SOURCE = Path(__file__).with_name("gpu_probe.cu")
_METHOD = 1
"""Raise this when a change to the probe makes earlier ceilings incomparable."""
_LEVELS = ("L1", "L2", "HBM", "host")
_FIRST_WMMA = 70
_WARP_GROUPS_FROM, _WARP_GROUPS_TO = 90, 120


def gpu_probe_key(machine: Machine, card: Card, nvcc: Compiler) -> str:
    return digest(machine.identity, card.key, nvcc.identity, _METHOD)


def probe_obstacle(card: Card, nvcc: Compiler) -> str:
    """Why this card cannot be probed. It is empty if it can."""
    too_old = (
        "the probe needs compute capability 7.0 or later" if card.architecture < _FIRST_WMMA else ""
    )
    return incompatibility(nvcc, card) or too_old


def measure_gpu_ceilings(machine: Machine, card: Card, nvcc: Compiler) -> Probe:
    with tempfile.TemporaryDirectory(prefix="rooflab-probe-") as folder:
        program = f"{folder}/probe"
        _run(*nvcc.command, "-O3", architecture_option(nvcc, card), str(SOURCE), "-o", program)
        said = _run(program)
    return Probe(time.time(), machine, nvcc.version, 0, read_ceilings(said, card), (), {})


def read_ceilings(said: str, card: Card) -> tuple[Ceiling, ...]:
    """A level's ceiling is the best of its tests."""
    rates = defaultdict(list)
    for name, rate in map(str.split, said.splitlines()):
        rates[name].append(float(rate))
    tests = {name: [name] for name in rates}
    tests |= {level: [name for name in rates if name.startswith(level)] for level in _LEVELS}
    # Hopper and its successors have faster instructions than WMMA, which is then no ceiling.
    if not _WARP_GROUPS_FROM <= card.architecture < _WARP_GROUPS_TO:
        tests["fp16_tensor"] = tests.pop("fp16_wmma")
    return tuple(
        Ceiling(
            name,
            threads=1,
            best=max(max(rates[test]) for test in group),
            typical=max(statistics.median(rates[test]) for test in group),
        )
        for name, group in tests.items()
    )


def _run(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise RooflabError(
            f"the GPU's probe failed with status {done.returncode}. {done.stderr.strip()} "
            "To go on without it, declare the GPU in hardware/, or set 'probe: false'."
        )
    return done.stdout
