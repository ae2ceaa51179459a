"""Locks between processes. A lock ends with its process, however that ends."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from rooflab.core.digest import digest

_UNSUPPORTED = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
_LOCAL_FOLDER = Path("/tmp")
"""This is not $TMPDIR, which may differ between two processes that must exclude each other."""


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[bool]:
    """Hold the lock that `path` stands for. Without `wait`, raise `BlockingIOError` if it is taken.

    Many Lustre and NFS mounts refuse `flock`. A file on the local disk is then locked instead,
    which holds for this host only. The value says whether the lock is on `path` itself.
    """
    mode = fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB
    path.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            fcntl.flock(stack.enter_context(path.open("a")), mode)
            is_shared = True
        except OSError as error:
            if error.errno not in _UNSUPPORTED:
                raise
            local = _LOCAL_FOLDER / f"rooflab-{os.getuid()}-{digest(str(path.resolve()))}.lock"
            fcntl.flock(stack.enter_context(local.open("a")), mode)
            is_shared = False
        yield is_shared
