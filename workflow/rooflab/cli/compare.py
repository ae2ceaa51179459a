"""`rooflab compare`."""

import sys
from pathlib import Path

import click

from rooflab.core.errors import RooflabError


@click.command()
@click.argument("old", type=click.Path(path_type=Path))
@click.argument("new", type=click.Path(path_type=Path))
@click.option(
    "--drift",
    type=click.FloatRange(0, 10),
    help="The share by which the machine may differ between the runs. Default: 0.1.",
)
def compare(old: Path, new: Path, drift: float | None) -> None:
    """Compare two results/NAME folders.

    Exits with 1 on a real slowdown or a point that stopped being right, and 2 on bad input.
    Separate runs show only large changes. For small ones, use `rooflab diff`.
    """
    from rooflab.analysis.finished_folder import read_folder
    from rooflab.analysis.folder_comparison import compare_runs
    from rooflab.engine.comparison import DRIFT
    from rooflab.report.terminal import print_changes

    drift = DRIFT if drift is None else drift
    found = compare_runs(read_folder(old), read_folder(new), drift)
    if found.points.empty:
        raise RooflabError(
            f"{old} and {new} have no point in common. Name two runs of one experiment."
        )
    print_changes(found, drift)
    sys.exit(bool((found.points.slowed | found.points.broke).any()))
