"""What the store holds of a point's insides: counted work, and where its time goes.

These classes belong to the stored format, under the rules of `records.py`. Every amount is for one
call. None, or a missing key, is unknown, and never stands for zero.
"""

from dataclasses import dataclass, field

OPENMP = "(OpenMP runtime)"
"""The name under which all of its functions are stored."""


@dataclass(frozen=True)
class Tally:
    """What a whole call does, or one function or loop nest of it."""

    flops: dict[str, float] | None = None
    """By the name of the peak that they run under: fp64, fp32, fp16, fp16_tensor."""
    fused_flops: float | None = None
    """Those of them that fused multiply-adds do, at two a lane."""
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
    """Both are instructions."""
    taken_branches: float | None = None
    mispredictions: float | None = None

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


@dataclass(frozen=True)
class Remark:
    """What the compiler said of a loop that it did not vectorize."""

    file: str
    line: int
    text: str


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
    caches: dict[str, int] = field(default_factory=dict)
    """The sizes that were simulated."""
    remarks: tuple[Remark, ...] = ()
    machine: str = ""
    """The `identity` of the one that it was made on."""


@dataclass(frozen=True)
class Line:
    file: str
    number: int
    function: str
    text: str
    samples: int
    executions: float | None = None
    """Of its busiest instruction. In a vectorized loop, one serves several iterations."""
    l1_misses: float | None = None
    last_level_misses: float | None = None


@dataclass(frozen=True)
class Edge:
    """Of the call graph. The caller of the kernel itself is the empty name."""

    caller: str
    callee: str
    calls: float
    instructions: float
    """Of those calls, with all that they call."""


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
    """Of one call of a build with its markers on."""

    seconds: float
    phases: tuple[Phase, ...]
    spans: tuple[Span, ...]
    """The first of them, if there are very many."""


@dataclass(frozen=True)
class Profile:
    created: float
    functions: dict[str, int]
    """Samples of CPU time, in all threads."""
    loops: dict[str, int] = field(default_factory=dict)
    lines: tuple[Line, ...] = ()
    edges: tuple[Edge, ...] = ()
    regions: Regions | None = None
    build: str = "timed"
    """Of the call, execution and miss counts. The samples are always of the timed code."""
    notes: tuple[str, ...] = ()
    machine: str = ""
