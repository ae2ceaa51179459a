"""Registers, spills and shared memory, from what `nvcc --resource-usage` prints."""

import re

from rooflab.store.gpu import KernelUsage
from rooflab.toolchain.binary import demangled

_ENTRY = re.compile(
    r"Compiling entry function '([^']+)' for 'sm_(\d+)\w*'(.*?Used \d+ registers[^\n]*)", re.S
)
_LAUNCH_BOUNDS = re.compile(r"\.entry\s+([^\s(]+)[^{]*?\.maxntid\s+(\d+)")


def read_usage(said: str, ptx: str) -> tuple[KernelUsage, ...]:
    """The usage of every `__global__` function. The PTX has their `__launch_bounds__`."""
    entries, bounds = _ENTRY.findall(said), dict(_LAUNCH_BOUNDS.findall(ptx))
    names = _demangled([symbol for symbol, _, _ in entries])
    return tuple(
        KernelUsage(
            function=name,
            architecture=int(architecture),
            registers=_amount("registers", text),
            spilled_bytes=_amount("bytes spill stores", text),
            stack_bytes=_amount("bytes stack frame", text),
            shared_bytes=_amount("bytes smem", text),
            barriers=_amount("barriers", text),
            threads=int(bounds[symbol]) if symbol in bounds else None,
        )
        for name, (symbol, architecture, text) in zip(names, entries, strict=True)
        if not name.startswith("rooflab_")
    )


def _amount(words: str, text: str) -> int:
    """ptxas leaves out what a function has none of."""
    found = re.search(rf"(\d+) {words}", text)
    return int(found[1]) if found else 0


def _demangled(symbols: list[str]) -> list[str]:
    names = demangled(symbols, "--no-params")
    return [name.removeprefix("(anonymous namespace)::") for name in names]
