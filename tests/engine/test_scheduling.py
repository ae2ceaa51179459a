import itertools
from dataclasses import replace

import pytest

from benchmarks.coverage import NOISES, coverage
from rooflab.backends.runner import Runner
from rooflab.engine import timing
from rooflab.engine.groups import cohorts, compared_groups
from rooflab.engine.rounds import parties
from rooflab.engine.stopping import stop_reasons
from rooflab.spec.objects import MeasurePolicy
from rooflab.store.timings import Schedule
from tests.support import outcome, twice

STEADY, WILD, EITHER = [1.0, 1.001], [1.0, 2.0], [0.5, 2.0]
PAIR = {"a": {}, "b": {"env": {"UNUSED": "1"}}}
SAMPLE = outcome().timing.samples[0]


def rounds(times, seconds=0.0):
    """Samples that took `seconds` in all."""
    return [replace(SAMPLE, seconds=t, wall_seconds=seconds / len(times)) for t in times]


@pytest.mark.parametrize(
    ("group", "reasons"),
    [
        ([rounds(STEADY * 3, 99)], {}),
        ([rounds(STEADY * 4)], {}),
        ([rounds(STEADY * 5)], {0: "precise"}),
        ([rounds(WILD * 10, 1)], {}),
        ([rounds(WILD * 10, 2.1)], {0: "budget"}),
        ([rounds(WILD * 30)], {0: "limit"}),
        # An open comparison holds both of its points, until their shared budget is spent.
        ([rounds(STEADY * 5, 1), rounds(EITHER * 5, 2.5)], {}),
        ([rounds(STEADY * 5, 1.6), rounds(EITHER * 5, 2.5)], {0: "budget", 1: "budget"}),
        (
            [rounds(STEADY * 120), rounds([0.5, 0.9, 1.2, 2.0, 3, 0.3] * 40)],
            {0: "limit", 1: "limit"},
        ),
        # Noise that both points share does not keep them.
        ([rounds(WILD * 10), rounds(WILD * 10)], {0: "decided", 1: "decided"}),
        # A point that is far behind leaves, and what it had to spend is not taken from the others.
        ([rounds([1] * 7), rounds([*EITHER * 3, 1.1]), rounds([9] * 7, 99)], {2: "precise"}),
    ],
)
def test_stopping(group, reasons):
    samples = dict(enumerate(group))
    assert stop_reasons(samples, samples, MeasurePolicy(), contests=[list(samples)]) == reasons


def test_an_uncertainty_that_was_asked_for_is_pursued_after_the_verdict():
    samples = dict.fromkeys("ab", rounds(WILD * 10))
    assert not stop_reasons(samples, "ab", MeasurePolicy(is_uncertainty_given=True), [("a", "b")])


def test_rivals_and_baselines_stay_together():
    assert compared_groups(range(5), "aabcd".__getitem__, {3: 0}) == [[0, 1, 3], [2], [4]]


def test_cohorts_keep_within_memory_and_cut_a_group_only_if_they_must():
    problems, sizes = dict(enumerate("aabcde")), dict.fromkeys("abcde", 10)
    found = list(cohorts([[0, 1], [2], [3, 4, 5]], problems, sizes, most_bytes=25))
    assert found == [[[0, 1], [2]], [[3, 4]], [[5]]]


def test_parties_fit_into_memory_and_are_of_even_size():
    def sizes(*schedules):
        return list(map(len, parties(dict(enumerate(schedules)), memory=100)))

    small, large = Schedule(turns=5, peak_bytes=1), Schedule(turns=5, peak_bytes=60)
    assert sizes(*[small] * 20) == [10, 10]
    assert sizes(small, large, large, Schedule()) == [1, 2, 1]


@pytest.fixture
def whole_runs(monkeypatch):
    monkeypatch.setattr(timing, "with_turns", lambda schedule, *_: schedule)


def test_identical_kernels_on_a_drifting_machine(lab, monkeypatch, whole_runs):
    """The machine is simulated: every process is 1% slower than the one before."""
    clock = itertools.count()
    monkeypatch.setattr(Runner, "time", lambda *_: replace(SAMPLE, seconds=1.01 ** next(clock)))
    twice(lab, PAIR, baseline={"variant": "a"}, measure={"repetitions": 30})
    summary = lab.run()
    assert summary.verdict[1] in ("same", "unclear")
    assert list(summary.place) == [1, 1]
    assert "drifted" in summary.warnings[0]


def test_an_interrupted_group_goes_on_from_its_saved_rounds(lab, monkeypatch, whole_runs):
    clock = itertools.count(1)

    def time(*_):
        if (seconds := next(clock)) == 8:
            raise KeyboardInterrupt
        return replace(SAMPLE, seconds=seconds)

    monkeypatch.setattr(Runner, "time", time)
    monkeypatch.setattr(timing, "_SAVE_SECONDS", 0)
    twice(lab, PAIR, measure={"repetitions": 5})
    with pytest.raises(KeyboardInterrupt):
        lab.run()
    lab.run()
    assert sorted(lab.table(file="samples").time_s) == [1, 2, 3, 4, 5, 6, 9, 10, 11, 12]


def test_intervals_cover_with_the_stopping_rule_on():
    time, speedup, false = coverage(NOISES["log-normal 3%"], MeasurePolicy(), trials=300)
    assert min(time, speedup) >= 0.93
    assert false <= 0.01
