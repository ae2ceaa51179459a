"""What is modelled, whichever file or run it came from."""

from dataclasses import dataclass, field

from rooflab.core.regions import At


@dataclass(frozen=True)
class Cliff:
    """Past the data, the working set leaves a cache. The time per unit of work then rises by
    `factor`, evenly in the logarithm of the working set, from `start` to `end` bytes."""

    cache: str
    start: float
    end: float
    factor: float


@dataclass(frozen=True)
class Guide:
    """What is known about a region beside its times. Any part may be missing."""

    work: dict[At, float] = field(default_factory=dict)
    """A count that has no noise, such as FLOPs or instructions."""
    work_name: str = ""
    working_sets: dict[At, float] = field(default_factory=dict)
    cliffs: tuple[Cliff, ...] = ()
    risks: tuple[Cliff, ...] = ()
    """Cliffs that most code does not meet. They widen the interval, but are not predicted."""
    errors: dict[At, float] = field(default_factory=dict)
    """As in `Series`."""


@dataclass(frozen=True)
class Series:
    """One metric of one region."""

    region: str
    metric: str
    repetitions: dict[At, list[float]]
    errors: dict[At, float] = field(default_factory=dict)
    """The relative standard error of a value that is an estimate, such as a sampled time."""


@dataclass(frozen=True)
class Measurements:
    parameters: tuple[str, ...]
    series: tuple[Series, ...]
    faults: tuple[str, ...] = ()
    """What was wrong with the values and regions that were left out."""
