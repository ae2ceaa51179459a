"""x86-64 instructions, decoded by iced-x86. Capstone 5 lacks AVX-512 FP16 and BF16, and AVX-VNNI.

A FLOP is what Intel's FP_ARITH_INST_RETIRED counts: a lane of an addition, multiplication,
division, square root, reciprocal, minimum or maximum, and two for a fused multiply-add.
"""

import re
from functools import cache, lru_cache
from typing import Any

import iced_x86 as iced
from iced_x86 import FlowControl, OpAccess, OpKind, RegisterExt

from rooflab.toolchain.instruction import Instruction, MemoryOperand

_FLOATING = re.compile(
    r"v?(?:(?P<fma>fn?m(?:add|sub|addsub|subadd)\d*)|(?P<divide>div|sqrt)|(?P<dot>dp)"
    r"|(?P<add>h?add|h?sub|addsub)|(?P<multiply>mul)|min|max|rcp\d*|rsqrt\d*|scalef)"
    r"(?P<form>[ps])(?P<type>[dsh])"
)
_X87 = re.compile(r"fi?(?:(?P<add>add|subr?)|(?P<multiply>mul)|(?P<divide>divr?|sqrt))p?")
_UNHANDLED = re.compile(r"t(dp|cmm|ile)\w+|vfc?m\w+c[ps]h|v4fn?m\w+|vp4dp\w+")
_SCALAR_INTEGER = re.compile(
    r"ad[dc]|ad[co]x|s[ub]b|i?mul|mulx|i?div|inc|dec|neg|not|andn?|x?or|lea"
    r"|(?:s[ha][lr]|ro[lr])[xd]?|popcnt|[lt]zcnt"
)
_VECTOR_INTEGER = re.compile(
    r"v?p(?:(?:add|sub|mul|min|max|avg|abs|s[lr][la]|ro[lr]|opcnt)\w*?(?P<lane>[bwdq])"
    r"|(?:andn?|x?or|ternlog)(?P<logic>[dq])?|(?P<dot>maddwd|maddubsw|dp[bw][su][su]ds?))"
)
_TYPES = {"d": ("fp64", 64), "s": ("fp32", 32), "h": ("fp16", 16)}
_LANE_BITS = {"b": 8, "w": 16, "d": 32, "q": 64}
_FLOWS = {
    FlowControl.CONDITIONAL_BRANCH: "branch",
    FlowControl.UNCONDITIONAL_BRANCH: "jump",
    FlowControl.INDIRECT_BRANCH: "jump",
    FlowControl.RETURN: "return",
    FlowControl.EXCEPTION: "return",
}
_UPDATES = (OpAccess.READ_WRITE, OpAccess.READ_COND_WRITE)
_READS = (OpAccess.READ, OpAccess.COND_READ, *_UPDATES)
_WRITES = (OpAccess.WRITE, OpAccess.COND_WRITE, *_UPDATES)
_NAMES = {number: name.lower() for name, number in vars(iced.Mnemonic).items() if name.isupper()}


def decode(code: bytes, address: int) -> Instruction:
    """The instruction at the start of `code`."""
    found = iced.Decoder(64, code, ip=address).decode()
    if found.is_invalid:
        return Instruction(f"bytes {code[:6].hex(' ')}", 1, is_known=False)
    if target := found.near_branch_target:
        return _direct_branch(found.code, found.len)._replace(target=target)
    if found.is_ip_rel_memory_operand:
        return _describe(found)
    return _independent(code[: found.len])


@lru_cache(maxsize=1 << 17)
def _independent(code: bytes) -> Instruction:
    """Most instructions mean the same at any address, and a program repeats them often."""
    return _describe(iced.Decoder(64, code).decode())


@cache
def _direct_branch(opcode: Any, size: int) -> Instruction:
    return _describe(iced.Instruction.create_branch(opcode, 0))._replace(size=size)


def _describe(found: iced.Instruction) -> Instruction:
    name = _NAMES[found.mnemonic]
    if _UNHANDLED.fullmatch(name):
        return Instruction(name, found.len, is_known=False)
    registers = [found.op_register(index) for index in range(found.op_count)]
    is_zeroing = "xor" in name and registers[-1] == registers[-2] != iced.Register.NONE
    return Instruction(
        name,
        found.len,
        flow={"call": "call", "hlt": "return"}.get(name) or _FLOWS.get(found.flow_control, ""),
        is_repeated=_is_repeated(found),
        fixed_address=found.ip_rel_memory_address if found.is_ip_rel_memory_operand else None,
        **({} if is_zeroing else _arithmetic(name, _vector_bits(found), found.has_op_mask)),
        **_data(found, name),
    )


def may_have_flops(code: bytes) -> bool:
    """Whether a run of instructions may have FLOPs. This is far faster than decoding them."""
    return any(_may_have_flops(each.mnemonic) for each in iced.Decoder(64, code))


@cache
def _may_have_flops(mnemonic: int) -> bool:
    name = _NAMES[mnemonic]
    return bool(_UNHANDLED.fullmatch(name) or "flops" in _arithmetic(name, 0, False))


