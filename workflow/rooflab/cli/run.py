"""`rooflab run`."""

import signal
import sys
from pathlib import Path

import click

_MOST_WORKERS = 100_000


def _counts(_context: click.Context, _option: click.Parameter, text: str | None) -> tuple[int, ...]:
    words = text.replace(",", " ").split() if text is not None else []
    if text is not None and not (
        words and all(word.isdecimal() and 0 < int(word[:9]) <= _MOST_WORKERS for word in words)
    ):
        raise click.BadParameter("give whole numbers from 1 up, such as 1,2,4.")
    return tuple(sorted(set(map(int, words))))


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
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
@click.pass_obj
def run(
    thread_counts: dict[str, str],
    out: Path,
    hardware: str | None,
    threads: tuple[int, ...],
    ranks: tuple[int, ...],
    repetitions: int | None,
    command: tuple[str, ...],
) -> None:
    """Profile a program, and put its hot loops on a roofline.

    \b
      rooflab run -- ./solver --size 200
      rooflab run --threads 1,2 --ranks 1,2 -- mpirun -n {ranks} ./solver

    The program is run several times. The exit status is 1 if it fails, and 2 on bad input.
    """
    from rooflab.pipeline.program_run import Options, ProgramFailed, run_program
    from rooflab.pipeline.typed_command import TypedCommand
    from rooflab.report.program_terminal import print_failure, print_program

    # The program's files must be put back, whichever way we are asked to stop.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, _frame: sys.exit(128 + received))
    typed = TypedCommand(command, threads, ranks, thread_counts)
    try:
        results = run_program(Options(typed, out, hardware, repetitions))
    except ProgramFailed as failure:
        print_failure(str(failure))
        sys.exit(1)
    print_program(results, out)
    sys.exit(any(not row.measured for row in results.rows))
