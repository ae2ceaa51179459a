"""The steps that write tables and figures use only the cores that they were given."""

import re
from types import SimpleNamespace

import pytest

from rooflab.pipeline import reporting
from tests.support import twice


@pytest.mark.parametrize(
    ("points", "jobs", "cpus", "processes"),
    [(2000, None, 8, 2), (2000, 8, 8, 2), (2000, 1, 8, 1), (2000, 2, 1, 1), (1999, 2, 8, 1)],
)
def test_a_second_process_needs_a_large_run_and_a_core(monkeypatch, points, jobs, cpus, processes):
    monkeypatch.setattr(reporting, "detect", lambda: SimpleNamespace(cpus=range(cpus)))
    assert reporting._processes(SimpleNamespace(rows=range(points)), jobs) == processes


@pytest.mark.parametrize(("cores", "jobs"), [("1", "1"), ("4", "2")])
def test_snakemake_reserves_the_cores_of_a_large_run(lab, cores, jobs):
    twice(lab, sweep={"n": {"from": 1, "to": 2000}})
    done = lab.snakemake("--cores", cores, "--dry-run", "--printshellcmds")
    found = re.findall(r"(aggregate|draw) --jobs (\d+)", done.stdout + done.stderr)
    assert found == [("aggregate", jobs), ("draw", jobs)]
