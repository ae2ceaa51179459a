"""The only code that builds, checks and times points. It takes what it can from the store."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Self

from rooflab.backends.dependencies import UNKNOWN, Surroundings
from rooflab.backends.process import ProcessSupervisor
from rooflab.backends.revisions import UNAFFECTED, leak, uses_any
from rooflab.backends.runtime import prepare_runtime
from rooflab.backends.tracing import Trace
from rooflab.core.point import Point
from rooflab.core.progress import Progress
from rooflab.core.units import show_seconds
from rooflab.core.workspace import Workspace
from rooflab.engine.building import Builds
from rooflab.engine.check.agreement import check_and_compare
from rooflab.engine.comparison import ITSELF, compare, timed_of
from rooflab.engine.plan import MEMORY_SHARE, Plan
from rooflab.engine.records import Records
from rooflab.engine.runners import Runners
from rooflab.engine.screening import Screen
from rooflab.engine.strategy import Batch, Evaluation
from rooflab.engine.timing import Timer
from rooflab.engine.user_code import UserCode
from rooflab.spec.layout import Layout, lay_out
from rooflab.store.checks import PASSING, Check
from rooflab.store.store import Store
from rooflab.store.timings import Timing

_PYTHON_BYTES = 2**29
"""The memory that a reference may use for its packages, beyond its arrays and `measure.memory`."""
_log = logging.getLogger(__name__)


class Evaluator:
    """Each stage runs the stages before it where needed, and nothing is done twice.

    The `build`, `check` and `measure` rules each run one stage in a process of their own, and pass
    `builds` and `checks` on to the next.
    """

    def __init__(self, workspace: Workspace, plan: Plan, builds: Builds | None = None) -> None:
        self.workspace, self.plan, self.builds = workspace, plan, builds or Builds()
        here = Surroundings(workspace.work)
        self.records = Records(Store(workspace.store), plan, self.builds, here)
        self.checks = self.records.checks
        self._unobserved: set[str] = set()
        self._screen = Screen()

    def __enter__(self) -> Self:
        plan, runtime = self.plan, prepare_runtime(self.workspace.work)
        memory = int(MEMORY_SHARE * plan.machine.memory)
        if plan.policy.memory:
            memory = min(memory, plan.policy.memory + plan.memory_needed + _PYTHON_BYTES)
        self._exits = ExitStack()
        supervisor = self._exits.enter_context(ProcessSupervisor(runtime))
        self._user_code = self._exits.enter_context(UserCode(runtime, self.workspace.root, memory))
        self.runners = Runners(plan, self.builds, supervisor, self.workspace.work)
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    @property
    def retry(self) -> bool:
        """Whether a point failed for a reason that its dependencies may not show.

        The next run then tries it again.
        """
        return self.records.has_timing_failure or any(
            check.scalars is None and check.status != "skipped" for check in self.checks.values()
        )

    def build(self, points: Sequence[Point]) -> None:
        self.builds.extend(self.plan, points, self.workspace.work, len(self.plan.machine.cpus))

    def check(self, points: Sequence[Point]) -> dict[Point, Check]:
        self.build(new := [point for point in points if point not in self.checks])
        pending = defaultdict(list)
        for point in new:
            if known := self._build_failure(point) or self.records.recall_check(point):
                self.checks[point] = known
            else:
                pending[self.records.problem(point)].append(point)

        progress = Progress(self.plan.name)
        for members in pending.values():
            for point, check in self._check_and_keep(members):
                self.checks[point] = check
                done = len(self.checks)
                share = min(done / len(points), 1)
                progress.update(f"checking ({done} of {len(points)} points done)", share)
        return {point: self.checks[point] for point in points}

    def run(self, batch: Batch) -> dict[Point, Evaluation]:
        """Builds and checks the points of a batch, and times those that pass."""
        self.build(points := batch.points)
        if batch.repetitions == 0:
            points = [point for point in points if self._build_failure(point) or self._begun(point)]
        slow = {p: why for p in points if batch.limit and (why := self._too_slow(p, batch.limit))}
        checks = slow | self.check([point for point in points if point not in slow])
        layouts = {p: self.layout(p) for p, check in checks.items() if check.status in PASSING}
        journal = self.workspace.work_file(self.plan.name, "race" if batch.race else "rounds")
        timings = Timer(self.runners, self.records, layouts, batch, journal).run()

        timed = {p: timed_of(t) for p, t in timings.items() if batch.race and not t.failure}
        first = timed.get(points[0]) if timed else None
        compared = {
            point: ITSELF if own is first else compare(first, own, self.plan.policy)
            for point, own in timed.items()
            if first
        }
        return {p: Evaluation(checks[p], timings.get(p), compared.get(p)) for p in points}

    def _too_slow(self, point: Point, limit: float) -> Check | None:
        """Returns a `skipped` check if one call takes far longer than `limit`.

        A point that already has a check is not tested.
        """
        if self._build_failure(point) or self.records.recall_check(point):
            return None
        if known := self.records.recall_too_slow(point, limit):
            return known
        passed = (each for each, check in self.checks.items() if check.status in PASSING)
        self._screen.prime(self.runners, point, passed)
        trace = Trace(self.runners.supervisor.runtime)
        if not self._screen.is_too_slow(replace(self.runners, trace=trace), point, limit):
            return None
        why = (
            "The search dropped it before its check, since one call took over "
            f"{show_seconds(limit)}, which is far longer than the best point takes."
        )
        inputs = self._user_code.dependencies(self.plan.kernel(point).inputs)
        check = Check(time.time(), "skipped", why, slower_than=limit)
        return self.records.keep_check(point, check, (trace.dependencies(), inputs))

    def layout(self, point: Point) -> Layout:
        """The point's arrays. Their sizes may depend on scalars that `inputs.py` returned."""
        scalars = self.checks[point].scalars if point in self.checks else None
        scope = self.plan.scope(point) | (scalars or {})
        return lay_out(self.plan.kernel(point), point.precision, scope)

    def _check_and_keep(self, points: Sequence[Point]) -> Iterator[tuple[Point, Check]]:
        """Checks the points of one problem, and stores each check with its dependencies.

        The points are checked one after another, so every process since the last result belongs to
        the next point.
        """
        runtime, kernel = self.runners.supervisor.runtime, self.plan.kernel(points[0])
        running, reference = Trace(runtime), Trace(runtime)
        runners = replace(self.runners, trace=running, reference_trace=reference)
        for point, check in check_and_compare(runners, points):
            (own := Trace(runtime)).take(running)
            if check.scalars is None:  # Its inputs or its reference failed, and are tried again.
                yield point, check
                continue
            found = own.dependencies()
            check = self._of_revision(point, check, own)
            # One point that crashed by chance is no reason to repeat a finished search.
            may_be_chance = own.may_fail_by_chance and not self.plan.request.experiment.search
            if check.status in ("crashed", "timeout") and may_be_chance:
                found["unobserved:the cause of its failure"] = UNKNOWN
            if (why := own.obstacle) and point.variant not in self._unobserved:
                self._unobserved.add(point.variant)
                _log.warning(
                    "rooflab cannot see which files '%s' reads, so every run measures it again. "
                    "The cause: %s.",
                    *(point.variant, why),
                )
            inputs, answers = map(self._user_code.dependencies, (kernel.inputs, kernel.reference))
            observed = found, inputs, answers or reference.dependencies()
            yield point, self.records.keep_check(point, check, observed)

    def _of_revision(self, point: Point, check: Check, trace: Trace) -> Check:
        """Fails the check of a revision if its processes read code from the working tree."""
        recipe = self.plan.recipe(point)
        if (revision := recipe.variant.revision) is None:
            return check
        read = dict.fromkeys(use.path for use in trace.uses() if use.letter in "rxu")
        if why := leak(revision, read, is_build=False):
            return Check(check.created, "build_failed", why, scalars=check.scalars)
        if trace.obstacle or self.builds.of(recipe).uses_revision or uses_any(revision, read):
            return check
        return replace(check, message=f"{check.message} {UNAFFECTED}".lstrip())

    def _begun(self, point: Point) -> Timing | None:
        return self.records.recall(self.records.timing_path(point, is_partial=True), Timing)

    def _build_failure(self, point: Point) -> Check | None:
        for recipe in self.plan.recipes(point):
            if failure := self.builds.of(recipe).failure:
                whose = (
                    f"The reference variant '{recipe.variant.name}' could not be built. "
                    * recipe.is_reference
                )
                return Check(time.time(), failure.status, whose + failure.message)
        return None
