"""Count the CPUs and the MPI ranks that a running program uses."""

import math
import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK")
_LEAST_SHARE = 0.1
"""CPUs count as used if they were busy together for this share of the time that any was."""
_SLACK = 0.25


class Census:
    def __init__(self, ancestor: int) -> None:
        """The program is all descendants of the process `ancestor`."""
        self._ancestor, self._last = psutil.Process(ancestor), time.monotonic()
        self._ranks: set[str] = set()
        self._milliseconds: Counter[int] = Counter()
        """For each number of busy CPUs, how long that many were busy."""
        self.last_busy = time.monotonic()

    def look(self) -> None:
        ranks = {}
        for process in self._ancestor.children(recursive=True):
            with suppress(psutil.Error):
                env = process.environ()
                ranks[process.pid] = next(filter(None, map(env.get, _RANK_VARIABLES)), None)
        if not self._ranks and any(ranks.values()):
            self._milliseconds.clear()  # So far, it has seen only the launcher.
        self._ranks.update(filter(None, ranks.values()))
        workers = [process for process, rank in ranks.items() if rank or not self._ranks]
        allowed = [cpus for process in workers for cpus in _running_threads(process)]
        now = time.monotonic()
        if allowed:
            busy = min(len(allowed), len(set().union(*allowed)))
            self._milliseconds[busy] += math.ceil(1000 * (now - self._last))
            self.last_busy = now
        self._last = now

    @property
    def ranks(self) -> int:
        return max(1, len(self._ranks))

    def threads(self, cpus_busy: float) -> int:
        """The threads of each rank. `cpus_busy` is the run's CPU time over its wall time."""
        return max(1, math.ceil(cpus_used(self._milliseconds, cpus_busy) / self.ranks))


def cpus_used(time_by_cpus: Counter[int], cpus_busy: float) -> int:
    """A short run may end before it is sampled, so its CPU time gives a lower bound."""
    so_far, seen = 0, 1
    for seen in sorted(time_by_cpus, reverse=True):
        so_far += time_by_cpus[seen]
        if so_far >= _LEAST_SHARE * time_by_cpus.total():
            break
    return max(seen, math.ceil(cpus_busy - _SLACK))


def _running_threads(process: int) -> Iterator[set[int]]:
    """For each thread that is running or waits for a CPU, the CPUs that it may use."""
    with suppress(OSError):
        for thread in Path(f"/proc/{process}/task").iterdir():
            with suppress(OSError):
                if (thread / "stat").read_bytes().rpartition(b") ")[2].startswith(b"R"):
                    yield os.sched_getaffinity(int(thread.name))
