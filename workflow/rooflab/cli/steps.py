"""One command for each step of the pipeline. They run in the workspace, and need no Snakemake."""

import gc
import re
from pathlib import Path

import click

from rooflab.core.errors import Location
from rooflab.core.names import require_experiment_name
from rooflab.core.workspace import Workspace


def _require_workspace() -> Workspace:
    """Tables and pages can be made again from results/ alone."""
    workspace = Workspace()
    if not (Path("config").is_dir() or workspace.store.is_dir() or workspace.work.is_dir()):
        raise workspace.not_a_workspace()
    return workspace


def _experiment(_context: click.Context, _parameter: click.Parameter, name: str) -> str:
    """An experiment that has results, or that was given as a dict, needs no file."""
    workspace = _require_workspace()
    folders = (*workspace.store.glob("experiments/*"), *workspace.work.glob("experiments/*"))
    if name not in (folder.name for folder in folders):
        workspace.find("experiment", name, Location(""))
    require_experiment_name(name, Location("NAME"))
    return name


def _workspace(name: str, shard: str) -> Workspace:
    if shard == "all":
        return Workspace()
    if not re.fullmatch("[1-9][0-9]{0,8}", shard):
        raise click.BadParameter("give 'all', or a whole number from 1 up.", param_hint="--shard")
    return Workspace(shard=(name, int(shard)))


_name = click.argument("name", callback=_experiment)
# The rules pass these. A frozen step takes the request that Snakemake's main process wrote.
_frozen = click.option("--frozen", is_flag=True, hidden=True)
_shard = click.option("--shard", default="all", hidden=True)
_writers = click.option(
    "--jobs",
    type=click.IntRange(1),
    help="The most processes to use. Default: two for a very large run, and otherwise one.",
)


@click.command()
@click.option(
    "--fresh", is_flag=True, help="Measure again, even if this machine has been measured before."
)
@_frozen
def probe(fresh: bool, frozen: bool) -> None:
    """Measure this machine's peak FLOP rates and bandwidths."""
    from rooflab.pipeline import probing

    probing.probe(Workspace(), fresh, frozen)


@click.command()
@_name
@_frozen
@_shard
def plan(name: str, frozen: bool, shard: str) -> None:
    """Validate an experiment, and list its points for this machine."""
    from rooflab.pipeline import steps

    steps.plan(_workspace(name, shard), name, frozen)


@click.command()
@_name
@_shard
@click.option(
    "--jobs",
    type=click.IntRange(1),
    help="How many builds run at the same time. Default: one for each CPU.",
)
def build(name: str, shard: str, jobs: int | None) -> None:
    """Build every variant of a planned experiment."""
    from rooflab.machine.detect import detect
    from rooflab.pipeline import steps

    steps.build(_workspace(name, shard), name, jobs or len(detect().cpus))


@click.command()
@_name
@_shard
def check(name: str, shard: str) -> None:
    """Check every point against its fp64 reference."""
    from rooflab.pipeline import steps

    steps.check(_workspace(name, shard), name)


@click.command()
@_name
@_shard
def measure(name: str, shard: str) -> None:
    """Time the points that passed the check.

    Run nothing else on the machine meanwhile.
    """
    from rooflab.pipeline import steps

    steps.measure(_workspace(name, shard), name)


@click.command()
@_name
@_shard
def count(name: str, shard: str) -> None:
    """Count and profile the timed points.

    The experiment's keys 'count' and 'profile' choose the points.
    """
    from rooflab.pipeline import steps

    steps.count(_workspace(name, shard), name)


@click.command("import")
@_name
@_frozen
def import_files(name: str, frozen: bool) -> None:
    """Read the files that an experiment imports.

    This replaces the steps from plan to measure.
    """
    from rooflab.pipeline import steps

    steps.import_files(Workspace(), name, frozen)


@click.command(hidden=True)
@_name
def gather(name: str) -> None:
    """Join the shards that ran on a cluster into one run."""
    from rooflab.engine.plan import Request
    from rooflab.pipeline import cluster
    from rooflab.pipeline.handover import handed_over

    cluster.gather(Workspace(), handed_over(Workspace(), name, "request", Request))


@click.command("all-steps", hidden=True)
@_name
@click.option("--fresh", is_flag=True)
@click.option("--page/--no-page", default=True)
def all_steps(name: str, fresh: bool, page: bool) -> None:
    """Run the request that `Lab.run` has written."""
    from rooflab.pipeline import steps

    steps.run_all(Workspace(), name, fresh, page)


@click.command()
@_name
@_writers
def aggregate(name: str, jobs: int | None) -> None:
    """Write an experiment's CSV tables from its stored run."""
    from rooflab.pipeline import reporting

    gc.disable()  # A large run makes millions of objects here, and they all live until the end.
    reporting.aggregate(Workspace(), name, jobs)


@click.command()
@_name
@_writers
def draw(name: str, jobs: int | None) -> None:
    """Draw the roofline and the other figures."""
    from rooflab.pipeline import reporting

    gc.disable()
    reporting.draw(Workspace(), name, jobs)


@click.command()
@_name
def report(name: str) -> None:
    """Write an experiment's HTML report."""
    from rooflab.pipeline import reporting

    gc.disable()
    reporting.report(Workspace(), name)


@click.command()
def index() -> None:
    """Write the page that lists every experiment."""
    from rooflab.pipeline import reporting

    reporting.index(_require_workspace())


COMMANDS = [probe, plan, build, check, measure, count, import_files, gather, all_steps]
COMMANDS += [aggregate, draw, report, index]
