"""What a function takes and returns, in terms that C, C++ and Fortran share."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Element:
    """How the languages spell one type of number. Fortran has no name for some."""

    c: str
    fortran: str = ""
    other_names: tuple[str, ...] = ()
    limits: tuple[int, int] | None = None
    """The least and the greatest value of an integer type."""
    holds: tuple[str, ...] = ()
    """The narrower floating types whose values it holds exactly."""

    @property
    def cpp(self) -> str:
        return self.other_names[0] if self.c.startswith(("_Complex", "_Bool")) else self.c


def _signed(bits: int, c: str, *other_names: str) -> Element:
    limit = 2 ** (bits - 1)
    return Element(c, f"integer({bits // 8})", other_names, (-limit, limit - 1))


def _unsigned(bits: int, c: str, *other_names: str) -> Element:
    return Element(c, "", other_names, (0, 2**bits - 1))


ELEMENTS = {
    "float64": Element("double", "real(8)", holds=("float32", "float16", "bfloat16")),
    "float32": Element("float", "real(4)", holds=("float16", "bfloat16")),
    "float16": Element("_Float16"),
    "bfloat16": Element("__bf16"),
    "complex128": Element("_Complex double", "complex(8)", ("std::complex<double>",)),
    "complex64": Element("_Complex float", "complex(4)", ("std::complex<float>",)),
    "bool": Element("_Bool", "logical(1)", ("bool",), (0, 1)),
    "int8": _signed(8, "signed char", "char"),
    "int16": _signed(16, "short"),
    "int32": _signed(32, "int"),
    "int64": _signed(64, "long", "long long"),
    "uint8": _unsigned(8, "unsigned char", "std::byte"),
    "uint16": _unsigned(16, "unsigned short"),
    "uint32": _unsigned(32, "unsigned int"),
    "uint64": _unsigned(64, "unsigned long", "unsigned long long"),
}
"""The keys are NumPy's names, which `core.types` gives for each type of a YAML file."""

DEDUCED = "ROOFLAB_ELEMENT"
"""Stands in a `spelling` for the element type that a template leaves open."""


@dataclass(frozen=True)
class Parameter:
    """One parameter, or the result. Its form is one of these:

    value, reference   one number
    pointer            `T *`, `T a[n][m]`, or a Fortran dummy of explicit shape or assumed size
    rows               `T **`, to any depth
    fixed              `std::array`, a reference to an array, or an Eigen matrix of fixed size
    owner              `std::vector`, nested or not, or an Eigen matrix of dynamic size
    span, eigen_view   `std::span`; an Eigen `Map` or `Ref`
    eigen_base         `Eigen::MatrixBase<Derived>` and its like
    deduced            a bare template parameter, or `auto`
    assumed_shape, allocatable   Fortran dummies
    void, other        nothing; something that only `call:` can supply
    """

    name: str
    text: str
    """The parameter as the source declares it."""
    form: str
    element: str = ""
    """A key of `ELEMENTS`, or empty where any will do."""
    extents: tuple[str, ...] = ()
    """One for each axis, the slowest first: an expression of the other parameters, or empty."""
    spelling: str = ""
    """The type without a reference, in the function's own language."""
    intent: str = ""
    """in, out or inout, if the declaration says."""
    depth: int = 1
    """How many pointers or containers lie inside each other."""
    is_eigen: bool = False
    is_copy: bool = False
    """The function gets a copy, so what it writes is lost."""
    is_address: bool = False
    """The function takes a pointer to the container or the struct."""
    is_optional: bool = False
    fields: tuple["Parameter", ...] = ()
    """The fields of a struct that holds only numbers and pointers to them. Its form is `other`."""


@dataclass(frozen=True)
class Signature:
    name: str
    """The name, with its namespaces and template arguments."""
    parameters: tuple[Parameter, ...]
    result: Parameter
    place: str
    """The file, and the line if it is known."""
    text: str
    kind: str = "function"
    """Or: overload, one of several; template, whose arguments are deduced; method; statements."""
    spelling: str = ""
    """The function's type in C++. In Fortran, its binding label, if it has one."""
    module: str = ""
    body: str = ""
    """A statement a line, indented and with macros expanded. Only `rooflab add` asks for it."""
