"""Time points in rounds. Each repetition is a process of its own."""

import os
import random
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from rooflab.backends.environment import replaced_settings
from rooflab.backends.runner import Pilot
from rooflab.core.errors import PointFailure
from rooflab.core.files import read_cached, write_json
from rooflab.core.groups import grouped
from rooflab.core.point import Point
from rooflab.core.progress import Progress
from rooflab.engine.check.timed import TimedProblem, TimedVerifier
from rooflab.engine.groups import Group, cohorts, compared_groups
from rooflab.engine.records import Records
from rooflab.engine.rounds import PARTY_MEMORY_SHARE, Entrant, run_round
from rooflab.engine.runners import Runners
from rooflab.engine.schedule import choose_schedules, run_pilot
from rooflab.engine.stopping import FEWEST, stop_reasons, warm_up_rounds
from rooflab.engine.strategy import Batch
from rooflab.engine.turns import turn_warm_up, with_turns
from rooflab.engine.twins import find_twins
from rooflab.engine.workloads import Workloads, workload_bytes
from rooflab.spec.layout import Layout
from rooflab.store.checks import Check, Failure
from rooflab.store.timings import Sample, Schedule, Timing

_SCRATCH_SHARE = 8
_SAVE_SECONDS = 1.0


def _token() -> str:
    return os.urandom(8).hex()


@dataclass
class _Rounds:
    """A point's repetitions so far. They are saved now and then, so that a killed run can go on."""

    interleaving: str
    checked: float | None
    created: float = field(default_factory=time.time)
    samples: list[Sample] = field(default_factory=list)
    schedule: Schedule | None = None
    stop_reason: str = ""


