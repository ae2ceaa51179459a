import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.lab import SNAKEMAKE, Lab, processes_under
from tests.support import TWICE, twice

EXAMPLES = os.environ.get("ROOFLAB_EXAMPLES")


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_new_workspace_runs_and_then_has_nothing_to_do(lab):
    lab.rooflab("init", "new one")
    new = Lab(lab.root / "new one", keep=True)
    options = ("--config", "measure={repetitions: 2}")
    first = new.snakemake(*options)
    assert first.returncode == 0, first.stderr
    assert "12 ok" in first.stdout
    assert new.table("first").roof_fraction.notna().all()
    page = (new.workspace.results / "first" / "report.html").read_text()
    assert all(f'id="figure-{name}"' in page for name in ("roofline", "rate", "repetitions"))
    assert "-O3 -march=native" in page
    assert 'href="./first/report.html"' in (new.workspace.results / "index.html").read_text()

    second = new.snakemake(*options)
    assert "Nothing to be done" in second.stderr
    assert "results/first/report.html" in second.stdout

    records = new.records(name="first")
    (new.workspace.results / "first" / "summary.csv").unlink()
    assert new.snakemake(*options).returncode == 0
    assert len(new.table("first")) == 12
    assert new.records(name="first") == records


def test_an_edited_header_reaches_the_report(lab):
    twice(lab, {"v": '\n#include "body.h"\n'})
    for body, status in ((TWICE, "ok"), ("y[0] = 1;", "wrong")):
        lab.source("body.h", body)
        assert f"1 {status}" in lab.snakemake().stdout
        assert f"1 {status}" in (lab.workspace.results / "index.html").read_text()


def test_unlisted_experiments_with_awkward_names_and_strict(lab):
    names = ["-a 'b' $(touch pwned)", "other"]
    written = twice(lab, {"=right": TWICE, "wrong": "y[0] = 1;"})
    for name in names:
        shutil.copy(written, written.with_stem(name))
    written.write_text("broken, and not asked for")
    targets = [f"results/{name}/report.html" for name in names]
    for _ in range(2):
        done = lab.snakemake(*targets, "--config", "strict=true")
        assert done.returncode == 1
        assert "'strict' is set" in done.stderr
        assert all((lab.root / target).is_file() for target in targets)
    assert list(lab.table(names[0]).variant) == ["'=right", "wrong"]
    assert not list(lab.root.rglob("pwned"))
    assert lab.snakemake(*targets).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "config/experiments/e.yaml:2: swep: unknown key 'swep'. Did you mean 'sweep'?"),
        (("--config", "frsh=true"), "Did you mean 'fresh'?"),
        (("--config", "hardware=crackle"), "Did you mean 'crackle1'?"),
        (("results/strem/report.html",), "Did you mean 'stream'?"),
    ],
)
def test_bad_input_stops_before_anything_runs(lab, arguments, words):
    lab.configure(probe=True, experiments=["stream", "e"])
    lab.experiment("kernel: dot\nswep: {}")
    done = lab.snakemake(*arguments)
    assert done.returncode == 2
    assert words in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
    assert not (lab.workspace.results / "logs").exists()


def test_timed_jobs_run_alone(lab):
    """Each timed process notes its span; no other process of any experiment may fall inside it."""
    body = f"""static int calls; calls++;
        if (calls == 1 || calls == 50) {{ FILE *log = fopen("log", "a"); fprintf(log, "%ld %d\\n", n, calls); fclose(log); }}
        if (calls == 1) usleep(100000);
        {TWICE}"""
    for n, name in enumerate("ab", start=1):
        written = twice(lab, {"v": body}, sweep={"n": n}, measure={"repetitions": 6})
        written.rename(written.with_stem(name))
    lab.configure(experiments=["a", "b"])
    assert lab.snakemake("--until", "measure").returncode == 0
    lines = (lab.root / "config/experiments/log").read_text().splitlines()
    for n in "12":
        timed = [number for number, line in enumerate(lines) if line == f"{n} 50"]
        assert len(timed) >= 6
        assert lines[timed[0] - 1 : timed[-1] + 1] == [f"{n} 1", f"{n} 50"] * len(timed)


def test_a_killed_run_leaves_nothing_and_resumes(lab):
    stall = 'static int calls; if (++calls == 50 && n == 7 && !access("stall", F_OK)) { fork(); fclose(fopen("stalled", "w")); pause(); }'
    twice(lab, {"v": stall + TWICE}, sweep={"n": [*range(10, 74), 7]}, measure={"repetitions": 1})
    flag = lab.source("stall", "")
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(SNAKEMAKE, cwd=lab.root, **quiet) as run:
        wait_for(flag.with_name("stalled").exists)
        assert "another run is using this workspace" in lab.snakemake().stderr
        run.send_signal(signal.SIGKILL)
    wait_for(lambda: not processes_under(lab.root))
    finished = lab.records()
    assert len(finished) == 64

    flag.unlink()
    assert lab.snakemake().returncode == 0
    assert finished.items() <= lab.records().items()
    assert list(lab.table().status) == ["ok"] * 65


@pytest.mark.parametrize("file", ["config/config.yaml", "other.yaml"])
def test_a_configfile_of_the_snakefile_counts_and_may_hold_other_keys(lab, file):
    lab.write("Snakefile", f'configfile: "{file}"\n' + (lab.root / "Snakefile").read_text())
    lab.write(file, {"samples": ["a"], "probe": False, "experiments": ["strem"]})
    assert f"{file}:5: experiments: there is no experiment 'strem'" in lab.snakemake("-n").stderr


def test_the_rules_pass_lint(lab):
    done = lab.snakemake("--lint")
    assert done.returncode == 0, done.stderr


def test_a_dry_run_tells_what_would_run_and_changes_nothing(lab):
    written = twice(lab)
    target, text = "results/e/summary.csv", written.read_text()
    assert lab.snakemake(target).returncode == 0
    assert "e: timing" in lab.snakemake(target, "--dry-run", "--config", "fresh=true").stdout
    twice(lab, sweep={"n": 5})
    assert "e: timing" in lab.snakemake(target, "--dry-run").stdout
    written.write_text(text)
    assert "e: planning" not in lab.snakemake(target).stderr


if EXAMPLES:

    def test_the_example_workspace_runs_as_it_is(lab):
        lab.rooflab("init", "new")
        shutil.copytree(
            Path(EXAMPLES, "first-matmul"),
            lab.root / "new",
            dirs_exist_ok=True,
            copy_function=shutil.copyfile,
        )
        new = Lab(lab.root / "new", keep=True)
        assert new.snakemake().returncode == 0
        assert list(new.table("my-matmul").status) == ["ok"] * 24
