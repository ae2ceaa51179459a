"""The processes in which a user's `reference` and `inputs` run, and how values reach them.

Run as a script, this is a server that has imported NumPy and forks a worker for each function. It
imports nothing of rooflab, so that it starts quickly and so that all it opens is the user's.
"""

import contextlib
import io
import mmap
import os
import pickle
import select
import signal
import socket
import sys
import traceback
import types
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

MESSAGE_BYTES = 64
DONE = b"done"
_ALIGNMENT = 64
_CHUNK = 2**18
_MAPPED_BYTES = 2**20


class Converted(NamedTuple):
    """An array that arrives in the other process as `dtype`.

    Converting it piece by piece saves a copy of the whole.
    """

    array: NDArray[Any]
    dtype: DTypeLike


class _Pickler(pickle.Pickler):
    """Writes the data of each array to `file`, and pickles only its position there."""

    file: BinaryIO

    def persistent_id(self, item: Any) -> object:
        if type(item) is np.ndarray and not item.dtype.hasobject:
            item = Converted(item, item.dtype)
        if type(item) is not Converted:
            return None
        self.file.write(bytes(-self.file.tell() % _ALIGNMENT))
        order: Any = "F" if np.isfortran(item.array) else "C"
        start, flat = self.file.tell(), item.array.ravel(order)
        for first in range(0, flat.size, _CHUNK):
            chunk = flat[first : first + _CHUNK].astype(item.dtype, copy=False)
            self.file.write(chunk.view(np.uint8).data)
        return item.array.shape, np.dtype(item.dtype), start, order


class _Unpickler(pickle.Unpickler):
    memory: mmap.mmap | bytearray

    def persistent_load(self, place: Any) -> object:
        shape, dtype, start, order = place
        return np.ndarray(shape, dtype, self.memory, start, order=order)


def write_value(descriptor: int, value: object) -> None:
    """Writes the data of each array, then a pickle of the rest, and then that pickle's position."""
    pickler = _Pickler(rest := io.BytesIO())
    with open(descriptor, "wb", closefd=False) as pickler.file:
        pickler.dump(value)
        pickler.file.write(rest.getvalue() + pickler.file.tell().to_bytes(8))


def read_value(descriptor: int) -> Any:
    """Large arrays are views of the file, and may be written to."""
    size = os.fstat(descriptor).st_size
    is_large = size >= _MAPPED_BYTES
    memory = mmap.mmap(descriptor, size) if is_large else bytearray(os.pread(descriptor, size, 0))
    unpickler = _Unpickler(io.BytesIO(memory[int.from_bytes(memory[-8:]) : -8]))
    unpickler.memory = memory
    return unpickler.load()


def _serve(control: socket.socket) -> None:
    """Each request either brings a connection for a new worker, or names a worker to end."""
    workers: dict[int, socket.socket] = {}
    deaths, bell = socket.socketpair()
    bell.setblocking(False)
    signal.set_wakeup_fd(bell.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    control.send(DONE)
    try:
        while True:
            if deaths in select.select([control, deaths], [], [])[0]:
                deaths.recv(MESSAGE_BYTES)
                _report_deaths(workers)
                continue
            message, descriptors, _, _ = socket.recv_fds(control, MESSAGE_BYTES, 1)
            if not message:
                return
            if not descriptors:
                if int(message) in workers:
                    _end(int(message))
                continue
            connection = socket.socket(fileno=descriptors[0])
            if not (pid := os.fork()):
                try:
                    signal.set_wakeup_fd(-1)
                    for other in (control, deaths, bell, *workers.values()):
                        other.close()
                    _work(connection)
                except BaseException:
                    traceback.print_exc()
                os._exit(1)
            workers[pid] = connection
            os.setpgid(pid, pid)
            control.send(b"%d" % pid)
    finally:
        for pid in workers:
            _end(pid)


def _report_deaths(workers: dict[int, socket.socket]) -> None:
    while workers and (ended := os.waitpid(-1, os.WNOHANG))[0]:
        _end(ended[0])
        with workers.pop(ended[0]) as connection, contextlib.suppress(OSError):
            connection.send(b"%d" % os.waitstatus_to_exitcode(ended[1]))


def _end(pid: int) -> None:
    """Kills a worker and every process that it has started."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)


def _work(connection: socket.socket) -> None:
    """Each call brings a file with its arguments, and an empty file for its result."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    connection.set_inheritable(False)
    with contextlib.suppress(OSError):  # Should memory run out, Linux picks this process.
        Path("/proc/self/oom_score_adj").write_text("1000")
    pid, function = os.getpid(), None
    while files := socket.recv_fds(connection, MESSAGE_BYTES, 2)[1]:
        where, arguments = read_value(files[0])
        answer: object
        try:
            function = function or _load(**where)
            with np.errstate(all="ignore"):
                answer = _plain(function(**arguments)), None
        except BaseException as error:
            frames = [(f.filename, f.lineno) for f in traceback.extract_tb(error.__traceback__)]
            answer = None, (f"{type(error).__name__}: {error}", frames)
        if os.getpid() != pid:  # The function has forked, and both have returned.
            os._exit(0)
        write_value(files[1], answer)
        del arguments, answer
        for each in files:
            os.close(each)
        with contextlib.suppress(OSError, ValueError):
            sys.stdout.flush()
        connection.send(DONE)


def _load(file: str, name: str, cwd: str, search_path: list[str]) -> Callable[..., Any]:
    os.chdir(cwd)
    sys.path[:] = [*search_path, str(Path(file).parent)]
    module = sys.modules["rooflab_user_code"] = types.ModuleType("rooflab_user_code")
    module.__file__ = file
    exec(compile(Path(file).read_bytes(), file, "exec"), vars(module))
    found: Callable[..., Any] = getattr(module, name)
    return found


def _plain(value: Any) -> Any:
    """Only arrays and Python's own types go back, so the caller imports none of the user's code."""
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    if value is None or type(value) is str:
        return value
    with contextlib.suppress(ValueError):
        if not (array := np.asarray(value)).dtype.hasobject:
            # NumPy makes floats of a list of integers on both sides of 2**63.
            if type(value) is list and array.dtype.kind == "f":
                items = np.asarray(value, object)
                if items.size and all(type(item) is int and item >= 0 for item in items.flat):
                    return items.astype(np.uint64)
            return array
    return type(value).__name__


if __name__ == "__main__":
    np.random.default_rng()  # Every `inputs` gets one, and NumPy imports its module late.
    _serve(socket.socket(fileno=int(sys.argv[1])))
    os._exit(0)
