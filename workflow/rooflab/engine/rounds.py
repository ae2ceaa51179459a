"""One round of timing, which gives one repetition of each of the points that are compared.

A machine changes its speed within tens of milliseconds. So the processes of a round are put in
parties. The processes of a party are alive together, and take turns to time short batches. A point
that cannot take turns runs alone.
"""

import math
import random
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import TypeVar

from rooflab.backends.process import Finished, Invocation, is_fault
from rooflab.backends.runner import Runner
from rooflab.backends.scratch import Scratch
from rooflab.backends.workload import Verifier, Workload
from rooflab.core.errors import PointFailure
from rooflab.store.timings import Sample, Schedule

K = TypeVar("K", bound=Hashable)

PARTY_MEMORY_SHARE = 0.5
"""The processes of one party may use this share of the machine's memory."""
_PATIENCE, _LEAST_PATIENCE_SECONDS = 20, 15
_LARGEST_PARTY = 16
"""In a larger party, too much time would pass between the batches of two points."""


@dataclass
class Entrant:
    """Everything that is needed to time one point."""

    runner: Runner
    workload: Workload
    cache: str
    schedule: Schedule
    verifier: Verifier


def run_round(
    entrants: Mapping[K, Entrant], memory: float
) -> Iterator[tuple[K, Sample | PointFailure]]:
    """Times each entrant once. Neighbours in the given order are the likeliest to share a party."""
    units = parties({key: own.schedule for key, own in entrants.items()}, memory)
    for number, party in enumerate(random.sample(units, len(units))):
        if len(party) == 1:
            yield party[0], _run_alone(entrants[party[0]])
            continue
        # The first process gets the pages that the last round freed, so the order must vary.
        random.shuffle(party)
        for key, found in zip(party, _take_turns([entrants[key] for key in party]), strict=True):
            yield key, replace(found, party=number) if isinstance(found, Sample) else found


def parties(schedules: Mapping[K, Schedule], memory: float) -> list[list[K]]:
    """Splits the points into parties. A party of several processes fits into `memory` bytes."""
    found = [[key] for key, schedule in schedules.items() if not schedule.turns]
    taking_turns = [key for key, schedule in schedules.items() if schedule.turns]
    size = math.ceil(len(taking_turns) / (math.ceil(len(taking_turns) / _LARGEST_PARTY) or 1))
    held = math.inf
    for key in taking_turns:
        held += (needed := schedules[key].peak_bytes)
        if held > memory or len(found[-1]) == size:
            found.append([])
            held = needed
        found[-1].append(key)
    return found


def _run_alone(own: Entrant) -> Sample | PointFailure:
    try:
        return own.runner.time(own.workload, own.cache, own.schedule, own.verifier)
    except PointFailure as failure:
        return failure


def _take_turns(party: Sequence[Entrant]) -> Iterator[Sample | PointFailure]:
    with ExitStack() as stack:
        outputs = [stack.enter_context(Scratch()) for _ in party]
        ends = party[0].runner.supervisor.run_in_turns(list(map(_invocation, party, outputs)))
        yield from map(_outcome, party, outputs, ends)


def _invocation(own: Entrant, output: Scratch) -> Invocation:
    runner, schedule = own.runner.for_timing(own.schedule), own.schedule
    words = own.workload.timing_arguments(
        own.cache, output, schedule, own.verifier.checksum, turns=schedule.turns
    )
    # A process may wait for ever on a lock that a stopped rival holds.
    patience = _LEAST_PATIENCE_SECONDS + _PATIENCE * schedule.pilot_seconds
    limits = replace(runner.limits, seconds=min(runner.limits.seconds, patience))
    return Invocation((*runner.program, *words), limits, runner.env, runner.cwd, runner.cpus)


def _outcome(own: Entrant, output: Scratch, finished: Finished) -> Sample | PointFailure:
    """The sample or the failure of a process that took turns.

    It may have failed only because another process held a lock, a port or the memory. It is then
    run alone, now and in all later rounds.
    """
    if not (finished.succeeded or is_fault(finished)):
        own.schedule = replace(own.schedule, turns=0)
        return _run_alone(own)
    try:
        found = own.runner.verified_results(own.workload, own.verifier, output, finished)
    except PointFailure as failure:
        return failure
    return own.runner.sample(own.workload, own.schedule, found, finished)
