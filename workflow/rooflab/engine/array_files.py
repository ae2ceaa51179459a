"""Load an input array from a file, and test that an array fits its declared shape and type."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rooflab.backends.values import as_held, fits_shape
from rooflab.core.point import Value
from rooflab.core.types import TYPES
from rooflab.engine.matrix_market import read_part
from rooflab.spec.layout import Slot
from rooflab.spec.objects import Argument

_MATRIX_SHAPES = {None: "[rows, columns]", "row_offsets": "[rows + 1]"}
_MATRIX_SHAPES |= dict.fromkeys(("values", "rows", "columns"), "[nnz]")


def load_array(argument: Argument, slot: Slot, scope: dict[str, Value]) -> NDArray[Any]:
    init = argument.init
    assert init is not None
    path, advice = init.path(scope), "Save the array with numpy.save."
    try:
        if init.is_matrix_file:
            advice = (
                f"Declare 'shape: {_MATRIX_SHAPES[init.part]}', and a type that holds the values."
            )
            array = read_part(path, init.part, init.base, slot.declared_shape)
        else:
            array = np.lib.format.open_memmap(path, mode="r")
        if problem := why_unfit(array, slot):
            raise ValueError(f"it {problem}")
    except (OSError, ValueError, EOFError) as error:
        raise argument.location.error(f"cannot use {path}: {error}. {advice}") from None
    return as_held(array, slot).reshape(slot.shape)


def why_unfit(array: NDArray[Any], slot: Slot) -> str | None:
    if not fits_shape(array, slot):
        return f"has shape {list(array.shape)}, but {list(slot.declared_shape)} is declared"
    if not np.can_cast(array.dtype, np.clongdouble if slot.is_complex else np.longdouble):
        return f"holds {array.dtype} values, which are not real numbers"
    if not TYPES[slot.type].is_float:
        with np.errstate(invalid="ignore"):
            if not np.array_equal(array.astype(TYPES[slot.type].numpy_name), array):
                return f"holds values that {slot.type} cannot represent"
    return None
