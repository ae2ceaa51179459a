"""The paths inside flags, a command's words, variables and source files."""

import os
import re
from collections.abc import Callable
from pathlib import Path

_OPTION = re.compile(r"(-[IL]|-i(?:system|quote|dirafter|nclude)|-[Cf](?=[./])|[-\w]+=|)(.*)", re.S)
_SEPARATORS = re.compile(r"""([\s:,;=&|<>"']+)""")
_MENTIONED = re.compile(r"""(?<![\w.-])(?:-[IL])?/?(\.\./[\w./+@-]*)|["'](/[^"\n]+)["']""")
_LONGEST = 250
"""The file system refuses to look up a name that is much longer."""


def replace_paths(text: str, folder: str, change: Callable[[str], str]) -> str:
    """The text, with `change` applied to each part that may be a path, as in `-I../include`.

    A path may have spaces in it, so the whole text is tried before its parts.
    """

    def replaced(part: str) -> str:
        match = _OPTION.fullmatch(part)
        assert match is not None
        option, name = match.groups()
        path = Path(folder, name)
        if name and max(map(len, path.parts)) < _LONGEST and "\0" not in name:
            is_plain = not _SEPARATORS.search(path.name)
            if os.path.lexists(path) or (is_plain and "/" in name and os.path.lexists(path.parent)):
                return option + change(name)
        if len(parts := _SEPARATORS.split(part)) > 1:
            return "".join(each if i % 2 else replaced(each) for i, each in enumerate(parts))
        # The path may not exist yet, because a build is about to make it.
        return option + change(name) if name.startswith(("/", "../")) else part

    return replaced(text)


def paths_in(text: str, folder: str) -> list[Path]:
    names: list[str] = []

    def note(name: str) -> str:
        names.append(name)
        return name

    replace_paths(text, folder, note)
    return [Path(folder, name) for name in names]


def mentioned_paths(file: Path, relative_only: bool = False) -> list[Path]:
    """The existing paths that a file mentions, as `#include "../../lib/sum.h"` does."""
    found = _MENTIONED.findall(file.read_text(errors="replace"))
    names = {up or whole for up, whole in found if up or not relative_only}
    return [file.parent / name for name in sorted(names) if os.path.lexists(file.parent / name)]
