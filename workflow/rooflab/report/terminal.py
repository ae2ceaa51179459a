"""The tables that end a run and a comparison."""

import re
import sys
from collections.abc import Iterable, Sequence
from statistics import geometric_mean, median
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rooflab.analysis.results import Headline
from rooflab.core.errors import shorten
from rooflab.core.groups import grouped
from rooflab.core.units import show_seconds
from rooflab.report.winner_words import winner_lines
from rooflab.report.wording import (
    agreement_of,
    counts_of,
    model_lines,
    rate_of,
    ratio,
    roof_of,
    scaling_of,
    verdict_of,
)

if TYPE_CHECKING:  # A run with nothing to do prints its headlines, and must not wait for pandas.
    from rooflab.analysis.folder_comparison import Changes

_MOST_FAILURES = 10


def print_headlines(headlines: Sequence[Headline]) -> None:
    for headline in (headline for headline in headlines if headline.disagreements):
        (label, message), *others = headline.disagreements
        say(f"{headline.name}: the points disagree, and no reference tells which is right.")
        more = f" and {len(others)} more" * bool(others)
        say(f"{headline.name}: {label}{more}: {shorten(message, 500)}")
    rows = [
        (h.name, counts_of(h), *((b.label, rate_of(b), roof_of(b)) if (b := h.best) else ()))
        for h in headlines
    ]
    print_table(("Experiment", "Points", "Best point", "Speed", "Share of roof"), rows)
    for headline in headlines:
        alike = grouped(headline.failures, lambda failure: (failure[1], gist(failure[2])))
        for (status, why), own in list(alike.items())[:_MOST_FAILURES]:
            more = f" and {len(own) - 1} more" * (len(own) > 1)
            say(f"{headline.name}: {own[0][0]}{more}: {status}: {why}")
        if len(alike) > _MOST_FAILURES:
            say(f"{headline.name}: the report has the other failures.")
        for line in winner_lines(headline):
            say(line)
        for line in model_lines(headline.modelled) if headline.modelled else ():
            say(line)
        if words := agreement_of(headline):
            say(f"{headline.name}: {words}")
        for series in headline.scaling:
            which = f" {series.name}:" * (len(headline.scaling) > 1)
            say(f"{headline.name}:{which} {scaling_of(series)}")
        if headline.scaling_advice:
            say(f"{headline.name}: {headline.scaling_advice}")
    # The experiments ran on one machine, so a warning that several have is given once.
    warnings = ((h.name, warning) for h in headlines for warning in h.machine_warnings)
    for (name, warning), *others in grouped(warnings, lambda each: each[1].split(",")[0]).values():
        also = f" This also holds for {', '.join(name for name, _ in others)}." * bool(others)
        say(f"{name}: {warning}{also}")
    for headline in headlines:
        warned = f" (warnings on {headline.warned} of its points)" * bool(headline.warned)
        say(f"Report: results/{headline.name}/report.html{warned}")


def print_changes(found: "Changes", drift: float) -> None:
    points = found.points
    header = ("Point", "Old", "New", "Speed-up (95%)", "Verdict")
    print_table(header, map(_change, points.itertuples()))
    for label, status, message in points[points.broke][["label", "status", "message"]].to_numpy():
        say(f"{label}: {status}: {gist(message)}")
    for name, (before, after) in found.differences.items():
        say(f"Also differs: {name}: {before or '(none)'} -> {after or '(none)'}")
    if found.only_old or found.only_new:
        say(f"Not compared: {found.only_old} points only in OLD, {found.only_new} only in NEW.")
    if speedups := [each.speedup.value for each in points.comparison.dropna()]:
        say(f"Geometric mean of the speed-ups: {geometric_mean(speedups):.3g}×.")
    say(
        f"Of {len(points)} points, {points.slowed.sum()} slowed and {points.broke.sum()} stopped "
        f"being right, allowing for {drift:.0%} of drift between the runs."
    )
    if found.gauge_ratio and abs(found.gauge_ratio - 1) > drift / 2:
        say(
            f"The machine itself took {found.gauge_ratio:.2f} times as long for a fixed loop in "
            "NEW as in OLD. The intervals allow for that too."
        )
    if unclear := sum(each.verdict == "unclear" for each in points.comparison.dropna()):
        say(
            f"For {unclear} of the points, this could not tell whether the time changed: separate "
            "runs cannot tell a small slowdown from a slower machine. To find out, use "
            "'rooflab diff REVISION', which times both versions side by side."
        )


def _change(point: Any) -> tuple[str, ...]:
    runs = (point.times_old, point.status_old), (point.times, point.status)
    old, new = (show_seconds(median(times)) if times else status for times, status in runs)
    if point.broke or point.comparison is None:
        return point.label, old, new, "", f"now {point.status}" * (point.status != point.status_old)
    return point.label, old, new, ratio(point.comparison.speedup), verdict_of(point.comparison)


def gist(message: str) -> str:
    """The first error among a compiler's many lines, or our own explanation if there is one."""
    message = message.partition(" The compiler says:")[0]
    errors = re.findall(r"^.*(?:[Ee]rror:|undefined reference).*$", message, re.MULTILINE)
    return shorten(" ".join((errors[0] if errors else message).split()), 300)


def harmless(text: str) -> str:
    """Removes escape sequences, and replaces characters that the terminal cannot show."""
    encoding = sys.stdout.encoding or "utf-8"
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).encode(encoding, "replace").decode(encoding)


def say(text: str) -> None:
    print(harmless(text), flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*(Text(harmless(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)
