from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from rooflab.analysis.changes import Change, Diff
from rooflab.core.git import Commit
from rooflab.core.statistics import Estimate
from rooflab.engine.comparison import Comparison
from rooflab.report.changes import markdown
from tests.support import outcome

TEXT = "a|b\\|`c`<img src=x>[d](e)\n\n# f"
OK = outcome()
WRONG = replace(OK, status="wrong", message=TEXT, timing=None)


def text_of(*changes):
    return markdown([Diff(TEXT, "/r", Commit("a" * 40, 0, TEXT), None, 0.02, changes)], [TEXT])


def timed(verdict, *speedup):
    return Change(TEXT, OK, OK, Comparison(Estimate(*speedup), verdict), (TEXT,))


def test_users_text_stays_text():
    text = text_of(timed("slower", 0.5, 0.4, 0.6), Change(TEXT, OK, WRONG, None))
    html = MarkdownIt("commonmark").enable("table").render(text)
    assert not any(tag in html for tag in ("<img", "<a ", "<h1"))
    assert html.count("<td") == 10 and "2 times as long (1.67 to 2.5)" in html
    assert "Failed: 1 point broke, and 1 point got slower." in html
    assert "</code> is slower:" in html
    assert "+0.0% (-0.6%" in text_of(timed("same", 1.0001, 0.996, 1.006))


def test_it_says_what_was_achieved_and_what_stayed_unclear():
    text = text_of(timed("same", 1, 0.995, 1.008), timed("unclear", 1, 1 / 1.07, 1.1))
    assert "no difference larger than 0.8%" in text and "a slowdown of up to 7% is not" in text
    assert "Passed: no point was found to be slower or broken (1 unclear)." in text


def test_without_a_reference_another_answer_fails_unless_it_now_agrees():
    change, differs = timed("same", 1, 0.99, 1.01), replace(OK, agreement="disagrees")
    assert replace(change, old=differs).kind == "changed the answer"
    assert replace(change, new=differs).kind == "changed the answer"
    assert replace(change, old=differs, new=replace(OK, agreement="agrees")).kind == "same"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (("slower", 1 / 128, 1 / 135, 1 / 120), "| 128 times as long (120 to 135) |"),
        (("faster", 3.1, 2.9, 3.4), "| 3.1 times as fast (2.9 to 3.4) |"),
        (("slower", 1 / 1.9, 1 / 2.1, 1 / 1.8), "| +90.0% (+80.0% to +110.0%) |"),
        (("unclear", 0.9, 1 / 30, 1.2), "a slowdown by a factor of up to 30 is not ruled out"),
    ],
)
def test_a_large_change_is_a_factor(change, words):
    assert words in text_of(timed(*change))
