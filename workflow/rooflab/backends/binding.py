"""Pairs the arguments that a YAML file declares with the parameters of a real function."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rooflab.core.errors import PointFailure
from rooflab.core.types import TYPES, resolve
from rooflab.spec.objects import RETURN, Kernel
from rooflab.toolchain.signature import ELEMENTS, Parameter, Signature

_KNOWS_ITS_SIZE = (
    *("fixed", "owner", "span", "eigen_view", "eigen_base", "deduced"),
    *("assumed_shape", "allocatable", "other"),
)
_MOST_ATTEMPTS = 5000
_MOST_SHOWN = 4
_USE_CALL = "Write the call out with 'call:'."


@dataclass(frozen=True)
class Declared:
    """An argument or the returned value, with all of its declaration that a build depends on."""

    index: int
    name: str
    type: str
    intent: str
    """scalar, in, out, inout or scratch."""
    rank: int = 0
    is_size: bool = False
    """Whether it is an integer used in shapes.

    A function that takes containers may leave it out.
    """
    is_column: bool = False
    """Whether the first axis is the fastest in memory."""

    @property
    def element(self) -> str:
        return TYPES[self.type].numpy_name

    @property
    def is_array(self) -> bool:
        return self.rank > 0

    @property
    def c_type(self) -> str:
        return ELEMENTS[self.element].c

    def __str__(self) -> str:
        c_type = (
            f"{self.type}_t" if self.type == self.element and "int" in self.type else self.c_type
        )
        return f"{c_type} {'*' * self.is_array}{self.name}"


@dataclass(frozen=True)
class BoundCall:
    """`pairs` are in the function's order. Parameters past their end keep their defaults."""

    signature: Signature
    pairs: tuple[tuple[Declared, Parameter], ...]
    result: Declared | None
    takes_state: bool


def declarations(kernel: Kernel, precision: str) -> list[Declared]:
    """One declaration for each of the harness's slots."""
    in_shapes = {name for a in kernel.arguments for extent in a.shape for name in extent.names}
    found = []
    for index, argument in enumerate(kernel.arguments):
        type_name, value = resolve(argument.type, precision), argument.value
        intent = argument.intent if value is None else "scalar"
        each = Declared(index, argument.name, type_name, intent, len(argument.shape))
        is_size = value is not None and bool(value.names & in_shapes)
        is_size = is_size and bool(ELEMENTS[each.element].limits)
        found.append(replace(each, is_size=is_size, is_column=argument.is_column))
    if kernel.returns:
        found.append(Declared(len(found), RETURN, resolve(kernel.returns, precision), "out"))
    return found


def bind(slots: Sequence[Declared], overloads: Sequence[Signature], takes_state: bool) -> BoundCall:
    """The way to call that fits best. If there is none, the failure shows both signatures."""
    attempts = [call for each in overloads for call in _attempts(slots, each, takes_state)]
    attempts.sort(key=lambda call: (len(_faults(call, slots)), _preference(call)))
    fitting = [call for call in attempts if not _faults(call, slots)]
    if not fitting:
        nearest = {id(call.signature): call for call in reversed(attempts)}
        shown = sorted(nearest.values(), key=attempts.index)[:_MOST_SHOWN]
        tables = "\n\n".join(_side_by_side(call, slots) for call in shown)
        declared = declaration(slots, overloads[0].name, takes_state)
        raise PointFailure(
            "build_failed", f"The signatures differ. The YAML file declares {declared}.\n{tables}"
        )
    best, *others = fitting
    for other in others:
        if _preference(other) == _preference(best) and other.signature is best.signature:
            raise PointFailure(
                "build_failed",
                f"It is not clear which of the declared sizes {best.signature.text} takes. Give "
                "them the same names as in the function, or use 'call:'.",
            )
        if _preference(other) == _preference(best):
            raise PointFailure(
                "build_failed",
                f"The arguments fit both {best.signature.text} and {other.signature.text}. "
                "Choose one with 'call:' and 'forms:'.",
            )
    return best


def declaration(slots: Sequence[Declared], function: str, takes_state: bool) -> str:
    """What the YAML file declares, as C would."""
    returned = next((slot.c_type for slot in slots if slot.name == RETURN), "void")
    arguments = ["STATE *state"] * takes_state + [str(s) for s in slots if s.name != RETURN]
    return f"{returned} {function}({', '.join(arguments)})"


