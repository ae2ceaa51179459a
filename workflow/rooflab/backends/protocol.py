"""Our side of `harness/harness.h`: the arrays that the harness reads and writes."""

import importlib
import itertools
import mmap
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rooflab.backends.scratch import Scratch
from rooflab.core.types import TYPES
from rooflab.spec.layout import Layout, Slot

Arrays = dict[str, NDArray[Any]]

_INTENTS = ("scalar", "in", "out", "inout", "scratch")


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


def padded(size: int) -> int:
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
        outputs[slot.name] = view_of(memory, slot, position)
        position += padded(slot.nbytes)
    return outputs, position


class DataSets(Scratch):
    """Inputs of one layout, as the harness reads them."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.layout = layout
        self._count = 0
        sizes = [padded(slot.nbytes) if slot.is_input else 0 for slot in layout]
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
            slot.name: view_of(memory, slot, start + offset)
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


def view_of(memory: mmap.mmap | bytes, slot: Slot, position: int) -> NDArray[Any]:
    return in_shape(np.frombuffer(memory, dtype_of(slot.type), slot.size, position), slot)
