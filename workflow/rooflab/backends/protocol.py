"""Our side of `harness/harness.h`: data sets in, outputs and times out."""

import ctypes
import importlib
import itertools
import mmap
import os
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from rooflab.backends import process
from rooflab.core.errors import PointFailure
from rooflab.core.types import TYPES
from rooflab.spec.layout import Layout, Slot
from rooflab.store.timings import Sample, Schedule

if TYPE_CHECKING:
    from rooflab.backends.workload import HarnessResults, Verifier, Workload

Arrays = dict[str, NDArray[Any]]

_INTENTS = ("scalar", "in", "out", "inout", "scratch")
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
_libc = ctypes.CDLL(None, use_errno=True)


def dtype_of(type_name: str) -> np.dtype[Any]:
    if type_name == "bf16":
        importlib.import_module("ml_dtypes")
    # As a NumPy bool, poison would read as true.
    return np.dtype("uint8" if type_name == "bool" else TYPES[type_name].numpy_name)


def poison_of(slot: Slot, index: int) -> int:
    """The bits of what fills unwritten outputs and the guards.

    For floats it is a signalling NaN: any arithmetic on it changes its bits, so that even
    `y[n] += x[n]` shows. It differs between arrays, so that `y[n] = x[n]` does too.
    """
    element = TYPES[slot.type]
    if element.is_float:
        return _exponent_mask(slot) | (1 + index % 31)
    byte = 0x81 + index
    if slot.has_other_poison:
        byte = 0 if slot.type == "bool" else 0xFF - byte
    return int.from_bytes(bytes([byte]) * element.itemsize)


def _exponent_mask(slot: Slot) -> int:
    element = TYPES[slot.type]
    if not element.is_float:
        return 0
    return ((1 << element.exponent_bits) - 1) << (element.significand_bits - 1)


def _padded(size: int) -> int:
    return -(-size // 8) * 8


def bytes_of(slot: Slot, values: NDArray[Any]) -> memoryview:
    """The values as the kernel finds them in memory."""
    if slot.is_column and values.shape == slot.shape:
        values = values.transpose(slot.axes)
    return np.ascontiguousarray(values, dtype_of(slot.type)).reshape(-1).view(np.uint8).data


def in_shape(flat: NDArray[Any], slot: Slot) -> NDArray[Any]:
    """A view of values that are in their order in memory, under their declared indices."""
    return flat.reshape([slot.shape[axis] for axis in slot.axes]).transpose(slot.axes)


def outputs_at(memory: mmap.mmap | bytes, layout: Layout, position: int) -> tuple[Arrays, int]:
    """Outputs that lie one after another, each padded to 8 bytes, and where they end."""
    outputs = {}
    for slot in (slot for slot in layout if slot.is_output):
        outputs[slot.name] = _view(memory, slot, position)
        position += _padded(slot.nbytes)
    return outputs, position


class Scratch:
    """A file in memory with no name: it cannot fill a disk, or outlast a killed run."""

    def __init__(self) -> None:
        # Python builds for old systems, such as conda's, lack os.memfd_create.
        self.descriptor: int = _libc.memfd_create(b"rooflab", 1)
        if self.descriptor < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        self.path = f"/proc/{os.getpid()}/fd/{self.descriptor}"

    def mapped(self) -> mmap.mmap | bytes:
        size = os.fstat(self.descriptor).st_size
        return mmap.mmap(self.descriptor, size, prot=mmap.PROT_READ) if size else b""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.descriptor)


