"""An edit redoes what depends on it, and nothing else."""

import os
import shutil
import subprocess

import pytest

from rooflab.core.errors import RooflabError
from rooflab.pipeline import freshness, steps
from rooflab.spec.config import load_config
from tests.lab import Lab
from tests.support import c_source, needs, twice

VARIANTS = {"a": {"source": "a.c"}, "b": {}, "py": {"source": "a.py"}}
ALL = list(VARIANTS)
"""Rivals are timed together, so an edit of one times them all."""


def write(lab, variants=VARIANTS, **more):
    twice(lab, variants, **{"measure": {"repetitions": 1}} | more)


def append(lab, name):
    with (lab.root / "config/experiments" / name).open("a") as file:
        file.write("\n")


@pytest.fixture
def measured(lab):
    lab.source("a.c", c_source(before='#include "my header.h"'))
    lab.source("my header.h", "")
    lab.source("a.py", "from helper import twice")
    lab.source("helper.py", "def twice(n, x, y): y[:] = 2 * x")
    write(lab)
    lab.run()
    return lab


def is_current(lab):
    config = load_config(lab.workspace)
    request = steps.request_from_yaml(lab.workspace, config, "e")
    return freshness.is_current(
        lab.workspace, steps.submit_here(lab.workspace, request, config.fresh)
    )


def redone(lab):
    """The number of new checks, and the variants timed anew."""
    checks, earlier = lab.records("checks"), {each.timing for each in lab.store.run("e").outcomes}
    lab.run()
    timed = [
        each.point.variant for each in lab.store.run("e").outcomes if each.timing not in earlier
    ]
    return len(lab.records("checks").items() - checks.items()), timed


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        pytest.param(lambda lab: append(lab, "a.c"), (1, ALL), id="source"),
        pytest.param(lambda lab: append(lab, "my header.h"), (1, ALL), id="header"),
        pytest.param(lambda lab: append(lab, "helper.py"), (1, ALL), id="imported module"),
        pytest.param(lambda lab: append(lab, "reference.py"), (3, []), id="reference"),
        pytest.param(lambda lab: write(lab, sweep={"flags": "-O1"}), (2, ALL), id="flags"),
        pytest.param(
            lambda lab: write(lab, VARIANTS | {"b": {"env": {"X": 1}}}), (1, ALL), id="env"
        ),
        pytest.param(lambda lab: write(lab, sweep={"n": [100, 7]}), (3, ALL), id="one more n"),
        pytest.param(lambda lab: write(lab, kernel={"bytes": 5}), (0, []), id="bytes"),
        pytest.param(lambda lab: write(lab, baseline={"variant": "a"}), (0, []), id="baseline"),
        pytest.param(lambda lab: lab.configure(hardware="crackle1"), (0, []), id="hardware"),
        pytest.param(lambda lab: lab.configure(fresh=True), (3, ALL), id="fresh"),
    ],
)
def test_edits(measured, edit, expected):
    assert is_current(measured)
    edit(measured)
    assert not is_current(measured)
    assert redone(measured) == expected


def test_a_moved_workspace_without_its_builds_measures_nothing(measured, tmp_path):
    shutil.copytree(measured.root, tmp_path / "moved", ignore=shutil.ignore_patterns(".work"))
    moved = Lab(tmp_path / "moved")
    assert redone(moved) == (0, [])


@needs("gcc", "clang")
def test_gcc_swapped_for_clang_under_the_same_name(lab, monkeypatch):
    monkeypatch.setenv("PATH", f"{lab.root / 'bin'}{os.pathsep}{os.environ['PATH']}")
    twice(lab, sweep={"compiler": "mycc"})
    for count, real in enumerate(["gcc  ", "clang"], start=1):
        lab.write("bin/mycc", f'#!/bin/sh\nexec {real} "$@"\n').chmod(0o755)
        assert lab.snakemake("--until", "aggregate").returncode == 0
        assert len(lab.records()) == count
    assert "clang" in (lab.workspace.results / "e" / "setup.json").read_text()


def test_a_file_edited_during_the_run_is_not_recorded_as_the_old_one(lab):
    lab.source(
        "a.py", "def twice(n, x, y):\n    y[:] = 2 * x\n    open(__file__, 'a').write('#')\n"
    )
    twice(lab, {"py": {"source": "a.py"}})
    with pytest.raises(RooflabError, match=r"a\.py changed during the run"):
        lab.check()
    assert lab.records("checks") == {}


def test_an_object_file_and_a_library_under_development_are_watched(lab):
    def make(number):
        source = lab.source("extra.c", f"int extra = {number};")
        subprocess.run(["cc", "-c", source.name], cwd=source.parent, check=True)
        lab.write("elsewhere/mylib.py", f"def twice(n, x, y): y[:] = 2 * x  # {number}")

    make(1)
    lab.source("a.py", "from mylib import twice")
    python = {"source": "a.py", "env": {"PYTHONPATH": str(lab.root / "elsewhere")}}
    write(lab, {"plain": {}, "linked": {"extra_flags": "extra.o"}, "py": python})
    lab.run()
    make(2)
    assert not is_current(lab)
    assert redone(lab) == (2, ["plain", "linked", "py"])


def test_points_that_become_compared_are_timed_again_together(lab):
    twice(lab, sweep={"n": [1, 2]})
    lab.run()
    twice(lab, sweep={"n": [1, 2]}, baseline={"n": 1})
    assert redone(lab) == (0, ["plain", "plain"])
    assert len({each.timing.interleaving for each in lab.store.run("e").outcomes}) == 1
