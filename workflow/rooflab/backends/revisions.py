"""Variants as they were at a git revision.

The revision's files are exported to a folder of ours, and every path of the variant that leads
into the repository is changed to lead there. No such rewriting can be complete, so the files that
the build and the check were seen to read must then prove that the working tree was not used.
"""

import os
import re
import shlex
import shutil
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path

from rooflab.backends.dependencies import MISSING, UNKNOWN, Dependencies, Surroundings
from rooflab.core.digest import file_digest
from rooflab.core.git import Repository
from rooflab.core.workspace import Workspace
from rooflab.spec.objects import Revision, Variant
from rooflab.spec.path_words import replace_paths
from rooflab.spec.words import Word

_DATA = re.compile(
    r"\.(txt|[ct]sv|dat|data|in|inp|raw|np[yz]|mtx|jsonl?|xml|h5|hdf5|nc|parquet|db|sqlite|fa|fasta"
    r"|fastq|gz|bz2|xz|zst|png|jpe?g|p[bgp]m|bmp|wav)$",
    re.IGNORECASE,
)
"""Such a file is an input of a program, and inputs come from the working tree."""
NOT_MEASURED = "was not measured"
UNAFFECTED = "It uses no file of the repository, so every revision gives the same code."
_SEARCH_PATHS = ("PYTHONPATH", "LD_LIBRARY_PATH")
_UNUSED_SECONDS = 14 * 24 * 3600


def export(revision: Revision) -> None:
    """Write the revision's files, unless they are there. Jobs that race to do so all succeed."""
    folder = Path(revision.folder)
    if folder.is_dir():
        os.utime(folder)
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    (folder.parent / ".gitignore").write_text("*\n")
    # A build that calls git must fail here, and not find the repository around the workspace.
    (folder.parent / ".git").write_text("These are exported files, with no repository.\n")
    for other in folder.parent.glob("*/"):
        with suppress(FileNotFoundError):
            if time.time() - other.stat().st_mtime > _UNUSED_SECONDS:
                shutil.rmtree(other.rename(other.with_suffix(".old")), ignore_errors=True)
    draft = replace(revision, folder=tempfile.mkdtemp(dir=folder.parent))
    try:
        top = Path(revision.repository)
        Repository(top).export(revision.commit.hash, draft.place(top))
        for file in map(Path, revision.kept):
            (copy := draft.place(file)).parent.mkdir(parents=True, exist_ok=True)
            copy.unlink(missing_ok=True)
            shutil.copy(file, copy)
        Path(draft.folder).chmod(folder.parent.stat().st_mode)
        Path(draft.folder).rename(folder)
    except OSError:
        if not folder.is_dir():
            raise
    finally:
        shutil.rmtree(draft.folder, ignore_errors=True)


def missing_source(variant: Variant) -> str | None:
    """Export the variant's revision, if it has one, and say what that lacks."""
    if (revision := variant.revision) is None:
        return None
    export(revision)
    for path in map(
        Path, (*variant.sources, *([variant.project.folder] if variant.project else ()))
    ):
        if not path.exists():
            name = os.path.relpath(path, revision.place(Path(revision.repository)))
            return (
                f"The revision {revision.name} has no '{name}'. To use the file of the working "
                f"tree at every revision, as for a wrapper, list it under 'git: {{keep: [...]}}'."
            )
    if Path(variant.folder).is_relative_to(revision.folder):
        Path(variant.folder).mkdir(parents=True, exist_ok=True)
    return None


