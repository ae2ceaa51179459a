"""Run a whole program for a check or a repetition. Each call is a process."""

import contextlib
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import ClassVar

from rooflab.backends import process
from rooflab.backends.array_files import SUFFIXES, as_word, read_array, write_array
from rooflab.backends.metrics import further_metrics, printed_time
from rooflab.backends.protocol import Arrays, DataSets
from rooflab.backends.runner import Call, Mark, Pilot, Runner, Step
from rooflab.backends.scratch import Scratch
from rooflab.backends.workload import Verifier, Workload, checksum_of
from rooflab.core.errors import PointFailure, RooflabError
from rooflab.core.point import Scope
from rooflab.spec.command import Command
from rooflab.spec.words import fill
from rooflab.store.timings import Sample, Schedule

_OPTIONAL_TIME_FACTOR = 10
_REPEATS = 3
_START_SECONDS = 2e-4
"""About what starting and reaping a process adds to its wall time."""
_MOST_PAIRS, _SAME_TIME_RATIO = 4, 1.15
# What Open MPI prints when it will not start a program here, which is no fault of the program's.
_REFUSALS = {
    "has detected an attempt to run as root": "Open MPI does not run as root. Use an ordinary "
    "user or, in a container, set OMPI_ALLOW_RUN_AS_ROOT=1 and OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1.",
    "There are not enough slots available": "MPI has fewer slots here than this point has ranks. "
    "Sweep fewer ranks, or ask for more under 'resources'.",
}


