"""What all figures share: style, panels, marks, legend and files."""

import io
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, NullLocator
from matplotlib.transforms import ScaledTranslation

from rooflab.core.errors import shorten
from rooflab.report import labels, svg
from rooflab.report.series import COLOURS, PALETTE

Mark = tuple[float, float, svg.Name]
"""The x and y of a mark, and its name."""
Key = tuple[str, dict[str, Any]]
"""An entry of a legend: its text, and the style of its line or mark."""

WIDTH = 10.0
INK, FAINT, PALE = "#222222", "#767676", "#8ecdf0"
_MARKERS = "osD^vP<>Xh*"
MOST_SERIES = COLOURS * len(_MARKERS)
_MOST_BARS = 150
_DODGE = 2.5 / 72
_GAPS: dict[str, Any] = {"wspace": 0.3, "hspace": 0.45}
MINOR: dict[str, Any] = {"alpha": 0.35, "markersize": 3, "markeredgewidth": 0, "zorder": 1.9}
"""The style of marks that are not their variant's best."""

STYLE: Any = {
    "text.parse_math": False,  # A $ in a user's name is a $.
    "text.hinting": "no_hinting",  # So that one layout fits the text of every format.
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "rooflab",
    "pdf.fonttype": 42,  # Publishers refuse Matplotlib's default, Type 3.
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4.5,
}


def look(number: int, **more: Any) -> dict[str, Any]:
    """Colour and marker of a series. Those past the legend's limit are grey."""
    if number >= MOST_SERIES:
        return {**tint(number), "marker": ".", **more}
    return {**tint(number), "marker": _MARKERS[number % len(_MARKERS)], **more}


def tint(number: int) -> dict[str, Any]:
    """The colour of a series' lines, bars and bands. On the page, its legend entry hides them."""
    colour = PALETTE[number % COLOURS] if number < MOST_SERIES else "#bbbbbb"
    return {"color": colour, "gid": svg.series_id(min(number, MOST_SERIES))}


def marks(axes: Axes, named: Iterable[Mark], series: int | None, **style: Any) -> None:
    """Plots marks. On the page, pointing at one shows its name, which may have several lines.

    `series` is an index into the names given to `legend`, or None for marks that are always shown.
    `style` is as for `Axes.plot`: `linestyle="-"` joins the marks, and `marker=""` only names
    places where something else is drawn, such as bars or cells.
    """
    if columns := list(zip(*named, strict=True)):
        xs, ys, names = columns
        own: dict[str, Any] = {"color": INK, "marker": "o"} if series is None else look(series)
        own |= {"linestyle": ""} | style
        (line,) = axes.plot(xs, ys, **own)
        svg.name_marks(line, names)


def error_bars(
    axes: Axes, bars: Iterable[tuple[float, float | None, float | None]], series: int, **style: Any
) -> None:
    """Draws each (x, low, high) whose two ends are known, or an even selection of very many."""
    if known := [bar for bar in bars if None not in bar]:
        xs, ys = [], []
        for x, low, high in known[:: math.ceil(len(known) / _MOST_BARS)]:
            xs += [x, x, math.nan]
            ys += [low, high, math.nan]
        axes.plot(xs, np.array(ys), linewidth=1, **tint(series), **style)


def dodged(axes: Axes, position: int, count: int) -> dict[str, Any]:
    """The style that moves one of `count` series slightly sideways, so that marks stay apart."""
    inches = (position - (count - 1) / 2) * min(_DODGE, 5 * _DODGE / count)
    shift = ScaledTranslation(inches, 0, axes.figure.dpi_scale_trans)
    return {"transform": axes.transData + shift}


def key(text: str, marker: str = "o", **style: Any) -> Key:
    """A grey entry of the legend, which explains a kind of mark."""
    return text, {"color": FAINT, "marker": marker, "linestyle": ""} | style


def plain(value: float) -> str:
    return f"{value:.3g}" if not 1e3 <= abs(value) < 1e6 else f"{value:.0f}"


