"""An experiment that is not final yet, with a note on each guess, and its YAML text."""

import json
import keyword
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from rooflab.core.errors import Location, RooflabError
from rooflab.core.names import require_free
from rooflab.core.types import TYPES
from rooflab.spec.document import node_of

BLANK = "FILL_IN"
"""Stands where no guess was possible."""
SIZE_NAME = re.compile(
    r"(?i)(\w+_)?[mnk]\d?|n_?[a-z]\w*|\w*(size|len|length|count|rows?|cols?|columns|width|height)|[wh]"
)
_LONG_TIMEOUT = (
    "measure: {timeout: 10 min}  # guess: a call may take seconds at the source's fixed sizes"
)
_SIZES = (10_000, 10_000, 256, 100, 24, 12)


@dataclass
class DraftLine:
    """One line: an argument, a parameter or a key of the variant."""

    value: object
    guessed: str = ""
    """What on the line is a guess."""
    request: str = ""
    """What the user must write in place of `BLANK`."""


@dataclass
class Draft:
    place: str
    """The function's signature, and where it stands."""
    parameters: dict[str, DraftLine] = field(default_factory=dict)
    arguments: dict[str, DraftLine] = field(default_factory=dict)
    returns: DraftLine | None = None
    variant: dict[str, DraftLine] = field(default_factory=dict)
    is_slow: bool = False

    def text(self) -> str:
        lines = [("kernel:", DraftLine(None))]
        for title, entries in (("parameters", self.parameters), ("arguments", self.arguments)):
            lines += [(f"  {title}:" + " {}" * (not entries), DraftLine(None))]
            lines += [(f"    {name}: {_flow(e.value)}", e) for name, e in entries.items()]
        if self.returns:
            lines.append((f"  returns: {self.returns.value}", self.returns))
        lines += [("  variants:", DraftLine(None)), ("    original:", DraftLine(None))]
        lines += [(f"      {key}: {_flow(e.value)}", e) for key, e in self.variant.items()]
        width = min(max(len(line) for line, entry in lines[1:]), 60)
        body = [
            f"{line:{width}}  # {note}" if (note := _note(entry)) else line for line, entry in lines
        ]
        first = next(iter(self.parameters), "n")
        return "\n".join(
            [
                "# yaml-language-server: $schema=../../workflow/schemas/experiment.schema.yaml",
                f"# {' '.join(self.place.split())}",
                *body,
                "  # flops: 2 * n             # for GFLOP/s and the roofline",
                "  # reference: reference.py  # the right answer, in NumPy",
                *[_LONG_TIMEOUT] * self.is_slow,
                f"# sweep: {{{first}: [100, 200, 400], flags: [-O2, -O3 -march=native]}}",
                "",
            ]
        )


def default_size(depth: int) -> int:
    """The size of every axis, chosen so that a loop nest this deep takes milliseconds."""
    return _SIZES[min(depth, len(_SIZES) - 1)]


def type_name(numpy_name: str) -> str:
    """The type's name as a YAML file spells it."""
    return next((name for name, each in TYPES.items() if each.numpy_name == numpy_name), BLANK)


def free_name(name: str, taken: Collection[str]) -> str:
    """A name that is free for a parameter, and that YAML and Python read as a name."""
    try:
        require_free(name, Location(""))
    except RooflabError:
        return free_name(f"{name}_", taken)
    is_word = node_of(name, Location("")).data == name and not keyword.iskeyword(name)
    return name if is_word and name not in taken else free_name(f"{name}_", taken)


def _note(entry: DraftLine) -> str:
    return (
        f"FILL IN: {entry.request}"
        if entry.request
        else entry.guessed and f"guess: {entry.guessed}"
    )


def _flow(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    text = str(value)
    return text if re.fullmatch(r"(-?[\w./+=])+( [-\w./+*=]+)*", text) else json.dumps(text)


def listed(config: Path, name: str) -> bytes | None:
    """The config's text with `name` among its experiments, and all else as it was.

    None if the file is written in a way that no small edit suits.
    """
    text = config.read_bytes().decode(errors="surrogateescape") if config.exists() else ""
    newline, item = "\r\n" if "\r\n" in text else "\n", _flow(name)
    try:
        top, before = yaml.compose(text, yaml.SafeLoader), yaml.safe_load(text) or {}
        pairs = top.value if isinstance(top, yaml.MappingNode) else []
        node = next((value for key, value in pairs if key.value == "experiments"), None)
        edited = _with_item(text, node, item, newline)
        after = yaml.safe_load(edited)
    except yaml.YAMLError:
        return None
    old = before.get("experiments") or []
    wanted = [*(old if isinstance(old, list) else [old]), yaml.safe_load(item)]
    return (
        edited.encode(errors="surrogateescape")
        if after == before | {"experiments": wanted}
        else None
    )


def _with_item(text: str, node: yaml.Node | None, item: str, newline: str) -> str:
    if node is None:
        return text + newline * (text[-1:] not in "\n") + f"experiments: [{item}]{newline}"
    start, end = node.start_mark.index, node.end_mark.index
    if isinstance(node, yaml.ScalarNode):
        old = f"{text[start:end]}, " * (not node.tag.endswith(":null"))
        return f"{text[:start]}{' ' * (start == end)}[{old}{item}]{text[end:]}"
    if not node.value:
        return f"{text[: start + 1]}{item}{text[start + 1 :]}"
    end = node.value[-1].end_mark.index
    if text[start] == "[":
        return f"{text[:end]}, {item}{text[end:]}"
    end += len(re.findall(r"[^\r\n]*", text[end:])[0])
    return f"{text[:end]}{newline}{' ' * node.start_mark.column}- {item}{text[end:]}"
