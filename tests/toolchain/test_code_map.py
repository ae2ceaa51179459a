import linecache
import subprocess
from dataclasses import replace
from unittest import mock

import pytest

from rooflab.toolchain import source_loops
from rooflab.toolchain.code_map import CodeMap, plain_names
from rooflab.toolchain.source_loops import loop_statement
from tests.support import needs

SOURCE = """double a[9999], b[9999];
static inline double at(const double *p, int i) { return p[i]; }
static inline void triad(int n) {
    for (int i = 0; i < n; i++)
        a[i] = at(b, i) + 3 * at(a, i);
}
__attribute__((noinline)) static void grid(int n) {
#pragma omp parallel for
    for (int j = 0; j < n; j++) {
        for (int i = 0; i < n; i++)
            a[j * n + i] /= b[i];
        b[j] = 0;
    }
}
int main(int count, char **words) { triad(999 * count); grid(count); }
"""


def places(path):
    """Of every instruction in the file's functions."""
    code = CodeMap(str(path))
    binary = code.module(str(path)).binary
    return code.places((str(path), a) for each in binary.functions for a in binary.code(each))


def loops_with_flops(path, sites):
    code = CodeMap(str(path))
    found = code.places((str(path), address) for _, address in sites)
    return {place.loop for site, place in found.items() if code.instruction(site).flops} - {None}


def build(folder, compiler, name, text, *flags):
    (folder / name).write_text(text)
    subprocess.run([compiler, "-O3", "-g", "-fopenmp", name, *flags], cwd=folder, check=True)
    return folder / "a.out"


@needs("clang", "g++", "llvm-symbolizer")
@pytest.mark.parametrize(("compiler", "name"), [("gcc", "a.c"), ("g++", "a.cc"), ("clang", "a.c")])
def test_loops_have_the_names_of_their_source(tmp_path, compiler, name):
    found = places(path := build(tmp_path, compiler, name, SOURCE))
    # The remainder of a vectorized loop may be unrolled into the loop around it.
    assert loops_with_flops(path, found) - {"grid:9"} == {"triad:4", "grid:10"}
    assert {p.function for p in found.values() if p.loop in ("grid:9", "grid:10")} == {"grid"}
    without_lines = {site: replace(place, line=None) for site, place in found.items()}
    assert CodeMap(str(path)).places(found, with_lines=False) == without_lines


def test_a_stripped_file_has_ranges_and_its_debug_file_has_names(tmp_path):
    sites = places(path := build(tmp_path, "gcc", "a.c", SOURCE))
    for options in ("--only-keep-debug a.out a.debug", "-S --add-gnu-debuglink=a.debug a.out"):
        subprocess.run(["objcopy", *options.split()], cwd=tmp_path, check=True)
    assert loops_with_flops(path, sites) >= {"triad:4", "grid:10"}
    (tmp_path / "a.debug").unlink()
    functions = {loop.partition(":")[0] for loop in loops_with_flops(path, sites)}
    assert len(functions) == 2 and all(name.startswith("function_0x") for name in functions)


def test_static_namesakes_are_told_apart(tmp_path):
    text = "__attribute__((noipa)) static int init(int n) { return n + 1; }\n"
    (tmp_path / "b.c").write_text(text + "int other(void) { return init(2); }")
    path = build(tmp_path, "gcc", "a.c", text + "int main(void) { return init(1); }", "b.c")
    assert {"init (a.c)", "init (b.c)", "other"} <= {p.function for p in places(path).values()}


def test_a_sample_is_moved_back_only_where_nothing_else_leads_to_it(tmp_path):
    path = str(build(tmp_path, "gcc", "a.c", SOURCE, "-O1"))
    module = CodeMap(path).module(path)
    site = next(site for site, place in places(path).items() if place.loop == "triad:4")
    first, second, *_ = module.loop(site[1]).machine.addresses
    assert (module.before(first), module.before(second)) == (first, first)


def test_names_are_as_the_source_has_them():
    names = {
        "_ZN3img4blurIdLi3EEEvPT_PFviE._omp_fn.0": "img::blur<double, 3>",
        "_ZN12_GLOBAL__N_14stepEv.cold": "step",
        "__solver_MOD_relax": "solver::relax",
        "dgemm_": "dgemm",
        "solve.constprop.0.isra.0": "solve",
    }
    assert plain_names(list(names)) == list(names.values())


def test_a_branch_with_the_line_of_a_statement_finds_its_loop(tmp_path):
    lines = ["!$omp parallel do", "do j = 1, n", "  x = 1", "  do k = 1, 2", "    y = 2", "  end do", "  z = 3", "end do", "w = 4"]  # fmt: skip
    (file := tmp_path / "a.f90").write_text("\n".join(lines))
    assert loop_statement(str(file), 5, [5, 5, 4]) == (4, 6)
    assert loop_statement(str(file), 5, [3, 5, 7]) == (2, 8)  # The inner loop was unrolled.
    assert loop_statement(str(file), 1, [3, 7]) == (2, 8)
    assert loop_statement(str(file), 9, [9]) is None


def test_a_source_file_is_searched_for_loops_once_until_it_changes(tmp_path):
    (file := tmp_path / "a.c").write_text("for (;;)\n  f();\n" * 50)
    with mock.patch.object(source_loops, "_last_line", wraps=source_loops._last_line) as searched:
        for last in range(2, 101, 2):
            assert loop_statement(str(file), last, [last]) == (last - 1, last)
    assert searched.call_count == 50
    file.write_text("for (;;) {\n  f();\n}\n")
    linecache.checkcache()
    assert loop_statement(str(file), 2, [2]) == (1, 3)
