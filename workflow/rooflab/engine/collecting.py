"""Run the collectors on the timed points that `count` and `profile` choose."""

import statistics
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from rooflab.collectors import translation
from rooflab.collectors.base import Collected, Collector, Inspection
from rooflab.collectors.subject import Subject
from rooflab.collectors.table import COLLECTORS
from rooflab.collectors.traffic import cache_sizes
from rooflab.core.errors import PointFailure
from rooflab.core.point import Point
from rooflab.core.progress import Countdown
from rooflab.engine.auto_count import collecting_seconds
from rooflab.engine.evaluator import Evaluator
from rooflab.engine.workloads import Workloads
from rooflab.store.counts import Counts, Profile, Tally
from rooflab.store.records import Outcome, RunRecord
from rooflab.store.searches import FINALIST
from rooflab.store.store import look_up
from rooflab.store.symptoms import Symptoms
from rooflab.store.timings import Schedule

_FOLDERS = {Counts: "counts", Profile: "profiles", Symptoms: "symptoms"}


def collect(
    evaluator: Evaluator,
    run: RunRecord,
    cheap: Mapping[Point, bool] | None = None,
    later: float = 0,
) -> RunRecord:
    """Returns the run with the collected records added.

    `cheap` has the points that `count: auto` watches, each with whether it is counted too. `later`
    is the seconds that the caller will need afterwards, which the time left includes.
    """
    evaluator.build([each.point for each in run.outcomes if each.stage == FINALIST])
    jobs = [
        _PointJob(evaluator, run, outcome, (cheap or {}).get(outcome.point))
        for outcome in run.outcomes
    ]
    pending, plan = [job for job in jobs if job.tasks], evaluator.plan
    # Each point in progress needs a CPU of its own, and room in memory.
    cpus = plan.machine.cpus[: max(1, plan.machine.memory // max(1, plan.memory_needed))]
    cpus = cpus[: max(1, len(pending))]
    guesses: dict[Hashable, float] = {}
    for job in pending:
        alone, beside = job.expected_seconds()
        guesses |= {(job, "alone"): alone, (job, "beside"): beside / len(cpus)}
    with Countdown(run.name, guesses, later) as countdown:
        for number, job in enumerate(pending, 1):
            with countdown.part((job, "alone"), f"examining point {number} of {len(pending)}"):
                needs_machine = any(task.collector.needs_machine for task in job.tasks)
                if needs_machine and (inspection := job.inspection()):
                    job.collect_alone(replace(inspection, tell=countdown.tell))
        _collect_side_by_side(pending, cpus, countdown)
    return replace(run, outcomes=tuple(job.outcome for job in jobs))


def _collect_side_by_side(
    jobs: list["_PointJob"], cpus: Sequence[int], countdown: Countdown
) -> None:
    def work(job: _PointJob, inspection: Inspection | None, cpu: int, number: int) -> None:
        with countdown.part((job, "beside"), f"counting point {number} of {len(jobs)}", len(cpus)):
            if inspection:
                job.collect(inspection, cpu)

    free = list(cpus)
    running: dict[Future[None], int] = {}
    with ThreadPoolExecutor(len(cpus)) as pool:
        for number, job in enumerate(jobs, 1):
            if not free:
                for finished in wait(running, return_when=FIRST_COMPLETED).done:
                    finished.result()
                    free.append(running.pop(finished))
            inspection, cpu = job.inspection() if job.tasks else None, free.pop()
            running[pool.submit(work, job, inspection, cpu, number)] = cpu
    for finished in running:
        finished.result()


@dataclass
class _Task:
    """A record that the store does not have yet."""

    collector: Collector
    path: Path
    so_far: Collected | None = None


class _PointJob:
    """The records that are to be collected for one point."""

    def __init__(
        self, evaluator: Evaluator, run: RunRecord, outcome: Outcome, is_cheap: bool | None
    ) -> None:
        self._evaluator, self._plan, self.outcome = evaluator, evaluator.plan, outcome
        self.tasks: list[_Task] = []
        self._has_roof = bool(run.probe or run.declared)
        self._is_cheap, self._is_watched = bool(is_cheap), is_cheap is not None
        self._is_brief = self._is_watched
        if outcome.timing and outcome.work and not outcome.has_rough_time:
            self._seconds = statistics.median(outcome.timing.times)
            threads, size = outcome.point.threads * outcome.point.ranks, outcome.work.working_set
            self._caches = cache_sizes(run, threads, size or 0, translation.is_available())
            for kind in self._wanted():
                self._look_up(kind)

    def expected_seconds(self) -> tuple[float, float]:
        return collecting_seconds(self.outcome, [task.collector.gives for task in self.tasks])

    def inspection(self) -> Inspection | None:
        """Prepares what a collector is given, or returns None if the inputs cannot be made.

        The inputs may be large, so `collect_alone` and `collect` free them when they end.
        """
        plan, point = self._plan, self.outcome.point
        schedule = (self.outcome.timing and self.outcome.timing.schedule) or Schedule()
        try:
            data, _ = Workloads(plan).of(point, varies=schedule.on_new_inputs)
        except PointFailure as failure:
            while self.tasks:
                self._note(self.tasks.pop().collector.gives, failure.message)
            return None
        work, timeout = self._evaluator.workspace.work, plan.policy.timeout
        subject = Subject(
            point,
            plan.recipe(point),
            data,
            schedule,
            self._seconds,
            plan.machine,
            work,
            timeout,
            self._is_brief,
        )
        runner = self._evaluator.runners.of(point, pinned=bool(subject.variant.command))
        product = self._evaluator.runners.builds.of(plan.recipe(point)).product
        return Inspection(subject, runner, self._caches, product.placed if product else {})

    def collect_alone(self, inspection: Inspection) -> None:
        with inspection.subject.data:
            for task in list(self.tasks):
                seen = self._with_profile(inspection)
                self._advance(task, partial(task.collector.collect_alone, seen))

    def collect(self, inspection: Inspection, cpu: int) -> None:
        with inspection.subject.data:
            for task in list(self.tasks):
                seen = self._with_profile(inspection)
                self._advance(task, partial(task.collector.collect, seen, task.so_far, cpu))
                if task in self.tasks and task.so_far:
                    self._evaluator.records.keep(self.outcome.point, task.path, task.so_far)
                    self._attach(task.so_far)

    def _wanted(self) -> Iterator[type[Collected]]:
        experiment, point = self._plan.request.experiment, self.outcome.point
        is_counted = self._is_cheap or self._plan.meets(experiment.count, point)
        # A program's counts are of its hot functions, which only its profile can name.
        needs_profile = is_counted and self._plan.variant(point).command
        if needs_profile or self._plan.meets(experiment.profile, point):
            self._is_brief = False
            yield Profile
        if is_counted:
            yield Counts
        # Symptoms are found by the harness, which a whole program does not have.
        is_kernel = not self._plan.variant(point).command
        if is_kernel and self._has_roof and (is_counted or self._is_watched):
            yield Symptoms

    def _with_profile(self, inspection: Inspection) -> Inspection:
        made = (task.so_far for task in self.tasks if isinstance(task.so_far, Profile))
        return replace(inspection, profile=next(made, self.outcome.profile))

    def _look_up(self, kind: type[Collected]) -> None:
        plan, point, why = self._plan, self.outcome.point, None
        for collector in (each for each in COLLECTORS if each.gives is kind):
            if not (why := collector.obstacle(plan.variant(point), plan.machine)):
                means = collector.identify(), self._caches, *["brief"] * self._is_brief
                path = self._evaluator.records.collected_path(point, _FOLDERS[kind], means)
                if kept := look_up(path, kind, plan.request.not_before):
                    self._attach(kept)
                else:
                    self.tasks.append(_Task(collector, path))
                return
        self._note(kind, str(why))

    def _advance(self, task: _Task, step: Callable[[], Collected | None]) -> None:
        try:
            task.so_far = step()
        except PointFailure as failure:
            self._note(task.collector.gives, failure.message)
            self.tasks.remove(task)

    def _note(self, kind: type[Collected], why: str) -> None:
        """Say why a record is missing. The note is not stored, so the next run tries again."""
        if kind is Symptoms or self._is_brief:  # The experiment did not ask for it.
            return
        notes = (why,)
        self._attach(
            Counts(0, Tally(), notes=notes) if kind is Counts else Profile(0, {}, notes=notes)
        )

    def _attach(self, record: Collected) -> None:
        if isinstance(record, Counts):
            self.outcome = replace(self.outcome, counts=record)
        elif isinstance(record, Symptoms):
            self.outcome = replace(self.outcome, symptoms=record)
        else:
            self.outcome = replace(self.outcome, profile=record)
