"""Turn the log of `harness/tracer.c` into the dependencies of the traced programs.

The log's letters for a file are r (read), s (looked up), x (executed), k (a link was read),
l (listed), w (written anew, renamed or removed), a (opened to add to), u (opened to read and
write) and m (made as a folder). The others are V (a variable was read), M (Python looked for a
module), E (a program started in this folder), A (its arguments), P (it can tell its variables),
c (connected to a server), C (this port of this machine refused a connection), n (listened),
b (used a socket or a lock), d (would behave otherwise if it were not traced) and ! (could not be
observed, and why).
"""

import os
import re
import stat
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from rooflab.backends.dependencies import (
    LIBRARY_CACHE,
    MISSING,
    UNKNOWN,
    Dependencies,
    Stamp,
    Surroundings,
    is_volatile,
    merge,
    name_pattern,
    stamp_of,
    version_of,
)
from rooflab.backends.runtime import Runtime
from rooflab.backends.scratch import Scratch

_FILE_LETTERS = "rsxklwaum"
# These tell which machine or login this is, or are caches of files that are watched themselves.
_IGNORED = re.compile(
    r"^/etc/(hosts|hostname|resolv\.conf|passwd|group|machine-id|mtab|ld\.so\.cache)$"
    r"|^/(proc|sys|dev)$"
    r"|^(/var)?/run/(?!media/)|^/var/(cache|lib/sss|db/nscd)/|/(__pycache__|\.?ccache|\.nv)(/|$)"
)
_IGNORED_IN_BUILDS = re.compile(r"/\.git(/|$)|^/usr/(lib|share)/locale")
# The C library reads these for itself, where no preloaded getenv sees it.
_LOCALE = ("LANG", "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_NUMERIC", "TZ")
# They have the work done by processes that do not descend from them.
_REMOTE = {"ssh", "rsh", "srun", "aprun", "jsrun", "lrun", "flux", "pbsdsh", "blaunch", "qrsh"}
_REMOTE |= {"sbatch", "docker", "podman", "kubectl", "systemd-run", "distcc", "sccache"}
_MAKES = {"make", "gmake"}
_BUILD_TOOLS = {*_MAKES, "cmake", "ninja"}
_COMPILED = re.compile(r"\.(c|cc|cpp|cxx|h|hh|hpp|hxx|cu|cuh|f|f90|inc|s|o|a|so[.\d]*)$", re.I)
_PYTHON = re.compile(r"\.py$|/python[\d.]*$")
_NAMED_VARIABLE = re.compile(r"""(?:\$[{(]?[#!]?|ENV\w*[\[{(]["']?)([A-Za-z_]\w*)""")
_SCANNED_BYTES = 2**20
_HASHED_UNREAD_BYTES = 2**24

_current: ContextVar["Trace | None"] = ContextVar("trace", default=None)


class FileUse(NamedTuple):
    """What a program did with a file, and the file's stamp just before."""

    letter: str
    path: str
    stamp: Stamp


