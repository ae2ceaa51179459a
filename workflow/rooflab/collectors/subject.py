"""One point under inspection: its builds, and the runs that look inside its call."""

import re
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import TypeVar, cast

from rooflab.backends import process
from rooflab.backends.base import Recipe
from rooflab.backends.builds import obtain_build
from rooflab.backends.environment import kernel_environment
from rooflab.backends.runtime import prepare_runtime
from rooflab.backends.scratch import Scratch
from rooflab.backends.workload import Workload
from rooflab.collectors import callgrind
from rooflab.core.errors import shorten
from rooflab.core.point import Point
from rooflab.core.units import show_seconds
from rooflab.core.user_text import for_users
from rooflab.store.machine import Machine
from rooflab.store.timings import Schedule
from rooflab.toolchain.code_map import Site
from rooflab.toolchain.program import Program

T = TypeVar("T")

PATIENCE = 10
"""An inspecting run may take this many times `measure.timeout`."""
NO_VALGRIND = "Valgrind is missing. Install it, and run again."
STARTS_PROCESSES = "The kernel starts other processes, which cannot be counted."
TOO_LONG_FOR_AUTO = "It would take too long for 'count: auto'. Set 'count: true' to have it done."
_LEAST_SLOWDOWN = 20
# Threads that spin while they wait would have their spinning counted.
NO_SPINNING = {"OMP_WAIT_POLICY": "passive", "OPENBLAS_THREAD_TIMEOUT": "4"}
# By architecture: the newest target that Valgrind runs, and the flags that choose it.
_PORTABLE = {
    "x86_64": ("x86-64-v3", ("-march=x86-64-v3", "-mno-avx512f")),
    "aarch64": ("armv8-a", ("-march=armv8-a+nosve",)),
}


class Unobserved(Exception):
    """Some figures of a point could not be collected.

    The message says why, and the status stays.
    """


@dataclass(frozen=True)
class Target:
    """A build to inspect. `name` is `timed` if its code is that of the timed build."""

    name: str
    command: tuple[str, ...]
    program: Program
    files: tuple[str, ...]


