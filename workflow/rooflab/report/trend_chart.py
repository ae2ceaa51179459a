"""The geometry of a trend's chart. It is plain SVG, since Matplotlib would slow every run."""

import json
import math
import time
from dataclasses import dataclass

from rooflab.analysis.trends import Trend, TrendEntry
from rooflab.core.errors import shorten
from rooflab.core.statistics import Estimate
from rooflab.core.units import show_seconds
from rooflab.report.wording import figures

WIDTH, HEIGHT = 900, 190
LEFT, RIGHT, TOP, BOTTOM = 70, 850, 22, 150
_LEAST_SPAN = 0.1
"""The least span of the logarithmic vertical axis. Less would make noise look like a change."""
_MOST_TICKS = 7
_LARGE_FACTOR = 2


@dataclass(frozen=True)
class Chart:
    line: str
    dots: str
    failed: list[float]
    changes: list[tuple[float, TrendEntry]]
    times: list[tuple[float, str]]
    ticks: list[tuple[float, str, str]]
    tips: str
    """What the page's script shows when the pointer is near a mark."""


def chart_of(trend: Trend) -> Chart:
    """Marks are evenly spaced, in their order. The vertical axis is logarithmic."""
    marks, last = trend.marks, len(trend.marks) - 1
    logs = [math.log(mark.seconds) for mark in marks if mark.seconds] or [0]
    middle, span = (max(logs) + min(logs)) / 2, max(1.15 * (max(logs) - min(logs)), _LEAST_SPAN)
    xs = [
        round(LEFT + 20 + (RIGHT - LEFT - 20) * (i / last if last else 0.5), 1)
        for i in range(last + 1)
    ]

    def height(seconds: float | None) -> float:
        share = (math.log(seconds) - middle) / span if seconds else -0.5
        return round((TOP + BOTTOM) / 2 - share * (BOTTOM - TOP), 1)

    placed = list(zip(xs, marks, strict=True))
    points = [f"{x} {height(mark.seconds)}" for x, mark in placed if mark.seconds]
    levels = [math.exp(middle + side * 0.42 * span) for side in (-1, 0, 1)] if points else []
    step = max(1, math.ceil(last / (_MOST_TICKS - 1)))
    return Chart(
        line=" ".join(points),
        dots="".join(f"M{point}h0" for point in points),
        failed=[x for x, mark in placed if not mark.seconds],
        changes=[(x, mark) for x, mark in placed if mark.change],
        times=[(height(seconds), show_seconds(seconds)) for seconds in levels],
        ticks=[(x, shorten(mark.name, 16), _day(mark)) for x, mark in placed[::-step]],
        tips=json.dumps([(x, height(mark.seconds), 0, _tip(mark)) for x, mark in placed]),
    )


def is_large(ratio: float) -> bool:
    """Whether a change in time is told as a factor, since a percentage would be hard to read."""
    return max(ratio, 1 / ratio) >= _LARGE_FACTOR


def time_change(ratio: Estimate) -> str:
    """The new time over the old: `+3.1% (+2.4% to +3.8%)` or `128 times as long (120 to 135)`."""
    amounts = (ratio.value, ratio.low, ratio.high)
    if not is_large(ratio.value):
        value, low, high = (each and f"{each - 1:+z.1%}" for each in amounts)
    elif ratio.value > 1:
        value, low, high = (each and figures(each) for each in amounts)
        value = f"{value} times as long"
    else:
        value, high, low = (each and figures(1 / each) for each in amounts)
        value = f"{value} times as fast"
    return f"{value} ({low} to {high})" if low and high and low != high else str(value)


def change_label(ratio: Estimate) -> str:
    """The change without its interval."""
    return time_change(Estimate(ratio.value, None, None))


def _day(mark: TrendEntry) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(mark.date)) if mark.date else ""


def _tip(mark: TrendEntry) -> str:
    facts = (mark.seconds and show_seconds(mark.seconds), _day(mark), shorten(mark.about, 80))
    return f"{mark.name}\n{', '.join(str(fact) for fact in facts if fact)}"
