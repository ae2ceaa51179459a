"""The files and variables that a build or a run used, and whether they are still the same."""

import os
import re
import shutil
import stat
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from pathlib import Path
from urllib.parse import quote, unquote

from rooflab.backends.environment import THREAD_COUNTS
from rooflab.core.digest import digest, file_digest
from rooflab.core.files import read_cached, write_json

Dependencies = dict[str, str]
"""The state of each thing, by `KIND:NAME`. The readers of `Surroundings` are the kinds."""
Stamp = tuple[int, int, int, int]
"""A file's mode, size, and times of modification and change. All are 0 if it is missing."""

MISSING = "missing"
UNKNOWN = "unknown"
"""The state of what could not be observed, or changed while it was used. Nothing equals it."""
LIBRARY_CACHE = "/etc/ld.so.cache"

_INSTALLED = ("/usr/", "/lib/", "/lib64/", "/bin/", "/sbin/", "/etc/", f"{sys.base_prefix}/lib/")
_TERMINAL_SIZE = ("LINES", "COLUMNS")
_LARGE_BYTES = 2**20
_TCP_TABLES = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))
_IMPORTABLE = re.compile(r"[^.]*(\.pyc?|.*\.so)?")
# These differ from one shell, login or job to the next. In place of PATH, which differs too, we
# watch the program that answers to each name.
_VOLATILE = re.compile(
    "_|PWD|OLDPWD|SHLVL|PATH|PS1|TERM|COLORTERM|LS_COLORS|DISPLAY|WAYLAND_DISPLAY|WINDOWID|STY|"
    "TMPDIR|TMP|TEMP|TEMPDIR|HOSTNAME|MAKEFLAGS|MFLAGS|MAKELEVEL|MAKE_TERM(OUT|ERR)|KRB5CCNAME|"
    "INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID|XAUTHORITY|XDG_RUNTIME_DIR|XDG_VTNR|JOB_ID|"
    "ENVIRONMENT|(CUDA|ROCR)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK|"
    "(SSH|TMUX|TERM|GNOME_TERMINAL|KONSOLE|KITTY|ITERM|WT|VSCODE|XDG_SESSION|DBUS|GPG|JPY|PYTEST|"
    "SLURM|SLURMD|SRUN|PBS|LSB|LSF|SGE|PMI|PMIX|GITHUB|RUNNER|CI|SNAKEMAKE|ROOFLAB)_.*|TMUX|"
    + "|".join(THREAD_COUNTS)
)


def is_volatile(variable: str) -> bool:
    """Readline exports both sizes of the terminal. One of them alone is the user's."""
    if variable in _TERMINAL_SIZE:
        return all(name in os.environ for name in _TERMINAL_SIZE)
    return _matches_volatile(variable)


@cache
def _matches_volatile(variable: str) -> bool:
    return bool(_VOLATILE.fullmatch(variable))


def stamp_of(path: str) -> Stamp:
    try:
        found = os.stat(path)  # noqa: PTH116 (a Path would cost more than the call)
    except (OSError, ValueError):
        return 0, 0, 0, 0
    return found.st_mode, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def version_of(stamp: Stamp) -> str:
    return f"{stamp[2]}+{stamp[1]}"


def merge(into: Dependencies, more: Mapping[str, str]) -> None:
    """A thing that was seen in two states has changed in between."""
    for key, state in more.items():
        if into.setdefault(key, state) != state:
            into[key] = UNKNOWN


def name_pattern(name: str) -> str:
    """A program that writes `out-4711.log` will write `out-4712.log` the next time."""
    return re.sub(r"\d{3,}", "#", name)


