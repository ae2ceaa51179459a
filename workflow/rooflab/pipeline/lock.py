"""Only one run uses a workspace at a time."""

import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rooflab.core.errors import RooflabError
from rooflab.core.locks import locked
from rooflab.core.workspace import Workspace


@contextmanager
def exclusive(workspace: Workspace) -> Iterator[bool]:
    """Locks the workspace. The value says whether the last process that held the lock was killed.

    While the lock is held, its file has the name of the host.
    """
    path, here = workspace.work / "lock", platform.node()
    with ExitStack() as stack:
        try:
            is_shared = stack.enter_context(locked(path, wait=False))
        except BlockingIOError:
            raise RooflabError("another run is using this workspace. Wait for it to end.") from None
        if (holder := path.read_text()) not in ("", here) and not is_shared:
            raise RooflabError(
                f"a run on {holder} may be using this workspace, and rooflab cannot check that, "
                f"because this file system has no locks. If that run has ended, delete {path}."
            )
        path.write_text(here)
        try:
            yield bool(holder)
        finally:
            if path.exists():
                path.write_text("")
