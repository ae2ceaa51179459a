"""Stored descriptions of a machine and of its measured ceilings."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Machine:
    """The machine that kernels run on, as far as this process may use it."""

    identity: str
    cpu: str
    architecture: str
    vector_extension: str
    os: str
    cpus: tuple[int, ...]
    """The CPUs in the order that threads take them: one of each core first, then their siblings."""
    cores: int
    caches: dict[str, int]
    """The sizes of the first core's L1 and L2, and of all L3 caches together, if there are any."""
    memory: int
    nodes: int = 1
    """How many such machines a job had, for the ranks of a command."""
    capacities: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """The bytes of each cache level that the first core can use, then the first two, and so on."""
    caches_assumed: bool = False
    """Linux gave no size for L1 or L2, so common ones stand in `caches`."""
    groups: tuple[int, ...] = ()
    """The thread counts that fill the first L3, the first socket and the fastest kind of core."""
    is_hybrid: bool = False
    """It has cores of more than one kind."""
    cpu_quota: float | None = None
    """The CPUs' worth of time that a control group allows, if that is fewer than it has."""
    is_memory_limited: bool = False
    """`memory` is the limit of a control group."""

    def capacity(self, level: str, threads: int) -> int:
        """The bytes of a cache level that so many threads can use together."""
        used = min(threads, self.cores)
        if level in self.capacities:
            return self.capacities[level][used - 1]
        return self.caches.get(level, 0) * (1 if level == "L3" else used)

    @property
    def scope(self) -> dict[str, int]:
        """Without an L3, `L3` is the whole of the last level that there is."""
        if not self.caches:  # An imported run knows at most the name of its CPU.
            return {}
        return {"cores": self.cores, "L3": self.cores * self.caches["L2"], **self.caches}


@dataclass(frozen=True)
class Host:
    """Where a record was made: the `identity` of the machine, and its host name."""

    machine: str
    host: str


@dataclass(frozen=True)
class Ceiling:
    """FLOP/s, OP/s or B/s: the best of all runs, and their median."""

    name: str
    threads: int
    best: float
    typical: float


@dataclass(frozen=True)
class Reach:
    """The largest working set that a cache held in the probe. It is at most the cache's size."""

    level: str
    threads: int
    bytes: int


@dataclass(frozen=True)
class Probe:
    created: float
    machine: Machine
    compiler: str
    vector_bits: int
    ceilings: tuple[Ceiling, ...]
    reaches: tuple[Reach, ...]
    sizes: dict[str, int]
    """The working set at which each level was measured, by `LEVEL/threads`."""
    by_size: dict[int, dict[int, float]] = field(default_factory=dict)
    """For each thread count, the bandwidth ceiling at each working set of the sweep."""
    was_throttled: bool = False
    """A CPU quota stopped the probe at times, so its ceilings may be too low."""