class Surroundings:
    """The files and variables around a workspace, as they are now.

    Paths inside the workspace are relative to it, so that moving it changes nothing. The state of
    an installed file, program or library is read once for each of these objects.
    """

    def __init__(self, work: Path) -> None:
        work = work.absolute()
        self.work = next((each for each in (work, *work.parents) if each.name == ".work"), work)
        root = self.work.parent.parent if self.work.name == ".work" else self.work
        self.roots = tuple(dict.fromkeys((f"{root}/", f"{root.resolve()}/")))
        self._installed: Dependencies = {}

    def hold(self, dependencies: Mapping[str, str]) -> bool:
        return all(self.state(key) == state for key, state in dependencies.items())

    def key(self, kind: str, path: str, *names: str) -> str:
        return _key(self.roots, kind, path, names)

    def path(self, key: str) -> str | None:
        """The file or folder that a key is about, if it is about one."""
        kind, name, *_ = _parts(key)
        return self._absolute(name) if kind in self._path_readers else None

    def state(self, key: str) -> str:
        if known := self._installed.get(key):
            return known
        kind, name, *more = _parts(key)
        if kind in ("program", "library"):
            self._installed[key] = self._readers[kind](name)
            return self._installed[key]
        if kind not in self._path_readers:
            return self._readers[kind](name) if kind in self._readers else ""
        path = self._absolute(name)
        try:
            state = self._path_readers[kind](path, *more)
        except OSError:
            state = "unreadable"
        if kind == "file" and self.is_installed(path):
            self._installed[key] = state
        return state

    def is_installed(self, path: str) -> bool:
        """Whether a package manager put it there. Such files are many, large and seldom edited."""
        is_system = path.startswith(_INSTALLED) and not path.startswith(self.roots)
        return is_system or "/site-packages/" in path or "/dist-packages/" in path

    def file_state(self, path: str, stamp: Stamp | None = None) -> str:
        mode, size, modified, _ = stamp = stamp or stamp_of(path)
        if stat.S_ISDIR(mode):
            return f"folder {self._target(path)}" + " read-only" * (not os.access(path, os.W_OK))
        if not stat.S_ISREG(mode):
            return "special" if mode else MISSING
        content = f"{size} {modified}" if self.is_installed(path) else self.content(path, stamp)
        return content + " executable" * bool(mode & 0o111) + " read-only" * (not mode & 0o222)

    def content(self, path: str, stamp: Stamp | None = None) -> str:
        """A digest. A large file is read once, and again only after Linux has noted a change."""
        stamp = stamp or stamp_of(path)
        try:
            if not _is_settled(stamp):
                return file_digest(path)
            return _content(path, stamp, self.work)
        except OSError:
            return "unreadable"

    def outputs(self) -> dict[str, set[str]]:
        """The files that our programs and builds have left, by their `file` keys.

        Each has the digests of all that builds have left in it, "new" if we created it, and the
        marks of `note_rewritten`.
        """
        path = self.work / "outputs.txt"
        return _read_outputs(path, stamp_of(str(path)))

    def note_outputs(self, marks: Iterable[tuple[str, str]]) -> None:
        known, lines = self.outputs(), []
        for path, mark in marks:
            if mark not in known.get(key := self.key("file", path), ()):
                lines.append(f"{mark} {key}\n")
        if lines:
            with (self.work / "outputs.txt").open("a") as file:
                file.write("".join(lines))

    def note_rewritten(self, path: str, origin: str) -> None:
        """A program has read this file of the user's and written it again, as `sort -o` does.

        Until somebody else edits it, it keeps the state `origin`, whatever it holds.
        """
        marks = self.content(path), version_of(stamp_of(path))
        self.note_outputs((path, f"{mark}={origin}") for mark in marks)

    def origin(self, path: str, mark: str) -> str | None:
        marks = self.outputs().get(self.key("file", path), ())
        found = (each.partition("=")[2] for each in marks if each.startswith(f"{mark}="))
        return max(found, default=None)

    def is_as_built(self, path: str) -> bool:
        """Whether the file holds what one of our builds left in it."""
        return self.content(path) in self.outputs().get(self.key("file", path), ())

    @cached_property
    def _path_readers(self) -> dict[str, Callable[..., str]]:
        return {
            "file": self.file_state,
            "size": lambda path: "{1} {2}".format(*stamp_of(path)),
            "link": self._target,
            "listing": self._listing,
            "modules": self._modules,
            "mentions": self._mentions,
            "product": self._product,
            "rewritten": self._rewritten,
        }

    @cached_property
    def _readers(self) -> dict[str, Callable[[str], str]]:
        return {
            "variable": self._variable,
            "program": self._program,
            "library": _library,
            "listener": _listener,
        }

    def _absolute(self, name: str) -> str:
        return name if name.startswith("/") else self.roots[0] + name

    def _target(self, path: str) -> str:
        return self.key("to", os.path.realpath(path))

    def _listing(self, folder: str, *own: str) -> str:
        """The names in a folder, apart from those that we or our programs put there."""
        start = self.key("file", f"{os.path.realpath(folder)}/_").removesuffix("_")
        made = (k for k, marks in self.outputs().items() if "new" in marks and k.startswith(start))
        ignored = {*own, *(name_pattern(unquote(key[len(start) :])) for key in made)}
        ignored |= {"__pycache__", ".snakemake", self.work.parent.name}
        return digest([name for name in _names(folder) if name_pattern(name) not in ignored])

    def _modules(self, folder: str, *modules: str) -> str:
        """Which of these modules Python would find in a folder. A .pth file may add folders."""
        wanted = set(modules)
        found = [
            name
            for name in _names(folder)
            if name.endswith(".pth")
            or (name.partition(".")[0] in wanted and _IMPORTABLE.fullmatch(name))
        ]
        return digest(found) if found else MISSING

    def _mentions(self, path: str) -> str:
        """A shell, make or Perl copies the whole environment, and so never asks for a variable.

        It can use only those that its script or its program names.
        """
        stamp = stamp_of(path)
        stamp = stamp if _is_settled(stamp) else (*stamp[:3], time.time_ns())
        names = _mentioned(path, stamp, tuple(_steady_variables())) if stamp[0] else []
        return digest([(name, self._variable(name)) for name in names]) if names else MISSING

    def _product(self, path: str) -> str:
        """Several variants may build the same file, so only an edit by somebody else counts."""
        return MISSING if not stamp_of(path)[0] or self.is_as_built(path) else "edited"

    def _rewritten(self, path: str) -> str:
        """Falls back on the content, because copying a workspace changes every time stamp."""
        version = version_of(stamp_of(path))
        return self.origin(path, version) or self.origin(path, self.content(path)) or version

    def _variable(self, name: str) -> str:
        """Only a digest is stored, because the value may be a secret."""
        if name == "*":
            return digest([self._variable(each) for each in _steady_variables()])
        if (value := os.environ.get(name)) is None or is_volatile(name):
            return MISSING
        return digest(name, value.replace(self.roots[0][:-1], "\0"))

    def _program(self, name: str) -> str:
        return self.file_state(found) if (found := shutil.which(name)) else MISSING


