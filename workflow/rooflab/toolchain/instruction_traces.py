"""What a trace of executed x86-64 instructions asks of a core, and how it uses memory.

A trace has the registers before each instruction, so the addresses and the branches are the real
ones. It is a few hundred instructions long, which is about what a core holds in flight.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import Any

import iced_x86 as iced
import numpy as np

from rooflab.toolchain import x86
from rooflab.toolchain.instruction import Instruction

STEP = np.dtype([("registers", "<u8", 16), ("address", "<u8"), ("code", "V16")])
"""`struct rooflab_step` of harness/symptoms.c."""
Amounts = dict[str, float]
"""Amounts, by the names of the fields of `Demand`."""

_LINE, _MASK = 64, 2**64 - 1
_WINDOW = 128
"""The reorder window: an instruction waits for the one that came this many earlier."""
_CONFLICTING_STEP = 1024
"""With such a step, accesses fall into at most four of the 64 sets of an L1 cache."""
_SETS, _WAYS = 64, 12
_NEAR = 4 * _LINE
_SHUFFLE = re.compile(
    r"v?(p?shuf|perm|p?unpck|insert|extract|pinsr|pextr|palignr|align|pack|movhl|movlh|mov[dsh]+dup"
    r"|pmov[sz]x|p?broadcast|hadd|hsub|ps[lr]ldq|mov[hl]p)\w*"
)
_MOVE = re.compile(
    r"v?(mov(?![hl]p|hl|lh|msk)|p?broadcast|lddqu)\w*|push|pop|nop|endbr64|prefetch\w*"
)
_FUSES = re.compile("cmp|test|add|sub|and|inc|dec")
_THREE_CYCLES = re.compile(r"i?mulx?|v?pmul\w+|v?cvt\w+|crc32|v?round\w+|v?u?comis[sd]|vperm\w+")
_CHAINS = ("additions", "multiplications", "divisions", "loads", "reloads", "cycles")
_CYCLES = dict(zip(_CHAINS, (3, 4, 13, 4.5, 8, 1), strict=True))
"""These latencies only find the longest chain. The in-core model computes its time."""


@dataclass(frozen=True)
class _DecodedInstruction:
    instruction: Instruction
    amounts: Amounts
    link: tuple[str, float]
    """What it adds to a dependency chain."""
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    operand: tuple[int, int, int, int] | None
    """Base, index, scale and displacement. A register is -1 if there is none."""
    is_gather: bool
    is_vector: bool


@dataclass
class InstructionTrace:
    thread: int
    addresses: list[int]
    """The addresses of the instructions."""
    decoded: list[_DecodedInstruction]
    accessed: list[int | None]
    """The address of each one's memory operand."""
    amounts: Amounts = field(default_factory=lambda: defaultdict(float))
    strides: Counter[int] = field(default_factory=Counter)
    outcomes: dict[int, list[bool]] = field(default_factory=lambda: defaultdict(list))
    """Whether each branch that depends on loaded data was taken, time after time."""

    @property
    def loop(self) -> int | None:
        """The address of the head of the loop that it goes around most often."""
        steps = zip(self.decoded, pairwise(self.addresses), strict=False)
        heads = Counter(
            to for e, (at, to) in steps if to <= at and e.instruction.flow in ("branch", "jump")
        )
        return max(heads, key=lambda head: (heads[head], -head), default=None)

    def touched(self) -> Iterator[tuple[int, int, bool]]:
        """The address and size of each access, and whether it stores."""
        for each, address in zip(self.decoded, self.accessed, strict=True):
            if address is not None:
                loaded, stored = each.instruction.loaded, each.instruction.stored
                yield address, stored or loaded, bool(stored)


