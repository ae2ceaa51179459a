"""`rooflab diff` and `rooflab bisect`: an experiment's points at two revisions, timed in pairs."""

import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rooflab.analysis.changes import Change, Diff, Finding
from rooflab.analysis.explanation import explain
from rooflab.core.errors import Location, RooflabError
from rooflab.core.git import Commit
from rooflab.core.names import WORKTREE
from rooflab.core.point import Point, namer
from rooflab.core.progress import Progress
from rooflab.core.workspace import Workspace
from rooflab.engine.bisection import MAX_COMMITS, Bisection
from rooflab.engine.building import Builds
from rooflab.engine.collecting import collect
from rooflab.engine.comparison import DIFFERENT
from rooflab.engine.evaluator import Evaluator
from rooflab.engine.plan import Plan, Request, make_plan
from rooflab.engine.run_record import outcome_of, record_of
from rooflab.engine.strategy import Batch
from rooflab.machine.detect import detect
from rooflab.spec.experiment import load_experiment
from rooflab.spec.expression import Expression
from rooflab.spec.objects import Config, MeasurePolicy
from rooflab.spec.revisions import CodeSource, NoSuchRevision
from rooflab.store.store import Store

_SECOND_BUDGET = 3


class _Aside(Workspace):
    """It shares the workspace's builds, but not its store, so the ordinary results stay current."""

    @property
    def store(self) -> Path:
        return self.work / "comparisons" / "store"

    def work_file(self, experiment: str, name: str) -> Path:
        return self.work / "comparisons" / experiment / f"{name}.json"


@dataclass(frozen=True)
class _Pair:
    """A point of the experiment, and the two commits to compare it at. None is the working tree."""

    point: Point
    old: Commit | None
    new: Commit | None

    @property
    def points(self) -> list[Point]:
        old, new = (commit.short if commit else WORKTREE for commit in (self.old, self.new))
        return [replace(self.point, revision=old), replace(self.point, revision=new)]


class _Comparer:
    """Compares the points of one experiment at any revisions of its code."""

    def __init__(
        self, workspace: Workspace, config: Config, name: str, revisions: Sequence[str]
    ) -> None:
        experiment = load_experiment(workspace, config, name, with_axis=False)
        self._place = Location(f"experiment '{name}'")
        if experiment.imports:
            raise NoSuchRevision(f"'{name}' is imported from files, so it has no code to compare.")
        named = [revision for revision in revisions if revision != WORKTREE]
        self.source = CodeSource(workspace, experiment, named, self._place)
        self.old, self.new = map(self._commit, revisions)
        counted = replace(experiment, count=Expression("true", self._place), profile=None)
        self.plan = make_plan(Request(counted, config.hardware, probe=False), detect())
        self._workspace, self._builds = _Aside(workspace.root), Builds()
        self._label = namer(list(self.plan.points))

    def between(self) -> list[Commit]:
        assert self.old and self.new
        return self.source.between(self.old.hash, self.new.hash, self._place, MAX_COMMITS)

    def diff(self, policy: MeasurePolicy) -> Diff:
        """A point that looks slower, but not surely, gets a second and longer comparison."""
        shutil.rmtree(Store(self._workspace.store).folder(self.plan.name) / "timings", True)
        pairs = [_Pair(point, self.old, self.new) for point in self.plan.points]
        changes = dict(zip(pairs, self.compare(pairs, policy), strict=True))
        doubtful = [
            pair
            for pair, change in changes.items()
            if change.kind in ("unclear", "same") and change.slowdown > 1 + policy.threshold
        ]
        longer = replace(policy, repetitions=None, budget=_SECOND_BUDGET * policy.budget)
        changes |= dict(zip(doubtful, self.compare(doubtful, longer), strict=True))
        where = self.plan.name, str(self.source.repository.top)
        return Diff(*where, self.old, self.new, policy.threshold, tuple(changes.values()))

    def compare(self, pairs: Sequence[_Pair], policy: MeasurePolicy) -> list[Change]:
        """Every call times afresh, since the speed of a machine keeps changing."""
        changes: list[Change] = []
        if not pairs:
            return changes
        commits = {commit for pair in pairs for commit in (pair.old, pair.new)}
        with Evaluator(self._workspace, self._plan(commits, policy), self._builds) as evaluator:
            evaluator.check([point for pair in pairs for point in pair.points])
            progress = Progress(self.plan.name)
            for done, pair in enumerate(pairs):
                progress.update(
                    f"comparing ({done} of {len(pairs)} points done)", done / len(pairs)
                )
                found = evaluator.run(Batch(pair.points, race=os.urandom(8).hex()))
                old, new = (outcome_of(evaluator, point, found[point]) for point in pair.points)
                changes.append(
                    Change(self._label(pair.point), old, new, found[new.point].comparison)
                )
        return changes

    def explained(
        self, changes: Sequence[Change], commits: Iterable[Commit | None]
    ) -> list[Change]:
        """Counts both sides of each change."""
        if not changes:
            return []
        outcomes = tuple(outcome for change in changes for outcome in (change.old, change.new))
        plan = self._plan(commits, self.plan.policy)
        with Evaluator(self._workspace, plan, self._builds) as evaluator:
            evaluator.check([outcome.point for outcome in outcomes])
            counted = collect(evaluator, record_of(evaluator, outcomes, None)).outcomes
        return [
            replace(
                change, why=explain(old.counts, new.counts) if old.counts and new.counts else ()
            )
            for change, old, new in zip(changes, counted[::2], counted[1::2], strict=True)
        ]

    def _plan(self, commits: Iterable[Commit | None], policy: MeasurePolicy) -> Plan:
        revisions = {commit.short: self.source.revision(commit) for commit in commits if commit}
        experiment = replace(self.plan.request.experiment, revisions=revisions)
        request = replace(self.plan.request, experiment=experiment)
        return replace(self.plan, request=request, policy=policy)

    def _commit(self, name: str) -> Commit | None:
        if name == WORKTREE:
            return None
        return self.source.repository.commit(self.source.hash_of(name, self._place))


