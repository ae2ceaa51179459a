"""How the threads and ranks of a sampled program spent their time."""

from collections import Counter
from dataclasses import dataclass

from rooflab.analysis.hotspots import is_category, lanes_of, run_length, spread_of
from rooflab.store.counts import MPI, OPENMP, SYSTEM, Profile


@dataclass(frozen=True)
class Balance:
    """The shares are of all samples, which are the time of all threads together."""

    openmp: float
    mpi: float
    system: float
    asleep: float
    """The share of the run in which no thread works, or MPI starts or ends."""
    of_threads: float | None
    of_ranks: float | None
    """The imbalance: one minus the mean work over the largest. It is None if there is only one."""


def balance_of(profile: Profile, cpus: int) -> Balance:
    total = sum(profile.functions.values()) or 1
    lanes: dict[int | None, Counter[object]] = {}
    for thread, lane in zip(profile.threads, lanes_of(profile, cpus), strict=True):
        lanes.setdefault(thread.rank, Counter())[lane] += thread.working
    if len(lanes) > 1:
        lanes.pop(None, None)  # The launcher is no rank.
    spreads = [spread_of(list(own.values()), max(1, cpus // len(lanes))) for own in lanes.values()]
    threaded = [spread.imbalance for spread in spreads if spread.threads > 1]
    ranks = spread_of([own.total() for own in lanes.values()], max(1, len(lanes)))
    idle = 1 - 1 / (len(lanes) * ranks.busiest) if len(lanes) > 1 else None
    system = profile.functions.get(SYSTEM, 0) + sum(
        part.system for name, part in profile.function_parts.items() if not is_category(name)
    )
    awake, length = run_length(profile, cpus)
    return Balance(
        openmp=profile.functions.get(OPENMP, 0) / total,
        mpi=profile.functions.get(MPI, 0) / total,
        asleep=1 - awake / length if length else 0,
        system=system / total,
        of_threads=max(threaded, default=None),
        of_ranks=idle and max(0, idle),
    )
