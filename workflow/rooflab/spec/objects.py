"""The frozen objects that users' files become. Importing them costs no YAML or schema library."""

from dataclasses import dataclass, field
from pathlib import Path

from rooflab.core.errors import Location
from rooflab.core.git import Commit
from rooflab.core.names import REVISION
from rooflab.core.point import Scope
from rooflab.spec.command import Command
from rooflab.spec.expression import Expression
from rooflab.spec.modeling import ModelKey
from rooflab.spec.resources import Resources
from rooflab.spec.scaling import Scaling

RETURN = "return"
"""The name of the output that a kernel returns."""
CONFIG_IN_FORCE = "config, as in force"
"""The name of the config among the YAML texts that are stored with a run."""


def _texts(*expressions: Expression | None) -> list[str | None]:
    return [expression.text if expression else None for expression in expressions]


@dataclass(frozen=True)
class Setting:
    """A parameter or tunable. If its default is text, so is every value of it."""

    default: Expression
    is_text: bool


@dataclass(frozen=True)
class Init:
    kind: str
    numbers: tuple[Expression, ...] = ()
    file: str | None = field(default=None, repr=False)
    parameter: str | None = None
    """The parameter that the file's name uses, as `{parameter}`."""
    part: str | None = None
    """Which array of a sparse matrix this is. Its indices start at `base`."""
    base: int = 0

    @property
    def is_matrix_file(self) -> bool:
        return self.file is not None and not self.file.endswith(".npy")

    def path(self, scope: Scope) -> str:
        assert self.file is not None
        if self.parameter is None:
            return self.file
        return self.file.replace(f"{{{self.parameter}}}", str(scope[self.parameter]))


@dataclass(frozen=True)
class Slice:
    start: Expression | None
    stop: Expression | None


@dataclass(frozen=True)
class Argument:
    """An array, or a scalar if it has a `value`. Without `init`, `inputs.py` makes an input."""

    name: str
    type: str
    location: Location = field(repr=False)
    intent: str = "in"
    shape: tuple[Expression, ...] = ()
    value: Expression | None = None
    init: Init | None = None
    region: tuple[Slice, ...] = ()
    imaginary: Expression | None = None
    """The imaginary part of a complex scalar, whose `value` is the real part."""
    is_column: bool = False

    @property
    def expressions(self) -> list[Expression]:
        bounds = [bound for part in self.region for bound in (part.start, part.stop)]
        numbers = self.init.numbers if self.init else ()
        every = (*self.shape, self.value, self.imaginary, *numbers, *bounds)
        return [expression for expression in every if expression is not None]

    @property
    def key(self) -> object:
        """What the declaration says, as plain values for a store key."""
        init = self.init and (
            self.init.kind,
            _texts(*self.init.numbers),
            self.init.part,
            self.init.base,
        )
        region = [_texts(part.start, part.stop) for part in self.region]
        sizes = _texts(self.value, self.imaginary, *self.shape)
        return self.name, self.type, self.intent, sizes, init, region, self.is_column


@dataclass(frozen=True)
class UserFunction:
    """`reference` or `inputs`, in a Python file."""

    name: str
    file: str
    asks_for: tuple[str, ...]
    takes_everything: bool
    files: tuple[str, ...]
    """The file, and the user's own modules that it imports."""


@dataclass(frozen=True)
class Tolerance:
    rtol: float
    atol: float


@dataclass(frozen=True)
class Launch:
    """The launch of a `__global__` function. `bounds` is the kernel's own bounds check."""

    grid: tuple[Expression, ...]
    block: tuple[Expression, ...]
    shared: Expression
    bounds: Expression | None

    @property
    def key(self) -> object:
        return _texts(*self.grid), _texts(*self.block), _texts(self.shared, self.bounds)


@dataclass(frozen=True)
class PythonOptions:
    """The keys of a Python variant. Each is empty if it was not given."""

    module: str
    """The installed module that holds the function, in place of a source."""
    interpreter: str
    arrays: str
    """The kind of array that the function takes: numpy, torch or jax."""


@dataclass(frozen=True)
class Project:
    system: str
    """cmake or make."""
    named: str
    """Its folder, as the YAML gives it."""
    folder: str
    target: str
    options: tuple[str, ...]

    @property
    def key(self) -> object:
        return self.system, self.named, self.target, self.options


@dataclass(frozen=True)
class GitKey:
    """An experiment's `git`. The paths are absolute, and without links."""

    repository: str | None = None
    keep: tuple[str, ...] = ()


@dataclass(frozen=True)
class Revision:
    """A value of the `revision` axis. Its files are exported to `folder`, which mirrors `root`."""

    name: str
    commit: Commit
    repository: str
    root: str
    folder: str
    kept: tuple[str, ...] = ()
    """Files that are copied into it from the working tree."""

    def place(self, path: Path) -> Path:
        return self.folder / path.relative_to(self.root)


