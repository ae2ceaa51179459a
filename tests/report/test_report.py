import html
import json
import re
from dataclasses import replace
from functools import partial
from itertools import combinations
from xml.etree import ElementTree

import matplotlib as mpl
import pytest
from matplotlib.figure import Figure

from rooflab.analysis.best import representatives
from rooflab.analysis.summary import summarize
from rooflab.core.errors import RooflabError
from rooflab.core.workspace import SHIPPED
from rooflab.report import canvas, labels
from rooflab.report.figures import FIGURES, figure
from rooflab.report.pages import index_page, report_page
from rooflab.report.wording import figures
from rooflab.spec.hardware import load_hardware
from rooflab.spec.layout import Work
from rooflab.store.counts import Counts, Tally
from tests.support import outcome, run_of

CRACKLE = load_hardware(SHIPPED / "hardware" / "crackle1.yaml")
SVG = "{http://www.w3.org/2000/svg}"


def results_of(*outcomes, **run):
    return summarize(run_of(*outcomes, **{"declared": CRACKLE} | run))


def drawn(name, results):
    files = canvas.render(partial(FIGURES[name], results), ["svg"])
    return ElementTree.fromstring(files["svg"]) if files else None


def texts(root):
    return [node.text for node in root.iter(f"{SVG}text")]


def marks(root):
    return json.loads(root.findtext(f"{SVG}metadata[@class='marks']"))


def answer(section, *outcomes, **run):
    page = report_page(results_of(*outcomes, **run), {})
    markup = re.search(f'<section id="{section}">(.*?)</section>', page, re.S)[1]
    return " ".join(html.unescape(re.sub("<[^>]+>", "", markup)).split())


def around(seconds, noise=0.001):
    return [seconds * (1 + noise * step) for step in range(-5, 6)]


def untimed(status, variant="v"):
    return replace(outcome(variant), status=status, message="why", timing=None, errors=None)


def test_the_roofline_is_labelled():
    found = texts(drawn("roofline", results_of(outcome(threads=4))))
    assert {"fp64 81.3 GFLOP/s", "DRAM 25.6 GB/s", "ridge 3.18"} <= set(found)
    assert any(text.startswith("50%") for text in found)


def test_points_without_a_time_show_their_intensity_under_the_roof():
    root = drawn("roofline", results_of(untimed("skipped")))
    assert "DRAM 25.6 GB/s" in texts(root)
    assert [mark[3] for mark in marks(root)] == ["v\nskipped"]


def test_a_figure_is_three_files_that_are_the_same_each_time():
    first, second = (canvas.render(lambda drawing: drawing.note("x")) for _ in range(2))
    assert {suffix: content[:4] for suffix, content in first.items()} == {
        "png": b"\x89PNG",
        "pdf": b"%PDF",
        "svg": b"<?xm",
    }
    assert first == second
    assert b"/Type3" not in first["pdf"]


@pytest.mark.parametrize(
    ("statuses", "start"),
    [
        (["ok"], "Yes. Points: 1 ok."),
        (["ok", "skipped"], "Yes, as far as it was checked."),
        (["ok", "wrong", "crashed"], "No."),
        (["ok", "timeout"], "Not every point ran."),
        (["unchecked"], "Not known."),
    ],
)
def test_the_page_says_whether_it_is_right(statuses, start):
    outcomes = [replace(outcome(status), status=status) for status in statuses]
    assert answer("right", *outcomes).startswith(f"Is it right? {start}")


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (around(2), "a significant lead"),
        (around(1.01), "a tie"),
        (around(1.1, 0.1), "too close to call"),
    ],
)
def test_the_page_says_how_surely_one_is_fastest(other, words):
    text = answer("fastest", outcome("other", other), outcome("quick", around(1)))
    assert re.search(
        rf"quick is [\d.]+× \(.*\) as fast as other: {words}( \(no difference larger than 1.4%\))?\.",
        text,
    )


@pytest.mark.parametrize(
    ("name", "outcomes", "wanted"),
    [
        ("rate", [outcome("a"), outcome("b", work=Work(None, None, None, None, 0, 0, 0))], "Time per call"),
        ("rate", [outcome("lacks"), *(outcome(tunables={"T": t}) for t in (1, 2, 16))], "16"),
        ("rate", [outcome(parameters={"n": n}, tunables={"T": t}) for n in (-1, 0) for t in "ab"], "-1"),
        ("roofline", [outcome(f"v{i}") for i in range(30)], "fp64, 1 thread (part 4)"),
        ("roofline", [outcome(threads=2, ranks=2)], "fp64 81.3 GFLOP/s"),
        ("repetitions", [outcome(f"v{i}") for i in range(70)], "This shows 40 of 70 points: those with the widest intervals."),
        ("trajectories", [outcome(threads=t, parameters={"n": 10 * t}) for t in (1, 2, 4)], "fp64, threads from 1 to 4"),
    ],
)  # fmt: skip
def test_odd_sweeps_are_drawn(name, outcomes, wanted):
    assert wanted in texts(drawn(name, results_of(*outcomes)))


def test_a_lead_without_an_interval_is_not_called_close():
    text = answer("fastest", outcome("other", [9.0]), outcome("quick", [1.0]))
    assert "9× as fast as other: uncertain, since there is no confidence interval." in text


