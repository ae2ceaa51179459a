"""Call a user's `reference` or `inputs` in another process, so that a fault fails only its
points."""

import atexit
import contextlib
import mmap
import os
import select
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from rooflab.backends.dependencies import Dependencies, is_volatile
from rooflab.backends.process import signal_ending, timed_out
from rooflab.backends.runtime import Runtime
from rooflab.backends.scratch import Scratch
from rooflab.backends.tracing import Trace
from rooflab.core.errors import PointFailure, RooflabError, suggestion
from rooflab.core.units import show_bytes
from rooflab.engine import user_process
from rooflab.engine.user_process import DONE, MESSAGE_BYTES, read_value, write_value
from rooflab.spec.objects import UserFunction

_POLL_SECONDS = 0.05
_GRACE_SECONDS = 1
"""The time for starting a worker and passing it the arrays. It is added to the user's time
limit."""

_lock = threading.Lock()
_entered: list["UserCode"] = []
_servers: dict[int, "_Server"] = {}
"""The key is our process id, because a fork of this process needs a server of its own."""


def call_user(function: UserFunction, offered: Mapping[str, Any], seconds: float) -> Any:
    """Calls the function with those offered values that it names. A `UserCode` must be entered."""
    given = {
        k: v for k, v in offered.items() if function.takes_everything or k in function.asks_for
    }
    with _lock:
        return _entered[-1].call(function, given, seconds)


class UserCode:
    """Keeps one traced worker for each function. A worker keeps its imports between calls."""

    def __init__(self, runtime: Runtime, cwd: Path, memory: int) -> None:
        self._runtime, self._cwd, self._memory = runtime, str(cwd.absolute()), memory
        self._workers: dict[UserFunction, _Worker] = {}
        self._traces: dict[UserFunction, Trace] = {}
        self._dependencies: dict[UserFunction, Dependencies] = {}

    def __enter__(self) -> Self:
        _entered.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _entered.remove(self)
        while self._workers:
            self._workers.popitem()[1].end()

    def dependencies(self, function: UserFunction | None) -> Dependencies:
        """The dependencies of all its calls so far, since a call may use what an earlier one
        loaded."""
        if function is None or function not in self._traces:
            return {}
        if function not in self._dependencies:
            self._dependencies[function] = self._traces[function].dependencies()
        return self._dependencies[function]

    def call(self, function: UserFunction, given: dict[str, Any], seconds: float) -> Any:
        trace = self._traces.setdefault(function, Trace(self._runtime))
        if not (worker := self._workers.pop(function, None)):
            worker = _Worker(server := _server(self._runtime))
            trace.include(server.start)
        name = Path(function.file).name
        where = {"file": str(Path(function.file).absolute()), "name": function.name}
        with Scratch() as arguments, Scratch() as result:
            place = where | {"cwd": self._cwd, "search_path": sys.path}
            write_value(arguments.descriptor, (place, given))
            try:
                worker.call([arguments.descriptor, result.descriptor], name, seconds, self._memory)
            except BaseException:
                worker.end()
                raise
            finally:
                if trace.take(worker.server.trace):
                    self._dependencies.pop(function, None)
            self._workers[function] = worker
            returned, error = read_value(result.descriptor)
        if error:
            words, frames = error
            files = {str(Path(file).absolute()) for file in function.files}
            own = [f"{Path(file).name}:{line}" for file, line in frames if file in files]
            raise PointFailure("crashed", f"{own[-1] if own else name} raised {words}")
        return returned