def read_trace(thread: int, data: bytes) -> InstructionTrace:
    steps = np.frombuffer(data, STEP)
    addresses = steps["address"].tolist()
    decoded = list(map(_decode, steps["code"].tolist(), addresses))
    accessed: list[int | None] = []
    for each, values in zip(decoded, steps["registers"].tolist(), strict=True):
        if each.operand is None:
            accessed.append(None)
            continue
        base, index, scale, displacement = each.operand
        values.append(0)
        accessed.append((values[base] + values[index] * scale + displacement) & _MASK)
    trace = InstructionTrace(thread, addresses, decoded, accessed)
    by_address = dict(zip(addresses, decoded, strict=True))
    for address, count in Counter(addresses).items():
        for name, amount in by_address[address].amounts.items():
            trace.amounts[name] += count * amount
    _add_branches(trace, _add_lines(trace))
    _add_chain(trace)
    return trace


def add_mispredictions(traces: Sequence[InstructionTrace]) -> None:
    """Estimates how often the best predictor would miss each branch that depends on data.

    A branch that repeats its outcomes with some period is predicted. Any other misses as often as
    it goes its less common way.
    """
    runs: dict[int, list[list[bool]]] = defaultdict(list)
    for trace in traces:
        for address, outcomes in trace.outcomes.items():
            runs[address].append(outcomes)
    for address, own in runs.items():
        count = sum(map(len, own))
        rate = min(taken := sum(map(sum, own)), count - taken) / count
        for period in range(1, 17):
            pairs = [a != b for run in own for a, b in zip(run, run[period:], strict=False)]
            if len(pairs) >= 24 and (missed := sum(pairs) / len(pairs)) < 0.6 * rate:
                rate = missed
        for trace in traces:
            trace.amounts["mispredictions"] += rate * len(trace.outcomes.get(address, ()))


