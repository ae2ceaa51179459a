"""Give up on a slow point after one call, before its check and its pilot make dozens of calls."""

import math
import time
from collections.abc import Hashable, Iterable
from dataclasses import replace
from itertools import islice

from rooflab.backends.protocol import DataSets
from rooflab.core.errors import PointFailure
from rooflab.core.point import Point
from rooflab.engine.inputs import make_inputs
from rooflab.engine.runners import Runners

_START_MARGIN, _SLACK_SECONDS = 2, 0.1


def _kind(point: Point) -> Hashable:
    return point.kernel, point.variant, *point.parameters.items()


class Screen:
    """Tells whether one call of a point takes longer than a limit.

    A process also needs time to start, to load its arrays and perhaps to compile. To allow for
    that, a point gets its limit plus twice the time of the quickest process of its variant and
    problem. So the first point of each variant and problem is never too slow.
    """

    def __init__(self) -> None:
        self._quickest: dict[Hashable, float] = {}

    def prime(self, runners: Runners, point: Point, passed: Iterable[Point]) -> None:
        """Learns the start-up time from a point that is known to work, since `point` may hang."""
        if _kind(point) not in self._quickest:
            for known in islice((each for each in passed if _kind(each) == _kind(point)), 1):
                self.is_too_slow(runners, known, math.inf)

    def is_too_slow(self, runners: Runners, point: Point, limit: float) -> bool:
        """A failure other than a timeout gives False, so that the check can explain it."""
        kind, runner = _kind(point), runners.of(point, pinned=True)
        quickest = self._quickest.get(kind, math.inf)
        seconds = limit + _START_MARGIN * quickest + _SLACK_SECONDS
        if is_limited := seconds < runner.limits.seconds:
            runner = replace(runner, limits=replace(runner.limits, seconds=seconds))
        try:
            inputs = make_inputs(runners.plan, point)
        except PointFailure:
            return False
        with DataSets(inputs.layout) as data:
            number, start = data.add(inputs.arrays), time.monotonic()
            try:
                runner.call(data, [number])
            except PointFailure as failure:
                return is_limited and failure.status == "timeout"
        self._quickest[kind] = min(quickest, time.monotonic() - start)
        return False
