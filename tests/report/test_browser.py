"""The page in headless Chromium."""

from dataclasses import replace
from functools import partial

import pytest

from rooflab.analysis.summary import summarize
from rooflab.report.canvas import render
from rooflab.report.figures import FIGURES
from rooflab.report.pages import report_page
from rooflab.store.records import BuildNote
from rooflab.store.searches import FINALIST, SCREENED, SearchLog, SearchTrial
from tests.support import needs, outcome, run_of

pytest.importorskip("playwright")
from benchmarks.browser import PHONE, PHONE_SIZES, visit
from tests.report.pages import CRACKLE, column, page_of

pytestmark = needs("chromium")
HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    outcomes = [
        outcome(variant, [slowness * n * (1 + k / 100) for k in range(7)], parameters={"n": n})
        for variant, slowness in (("quick", 0.3), (HOSTILE, 0.9))
        for n in range(4, 19)
    ]
    run = replace(run_of(*outcomes, declared=CRACKLE), project=(CRACKLE,))
    return page_of(run, tmp_path_factory.mktemp("page"), "roofline", "rate", "projection")


@pytest.fixture
def page(browser, path):
    with visit(browser, path) as seen:
        yield seen.page
        assert (seen.errors, seen.requests) == ([], [])


def test_it_opens_with_the_answers_and_a_name_stays_text(page):
    headings = page.locator("h2").all_text_contents()
    assert headings[:4] == ["Is it right?", "Which is fastest?", "What limits it?", "What to try?"]  # fmt: skip
    assert HOSTILE in page.inner_text("main") and page.locator("img").count() == 0


def test_a_search_opens_with_its_winner_and_not_with_its_luckiest_timing(browser, tmp_path):
    def tried(tile, unroll, seconds, stage=SCREENED, **more):
        times = [seconds * (1 + k / 1000) for k in (range(-3, 4) if stage == FINALIST else [0])]
        made = outcome(times=times, tunables={"TILE": tile, "UNROLL": unroll})
        return replace(made, stage=stage, **more)

    outcomes = [tried(8, 1, 2.0, FINALIST, is_default=True), tried(40, 1, 0.9)]
    outcomes += [tried(tile, unroll, 1 + abs(tile - 32) / 24) for tile in (16, 24, 48, 64) for unroll in (1, 2, 4)]  # fmt: skip
    outcomes += [tried(32, 4, 1.0, FINALIST), tried(32, 2, 1.001, FINALIST)]
    trials = tuple(SearchTrial(each.point, each.timing.times[0], 0.5) for each in outcomes)
    run = replace(run_of(*outcomes), builds={"b": BuildNote((), (), ())})
    results = summarize(replace(run, searches=(SearchLog(trials, ("TILE", "UNROLL"), 1e6, False),)))
    figures = {n: render(partial(FIGURES[n], results), ["svg"])["svg"] for n in ("search", "axis_effects")}  # fmt: skip
    (path := tmp_path / "report.html").write_text(report_page(results, figures))

    assert results.headline.best.point.tunables == {"TILE": 32, "UNROLL": 4}
    tile, unroll = results.searches[0].effects
    assert tile.axis == "TILE" and tile.change > 5 * unroll.change
    with visit(browser, path) as seen:
        assert seen.page.locator("h2").first.inner_text() == "Which configuration is best?"
        card = " ".join(seen.page.inner_text("#best").split())
        assert "TILE=32 UNROLL=4 is the best of 16" in card and "slower: UNROLL=2." in card
        assert "as fast as the default (TILE=8 UNROLL=1)" in card and "It is 2×" in card
        assert seen.page.inner_text("#best code") == "-O2 -DTILE=32 -DUNROLL=4"
        assert seen.page.locator("#figure-search svg, #figure-axis_effects svg").count() == 2
        assert seen.errors == []


def test_pointing_names_a_mark_unless_its_series_is_hidden(page):
    figure = page.locator("#figure-rate")

    def point():
        figure.scroll_into_view_if_needed()
        x, y, name = figure.locator("svg").evaluate(
            """svg => {
                const [x, y, , name] = JSON.parse(svg.querySelector(".marks").textContent)[0];
                const at = new DOMPoint(x, y).matrixTransform(svg.getScreenCTM());
                return [at.x, at.y, name];
            }"""
        )
        page.mouse.move(x, y)
        return name

    name = point()
    assert name.startswith("quick") and page.text_content(".tip").startswith(name)
    figure.locator("[data-key]", has_text="quick").click()
    assert figure.locator(".off").count() > 0
    point()
    assert page.is_hidden(".tip")


def test_tables_fold_sort_by_amount_and_filter(page):
    assert len(column(page, "n")) == 25
    for _ in range(2):
        page.locator("#points th", has_text="Time").click()
    assert column(page, "n")[:2] == ["18", "17"]
    page.locator(".controls:has(+ .scroll #points) input").fill("quick n<7")
    assert column(page, "n") == ["6", "5", "4"]


def test_a_phone_needs_no_sideways_scroll(browser, path):
    with visit(browser, path, PHONE) as seen:
        for size in PHONE_SIZES:
            seen.page.set_viewport_size(size)
            assert seen.page.evaluate("document.documentElement.scrollWidth") <= size["width"]


def test_print_has_no_controls(page):
    page.emulate_media(media="print")
    assert page.locator("input:visible").count() == 0
    assert page.pdf().startswith(b"%PDF")
