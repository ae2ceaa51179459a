"""Makes a Python variant import a git revision's modules, and not those of the working tree.

It runs in the user's interpreter, as `python_shim.py` does.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import spec_from_file_location
from pathlib import Path
from typing import Any


class RevisionFinder:
    """An import finder that comes before the others, including those of editable installations."""

    def __init__(self, repository: str, exported: str, results: str) -> None:
        self._repository, self._exported = Path(repository), Path(exported)
        # The interpreter's own environment may lie in the repository too.
        prefixes = {Path(each).resolve() for each in (sys.prefix, sys.base_prefix, results)}
        self._apart = [each for each in prefixes if not self._repository.is_relative_to(each)]

    def install(self) -> None:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        folders = [self._moved(folder) for folder in (sys.path if path is None else path)]
        spec = PathFinder.find_spec(name, folders, target)
        if spec and not spec.loader:  # A namespace package would work its folders out anew.
            spec.submodule_search_locations = list(map(self._moved, _folders(spec)))
        if spec:
            return spec
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if not spec.origin or (origin := self._moved(spec.origin)) == spec.origin:
                    return spec
                if not Path(origin).is_file():
                    raise ModuleNotFoundError(f"this revision has no module '{name}'", name=name)
                return spec_from_file_location(name, origin)
        return None

    def _moved(self, path: Any) -> Any:
        if not (isinstance(path, str) and os.path.lexists(path or ".")):
            return path
        real = Path(path).resolve()
        if not real.is_relative_to(self._repository) or any(map(real.is_relative_to, self._apart)):
            return path
        return str(self._exported / real.relative_to(self._repository))


def _folders(spec: Any) -> list[str]:
    return list(spec.submodule_search_locations or ())
