"""Valgrind's Callgrind: its options, and the file that it writes."""

import shutil
import subprocess
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from rooflab.collectors.traffic import LINE, geometry
from rooflab.toolchain.code_map import Site

_OPTIONS = """
    --tool=callgrind --quiet --vgdb=no --fair-sched=yes --instr-atstart=no --max-threads=5000
    --dump-instr=yes --dump-line=no --compress-pos=no --compress-strings=no
"""
# The lines that the last level fetches, and the dirty ones that it writes back to make room.
_TRANSFERS = ("DLmr", "DLmw", "DLdmr", "DLdmw", "ILdmr")


@dataclass(frozen=True)
class Dump:
    """What Callgrind counted for one call, in all threads."""

    events: dict[str, Counter[Site]]
    calls: Counter[tuple[Site, Site]]
    inclusive: Counter[tuple[Site, Site]]
    """For each call site and target, `calls` is the number of calls. `inclusive` is the number of
    instructions that they executed, including those of further calls."""
    repeats: Counter[Site]
    """Valgrind runs `rep movs` and its kind as one instruction that jumps back to itself after each
    element. These are the counts of such jumps."""

    @property
    def executions(self) -> Counter[Site]:
        return self.events["Ir"] - self.repeats

    def total(self, *names: str) -> Counter[Site]:
        return sum((self.events[name] for name in names), Counter())

    @property
    def bytes_beyond(self) -> dict[Site, int]:
        """The traffic between the last simulated level and the next."""
        return {site: LINE * lines for site, lines in self.total(*_TRANSFERS).items()}


@cache
def version() -> str | None:
    if not shutil.which("valgrind"):
        return None
    done = subprocess.run(["valgrind", "--version"], capture_output=True, text=True)
    return done.stdout.strip() if done.returncode == 0 else None


def command(folder: Path, first: int | None = None, last: int | None = None) -> list[str]:
    """The words that go before a program.

    Given the sizes of a first and a last cache, Callgrind simulates them. Each process writes one
    more dump when it ends.
    """
    words = [str(shutil.which("valgrind")), *_OPTIONS.split(), f"--callgrind-out-file={folder}/%p"]
    if first and last:
        caches = (f"--I1={_shape(2**16)}", f"--D1={_shape(first)}", f"--LL={_shape(last)}")
        words += ["--cache-sim=yes", "--simulate-wb=yes", *caches]
    else:
        words.append("--collect-jumps=yes")
    return words


def _shape(size: int) -> str:
    sets, ways = geometry(size)
    return f"{sets * ways * LINE},{ways},{LINE}"


def read_dump(text: str, site: Callable[[str, int], Site]) -> Dump:
    """The format is in the chapter "Callgrind Format Specification" of Valgrind's manual."""
    dump = Dump(defaultdict(Counter), Counter(), Counter(), Counter())
    names: list[str] = []
    file, called_file, call, jump = "", None, None, None
    for line in text.splitlines():
        key, _, value = line.partition("=")
        if line.startswith("0x"):
            address, *costs = line.split()
            here = (file, int(address, 16))
            if call:
                dump.calls[here, call[1]] += call[0]
                dump.inclusive[here, call[1]] += int(costs[0]) if costs else 0
                call = None
            elif jump:
                if jump[1] == here[1]:
                    dump.repeats[here] += jump[0]
                jump = None
            else:
                for name, cost in zip(names, map(int, costs), strict=False):
                    if cost:
                        dump.events[name][here] += cost
        elif key == "ob":
            file = site(value, 0)[0]
        elif key == "cob":
            called_file = site(value, 0)[0]
        elif key == "calls":
            count, target = value.split()[:2]
            call = int(count), (file if called_file is None else called_file, int(target, 16))
            called_file = None
        elif key in ("jump", "jcnd"):
            taken, target = value.split()[:2]
            jump = int(taken.partition("/")[0]), int(target, 16)
        elif line.startswith("events:"):
            names = line.split()[1:]
    return dump
