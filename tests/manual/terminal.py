"""A terminal in which a test types the manual's commands."""

import logging
import os
import pty
import re
import shlex
import sys
import traceback
from contextlib import suppress
from pathlib import Path

from rooflab.cli import main


class Terminal:
    def __init__(self, folder):
        self.folder = Path(folder)

    def __call__(self, line, exits=(0,), typed=""):
        """Runs a command line, and returns what it printed. `typed` answers its questions."""
        printed = ""
        for command in line.split(" && "):
            words = shlex.split(os.path.expandvars(command), comments=True)
            if words[0] == "cd":
                self.folder /= words[1]
                continue
            status, output = self._run(command, words, typed)
            assert status in exits, f"{command} exited with {status}:\n{output}"
            assert "Traceback" not in output, output
            printed += output
        return printed

    def _run(self, command, words, typed):
        child, terminal = pty.fork()
        if not child:
            try:
                os.chdir(self.folder)
                if words[0] != "rooflab":
                    os.execvp("bash", ["bash", "-c", command])
                os._exit(_rooflab(words))
            except BaseException:
                traceback.print_exc(file=sys.__stderr__)
                os._exit(99)
        os.write(terminal, typed.encode())
        output = b""
        with suppress(OSError):  # Linux reports the end of a terminal's output as an error.
            while chunk := os.read(terminal, 1 << 16):
                output += chunk
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        os.close(terminal)
        text = re.sub(r"\x1b\[[\d;]*[mK]", "", output.decode())
        return status, re.sub(r"\r+\n?", "\n", text)


def _rooflab(words):
    """Runs in a fork of the test, since a new Python would spend most of its time on imports."""
    if words[-2:-1] == ["<"]:
        os.dup2(os.open(words[-1], os.O_RDONLY), 0)
        words = words[:-2]
    sys.argv = words
    sys.stdin, sys.stdout, sys.stderr = (
        open(number, mode, 1, "utf-8", closefd=False)  # noqa: SIM115
        for number, mode in enumerate("rww")
    )
    logging.getLogger("rooflab").handlers.clear()
    try:
        main()
    except SystemExit as ending:
        return int(ending.code or 0)
    finally:
        sys.stdout.flush()
    return 0
