"""Writes SVG files that list their marks and series, and puts them into a page."""

import io
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary
from xml.etree import ElementTree

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

Name = str | Callable[[], str]
"""The name of a mark. A function is called only if the mark is not thinned out."""

_SVG, _XLINK = "http://www.w3.org/2000/svg", "http://www.w3.org/1999/xlink"
NOTE_ID = "note"
_MOST_MARKS = 1500
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_NAMES: "WeakKeyDictionary[Line2D, Sequence[Name]]" = WeakKeyDictionary()

ElementTree.register_namespace("", _SVG)
ElementTree.register_namespace("xlink", _XLINK)


@dataclass(frozen=True)
class Inlined:
    element: str
    note: str
    """The text of a figure that has nothing to show."""


def series_id(number: int) -> str:
    return f"series-{number}"


def key_id(series: str | None) -> str | None:
    """The id of the legend's entry for the series with this id."""
    return series and series.replace("series-", "key-")


def name_marks(line: "Line2D", names: Sequence[Name]) -> None:
    _NAMES[line] = names


def thin_marks(panels: Sequence["Axes"]) -> bool:
    """If there are very many, keeps one mark of each line in each cell of a grid of pixels.

    Returns whether it dropped any.
    """
    import numpy as np

    lines = [line for axes in panels for line in axes.lines if line in _NAMES]
    if sum(len(_NAMES[line]) for line in lines) <= _MOST_MARKS:
        return False
    for axes in panels:
        axes.get_xlim()  # This applies any automatic scaling that is pending.
    places = [line.get_transform().transform(line.get_xydata()) for line in lines]
    for cell in (2, 3, 5, 8, 12, 20):
        kept = [np.sort(np.unique(own // cell, axis=0, return_index=True)[1]) for own in places]
        if sum(map(len, kept)) <= _MOST_MARKS:
            break
    for line, own in zip(lines, kept, strict=True):
        _NAMES[line] = [_NAMES[line][index] for index in own]
        line.set_data(*np.asarray(line.get_xydata())[own].T)
    return sum(map(len, kept)) < sum(map(len, places))


def svg_file(figure: "Figure") -> bytes:
    """Many things share a series, so those ids become `data-series` and `data-key`."""
    unsigned = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    figure.savefig(text := io.StringIO(), format="svg", metadata=unsigned)
    root = ElementTree.fromstring(_NOT_XML.sub(" ", text.getvalue()))
    for node in root.iter():
        if found := re.fullmatch(r"(series|key)-(\d+)", node.get("id", "")):
            del node.attrib["id"]
            node.set(f"data-{found[1]}", found[2])
    listing = ElementTree.SubElement(root, f"{{{_SVG}}}metadata", {"class": "marks"})
    listing.text = json.dumps(_marks(figure), separators=(",", ":"))
    content: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return content


def inline(file: bytes, name: str) -> Inlined:
    """Makes the file an element of a page. Its ids get a prefix, and its style sheets go."""
    root = ElementTree.fromstring(file)
    note = root.findtext(f".//*[@id='{NOTE_ID}']/{{{_SVG}}}text", "")
    for node in root.iter():
        node[:] = [child for child in node if child.tag != f"{{{_SVG}}}style"]
        node.tail, node.text = None, None if len(node) else node.text
        own = node.attrib.pop("id", None)
        if own and node.tag != f"{{{_SVG}}}g":
            node.set("id", f"{name}-{own}")
        for key, value in list(node.attrib.items()):
            if key == f"{{{_XLINK}}}href":
                del node.attrib[key]
                node.set("href", f"#{name}-{value[1:]}" if value.startswith("#") else value)
            elif "url(#" in value:
                node.set(key, value.replace("url(#", f"url(#{name}-"))
    for size in ("width", "height"):
        root.attrib.pop(size, None)
    return Inlined(ElementTree.tostring(root, "unicode"), note)


def _marks(figure: "Figure") -> list[tuple[float, float, str, str]]:
    """Each named mark in view: x and y in the file's points, its series' number, and its name."""
    found, scale = [], 72 / figure.dpi
    for axes in figure.axes:
        view = axes.bbox.padded(1)
        for line in (line for line in axes.lines if line in _NAMES):
            series = (line.get_gid() or "").removeprefix("series-")
            places = line.get_transform().transform(line.get_xydata()).tolist()
            names = (name if isinstance(name, str) else name() for name in _NAMES[line])
            found += [
                (round(x * scale, 1), round((figure.bbox.height - y) * scale, 1), series, name)
                for (x, y), name in zip(places, names, strict=True)
                if view.contains(x, y)
            ]
    return found
