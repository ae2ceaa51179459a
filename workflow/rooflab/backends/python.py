"""Python variants. `python_shim.py` runs them, in our interpreter or in the user's."""

import importlib.metadata
import json
import os
import platform
import shutil
import sys
from functools import cache
from pathlib import Path

from rooflab.backends import process
from rooflab.backends.base import Backend, Product, Recipe
from rooflab.backends.runtime import Runtime
from rooflab.core.digest import file_digest
from rooflab.core.errors import PointFailure
from rooflab.machine.card import gpus_key
from rooflab.spec.objects import PythonOptions
from rooflab.spec.python_files import imports_of

_SHIM = Path(__file__).with_name("python_shim.py")
_METHOD = 2
"""Raise this when a change to the shim could change a stored result."""
_IMPORT_LIMITS = process.Limits(seconds=300, bytes=2**62)


class PythonBackend(Backend):
    def identify(self, recipe: Recipe) -> object:
        """Another interpreter's packages are known once it has run, and are watched as files."""
        variant, options, packages = recipe.variant, _options(recipe), _packages(recipe)
        if options.interpreter:
            found = _interpreter(recipe)
            tools = [options.interpreter, found and file_digest(found)]
        else:
            tools = [platform.python_version(), *filter(None, map(_version, sorted(packages)))]
        arguments = [(argument.name, argument.intent) for argument in recipe.kernel.arguments]
        how = (options.module, options.arrays, variant.call, variant.device, variant.env, arguments)
        return tools, how, gpus_key(), _METHOD  # A framework may use a GPU without being told to.

    def build(self, recipe: Recipe, folder: Path, runtime: Runtime) -> Product:
        """There is nothing to compile, but the function must import and its signature agree."""
        variant, options, description = recipe.variant, _options(recipe), folder / "python.json"
        obstacle, listing = folder / "obstacle.txt", folder / "imported.json"
        if not (python := _interpreter(recipe)):
            why = f"There is no interpreter '{options.interpreter}'."
            raise PointFailure(
                "skipped", f"{why} A path is relative to the folder of the YAML file."
            )
        arguments = recipe.kernel.arguments
        build: dict[str, object] = {
            "harness": runtime.library,
            "listing": str(listing),
            "obstacle": str(obstacle),
            "source": variant.sources[0] if variant.sources else "",
            "module": options.module,
            "folder": variant.folder,
            "function": variant.function,
            "call": variant.call,
            "hooks": variant.hooks,
            "arrays": options.arrays,
            "device": variant.device,
            "tunables": recipe.tunables,
            "intents": {a.name: "scalar" if a.value else a.intent for a in arguments},
            "returns": recipe.kernel.returns is not None,
        }
        if revision := variant.revision:
            exported = revision.place(Path(revision.repository))
            results = Path(revision.folder).parents[1]
            build["revision"] = revision.repository, str(exported), str(results)
        description.write_text(json.dumps(build))
        program = (python, "-B", str(_SHIM), str(description))  # -B: leave no files behind.
        env = os.environ | variant.env
        with process.ProcessSupervisor(runtime) as supervisor:
            finished = supervisor.run(program, _IMPORT_LIMITS, env, variant.folder)
        if obstacle.exists():
            raise PointFailure("skipped", obstacle.read_text())
        if not finished.succeeded and "No module named 'numpy'" in finished.output:
            raise PointFailure(
                "skipped", f"The variant needs the package 'numpy'. Install it for {python}."
            )
        if not finished.succeeded:
            why = finished.output.strip() or process.failure_of(finished, _IMPORT_LIMITS).message
            raise PointFailure("build_failed", why)
        if not listing.exists():
            raise PointFailure("build_failed", f"{python} ended without importing the function.")
        imported = json.loads(listing.read_bytes())
        own = (str(file) for source in variant.sources for file in imports_of(Path(source))[0])
        used = tuple(dict.fromkeys([*own, *imported["files"]]))
        return Product(program, tuple(imported["versions"]), used_to_run=used)


def _options(recipe: Recipe) -> PythonOptions:
    assert recipe.variant.python is not None
    return recipe.variant.python


def _interpreter(recipe: Recipe) -> str | None:
    """Links are not followed: a virtual environment is found through the link's own place."""
    name = _options(recipe).interpreter or sys.executable
    path = Path(recipe.variant.folder, Path(name).expanduser())
    if (path / "bin" / "python").exists():
        return shutil.which(str(path / "bin" / "python"))
    return shutil.which(str(path) if "/" in name else name)


def _packages(recipe: Recipe) -> set[str]:
    named = {name for source in recipe.variant.sources for name in imports_of(Path(source))[1]}
    return {"numpy", _options(recipe).module.partition(".")[0], *named} - {""}


@cache
def _version(package: str) -> str | None:
    try:
        return f"{package} {importlib.metadata.version(package)}"
    except importlib.metadata.PackageNotFoundError:
        # It is imported under another name, as sklearn is. This look-up is slow.
        names = importlib.metadata.packages_distributions().get(package, [])
        return ", ".join(f"{name} {importlib.metadata.version(name)}" for name in names) or None
