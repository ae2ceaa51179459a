"""The figures of a report, by the name of their files."""

from collections.abc import Callable
from functools import partial

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rooflab.analysis.results import Results
from rooflab.core.errors import RooflabError
from rooflab.report import (
    counted_figures,
    lane_figures,
    loop_figures,
    roofline_figures,
    size_figures,
)
from rooflab.report.canvas import Drawing, drawn, render
from rooflab.report.model_figure import draw_models
from rooflab.report.program_text import is_alone
from rooflab.report.scaling_figure import draw_scaling
from rooflab.report.search_figures import draw_axis_effects, draw_search
from rooflab.report.shares_figure import draw_shares
from rooflab.report.tunables_figure import draw_tunables

# A function draws nothing if its figure does not apply to the run, and then there are no files.
FIGURES: dict[str, Callable[[Results, Drawing], None]] = {
    "roofline": roofline_figures.draw_roofline,
    "gpu_roofline": roofline_figures.draw_gpu_roofline,
    "hierarchical_roofline": counted_figures.draw_hierarchical,
    "cache_aware_roofline": counted_figures.draw_cache_aware,
    "integer_roofline": counted_figures.draw_integer,
    "function_roofline": loop_figures.draw_parts,
    "loop_paths": loop_figures.draw_paths,
    "shares": draw_shares,
    "profile": counted_figures.draw_profile,
    "rate": size_figures.draw_rate,
    "time": size_figures.draw_time,
    "tunables": draw_tunables,
    "search": draw_search,
    "axis_effects": draw_axis_effects,
    "trajectories": roofline_figures.draw_trajectories,
    "latency": size_figures.draw_latency,
    "repetitions": lane_figures.draw_repetitions,
    "accuracy": size_figures.draw_accuracy,
    "scaling": draw_scaling,
    "model": draw_models,
    "projection": lane_figures.draw_projection,
    "pareto": size_figures.draw_pareto,
}


def figure(results: Results, name: str, ax: Axes | None = None) -> Figure:
    """Draws one figure, on `ax` if that is given. Several panels take the place of `ax`."""
    if name in FIGURES and (found := drawn(partial(FIGURES[name], results), ax)):
        return found
    raise RooflabError(
        f"{results.run.name} has no figure '{name}'. It has: {', '.join(figure_names(results))}."
    )


def figure_names(results: Results) -> list[str]:
    """The figures that apply to this run. Each is drawn to find that out."""
    return [name for name, draw in FIGURES.items() if drawn(partial(draw, results))]


def figure_files(results: Results, name: str) -> dict[str, bytes]:
    """The files of one figure, by their names. There are none if it does not apply."""
    # The other figures of a single program would each show one dot, and are slow to draw.
    if name not in ("roofline", "function_roofline") and is_alone(results):
        return {}
    files = render(partial(FIGURES[name], results))
    return {f"{name}.{suffix}": content for suffix, content in files.items()}
