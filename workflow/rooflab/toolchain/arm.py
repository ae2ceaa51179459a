"""AArch64 instructions, with NEON and SVE, decoded by Capstone.

The operands are read from Capstone's text. Its version 5 lists them too, but without the lanes of
SVE arithmetic, and with mistakes in which registers are written.
"""

import re
from functools import cache
from pathlib import Path
from typing import Any

import capstone

from rooflab.toolchain.instruction import Instruction

_FUSED = re.compile(r"fn?m(add?|su?b|l[as])|fcmla|frecps|frsqrts|ftmad")
_FLOATING = re.compile(
    r"f(add[pva]?|cadd|subr?|abd|n?mulx?|divr?|sqrt|(max|min)(nm)?[pv]?|recpe|rsqrte|scale)"
)
_UNHANDLED = re.compile(
    r"udf|bf(dot|mlal.)|fml[as]l[2bt]?|[su]+dot|\w+mmla|\w+mop[as]|(cpyf?|setg?)[pme]\w*"
)
_INTEGER = re.compile(
    r"[su]?q?(add|sub|mul|div|max|min|abs|abd|neg|shl|shr|sra)\w*|and|ands|bic|orr|orn|eor|mvn"
    r"|ls[lr]|asr|ror|clz|cnt|(?P<fused>[su]?m(add?|su?b|l[as])l?2?)"
)
_ACCUMULATES = re.compile(r"f?n?m(l[as]|ad|sb)|fcmla|[su]ml[as]l2?|ins|movk|b(sl|it|if|fi|fxil)")
_ONLY_READS = re.compile(r"st\w+|f?c?cm[pn]e?|tst|prf\w+|dc")
_FLOWS = {"branch": r"b\..+|[ct]bn?z", "jump": "b|br(a.+)?", "call": "bl(r.*)?", "return": "ret.*"}
_REGISTER = re.compile(r"\b(?:[xw](\d+)|[zvqdshb](\d+)|(sp))\b")
_VECTOR = re.compile(r"\b([vz])\d+\.(\d*)([bhsdq])")
_BYTES = {"b": 1, "h": 2, "s": 4, "w": 4, "d": 8, "x": 8, "q": 16}
_OPERATIONS = {"add": "add", "sub": "add", "mul": "multiply", "div": "divide", "sqrt": "divide"}
_PRECISIONS = {"d": "fp64", "s": "fp32", "h": "fp16"}
_CAPSTONE = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)


@cache
def sve_bytes() -> int:
    """The vector length that a new process gets, or 0 on a CPU without SVE."""
    path = Path("/proc/sys/abi/sve_default_vector_length")
    return int(path.read_text()) if path.exists() else 0


def decode(code: bytes, address: int) -> Instruction:
    """The instruction at the start of `code`."""
    if not (found := list(_CAPSTONE.disasm_lite(code[:4], address))):
        return Instruction(f"bytes {code[:4].hex(' ')}", 4, is_known=False)
    _, _, name, operands = found[0]
    if flow := next((flow for flow, names in _FLOWS.items() if re.fullmatch(names, name)), ""):
        target = int(operands.rpartition("#")[2], 0) if "#" in operands else None
        return Instruction(name, 4, flow=flow, target=target)
    needs_length = re.search(r"\bz\d", operands) and not sve_bytes()
    if _UNHANDLED.fullmatch(name) or needs_length or re.search(r"\bza", operands):
        return Instruction(name, 4, is_known=False)
    return Instruction(name, 4, **_arithmetic(name, operands), **_data(name, operands))


def _lanes(vector: re.Match[str]) -> int:
    return int(vector[2] or 1) if vector[1] == "v" else sve_bytes() // _BYTES[vector[3]]


def _arithmetic(name: str, operands: str) -> dict[str, Any]:
    # An SVE reduction writes a scalar, but works on every lane of its source.
    vector = (_VECTOR.search if re.search(r"\bz\d", operands) else _VECTOR.match)(operands)
    lanes, kind = (_lanes(vector), vector[3]) if vector else (1, operands[:1])
    is_fused = bool(_FUSED.fullmatch(name))
    if (is_fused or _FLOATING.fullmatch(name)) and kind in _PRECISIONS:
        return {
            "precision": _PRECISIONS[kind],
            "flops": lanes * (1 + is_fused),
            "bits": 8 * lanes * _BYTES[kind] if vector else 0,
            "operation": "fma" if is_fused else _OPERATIONS.get(name[1:].removesuffix("r"), ""),
            "is_masked": ", p" in operands,
        }
    only_widens = "shll" in name and operands.endswith("#0")
    if (found := _INTEGER.fullmatch(name)) and not only_widens:
        operations = lanes * (1 + bool(found["fused"]))
        return {"integer_ops": operations, "is_integer_division": "div" in name}
    return {}


def _data(name: str, operands: str) -> dict[str, Any]:
    """The registers and the memory that it reads and writes."""
    access = re.fullmatch(r"(.*), (\[[^\]]*\])(.*)", operands)
    if not access or name.startswith("prf"):
        first, _, others = operands.partition(",")
        only_reads = bool(_ONLY_READS.fullmatch(name))
        reads = operands if only_reads or _ACCUMULATES.fullmatch(name) or "[" in first else others
        return {
            "reads": _registers(reads),
            "writes": _registers("" if only_reads else first),
            # `dc zva` clears a block, which is 64 bytes on most CPUs.
            "stored": 64 * (first == "zva"),
        }
    data, memory, increment = access.groups()
    # An address that the instruction increments is another one each time.
    found: dict[str, Any] = {"address": _registers(memory), "memory": "" if increment else memory}
    if name.startswith("st"):
        return found | {"reads": _registers(data), "stored": _size(name, data)}
    gather = _VECTOR.search(memory)
    loads = _lanes(gather) if gather else 1
    return found | {"writes": _registers(data), "loaded": _size(name, data), "loads": loads}


def _size(name: str, data: str) -> int:
    """The bytes that a load or a store moves."""
    if vectors := list(_VECTOR.finditer(data)):
        # In SVE the mnemonic's last letter is the size in memory. An `r` loads once and repeats.
        element = _BYTES[name[-1] if vectors[0][1] == "z" else vectors[0][3]]
        repeated = 16 if "rq" in name else 32 if "ro" in name else element
        return len(vectors) * (repeated if "r" in name else _lanes(vectors[0]) * element)
    if data[0] in "zp":
        return sve_bytes() if data[0] == "z" else sve_bytes() // 8
    narrow = re.search(r"[rp]s?([bhw])$", name)
    each = _BYTES.get(narrow[1] if narrow else data[0], 8)
    return each * (2 if re.match(r"(ld|st)\w*p", name) else 1)


def _registers(text: str) -> frozenset[str]:
    found = _REGISTER.findall(text)
    return frozenset(f"v{vector}" if vector else f"x{plain}{sp}" for plain, vector, sp in found)
