from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from rooflab.core.statistics import median_estimate, paired_estimates, ratio_estimates
from rooflab.engine.comparison import Timed, compare, places, timed_in_rounds
from rooflab.report.wording import verdict_of
from rooflab.spec.objects import MeasurePolicy
from tests.support import outcome

SAMPLE = outcome().timing.samples[0]
FINE = MeasurePolicy(threshold=0.005)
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


@pytest.mark.parametrize("digits", [1, 12])
def test_long_series_get_the_interval_that_listing_all_pairs_gives(monkeypatch, digits):
    random = np.random.default_rng(0)
    top, bottom = ((1 + random.pareto(1.5, count)).round(digits) for count in (900, 400))
    (found,) = ratio_estimates(top, bottom, [0.95])
    monkeypatch.setattr("rooflab.core.statistics._MOST_PAIRS", 10**6)
    (listed,) = ratio_estimates(top, bottom, [0.95])
    assert (found.low, found.high) == pytest.approx((listed.low, listed.high), rel=1e-9)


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


@pytest.mark.parametrize("count", [8, 15, 40])
def test_ratios_outside_a_paired_interval_are_those_that_the_signed_rank_test_rejects(count):
    logs = np.random.default_rng(count).normal(0.1, 0.2, count)
    found = paired_estimates(logs, [0.96])[0]
    for end, outward in ((np.log(found.low), -1e-9), (np.log(found.high), 1e-9)):
        outside, inside = (stats.wilcoxon(logs - end - step).pvalue for step in (outward, -outward))
        assert outside <= 0.04 < inside


def in_turns(factor, seed, rounds=12, layout=0.001):
    """On a machine whose speed jumps by 30% from turn to turn, alike for every `seed`."""
    machine, rng = (
        np.random.default_rng(0).choice([1, 1.3], (rounds, 9)),
        np.random.default_rng(seed),
    )
    turns = factor * machine * rng.lognormal(0, layout, (rounds, 1))
    return timed_in_rounds([replace(SAMPLE, seconds=np.median(t), turns=tuple(t)) for t in turns])


def test_pairs_show_a_small_difference_and_the_threshold_says_whether_it_counts():
    base, slowed = in_turns(1, seed=1), in_turns(1.01, seed=2)
    assert compare(base, slowed, FINE).verdict == "slower"
    assert verdict_of(compare(base, slowed)) == "same (no difference larger than 1.1%)"
    assert compare(Timed(base.times), Timed(slowed.times), FINE).verdict != "slower"


def test_many_batches_do_not_make_up_for_layouts_that_differ():
    found = compare(in_turns(1, 1, layout=0.1), in_turns(1, 2, layout=0.1))
    assert found.verdict == "unclear"


def test_many_comparisons_need_more_evidence_each():
    pair = in_turns(1, 1, layout=0.02), in_turns(1.05, 2, layout=0.02)
    verdicts = [compare(*pair, MeasurePolicy(comparisons=n)).verdict for n in (1, 5000)]
    assert verdicts == ["slower", "unclear"]


@pytest.mark.parametrize(("gauge", "verdict"), [(1, "slower"), (0.7, "slower"), (1.4, "unclear")])
def test_a_slower_machine_is_not_a_slower_kernel(gauge, verdict):
    old, new = noisy(1, interleaving="old"), noisy(1.4, seed=1, interleaving="new")
    assert compare(replace(old, gauge=1), replace(new, gauge=gauge)).verdict == verdict


def test_ties_share_a_place():
    rivals = [noisy(centre, seed=seed) for seed, centre in enumerate([1, 1.005, 2, 2.01, 3])]
    assert places(rivals) == [1, 1, 3, 3, 5]


def test_a_few_values_with_a_zero_get_no_interval():
    found = median_estimate([0.0, 1.0, 3.0])
    assert (found.value, found.low, found.high) == (1, None, None)
