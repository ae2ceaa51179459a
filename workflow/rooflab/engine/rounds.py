"""One round of timing, which gives one repetition of each of the points that are compared."""

import random
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

from rooflab.backends.protocol import Runner
from rooflab.backends.workload import Verifier, Workload
from rooflab.core.errors import PointFailure
from rooflab.engine.comparison import Comparison, compare, timed_in_rounds
from rooflab.engine.stopping import stop_reasons
from rooflab.spec.objects import MeasurePolicy
from rooflab.store.timings import Sample, Schedule

K = TypeVar("K", bound=Hashable)


@dataclass
class Entrant:
    """All that is needed to time one point."""

    runner: Runner
    workload: Workload
    cache: str
    schedule: Schedule
    verifier: Verifier


def run_round(entrants: Mapping[K, Entrant]) -> Iterator[tuple[K, Sample | PointFailure]]:
    for key in random.sample(list(entrants), len(entrants)):
        own = entrants[key]
        try:
            yield key, own.runner.time(own.workload, own.cache, own.schedule, own.verifier)
        except PointFailure as failure:
            yield key, failure


def time_pair(baseline: Entrant, other: Entrant, policy: MeasurePolicy) -> Comparison:
    """Time two programs against each other, and store nothing. Raises `PointFailure`."""
    entrants = dict(enumerate((baseline, other)))
    samples: dict[int, list[Sample]] = {0: [], 1: []}
    while not stop_reasons(samples, samples, policy, [(0, 1)]):
        for key, found in run_round(entrants):
            if isinstance(found, PointFailure):
                raise found
            samples[key].append(found)
    return compare(timed_in_rounds(samples[0]), timed_in_rounds(samples[1]), policy)
