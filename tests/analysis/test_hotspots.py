"""Rates, roofs and shares of functions and loops, from made-up samples with known answers."""

from dataclasses import replace

import pytest

from rooflab.analysis.counted import Counted, mix_of, of_whole_program
from rooflab.analysis.hotspots import spread_of, with_hotspots
from rooflab.analysis.profile import breakdown
from rooflab.analysis.results import Measured, Row
from rooflab.analysis.workers import balance_of
from rooflab.core.point import Point
from rooflab.core.statistics import Estimate
from rooflab.core.workspace import SHIPPED
from rooflab.machine.roof import declared_roof
from rooflab.report.flame_graph import flame_boxes
from rooflab.spec.hardware import load_hardware
from rooflab.store.counts import OPENMP, Counts, Origin, Part, Profile, Sampling, Tally, Thread
from rooflab.store.timings import Sample, Timing

MACHINE = load_hardware(SHIPPED / "hardware" / "epyc-7763.yaml")
CORE = declared_roof(MACHINE, 1).peaks["fp64"]


def tally(flops):
    return Tally({"fp64": flops}, instructions=flops, traffic={"L1": 8.0, "DRAM": 8.0})


def judged(samples, flops, threads, cpus, loops=None, loop_flops=None, slowdown=1):
    """`samples` has those of each thread, by name. One stands for a millisecond."""

    def parts(by_name):
        return {
            name: Part(name.partition(":")[0], "app", "a.c", 1, threads=dict(enumerate(own)))
            for name, own in by_name.items()
        }

    cpu_seconds = sum(map(sum, samples.values())) / 1000
    profile = Profile(
        0,
        {name: sum(own) for name, own in samples.items()},
        {name: sum(own) for name, own in (loops or {}).items()},
        function_parts=parts(samples),
        loop_parts=parts(loops or {}),
        threads=threads,
        sampling=Sampling("perf_event", 1e-3, 1, cpu_seconds, 0, 0, "app"),
    )
    tallies = [{name: tally(n) for name, n in each.items()} for each in (flops, loop_flops or {})]
    counts = Counts(0, Tally(), functions=tallies[0], loops=tallies[1])
    measured = Measured(Estimate(1), (1,), (1,), *[None] * 7, user=cpu_seconds / slowdown, system=0)
    point = Point("k", "v", "fp64", cpus, 1, None, None, "warm", {}, {})
    row = Row(point, "", "unchecked", "", None, None, measured, is_program=True)
    row = replace(row, counted=Counted(counts, mix_of(counts.total), None))
    row = replace(row, breakdown=breakdown(profile, counts, cpus))
    return with_hotspots(row, lambda cpus: declared_roof(MACHINE, cpus)).breakdown


TWO_THREADS = (Thread(0, 0, "app", None, 8000, 2000), Thread(0, 1, "app", None, 7000, 3000))
SAMPLES = {
    "even": [4000, 4000],
    "uneven": [1000, 3000],
    "serial": [3000, 0],
    OPENMP: [2000, 3000],
}
FLOPS = {"even": 8 * CORE, "uneven": 4 * CORE, "serial": 3 * CORE}


def test_a_loop_is_timed_by_its_busiest_thread_and_judged_by_the_roof_of_its_threads():
    found = {part.name: part for part in judged(SAMPLES, FLOPS, TWO_THREADS, 2).hot}
    expected = {"even": (4, 2, 1), "uneven": (3, 2, 2 / 3), "serial": (3, 1, 1)}
    assert found.keys() == expected.keys()
    for name, (seconds, threads, of_roof) in expected.items():
        part = found[name]
        assert (part.time.value, part.threads) == (pytest.approx(seconds, rel=1e-3), threads)
        assert part.wall_share == pytest.approx(seconds / 10, rel=1e-3)
        assert part.position.fraction == pytest.approx(of_roof, rel=1e-3)
        assert part.flop_rate.low < FLOPS[name] / seconds < part.flop_rate.high
    assert found["uneven"].imbalance == pytest.approx(1 / 3, rel=1e-2)


def test_a_slower_sampled_run_does_not_lower_the_rates():
    even = judged(SAMPLES, FLOPS, TWO_THREADS, 2, slowdown=1.25).hot[0]
    assert (even.time.value, even.wall_share) == pytest.approx((4 / 1.25, 0.4))


def test_the_steps_of_a_script_are_not_taken_to_run_together():
    steps = tuple(
        Thread(process, n, "app", None, 2000 - 1000 * n) for process in (0, 1) for n in (0, 1)
    )
    samples = {"serial": [1000, 0, 1000, 0], "even": [1000] * 4}
    found = {
        part.name: (part.threads, part.time.value) for part in judged(samples, {}, steps, 2).hot
    }
    assert found == {"serial": (1, pytest.approx(2)), "even": (2, pytest.approx(2))}


def test_chance_differences_between_threads_are_no_imbalance():
    assert spread_of([20, 24, 17, 15, 23, 21, 18, 22], 8).imbalance == pytest.approx(0)


def test_loops_and_the_rest_of_their_function_do_not_overlap():
    one = (Thread(0, 0, "app", None, 1000),)
    hot = judged({"f": [1000]}, {"f": 100}, one, 1, {"f:3": [700]}, {"f:3": 90}).hot
    assert [(p.kind, p.wall_share, p.mix.flops) for p in hot] == [
        ("loop", 0.7, 90),
        ("rest", 0.3, 10),
    ]


def test_what_is_not_known_is_empty_and_has_a_reason():
    one = (Thread(0, 0, "app", None, 1000),)
    uncounted, rare = judged({"f": [997], "g": [3]}, {"g": 100}, one, 1).functions
    assert (uncounted.flop_rate, uncounted.mix.flops, rare.flop_rate) == (None, None, None)
    assert "did not run" in uncounted.note and "too few samples" in rare.note


@pytest.mark.parametrize(
    ("is_complete", "seconds", "flops"), [(True, 2, 5), (False, 2, None), (True, 1, None)]
)
def test_the_total_counts_only_if_it_is_the_work_of_the_measured_time(is_complete, seconds, flops):
    timing = Timing(0, "", (Sample(seconds, 1, seconds, 0, 1, 2, 2, 2, 0, 0),), "fixed")
    counts = Counts(0, tally(5), Origin("counted"), is_complete=is_complete)
    assert of_whole_program(counts, timing).total.total_flops == flops


def test_imbalance_between_ranks():
    ranks = (Thread(1, 0, "app", 0, 10_000, mpi=20_000), Thread(2, 0, "app", 1, 30_000))
    balance = balance_of(Profile(0, {"f": 40_000, "(MPI)": 20_000}, threads=ranks), 2)
    assert (balance.of_ranks, balance.mpi) == pytest.approx((1 / 3, 1 / 3), rel=1e-3)
    assert balance.of_threads is None


def test_the_boxes_of_a_flame_graph_lie_under_their_callers():
    stacks = {"main;f;f;g": 5, "main;f": 1, "main;pow [libm]": 3, "main": 1}
    boxes = flame_boxes(Profile(0, {}, stacks=stacks))
    assert [(box.name, box.kind, box.depth, box.left, box.width) for box in boxes] == [
        ("main", "own", 0, 0, 1),
        ("f", "own", 1, 0, 0.6),
        ("g", "own", 2, 0, 0.5),
        ("pow [libm]", "library", 1, 0.6, 0.3),
    ]
