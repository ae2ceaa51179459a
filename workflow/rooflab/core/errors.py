"""Errors that users see as one message, without a traceback."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass

from rooflab.core.user_text import for_users

MOST_EXIT_STATUS = 125
"""A higher one says that a program could not start, or was ended by a signal."""
# What people mean by a word, where the nearest spelling would be no help or the wrong one.
_SYNONYMS = {
    "fp64": ("double", "float64"),
    "fp32": ("float", "single", "float32"),
    "fp16": ("half", "float16"),
    "bf16": ("bfloat16",),
    "int32": ("int",),
    "int64": ("long",),
    "from": ("start", "first"),
    "to": ("stop", "end", "last"),
    "s": ("sec", "secs", "second", "seconds"),
    "min": ("m",),
    "KiB": ("k", "kb"),
    "MiB": ("m",),
    "GiB": ("g",),
}


class RooflabError(Exception):
    """Stops a command. The message names the cause and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(for_users(message))


class PointFailure(Exception):
    """Fails only the points concerned, which get `status`. The other points go on."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.message = message

    def about(self, subject: str) -> str:
        """The message with another subject than "The kernel" or "The program"."""
        if found := re.match(r"The (?:kernel|program) (.*)", self.message, re.S):
            return f"{subject} {found[1]}"
        return f"{subject} failed: {self.message}"


@dataclass(frozen=True)
class Location:
    """The place of a value in a user's file. Line 0 means that there is no line to name."""

    file: str
    line: int = 0
    key: str = ""

    def error(self, message: str) -> RooflabError:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return RooflabError(": ".join(part for part in (place, self.key, message) if part))


def suggestion(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid name nearest to `name`, or lists them all."""
    names = sorted(valid)
    if len(parts := re.split(r"[,;\s]+", name.strip())) > 1 and set(parts) <= set(names):
        return f"For several values, write a list: [{', '.join(parts)}]."
    for meant, words in _SYNONYMS.items():
        if meant in names and name.casefold() in words:
            return f"Did you mean '{meant}'?"
    folded = {candidate.casefold(): candidate for candidate in names}
    if nearest := difflib.get_close_matches(name.casefold()[:100], folded, n=1):
        return f"Did you mean '{folded[nearest[0]]}'?"
    return f"Choose from: {', '.join(names[:40]) or '(none)'}."


def changed_during_run(path: str) -> RooflabError:
    return RooflabError(
        f"{path} changed during the run. Run the command again. The points that are finished are "
        "kept."
    )


def shorten(text: str, limit: int = 60) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def describe(error: RooflabError | OSError) -> str:
    """The message that is printed when an error stops a command."""
    if isinstance(error, RooflabError):
        return f"rooflab: {error}"
    place = f"{error.filename}: " if error.filename else ""
    remedy = "Fix that and run the command again. Any points that are finished are kept."
    if isinstance(error, FileNotFoundError | IsADirectoryError | NotADirectoryError):
        remedy = "Check the path."
    return f"rooflab: {place}{error.strerror or error}. {remedy}"
