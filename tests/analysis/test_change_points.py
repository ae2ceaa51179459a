from dataclasses import replace

import numpy as np
import pytest

from rooflab.analysis.change_points import change_points
from rooflab.analysis.trends import times_of
from rooflab.store.searches import FINALIST, SCREENED
from tests.support import outcome, run_of


def test_plain_noise_and_outliers_are_seldom_marked():
    rng = np.random.default_rng(7)
    noises = [
        lambda n: rng.normal(0, 0.05, n),
        lambda n: rng.exponential(0.05, n),
        lambda n: rng.normal(0, 0.01, n) + (rng.random(n) < 0.1) * rng.uniform(0.1, 0.6, n),
    ]
    series = [noise(n) for noise in noises for n in (6, 12, 40, 300) for _ in range(25)]
    assert sum(bool(change_points(np.exp(logs), 0.02)) for logs in series) <= 3


def test_steps_are_found_where_they_are_despite_an_outlier():
    logs = np.random.default_rng(7).normal(0, 0.01, 45)
    logs[15:30] += np.log(1.2)
    logs[6] += 0.5
    assert change_points(np.exp(logs), 0.02) == pytest.approx({15: 1.2, 30: 1 / 1.2}, rel=0.02)
    assert change_points([1, 1, 1, 2, 2, 2], 0.02) == pytest.approx({3: 2})
    assert change_points([1] * 9 + [1.01] * 9, 0.02) == change_points([1] * 9 + [2, 2], 0.02) == {}


def test_a_point_that_a_search_only_screened_has_no_history():
    rough, raced = (replace(outcome(stage), stage=stage) for stage in (SCREENED, FINALIST))
    assert [point for point, *_ in times_of(run_of(rough, raced), 1).times] == [raced.point]