class Relocation:
    """Changes the paths of one variant, so that they lead to a revision."""

    def __init__(self, variant: Variant, revision: Revision) -> None:
        self._variant, self._revision = variant, revision
        self._home = Path(variant.folder).resolve()
        self._folder = _exported(revision, self._home) or self._home
        self._spellings = {str(revision.place(Path(revision.repository))): revision.repository}

    def variant(self) -> Variant:
        variant, project, command = self._variant, self._variant.project, self._variant.command
        env = variant.env
        if command:  # The shim redirects a Python variant's imports, however they are found.
            inherited = {name: os.environ[name] for name in _SEARCH_PATHS if name in os.environ}
            env = {k: v for k, v in inherited.items() if self.text(v) != v} | env
            command = replace(
                command,
                words=tuple(self._word(word, may_be_data=True) for word in command.words),
                build=tuple(map(self._word, command.build)),
                env={
                    name: self._word(word, may_be_data=True) for name, word in command.env.items()
                },
            )
        if project:
            options = tuple(self.text(each, project.folder) for each in project.options)
            project = replace(project, folder=self._source(project.folder), options=options)
        python = variant.python
        if (
            python
            and ("/" in (name := python.interpreter) or (self._home / name).is_dir())
            and name
        ):
            python = replace(python, interpreter=str(self._home / Path(name).expanduser()))
        moved = replace(
            variant,
            sources=tuple(map(self._source, variant.sources)),
            folder=str(self._folder),
            extra_flags=tuple(map(self.text, variant.extra_flags)),
            env={name: self.text(value) for name, value in env.items()},
            command=command,
            project=project,
            python=python,
            revision=self._revision,
        )
        return replace(moved, spellings=self._spellings)

    def flags(self, flags: str | None) -> str | None:
        words = shlex.split(flags or "")
        return flags if (moved := list(map(self.text, words))) == words else shlex.join(moved)

    def text(self, text: str, folder: str | None = None, may_be_data: bool = False) -> str:
        """Relative paths start at `folder`, or else at that of the YAML file."""
        home = Path(folder).resolve() if folder else self._home
        return replace_paths(text, str(home), lambda name: self._path(name, home, may_be_data))

    def _word(self, word: Word, may_be_data: bool = False) -> Word:
        folder = self._revision.folder
        text = self.text(word.text, may_be_data=may_be_data)
        return replace(word, text=text.replace(folder, re.sub(r"[{}]", r"\g<0>\g<0>", folder)))

    def _source(self, source: str) -> str:
        if (target := _exported(self._revision, _real(Path(source), self._revision))) is None:
            return source
        if target.name == Path(source).name:
            self._spellings[str(target.parent)] = str(Path(source).parent)
        return str(target)

    def _path(self, name: str, home: Path, may_be_data: bool) -> str:
        """A relative path stays relative, since it may stand in a line for the shell."""
        real, start = _real(home / name, self._revision), _exported(self._revision, home) or home
        target = None if may_be_data and self._is_data(real) else _exported(self._revision, real)
        if name.startswith("/"):
            return str(target or name) + "/" * (bool(target) and name.endswith("/"))
        if (not target and start == home) or Path(os.path.normpath(start / name)) == target:
            return name
        moved = os.path.relpath(target or real, start) + "/" * name.endswith("/")
        if target:
            self._spellings[moved.rstrip("/")] = name.rstrip("/")
        return moved if "/" in moved else f"./{moved}"

    def _is_data(self, path: Path) -> bool:
        """Whether a path is an input file.

        A file that one of our programs or builds made is not.
        """
        if not _DATA.search(path.name):
            return False
        here = Surroundings(Workspace(Path(self._revision.folder).parents[2]).work)
        fixed = Path(str(path).partition("{")[0] + "_").parent  # The rest may hold a parameter.
        found = fixed.glob(re.sub(r"\{.*?\}", "*", str(path.relative_to(fixed))))
        files = found if "{" in str(path) else filter(Path.is_file, [path])
        return any(here.key("file", str(file)) not in here.outputs() for file in files)


def _real(path: Path, revision: Revision) -> Path:
    """A link in the repository is not followed, since it may have led elsewhere at the revision."""
    own = Path(os.path.realpath(path.parent), path.name)
    is_own = path.name != ".." and own.is_relative_to(revision.repository)
    is_own = is_own or _is_in_environment(own.parent)
    return own if is_own else Path(os.path.realpath(path))


def _exported(revision: Revision, real: Path) -> Path | None:
    """Where the export has this file or folder, if it is one that a revision selects."""
    folders = {revision.repository, *(file.rpartition("/")[0] for file in revision.kept)}
    is_ours = real.is_relative_to(Path(revision.folder).parents[1])
    if any(map(real.is_relative_to, folders)) and not is_ours and not _is_in_environment(real):
        return revision.place(real)
    return None


@cache
def _is_in_environment(path: Path) -> bool:
    """A virtual or conda environment may lie in a repository, and is no part of it."""
    if os.path.lexists(path / ".git") or path == path.parent:
        return False
    marks = (path / "pyvenv.cfg", path / "conda-meta")
    return any(map(os.path.lexists, marks)) or _is_in_environment(path.parent)


def files_among(dependencies: Dependencies, here: Surroundings) -> list[str]:
    """The files that exist, without the folders."""
    return [
        here.path(key) or ""
        for key, state in dependencies.items()
        if key.startswith("file:") and not state.startswith(("folder", MISSING))
    ]


def own_files(dependencies: Dependencies, here: Surroundings, revision: Revision | None) -> object:
    """Plain values that are equal if equal files were used, from whichever revision they came."""
    found = set()
    for key, state in dependencies.items():
        if key.startswith("unobserved:") or state == UNKNOWN:
            return os.urandom(8).hex()
        if key.startswith(("file:", "size:")) and not state.startswith(("folder", MISSING)):
            path = here.path(key) or ""
            if not here.is_installed(path):
                path = os.path.realpath(path)
            if revision and path.startswith(f"{revision.folder}/"):
                path = revision.root.rstrip("/") + path.removeprefix(revision.folder)
            found.add((path, state.removesuffix(" read-only")))
    return sorted(found)


def uses_any(revision: Revision, files: Iterable[str]) -> bool:
    top = revision.place(Path(revision.repository))
    paths = (Path(os.path.realpath(file)) for file in files)
    return any(path.is_relative_to(top) and path.is_file() for path in paths)


def leak(revision: Revision, files: Iterable[str], is_build: bool) -> str | None:
    """A message if a revision's program read one of these files from the working tree."""
    for file in files:
        if "/__pycache__/" in file:
            with suppress(ValueError):
                file = source_from_cache(file)
        real = Path(os.path.realpath(file))
        copy = _exported(revision, real)
        if copy is None or not real.is_file() or ".git" in real.parts:
            continue
        if (is_build or not _DATA.search(file)) and file_digest(real) != file_digest(copy):
            return (
                f"The revision {revision.name} {NOT_MEASURED}, because its "
                f"{'build' if is_build else 'program'} reads {real} from the working tree, and "
                "that file is different or missing in the revision. Reach the file by a relative "
                "path, or through a flag or variable in the YAML file. If every revision should "
                f"use the working tree's file, list it under 'git: {{keep: [...]}}'."
            )
    return None
