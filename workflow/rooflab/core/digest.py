"""Content hashes, from which every key in the store is made."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

_LENGTH = 24


def digest(*parts: object) -> str:
    """Hash plain values: numbers, text, None, and lists and dicts of these.

    Any other object is refused, so that no key depends on the name of a class or a field.
    """
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:_LENGTH]


def file_digest(path: str | Path) -> str:
    """Hashes a file's content. A missing file has a digest too, so deleting it is a change."""
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:_LENGTH]
    except (FileNotFoundError, NotADirectoryError):
        return "missing"


def file_digests(paths: Iterable[str | Path]) -> dict[str, str]:
    return {str(path): file_digest(path) for path in paths}


def contents_digest(paths: Iterable[str | Path]) -> str:
    """Hashes the files' contents but not their paths, so that a workspace can be moved."""
    return digest(*map(file_digest, paths))


def code_digest(folder: Path) -> str:
    """Hash a folder of rooflab's own code, without the bytecode that Python leaves in it."""
    files = (path for path in folder.rglob("*.*") if path.is_file() and path.suffix != ".pyc")
    return contents_digest(sorted(files))