@lru_cache(2**16)
def _key(roots: tuple[str, ...], kind: str, path: str, names: tuple[str, ...]) -> str:
    """Keys are ASCII, because a file's name need not be valid text."""
    for root in roots:
        if f"{path}/".startswith(root):
            path = path[len(root) :] or "."
            break
    quoted = (quote(each, "/ +*#", errors="surrogateescape") for each in (path, *names))
    return f"{kind}:{'|'.join(quoted)}"


@lru_cache(2**16)
def _parts(key: str) -> tuple[str, ...]:
    kind, _, names = key.partition(":")
    return kind, *(unquote(name, errors="surrogateescape") for name in names.split("|"))


def _steady_variables() -> list[str]:
    return sorted(name for name in os.environ if not is_volatile(name))


def _is_settled(stamp: Stamp) -> bool:
    """Whether one more change would get another stamp. Some file systems keep whole seconds."""
    changed = stamp[3]
    return time.time_ns() - changed > (50e6 if changed % 10**9 else 2e9)


@lru_cache(2**16)
def _content(path: str, stamp: Stamp, work: Path) -> str:
    if stamp[1] < _LARGE_BYTES:
        return file_digest(path)
    note = work / "digests" / f"{digest(path)}.json"
    kept = read_cached(note, tuple[Stamp, str])
    if kept and kept[0] == stamp:
        return kept[1]
    found = file_digest(path)
    with suppress(OSError):
        write_json(note, (stamp, found))
    return found


def _names(folder: str) -> list[str]:
    stamp = stamp_of(folder)
    if not stat.S_ISDIR(stamp[0]):
        return []
    return (_sorted_names if _is_settled(stamp) else _sorted_names.__wrapped__)(folder, stamp)


@lru_cache(2**12)
def _sorted_names(folder: str, _stamp: Stamp) -> list[str]:
    return sorted(os.listdir(folder))  # noqa: PTH208


@lru_cache(2**12)
def _mentioned(path: str, _stamp: Stamp, names: tuple[str, ...]) -> list[str]:
    content = Path(path).read_bytes()
    words = {name: word for name in names if (word := os.fsencode(name)) in content}
    if b"\0" in content:  # The strings of a compiled program may follow each other with no gap.
        return list(words)
    return [n for n, word in words.items() if re.search(rb"\b%s\b" % re.escape(word), content)]


def _listener(port: str) -> str:
    """Whether a server listens on a TCP port of this machine, at any of its addresses.

    Linux's tables are read, because a trial connection would disturb the server.
    """
    try:
        text = "".join(table.read_text() for table in _TCP_TABLES if table.exists())
    except OSError:
        text = ""
    if not text:
        return "unreadable"
    # A row has the local address, the remote address and the state, which is 0A for listening.
    return "listening" if re.search(rf":{int(port):04X} \w+:0000 0A ", text) else MISSING


def _library(name: str) -> str:
    """The loader's cache changes with every new package. Only its answer for a name counts."""
    return " ".join(_cached_libraries(stamp_of(LIBRARY_CACHE)).get(name, ())) or MISSING


@lru_cache(1)
def _cached_libraries(stamp: Stamp) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    content = Path(LIBRARY_CACHE).read_bytes() if stamp[0] else b""
    for path in sorted(set(re.findall(r"/[!-~]+\.so[!-~]*", content.decode("latin-1")))):
        found.setdefault(path.rpartition("/")[2], []).append(path)
    return found


@lru_cache(1)
def _read_outputs(path: Path, stamp: Stamp) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for line in path.read_text(errors="replace").splitlines() if stamp[0] else ():
        mark, _, key = line.partition(" ")
        found.setdefault(key, set()).add(mark)
    return found
