"""What the addresses of a running build mean: function, loop nest, line and instruction."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from rooflab.core.user_text import for_users
from rooflab.store.counts import OPENMP
from rooflab.toolchain import loops
from rooflab.toolchain.binary import Binary, Symbol
from rooflab.toolchain.code_map import (
    COMPILERS_OWN,
    OUTLINED,
    Module,
    NamedLoop,
    Place,
    Site,
    source_name,
)
from rooflab.toolchain.instruction import Code, Instruction

_PROLOGUE = 8
_OPENMP_FILE = re.compile(r"lib(g|i)?omp")
_CLONE = re.compile(r"( \[clone [^\]]*\]|\.(_omp_fn|constprop|isra|part|cold|lto_priv)(\.\d+)?)+$")


class Program:
    """In its sites, the file of the program itself is the empty string."""

    def __init__(self, path: str) -> None:
        """The object files of its sources, if it has any, lie beside it."""
        self.path, self.binary = path, Binary(path)
        self._binaries = {"": self.binary}
        self._module = Module(self.binary, "", is_program=True)

    def site(self, file: str, address: int) -> Site:
        return "" if file and Path(file).resolve() == Path(self.path).resolve() else file, address

    @cached_property
    def own_code(self) -> dict[Symbol, Code]:
        """The functions that were compiled from the variant's sources."""
        objects = map(Binary, Path(self.path).parent.glob("[0-9]*.o"))
        names = {symbol.name for each in objects for symbol in each.functions}
        own = {symbol.start: symbol for symbol in self.binary.functions if symbol.name in names}
        return {symbol: self._module.code(symbol) for symbol in own.values()}

    def place(self, site: Site) -> Place:
        file, address = site
        if not file and address in self._own_places:
            return self._own_places[address]
        if _OPENMP_FILE.match(Path(file).name):
            return Place(OPENMP)
        if symbol := self._binary(file).function_at(address):
            return Place(_plain(symbol.name))
        return Place(f"({Path(file).name})" if file else "(unnamed code)")

    def before(self, site: Site) -> Site:
        """The instruction that a sample at this site stands for."""
        return ("", self._module.before(site[1])) if self.place(site).is_own else site

    def loop(self, site: Site) -> NamedLoop | None:
        """The innermost loop around a site of the variant's own code."""
        return self._module.loop(site[1]) if self.place(site).is_own else None

    def by_place(self, amounts: Mapping[Site, int]) -> Counter[Place]:
        found: Counter[Place] = Counter()
        for site, amount in amounts.items():
            found[self.place(site)] += amount
        return found

    def instruction(self, site: Site) -> Instruction | None:
        """None for code that is in no file, such as that of a JIT compiler."""
        return self._binary(site[0]).instruction(site[1])

    def _binary(self, file: str) -> Binary:
        if file not in self._binaries:
            self._binaries[file] = Binary(file)
        return self._binaries[file]

    @cached_property
    def _own_places(self) -> dict[int, Place]:
        found = self._module.read(a for code in self.own_code.values() for a in code)
        shown = cache(for_users)
        frames = {at: [(shown(f.file), f.line) for f in own] for at, own in found.items()}
        openings = {
            symbol: min(known, key=lambda frame: frame[1])
            for symbol, code in self.own_code.items()
            if (known := [frames[a][-1] for a in list(code)[:_PROLOGUE] if frames.get(a)])
        }
        places = {}
        for symbol, code in self.own_code.items():
            function, is_outlined = _plain(_parent(symbol, openings)), OUTLINED.search(symbol.name)
            nests: dict[int, str | None] = {}
            for nest in loops.nests(code):
                lines = [frames[a][-1][1] for a in nest if code[a].flow and frames.get(a)]
                nests |= dict.fromkeys(nest, f"{function}:{min(lines)}" if lines else None)
            for address in code:
                own = (f for f in frames.get(address, ()) if not COMPILERS_OWN.search(f[0]))
                places[address] = Place(
                    function, True, bool(is_outlined), nests.get(address), next(own, None)
                )
        outermost = {place.loop for place in places.values()}
        for address, place in places.items():
            loop = self._module.loop(address) if place.loop else None
            if loop and loop.machine.depth and loop.line and loop.name not in outermost:
                places[address] = replace(place, inner_loop=loop.name)
        return places


def _plain(name: str) -> str:
    """The name without a clone's suffix, and without C++'s list of arguments."""
    name = _CLONE.sub("", name).replace("(anonymous namespace)::", "")
    return source_name(re.sub(r"(?<=[\w>])\([^()]*\)( const)?$", "", name))


def _parent(symbol: Symbol, openings: dict[Symbol, tuple[str, int]]) -> str:
    """Clang does not name a parallel region after its function, so take the last one above it."""
    if not symbol.name.startswith(".omp") or symbol not in openings:
        return symbol.name
    file, line = openings[symbol]
    before = [
        (place[1], other.name)
        for other, place in openings.items()
        if place[0] == file and place[1] <= line and not re.match(r"\.omp|main$", other.name)
    ]
    return max(before)[1] if before else symbol.name
