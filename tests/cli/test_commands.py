import io
from dataclasses import replace

import pandas as pd
import pytest

from rooflab.analysis.finished_folder import read_folder
from rooflab.pipeline import reporting
from tests.support import MACHINE, outcome, run_of

TIMES = [1 + i / 1000 for i in range(10)]
OLD = outcome(times=TIMES)


def folder(lab, name, *outcomes, machine=MACHINE):
    lab.store.add_run(replace(run_of(*outcomes), name=name, machine=machine))
    reporting.aggregate(lab.workspace, name)
    return f"results/{name}"


def scaled(factor, **point):
    return outcome(times=[factor * time for time in TIMES], **point)


@pytest.mark.parametrize(
    ("new", "options", "status", "words"),
    [
        (OLD, [], 0, "same"),
        (scaled(1.06), [], 0, "unclear"),
        (scaled(1.06), ["--drift", "0.01"], 1, "slower"),
        (scaled(1.3), [], 1, "1 slowed"),
        (scaled(0.5), [], 0, "faster"),
        (scaled(1.3, flags="-O0"), [], 1, "flags: -O2 -> -O0"),
        (replace(OLD, status="wrong", message="y[0] is off", timing=None), [], 1, "y[0] is off"),
        (replace(OLD, status="skipped", timing=None), [], 0, "now skipped"),
        (scaled(1, variant="other"), [], 2, "no point in common"),
    ],
)
def test_compare(lab, new, options, status, words):
    done = lab.rooflab("compare", folder(lab, "old", OLD), folder(lab, "new", new), *options)
    assert done.returncode == status
    assert words in done.stdout + done.stderr


def test_a_parameter_is_not_read_as_the_column_of_its_name(lab):
    written = folder(lab, "old", outcome(parameters={"gauge_s": "wide"}))
    assert read_folder(lab.root / written).summary.gauge_s.isna().all()


def test_compare_says_what_else_differed(lab):
    other = replace(MACHINE, cpu="Another CPU")
    new = folder(lab, "new", OLD, outcome("added"), machine=other)
    said = lab.rooflab("compare", folder(lab, "old", OLD), new).stdout
    assert "cpu: Some CPU -> Another CPU" in said
    assert "1 only in NEW" in said


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text.replace(",1,10\n", ",-1,10\n"), "samples.csv:2: time_s is '-1'"),
        (lambda text: text.replace("time_s", "seconds"), "samples.csv:1: no column 'time_s'"),
        (lambda text: text[:-9], "samples.csv:11: 12 cells under 13 columns"),
        (lambda text: text.splitlines()[0], "summary.csv:2: samples.csv has no repetitions"),
    ],
)
def test_compare_refuses_bad_input(lab, change, words):
    old, new = folder(lab, "old", OLD), folder(lab, "new", OLD)
    path = lab.root / new / "samples.csv"
    path.write_text(change(path.read_text()))
    done = lab.rooflab("compare", old, new)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert words in done.stderr


def test_compare_reads_tables_that_a_spreadsheet_saved_again(lab):
    old = folder(lab, "old", scaled(1, parameters={"alpha": 0.5}))
    new = folder(lab, "new", scaled(1.3, parameters={"alpha": 0.5}))
    clean = lab.rooflab("compare", old, new).stdout
    for path in (lab.root / new / f"{name}.csv" for name in ("summary", "samples")):
        text = pd.read_csv(path).to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n")
        path.write_text(f"\ufeffMy times\r\n\r\n{text};;;\r\n")
    assert "1 slowed" in clean and lab.rooflab("compare", old, new).stdout == clean


def test_model_reads_a_results_folder(lab):
    results = folder(lab, "e", *(scaled(n * n, parameters={"n": n}) for n in (1, 2, 4, 8, 16)))
    printed = pd.read_csv(io.StringIO(lab.rooflab("model", results, "--at", "n=32").stdout))
    assert printed.value.item() == pytest.approx(1024, rel=0.02)


def test_init_overwrites_nothing(lab):
    lab.write("new/config/config.yaml", "mine")
    assert lab.rooflab("init", "new").returncode == 0
    assert (lab.root / "new/config/config.yaml").read_text() == "mine"
    assert (lab.root / "new/Snakefile").is_file()


def test_a_step_out_of_turn_names_the_one_before(lab):
    lab.experiment({"kernel": "dot"})
    done = lab.rooflab("check", "e")
    assert done.returncode == 2
    assert "'rooflab plan e'" in done.stderr


def test_init_points_editors_at_the_schemas(lab):
    lab.rooflab("init", "new")
    files = {path: path.read_text() for path in (lab.root / "new/config").rglob("*.yaml")}
    schemas = [
        path.parent / text.split("\n")[0].split("$schema=")[1] for path, text in files.items()
    ]
    assert sorted(path.name.split(".")[0] for path in schemas) == ["config", "experiment", "kernel"]
    assert all(path.is_file() for path in schemas)
