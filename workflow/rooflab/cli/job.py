"""What a command needs as a Snakemake job: logging, and ending with its parent."""

import atexit
import logging
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from rooflab.core.files import write_json
from rooflab.core.status_line import StatusLine, clear_status_line


class _Terminal(logging.StreamHandler[TextIO]):
    """Messages get a line each. Progress goes to the run's display, or else to a status line."""

    display: Path | None = None

    def __init__(self) -> None:
        super().__init__()
        self.setLevel(logging.INFO)
        self._line = StatusLine()
        atexit.register(clear_status_line)

    def emit(self, record: logging.LogRecord) -> None:
        if (status := getattr(record, "status", None)) is None:
            clear_status_line()
            super().emit(record)
        elif self.display:
            with suppress(OSError):
                write_json(self.display, status)
        else:
            self._line.show(str(status))


def start_logging(file: Path | None, display: Path | None = None) -> logging.Logger:
    """The `file` gets the details too. `display` is the folder that the run's display reads."""
    logger = logging.getLogger("rooflab")
    if not logger.handlers:
        logging.raiseExceptions = False  # A full disk must not bury its own message.
        logger.setLevel(logging.DEBUG)
        logger.addHandler(terminal := _Terminal())
        if file and display and display.is_dir():
            terminal.display = display.absolute() / _step_of(file)
    if file:
        logger.addHandler(logging.FileHandler(file, "w", encoding="utf-8"))
    return logger


def _step_of(log: Path) -> str:
    """`results/logs/matmul/all/check.log` is the log of the step `matmul-check`."""
    names = str(log.parent).rpartition("results/logs")[2].split("/")
    return f"{''.join(names[1:2])}-{log.stem}"
