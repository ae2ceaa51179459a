"""Joins a Python variant to the C harness, so that it is checked and timed like any other.

Run as a script: `python_shim.py BUILD.json MODE ...`, with the harness's arguments. It may run in
the user's own interpreter, from Python 3.9 on. So it imports nothing of rooflab, and nothing heavy
that the variant does not need.
"""

from __future__ import annotations

import ast
import ctypes
import faulthandler
import importlib
import inspect
import itertools
import json
import os
import re
import sys
import sysconfig
import traceback
import types
from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from rooflab.backends.python_arrays import from_numpy, kind_of, kind_taken, to_numpy
    from rooflab.backends.python_binding import (
        Binding,
        Mismatch,
        bind,
        by_output,
        returns_nothing,
        signature_of,
    )
    from rooflab.backends.python_revision import RevisionFinder
else:
    sys.path.insert(0, _HERE := str(Path(__file__).resolve().parent))
    from python_arrays import from_numpy, kind_of, kind_taken, to_numpy
    from python_binding import Binding, Mismatch, bind, by_output, returns_nothing, signature_of
    from python_revision import RevisionFinder

    sys.path[:] = [path for path in sys.path if path != _HERE]  # It must not hide the user's files.

_FIRST_SLOT = 4
_SCALAR = "0"
_RETURN = "return"
_FRAMEWORKS = ("torch", "tensorflow", "jax", "numba")
_Data = ctypes.POINTER(ctypes.c_void_p)
_Hook = ctypes.CFUNCTYPE(None, _Data)
_Call = ctypes.CFUNCTYPE(None, _Data, ctypes.c_long)


class _Hooks(ctypes.Structure):
    """`struct rooflab_kernel`."""

    _fields_ = (
        ("setup", _Hook),
        ("call", _Call),
        ("fetch", _Hook),
        ("teardown", _Hook),
        ("copy", ctypes.c_void_p),
        ("before", _Hook),
        ("after", _Hook),
    )


