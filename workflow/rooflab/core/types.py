"""The types that an argument may have."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ElementType:
    itemsize: int
    numpy_name: str
    significand_bits: int = 0
    """The bits of the significand, with the hidden bit. It is 0 for integers."""
    part: str | None = None
    """The type of the real and the imaginary part of a complex number."""

    @property
    def is_float(self) -> bool:
        return self.significand_bits > 0

    @property
    def unit_roundoff(self) -> float:
        return 2.0**-self.significand_bits if self.is_float else 0.0

    @property
    def exponent_bits(self) -> int:
        return 8 * self.itemsize // (2 if self.part else 1) - self.significand_bits

    @property
    def limits(self) -> tuple[int, int]:
        """The least and the greatest value of an integer type."""
        count = 2 if self.numpy_name == "bool" else 1 << 8 * self.itemsize
        least = -count // 2 if self.numpy_name.startswith("int") else 0
        return least, least + count - 1

    @property
    def smallest_normal(self) -> float:
        return float(2.0 ** (2 - 2 ** (self.exponent_bits - 1)))


TYPES = {
    "fp64": ElementType(8, "float64", 53),
    "fp32": ElementType(4, "float32", 24),
    "fp16": ElementType(2, "float16", 11),
    "bf16": ElementType(2, "bfloat16", 8),
    "complex128": ElementType(16, "complex128", 53, part="fp64"),
    "complex64": ElementType(8, "complex64", 24, part="fp32"),
    "bool": ElementType(1, "bool"),
    "int8": ElementType(1, "int8"),
    "int16": ElementType(2, "int16"),
    "int32": ElementType(4, "int32"),
    "int64": ElementType(8, "int64"),
    "uint8": ElementType(1, "uint8"),
    "uint16": ElementType(2, "uint16"),
    "uint32": ElementType(4, "uint32"),
    "uint64": ElementType(8, "uint64"),
    "size_t": ElementType(8, "uint64"),
}
PRECISIONS = tuple(name for name, each in TYPES.items() if each.is_float and not each.part)
FOLLOW_PRECISION = ("real", "complex")
COMPLEX = {each.part: name for name, each in TYPES.items() if each.part}
"""The complex type of each precision that has one."""


def resolve(type_name: str, precision: str) -> str:
    """`real` and `complex` follow the precision axis."""
    if type_name == "complex":
        return COMPLEX.get(precision, "complex64")  # `lay_out` refuses the narrower ones.
    return precision if type_name == "real" else type_name


def widest(type_name: str) -> ElementType:
    """A declared type as it is in fp64, for questions that do not depend on the precision."""
    return TYPES[resolve(type_name, "fp64")]


def needs_init(type_name: str) -> bool:
    """Wide integers are usually indices or counts, which their whole range would not suit."""
    return not widest(type_name).is_float and widest(type_name).itemsize > 2