class DataSets(Scratch):
    """Inputs of one layout, as the harness reads them."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.layout = layout
        self._count = 0
        sizes = [_padded(slot.nbytes) if slot.is_input else 0 for slot in layout]
        *self._offsets, self._stride = itertools.accumulate(sizes, initial=0)

    def add(self, arrays: Arrays) -> int:
        """Returns the number by which a run names this set."""
        start = self._count * self._stride
        os.ftruncate(self.descriptor, start + self._stride)
        with open(self.descriptor, "wb", closefd=False) as file:
            for slot, offset in zip(self.layout, self._offsets, strict=True):
                if slot.is_input:
                    file.seek(start + offset)
                    file.write(bytes_of(slot, arrays[slot.name]))
        self._count += 1
        return self._count - 1

    def remove_from(self, number: int) -> None:
        """Free the memory of this set and of all later ones."""
        self._count = number
        os.ftruncate(self.descriptor, number * self._stride)

    def arrays(self, number: int) -> Arrays:
        """A set that was added, as read-only views of the file: it need not be held twice."""
        memory, start = self.mapped(), number * self._stride
        return {
            slot.name: _view(memory, slot, start + offset)
            for slot, offset in zip(self.layout, self._offsets, strict=True)
            if slot.is_input
        }

    def arguments(
        self, mode: str, output: Scratch, sets: Iterable[int], marks: Iterable[str] = ()
    ) -> list[str]:
        marked = itertools.zip_longest(
            (number * self._stride for number in sets), marks, fillvalue=""
        )
        starts = ",".join(f"{start}{mark}" for start, mark in marked)
        slots = [
            f"{'S' * slot.has_structure}"
            f"{_INTENTS.index(slot.intent)}:{TYPES[slot.type].itemsize}:{offset}:{slot.nbytes}"
            f":{poison_of(slot, index):x}:{_exponent_mask(slot):x}"
            f":{TYPES[slot.declared_type].numpy_name}"
            f":{'x'.join(map(str, slot.declared_shape))}{'F' * slot.is_column}"
            f":{','.join(f'{start}-{stop}' for start, stop in slot.region)}"
            for index, (slot, offset) in enumerate(zip(self.layout, self._offsets, strict=True))
        ]
        return [mode, self.path, output.path, starts, *slots]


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
        size = sum(8 + _padded(slot.nbytes) * slot.is_output for slot in data.layout)
        sets, marks = [number for number, _ in steps], [mark for _, mark in steps]
        with Scratch() as output:
            finished = self._start_harness(data.arguments("check", output, sets, marks), output)
            count = os.fstat(output.descriptor).st_size // size if size else len(steps)
            calls = list(_calls(output.mapped(), data.layout, count))
        is_whole = finished.succeeded and count >= len(steps) - marks.count(Mark.REPEATED)
        return calls, None if is_whole else process.failure_of(finished, self.limits)

    def pilot(
        self, workload: "Workload", cache: str, renewed: tuple[str, ...], verifier: "Verifier"
    ) -> Pilot:
        """Find the warm-up, and compare calls on new values of `renewed` with repeated calls."""
        found, finished = self._timed(workload, cache, Schedule(renewed=renewed), verifier, True)
        schedule = Schedule(int(found.calls), int(found.warm_up), False, renewed, found.ratio)
        quartiles = found.ratio_low, found.ratio_high
        seconds = found.first_seconds, found.later_seconds, finished.wall
        start = finished.wall - found.measuring_seconds + found.first_seconds
        return Pilot(schedule, quartiles, *seconds, start, finished.peak_bytes)

    def first_call_pilot(
        self, workload: "Workload", cache: str, schedule: Schedule, verifier: "Verifier"
    ) -> "HarnessResults":
        """Time the first call on the declared inputs, and later ones in the same process."""
        return self._timed(workload, cache, schedule, verifier, is_pilot=True)[0]

    def time(
        self, workload: "Workload", cache: str, schedule: Schedule, verifier: "Verifier"
    ) -> Sample:
        """Times one repetition."""
        return self.sample(workload, schedule, *self._timed(workload, cache, schedule, verifier))

    def sample(
        self,
        workload: "Workload",
        schedule: Schedule,
        found: "HarnessResults",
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
        workload: "Workload",
        verifier: "Verifier",
        output: Scratch,
        finished: process.Finished,
    ) -> "HarnessResults":
        if not finished.succeeded or not (results := workload.results(output)):
            raise process.failure_of(finished, self.limits)
        for call, outputs in workload.unknown_outputs(output, results):
            verifier.verify(outputs, f"at call {call:,}")
        return results

    def _timed(
        self,
        workload: "Workload",
        cache: str,
        schedule: Schedule,
        verifier: "Verifier",
        is_pilot: bool = False,
    ) -> tuple["HarnessResults", process.Finished]:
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
                outputs[slot.name] = _view(memory, slot, position)
                position += _padded(slot.nbytes)
        yield Call(outputs, tuple(damage))


def _reads_one_value(instruction: bytes) -> bool:
    """A vector may reach past an array's end within its last cache line, since that is aligned."""
    import iced_x86  # Slow to import, and seldom needed.

    return (
        0 < iced_x86.MemorySizeExt.size(iced_x86.Decoder(64, instruction).decode().memory_size) <= 8
    )


def _view(memory: mmap.mmap | bytes, slot: Slot, position: int) -> NDArray[Any]:
    return in_shape(np.frombuffer(memory, dtype_of(slot.type), slot.size, position), slot)