class _Variant:
    """Only `call` is timed. `before` converts the arrays, and `after` stores what was returned."""

    def __init__(self, build: dict[str, Any], slots: list[str]) -> None:
        self._slots, self._device, self._intents = slots, build["device"], build["intents"]
        tunables, own = build["tunables"], bool(build["source"])
        self.module = _import(build)
        self._hooks = {
            hook: _with_tunables(_find(self.module, name), tunables)
            for hook, name in build["hooks"].items()
        }
        if build["call"]:
            function, self._binding = _expression(build, self.module)
        else:
            function = _find(self.module, build["function"])
            self._binding = self._bind(function, tunables, own)
        self._function = _with_tunables(function, tunables)

        outputs = [name for name, intent in self._intents.items() if intent in ("out", "inout")]
        self._outputs = outputs + [_RETURN] * build["returns"]
        self._passed = [name for name in outputs if name in self._binding.names]
        self._to_return = [name for name in self._outputs if name not in self._passed]
        writes = returns_nothing(function) or "out" in map(self._intents.get, self._passed)
        self.kind = build["arrays"] or ("numpy" if self._hooks else self._guess(function, writes))
        self._is_copied = self.kind == "jax" or (self.kind == "torch" and self._device == "gpu")
        self._may_replace = not (self._hooks or self._to_return or writes)
        self._originals: dict[str, Any] = {}
        self._views: dict[str, Any] = {}
        self._values: dict[str, Any] = {}
        self._state: list[Any] = []
        self._wait: Callable[[Any], Any] | None = None
        self._result = None

    def _bind(self, function: Any, tunables: dict[str, Any], own: bool) -> Binding:
        names = list(self._intents)
        if "setup" not in self._hooks:
            return bind(function, self._intents, tunables, own)
        for hook, given in ((function, ["state", *names]), (self._hooks["setup"], names)):
            try:
                if found := signature_of(hook):
                    found.bind(*given, **{n: 0 for n in tunables if n in found.parameters})
            except TypeError as error:
                raise Mismatch(
                    f"The function cannot be called with ({', '.join(given)}): {error}"
                ) from None
        return Binding(names, {})

    def _guess(self, function: Any, writes: bool) -> str:
        """A function such as `x.softmax(0)` names no framework, but its file imports one."""
        imported = {kind_of(value) for value in vars(self.module).values()} - {None}
        alone = imported.pop() if len(imported) == 1 and not writes else None
        return kind_taken(function, writes) or alone or "numpy"

    def setup(self, data: Any) -> None:
        views = [_view(slot, data[index]) for index, slot in enumerate(self._slots)]
        self._views = dict(zip([*self._intents, _RETURN], views))
        self._windows = dict(zip(self._views, map(_window, self._slots, views)))
        self._convert()
        if "setup" in self._hooks:
            self._state = [self._hooks["setup"](*self._values.values())]
            self._convert_call()
        self._synchronize = self._bound("synchronize")
        if self._is_copied and self.kind == "torch":
            self._synchronize = sys.modules["torch"].cuda.synchronize
        self._synchronize()

    def before(self, _: Any) -> None:
        if self._may_replace and not self._originals:
            self._originals = {name: self._views[name].tobytes() for name in self._passed}
        if self._is_copied:
            self._convert()
            self._synchronize()

    def call(self, _: Any, calls: int) -> None:
        """Each call frees the result of the one before it, as in `timeit`."""
        function, arguments, wait = self._called, self._arguments, self._wait
        if calls:
            self._result = None
            if wait:
                for _ in itertools.repeat(None, calls - 1):
                    wait(function(*arguments))
                self._result = wait(function(*arguments))
            else:
                for _ in itertools.repeat(None, calls - 1):
                    function(*arguments)
                self._result = function(*arguments)
        self._synchronize()

    def after(self, _: Any) -> None:
        if "jax" in sys.modules and not self._wait:  # JAX returns before it has computed.
            jax = sys.modules["jax"]
            if any(kind_of(leaf) == "jax" for leaf in jax.tree_util.tree_leaves(self._result)):
                self._wait = jax.block_until_ready
        if self._is_copied and self.kind == "torch":
            for name in self._passed:
                self._store(name, self._values[name])
        if "fetch" not in self._hooks:
            self._store_result()

    def fetch(self, _: Any) -> None:
        self._bound("fetch")()
        self._store_result()

    def teardown(self, _: Any) -> None:
        self._bound("teardown")()

    def hooks(self) -> _Hooks:
        fetch = _Hook(_fatal(self.fetch)) if "fetch" in self._hooks else _Hook()
        setup, teardown, before, after = (
            _Hook(_fatal(hook)) for hook in (self.setup, self.teardown, self.before, self.after)
        )
        return _Hooks(setup, _Call(_fatal(self.call)), fetch, teardown, None, before, after)

    def _convert(self) -> None:
        for name, intent in self._intents.items():
            view = self._views[name]
            if intent == "scalar":
                is_plain = view.dtype.kind in "iub" or self.kind != "numpy"
                self._values[name] = view.item() if is_plain else view[()]
            elif name in self._binding.names or self._hooks:
                self._values[name] = from_numpy(view, self.kind, self._device)
        self._convert_call()

    def _convert_call(self) -> None:
        keywords = {key: self._values[name] for key, name in self._binding.keywords.items()}
        self._called = partial(self._function, **keywords) if keywords else self._function
        self._arguments = (*self._state, *map(self._values.get, self._binding.positional))

    def _store_result(self) -> None:
        if self._originals:
            # A function that leaves its in-place arrays as they were returns their new values.
            is_idle = all(self._views[n].tobytes() == was for n, was in self._originals.items())
            self._to_return = self._passed if is_idle and self._result is not None else []
            self._may_replace, self._originals = False, {}
        if self._to_return == [_RETURN] and self._result is None:
            return  # The check says that it was never written.
        if self._to_return:
            for name, value in by_output(self._result, self._to_return, self._outputs).items():
                self._store(name, value)

    def _store(self, name: str, value: Any) -> None:
        array, view, window = to_numpy(value), self._views[name], self._windows[name]
        if window and array.shape == view[window].shape:
            view = view[window]
        elif window and array.shape == view.shape and self._intents[name] == "out":
            array, view = array[window], view[window]  # It cannot leave the rest unwritten.
        if array.shape not in (view.shape, (view.size,)) and not array.size == view.size == 1:
            raise Mismatch(
                f"The function returned '{name}' with the shape {list(array.shape)}, but the YAML "
                f"file declares {list(view.shape)}."
            )
        array, is_whole = array.reshape(view.shape), view.dtype.kind in "iub"
        if array.dtype.kind in "biufV" + "c" * (view.dtype.kind == "c"):
            with np.errstate(all="ignore"):
                view[...] = array
            if not is_whole or array.dtype == view.dtype or np.array_equal(view, array):
                return
        raise Mismatch(
            f"For '{name}', the function gave {array.dtype} values that {view.dtype} cannot hold."
        )

    def _bound(self, hook: str) -> Callable[[], Any]:
        """The hook, with as many of the declared arguments as it takes."""
        if hook not in self._hooks:
            return lambda: None
        given = [*self._state, *self._values.values()]
        kinds = [p.kind for p in inspect.signature(self._hooks[hook]).parameters.values()]
        taken = sum(kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD for kind in kinds)
        return partial(
            self._hooks[hook],
            *(given if inspect.Parameter.VAR_POSITIONAL in kinds else given[:taken]),
        )


