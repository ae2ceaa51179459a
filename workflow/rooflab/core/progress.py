"""How far a long step is, and how long it will still take."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

_log = logging.getLogger(__name__)
_is_muted = ContextVar("is_muted", default=False)
_EVERY_SECONDS = 0.5
_LEAST_SHARE = 0.03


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
        if (now := time.monotonic()) >= self._next and not _is_muted.get():
            left = None
            if share and share >= _LEAST_SHARE:
                left = (now - self._started) * (1 - share) / share
            status = Status(f"{self._title}: {text}", left)
            _log.info("%s", status, extra={"status": status})
            self._next = now + _EVERY_SECONDS

    def say(self, text: str) -> None:
        """A line that stays on the terminal."""
        _log.info("%s: %s", self._title, text)
