"""The interface of a collector, which gathers one kind of evidence about a timed point."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from rooflab.backends.runner import Runner
from rooflab.collectors.subject import Subject
from rooflab.spec.objects import Variant
from rooflab.store.counts import Counts, Profile
from rooflab.store.machine import Machine
from rooflab.store.symptoms import Symptoms

Collected = Counts | Profile | Symptoms


@dataclass(frozen=True)
class Inspection:
    """What a collector is given."""

    subject: Subject
    runner: Runner
    """Use it only in `collect_alone`, since the runners of all points share one supervisor. For a
    `command` variant it is the runner that timed the point, on the same CPUs."""
    caches: dict[str, int]
    """The sizes of the caches, on the machine that gives the point its roof."""
    copies: Mapping[str, str] = field(default_factory=dict)
    """Our copy of each file that a command's build made. Another build may replace the file."""
    profile: Profile | None = None
    """The point's profile, if it has one. A `command` variant is always sampled before it is
    counted."""
    tell: Callable[[str, float], None] = lambda _doing, _seconds_left: None
    """A long run in `collect_alone` can call this to show its progress."""


class Collector(ABC):
    """A method may raise `PointFailure`. The point then lacks this record, but keeps its status."""

    gives: ClassVar[type[Collected]]
    needs_machine = False
    """Whether it has a `collect_alone`."""

    @abstractmethod
    def obstacle(self, variant: Variant, machine: Machine) -> str | None:
        """Why it cannot look at this variant here, or None if it can."""

    def identify(self) -> object:
        """Plain values for whatever could change a record, such as the version of a tool."""
        return None

    def collect_alone(self, inspection: Inspection) -> Collected | None:
        """The part of the work that needs the machine to itself."""
        return None

    def collect(
        self, inspection: Inspection, so_far: Collected | None, cpu: int
    ) -> Collected | None:
        """The part that runs on one `cpu` beside other points, after `collect_alone`."""
        return so_far
