import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from rooflab.analysis.summary import summarize
from rooflab.report.figures import figure_files
from rooflab.report.pages import index_page, report_page
from rooflab.spec.hardware import load_hardware
from rooflab.workspace import SHIPPED
from tests.support import outcome, run_of

CRACKLE = load_hardware(SHIPPED / "hardware" / "crackle1.yaml")
NAMES = ["<script>alert(1)</script>", r"$\notacommand$ $(x)", "_hidden"]


def texts(svg):
    return [
        node.text for node in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    ]


def test_the_roofline_is_labelled():
    results = summarize(run_of(outcome(threads=4), declared=CRACKLE))
    found = texts(figure_files(results)["roofline.svg"])
    assert {"fp64 81.3 GFLOP/s", "DRAM 25.6 GB/s", "ridge 3.18"} <= set(found)
    assert any(text.startswith("50%") for text in found)


def test_names_stay_text_in_figures_and_pages():
    results = summarize(run_of(*map(outcome, NAMES), declared=CRACKLE, check="report"))
    files = figure_files(results)
    for name in ("roofline", "rate", "accuracy", "pareto", "repetitions"):
        assert set(NAMES) <= set(texts(files[f"{name}.svg"]))
    for page in (
        report_page(results, {"roofline": files["roofline.svg"]}),
        index_page([results.headline]),
    ):
        assert "<script" not in page
        assert "&lt;script&gt;" in page
        assert not re.search(r'(src|href)="(?!data:|#|\./)', page)


@pytest.mark.parametrize(
    "outcomes",
    [
        [replace(outcome(), status="crashed", message="boom", timing=None, errors=None)],
        [outcome(parameters={"n": n}, tunables={"T": t}) for n in (-1, 0, 5) for t in ("a", "b")],
        [outcome("lacks"), *(outcome(tunables={"T": t}) for t in (1, 2, 16))],
        [outcome(f"v{i}", threads=1 + i % 14) for i in range(70)],
    ],
    ids=["all failed", "odd values", "tunable only", "many"],
)
def test_any_sweep_can_be_shown(outcomes):
    results = summarize(run_of(*outcomes, declared=CRACKLE, check="report"))
    assert all(
        content.startswith((b"\x89PNG", b"<?xml")) for content in figure_files(results).values()
    )
    assert report_page(results, {}).count("<tr>") > len(outcomes)
