"""Functions from projects with their own builds."""

import subprocess

import pytest

from rooflab.core.errors import RooflabError
from tests.engine.test_reuse import is_current
from tests.support import c_source, needs, statuses, twice

HEADER = """
#include <stdint.h>
#include "config.h"
#if !defined WITH_SOLVER || !defined GENERATED
#error The definitions have not reached its user.
#endif
void twice(int64_t n, const REAL *x, REAL *y);
void twin(int64_t n, const REAL *x, REAL *y);
"""
# It is right only if the swept -O1 has overruled the project's own -O0.
SOURCE = """
#include "solver.h"
int factor(void);
void twice(int64_t n, const REAL *x, REAL *y) { for (int64_t i = 0; i < n; i++) y[i] = __OPTIMIZE__ * factor() * x[i]; }
void twin(int64_t n, const REAL *x, REAL *y) { twice(n - 1, x, y); }
"""
CMAKE = """
cmake_minimum_required(VERSION 3.5)
project(solver C)
set(CMAKE_C_FLAGS "-O0 -std=c99 -Werror")
file(WRITE ${CMAKE_SOURCE_DIR}/generated/config.h "#define GENERATED\\n")
add_subdirectory(../factor factor)
add_library(solver src/solver.c)
target_include_directories(solver PUBLIC include generated)
target_compile_definitions(solver PUBLIC WITH_SOLVER)
target_link_libraries(solver PRIVATE factor)
"""
MAKE = """
CC = gcc
CFLAGS = -O0 -std=c99 -Iinclude -I generated -DWITH_SOLVER
LDLIBS = -L../factor -lfactor -lonly_for_its_tests
libsolver.a: src/solver.o
\t$(MAKE) -C ../factor
\t$(AR) rcs $@ $^
src/solver.o: generated/config.h
generated/config.h:
\tmkdir generated; echo '#define GENERATED' > $@
"""
PROJECTS = {
    "cmake": {"cmake": "proj", "target": "solver"},
    "make": {"make": "proj", "target": "libsolver.a"},
}


def write_project(lab, project, functions=("twice", "twin"), **experiment):
    files = {
        "proj/include/solver.h": HEADER,
        "proj/src/solver.c": SOURCE,
        "proj/CMakeLists.txt": CMAKE,
        "proj/Makefile": MAKE,
        "factor/factor.c": "int factor(void) { return 2; }",
        "factor/CMakeLists.txt": "add_library(factor SHARED factor.c)",
        "factor/Makefile": "libfactor.a: factor.o\n\t$(AR) rcs $@ $^\n",
    }
    for name, text in files.items():
        lab.source(name, text)
    shared = {"source": "proj/include/solver.h", "project": project}
    variants = {name: shared | {"function": name} for name in functions}
    sweep = {"flags": "-O1", "precision": "fp32"}
    twice(lab, variants, **{"sweep": sweep, "measure": {"repetitions": 1}} | experiment)


def tree(lab):
    paths = (lab.root / "config").rglob("*")
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in paths}


@needs("cmake", "make")
@pytest.mark.parametrize("system", PROJECTS)
def test_a_project_builds_its_own_library(lab, system):
    write_project(lab, PROJECTS[system])
    stale = lab.source("proj/src/stale.c", c_source("", "void twin(void) {}"))
    subprocess.run(["cc", "-DREAL=int", "-c", "stale.c", "-o", "solver.o"], cwd=stale.parent)
    before = tree(lab)
    assert statuses(lab.run()) == {"twice": "ok", "twin": "wrong"}
    assert tree(lab) == before and is_current(lab)
    lab.source("factor/factor.c", "int factor(void) { return 3; }")
    assert not is_current(lab)
    assert [check.status for check in lab.check()] == ["wrong"] * 2


@needs("cmake", "make")
def test_a_header_that_only_the_variant_reads_is_watched_too(lab):
    library = "add_library(h INTERFACE)\ntarget_include_directories(h INTERFACE include)"
    lab.write("CMakeLists.txt", f"cmake_minimum_required(VERSION 3.5)\nproject(h NONE)\n{library}")
    lab.source("a.c", c_source("while (n--) y[n] = K * x[n];", "#include <k.h>"))
    twice(lab, {"a": {"source": "a.c", "project": {"cmake": "../..", "target": "h"}}})
    for k, status in [(2, "ok"), (3, "wrong")]:
        lab.write("include/k.h", f"#define K {k}")
        assert statuses(lab.run()) == {"a": status} and is_current(lab)


@needs("cmake", "make")
@pytest.mark.parametrize(
    ("project", "words"),
    [
        ({"cmake": "proj", "target": "solve"}, "no library 'solve'. Did you mean 'solver'"),
        ({"make": "proj", "target": "libsolve.a"}, "libsolve.a"),
        ({"make": "proj", "target": "libsolver.a", "options": "CC=/usr/bin/cc"}, "solver.c"),
    ],
)
def test_a_project_that_cannot_be_built_says_why(lab, project, words):
    write_project(lab, project, ["twice"])
    (check,) = lab.check()
    assert check.status == "build_failed" and words in check.message


@pytest.mark.parametrize(
    ("project", "words"),
    [
        ({"target": "a"}, "exactly one of 'cmake' and 'make'"),
        ({"cmake": "proj"}, "'target' is missing"),
        ({"cmake": "nowhere", "target": "a"}, "no folder"),
        ({"cmake": "proj/src", "target": "a"}, "no CMakeLists.txt"),
        ({"make": "proj", "target": "../liba.a"}, "inside the project"),
    ],
)
def test_faults_of_a_project_name_their_line(lab, project, words):
    write_project(lab, project, ["twice"])
    with pytest.raises(RooflabError, match=rf"e\.yaml:\d+: .*project.*{words}"):
        lab.check()


@needs("pkg-config")
def test_packages_come_from_pkg_config(lab):
    source = lab.source("opt/factor.c", "int factor(void) { return 1; }")
    subprocess.run(["cc", "-shared", "factor.c", "-o", "libfactor.so"], cwd=source.parent)
    lab.source("a.c", c_source("while (n--) y[n] = K * factor() * x[n];", "int factor(void);"))
    shared = {"source": "a.c", "env": {"PKG_CONFIG_PATH": "opt"}}
    twice(lab, {name: shared | {"pkg_config": name} for name in ("factor", "later")})

    def describe(name, k):
        fields = f"Name: f\nDescription: f\nVersion: 1\nCflags: -DK={k}\nLibs: -Lopt -lfactor\n"
        lab.source(f"opt/{name}.pc", fields)

    describe("factor", 2)
    assert statuses(lab.run()) == {"factor": "ok", "later": "skipped"} and is_current(lab)
    describe("later", 2)
    assert not is_current(lab)
    describe("factor", 3)
    assert [check.status for check in lab.check()] == ["wrong", "ok"]
