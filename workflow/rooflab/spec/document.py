"""YAML as a tree in which every value knows its file and line."""

import itertools
import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path, PurePath
from typing import Any

import yaml

from rooflab.core.errors import Location, RooflabError, shorten

MAX_BYTES = 2**20
MAX_DEPTH = 32
MAX_VALUES = 50_000

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {"": None, "~": None, "null": None}
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_COMMON_MISTAKES = {
    r"^ *\t[ \t]*[^\s#]": "the line is indented with a tab. Use spaces.",
    r"^ *\xa0|:\xa0": "the line has a no-break space. Replace it with an ordinary space.",
    r"^```": "the line is a Markdown fence. Remove it.",
}
_INTEGER = re.compile(r"[-+]?[0-9]{1,30}")
_DECIMAL = re.compile(r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


@dataclass(frozen=True)
class Node:
    """A value, with its children by key or index. `size` and `depth` count through aliases."""

    data: Any
    location: Location
    children: dict[Any, "Node"] = field(default_factory=dict)
    text: str = ""
    size: int = 1
    depth: int = 0

    def __getitem__(self, key: str | int) -> "Node":
        return self.children[key]

    def __contains__(self, key: str) -> bool:
        return key in self.children

    def get(self, key: str, default: Any = None) -> "Node":
        """The child, or else a node that holds `default` and has this node's location."""
        return self.children[key] if key in self else node_of(default, self.location)

    def items(self) -> Iterator[tuple[str, "Node"]]:
        return iter(self.children.items())

    def as_list(self) -> list["Node"]:
        """The items of a list.

        A single value counts as a list of one, and null as an empty list.
        """
        if isinstance(self.data, list):
            return list(self.children.values())
        return [] if self.data is None else [self]

    def file(self) -> Path:
        """The existing file that this value names, relative to the file that it stands in."""
        path = Path(self.location.file).parent / self.text
        if not path.is_file():
            raise self.location.error(
                f"there is no file '{path}'. A path is relative to the file that names it."
            )
        return path.absolute()

    def folder(self) -> Path:
        """The existing folder that this value names, relative to the file that it stands in."""
        path = Path(self.location.file).parent / self.text
        if not path.is_dir():
            raise self.location.error(
                f"there is no folder '{path}'. A path is relative to the file that names it."
            )
        return path.absolute()

    def refuse(self, keys: Iterable[str], reason: str) -> None:
        """Raises for the first of these keys that the mapping has."""
        for key in keys:
            if key in self:
                raise self[key].location.error(f"'{key}' {reason}.")


def node_of(data: Any, location: Location, depth: int = 0) -> Node:
    """A tree for values that come from no file: defaults, `--config`, and a dict from Python."""
    _require_within_limits(len(data) if isinstance(data, range) else 0, depth, location)
    if hasattr(data, "tolist"):  # NumPy's arrays and numbers.
        data = data.tolist()
    if isinstance(data, Mapping):
        items = {str(k): node_of(v, _within(location, str(k)), depth + 1) for k, v in data.items()}
        return _collection(items, location)
    if isinstance(data, list | tuple | range):
        values = (node_of(value, location, depth + 1) for value in data)
        return _collection(dict(enumerate(values)), location, list)
    if isinstance(data, str | PurePath):
        return Node(_plain_value(str(data)) if data else data, location, text=str(data))
    if not isinstance(data, int | float | date | None):
        raise location.error(
            f"a value of the Python type {type(data).__name__} cannot be used here. Use numbers, "
            "text, lists and dicts."
        )
    return Node(str(data) if isinstance(data, date) else data, location, text=str(data))


def merged(base: Node, override: Node) -> Node:
    """`base` with the entries of `override`, mappings being merged at every depth."""
    if not (isinstance(base.data, dict) and isinstance(override.data, dict)):
        return override
    changed = {key: merged(base.get(key), child) for key, child in override.items()}
    return _collection(base.children | changed, base.location)


def without(node: Node, keys: Collection[str]) -> Node:
    if not (keys and isinstance(node.data, dict)):
        return node
    return _collection(
        {key: child for key, child in node.items() if key not in keys}, node.location
    )


def read_document(path: Path) -> Node:
    top = Location(str(path))
    if not path.is_file():
        raise top.error("there is no such file.")
    if path.stat().st_size > MAX_BYTES:
        raise top.error(
            f"the file is larger than the limit of {MAX_BYTES} bytes. Write long sweeps as ranges."
        )
    try:
        return _Reader(path).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, path) from None
    except yaml.reader.ReaderError as error:
        raise top.error(
            f"the file is not valid text: {error.reason} at byte {error.position}. Save it as "
            "UTF-8."
        ) from None


def _syntax_error(error: yaml.MarkedYAMLError, path: Path) -> RooflabError:
    """YAML often notices a fault some lines late, so look there and before for the usual causes."""
    line = error.problem_mark.line + 1 if error.problem_mark else 0
    for number, text in enumerate(source_text(path).split("\n")[:line], start=1):
        for pattern, cause in _COMMON_MISTAKES.items():
            if re.search(pattern, text):
                return Location(str(path), number).error(f"this is not valid YAML: {cause}")
    context = (
        f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
    )
    return Location(str(path), line).error(
        f"this is not valid YAML: {error.problem}{context}. Check the indentation, close every "
        "bracket, and quote a value that holds ': ' or starts with a symbol."
    )


