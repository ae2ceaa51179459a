import subprocess
import sys
from dataclasses import replace

import pytest

from rooflab.analysis.best import best_rows
from rooflab.analysis.summary import summarize
from rooflab.core.workspace import SHIPPED
from rooflab.spec.hardware import load_hardware
from rooflab.spec.layout import Work
from tests.support import outcome, run_of

CRACKLE = load_hardware(SHIPPED / "hardware" / "crackle1.yaml")


def test_each_kind_of_mean():
    results = summarize(
        run_of(
            outcome("base", [8.0] * 7, baseline=0),
            outcome("base", [8.0] * 7, baseline=1, parameters={"n": 2}),
            outcome("new", [4.0] * 7, baseline=0),
            outcome("new", [1.0] * 7, baseline=1, parameters={"n": 2}),
            outcome("spread", [1.0, 2.0, 6.0]),
        )
    )
    new, spread = results.variants[1], results.rows[4].measured
    assert new.mean_speedup == pytest.approx(4)
    assert (spread.time.value, spread.mean, spread.quartile_range) == (2, 3, 2.5)
    assert (spread.flop_rate, spread.mean_flop_rate) == pytest.approx((1e9, 2e9 / 3))
    assert [row.place for row in results.rows[:4]] == [3, 2, 1, 1]


@pytest.mark.parametrize(
    ("point", "kinds"),
    [
        (outcome(), set()),
        (outcome(times=[1.0]), {"one_repetition"}),
        (outcome(times=[1.0, 1.3] * 5), {"noise"}),
        (outcome(times=[1.0] * 10 + [1.08] * 10), {"drift"}),
        (outcome(sample={"stretch_seconds": 1e-7}), {"clock"}),
        (outcome(threads=8), {"oversubscribed"}),
        (outcome(threads=2, sample={"cpus_busy": 1}), {"idle_threads"}),
        (outcome(times=[0.5] * 7), {"above_roof"}),
        (outcome(times=[0.5] * 7, work=Work(0, None, 24e9, 2**20, 0, 1, 0)), {"unknown_level"}),
        (outcome(interleaving="later", baseline=0), {"separate_runs"}),
    ],
)
def test_warnings(point, kinds):
    row = summarize(run_of(outcome("base"), point, declared=CRACKLE)).rows[1]
    assert {caution.kind for caution in row.cautions} == kinds


def test_noise_that_all_points_share_is_said_once():
    usual = [outcome(times=[0.9, 1, 1.1] * 3, parameters={"n": n}) for n in range(2, 8)]
    results = summarize(run_of(*usual, outcome(times=[0.6, 1, 1.4] * 3)))
    assert [bool(row.cautions) for row in results.rows] == [False] * 6 + [True]
    (said,) = results.headline.machine_warnings
    assert "a typical time is uncertain by 10%" in said
    assert not summarize(run_of(*[outcome(name) for name in "abcde"])).headline.machine_warnings


def test_the_best_point_is_not_one_that_only_stopped_before_the_machine_slowed():
    def paired(name, times):
        made = outcome(name, times, baseline=0)
        return replace(made, timing=replace(made.timing, is_paired=True))

    results = summarize(run_of(paired("left", [1.2] * 10), paired("on", [1.0] * 10 + [2.0] * 30)))
    assert [row.place for row in results.rows] == [2, 1]
    assert results.rows[1].comparison.speedup.value == pytest.approx(1.2)
    assert results.rankings[0].winner.variant == results.headline.best.point.variant == "on"


def test_the_pareto_front_has_the_points_that_none_beats_in_both_time_and_error():
    def costing(name, seconds, error, **point):
        made = outcome(name, [seconds] * 7, **point)
        return replace(made, errors=replace(made.errors, normwise=error))

    costs = {"a": (3, 1), "b": (1, 5), "c": (2, 6), "d": (2, 2), "e": (4, 1)}
    outcomes = [costing(name, *cost) for name, cost in costs.items()]
    rows = summarize(run_of(*outcomes, costing("other", 9, 9, parameters={"n": 2}))).rows
    assert [row.point.variant for row in rows if row.on_front] == ["a", "b", "d", "other"]


def test_a_winner_is_set_against_another_variant_if_there_is_one():
    def tuned(variant, seconds, n):
        return outcome(variant, [seconds] * 7, tunables={"T": seconds}, parameters={"n": n})

    small = [tuned("a", 2, n=1), tuned("a", 1, n=1)]
    large = [tuned("b", 4, n=2), tuned("a", 2, n=2), tuned("a", 1, n=2)]
    results = summarize(run_of(*small, *large, tuned("a", 1, n=3)))
    found = [(r.winner, r.runner_up, r.lead and r.lead.speedup.value) for r in results.rankings]
    assert found[:2] == [(small[1].point, small[0].point, 2), (large[2].point, large[0].point, 4)]
    assert found[2][1:] == (None, None)
    assert [ranking.is_largest for ranking in results.rankings] == [False, True, False]
    assert [(each.variant, each.won, each.surely) for each in results.headline.wins] == [
        ("a", 1, 1)
    ]


def test_the_best_point_has_a_time_and_is_the_first_of_equals():
    untimed = replace(outcome("none"), status="wrong", timing=None)
    rows = summarize(run_of(untimed, outcome("slow", [2.0]), outcome("a"), outcome("b"))).rows
    assert best_rows(rows, lambda row: row.point.kernel) == {"k": rows[2]}


def test_a_run_without_points_has_results():
    results = summarize(run_of())
    assert (results.rows, results.rankings, results.headline.best) == ((), (), None)


def test_headlines_are_printed_without_the_slow_libraries():
    modules = "rooflab.pipeline.reporting, rooflab.report.terminal, rooflab.report.pages"
    script = f"import sys, {modules}; print({{'pandas', 'matplotlib', 'scipy'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
