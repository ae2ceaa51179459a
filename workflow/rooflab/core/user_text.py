"""Rewrite the output of compilers and other tools in the names and paths that the user knows."""

import os.path
import re

_STATEMENTS = re.compile(r"\b(call|setup|teardown)_statements\b")
"""The functions that rooflab generates from these keys of a variant."""
_WRAPPER = re.compile(r"^(adapter\.f90|shim\.c\w*)(?=:)", re.MULTILINE)
_PATH_START = re.compile(r"""(?<![^\s'"`‘(=])\S""")  # noqa: RUF001
_LONGEST_PATH = 4096


def for_users(text: str) -> str:
    return _without_parents(_WRAPPER.sub("rooflab's wrapper", with_yaml_names(text)))


def with_yaml_names(text: str) -> str:
    return _STATEMENTS.sub(r"\1 (in the YAML)", text)


def _without_parents(text: str) -> str:
    """Shortens each `folder/../` in the text's paths.

    A path may have spaces, so the file system tells where it starts. A link or a missing folder is
    kept, because the shorter path would then name another file.
    """
    searched = 0
    while (end := text.find("/../", searched)) >= 0:
        line = text[max(0, end - _LONGEST_PATH) : end].rpartition("\n")[2]
        endings = (line[found.start() :] for found in _PATH_START.finditer(line))
        folder = next(filter(os.path.isdir, endings), "")
        name = folder.rpartition("/")[2]
        if name in ("", ".", "..") or os.path.islink(folder):  # noqa: PTH114
            searched = end + 1
        else:
            text = text[: end - len(name)] + text[end + len("/../") :]
            searched = max(0, end - len(name) - 1)
    return text
