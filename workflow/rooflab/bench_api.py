"""`rooflab.bench`: compare functions on given arguments, with no workspace and no YAML."""

import os
import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rooflab.analysis.front_ends import BENCH, reworded
from rooflab.api import Lab, Run
from rooflab.backends.python_arrays import kind_of, kind_taken, to_numpy
from rooflab.backends.python_binding import returns_nothing
from rooflab.backends.python_call import CallAsReference, FunctionCall
from rooflab.core.errors import Location, RooflabError
from rooflab.core.types import PRECISIONS, TYPES
from rooflab.core.units import show_seconds
from rooflab.core.workspace import Workspace
from rooflab.pipeline.function_objects import save

Function = Callable[..., Any]
Arrays = dict[str, NDArray[Any]]

_TYPE_NAMES = {element.numpy_name: name for name, element in TYPES.items() if name != "size_t"}
_KERNEL_KEYS = ("flops", "bytes", "ops", "tolerance", "accumulate")
_CONFIG_KEYS = ("probe", "hardware", "fresh")


class _BenchLab(Lab):
    _front_end = BENCH


class _ScratchLab(_BenchLab):
    """Its folder is about to be deleted, so no time is spent on figures and pages."""

    _writes_files = False


class Benchmark(Run):
    """A run that prints as a short table of its times."""

    def __repr__(self) -> str:
        lines, several = [], not self.summary["variant"].is_unique
        for row in self.summary.to_dict("records"):
            name = row["variant"] + several * f" ({row['threads']} threads, {row['cache']})"
            if np.isnan(row["time_s"]):
                lines.append((name, f"{row['status']}: {row['message']}"))
                continue
            ratio = row.get("speedup", np.nan)
            compared = "" if np.isnan(ratio) else f"  {ratio:8.3g}x"
            lines.append((name, f"{show_seconds(row['time_s']):>9}{compared}  {row['status']}"))
        width = max(len(name) for name, _ in lines)
        return "\n".join(f"{name:{width}}  {text}" for name, text in lines)


def bench(
    functions: Mapping[str, Function] | Sequence[Function] | Function,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    folder: str | os.PathLike[str] | None = None,
    **keys: Any,
) -> Run:
    """Check and time `function(*args, **kwargs)` for each function. The first is the reference.

    The outputs are what the first returns, and the arrays that it changes. `keys` are those of an
    experiment (`sweep`, `measure`), of a kernel (`flops`, `tolerance`), `probe` and `hardware`.
    With `folder`, the results are kept in that workspace, and reused unless `fresh` is set.
    """
    named = _named(functions)
    if not isinstance(args, tuple | list):
        raise RooflabError("'args' must be a tuple. For one argument, write args=(x,).")
    if not isinstance(kwargs, Mapping | None):
        raise RooflabError("'kwargs' must be a dict, such as {'axis': 1}.")
    if not isinstance(sweep := keys.pop("sweep", None) or {}, Mapping):
        raise RooflabError("'sweep' must be a dict, such as {'threads': [1, 2]}.")
    call, arrays = _call_of(next(iter(named.values())), args, kwargs or {})
    first = next(iter(named))
    changed, returned = _outputs(first, call, arrays)
    floats = [_precision(array) for array in arrays.values()]
    floats = floats if any(floats) else [_precision(array) for array in returned.values()]
    by_width = sorted(filter(None, floats), key=lambda name: TYPES[name].significand_bits)
    precision = by_width[-1] if by_width else "fp64"

    config = {"probe": False} | {key: keys.pop(key) for key in _CONFIG_KEYS if key in keys}
    with tempfile.TemporaryDirectory(prefix="rooflab-bench-") as scratch:
        Path(scratch, "config").mkdir()
        lab = _BenchLab(folder, **config) if folder else _ScratchLab(scratch, **config)
        workspace = Workspace(lab.path)
        reference = CallAsReference(
            call, _reference_types(first, call, arrays), changed, [*returned]
        )
        objects = {"function": reference, "own": call.function}
        kernel = {
            "arguments": _arguments(workspace, arrays, changed, returned, precision),
            "reference": save(workspace, objects, Location(first), entry="reference"),
            "variants": {n: _variant(workspace, n, f, call, args) for n, f in named.items()},
            **({"accumulate": by_width[0]} if by_width else {}),
            **{key: keys.pop(key) for key in _KERNEL_KEYS if key in keys},
        }
        sweep = {"precision": precision, **sweep}
        experiment = {"kernel": kernel, "sweep": sweep, "baseline": {"variant": first}, **keys}
        try:
            return Benchmark(lab.run(experiment, name="bench")._record)
        except RooflabError as error:
            raise RooflabError(reworded(str(error), BENCH)) from None


def _named(functions: Any) -> dict[str, Function]:
    if isinstance(functions, Mapping):
        named = {str(name): function for name, function in functions.items()}
    else:
        listed = functions if isinstance(functions, list | tuple) else [functions]
        names = [getattr(f, "__name__", type(f).__name__).strip("<>") for f in listed]
        labels = [n if names.count(n) == 1 else f"{n}_{i}" for i, n in enumerate(names, 1)]
        named = dict(zip(labels, listed, strict=True))
    if not named or not all(map(callable, named.values())):
        raise RooflabError(
            "the first argument must be a function, or a dict or list of functions, as in "
            'bench({"a": f, "b": g}, args=(x,)).'
        )
    return named


