"""The functions, instructions and source lines of an ELF file."""

import bisect
import importlib
import mmap
import platform
import re
import shutil
import struct
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from rooflab.toolchain.instruction import Code, Instruction

PROGRAMS = ("c++filt", "addr2line")
_DECODERS = {"EM_X86_64": "rooflab.toolchain.x86", "EM_AARCH64": "rooflab.toolchain.arm"}
_LONGEST_INSTRUCTION = 15
_EXECUTABLE = 4  # The section flag SHF_EXECINSTR.
_SYMBOL = "<IBxHQQ"  # The name, kind, section, address and size in an Elf64_Sym.
_LOCAL_FILE = 4  # The kind STT_FILE, which comes before a source file's static functions.
_DEBUG = Path("/usr/lib/debug")
_NEARBY = 1 << 18
_TAKES_ADDRESS = re.compile(rb"(?=[\x48\x4c]\x8d[\x05-\x3d](....)|[\xb8-\xbf](....))", re.S)


@dataclass(frozen=True, order=True)
class Symbol:
    start: int
    size: int
    name: str


class Frame(NamedTuple):
    file: str
    line: int
    function: str
    """As the debug information has it, which may be mangled."""


def handles_this_machine() -> bool:
    return platform.machine() in ("x86_64", "aarch64")


