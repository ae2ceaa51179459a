"""Each kind of page opens with the answer to its own question, and its tables can be trusted."""

import re
from dataclasses import replace

import pytest

from rooflab.core.workspace import SHIPPED
from rooflab.pipeline import reporting
from rooflab.spec.hardware import load_hardware
from rooflab.spec.layout import Work
from rooflab.store.gpu import Card, KernelUsage
from tests.support import needs, outcome, run_of, twice

pytest.importorskip("playwright")
from benchmarks.browser import DESKTOP, PHONE, visit
from tests.report.pages import CRACKLE, column, page_of

pytestmark = needs("chromium")
FILTER = ".controls:has(+ .scroll #points) input"
COUNT = ".controls:has(+ .scroll #points) span"


def near(seconds):
    return [seconds * (1 + step / 1000) for step in range(-3, 4)]


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """A point takes n / 256 ms. There are more rows than the page holds as markup."""
    outcomes = [
        outcome("v", near(n / 256e3), parameters={"n": n}, flags=flags)
        for flags in ("-O3", "-O3 -ffast-math")
        for n in range(4, 1201, 4)
    ]
    return page_of(run_of(*outcomes, declared=CRACKLE), tmp_path_factory.mktemp("sweep"))


def test_a_filter_gives_the_right_rows_or_says_why_not(browser, sweep):
    rows = {"time<2 ms": 254, "time<2ms": 254, "Time <= 2000 us": 256, "n>=512": 346, "n>512": 344}
    rows |= {"n != 8": 598, "n=8": 2, "n==8.0": 2, "n>=1,200": 2, "n>8 and n<20": 4, "fast n<12": 2}
    rows |= {"flags=-O3 -ffast-math n<=8": 2, "flags!=-O3": 300, "of roof>0%": 600, "status=OK": 600}  # fmt: skip
    unclear = ["!=", "time<2", "time<2 GB", "n>", "n>big", "size=4", "n=>8", "n=4 or n=8", "n>2k"]
    with visit(browser, sweep) as seen:
        for text, count in rows.items():
            seen.page.fill(FILTER, text)
            assert re.search(r"(\d+) rows?", seen.page.text_content(COUNT))[1] == str(count), text
        for text in unclear:
            seen.page.fill(FILTER, text)
            assert "not understood" in seen.page.text_content(COUNT), text
            assert not column(seen.page, "n")

        seen.page.fill(FILTER, "n=8")
        seen.page.goto("about:blank")
        seen.page.go_back()
        typed = seen.page.input_value(FILTER)
        assert len(column(seen.page, "n")) == (2 if typed else 25)

        seen.page.fill(FILTER, "")
        seen.page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert len(column(seen.page, "n")) == 600


@pytest.mark.parametrize("device", [DESKTOP, PHONE])
def test_no_table_is_clipped(browser, tmp_path, device):
    axes = {f"a_long_parameter_{i}": 10**6 for i in range(5)}
    outcomes = [
        outcome(variant, near(n), baseline=0, parameters={k: v + n for k, v in axes.items()})
        for variant in ("a_variant_with_a_long_name", "another")
        for n in (1, 2)
    ]
    with visit(browser, page_of(run_of(*outcomes, declared=CRACKLE), tmp_path), device) as seen:
        clipped = "all => all.filter(e => e.offsetWidth > e.parentElement.clientWidth + 1).length"
        assert seen.page.locator("table").evaluate_all(clipped) == 0
        assert seen.page.locator("#points td").first.is_visible()


def test_a_timed_gpu_run_has_a_page_whose_tables_filter_by_axis(browser, tmp_path):
    usage = KernelUsage("conv", 80, 32, 0, 0, 0, 0, 256)
    outcomes = [
        replace(outcome(times=near(0.1 * c), parameters={"C": c, "K": k}), device="gpu", resources=(usage,))
        for c in (1, 12, 16)
        for k in (1, 3, 5)
    ]  # fmt: skip
    run = run_of(*outcomes, declared=load_hardware(SHIPPED / "hardware/a100-sxm-80gb.yaml"))
    run = replace(run, card=Card("A100", 80, 108, 2**36, 2**25, "12.4"))
    with visit(browser, page_of(run, tmp_path, "roofline")) as seen:
        assert "GPU points ran on A100" in seen.page.inner_text("main")
        table = "h3:text('Occupancy') + .controls"
        seen.page.fill(f"{table} input", "C=1")
        assert column(seen.page, "Point", f"{table} + .scroll") == ["C=1 K=1", "C=1 K=3", "C=1 K=5"]
        assert not seen.errors


def test_kernels_that_move_data_are_told_in_bytes(browser, tmp_path):
    copy = outcome(times=near(1), kernel="copy", work=Work(0, None, 16e9, 16e9, 8, 8, 0))
    triad = outcome(times=near(1), kernel="triad", work=Work(2e9, None, 24e9, 24e9, 16, 8, 0))
    run = run_of(copy, triad, declared=CRACKLE)
    with visit(browser, page_of(run, tmp_path, "rate", "roofline")) as seen:
        cards = seen.page.inner_text(".answers")
        assert "24 GB/s" in cards and "FLOP/s" not in cards
        assert all("24 GB/s" in text for text in seen.page.locator(".marks").all_text_contents())
        assert "GB/s" in seen.page.text_content("#figure-rate")


def test_a_scaling_study_opens_with_speed_up_efficiency_and_serial_fraction(browser, tmp_path):
    outcomes = [outcome(times=near(0.2 + 0.8 / t), threads=t) for t in (1, 2, 4)]
    with visit(browser, page_of(run_of(*outcomes), tmp_path)) as seen:
        first = seen.page.locator(".answers section").first.inner_text()
        assert re.search(r"is 2\.5× \(.*efficiency is 6[23]%.*serial fraction is 20% \(", first)
        assert "no roof" not in seen.page.inner_text(".answers").lower()
        assert "Rank" not in seen.page.locator("#points th").all_text_contents()


def test_each_variant_is_shown_at_its_best_setting_against_a_named_baseline(browser, tmp_path):
    times = {("plain", 8): 4, ("plain", 16): 40, ("tiled", 8): 100, ("tiled", 16): 1}
    outcomes = [
        outcome(variant, near(time), baseline=number % 2, tunables={"TILE": tile})
        for number, ((variant, tile), time) in enumerate(times.items())
    ]
    with visit(browser, page_of(run_of(*outcomes), tmp_path)) as seen:
        cells = seen.page.locator("#variants + .scroll tbody tr").last.locator("td").all_text_contents()  # fmt: skip
        assert (cells[0], cells[3][:3], cells[4]) == ("tiled TILE=16", "4× ", "plain TILE=8")


def test_a_crash_comes_first_with_its_source_line_and_the_data_are_linked(browser, lab):
    twice(lab, {"fine": {}, "null": "\nvolatile REAL *p = 0;\np[n] = x[0];\n"})
    lab.run()
    reporting.report(lab.workspace, "e")
    reporting.index(lab.workspace)
    path = lab.workspace.results / "e" / "report.html"
    with visit(browser, path) as seen:
        assert seen.page.locator("h2").first.inner_text() == "1 point failed"
        assert "at variant1.c:8, in twice: p[n] = x[0];" in seen.page.inner_text("#failures")
        links = seen.page.locator("a[href^='.']").evaluate_all("all => all.map(a => a.getAttribute('href'))")  # fmt: skip
        assert {"../index.html", "./summary.csv", "./samples.csv"} <= set(links)
        assert all((path.parent / link).is_file() for link in links)
