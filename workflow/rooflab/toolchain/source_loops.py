"""The loop statement in a source file that a machine loop was compiled from.

A loop's branch usually has the line of its `for`. In an OpenMP loop, GCC gives it that of whichever
statement came last. The text is judged by indentation, which serves C, C++ and Fortran alike.
"""

import linecache
import re
from collections.abc import Sequence

_LOOP = re.compile(r"\s*(\d+\s+|\w+\s*:\s*)?((for|while|forall)\s*\(|do\b)", re.I)
_DIRECTIVE = re.compile(r"\s*(#\s*pragma|!\$omp(?!\s+end))", re.I)
_SAYS_NOTHING = re.compile(r"\s*($|#|!|//|/\*|\*|\{\s*$)|[cC]\s")
_CLOSING = re.compile(r"\s*(\}|end\s*do)", re.I)
_MOST_OF_IT = 0.6


class _Source:
    """A file's lines, numbered from 1, and the first and last line of each of its loops."""

    def __init__(self, text: list[str]) -> None:
        self.text = text
        self.lines = ["", *(line.expandtabs().rstrip() for line in text)]
        firsts = (number for number, line in enumerate(self.lines) if _LOOP.match(line))
        self.loops = [(first, _last_line(self.lines, first)) for first in firsts]


_sources: dict[str, _Source] = {}


def loop_statement(file: str, branch: int, body: Sequence[int]) -> tuple[int, int] | None:
    """The first and last line of the smallest loop that holds the branch and most of the body."""
    source = _source(file)
    if branch >= len(lines := source.lines):
        return None
    branch = _after_directives(lines, branch)
    around = [(first, last) for first, last in reversed(source.loops) if first <= branch <= last]
    body = [_after_directives(lines, number) for number in body if number < len(lines)]
    for first, last in around:
        if sum(first <= number <= last for number in body) >= _MOST_OF_IT * len(body):
            return first, last
    return next(iter(around), None)


def _source(file: str) -> _Source:
    """A file is searched once, and again only when `linecache` has read it anew."""
    text = linecache.getlines(file)
    if file not in _sources or _sources[file].text is not text:
        _sources[file] = _Source(text)
    return _sources[file]


def _after_directives(lines: list[str], number: int) -> int:
    """A directive is a part of the loop that follows it."""
    while number + 1 < len(lines) and _DIRECTIVE.match(lines[number]):
        number += 1
        while number + 1 < len(lines) and lines[number - 1].endswith("\\"):
            number += 1
    return number


def _last_line(lines: list[str], first: int) -> int:
    last = first
    for number in range(first + 1, len(lines)):
        if _SAYS_NOTHING.match(lines[number]):
            continue
        if (deeper := _indentation(lines[number]) - _indentation(lines[first])) <= 0:
            return number if not deeper and _CLOSING.match(lines[number]) else last
        last = number
    return last


def _indentation(line: str) -> int:
    """Fortran's labels stand in the margin."""
    return len(line) - len(line.lstrip(" 0123456789"))
