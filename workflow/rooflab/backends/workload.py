"""Our side of `harness/workload.c`: what timed calls are given, and what comes back."""

import os
import struct
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from rooflab.backends.protocol import Arrays, DataSets, bytes_of, dtype_of, outputs_at
from rooflab.backends.scratch import Scratch
from rooflab.spec.layout import Layout, Slot
from rooflab.store.timings import Schedule

_REPEATED, _NEW, _PILOT, _FIRST, _FIRST_PILOT = range(5)
ENOUGH_SETS = 32
"""With this many data sets, no process sees one twice."""
_WORDS_AT_ONCE = 2**15


class Verifier(Protocol):
    """Judges the outputs of timed calls."""

    checksum: int | None
    """The checksum of outputs that are known to be right. None if no outputs can be checked."""

    def verify(self, outputs: Arrays, when: str, inputs: Arrays | None = None) -> None:
        """Raises `PointFailure` unless the outputs are right for `inputs`, or for the declared
        ones.
        """


class HarnessResults(NamedTuple):
    """`struct rooflab_results`."""

    is_complete: float
    outputs: float
    checksum: float
    seconds: float
    calls: float
    stretch_seconds: float
    tick: float
    cpus_busy: float
    measuring_seconds: float
    to_device: float
    to_host: float
    warm_up: float
    ratio_low: float
    ratio: float
    ratio_high: float
    first_seconds: float
    later_seconds: float
    slack_seconds: float
    fault_seconds: float
    loaded_code: float
    is_other_answer: float
    gauge_seconds: float
    turns: tuple[float, ...]


_NUMBERS, _MOST_BATCHES = len(HarnessResults._fields) - 1, 128
_RESULTS = struct.Struct(f"{_NUMBERS + _MOST_BATCHES}d")


