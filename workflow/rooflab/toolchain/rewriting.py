"""Changes to preprocessed C and C++ for which compilers have no option.

They only try advice out. The user's files are never written, and the check judges the result.
"""

import re
from collections.abc import Callable

RESTRICT, DYNAMIC_SCHEDULE = "-DROOFLAB_RESTRICT", "-DROOFLAB_DYNAMIC_SCHEDULE"
"""A build with one of these flags has its sources rewritten."""

_LINE_MARK = re.compile(r'^(# \d+ ".*"[ \d]*)$', re.MULTILINE)
_DEFINITION = re.compile(r"\b(\w+)(\s*\()([^(){};]*)(\)\s*(?:const\s*|noexcept\s*)*\{)")
_NO_FUNCTION = re.compile(r"if|for|while|switch|catch|constexpr|rooflab_\w*")
_POINTER = re.compile(r"(\*(?:\s*const\b)?)(\s*\w+\s*)$")
_OMP_LOOP = re.compile(r"^[ \t]*#\s*pragma\s+omp\s+(?:parallel\s+)?for\b.*$", re.MULTILINE)


def rewritten(text: str, flags: list[str], is_cpp: bool) -> str:
    """System headers, whose line marks have the flag 3, stay as they are."""
    parts = _LINE_MARK.split(text)
    changes: list[Callable[[str], str]] = []
    if RESTRICT in flags:
        changes.append(lambda code: _DEFINITION.sub(lambda m: _restricted(m, is_cpp), code))
    if DYNAMIC_SCHEDULE in flags:
        changes.append(lambda code: _OMP_LOOP.sub(_dynamic, code))
    for index in range(2, len(parts), 2):
        if "3" not in parts[index - 1].rpartition('"')[2]:
            for change in changes:
                parts[index] = change(parts[index])
    return "".join(parts)


def _restricted(definition: re.Match[str], is_cpp: bool) -> str:
    name, opening, parameters, closing = definition.groups()
    if _NO_FUNCTION.fullmatch(name):
        return definition[0]

    def one(parameter: str) -> str:
        if "restrict" in parameter:
            return parameter
        if "[" not in parameter:
            return _POINTER.sub(r"\1 __restrict \2", parameter)
        if is_cpp:  # It allows no qualifier in the brackets.
            return re.sub(r"(\w+)\s*\[[^\]]*\]", r"(*__restrict \1)", parameter, count=1)
        return parameter.replace("[", "[__restrict ", 1)

    return name + opening + ",".join(map(one, parameters.split(","))) + closing


def _dynamic(pragma: re.Match[str]) -> str:
    return re.sub(r"\bschedule\s*\([^)]*\)", "", pragma[0]) + " schedule(dynamic)"
