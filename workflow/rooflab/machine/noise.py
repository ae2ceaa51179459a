"""What on this machine makes timings vary, from Linux's own files."""

import time
from collections.abc import Iterator
from pathlib import Path

from rooflab.machine.cgroup import read_text
from rooflab.store.machine import Machine

_BUSY, _STOLEN = 0.1, 0.01
_IDLE_FIELDS, _STEAL_FIELD = (3, 4), 7  # Of a line of /proc/stat, after the CPU's name.


def causes_of_noise(machine: Machine, root: Path = Path("/"), watch: float = 0.5) -> Iterator[str]:
    """Each is a cause and its remedy. It watches the CPUs for `watch` seconds."""
    cpu = root / "sys/devices/system/cpu"
    before = _ticks(root, machine)
    time.sleep(watch)
    spent = [after - earlier for earlier, after in zip(before, _ticks(root, machine), strict=True)]
    if total := sum(spent):
        stolen = spent[_STEAL_FIELD] / total
        if (busy := 1 - stolen - sum(spent[field] for field in _IDLE_FIELDS) / total) > _BUSY:
            yield f"Other programs use {busy:.0%} of the CPUs now. Close them before you time."
        if stolen > _STOLEN:
            yield f"The host gives {stolen:.0%} of the CPUs' time to other virtual machines."
    if " hypervisor" in read_text(root / "proc/cpuinfo"):
        yield (
            "This is a virtual machine, so other tenants may share its cores, last cache and "
            "memory bandwidth. Compare points within one run, and not between runs."
        )
    governors = {read_text(cpu / f"cpu{n}/cpufreq/scaling_governor") for n in machine.cpus}
    if varying := sorted(governors - {"", "performance"}):
        yield (
            f"The frequency governor is '{varying[0]}', so the clock follows the load. "
            "To hold it steady, run 'sudo cpupower frequency-set -g performance'."
        )
    for switch, on, off in (("intel_pstate/no_turbo", "0", 1), ("cpufreq/boost", "1", 0)):
        if read_text(cpu / switch) == on:
            yield (
                "Turbo boost is on, so the clock depends on the temperature and the number of busy "
                f"cores. To turn it off, write {off} to /sys/devices/system/cpu/{switch}."
            )
    if len(machine.cpus) > machine.cores:
        yield (
            "Each core runs several hardware threads (SMT), so another program can share a core "
            "with the one that is timed."
        )
    if machine.is_hybrid:
        yield "The cores are of several kinds. Points with many threads also use the slower ones."
    if machine.cpu_quota:
        yield (
            f"A container or job may use only {machine.cpu_quota:g} CPUs' worth of time, and is "
            "paused when it has used that. Give it whole CPUs (a cpuset) in place of a quota."
        )
    supplies = (root / "sys/class/power_supply").glob("BAT*/status")
    if any(read_text(status) == "Discharging" for status in supplies):
        yield "The computer runs on its battery, which lowers the clock. Plug it in."
    if "[never]" in read_text(root / "sys/kernel/mm/transparent_hugepage/enabled"):
        yield "Transparent huge pages are off, so times of large arrays vary more between runs."


def _ticks(root: Path, machine: Machine) -> list[int]:
    names = {f"cpu{number}" for number in machine.cpus}
    lines = (line.split() for line in read_text(root / "proc/stat").splitlines())
    rows = [line[1 : _STEAL_FIELD + 2] for line in lines if line and line[0] in names]
    return [sum(map(int, column)) for column in zip(*rows, strict=True)]
