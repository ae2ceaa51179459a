"""One line of the terminal that shows progress."""

import re
import shutil
import sys
import time

_SECONDS_BETWEEN_LINES = 5


class StatusLine:
    """A terminal gets one line that is rewritten. A file or a pipe gets a new line now and then."""

    def __init__(self) -> None:
        self._written = time.monotonic()

    def show(self, text: str) -> None:
        text = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
        if sys.stderr.isatty():
            # The cursor goes back to the start, so that any other output can replace the line.
            width = shutil.get_terminal_size().columns - 1
            print(f"{text[:width]}\x1b[K", end="\r", file=sys.stderr, flush=True)
        elif time.monotonic() - self._written >= _SECONDS_BETWEEN_LINES:
            print(text, file=sys.stderr, flush=True)
            self._written = time.monotonic()


def clear_status_line() -> None:
    if sys.stderr.isatty():
        print("\x1b[K", end="", file=sys.stderr, flush=True)