def _import(build: dict[str, Any]) -> Any:
    if "revision" in build:
        RevisionFinder(*build["revision"]).install()
    # The folder comes last, so that a variant's file may be named numpy.py.
    sys.path.append(str(Path(build["source"]).parent) if build["source"] else build["folder"])
    if not build["source"]:
        return importlib.import_module(build["module"])
    source, tunables = Path(build["source"]), build["tunables"]
    module = sys.modules["rooflab_variant"] = types.ModuleType("rooflab_variant")
    vars(module).update(tunables, __file__=str(source))
    tree = ast.parse(source.read_bytes(), source)
    # The file's own default for a tunable must not win, nor reach what is computed from it.
    tree.body = [line for line in tree.body if _assigned(line) not in tunables]
    exec(compile(tree, source, "exec", dont_inherit=True), vars(module))
    vars(module).update(tunables)
    return module


def _assigned(line: ast.stmt) -> str | None:
    targets = line.targets if isinstance(line, ast.Assign) else []
    targets = [line.target] if isinstance(line, ast.AnnAssign) else targets
    return targets[0].id if len(targets) == 1 and isinstance(targets[0], ast.Name) else None


def _find(module: Any, name: str) -> Any:
    try:
        found = reduce(getattr, name.split("."), module)
    except AttributeError:
        found = None
    if not callable(found):
        place = (
            Path(module.__file__).name if module.__name__ == "rooflab_variant" else module.__name__
        )
        raise Mismatch(f"There is no function '{name}' in {place}. Name it with 'function:'.")
    return found


def _expression(build: dict[str, Any], module: Any) -> tuple[Any, Binding]:
    """A `call`, as a function of the arguments that it uses. It sees the names of the module."""
    text, scope = build["call"], vars(module)
    if package := build["module"].partition(".")[0]:
        first = build["function"].partition(".")[0]
        scope = {package: sys.modules[package], **scope, first: getattr(module, first, None)}
        scope.update(build["tunables"])
    nodes = ast.walk(ast.parse(f"(\n{text}\n)", "<call>", "eval"))
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    names = [name for name in build["intents"] if name in used]
    code = compile(f"lambda {', '.join(names)}: (\n{text}\n)", "<call>", "eval")
    return eval(code, scope), Binding(names, {})


def _environment(module: Any) -> dict[str, list[str]]:
    """What the variant has imported: versions for people, and files that change with them."""
    standard = tuple(sysconfig.get_path(name) for name in ("stdlib", "platstdlib"))
    files = {getattr(module, "__file__", None)}
    versions = [f"Python {sys.version.split()[0]}"]
    for name, each in sorted(sys.modules.items()):
        file = getattr(each, "__dict__", {}).get("__file__")
        if not isinstance(file, str) or Path(file).parent == Path(__file__).parent:
            continue
        if "-packages/" not in file:  # No installer put it there: a library under development.
            files.update(() if file.startswith(standard) else [file])
        elif "." not in name and isinstance(version := vars(each).get("__version__"), str):
            versions.append(f"{name} {version}")
            files.update([file, *map(str, Path(file).parents[1].glob(f"{name}-*-info/METADATA"))])
    return {"versions": versions, "files": sorted(filter(None, files))}