@dataclass(frozen=True)
class CommandRunner(Runner):
    command: Command
    scope: Scope
    folder: Path
    """The folder for the arrays' files. It exists only while the program runs."""

    keeps_state: ClassVar[bool] = False

    @property
    def gives_outputs(self) -> bool:
        return self.command.gives_outputs

    def call_steps(self, data: DataSets, steps: Sequence[Step]) -> list[list[Call]]:
        """A program allocates its own arrays, so the steps that move them give no call."""
        found: list[list[Call]] = []
        start = time.monotonic()
        for number, mark in steps:
            if mark is Mark.REQUIRED:
                found.append([self._call(data, number)])
                timeout = _OPTIONAL_TIME_FACTOR * (time.monotonic() - start) + 2
            elif mark is Mark.REPEATED:
                found.append([self._call(data, number) for _ in range(_REPEATS)])
            elif mark is Mark.OPTIONAL:
                limits = replace(self.limits, seconds=min(self.limits.seconds, timeout))
                try:
                    found.append([replace(self, limits=limits)._call(data, number)])
                except PointFailure:
                    found.append([])
            else:
                found.append([])
        return found

    def _call(self, data: DataSets, number: int) -> Call:
        """A command that names no file for the outputs gives none."""
        return Call(self._run_program(data, data.arrays(number))[1], ())

    def pilot(
        self, workload: Workload, cache: str, renewed: tuple[str, ...], verifier: Verifier
    ) -> Pilot:
        """Tests whether the program caches its results on disk.

        It does not if a run on new inputs and a repetition of that run take about the same time.
        """
        ratios: list[float] = []
        is_given = any(s.is_input and s.name in self.command.files for s in workload.layout)
        while is_given and len(ratios) < _MOST_PAIRS and (inputs := workload.draw()):
            new, repeated = (self._run_program(workload, inputs)[0].seconds for _ in range(2))
            ratios.append(new / repeated)
            if ratios[-1] < _SAME_TIME_RATIO:
                return Pilot(Schedule())
        if not ratios:
            return Pilot(Schedule())
        return Pilot(Schedule(renewed=renewed, ratio=median(ratios)), (min(ratios), max(ratios)))

    def time(
        self, workload: Workload, cache: str, schedule: Schedule, verifier: Verifier
    ) -> Sample:
        new = workload.draw() if schedule.on_new_inputs else None
        sample, outputs = self._run_program(workload, new or workload.arrays(0))
        checksum = checksum_of(outputs)
        if outputs and verifier.checksum not in (None, checksum):
            verifier.verify(outputs, "on new inputs" if new else "in one of its runs", new)
        return replace(sample, checksum=checksum)

    def run_under(
        self,
        data: DataSets,
        before: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        limits: process.Limits | None = None,
    ) -> tuple[process.Finished, str]:
        """Run it once under a tool, whose words go `before` its own and whose `env` is added.

        Returns how it ended and all that it printed. `failure` explains a run that did not succeed.
        """
        with self._files() as paths:
            runner = replace(self, limits=limits or self.limits)
            return runner._start(data, data.arrays(0), paths, before, env)

    def _run_program(self, data: DataSets, inputs: Arrays) -> tuple[Sample, Arrays]:
        with self._files() as paths:
            return self._sample(data, inputs, paths), {
                slot.name: read_array(paths[slot.name], self._form(slot.name), slot)
                for slot in data.layout
                if slot.is_output and slot.name in paths
            }

    def _sample(self, data: DataSets, arrays: Arrays, paths: dict[str, Path]) -> Sample:
        for _ in range(2):
            finished, output = self._start(data, arrays, paths)
            if not process.was_killed(finished):
                break
        if not finished.succeeded:
            raise self.failure(finished, output)
        return sample_of(finished, self.command.metrics, output)

    def _start(
        self,
        data: DataSets,
        arrays: Arrays,
        paths: dict[str, Path],
        before: Sequence[str] = (),
        added: Mapping[str, str] | None = None,
    ) -> tuple[process.Finished, str]:
        scope = dict(self.scope)
        for slot in data.layout:
            if slot.intent == "scalar":
                scope[slot.name] = as_word(arrays[slot.name], slot)
            elif slot.is_input and slot.name in paths:
                write_array(paths[slot.name], self._form(slot.name), arrays[slot.name], slot)
        files = {field: str(paths[name]) for name, field in self.command.files.items()}
        try:
            words = [*before, *self.program, *fill(self.command.words, scope, files)[1:]]
            own = {name: word.filled(scope, files) for name, word in self.command.env.items()}
        except RooflabError as error:
            raise PointFailure("crashed", str(error)) from None
        with Scratch() as log:
            env = {**self.env, **own, **(added or {})}
            supervisor = self.supervisor
            if self.command.stdin:
                supervisor = supervisor.reading(self.command.stdin)
            finished = supervisor.run(words, self.limits, env, self.cwd, self.cpus, log.path)
            output = Path(log.path).read_text(errors="replace")
        return accepting(self.command.exit_status, finished, output), output

    def failure(self, finished: process.Finished, output: str) -> PointFailure:
        if why := _refusal_in(output):
            return PointFailure("skipped", why)
        process.require_disk_space(finished.output, self.cwd)
        return process.failure_of(finished, self.limits, is_kernel=False)

    def _form(self, name: str) -> str:
        return self.command.files[name].form

    @contextlib.contextmanager
    def _files(self) -> Iterator[dict[str, Path]]:
        """The arrays' files.

        They lie in the workspace, since ranks on other nodes may open them.
        """
        if self.command.files:
            shutil.rmtree(self.folder, ignore_errors=True)  # A killed run leaves them.
            self.folder.mkdir(parents=True)
        try:
            yield {n: self.folder / (n + SUFFIXES[self._form(n)]) for n in self.command.files}
        finally:
            shutil.rmtree(self.folder, ignore_errors=True)


def _refusal_in(output: str) -> str | None:
    return next((why for words, why in _REFUSALS.items() if words in output), None)


def accepting(status: int, finished: process.Finished, output: str) -> process.Finished:
    """Takes this exit status for success, unless it is MPI's refusal to start the program."""
    if status and (finished.ending, finished.code) == ("exit", status) and not _refusal_in(output):
        return replace(finished, code=0)
    return finished


def sample_of(
    finished: process.Finished, patterns: dict[str, str] | None = None, output: str = ""
) -> Sample:
    """`patterns` are the command's metrics, which are looked for in its `output`."""
    seconds, tick = printed_time(patterns or {}, output) or (finished.wall, _START_SECONDS)
    return Sample(
        seconds=seconds,
        calls=1,
        stretch_seconds=seconds,
        clock_tick=tick,
        cpus_busy=(finished.user + finished.system) / finished.wall,
        measuring_seconds=finished.wall,
        wall_seconds=finished.wall,
        user_seconds=finished.user,
        system_seconds=finished.system,
        throttled_seconds=finished.throttled,
        peak_bytes=finished.peak_bytes,
        metrics=further_metrics(patterns or {}, output),
    )
