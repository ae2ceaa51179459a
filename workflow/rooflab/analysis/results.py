"""The results of a run: all that its tables, figures and pages show.

They pass from one step to the next as JSON. A run with nothing to do reads its `Headline`, so this
module must not import pandas.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from rooflab.analysis.cautions import Caution
from rooflab.analysis.counted import Counted
from rooflab.analysis.diagnosis import Diagnosis
from rooflab.analysis.forecasts import ModelSet
from rooflab.analysis.gpu import GpuKernel, roof_for
from rooflab.analysis.profile import ActivityShare, AmdahlCheck, Breakdown
from rooflab.analysis.projection import Projection
from rooflab.analysis.roofline import RoofPosition
from rooflab.analysis.scaling import ScalingPoint, ScalingSeries
from rooflab.analysis.trends import Trend
from rooflab.core.point import Point
from rooflab.core.statistics import Estimate
from rooflab.engine.comparison import Comparison
from rooflab.machine.roof import Roof
from rooflab.spec.layout import Work
from rooflab.store.checks import DISAGREES, PASSING, Errors
from rooflab.store.imported import Digest
from rooflab.store.records import RunRecord
from rooflab.store.searches import FINALIST


@dataclass(frozen=True, slots=True)
class Measured:
    """The statistics of one point's repetitions. Times are in seconds per call."""

    time: Estimate
    times: tuple[float, ...]
    calls: tuple[int | None, ...]
    mean: float | None
    deviation: float | None
    quartile_range: float | None
    flop_rate: float | None
    op_rate: float | None
    byte_rate: float | None
    mean_flop_rate: float | None
    """The harmonic mean of the rates, which is all the work divided by all the time."""
    digest: Digest | None = None
    """The summary that an imported file gave. `times` then holds only its median."""
    stop_reason: str = ""
    timed_on: str = ""
    gauge: float | None = None
    wall: float | None = None
    user: float | None = None
    system: float | None = None
    peak_bytes: int | None = None
    cpus_busy: float | None = None
    metrics: dict[str, float | None] = field(default_factory=dict)
    """The median of each other number that a command printed."""
    transfers: tuple[float, ...] = ()
    """The median seconds to copy the inputs to a GPU, and to copy the outputs back."""

    @property
    def repetitions(self) -> int | None:
        return self.digest.repetitions if self.digest else len(self.times)

    @property
    def least(self) -> float | None:
        return self.digest.least if self.digest else min(self.times)

    @property
    def most(self) -> float | None:
        return self.digest.most if self.digest else max(self.times)


@dataclass(frozen=True, slots=True)
class Row:
    """All that is known about one point."""

    point: Point
    label: str
    """Names the point by the axes that vary in its run."""
    status: str
    message: str
    work: Work | None
    errors: Errors | None
    measured: Measured | None = None
    position: RoofPosition | None = None
    comparison: Comparison | None = None
    place: int | None = None
    on_front: bool = False
    """No point of the same problem, in any precision, is both faster and more accurate."""
    cautions: tuple[Caution, ...] = ()
    scaling: ScalingPoint | None = None
    device: str = ""
    is_program: bool = False
    counted: Counted | None = None
    breakdown: Breakdown | None = None
    amdahl: AmdahlCheck | None = None
    diagnosis: Diagnosis | None = None
    gpu_kernels: tuple[GpuKernel, ...] = ()
    projections: tuple[Projection, ...] = ()
    agreement: str = ""
    stage: str = ""
    """How far it came, if it is a point of a search."""
    rate_kind: str = ""
    """The kind of work in which its kernel's speed is reported: flops, ops or bytes."""
    size: tuple[float, ...] = ()
    """The `problem_size`, by which problems are ordered."""
    declared_work: Work | None = None
    """In `work`, counted figures stand in for those that were not declared."""

    @property
    def rate(self) -> float | None:
        amount = getattr(self.work, self.rate_kind, None)
        return amount / self.measured.time.value if amount and self.measured else None

    @property
    def intensity(self) -> float | None:
        work = self.work
        return work.flops / work.bytes if work and work.flops is not None and work.bytes else None

    @property
    def is_examined(self) -> bool:
        return bool(self.counted or (self.diagnosis and self.diagnosis.is_examined))

    @property
    def flops_source(self) -> str | None:
        if self.work is None or self.work.flops is None:
            return None
        origin = self.counted and self.counted.counts.operations
        is_counted = self.counted and self.counted.declared_flops is None
        return origin.method if origin and is_counted else "declared"

    @property
    def warnings(self) -> str:
        return " ".join(map(str, self.cautions))

    @property
    def disagrees(self) -> bool:
        """Such a point is timed, but it is never the best and takes no place."""
        return self.agreement == DISAGREES

    @property
    def can_win(self) -> bool:
        return bool(self.measured) and not self.disagrees and self.stage in ("", FINALIST)

    @property
    def failed(self) -> bool:
        return self.status not in (*PASSING, "skipped")


