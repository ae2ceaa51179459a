"""`rooflab prune`."""

import click

from rooflab.core.errors import RooflabError, suggestion
from rooflab.core.units import show_bytes
from rooflab.core.workspace import Workspace


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option(
    "--keep",
    type=click.IntRange(1),
    default=10,
    show_default=True,
    help="How many of each experiment's latest runs to keep.",
)
@click.option("--yes", is_flag=True, help="Delete without asking.")
def prune(names: tuple[str, ...], keep: int, yes: bool) -> None:
    """Delete old runs, and the measurements that only they use.

    The command shows what it would delete, and asks first. Without NAME, it prunes every
    experiment.
    """
    from rooflab.pipeline.history import write_history
    from rooflab.pipeline.lock import exclusive
    from rooflab.store.pruning import old_runs, unused_records
    from rooflab.store.store import Store

    workspace = Workspace()
    store = Store(workspace.store)
    if not (known := store.experiments()):
        raise RooflabError(
            "there is no results/store here. Run this in a workspace that has results."
        )
    for name in names:
        if name not in known:
            raise RooflabError(f"the store has no run of '{name}'. {suggestion(name, known)}")
    with exclusive(workspace):
        to_delete = {}
        for name in names or known:
            runs, records = old_runs(store, name, keep), unused_records(store, name, keep)
            if files := [*runs.values(), *records]:
                to_delete[name] = files
                which = f" (numbers {min(runs)} to {max(runs)})" if runs else ""
                size = show_bytes(sum(file.stat().st_size for file in files))
                click.echo(
                    f"{name}: would delete {len(runs)} of its runs{which} and {len(records)} "
                    f"records that no later run uses, {size} in all."
                )
        if not to_delete:
            click.echo("There is nothing to delete.")
            return
        if not yes:
            click.confirm("This cannot be undone. Delete them?", abort=True)
        for name, files in to_delete.items():
            for file in files:
                file.unlink()
            write_history(workspace, name)
        click.echo("Deleted.")
