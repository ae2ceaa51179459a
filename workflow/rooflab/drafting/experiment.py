"""Writes an experiment for a function, tries to build it, and lists it in the config."""

import os
import re
import shlex
import tempfile
from dataclasses import dataclass
from pathlib import Path

from rooflab.backends.base import Recipe
from rooflab.backends.native import NativeBackend
from rooflab.backends.runtime import prepare_runtime
from rooflab.core.errors import Location, PointFailure, RooflabError
from rooflab.core.files import write_atomically
from rooflab.core.names import require_experiment_name
from rooflab.core.user_text import for_users
from rooflab.core.workspace import Workspace
from rooflab.drafting import compiled, python
from rooflab.drafting.draft import BLANK, Draft, DraftLine, listed
from rooflab.drafting.sources import MOST_REMEDIES, Needs
from rooflab.spec.axes import DEFAULT_COMPILER
from rooflab.spec.config import load_config
from rooflab.spec.document import source_text
from rooflab.spec.experiment import load_experiment
from rooflab.spec.languages import LANGUAGES, plain_name
from rooflab.spec.values import words

_NOT_DEDUCED = re.compile(r"couldn.t (deduce|infer) template")


@dataclass(frozen=True)
class Added:
    name: str
    path: Path
    is_listed: bool
    fault: str
    """Why it does not build, although nothing is left to fill in."""


def add_experiment(
    workspace: Workspace, source: str, function: str, name: str | None, flags: str
) -> Added:
    if Path(function).is_file() and not Path(source).is_file() and "." in function:
        words_meant = shlex.join([function, source])
        raise RooflabError(f"the file comes before the function. Write: rooflab add {words_meant}")
    function = re.sub(r"\s*\([^()]*\)[\s;]*$", "", function)  # It may be typed as a call.
    name = plain_name(function) if name is None else name
    require_experiment_name(name, Location("--name"))
    if not name or not re.fullmatch(r"[\w:<>, .*&()+-]+", function):
        raise RooflabError(
            f"'{function if name else name}' is not a valid name for a function or an experiment."
        )
    file, fault = Path(source).absolute(), ""
    is_module = not file.exists() and file.suffix.lower() not in (
        *filter(None, LANGUAGES),
        ".py",
        ".cu",
    )
    if file.is_dir():
        raise Location(source).error("this is a folder. Name the file that holds the function.")
    if not (file.is_file() or (is_module and re.fullmatch(r"[\w.]+", source))):
        raise Location(source).error("there is no such file.")
    path = workspace.root / "config" / "experiments" / f"{name}.yaml"
    if os.path.lexists(path) or name in load_config(workspace).experiments:
        raise RooflabError(
            f"there is an experiment '{name}' already. Choose another name with --name."
        )
    if is_module:
        draft = python.guess(source, function)
        draft.variant["function"] = DraftLine(f"{source}:{function}")
        _create(path, draft)
    elif file.suffix == ".py":
        draft = python.guess(str(file), function)
        draft.variant = {
            "source": DraftLine(_relative(file, path)),
            "function": DraftLine(function),
        }
        _create(path, draft)
    elif file.suffix.lower() in LANGUAGES:
        needs = Needs(file, list(map(_absolute, words(flags, Location("--flags")))))
        fault = _add_compiled(workspace, path, needs, function)
    else:
        raise Location(source).error(
            "'rooflab add' reads only C, C++, Fortran and Python files. For CUDA or a whole "
            "program, write the experiment by hand."
        )
    config = workspace.root / "config" / "config.yaml"
    if text := listed(config, name):
        write_atomically(config.resolve(), text)
    return Added(name, path, text is not None, fault)


def _add_compiled(workspace: Workspace, path: Path, needs: Needs, function: str) -> str:
    """Builds repeatedly, and adds what each failed build shows to be missing."""
    given, overloads = list(needs.flags), needs.signatures(function)
    signature = min(overloads, key=lambda s: sum(p.form == "other" for p in s.parameters))
    is_fortran = needs.language == "fortran"
    macro = r"\bREAL_KIND\b" if is_fortran else r"\bREAL\b"
    text = f"{function} {source_text(needs.file)}"
    is_real = bool(re.search(macro, text)) and "-UREAL" not in needs.flags
    draft = compiled.guess(signature, is_fortran, is_real)
    call = draft.variant

    def describe() -> None:
        sources = [_relative(source, path) for source in needs.sources]
        flags = [f"-I{_relative(Path(f[2:]), path)}" if f[:3] == "-I/" else f for f in needs.flags]
        several = "which overload it is, by the arguments" * (len(overloads) > 1)
        entries = {
            "source": DraftLine(sources, "the other files")
            if sources[1:]
            else DraftLine(sources[0]),
            "function": DraftLine("" if call else signature.name, several),
            "extra_flags": DraftLine(shlex.join(flags), "what it needs" * (needs.flags != given)),
            "libraries": DraftLine(needs.libraries, "what it needs"),
        }
        draft.variant = {key: entry for key, entry in entries.items() if entry.value} | call

    describe()
    _create(path, draft)
    fault = ""
    for _ in range(MOST_REMEDIES * (BLANK not in draft.text())):
        if not (fault := _build(workspace, path.stem)) or not needs.remedy(fault):
            break
        describe()
        write_atomically(path, draft.text())
    if signature.kind == "template" and not call and _NOT_DEDUCED.search(fault):
        request = "the template's arguments"
        draft.variant["function"] = DraftLine(f"{signature.name}<{BLANK}>", request=request)
        write_atomically(path, draft.text())
        return ""
    return fault


def _build(workspace: Workspace, name: str) -> str:
    """Returns what is wrong, if anything."""
    try:
        (kernel,) = load_experiment(workspace, load_config(workspace), name).kernels.values()
        (variant,) = kernel.variants.values()
        recipe = Recipe(kernel, variant, "fp64", DEFAULT_COMPILER, "-march=native", {})
        with tempfile.TemporaryDirectory() as folder:
            NativeBackend().build(recipe, Path(folder), prepare_runtime(workspace.work))
    except (PointFailure, RooflabError) as failure:
        return for_users(str(failure))
    return ""


def _create(path: Path, draft: Draft) -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("x") as file:
        file.write(draft.text())


def _absolute(flag: str) -> str:
    """The user means a folder as seen from here, and a build runs in the experiment's folder."""
    return (
        flag[:2] + str(Path(flag[2:]).absolute()) if flag[:2] in ("-I", "-L") and flag[2:] else flag
    )


def _relative(target: Path, experiment: Path) -> str:
    """A path that shares no more than the root with the workspace stays absolute."""
    target, folder = target.parent.resolve() / target.name, experiment.parent.resolve()
    is_near = target.parts[:2] == folder.parts[:2]
    return os.path.relpath(target, folder) if is_near else str(target)
