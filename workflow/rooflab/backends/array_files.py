"""The files through which a whole program gets its inputs and gives its outputs.

Raw and text files hold an array in the order that it has in memory.
"""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rooflab.backends.protocol import bytes_of, dtype_of, in_shape
from rooflab.backends.values import as_declared, as_held, fits_shape
from rooflab.core.errors import PointFailure
from rooflab.core.types import TYPES
from rooflab.spec.layout import Slot

SUFFIXES = {"": ".bin", "text": ".txt", "npy": ".npy"}
_TRUTHS = {"true": "1", "t": "1", "false": "0", "f": "0"}


def as_word(value: NDArray[Any], slot: Slot) -> int | float | str:
    """A scalar for a command line. A complex one is `(re,im)`, which C++ and Fortran both read."""
    return "({},{})".format(*value.tolist()) if slot.is_complex else value.item()


def write_array(path: Path, form: str, values: NDArray[Any], slot: Slot) -> None:
    if form == "npy":
        np.save(path, np.asarray(as_declared(values, slot), order="F" if slot.is_column else "C"))
    elif form == "text":
        stored, rank = values.transpose(slot.axes), len(slot.declared_shape)
        width = stored.shape[rank - 1] if rank > 1 and slot.size else 1
        rows, is_float = (
            stored.reshape(-1, width * (1 + slot.is_complex)),
            TYPES[slot.type].is_float,
        )
        np.savetxt(path, rows.astype(float) if is_float else rows, "%.17g" if is_float else "%d")
    else:
        path.write_bytes(bytes_of(slot, values))


def read_array(path: Path, form: str, slot: Slot) -> NDArray[Any]:
    """Raises `PointFailure` unless the file holds this array, and nothing more."""
    name, type_name = slot.name, slot.declared_type
    if not path.is_file():
        raise PointFailure(
            "wrong", f"The program wrote no file for {name} at the path that it was given."
        )
    if form == "" and (size := path.stat().st_size) != slot.nbytes:
        raise PointFailure(
            "wrong",
            f"The program wrote {size} bytes for {name}, but "
            f"{slot.nbytes // TYPES[type_name].itemsize} values of {type_name} take "
            f'{slot.nbytes}. If the file is text, name it "{{{name}:text}}".',
        )
    try:
        values = _read(path, form, slot)
    except (ValueError, EOFError, TypeError, OverflowError) as error:
        why = (
            f"The program wrote a file for {name} that is not {form} with {type_name} values: "
            f"{error}"
        )
        raise PointFailure("wrong", why) from None
    if values.size != slot.size:
        raise _wrong_shape(values, slot, slot.shape)
    return in_shape(values, slot)


def _wrong_shape(values: NDArray[Any], slot: Slot, shape: tuple[int, ...]) -> PointFailure:
    why = (
        f"The program wrote {list(values.shape)} values for {slot.name}, not {list(shape or (1,))}."
    )
    return PointFailure("wrong", why)


def _read(path: Path, form: str, slot: Slot) -> NDArray[Any]:
    """The numbers in their order in memory."""
    dtype, is_float = dtype_of(slot.type), TYPES[slot.type].is_float
    if form == "":
        return np.frombuffer(path.read_bytes(), dtype)
    if form == "npy":
        saved = np.lib.format.open_memmap(path, mode="r")
        if not fits_shape(saved, slot):
            raise _wrong_shape(saved, slot, slot.declared_shape)
        held = as_held(saved, slot)
        held = held.transpose(slot.axes) if held.shape == slot.shape else held
        is_whole = not is_float and held.dtype.kind in "iub"
        values = held.astype(dtype, "C", "unsafe" if is_whole else "same_kind")
        if is_whole and not np.array_equal(values, held):
            raise ValueError("some do not fit that type")
        return np.asarray(values).reshape(-1)
    words = re.sub(r"[,()]", " ", path.read_text()).split()
    if slot.type == "bool":
        words = [_TRUTHS.get(word.lower(), word) for word in words]
    with np.errstate(over="ignore"):
        return np.array(words, float).astype(dtype) if is_float else np.array(words, dtype)
