"""Pages of made-up runs, for the tests in a browser."""

from functools import partial

from rooflab.analysis.summary import summarize
from rooflab.core.workspace import SHIPPED
from rooflab.report.canvas import render
from rooflab.report.figures import FIGURES
from rooflab.report.pages import report_page
from rooflab.spec.hardware import load_hardware

CRACKLE = load_hardware(SHIPPED / "hardware/crackle1.yaml")


def page_of(run, folder, *figures):
    results = summarize(run)
    drawn = {name: render(partial(FIGURES[name], results), ["svg"])["svg"] for name in figures}
    (path := folder / "report.html").write_text(report_page(results, drawn))
    return path


def column(page, heading, table="#points"):
    index = page.locator(f"{table} th").all_text_contents().index(heading) + 1
    return page.locator(f"{table} tbody td:nth-child({index})").all_text_contents()
