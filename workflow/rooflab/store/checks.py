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


@dataclass(frozen=True, slots=True)
class Errors:
    """The errors against the fp64 reference, on the declared inputs. None if not finite."""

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
    """The scalars that `inputs.py` returned. None if the inputs could not be made."""
    limits: tuple[float, int | None] | None = None
    """The timeout and memory limit under which the process failed. It may pass under others."""
    origin: Host | None = None
    checksum: int | None = None
    """The checksum of the outputs on the declared inputs, if every call gave the same bits."""
    dependencies: tuple[str, ...] = ()
    """The names of the stored dependencies of its processes, its inputs and its reference."""
    agreement: str = ""
    """Whether it agrees with a plain build. This is set only for a kernel without a reference."""
    slower_than: float | None = None
    """If the point was dropped as too slow before its check, the seconds that a call exceeded."""
