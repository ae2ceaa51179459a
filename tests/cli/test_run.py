"""`rooflab run`, as a user types it."""

import os
import platform
import re
import shutil
import subprocess
import sys
from collections import Counter

import pandas as pd
import pytest

from rooflab.backends.census import cpus_used
from rooflab.backends.process import ProcessSupervisor
from rooflab.backends.runtime import prepare_runtime
from rooflab.core.errors import RooflabError
from rooflab.core.workspace import SHIPPED
from rooflab.pipeline import first_run
from rooflab.pipeline.program_folder import ProgramFolder
from rooflab.pipeline.typed_command import TypedCommand, experiment_yaml
from rooflab.store.store import Store

ODD_WORDS = ("{n}", "two words", "it's", '"{{x}}"', "", "1e3", "010", "no", "$HOME", "-- a: b #c")


@pytest.fixture(scope="module")
def rooflab(tmp_path_factory, runtime_folder):
    cache = tmp_path_factory.mktemp("cache")
    (work := cache / "rooflab" / "results" / ".work").mkdir(parents=True)
    (work / "runtime").symlink_to(runtime_folder)

    def run(folder, *words, stdin="", **env):
        options = ["--hardware", "epyc-7763", "--repetitions", "2"]
        return subprocess.run(
            [sys.executable, "-m", "rooflab", "run", *options, *words],
            **{"cwd": folder, "input": stdin, "capture_output": True, "text": True},
            env=os.environ | {"XDG_CACHE_HOME": str(cache)} | env,
        )

    return run


@pytest.fixture(scope="module")
def profiled(rooflab, tmp_path_factory):
    """One run of a script that reads its input, appends to a file and starts the mini-application."""
    if not shutil.which("gfortran"):
        pytest.skip("needs gfortran")
    folder = tmp_path_factory.mktemp("run") / "my app's"
    shutil.copytree(SHIPPED / "config" / "kernels" / "miniapp", folder)
    flags = "-O2 -g" + " -march=x86-64" * (platform.machine() == "x86_64")
    subprocess.run(["make", f"FLAGS={flags}"], cwd=folder, check=True, capture_output=True)
    (folder / "log").write_text("earlier\n")
    script = (
        'read n; set -C; echo once > lock; printf "%s\\n" "$OMP_NUM_THREADS" "$@" >> log; '
        f'test $(wc -l < log) = {2 + len(ODD_WORDS)}; exec ./miniapp "$n" 30'
    )
    (folder / "start").write_text(f"#!/bin/sh -e\necho start >> starts; {script}\n")
    (folder / "start").chmod(0o755)
    words = ("--", "./start", *ODD_WORDS)
    done = rooflab(folder, *words, stdin="800\n", OMP_NUM_THREADS="1,1")
    assert done.returncode == 0, done.stderr
    return folder, done


def test_every_run_is_the_one_that_was_typed_and_the_files_are_those_of_one_run(profiled):
    folder, done = profiled
    assert (folder / "log").read_text().splitlines() == ["earlier", "1,1", *ODD_WORDS]
    assert (folder / "starts").read_text() == "start\n"
    (point,) = pd.read_csv(folder / "rooflab-results" / "summary.csv").itertuples()
    assert (point.repetitions, point.threads, point.ranks) == (2, 1, 1)
    assert done.stderr.index("several times") < done.stderr.index("Time with")


def test_the_run_gets_the_advice_of_this_command(profiled):
    store = Store(ProgramFolder(profiled[0] / "rooflab-results").workspace.store)
    assert store.run("program").front_end == "rooflab run"


def test_the_loops_have_the_flops_of_their_closed_forms(profiled):
    results = profiled[0] / "rooflab-results"
    printed = re.findall(r"(\w+) +\S+ s +(\d+) FLOPs", (results / "output.txt").read_text())
    loops = pd.read_csv(results / "loops.csv")
    counted = loops.groupby(loops.loop.str.partition(":")[0]).counted_flops.sum()
    assert len(printed) == 5
    for name, flops in printed:
        assert counted[name] == pytest.approx(int(flops), rel=0.01)
    pairs = loops[loops.loop.str.startswith("pair_energy")].iloc[0]
    assert pairs.file.endswith("particles.c") and pairs.roof_fraction > 0
    assert pairs.gflops == pytest.approx(pairs.counted_flops / pairs.time_s / 1e9)
    (total,) = pd.read_csv(results / "summary.csv").flops
    assert total == pytest.approx(sum(int(flops) for _, flops in printed), rel=0.01)


def test_the_terminal_and_the_page_open_with_the_hot_loops(profiled):
    folder, done = profiled
    assert re.search(
        r"pair_energy +particles\.c:\d+ +[\d.]+% +[\d.]+ +[\d.]+% of \w+ +\w+", done.stdout
    )
    page = (folder / "rooflab-results" / "report.html").read_text()
    assert re.search("<h2[^>]*>(.*?)</h2>", page)[1] == "Where does the time go?"
    for part in ('id="figure-function_roofline"', "energy += 1 / (dx * dx", 'class="flame"'):
        assert part in page


