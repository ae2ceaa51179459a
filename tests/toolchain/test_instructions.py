"""The decoders, on what the real assemblers make of known instructions."""

import platform
import re
import subprocess

import pytest

from rooflab.collectors.traffic import geometry
from rooflab.core.workspace import PACKAGE
from rooflab.toolchain import arm, loops
from rooflab.toolchain.binary import Binary
from tests.support import needs, only_on_x86

_HEADS = {"x86_64": ".intel_syntax noprefix", "aarch64": ".arch armv9.3-a+sve2+fp16+sme"}


def tool(architecture, name):
    return name if platform.machine() == architecture else f"{architecture}-linux-gnu-{name}"


def decoded(folder, architecture, lines):
    source = "\n".join([_HEADS[architecture], "f:", *lines, ".size f, . - f", ""])
    subprocess.run(
        [tool(architecture, "as"), "-o", folder / "a.o"], input=source, text=True, check=True
    )
    binary = Binary(folder / "a.o")
    return list(binary.code(binary.functions[0]).values())


@pytest.fixture(autouse=True)
def sve_of_256_bits(monkeypatch):
    monkeypatch.setattr(arm, "sve_bytes", lambda: 32)


def figures(each):
    return (
        each.precision,
        each.flops,
        each.bits,
        each.operation,
        each.integer_ops,
        each.loaded,
        each.stored,
    )