class Trace:
    """All that some programs asked for. They are traced by starting them as `wrap` says."""

    def __init__(self, runtime: Runtime, is_build: bool = False) -> None:
        self.runtime, self._is_build, self._here = runtime, is_build, runtime.surroundings
        self.placed: set[str] = set()
        """Files that a build made, and for which that build's own dependencies stand."""
        self.may_be_starved = False
        """Whether a program was killed, or ran out of time with only a part of a CPU."""
        self._entries: dict[bytes, None] = {}
        self._without_preload, self._has_python = 0, False
        self._named: Dependencies = {}
        self._own_keys: set[str] = set()
        self._added: Dependencies = {}
        self._ingredients: Dependencies = {}
        self._env: Mapping[str, str] = os.environ
        self._launched: set[str] = set()
        self._folders: dict[str, str] = {}
        self._ours = runtime.own_folders

    def wrap(
        self, program: Sequence[str], env: Mapping[str, str] = os.environ, skipped: str = ""
    ) -> list[str]:
        self._env = env
        self._launched |= {program[0], self._real(program[0])}
        return [self.runtime.tracer, f"/proc/{os.getpid()}/fd/{self._log}", skipped, *program]

    def add(self, dependencies: Dependencies, ingredients: Dependencies) -> None:
        """Adds the dependencies of a build that this one has used."""
        merge(self._added, dependencies)
        self._ingredients |= ingredients

    def add_files(self, paths: Iterable[str]) -> None:
        """Adds files that we have read ourselves, or that a compiler has named."""
        for path in paths:
            if not path.startswith(self._ours):
                key = self._here.key("file", path)
                self._named.setdefault(key, self._here.state(key))

    def add_program(self, name: str) -> None:
        """Adds a program that we look up on PATH ourselves."""
        key = self._here.key("program", name)
        self._named.setdefault(key, self._here.state(key))

    def add_use(self, letter: str, path: str, stamp: Stamp) -> None:
        self._entries[os.fsencode(f"{letter}{' '.join(map(str, stamp))} {path}")] = None

    def give_up(self, why: str) -> None:
        self._entries[b"!" + why.encode()] = None

    def include(self, other: "Trace") -> bool:
        """Returns whether it brought anything new."""
        other._read_log()
        before = len(self._entries), self._without_preload
        self._entries |= other._entries
        self._without_preload += other._without_preload
        self._launched |= other._launched
        self.placed |= other.placed
        self.may_be_starved |= other.may_be_starved
        self._env = other._env
        return before != (len(self._entries), self._without_preload)

    def take(self, other: "Trace") -> bool:
        """Include the other, and empty it."""
        is_new = self.include(other)
        other._entries, other._without_preload, other.may_be_starved = {}, 0, False
        other.placed = set()
        return is_new

    def logged(self, letter: str) -> list[str]:
        self._read_log()
        code = ord(letter)
        return [os.fsdecode(entry[1:]) for entry in self._entries if entry[0] == code]

    def uses(self) -> list[FileUse]:
        """The uses of files, in the order in which they happened."""
        self._read_log()
        return [use for entry in self._entries if (use := _parse(entry))]

    def own_uses(self) -> list[FileUse]:
        """The uses of files that are neither installed nor rooflab's, with links resolved."""
        uses = (use for use in self.uses() if not self._here.is_installed(use.path))
        real = (FileUse(use.letter, self._real(use.path), use.stamp) for use in uses)
        return [u for u in real if not f"{u.path}/".startswith(self._ours) and self._counts(u.path)]

    def written(self) -> set[str]:
        """Fortran and SQLite open for writing what they only read, so a change must show too."""
        return {
            self._real(use.path)
            for use in self.uses()
            if use.letter in "wa"
            or (use.letter == "m" and not use.stamp[0])
            or (use.letter == "u" and use.stamp != stamp_of(use.path))
        }

    @property
    def programs(self) -> set[str]:
        return {u.path.rpartition("/")[2] for u in self.uses() if u.letter == "x" and u.stamp[0]}

    @property
    def obstacle(self) -> str | None:
        """Why the log may lack something that the result depends on."""
        reasons = self.logged("!")
        reasons += [f"it starts programs through {name}" for name in self.programs & _REMOTE]
        if self.logged("c") and not self.logged("n"):  # The ranks of an MPI program do both.
            reasons.append("it talks to a server")
        return min(reasons, default=None)

    @property
    def may_fail_by_chance(self) -> bool:
        """Whether a failure may have come from a port, a lock or a busy machine."""
        return self.may_be_starved or any(map(self.logged, "cnb"))

    def dependencies(self) -> Dependencies:
        here, uses, written = self._here, self.uses(), self.written()
        found = self._files(uses, written | self.placed)
        new = {self._real(u.path) for u in uses if u.letter in "wau" and not u.stamp[0]}
        new = {p for p in new & written if not p.startswith(self._ours) and stamp_of(p)[0]}
        here.note_outputs((path, "new") for path in new if self._counts(path))
        keys = [*self._searches(uses, written), *self._variables()]
        merge(found, {key: here.state(key) for key in keys})
        found |= {here.key("listener", port): MISSING for port in self.logged("C")}
        if not self._is_build:
            found |= self._rewritten(written)
        merge(found, self._named)
        self._own_keys = set(found)
        merge(found, self._added)
        if why := self.obstacle:
            found[here.key("unobserved", why)] = UNKNOWN
        return found

    def ingredients(self, dependencies: Dependencies) -> Dependencies:
        """The part of a build's dependencies that went into its result.

        Make lists every folder that it looks into, so any new file there is a reason to build
        again. It is no reason to measure again, unless the new build reads that file.
        """
        ignored = ("product:", "listing:") if self.programs & _BUILD_TOOLS else ("product:",)
        return self._ingredients | {
            key: state if state != UNKNOWN else os.urandom(8).hex()
            for key, state in dependencies.items()
            if state == UNKNOWN
            or (key in self._own_keys and state != MISSING and not key.startswith(ignored))
        }

    def _files(self, uses: list[FileUse], own: set[str]) -> Dependencies:
        here, found = self._here, Dependencies()
        self._has_python = bool(self.logged("M"))
        opened = {use.path for use in uses if use.letter in "rxu"}
        on_path = os.get_exec_path() if self._is_build else []
        inside_own = tuple(f"{path}/" for path in own)
        for use in uses:
            if use.letter in "rsx" and use.path not in own and here.is_installed(use.path):
                if self._counts(use.path) and not use.path.startswith(self._ours):
                    found.update(_installed_file(here, use))
                continue
            if not use.stamp[0] and use.letter in "sx" and use.path.rpartition("/")[0] in on_path:
                continue  # A `program` key stands for it.
            path, real = use.path, self._real(use.path)
            if use.letter in "wam" or (use.letter == "u" and real in own):
                # Writing fails if the folder is not there.
                path, real = path.rpartition("/")[0], real.rpartition("/")[0]
                use = FileUse("s", path, stamp_of(path))
                if use.stamp[0] and os.access(path, os.W_OK):
                    continue
            if path.startswith(self._ours):  # A build may have put a link there.
                path = real
            if use.letter == "l" or path.startswith(inside_own):
                continue
            if f"{real}/".startswith((*inside_own, *self._ours)):
                continue
            if self._counts(path) and not any(root.startswith(f"{path}/") for root in here.roots):
                merge(found, self._user_file(use, path, use.path in opened))
        return found

    def _rewritten(self, written: set[str]) -> Dependencies:
        """A file that the user provides stays an input, though the program also writes to it."""
        here, found = self._here, Dependencies()
        uses = self.own_uses() if any(not path.startswith(self._ours) for path in written) else []
        first = {use.path: use for use in reversed(uses) if use.letter not in "sk"}
        for path in written & first.keys() - self.placed:
            letter, _, stamp = first[path]
            is_ours = "new" in here.outputs().get(here.key("file", path), ())
            if letter in "ru" and stat.S_ISREG(stamp[0]) and stamp_of(path)[0] and not is_ours:
                origin = here.origin(path, version_of(stamp)) or version_of(stamp)
                here.note_rewritten(path, origin)
                found[here.key("rewritten", path)] = origin
        return found

    def _user_file(self, use: FileUse, path: str, is_opened: bool) -> Dependencies:
        here = self._here
        mode, size, modified, _ = now = stamp_of(path)
        if use.letter == "k":
            return {(key := here.key("link", path)): here.state(key)}
        if mode and not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
            return {}
        if not stat.S_ISDIR(mode) and (size, modified) != use.stamp[1:3]:
            return {here.key("file", path): UNKNOWN}
        keys = [here.key("file" if is_opened or size < _HASHED_UNREAD_BYTES else "size", path)]
        is_code = use.letter == "x" or (is_opened and _may_be_script(path, now))
        # Python tells which variables it reads, so its files need not be searched for names.
        if stat.S_ISREG(mode) and is_code and not (_PYTHON.search(path) and self._has_python):
            keys.append(here.key("mentions", path))
        return {key: here.state(key) for key in keys}

    def _searches(self, uses: list[FileUse], written: set[str]) -> Iterator[str]:
        """Listings, and names that were looked up on PATH, by the loader or by Python."""
        here, on_path = self._here, {folder.rstrip("/") for folder in os.get_exec_path()}
        has_cache = any(use.path == LIBRARY_CACHE for use in uses)
        for use in uses:
            folder, _, name = use.path.rpartition("/")
            is_sought = use.letter == "x" or (use.letter == "s" and not use.stamp[0])
            if is_sought and folder in on_path and use.path not in self._launched:
                yield here.key("program", name)
            elif has_cache and use.letter == "r" and ".so" in name and name.startswith("lib"):
                yield here.key("library", name)
            elif use.letter == "l" and self._is_watched_folder(
                real := self._real(use.path), written
            ):
                own = (path.rpartition("/") for path in written | self.placed)
                names = {name_pattern(name) for folder, _, name in own if folder == real}
                yield here.key("listing", use.path, *sorted(names))
        modules = defaultdict(set)
        for folder, _, name in (each.rpartition("/") for each in self.logged("M")):
            modules[folder].add(name)
        for folder, names in modules.items():
            if self._is_watched_folder(folder, written):
                yield here.key("modules", folder, *sorted(names))

    def _variables(self) -> Iterator[str]:
        names, commands = set(self.logged("V")), self.logged("A")
        for command in commands:
            names.update(_NAMED_VARIABLE.findall(command))
            program, *words = command.splitlines()
            if program.rpartition("/")[2] in ("env", "printenv") and not words:
                names.add("*")
            elif program.endswith("printenv"):
                names.update(words)
            elif program.endswith("sh") and "-c" in words:  # It may use `eval` or `${!name}`.
                names.update(re.findall(r"(?<![\w/.-])[A-Z][A-Z\d_]+\b", command))
        if self._without_preload > 0:  # A static program reads its variables unseen.
            names.add("*")
        if self._is_build:  # There the locale only chooses the language of messages.
            names -= {*_LOCALE, "LC_MESSAGES", "LANGUAGE"}
        elif any(u.letter == "x" and self._here.is_installed(u.path) for u in self.uses()):
            names.update(_LOCALE)
        for name in names:
            # What we have set for the program ourselves is in the record's key.
            if not is_volatile(name) and self._env.get(name) == os.environ.get(name):
                yield self._here.key("variable", name)

    def _is_watched_folder(self, path: str, written: set[str]) -> bool:
        own = (*self._ours, *(f"{each}/" for each in written))
        is_shared = path in ("/tmp", "/var/tmp", "/dev/shm", tempfile.gettempdir())
        return self._counts(path) and not is_shared and not f"{path}/".startswith(own)

    def _counts(self, path: str) -> bool:
        return not _is_ignored(path, self._is_build)

    def _real(self, path: str) -> str:
        """The path without links. Resolving each folder once makes this several times faster."""
        folder, _, name = path.rpartition("/")
        if not name or name == ".." or os.path.islink(path):  # noqa: PTH114
            return os.path.realpath(path)
        if folder not in self._folders:
            self._folders[folder] = self._real(folder).rstrip("/") if folder else ""
        return f"{self._folders[folder]}/{name}"

    @cached_property
    def _log(self) -> int:
        """It is in memory, so a full disk cannot cut it short."""
        descriptor = Scratch().descriptor
        weakref.finalize(self, os.close, descriptor)
        return descriptor

    def _read_log(self) -> None:
        """The traced programs have ended, or wait for us."""
        if "_log" not in vars(self):
            return
        if size := os.fstat(self._log).st_size:
            entries = os.pread(self._log, size, 0).split(b"\0")[:-1]
            os.ftruncate(self._log, 0)
            self._without_preload += sum(entry[:1] == b"E" for entry in entries) - entries.count(
                b"P"
            )
            self._entries |= dict.fromkeys(filter(None, entries))


