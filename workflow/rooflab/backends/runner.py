"""The `Runner`, which starts a built kernel to check it or to time it."""

import mmap
import os
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import ClassVar, Self

import numpy as np

from rooflab.backends import process
from rooflab.backends.protocol import Arrays, DataSets, padded, view_of
from rooflab.backends.scratch import Scratch
from rooflab.backends.workload import HarnessResults, Verifier, Workload
from rooflab.core.errors import PointFailure
from rooflab.spec.layout import Layout
from rooflab.store.timings import Sample, Schedule

_DAMAGE = {
    1: "wrote before the start of {}",
    2: "wrote past the end of {}",
    4: "changed its input {}. If that is intended, give it 'intent: inout'",
    8: "read before the start of {}",
    16: "read past the end of {}",
}
_READ_AFTER, _TOUCHED_PADDING = 16, 32
_PILOT_TIMEOUTS = 4
"""A pilot makes up to this many times the calls of a check, and `measure.timeout` grows with it."""


@dataclass(frozen=True)
class Call:
    outputs: Arrays
    damage: tuple[str, ...]

    def equals(self, other: "Call") -> bool:
        """Whether the calls are equal bit for bit."""
        return self.damage == other.damage and all(
            np.array_equal(
                values.reshape(-1).view(np.uint8), other.outputs[name].reshape(-1).view(np.uint8)
            )
            for name, values in self.outputs.items()
        )


class Mark(StrEnum):
    """How a call of a check is made. `harness/check.c` explains each."""

    REQUIRED = ""
    OPTIONAL = "?"
    AT_START = "<"
    AT_END = ">"
    REPEATED = "*"


Step = tuple[int, Mark]
"""The number of a data set, and how the kernel is called on it."""


@dataclass(frozen=True)
class Pilot:
    """What a point's pilot run found."""

    schedule: Schedule
    """The schedule for timing it on repeated inputs."""
    quartiles: tuple[float, float] = (1, 1)
    """The lower and the upper quartile of the ratios whose median is `schedule.ratio`."""
    first_seconds: float = 0
    """The time of the first call in the process, with all one-time costs."""
    later_seconds: float = 0
    wall_seconds: float = 0
    start_seconds: float = 0
    """What a process costs besides its batches: starting, loading, a first call, and ending."""
    peak_bytes: int = 0