class _Server:
    """It forks the workers, so that Python and NumPy start only once."""

    def __init__(self, runtime: Runtime) -> None:
        self.environment, self.trace, self.start = _environment(), Trace(runtime), Trace(runtime)
        self.control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            # -B: leave no files beside the user's. -P: our modules must not hide theirs.
            command = [sys.executable, "-B", "-P", user_process.__file__, str(theirs.fileno())]
            self._process = subprocess.Popen(
                self.trace.wrap(command),
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                cwd="/",
                start_new_session=True,
            )
        if self.control.recv(MESSAGE_BYTES) != DONE:
            raise RooflabError(
                f"{sys.executable} could not start and import NumPy, which is needed to run a "
                "reference. Check that NumPy is installed for it."
            )
        self.start.take(self.trace)
        self._loaded = self.start.dependencies() if not self.start.obstacle else {}
        atexit.register(self.close)

    def is_current(self, runtime: Runtime) -> bool:
        """Whether it can still be used.

        In a notebook, the environment or NumPy may have changed.
        """
        files = {key: state for key, state in self._loaded.items() if key.startswith("file:/")}
        is_alive = self._process.poll() is None
        return is_alive and self.environment == _environment() and runtime.surroundings.hold(files)

    def close(self) -> None:
        self.control.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)


def _server(runtime: Runtime) -> _Server:
    server = _servers.get(os.getpid())
    if server and not server.is_current(runtime):
        server.close()
        server = None
    _servers[os.getpid()] = server = server or _Server(runtime)
    return server


def _environment() -> dict[str, str]:
    return {k: v for k, v in os.environ.items() if k == "PATH" or not is_volatile(k)}


class _Worker:
    def __init__(self, server: _Server) -> None:
        self.server = server
        self._connection, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            socket.send_fds(server.control, [b"new"], [theirs.fileno()])
        self._pid = int(server.control.recv(MESSAGE_BYTES))

    def call(self, files: list[int], name: str, seconds: float, memory: int) -> None:
        deadline, waiting = time.monotonic() + seconds + _GRACE_SECONDS, select.poll()
        waiting.register(self._connection, select.POLLIN)
        with contextlib.suppress(OSError):  # If it has ended since its last call, it says so below.
            socket.send_fds(self._connection, [b"call"], files)
        while not waiting.poll(1000 * _POLL_SECONDS):
            if time.monotonic() > deadline:
                raise timed_out(seconds, name)
            if self._held_bytes() > memory:
                why = (
                    f"used over {show_bytes(memory)} of memory. Make it use less, or raise "
                    "measure.memory."
                )
                raise PointFailure("crashed", f"{name} {why}")
        answer = b""
        with contextlib.suppress(ConnectionResetError):
            answer = self._connection.recv(MESSAGE_BYTES)
        if answer != DONE:
            code = int(answer or -9)
            how = signal_ending(-code) if code < 0 else f"exited with status {code}."
            raise PointFailure("crashed", f"{name} {how}")

    def end(self) -> None:
        with contextlib.suppress(OSError), self._connection:
            self.server.control.send(b"%d" % self._pid)
            self._connection.settimeout(5)
            while self._connection.recv(MESSAGE_BYTES):  # It is closed once the worker is gone.
                continue

    def _held_bytes(self) -> int:
        """The worker's memory, without the arrays that it shares with this process."""
        try:
            _, resident, shared, *_ = Path(f"/proc/{self._pid}/statm").read_text().split()
        except OSError:
            return 0
        return (int(resident) - int(shared)) * mmap.PAGESIZE


def as_numbers(function: UserFunction, name: str, value: Any) -> np.ndarray[Any, Any]:
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.asarray(None)
    if not np.can_cast(array.dtype, np.clongdouble):
        found = repr(value) if isinstance(value, str | None) else f"an array of {array.dtype}"
        raise misuse(function, f"gave '{name}' as {found}. Return numbers.")
    return array


def misuse(function: UserFunction, what: str) -> PointFailure:
    return PointFailure("crashed", f"{function.name}() in {Path(function.file).name} {what}")


def require_keys(function: UserFunction, returned: Any, needed: list[str]) -> None:
    if not isinstance(returned, Mapping):
        raise misuse(function, f"must return a dict with the keys {needed}.")
    for name in needed:
        if name not in returned:
            raise misuse(function, f"returned no '{name}'. {suggestion(name, map(str, returned))}")