Compared = Callable[[Row, Row], Comparison]
"""Compares the second of two timed points with the first, in pairs where it can."""


@dataclass(frozen=True)
class VariantSummary:
    best: Point
    """The variant's best setting at its largest problem. One with a baseline is preferred."""
    baseline: Point | None
    comparison: Comparison | None
    """Compares `best` with `baseline`. It is None if they are the same point."""
    problems: int
    firsts: int
    mean_speedup: float | None
    """The geometric mean over its problems, each at the best setting."""


@dataclass(frozen=True)
class Ranking:
    """The fastest points of one problem."""

    leaders: tuple[Point, ...]
    """The best point of each variant, fastest first."""
    runner_up: Point | None
    """The second leader. If there is only one variant, it is that variant's second best point."""
    lead: Comparison | None
    """Compares the winner with the runner-up."""
    ties: int
    """The number of other points that share the first place."""
    is_largest: bool
    """The page names the fastest variant of a kernel at its largest problem."""
    is_explained: bool
    """The page gives the diagnoses of the largest counted problem, or else of the largest."""

    @property
    def winner(self) -> Point:
        return self.leaders[0]


@dataclass(frozen=True)
class WinCount:
    """How often a variant won, of the `problems` at which its kernel had several variants."""

    kernel: str
    variant: str
    problems: int
    won: int
    surely: int


@dataclass(frozen=True)
class Winner:
    """The best configuration of one variant at one problem."""

    point: Point
    problem: str
    """Tells its problem from the others of the run. It is empty if there is only one."""
    settings: str
    """Tells it from the variant's other configurations. It is empty if there is no other."""
    time: Estimate
    ties: tuple[str, ...]
    """The settings of the configurations that are not significantly slower."""
    default: Point | None
    default_settings: str
    gain: Comparison | None
    """Compares it with the default configuration."""
    flags: str
    tried: int
    is_largest: bool
    """Whether its problem is the largest of its kernel."""


@dataclass(frozen=True)
class AxisEffect:
    axis: str
    change: float
    """The typical change in time when the axis takes another value, as a share."""


@dataclass(frozen=True)
class SearchStudy:
    number: int
    """Its place among the searches of the run."""
    winner: Winner
    effects: tuple[AxisEffect, ...]
    """The effect of each axis of the winner's variant, the largest first."""


@dataclass(frozen=True)
class Headline:
    """An experiment in one line."""

    name: str
    statuses: dict[str, int]
    best: Row | None
    failures: tuple[tuple[str, str, str], ...]
    """The label, status and message of each point that failed."""
    warned: int
    wins: tuple[WinCount, ...]
    scaling_advice: str = ""
    scaling: tuple[ScalingSeries, ...] = ()
    """The main series, if the experiment asks what more threads or ranks gain."""
    agreements: dict[str, int] = field(default_factory=dict)
    """How many points have each `agreement`."""
    disagreements: tuple[tuple[str, str], ...] = ()
    """The label and message of each point that disagrees."""
    agreement_error: float | None = None
    """The largest norm-wise error of a point that agrees."""
    machine_warnings: tuple[str, ...] = ()
    """What holds for the whole run, and so is not repeated at each point."""
    winners: tuple[Winner, ...] = ()
    """A few of those that had a choice of configurations, at the largest problems first."""
    modelled: ModelSet | None = None
    """The first few models, without their measurements and curves."""


@dataclass(frozen=True)
class Results:
    run: RunRecord
    """Its outcomes are left out, because the rows hold them."""
    rows: tuple[Row, ...]
    roofs: dict[int, Roof]
    """By the number of CPUs that a point uses. They are the measured roofs if there is a probe."""
    declared_roofs: dict[int, Roof]
    gpu_roof: Roof | None
    variants: tuple[VariantSummary, ...]
    headline: Headline
    rankings: tuple[Ranking, ...]
    scaling: tuple[ScalingSeries, ...]
    activities: tuple[ActivityShare, ...]
    modelled: ModelSet | None
    winners: tuple[Winner, ...] = ()
    searches: tuple[SearchStudy, ...] = ()
    """It holds only the few problems that the page shows."""
    shifts: tuple[str, ...] = ()
    """Paragraphs on how the limit moves from one variant to the next."""
    revisions: tuple[Trend, ...] = ()

    def row(self, point: Point) -> Row:
        return self._by_point[point]

    @cached_property
    def _by_point(self) -> dict[Point, Row]:
        return {row.point: row for row in self.rows}

    def roof_of(self, row: Row) -> Roof | None:
        return roof_for(row.device, self.run, self.roofs.get(row.point.cpus), self.gpu_roof)

    @property
    def machine_name(self) -> str:
        if self.run.source and (self.run.source.machine or not self.run.declared):
            return self.run.source.machine
        return self.run.declared.name if self.run.declared else "local"
