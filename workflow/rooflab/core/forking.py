"""Python processes of our own that must not outlive their parent."""

import ctypes
import os
import signal
import sys
from collections.abc import Callable, Sequence

from rooflab.core.errors import RooflabError

Task = Callable[[], None]

_PR_SET_PDEATHSIG = 1
_LARGE_RUN = 2000
_inherited: list[Task] = []


def die_with(parent: int) -> None:
    """A killed parent leaves its children running, and they would disturb the next run's timing."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        sys.exit(1)


def useful_processes(points: int | None) -> int:
    """How many processes should write the files of a run. None means that its size is not known.

    A very large run gets a second process, and no more, since each soon copies the results.
    """
    return 2 if points is None or points >= _LARGE_RUN else 1


def run_tasks(tasks: Sequence[Task], processes: int) -> None:
    """Runs independent tasks. The processes are forked, so a task's data is never pickled."""
    if processes == 1:
        for task in tasks:
            task()
        return
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import active_children, get_context

    earlier = set(active_children())
    try:
        with ProcessPoolExecutor(
            processes, get_context("fork"), _inherit, (os.getpid(), tasks)
        ) as pool:
            list(pool.map(_run, range(len(tasks))))
    except BrokenProcessPool:
        raise RooflabError(
            "a worker process was killed, perhaps for lack of memory. Free some memory, or give "
            "this step one core, and run it again. The measurements are kept."
        ) from None
    finally:
        # If a later fork fails, the pool forgets its first workers, and Python would wait for them.
        for worker in set(active_children()) - earlier:
            worker.kill()
            worker.join()


def _inherit(parent: int, tasks: Sequence[Task]) -> None:
    die_with(parent)
    # The parent's handlers would let a worker go on to its next task, or print a traceback.
    for number in (signal.SIGINT, signal.SIGTERM):
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    _inherited.extend(tasks)


def _run(number: int) -> None:
    _inherited[number]()
