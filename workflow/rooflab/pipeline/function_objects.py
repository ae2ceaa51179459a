"""Function objects in an experiment's dict become files, which other processes can load.

A file is named after its content, so an edited function, or new data that it closes over, is a new
source and is measured again.
"""

import hashlib
import inspect
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cloudpickle
import jinja2

from rooflab.backends.python_binding import signature_of
from rooflab.core.errors import Location
from rooflab.core.files import write_atomically
from rooflab.core.workspace import PACKAGE, Workspace

_TEMPLATE = Path(__file__).with_name("function_object.j2")
_HOOKS = ("setup", "teardown", "synchronize", "fetch")


def with_files(workspace: Workspace, experiment: Mapping[str, Any], name: str) -> dict[str, Any]:
    """The experiment, with a path in place of each function object."""
    if not isinstance(given := experiment.get("kernel"), Mapping):
        return dict(experiment)
    kernel, file = dict(given), f"<{name}>"
    for key in ("reference", "inputs"):
        if callable(function := kernel.get(key)):
            where = Location(file, key=f"kernel.{key}")
            kernel[key] = save(workspace, {"function": function}, where, entry=key)
    if isinstance(variants := kernel.get("variants"), Mapping):
        kernel["variants"] = {
            key: _variant(workspace, variant, Location(file, key=f"kernel.variants.{key}"))
            for key, variant in variants.items()
        }
    return {**experiment, "kernel": kernel}


def save(workspace: Workspace, objects: dict[str, Any], where: Location, entry: str = "") -> str:
    """Write a module whose globals are `objects`, and return its path within the workspace.

    With `entry`, the module defines `objects["function"]` under that name, with its parameters.
    """
    data = _pickled(objects, where)
    stem = hashlib.sha256(data + entry.encode()).hexdigest()[:24]
    path = workspace.work / "functions" / f"{entry or 'source'}-{stem}.py"
    parameters = _parameters(objects["function"], where) if entry else {}
    text = jinja2.Template(_TEMPLATE.read_text()).render(stem=stem, entry=entry, **parameters)
    folders = "\n".join(str(Path(folder).absolute()) for folder in sys.path)
    contents = {f"{stem}.pickle": data, f"{stem}.path": folders.encode(), path.name: text.encode()}
    for name, content in contents.items():
        if not (file := path.with_name(name)).exists() or file.read_bytes() != content:
            write_atomically(file, content)
    return str(path.relative_to(workspace.root))


def _variant(workspace: Workspace, variant: Any, where: Location) -> Any:
    if callable(variant):
        variant = {"source": variant}
    if not (isinstance(variant, Mapping) and callable(function := variant.get("source"))):
        return variant
    if "python" in variant:
        raise where.error(
            "a function object can run only in this interpreter. Remove the key 'python'."
        )
    hooks = {key: value for key, value in variant.items() if key in _HOOKS and callable(value)}
    objects = {getattr(function, "__name__", "function"): function, "function": function, **hooks}
    names = {"source": save(workspace, objects, where), "function": "function"}
    return {**variant, **names, **{hook: hook for hook in hooks}}


def _parameters(function: Any, where: Location) -> dict[str, list[str]]:
    """The parameters of a `def` that calls the function. An optional one has the default `...`."""
    if (signature := signature_of(function)) is None:
        raise where.error(
            "rooflab cannot read the parameters of this function. Wrap it in a lambda that names "
            "them."
        )
    every = signature.parameters.values()
    named = [p for p in every if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    required = [p for p in named if p.default is p.empty]
    optional = [f"{p.name}=..." for p in named if p not in required and p.kind != p.POSITIONAL_ONLY]
    rest = ["**_rest" for p in every if p.kind == p.VAR_KEYWORD]
    return {
        "parameters": [*(p.name for p in required), *optional, *rest],
        "positional": [p.name for p in required if p.kind == p.POSITIONAL_ONLY],
    }


def _pickled(objects: dict[str, Any], where: Location) -> bytes:
    """Saves the user's functions as they are in memory, even if their files have changed since."""
    functions = [getattr(each, "func", each) for each in objects.values() if callable(each)]
    registered = cloudpickle.list_registry_pickle_by_value()
    found = filter(None, set(map(inspect.getmodule, functions)))
    modules = [m for m in found if _is_users(m) and m.__name__ not in registered]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(objects))
    except Exception as error:
        raise where.error(
            f"the function cannot be sent to the process that runs it: {error}. It must not refer "
            "to an open file, a lock or the like."
        ) from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _is_users(module: Any) -> bool:
    file = getattr(module, "__file__", None) or ""
    is_standard = module.__name__.partition(".")[0] in sys.stdlib_module_names
    is_installed = "-packages/" in file or file.startswith(str(PACKAGE))
    return file.endswith(".py") and not (is_standard or is_installed)
