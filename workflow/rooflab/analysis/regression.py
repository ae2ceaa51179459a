"""What changed between two separate runs of an experiment."""

from collections import Counter
from dataclasses import dataclass

from rooflab.analysis.comparison import Comparison, Timed, compare

# Where a run has one value of such an axis and the other run another, the points still match.
_CIRCUMSTANCES = ("machine", "compiler", "flags")
_RIGHTNESS = {"ok": 2, "unchecked": 1}


@dataclass(frozen=True)
class FinishedPoint:
    coordinates: dict[str, str]
    status: str
    message: str
    times: tuple[float, ...]


@dataclass(frozen=True)
class Finished:
    points: tuple[FinishedPoint, ...]
    setup: dict[str, str] | None


@dataclass(frozen=True)
class Change:
    label: str
    old: FinishedPoint
    new: FinishedPoint
    comparison: Comparison | None

    @property
    def broke(self) -> bool:
        """A point that is now `skipped` was not tried, so nothing is known against it."""
        worse = _RIGHTNESS.get(self.new.status, 0) < _RIGHTNESS.get(self.old.status, 0)
        return worse and self.new.status != "skipped"

    @property
    def slowed(self) -> bool:
        return self.comparison is not None and self.comparison.verdict == "slower"


@dataclass(frozen=True)
class Changes:
    changes: tuple[Change, ...]
    only_old: int
    only_new: int
    differences: dict[str, tuple[str, str]]


def compare_runs(old: Finished, new: Finished, drift: float) -> Changes:
    differences = {}
    for name in dict.fromkeys([*old.setup, *new.setup] if old.setup and new.setup else []):
        before, after = ((run.setup or {}).get(name, "") for run in (old, new))
        if before != after:
            differences[name] = (before, after)
    ignored = set()
    for axis in _CIRCUMSTANCES:
        was, now = (
            sorted({p.coordinates[axis] for p in r.points if axis in p.coordinates})
            for r in (old, new)
        )
        if len(was) == len(now) == 1 and was != now:
            ignored.add(axis)
            differences[axis] = (was[0], now[0])

    def by_key(run: Finished) -> dict[frozenset[tuple[str, str]], FinishedPoint]:
        return {
            frozenset(i for i in p.coordinates.items() if i[0] not in ignored): p
            for p in run.points
        }

    earlier, later = by_key(old), by_key(new)
    shared = [key for key in later if key in earlier]
    values = Counter(axis for axis, _ in {item for key in shared for item in key})
    changes = tuple(
        Change(
            _label(later[key], values),
            earlier[key],
            later[key],
            _comparison(earlier[key], later[key], drift),
        )
        for key in shared
    )
    return Changes(changes, len(earlier) - len(shared), len(later) - len(shared), differences)


def _label(point: FinishedPoint, values: Counter[str]) -> str:
    words = [f"{axis}={value}" for axis, value in point.coordinates.items() if values[axis] > 1]
    return " ".join(words) or point.coordinates.get("variant", "")


def _comparison(old: FinishedPoint, new: FinishedPoint, drift: float) -> Comparison | None:
    if not (old.times and new.times):
        return None
    # Equal samples are one record that the store served twice, with no drift between.
    interleaving = "old" if sorted(old.times) == sorted(new.times) else "new"
    return compare(Timed(old.times, "old"), Timed(new.times, interleaving), drift)
