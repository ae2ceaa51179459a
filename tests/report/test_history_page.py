"""The history page, and the revisions of one run, in headless Chromium."""

import random
from dataclasses import replace

import pytest

from rooflab.analysis.summary import summarize
from rooflab.core.git import Commit
from rooflab.pipeline import history
from rooflab.report.pages import report_page
from rooflab.store.counts import Counts, Tally
from rooflab.store.records import Provenance
from tests.support import MACHINE, needs, outcome, run_of

pytest.importorskip("playwright")
from benchmarks.browser import PHONE, chromium, visit

pytestmark = needs("chromium")
HOSTILE = "<img src=x onerror=alert(1)>"


def timed(seconds, created=0, **point):
    made = outcome(HOSTILE, [seconds * (1 + k / 1000) for k in range(7)], **point)
    return replace(made, timing=replace(made.timing, created=created))


def add_runs(lab):
    """Two machines take turns, and one is twice as slow. Only the first ever changes."""
    rng = random.Random(1)
    for number in range(24):
        level = 2 if number % 2 else 1.3 if number >= 12 else 1
        run = run_of(timed(level * rng.gauss(1, 0.01), number))
        machine = replace(MACHINE, identity=str(number % 2), cpu=f"CPU {number % 2}")
        provenance = Provenance({}, f"{number:02}" * 20, {}, {})
        lab.store.add_run(
            replace(run, machine=machine, provenance=provenance, created=1e9 + number)
        )


def sweep_of_revisions():
    """They are swept out of order, and have one date, as after a rebase."""
    commits = {name: Commit(name, 1e9, HOSTILE, (chr(ord(name) - 1),)) for name in "cabd"}
    outcomes = [
        replace(timed(size, revision=name), counts=Counts(0, Tally(instructions=100 * size)))
        for name, size in zip("cab", (2, 1, 1), strict=True)
    ]
    outcomes.append(replace(timed(1, revision="d"), timing=None, status="build_failed"))
    return replace(run_of(*outcomes), provenance=Provenance({}, None, {}, {}, commits))


def test_each_machine_has_its_own_chart_and_revisions_are_in_commit_order(lab):
    add_runs(lab)
    lab.store.add_run(last := sweep_of_revisions())
    history.write_history(lab.workspace, "e")
    report = lab.write("results/e/report.html", report_page(summarize(last), {}, ["history.html"]))
    with chromium() as browser, visit(browser, report, PHONE) as seen:
        page = seen.page
        assert page.locator(".trend .tick").all_text_contents() == list("abcd")
        assert page.locator(".change-point").all_text_contents() == ["2 times as long"]
        assert "Instructions rose 2-fold, from 100 to 200." in page.inner_text(".change-points")

        page.get_by_role("link", name="History", exact=True).click()
        changed, steady = (page.locator(".machine", has_text=f"CPU {n}") for n in (0, 1))
        assert (
            changed.locator(".change-point").count(),
            steady.locator(".change-point").count(),
        ) == (1, 0)
        assert changed.locator("td").all_text_contents()[:3] == [HOSTILE, "run 13", "12" * 6]
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert (seen.errors, seen.requests) == ([], [report.with_name("history.html").as_uri()])
