import pytest

from rooflab.core.progress import time_left
from rooflab.pipeline.display import TimeLeft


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
