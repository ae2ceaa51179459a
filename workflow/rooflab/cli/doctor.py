"""`rooflab doctor`."""

import shutil
import sys
import textwrap
from pathlib import Path

import click

_REQUIRED = ("cc", "build-essential", "rooflab compiles its timer and your C kernels with it.")
_OPTIONAL = (
    ("addr2line", "binutils", "It is needed to count FLOPs, to profile, and to name source lines."),
    ("c++", "g++", "It would build C++ kernels."),
    ("gfortran", "gfortran", "It would build Fortran kernels."),
    ("clang", "clang", "It would add a second compiler to compare with."),
    (
        "valgrind",
        "valgrind",
        "It would count the calls in a profile and, on Arm, the operations too.",
    ),
    ("git", "git", "It is needed for 'revision', 'rooflab diff' and 'rooflab bisect'."),
    ("make", "make", "It would build projects that have a Makefile."),
    ("cmake", "cmake", "It would build CMake projects."),
    ("mpirun", "openmpi-bin", "It would run MPI programs."),
    ("nvcc", "nvidia-cuda-toolkit", "It would build CUDA kernels."),
    ("ncu", "nsight-compute", "It would count FLOPs and traffic on an NVIDIA GPU."),
)
"""A program, its package on Debian and Ubuntu, and what it adds."""


@click.command()
def doctor() -> None:
    """Say which tools are missing, and what makes timings noisy on this machine."""
    from rooflab.machine.card import find_card
    from rooflab.machine.detect import detect
    from rooflab.machine.noise import causes_of_noise

    machine, card = detect(), find_card()
    click.echo(f"CPU: {machine.cpu}; {machine.cores} cores; {machine.vector_extension}")
    click.echo(f"GPU: {card.name if card else 'no NVIDIA GPU was found'}")
    sources = Path("/sys/bus/event_source/devices")
    if not any(sources.glob("cpu*")) and not any(sources.glob("armv*")):
        click.echo("Hardware counters: none. rooflab will use its own counts and models.")

    tools = (_REQUIRED, *_OPTIONAL)
    found = [name for name, _, _ in tools if shutil.which(name)]
    click.echo(f"Tools found: {', '.join(found) or 'none'}")
    missing = [
        f"{name} (Debian package {package}). {use}"
        for name, package, use in tools
        if name not in found
    ]
    _list("Missing tools", missing, "No tool is missing.")
    noise = list(causes_of_noise(machine))
    _list("What makes timings noisy here", noise, "No known cause of noise was found.")
    if _REQUIRED[0] not in found:
        click.echo("\nrooflab cannot measure anything until a C compiler is installed.")
        sys.exit(1)


def _list(heading: str, items: list[str], otherwise: str) -> None:
    click.echo(f"\n{heading}:" if items else f"\n{otherwise}")
    for item in items:
        click.echo(textwrap.fill(item, 100, initial_indent="  - ", subsequent_indent="    "))
