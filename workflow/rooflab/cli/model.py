"""`rooflab model`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rooflab.core.errors import Location, RooflabError, shorten, suggestion

if TYPE_CHECKING:
    from rooflab.analysis.forecasts import ModelSet

_MOST_NAMED = 3


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--at", multiple=True, metavar="p=256,n=640", help="A point to predict; repeatable.")
@click.option("--metric", multiple=True, help="Model only this metric; repeatable.")
@click.option(
    "--export",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Write the measurements to this new file too, as text for Extra-P.",
)
def model(file: Path, at: tuple[str, ...], metric: tuple[str, ...], export: Path | None) -> None:
    """Model a file of measurements: Extra-P's, any that can be imported, or a results folder.

    Prints CSV, the costliest region first, with 90% intervals. The last two columns tell how well
    each region's smaller points predicted its largest one. The model's parameters are those of
    --at, or else all that vary. Exits with 2 if no region could be modelled.
    """
    from rooflab.analysis.models import model_all
    from rooflab.importers.measurement_file import read_measurements
    from rooflab.report.tables.folder import csv_text
    from rooflab.report.tables.models import extrap_text, formulas

    points = [_point(text) for text in at]
    if any(point.keys() != points[0].keys() for point in points):
        raise RooflabError("every --at must name the same parameters.")
    file = file / "samples.csv" if (file / "samples.csv").is_file() else file
    found = read_measurements(file, list(points[0]) if points else [])
    for name in metric:
        if name not in (known := {series.metric for series in found.series}):
            raise Location(str(file)).error(f"has no metric '{name}'. {suggestion(name, known)}")
    if metric:
        found = replace(found, series=tuple(s for s in found.series if s.metric in metric))
    if export:
        if (text := extrap_text(found)) is None:
            raise RooflabError("the regions share no point, and Extra-P's text needs them to.")
        with export.open("x", encoding="utf-8") as target:
            target.write(text)
    modelled = model_all(found, [tuple(point[n] for n in found.parameters) for point in points])
    _warn(modelled)
    if not modelled.models:
        raise Location(str(file)).error("no region could be modelled.")
    click.echo(csv_text(formulas(modelled)), nl=False)


def _point(text: str) -> dict[str, float]:
    from rooflab.spec.expression import Expression
    from rooflab.spec.modeling import target_value

    point = {}
    for item in text.split(","):
        name, _, value = map(str.strip, item.partition("="))
        if not (name and value) or name in point:
            raise RooflabError(
                f"--at {shorten(text)}: give each parameter once, with a value: p=256,n=640."
            )
        point[name] = target_value(Expression(value, Location("--at", key=name)), {})
    return point


def _warn(modelled: "ModelSet") -> None:
    """A warning that many regions share is given once."""
    from rooflab.report.wording import model_warnings

    for fault in modelled.faults:
        click.echo(f"rooflab: {fault}", err=True)
    for warning, names in model_warnings(modelled.models).items():
        more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
        click.echo(f"warning: {', '.join(names[:_MOST_NAMED])}{more}: {warning}", err=True)
