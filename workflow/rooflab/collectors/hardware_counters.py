"""The hardware events that are counted during a program's sampled run, and what they add up to."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from rooflab.store.counts import HardwareCounts

DEVICES = Path("/sys/bus/event_source/devices")
_LEAST_COVERAGE = 0.01


@dataclass(frozen=True)
class Event:
    """`type` and `config` are those of perf_event_open(2)."""

    name: str
    type: int
    config: int
    is_member: bool = False
    """Whether it joins the group of the event before it. A group's events are counted together."""

    def __str__(self) -> str:
        return f"{self.name}:{self.type}:{self.config}:{self.is_member:d}"


# Events that will be divided by each other share a group, and so cover the same part of the run.
_GENERIC = (
    Event("cycles", 0, 0),
    Event("instructions", 0, 1, True),
    Event("branches", 0, 4),
    Event("branch-misses", 0, 5, True),
    Event("cache-references", 0, 2),
    Event("cache-misses", 0, 3, True),
    Event("L1-dcache-load-misses", 3, 1 << 16),
)
_TOPDOWN = ("retiring", "bad-spec", "fe-bound", "be-bound", "mem-bound")


def events(devices: Path = DEVICES) -> list[Event]:
    """The events to count. The sampler leaves out those that this machine refuses."""
    found = list(_GENERIC)
    for unit in (devices / "cpu", devices / "cpu_core"):
        if (unit / "events" / "slots").exists():  # Linux wants it to lead the top-down group.
            kind = int((unit / "type").read_text())
            for name in ("slots", *(f"topdown-{name}" for name in _TOPDOWN)):
                if (unit / "events" / name).exists():
                    found.append(Event(name, kind, _config(unit, name), name != "slots"))
    return found


def _config(unit: Path, name: str) -> int:
    """Encodes a named event.

    Its file has terms such as `event=0x00,umask=0x4`, and each term's file in `format` gives its
    bits, such as `config:8-15`.
    """
    config = 0
    for term in (unit / "events" / name).read_text().strip().split(","):
        field, _, text = term.partition("=")
        value = int(text or "1", 0)
        bits = (unit / "format" / field).read_text().partition(":")[2]
        for first, last in re.findall(r"(\d+)(?:-(\d+))?", bits):
            width = int(last or first) - int(first) + 1
            config |= value % 2**width << int(first)
            value >>= width
    return config


def scaled(readings: Mapping[str, tuple[int, int, int]]) -> HardwareCounts | None:
    """Each reading is a count, the time that its event was enabled, and the time that it ran.

    With more events than counters, Linux counts them in turn. A virtual machine may also accept an
    event and then count nothing, which must not pass for a zero.
    """
    coverage = {
        name: min(1, running / enabled)
        for name, (_, enabled, running) in readings.items()
        if enabled and running >= _LEAST_COVERAGE * enabled
    }
    values = {name: readings[name][0] / share for name, share in coverage.items()}
    if not any(values.values()):
        return None
    return HardwareCounts("perf_event", values, coverage, _topdown(values))


def _topdown(values: Mapping[str, float]) -> dict[str, float] | None:
    """Before Sapphire Rapids, the back end's share is not split into memory and core."""
    if not all(f"topdown-{name}" in values for name in _TOPDOWN):
        return None
    *first_level, memory = (values[f"topdown-{name}"] for name in _TOPDOWN)
    if not (slots := sum(first_level)):
        return None
    memory, branches = min(memory, first_level[3]) / slots, first_level[1] / slots
    return {"core": 1 - memory - branches, "memory": memory, "branches": branches}