def _call_of(
    function: Function, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[FunctionCall, Arrays]:
    """Arrays are declared as arguments. Every other value is passed as it is."""
    arrays, constants, words, devices = {}, {}, [], set()
    names: dict[int, str] = {}
    for index, (key, value) in enumerate([*((None, value) for value in args), *kwargs.items()]):
        name = names.setdefault(id(value), f"arg{index}")
        if key is not None and not key.isidentifier():
            raise RooflabError(f"the key {key!r} in 'kwargs' is not a valid name for a parameter.")
        words.append(name if key is None else f"{key}={name}")
        if _is_array(value):
            arrays[name] = to_numpy(value)
            devices.add("gpu" if "cuda" in str(getattr(value, "device", "")).lower() else "cpu")
        else:
            constants[name] = value
    text, device = f"function({', '.join(words)})", "gpu" if "gpu" in devices else "cpu"
    return FunctionCall(function, text, constants, _kind(function, args), device), arrays


def _is_array(value: Any) -> bool:
    is_dense = "sparse" not in str(getattr(value, "layout", ""))
    is_foreign = kind_of(value) in ("torch", "jax") and hasattr(value, "__array__") and is_dense
    if not (is_foreign or type(value) in (np.ndarray, np.memmap)) or not value.ndim:
        return False
    return str(value.dtype).removeprefix("torch.") in _TYPE_NAMES


def _kind(function: Function, args: Sequence[Any]) -> str:
    """A function that names no framework gets the kind of array that the caller gave."""
    given = next((kind_of(value) for value in args if _is_array(value)), None)
    return kind_taken(function, returns_nothing(function)) or given or "numpy"


def _outputs(name: str, call: FunctionCall, arrays: Arrays) -> tuple[list[str], Arrays]:
    """Call the first function once, to see which arrays it changes and what it returns."""
    try:
        result, left = call(arrays)
    except Exception as error:
        raise RooflabError(f"'{name}' raised {type(error).__name__}: {error}") from error
    changed = [n for n, array in arrays.items() if to_numpy(left[n]).tobytes() != array.tobytes()]
    if result is None or any(result is left[n] for n in changed):
        parts = {}
    elif isinstance(result, Mapping):
        parts = dict(result)
    elif isinstance(result, tuple) or (
        isinstance(result, list) and len(result) > 1 and all(map(_is_array, result))
    ):
        parts = {f"result{index}": part for index, part in enumerate(result)}
    else:
        parts = {"result": result}
    if not (parts or changed):
        raise RooflabError(f"'{name}' returns nothing and changes no array, so it has no output.")
    returned = {}
    for key, part in parts.items():
        if not (isinstance(key, str) and key.isidentifier()) or key in arrays:
            raise RooflabError(
                f"'{name}' returns a dict with the key {key!r}, which cannot name an output. Use "
                "identifiers as keys."
            )
        try:
            returned[key] = to_numpy(part)
        except ValueError:
            returned[key] = np.asarray(None)
        if returned[key].dtype.name not in _TYPE_NAMES:
            raise RooflabError(
                f"'{name}' returns a {type(part).__name__} of {returned[key].dtype}, which cannot "
                f"be checked. Return numbers or arrays of: {', '.join(_TYPE_NAMES)}."
            )
    return changed, returned


def _precision(array: NDArray[Any]) -> str | None:
    name = _TYPE_NAMES[array.dtype.name]
    return name if name in PRECISIONS else TYPES[name].part


def _reference_types(name: str, call: FunctionCall, arrays: Arrays) -> dict[str, Any]:
    """The reference computes in fp64, if the function accepts that."""
    own = {key: array.dtype for key, array in arrays.items()}
    wide = own | {
        key: np.dtype("complex128" if array.dtype.kind == "c" else "float64")
        for key, array in arrays.items()
        if _precision(array)
    }
    try:
        if wide != own:
            call({key: array.astype(wide[key]) for key, array in arrays.items()})
    except Exception as error:
        warnings.warn(
            f"'{name}' fails in fp64 ({error}), so errors are measured against its result in the "
            "precision of the arguments.",
            stacklevel=3,
        )
        return own
    return wide


def _arguments(
    workspace: Workspace, arrays: Arrays, changed: list[str], returned: Arrays, precision: str
) -> dict[str, Any]:
    declared = {}
    for name, array in (arrays | returned).items():
        type_name = _TYPE_NAMES[array.dtype.name]
        argument: dict[str, Any] = {"shape": array.shape or [1], "intent": "out"}
        argument["type"] = "real" if type_name == precision else type_name
        if name in arrays:
            path = workspace.work / "functions" / f"{name}.npy"
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, array.astype(np.float32) if type_name == "bf16" else array)
            argument["init"] = {"file": path.relative_to(workspace.root)}
            argument["intent"] = "inout" if name in changed else "in"
            argument["order"] = "column" if np.isfortran(array) else "row"
        declared[name] = argument
    return declared


def _variant(
    workspace: Workspace, name: str, function: Function, call: FunctionCall, args: Sequence[Any]
) -> dict[str, str]:
    kind = _kind(function, args)
    return {
        "source": save(workspace, {"function": function, **call.constants}, Location(name)),
        "call": call.text,
        "arrays": kind,
        "device": "cpu" if kind == "numpy" else call.device,
    }
