"""`rooflab diff`."""

import sys
from pathlib import Path

import click

from rooflab.core.errors import Location, RooflabError
from rooflab.core.names import WORKTREE
from rooflab.core.workspace import Workspace


def _share(_context: object, _option: object, text: str | None) -> float | None:
    from rooflab.spec.expression import Expression
    from rooflab.spec.policy import threshold_of

    if text is None:
        return None
    return threshold_of(Expression(text.strip(), Location("--threshold")), {})


threshold_option = click.option(
    "--threshold",
    metavar="SHARE",
    callback=_share,
    help="The smallest change that is called faster or slower, such as 0.5%. Default: the "
    "experiment's threshold, or 2%.",
)


@click.command()
@click.argument("revision", metavar="REV")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option(
    "--to",
    metavar="REV",
    default=WORKTREE,
    help="The revision to compare with REV. Default: the working tree.",
)
@threshold_option
@click.option(
    "--markdown",
    "file",
    type=click.Path(path_type=Path, dir_okay=False, writable=True, readable=False),
    help="Write a summary for a pull request to this file.",
)
@click.option(
    "--explain",
    metavar="N",
    type=click.IntRange(0),
    default=5,
    help="To explain the changes, count the operations of the N points of each experiment that "
    "changed most. Default: 5.",
)
def diff(
    revision: str,
    names: tuple[str, ...],
    to: str,
    threshold: float | None,
    file: Path | None,
    explain: int,
) -> None:
    """Time a git revision and the working tree side by side.

    The command compares the named experiments, or else all that the config lists.

    The exit status is 1 if a point is slower, no longer builds or is no longer correct, and 2 on
    bad input.
    """
    from rooflab.analysis.changes import FAILING
    from rooflab.pipeline import regressions
    from rooflab.pipeline.lock import exclusive
    from rooflab.report.changes import markdown, print_diffs
    from rooflab.spec.config import load_config

    if ".." in revision and ":" not in revision:
        raise RooflabError(f"'{revision}' is a range. Write 'rooflab diff OLD --to NEW'.")
    if file and not file.parent.is_dir():
        raise RooflabError(f"--markdown: there is no folder '{file.parent}'.")
    config = load_config(workspace := Workspace())
    with exclusive(workspace):
        diffs, left_out = regressions.diff(
            workspace, config, names, (revision, to), threshold, explain
        )
    obstacles = {each.experiment: why for each in diffs if (why := each.obstacle)}
    notes = [f"experiment '{name}': {why}" for name, why in obstacles.items()]
    # An experiment that the user did not name may have no code in the repository. But it is always
    # an error if a revision used files of the working tree.
    usable = [each for each in diffs if each.experiment not in obstacles]
    if not usable or (obstacles and names) or any(each.leak for each in diffs):
        raise RooflabError("\n".join(notes))
    print_diffs(usable, left_out + notes)
    if file:
        file.write_text(markdown(usable, left_out + notes), "utf-8", "replace")
    if any(each.of_kind(*FAILING) for each in usable):
        sys.exit(1)
    if not any(change.new.timing for each in usable for change in each.changes):
        raise RooflabError("no point runs at either revision. See the messages above.")