def falsely_shared(traces: Sequence[InstructionTrace]) -> list[InstructionTrace]:
    """The traces that keep using a line, while another thread keeps writing other bytes of it."""
    used = []
    for trace in traces:
        counts = Counter(trace.touched())
        used.append([access for access, count in counts.items() if count >= 3])
    written: dict[int, set[tuple[int, int, int]]] = defaultdict(set)
    for trace, accesses in zip(traces, used, strict=True):
        for address, size, stores in accesses:
            if stores:
                written[address // _LINE].add((trace.thread, address, size))
    return [
        trace
        for trace, accesses in zip(traces, used, strict=True)
        if any(
            thread != trace.thread and (other + width <= address or address + size <= other)
            for address, size, _ in accesses
            for thread, other, width in written.get(address // _LINE, ())
        )
    ]


def _add_lines(trace: InstructionTrace) -> set[int]:
    """Returns the instructions whose memory operand moves."""
    visited: dict[int, list[int]] = defaultdict(list)
    for at, address in zip(trace.addresses, trace.accessed, strict=True):
        if address is not None:
            visited[at].append(address)
    steps = {at: _usual_step(own) for at, own in visited.items()}
    # A line that comes up early may have been in use before the trace began.
    start, amounts = len(trace.addresses) // 4, trace.amounts
    weight = len(trace.addresses) / (len(trace.addresses) - start)
    seen: set[int] = set()
    written: set[int] = set()
    sets: dict[int, list[int]] = defaultdict(list)
    for number, address in enumerate(trace.accessed):
        each, at = trace.decoded[number], trace.addresses[number]
        if each.is_gather and number >= start:
            for name in ("lines", "scattered_lines"):
                amounts[name] += weight * each.instruction.loads
        if address is None:
            continue
        line, step = address // _LINE, steps[at]
        if each.instruction.stored and line not in written:
            written.add(line)
            amounts["written_lines"] += weight * (number >= start and step != 0)
        ways = sets[line % _SETS]
        if line in ways:
            ways.remove(line)
        elif line in seen and number >= start:  # So few lines can only be evicted by a conflict.
            amounts["lines"] += weight
            amounts["conflicting_lines"] += weight
        ways[:] = [line, *ways[: _WAYS - 1]]
        if line in seen:
            continue
        seen.add(line)
        if number < start or step == 0:
            continue
        amounts["lines"] += weight
        if step is None:
            amounts["scattered_lines"] += weight
        elif abs(step) > _LINE and not _fills_gaps(at, visited, steps):
            trace.strides[abs(step)] += 1
            amounts["strided_lines"] += weight
            amounts["conflicting_lines"] += weight * (step % _CONFLICTING_STEP == 0)
    return {at for at, step in steps.items() if step != 0}


def _usual_step(addresses: list[int]) -> int | None:
    """The usual step between addresses, or None if they follow no order.

    A few count as a stream.
    """
    steps = Counter(b - a for a, b in pairwise(addresses))
    if not steps:
        return 1
    step, count = steps.most_common(1)[0]
    if 2 * count > steps.total() or steps.total() < 3:
        return step
    return 1 if 2 * sum(n for s, n in steps.items() if abs(s) <= _NEAR) > steps.total() else None


def _fills_gaps(at: int, visited: dict[int, list[int]], steps: dict[int, int | None]) -> bool:
    """In an unrolled loop each instruction takes long steps, but together they take every line."""
    step, first = steps[at] or 0, visited[at][0]
    alike = (own[0] for other, own in visited.items() if steps[other] == step)
    lines = {a % abs(step) // _LINE for a in alike if abs(a - first) <= 2 * abs(step)}
    return 4 * len(lines) * _LINE >= 3 * abs(step)


def _add_branches(trace: InstructionTrace, moving: set[int]) -> None:
    from_data: set[str] = set()
    fuses = False
    for each, (at, to) in zip(trace.decoded, pairwise(trace.addresses), strict=False):
        instruction = each.instruction
        is_taken = to != at + instruction.size
        trace.amounts["taken_branches"] += is_taken and bool(instruction.flow)
        is_data = bool(instruction.loads and at in moving) or not from_data.isdisjoint(each.reads)
        if instruction.flow == "branch":
            trace.amounts["issued"] -= fuses
            if is_data:
                trace.outcomes[at].append(is_taken)
        if is_data or (each.link[0] == "cycles" and instruction.name.startswith(("imul", "shr"))):
            from_data.update(each.writes)  # A hash is as hard to predict as data.
        else:
            from_data.difference_update(each.writes)
        fuses = bool(_FUSES.fullmatch(instruction.name))


def _add_chain(trace: InstructionTrace) -> None:
    """Follows the longest chain back from the end, and scales it from there to the whole trace.

    The start is left out, since nothing there has had to wait yet.
    """
    finished: list[float] = []
    links: list[tuple[int, str]] = []
    latest: list[int] = []
    producers: dict[str | int, int] = {}
    for number, (each, address) in enumerate(zip(trace.decoded, trace.accessed, strict=True)):
        instruction = each.instruction
        start, link = 0.0, (-1, "")
        if number >= _WINDOW:
            start, link = finished[before := latest[number - _WINDOW]], (before, "breaks")
        sources: list[tuple[str | int, str]] = [(name, "") for name in each.reads]
        if instruction.loads:
            sources += [(name, "loads") for name in instruction.address]
            # Cores forward a general register through memory much faster than a vector.
            sources.append((address or 0, "reloads" if each.is_vector else "cycles"))
        for name, kind in sources:
            if (producer := producers.get(name)) is not None:
                ready = finished[producer] + _CYCLES.get(kind, 0)
                if ready > start:
                    start, link = ready, (producer, kind)
        finished.append(start + _CYCLES[each.link[0]] * each.link[1])
        links.append(link)
        latest.append(latest[-1] if latest and finished[latest[-1]] > finished[-1] else number)
        for name in each.writes:
            producers[name] = number
        if instruction.stored and address:
            producers[address] = number
    first = len(finished) // 4
    floor, found = finished[latest[first]], defaultdict[str, float](float)
    number = latest[-1]
    while number >= 0 and finished[number] > floor:
        kind, amount = trace.decoded[number].link
        found[kind] += amount
        number, through = links[number]
        if through:
            found[through] += 1
    if length := sum(_CYCLES.get(kind, 0) * amount for kind, amount in found.items()):
        scale = (finished[latest[-1]] - floor) / length * len(finished) / (len(finished) - first)
        for kind, amount in found.items():
            trace.amounts[f"chain_{kind}"] = scale * amount


@lru_cache(maxsize=1 << 14)
def _decode(code: bytes, address: int) -> _DecodedInstruction:
    instruction, found = x86.decode(code, address), iced.Decoder(64, code, ip=address).decode()
    name, registers = instruction.name, list(map(found.op_register, range(found.op_count)))
    vectors = [
        iced.RegisterExt.size(r) for r in registers if iced.RegisterExt.is_vector_register(r)
    ]
    is_zeroing = bool(re.search("xor|^sub$", name)) and registers[-1] == registers[-2] != 0
    has_memory = bool(instruction.loaded or instruction.stored)
    is_move = (bool(_MOVE.fullmatch(name)) and (has_memory or "cast" not in name)) or is_zeroing
    is_gather = bool(found.is_vsib)
    operation, flops = instruction.operation, instruction.flops
    is_vector_operation = bool(vectors or flops) and not is_move
    is_scalar = bool(re.search("s[sdh]$", name)) and not name.startswith("vp")
    divides = (operation == "divide") * (1.7 if "sqrt" in name else 1)
    stores = bool(instruction.stored)
    amounts = {
        "instructions": 1,
        "issued": 1 + 4 * instruction.loads * is_gather,
        "loads": instruction.loads or bool(instruction.loaded),
        "vector_loads": instruction.loads * bool(vectors),
        "stores": stores,
        "vector_stores": stores and bool(vectors),
        "multiplications": operation in ("fma", "multiply"),
        "additions": operation == "add",
        "shuffles": bool(_SHUFFLE.fullmatch(name)) and is_vector_operation and not stores,
        "vector_operations": is_vector_operation,
        "vector_bytes": max(vectors, default=0) * (is_vector_operation and not is_scalar),
        "integer_operations": not (vectors or is_move or instruction.flow),
        "divisions": divides,
        "divided_lanes": divides * flops,
        "integer_divisions": instruction.is_integer_division,
        "flops": flops,
        "fp32_flops": flops * (instruction.precision == "fp32"),
        "scalar_flops": flops * (not instruction.bits),
        "wide_accesses": max(instruction.loaded, instruction.stored) > 8,
        "added": flops * (operation == "add"),
        "multiplied": flops * (operation == "multiply"),
        "atomics": found.has_lock_prefix or (name == "xchg" and has_memory),
    }
    reads = () if is_zeroing else (*instruction.reads, *["flags"] * bool(found.rflags_read))
    return _DecodedInstruction(
        instruction,
        {key: float(amount) for key, amount in amounts.items() if amount},
        _link(instruction, is_move),
        reads,
        (*instruction.writes, *_implied(instruction), *["flags"] * bool(found.rflags_modified)),
        _operand(found) if instruction.memory and not is_gather else None,
        is_gather,
        bool(vectors),
    )


def _implied(instruction: Instruction) -> list[str]:
    """The results of a division are in registers that it does not name."""
    registers = (iced.Register.RAX, iced.Register.RDX)
    return list(map(str, registers)) if instruction.is_integer_division else []


def _link(instruction: Instruction, is_move: bool) -> tuple[str, float]:
    if instruction.operation == "divide" or instruction.is_integer_division:
        return "divisions", 1.5 if "sqrt" in instruction.name else 1
    if instruction.operation == "fma":
        return "multiplications", 1
    if instruction.operation == "multiply":
        return "multiplications", 0.85
    if instruction.operation == "add":
        return "additions", 1
    if _THREE_CYCLES.fullmatch(instruction.name):
        return "cycles", 3
    return "cycles", 0 if is_move else 1


def _operand(found: iced.Instruction) -> tuple[int, int, int, int]:
    def number(register: Any) -> int:
        is_general = iced.RegisterExt.is_gpr(register)
        return (
            iced.RegisterExt.number(iced.RegisterExt.full_register(register)) if is_general else -1
        )

    base, index = number(found.memory_base), number(found.memory_index)
    return base, index, found.memory_index_scale, found.memory_displacement