@dataclass(frozen=True)
class Runner:
    """Runs one build in one environment. Its methods raise `PointFailure`."""

    supervisor: process.ProcessSupervisor
    program: tuple[str, ...]
    limits: process.Limits
    cpus: tuple[int, ...]
    env: Mapping[str, str]
    cwd: str
    times_transfers: bool = field(default=False, kw_only=True)

    keeps_state: ClassVar[bool] = True
    """Whether calls share a process, so that one may leave something for the next."""

    @property
    def gives_outputs(self) -> bool:
        """Whether a call returns arrays that can be checked."""
        return True

    def call(self, data: DataSets, sets: Sequence[int]) -> list[Call]:
        """Call the kernel once on each of `sets`, all in one process."""
        steps = [(number, Mark.REQUIRED) for number in sets]
        return [call for (call,) in self.call_steps(data, steps)]

    def call_steps(self, data: DataSets, steps: Sequence[Step]) -> list[list[Call]]:
        """The calls of each step, from one process unless an optional step ends it.

        Required steps come first, and a repeated one last. An optional step that crashes or hangs
        gives no call, and a repeated step gives one for each different answer, if it had threads.
        """
        calls, failure = self._call_until_failure(data, steps)
        marks = [mark for _, mark in steps]
        listed = len(steps) - marks.count(Mark.REPEATED)
        done = [[call] for call in calls[:listed]]
        if not failure:
            return done + [calls[listed:]] * (len(steps) - listed)
        required = marks.count(Mark.REQUIRED)
        if len(done) < required or required == listed:
            raise failure
        if len(done) < listed:
            return [*done, [], *self.call_steps(data, [steps[0], *steps[len(done) + 1 :]])[1:]]
        # It failed after the optional steps, and one of those may have done the harm.
        return done + self.call_steps(data, [*steps[:required], *steps[listed:]])[required:]

    def _call_until_failure(
        self, data: DataSets, steps: Sequence[Step]
    ) -> tuple[list[Call], PointFailure | None]:
        size = sum(8 + padded(slot.nbytes) * slot.is_output for slot in data.layout)
        sets, marks = [number for number, _ in steps], [mark for _, mark in steps]
        with Scratch() as output:
            finished = self._start_harness(data.arguments("check", output, sets, marks), output)
            count = os.fstat(output.descriptor).st_size // size if size else len(steps)
            calls = list(_calls(output.mapped(), data.layout, count))
        is_whole = finished.succeeded and count >= len(steps) - marks.count(Mark.REPEATED)
        return calls, None if is_whole else process.failure_of(finished, self.limits)

    def pilot(
        self, workload: Workload, cache: str, renewed: tuple[str, ...], verifier: Verifier
    ) -> Pilot:
        """Find the warm-up, and compare calls on new values of `renewed` with repeated calls."""
        found, finished = self._timed(workload, cache, Schedule(renewed=renewed), verifier, True)
        schedule = Schedule(int(found.calls), int(found.warm_up), False, renewed, found.ratio)
        quartiles = found.ratio_low, found.ratio_high
        seconds = found.first_seconds, found.later_seconds, finished.wall
        start = finished.wall - found.measuring_seconds + found.first_seconds
        return Pilot(schedule, quartiles, *seconds, start, finished.peak_bytes)

    def first_call_pilot(
        self, workload: Workload, cache: str, schedule: Schedule, verifier: Verifier
    ) -> HarnessResults:
        """Time the first call on the declared inputs, and later ones in the same process."""
        return self._timed(workload, cache, schedule, verifier, is_pilot=True)[0]

    def time(
        self, workload: Workload, cache: str, schedule: Schedule, verifier: Verifier
    ) -> Sample:
        """Times one repetition."""
        return self.sample(workload, schedule, *self._timed(workload, cache, schedule, verifier))

    def sample(
        self,
        workload: Workload,
        schedule: Schedule,
        found: HarnessResults,
        finished: process.Finished,
    ) -> Sample:
        least = found.tick / found.calls
        return Sample(
            seconds=max(found.seconds, least),
            calls=int(found.calls),
            stretch_seconds=max(found.stretch_seconds, 0),
            clock_tick=found.tick,
            cpus_busy=found.cpus_busy,
            measuring_seconds=found.measuring_seconds,
            wall_seconds=finished.wall,
            user_seconds=finished.user,
            system_seconds=finished.system,
            throttled_seconds=finished.throttled,
            peak_bytes=finished.peak_bytes - workload.mapped_bytes(schedule),
            transfer_seconds=(found.to_device, found.to_host) if self.times_transfers else None,
            checksum=int(found.checksum) if found.checksum >= 0 else None,
            # Six digits are more than any batch can tell, and keep the records small.
            turns=tuple(turn and float(f"{max(turn, least):.5e}") for turn in found.turns),
            gauge_seconds=found.gauge_seconds or None,
        )

    def for_timing(self, schedule: Schedule, is_pilot: bool = False) -> Self:
        """The warm-up that a pilot has found, and that of each turn, must fit into the time too."""
        is_long = is_pilot or schedule.warm_up > 1 or schedule.decoy or schedule.turns
        seconds = self.limits.seconds * (_PILOT_TIMEOUTS if is_long else 1)
        return replace(self, limits=replace(self.limits, seconds=seconds))

    def verified_results(
        self,
        workload: Workload,
        verifier: Verifier,
        output: Scratch,
        finished: process.Finished,
    ) -> HarnessResults:
        if not finished.succeeded or not (results := workload.results(output)):
            raise process.failure_of(finished, self.limits)
        for call, outputs in workload.unknown_outputs(output, results):
            verifier.verify(outputs, f"at call {call:,}")
        return results

    def _timed(
        self,
        workload: Workload,
        cache: str,
        schedule: Schedule,
        verifier: Verifier,
        is_pilot: bool = False,
    ) -> tuple[HarnessResults, process.Finished]:
        runner = self.for_timing(schedule, is_pilot)
        with Scratch() as output:
            words = workload.timing_arguments(cache, output, schedule, verifier.checksum, is_pilot)
            finished = runner._start_harness(words, output)
            return runner.verified_results(workload, verifier, output, finished), finished

    def _start_harness(self, arguments: list[str], output: Scratch) -> process.Finished:
        for _ in range(2):
            os.ftruncate(output.descriptor, 0)
            program = (*self.program, *arguments)
            finished = self.supervisor.run(program, self.limits, self.env, self.cwd, self.cpus)
            if not process.was_killed(finished):
                break
        return finished


def _calls(memory: mmap.mmap | bytes, layout: Layout, count: int) -> Iterator[Call]:
    position = 0
    for _ in range(count):
        outputs, damage = {}, []
        for slot in layout:
            (flags,) = struct.unpack_from("Q", memory, position)
            position += 8
            if flags & _TOUCHED_PADDING and _reads_one_value((flags >> 8).to_bytes(15, "little")):
                flags |= _READ_AFTER
            damage += [words.format(slot.name) for bit, words in _DAMAGE.items() if flags & bit]
            if slot.is_output:
                outputs[slot.name] = view_of(memory, slot, position)
                position += padded(slot.nbytes)
        yield Call(outputs, tuple(damage))


def _reads_one_value(instruction: bytes) -> bool:
    """A vector may reach past an array's end within its last cache line, since that is aligned."""
    import iced_x86  # Slow to import, and seldom needed.

    return (
        0 < iced_x86.MemorySizeExt.size(iced_x86.Decoder(64, instruction).decode().memory_size) <= 8
    )
