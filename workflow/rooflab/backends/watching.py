"""Learn of each file that a program is about to change, while the program waits."""

import fcntl
import os
import platform
import re
import select
import socket
import struct
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rooflab.backends.process import ProcessSupervisor
from rooflab.backends.runtime import Runtime

# The requests and structures of linux/seccomp.h.
_RECEIVE, _SEND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_NOTIFICATION, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_FIRST_LINUX = (5, 5)
"""Before this version, a call that was reported could not be continued."""
_CURRENT_FOLDER, _LONGEST_PATH = -100, 4096
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_SWITCH_SECONDS = 2e-5
"""About what it costs to wake this thread and then the program."""

# For each call, the arguments that hold its paths. In a call whose name has "at", the argument
# before a path is the folder in which the path starts.
_PATHS = {
    **dict.fromkeys(("open", "creat", "truncate", "unlink", "mkdir", "rmdir", "mknod"), (0,)),
    **dict.fromkeys(("openat", "openat2", "unlinkat", "mkdirat", "mknodat", "symlink"), (1,)),
    **dict.fromkeys(("renameat", "renameat2", "linkat"), (1, 3)),
    **{"rename": (0, 1), "link": (0, 1), "symlinkat": (2,)},
}
_FOLLOW_LINKS = ("open", "openat", "openat2", "creat", "truncate")


class Watcher:
    """`before_change` gets the real path of the file, or both paths of a rename or a link."""

    def __init__(self, before_change: Callable[[list[str]], None]) -> None:
        self._before_change = before_change
        self.is_complete = False
        """Whether every change so far was seen."""
        self.delay = 0.0
        """The seconds for which programs have waited so far."""

    @contextmanager
    def supervisor(self, runtime: Runtime) -> Iterator[ProcessSupervisor]:
        """All programs of this supervisor are watched, where Linux allows that."""
        version = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                launcher = [runtime.watcher, str(theirs.fileno())] * (version >= _FIRST_LINUX)
                supervisor = ProcessSupervisor(
                    runtime, launcher, [theirs.fileno()] if launcher else []
                )
            text, listeners, _, _ = socket.recv_fds(ours, 4096, 1)
        names = {int(n): name for n, name in map(str.split, text.decode().splitlines())}
        self.is_complete, stop = bool(listeners), threading.Event()
        threads = [threading.Thread(target=self._serve, args=(n, names, stop)) for n in listeners]
        try:
            with supervisor:
                for thread in threads:
                    thread.start()
                yield supervisor
        finally:
            stop.set()
            for thread in threads:
                thread.join()

    def _serve(self, listener: int, names: dict[int, str], stop: threading.Event) -> None:
        (waiting := select.poll()).register(listener, select.POLLIN)
        try:
            while not stop.is_set():
                for _, events in waiting.poll(100):
                    if not events & select.POLLIN:
                        return
                    with suppress(FileNotFoundError):  # A signal took the caller away.
                        self._answer(listener, names)
        finally:
            os.close(listener)

    def _answer(self, listener: int, names: dict[int, str]) -> None:
        start = time.perf_counter()
        fcntl.ioctl(listener, _RECEIVE, notification := bytearray(_NOTIFICATION.size))
        identity, thread, _, number, _, _, *arguments = _NOTIFICATION.unpack(notification)
        try:
            paths = _paths(thread, names[number], arguments)
        except PermissionError:
            self.is_complete = False
        except (OSError, OverflowError):
            pass  # The caller is gone, or its call has a bad argument and will fail.
        else:
            self._before_change(paths)
        fcntl.ioctl(listener, _SEND, _RESPONSE.pack(identity, 0, 0, _CONTINUE))
        self.delay += time.perf_counter() - start + _SWITCH_SECONDS


def _paths(thread: int, call: str, arguments: list[int]) -> list[str]:
    found = []
    with Path(f"/proc/{thread}/mem").open("rb", buffering=0) as memory:
        if call == "openat2":
            (flags,) = struct.unpack("Q", os.pread(memory.fileno(), 8, arguments[2]))
            if not flags & _WRITING:
                return []
        for index in _PATHS[call]:
            text = os.pread(memory.fileno(), _LONGEST_PATH, arguments[index])
            path = os.fsdecode(text.partition(b"\0")[0])
            if not path.startswith("/"):
                folder = _CURRENT_FOLDER
                if call.endswith(("at", "at2")) and call != "creat":
                    (folder,) = struct.unpack("ixxxx", struct.pack("Q", arguments[index - 1]))
                link = "cwd" if folder == _CURRENT_FOLDER else f"fd/{folder}"
                path = str(Path(f"/proc/{thread}/{link}").readlink() / path)
            # Names such as /dev/stdout and /proc/self would mean our own files here.
            if path.startswith(("/proc/", "/sys/", "/dev/")) and not path.startswith("/dev/shm/"):
                continue
            parent, name = os.path.split(path.rstrip("/"))
            is_followed = call in _FOLLOW_LINKS or name in (".", "..")
            real = os.path.realpath(path if is_followed else parent)
            found.append(real if is_followed else str(Path(real, name)))
    return found
