"""`rooflab add`."""

import shlex

import click

from rooflab.core.errors import PointFailure, RooflabError
from rooflab.core.workspace import Workspace


@click.command()
@click.argument("file")
@click.argument("function")
@click.option("--name", help="The name of the experiment. Default: the function's name.")
@click.option("--flags", default="", help="The compiler flags that FILE needs, such as '-DN=100'.")
def add(file: str, function: str, name: str | None, flags: str) -> None:
    """Write an experiment for a C, C++, Fortran or Python function.

    No file is overwritten, and each guess is marked by a comment. A Python function is called on
    small arrays to see what it does. For Python, FILE may also be the name of an installed module.
    """
    from rooflab.drafting.draft import BLANK
    from rooflab.drafting.experiment import add_experiment

    try:
        added = add_experiment(Workspace(), file, function, name, flags)
    except PointFailure as failure:
        raise RooflabError(failure.message) from None
    lines = added.path.read_text().splitlines()
    click.echo(f"created  {added.path}\n")
    click.echo("".join(f"    {line}\n" for line in lines if not line.lstrip().startswith("#")))
    if not added.is_listed:
        click.echo(f"Add '{added.name}' to the list 'experiments' in config/config.yaml.")
    for number, line in enumerate(lines, start=1):
        if BLANK in line:
            click.echo(f"Fill in {added.path}:{number}: {line.rpartition('FILL IN: ')[2].strip()}")
    if added.fault:
        click.echo(f"The experiment does not build yet: {added.fault}\n")
    target = shlex.quote(f"results/{added.name}/report.html")
    click.echo(f"Check the guesses in the file. Then run: snakemake --cores 8 {target}")
