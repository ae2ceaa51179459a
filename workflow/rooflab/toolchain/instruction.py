"""What one machine instruction does, whatever its instruction set."""

from dataclasses import dataclass
from typing import NamedTuple


class Instruction(NamedTuple):
    name: str
    """The mnemonic, without prefixes."""
    size: int
    is_known: bool = True
    """If not, it may do any amount of arithmetic, and nothing else is known of it."""
    precision: str = ""
    flops: int = 0
    bits: int = 0
    """The width of the vectors that its FLOPs work on. 0 is scalar."""
    operation: str = ""
    """The kind of its FLOPs: fma, add, multiply, divide, or empty for any other."""
    is_masked: bool = False
    is_integer_division: bool = False
    integer_ops: int = 0
    loaded: int = 0
    stored: int = 0
    """`loaded` and `stored` are in bytes."""
    is_repeated: bool = False
    """Like `rep movs`, it moves those bytes once for each element of a string."""
    loads: int = 0
    """The number of addresses that it loads from: one, or the lanes of a gather."""
    reads: frozenset[str] = frozenset()
    writes: frozenset[str] = frozenset()
    """A register has one name for all its widths."""
    address: frozenset[str] = frozenset()
    """The registers that its memory operand's address is computed from."""
    memory: str = ""
    """Equal for instructions that compute their address in the same way."""
    fixed_address: int | None = None
    """The address of its memory operand, if that is relative to the instruction."""
    flow: str = ""
    """branch (conditional), jump, call or return."""
    target: int | None = None
    """Where a direct branch, jump or call goes."""


Code = dict[int, Instruction]
"""Instructions by address, in order."""


@dataclass(frozen=True)
class MemoryOperand:
    """The address is base + index * scale + displacement. Registers have their encoded numbers."""

    base: int | None
    index: int | None
    scale: int
    displacement: int
    size: int
    stores: bool
    streams: bool = False
    """It is a store that goes past the caches."""
    is_repeated: bool = False
    lanes: int = 0
    """The lanes of a gather or a scatter, whose index is a vector register."""
    is_index_wide: bool = False
    """Whether each lane of that register has 64 bits, and not 32."""
