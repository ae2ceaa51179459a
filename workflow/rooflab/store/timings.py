"""The stored repetitions of a point."""

from dataclasses import dataclass, field
from statistics import median

from rooflab.store.checks import Failure
from rooflab.store.imported import Reported
from rooflab.store.machine import Host


@dataclass(frozen=True, slots=True)
class Sample:
    """One repetition, which is one process."""

    seconds: float
    calls: int
    stretch_seconds: float
    clock_tick: float
    cpus_busy: float
    measuring_seconds: float
    wall_seconds: float
    user_seconds: float
    system_seconds: float
    peak_bytes: int
    metrics: dict[str, float | None] = field(default_factory=dict, hash=False)
    """The metrics that a command printed, besides its time."""
    transfer_seconds: tuple[float, float] | None = None
    """The seconds to copy the inputs to a GPU, and to copy the outputs back."""
    throttled_seconds: float = 0
    """For how long a control group's CPU quota kept it waiting, summed over the CPUs."""
    checksum: int | None = None
    """The checksum of the outputs that were examined, if it was the same for all."""
    turns: tuple[float, ...] = ()
    """The time of a call in each batch, if the process took turns with others. It is 0 for a batch
    that counted as warm-up."""
    party: int = 0
    """Equal for the processes of one round that took turns with each other."""
    gauge_seconds: float | None = None
    """The time of a fixed loop beside the batches. It tells how fast the machine was just then."""


@dataclass(frozen=True)
class Schedule:
    """How each repetition of a point calls the kernel. A pilot run decides that."""

    calls: int = 1
    """The calls between two readings of the clock, on repeated inputs."""
    warm_up: int = 1
    """The untimed calls that come first."""
    on_new_inputs: bool = False
    """If so, each call is timed alone, after its in-place arrays and `renewed` have been loaded."""
    renewed: tuple[str, ...] = ()
    """The arrays that can be given new values."""
    ratio: float = 1
    """The pilot's time on new inputs over its time on repeated ones."""
    decoy: str | None = None
    """If set, a process times one call: its first on the declared inputs. It warms up on other
    `arrays`, on other `scalars`, or on `nothing`."""
    turns: int = 0
    """The batches of a process that takes turns with its rivals. With 0, it runs on its own."""
    turn_warm_up: int = 1
    """The fewest untimed calls at the start of each turn."""
    peak_bytes: int = 0
    """The memory of the pilot's process, which tells how many can be alive together."""
    pilot_seconds: float = 0

    @property
    def timed_on(self) -> str:
        return "first" if self.decoy else "new" if self.on_new_inputs else "repeated"


@dataclass(frozen=True, slots=True)
class Timing:
    created: float
    interleaving: str
    """Equal for points that were interleaved with each other."""
    samples: tuple[Sample, ...]
    stop_reason: str
    failure: Failure | None = None
    limits: tuple[float, int | None] | None = None
    origin: Host | None = None
    reported: Reported | None = None
    """The times that another tool reported, in place of `samples`."""
    schedule: Schedule | None = None
    checked: float | None = None
    """When the check was made whose reference and tolerance were applied to the timed outputs."""
    is_paired: bool = False
    """Whether the n-th samples of all points with this `interleaving` are from one round."""
    program: str = ""
    """Equal for points that run identical binaries, and so share these samples."""

    @property
    def gauge(self) -> float | None:
        known = [sample.gauge_seconds for sample in self.samples if sample.gauge_seconds]
        return median(known) if known else None

    @property
    def times(self) -> tuple[float, ...]:
        return self.reported.times if self.reported else tuple(s.seconds for s in self.samples)
