import platform

import pytest

from rooflab.collectors import callgrind, translation
from tests.support import c_source, needs, only_on_x86, twice

pytestmark = needs("valgrind", "addr2line")
on_x86 = platform.machine() == "x86_64"
SMALL_CACHES = {
    "cores": 2,
    "peak_flops": {"fp64": "1 TFLOP/s", "fp32": "2 TFLOP/s"},
    "memory": {
        "L1": {"size": "8 KiB", "bandwidth": "4 TB/s"},
        "L2": {"size": "32 KiB", "bandwidth": "2 TB/s"},
        "L3": {"size": "256 KiB", "bandwidth": "1 TB/s"},
        "DRAM": {"bandwidth": "500 GB/s"},
    },
}


@pytest.fixture(params=["binary translation", "Callgrind"][not on_x86 :])
def tool(request, monkeypatch):
    monkeypatch.setattr(translation, "is_available", lambda: request.param != "Callgrind")
    return request.param


def counted(lab, **experiment):
    lab.write("hardware/small.yaml", SMALL_CACHES)
    lab.configure(hardware="small", measure={"repetitions": 1})
    if experiment:
        lab.experiment({"count": True} | experiment)
    return lab.run()


@needs("clang")
def test_daxpy_and_triad_match_their_closed_forms(lab):
    n = 200_003
    sweep = [
        {"kernel": "daxpy", "n": n, "variant": "openmp", "compiler": "clang", "threads": 2},
        {"kernel": "triad", "n": n, "variant": "serial"},
    ]
    summary = counted(lab, kernel=["daxpy", "triad"], sweep=sweep)
    assert list(summary.counted_flops) == list(summary.flops_fp64) == [2 * n] * 2
    assert list(summary.flops_fp32) == [0, 0]
    assert list(summary.bytes_DRAM / n) == pytest.approx([24, 32], rel=0.03)
    assert summary.bytes_L1[1] / n == pytest.approx(24, rel=0.01)
    assert list(summary.fma_share) == [1, 1] and min(summary.vector_share) > 0.99
    assert list(summary.bound) == ["DRAM"] * 2
    assert list(summary.roof_gflops) == pytest.approx(500 * 2 * n / summary.bytes_DRAM)
    assert ["approximate" in source for source in summary.traffic_source] == [True, False]
    functions = lab.table(file="functions").groupby("kernel").first()
    assert list(functions.function) == ["daxpy", "triad"]
    assert list(functions.counted_flops) == [2 * n] * 2 and functions.time_share.isna().all()


def test_the_stencil_shows_its_layer_condition(lab, tool):
    """Three planes of 70 by 70 fit in L3, but not in L2."""
    row = counted(lab, kernel="stencil", sweep={"n": 70, "variant": "plain"}).iloc[0]
    assert row.counted_flops == row.flops and tool in row.counts_source
    assert 24 < row.bytes_DRAM / 68**3 < 26.5
    assert 40 < row.bytes_L3 / 68**3 < 43


@needs("gcc")
def test_flops_in_a_shared_library_and_its_threads_count(lab):
    body = (
        "cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, A, n, B, n, 0, C, n);"
    )
    lab.source(
        "blas.c",
        f"#include <cblas.h>\nvoid f(long n, const REAL *A, const REAL *B, REAL *C) {{ {body} }}",
    )
    square = {"shape": ["n", "n"]}
    kernel = {
        "function": "f",
        "parameters": {"n": 192},
        "arguments": {
            "n": {"type": "int64"},
            "A": square,
            "B": square,
            "C": square | {"intent": "out"},
        },
        "variants": {"blas": {"source": "blas.c", "libraries": ["openblas"]}},
    }
    row = counted(lab, kernel=kernel, sweep={"threads": 2}).iloc[0]
    if row.status == "build_failed":
        pytest.skip("needs OpenBLAS")
    assert row.counted_flops == pytest.approx(2 * 192**3, rel=0.02)
    assert (row.flops, row.flops_source) == (row.counted_flops, "counted")


