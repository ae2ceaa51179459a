"""The interface of a strategy, which decides what is measured next, and the simplest strategy."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rooflab.core.point import Point
from rooflab.engine.comparison import Comparison
from rooflab.engine.plan import Plan
from rooflab.store.checks import PASSING, Check
from rooflab.store.timings import Timing


@dataclass(frozen=True)
class Batch:
    """Points to evaluate together."""

    points: Sequence[Point]
    repetitions: int | None = None
    """How many each point should have in all. None leaves that to the stopping rule, and 0 only
    asks for the repetitions that earlier runs have stored."""
    limit: float | None = None
    """The seconds that one call may take. A point that takes far longer is `skipped`, with no check
    or timing."""
    race: str = ""
    """If this name is not empty, the points are timed afresh, in pairs with each other, and
    compared with the first. A finished race of the same points under the same name is taken from
    the store."""


@dataclass(frozen=True)
class Evaluation:
    check: Check
    timing: Timing | None = None
    comparison: Comparison | None = None
    """In a race, the comparison with the first point, if both were timed."""

    @property
    def failed(self) -> bool:
        return self.check.status not in PASSING or bool(self.timing and self.timing.failure)


class Strategy(ABC):
    """A strategy is offered some points of a plan, and takes those that it applies to."""

    points: Sequence[Point]
    """The points that it has taken. The others are offered to the next strategy."""
    certain: Sequence[Point] = ()
    """The points that it is sure to ask for. The `check` step checks them ahead of time."""
    skip_message = "This point was not measured."
    """The message of a point that it took and never asked for."""
    shows_progress = False
    """Whether it shows its own progress. The progress within its batches is then hidden."""

    @abstractmethod
    def __init__(self, plan: Plan, offered: Sequence[Point]) -> None: ...

    def begin(self, folder: Path) -> None:  # noqa: B027
        """Called before the first `ask`. In `folder` it may keep notes for a later run."""

    @abstractmethod
    def ask(self) -> Batch | None:
        """What to evaluate next, or None when it is done."""

    @abstractmethod
    def tell(self, evaluations: Mapping[Point, Evaluation]) -> None:
        """The results of the last batch."""


class Sweep(Strategy):
    """Measure every point."""

    def __init__(self, plan: Plan, offered: Sequence[Point]) -> None:
        self.points = self.certain = offered
        self._is_done = not offered

    def ask(self) -> Batch | None:
        return None if self._is_done else Batch(self.points)

    def tell(self, evaluations: Mapping[Point, Evaluation]) -> None:
        self._is_done = True
