"""Each kind of page opens with the answer to its own question, and its tables can be trusted."""

import re
from dataclasses import replace

import pytest

from rooflab.core.workspace import SHIPPED
from rooflab.pipeline import reporting
from rooflab.spec.hardware import load_hardware
from rooflab.spec.layout import Work
from rooflab.store.counts import (
    Counts,
    HardwareCounts,
    Origin,
    Part,
    Profile,
    Sampling,
    Tally,
    Thread,
)
from rooflab.store.gpu import Card, KernelUsage
from rooflab.store.symptoms import TriedStep
from tests.analysis.test_roofline import probe
from tests.support import needs, outcome, run_of, twice

pytest.importorskip("playwright")
from benchmarks.browser import DESKTOP, PHONE, PHONE_SIZES, visit
from tests.report.pages import CRACKLE, column, page_of

pytestmark = needs("chromium")
FILTER = ".controls:has(+ .scroll #points) input"
COUNT = ".controls:has(+ .scroll #points) span"
A4 = {"viewport": {"width": 718, "height": 1047}}
MARKS = """svg => JSON.parse(svg.querySelector(".marks").textContent).map(([x, y, series, name]) => {
    const style = getComputedStyle(svg.querySelector(`[data-series="${series}"] use`));
    const panel = [...svg.querySelectorAll("clipPath rect")].findIndex(({ x: left, y: top, width, height }) =>
        Math.abs(x - left.baseVal.value - width.baseVal.value / 2) <= width.baseVal.value / 2
        && Math.abs(y - top.baseVal.value - height.baseVal.value / 2) <= height.baseVal.value / 2);
    return [name.split(" ")[0], style.stroke, panel];
})"""
"""The variant, the colour on the screen and the panel of each mark of a figure."""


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
    rows |= {"time < 2ms": 254, "TIME<2 MS": 254, "N>=512": 346, "n>=1k": 102, "n=1Ki": 2, "n>2k": 0}  # fmt: skip
    rows |= {"time<1,5 ms": 190, "time<0,125ms": 14, "GFLOP/s>999,5": 256, "n=8,flags=-O3": 1}
    unclear = ["!=", "time<2", "time<2 GB", "n>", "n>big", "size=4", "n=>8", "n=4 or n=8", "n>2q"]
    unclear += ["n=8,16", "time<1,500 ms", "time<2k", "4<n<16"]
    with visit(browser, sweep) as seen:
        for text, count in rows.items():
            seen.page.fill(FILTER, text)
            assert re.search(r"(\d+) rows?", seen.page.text_content(COUNT))[1] == str(count), text
        for text in unclear:
            seen.page.fill(FILTER, text)
            assert "not understood" in seen.page.text_content(COUNT), text
            assert not column(seen.page, "n")


def test_the_filter_and_the_rows_agree_after_back_and_reload(browser, sweep):
    with visit(browser, sweep) as seen:
        page = seen.page
        for come_back in (lambda: (page.goto("about:blank"), page.go_back()), page.reload):
            page.fill(FILTER, "n=8")
            come_back()
            assert len(column(page, "n")) == (2 if page.input_value(FILTER) else 25)


def test_a_printout_has_the_rows_that_the_screen_folds_away(browser, sweep):
    with visit(browser, sweep) as seen:
        seen.page.fill(FILTER, "n<=100")
        count = "window.printed = document.querySelectorAll('#points tbody tr').length"
        seen.page.evaluate(f"addEventListener('beforeprint', () => {{ {count} }})")
        seen.page.pdf(page_ranges="1")
        assert (seen.page.evaluate("printed"), len(column(seen.page, "n"))) == (50, 25)


@pytest.fixture(scope="module")
def examined(tmp_path_factory):
    """Counted and profiled points with long names, on a probed machine."""
    axes = {f"a_long_parameter_{i}": 10**6 for i in range(5)}
    outcomes = [
        outcome(variant, near(10 * n), baseline=0, parameters={k: v + n for k, v in axes.items()})
        for variant in ("a_variant_with_a_long_name", "another")
        for n in (1, 2)
    ]
    counts = Counts(0, Tally({"fp64": 2e9}, instructions=9e10, traffic={"L1": 24e9}), Origin("counted"))  # fmt: skip
    more = {"counts": counts, "profile": Profile(0, {"hot": 1530, "rest": 10})}
    more["tried"] = (TriedStep("optimize", "Compile it with -O3", 1.5, 1.4, 1.6),)
    run = run_of(*(replace(each, **more) for each in outcomes), probe=probe())
    return page_of(run, tmp_path_factory.mktemp("examined"))


