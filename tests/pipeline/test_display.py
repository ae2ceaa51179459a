import time
from dataclasses import replace

import pytest

from rooflab.core import progress
from rooflab.core.progress import Countdown, Status, estimate_seconds_left, time_left
from rooflab.engine.auto_count import advice_seconds, collecting_seconds
from rooflab.pipeline.display import TimeLeft
from rooflab.store.counts import Counts
from tests.support import outcome


def test_the_time_left_learns_from_finished_steps_and_trusts_a_running_one():
    forecast = TimeLeft()
    for name in "abc":
        forecast.expect((name, "measure"), 99)
    assert forecast.seconds_left({}) == 297
    forecast.finish(("a", "measure"), 199)
    assert forecast.seconds_left({("b", "measure"): (50, None)}) == pytest.approx(148 + 198)
    assert forecast.seconds_left({("b", "measure"): (50, 2)}) == pytest.approx(2 + 198)


def test_the_time_left_is_rounded_up():
    assert [time_left(s) for s in (0, 11, 91)] == ["about 5 s left", "about 15 s left", "about 2 min left"]  # fmt: skip


def test_the_time_left_of_counting_follows_the_length_of_the_points_and_not_their_number():
    quick, slow = (sum(collecting_seconds(outcome(times=[t]), [Counts])) for t in (1e-6, 3))
    assert slow > 60
    assert estimate_seconds_left([(quick, quick)] * 9, [(slow, 10)], 0) == pytest.approx(slow - 10)


def test_the_guesses_are_corrected_by_the_parts_that_have_finished():
    assert estimate_seconds_left([], [], 30) == 30
    assert estimate_seconds_left([(8, 28)], [(10, 5)], 20) == pytest.approx(3 * 10 - 5 + 3 * 20)


def test_a_part_that_runs_past_its_guess_makes_the_time_left_grow():
    assert estimate_seconds_left([], [(8, 98)], 0) == 49
    assert estimate_seconds_left([], [(8, 98)], 5) == 49 + 10 * 5


def test_a_countdown_shows_a_time_left_although_its_part_says_nothing(caplog, monkeypatch):
    monkeypatch.setattr(progress, "_EVERY_SECONDS", 0.001)
    caplog.set_level("INFO")
    with Countdown("e", {"a": 500, "b": 300}, later=200) as countdown, countdown.part("a", "one"):
        while not caplog.records:
            time.sleep(0.001)
    assert caplog.records[0].status == Status("e: one", pytest.approx(1000, abs=100))


@pytest.mark.parametrize(
    ("call", "size", "measured"), [(2e-6, 37e3, 0.26), (5e-4, 17e6, 0.76), (6.6e-3, 135e6, 3.9)]
)
def test_a_trial_of_advice_is_guessed_within_a_factor_of_two(call, size, measured):
    """The seconds were measured on the shipped experiment gsrb, on an idle machine."""
    point = outcome(times=[call])
    point = replace(point, work=replace(point.work, working_set=size))
    assert measured / 2 < advice_seconds([point], is_auto=False) < 2 * measured