@contextmanager
def tracing(trace: Trace | None) -> Iterator[None]:
    """Inside, this thread's `traced` commands go to that trace."""
    token = _current.set(trace)
    try:
        yield
    finally:
        _current.reset(token)


def current_trace() -> Trace | None:
    """The trace of the build in progress."""
    return _current.get()


def traced(command: Sequence[str]) -> list[str]:
    """A compiler's command, changed so that the build in progress learns what it uses.

    Two in three of its calls ask whether a part of a header's path is a link. They are not logged,
    since it also looks up each folder that it searches, and that tells where the folder leads.
    """
    trace = _current.get()
    return trace.wrap(command, skipped="k") if trace else list(command)


@lru_cache(2**16)
def _parse(entry: bytes) -> FileUse | None:
    if (letter := chr(entry[0])) not in _FILE_LETTERS:
        return None
    mode, size, modified, changed, path = os.fsdecode(entry[1:]).split(" ", 4)
    # A ".." stays, since what it means changes when the workspace moves.
    path = "/" + "/".join(part for part in path.split("/") if part not in ("", "."))
    return FileUse(letter, path, (int(mode), int(size), int(modified), int(changed)))


@lru_cache(2**16)
def _is_ignored(path: str, is_build: bool) -> bool:
    return bool(_IGNORED.search(path) or (is_build and _IGNORED_IN_BUILDS.search(path)))


@lru_cache(2**14)
def _installed_file(here: Surroundings, use: FileUse) -> Dependencies:
    found = {here.key("file", use.path): here.file_state(use.path, use.stamp)}
    # Scripts use variables without asking for them, and so do make's built-in rules.
    if use.letter == "x" and (Path(use.path).name in _MAKES or first_bytes(use.path, 2) == b"#!"):
        key = here.key("mentions", use.path)
        found[key] = here.state(key)
    return found


@lru_cache(2**16)
def _may_be_script(path: str, stamp: Stamp) -> bool:
    if stamp[1] > _SCANNED_BYTES or b"\0" in first_bytes(path):
        return False
    return not _COMPILED.search(path) or b"environ" in first_bytes(path, _SCANNED_BYTES)


def first_bytes(path: str, count: int = 512) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return file.read(count)
    except OSError:
        return b""