@pytest.mark.parametrize(
    ("device", "media"), [(DESKTOP, "screen"), (PHONE, "screen"), (A4, "print")]
)
def test_no_table_is_clipped_and_a_point_keeps_its_name_in_view(browser, examined, device, media):
    with visit(browser, examined, device) as seen:
        seen.page.emulate_media(media=media)
        clipped = "all => all.filter(e => e.offsetWidth > e.parentElement.clientWidth + 1).length"
        for size in PHONE_SIZES if device is PHONE else [device["viewport"]]:
            seen.page.set_viewport_size(size)
            assert seen.page.locator("table").evaluate_all(clipped) == 0
            for table in ("#points", "#diagnoses ~ .scroll >> nth=0"):
                row = seen.page.locator(table).locator("tbody tr").first
                assert "a_variant_with_a_long_name" in row.inner_text()
                right = row.locator("td").evaluate_all("all => all.map(e => e.getBoundingClientRect().right)")  # fmt: skip
                assert max(right) <= size["width"]


def test_a_gain_and_a_cache_size_say_what_they_are_and_how_sure(browser, examined):
    with visit(browser, examined) as seen:
        text = " ".join(seen.page.inner_text("main").split())
    assert re.search(r"154× \(8\d\.?\d?–28\d\)", text) and "if the function took half" in text
    assert re.search(r"up to [\d.]+× 1\.5× \(1\.4–1\.6\)", text) and "not a prediction" in text
    assert "for data up to 1000 B" in text and "is the largest working set" in text


def test_a_variant_has_one_colour_and_no_series_is_dropped_in_silence(browser, tmp_path):
    outcomes = [
        outcome(f"v{v}", near(1 + v), threads=threads, parameters={"n": n})
        for v in range(11)
        for threads in (1, 2)
        for n in (1, 2)
    ]
    outcomes[:4] = [replace(each, work=Work(0, None, 8e9, 8e9, 8, 0, 0)) for each in outcomes[:4]]
    names = ("roofline", "rate", "scaling", "repetitions")
    with visit(browser, page_of(run_of(*outcomes, declared=CRACKLE), tmp_path, *names)) as seen:
        shown = {name: seen.page.locator(f"#figure-{name} svg").evaluate(MARKS) for name in names[:3]}  # fmt: skip
        texts = {name: seen.page.text_content(f"#figure-{name}") for name in names}
    colours = {(variant, colour) for marks in shown.values() for variant, colour, _ in marks}
    assert len(colours) == len(dict(colours)) == 11
    # v0 has no FLOPs, so it is missing from the roofline, and must not shift the others' colours.
    assert [len(shown[name]) for name in ("roofline", "rate")] == [40, 44]
    for panel in {panel for _, _, panel in shown["rate"]}:
        own = {(variant, colour) for variant, colour, at in shown["rate"] if at == panel}
        assert len(own) == len({colour for _, colour in own})
    assert "This shows 11 of 22 series" in texts["scaling"]
    assert "This shows 40 of 44 points" in texts["repetitions"]