def memory_operands(code: bytes) -> list[MemoryOperand]:
    """The memory operands of one instruction.

    Stack slots, constants, global and thread-local scalars are left out, since their addresses are
    fixed, and the first cache level keeps them.
    """
    found, operands = iced.Decoder(64, code).decode(), []
    for used in iced.InstructionInfoFactory().info(found).used_memory():
        base, index = (r if r != iced.Register.NONE else None for r in (used.base, used.index))
        is_fixed = index is None and base in (None, iced.Register.RSP, iced.Register.RIP)
        is_wide = all(RegisterExt.size(r) not in (1, 4) for r in (used.base, used.index))
        is_flat = used.segment not in (iced.Register.FS, iced.Register.GS)
        size = iced.MemorySizeExt.size(found.memory_size)
        if size and is_wide and is_flat and not is_fixed and used.access in (*_READS, *_WRITES):
            operands.append(
                MemoryOperand(
                    None if base is None else RegisterExt.number(base),
                    None if index is None else RegisterExt.number(index),
                    used.scale,
                    used.displacement_i64,
                    size,
                    stores=used.access in _WRITES,
                    streams=used.access in _WRITES and "movnt" in _NAMES[found.mnemonic],
                    is_repeated=_is_repeated(found),
                    lanes=_lanes(found) if found.is_vsib else 0,
                    is_index_wide=found.is_vsib64,
                )
            )
    return operands


def _is_repeated(found: iced.Instruction) -> bool:
    return found.is_string_instruction and (found.has_rep_prefix or found.has_repne_prefix)


def _vector_bits(found: iced.Instruction) -> int:
    registers = (*map(found.op_register, range(found.op_count)), found.memory_index)
    vectors = filter(RegisterExt.is_vector_register, registers)
    return 8 * max(map(RegisterExt.size, vectors), default=0)


def _lanes(found: iced.Instruction) -> int:
    """A gather has as many lanes as its widest register has widest elements."""
    widest = max(iced.MemorySizeExt.size(found.memory_size), 8 if found.is_vsib64 else 4)
    return _vector_bits(found) // 8 // widest


def _arithmetic(name: str, bits: int, is_masked: bool) -> dict[str, Any]:
    if found := _FLOATING.fullmatch(name):
        precision, lane = _TYPES[found["type"]]
        bits = bits if found["form"] == "p" else 0
        return {
            "precision": precision,
            "flops": (bits // lane or 1) * (2 if found["fma"] or found["dot"] else 1),
            "bits": bits,
            "operation": _operation(found),
            "is_masked": is_masked and bits > 0,
        }
    if name == "vdpbf16ps":
        return {"precision": "bf16", "flops": bits // 8, "bits": bits, "operation": "fma"}
    if found := _X87.fullmatch(name):
        return {"precision": "fp80", "flops": 1, "operation": _operation(found)}
    if _SCALAR_INTEGER.fullmatch(name):
        return {"integer_ops": 1, "is_integer_division": name.endswith("div")}
    if found := _VECTOR_INTEGER.fullmatch(name):
        if found["dot"]:
            return {"integer_ops": 2 * bits // (8 if "b" in found["dot"] else 16)}
        return {"integer_ops": bits // _LANE_BITS[found["lane"] or found["logic"] or "d"]}
    return {}


def _operation(found: re.Match[str]) -> str:
    groups = found.groupdict()
    return next((name for name in ("fma", "add", "multiply", "divide") if groups.get(name)), "")


def _data(found: iced.Instruction, name: str) -> dict[str, Any]:
    """The registers and the memory that it reads and writes."""
    info = iced.InstructionInfoFactory().info(found)
    reads, writes, popped = [], [], found.stack_pointer_increment
    data: dict[str, Any] = {"loaded": max(popped, 0), "stored": max(-popped, 0)}
    data["stored"] += 64 * (name == "clzero")  # It clears a cache line.
    address = [found.memory_base, found.memory_index]
    size, lanes = iced.MemorySizeExt.size(found.memory_size), _lanes(found) if found.is_vsib else 1
    for index in range(found.op_count):
        access = info.op_access(index)
        if found.op_kind(index) == OpKind.REGISTER:
            reads += [found.op_register(index)] * (access in _READS)
            writes += [found.op_register(index)] * (access in _WRITES)
        elif name == "lea":
            reads += address
        elif found.op_kind(index) >= OpKind.MEMORY_SEG_SI and access in (*_READS, *_WRITES):
            data["memory"] = f"{address} {found.memory_index_scale} {found.memory_displacement}"
            data["address"] = _registers(address)
            if access in _READS:
                data |= {"loaded": data["loaded"] + lanes * size, "loads": lanes}
            if access in _WRITES:
                data["stored"] += lanes * size
    return data | {"reads": _registers(reads), "writes": _registers(writes)}


def _registers(numbers: list[Any]) -> frozenset[str]:
    """The x87 registers are left out, since they change their numbers with each push."""
    whole = map(RegisterExt.full_register, numbers)
    return frozenset(str(r) for r in whole if RegisterExt.is_gpr(r) or RegisterExt.is_zmm(r))
