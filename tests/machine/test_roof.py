"""From a probe's rates to roofs, on model machines whose true bandwidths are known."""

import itertools
from dataclasses import replace

import pytest

from rooflab.analysis.roofline import judge
from rooflab.analysis.summary import summarize
from rooflab.collectors.traffic import cache_sizes
from rooflab.core.workspace import SHIPPED
from rooflab.machine import probe
from rooflab.machine.hardware_file import hardware_yaml
from rooflab.machine.roof import PATTERNS, declared_roof, measured_roof
from rooflab.spec.hardware import load_hardware
from rooflab.spec.layout import Work
from rooflab.store.counts import Counts, Tally
from tests.machine.trees import GB10, I7_1370P, KIB, MIB, NAPLES, PHONE, machine_of
from tests.support import MACHINE, outcome, run_of

RATES = {"L1": 200e9, "L2": 100e9, "L3": 50e9}


def bandwidth(machine, threads, size, real):
    """A cache that is too small still serves a share of the working set. DRAM saturates."""
    seconds, served = 0, 0
    for level, rate in RATES.items():
        capacity = real.get(level, machine.capacity(level, threads))
        share = max(served, min(1, (capacity / size) ** 2))
        seconds, served = seconds + (share - served) / (threads * rate), share
    return 1 / (seconds + (1 - served) / min(threads * 10e9, 70e9))


def probed(machine, **real):
    def rate(threads, name, size):
        if not size:
            return threads * 1e9 * len(name) / 3
        return bandwidth(machine, threads, size, real) * (1.5 if "update" in name else 1)

    rates = {
        threads: {test: [rate(threads, *test)] for test in probe.planned_tests(machine, threads)}
        for threads in sorted({1, *machine.groups, machine.cores})
    }
    return probe.probe_from_rates(machine, rates, 256)


def capacities(roof):
    return {level.name: level.capacity for level in roof.levels if level.capacity}


@pytest.mark.parametrize("cpus", [NAPLES, I7_1370P, GB10, PHONE])
def test_the_saved_file_gives_the_same_roofs_and_no_more_cache_than_there_is(tmp_path, cpus):
    machine = machine_of(tmp_path, cpus)
    found = probed(machine)
    (path := tmp_path / "saved.yaml").write_text(hardware_yaml(found))
    saved = load_hardware(path)
    for threads in range(1, machine.cores + 2):
        roof = measured_roof(found, threads)
        assert declared_roof(saved, threads) == roof
        assert all(size <= machine.capacity(n, threads) for n, size in capacities(roof).items())


def test_the_integer_peak_is_not_in_flops():
    assert "int32: 12 GOP/s" in hardware_yaml(probed(MACHINE))


def test_a_long_slope_does_not_make_l3_larger():
    assert capacities(measured_roof(probed(MACHINE), 1)) == MACHINE.caches


def test_the_sweep_finds_the_part_of_l3_that_a_virtual_machine_gets():
    assert 8 * MIB <= capacities(measured_roof(probed(MACHINE, L3=8 * MIB), 1))["L3"] < 16 * MIB


def test_assumed_caches_shrink_to_what_was_measured(tmp_path):
    roof = measured_roof(probed(machine_of(tmp_path, PHONE), L2=256 * KIB), 1)
    assert 170 * KIB < capacities(roof)["L2"] <= 256 * KIB


def test_one_disturbed_size_changes_nothing():
    tests = probe.planned_tests(MACHINE, 1)
    rates = {test: [bandwidth(MACHINE, 1, test[1] or 1, {})] for test in tests}
    calm = probe.probe_from_rates(MACHINE, {1: rates}, 256)
    rates[min(test for test in tests if test[0] == "load2" and test[1] > 12 * MIB)] = [1e9]
    disturbed = probe.probe_from_rates(MACHINE, {1: rates}, 256)
    assert disturbed.reaches == calm.reaches
    assert disturbed.by_size[1] == pytest.approx(calm.by_size[1], rel=0.1)


@pytest.mark.parametrize("threads", [1, 2, 3, 6, 24, 30, 48])
def test_a_size_is_judged_by_the_bandwidth_near_it(tmp_path, threads):
    """The best pattern at its true bandwidth is never above the roof, nor far below it."""
    machine = machine_of(tmp_path, NAPLES)
    roof = measured_roof(probed(machine), threads)
    is_probed = threads in (1, 3, 24, 48)
    for size in (int(2 ** (step / 3)) for step in range(45, 96)):
        rate = bandwidth(machine, threads, size, {})
        found = judge(roof, Work(0, None, 1.5 * rate, size, 0, 0, 1), 1.0, ("fp64",))
        assert 0.35 * is_probed < found.fraction < 1.12, size


