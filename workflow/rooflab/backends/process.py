"""Run programs under the supervisor, which enforces limits and kills all that they leave."""

import contextlib
import copy
import errno
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from rooflab.backends.crashes import crash_place
from rooflab.backends.gpu_errors import busy_error, gpu_failure, is_busy
from rooflab.backends.runtime import Runtime
from rooflab.backends.tracing import Trace, current_trace
from rooflab.core.errors import PointFailure, RooflabError
from rooflab.core.units import show_bytes, show_seconds
from rooflab.machine.cgroup import control_groups

_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_FAULTS = (signal.SIGSEGV, signal.SIGFPE, signal.SIGILL)
_REFUSAL = re.compile(r"^rooflab:(build_failed|wrong):(.*)", re.M)  # From harness/adapter.c.
_GPU_PAUSES = (0.25, 0.5, 1, 2, 4, 8, 16)


@dataclass(frozen=True)
class Limits:
    seconds: float
    bytes: int
    output_bytes: int = 16 << 20


NO_LIMITS = Limits(1e9, 2**62, 2**62)


@dataclass(frozen=True)
class Invocation:
    """A program with all that the supervisor needs to start it."""

    program: Sequence[str]
    limits: Limits
    env: Mapping[str, str]
    cwd: str
    cpus: Sequence[int] = ()
    log: str = ""


@dataclass(frozen=True)
class Finished:
    """`ending` is exit, signal, timeout, memory, cgroup (killed at its memory limit) or flood.
    `code` is the exit status or the signal."""

    ending: str
    code: int
    wall: float
    user: float
    system: float
    peak_bytes: int
    output: str
    throttled: float = 0

    @property
    def succeeded(self) -> bool:
        return (self.ending, self.code) == ("exit", 0)


class ProcessSupervisor:
    """One supervisor runs many programs. Starting one for each would double a repetition's cost."""

    def __init__(
        self, runtime: Runtime, launcher: Sequence[str] = (), descriptors: Sequence[int] = ()
    ) -> None:
        """A `launcher` is a program that starts the supervisor. It inherits the `descriptors`."""
        self._process = subprocess.Popen(
            [*launcher, runtime.supervisor],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=descriptors,
        )
        self.pid, self._is_lenient = self._process.pid, False
        self.runtime, self._trace, self._input = runtime, current_trace(), os.devnull
        self._around: Callable[[], AbstractContextManager[object]] = contextlib.nullcontext

    def tracing(self, trace: Trace | None) -> Self:
        """The same supervisor, for programs whose times do not count."""
        other = copy.copy(self)
        other._trace = trace
        return other

    def reading(self, path: str) -> Self:
        """The same supervisor, whose programs get that file as their standard input."""
        other = copy.copy(self)
        other._input = path
        return other

    def lenient(self) -> Self:
        """The same supervisor, whose programs may hold and print any amount.

        A `log` then gets only the end of the output.
        """
        other = copy.copy(self)
        other._is_lenient = True
        return other

    def within(self, context: Callable[[], AbstractContextManager[object]]) -> Self:
        """The same supervisor, which runs each program inside that context."""
        other = copy.copy(self)
        other._around = context
        return other

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Closes its input, which tells it to clean up and exit.

        The same happens if we are killed.
        """
        self._process.communicate()

    def run(
        self,
        program: Sequence[str],
        limits: Limits,
        env: Mapping[str, str],
        cwd: str,
        cpus: Sequence[int] = (),
        log: str = "",
    ) -> Finished:
        """With no `cpus` it is not pinned. The file `log` gets all of its output.

        A GPU in exclusive mode serves one process at a time, so a busy one is waited for.
        """
        if self._is_lenient:
            strict = copy.copy(self)
            strict._is_lenient = False
            finished = strict.run(
                program, replace(NO_LIMITS, seconds=limits.seconds), env, cwd, cpus
            )
            Path(log or os.devnull).write_text(finished.output, "utf-8")
            return finished
        for pause in (0, *_GPU_PAUSES):
            time.sleep(pause)
            with self._around():
                finished = self._run_traced(Invocation(program, limits, env, cwd, cpus, log))
            if finished.succeeded or not is_busy(finished.output):
                return finished
        raise busy_error(finished.output)

    def _run_traced(self, invocation: Invocation) -> Finished:
        if trace := self._trace:
            traced = replace(invocation, program=trace.wrap(invocation.program, invocation.env))
            (finished,) = self.run_in_turns([traced])
            # A hang uses all of a CPU or none. Anything between may have waited for other jobs.
            share = (finished.user + finished.system) / finished.wall
            trace.may_be_starved |= finished.ending == "timeout" and 0.05 < share < 0.75
            trace.may_be_starved |= was_killed(finished)
            if finished.succeeded or not trace.logged("d"):
                return finished
            trace.give_up("it does not work while it is traced")
            if invocation.log:
                os.truncate(invocation.log, 0)
        return self.run_in_turns([invocation])[0]

    def run_in_turns(self, invocations: Sequence[Invocation]) -> list[Finished]:
        """Each program runs until it stops itself, and then the next one. None is traced."""
        requests, answers = self._process.stdin, self._process.stdout
        assert requests is not None and answers is not None
        groups = control_groups()
        throttled, kills = groups.throttled_seconds(), groups.memory_kills()
        with contextlib.suppress(BrokenPipeError):
            for number, request in enumerate(map(self._request, invocations), 1):
                requests.write(
                    b"%d%s\n%s" % (len(request), b"+" * (number < len(invocations)), request)
                )
            requests.flush()
        found = []
        for invocation in invocations:
            if not (answer := answers.readline().decode()):
                name = invocation.program[0]
                raise RooflabError(
                    f"the run was stopped from outside while {name} was running. Run the command "
                    "again."
                )
            ending, code, wall, user, system, peak, size = answer.split()
            output = answers.read(int(size)).decode(errors="replace")
            # A shell or a launcher reports its child's signal as an exit status of 128 more.
            if int(code) % 128 == signal.SIGKILL and groups.memory_kills() > kills:
                ending = "cgroup"
            seconds = float(wall), float(user), float(system)
            found.append(Finished(ending, int(code), *seconds, int(peak), output))
        if throttled := groups.throttled_seconds() - throttled:
            share = throttled / sum(each.wall for each in found)
            return [replace(each, throttled=share * each.wall) for each in found]
        return found

    def _request(self, invocation: Invocation) -> bytes:
        limits, cpus = invocation.limits, ",".join(map(str, invocation.cpus))
        head = (limits.seconds, limits.bytes, cpus, invocation.cwd, invocation.log, self._input)
        sizes = (limits.output_bytes, len(invocation.program))
        words = (
            *map(str, head + sizes),
            *invocation.program,
            *map("=".join, invocation.env.items()),
            "",
        )
        return os.fsencode("\0".join(words))


def is_fault(finished: Finished) -> bool:
    """Whether the program crashed by itself, so that no other process can have caused it."""
    return finished.ending == "signal" and finished.code in _FAULTS


def was_killed(finished: Finished) -> bool:
    """Whether the end may have come from a user or a scheduler, and so says nothing of the code."""
    return finished.ending == "signal" and finished.code in _FROM_OUTSIDE


def require_disk_space(output: str, path: str) -> None:
    """A full disk is no fault of the kernel's, and must not be recorded as one."""
    if (words := os.strerror(errno.ENOSPC)) in output:
        raise OSError(errno.ENOSPC, words, path)


