"""Run one program under the warden, which enforces limits and kills all that it leaves."""

import errno
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rooflab.backends.runtime import Runtime
from rooflab.errors import PointFailure, RooflabError
from rooflab.spec.units import show_bytes, show_seconds

_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


@dataclass(frozen=True)
class Limits:
    seconds: float
    bytes: int


@dataclass(frozen=True)
class Finished:
    """`ending` is exit, signal, timeout, memory or flood; `code` the exit status or the signal."""

    ending: str
    code: int
    wall: float
    user: float
    system: float
    peak_bytes: int
    output: str

    @property
    def succeeded(self) -> bool:
        return (self.ending, self.code) == ("exit", 0)


def run(
    runtime: Runtime,
    program: Sequence[str],
    limits: Limits,
    cpus: Sequence[int] = (),
    env: Mapping[str, str] | None = None,
    cwd: str | None = None,
) -> Finished:
    """With no `cpus` the program is not pinned."""
    limit_words = (str(os.getpid()), str(limits.seconds), str(limits.bytes))
    done = subprocess.run(
        [runtime.warden, *limit_words, ",".join(map(str, cpus)), *program],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        env=env,
        cwd=cwd,
    )
    head, _, output = done.stdout.partition("\n")
    if done.returncode or head.startswith("interrupted"):
        raise RooflabError(f"stopped while running {program[0]}. {done.stderr}".strip())
    ending, code, wall, user, system, peak = head.split()
    return Finished(ending, int(code), float(wall), float(user), float(system), int(peak), output)


def was_killed(finished: Finished) -> bool:
    """Whether the end may have come from a user or a scheduler, and so says nothing of the code."""
    return finished.ending == "signal" and finished.code in _FROM_OUTSIDE


def require_disk_space(output: str, path: str) -> None:
    """A full disk is no fault of the kernel's, and must not be recorded as one."""
    if (words := os.strerror(errno.ENOSPC)) in output:
        raise OSError(errno.ENOSPC, words, path)


def failure_of(finished: Finished, limits: Limits) -> PointFailure:
    """Why a kernel's process gave no result."""
    match finished.ending:
        case "timeout":
            why = f"ran for over {show_seconds(limits.seconds)}. If it is only slow, raise measure.timeout."
            return PointFailure("timeout", why)
        case "memory":
            why = f"held over {show_bytes(limits.bytes)} of memory. Mend the leak, or raise measure.memory."
        case "flood":
            return PointFailure(
                "crashed", "printed over 16 MiB. Take the printing out of the kernel."
            )
        case "signal":
            known = finished.code in set(signal.Signals)
            name = signal.Signals(finished.code).name if known else f"signal {finished.code}"
            why = f"was ended by {name} ({signal.strsignal(finished.code)})."
        case _:
            why = f"exited with status {finished.code} before its calls were done."
    said = finished.output.strip()[-600:]
    return PointFailure("crashed", f"{why} It printed: {said}" if said else why)
