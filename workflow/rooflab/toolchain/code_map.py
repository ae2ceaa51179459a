"""What any address of a whole program means: its function, innermost loop and source line.

Only the functions that are asked about are decoded, so a large library costs little. A name depends
on nothing but the code, so that samples and counts from different runs can be joined by it.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from rooflab.core.user_text import with_yaml_names
from rooflab.store.counts import MPI, OPENMP
from rooflab.toolchain.binary import Binary, Frame, Symbol, demangled
from rooflab.toolchain.instruction import Code, Instruction
from rooflab.toolchain.loops import MachineLoop, machine_loops, predecessors
from rooflab.toolchain.source_loops import loop_statement

Site = tuple[str, int]
"""The path of an executable or a library, and an address as that file has it."""

COMPILERS_OWN = re.compile(r"/lib(64)?/(gcc|clang|llvm[^/]*)/|/include/c\+\+/|^/usr/include/")
OUTLINED = re.compile(r"\._omp_fn\.|omp_outlined")
C_LIBRARY = re.compile(r"(libc|libm|libmvec|libpthread|librt|libdl|ld(-\w+)*)[-.]|\[vdso\]")
_OPENMP_LIBRARY = re.compile(r"lib(g|i|nv)?omp(5|target)?[-.]")
_OPENMP_FUNCTION = re.compile(r"GOMP_|gomp_|__kmp")
_MPI_LIBRARY = re.compile(r"lib(mpi(ch|fort|cxx)?|open-pal|open-rte|pmix|uc[pts]|fabric)[-._]|mca_")
_COPY = re.compile(r"(?<=.)\..*")
"""Compilers mark their copies of a function after a dot: .constprop.0, .cold, ._omp_fn.1."""
_FORTRAN = (
    (re.compile(r"__(\w+?)_MOD_(\w+)"), r"\1::\2"),
    (re.compile(r"_QM([a-z0-9_]+)P(\w+)"), r"\1::\2"),
    (re.compile(r"([a-z][a-z0-9_]*[a-z0-9])_"), r"\1"),
)
_LARGEST_FUNCTION = 1 << 19
_PROBES = 32
"""The source of a loop is judged by its tests and by about this many of its instructions."""
_LONGEST_NAME = 100


@dataclass(frozen=True)
class Place:
    function: str
    is_own: bool = False
    """Whether it is the user's code: from a kernel's sources, or outside a program's libraries."""
    is_outlined: bool = False
    """The body of a parallel region, which counts as the function that holds it."""
    loop: str | None = None
    """In a kernel it is the outermost loop, and in a whole program the innermost."""
    line: tuple[str, int] | None = None
    inner_loop: str | None = None
    """In a kernel, the innermost loop, unless that is the outermost too."""

    @property
    def is_harness(self) -> bool:
        return self.function.startswith("rooflab_")


@dataclass(frozen=True)
class NamedLoop:
    """A machine loop. All that come from one loop of the source have the same name."""

    name: str
    function: str
    """The function in whose source it stands, even if that was inlined."""
    machine: MachineLoop
    file: str = ""
    line: int = 0
    last_line: int = 0


class CodeMap:
    """Ask for many sites at once, since each request may start addr2line."""

    def __init__(self, program: str, copies: Mapping[str, str] | None = None) -> None:
        """Names outside `program` end in their module's. A file in `copies` is read from there."""
        self.program, self._copies = program, copies or {}
        self._modules: dict[str, Module] = {}

    def module(self, path: str) -> "Module":
        if path not in self._modules:
            binary = Binary(self._copies.get(path, path))
            self._modules[path] = Module(binary, Path(path).name, path == self.program)
        return self._modules[path]

    def places(self, sites: Iterable[Site], with_lines: bool = True) -> dict[Site, Place]:
        """Without lines this is much faster, since few addresses must be looked up."""
        return {
            (path, address): place
            for path, addresses in by_module(sites).items()
            for address, place in self.module(path).places(addresses, with_lines).items()
        }

    def place(self, site: Site) -> Place:
        return self.places([site])[site]

    def instruction(self, site: Site) -> Instruction | None:
        """None for code that is in no file, such as that of a JIT compiler."""
        return self.module(site[0]).binary.instruction(site[1])


def by_module(sites: Iterable[Site]) -> dict[str, list[int]]:
    found = defaultdict(list)
    for path, address in sites:
        found[path].append(address)
    return found