def test_a_wrong_declaration_is_pointed_out_and_set_up_is_left_out(lab):
    setup = "void *plan(int64_t n, const REAL *x, REAL *y) { for (int i = 0; i < 9999; i++) y[0] = y[0] / 3 + x[0]; return y; }"
    source = c_source(
        "(void)state; for (int64_t i = 0; i < n; i++) y[i] = x[i] / third * third * 2;",
        f"volatile REAL third = 4;\n{setup}",
    )
    lab.source("planned.c", source.replace("void twice(", "void twice(void *state, "))
    variants = {"planned": {"source": "planned.c", "setup": "plan"}}
    twice(lab, variants, sweep={"n": [100, 200]}, count={"where": "n < 150"})
    small, large = counted(lab).itertuples()
    assert (small.counted_flops, small.divisions, small.vector_bits, small.flops) == (
        300,
        100,
        0,
        100,
    )
    assert "declares 100, but 300 were counted" in small.warnings
    assert large.counted_flops != large.counted_flops and large.flops_source == "declared"

    before = lab.records("counts")
    counted(lab)
    assert lab.records("counts") == before and len(before) == 1


def test_only_arm_needs_valgrind(lab, monkeypatch):
    monkeypatch.setattr(callgrind, "version", lambda: None)
    through_libm = "for (int64_t i = 0; i < n; i++) y[i] = __builtin_cbrt(8 * x[i] * x[i] * x[i]);"
    twice(
        lab, {"plain": {}, "libm": through_libm}, kernel={"tolerance": {"rtol": 1e-9}}, count=True
    )
    summary = counted(lab)
    assert list(summary.status) == ["ok", "ok"]
    if on_x86:
        assert summary.counted_flops[0] == 100 and summary.counted_flops[1] > 1000
        assert summary.bytes_DRAM.notna().all()
    else:  # What cannot be known must not pass for nothing.
        assert all("Valgrind is missing" in note for note in summary.count_notes)
        assert summary.counted_flops.isna().all() and summary.bytes_DRAM.isna().all()


def test_work_in_another_process_is_not_passed_over(lab):
    forks = "if (!fork()) _exit(0); wait(0); for (int64_t i = 0; i < n; i++) y[i] = 2 * x[i];"
    lab.source("forks.c", c_source(forks, "#include <sys/wait.h>"))
    twice(lab, {"forks": {"source": "forks.c"}}, count=True)
    row = counted(lab).iloc[0]
    assert row.counted_flops != row.counted_flops and "other processes" in row.count_notes


STRINGS = r"""
static char a[8192], b[8192];
#define RUN(text, count) { char *to = a, *from = b; long c = count; \
    __asm__ volatile(text : "+D"(to), "+S"(from), "+c"(c) : "a"(0) : "memory", "cc"); }
"""
MOVED = {
    "copy": ('RUN("rep movsq", 1024)', 16384),
    "mixed": ('RUN("cld; rep; stosb", 3000) RUN("rep\\n\\tmovsl", 100) RUN("rep movsb", 0)', 3800),
    "compare": ('a[999] = 1; RUN("repe cmpsb", 8192) a[999] = 0;', 2000),
    "bytes": ('for (volatile int i = 0; i < 3; i++) RUN(".byte 0xf3, 0xa4", 1000 * i)', 6000),
    "compiled": (
        '__builtin_memcpy(a, b, 8192); __asm__ volatile("" :: "r"(a), "r"(b) : "memory");',
        16384,
    ),
}


@only_on_x86
@needs("gcc", "clang")
def test_string_instructions_count_all_their_bytes(lab):
    variants = {}
    for name, (body, _) in MOVED.items():
        lab.source(f"{name}.c", c_source(f"{body} y[0] = 2 * x[0];", STRINGS))
        variants[name] = {"source": f"{name}.c"}
    variants["compiled"]["extra_flags"] = "-mstringop-strategy=rep_8byte"
    sweep = [
        {"n": 1, "compiler": "gcc"},
        {"n": 1, "compiler": "clang", "variant": "mixed"},
    ]
    twice(lab, variants, sweep=sweep, count=True)
    summary = counted(lab)
    for row in summary.itertuples():
        assert 0 <= row.bytes_L1 - MOVED[row.variant][1] < 100, row.variant
    assert len(summary) == 6 and summary.instructions.max() < 100


@only_on_x86
def test_an_instruction_that_is_spelled_as_bytes_counts_with_its_own_block(lab):
    addsd = r'__asm__ volatile(".byte 0xf2, 0x0f, 0x58, 0xff" ::: "xmm7");'
    twice(
        lab,
        {"bytes": f"for (int64_t i = 0; i < n; i++) {{ {addsd} y[i] = 2 * x[i]; }}"},
        count=True,
    )
    assert counted(lab).counted_flops[0] == 200
