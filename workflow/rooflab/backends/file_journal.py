"""Give every run of a program the files that its first run found, and end as if it ran only once.

A program may append to a file, refuse to overwrite one, or go on from its own checkpoint. So each
file is copied just before the program first changes it, and put back before the next run. Only
files that the program itself has touched are ever changed.
"""

import logging
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from rooflab.core.errors import RooflabError

_OF_MPI = re.compile(r"/(ompi|prte)\.[^/]+\.\d+(/|$)")
"""Open MPI leaves these temporary folders when the program ends before its daemon does."""


@dataclass(frozen=True)
class _Stamp:
    """Changes whenever the file does. A missing file has the default."""

    kind: int = 0
    inode: int = 0
    details: tuple[int, ...] = ()


@dataclass(frozen=True)
class _Saved:
    stamp: _Stamp
    mode: int = 0
    content: str = ""
    """The path of a file's copy, or the target of a link."""
    failure: str = ""
    """Why there is no copy."""


class FileJournal:
    def __init__(self, folder: Path, ignored: Sequence[Path]) -> None:
        """The copies go into a new folder in `folder`. Nothing under `ignored` is put back."""
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = Path(tempfile.mkdtemp(dir=folder))
        self._ignored = tuple(f"{path.resolve()}/" for path in ignored)
        self._before: dict[str, _Saved] = {}
        self._after: dict[str, _Saved] | None = None
        """The files as the first run left them."""
        self._left: dict[str, _Stamp] = {}
        """The files as the last run left them. This is empty while a run goes on."""
        self._changed_by_others: set[str] = set()
        self._spared = {os.path.realpath(f"/proc/self/fd/{number}") for number in (1, 2)}

    def before_change(self, paths: Sequence[str]) -> None:
        """With two paths, all that lies in one folder may move to the other."""
        inside = [
            os.path.relpath(Path(folder, name), path)
            for path in paths
            if len(paths) == 2 and _stamp(path).kind == stat.S_IFDIR
            for folder, folders, files in os.walk(path)
            for name in (*folders, *files)
        ]
        for path in (*paths, *(str(Path(path, name)) for path in paths for name in inside)):
            is_ignored = f"{path}/".startswith(self._ignored) or "/__pycache__/" in f"{path}/"
            if not (is_ignored or path in self._before or path in self._spared):
                when = "meanwhile" if path in self._changed_by_others else "before"
                self._before[path] = self._save(path, when)

    def end_first_run(self) -> list[str]:
        """Returns the files that it has made, changed or removed."""
        changed = [path for path, saved in self._before.items() if _stamp(path) != saved.stamp]
        changed = [path for path in changed if not _OF_MPI.search(path)]
        after = {path: self._save(path, "after") for path in changed}
        for path in changed:
            if why := self._before[path].failure or after[path].failure:
                raise RooflabError(
                    f"the program has run once, and has changed {path}. To run it again on the "
                    f"same files, rooflab must keep a copy in {self._folder.parent}, but copying "
                    f"failed: {why}. Choose another --out, or let the program write less."
                )
        # Fortran opens even its inputs for writing. If one of those changes later, the user did it.
        inputs = {p for p, saved in self._before.items() if saved.content and p not in after}
        self._spared |= {p for p in inputs if self._before[p].stamp.kind == stat.S_IFREG}
        self._before = {p: saved for p, saved in self._before.items() if p not in self._spared}
        self._after = after
        self._note_what_is_left()
        return changed

    @contextmanager
    def repeated_run(self) -> Iterator[None]:
        self._forget_changes_of_others()
        self._left = {}
        _put_back(self._before)
        yield
        self._note_what_is_left()

    def close(self) -> None:
        """Leave the files as the first run left them. No program may be running."""
        if self._after is not None:
            self._forget_changes_of_others()
            try:
                _put_back(self._before | self._after)
            except OSError as error:
                raise RooflabError(
                    f"{error.filename} could not be put back: {error.strerror}. The program's "
                    f"files from before and after its first run are in {self._folder}."
                ) from None
        if self._changed_by_others:
            logging.getLogger(__name__).warning(
                "%s changed while the program was not running, so it was not put back. The "
                "program's files from before and after its first run are in %s.",
                *(min(self._changed_by_others), self._folder),
            )
        else:
            shutil.rmtree(self._folder)

    def _note_what_is_left(self) -> None:
        self._left = {path: _stamp(path) for path in list(self._before)}

    def _forget_changes_of_others(self) -> None:
        """A file that changed while the program was not running was edited by somebody else."""
        for path in [path for path, stamp in self._left.items() if _stamp(path) != stamp]:
            if path in (self._after or {}):
                self._changed_by_others.add(path)
            for known in (self._before, self._after or {}):
                known.pop(path, None)

    def _save(self, path: str, when: str) -> _Saved:
        saved = _Saved(stamp := _stamp(path))
        try:
            if stamp.kind == stat.S_IFLNK:
                return replace(saved, content=str(Path(path).readlink()))
            if stamp.kind == stat.S_IFREG:
                # The copy has the file's own path, so that a person can find it after a power cut.
                copy = self._folder / when / path.lstrip("/")
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.unlink(missing_ok=True)
                return replace(saved, content=shutil.copy2(path, str(copy)))
            return replace(saved, mode=os.lstat(path).st_mode) if stamp.kind else saved
        except OSError as error:
            return replace(saved, failure=error.strerror or str(error))


def _stamp(path: str) -> _Stamp:
    try:
        found = os.lstat(path)
    except OSError:
        return _Stamp()
    if (kind := stat.S_IFMT(found.st_mode)) not in (stat.S_IFREG, stat.S_IFLNK):
        return _Stamp(kind)
    return _Stamp(kind, found.st_ino, (found.st_size, found.st_mtime_ns, found.st_ctime_ns))


def _put_back(wanted: dict[str, _Saved]) -> None:
    """A folder's name sorts before the names of its files."""
    paths = sorted(
        p for p, saved in wanted.items() if _stamp(p) != saved.stamp and not saved.failure
    )
    for path in reversed(paths):
        now, saved = _stamp(path), wanted[path].stamp
        is_same_file = now.kind == saved.kind == stat.S_IFREG and now.inode == saved.inode
        if now.kind == stat.S_IFDIR:
            with suppress(OSError):  # Somebody else has put a file there.
                Path(path).rmdir()
        elif now.kind and not (is_same_file and os.access(path, os.W_OK)):
            Path(path).unlink()  # A file that stays keeps its owner and its hard links.
    for path in paths:
        kept = wanted[path]
        if kept.stamp.kind == stat.S_IFDIR:
            Path(path).mkdir(stat.S_IMODE(kept.mode), parents=True, exist_ok=True)
        elif kept.stamp.kind == stat.S_IFLNK:
            Path(path).symlink_to(kept.content)
        elif kept.stamp.kind == stat.S_IFIFO:
            os.mkfifo(path, stat.S_IMODE(kept.mode))
        elif kept.stamp.kind == stat.S_IFREG:
            shutil.copyfile(kept.content, path)
            with suppress(PermissionError):  # Only its owner may set a file's times.
                shutil.copystat(kept.content, path)
