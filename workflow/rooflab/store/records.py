"""The record of a whole run.

The classes of this package, with `Point`, `Work` and the others that they hold, are the stored
format. A field may be added if it has a default. Any other change needs a new `FORMAT` and a
migration in `store.py`.
"""

from dataclasses import dataclass, field

from rooflab.core.git import Commit
from rooflab.core.point import Point
from rooflab.spec.layout import Work
from rooflab.spec.modeling import Modeling
from rooflab.spec.objects import Hardware, MeasurePolicy
from rooflab.spec.scaling import Scaling
from rooflab.store.checks import Errors
from rooflab.store.counts import Counts, Profile
from rooflab.store.gpu import Card, Divergence, KernelUsage
from rooflab.store.imported import Source
from rooflab.store.machine import Machine, Probe
from rooflab.store.searches import FINALIST, SearchLog
from rooflab.store.symptoms import Symptoms, TriedStep
from rooflab.store.timings import Timing

FORMAT = 2


@dataclass(frozen=True)
class BuildNote:
    tools: tuple[str, ...]
    commands: tuple[str, ...]
    extra_flags: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Outcome:
    """All that is known of one point."""

    point: Point
    status: str
    message: str
    build: str
    baseline: Point | None
    peaks: tuple[str, ...]
    """The peaks that may apply to this point. The highest known one is used."""
    work: Work | None
    errors: Errors | None
    timing: Timing | None
    counts: Counts | None = None
    profile: Profile | None = None
    device: str = ""
    resources: tuple[KernelUsage, ...] = ()
    divergence: Divergence | None = None
    is_program: bool = False
    agreement: str = ""
    stage: str = ""
    """How far it came, if it is a point of a search."""
    is_default: bool = False
    """Whether it is the default configuration of its variant at its problem."""
    symptoms: Symptoms | None = None
    tried: tuple[TriedStep, ...] = ()

    @property
    def has_rough_time(self) -> bool:
        """Whether a search timed it only briefly, or found it too inaccurate to race."""
        return self.stage not in ("", FINALIST)


@dataclass(frozen=True)
class Provenance:
    versions: dict[str, str]
    commit: str | None
    environment: dict[str, str]
    yaml: dict[str, str]
    revisions: dict[str, Commit] = field(default_factory=dict)
    """The commit of each value on the `revision` axis, in the order of the sweep."""


@dataclass(frozen=True)
class RunRecord:
    """One run of an experiment: enough to make its tables, figures and page."""

    created: float
    name: str
    description: str
    check: str
    policy: MeasurePolicy
    machine: Machine
    declared: Hardware | None
    probe: Probe | None
    provenance: Provenance
    builds: dict[str, BuildNote]
    outcomes: tuple[Outcome, ...]
    project: tuple[Hardware, ...] = ()
    source: Source | None = None
    """Where an imported run came from."""
    scaling: Scaling = field(default_factory=Scaling)
    card: Card | None = None
    gpu_probe: Probe | None = None
    model: Modeling | None = None
    searches: tuple[SearchLog, ...] = ()
    started: float | None = None
    """When it was planned. Where this is not known, `created`, its end, is used instead."""
    front_end: str = ""
    """The command or function that wrote the experiment, if the user did not."""
