"""Which instructions ran and how often, and the work that they add up to."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from rooflab.store.counts import Tally
from rooflab.toolchain import loops
from rooflab.toolchain.code_map import Place, Site
from rooflab.toolchain.instruction import Code, Instruction

_ENOUGH_SEEN = 0.9
"""Branch figures are given only if the simulated predictor saw this share of the executed
branches."""


@dataclass
class Executions:
    """What each instruction did, in all threads and processes."""

    instructions: dict[Site, Instruction] = field(default_factory=dict)
    """An instruction that could not be read is left out."""
    counts: Counter[Site] = field(default_factory=Counter)
    elements: Counter[Site] = field(default_factory=Counter)
    second_counts: Counter[Site] | None = None
    """The counts of a second run, which show whether the work varies."""
    branches: dict[Site, tuple[float, float]] = field(default_factory=dict)
    """The shares of a branch's executions that were taken, and that were mispredicted."""


@dataclass(frozen=True)
class Executed:
    place: Place
    instruction: Instruction | None
    """None if it could not be read."""
    count: float
    elements: float
    """For a repeated instruction, the elements that it went through in all its runs."""
    second_count: float
    branch: tuple[float, float] | None
    chained_flops: float = 0
    chained_loads: float = 0
    indirect_loads: float = 0
    """These three are totals for an inner loop, and are set on the branch that closes it."""

    @property
    def bytes_moved(self) -> float:
        if (each := self.instruction) is None:
            return 0
        return (each.loaded + each.stored) * (self.elements if each.is_repeated else self.count)


def executed(
    executions: Executions, places: Mapping[Site, Place], functions: Iterable[tuple[str, Code]]
) -> list[Executed]:
    """The executed instructions, without those of the harness.

    Dependency chains are looked for only in `functions`, each of which is given with its file.
    """
    counts, again = executions.counts, executions.second_counts or executions.counts
    carried = {
        (file, address): amounts
        for file, code in functions
        for address, amounts in _carried(code, {a: counts[file, a] for a in code})
    }
    return [
        Executed(
            places[site],
            executions.instructions.get(site),
            count,
            executions.elements[site],
            again[site],
            executions.branches.get(site),
            *carried.get(site, ()),
        )
        for site, count in counts.items()
        if not places[site].is_harness
    ]


def _carried(code: Code, counts: Mapping[int, float]) -> Iterable[tuple[int, list[float]]]:
    for addresses in loops.inner_loops(code, counts):
        body, iterations = [code[address] for address in addresses], counts[addresses[-1]]
        measures = (loops.chained_flops, loops.chained_loads, loops.indirect_loads)
        yield addresses[-1], [iterations * measure(body) for measure in measures]


def tally(done: Sequence[Executed]) -> Tally:
    flops: dict[str, float] = defaultdict(float)
    widths: dict[int, float] = defaultdict(float)
    known = [(each.instruction, each.count) for each in done if each.instruction]
    for instruction, count in known:
        if instruction.flops:
            flops[instruction.precision] += count * instruction.flops
            widths[instruction.bits] += count * instruction.flops

    def total(amount: Callable[[Instruction], int]) -> float:
        return sum(count * amount(instruction) for instruction, count in known)

    def flops_of(operation: str) -> float:
        return total(lambda each: each.flops * (each.operation == operation))

    taken, mispredicted = _branches(done)
    return Tally(
        flops=dict(flops),
        fused_flops=flops_of("fma"),
        fusable_flops=2 * min(flops_of("add"), flops_of("multiply")),
        widths=dict(widths),
        divisions=flops_of("divide"),
        integer_divisions=total(lambda each: each.is_integer_division),
        integer_ops=total(lambda each: each.integer_ops),
        instructions=sum(each.count for each in done),
        traffic={"L1": sum(each.bytes_moved for each in done)},
        chained_flops=sum(each.chained_flops for each in done),
        chained_loads=sum(each.chained_loads for each in done),
        indirect_loads=sum(each.indirect_loads for each in done),
        loads=total(lambda each: each.loaded > 0),
        stores=total(lambda each: each.stored > 0),
        taken_branches=taken,
        mispredictions=mispredicted,
    )


def _branches(done: Sequence[Executed]) -> tuple[float | None, float | None]:
    """How many were taken, and how many mispredicted. Jumps, calls and returns count as taken."""
    every = [each for each in done if each.instruction and each.instruction.flow]
    seen = [(each.count, *each.branch) for each in every if each.branch]
    count, whole = sum(n for n, _, _ in seen), sum(each.count for each in every)
    if not count or count < _ENOUGH_SEEN * whole:
        return None, None
    taken = sum(n * share for n, share, _ in seen)
    mispredicted = sum(n * share for n, _, share in seen)
    return taken * whole / count, mispredicted * whole / count
