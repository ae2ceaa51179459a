"""The first run of `rooflab run`. It shows that the program works, and what it reads and uses."""

import logging
import os
import select
import stat
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rooflab.backends.census import Census
from rooflab.backends.process import NO_LIMITS, Finished, ProcessSupervisor
from rooflab.core.errors import RooflabError
from rooflab.core.progress import Progress

SILENT_SECONDS = 5.0
"""If the program and the pipe that it may wait for are both idle for this long, the input ends."""
_CHUNK = 1 << 16
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FirstRun:
    finished: Finished
    threads: int
    ranks: int
    input: Path | None
    """A file with the standard input that it was given."""
    may_have_waited: bool
    """Whether its time may include waiting for a pipe."""


def run_first(
    supervisor: ProcessSupervisor, words: Sequence[str], env: Mapping[str, str], folder: Path
) -> FirstRun:
    """Its output goes to `output.txt` in `folder`, and any copy of its input to `input.txt`."""
    census, done = Census(supervisor.pid), threading.Event()
    (log := folder / "output.txt").write_bytes(b"")
    file, is_pipe = _own_input(copy := folder / "input.txt")
    relay = _Relay(copy, census, done) if is_pipe else None
    threads = [threading.Thread(target=_observe, args=(census, done)), *([relay] if relay else [])]
    supervisor = supervisor.reading(relay.path if relay else str(file or os.devnull))
    for thread in threads:
        thread.start()
    try:
        finished = supervisor.run(words, NO_LIMITS, env, str(Path.cwd()), log=str(log))
    finally:
        done.set()
        for thread in threads:
            thread.join()
    if relay:
        file = relay.recorded()
    return FirstRun(
        finished=finished,
        threads=census.threads((finished.user + finished.system) / finished.wall),
        ranks=census.ranks,
        input=file,
        may_have_waited=bool(relay and (file or relay.was_cut)),
    )


def _observe(census: Census, done: threading.Event) -> None:
    """Watches the program's threads.

    It looks less often as the run goes on, to use little CPU time.
    """
    start, progress = time.monotonic(), Progress("The first run")
    while not done.wait(min(0.25, 0.005 + (time.monotonic() - start) / 20)):
        census.look()
        progress.update(f"{time.monotonic() - start:.0f} s so far")


def _own_input(copy: Path) -> tuple[Path | None, bool]:
    """Returns our standard input as a file that can be read again, and whether it is a pipe."""
    if sys.stdin is None or os.isatty(0) or os.path.samestat(os.fstat(0), Path(os.devnull).stat()):
        return None, False
    if not stat.S_ISREG((found := os.fstat(0)).st_mode):
        return None, True
    offset, path = os.lseek(0, 0, os.SEEK_CUR), Path("/proc/self/fd/0").resolve()
    if offset == 0 and path.is_file() and os.path.samestat(found, path.stat()):
        return path, False
    with copy.open("wb") as file:
        while chunk := os.pread(0, _CHUNK, offset + file.tell()):
            file.write(chunk)
    return copy, False


class _Relay(threading.Thread):
    """Passes our standard input on to the program as it comes, and keeps a copy.

    Reading it all beforehand would never end for an idle or an endless pipe.
    """

    def __init__(self, copy: Path, census: Census, done: threading.Event) -> None:
        super().__init__()
        self._copy, self._census, self._done = copy, census, done
        self._reading, self._writing = os.pipe()
        os.set_blocking(self._writing, False)
        self.path = f"/proc/{os.getpid()}/fd/{self._reading}"
        self.was_cut = False
        self._error: OSError | None = None

    def run(self) -> None:
        try:
            self._pass_on()
        except OSError as error:
            self._error = error
        finally:
            os.close(self._writing)

    def recorded(self) -> Path | None:
        os.close(self._reading)
        if self._error:
            raise self._error
        if self.was_cut and select.select([0], [], [], 0)[0] and os.read(0, 1):
            raise RooflabError(
                "the standard input was idle for a while, so rooflab ended it, but more input "
                "came later. Save the input in a file, and pass that with '<'."
            )
        return self._copy if self._copy.stat().st_size else None

    def _pass_on(self) -> None:
        pending, heard = b"", time.monotonic()
        with self._copy.open("wb") as copy:
            while not self._done.is_set():
                if pending:
                    if select.select([], [self._writing], [], 0.05)[1]:
                        pending = pending[os.write(self._writing, pending) :]
                    heard = time.monotonic()
                elif select.select([0], [], [], 0.05)[0]:
                    if not (pending := os.read(0, _CHUNK)):
                        return
                    copy.write(pending)
                elif time.monotonic() - max(heard, self._census.last_busy) > SILENT_SECONDS:
                    _log.info(
                        "The program and its standard input have been idle for %g s, so the "
                        "input ends here. If more was to come, save it in a file first.",
                        SILENT_SECONDS,
                    )
                    self.was_cut = True
                    return