class Workload(DataSets):
    """The declared inputs as set 0, then further values from which new inputs are made."""

    def __init__(
        self,
        layout: Layout,
        declared: Arrays,
        draw: Callable[[], Arrays | None],
        decoy: Callable[[str, list[Slot]], Arrays],
    ) -> None:
        """`draw` makes a whole set that no process has seen, if the inputs can vary. `decoy` makes
        other values of one kind, for those of the given arguments that it can."""
        super().__init__(layout)
        self.add(declared)
        self.draw, self._make_decoy = draw, decoy
        self.renewable: list[tuple[str, ...]] = []
        """The arrays that have further values. Those that belong together share a tuple."""
        self.nudged: tuple[str, ...] = ()
        """More renewable arrays, whose new values differ from the declared in their last bits only.
        """
        self._rings: dict[str, tuple[int, int, int, int]] = {}
        self._decoys: dict[object, list[tuple[int, int]]] = {}

    def add_values(self, slot: Slot, values: NDArray[Any]) -> None:
        """Adds values for an array of independent elements.

        Any slice of all values is a valid input.
        """
        self._rings[slot.name] = *self._append(slot, [values]), dtype_of(slot.type).itemsize
        self.renewable.append((slot.name,))

    def add_sets(self, slots: list[Slot], sets: list[Arrays], is_nudged: bool = False) -> None:
        """Adds values for arrays that belong together, and so are only replaced as a whole."""
        for slot in slots:
            self._rings[slot.name] = *self._append(slot, [each[slot.name] for each in sets]), 0
        if is_nudged:
            self.nudged = tuple(slot.name for slot in slots)
        else:
            self.renewable.append(tuple(slot.name for slot in slots))

    def never_repeats(self, name: str) -> bool:
        """Whether this renewed array has so many values that no process sees any twice."""
        index, _, size, shift = self._rings[name]
        return bool(shift) or size >= ENOUGH_SETS * self.layout[index].nbytes

    def decoy(self, schedule: Schedule) -> list[tuple[int, int]]:
        """The index of each argument that has a decoy, and where that lies. It is made once."""
        if schedule.decoy and (schedule.decoy, schedule.renewed) not in self._decoys:
            slots = [s for s in self.layout if s.is_input and s.name not in schedule.renewed]
            made = self._make_decoy(schedule.decoy, slots)
            places = [self._append(s, [made[s.name]])[:2] for s in slots if s.name in made]
            self._decoys[schedule.decoy, schedule.renewed] = places
        return self._decoys.get((schedule.decoy, schedule.renewed), [])

    def timing_arguments(
        self,
        mode: str,
        output: Scratch,
        schedule: Schedule,
        checksum: int | None = None,
        is_pilot: bool = False,
        turns: int = 0,
    ) -> list[str]:
        method = _PILOT if is_pilot else _NEW if schedule.on_new_inputs else _REPEATED
        if schedule.decoy:
            method = _FIRST_PILOT if is_pilot else _FIRST
        known = -1 if checksum is None else checksum
        head = (method, schedule.calls, schedule.warm_up, known, turns, schedule.turn_warm_up)
        rings = [self._rings.get(name) for name in schedule.renewed if method != _REPEATED]
        arguments = self.arguments(mode, output, [0])
        parts = (head, *filter(None, rings), *self.decoy(schedule))
        arguments[3] = ",".join(":".join(map(str, part)) for part in parts)
        return arguments

    def mapped_bytes(self, schedule: Schedule) -> int:
        """How much of this file a repetition holds in memory. That is ours, not the kernel's."""
        renewed = schedule.renewed if schedule.on_new_inputs else ()
        copied = [s for s in self.layout if s.intent == "inout" or s.name in renewed]
        further = sum(self._rings[name][2] for name in renewed if name in self._rings)
        copied += [self.layout[index] for index, _ in self.decoy(schedule)]
        return sum(slot.nbytes for slot in copied) + further

    def results(self, output: Scratch) -> HarnessResults | None:
        """None if the process did not get to its end."""
        written = os.pread(output.descriptor, _RESULTS.size, 0)
        numbers = _RESULTS.unpack(written.ljust(_RESULTS.size, b"\0"))
        turns = list(numbers[_NUMBERS:])
        while turns and not turns[-1]:
            turns.pop()
        results = HarnessResults._make((*numbers[:_NUMBERS], tuple(turns)))
        return results if results.is_complete else None

    def unknown_outputs(
        self, output: Scratch, results: HarnessResults
    ) -> Iterator[tuple[int, Arrays]]:
        """The outputs that did not have the right checksum, each with the number of its call."""
        memory, position = output.mapped(), _RESULTS.size
        for _ in range(int(results.outputs)):
            (call,) = struct.unpack_from("Q", memory, position)
            outputs, position = outputs_at(memory, self.layout, position + 8)
            yield call, outputs

    def _append(self, slot: Slot, parts: list[NDArray[Any]]) -> tuple[int, int, int]:
        """Returns the index of the slot, and the offset and size of what was written."""
        with open(self.descriptor, "wb", closefd=False) as file:
            start = file.seek(0, os.SEEK_END)
            size = sum(file.write(bytes_of(slot, part)) for part in parts)
        return self.layout.index(slot), start, size


def checksum_of(outputs: Arrays) -> int:
    """A checksum of all bits of the outputs, as `rooflab_checksum` computes it."""
    total, position = 0, 1
    for array in outputs.values():
        memory = array.ravel("K").view(np.uint8)
        for start in range(0, memory.size, 8 * _WORDS_AT_ONCE):
            part = memory[start : start + 8 * _WORDS_AT_ONCE]
            words = np.frombuffer(part.tobytes() + bytes(-part.size % 8), np.uint64)
            positions = np.arange(position, position + words.size, dtype=np.uint64)
            words = words + positions * np.uint64(0x9E3779B97F4A7C15)
            words = (words ^ words >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
            total += int((words ^ words >> np.uint64(32)).sum())
            position += words.size
    return total % 2**64 >> 12
