"""Whole programs: finding them, and running their own builds."""

import os
import shlex
import shutil
from collections.abc import Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from rooflab.backends.allocation import launcher_environment
from rooflab.backends.base import Backend, Placement, Product, Recipe
from rooflab.backends.command_build import in_place, run_build
from rooflab.backends.environment import command_environment, rank_binding, unpinned_environment
from rooflab.backends.runtime import Runtime
from rooflab.backends.shim import C_TYPES
from rooflab.backends.tracing import current_trace
from rooflab.core.digest import contents_digest, file_digest
from rooflab.core.errors import PointFailure
from rooflab.core.point import Point, Scope, Value
from rooflab.spec.command import BUILD_FOLDER, Command
from rooflab.spec.words import Word, fill

if TYPE_CHECKING:
    from rooflab.backends.runner import Runner

# Any other file that a command names may be one that it writes.
_CODE = ".c .cc .cpp .cxx .cu .f .f90 .go .rs .py .sh .jl .r .pl .rb .js .lua .jar .mk"


class CommandBackend(Backend):
    is_program = True

    def identify(self, recipe: Recipe) -> object:
        """The values are the same before and after the build, since they omit its products."""
        command, folder = _command(recipe), recipe.variant.folder
        scope = build_scope(recipe, BUILD_FOLDER)
        build, words = (_known_words(each, scope) for each in (command.build, command.words))
        tools = [find_program(w, folder) for w in (*build[:1], words[0]) if "/" not in w]
        return (
            ([word.text for word in command.words], build),
            {name: word.text for name, word in command.env.items() if build},
            [word for word in words if word is words[0] or "/" in word or _is_source(word)],
            [tool and _program_digest(tool, Path(tool).stat().st_mtime_ns) for tool in tools],
            None if build else contents_digest(_code_among(words, folder)),
            os.geteuid() == 0,  # Open MPI refuses to run as root.
        )

    def build(self, recipe: Recipe, folder: Path, runtime: Runtime) -> Product:
        command, home = _command(recipe), recipe.variant.folder
        scope = build_scope(recipe, str(folder))
        build, words = (_known_words(each, scope) for each in (command.build, command.words))
        if "/" not in words[0] or not build:
            _require_program(words[0], home, "skipped")
        placed = {}
        if build:
            env = {name: w.filled(scope) for name, w in command.env.items() if w.is_known_in(scope)}
            tool = _require_program(build[0], home, "skipped")
            program = os.path.realpath(Path(home, words[0]))
            placed = run_build([tool, *build[1:]], env, home, program, folder, runtime)
        named = (*recipe.variant.sources, *_code_among(words, home))
        return Product(
            program=(_require_program(words[0], home, "build_failed"),),
            tools=(),
            commands=(shlex.join(build),) if build else (),
            used_to_run=tuple(path for path in named if os.path.realpath(path) not in placed),
            folder=str(folder),
            placed=placed,
        )

    def follows_precision(self, recipe: Recipe) -> bool:
        command = _command(recipe)
        has_own_folder = not command.build or BUILD_FOLDER in command.names
        is_told = {"REAL", "precision", "itemsize"} & set(command.names)
        is_in_files = any(field.form == "npy" for field in command.files.values())
        return has_own_folder and bool(is_told or is_in_files)

    def identify_run(self, recipe: Recipe, point: Point, scope: Scope) -> object:
        command = _command(recipe)
        values = [scope.get(name) for name in command.names]
        run = command.key, values, point.ranks, point.tunables, point.flags
        stdin = command.stdin and file_digest(command.stdin)
        return *run, command.directory, stdin, command.pin, command.exit_status

    def runner(self, recipe: Recipe, product: Product, at: Placement) -> "Runner":
        from rooflab.backends.command_runner import CommandRunner  # NumPy is slow to import.

        env, cpus = unpinned_environment(), at.cpus if _command(recipe).pin else ()
        if _command(recipe).pin:
            env = command_environment(at.point.threads, at.point.ranks, cpus, recipe.variant.env)
            if at.nodes == 1:  # The CPUs of other nodes are not known.
                words = [*(word.text for word in _command(recipe).words), *recipe.variant.env]
                env |= rank_binding(at.point.threads, cpus, words)
            env |= launcher_environment(at.point.ranks, at.point.threads, int(at.scope["cores"]))
        supervisor = at.supervisor
        if product.placed:
            supervisor = supervisor.within(partial(in_place, product.placed, supervisor.runtime))
        return CommandRunner(
            *(supervisor, product.program, at.limits, cpus, env, recipe.variant.folder),
            command=_command(recipe),
            scope={**build_scope(recipe, product.folder), **at.scope},
            folder=at.folder,
        )


def build_scope(recipe: Recipe, folder: str) -> dict[str, Value]:
    """The values that a command's words can use when it is built."""
    scope: dict[str, Value] = {
        BUILD_FOLDER: folder,
        "precision": recipe.precision,
        "REAL": C_TYPES[recipe.precision],
        "compiler": recipe.compiler or "",
        "flags": recipe.flags or "",
    }
    return scope | recipe.tunables


def find_program(name: str, folder: str) -> str | None:
    found = shutil.which(Path(folder, name) if "/" in name else name)
    return str(Path(found).absolute()) if found else None


def _command(recipe: Recipe) -> Command:
    assert recipe.variant.command is not None
    return recipe.variant.command


def _known_words(words: Sequence[Word], scope: Scope) -> list[str]:
    return fill((word for word in words if word.is_known_in(scope)), scope)


def _require_program(name: str, folder: str, status: str) -> str:
    if found := find_program(name, folder):
        return found
    if trace := current_trace():
        trace.add_files([str(Path(folder, name))])
    if Path(folder, name).is_file():
        hint = "Make it executable." if "/" in name else f"For the file here, write ./{name}."
    elif " " in name and "/" not in name.partition(" ")[2]:
        hint = "Give each word of the command as an item of the list."
    elif "/" in name:
        hint = (
            "A path is relative to the folder of the YAML file. To make the program, add a "
            "'build' command."
        )
    else:
        hint = "Install it, or put it on PATH."
    raise PointFailure(status, f"There is no program '{name}'. {hint}")


def _code_among(words: Iterable[str], folder: str) -> list[str]:
    """The programs, scripts and sources that these words name."""
    paths = (Path(folder, word) for word in words)
    return [
        str(path)
        for path in paths
        if os.access(path, os.R_OK if _is_source(path.name) else os.X_OK) and path.is_file()
    ]


def _is_source(word: str) -> bool:
    return Path(word).suffix.lower() in _CODE.split()


@cache
def _program_digest(path: str, _modified: int) -> str:
    return file_digest(path)
