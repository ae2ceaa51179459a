"""The stored counts and profile of a point.

These classes belong to the stored format, under the rules of `records.py`. Every amount is for one
call. None, or a missing key, is unknown, and never stands for zero.
"""

from dataclasses import dataclass, field

OPENMP = "(OpenMP runtime)"
"""The name under which all of its functions are stored."""
MPI = "(MPI)"
"""Everything under a call of MPI, except the calls below."""
MPI_START = "(MPI start and end)"
"""MPI_Init and MPI_Finalize."""
SYSTEM = "(operating system)"
"""System time that could not be traced to the code that caused it."""
ROUGH_SHARES = "The shares are rough"
"""How the note on a program's profile with few samples begins."""


@dataclass(frozen=True)
class Tally:
    """What a whole call does, or one function or loop nest of it."""

    flops: dict[str, float] | None = None
    """The FLOPs, by the name of their peak: fp64, fp32, fp16, fp16_tensor."""
    fused_flops: float | None = None
    """The FLOPs of fused multiply-adds, which are two for each lane."""
    widths: dict[int, float] | None = None
    """FLOPs by the bits of their vectors. 0 is scalar."""
    divisions: float | None = None
    """Floating divisions and square roots, by the lane. Each is also one FLOP."""
    integer_ops: float | None = None
    instructions: float | None = None
    traffic: dict[str, float] = field(default_factory=dict)
    """The bytes that each level serves, write-backs included: L1, L2, L3, DRAM (or HBM), host."""
    chained_flops: float | None = None
    """Floating instructions that had to wait for each other, from one iteration to the next."""
    chained_loads: float | None = None
    """Loads whose address waits for such a load of the iteration before."""
    fusable_flops: float | None = None
    """Two for each separate multiplication that has an addition to pair with."""
    integer_divisions: float | None = None
    indirect_loads: float | None = None
    """Loads in inner loops whose address is itself loaded there, or hashed."""
    loads: float | None = None
    stores: float | None = None
    """`loads` and `stores` count instructions."""
    taken_branches: float | None = None
    mispredictions: float | None = None
    traffic_intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The 95% confidence interval of each level of `traffic` that is estimated from a sample."""
    missing: str = ""
    """Why it has no operations or no traffic, if the reason is its own and not the point's."""

    @property
    def total_flops(self) -> float | None:
        return None if self.flops is None else sum(self.flops.values())


@dataclass(frozen=True)
class Origin:
    """Where a figure came from."""

    method: str
    """counted, simulated or hardware."""
    build: str = "timed"
    """`timed`, or the target of another build of the same source, such as x86-64-v3."""
    approximate: bool = False
    tool: str = ""
    """`binary translation` or `Callgrind`, for what rooflab counted or simulated itself."""
    sampled_share: float = 1
    """The share of the cache sets that were simulated."""


@dataclass(frozen=True)
class Remark:
    """What the compiler said of a loop that it did not vectorize."""

    file: str
    line: int
    text: str


@dataclass(frozen=True)
class WarpActivity:
    """How well the warps of a GPU kernel work, by Nsight Compute's counters."""

    occupancy: float | None = None
    """The achieved occupancy, as a share of the warps that an SM can hold."""
    active_threads: float | None = None
    """The mean number of a warp's 32 threads that take part in an instruction."""
    sectors_per_request: float | None = None
    """The mean for global loads and stores. A sector has 32 bytes."""
    sector_use: float | None = None
    """The share of each loaded sector's bytes that the threads asked for."""
    shared_bytes: float | None = None
    bank_conflicts: float | None = None
    """The share of the passes over shared memory that are due to conflicts."""


@dataclass(frozen=True)
class Counts:
    created: float
    total: Tally
    operations: Origin | None = None
    traffic: Origin | None = None
    notes: tuple[str, ...] = ()
    """What is missing or approximate, why, and the remedy."""
    functions: dict[str, Tally] = field(default_factory=dict)
    loops: dict[str, Tally] = field(default_factory=dict)
    """Outermost loops, as `function:line`."""
    inner_loops: dict[str, Tally] = field(default_factory=dict)
    """The loops inside a kernel's outermost ones, each without those inside itself."""
    caches: dict[str, int] = field(default_factory=dict)
    """The sizes that were simulated."""
    remarks: tuple[Remark, ...] = ()
    warps: WarpActivity | None = None
    machine: str = ""
    """The `identity` of the machine that it was made on."""
    is_complete: bool = True
    """If not, some process of a program was not counted, and `total` holds only the others."""


@dataclass(frozen=True)
class Line:
    file: str
    number: int
    function: str
    text: str
    samples: int
    executions: float | None = None
    """How often its busiest instruction ran.

    In a vectorized loop, one run covers several iterations.
    """
    l1_misses: float | None = None
    last_level_misses: float | None = None


