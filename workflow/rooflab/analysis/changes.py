"""What became of each point between two revisions."""

from dataclasses import dataclass

from rooflab.backends.revisions import NOT_MEASURED, UNAFFECTED
from rooflab.core.git import Commit
from rooflab.engine.comparison import IDENTICAL, Comparison, timed_of
from rooflab.store.checks import AGREES, DISAGREES
from rooflab.store.records import Outcome

FAILING = ("broke", "changed the answer", "slower")
KINDS = (*FAILING, "unclear", "not compared", "faster", "same")
"""The most serious comes first."""


@dataclass(frozen=True)
class Change:
    label: str
    old: Outcome
    new: Outcome
    comparison: Comparison | None
    why: tuple[str, ...] = ()
    """What changed in the counts."""

    @property
    def kind(self) -> str:
        if self.old.status in ("ok", "unchecked") and not self.new.timing:
            return "broke"
        if self.comparison is None:
            return "not compared"
        # With no reference, both were compared with a plain build of the working tree. A variant
        # that has come to agree with another one has been mended.
        disagree = self.old.agreement == DISAGREES, self.new.agreement == DISAGREES
        if disagree[0] != disagree[1] and self.new.agreement != AGREES:
            return "changed the answer"
        return self.comparison.verdict

    @property
    def is_identical(self) -> bool:
        return self.comparison == IDENTICAL

    @property
    def slowdown(self) -> float:
        """The new time over the old one."""
        return 1 / self.comparison.speedup.value if self.comparison else 1

    @property
    def seconds(self) -> tuple[float | None, float | None]:
        timings = self.old.timing, self.new.timing
        old, new = (timed_of(each).time.value if each else None for each in timings)
        return old, new

    @property
    def cause(self) -> Outcome | None:
        """The side whose message tells why the point failed or was not compared."""
        sides = (self.new, self.old)
        return next((o for o in sides if not o.timing or o.agreement == DISAGREES), None)


@dataclass(frozen=True)
class Diff:
    """The changes in one experiment. A commit of None is the working tree."""

    experiment: str
    repository: str
    old: Commit | None
    new: Commit | None
    threshold: float
    changes: tuple[Change, ...]

    def of_kind(self, *kinds: str) -> list[Change]:
        return [change for change in self.changes if change.kind in kinds]

    @property
    def leak(self) -> str | None:
        """The message of a point whose revision reached into the working tree, if one did."""
        messages = (side.message for each in self.changes for side in (each.old, each.new))
        return next((message for message in messages if f" {NOT_MEASURED}, " in message), None)

    @property
    def obstacle(self) -> str | None:
        """Why the verdicts would say nothing about the two revisions, or None if they do."""
        if self.leak:
            return self.leak
        revised = [change.old if self.old else change.new for change in self.changes]
        if all(UNAFFECTED in outcome.message for outcome in revised):
            return (
                f"no point uses a file of the repository {self.repository}. If its code is in "
                "another repository, name that in the experiment with 'git: {repository: FOLDER}'."
            )
        return None


@dataclass(frozen=True)
class Finding:
    """How a bisection ended."""

    ends: Diff
    """BAD against GOOD."""
    followed: Change | None = None
    """The point that was followed. It is None if no point is slower."""
    candidates: tuple[Commit, ...] = ()
    confirmation: Change | None = None
    """The newest candidate against a commit before the oldest, if that showed the slowdown."""
    skipped: tuple[Commit, ...] = ()

    @property
    def culprit(self) -> Commit | None:
        return self.candidates[0] if self.confirmation and len(self.candidates) == 1 else None
