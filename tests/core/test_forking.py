import errno
import multiprocessing
import os
import signal
from functools import partial

import pytest

from rooflab.core.errors import RooflabError
from rooflab.core.forking import run_tasks


def test_tasks_run_in_other_processes_and_their_errors_come_back(tmp_path):
    def write(name):
        (tmp_path / name).write_text(str(os.getpid()))

    run_tasks([partial(write, name) for name in "abc"], 2)
    assert str(os.getpid()) not in {(tmp_path / name).read_text() for name in "abc"}
    with pytest.raises(FileNotFoundError, match="missing"):
        run_tasks([partial(write, "missing/d")], 2)
    with pytest.raises(RooflabError, match="lack of memory"):
        run_tasks([partial(os._exit, 1)], 2)
    assert not multiprocessing.active_children()


def test_an_interrupt_ends_a_worker_without_a_traceback():
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(RooflabError, match="was killed"):
            run_tasks([partial(signal.raise_signal, signal.SIGINT)], 2)
    finally:
        signal.signal(signal.SIGINT, earlier)


def test_a_failed_fork_leaves_no_worker_behind(monkeypatch):
    forks = [os.fork]

    def fork_once():
        if not forks:
            raise OSError(errno.ENOMEM, "Cannot allocate memory")
        return forks.pop()()

    monkeypatch.setattr(os, "fork", fork_once)
    with pytest.raises(OSError, match="memory"):
        run_tasks([print, print], 2)
    left = multiprocessing.active_children()
    for worker in left:
        worker.kill()
    assert not left
