"""The steps of a cluster, with no scheduler. Nodes differ by what `detect` is made to say."""

import os
import subprocess
from collections import Counter
from dataclasses import replace

import pytest

from rooflab.backends import allocation
from rooflab.core.errors import RooflabError
from rooflab.engine.groups import shard_of
from rooflab.engine.plan import Request, make_plan
from rooflab.machine.detect import detect
from rooflab.pipeline import cluster, freshness, reporting, steps
from rooflab.pipeline.handover import handed_over
from rooflab.spec.config import load_config
from rooflab.spec.resources import Resources
from rooflab.store.checks import Check
from rooflab.store.store import read_record
from rooflab.store.timings import Timing
from tests.support import MACHINE, TWICE, twice


def request_of(lab):
    return steps.request_from_yaml(lab.workspace, load_config(lab.workspace), "e")


def start(lab):
    """As Snakemake does on the login node. Returns the shards that need no job."""
    request = freshness.submit(lab.workspace, *cluster.for_cluster(request_of(lab)), fresh=False)
    return cluster.current_shards(lab.workspace, request)


def gather(lab):
    cluster.gather(lab.workspace, handed_over(lab.workspace, "e", "request", Request))


@pytest.fixture
def run_on(lab, monkeypatch):
    def run(number, **node):
        monkeypatch.setattr(cluster, "detect", lambda: replace(detect(), **node))
        shard = replace(lab.workspace, shard=("e", number))
        steps.plan(shard, "e", frozen=True)
        steps.build(shard, "e", jobs=2)
        steps.check(shard, "e")
        steps.measure(shard, "e")

    return run


@pytest.mark.parametrize(
    ("experiment", "sizes"),
    [
        ({"sweep": {"n": [1, 2, 3], "precision": ["fp64", "fp32"]}}, [{1}, {2}, {3}]),
        ({"sweep": {"n": [1, 2, 3], "threads": [1, 2]}}, [{1}, {2}, {3}]),
        ({"sweep": {"n": [1, 2, 3]}, "baseline": {"n": 1}}, [{1, 2, 3}, set(), set()]),
        ({"sweep": {"n": [1, 2, 3]}, "scaling": {"over": "n"}}, [{1, 2, 3}, set(), set()]),
        ({"sweep": {"threads": [1, 2]}, "derive": {"n": "5 * threads"}}, [{5, 10}, set(), set()]),
    ],
)
def test_compared_points_stay_in_one_shard(lab, experiment, sizes):
    twice(lab, {"a": {}, "b": {}}, **experiment)
    plan = make_plan(request_of(lab), MACHINE)
    shards = [shard_of(plan, number, 3).points for number in (1, 2, 3)]
    assert Counter(point for shard in shards for point in shard) == Counter(plan.points)
    assert [{point.parameters["n"] for point in shard} for shard in shards] == sizes


@pytest.mark.parametrize(
    ("sizes", "asked", "shards"),
    [({"from": 1, "to": 1001}, None, 3), ([1, 2], 8, 2), ([1, "L2"], 8, 8), ([1, 2], None, 1)],
)
def test_the_number_of_shards(lab, sizes, asked, shards):
    twice(lab, sweep={"n": sizes}, resources={"shards": asked} if asked else {})
    assert cluster.for_cluster(request_of(lab))[0].shards == shards


def test_the_login_node_refuses_only_what_no_node_could_run(lab):
    for fine in ({"sweep": {"n": 2**42}}, {"where": "cores > 1e5"}):
        twice(lab, **fine)
        assert cluster.for_cluster(request_of(lab))[0].shards == 1
    twice(lab, where="n < 0")
    with pytest.raises(RooflabError, match="the sweep is empty"):
        cluster.for_cluster(request_of(lab))


def test_points_follow_the_node_and_records_name_it(lab, run_on):
    """There is one shard too many, and the YAML is edited while the jobs wait."""
    sweep = {"n": ["cores", "2 * cores"]}
    written = twice(
        lab, {"a": {}, "b": {}}, sweep=sweep, baseline={"variant": "b"}, resources={"shards": 3}
    )
    start(lab)
    written.write_text("half edited")
    for number in (1, 2, 3):
        run_on(number, identity="node", cores=77)
    gather(lab)
    reporting.aggregate(lab.workspace, "e")
    assert list(lab.table().n) == [77, 154, 77, 154]
    outcomes = lab.store.run("e").outcomes
    assert [each.baseline for each in outcomes] == [outcomes[i].point for i in (2, 3, 2, 3)]
    for folder, kind in (("checks", Check), ("timings", Timing)):
        paths = (lab.store.folder("e") / folder).iterdir()
        origins = {read_record(path, kind).origin for path in paths}
        assert [(each.machine, each.host) for each in origins] == [("node", os.uname().nodename)]


