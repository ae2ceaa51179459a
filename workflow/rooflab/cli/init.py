"""`rooflab init`."""

import shlex
import shutil
from pathlib import Path

import click

from rooflab.workspace import PACKAGE

_STARTER = PACKAGE / "starter"


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Make a workspace with one small experiment to edit. Overwrites nothing."""
    for source in sorted(path for path in _STARTER.rglob("*") if path.is_file()):
        if "__pycache__" in source.parts:
            continue
        target = folder / str(source.relative_to(_STARTER)).replace("gitignore", ".gitignore")
        if target.exists() or target.is_symlink():
            click.echo(f"kept     {target}")
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
        click.echo(f"created  {target}")
    click.echo(f"Next: cd {shlex.quote(str(folder))} && snakemake --cores 8")