def _policy(plan: Plan, threshold: float | None, points: int) -> MeasurePolicy:
    """Each point may be compared twice, and all comparisons share one allowance of false alarms."""
    policy = replace(plan.policy, comparisons=2 * points, is_uncertainty_given=False)
    return replace(policy, threshold=threshold or policy.threshold)


def diff(
    workspace: Workspace,
    config: Config,
    names: Sequence[str],
    revisions: tuple[str, str],
    threshold: float | None = None,
    most_explained: int = 5,
) -> tuple[list[Diff], list[str]]:
    """Returns the results, and why each experiment of the config that has none was left out."""
    comparers, left_out = [], []
    if revisions == (WORKTREE, WORKTREE):
        raise RooflabError("both sides are the working tree. Name a revision, such as HEAD.")
    for name in dict.fromkeys(names or config.experiments):
        try:
            comparers.append(_Comparer(workspace, config, name, revisions))
        except NoSuchRevision as error:
            if names:
                raise
            left_out.append(str(error))
    if not comparers:
        raise RooflabError(
            "\n".join(left_out) or "the config lists no experiments. Name one after the revision."
        )
    points, found = sum(len(each.plan.points) for each in comparers), []
    for comparer in comparers:
        own = comparer.diff(_policy(comparer.plan, threshold, points))
        changed = sorted(own.of_kind(*DIFFERENT), key=_by_size, reverse=True)[:most_explained]
        why = {each.new.point: each for each in comparer.explained(changed, (own.old, own.new))}
        found.append(replace(own, changes=tuple(why.get(c.new.point, c) for c in own.changes)))
    return found, left_out


def _by_size(change: Change) -> tuple[bool, float]:
    return change.slowdown > 1, max(change.slowdown, 1 / change.slowdown)


def bisect(
    workspace: Workspace,
    config: Config,
    name: str,
    revisions: tuple[str, str],
    threshold: float | None = None,
    explains: bool = True,
    say: Callable[[Commit, Commit, Change], None] = lambda *_: None,
) -> Finding:
    """Follows the point that is most surely slower. `say` is told of each comparison."""
    if WORKTREE in revisions:
        raise RooflabError("bisect needs two commits. For the working tree, use 'rooflab diff'.")
    comparer = _Comparer(workspace, config, name, revisions)
    good, bad, repository = comparer.old, comparer.new, comparer.source.repository
    assert good and bad
    commits = comparer.between()
    if not commits or not repository.is_ancestor(good.hash, bad.hash):
        raise RooflabError(
            f"'{revisions[0]}' is not an ancestor of '{revisions[1]}'. Name the older, faster "
            "commit first. For two branches, 'git merge-base' gives their common ancestor."
        )
    ends = comparer.diff(policy := _policy(comparer.plan, threshold, len(comparer.plan.points)))
    if ends.obstacle or not (slower := ends.of_kind("slower")):
        return Finding(ends)
    followed = min(slower, key=lambda c: (c.comparison and c.comparison.speedup.high) or 1)
    say(good, bad, followed)

    # A step must tell none of the slowdown from all of it, and a culprit must cause a fair part.
    half, quarter = (followed.slowdown**power - 1 for power in (1 / 2, 1 / 4))
    least = min(max(quarter, min(policy.threshold, half)), 0.5)
    policy = replace(policy, threshold=least, comparisons=1, repetitions=None)
    search, known = Bisection(good.hash, commits, followed.slowdown), {c.hash: c for c in commits}
    change, ends_of_step = followed, [good, bad]
    while pair := search.ask():
        ends_of_step = [known.get(each) or repository.commit(each) for each in pair]
        (change,) = comparer.compare([_Pair(followed.new.point, *ends_of_step)], policy)
        say(ends_of_step[0], ends_of_step[1], change := replace(change, label=followed.label))
        if change.comparison:
            search.tell(pair, change.comparison.speedup, change.comparison.verdict == "slower")
        for each, outcome in zip(pair, (change.old, change.new), strict=True):
            if not outcome.timing:
                search.skip(each)
    if search.confirmed and explains:
        (change,) = comparer.explained([change], ends_of_step)
    skipped = tuple(commit for commit in commits if commit.hash in search.skipped)
    confirmation = change if search.confirmed else None
    return Finding(ends, followed, tuple(search.candidates), confirmation, skipped)
