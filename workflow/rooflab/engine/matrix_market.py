"""Matrix Market files as inputs: a dense array, or the arrays of the CSR and COO formats."""

import codecs
import gzip
import io
import math
import re
import zlib
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from rooflab.core.point import Scope
from rooflab.core.units import show_bytes
from rooflab.spec.arguments import MATRIX_SIZES, matrix_arguments
from rooflab.spec.objects import Argument, Kernel

if TYPE_CHECKING:
    from numpy.typing import NDArray

_BYTES_TO_READ = 128
"""Reading a file takes at most this much memory for each entry and each row."""
_TEXT_COPIES, _CHUNK = 8, 2**20
_WHOLE, _REAL = rb"-?\d++", rb"-?(?:\d++\.?\d*+|\.\d++)(?:[eE]-?\d++)?"
_VALUES = {"pattern": 0, "complex": 2}


def read_sizes(argument: Argument, path: str, memory: int) -> tuple[int, int, int]:
    """The rows, columns and stored entries. A symmetric file counts with both its triangles."""
    try:
        if not Path(path).is_file():
            raise ValueError("there is no such file")
        rows, columns, entries, *_ = _header(_text(path, memory // _TEXT_COPIES))
        if (needed := _BYTES_TO_READ * (rows + entries)) > memory:
            raise ValueError(f"it needs {show_bytes(needed)}, more than this machine's memory")
        return rows, columns, _read(path).nnz
    except (OSError, ValueError, EOFError, OverflowError, RuntimeError, zlib.error) as error:
        why = str(error).rstrip(".")
        raise argument.location.error(f"cannot read {path} as Matrix Market: {why}.") from None


def size_names(
    kernel: Kernel, scope: Scope, sizes: dict[str, tuple[int, int, int]]
) -> dict[str, int]:
    """The sizes of the kernel's matrices, by their names in expressions. `sizes` is by path."""
    found: dict[str, int] = {}
    for argument in matrix_arguments(kernel.arguments):
        assert argument.init is not None
        for name, size in zip(MATRIX_SIZES, sizes[argument.init.path(scope)], strict=True):
            found.setdefault(name, size)
            found[f"{argument.name}_{name}"] = size
    return found


def read_part(path: str, part: str | None, base: int, shape: tuple[int, ...]) -> "NDArray[Any]":
    """Entries are sorted by row and then by column, so CSR and COO share two of their arrays."""
    matrix = _read(path)
    if part is None:
        # This is tested first, since a dense copy of a large matrix would fill the memory.
        if shape not in (matrix.shape, (matrix.shape[0] * matrix.shape[1],)):
            raise ValueError(f"it has shape {list(matrix.shape)}, but {list(shape)} is declared")
        array = matrix.toarray().reshape(shape)
    elif part == "values":
        array = matrix.data
    else:
        indices = {"row_offsets": matrix.indptr, "columns": matrix.indices}
        array = (indices[part] if part in indices else matrix.tocoo().row).astype("int64") + base
    return cast("NDArray[Any]", array)


def _read(path: str) -> Any:
    return _read_once(path, Path(path).stat().st_mtime_ns)


@lru_cache(maxsize=2)
def _read_once(path: str, modified: int) -> Any:
    from scipy.io import mmread  # Slow to import.
    from scipy.sparse import csr_array

    text = _text(path)
    *_, form, field, symmetry = _header(text)
    stored: Any = mmread(io.BytesIO(_plain_entries(text, form, field)))
    matrix = csr_array(stored)
    matrix.sum_duplicates()
    if symmetry != "general" and form == "coordinate" and matrix.nnz < stored.nnz:
        raise ValueError(
            f"it is {symmetry}, but repeats an entry or its mirror image. Store only one "
            "triangle, or mark the file as 'general'"
        )
    return matrix


def _text(path: str, most_bytes: float = math.inf) -> bytes:
    text = bytearray()
    with gzip.open(path) if path.endswith(".gz") else Path(path).open("rb") as file:
        while chunk := file.read(_CHUNK):
            text += chunk
            if len(text) > most_bytes:
                raise ValueError("it is too large for this machine's memory")
    # SciPy 1.17 crashes on a last line that has no end.
    return bytes(text).removeprefix(codecs.BOM_UTF8) + b"\n"


def _header(text: bytes) -> tuple[int, int, int, str, str, str]:
    from scipy.io import mminfo

    return mminfo(io.BytesIO(text))


def _plain_entries(text: bytes, form: str, field: str) -> bytes:
    """Rewrites Fortran's exponents, and refuses a line that is not plain numbers.

    SciPy would silently read only the start of a value, so that 4,5 would be 4, and 1D-3 would be
    1.
    """
    size_line = re.search(rb"(?m)^[ \t]*\d.*\n", text)
    head, body = text[: (start := size_line.end() if size_line else 0)], text[start:]
    body = body.translate(bytes.maketrans(b"dD", b"ee"), b"+")
    value = _WHOLE if "integer" in field else _REAL
    numbers = [_WHOLE] * 2 * (form == "coordinate") + [value] * _VALUES.get(field, 1)
    entry = rb"[ \t]++".join(numbers)
    if bad := re.search(rb"\n(?![ \t]*+(?:%s)?[ \t\r]*+(?:\n|\Z))" % entry, b"\n" + body):
        line = head.count(b"\n") + body.count(b"\n", 0, bad.start()) + 1
        raise ValueError(
            f"line {line} must have {len(numbers)} finite numbers, as each entry of this "
            f"'{field}' matrix does"
        )
    return head + body
