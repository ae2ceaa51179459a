"""`rooflab portability`."""

from pathlib import Path

import click

from rooflab.core.errors import RooflabError


@click.command()
@click.argument("folders", nargs=-1, required=True, metavar="[NAME=]FOLDER...")
@click.option(
    "--to",
    type=click.Path(file_okay=False, path_type=Path),
    default="portability",
    help="The folder for the page, its figure and its table. Default: portability.",
)
def portability(folders: tuple[str, ...], to: Path) -> None:
    """Compare one experiment's results from several machines.

    Each FOLDER is a results/NAME folder. A machine gets the name that was declared or detected for
    it. To give it another name, write NAME=FOLDER.
    """
    import pandas as pd

    from rooflab.analysis import portability as analysis
    from rooflab.analysis.finished_folder import read_folder
    from rooflab.core.files import write_atomically
    from rooflab.report.canvas import render
    from rooflab.report.lane_figures import draw_portability
    from rooflab.report.pages import portability_page
    from rooflab.report.tables.folder import csv_text, portability_table

    frames, sources = [], dict[str, str]()
    for given in folders:
        is_named = "=" in given and not Path(given).is_dir()
        name, folder = given.split("=", 1) if is_named else ("", given)
        frames.append(analysis.machine_points(read_folder(Path(folder), with_times=False), name))
        for machine in frames[-1].machine.unique():
            if machine in sources:
                raise RooflabError(
                    f"{sources[machine]} and {folder} both come from the machine '{machine}'. "
                    f"Give each a name of its own, as in: other={folder}"
                )
            sources[machine] = folder
    if len(machines := list(sources)) < 2:
        raise RooflabError(
            "these results all come from one machine. Add a folder from another machine."
        )
    table = analysis.portability(pd.concat(frames, ignore_index=True))
    if table.application_portability.isna().all():
        raise RooflabError(
            "no problem was timed on all of these machines. Run the same experiment on each, "
            "with sizes that do not depend on the machine's caches or cores."
        )
    figures = render(lambda drawing: draw_portability(table, machines, drawing))
    for suffix, content in figures.items():
        write_atomically(to / f"portability.{suffix}", content)
    write_atomically(to / "portability.csv", csv_text(portability_table(table)))
    write_atomically(to / "portability.html", portability_page(table, machines, figures["svg"]))
    click.echo(f"Report: {to / 'portability.html'}")