def test_a_whole_program_opens_with_its_hottest_loop(browser, tmp_path):
    source = ("for (i = 0; i < n; i++)", "  y[i] += a < b ? x[i] : 0;")
    functions = {"main": Part("main", "app", "app.c", 3, threads={0: 100})}
    functions["solve"] = Part("solve", "app", "app.c", 10, threads={0: 900})
    profile = Profile(
        0,
        {"solve": 900, "main": 100},
        {"solve:12": 900},
        function_parts=functions,
        loop_parts={"solve:12": Part("solve", "app", "app.c", 12, 13, source, threads={0: 900})},
        stacks={"main;solve": 900, "main": 100},
        threads=(Thread(0, 0, "app", None, 1000),),
        sampling=Sampling("perf_event", 1e-3, 1, 1, 0, 0, "app"),
        hardware=HardwareCounts("perf_event", {}, {"topdown-retiring": 0.1}, {"core": 1.0}),
    )
    tally = Tally({"fp64": 1.8e9}, instructions=2e9, traffic={"L1": 18e9, "DRAM": 18e9})
    counts = Counts(0, tally, Origin("counted"), functions={"solve": tally}, loops={"solve:12": tally})  # fmt: skip
    made = outcome("app", near(1), sample={"user_seconds": 1, "system_seconds": 0, "wall_seconds": 1})  # fmt: skip
    made = replace(made, status="unchecked", is_program=True, profile=profile, counts=counts)
    path = page_of(run_of(made, declared=CRACKLE), tmp_path, "function_roofline")
    with visit(browser, path, PHONE) as seen:
        page = seen.page
        assert page.locator("h2").first.inner_text() == "Where does the time go?"
        first = [column(page, name, ".hot")[0] for name in ("Source", "Share of the run", "GFLOP/s", "DRAM GB/s")]  # fmt: skip
        assert first == ["app.c:12", "90%", "2", "20.0"]
        assert source[1] in page.inner_text("#hot-source")
        assert "active for only 10% of the run" in page.inner_text("#hot-loops")
        box = page.locator(".flame div", has_text="solve")
        box.click()
        assert box.evaluate("e => e.style.width") == "100%"
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]
        assert not seen.errors


def test_a_timed_gpu_run_has_a_page_whose_tables_filter_by_axis(browser, lab):
    usage = KernelUsage("conv", 80, 32, 0, 0, 0, 0, 256)
    outcomes = [
        replace(outcome(times=near(0.1 * c), parameters={"C": c, "K": k}), device="gpu", resources=(usage,))
        for c in (1, 12, 16)
        for k in (1, 3, 5)
    ]  # fmt: skip
    run = run_of(*outcomes, declared=load_hardware(SHIPPED / "hardware/a100-sxm-80gb.yaml"))
    run = replace(run, card=Card("A100", 80, 108, 2**36, 2**25, "12.4"))
    lab.store.add_run(run)
    with visit(browser, page_of(lab.store.run("e"), lab.root, "roofline")) as seen:
        assert "GPU points ran on A100" in seen.page.inner_text("main")
        assert "One call takes 100 ms" in " ".join(seen.page.inner_text("#fastest").split())
        assert "fp64 9.7 TFLOP/s" in seen.page.text_content("#figure-roofline")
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
    outcomes[1] = outcome(times=near(0.6), threads=2, sample={"cpus_busy": 1})
    with visit(browser, page_of(run_of(*outcomes), tmp_path)) as seen:
        first = seen.page.locator(".answers section").first.inner_text()
        assert re.search(r"is 2\.5× \(.*efficiency is 6[23]%.*serial fraction is 20% \(", first)
        assert "no roof" not in seen.page.inner_text(".answers").lower()
        assert "Rank" not in seen.page.locator("#points th").all_text_contents()
        assert "1 point has a warning" in first

        each_point = seen.page.locator("#scaling ~ details table").first
        for event, is_shown in (("beforeprint", True), ("afterprint", False)):
            seen.page.evaluate(f"dispatchEvent(new Event('{event}'))")
            assert each_point.is_visible() == is_shown


def test_each_variant_is_shown_at_its_best_setting_against_a_named_baseline(browser, tmp_path):
    times = {("plain", 8): 4, ("plain", 16): 40, ("tiled", 8): 100, ("tiled", 16): 1}
    outcomes = [
        outcome(variant, near(time), baseline=number % 2, tunables={"TILE": tile})
        for number, ((variant, tile), time) in enumerate(times.items())
    ]
    # The baseline did not run at this size, so the table must not choose it.
    outcomes.append(outcome("tiled", near(9), tunables={"TILE": 16}, parameters={"n": 2}))
    with visit(browser, page_of(run_of(*outcomes), tmp_path)) as seen:
        cells = seen.page.locator("#variants + .scroll tbody tr").last.locator("td").all_text_contents()  # fmt: skip
        assert (cells[0], cells[3][:3], cells[4]) == (
            "tiled n=1 TILE=16",
            "4× ",
            "plain n=1 TILE=8",
        )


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
