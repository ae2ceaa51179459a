from dataclasses import replace

import pandas as pd
import pytest

from rooflab.analysis.summary import summarize
from rooflab.core.workspace import SHIPPED
from rooflab.report.tables.folder import csv_text, setup_json, table
from rooflab.spec.hardware import load_hardware
from tests.support import outcome, run_of

# A call moves 24 GB, so these are the times at each machine's roof.
LEAST = {"crackle1": 24 / 25.6, "epyc-7763": 24 / 204.8}


def folder(lab, machine, *outcomes):
    run = run_of(*outcomes, declared=load_hardware(SHIPPED / f"hardware/{machine}.yaml"))
    lab.write(f"{machine}/setup.json", setup_json(run).decode())
    lab.write(f"{machine}/summary.csv", csv_text(table(summarize(run), "summary")))
    return machine


def at(machine, variant, share, **point):
    return outcome(variant, [LEAST[machine] / share] * 7, **point)


def failed(variant):
    return replace(outcome(variant), status="wrong", timing=None)


@pytest.fixture
def folders(lab):
    a, b = LEAST
    tiles = [at(a, "tiled", s, tunables={"TILE": t}) for s, t in ((0.1, 8), (0.8, 16))]
    first = [*tiles, at(a, "plain", 0.4), at(a, "odd", 0.5), at(a, "local", 0.2)]
    second = [at(b, "tiled", 0.2, tunables={"TILE": 64}), at(b, "plain", 0.4), failed("odd")]
    return folder(lab, a, *first), folder(lab, b, *second)


def test_harmonic_means_of_each_machines_best_settings(lab, folders):
    done = lab.rooflab("portability", *folders)
    assert done.returncode == 0, done.stderr
    table = pd.read_csv(lab.root / "portability/portability.csv")
    assert list(table.settings[table.variant == "tiled"].fillna("")) == ["TILE=16", ""]
    figures = table.groupby("variant").first()
    expected = {"tiled": (0.32, 2 / 3), "plain": (0.4, 2 / 3), "odd": (0, 0)}
    columns = ["architectural_portability", "application_portability"]
    for variant, pair in expected.items():
        assert tuple(figures.loc[variant, columns]) == pytest.approx(pair)
    assert figures.loc["local", columns].isna().all()
    assert "not tried" in (lab.root / "portability/portability.html").read_text()


def test_what_cannot_be_set_side_by_side(lab, folders):
    other = folder(lab, "xeon-phi-7250", outcome(parameters={"n": 2}))
    for arguments, said in (
        (folders[:1], "from one machine"),
        (folders[:1] * 2, "both come from the machine 'crackle1'"),
        ((folders[0], other), "no problem was timed on all"),
        ((folders[0], "nowhere"), "does not exist"),
    ):
        done = lab.rooflab("portability", *arguments)
        assert (done.returncode, said in done.stderr) == (2, True), done.stderr
    assert lab.rooflab("portability", folders[0], f"again={folders[0]}").returncode == 0
