"""`rooflab init`."""

import shlex
from pathlib import Path

import click

from rooflab.core.workspace import Workspace


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Make a workspace in the folder DIR.

    It gets one small experiment to edit, and profiles for clusters. No file is overwritten.
    """
    for path, is_new in Workspace(folder).create():
        click.echo(f"{'created' if is_new else 'kept':8} {path}")
    click.echo(f"Next: cd {shlex.quote(str(folder))} && snakemake --cores 8")
