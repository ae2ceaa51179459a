"""The stored result of checking a point against its reference."""

from dataclasses import dataclass

from rooflab.store.machine import Host

PASSING = ("ok", "unchecked")
LESS_STABLE = "The algorithm is right but less stable than usual"
"""How the message of such a point begins."""
AGREES, AGREES_WITH_ITSELF, DISAGREES = "agrees", "agrees_with_itself", "disagrees"


@dataclass(frozen=True)
class Failure:
    status: str
    message: str


@dataclass(frozen=True)
class Errors:
    """Against the fp64 reference, on the declared inputs. None where it is not finite."""

    absolute: float | None
    relative: float | None
    normwise: float | None
    ulps: float | None
    resolution: float | None
    """The smallest absolute error that the check would have seen in every element."""


@dataclass(frozen=True)
class Check:
    created: float
    status: str
    message: str
    errors: Errors | None = None
    scalars: dict[str, int | float] | None = None
    """What `inputs.py` returned beside arrays; None if the inputs could not be made."""
    limits: tuple[float, int | None] | None = None
    """Timeout and memory, where the process failed: under others it may not."""
    origin: Host | None = None
    checksum: int | None = None
    """Of the outputs on the declared inputs, if every call gave the same bits."""
    dependencies: tuple[str, ...] = ()
    """The names of the stored dependencies of its processes, its inputs and its reference."""
    agreement: str = ""
    """With a plain build of a variant, if the kernel has no reference and they were compared."""
    slower_than: float | None = None
    """The seconds that one call exceeded, if the point was given up for that before its check."""
