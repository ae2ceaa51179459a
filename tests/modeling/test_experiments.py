import re

import pandas as pd
import pytest

from rooflab.core.errors import RooflabError
from rooflab.modeling import choice
from rooflab.pipeline import reporting, steps
from tests.support import twice

# It prints a time without taking it, and logs each run.
PROGRAM = """
echo "$1 $2" >> runs.log
[ "$1 $2" != "$3" ] || exit 1
echo "took $((5 * $1 * $1 + 100 * $2))e-3 s for $(($1 * $2)) cells"
"""
METRICS = {"time_s": r"took (\S+)", "cells": r"(\d+) cells"}
TARGET = {"n": 256, "m": 64}


def declare(lab, failing="", **model):
    lab.source("app.sh", PROGRAM)
    variant = {"command": ["sh", "app.sh", "{n}", "{m}", failing or "none"], "metrics": METRICS}
    lab.experiment(
        {
            "kernel": {"parameters": {"n": 1, "m": 1}, "variants": {"app": variant}},
            "sweep": {"n": [4, 8, 16, 32, 64], "m": [1, 2, 4, 8]},
            "measure": {"repetitions": 3},
            "model": {"predict": [TARGET]} | model,
        }
    )


def runs(lab):
    return (lab.root / "config/experiments/runs.log").read_text().splitlines()


def test_a_budget_measures_a_part_and_the_prediction_is_verified(lab):
    declare(lab, budget="20%", uncertainty=1e-6, verify=True, metrics=["time_s", "cells"])
    done = lab.snakemake()
    assert done.returncode == 0, done.stderr
    summary, predictions = lab.table(), lab.table(file="predictions").set_index("metric")
    swept = summary[summary.n <= 64]
    cost = (5 * swept.n**2 + 100 * swept.m) / 1000
    assert 0.01 < (cost * swept.repetitions).sum() / (3 * cost.sum()) <= 0.205
    assert set(swept.status) == {"unchecked", "skipped"}
    assert len(set(runs(lab))) == summary.time_s.count()
    assert predictions.measured["time_s"] == pytest.approx(334.08)
    assert list(predictions.value) == pytest.approx([334.08, 16384], rel=0.01)
    assert "(256 64)" not in (lab.workspace.results / "e" / "extrap.txt").read_text()
    page = (lab.workspace.results / "e" / "report.html").read_text()
    assert 'id="figure-model"' in page
    told = r"At n=256 m=64 it predicts .*\. The measurement gave 334 s, which is"
    assert re.search(told, done.stdout + done.stderr) and re.search(told, page)
    assert re.search(r"It rests on \d+ measured points", page)
    assert re.search(r"\d+ of 20 points were measured", page)


def test_a_loop_that_is_stopped_goes_on_where_it_was(lab, monkeypatch):
    declare(lab, budget=0.2, uncertainty=1e-6)
    advise, asked = choice.advise, []

    def until_the_ninth(*arguments):
        asked.append(None)
        if len(asked) == 9:
            raise KeyboardInterrupt
        return advise(*arguments)

    monkeypatch.setattr(choice, "advise", until_the_ninth)
    with pytest.raises(KeyboardInterrupt):
        lab.run()
    summary = lab.run()
    # One check of each point, and no repetition made twice.
    assert len(runs(lab)) == summary.time_s.count() + summary.repetitions.sum()
    before = runs(lab)
    lab.run()
    assert runs(lab) == before


def test_without_the_budget_every_point_gets_all_its_repetitions(lab):
    declare(lab, budget=0.1)
    lab.run()
    declare(lab)
    assert set(lab.run().repetitions) == {3}
    record = lab.table(file="models").iloc[0]
    assert (record.n, record.m, record.record_measured) == (64, 8, pytest.approx(21.28))
    assert record.record_error == pytest.approx(0, abs=0.01)


def test_a_point_that_fails_costs_only_itself(lab):
    declare(lab, failing="8 1", budget=0.3)
    assert list(lab.run().query("status == 'crashed'")[["n", "m"]].values[0]) == [8, 1]
    assert lab.table(file="predictions").value[0] == pytest.approx(334.08, rel=0.02)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"over": ["n"]}, "must have a value for each of n"),
        ({"predict": [{"N": 5}]}, "Did you mean 'n'"),
        ({"metrics": ["cell"]}, "Did you mean 'cells'"),
        ({"budget": 20}, "such as 0.02 or 2%"),
        ({"predict": [{"n": -1}]}, "must be from"),
    ],
)
def test_a_bad_model_is_refused_before_anything_runs(lab, model, message):
    declare(lab, **model)
    with pytest.raises(RooflabError, match=message):
        lab.check()


def test_an_import_lists_what_to_measure_next(lab):
    data = "".join(f"DATA {0.97 * (9 + p)} {1.03 * (9 + p)}\n" for p in (2, 4, 8, 16))
    lab.source("m.txt", f"PARAMETER p\nPOINTS 2 4 8 16\nREGION solve\n{data}")
    model = {"predict": {"p": 256}, "budget": 0.5}
    lab.experiment({"import": "m.txt", "derive": {"ranks": "p"}, "model": model})
    steps.import_files(lab.workspace, "e", frozen=False)
    reporting.aggregate(lab.workspace, "e")
    listed = lab.table(file="next_runs")
    assert 16 < listed.p.max() < 256
    pd.testing.assert_series_equal(listed.predicted_s, 9.0 + listed.p, rtol=0.3, check_names=False)
    assert lab.table(file="predictions").region[0] == "solve"


def test_a_kernel_is_predicted_to_wait_for_a_slow_memory(lab):
    memory = {"L3": {"size": "4 MiB", "bandwidth": "900 GB/s"}, "DRAM": {"bandwidth": "1 MB/s"}}
    machine = {"kind": "cpu", "cores": 1, "peak_flops": {"fp64": "1 TFLOP/s"}, "memory": memory}
    lab.write("hardware/slow.yaml", machine)
    lab.configure(hardware="slow")
    twice(lab, sweep={"n": [2000, 8000, 32000]}, model={"predict": {"n": 10**7}})
    lab.run()
    assert "bandwidth beyond L3" in lab.table(file="models").basis[0]
    # 160 MB take 160 s. The margin is for the trend of three noisy times.
    assert 160 / 30 < lab.table(file="predictions").value[0] < 160 * 30