@dataclass(frozen=True)
class Edge:
    """An edge of the call graph. The caller of the kernel itself is the empty name."""

    caller: str
    callee: str
    calls: float
    instructions: float
    """The instructions of those calls, with all that they call."""


@dataclass(frozen=True)
class Span:
    """One passage through a marked region, in seconds from the start of the call."""

    name: str
    thread: int
    start: float
    seconds: float


@dataclass(frozen=True)
class Phase:
    """A marked region. `seconds` is the time during which some thread was in it."""

    name: str
    entries: int
    seconds: float


@dataclass(frozen=True)
class Regions:
    """The trace of one call of a build with its markers on."""

    seconds: float
    phases: tuple[Phase, ...]
    spans: tuple[Span, ...]
    """The spans, or only the first ones if there are very many."""


@dataclass(frozen=True)
class Extent:
    """The addresses from `start` up to `end`, as the module's file has them."""

    start: int
    end: int
    samples: int = 0


@dataclass(frozen=True)
class Part:
    """Where a sampled function or loop is. An empty text, or line 0, is unknown."""

    function: str
    """Its key in `Profile.functions`. For a loop, that of the function that holds it."""
    module: str = ""
    """The path of the executable or library. It is empty for a Python function."""
    file: str = ""
    line: int = 0
    last_line: int = 0
    text: tuple[str, ...] = ()
    """A loop's first lines of source, from `line` on, if the file could be read."""
    extents: tuple[Extent, ...] = ()
    """For a function, the whole machine functions that hold its samples.

    For a loop, its machine loops, such as the vector body and the remainder. The hottest is first.
    """
    system: int = 0
    """Those of its samples that fell in system calls and page faults, where these are seen."""
    threads: dict[int, int] = field(default_factory=dict)
    """Its samples by the position of the thread in `Profile.threads`."""
    within: str = ""
    """For a kernel's inner loop, the outermost loop, whose figures include it."""


@dataclass(frozen=True)
class Thread:
    """The samples of one thread. The four kinds do not overlap."""

    process: int
    number: int
    """Processes, and the threads of each, are numbered from 0 in order of their starts."""
    program: str
    """The file name of the process's executable."""
    rank: int | None
    working: int
    openmp: int = 0
    mpi: int = 0
    """These two are waiting, whether the thread spins or sleeps."""
    other: int = 0
    """Any other sleep, as for input or for a lock, and the start and end of MPI."""


@dataclass(frozen=True)
class Sampling:
    """The sampled run of a whole program, or the average of several if it is short."""

    source: str
    """perf_event, ptrace, or both joined by a plus sign."""
    period: float
    """The seconds of one thread that a sample stands for."""
    wall_seconds: float
    user_seconds: float
    system_seconds: float
    page_faults: int
    program: str = ""
    """The path of the executable whose functions are named without their module."""
    observations: int = 0
    """How many independent samples these are worth. With ptrace, one look may give several."""


@dataclass(frozen=True)
class HardwareCounts:
    """The counters of the whole sampled run, in user mode, summed over threads and processes."""

    source: str
    values: dict[str, float]
    """The counts, by perf's names.

    These are cycles, instructions, branches, branch-misses, cache-references, cache-misses,
    L1-dcache-load-misses and, where Linux lists them, slots and topdown-*.
    """
    coverage: dict[str, float] = field(default_factory=dict)
    """The share of the run for which each was counted. The values are scaled up to the whole."""
    topdown: dict[str, float] | None = None
    """The shares of the pipeline's slots that went to core, memory and branches."""


@dataclass(frozen=True)
class Profile:
    created: float
    functions: dict[str, int]
    """Samples of CPU time, in all threads. A program's include its sleep in MPI and OpenMP."""
    loops: dict[str, int] = field(default_factory=dict)
    """A program's sample counts for the innermost loop around it, and for no other."""
    lines: tuple[Line, ...] = ()
    edges: tuple[Edge, ...] = ()
    regions: Regions | None = None
    build: str = "timed"
    """The origin of the call, execution and miss counts. Samples are always of the timed code."""
    notes: tuple[str, ...] = ()
    machine: str = ""
    function_parts: dict[str, Part] = field(default_factory=dict)
    loop_parts: dict[str, Part] = field(default_factory=dict)
    """These two have the keys of `functions` and `loops`. Unnamed remainders have no part."""
    stacks: dict[str, int] = field(default_factory=dict)
    """Folded call stacks: the callers and then the function, joined by semicolons."""
    threads: tuple[Thread, ...] = ()
    sampling: Sampling | None = None
    """Only a whole program has stacks, threads and this."""
    hardware: HardwareCounts | None = None

    @property
    def independent_samples(self) -> int:
        """One look at a thread may be worth several samples, and those are not independent."""
        total = sum(self.functions.values())
        return min(total, (self.sampling and self.sampling.observations) or total)