def test_a_size_just_beyond_l3_is_not_judged_by_either_end_of_the_slope():
    roof, size = measured_roof(probed(MACHINE), 1), 44 * MIB
    work = Work(0, None, bandwidth(MACHINE, 1, size, {}), size, 1, 0, 0)
    warm, cold = (judge(roof, work, 1.0, ("fp64",), cold) for cold in (False, True))
    assert (warm.bound, warm.pattern) == ("DRAM", "load")
    assert warm.pattern_fraction == pytest.approx(1, abs=0.1)
    assert cold.pattern_fraction > 1.5


def test_counted_traffic_of_many_passes_keeps_the_full_bandwidth():
    roof, size = measured_roof(probed(MACHINE, L3=16 * MIB), 1), 22 * MIB
    once, often = (roof.for_traffic(size, "L3", n * size).levels[2].bandwidth for n in (1, 10))
    assert once < 0.5 * often and often == roof.levels[2].bandwidth


def test_the_simulated_l3_is_a_threads_own(tmp_path):
    machine = machine_of(tmp_path, NAPLES)
    run = replace(run_of(), machine=machine)
    for each in (run, replace(run, probe=probed(machine))):
        cases = itertools.product((1, 6), (12 * MIB, 100 * MIB))
        assert [cache_sizes(each, *case)["L3"] // MIB for case in cases] == [8, 8, 16, 8]


def test_the_shipped_epyc_has_an_l3_for_each_eight_cores():
    epyc = load_hardware(SHIPPED / "hardware" / "epyc-7763.yaml")
    found = [capacities(declared_roof(epyc, n))["L3"] // MIB for n in (1, 8, 9, 64)]
    assert found == [32, 32, 64, 256]


def test_a_run_is_summarized_alike_with_the_probe_and_with_its_saved_file(tmp_path):
    machine = machine_of(tmp_path, I7_1370P)
    found = probed(machine)
    (path := tmp_path / "saved.yaml").write_text(hardware_yaml(found))
    traffic = {"L1": 9e9, "L2": 4e9, "L3": 2e9, "DRAM": 1e9}
    tally = Tally({"fp64": 1e9}, 0, {0: 1e9}, 0, 0, 2e9, traffic)
    points = [
        replace(
            outcome(
                f"{size} {pattern} {flops}",
                threads=threads,
                cache=cache,
                work=Work(flops, None, 1e9, size, *mix),
            ),
            counts=Counts(0, tally) if flops == 1e9 else None,
        )
        for threads, cache in [(1, "warm"), (1, "cold"), (3, "warm"), (8, "warm"), (14, "warm")]
        for size in (20_000, 500_000, 9 * MIB, 30 * MIB, 2**30)
        for (pattern, mix), flops in zip(PATTERNS.items(), [0.31e9, 1e9, 1e11] * 2, strict=True)
    ]
    runs = run_of(*points, probe=found), run_of(*points, declared=load_hardware(path))
    measured, declared = (summarize(replace(run, machine=machine)) for run in runs)
    assert measured.rows == declared.rows and measured.roofs == declared.roofs


@pytest.mark.parametrize(
    ("quota", "point", "was_throttled", "words"),
    [
        (2.0, outcome(sample={"throttled_seconds": 0.004}), False, "quota throttled it"),
        (0.5, outcome(), False, "quota throttled it"),
        (2.0, outcome(), True, "throttled the probe"),
        (4.5, outcome(threads=8), False, "all that a control group's quota allows"),
    ],
)
def test_a_throttled_figure_is_not_passed_as_the_machines_own(quota, point, was_throttled, words):
    def warnings(point, quota, was_throttled):
        run = run_of(point, probe=replace(probed(MACHINE), was_throttled=was_throttled))
        results = summarize(replace(run, machine=replace(MACHINE, cpu_quota=quota)))
        return " ".join([results.rows[0].warnings, *results.headline.machine_warnings])

    assert words in warnings(point, quota, was_throttled)
    assert "quota" not in warnings(outcome(), 2.0, False)