def failure_of(finished: Finished, limits: Limits, is_kernel: bool = True) -> PointFailure:
    """Explains why a kernel's or a program's process gave no result."""
    if finished.ending in ("exit", "signal") and (failure := gpu_failure(finished.output)):
        return failure
    if finished.ending == "exit" and (refusal := _REFUSAL.search(finished.output)):
        return PointFailure(refusal[1], refusal[2])
    place, output = crash_place(finished.output) if is_kernel else ("", finished.output)
    subject = "The kernel" if is_kernel else "The program"
    match finished.ending:
        case "timeout":
            return timed_out(limits.seconds, subject)
        case "flood":
            return PointFailure(
                "crashed",
                f"{subject} printed over 16 MiB. Remove the printing from the measured code.",
            )
        case "memory":
            why = (
                f"used over {show_bytes(limits.bytes)} of memory. Fix any leak, or raise "
                "measure.memory."
            )
            if most := control_groups().memory:
                why += f" The container or job (its cgroup) may use {show_bytes(most)} in all."
        case "cgroup":
            most = control_groups().memory or 0
            why = (
                f"was killed at the {show_bytes(most)} memory limit of the container or job (its "
                "cgroup). Raise that limit, or sweep smaller sizes."
            )
        case "signal":
            why = signal_ending(finished.code) + place
        case _:
            why = f"exited with status {finished.code}{' before its calls were done' * is_kernel}."
    said = output.strip()[-600:]
    return PointFailure("crashed", f"{subject} {why}" + f" It printed: {said}" * bool(said))


def signal_ending(code: int) -> str:
    name = signal.Signals(code).name if code in set(signal.Signals) else f"signal {code}"
    return f"was ended by {name} ({signal.strsignal(code)})."


def timed_out(seconds: float, subject: str) -> PointFailure:
    why = f"ran for over {show_seconds(seconds)}. If it is only slow, raise measure.timeout."
    return PointFailure("timeout", f"{subject} {why}")
