"""The loops in a function's machine code, and what their iterations hand to each other."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from rooflab.toolchain.instruction import Code, Instruction

_PASSES = 4
_ENTRIES, _DEEPEST = 4, 16
_PADDING = ("nop", "xchg", "int3", "udf")
_CONVERSION = re.compile(r"v?cvt[sp][sd]2[sp][sd]|fcvt")
_SCRAMBLING = re.compile(r"(v?psrl[dq]|shrx?|lsr|ubfx|rorx?|rol|xor|eor)")
"""An address that only advances by a stride needs none of these, so they point to a hash."""


@dataclass(frozen=True, eq=False)
class MachineLoop:
    """A cycle of the control flow."""

    addresses: list[int]
    """The addresses of its instructions, in order, with those of the loops inside it."""
    own: list[int]
    """The addresses that are in no loop inside it."""
    tests: list[int]
    """Its own branches that start the next iteration or leave it."""
    depth: int
    """An outermost loop has 0."""


def machine_loops(code: Code) -> list[MachineLoop]:
    """All loops, each after the loops inside it.

    A loop is a strongly connected set of basic blocks. Those inside it are what stays connected
    without the edges to its entry (Ramalingam, "On loops, dominators, and dominance frontiers").
    """
    blocks, successors = _control_flow(code)
    predecessors = defaultdict(set)
    for block, targets in successors.items():
        for target in targets:
            predecessors[target].add(block)
    found = []

    def add(cycle: set[int], depth: int) -> None:
        entries = [block for block in sorted(cycle) if predecessors[block] - cycle] or [min(cycle)]
        # Of several entries, one may be that of an inner loop, which must not be cut.
        choices = ((entry, _cycles(cycle - {entry}, successors)) for entry in entries[:_ENTRIES])
        head, inner = max(choices, key=lambda choice: sum(map(len, choice[1])))
        inner = inner if depth < _DEEPEST else []
        for each in inner:
            add(each, depth + 1)
        own = sorted(cycle.difference(*inner))
        ends = (blocks[b][-1] for b in own if head in successors[b] or successors[b] - cycle)
        found.append(
            MachineLoop(
                [address for block in sorted(cycle) for address in blocks[block]],
                [address for block in own for address in blocks[block]],
                [address for address in ends if code[address].flow == "branch"],
                depth,
            )
        )

    for cycle in _cycles(set(blocks), successors):
        add(cycle, 0)
    return found


def nests(code: Code) -> list[list[int]]:
    """The addresses in each outermost loop."""
    return [loop.addresses for loop in machine_loops(code) if not loop.depth]


def predecessors(code: Code) -> dict[int, int]:
    """For each instruction that only the one before it leads to, the address of that one.

    A timer's interrupt waits for a slow instruction, and then reports the next. An instruction
    like `rep movs` is interrupted in its middle, so it is left out.
    """
    targets = {each.target for each in code.values()}
    return {
        address: before
        for before, address in pairwise(code)
        if code[before].flow in ("", "branch")
        if address not in targets and not code[address].is_repeated
    }


def _control_flow(code: Code) -> tuple[dict[int, list[int]], dict[int, set[int]]]:
    """The basic blocks by their first address, without padding, and where each may go next."""
    targets = {each.target for each in code.values() if each.flow in ("jump", "branch")}
    blocks: dict[int, list[int]] = {}
    block: list[int] = []
    flow = "return"
    for address, each in code.items():
        is_unreached = flow in ("jump", "return") and address not in targets
        if is_unreached and each.name in _PADDING:
            continue
        if address in targets or flow not in ("", "call"):
            block = blocks[address] = []
        block.append(address)
        flow = each.flow
    successors = {}
    for start, block in blocks.items():
        last = code[block[-1]]
        jumped = last.target if last.flow in ("jump", "branch") else None
        following = None if last.flow in ("jump", "return") else block[-1] + last.size
        successors[start] = {each for each in (jumped, following) if each in blocks and each}
    # A jump through a register is that of a `switch`, whose cases nothing else leads to.
    cases = set(list(blocks)[1:]).difference(*successors.values())
    for start, block in blocks.items():
        last = code[block[-1]]
        if last.flow == "jump" and last.target is None and last.fixed_address is None:
            successors[start] = cases
    return blocks, successors


def _cycles(blocks: set[int], successors: Mapping[int, set[int]]) -> list[set[int]]:
    """The strongly connected components that hold a cycle, by Kosaraju's two searches."""
    finished, seen = [], set()
    predecessors = defaultdict(list)
    pending = [(block, False) for block in blocks]
    while pending:
        block, is_done = pending.pop()
        if is_done:
            finished.append(block)
        elif block not in seen:
            seen.add(block)
            pending.append((block, True))
            for target in successors[block] & blocks:
                predecessors[target].append(block)
                pending.append((target, False))
    found = []
    for root in (block for block in reversed(finished) if block in seen):
        seen.remove(root)
        component = [root]
        for block in component:
            component += (new := seen.intersection(predecessors[block]))
            seen -= new
        if len(component) > 1 or root in successors[root]:
            found.append(set(component))
    return found


