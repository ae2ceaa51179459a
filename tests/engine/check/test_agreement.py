"""A kernel with no reference: its points are compared with a plain fp64 build of one variant."""

import pytest

from rooflab.analysis.results import Results
from rooflab.pipeline.handover import handed_over
from rooflab.report.pages import report_page
from rooflab.report.terminal import print_headlines
from tests.support import TWICE, c_source, twice

NONE = {"reference": None}
SLOW = f"{TWICE} for (volatile int i = 0; i < 20000; i++) continue;"
LAZY = "for (int64_t i = 0; i < n; i++) y[i] = i == 7 ? 0 : 2 * x[i];"
SUMS = "for (int64_t i = 0; i < n; i++) y[i] = x[i] / 3 + x[i] * 5 / 3;"


def agreements(checks):
    return [(check.status, check.agreement) for check in checks]


def test_a_point_that_disagrees_is_timed_and_told_first_but_is_not_the_best(lab, capsys):
    twice(lab, {"slow": SLOW, "sums": SLOW + SUMS, "lazy": LAZY}, NONE)
    summary = lab.run().set_index("variant")
    assert set(summary.status) == {"unchecked"} and summary.time_s.notna().all()
    assert summary.agreement.fillna("").to_list() == ["", "agrees", "disagrees"]
    assert 0 < summary.normwise_error["sums"] < 1e-15
    assert (
        "a plain fp64 build of 'slow': y[7] is 0, and that build gives" in summary.message["lazy"]
    )
    assert summary.place.isna().to_list() == [False, False, True]

    results = handed_over(lab.workspace, "e", "results", Results)
    assert results.headline.best.label != "lazy"
    assert {point.variant for each in results.rankings for point in each.leaders} == {
        "slow",
        "sums",
    }
    capsys.readouterr()
    print_headlines([results.headline])
    printed = capsys.readouterr().out
    assert printed.startswith("e: the points disagree") and "1 point agrees with" in printed
    assert "The points disagree." in report_page(results, {})


def test_the_baseline_stands_in_and_an_edit_of_it_is_seen(lab):
    twice(lab, {"lazy": LAZY, "plain": {}}, NONE, baseline={"variant": "plain"})
    assert agreements(lab.check()) == [("unchecked", "disagrees"), ("unchecked", "")]
    lab.source("twice.c", c_source(LAZY))
    assert agreements(lab.check()) == [("unchecked", "agrees"), ("unchecked", "")]


def test_a_lone_variant_shows_only_what_its_settings_change(lab):
    body = f"{TWICE}\n#ifdef BROKEN\ny[0] += 1;\n#endif\n"
    twice(lab, {"v": body}, NONE, sweep={"precision": "fp32", "flags": ["-O1", "-DBROKEN"]})
    kept, changed = checks = lab.check()
    assert agreements(checks) == [("unchecked", "agrees_with_itself"), ("unchecked", "disagrees")]
    assert "shows only" in kept.message and changed.errors is None


@pytest.mark.parametrize(
    ("first", "words"),
    [
        ('_Static_assert(sizeof(REAL) == 4, "only floats");' + TWICE, "that build failed"),
        ("if (sizeof(REAL) == 8) abort();" + TWICE, "SIGABRT"),
        ("if (sizeof(REAL) == 8) n /= 2;" + TWICE, "its output unwritten"),
        (TWICE + "y[0] = rand();", "a different answer in every call"),
    ],
)
def test_without_a_usable_plain_build_points_are_as_before(lab, first, words):
    twice(lab, {"first": first}, NONE, sweep={"precision": "fp32"})
    (check,) = lab.check()
    assert (check.status, check.agreement) == ("unchecked", "") and words in check.message
