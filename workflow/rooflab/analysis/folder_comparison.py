"""Finds what changed between two separate runs of an experiment."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from rooflab.analysis.finished_folder import FinishedRun, keys_of, named
from rooflab.engine.comparison import Comparison, Timed, compare

# If each run has one value of such an axis, its points still match those of the other run.
_CIRCUMSTANCES = ("machine", "compiler", "flags")
_RIGHTNESS = {"ok": 2, "unchecked": 1}


@dataclass(frozen=True)
class Changes:
    points: pd.DataFrame
    """One row for each point of both runs: `label`, `comparison`, `slowed`, `broke`, and the
    columns of the new run's summary. Those of the old run end in `_old`."""
    only_old: int
    only_new: int
    differences: dict[str, tuple[str, str]]
    """The old and the new value of whatever else differs, such as the compiler."""
    gauge_ratio: float | None
    """How much longer the machine took for the harness's fixed loop in the new run, if known."""


def compare_runs(old: FinishedRun, new: FinishedRun, drift: float) -> Changes:
    # Points that differ in their tunables are not compared, so those explain no difference.
    names = [
        name for name in old.setup | new.setup if old.setup and new.setup and name != "tunables"
    ]
    settings = {name: (old.setup.get(name, ""), new.setup.get(name, "")) for name in names}
    ignored = {}
    for axis in _CIRCUMSTANCES:
        was, now = (set(run.points.get(axis, ())) - {""} for run in (old, new))
        if len(was) == len(now) == 1 and was != now:
            ignored[axis] = (was.pop(), now.pop())
    differences = {name: pair for name, pair in settings.items() if pair[0] != pair[1]} | ignored

    def keyed(run: FinishedRun) -> pd.DataFrame:
        keys = keys_of(run.points.drop(columns=list(ignored))).map(frozenset)
        return run.summary.assign(key=keys, line=run.points.index).drop_duplicates(
            "key", keep="last"
        )

    earlier, later = keyed(old), keyed(new)
    both = later.merge(earlier, on="key", suffixes=("", "_old")).set_index("line")
    points = new.points.loc[both.index]
    both["label"] = named(points).where(lambda label: label != "", points.get("variant", ""))
    slowing = both.gauge_s / both.gauge_s_old
    comparisons = [
        _comparison(*each, drift)
        for each in zip(both.times_old, both.times, slowing.fillna(1), strict=True)
    ]
    both["comparison"] = pd.Series(comparisons, both.index, dtype=object)
    both["slowed"] = [each is not None and each.verdict == "slower" for each in comparisons]
    # A point that is now `skipped` was not tried, so nothing is known against it.
    before, after = (both[name].map(_RIGHTNESS).fillna(0) for name in ("status_old", "status"))
    both["broke"] = (after < before) & (both.status != "skipped")
    gauge = float(slowing.median()) if slowing.notna().any() else None
    return Changes(both, len(earlier) - len(both), len(later) - len(both), differences, gauge)


def _comparison(
    old: Sequence[float], new: Sequence[float], slowing: float, drift: float
) -> Comparison | None:
    if not (old and new):
        return None
    # Equal samples are one record that the store served twice, so there is no drift between them.
    interleaving = "old" if sorted(old) == sorted(new) else "new"
    return compare(Timed(old, "old", gauge=1), Timed(new, interleaving, gauge=slowing), drift=drift)
