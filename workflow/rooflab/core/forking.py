"""Python processes of our own that must not outlive their parent."""

import ctypes
import os
import signal
import sys
from collections.abc import Callable, Sequence

from rooflab.core.errors import RooflabError

Task = Callable[[], None]

_PR_SET_PDEATHSIG = 1
_inherited: list[Task] = []


def die_with(parent: int) -> None:
    """A killed parent leaves its children running, and they would disturb the next run's timing."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        sys.exit(1)


def run_tasks(tasks: Sequence[Task], processes: int) -> None:
    """Runs independent tasks. The processes are forked, so a task's data is never pickled."""
    if processes == 1:
        for task in tasks:
            task()
        return
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import get_context

    try:
        with ProcessPoolExecutor(
            processes, get_context("fork"), _inherit, (os.getpid(), tasks)
        ) as pool:
            list(pool.map(_run, range(len(tasks))))
    except BrokenProcessPool:
        raise RooflabError("a worker process was killed, perhaps for lack of memory.") from None


def _inherit(parent: int, tasks: Sequence[Task]) -> None:
    die_with(parent)
    _inherited.extend(tasks)


def _run(number: int) -> None:
    _inherited[number]()
