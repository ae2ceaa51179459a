"""Chooses the rows to show, and arranges them into panels and series."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from rooflab.analysis.results import Row
from rooflab.core.groups import grouped
from rooflab.core.point import namer, varying_axes
from rooflab.core.regions import follows, numeric_axes
from rooflab.report.wording import counted

MOST_PANELS = 12
CHOSEN = "the best of each variant at its largest problem"
"""How `representatives` chooses, in the words of a figure."""
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999933")
"""Okabe and Ito's colours, which colour-blind people can tell apart, with olive for the yellow."""
COLOURS = len(PALETTE)
"""Series whose numbers differ by a multiple of this have the same colour."""
_BARE = ("machine", "precision", "kernel")


@dataclass(frozen=True)
class Panel:
    title: str
    rows: list[Row]
    series: dict[int, list[Row]]
    """The same rows, by the number of their series."""


@dataclass(frozen=True)
class Arrangement:
    panels: list[Panel]
    names: list[str]
    """The name of each series by its number, which is the same in every panel."""
    left_out: int

    @property
    def titles(self) -> list[str]:
        return [panel.title for panel in self.panels]


def size_axis(rows: Sequence[Row]) -> str | None:
    """The numeric axis with the most values. A parameter comes before threads or a tunable."""
    counts, parameters = numeric_axes([r.point.coordinates for r in rows]), parameters_of(rows)
    varying = [axis for axis, count in counts.items() if count > 1]
    return max(varying, key=lambda axis: (axis in parameters, counts[axis]), default=None)


def arrange(
    rows: Sequence[Row],
    panel_axes: Sequence[str],
    within: Collection[str],
    among: Sequence[Row] = (),
) -> Arrangement:
    """Whatever varies inside a panel starts a new series, except tunables and the axes `within`.

    A panel that would have more series than there are colours is split into several. Pass all rows
    of the run as `among`, and a variant has the same colour in every figure.
    """
    points = [row.point for row in rows]
    fixed = {*within, *(name for point in points for name in point.tunables)}
    free = [axis for axis in varying_axes(points) if axis not in fixed]
    by_panel = _panels(rows, list(panel_axes), free, colour_numbers(among or rows))
    shown = dict(list(by_panel.items())[:MOST_PANELS])
    varying = {axis for own in shown.values() for axis in varying_axes([row.point for row in own])}
    axes = [axis for axis in free if axis in varying or axis == "variant"]
    label, has_variants = namer(points, axes), len({row.point.variant for row in among}) > 1

    def name(row: Row) -> str:
        return label(row.point) if axes or has_variants else row.point.kernel

    named = {title: grouped(own, name) for title, own in shown.items()}
    firsts = {name: own[0] for series in named.values() for name, own in series.items()}
    names = numbered(firsts, among or rows)
    numbers = {name: number for number, name in enumerate(names)}
    panels = [
        Panel(title, shown[title], {numbers[name]: own for name, own in series.items()})
        for title, series in named.items()
    ]
    return Arrangement(panels, names, len(by_panel) - len(shown))


def _panels(
    rows: Sequence[Row], axes: list[str], free: list[str], colour: Callable[[Row], int]
) -> dict[str, list[Row]]:
    """Takes further axes for the panels while these are crowded, and there is room for more."""

    def crowd(panels: dict[str, list[Row]]) -> int:
        places = ([row.point.coordinates for row in own] for own in panels.values())
        return max((len({tuple(map(at.get, free)) for at in own}) for own in places), default=0)

    panels = grouped(rows, partial(_title, axes=axes))
    for axis in (axis for axis in free if axis not in (*axes, "variant")):
        if crowd(panels) <= COLOURS:
            return panels
        if len(split := grouped(rows, partial(_title, axes=[*axes, axis]))) <= MOST_PANELS:
            panels, axes = split, [*axes, axis]
    if crowd(panels) <= COLOURS or len({colour(row) for row in rows}) <= COLOURS:
        return panels

    def part(row: Row) -> str:
        return f"{_title(row, axes)} (part {colour(row) // COLOURS + 1})".lstrip()

    return split if len(split := grouped(rows, part)) <= MOST_PANELS else panels


def colour_numbers(among: Sequence[Row]) -> Callable[[Row], int]:
    """Numbers the variants of a run, or its kernels if there are more of those."""
    variants = list(dict.fromkeys(row.point.variant for row in among))
    kernels = list(dict.fromkeys(row.point.kernel for row in among))
    axis, values = ("kernel", kernels) if len(kernels) > len(variants) else ("variant", variants)
    numbers = {value: number for number, value in enumerate(values)}
    return lambda row: numbers[getattr(row.point, axis)]


def numbered(series: Mapping[str, Row], among: Sequence[Row]) -> list[str]:
    """The names of the series by their numbers, with "" for a number that is not used.

    `series` has a row of each. Those of one variant get its colour, and different markers.
    """
    colour = colour_numbers(among)
    count = len(set(map(colour, among)))
    if count == 1:
        return list(series)
    names: dict[int, str] = {}
    for name, row in series.items():
        number = own = colour(row)
        while number in names or own < number < count:
            number += COLOURS
        names[number] = name
    return [names.get(number, "") for number in range(max(names, default=-1) + 1)]


def setting_axes(rows: Sequence[Row]) -> list[str]:
    """The axes that choose a roof."""
    has_ranks = any(row.point.ranks != 1 for row in rows)
    return ["machine", "precision", *["ranks"] * has_ranks, "threads"]


def text_parameters(rows: Sequence[Row]) -> list[str]:
    """Parameters whose values are text name kinds of problem, and each kind gets a panel."""
    pairs = (pair for row in rows for pair in row.point.parameters.items())
    return list(dict.fromkeys(name for name, value in pairs if isinstance(value, str)))


def parameters_of(rows: Sequence[Row]) -> set[str]:
    return {name for row in rows for name in row.point.parameters}


def following(
    rows: Sequence[Row], axis: str | None, given: Sequence[str] = ("kernel", "threads", "ranks")
) -> set[str]:
    """`axis`, and the parameters that follow from it and the axes `given`, as derived ones do."""
    points, own = [row.point.coordinates for row in rows], [axis] if axis else []
    return {*own, *(name for name in parameters_of(rows) if follows(points, name, [*given, *own]))}


def _title(row: Row, axes: Sequence[str]) -> str:
    at = row.point.coordinates
    words = []
    for axis in (axis for axis in dict.fromkeys(axes) if axis in at):
        if axis in ("threads", "ranks"):
            words.append(counted(int(at[axis]), axis.removesuffix("s")))
        else:
            words.append(str(at[axis]) if axis in _BARE else f"{axis}={at[axis]}")
    return ", ".join(filter(None, words))