def _attempts(
    slots: Sequence[Declared], signature: Signature, takes_state: bool
) -> Iterator[BoundCall]:
    """Arguments keep their order. An output may be the result, and sizes may be left out."""
    parameters = signature.parameters[takes_state:]
    arguments = [slot for slot in slots if slot.name != RETURN]
    results: list[Declared | None] = [next((s for s in slots if s.name == RETURN), None)]
    if results == [None] and (signature.result.extents or signature.result.form in _KNOWS_ITS_SIZE):
        outputs = [slot for slot in arguments if slot.intent == "out"]
        results = [*reversed(outputs), None]
    knows_sizes = any(p.form in _KNOWS_ITS_SIZE or any(p.extents) for p in parameters)
    sizes = [slot for slot in arguments if slot.is_size and knows_sizes]
    required = sum(not each.is_optional for each in parameters)
    for result in results:
        passed = [slot for slot in arguments if slot is not result]
        counts = range(max(len(passed) - len(parameters), 0), max(len(passed) - required, 0) + 1)
        choices = (c for count in counts for c in itertools.combinations(sizes, count))
        for dropped in list(itertools.islice(choices, _MOST_ATTEMPTS)) or [()]:
            kept = [slot for slot in passed if slot not in dropped]
            padding = [_MISSING] * (len(kept) - len(parameters))
            pairs = tuple(zip(kept, [*parameters, *padding], strict=False))
            yield BoundCall(signature, pairs, result, takes_state)


_MISSING = Parameter("", "(nothing)", "void")


def _preference(call: BoundCall) -> tuple[int, ...]:
    """Ranks the ways to call that fit. The one with the lowest value is taken."""
    return (
        -sum(slot.name.lower() == each.name.lower() for slot, each in call.pairs if slot.is_size),
        -sum(not slot.is_size for slot, _ in call.pairs) - (call.result is not None),
        # A size must not land in a parameter with a default, such as a radius, by its place alone.
        sum(slot.is_size and each.is_optional for slot, each in call.pairs),
        -len(call.pairs),
        call.signature.kind == "template",
        sum(slot.element != each.element for slot, each in call.pairs),
        sum(slot.rank != (len(each.extents) or slot.rank) for slot, each in call.pairs),
        -sum(slot.name.lower() == each.name.lower() for slot, each in call.pairs),
        -call.result.index if call.result else 0,
    )


def _faults(call: BoundCall, slots: Sequence[Declared]) -> list[str]:
    return [fault for _, _, fault in _rows(call, slots) if fault]


def _rows(call: BoundCall, slots: Sequence[Declared]) -> Iterator[tuple[str, str, str]]:
    """What the YAML file says, what the function says, and what is wrong between the two."""
    signature = call.signature
    if signature.kind == "method":
        yield "(nothing)", "an object", f"{signature.name} is a method. {_USE_CALL}"
    if call.takes_state:
        fault = "With 'setup', the function takes its result first." * (not signature.parameters)
        yield "the result of setup", (signature.parameters or [_MISSING])[0].text, fault
    paired = dict(call.pairs)
    for slot in slots:
        if slot in paired:
            yield _in_yaml(slot), paired[slot].text, _mismatch(slot, paired[slot])
        elif slot.is_size:
            yield _in_yaml(slot), "(known from the arrays)", ""
    for each in signature.parameters[call.takes_state + len(call.pairs) :]:
        if not each.is_optional:
            yield "(nothing)", each.text, f"Nothing is declared for '{each.text}'."
    returned = f"returns {signature.result.text}"
    if call.result:
        yield _in_yaml(call.result), returned, _result_mismatch(call.result, signature.result)


def _in_yaml(slot: Declared) -> str:
    if slot.name == RETURN:
        return f"returns: {slot.type}"
    axes = f" [{', '.join('.' * slot.rank)}] {slot.intent}" * slot.is_array
    return f"{slot.name}: {slot.type}{axes}"