def log_ticks(axis: Axis, show: Callable[[float], str] = plain, base: int = 10) -> None:
    """Puts plain labels on a logarithmic axis. Call this after its limits are set."""
    low, high = sorted(axis.get_view_interval())
    decades = math.log10(high / low)
    subs: Any = (
        (1.0,) if decades > 2.5 or base != 10 else (1.0, 2.0, 5.0) if decades > 0.7 else "all"
    )
    axis.set_major_locator(LogLocator(base, subs, numticks=9))
    axis.set_major_formatter(FuncFormatter(lambda value, _: show(value)))
    axis.set_minor_locator(NullLocator())
    axis.set_minor_formatter(NullFormatter())


class _NotebookFigure(Figure):
    """A notebook shows a plain Figure as a picture only after pyplot has been used."""

    def _repr_png_(self) -> bytes:
        return _file(self, "png")


class Drawing:
    """The panels, legend and captions of one figure.

    They fill a new figure, or the place of the caller's Axes if one is given. A function that
    draws starts with `panels`, `lanes`, `grid` or `note`, and calls none of them if its figure
    does not apply to the run.
    """

    def __init__(self, place: Axes | None = None) -> None:
        self._place = place
        self.axes: list[Axes] = []
        self.figure: Figure | None = None

    def grid(self, rows: int, columns: int, height: float, **shared: Any) -> list[Axes]:
        """Makes the panels, row by row. `height` is that of a new figure, in inches."""
        if (place := self._place) is None:
            self.figure = _NotebookFigure(figsize=(WIDTH, height), layout="constrained")
            self.axes = list(self.figure.subplots(rows, columns, squeeze=False, **shared).flat)
            return self.axes
        self.figure = place.get_figure(root=True)
        if rows * columns == 1:
            self.axes = [_restyled(place)]
            return self.axes
        # A layout engine sets the gaps itself. Without one they must hold the titles and ticks.
        gaps = {} if self.figure and self.figure.get_layout_engine() else _GAPS
        if cell := place.get_subplotspec():
            cells: Any = cell.subgridspec(rows, columns, **gaps)
        else:
            edges = zip(
                ("left", "bottom", "right", "top"), place.get_position().extents, strict=True
            )
            cells = place.figure.add_gridspec(rows, columns, **dict(edges), **gaps)
        self.axes = list(cells.subplots(squeeze=False, **shared).flat)
        place.remove()
        return self.axes

    def panels(
        self, titles: Sequence[str], height: float = 3.8, share_y: bool = True, y_label: str = ""
    ) -> list[Axes]:
        """Makes a panel for each title, two in a row. Each row is `height` inches high.

        `y_label` names the vertical axis of all panels.
        """
        columns = min(len(titles), 2)
        rows = math.ceil(len(titles) / columns)
        grid = self.grid(
            rows, columns, rows * height * (1.25 if columns == 1 else 1), sharey=share_y
        )
        for axes, title in zip(grid, titles, strict=False):
            axes.set_title(shorten(title, 150 // columns))
        if len(grid) > len(titles):
            grid.pop().remove()
        if y_label and self._place is None:
            grid[0].figure.supylabel(y_label, fontsize=9)
        elif y_label:
            for axes in grid[::columns]:
                axes.set_ylabel(y_label)
        return grid

    def lanes(self, names: Sequence[str], height: float = 0.25, columns: int = 1) -> list[Axes]:
        """Panels side by side, with a named lane `height` inches high at each of y = 0, 1, 2..."""
        grid = self.grid(1, columns, 0.8 + height * len(names), sharey=True)
        grid[0].set_yticks(range(len(names)), [shorten(name, 50) for name in names])
        for axes in grid:
            for lane in range(0, len(names), 2):
                axes.axhspan(lane - 0.5, lane + 0.5, color="#f5f5f5", linewidth=0, zorder=0)
            axes.set_ylim(len(names) - 0.5, -0.5)
            axes.tick_params(axis="y", length=0)
            axes.grid(False, axis="y")
        return grid

    def note(self, text: str) -> None:
        """Writes `text` in place of a figure that has nothing to show."""
        style: dict[str, Any] = {"ha": "center", "va": "center", "color": FAINT, "fontsize": 11}
        if self._place is None:
            self.figure = _NotebookFigure(figsize=(WIDTH, 0.7))
            self.figure.text(0.5, 0.5, text, gid=svg.NOTE_ID, **style)
        else:
            (axes,) = self.grid(1, 1, 0)
            axes.set_axis_off()
            axes.text(0.5, 0.5, text, transform=axes.transAxes, wrap=True, **style)

    def legend(
        self,
        names: Sequence[str],
        more: Iterable[Key] = (),
        left_out: int = 0,
        **look_of_names: Any,
    ) -> None:
        """`names` are those of the series, by number, and an empty name gets no entry.

        `left_out` is the number of panels for which the figure had no room.
        """
        self.mention_left_out(left_out)
        style = {"linestyle": ""} | look_of_names
        entries = [(name, look(n, **style)) for n, name in enumerate(names[:MOST_SERIES]) if name]
        if grey := sum(map(bool, names[MOST_SERIES:])):
            entries.append((f"{grey} more series", look(MOST_SERIES, **style)))
        entries += more
        texts = [shorten(name) for name, _ in entries]
        # Matplotlib leaves out a label that starts with an underscore, so the texts are set after.
        handles, blanks = [Line2D([], [], **style) for _, style in entries], ["x"] * len(entries)
        if self._place is None and (figure := self.figure):
            columns = max(1, min(7, 135 // (max(map(len, texts), default=0) + 8)))
            rows = math.ceil(len(entries) / columns)
            figure.set_figheight(figure.get_figheight() + 0.2 * rows + 0.1)
            drawn = figure.legend(handles, blanks, loc="outside lower center", ncols=columns)
        else:  # The space around the caller's Axes is not ours to use.
            columns = 1 + len(entries) // 12
            drawn = self.axes[0].legend(handles, blanks, fontsize=7, ncols=columns, frameon=True)
        for text, label, handle in zip(drawn.get_texts(), texts, handles, strict=True):
            text.set(text=label, gid=svg.key_id(handle.get_gid()))

    def mention_left_out(self, panels: int) -> None:
        if panels:
            self.remark(f"{panels} more panels are not shown. summary.csv has every point.")

    def remark(self, text: str) -> None:
        """Adds a faint line above the panels."""
        if self._place is None and self.figure:
            lines = f"{self.figure.get_suptitle()}\n{text}".strip()
            self.figure.suptitle(lines, color=FAINT, size=9)
        else:
            self.axes[0].set_title(f"{text}\n{self.axes[0].get_title()}".strip())

    def mention_selection(self, shown: int, every: int, what: str) -> None:
        """`what` names the things, and says how they were chosen."""
        if shown < every:
            self.remark(f"This shows {shown} of {every} {what}.")


def drawn(draw: Callable[[Drawing], None], place: Axes | None = None) -> Figure | None:
    """The figure that `draw` makes, styled and laid out, or None if it draws nothing."""
    with _style():
        draw(drawing := Drawing(place))
        if svg.thin_marks(drawing.axes):
            drawing.remark("Marks of a series that would cover each other are drawn only once.")
        if (figure := drawing.figure) and (engine := figure.get_layout_engine()):
            engine.execute(figure)
            if place is None:
                # With "none", Matplotlib would still draw the figure twice for each file.
                figure.set_layout_engine(None)
        for axes in drawing.axes:
            labels.spread(axes)
    return figure


def render(
    draw: Callable[[Drawing], None], suffixes: Sequence[str] = ("svg", "pdf", "png")
) -> dict[str, bytes]:
    """The figure's files, by suffix."""
    figure = drawn(draw)
    return {suffix: _file(figure, suffix) for suffix in suffixes} if figure else {}


@contextmanager
def _style() -> Iterator[None]:
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The SVG uses the reader's fonts.
        yield


def _restyled(axes: Axes) -> Axes:
    """Gives the caller's Axes the style that new ones take from `STYLE`."""
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(True, color=STYLE["grid.color"])
    axes.set_axisbelow(True)
    axes.tick_params(labelsize=STYLE["font.size"])
    axes.title.set_parse_math(False)
    for label in (axes.xaxis.label, axes.yaxis.label):
        label.set(fontsize=STYLE["font.size"], parse_math=False)
    return axes


def _file(figure: Figure, suffix: str) -> bytes:
    with _style():
        if suffix == "svg":
            return svg.svg_file(figure)
        undated = {"CreationDate": None} if suffix == "pdf" else None
        figure.savefig(content := io.BytesIO(), format=suffix, dpi=150, metadata=undated)
        return content.getvalue()
