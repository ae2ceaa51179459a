"""What the store holds of a run that other tools made. None stands for what their files lack."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Digest:
    """What a file says of repetitions that it does not list."""

    repetitions: int | None = None
    low: float | None = None
    high: float | None = None
    mean: float | None = None
    deviation: float | None = None
    least: float | None = None
    most: float | None = None


@dataclass(frozen=True)
class Reported:
    """The times of one point, in seconds per call. There is one for each repetition."""

    times: tuple[float, ...]
    calls: tuple[int | None, ...] = ()
    """The calls behind each time. It is empty if the file does not give them."""
    digest: Digest | None = None
    """If there is one, the only time is the median of the repetitions."""
    user: float | None = None
    system: float | None = None
    peak_bytes: int | None = None
    in_turn: bool = False
    """The tool is known to finish one point before it starts the next."""
    elsewhere: bool = False
    """The file shows that the point did not run on the declared hardware."""


@dataclass(frozen=True)
class Activity:
    """A `kernel`, `copy` or `api` call, over a whole run of the program."""

    kind: str
    name: str
    calls: int
    seconds: float


@dataclass(frozen=True)
class ImportedFile:
    name: str
    format: str
    sha256: str


@dataclass(frozen=True)
class Source:
    files: tuple[ImportedFile, ...]
    machine: str
    """The name that all points share. If they have several, `machine` is a parameter of each."""
    notes: tuple[str, ...]
    activities: tuple[Activity, ...]
