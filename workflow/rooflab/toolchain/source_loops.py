"""The loop statement in a source file that a machine loop was compiled from.

A loop's branch usually has the line of its `for`. In an OpenMP loop, GCC gives it that of whichever
statement came last. The text is judged by indentation, which serves C, C++ and Fortran alike.
"""

import linecache
import re
from collections.abc import Iterator, Sequence

_LOOP = re.compile(r"\s*(\d+\s+|\w+\s*:\s*)?((for|while|forall)\s*\(|do\b)", re.I)
_DIRECTIVE = re.compile(r"\s*(#\s*pragma|!\$omp(?!\s+end))", re.I)
_SAYS_NOTHING = re.compile(r"\s*($|#|!|//|/\*|\*|\{\s*$)|[cC]\s")
_CLOSING = re.compile(r"\s*(\}|end\s*do)", re.I)
_MOST_OF_IT = 0.6


def loop_statement(file: str, branch: int, body: Sequence[int]) -> tuple[int, int] | None:
    """The first and last line of the smallest loop that holds the branch and most of the body."""
    lines = ["", *(line.expandtabs().rstrip() for line in linecache.getlines(file))]
    if branch >= len(lines):
        return None
    around = list(_loops_around(lines, _after_directives(lines, branch)))
    body = [_after_directives(lines, number) for number in body if number < len(lines)]
    for first, last in around:
        if sum(first <= number <= last for number in body) >= _MOST_OF_IT * len(body):
            return first, last
    return next(iter(around), None)


def _after_directives(lines: list[str], number: int) -> int:
    """A directive is a part of the loop that follows it."""
    while number + 1 < len(lines) and _DIRECTIVE.match(lines[number]):
        number += 1
        while number + 1 < len(lines) and lines[number - 1].endswith("\\"):
            number += 1
    return number


def _loops_around(lines: list[str], number: int) -> Iterator[tuple[int, int]]:
    for first in range(number, 0, -1):
        if _LOOP.match(lines[first]) and (last := _last_line(lines, first)) >= number:
            yield first, last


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