class Subject:
    """The point that collectors inspect. The methods raise `Unobserved`."""

    def __init__(
        self,
        point: Point,
        recipe: Recipe,
        data: Workload,
        schedule: Schedule,
        seconds: float,
        machine: Machine,
        work: Path,
        timeout: float,
        is_brief: bool = False,
    ) -> None:
        self.point, self.variant, self.data, self.machine = point, recipe.variant, data, machine
        self._recipe, self.seconds, self._work, self._timeout = recipe, seconds, work, timeout
        self.schedule, self.is_brief = schedule, is_brief
        """`is_brief` is set under `count: auto`, where only cheap work may be done."""
        self.runtime = prepare_runtime(work)
        self._made: dict[object, object] = {}

    @property
    def timed(self) -> Target:
        return self._once("timed", lambda: self.build("timed", "lines"))

    def build(self, name: str, inspection: str, flags: tuple[str, ...] = ()) -> Target:
        variant = replace(self.variant, extra_flags=(*self.variant.extra_flags, *flags))
        recipe = replace(self._recipe, variant=variant, inspection=inspection)
        built = obtain_build(recipe, self.machine.identity, self._work, self.runtime)
        if built.product is None:
            said = built.failure.message.splitlines() if built.failure else []
            why = next((line for line in said if "rror" in line), "".join(said[:1]))
            raise Unobserved(
                "The extra build that is needed to inspect it failed: "
                f"{shorten(for_users(why), 200)}"
            )
        command = built.product.program
        return Target(
            name, command, _program(command[0], built.identity), built.product.used_to_build
        )

    def records(
        self,
        target: Target,
        mode: str,
        cpu: int | None = None,
        tool: Callable[[dict[str, str]], dict[str, str]] | None = None,
    ) -> list[str]:
        """Runs the harness on the real CPUs, and returns the records that it wrote.

        The run uses the same CPUs as the timing, or has all its threads on one `cpu`. `tool` is
        given the run's environment, and returns the variables that load a tool into it.
        """
        cpus = self.machine.cpus[: self.point.threads] if cpu is None else (cpu,)
        env = kernel_environment(self.point.threads, cpus * (cpu is None), self.variant.env)
        env |= {} if cpu is None else NO_SPINNING
        env |= tool(env) if tool else {}
        finished, records = self._run(target.command, mode, env, cpus)
        self._require_success(finished, "While it was inspected, it")
        return records

    def hits(self, target: Target, mode: str, cpu: int | None = None) -> Counter[Site]:
        """The number of samples at each site."""
        found: Counter[Site] = Counter()
        for record in self.records(target, mode, cpu):
            count, address, file = record.split(" ", 2)
            found[target.program.site(file, int(address))] += int(count)
        return found

    @property
    def emulated(self) -> tuple[Target, callgrind.Dump]:
        """The build that Valgrind can run, and its counts."""
        return self._once("emulated", self._emulate)

    def simulation(self, first: int, last: int) -> callgrind.Dump:
        """Runs the emulated build with two simulated caches of these sizes."""
        dump = self._once((first, last), lambda: self._callgrind(self.emulated[0], first, last))
        if dump is None:
            raise Unobserved("Valgrind cannot run this code.")
        return dump

    def _once(self, key: object, make: Callable[[], T]) -> T:
        """Makes a value only once. A failure is remembered too, since it may have taken long."""
        if key not in self._made:
            try:
                self._made[key] = make()
            except Unobserved as why:
                self._made[key] = why
        if isinstance(made := self._made[key], Unobserved):
            raise made
        return cast(T, made)

    def _emulate(self) -> tuple[Target, callgrind.Dump]:
        if self.is_brief:
            raise Unobserved(TOO_LONG_FOR_AUTO)
        if not callgrind.version():
            raise Unobserved(NO_VALGRIND)
        if self.seconds * _LEAST_SLOWDOWN > PATIENCE * self._timeout:
            raise self._too_slow()
        if dump := self._callgrind(self.timed, None, None):
            return self.timed, dump
        if self.variant.is_compiled:
            name, flags = _PORTABLE[self.machine.architecture]
            try:
                target = self.build(name, "lines", flags)
            except Unobserved as error:
                raise Unobserved(f"Valgrind cannot run the timed code. {error}") from None
            if dump := self._callgrind(target, None, None):
                return target, dump
        raise Unobserved(
            "Valgrind cannot run this code, probably because it uses AVX-512 or SVE intrinsics "
            "or assembly."
        )

    def _callgrind(
        self, target: Target, first: int | None, last: int | None
    ) -> callgrind.Dump | None:
        """None if the code has an instruction that Valgrind does not know."""
        env = kernel_environment(self.point.threads, (), self.variant.env) | NO_SPINNING
        with tempfile.TemporaryDirectory(prefix="rooflab-count-") as name:
            command = (*callgrind.command(Path(name), first, last), *target.command)
            finished, _ = self._run(command, "simulate" if last else "count", env, ())
            if re.search("unhandled instruction|[Ii]llegal opcode", finished.output):
                return None
            self._require_success(finished, "Under Valgrind it")
            if len({path.stem for path in Path(name).iterdir()}) > 1:
                raise Unobserved(STARTS_PROCESSES)
            text = "".join(path.read_text(errors="replace") for path in Path(name).glob("*.1"))
        return callgrind.read_dump(text, cache(target.program.site))

    def _run(
        self, command: tuple[str, ...], mode: str, env: dict[str, str], cpus: tuple[int, ...]
    ) -> tuple[process.Finished, list[str]]:
        with Scratch() as output, process.ProcessSupervisor(self.runtime) as supervisor:
            arguments = self.data.timing_arguments(
                f"{mode}-{self.point.cache}", output, self.schedule
            )
            program = (*command, *arguments)
            finished = supervisor.run(program, self._limits, env, self.variant.folder, cpus)
            return finished, output.mapped()[:].decode(errors="replace").split("\0")[:-1]

    @property
    def _limits(self) -> process.Limits:
        return process.Limits(PATIENCE * self._timeout, self.machine.memory)

    def _require_success(self, finished: process.Finished, subject: str) -> None:
        if finished.ending == "timeout":
            raise self._too_slow()
        if not finished.succeeded:
            failure = process.failure_of(finished, self._limits)
            raise Unobserved(failure.about(subject))

    def _too_slow(self) -> Unobserved:
        return Unobserved(
            "One run to count or profile it would take over "
            f"{show_seconds(self._limits.seconds)}. Choose smaller points with {{where: ...}} "
            "under 'count' or 'profile', or raise measure.timeout."
        )


@lru_cache(maxsize=16)  # Each holds its files open.
def _program(path: str, _identity: str) -> Program:
    """The points of one build share what has been read from its executable."""
    return Program(path)
