from dataclasses import replace

import pandas as pd
import pytest
from click.testing import CliRunner

import rooflab
from rooflab.cli.prune import prune
from rooflab.pipeline import history
from rooflab.store.counts import Counts, Tally
from tests.support import outcome, run_of, twice


def stored(lab, *outcomes):
    lab.store.add_run(replace(run_of(*outcomes), created=86400))
    history.write_history(lab.workspace, "e")
    return (lab.workspace.results / "e" / "history.csv").read_text()


def test_fresh_keeps_the_earlier_samples_and_an_unchanged_run_is_not_added(lab):
    twice(lab)
    first = lab.run().time_s[0]
    lab.configure(experiments=["e", "stream"])
    lab.run()
    lab.configure(fresh=True)
    second = lab.run().time_s[0]
    found = lab.table(file="history")
    assert list(found.columns) == ["run", "started", "commit", *lab.table().columns]
    assert (list(found.run), list(found.time_s)) == ([1, 2], [first, second])
    assert rooflab.Lab(lab.root).load("e", run=1).summary.time_s[0] == pytest.approx(first)
    assert len(list(lab.store.folder("e").glob("timings/replaced/*.json"))) == 1


def test_counts_join_the_run_that_was_timed(lab):
    timed = run_of(outcome())
    counted = run_of(replace(outcome(), counts=Counts(1, Tally(instructions=5))))
    for _ in range(2):
        lab.store.add_run(timed, awaits_counts=True)
        lab.store.add_run(counted)
    assert list(lab.store.run_paths("e")) == [1]
    assert lab.store.run("e") == counted
    lab.store.add_run(run_of(replace(outcome(), counts=Counts(2, Tally(instructions=6)))))
    assert lab.store.run("e", 1) == counted


@pytest.mark.parametrize("parameters", [{"n": 2}, {"m": "=1"}, {"run": 7}])
def test_an_appended_history_equals_one_made_anew(lab, parameters):
    stored(lab, outcome("=v"))
    stored(lab, outcome(parameters=parameters))
    appended = stored(lab, outcome(times=[3.0]))
    (lab.workspace.results / "e" / "history.csv").unlink()
    assert stored(lab, outcome(times=[3.0])) == appended
    numbers = "rooflab_run" if "run" in parameters else "run"
    assert list(lab.table(file="history")[numbers]) == [1, 2, 3]
    assert rooflab.Lab(lab.root).history("e").started[0] == pd.Timestamp("1970-01-02", tz="UTC")


def test_a_new_run_reads_no_earlier_one(lab, monkeypatch):
    stored(lab, outcome())
    read, original = [], history.read_record
    monkeypatch.setattr(history, "read_record", lambda *a: read.append(a[0].name) or original(*a))
    stored(lab, outcome(parameters={"m": 1}))
    assert read == ["000002.json"]


def test_a_damaged_run_costs_only_itself_and_keeps_its_number(lab):
    stored(lab, outcome())
    stored(lab, outcome(times=[2.0]))
    for number in (1, 2):
        lab.store.run_paths("e")[number].write_text("{")
    stored(lab, outcome(times=[3.0]))
    assert list(lab.table(file="history").run) == [3]


def test_prune_asks_first_and_keeps_what_the_last_runs_use(lab, monkeypatch):
    for sizes in ([1, 2], [2, 3], [2, 4]):
        twice(lab, sweep={"n": sizes})
        last = lab.run()
    monkeypatch.chdir(lab.root)
    refused = CliRunner().invoke(prune, ["--keep", "2"], input="n\n")
    assert "would delete 1 of its runs (numbers 1 to 1) and 1 records" in refused.output
    assert (len(lab.store.run_paths("e")), len(lab.records())) == (3, 4)

    assert CliRunner().invoke(prune, ["e", "--keep", "2"], input="y\n").exit_code == 0
    assert (list(lab.table(file="history").run), len(lab.records())) == ([2, 2, 3, 3], 3)
    assert lab.run().time_s.equals(last.time_s)


def test_the_history_is_read_without_summarising_again(lab, monkeypatch):
    stored(lab, outcome(parameters={"seed": 2**63 + 1}))
    assert not (lab.workspace.results / "e" / "history.html").exists()
    stored(lab, outcome(times=[2.0]))
    monkeypatch.setattr(history, "read_record", None)
    found = rooflab.Lab(lab.root).history("e")
    assert (list(found.time_s), found.seed[0]) == ([1, 2], 2**63 + 1)
    assert (lab.workspace.results / "e" / "history.html").exists()
