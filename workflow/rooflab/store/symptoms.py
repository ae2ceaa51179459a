"""What a short native run shows of a timed point, and the steps that were tried on it.

These classes belong to the stored format, under the rules of `records.py`.
"""

from dataclasses import dataclass

from rooflab.store.counts import Remark


@dataclass(frozen=True)
class Demand:
    """What some executed instructions ask of a core. Amounts are instructions, unless named."""

    instructions: float = 0
    issued: float = 0
    """A comparison and its branch are issued as one."""
    loads: float = 0
    vector_loads: float = 0
    stores: float = 0
    vector_stores: float = 0
    multiplications: float = 0
    """Fused multiply-adds are among these, since they use the same units."""
    additions: float = 0
    shuffles: float = 0
    vector_operations: float = 0
    """All that the floating-point and vector units do, the three kinds above included."""
    integer_operations: float = 0
    taken_branches: float = 0
    mispredictions: float = 0
    divisions: float = 0
    divided_lanes: float = 0
    integer_divisions: float = 0
    flops: float = 0
    fp32_flops: float = 0
    scalar_flops: float = 0
    fusable_flops: float = 0
    vector_bytes: float = 0
    """The sum of the widths of the vector operations. A scalar one adds nothing."""
    chain_additions: float = 0
    chain_multiplications: float = 0
    chain_divisions: float = 0
    chain_loads: float = 0
    chain_reloads: float = 0
    """Loads of a value that was just stored."""
    chain_cycles: float = 0
    """These six describe the longest chain of instructions that each wait for the one before."""
    chain_breaks: float = 0
    """Places where that chain goes on only because the core cannot look further ahead."""
    lines: float = 0
    """The cache lines that it reaches and has not just used. Some may still be in L1."""
    written_lines: float = 0
    strided_lines: float = 0
    """The lines that one instruction reaches in equal steps of more than a line."""
    conflicting_lines: float = 0
    """The strided ones whose step is a multiple of a large power of two."""
    scattered_lines: float = 0
    """The lines that one instruction reaches in no regular order."""
    atomics: float = 0


@dataclass(frozen=True)
class SourceLine:
    file: str
    number: int
    text: str


@dataclass(frozen=True)
class TracedLoop:
    """An inner loop, or code outside any loop, in which samples fell."""

    function: str
    nest: str | None
    """The outermost loop around it, by its name in `Counts.loops`."""
    is_own: bool
    share: float
    """Its share of the samples, in all threads, that were neither waiting nor in a system call."""
    demand: Demand | None = None
    """The demand of the instructions that were traced from those samples on."""
    lines: tuple[SourceLine, ...] = ()
    stride: int = 0
    """The most common step, in bytes, of its strided accesses."""


@dataclass(frozen=True)
class Symptoms:
    """Shares are of the time of a call multiplied by its threads."""

    created: float
    system: float = 0
    """The system time, as a share of the CPU time."""
    waiting: float = 0
    """Threads that spin in the OpenMP runtime, as a share of their user time."""
    asleep: float = 0
    """It may be too low, since a sample cuts a timed sleep short."""
    page_faults: float = 0
    """The page faults of one call."""
    imbalance: float = 0
    """What the other threads lose by waiting for the one with the most parallel work."""
    serial: float = 0
    """The share of the wall time in code that only the first thread runs."""
    denormals: float = 0
    """The share of the time that flushing subnormal numbers to zero saved."""
    false_sharing: float = 0
    """The share of the traces that write a cache line whose other bytes another thread writes."""
    loops: tuple[TracedLoop, ...] = ()
    """The largest share first."""
    remarks: tuple[Remark, ...] = ()
    """Why the compiler did not vectorize the hot loops."""
    notes: tuple[str, ...] = ()
    machine: str = ""


@dataclass(frozen=True)
class TriedStep:
    """A change that rooflab made itself, and timed in pairs with the unchanged point."""

    name: str
    """A short name, such as `native` or `restrict`."""
    description: str
    gain: float | None = None
    low: float | None = None
    high: float | None = None
    """The speed-up and its 95% interval. They are None if the step failed."""
    error: float | None = None
    """The norm-wise error with the step taken."""
    failure: str = ""
    """Why it could not be built, or did not pass the check."""
    timings: tuple[float, ...] = ()
    """When the two timings of its race were made. `rooflab prune` keeps those."""