def test_unlike_machines_are_never_pooled(lab, run_on):
    twice(lab, sweep={"n": [1, 2]}, resources={"shards": 2})
    start(lab)
    run_on(1, identity="old", cpu="Old CPU")
    run_on(2, identity="new", cpu="New CPU")
    with pytest.raises(RooflabError, match=r"different machines.*Old CPU.*New CPU.*constraint"):
        gather(lab)
    assert not lab.store.run_paths("e")

    assert not start(lab)
    run_on(1, identity="new")
    run_on(2, identity="new")
    gather(lab)
    assert len(lab.records()) == 3
    assert {each.timing.origin.machine for each in lab.store.run("e").outcomes} == {"new"}


def test_a_finished_shard_counts_until_a_header_changes(lab, run_on):
    twice(lab, {"v": '\n#include "body.h"\n'}, sweep={"n": [1, 2]}, resources={"shards": 2})
    lab.source("body.h", TWICE)
    start(lab)
    run_on(1)
    assert start(lab) == {1}
    with pytest.raises(RooflabError, match="not every shard"):
        gather(lab)
    lab.source("body.h", "y[0] = 1;")
    assert not start(lab)
    run_on(2)
    with pytest.raises(RooflabError, match=r"body\.h changed during the run"):
        gather(lab)


def test_a_job_that_got_fewer_cpus_than_it_asked_for_times_nothing(lab, run_on):
    twice(lab, sweep={"threads": 2}, resources={"cpus": 2})
    start(lab)
    with pytest.raises(RooflabError, match=r"asked for 2 CPUs, but .* only 1"):
        run_on(1, cpus=(0,))
    assert not lab.records()


@pytest.mark.parametrize(
    ("ranks", "threads", "slots", "nodes"),
    [
        (64, 1, "64(x4)", "1"),
        (128, 1, "64(x4)", "2"),
        (8, 16, "4(x4)", "2"),
        (512, 1, "128(x4)", "4"),
    ],
)
def test_ranks_fill_the_cores_of_each_node_in_turn(monkeypatch, ranks, threads, slots, nodes):
    """The nodes have 64 cores, and two hardware threads on each."""
    job = {"SLURM_JOB_NODELIST": "n[1-4]", "SLURM_JOB_CPUS_PER_NODE": "128(x4)"}
    script = {"SLURM_JOB_NUM_NODES": "4", "SLURM_TASKS_PER_NODE": "1(x4)", "SLURM_NTASKS": "4"}
    monkeypatch.setattr(os, "environ", job | script)
    allocation.remember()
    monkeypatch.setattr(os, "environ", {k: v for k, v in os.environ.items() if k[0] != "S"})
    counts = {"SLURM_TASKS_PER_NODE": slots, "SLURM_JOB_NUM_NODES": nodes, "SLURM_NNODES": nodes}
    assert allocation.launcher_environment(ranks, threads, cores=64) == job | counts


@pytest.mark.parametrize(
    ("modules", "status", "said"),
    [(("gcc/13", "a b; c"), 0, "[gcc/13][a b; c]ran\n"), (("missing", "gcc"), 2, "")],
)
def test_modules_are_loaded_before_the_step(modules, status, said):
    module = 'module() { [ "$2" != missing ] && printf "[%s]$unset" "$2"; }'
    loading = cluster.module_loading(Resources(modules=modules))
    script = f"set -euo pipefail; {module}; {loading} echo ran"
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (status, said)
    assert ("'module load missing' failed" in done.stderr) == bool(status)


def test_each_problem_of_a_search_has_a_job(lab, run_on):
    sweep = {"n": [8, 9], "A": {"from": 1, "to": 9999}, "B": {"from": 1, "to": 9999}}
    twice(lab, {"a": {"tunables": {"A": 1, "B": 1}}}, sweep=sweep, search={"budget": 2})
    assert start(lab) == set()
    run_on(1)
    run_on(2)
    gather(lab)
    reporting.aggregate(lab.workspace, "e")
    assert list(lab.table().n) == [8, 8, 9, 9] and list(lab.table(file="best").n) == [8, 9]
    assert start(lab) == {1, 2}
