import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from rooflab.core.statistics import median_estimate, ratio_estimates
from rooflab.engine.comparison import Timed, compare, places

TIMES = st.lists(st.floats(1e-9, 1e3), min_size=2, max_size=30)


def noisy(centre, count=20, noise=0.01, seed=0, interleaving=""):
    return Timed(
        list(centre * np.random.default_rng(seed).lognormal(0, noise, count)), interleaving
    )


@pytest.mark.parametrize("count", [7, 10, 25, 60, 1000])
def test_the_median_interval_has_its_binomial_coverage(count):
    found = median_estimate(range(1, count + 1))
    assert found.low + found.high == count + 1
    assert 1 - 2 * stats.binom.cdf(found.low - 1, count, 0.5) >= 0.975
    assert 1 - 2 * stats.binom.cdf(found.low, count, 0.5) < 0.975


def test_one_repetition_has_no_interval_and_no_verdict():
    assert median_estimate([2.0]).low is None
    found = compare(Timed([10.0]), Timed([1.0]))
    assert (found.speedup.value, found.speedup.low, found.verdict) == (10, None, "unclear")


@pytest.mark.parametrize("count", [7, 12, 30])
def test_ratios_outside_the_interval_are_those_that_the_rank_test_rejects(count):
    top, bottom = np.array(noisy(2, count, 0.2, 1).times), np.array(noisy(1, count, 0.2, 2).times)
    found = ratio_estimates(top, bottom, [0.95])[0]
    for ratio in (found.low * 0.9999, found.high * 1.0001):
        assert 0.02 < stats.mannwhitneyu(top, bottom * ratio, method="exact").pvalue <= 0.05


@given(TIMES, TIMES, st.randoms())
def test_the_order_of_samples_does_not_matter(a, b, random):
    shuffled = [Timed(random.sample(times, len(times))) for times in (a, b)]
    assert compare(*shuffled) == compare(Timed(a), Timed(b))


@given(TIMES, TIMES)
def test_swapping_the_points_swaps_the_verdict(a, b):
    there, back = compare(Timed(a), Timed(b)), compare(Timed(b), Timed(a))
    assert there.speedup.low <= there.speedup.value <= there.speedup.high
    assert {there.verdict, back.verdict} in ({"faster", "slower"}, {"same"}, {"unclear"})


@pytest.mark.parametrize(
    ("point", "verdict"),
    [
        (noisy(0.9, seed=1), "faster"),
        (noisy(1.1, seed=1), "slower"),
        (noisy(1.01, seed=1), "same"),
        (noisy(1.05, noise=0.3, seed=1), "unclear"),
        (noisy(0.1, count=3, seed=1), "faster"),
        (noisy(1.08, seed=1, interleaving="another day"), "unclear"),
        (noisy(1.2, seed=1, interleaving="another day"), "slower"),
    ],
)
def test_verdicts(point, verdict):
    assert compare(noisy(1), point).verdict == verdict


def test_ties_share_a_place():
    rivals = [noisy(centre, seed=seed) for seed, centre in enumerate([1, 1.005, 2, 2.01, 3])]
    assert places(rivals) == [1, 1, 3, 3, 5]
