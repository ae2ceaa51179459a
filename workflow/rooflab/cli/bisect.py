"""`rooflab bisect`."""

import sys

import click

from rooflab.cli.diff import threshold_option
from rooflab.core.errors import RooflabError
from rooflab.core.workspace import Workspace


@click.command()
@click.argument("good")
@click.argument("bad")
@click.argument("name")
@threshold_option
@click.option(
    "--explain/--no-explain",
    default=True,
    help="Count the operations of the commit and of its parent, to explain the slowdown. This is "
    "on by default.",
)
def bisect(good: str, bad: str, name: str, threshold: float | None, explain: bool) -> None:
    """Find the commit that slowed an experiment.

    GOOD is a git revision at which the experiment NAME is fast, and BAD is a later one at which it
    is slow. The last line of the output starts with the commit's full hash.

    The exit status is 1 if BAD is not slower than GOOD or no single commit can be identified, and 2
    on bad input.
    """
    from rooflab.pipeline import regressions
    from rooflab.pipeline.lock import exclusive
    from rooflab.report.changes import print_finding, print_step
    from rooflab.spec.config import load_config

    config = load_config(workspace := Workspace())
    with exclusive(workspace):
        found = regressions.bisect(
            workspace, config, name, (good, bad), threshold, explain, print_step
        )
    if why := found.ends.obstacle:
        raise RooflabError(f"experiment '{name}': {why}")
    print_finding(found)
    sys.exit(found.culprit is None)
