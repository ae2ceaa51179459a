import os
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
