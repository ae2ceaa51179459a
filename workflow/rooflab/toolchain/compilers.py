"""Finding compilers, and telling one from another."""

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from rooflab.core.digest import digest
from rooflab.core.errors import RooflabError
from rooflab.spec.axes import DEFAULT_COMPILER

# The `compiler` axis names a C compiler. These are its counterparts for other languages.
_FAMILIES = {
    "clang": {"c++": "clang++", "fortran": "gfortran"},
    "gcc": {"c++": "g++", "fortran": "gfortran"},
    "icx": {"c++": "icpx", "fortran": "gfortran"},
    "cc": {"c++": "c++", "fortran": "gfortran"},
}
_VARIABLES = {"c": "CC", "c++": "CXX", "fortran": "FC"}
_SEARCH_PATHS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH")


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    version: str
    identity: str


def compiler_name(name: str, language: str) -> str:
    """`gcc-13` for C is `g++-13` for C++. CC, CXX and FC override the default compiler."""
    if name == DEFAULT_COMPILER and os.environ.get(_VARIABLES[language]):
        return os.environ[_VARIABLES[language]]
    if language == "c":
        return name
    for family, fellows in _FAMILIES.items():
        if found := re.search(rf"{family}(-[\d.]+)?$", name):
            if language == "fortran" and family != "gcc":
                return fellows[language]
            return name[: found.start()] + fellows[language] + (found[1] or "")
    return name


@cache
def find_compiler(name: str) -> Compiler | None:
    """Its identity changes when another program, or another version, answers to the name."""
    program, *options = (name,) if shutil.which(name) else name.split() or [""]
    if not (path := shutil.which(program)):
        return None
    command = (str(Path(path).absolute()), *options)
    try:
        said = subprocess.run(
            [*command, "--version"], capture_output=True, text=True, errors="replace", timeout=60
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    real = Path(path).resolve()
    searched = [os.environ.get(variable) for variable in _SEARCH_PATHS]
    identity = digest(said, options, real.name, real.stat().st_size, searched)
    release = re.search(r"Cuda compilation tools.*", said)  # nvcc's first line has no version.
    version = f"nvcc: {release[0]}" if release else said.partition("\n")[0]
    return Compiler(command, version or name, identity)


def system_compiler() -> Compiler:
    """The C compiler for rooflab's own programs."""
    name = compiler_name(DEFAULT_COMPILER, "c")
    if found := find_compiler(name):
        return found
    raise RooflabError(f"there is no C compiler '{name}'. Install gcc or clang, or set CC.")


def compile_own(arguments: list[str], folder: Path) -> None:
    """Build a part of rooflab, without which nothing can run."""
    command = [*system_compiler().command, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise RooflabError(
            f"rooflab could not compile a part of itself. '{shlex.join(command)}' failed:\n"
            f"{done.stderr.strip()}"
        )
