"""The limits that Linux's control groups set for this process, as in a container or a batch job.

Versions 1 and 2 may both be mounted. A group is also bound by the limits of every group above it.
The files are described in the kernel's cgroup-v2.rst, cgroup-v1/memory.rst and sched-bwc.rst.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

_MEMORY_LIMITS = ("memory.max", "memory.high", "memory.limit_in_bytes")
_NO_LIMIT = 2**62  # Version 1 shows a number near 2**63 where there is no limit.


@dataclass(frozen=True)
class ControlGroups:
    folders: tuple[Path, ...]
    """The groups of this process, and all those above them that it can see."""
    memory: int | None
    """The limit in bytes.

    A group that goes over `memory.high` is slowed down, so that counts too.
    """
    quotas: dict[Path, float]
    """For each group that has one, the CPU seconds that it may use per second."""

    @property
    def cpu_quota(self) -> float | None:
        return min(self.quotas.values(), default=None)

    def throttled_seconds(self) -> float:
        """A running total of the time that the quotas have kept processes waiting."""
        stats = [_counters(folder / "cpu.stat") for folder in self.quotas]
        return sum(
            s.get("throttled_usec", 0) / 1e6 + s.get("throttled_time", 0) / 1e9 for s in stats
        )

    def memory_kills(self) -> int:
        """A running total that grows when Linux kills a process at the memory limit."""
        folders = self.folders if self.memory else ()
        paths = (f / name for f in folders for name in ("memory.events", "memory.oom_control"))
        return sum(_counters(path).get("oom_kill", 0) for path in paths)


@cache
def control_groups(root: Path = Path("/")) -> ControlGroups:
    folders = _folders(root)
    texts = (read_text(folder / name) for folder in folders for name in _MEMORY_LIMITS)
    limits = [int(text) for text in texts if text.isdigit()]
    # In version 1, this covers the groups above the part of the tree that a container is shown.
    limits += [_counters(f / "memory.stat").get("hierarchical_memory_limit", 0) for f in folders]
    memory = min((limit for limit in limits if 0 < limit < _NO_LIMIT), default=None)
    quotas = {folder: quota for folder in folders if (quota := _quota(folder))}
    return ControlGroups(folders, memory, quotas)


def read_text(path: Path) -> str:
    """A file of /sys or /proc. One that is missing or that we may not read is empty."""
    with suppress(OSError):
        return path.read_text(errors="replace").strip("\0\n ")
    return ""


def _folders(root: Path) -> tuple[Path, ...]:
    groups: dict[str, PurePosixPath] = {}
    for line in read_text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        groups |= dict.fromkeys(controllers.split(","), PurePosixPath(path))
    found = []
    for line in read_text(root / "proc/self/mountinfo").splitlines():
        mount, _, source = line.partition(" - ")
        kind, options = source.split(" ")[0], source.split(" ")[-1].split(",")
        controllers_here = {"cgroup": {"memory", "cpu"} & set(options), "cgroup2": {""}}.get(
            kind, ()
        )
        for controller in groups.keys() & controllers_here:
            # A container is shown only its own part of the tree, which starts at `top`.
            top, place = (_unescaped(word) for word in mount.split(" ")[3:5])
            group = groups[controller]
            own = group.relative_to(top) if group.is_relative_to(top) else PurePosixPath()
            found += [root / place.lstrip("/") / each for each in (own, *own.parents)]
    return tuple(dict.fromkeys(found))


def _unescaped(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda found: chr(int(found[1], 8)), path)


def _quota(folder: Path) -> float | None:
    """Version 2 says `max` where there is none, and version 1 says -1."""
    quota, period = read_text(folder / "cpu.max").split() or (
        read_text(folder / "cpu.cfs_quota_us"),
        read_text(folder / "cpu.cfs_period_us"),
    )
    return int(quota) / int(period) if quota.isdigit() else None


def _counters(path: Path) -> dict[str, int]:
    return {name: int(n) for name, n in re.findall(r"^(\w+) (\d+)$", read_text(path), re.MULTILINE)}
