"""`rooflab model`."""

import os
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
@click.option(
    "--at",
    multiple=True,
    metavar="p=256,n=640",
    help="A point to predict. You can give this option several times.",
)
@click.option(
    "--metric",
    multiple=True,
    help="Model only this metric. You can give this option several times.",
)
@click.option(
    "--export",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Also write the measurements to this new file, in Extra-P's text format.",
)
def model(file: Path, at: tuple[str, ...], metric: tuple[str, ...], export: Path | None) -> None:
    """Fit performance models to a file of measurements.

    FILE is an Extra-P file, any file that rooflab can import, or a results folder. The model's
    parameters are those of --at, or else all that vary.

    The output is CSV with 90% intervals, and the most expensive region comes first. The last two
    columns show how well the smaller points of each region predicted its largest point.

    The exit status is 2 if no region could be modelled.
    """
    from rooflab.analysis.models import model_all
    from rooflab.importers.measurement_file import read_measurements
    from rooflab.report.tables.folder import csv_text
    from rooflab.report.tables.models import extrap_text, formulas

    points = [_point(text) for text in at]
    if any(point.keys() != points[0].keys() for point in points):
        raise RooflabError("every --at must name the same parameters.")
    file = file / "samples.csv" if (file / "samples.csv").is_file() else file
    if file.is_dir():
        raise RooflabError(
            f"{file} is a folder without a samples.csv. Name a file of measurements, or the "
            "results of one experiment, such as results/matmul."
        )
    if export and os.path.lexists(export):
        raise RooflabError(f"--export: {export} exists already. Name a new file.")
    found = read_measurements(file, list(points[0]) if points else [])
    for name in metric:
        if name not in (known := {series.metric for series in found.series}):
            raise Location(str(file)).error(
                f"the file has no metric '{name}'. {suggestion(name, known)}"
            )
    if metric:
        found = replace(found, series=tuple(s for s in found.series if s.metric in metric))
    if export:
        if (text := extrap_text(found)) is None:
            raise RooflabError(
                "--export: Extra-P's text format needs points that all regions share, and there "
                "is none. Choose fewer metrics with --metric, or leave out --export."
            )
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
                f"--at {shorten(text)}: give each parameter once and with a value, as in "
                "p=256,n=640."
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
