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
    help="The fraction by which the machine's speed may differ between the two runs. Default: 0.1.",
)
def compare(old: Path, new: Path, drift: float | None) -> None:
    """Compare two results/NAME folders.

    Separate runs can show only large changes. For small ones, use 'rooflab diff'.

    The exit status is 1 if a point is significantly slower or no longer correct, and 2 on bad
    input.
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
