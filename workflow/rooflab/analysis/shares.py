"""Splits a time into core, memory, branches, system and waiting. docs/diagnosis.md has the method.

System time and waiting are measured. The in-core model gives the core's time and that of the
mispredicted branches. What is left is waiting for memory, as far as the traffic can explain it.
Time that nothing explains stays with the core, and `Shares.explained` says how much that is.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rooflab.analysis.in_core import CoreTime

CATEGORIES = ("core", "memory", "branches", "system", "waiting")
_FITS, _FAR_OFF = (0.7, 1.3), 5
_USUAL_OVER_BEST = 1.1
"""The probe keeps its best run, and a time is a median. That gap is not a wait for memory."""


@dataclass(frozen=True)
class Usage:
    """What was measured beside the time. Shares are of the time multiplied by the threads."""

    system: float = 0
    waiting: float = 0
    library: float = 0
    library_name: str = ""
    page_faults: float = 0
    imbalance: float | None = None
    """The share that is lost because the threads have unequal amounts of work."""
    serial: float = 0
    """The share of the wall time in which one thread works alone."""
    topdown: Mapping[str, float] | None = None
    """The shares `core`, `memory` and `branches` of the user time, from the CPU's counters."""
    denormals: float = 0
    false_sharing: float = 0

    @property
    def running(self) -> float:
        return max(0, 1 - self.system - self.waiting)


@dataclass(frozen=True, slots=True)
class Shares:
    """Shares of a time, which add up to 1."""

    core: float
    memory: float
    branches: float
    system: float
    waiting: float
    source: str = "model"
    explained: float | None = 1
    """The time that the model accounts for, divided by the measured time. It is None if
    neither the instructions nor the FLOPs are known, so that there is nothing to compare."""

    @property
    def limited_by(self) -> str:
        return max(CATEGORIES, key=lambda name: getattr(self, name))

    @property
    def unexplained(self) -> float:
        """The part of the core's share that the model does not account for, if that is much."""
        is_short = self.explained is not None and self.explained < _FITS[0]
        return min(self.core, 1 - (self.explained or 0)) if is_short else 0

    @property
    def misfit(self) -> str:
        """A sentence, if the model does not add up to the measured time."""
        if self.explained is None:
            return "The split between core and memory is a guess, since it was not counted."
        if self.explained < _FITS[0]:
            return (
                f"The model of the core accounts for only {self.explained:.0%} of the measured "
                "time, and the rest is shown as core time."
            )
        if self.explained > _FAR_OFF:
            return "The model does not fit the measured time at all, so the shares are a guess."
        if self.explained > _FITS[1]:
            return f"The model of the core predicts {self.explained:.1f} times the measured time."
        return ""


@dataclass(frozen=True)
class Split:
    """The running time of one loop, in seconds."""

    core: float
    memory: float
    branches: float
    predicted: float


def split(seconds: float, model: CoreTime, least_memory: float, most_memory: float) -> Split:
    """`most_memory` is the longest that the loop's traffic could stall it. `least_memory` is the
    time that this traffic needs, part of which overlaps with the core's work."""
    core = min(model.seconds, seconds)
    branches = min(model.branches, max(0, seconds - max(core, least_memory)))
    memory = min(max(0, seconds - _USUAL_OVER_BEST * core - branches), most_memory)
    predicted = model.seconds + branches + memory
    return Split(seconds - memory - branches, memory, branches, predicted)


def shares_of(splits: Sequence[Split], usage: Usage) -> Shares:
    """The splits cover the time in which the threads run the program's own instructions."""
    whole = max(1, usage.system + usage.waiting)
    system, waiting, running = usage.system / whole, usage.waiting / whole, usage.running
    if usage.topdown and (slots := sum(usage.topdown.get(name, 0) for name in CATEGORIES[:3])):
        core, memory, branches = (running * usage.topdown.get(n, 0) / slots for n in CATEGORIES[:3])
        return Shares(core, memory, branches, system, waiting, "counters")
    seconds = sum(each.core + each.memory + each.branches for each in splits)
    if not seconds:
        return Shares(running, 0, 0, system, waiting, explained=1 - running)
    return Shares(
        core=running * sum(each.core for each in splits) / seconds,
        memory=running * sum(each.memory for each in splits) / seconds,
        branches=running * sum(each.branches for each in splits) / seconds,
        system=system,
        waiting=waiting,
        explained=1 - running + running * sum(each.predicted for each in splits) / seconds,
    )