class Binary:
    """A path that is no ELF file, such as that of the vDSO, has no functions and no code."""

    _decode: Callable[[bytes, int], Instruction]

    def __init__(self, path: str | Path) -> None:
        from elftools.common.exceptions import ELFError
        from elftools.elf.elffile import ELFFile

        self.path = str(path)
        self._sections: list[Any] = []
        self._by_name: dict[str, Any] = {}
        self._symbols: dict[int, Symbol] = {}
        with suppress(OSError, ELFError, KeyError), Path(path).open("rb") as file:
            elf = ELFFile(file)
            self._bytes = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
            self._decode = importlib.import_module(_DECODERS[elf["e_machine"]]).decode
            sections = list(elf.iter_sections())
            # The headers are read for every instruction, and a plain dict is faster.
            self._sections = [dict(section.header) for section in sections]
            self._by_name = {section.name: dict(section.header) for section in sections}
        self._code = {n: s for n, s in enumerate(self._sections) if s["sh_flags"] & _EXECUTABLE}

    @cached_property
    def functions(self) -> list[Symbol]:
        """The functions in order of address.

        A stripped library names only those that it exports.
        """
        entries, names = self._table
        found = [(start, size, _text(names, name)) for start, size, name, _ in entries]
        plain = demangled([name for _, _, name in found])
        return sorted(Symbol(*each[:2], name) for each, name in zip(found, plain, strict=True))

    @cached_property
    def _table(self) -> tuple[list[tuple[int, int, int, int]], bytes]:
        """Each function's start, size, name and source file. The last two index the bytes."""
        tables = {section["sh_type"]: section for section in self._sections}
        if (table := tables.get("SHT_SYMTAB", tables.get("SHT_DYNSYM"))) is None:
            return [], b""
        found, file = [], 0
        # pyelftools parses symbols one by one, which is slow for a large library.
        for name, info, section, start, size in struct.iter_unpack(_SYMBOL, self._content(table)):
            if info == _LOCAL_FILE:
                file = name
            elif size and section in self._code:
                found.append((start, size, name, 0 if info >> 4 else file))
        return sorted(found), self._content(self._sections[table["sh_link"]])

    def symbol_at(self, address: int) -> Symbol | None:
        """The function around any address of code, under the linker's name or the empty one.

        A function that was stripped still has its range in the tables for unwinding. Assembly may
        lack that too, and is then taken to fill the gap between its neighbours.
        """
        section = next((s for s in self._code.values() if _holds(s, address)), None)
        if section is None:
            return None
        low, high = section["sh_addr"], section["sh_addr"] + section["sh_size"]
        entries, names = self._named._table
        after = bisect.bisect_right(entries, (address + 1,))
        if after and address < sum(entries[after - 1][:2]):
            if after not in self._symbols:
                start, size = entries[after - 1][:2]
                aliases = entries[bisect.bisect_left(entries, (start,)) : after]
                known = (_text(names, each[2]) for each in aliases)
                name = min(known, key=lambda n: (n.startswith("_"), len(n), n))
                self._symbols[after] = Symbol(start, size, name)
            return self._symbols[after]
        for ranges in (entries, self._unwind_ranges):
            after = bisect.bisect_right(ranges, (address + 1,))
            start, size = ranges[after - 1][:2] if after else (0, 0)
            if address < start + size:
                return Symbol(start, size, "")
            low = max(low, start + size)
            high = min(high, ranges[after][0]) if after < len(ranges) else high
        return Symbol(low, high - low, "")

    def namesake_file(self, symbol: Symbol) -> str:
        """The source file of a static function, if another file has a function of that name."""
        entries, names = self._named._table
        first = bisect.bisect_left(entries, (symbol.start,))
        if not symbol.name or not (file := entries[first][3]):
            return ""
        files = self._files[symbol.name.partition(".")[0]]
        is_copy_of_global = 0 in files and not files[file]
        return _text(names, file) if len(files) > 1 and not is_copy_of_global else ""

    @cached_property
    def _files(self) -> dict[str, dict[int, bool]]:
        """For each name its files, and whether each has the function itself or only a copy."""
        entries, names = self._named._table
        found: dict[str, dict[int, bool]] = defaultdict(lambda: defaultdict(bool))
        for _, _, name, file in entries:
            plain, is_copy, _ = _text(names, name).partition(".")
            found[plain][file] |= not is_copy
        return found

    @property
    def is_static(self) -> bool:
        return bool(self._code) and ".interp" not in self._by_name

    @property
    def has_symbols(self) -> bool:
        return ".symtab" in self._named._by_name

    @property
    def has_lines(self) -> bool:
        return any(".debug_line" in each._by_name for each in (self, self._named))

    @cached_property
    def _named(self) -> "Binary":
        """Its separate debug file, in the places where GDB looks, or else itself."""
        places = []
        if note := self._by_name.get(".note.gnu.build-id"):
            digits = self._content(note)[16:].hex()
            places.append(_DEBUG / ".build-id" / digits[:2] / f"{digits[2:]}.debug")
        if link := self._by_name.get(".gnu_debuglink"):
            name, folder = _text(self._content(link), 0), Path(self.path).absolute().parent
            places += [folder / name, folder / ".debug" / name, Path(f"{_DEBUG}{folder}", name)]
        for other in map(Binary, filter(Path.is_file, places)):
            if ".symtab" in other._by_name and other._build_id == self._build_id:
                return other
        return self

    @property
    def _build_id(self) -> bytes:
        return self._content(note) if (note := self._by_name.get(".note.gnu.build-id")) else b""

    @cached_property
    def _unwind_ranges(self) -> list[tuple[int, int]]:
        """The start and size of each entry of .eh_frame, which compilers write in 32 bits."""
        if not (section := self._by_name.get(".eh_frame")):
            return []
        found, content, at = [], self._content(section), 0
        while at + 16 <= len(content):
            length, parent, start, size = struct.unpack_from("<IIiI", content, at)
            if length and parent:
                found.append((section["sh_addr"] + at + 8 + start, size))
            at += 4 + length
        return sorted(found)

    def mention_of(self, target: int) -> int | None:
        """An address in x86-64 code nearby where `lea` or `mov` takes the address `target`."""
        for section in (s for s in self._code.values() if _holds(s, target)):
            first = max(section["sh_addr"], target - _NEARBY)
            end = min(section["sh_addr"] + section["sh_size"], target + _NEARBY)
            shift = section["sh_offset"] - section["sh_addr"]
            for found in _TAKES_ADDRESS.finditer(self._bytes[first + shift : end + shift]):
                base = first + found.end(1) if found[1] else 0
                if base + int.from_bytes(found[1] or found[2], "little", signed=True) == target:
                    return int(first + found.start())
        return None

    def address_of(self, offset: int) -> int:
        """The address of the code at this offset in the file."""
        for section in self._code.values():
            if 0 <= offset - section["sh_offset"] < section["sh_size"]:
                return int(offset - section["sh_offset"] + section["sh_addr"])
        return offset

    def function_at(self, address: int) -> Symbol | None:
        before = bisect.bisect_right(self.functions, address, key=lambda symbol: symbol.start)
        last = self.functions[before - 1] if before else None
        return last if last and address < last.start + last.size else None

    def instruction(self, address: int) -> Instruction | None:
        """None if the address is outside the file's code."""
        for section in self._code.values():
            if 0 <= (offset := address - section["sh_addr"]) < section["sh_size"]:
                start = section["sh_offset"] + offset
                return self._decode(self._bytes[start : start + _LONGEST_INSTRUCTION], address)
        return None

    def code(self, function: Symbol) -> Code:
        found, address = {}, function.start
        while address < function.start + function.size and (each := self.instruction(address)):
            found[address] = each
            address += each.size
        return found

    def callee(self, call: Instruction) -> str:
        """The function that a call or a jump goes to. Empty if that depends on data."""
        if call.target is None:
            return self._imports.get(call.fixed_address, "")
        if function := self.function_at(call.target):
            return function.name
        stub = self.code(Symbol(call.target, 16, "")).values()  # An entry of the PLT.
        return next((self._imports.get(e.fixed_address, "") for e in stub if e.flow), "")

    @cached_property
    def _imports(self) -> dict[int | None, str]:
        """The names of imported symbols, by the place where the loader writes their address."""
        from elftools.elf.elffile import ELFFile

        with Path(self.path).open("rb") as file:
            sections: list[Any] = list(ELFFile(file).iter_sections())
            return {
                each["r_offset"]: sections[section["sh_link"]].get_symbol(each["r_info_sym"]).name
                for section in sections
                if section["sh_type"] == "SHT_RELA"
                for each in section.iter_relocations()
                if each["r_info_sym"]
            }

    def _content(self, section: Any) -> bytes:
        return self._bytes[section["sh_offset"] : section["sh_offset"] + section["sh_size"]]

    @cached_property
    def _symbolizer(self) -> list[str]:
        """GNU's addr2line misses most of the inlined calls in clang's DWARF 5."""
        comment = self._by_name.get(".comment")
        if comment and b"clang" in self._content(comment) and shutil.which("llvm-symbolizer"):
            return ["llvm-symbolizer", "--output-style=GNU", "--no-demangle"]
        return ["addr2line"]

    def frames(self, addresses: Iterable[int]) -> dict[int, list[Frame]]:
        """The source of each address, and then of each call that it was inlined at."""
        # When first asked, addr2line names an inlined static C++ function after the one around it.
        asked = b"".join(b"%#x\n" % address * 2 for address in addresses)
        if not asked or not self.has_lines:
            return {}
        path = self.path if ".debug_line" in self._by_name else self._named.path
        found: dict[int, list[Frame]] = {}
        lines = iter(_output([*self._symbolizer, "-a", "-i", "-f", "-e", path], asked))
        for line in lines:
            if re.fullmatch("0x[0-9a-f]+", line):
                current = found[int(line, 16)] = []
            elif place := re.match(r"(.+):([1-9]\d*)( \(.*\))?$", next(lines, "")):
                current.append(Frame(place[1], int(place[2]), line))
        return found


def demangled(names: Sequence[str], *options: str) -> list[str]:
    if not any(name.startswith(("_Z", "_R")) for name in names):
        return list(names)
    return _output(["c++filt", "-i", *options], "".join(f"{name}\n" for name in names).encode())


def _holds(section: Any, address: int) -> bool:
    return bool(0 <= address - section["sh_addr"] < section["sh_size"])


def _text(strings: bytes, start: int) -> str:
    return strings[start : strings.index(0, start)].partition(b"@")[0].decode(errors="replace")


def _output(command: list[str], given: bytes) -> list[str]:
    done = subprocess.run(command, input=given, capture_output=True)
    return done.stdout.decode(errors="replace").splitlines()