X86 = {
    "vfmadd231pd zmm0, zmm1, [rax+rbx*8]": ("fp64", 16, 512, "fma", 0, 64, 0),
    "vfnmsub132ps ymm0, ymm1, ymm2": ("fp32", 16, 256, "fma", 0, 0, 0),
    "vfmaddsub213pd xmm0, xmm1, xmm2": ("fp64", 4, 128, "fma", 0, 0, 0),
    "vmulps zmm0, zmm1, [rax]{1to16}": ("fp32", 16, 512, "multiply", 0, 4, 0),
    "addsd xmm0, [rax]": ("fp64", 1, 0, "add", 0, 8, 0),
    "vsqrtpd ymm0, ymm1": ("fp64", 4, 256, "divide", 0, 0, 0),
    "vmaxss xmm0, xmm1, xmm2": ("fp32", 1, 0, "", 0, 0, 0),
    "vaddph zmm0, zmm1, zmm2": ("fp16", 32, 512, "add", 0, 0, 0),
    "vdpbf16ps zmm0, zmm1, zmm2": ("bf16", 64, 512, "fma", 0, 0, 0),
    "vfmadd231pd zmm0, zmm1, zmm2, {rn-sae}": ("fp64", 16, 512, "fma", 0, 0, 0),
    "{vex} vpdpbusd ymm0, ymm1, ymm2": ("", 0, 0, "", 64, 0, 0),
    "vscatterqps [rax+zmm1*4]{k1}, ymm0": ("", 0, 0, "", 0, 0, 32),
    "clzero": ("", 0, 0, "", 0, 0, 64),
    "stosq": ("", 0, 0, "", 0, 0, 8),
    "stmxcsr [rax]": ("", 0, 0, "", 0, 0, 4),
    "call [rax]": ("", 0, 0, "", 0, 8, 8),
    "fmul qword ptr [rax]": ("fp80", 1, 0, "multiply", 0, 8, 0),
    "fstp tbyte ptr [rax]": ("", 0, 0, "", 0, 0, 10),
    "vxorpd xmm0, xmm0, xmm0": ("", 0, 0, "", 0, 0, 0),
    "vcvtps2pd ymm0, xmm1": ("", 0, 0, "", 0, 0, 0),
    "vmovupd [rax], ymm0": ("", 0, 0, "", 0, 0, 32),
    "vgatherdpd ymm0, [rax+xmm1*8], ymm2": ("", 0, 0, "", 0, 32, 0),
    "vgatherqps xmm0, [rax+ymm1*4], xmm2": ("", 0, 0, "", 0, 16, 0),
    "vpaddd ymm0, ymm1, ymm2": ("", 0, 0, "", 8, 0, 0),
    "vpmullq zmm0, zmm1, zmm2": ("", 0, 0, "", 8, 0, 0),
    "lock add qword ptr [rax], 1": ("", 0, 0, "", 1, 8, 8),
    "cmp dword ptr [rax], 1": ("", 0, 0, "", 0, 4, 0),
    "lea rax, [rbx+rcx*8]": ("", 0, 0, "", 1, 0, 0),
    "xor eax, eax": ("", 0, 0, "", 0, 0, 0),
    "push rbx": ("", 0, 0, "", 0, 0, 8),
    "prefetcht0 [rax]": ("", 0, 0, "", 0, 0, 0),
    "nop dword ptr [rax]": ("", 0, 0, "", 0, 0, 0),
}
ARM = {
    "fmla v0.2d, v1.2d, v2.d[0]": ("fp64", 4, 128, "fma", 0, 0, 0),
    "fmadd s0, s1, s2, s3": ("fp32", 2, 0, "fma", 0, 0, 0),
    "fadd v0.2s, v1.2s, v2.2s": ("fp32", 2, 64, "add", 0, 0, 0),
    "fdiv v0.8h, v1.8h, v2.8h": ("fp16", 8, 128, "divide", 0, 0, 0),
    "faddp d0, v1.2d": ("fp64", 1, 0, "", 0, 0, 0),
    "fmov d0, d1": ("", 0, 0, "", 0, 0, 0),
    "ldp q0, q1, [x0], #32": ("", 0, 0, "", 0, 32, 0),
    "ld1 {v0.2d-v3.2d}, [x0]": ("", 0, 0, "", 0, 64, 0),
    "ld1r {v0.4s}, [x0]": ("", 0, 0, "", 0, 4, 0),
    "ldrsw x1, [x0, x2, lsl #2]": ("", 0, 0, "", 0, 4, 0),
    "str d0, [x0, #8]": ("", 0, 0, "", 0, 0, 8),
    "strb w0, [x1]": ("", 0, 0, "", 0, 0, 1),
    "add v0.4s, v1.4s, v2.4s": ("", 0, 0, "", 4, 0, 0),
    "madd x0, x1, x2, x3": ("", 0, 0, "", 2, 0, 0),
    "fmla z0.d, p0/m, z1.d, z2.d": ("fp64", 8, 256, "fma", 0, 0, 0),
    "fmad z0.s, p0/m, z1.s, z2.s": ("fp32", 16, 256, "fma", 0, 0, 0),
    "fdivr z0.d, p0/m, z0.d, z1.d": ("fp64", 4, 256, "divide", 0, 0, 0),
    "fadda d0, p0, d0, z1.d": ("fp64", 4, 256, "", 0, 0, 0),
    "add z0.s, z1.s, z2.s": ("", 0, 0, "", 8, 0, 0),
    "ld1d z0.d, p0/z, [x0, x1, lsl #3]": ("", 0, 0, "", 0, 32, 0),
    "ld1w z0.d, p0/z, [x0, z1.d, lsl #2]": ("", 0, 0, "", 0, 16, 0),
    "ld1rd z0.d, p0/z, [x0]": ("", 0, 0, "", 0, 8, 0),
    "ld1rqd z0.d, p0/z, [x0]": ("", 0, 0, "", 0, 16, 0),
    "st2w {z0.s, z1.s}, p0, [x0]": ("", 0, 0, "", 0, 0, 64),
    "dc zva, x0": ("", 0, 0, "", 0, 0, 64),
    "str z0, [x0]": ("", 0, 0, "", 0, 0, 32),
}
# iced-x86 is installed on x86-64 only.
ON_X86 = platform.machine() == "x86_64"
needs_arm = needs(tool("aarch64", "as"))


@pytest.mark.parametrize(
    ("architecture", "table"),
    [*[("x86_64", X86)] * ON_X86, pytest.param("aarch64", ARM, marks=needs_arm)],
)
def test_what_instructions_do(tmp_path, architecture, table):
    found = decoded(tmp_path, architecture, table)
    assert dict(zip(table, map(figures, found), strict=True)) == table
    assert all(each.is_known for each in found)


UNHANDLED_X86 = ["tdpbf16ps tmm0, tmm1, tmm2", "vfmaddcph zmm0, zmm1, zmm2", ".byte 6"]
UNHANDLED_ARM = ["bfdot v0.4s, v1.8h, v2.8h", "fmopa za0.s, p0/m, p1/m, z0.s, z1.s", ".inst -1"]


@pytest.mark.parametrize(
    ("architecture", "lines"),
    [
        *[("x86_64", UNHANDLED_X86)] * ON_X86,
        pytest.param("aarch64", UNHANDLED_ARM, marks=needs_arm),
    ],
)
def test_what_is_not_handled_is_not_taken_for_nothing(tmp_path, architecture, lines):
    assert [each.is_known for each in decoded(tmp_path, architecture, lines)] == [False] * 3