def _mismatch(slot: Declared, taken: Parameter) -> str:
    name = f"'{slot.name}'"
    if taken is _MISSING:
        return f"The function has no parameter for {name}."
    if taken.form == "other":
        return f"rooflab cannot make '{taken.text}' from {name}. {_USE_CALL}"
    if not slot.is_array:
        return _scalar_mismatch(slot, taken)
    if taken.form == "value":
        return f"{name} is an array, but the function takes one number."
    if taken.is_copy and taken.form != "deduced" and slot.intent in ("out", "inout"):
        return (
            f"The function takes a copy of {name}, so it cannot be an output. Give it 'intent: in'."
        )
    if slot.rank < taken.depth:
        return f"The function takes {name} with {taken.depth} axes. Give its 'shape' that many."
    is_exact = taken.form in ("assumed_shape", "allocatable") or taken.is_eigen
    most = len(taken.extents) or 2
    if is_exact and most > 1 and slot.rank != most and not (taken.is_eigen and slot.rank == 1):
        return f"The function takes {name} with {most} axes. Give its 'shape' that many."
    return _element_mismatch(slot, taken)


def _scalar_mismatch(slot: Declared, taken: Parameter) -> str:
    is_read_only = taken.intent == "in" or taken.is_copy or taken.form == "value"
    # A Fortran dummy is a reference whether it is written or not.
    is_fortran_input = "::" in taken.text.split(" ") and taken.intent != "out"
    if taken.extents or taken.form not in ("value", "reference", "pointer", "deduced"):
        return f"'{slot.name}' is one number, but the function takes an array. Give it a 'shape'."
    if not (is_read_only or is_fortran_input or taken.form == "deduced"):
        return f"The function can write to '{slot.name}'. Give it a 'shape', such as [1]."
    if taken.element and _holds(taken.element, slot.element):
        return ""
    return _element_mismatch(slot, taken)


def _holds(wide: str, narrow: str) -> bool:
    """Any integer type fits any other here. The value is checked when the program runs."""
    return narrow in ELEMENTS[wide].holds or bool(ELEMENTS[wide].limits and ELEMENTS[narrow].limits)


def _element_mismatch(slot: Declared, taken: Parameter) -> str:
    is_char = {slot.element, taken.element} == {"int8", "uint8"} and "signed" not in taken.spelling
    # Fortran has no unsigned types, and takes those of C as its integers of the same width.
    is_char |= slot.element == f"u{taken.element}" and taken.spelling.startswith("integer(")
    # FFTW and others spell a complex number as an array of two.
    is_pair = slot.element.startswith("complex") and taken.extents[-1:] == ("2",)
    part = f"float{4 * TYPES[slot.type].itemsize}"
    if taken.element in ("", slot.element) or is_char or (is_pair and taken.element == part):
        return ""
    theirs = next((n for n, t in TYPES.items() if t.numpy_name == taken.element), taken.element)
    return f"'{slot.name}' is {slot.type} here, but {theirs} in the function."


def _result_mismatch(slot: Declared, returned: Parameter) -> str:
    if returned.form == "void":
        return "The function returns nothing. Remove 'returns'."
    if returned.form == "deduced":
        return ""
    if slot.is_array and returned.form in ("fixed", "owner", "allocatable"):
        return _mismatch(slot, replace(returned, is_copy=False))
    if slot.is_array and returned.form == "pointer" and "*" not in returned.spelling:
        return _element_mismatch(slot, returned)
    if not slot.is_array and returned.extents:
        return "The function returns an array. Declare it as the last argument, with 'intent: out'."
    if slot.is_array or returned.form not in ("value", "reference"):
        return f"rooflab cannot store a returned '{returned.text}'. {_USE_CALL}"
    ours, theirs = ELEMENTS[slot.element], ELEMENTS.get(returned.element)
    if ours.limits and theirs and theirs.limits and theirs.limits[1] <= 2 * ours.limits[1] + 1:
        return ""
    return _element_mismatch(slot, returned)


def _side_by_side(call: BoundCall, slots: Sequence[Declared]) -> str:
    rows = [("the YAML file", f"{call.signature.name}, in {call.signature.place}", "")]
    rows += _rows(call, slots)
    width = max(len(ours) for ours, _, _ in rows)
    table = [
        f"  {'!' if fault else ' '} {ours:{width}}  |  {theirs}" for ours, theirs, fault in rows
    ]
    return "\n".join([*table, *dict.fromkeys(_faults(call, slots))])
