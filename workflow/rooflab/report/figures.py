"""The figures of a report, by the name of their files."""

from functools import partial

from rooflab.analysis.results import Results
from rooflab.report.canvas import render
from rooflab.report.pareto_figure import draw_pareto
from rooflab.report.repetitions_figure import draw_repetitions
from rooflab.report.roofline_figure import draw_roofline
from rooflab.report.size_figures import draw_accuracy, draw_rate

_FIGURES = {
    "roofline": draw_roofline,
    "rate": draw_rate,
    "repetitions": draw_repetitions,
    "accuracy": draw_accuracy,
}


def figure_files(results: Results) -> dict[str, bytes]:
    """A study of error has one figure more."""
    figures = _FIGURES | ({"pareto": draw_pareto} if results.run.check == "report" else {})
    return {
        f"{name}.{suffix}": content
        for name, draw in figures.items()
        for suffix, content in render(partial(draw, results)).items()
    }
