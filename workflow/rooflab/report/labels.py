"""Labels that keep clear of each other, and of the marks where they can."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Annotation, Text
from matplotlib.transforms import Bbox

Spot = tuple[float, float, str, str]
"""An offset in points, and the horizontal and vertical alignment there."""

AROUND: tuple[Spot, ...] = tuple(
    (dx * reach, dy * reach, ha, va)
    for reach in (3, 10)
    for dy, va in ((1, "bottom"), (-1, "top"))
    for dx, ha in ((-1, "right"), (1, "left"))
)
LEFTWARD: tuple[Spot, ...] = tuple(
    (dx, dy, "right", va) for dx in (-2, -100, -200) for dy, va in ((2, "bottom"), (-2, "top"))
)
"""For a level line, from its right end."""


def beside(radius: float) -> tuple[Spot, ...]:
    """For a mark of this radius in points. On a roofline there is most room to its right."""
    reach = radius + 2
    upright = ((0, reach, "center", "bottom"), (0, -reach, "center", "top"))
    return ((reach, 0, "left", "center"), *upright, (-reach, 0, "right", "center"), *AROUND)


class _Label(Annotation):
    spots: Sequence[Spot] = ()


def label(
    axes: Axes, text: str, place: tuple[float, float], spots: Sequence[Spot] = AROUND, **style: Any
) -> None:
    """Writes `text` at the first free spot by `place`, or not at all. Earlier labels go first."""
    style = {"fontsize": 8, "zorder": 5, "annotation_clip": False, "in_layout": False} | style
    made = _Label(text, place, (0, 0), textcoords="offset points", **style)
    made.spots = spots
    axes.add_artist(made)


def spread(axes: Axes) -> None:
    """Moves each label to a free spot. Call this once the layout is final."""
    movable = [text for text in axes.texts if isinstance(text, _Label)]
    if not movable:
        return
    taken = [box for text in axes.texts if not isinstance(text, _Label) for box in _boxes(text)]
    marked = [line for line in axes.lines if line.get_marker() not in ("", "None")]
    dots = np.vstack(
        [np.empty((0, 2)), *(m.get_transform().transform(m.get_xydata()) for m in marked)]
    )
    for text in movable:
        boxes = {spot: _move(text, spot) for spot in text.spots}
        covered = {
            spot: box.padded(2).count_contains(dots)
            for spot, box in boxes.items()
            if not box.count_overlaps(taken) and axes.bbox.count_contains(box.corners()) == 4
        }
        if covered:
            taken.append(_move(text, min(covered, key=covered.__getitem__)))
        else:
            text.set_visible(False)


def _boxes(text: Text) -> list[Bbox]:
    """The box of a rising text is mostly empty, so small ones along its diagonal stand for it."""
    whole = text.get_window_extent()
    if not text.get_rotation():
        return [whole]
    corners = np.linspace(whole.min, whole.max, 10)
    return [Bbox(pair).padded(2) for pair in itertools.pairwise(corners)]


def _move(text: _Label, spot: Spot) -> Bbox:
    text.xyann = spot[:2]
    text.set(ha=spot[2], va=spot[3])
    return text.get_window_extent()