class Module:
    """One executable or library."""

    def __init__(self, binary: Binary, name: str, is_program: bool) -> None:
        self.binary, self.name, self._is_program = binary, name, is_program
        self._suffix = "" if is_program else f" [{re.sub(r'[.](cpython|so|abi3).*', '', name)}]"
        self._symbols: dict[int, Symbol | None] = {}
        self._frames: dict[int, list[Frame]] = {}
        self._plain: dict[str, str] = {}
        self._code: dict[int, Code] = {}
        self._before: dict[Symbol, dict[int, int]] = {}
        self._innermost: dict[Symbol, dict[int, MachineLoop]] = {}
        self._loops: dict[MachineLoop, NamedLoop] = {}
        self._parents: dict[Symbol, str] = {}

    def symbol(self, address: int) -> Symbol | None:
        if address not in self._symbols:
            self._symbols[address] = self.binary.symbol_at(address)
        return self._symbols[address]

    def code(self, symbol: Symbol) -> Code:
        """It is empty for a stretch that is too large to be one function."""
        if symbol.start not in self._code:
            is_function = symbol.name or symbol.size < _LARGEST_FUNCTION
            self._code[symbol.start] = self.binary.code(symbol) if is_function else {}
        return self._code[symbol.start]

    def before(self, address: int) -> int:
        """The instruction that must have run just before this one, or else this one."""
        if (symbol := self.symbol(address)) is None:
            return address
        if symbol not in self._before:
            self._before[symbol] = predecessors(self.code(symbol))
        return self._before[symbol].get(address, address)

    def runtime(self, address: int) -> str | None:
        """OPENMP or MPI, if the address is in the code of either."""
        if _OPENMP_LIBRARY.match(self.name):
            return OPENMP
        if _MPI_LIBRARY.match(self.name):
            return MPI
        symbol = self.symbol(address) if self._is_program else None
        name = symbol.name if symbol else ""  # A static program holds its runtimes.
        return OPENMP if _OPENMP_FUNCTION.match(name) else MPI if name[:5] == "PMPI_" else None

    def places(self, addresses: Iterable[int], with_lines: bool = True) -> dict[int, Place]:
        addresses = list(addresses)
        loops = {self._machine_loop(address) for address in addresses} - self._loops.keys()
        asked = addresses if with_lines else map(self._start, addresses)
        self.read([*asked, *(a for loop in loops if loop for a in _probes(loop))])
        return {address: self._place(address, with_lines) for address in addresses}

    def loop(self, address: int) -> NamedLoop | None:
        """The innermost loop around it."""
        if (machine := self._machine_loop(address)) is None:
            return None
        if machine not in self._loops:
            self.read(_probes(machine))
            self._loops[machine] = self._describe(machine)
        return self._loops[machine]

    def calls(self, address: int) -> list[str]:
        """The machine function, and then each function that is inlined in it at this address."""
        self.read([address])
        if (symbol := self.symbol(address)) is None:
            return [f"({self.name.strip('[]') or 'code in no file'})"]
        inlined = [frame.function for frame in self._source(address)[1:]]
        inner = (self._plain[name] + self._suffix for name in inlined if not OUTLINED.search(name))
        return [self._name(symbol), *inner]

    def opening(self, symbol: Symbol) -> Frame | None:
        """Where a machine function starts in the source."""
        self.read([symbol.start])
        return next(iter(self._source(symbol.start)), None)

    def read(self, addresses: Iterable[int]) -> Mapping[int, list[Frame]]:
        """Looks up all these addresses at once, and returns the frames of all that are known."""
        if not (asked := {address for address in addresses if address not in self._frames}):
            return self._frames
        symbols = set(filter(None, map(self.symbol, asked)))
        asked |= {symbol.start for symbol in symbols}
        # Nobody has the source of these at hand, and their debug information is slow to read.
        is_foreign = C_LIBRARY.match(self.name) or re.match(r"(lib)?python\d", self.name)
        found = {} if is_foreign else self.binary.frames(sorted(asked))
        self._frames |= {address: found.get(address, []) for address in asked}
        names = {frame.function for frames in found.values() for frame in frames}
        new = list((names | {symbol.name for symbol in symbols}) - self._plain.keys())
        self._plain |= zip(new, plain_names(new), strict=True)
        return self._frames

    def _start(self, address: int) -> int:
        """An address that belongs to the same machine function, and is the same for all of it."""
        symbol = self.symbol(address)
        return symbol.start if symbol and self.symbol(symbol.start) == symbol else address

    def _place(self, address: int, with_line: bool) -> Place:
        if runtime := self.runtime(address):
            return Place(runtime)
        symbol, loop = self.symbol(address), self.loop(address)
        source = self._source(address) if with_line else []
        return Place(
            loop.function if loop else self.calls(self._start(address))[0],
            self._is_program,
            bool(symbol and OUTLINED.search(symbol.name)),
            loop.name if loop else None,
            (os.path.normpath(source[-1].file), source[-1].line) if source else None,
        )

    def _source(self, address: int) -> list[Frame]:
        """The frames from the outermost on, without those inlined from the compiler's headers."""
        frames = self._frames[address][::-1]
        while frames and COMPILERS_OWN.search(frames[-1].file):
            frames.pop()
        return frames

    def _name(self, symbol: Symbol) -> str:
        if not symbol.name:
            return f"function_{symbol.start:#x}{self._suffix}"
        if symbol.name.startswith(".omp"):
            return self._parent(symbol)
        file = self.binary.namesake_file(symbol)
        return self._plain[symbol.name] + f" ({file})" * bool(file) + self._suffix

    def _parent(self, region: Symbol) -> str:
        """Clang before version 17 does not name a parallel region after its function.

        That function takes the region's address, and usually lies just before it.
        """
        if region not in self._parents:
            self._parents[region] = "(parallel region)"
            address = self.binary.mention_of(region.start)
            before = self.symbol(region.start - 1)
            while before and (not before.name or before.name.startswith(".omp")):
                before = self.symbol(before.start - 1)
            if address := address or (before.start if before else None):
                self._parents[region] = self.calls(address)[-1]
        return self._parents[region]

    def _machine_loop(self, address: int) -> MachineLoop | None:
        if self.runtime(address) or (symbol := self.symbol(address)) is None:
            return None
        if symbol not in self._innermost:
            loops = machine_loops(self.code(symbol))
            self._innermost[symbol] = {each: loop for loop in loops for each in loop.own}
        return self._innermost[symbol].get(address)

    def _describe(self, machine: MachineLoop) -> NamedLoop:
        """A loop stands in the deepest inlined call that holds nearly all of its instructions."""
        start = machine.own[0]
        sources = {a: source for a in _probes(machine) if (source := self._source(a))}
        if not sources:
            function = self.calls(start)[0]
            return NamedLoop(f"{function}:{start:#x}", function, machine)
        depth = 0
        while True:
            calls = {a: s[depth][:2] for a, s in sources.items() if len(s) > depth + 1}
            tests = [a for a in machine.tests if a in sources]
            if not calls:
                break
            call, count = Counter(calls.values()).most_common(1)[0]
            if count < 0.6 * len(sources) or any(calls.get(a) != call for a in tests):
                break
            sources, depth = {a: sources[a] for a in calls if calls[a] == call}, depth + 1
        first = min(tests or sources, key=lambda address: sources[address][depth].line)
        file, line, _ = sources[first][depth]
        body = [source[depth].line for source in sources.values() if source[depth].file == file]
        line, last = loop_statement(file, line, body) or (line, max(body))
        regions = sum(bool(OUTLINED.search(f.function)) for f in sources[first][1 : depth + 1])
        function = self.calls(first)[depth - regions]
        return NamedLoop(
            f"{function}:{line}", function, machine, os.path.normpath(file), line, last
        )


def _probes(loop: MachineLoop) -> list[int]:
    return [*loop.tests, *loop.own[:: 1 + len(loop.own) // _PROBES], loop.own[0]]


def source_name(name: str) -> str:
    """Undoes Fortran's name mangling, and names a generated function after its YAML key."""
    for pattern, form in _FORTRAN:
        if match := pattern.fullmatch(name):
            name = match.expand(form)
    return with_yaml_names(name)


def plain_names(names: list[str]) -> list[str]:
    """The names as the source has them: demangled, without arguments or a clone's suffix."""
    found = []
    for name in demangled([_COPY.sub("", name) for name in names], "-p"):
        name = source_name(re.sub(r"\(anonymous namespace\)::|\[abi:\w+\]", "", name))
        while len(name) > _LONGEST_NAME and (short := re.sub(r"<[^<>]*>", "\0", name)) != name:
            name = short
        found.append(name.replace("\0", "<...>").replace(";", ","))
    return found
