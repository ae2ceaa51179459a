"""`rooflab run`."""

import shlex
import shutil
import signal
import sys
from pathlib import Path

import click

from rooflab.core.errors import MOST_EXIT_STATUS, RooflabError

_MOST_WORKERS = 100_000


def _counts(_context: click.Context, _option: click.Parameter, text: str | None) -> tuple[int, ...]:
    words = text.replace(",", " ").split() if text is not None else []
    if text is not None and not (
        words and all(word.isdecimal() and 0 < int(word[:9]) <= _MOST_WORKERS for word in words)
    ):
        raise click.BadParameter("give whole numbers from 1 up, such as 1,2,4.")
    return tuple(sorted(set(map(int, words))))


def _require_program(name: str) -> None:
    """`rooflab run` is easily mistaken for the command that runs an experiment or a source file."""
    from rooflab.spec.kernel import SUFFIXES

    if shutil.which(name):
        return
    path = Path(name)
    if Path("config", "experiments", f"{path.stem}.yaml").is_file() and (
        path.suffix == ".yaml" or not (path.exists() or "/" in name)
    ):
        target = shlex.quote(f"results/{path.stem}/report.html")
        raise RooflabError(
            f"'{path.stem}' is an experiment, and 'rooflab run' profiles a program. "
            f"To run the experiment, use: snakemake --cores 8 {target}"
        )
    if path.suffix and path.suffix in SUFFIXES and path.is_file():
        remedy = "Compile it, and give the program."
        if path.suffix == ".py":
            remedy = f"Name its interpreter, as in: rooflab run -- python {shlex.quote(name)}."
        raise RooflabError(
            f"'{name}' is a source file, and not a program. {remedy} "
            "To measure one of its functions, use 'rooflab add'."
        )


@click.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="rooflab-results",
    help="The folder for the results. Default: rooflab-results.",
)
@click.option(
    "--hardware", metavar="NAME", help="Use the roof of this declared machine, and skip the probe."
)
@click.option(
    "--threads", metavar="1,2", callback=_counts, help="Run with each of these thread counts."
)
@click.option(
    "--ranks",
    metavar="1,2",
    callback=_counts,
    help="Put each of these numbers in place of {ranks} in the command.",
)
@click.option(
    "--repetitions",
    type=click.IntRange(1, 1000),
    help="The number of timed runs. Default: from 10 for a short program to 2 for a long one.",
)
@click.option(
    "--exit-status",
    type=click.IntRange(0, MOST_EXIT_STATUS),
    default=0,
    metavar="N",
    help="An exit status of the program that counts as success, as 0 does.",
)
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
@click.pass_obj
def run(
    thread_counts: dict[str, str],
    out: Path,
    hardware: str | None,
    threads: tuple[int, ...],
    ranks: tuple[int, ...],
    repetitions: int | None,
    exit_status: int,
    command: tuple[str, ...],
) -> None:
    """Profile a program, and put its hot loops on a roofline.

    \b
      rooflab run -- ./solver --size 200
      rooflab run --threads 1,2 --ranks 1,2 -- mpirun -n {ranks} ./solver

    The program is run several times. The exit status is 1 if it fails, and 2 on bad input.
    """
    from rooflab.analysis.front_ends import RUN, reworded
    from rooflab.pipeline.program_run import Options, ProgramFailed, run_program
    from rooflab.pipeline.typed_command import TypedCommand
    from rooflab.report.program_terminal import print_failure, print_program

    _require_program(command[0])
    # The program's files must be put back, whichever way we are asked to stop.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, _frame: sys.exit(128 + received))
    typed = TypedCommand(command, threads, ranks, thread_counts, exit_status)
    try:
        results = run_program(Options(typed, out, hardware, repetitions))
    except ProgramFailed as failure:
        print_failure(str(failure))
        sys.exit(1)
    except RooflabError as error:
        raise RooflabError(reworded(str(error), RUN)) from None
    print_program(results, out)
    sys.exit(any(not row.measured for row in results.rows))