def test_all_parts_of_the_page_agree_on_the_largest_problem():
    """Neither a longer time nor more counted FLOPs make a problem larger."""
    outcomes = [
        replace(
            outcome(variant, around(slowness * (3 - n)), threads=t, parameters={"n": n}),
            work=Work(None, None, 8, 8, 8, 0, 0),
            counts=Counts(0, Tally({"fp64": slowness * 1e9 / n})),
        )
        for variant, slowness in (("a", 1), ("b", 2))
        for n in (1, 2)
        for t in (1, 2)
    ]
    results = results_of(*outcomes)
    chosen = [each.best for each in results.variants]
    chosen += [each.winner for each in results.rankings if each.is_largest]
    chosen += [each.point for each in results.winners if each.is_largest]
    chosen += [row.point for row in representatives(results.rows, few=1)]
    assert [(point.parameters["n"], point.threads) for point in chosen] == [(2, 2)] * 7


def test_a_run_in_which_all_failed_has_a_page():
    results = results_of(untimed("crashed"), check="report")
    files = {name: canvas.render(partial(draw, results), ["svg"]) for name, draw in FIGURES.items()}
    page = report_page(results, {name: own["svg"] for name, own in files.items() if own})
    assert "<svg" not in page
    assert "No point was timed." in page
    assert "none was timed" in index_page([results.headline])


def test_a_heat_map_shows_each_cell_against_the_best():
    times = {(1, "x"): 4.0, (1, "y"): 2.0, (2, "x"): 1.0}
    outcomes = [outcome(times=[t], tunables={"A": a, "B": b}) for (a, b), t in times.items()]
    assert {"25", "50", "100", "A", "B"} <= set(texts(drawn("tunables", results_of(*outcomes))))
    assert drawn("tunables", results_of(*outcomes[:2])) is None


def test_a_path_follows_the_best_tunables_in_the_order_of_its_axis():
    outcomes = [
        outcome(times=[tile / threads], threads=threads, tunables={"T": tile})
        for threads in (4, 1, 2)
        for tile in (2, 1)
    ]
    names = [
        mark[3].partition("\n")[0] for mark in marks(drawn("trajectories", results_of(*outcomes)))
    ]
    assert names == ["threads=1 T=1", "threads=2 T=1", "threads=4 T=1"]


def test_a_series_keeps_its_colour_where_another_is_missing():
    results = results_of(outcome("copy", work=Work(0, None, 8, 8, 8, 0, 0)), outcome("add"))
    assert [mark[2] for mark in marks(drawn("roofline", results))] == ["1"]


def test_a_variant_has_one_colour_whatever_else_varies():
    outcomes = [
        outcome(variant, flags=flags, threads=threads, parameters={"n": n})
        for variant in "abc"
        for flags in ("-O2", "-O3")
        for threads in (1, 2)
        for n in (1, 2)
    ]
    results, colours = results_of(*outcomes), set()
    for name in ("roofline", "rate", "accuracy", "trajectories", "scaling"):
        colours |= {(text[0], canvas.tint(int(n))["color"]) for *_, n, text in marks(drawn(name, results))}  # fmt: skip
    assert len(colours) == len({colour for _, colour in colours}) == 3


def test_marks_that_cover_each_other_are_drawn_once_and_the_figure_says_so():
    outcomes = [outcome(times=[1 + n / 1e4], parameters={"n": n}) for n in range(1, 1600)]
    root = drawn("rate", results_of(*outcomes))
    assert 100 < len(marks(root)) < 800
    assert any("drawn only once" in text for text in texts(root))


def test_labels_give_way_to_each_other():
    (axes,) = canvas.Drawing().panels([""])
    for number in range(12):
        labels.label(axes, f"label {number}", (0.5, 0.5))
    labels.spread(axes)
    boxes = [text.get_window_extent() for text in axes.texts if text.get_visible()]
    assert 4 <= len(boxes) < 12
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_figures_have_an_exponent_only_where_they_need_one():
    assert list(map(figures, (1234.5, 999.9, 0.5, 2e-9, None))) == [
        "1230",
        "1000",
        "0.5",
        "2e-09",
        "",
    ]


def test_a_figure_is_drawn_on_the_callers_axes_and_changes_no_setting():
    settings, own = dict(mpl.rcParams), Figure()
    left, right = own.subplots(1, 2)
    assert figure(results_of(outcome("a"), outcome("b")), "roofline", right) is own
    assert own.axes == [left, right] and not left.lines and not own.legends and not own.texts
    assert (right.get_xscale(), right.get_ylabel()) == ("log", "GFLOP/s")
    assert {"a", "b"} <= {text.get_text() for text in right.get_legend().get_texts()}
    assert (tuple(own.get_size_inches()), dict(mpl.rcParams)) == ((6.4, 4.8), settings)


@pytest.mark.parametrize("in_a_grid", [True, False])
def test_several_panels_take_the_place_of_the_callers_axes(in_a_grid):
    own = Figure()
    place = own.add_subplot(1, 2, 2) if in_a_grid else own.add_axes((0.5, 0.2, 0.4, 0.6))
    room = place.get_position().padded(1e-9)
    figure(results_of(*(outcome(threads=t) for t in (1, 2, 4))), "roofline", place)
    assert len(own.axes) == 3 and place not in own.axes
    assert all(room.count_contains(axes.get_position().corners()) == 4 for axes in own.axes)


@pytest.mark.parametrize("name", ["scaling", "rooflin"])
def test_a_figure_that_does_not_apply_names_those_that_do(name):
    with pytest.raises(RooflabError, match="It has: roofline, rate, repetitions, accuracy"):
        figure(results_of(outcome()), name)
