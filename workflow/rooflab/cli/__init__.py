"""The `rooflab` command. Each command imports what it needs only when it runs."""

import atexit
import gc
import os
import sys
from pathlib import Path

import click

from rooflab.backends.environment import THREAD_COUNTS
from rooflab.cli import steps
from rooflab.cli.add import add
from rooflab.cli.bisect import bisect
from rooflab.cli.compare import compare
from rooflab.cli.diff import diff
from rooflab.cli.doctor import doctor
from rooflab.cli.init import init
from rooflab.cli.job import start_logging
from rooflab.cli.model import model
from rooflab.cli.portability import portability
from rooflab.cli.prune import prune
from rooflab.cli.run import run
from rooflab.core.errors import RooflabError, describe
from rooflab.core.forking import die_with
from rooflab.core.workspace import Workspace

_COMMANDS = [run, init, add, doctor, diff, bisect, compare, portability, model, prune]


class _Commands(click.Group):
    """Lists the commands that people type apart from the steps that Snakemake runs."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections = {"Commands": _COMMANDS, "Steps, which Snakemake runs for you": steps.COMMANDS}
        for title, commands in sections.items():
            shown = [command for command in commands if not command.hidden]
            with formatter.section(title):
                formatter.write_dl([(str(c.name), c.get_short_help_str(100)) for c in shown])


@click.group(
    cls=_Commands,
    commands=[*_COMMANDS, *steps.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="rooflab")
@click.option(
    "--log", type=click.Path(path_type=Path), help="Also write the messages to this file."
)
@click.option("--parent", type=int, hidden=True)
@click.option("--directory", type=click.Path(path_type=Path), hidden=True)
def rooflab(log: Path | None, parent: int | None, directory: Path | None) -> None:
    """Build, check and time code, and report its performance on a roofline.

    To profile a program, use 'rooflab run -- PROGRAM'. To measure a function, make a workspace with
    'rooflab init DIR', and run 'snakemake --cores 8' in it.
    """
    if parent:
        die_with(parent)
    # `rooflab run` gives the caller's own values to the program.
    own = {name: os.environ[name] for name in THREAD_COUNTS if name in os.environ}
    click.get_current_context().obj = own
    # Idle BLAS threads of our own would spin beside a timed kernel, and vary a reference's sums.
    os.environ.update(dict.fromkeys(THREAD_COUNTS, "1"))
    start_logging(log, Workspace(directory or Path()).progress(parent) if parent else None)
    if directory:
        os.chdir(directory)


def main() -> None:
    gc.set_threshold(100_000)  # A large run makes millions of objects, and hardly any cycles.
    atexit.register(gc.freeze)  # Otherwise Python searches them all for cycles before it exits.
    try:
        rooflab(prog_name="rooflab")
    except (RooflabError, OSError) as error:
        start_logging(None).error("%s", describe(error))
        sys.exit(2)
