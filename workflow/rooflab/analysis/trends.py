"""A point's time over the revisions of one run, or over the runs of one machine."""

import graphlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from rooflab.analysis.change_points import FALSE_ALARMS, change_points
from rooflab.analysis.explanation import explain
from rooflab.core.git import WITH_CHANGES, Commit
from rooflab.core.groups import grouped
from rooflab.core.names import WORKTREE
from rooflab.core.point import Point, namer
from rooflab.core.statistics import Estimate
from rooflab.engine.comparison import DIFFERENT, Comparison, compare, relative_times, timed_of
from rooflab.store.records import Outcome, RunRecord

MOST_TRENDS, MOST_MARKS = 24, 500
_MOST_POINTS = 500


@dataclass(frozen=True)
class TrendEntry:
    name: str
    """A revision, or a run with its commit."""
    date: float | None
    about: str
    seconds: float | None
    """None if the point failed there."""
    change: Estimate | None = None
    """Its time over the time before it, if it is a change point."""
    verdict: str = ""
    why: tuple[str, ...] = ()


@dataclass(frozen=True)
class Trend:
    label: str
    marks: tuple[TrendEntry, ...]

    @property
    def changes(self) -> list[TrendEntry]:
        return [mark for mark in self.marks if mark.change]


def revision_trends(run: RunRecord) -> tuple[Trend, ...]:
    """The revisions were timed together, so each is compared in pairs with the one before it."""
    if not (commits := run.provenance.revisions):
        return ()
    order = {name: place for place, name in enumerate(_in_commit_order(commits))}
    outcomes = [each for each in run.outcomes if not each.has_rough_time]
    outcomes.sort(key=lambda each: order.get(each.point.revision or "", math.inf))
    series = grouped(outcomes, lambda outcome: replace(outcome.point, revision=None))
    series = {point: own for point, own in series.items() if len(own) > 1}
    policy, label = run.policy, namer(list(series))
    if len(commits) > 2:  # A long history has many chances of a false mark.
        policy = replace(policy, comparisons=max(policy.comparisons or 1, len(outcomes)))

    def marks(own: Sequence[Outcome]) -> tuple[TrendEntry, ...]:
        timed = {o.point: timed_of(o.timing) for o in own if o.timing}
        times = dict(zip(timed, relative_times([*timed.values()]) if timed else (), strict=True))
        found, last, by_hash = [], None, dict[str, Outcome]()
        for outcome in own:
            commit = commits.get(name := outcome.point.revision or WORKTREE)
            about = (commit.subject if commit else "") if outcome.timing else outcome.status
            mark = TrendEntry(
                name, commit.date if commit else None, about, times.get(outcome.point)
            )
            before = by_hash.get(commit.parents[0], last) if commit and commit.parents else last
            if before and outcome.timing:
                step = compare(timed[before.point], timed[outcome.point], policy)
                mark = replace(mark, verdict=step.verdict)
                if step.verdict in DIFFERENT:
                    counts = before.counts, outcome.counts
                    why = explain(counts[0], counts[1]) if counts[0] and counts[1] else ()
                    mark = replace(mark, change=time_ratio(step), why=why)
            found.append(mark)
            if outcome.timing:
                last = by_hash[commit.hash if commit else ""] = outcome
        return tuple(found)

    return tuple(Trend(label(point), marks(own)) for point, own in series.items())


def time_ratio(comparison: Comparison) -> Estimate:
    """The new time over the old one."""
    ratio = comparison.speedup
    return Estimate(1 / ratio.value, ratio.high and 1 / ratio.high, ratio.low and 1 / ratio.low)


def _in_commit_order(commits: Mapping[str, Commit]) -> list[str]:
    """By date, but never before a parent: a rebase gives many commits one date."""
    by_hash = {commit.hash: commit for commit in commits.values()}
    parents = {hash: [p for p in each.parents if p in by_hash] for hash, each in by_hash.items()}
    keys: dict[str, tuple[float, int]] = {}
    for hash in graphlib.TopologicalSorter(parents).static_order():
        after = [(keys[parent][0], keys[parent][1] + 1) for parent in parents[hash]]
        keys[hash] = max([(by_hash[hash].date, 0), *after])
    return sorted(commits, key=lambda name: keys[commits[name].hash])


@dataclass(frozen=True)
class RunTimes:
    """The little that the history page needs of a run, so that it need not read the others."""

    number: int
    date: float
    commit: str | None
    cpu: str
    threshold: float
    times: tuple[tuple[Point, str, float, float], ...]
    """Each point with its machine's identity, the moment at which it was timed, and its time."""


def times_of(run: RunRecord, number: int) -> RunTimes:
    """A commit of a range never changes, so only revisions with a name have a history."""
    fixed = {name for name, commit in run.provenance.revisions.items() if name == commit.short}
    times = [
        (
            replace(o.point, revision=None) if o.point.revision == WORKTREE else o.point,
            timing.origin.machine if timing.origin else run.machine.identity,
            timing.created,
            seconds,
        )
        for o in run.outcomes
        if (timing := o.timing) and o.point.revision not in fixed and not o.has_rough_time
        if (seconds := timed_of(timing).time.value) > 0
    ]
    cpu = (run.source and run.source.machine) or run.machine.cpu
    cpu = f"{cpu}, {run.card.name}" if run.card else cpu
    return RunTimes(
        *(number, run.started or run.created, run.provenance.commit, cpu, run.policy.threshold),
        times=tuple(times[:_MOST_POINTS]),
    )


@dataclass(frozen=True)
class MachineHistory:
    name: str
    trends: tuple[Trend, ...]
    """Those with a change point come first."""
    left_out: int


def machine_histories(runs: Sequence[RunTimes]) -> list[MachineHistory]:
    """The machine of the last run comes first. Times of different machines are never compared."""
    found: dict[tuple[str, str], dict[Point, dict[tuple[float, float], RunTimes]]] = {}
    for run in runs:
        for point, identity, created, seconds in run.times:
            machine = found.pop((identity, run.cpu), {})
            found[identity, run.cpu] = machine
            # A run that reuses a stored time has not measured it again.
            machine.setdefault(point, {}).setdefault((created, seconds), run)
    alarms = FALSE_ALARMS / max(1, sum(map(len, found.values())))

    def trend(label: str, measured: dict[tuple[float, float], RunTimes]) -> Trend:
        recent = [(seconds, run) for (_, seconds), run in measured.items()][-MOST_MARKS:]
        changes = change_points([seconds for seconds, _ in recent], runs[-1].threshold, alarms)
        marks = [TrendEntry(f"run {run.number}", run.date, _commit(run), s) for s, run in recent]
        for index, ratio in changes.items():
            verdict = "slower" if ratio > 1 else "faster"
            marks[index] = replace(marks[index], change=Estimate(ratio), verdict=verdict)
        return Trend(label, tuple(marks))

    histories = []
    for (identity, cpu), series in reversed(found.items()):
        label = namer(list(series))
        trends = [trend(label(point), measured) for point, measured in series.items()]
        trends.sort(key=lambda each: (not each.changes, len(each.marks) == 1))
        name = cpu or "An unknown machine"
        if sum(other == cpu for _, other in found) > 1:
            name += f" ({identity[:8]})"
        shown = tuple(trends[:MOST_TRENDS])
        histories.append(MachineHistory(name, shown, len(trends) - len(shown)))
    return histories


def _commit(run: RunTimes) -> str:
    commit = run.commit or ""
    return commit[:12] + WITH_CHANGES * commit.endswith(WITH_CHANGES)
