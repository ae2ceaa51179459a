"""Being a well-behaved job."""

import ctypes
import logging
import os
import signal
import sys
from pathlib import Path

_PR_SET_PDEATHSIG = 1


def die_with(parent: int) -> None:
    """A killed Snakemake leaves its jobs running, and they would disturb the next run's timing."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        sys.exit(1)


def start_logging(file: Path | None) -> logging.Logger:
    """Progress goes to the terminal as it happens; the file gets the details too."""
    logger = logging.getLogger("rooflab")
    if not logger.handlers:
        logging.raiseExceptions = False  # A full disk must not bury its own message.
        logger.setLevel(logging.DEBUG)
        logger.addHandler(terminal := logging.StreamHandler())
        terminal.setLevel(logging.INFO)
    if file:
        logger.addHandler(logging.FileHandler(file, "w", encoding="utf-8"))
    return logger