def _with_tunables(function: Callable[..., Any], tunables: dict[str, Any]) -> Callable[..., Any]:
    found = signature_of(function) if tunables else None
    given = {name: value for name, value in tunables.items() if found and name in found.parameters}
    return partial(function, **given) if given else function


def _view(slot: str, address: int) -> Any:
    _, _, _, size, _, _, type_name, shape, _ = slot.split(":")
    if type_name == "bfloat16":
        importlib.import_module("ml_dtypes")
    memory: Any = (ctypes.c_char * int(size)).from_address(address)
    extents = [int(n) for n in re.findall(r"\d+", shape)]
    return np.frombuffer(memory, type_name).reshape(extents, order="F" if "F" in shape else "C")


def _window(slot: str, view: Any) -> tuple[slice, ...]:
    """An output's `region`, or nothing."""
    ranges = re.findall(r"(\d+)-(\d+)", slot.rpartition(":")[2])[: view.ndim]
    return tuple(slice(int(start), int(stop)) for start, stop in ranges)


def _allow_wide_jax_arrays(slots: list[str]) -> None:
    """By default JAX silently narrows 64-bit arrays. This setting widens its own arrays too."""
    names = {slot.split(":")[6] for slot in slots if not slot.startswith(_SCALAR)}
    is_narrow = names & {"float32", "float16", "bfloat16", "complex64"}
    if names & {"float64", "complex128"} or (names & {"int64", "uint64"} and not is_narrow):
        os.environ.setdefault("JAX_ENABLE_X64", "1")


def _fatal(hook: Callable[..., None]) -> Callable[..., None]:
    """ctypes would print an exception and go on."""

    def run(*arguments: Any) -> None:
        try:
            hook(*arguments)
        except BaseException as error:
            _report(error)

    return run


def _obstacle(error: BaseException, module: str) -> str | None:
    """Why the variant cannot run here, if that is no fault of its own."""
    from unittest import SkipTest  # Slow to import.

    optional = (*_FRAMEWORKS, module.partition(".")[0])
    if isinstance(error, ModuleNotFoundError) and error.name in optional:
        return f"The variant needs the package '{error.name}'. Install it for {sys.executable}."
    return str(error) or "The variant raised SkipTest." if isinstance(error, SkipTest) else None


def _report(error: BaseException) -> None:
    frames = traceback.extract_tb(error.__traceback__)
    # The end of the output is what users see, so a deep library's frames must not fill it.
    shown = [f for f in frames if not re.search(r"^<|-packages/|/python_[a-z]+\.py$", f.filename)][
        -3:
    ]
    place = "".join(f" ({frame.filename}:{frame.lineno})" for frame in shown)
    name = "" if isinstance(error, Mismatch) else f"{type(error).__name__}: "
    if isinstance(error, (AttributeError, TypeError)) and re.search("ndarray|Tensor", str(error)):
        place += " If it takes another kind of array, set 'arrays' to numpy, torch or jax."
    print(f"{name}{str(error)[:400]}{place}", file=sys.stderr, flush=True)
    os._exit(1)


def main() -> None:
    faulthandler.enable()  # It prints the Python line under a crash in native code.
    build, arguments = json.loads(Path(sys.argv[1]).read_bytes()), sys.argv[2:]
    _allow_wide_jax_arrays(arguments[_FIRST_SLOT:])
    try:
        variant = _Variant(build, arguments[_FIRST_SLOT:])
        importlib.import_module(variant.kind)
    except BaseException as error:
        if not arguments and (why := _obstacle(error, build["module"])):
            Path(build["obstacle"]).write_text(why)
        _report(error)
    if not arguments:
        found = _environment(variant.module)
        found["versions"] += [f"arrays: {variant.kind}"] * (variant.kind != "numpy")
        Path(build["listing"]).write_text(json.dumps(found))
        return
    argv = (ctypes.c_char_p * (len(arguments) + 1))(b"", *map(os.fsencode, arguments))
    hooks = variant.hooks()
    os._exit(ctypes.CDLL(build["harness"]).rooflab_main(ctypes.byref(hooks), len(argv), argv))


if __name__ == "__main__":
    main()