class Timer:
    """Times those points of a batch whose layouts are given, unless the store has them.

    Points that are compared form a group. If one of them must be timed, all are timed again, since
    the machine's speed differs from run to run. With the batch's `repetitions`, the timings are
    partial: each point is brought up to that many on its own, and a later timer may add more.
    """

    def __init__(
        self,
        runners: Runners,
        records: Records,
        layouts: dict[Point, Layout],
        batch: Batch,
        journal: Path,
    ) -> None:
        self._runners, self._records, self._plan = runners, records, runners.plan
        self._layouts, self._journal, self._batch = layouts, journal, batch
        self._checks, self._workloads = records.checks, Workloads(self._plan)
        self._is_partial = batch.repetitions is not None
        self._links = self._plan.links
        if batch.race:
            self._links = [dict.fromkeys(layouts, first) for first in list(layouts)[:1]]
            self._paths = records.race_paths(list(layouts), batch.race)
        else:
            self._paths = {p: records.timing_path(p, self._is_partial) for p in layouts}
        self._stored = {
            point: kept
            for point, path in self._paths.items()
            if (kept := records.recall(path, Timing)) and _stands(kept, self._checks[point])
        }
        self._done = {
            point: kept
            for point, kept in self._stored.items()
            if kept.failure or len(kept.samples) >= (batch.repetitions or 0)
        }
        self._twins: dict[Point, list[Point]] = {}
        """For each point that is timed: itself, and then the points that share its timing."""
        self._timed_as: dict[Point, Point] = {}
        self._tokens: dict[Point, str] = {}
        self._progress = Progress(self._plan.name)

    def run(self) -> dict[Point, Timing]:
        plan, saved = self._plan, dict[str, _Rounds]()
        groups = [self._without_twins(group) for group in self._pending_groups()]
        if not self._is_partial:
            saved = read_cached(self._journal, dict[str, _Rounds]) or {}
        if not (self._is_partial or self._batch.race):
            for name in replaced_settings() if groups else ():
                self._progress.say(
                    f"{name} is ignored, because the 'threads' axis sets the thread count."
                )
        problems = {point: self._records.problem(point) for point in self._twins}
        sizes = {
            problem: workload_bytes(plan, point, self._layouts[point])
            for point, problem in problems.items()
        }
        for cohort in cohorts(groups, problems, sizes, plan.machine.memory // _SCRATCH_SHARE):
            with ExitStack() as stack:
                points = [point for group in cohort for point in group]
                examples = {problems[point]: point for point in points}
                data = {problem: self._problem(p, stack) for problem, p in examples.items()}
                self._time_cohort(cohort, {point: data[problems[point]] for point in points}, saved)
        if groups and not self._is_partial:
            self._journal.unlink(missing_ok=True)
        return self._done

    def _pending_groups(self) -> list[Group]:
        """The groups that must be timed.

        Stored timings are used only if all of a group's were made together.
        """
        if self._is_partial:
            return [[point] for point in self._layouts if point not in self._done]
        points = [p for p in self._layouts if not (p in self._done and self._done[p].failure)]
        pending = []
        for group in compared_groups(points, lambda point: point.contest, *self._links):
            if together := self._timed_together(group):
                self._done |= together
                continue
            pending.append(group)
            for point in group:
                self._done.pop(point, None)
        return pending

    def _timed_together(self, group: Group) -> dict[Point, Timing] | None:
        """The newest stored timings of the whole group that were made together, if there are any.

        After an edit is undone, the timings of the unedited rivals are found among the replaced
        records.
        """
        if not all(point in self._done for point in group):
            return None
        found = {point: {_occasion(self._done[point]): self._done[point]} for point in group}
        if len({occasion for own in found.values() for occasion in own}) > 1:
            for point in group:
                for old in self._records.replaced_timings(self._paths[point]):
                    if not old.failure and _stands(old, self._checks[point]):
                        found[point].setdefault(_occasion(old), old)
        first = found[group[0]]
        if not (shared := set(first).intersection(*found.values())):
            return None
        newest = max(shared, key=lambda occasion: first[occasion].created)
        return {point: own[newest] for point, own in found.items()}

    def _without_twins(self, group: Group) -> Group:
        sets = find_twins(group, self._runners, self._records) if group[1:] else [group]
        self._twins |= {twins[0]: twins for twins in sets}
        self._timed_as |= {point: twins[0] for twins in sets for point in twins}
        self._tokens |= dict.fromkeys(group, _token())
        return [twins[0] for twins in sets]

    def _problem(self, point: Point, stack: ExitStack) -> TimedProblem | PointFailure:
        try:
            workload, inputs = self._workloads.of(point)
        except PointFailure as failure:
            return failure
        stack.enter_context(workload)
        if inputs.layout != self._layouts[point]:
            why = (
                "inputs() returned other sizes than it did for the check. Make it draw random "
                "numbers only from its argument 'rng'."
            )
            return PointFailure("crashed", why)
        return TimedProblem(self._runners, point, workload, inputs, stack)

    def _time_cohort(
        self,
        groups: list[Group],
        problems: dict[Point, TimedProblem | PointFailure],
        saved: dict[str, _Rounds],
    ) -> None:
        rounds = {point: own for group in groups for point, own in self._begin(group, saved)}
        verifiers = {}
        for point, problem in problems.items():
            if isinstance(problem, PointFailure):
                self._fail(point, problem, "making its inputs for the timing")
            else:
                verifiers[point] = TimedVerifier(problem, point, self._checks[point])
        entered = [self._enter(group, rounds, verifiers) for group in groups]
        next_save = 0.0
        entered = [group for group in entered if not self._finish(group, rounds)]
        while entered:
            # A group's rounds are spread over the whole run, so that they see the machine's drift.
            for group in random.sample(entered, len(entered)):
                self._run_round(group, rounds)
                # A group is stored at once, since a job may be cancelled or run out of time.
                if self._finish(group, rounds):
                    entered = [other for other in entered if other is not group]
                if not self._is_partial and time.monotonic() >= next_save:
                    unfinished = {self._paths[p].stem: rounds[p] for g in entered for p in g}
                    write_json(self._journal, unfinished)
                    next_save = time.monotonic() + _SAVE_SECONDS

    def _run_round(self, group: dict[Point, Entrant], rounds: dict[Point, _Rounds]) -> None:
        active = {point: own for point, own in group.items() if not rounds[point].stop_reason}
        self._show_progress(rounds)
        is_whole = len(active) == len(group)
        # If a round needs several parties, this order keeps a point in one with its baseline.
        baseline_of, draw = self._plan.baseline_of, cache(lambda _: random.random())
        order = sorted(active, key=lambda p: (draw(baseline_of.get(p, p.contest)), draw((p,))))
        memory = PARTY_MEMORY_SHARE * self._plan.machine.memory
        for point, found in run_round({point: active[point] for point in order}, memory):
            if isinstance(found, PointFailure):
                self._fail(point, found)
                del group[point]
            else:
                rounds[point].samples.append(found)
                rounds[point].schedule = group[point].schedule
        if is_whole:
            self._drop_warm_up(list(group), rounds)

    def _show_progress(self, rounds: Mapping[Point, _Rounds]) -> None:
        """Most points stop after about twice the fewest rounds, and a pilot costs about two."""
        if not self._progress.is_due:
            return
        usual = self._plan.policy.repetitions or 2 * FEWEST
        begun = sum(
            min((len(own.samples) + 2) / (usual + 2), 0.95)
            for point, own in rounds.items()
            if own.schedule and point not in self._done
        )
        done, total = len(self._done), len(self._layouts)
        left = len(self._timed_as) or 1
        share = (done - total + left + begun) / left
        self._progress.update(f"timing ({done} of {total} points done)", share)

    def _begin(self, group: Group, saved: dict[str, _Rounds]) -> list[tuple[Point, _Rounds]]:
        """A group goes on from its saved rounds only if all of its members have them."""
        if self._is_partial and (kept := self._stored.get(group[0])):
            samples = list(kept.samples)
            return [(group[0], _Rounds(kept.interleaving, None, 0, samples, kept.schedule))]
        found = [
            (point, own)
            for point in group
            if (own := saved.get(self._paths[point].stem))
            and own.created >= self._plan.request.not_before
            and _stands(own, self._checks[point])
        ]
        if len(found) == len(group) and len({own.interleaving for _, own in found}) == 1:
            return found
        # If a group is too large for memory, its parts get names that agree before the slash.
        interleaving = f"{self._tokens[group[0]]}/{_token()}"
        return [(point, _Rounds(interleaving, self._checks[point].created)) for point in group]

    def _enter(
        self, group: Group, rounds: dict[Point, _Rounds], verifiers: dict[Point, TimedVerifier]
    ) -> dict[Point, Entrant]:
        """Run the pilots that the group lacks. Returns the points that have not failed."""
        pilots: dict[Point, Pilot] = {}
        for point in (p for p in group if p in verifiers and not rounds[p].schedule):
            self._show_progress(rounds)
            own, variant = verifiers[point], self._plan.variant(point)
            try:
                pilots[point] = run_pilot(own.runner, variant, own.workload, point.cache, own)
            except PointFailure as failure:
                self._fail(point, failure)
        all_pilots = list(pilots.values())
        for point, chosen in zip(pilots, choose_schedules(all_pilots), strict=True):
            rounds[point].schedule = self._with_turns(point, chosen, pilots[point], all_pilots)
        return {
            point: Entrant(verifier.runner, verifier.workload, point.cache, schedule, verifier)
            for point in group
            if (verifier := verifiers.get(point)) and (schedule := rounds[point].schedule)
        }

    def _with_turns(
        self, point: Point, schedule: Schedule, pilot: Pilot, group: Sequence[Pilot]
    ) -> Schedule:
        """Lets the point take turns with its rivals, if it can.

        A command has no batches to take turns with. A GPU may serve only one process, or lack the
        memory for several.
        """
        variant = self._plan.variant(point)
        if variant.command or variant.device != "cpu":
            return schedule
        held = None if "setup" in variant.hooks else sum(s.nbytes for s in self._layouts[point])
        last_cache = max(self._plan.machine.caches.values(), default=0)
        warm_up = (
            1 if point.cache == "cold" else turn_warm_up(pilot.later_seconds, held, last_cache)
        )
        return with_turns(schedule, pilot, group, warm_up, self._plan.policy)

    def _drop_warm_up(self, group: Group, rounds: dict[Point, _Rounds]) -> None:
        """A program's first runs may fill a cache on disk. The whole group drops those rounds."""
        programs = [point for point in group if self._plan.variant(point).command]
        times = ([sample.seconds for sample in rounds[point].samples] for point in programs)
        if count := max(map(warm_up_rounds, times), default=0):
            for point in group:
                del rounds[point].samples[:count]

    def _finish(self, group: Mapping[Point, Entrant], rounds: dict[Point, _Rounds]) -> bool:
        """Store the group's records, if all of its points have had enough repetitions."""
        samples = {point: rounds[point].samples for point in group}
        if active := {point for point in group if not rounds[point].stop_reason}:
            for point, reason in self._stop_reasons(samples, active).items():
                rounds[point].stop_reason = reason
        if not all(rounds[point].stop_reason for point in group):
            return False
        for point in group:
            own = rounds[point]
            timing = Timing(time.time(), own.interleaving, tuple(own.samples), own.stop_reason)
            self._keep(point, replace(timing, schedule=own.schedule, is_paired=True))
        return True

    def _stop_reasons(
        self, samples: Mapping[Point, Sequence[Sample]], active: set[Point]
    ) -> dict[Point, str]:
        if (wanted := self._batch.repetitions) is not None:
            return {point: "model" for point in active if len(samples[point]) >= wanted}
        pairs = (
            (other, point)
            for point in samples
            for twin in self._twins[point]
            for link in self._links
            if twin in link and (other := self._timed_as.get(link[twin])) in samples and other
        )
        contests = grouped(samples, lambda point: point.contest).values()
        return stop_reasons(samples, active, self._plan.policy, pairs, contests)

    def _fail(
        self, point: Point, failure: PointFailure, when: str = "while being timed it"
    ) -> None:
        why = failure.about(f"It passed its check, but {when}")
        failed, limits = Failure(failure.status, why), self._plan.asked_limits
        self._keep(point, Timing(time.time(), "", (), "failed", failed, limits))

    def _keep(self, timed: Point, timing: Timing) -> None:
        twins = self._twins[timed]
        timing = replace(timing, origin=self._plan.origin, program=_token() if twins[1:] else "")
        for point in twins:
            self._done[point] = own = replace(timing, checked=self._checks[point].created)
            extends = self._is_partial and point in self._stored and not timing.failure
            self._records.keep(point, self._paths[point], own, extends)


def _occasion(timing: Timing) -> str:
    """A name that is equal for the points of a group that were timed together, even in parts."""
    return timing.interleaving.partition("/")[0]


def _stands(timed: Timing | _Rounds, check: Check) -> bool:
    """Whether the timed outputs are still known to be right under this check.

    A timing's key includes neither the reference nor the tolerance, so that changing them need not
    cost a new measurement.
    """
    checksums = {sample.checksum for sample in timed.samples}
    return timed.checked == check.created or checksums == {check.checksum} != {None}
