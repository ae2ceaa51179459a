"""A revision's points must run that revision's code, however the code is reached.

The committed code multiplies by 3 and the working tree by 2, so the check tells which one ran.
"""

import sys
from pathlib import Path

import pytest

from rooflab.engine.building import Builds
from rooflab.engine.plan import Plan
from rooflab.pipeline.handover import handed_over
from tests.repositories import Repo
from tests.support import c_source, needs, twice

BY_MACRO = "for (int64_t i = 0; i < n; i++) y[i] = FACTOR * x[i];"
PYTHON = "{}\ndef twice(n, x, y):\n    y[:] = factor.FACTOR * x\n"
PROGRAM = '#include "factor.h"\nint main(void) { return FACTOR - 2; }\n'
FORTRAN = """subroutine twice(n, x, y)
  integer(8) :: n
  real(8) :: x(n), y(n)
  y = {} * x
end subroutine
"""
SWEEP = {"revision": ["main", "worktree"]}
UP = "../../../library"


def factor(value):
    return {
        "inc/factor.h": f"#define FACTOR {value}\n",
        "py/factor.py": f"FACTOR = {value}\n",
        "twice.f90": FORTRAN.format(value),
    }


@pytest.fixture
def library(tmp_path):
    made = Repo(tmp_path / "library")
    files = {
        "twice.c": c_source(BY_MACRO, '#include "factor.h"'),
        "prog.c": PROGRAM,
        "Makefile": "prog: prog.c\n\t$(CC) -Iinc prog.c -o prog\n"
        "libtwice.a: twice.c\n\t$(CC) -DREAL=double -Iinc -c twice.c\n\tar rc $@ twice.o\n",
        "twice.h": "#include <stdint.h>\nvoid twice(int64_t n, const double *x, double *y);\n",
    }
    made.commit(files | factor(3))
    made.write(factor(2))
    return made


def checked(lab):
    checks = lab.check()
    points = handed_over(lab.workspace, "e", "plan", Plan).points
    found = {}
    for point, check in zip(points, checks, strict=True):
        found.setdefault(point.variant, []).append(check)
    return found


def outcomes(found):
    return {name: " ".join(check.status for check in checks) for name, checks in found.items()}


@needs("gfortran", "make")
def test_kernels_and_projects_come_from_the_revision(lab, library):
    lab.source("flag.c", c_source(BY_MACRO, '#include "factor.h"'))
    lab.source("relative.c", c_source(BY_MACRO, f'#include "{UP}/inc/factor.h"'))
    lab.source("absolute.c", c_source(BY_MACRO, f'#include "{library.root}/inc/factor.h"'))
    path = f"import sys\nsys.path.insert(0, {str(library.root / 'py')!r})\nimport factor"
    lab.source("importing.py", PYTHON.format(path))
    library.write({"new.c": c_source()})
    variants = {
        "flag": {"source": "flag.c", "extra_flags": f"-I{UP}/inc"},
        "relative": {"source": "relative.c"},
        "fortran": {"source": f"{UP}/twice.f90"},
        "project": {"source": f"{UP}/twice.h", "project": {"make": UP, "target": "libtwice.a"}},
        "python": {"source": "importing.py"},
        "absolute": {"source": "absolute.c"},
        "new": {"source": f"{UP}/new.c"},
        "apart": {},
    }
    twice(lab, variants, sweep=SWEEP)
    before = library.snapshot()
    found = checked(lab)
    assert outcomes(found) == dict.fromkeys(variants, "wrong ok") | {
        "absolute": "build_failed ok",
        "new": "build_failed ok",
        "apart": "ok ok",
    }
    assert "inc/factor.h from the working tree" in found["absolute"][0].message
    assert "revision main has no 'new.c'" in found["new"][0].message
    assert "uses no file of the repository" in found["apart"][0].message
    assert library.snapshot() == before


@needs("make")
def test_commands_come_from_the_revision_and_their_data_from_the_working_tree(lab, library):
    lab.source("Makefile", f"own:\n\t$(CC) -I{UP}/inc {UP}/prog.c -o own\n")
    library.write({"data.txt": "new"})
    script = "import factor, sys\nsys.exit(factor.FACTOR - 2)"
    hidden = f"import sys\nsys.path.insert(0, {str(library.root)!r} + '/py')\n{script}"
    lab.source("imports.py", script), lab.source("hidden.py", hidden)
    variants = {
        "there": {"build": ["make", "-C", UP], "command": [f"{UP}/prog"]},
        "inside": {"directory": UP, "build": ["make"], "command": ["./prog"]},
        "here": {"build": ["make"], "command": ["./own"]},
        "path": {"command": [sys.executable, "imports.py"], "env": {"PYTHONPATH": f"{UP}/py"}},
        "hidden": {"command": [sys.executable, "hidden.py"]},
        "data": {"command": ["grep", "new", f"{UP}/data.txt"]},
    }
    lab.experiment({"kernel": {"variants": variants}, "sweep": SWEEP})
    found = checked(lab)
    assert outcomes(found) == dict.fromkeys(variants, "crashed unchecked") | {
        "hidden": "build_failed unchecked",
        "data": "unchecked unchecked",
    }
    assert all("status 1" in found[name][0].message for name in ("there", "inside", "here", "path"))
    assert "py/factor.py from the working tree" in found["hidden"][0].message


def test_equal_code_gives_equal_programs_and_a_moved_branch_is_measured_again(lab):
    home = Repo(lab.root)
    body = "assert(n); for (int64_t i = 0; i < n; i++) y[i] = 2 * x[i];"
    variants = {"v": {"source": "../../src/k.c"}}
    twice(lab, variants, baseline={"revision": "main"})
    home.commit({"src/k.c": c_source(body, "#include <assert.h>")})
    summary = lab.run()
    assert list(summary.revision) == ["main", "worktree"]
    assert list(summary.verdict) == ["same", "same"] and list(summary.same_within) == [0, 0]
    builds = handed_over(lab.workspace, "e", "builds", Builds).by_recipe.values()
    programs = [Path(build.product.program[0]).read_bytes() for build in builds]
    assert len(programs) == 2 and programs[0] == programs[1] and b"src/k.c" in programs[0]

    home.commit({"src/k.c": "does not compile"})
    home.write({"src/k.c": c_source()})
    assert list(lab.run().status) == ["build_failed", "ok"]
