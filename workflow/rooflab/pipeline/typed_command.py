"""A command as it was typed after `rooflab run`, and the experiment that stands for it."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from rooflab.backends.command import find_program
from rooflab.backends.environment import THREAD_COUNTS, unpinned_environment
from rooflab.core.errors import RooflabError, shorten

NAME = "program"
"""The name of the experiment. It is always the same, so that a folder has one history."""
_ESCAPED_AXIS = re.compile(r"\{(\{(?:threads|ranks)\})\}")
_PATIENCE, _LEAST_TIMEOUT = 100, 600


@dataclass(frozen=True)
class TypedCommand:
    words: tuple[str, ...]
    threads: tuple[int, ...]
    ranks: tuple[int, ...]
    """The values of the two options. They are empty if the option was not given."""
    thread_counts: dict[str, str]
    """The caller's own variables, such as OMP_NUM_THREADS."""
    exit_status: int = 0

    @property
    def is_swept(self) -> bool:
        return bool(self.threads or self.ranks)

    def validate(self) -> None:
        text = " ".join(self.words)
        for axis, values in (("threads", self.threads), ("ranks", self.ranks)):
            if f"{{{axis}}}" in text and not values:
                raise RooflabError(
                    f"the command has {{{axis}}}, but no values for it. Add an option such as "
                    f"--{axis} 1,2."
                )
        if len(self.ranks) > 1 and "{ranks}" not in text:
            raise RooflabError(
                "--ranks needs {ranks} in the command, as in: mpirun -n {ranks} ./solver"
            )
        if re.search("[\ud800-\udfff]", text + str(Path.cwd())):
            raise RooflabError(
                "the command or this folder's name is not UTF-8 text. Rename the file or folder."
            )
        name = self.words[0]
        if find_program(name, str(Path.cwd())):
            return
        if Path(name).is_file():
            hint = "Make it executable." if "/" in name else f"For the file here, write ./{name}."
        elif " " in name and not Path(name).is_absolute():
            hint = "Do not put the whole command in quotes. For a shell, write: sh -c '...'"
        elif "=" in name:
            hint = "To set a variable, put it before 'rooflab', or start the command with 'env'."
        else:
            hint = "Check its path." if "/" in name else "Install it, or put it on PATH."
        raise RooflabError(f"there is no program '{shorten(name, 200)}'. {hint}")

    def first_run(self, cpus: int) -> tuple[list[str], dict[str, str]]:
        """The words and the environment of the first run.

        In a sweep, that is the largest point that fits the CPUs.
        """
        points = [(t, r) for t in self._swept_threads() for r in self.ranks or (1,)]
        fitting = [(t, r) for t, r in points if t * r <= cpus] or [min(points)]
        threads, ranks = max(fitting, key=lambda point: point[0] * point[1])
        words = [
            word.replace("{threads}", str(threads)).replace("{ranks}", str(ranks))
            for word in self.words
        ]
        words[0] = find_program(words[0], str(Path.cwd())) or words[0]
        counts = dict.fromkeys(THREAD_COUNTS, str(threads)) if self.is_swept else self.thread_counts
        return words, unpinned_environment() | counts

    def experiment(
        self, seen: tuple[int, int], stdin: Path | None, repetitions: int, seconds: float
    ) -> dict[str, Any]:
        """`seen` are the threads and ranks of the first run, and `seconds` is its time."""
        words = [word.replace("{", "{{").replace("}", "}}") for word in self.words]
        variant: dict[str, Any] = {
            "command": [_ESCAPED_AXIS.sub(r"\1", word) for word in words],
            "directory": str(Path.cwd()),
        }
        variant |= {"stdin": str(stdin)} if stdin else {}
        variant |= {"exit_status": self.exit_status} if self.exit_status else {}
        if not self.is_swept:
            variant |= {"pin": False} | ({"env": self.thread_counts} if self.thread_counts else {})
        threads = list(self._swept_threads()) if self.is_swept else [seen[0]]
        ranks = list(self.ranks) or [seen[1]]
        timeout = _LEAST_TIMEOUT + _PATIENCE * seconds * max(threads) * max(ranks)
        return {
            "description": shlex.join(self.words),
            "kernel": {"variants": {self._variant_name(): variant}},
            "sweep": {"threads": threads, "ranks": ranks},
            "measure": {"repetitions": repetitions, "timeout": f"{timeout:.0f} s"},
            "count": True,
            "profile": True,
        }

    def _swept_threads(self) -> tuple[int, ...]:
        own = self.thread_counts.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        return self.threads or (max(1, int(own)) if own.isdecimal() else 1,)

    def _variant_name(self) -> str:
        """The name of the program or script, and not that of a launcher or an interpreter."""
        launcher = re.compile(r"mpirun|mpiexec|srun|env|taskset|numactl|python[\d.]*|(ba)?sh")
        programs = (
            Path(word).name
            for word in self.words
            if len(word) < 250
            and (word.endswith((".py", ".sh")) or find_program(word, str(Path.cwd())))
        )
        name = next((n for n in programs if not launcher.fullmatch(n)), Path(self.words[0]).name)
        return re.sub(r"[^A-Za-z0-9_.-]+", "_", name).lstrip(".-")[:60] or NAME


def experiment_yaml(keys: dict[str, Any], writes_files: bool) -> str:
    head = (
        f"# To repeat this run, copy this file to config/experiments/{NAME}.yaml in a workspace.\n"
    )
    if writes_files:
        head += "# The program changes files. Only 'rooflab run' puts them back between its runs.\n"
    return head + yaml.safe_dump(keys, sort_keys=False, allow_unicode=True, default_flow_style=None)
