"""How far a long step is, and how long it will still take."""

import logging
import math
import threading
import time
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Self

_log = logging.getLogger(__name__)
_is_muted = ContextVar("is_muted", default=False)
_EVERY_SECONDS = 0.5
_LEAST_SHARE = 0.03
_TRUST_SECONDS = 2.0
"""The guesses have as much weight as finished parts that took this long."""
_OVERDUE = 0.5
"""A part that runs past its guess is expected to need this share of its time so far again."""


@dataclass(frozen=True)
class Status:
    text: str
    seconds_left: float | None = None

    def __str__(self) -> str:
        if self.seconds_left is None:
            return self.text
        return f"{self.text}, {time_left(self.seconds_left)}"


def time_left(seconds: float) -> str:
    """It is rounded up coarsely, because it is only an estimate."""
    if seconds > 90:
        return f"about {math.ceil(seconds / 60)} min left"
    return f"about {5 * max(1, math.ceil(seconds / 5))} s left"


@contextmanager
def muted() -> Iterator[None]:
    """Hides the updates of small steps, for a caller that shows the progress of the whole."""
    token = _is_muted.set(True)
    try:
        yield
    finally:
        _is_muted.reset(token)


class Progress:
    """Logs records that carry a `status`. The handler decides how often it shows them."""

    def __init__(self, title: str) -> None:
        self._title, self._started = title, time.monotonic()
        self._next = self._started + _EVERY_SECONDS

    @property
    def is_due(self) -> bool:
        """Whether an update would be shown now."""
        return time.monotonic() >= self._next

    def update(self, text: str, share: float | None = None) -> None:
        """`share` is how much of the step's work is done, from 0 to 1."""
        left = None
        if share and share >= _LEAST_SHARE:
            left = (time.monotonic() - self._started) * (1 - share) / share
        self.show(text, left)

    def show(self, text: str, seconds_left: float | None) -> None:
        if (now := time.monotonic()) >= self._next and not _is_muted.get():
            status = Status(f"{self._title}: {text}", seconds_left)
            _log.info("%s", status, extra={"status": status})
            self._next = now + _EVERY_SECONDS

    def say(self, text: str) -> None:
        """A line that stays on the terminal."""
        _log.info("%s: %s", self._title, text)


def estimate_seconds_left(
    finished: Sequence[tuple[float, float]],
    running: Sequence[tuple[float, float]],
    waiting: float,
) -> float:
    """The time that a step still needs, from a guess of the seconds of each of its parts.

    `finished` and `running` have each part's guess and the seconds that it has taken. `waiting` is
    the sum of the other guesses. The guesses are corrected by how far they have been off so far.
    """

    def correction(parts: Sequence[tuple[float, float]]) -> float:
        guessed, took = (sum(part[side] for part in parts) for side in (0, 1))
        return (took + _TRUST_SECONDS) / (guessed + _TRUST_SECONDS)

    factor = correction(finished)
    overdue = [(guess, so_far) for guess, so_far in running if so_far > factor * guess]
    left = sum(max(factor * guess - so_far, _OVERDUE * so_far) for guess, so_far in running)
    return left + waiting * correction([*finished, *overdue])


class Countdown:
    """Keeps showing the time left of a step whose parts are long, and of very different lengths.

    `guesses` has the seconds of each part. Those of a part that runs beside others must already be
    divided by their number. `later` is a guess for the work that follows the last part.
    """

    def __init__(self, title: str, guesses: Mapping[Hashable, float], later: float = 0) -> None:
        self._progress, self._waiting, self._later = Progress(title), dict(guesses), later
        self._finished: list[tuple[float, float]] = []
        self._running: dict[Hashable, tuple[float, float, int]] = {}
        self._text, self._detail, self._at_least = "", "", 0.0
        self._lock, self._ended = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._keep_showing, daemon=True)

    def __enter__(self) -> Self:
        if not _is_muted.get():
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        if self._thread.is_alive():
            self._thread.join()

    @contextmanager
    def part(self, key: Hashable, text: str, at_a_time: int = 1) -> Iterator[None]:
        """Marks a part as running. The progress of the small steps within it is not shown."""
        with self._lock:
            self._running[key] = self._waiting.pop(key), time.monotonic(), at_a_time
            self._text = text
        try:
            with muted():
                yield
        finally:
            with self._lock:
                self._finished.append(_so_far(*self._running.pop(key)))
                self._detail, self._at_least = "", 0

    def tell(self, detail: str, seconds_left: float) -> None:
        """A running part can say what it is doing, and how long it knows that this will take."""
        self._detail, self._at_least = f", {detail}", seconds_left

    def _keep_showing(self) -> None:
        while not self._ended.wait(2 * _EVERY_SECONDS):
            with self._lock:
                running = [_so_far(*each) for each in self._running.values()]
                waiting = sum(self._waiting.values())
                left = estimate_seconds_left(self._finished, running, waiting)
                left = max(left, self._at_least + waiting) + self._later
            if self._text:
                self._progress.show(self._text + self._detail, left)


def _so_far(guess: float, started: float, at_a_time: int) -> tuple[float, float]:
    return guess, (time.monotonic() - started) / at_a_time