def test_a_second_run_measures_again_and_keeps_the_first_in_the_history(
    profiled, rooflab, tmp_path
):
    shutil.copytree(profiled[0] / "rooflab-results", out := tmp_path / "out", symlinks=True)
    (out / "notes.txt").write_text("mine")
    (out / "experiment.yaml").write_text("edited")
    words = ("--out", "out", "--threads", "2", "sh", "-c", "test {threads} = $OMP_NUM_THREADS")
    done = rooflab(tmp_path, *words)
    assert done.returncode == 0, done.stderr
    history = pd.read_csv(out / "history.csv")
    assert list(zip(history.run, history.threads, strict=True)) == [(1, 1), (2, 2)]
    assert [(out / n).read_text() for n in ("notes.txt", "experiment-1.yaml")] == ["mine", "edited"]
    assert not (out / "input.txt").exists()


def test_a_failure_shows_the_end_of_the_output(rooflab, tmp_path):
    done = rooflab(tmp_path, "--", "sh", "-c", "seq 100; echo broken >&2; kill -SEGV $$")
    assert done.returncode == 1 and "SIGSEGV" in done.stderr
    assert done.stderr.endswith("  100\n  broken\n") and "Traceback" not in done.stderr


def test_a_status_can_be_declared_to_be_no_failure(rooflab, tmp_path):
    def run(*options, text=""):
        return rooflab(tmp_path, *options, "--", "sh", "-c", f"echo {text}; exit 3")

    refused = run("--exit-status", "1")
    assert refused.returncode == 1 and refused.stderr.endswith("add --exit-status 3.\n")
    assert run("--exit-status", "3", text="There are not enough slots available").returncode == 1
    done = run("--exit-status", "3")
    assert done.returncode == 0 and "exited" not in done.stdout + done.stderr
    results = tmp_path / "rooflab-results"
    assert pd.read_csv(results / "summary.csv").repetitions[0] == 2
    assert "exit_status: 3" in (results / "experiment.yaml").read_text()


@pytest.mark.parametrize(
    ("words", "ranks", "why"),
    [
        (["./absent"], (), "no program './absent'"),
        (["ls -l"], (), "whole command in quotes"),
        (["echo", "{threads}"], (), "--threads"),
        (["echo"], (1, 2), "needs {ranks}"),
    ],
)
def test_a_command_that_cannot_run_is_refused(words, ranks, why):
    with pytest.raises(RooflabError, match=re.escape(why)):
        TypedCommand(tuple(words), (), ranks, {}).validate()


def test_a_file_of_the_user_is_never_replaced(tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(RooflabError, match=r"summary\.csv, which rooflab did not write"):
        ProgramFolder(tmp_path).require_room(["report.html", "summary.csv"])


def test_the_yaml_repeats_the_command_in_a_workspace(lab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (stdin := tmp_path / "in").write_text("input\n")
    words = (
        "sh",
        "-c",
        '{ cat; printf "%s\\n" "$OMP_NUM_THREADS" "$@"; } > seen',
        "sh",
        *ODD_WORDS,
    )
    keys = TypedCommand(words, (), (), {"OMP_NUM_THREADS": "3"}).experiment((1, 1), stdin, 1, 0)
    lab.experiment(experiment_yaml(keys | {"count": False, "profile": False}, True))
    assert list(lab.run().status) == ["unchecked"]
    assert (tmp_path / "seen").read_text().splitlines() == ["input", "3", *ODD_WORDS]


def test_an_idle_pipe_ends_when_the_program_waits_for_it(lab, tmp_path, monkeypatch):
    monkeypatch.setattr(first_run, "SILENT_SECONDS", 0.2)
    (reading, writing), ours = os.pipe(), os.dup(0)
    os.write(writing, b"some")
    os.dup2(reading, 0)
    try:
        with ProcessSupervisor(prepare_runtime(lab.workspace.work)) as supervisor:
            first = first_run.run_first(supervisor, [shutil.which("cat")], {}, tmp_path)
    finally:
        os.dup2(ours, 0)
        for descriptor in (reading, writing, ours):
            os.close(descriptor)
    assert (first.finished.output, first.input.read_text()) == ("some", "some")
    assert first.may_have_waited


@pytest.mark.parametrize(
    ("times", "busy", "used"),
    [({1: 70, 8: 30}, 3.1, 8), ({1: 97, 8: 3}, 1.2, 1), ({}, 3.6, 4), ({}, 0.1, 1)],
)
def test_the_cpus_that_a_program_used(times, busy, used):
    assert cpus_used(Counter(times), busy) == used
