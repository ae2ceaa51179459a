"""Sampled call stacks as a person reads them, and whether each is work or waiting."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise
from pathlib import Path

from rooflab.collectors.sampling import NO_CALLER, UNKNOWN_CALLER
from rooflab.store.counts import MPI, MPI_START, OPENMP
from rooflab.toolchain.code_map import C_LIBRARY, CodeMap, Module, Site, by_module

_MOST_STACKS = 5000
_STARTS_THREADS = re.compile(r"_start|__libc_start_\w+|start_thread|_*clone3?|thread_start")
# With a tail call, any other function of the C library may seem to be called by OpenMP.
_WAITS = re.compile(r"_*(sched_yield|pthread_|syscall|clock_|gettimeofday|nanosleep|usleep|times)")
_MPI_CALL = re.compile(r"(?:P?MPI|p?mpi|ompi_mpi|ompi)_([A-Za-z][a-z0-9_]*?)(?:_f08|_f)?_*")


@dataclass(frozen=True)
class PythonFunction:
    name: str
    file: str
    line: int


def python_function(module: str) -> PythonFunction | None:
    if not module.startswith("python\n"):
        return None
    _, file, line, name = module.encode(errors="replace").decode().split("\n")
    if file.startswith("<frozen importlib"):
        return PythonFunction("(import)", "", 0)
    path = Path(file)
    short = f"{path.parent.name}/{path.name}" if path.name.startswith("__") else path.name
    return PythonFunction(f"{name} ({short})".replace(";", ","), file, int(line))


@dataclass(frozen=True)
class Stack:
    names: tuple[str, ...] = ()
    """From the outermost function on, without the frames that start a thread or are OpenMP's."""
    runtime: str | None = None
    """OPENMP, MPI or MPI_START, if its time is spent there."""
    region: tuple[Site, int] | None = None
    """The outermost parallel region that it is in, and the number of names before that."""
    python_line: tuple[str, int, str] | None = None
    """The file, line and function of its innermost Python frame."""
    is_waiting_call: bool = False
    """Whether it ends in a function of the C library through which OpenMP waits."""


def read_stacks(frames: Mapping[int, tuple[int, Site]], code: CodeMap) -> dict[int, Stack]:
    """The stack that ends in each frame."""
    for path, addresses in by_module(site for _, site in frames.values()).items():
        if not python_function(path):
            code.module(path).read(addresses)
    found = {NO_CALLER: Stack(), UNKNOWN_CALLER: Stack(("(unknown callers)",))}
    for number in sorted(frames):
        caller, (path, address) = frames[number]
        stack = found[caller]
        if stack.runtime in (MPI, MPI_START):
            found[number] = stack
        elif function := python_function(path):
            line = (function.file, address, function.name) if function.file and address else None
            found[number] = Stack(_extended(stack.names, [function.name]), python_line=line)
        elif caller == NO_CALLER and path == code.program:  # This is _start, even if stripped.
            found[number] = stack
        else:
            found[number] = _with_frame(stack, code.module(path), (path, address))
    return found


def _with_frame(stack: Stack, module: Module, site: Site) -> Stack:
    path, address = site
    symbol, runtime = module.symbol(address), module.runtime(address)
    name, is_c_library = symbol.name if symbol else "", C_LIBRARY.match(module.name)
    if runtime == MPI:
        return _in_mpi(stack, module.name, name)
    if runtime == OPENMP:
        return replace(stack, runtime=OPENMP, is_waiting_call=False)
    if stack.runtime == OPENMP and (stack.is_waiting_call or _WAITS.match(name)):
        return replace(stack, is_waiting_call=True)
    if not stack.names and not stack.runtime and (is_c_library or _STARTS_THREADS.fullmatch(name)):
        return stack
    region = stack.region
    if stack.runtime == OPENMP and symbol and not region:
        region = (path, symbol.start), len(stack.names)
    return Stack(_extended(stack.names, module.calls(address)), None, region, stack.python_line)


def _in_mpi(stack: Stack, library: str, name: str) -> Stack:
    """The launcher and the helper threads use MPI's other libraries, and not its interface."""
    call = _MPI_CALL.fullmatch(name)
    is_called = stack.names and (call or library.startswith("libmpi"))
    if not is_called and stack.names != ("(unknown callers)",):
        return Stack((MPI_START,), MPI_START)
    name = f"MPI_{call[1].capitalize()}" if call else MPI
    is_start = name in ("MPI_Init", "MPI_Init_thread", "MPI_Finalize")
    return replace(stack, names=(*stack.names, name), runtime=MPI_START if is_start else MPI)


def _extended(names: tuple[str, ...], more: list[str]) -> tuple[str, ...]:
    """A function that calls itself, or its own parallel region, appears once."""
    return names[:-1] + tuple(name for name, _ in groupby((*names[-1:], *more)))


def folded(samples: Mapping[Stack, int]) -> dict[str, int]:
    """The stacks in the folded format of flame graphs.

    A worker thread's stack starts at its parallel region, so it gets the callers of that region. If
    the region has several callers, its samples are split among them as those of the first thread
    are.
    """
    callers: dict[Site, Counter[tuple[str, ...]]] = defaultdict(Counter)
    for stack, count in samples.items():
        if stack.region and stack.region[1]:
            callers[stack.region[0]][stack.names[: stack.region[1]]] += count
    found: Counter[str] = Counter()
    for stack, count in samples.items():
        names = [*stack.names, *[OPENMP] * (stack.runtime == OPENMP)]
        weights = callers[stack.region[0]] if stack.region and not stack.region[1] else None
        weights = weights or Counter({(): 1})
        ends = (count * so_far // weights.total() for so_far in accumulate(weights.values()))
        for before, (start, end) in zip(weights, pairwise((0, *ends)), strict=True):
            found[";".join(_extended(before, names))] += end - start
    kept = Counter(dict(found.most_common(_MOST_STACKS)))
    kept["(rare stacks)"] = found.total() - kept.total()
    return dict(+kept)
