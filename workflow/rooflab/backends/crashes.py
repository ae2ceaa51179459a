"""Where in the user's source a kernel crashed."""

import linecache
import re
from collections.abc import Callable
from pathlib import Path

from rooflab.core.errors import shorten

_NATIVE = re.compile(r"\n?^rooflab:(at|under):(0x[0-9a-f]+)$", re.M)  # From harness/crash.c.
_PYTHON = re.compile(r"^Fatal Python error: .*", re.M | re.S)  # From faulthandler.
_PYTHON_FRAME = re.compile(r'^Current thread .*\n  File "(.+)", line (\d+) in (.+)', re.M)
_ADDRESS = re.compile(r" It happened (.*?)at address (0x[0-9a-f]+) of the program\.")
_IN_LIBRARY = "in a library function that was called "


def crash_place(output: str) -> tuple[str, str]:
    """A sentence on where the process crashed, if it said so, and the rest of its output."""
    if found := _NATIVE.search(output):
        inside = _IN_LIBRARY * (found[1] == "under")
        sentence = f" It happened {inside}at address {found[2]} of the program."
        return sentence, _NATIVE.sub("", output)
    if (dump := _PYTHON.search(output)) and (frame := _PYTHON_FRAME.search(dump[0])):
        return _sentence("", frame[1], int(frame[2]), frame[3]), output[: dump.start()]
    return "", output


def with_source_line(message: str, program: str, with_lines: Callable[[], str | None]) -> str:
    """Replaces the address in a crash's message by its function and source line.

    A timed build has no debug information. `with_lines` builds the same code with it.
    """
    if not (found := _ADDRESS.search(message)):
        return message
    from rooflab.toolchain.binary import Binary, demangled

    address, sentence = int(found[2], 16), ""
    symbol = Binary(program).function_at(address)
    if symbol and not symbol.name.startswith("rooflab_"):
        twin = Binary(with_lines() or program)
        frames = twin.frames([address]).get(address) if twin.function_at(address) == symbol else []
        if frames:
            file, line, function = frames[0]
            sentence = _sentence(found[1], file, line, demangled([function])[0])
        else:
            sentence = f" It happened {found[1]}in {symbol.name}."
    return message[: found.start()] + sentence + message[found.end() :]


def _sentence(inside: str, file: str, line: int, function: str) -> str:
    place = f" It happened {inside}at {Path(file).name}:{line}, in {shorten(function, 120)}"
    linecache.checkcache(file)
    text = shorten(linecache.getline(file, line).strip(), 160)
    return f"{place}: {text}" if text else f"{place}."
