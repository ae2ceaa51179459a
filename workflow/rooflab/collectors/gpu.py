"""Count one call of a CUDA variant with Nsight Compute."""

import shutil
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rooflab.backends import process
from rooflab.backends.runner import Runner
from rooflab.backends.scratch import Scratch
from rooflab.collectors.base import Collector, Inspection
from rooflab.collectors.subject import PATIENCE, Subject
from rooflab.core.errors import PointFailure, RooflabError, shorten
from rooflab.importers.base import Entry
from rooflab.importers.counters import UNWEIGHED, counts_of
from rooflab.machine.card import find_card
from rooflab.spec.objects import Variant
from rooflab.store.counts import Counts
from rooflab.store.machine import Machine

_METHOD = 3
"""Raise this when a change to the metrics or their formulas could change a stored record."""
_TENSOR_PATHS = r"regex:^sm__ops_path_tensor_src_(fp16|bf16|tf32|fp64|fp8)(_dst_fp(16|32))?\.sum$"
_OPTIONS = (
    *("--config-file", "off", "--target-processes", "application-only"),
    *("--profile-from-start", "off"),  # device.c starts it for one call.
    *("--clock-control", "none"),  # By default, it locks the clocks.
    *("--replay-mode", "application"),  # Each pass then finds the caches as a timed call does.
    *("--csv", "--page", "raw", "--print-units", "base", "--print-kernel-base", "function"),
)
_UNWEIGHED = (
    "The kernel uses tensor cores, and this version of ncu cannot count their FLOPs on this GPU."
)
_REFUSED = (
    "Reading this GPU's counters is not permitted. An administrator can allow it: see "
    "developer.nvidia.com/ERR_NVGPUCTRPERM."
)


class NsightCounter(Collector):
    gives = Counts
    needs_machine = True

    def obstacle(self, variant: Variant, machine: Machine) -> str | None:
        return None if variant.is_cuda else "Nsight Compute counts .cu variants only."

    def identify(self) -> object:
        return _METHOD

    def collect_alone(self, inspection: Inspection) -> Counts:
        return _count_on_device(inspection.runner, inspection.subject)


def _count_on_device(runner: Runner, subject: Subject) -> Counts:
    """Raises `PointFailure`. The point then has no counts, but keeps its time."""
    # From Ampere on, the compiler loads constants with a half-precision FMA, which is no work.
    has_halves = any(slot.type in ("fp16", "bf16") for slot in subject.data.layout)
    from rooflab.importers import nsight_compute as nsight  # It imports pandas.

    halves = nsight.NSIGHT.flops["fp16"][0].needed
    metrics = [name for name in nsight.METRICS if has_halves or name not in halves]
    if (card := find_card()) and card.architecture in nsight.WITH_TENSOR_MOVES:
        metrics.append(nsight.TENSOR_MOVES)
    kernels = _profile(runner, subject, metrics)
    if _UNWEIGHED in _added_up(kernels, has_halves, subject.point.cache).notes:
        # Asked for only now, since older versions refuse these names.
        with suppress(PointFailure):
            kernels = _profile(runner, subject, [*metrics, _TENSOR_PATHS])
    return _added_up(kernels, has_halves, subject.point.cache)


def _profile(runner: Runner, subject: Subject, metrics: list[str]) -> tuple[Entry, ...]:
    if not (ncu := shutil.which("ncu")):
        raise PointFailure("skipped", "Counting on a GPU needs Nsight Compute. Put ncu on PATH.")
    limits = replace(runner.limits, seconds=PATIENCE * runner.limits.seconds)
    cache = subject.point.cache
    env = {**runner.env, "ROOFLAB_PROFILED": "1", "LC_ALL": "C"}
    with tempfile.TemporaryDirectory(prefix="rooflab-count-") as folder, Scratch() as output:
        (log := Path(folder, "ncu.csv")).touch()
        command = (
            *(ncu, *_OPTIONS, "--log-file", str(log), "--metrics", ",".join(metrics)),
            *("--cache-control", "all" if cache == "cold" else "none"),
            *(*runner.program, *subject.data.timing_arguments(cache, output, subject.schedule)),
        )
        finished = runner.supervisor.run(command, limits, env, runner.cwd)
        said = log.read_text(errors="replace") + finished.output
        if "ERR_NVGPUCTRPERM" in said:
            raise PointFailure("skipped", _REFUSED)
        if not finished.succeeded:
            errors = [line for line in said.splitlines() if line.startswith("==ERROR==")]
            why = errors[0] if errors else process.failure_of(finished, limits).about("it")
            raise PointFailure("crashed", f"Nsight Compute failed: {shorten(why, 300)}")
        from rooflab.importers.nsight_compute import read_nsight_compute

        try:
            return read_nsight_compute(log).entries
        except RooflabError:
            why = f"Nsight Compute counted no kernel. It printed: {shorten(said.strip(), 300)}"
            raise PointFailure("crashed", why) from None


def _added_up(kernels: tuple[Entry, ...], has_halves: bool, cache: str) -> Counts:
    """Adds up the kernels of one call. If one kernel lacks a counter, its sum is unknown."""
    from rooflab.importers.nsight_compute import ARCHITECTURE, NSIGHT

    flops = {name: ways for name, ways in NSIGHT.flops.items() if has_halves or name != "fp16"}
    collector = replace(NSIGHT, flops=flops, flag="", for_unweighed=_UNWEIGHED)
    parts, total, launches = {}, defaultdict[str, float](float), 0
    for kernel in kernels:
        times = (kernel.reported and kernel.reported.calls[0]) or 0
        own = {name: mean * times for name, mean in kernel.counters.items() if times}
        own.pop(ARCHITECTURE, None)  # It names the GPU, and cannot be added up.
        parts[str(kernel.at["kernel"])], launches = own, launches + times
        for name, amount in own.items():
            total[name] += amount
    known = {name: n for name, n in total.items() if all(name in own for own in parts.values())}
    known[UNWEIGHED] = total[UNWEIGHED]
    counts = counts_of(known, collector, time.time())
    # Ratios cannot be added up, so those of the kernel that takes longest are used.
    if kernels:
        longest = max(kernels, key=_seconds)
        counts = replace(counts, warps=counts_of(longest.counters, collector).warps)
    notes = list(counts.notes)
    if not (counts.operations and counts.traffic):
        notes.append("Nsight Compute did not give every metric on this GPU.")
    if cache == "cold" and launches > 1:
        notes.append(
            "L2 was emptied before every launch of the call, so the traffic may be too high."
        )
    functions = {name: counts_of(own, collector).total for name, own in parts.items()}
    return replace(counts, functions=functions, notes=tuple(notes))


def _seconds(kernel: Entry) -> float:
    return kernel.reported.times[0] * (kernel.reported.calls[0] or 1) if kernel.reported else 0
