"""The folder of `rooflab run`, which may hold the user's own files too."""

import itertools
import logging
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

from rooflab.core.digest import file_digest
from rooflab.core.errors import RooflabError
from rooflab.core.files import read_cached, write_json
from rooflab.core.workspace import Workspace

_log = logging.getLogger(__name__)


class ProgramFolder:
    """The steps work in a hidden workspace inside this folder, and their files are copied out."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.workspace = Workspace(self.path / ".rooflab")
        self._list = self.workspace.root / "written.json"

    def require_room(self, names: Collection[str]) -> None:
        """Refuses to start if the results would replace a file that rooflab did not write."""
        if self.path.exists() and not self.path.is_dir():
            raise RooflabError(f"{self.path} is a file. Name a folder with --out.")
        if theirs := [n for n in names if self._exists(n) and n not in self._written()]:
            raise RooflabError(
                f"the results would replace {self.path / min(theirs)}, which rooflab did not "
                "write. Move it, or name another folder with --out."
            )

    def publish(self, files: Mapping[str, Path], keep: Collection[str] | None = None) -> None:
        """Copies files into the folder.

        With `keep`, the files of an earlier run are removed, except for those names.
        """
        written = self._written()
        stale = written.keys() - files.keys() - set(keep) if keep is not None else set()
        for name in (*files, *stale):
            target = self.path / name
            is_ours = not target.is_symlink() and target.is_file()
            if is_ours and file_digest(str(target)) == written.get(name):
                target.unlink()
            elif self._exists(name) and name in files:
                names = (f"{target.stem}-{n}{target.suffix}" for n in itertools.count(1))
                aside = target.rename(self.path / next(n for n in names if not self._exists(n)))
                _log.warning(
                    "%s has changed since rooflab wrote it, so your version is kept as %s.",
                    name,
                    aside.name,
                )
            elif self._exists(name):
                continue
            written.pop(name, None)
            if name in files:
                written[name] = file_digest(str(files[name]))
                write_json(self._list, written)
                shutil.copyfile(files[name], target)
        write_json(self._list, written)

    def _exists(self, name: str) -> bool:
        return (self.path / name).exists() or (self.path / name).is_symlink()

    def _written(self) -> dict[str, str]:
        """The digest of each file that rooflab has put here."""
        return read_cached(self._list, dict[str, str]) or {}