@needs_arm
def test_sve_is_not_counted_without_its_vector_length(tmp_path, monkeypatch):
    monkeypatch.setattr(arm, "sve_bytes", lambda: 0)
    assert not decoded(tmp_path, "aarch64", ["fadd z0.d, z1.d, z2.d"])[0].is_known


@needs_arm
def test_arm_loops_are_found(tmp_path):
    lines = ["nop", "1: fmadd d0, d1, d2, d0", "tbz x0, #3, 2f", "cbnz x1, 1b", "2: retaa"]
    body = decoded(tmp_path, "aarch64", lines)
    assert loops.nests({4 * index: each for index, each in enumerate(body)}) == [[4, 8, 12]]
    assert loops.chained_flops(body[1:4]) == 1


@needs("g++")
@pytest.mark.parametrize(
    "flags", ["", "-fno-plt", "-fcf-protection -Wl,-z,ibtplt"][: 1 + 2 * ON_X86]
)
def test_functions_and_what_they_call_are_named(tmp_path, flags):
    source = (
        'extern "C" double cbrt(double); namespace a { double f(double x) { return 2 * cbrt(x); } }'
    )
    command = ["g++", "-O2", "-shared", "-fPIC", "-s", *flags.split(), "-xc++", "-", "-o", "a.so"]
    subprocess.run(command, input=source, text=True, check=True, cwd=tmp_path)
    binary = Binary(tmp_path / "a.so")
    (function,) = binary.functions
    assert function.name == "a::f(double)"
    if ON_X86:
        code = binary.code(function).values()
        assert [binary.callee(each) for each in code if each.flow == "call"] == ["cbrt"]


def test_what_is_no_elf_file_has_no_code(tmp_path):
    (tmp_path / "empty").touch()
    for name in ("empty", "missing"):
        assert (Binary(tmp_path / name).functions, Binary(tmp_path / name).instruction(0)) == (
            [],
            None,
        )


@only_on_x86
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("vaddsd xmm0, xmm0, [rax]; vaddsd xmm0, xmm0, [rax+8]; add rax, 16", (2, 0, 0)),
        ("vaddsd xmm0, xmm0, [rax]; vaddsd xmm1, xmm1, [rax+8]; add rax, 16", (1, 0, 0)),
        (
            "vmovupd ymm0, [rax]; vfmadd213pd ymm0, ymm1, [rbx]; vmovupd [rax], ymm0; add rax, 32",
            (0, 0, 0),
        ),
        ("movsd xmm0, [rbp-8]; addsd xmm0, [rax]; movsd [rbp-8], xmm0; add rax, 8", (1, 0, 0)),
        ("cvtss2sd xmm0, xmm0; addsd xmm0, [rax]; cvtsd2ss xmm0, xmm0; add rax, 8", (3, 0, 0)),
        ("divsd xmm0, [rax]; addsd xmm0, xmm1; add rax, 8", (4, 0, 0)),
        ("mov rax, [rbx+rax*8]", (0, 1, 1)),
        ("imul rcx, rsi; mov rdx, rcx; shr rdx, 33; vmovsd xmm0, [rbx+rdx*8]", (0, 0, 1)),
        ("movsxd rdx, dword ptr [rcx]; vmovsd xmm0, [rbx+rdx*8]; add rcx, 4", (0, 0, 1)),
        ("mov rdx, [rsp+8]; vmovsd xmm0, [rdx+rcx]; add rcx, 8", (0, 0, 0)),
    ],
)
def test_what_iterations_hand_on(tmp_path, body, expected):
    found = decoded(tmp_path, "x86_64", body.split("; "))
    assert (
        loops.chained_flops(found),
        loops.chained_loads(found),
        loops.indirect_loads(found),
    ) == expected


@pytest.mark.parametrize(
    "size", [128, 48 * 2**10, 1280 * 2**10, 30 * 2**20, 27_400_000, 300 * 2**20]
)
def test_a_simulated_cache_has_a_power_of_two_of_sets(size):
    sets, ways = geometry(size)
    assert sets.bit_count() == 1
    assert 64 * sets * ways == pytest.approx(size, rel=0.035)


def test_nothing_else_imports_the_x86_decoder_when_it_is_loaded():
    """It is not installed on Arm."""
    eager = re.compile(
        r"^(import|from) (iced_x86|rooflab.toolchain\b.*\b(x86|instruction_traces)\b)", re.M
    )
    users = {path.name for path in PACKAGE.rglob("*.py") if eager.search(path.read_text())}
    assert users == {"x86.py", "instruction_traces.py"}