def inner_loops(code: Code, counts: Mapping[int, float]) -> Iterator[list[int]]:
    """The instructions that most iterations of each innermost loop run. The last closes it."""
    executed = [address for address in code if counts.get(address)]
    closing = {
        address: target
        for address in executed
        if code[address].flow in ("jump", "branch")
        and (target := code[address].target) in code
        and target is not None
        and target <= address
    }
    for end, start in closing.items():
        if not any(start <= other < end and counts[other] > 2 * counts[end] for other in closing):
            body = [a for a in executed if start <= a <= end and 2 * counts[a] >= counts[end]]
            if not any(other in closing and closing[other] >= start for other in body[:-1]):
                yield body


def chained_flops(body: Sequence[Instruction]) -> float:
    """The floating instructions of one iteration that the next must wait for, one after another.

    A division takes about as long as three others.
    """

    def links(each: Instruction) -> int:
        is_floating = each.flops or _CONVERSION.fullmatch(each.name)
        return 3 if each.operation == "divide" else bool(is_floating)

    return _chain_length(body, links)


def chained_loads(body: Sequence[Instruction]) -> float:
    """The loads of one iteration that form a chain, each giving the address of the next."""
    changing = _changing(body)
    return _chain_length(body, lambda each: bool(each.loads and each.address & changing), True)


def _changing(body: Sequence[Instruction]) -> set[str]:
    return {register for instruction in body for register in instruction.writes}


def _chain_length(
    body: Sequence[Instruction], links: Callable[[Instruction], int], by_address: bool = False
) -> float:
    changing = _changing(body)
    depth: dict[str, int] = defaultdict(int)
    deepest = []
    for _ in range(2 * _PASSES):
        for each in body:
            # A value may pass through memory, where the address stays the same.
            cell = [each.memory] if each.memory and not each.address & changing else []
            waited = max((depth[name] for name in (*each.reads, *cell * each.loads)), default=0)
            if by_address:
                addressed = max((depth[name] for name in each.address), default=0)
                reached = max(waited, addressed + links(each))
            else:
                reached = waited + links(each)
            for name in (*each.writes, *cell * bool(each.stored)):
                depth[name] = reached
        deepest.append(max(depth.values(), default=0))
    return (deepest[-1] - deepest[_PASSES - 1]) / _PASSES


def indirect_loads(body: Sequence[Instruction]) -> int:
    """The loads of one iteration whose address comes from an index array, a pointer or a hash."""
    changing = _changing(body)
    from_data: set[str] = set()
    for _ in range(2):
        count = 0
        for each in body:
            count += each.loads * bool(each.address & from_data)
            is_data = each.loads and (each.address & changing or not each.memory)
            is_hash = _SCRAMBLING.fullmatch(each.name) and each.reads & changing
            if is_data or is_hash or each.reads & from_data:
                from_data |= each.writes
            else:
                from_data -= each.writes
    return count