@dataclass(frozen=True)
class Variant:
    """Holds what it inherits from its kernel too: function, work, accumulator and tolerance."""

    name: str
    function: str
    sources: tuple[str, ...]
    tunables: dict[str, Setting]
    extra_flags: tuple[str, ...]
    libraries: tuple[str, ...]
    hooks: dict[str, str]
    env: dict[str, str]
    flops: Expression | None
    bytes: Expression | None
    ops: Expression | None
    peak: str | None
    accumulate: str | None
    tolerance: Tolerance | None
    folder: str
    """The folder of the YAML file. Relative paths in `extra_flags` start here."""
    command: Command | None = None
    """The command of a whole program. Its `sources` are only watched for changes."""
    device: str = ""
    """cpu, gpu, or empty if that is not known."""
    launch: Launch | None = None
    call: str | None = None
    """Statements to run in place of the function. The hooks may then be statements too."""
    forms: dict[str, str] = field(default_factory=dict)
    """The C or C++ type in which `call` gets an array, if that is not a pointer."""
    python: PythonOptions | None = None
    project: Project | None = None
    packages: tuple[str, ...] = ()
    """The libraries to look up with pkg-config."""
    revision: Revision | None = None
    """The git revision that its paths have been changed to lead into."""
    spellings: dict[str, str] = field(default_factory=dict)
    """For each folder of that revision, the path that the folder has in the working tree."""

    @property
    def gives_outputs(self) -> bool:
        return self.command is None or self.command.gives_outputs

    @property
    def is_cuda(self) -> bool:
        return self.is_compiled and any(source.endswith(".cu") for source in self.sources)

    @property
    def is_compiled(self) -> bool:
        return self.command is None and self.python is None


@dataclass(frozen=True)
class Kernel:
    name: str
    parameters: dict[str, Setting]
    arguments: tuple[Argument, ...]
    returns: str | None
    variants: dict[str, Variant]
    inputs: UserFunction | None
    reference: UserFunction | None
    reference_variant: str | None
    location: Location
    yaml: dict[str, str]
    """The text of the kernel's own file, by its path; empty for an inline kernel."""

    @property
    def has_outputs(self) -> bool:
        return bool(self.returns) or any(a.intent in ("out", "inout") for a in self.arguments)


@dataclass(frozen=True)
class Axis:
    """The values of a sweep key: a list, or `from` and `to` with a step or a factor."""

    location: Location
    values: tuple[Expression, ...]
    step: Expression | None = None
    times: Expression | None = None


@dataclass(frozen=True)
class MeasurePolicy:
    repetitions: int | None = None
    uncertainty: float = 0.02
    budget: float = 2.0
    timeout: float = 60.0
    memory: int | None = None
    threshold: float = 0.02
    """The smallest difference that is called faster or slower."""
    comparisons: int | None = 1
    """How many comparisons share one false-alarm rate.

    None stands for all of the run's comparisons, until the plan has counted them.
    """
    is_uncertainty_given: bool = False
    """If so, a point is timed until its time is that precise, even if its comparisons are decided.
    """


@dataclass(frozen=True)
class SearchKey:
    """An experiment's `search`. The budget of each problem is either `points` or `seconds`."""

    points: int | None
    seconds: float | None
    seed: int
    over: tuple[str, ...]
    """The axes that are searched besides the tunables, `variant`, `compiler` and `flags`."""
    max_rel_error: float | None


@dataclass(frozen=True)
class Experiment:
    name: str
    description: str
    kernels: dict[str, Kernel]
    sweep: tuple[dict[str, Axis], ...]
    derive: dict[str, Expression]
    where: Expression | None
    baseline: dict[str, Expression]
    measure: dict[str, Expression]
    check: str
    location: Location
    yaml: dict[str, str]
    settings: tuple[str, ...]
    """Every parameter and tunable of every kernel."""
    imports: dict[str, str] = field(default_factory=dict)
    """Other tools' files, in place of kernels: their paths, by the names that the YAML gives."""
    columns: dict[str, str] = field(default_factory=dict)
    """New names for the headings of imported CSV files."""
    search: SearchKey | None = None
    scaling: Scaling = field(default_factory=Scaling)
    count: Expression | None = None
    profile: Expression | None = None
    """The conditions that choose the points to count, and to profile."""
    auto_count: bool = False
    """`count: auto`: the points for which that is cheap are counted."""
    resources: Resources = field(default_factory=Resources)
    project: tuple["Hardware", ...] = ()
    model: ModelKey | None = None
    git: GitKey = GitKey()
    revisions: dict[str, Revision] = field(default_factory=dict)
    """The revisions by their values on the axis, in the sweep's order, without the working tree."""

    @property
    def names_revision(self) -> bool:
        """Whether `revision` is the user's own parameter, tunable or imported column."""
        return bool(self.imports) or REVISION in (*self.settings, *self.derive)


@dataclass(frozen=True)
class MemoryLevel:
    size: int | None
    bandwidth: float | None
    patterns: dict[str, float] = field(default_factory=dict)
    """The usual bandwidth of each access pattern."""


@dataclass(frozen=True)
class ThreadFigures:
    """What is known of a machine at one thread count. Sizes are for those threads together."""

    peaks: dict[str, float]
    memory: dict[str, MemoryLevel]
    by_size: dict[int, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Hardware:
    """A declared machine. Rates are for all its cores."""

    name: str
    kind: str
    cores: int
    peaks: dict[str, float]
    memory: dict[str, MemoryLevel]
    source: str
    architecture: int | None = None
    """The compute capability of an NVIDIA GPU, as 90 for 9.0."""
    by_size: dict[int, float] = field(default_factory=dict)
    """The bandwidth ceiling from each size of working set up to the next."""
    by_threads: dict[int, ThreadFigures] = field(default_factory=dict)
    vector_bits: int | None = None

    def __hash__(self) -> int:
        return hash(self.name)


@dataclass(frozen=True)
class Config:
    hardware: Hardware | None
    """The declared machine, or None for `local`."""
    probe: bool
    experiments: dict[str, Location]
    measure: dict[str, Expression]
    strict: bool
    fresh: bool
    yaml: str
    """The config as YAML text, with the overrides applied."""