def source_text(path: Path) -> str:
    """A user's file, to be shown or searched."""
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _plain_value(text: str) -> Any:
    """Unlike YAML 1.1, leave `1:30` and dates as text, and read `010` as ten."""
    if (word := text.lower()) in _WORDS or word in _TRUTHS:
        return _TRUTHS.get(word)
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return text


def _within(location: Location, key: str) -> Location:
    return replace(location, key=f"{location.key}.{key}" if location.key else key)


def _collection(children: dict[Any, Node], location: Location, kind: type = dict) -> Node:
    size = 1 + sum(child.size for child in children.values())
    depth = 1 + max((child.depth for child in children.values()), default=0)
    _require_within_limits(size, depth, location)
    data = {key: child.data for key, child in children.items()}
    return Node(data if kind is dict else list(data.values()), location, children, "", size, depth)


def _require_within_limits(size: int, depth: int, location: Location) -> None:
    if size > MAX_VALUES:
        raise location.error(
            f"there are more than the limit of {MAX_VALUES} values, counting each use of an "
            "alias. Write long sweeps as ranges."
        )
    if depth > MAX_DEPTH:
        raise replace(location, key="").error(
            f"the values are nested deeper than the limit of {MAX_DEPTH} levels."
        )


def _gap(before: Any, after: Any) -> int:
    """How many characters stand between two parser events."""
    return int(after.start_mark.index - before.end_mark.index)


def _reject_split_numbers(items: list[tuple[Any, Node]]) -> None:
    """YAML reads [1,000, 2,000] as four numbers. Each item comes with its parser event.

    [100,200,400] and [64,128, 256] are plain lists, since their numbers are in order.
    """
    items = [(e, node) for e, node in items if node.text.isdecimal() and isinstance(node.data, int)]
    values = [node.data for _, node in items]
    commas = [
        (left, right, _gap(before, after) == 1)
        for (before, left), (after, right) in itertools.pairwise(items)
    ]
    is_in_order = values in (sorted(values), sorted(values, reverse=True))
    is_doubtful = not is_in_order and not all(is_tight for _, _, is_tight in commas)
    for left, right, is_tight in commas:
        is_thousands = len(left.text) <= 3 and len(right.text) == 3
        is_padded = is_thousands and right.text[0] == "0" != left.text[0]
        if is_tight and (is_padded or (is_doubtful and (is_thousands or left.text == "0"))):
            raise left.location.error(
                f"YAML reads '{left.text},{right.text}' as two numbers. If you mean that, put a "
                "space after the comma. Otherwise write it without a comma, as in 1000 or 0.5."
            )


class _Reader:
    """Builds the tree from parser events, so that a limit stops the parser at once."""

    def __init__(self, path: Path) -> None:
        self._top = Location(str(path))
        self._events = yaml.parse(path.read_bytes(), _Loader)
        self._anchors: dict[str, Node] = {}
        self._values = 0

    def document(self) -> Node:
        found = node_of({}, replace(self._top, line=1))
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                node = self._node(next(self._events), self._top, 0)
                if node.data is not None and found.data:
                    raise node.location.error("a second YAML document starts here. Remove '---'.")
                found = found if node.data is None else node
        return found

    def _node(self, event: Any, location: Location, depth: int, keep_line: bool = False) -> Node:
        if not keep_line:
            location = replace(location, line=event.start_mark.line + 1)
        self._values += 1
        _require_within_limits(self._values, depth, location)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise location.error(
                    f"the alias '*{event.anchor}' has no anchor '&{event.anchor}' that ends "
                    "before it. Define the anchor first, or quote a value that starts with '*'."
                )
            return replace(self._anchors[event.anchor], location=location)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise location.error(f"the YAML tag '{event.tag}' is not supported. Remove it.")
        if isinstance(event, yaml.ScalarEvent):
            data = _plain_value(event.value) if event.implicit[0] else event.value
            node = Node(data, location, text=event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            pairs = [(item, self._node(item, location, depth + 1)) for item in self._entries()]
            _reject_split_numbers(pairs)
            items = [item for _, item in pairs]
            node = _collection(dict(enumerate(items)), location, list)
        else:
            node = self._mapping(location, depth)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _entries(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, location: Location, depth: int) -> Node:
        children: dict[str, Node] = {}
        for event in self._entries():
            here = replace(location, line=event.start_mark.line + 1)
            if not isinstance(event, yaml.ScalarEvent):
                raise here.error("a key must be a name. Quote a value that starts with a bracket.")
            key = event.value
            if key in children:
                raise here.error(
                    f"'{key}' is repeated from line {children[key].location.line}. Keep one."
                )
            value, before = next(self._events), next(reversed(children.values()), None)
            has_colon = _gap(event, value) > 0
            # `validate` has a better message for an expression such as min(n, m).
            if not has_colon and before and before.text and "(" not in before.text:
                raise before.location.error(
                    f"YAML ends the value '{shorten(before.text)}' at its comma, and reads "
                    f"'{shorten(key)}' as a key. Write a number without commas, several values "
                    "as a list in [ ], and text with a comma in quotes."
                )
            children[key] = self._node(value, _within(here, key), depth + 1, True)
        for parent in children.pop("<<").as_list() if "<<" in children else []:
            if not isinstance(parent.data, dict):
                raise parent.location.error(
                    "'<<' can merge only mappings, and this value is not one."
                )
            children = {k: v for k, v in parent.items() if k not in children} | children
        return _collection(children, location)
