"""Make the place of a user's code in a program independent of what is linked beside it.

A small loop may take nearly twice as long when it crosses a cache line. So the linker is told to
align each function, through the headers of the object's sections. No instruction changes, and
unlike `-falign-functions` this also holds for `-Os` and for functions that the compiler calls cold.
"""

import re
import struct
from pathlib import Path

LINE, _PAGE = 64, 4096
_ELF64 = b"\x7fELF\x02\x01"
_SECTION = struct.Struct("<IIQQQQIIQQ")
_ALIGNMENT_AT = 48
_ALIGNED = re.compile(rb"\.text(\..*)?|\.(data|bss|rodata)")
_ELSEWHERE = re.compile(rb"\.text\.(startup|unlikely|hot|exit|main|__wrap_main)\b|.*rooflab_")
"""The shim's functions, and those that the linker gathers in other places."""


def align_sections(path: Path, starts_page: bool) -> None:
    """Each function starts a cache line. With `starts_page`, the user's first one starts a page.

    The headers are read here, since pyelftools cannot write and is slow to import for every build.
    """
    content = bytearray(path.read_bytes())
    if not content.startswith(_ELF64):  # It is LLVM's bitcode, for link-time optimisation.
        return
    (table,) = struct.unpack_from("<Q", content, 40)
    count, names_index = struct.unpack_from("<HH", content, 60)
    # The first section's header holds any number that is too large for the file's header.
    first = _SECTION.unpack_from(content, table)
    count, names_index = count or first[5], first[6] if names_index == 0xFFFF else names_index
    names = _SECTION.unpack_from(content, table + names_index * _SECTION.size)[4]
    for at in range(table, table + count * _SECTION.size, _SECTION.size):
        start, _, _, _, _, size, _, _, alignment, _ = _SECTION.unpack_from(content, at)
        name = bytes(content[names + start : content.index(0, names + start)])
        if size and _ALIGNED.fullmatch(name):
            if starts_page and name.startswith(b".text") and not _ELSEWHERE.match(name):
                alignment, starts_page = max(alignment, _PAGE), False
            struct.pack_into("<Q", content, at + _ALIGNMENT_AT, max(alignment, LINE))
    path.write_bytes(content)
