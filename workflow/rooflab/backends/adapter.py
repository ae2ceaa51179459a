"""The generated code that makes the declared arguments into what a real function takes.

`binding.py` has paired them. Everything but the call itself happens in the harness's untimed hooks.
"""

import json
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from rooflab.backends.binding import BoundCall, Declared
from rooflab.backends.runtime import SOURCES, Runtime
from rooflab.backends.shim import template
from rooflab.core.errors import PointFailure
from rooflab.core.types import TYPES
from rooflab.spec.languages import plain_name
from rooflab.spec.objects import RETURN
from rooflab.toolchain.c_types import template_arguments
from rooflab.toolchain.compilers import compile_own
from rooflab.toolchain.signature import DEDUCED, ELEMENTS, Parameter, Signature

_HEADERS = ("adapter.h", "adapter.hpp")
_STATE = "rooflab_state"


@dataclass
class Code:
    """Lines of C or C++ for one function, by their place in `adapted.j2`."""

    statement: str = ""
    definitions: list[str] = field(default_factory=list)
    declares: list[str] = field(default_factory=list)
    scalars: list[str] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)
    stages: list[str] = field(default_factory=list)
    fills: list[str] = field(default_factory=list)
    collects: list[str] = field(default_factory=list)

    @property
    def lends_memory(self) -> bool:
        return any("rooflab::owner<" in line for line in self.definitions)


def adapted_shim(
    slots: Sequence[Declared],
    is_cpp: bool,
    call: Code,
    setup: Code | None,
    teardown: str,
    main: str,
) -> str:
    # A macro of the user's, such as a tunable called `size`, must not reach into our headers.
    text = "".join((SOURCES / name).read_text() for name in _HEADERS[: 1 + is_cpp])
    code = re.sub(r"(?s)/\*.*?\*/|#.*?\n", " ", text)
    words = set(re.findall(r"\b(?!rooflab)[A-Za-z]\w*", code)) - {
        "bool",
        "true",
        "false",
        "alignas",
    }
    return template("adapted.j2").render(
        slots=slots,
        itemsizes=[TYPES[slot.type].itemsize for slot in slots],
        header_words=sorted(words),
        is_cpp=is_cpp,
        call=call,
        setup=setup,
        teardown=teardown,
        main=main,
    )


def adapter_object(runtime: Runtime, lends_memory: bool) -> str:
    """`adapter.c`, built once for a workspace. Only a program that needs our free() gets it."""
    path = runtime.folder / ("lending.o" if lends_memory else "adapter.o")
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=runtime.folder) as draft:
            options = ["-O2", "-fPIC", "-c", *["-DLENDS"] * lends_memory]
            compile_own([*options, str(SOURCES / "adapter.c")], Path(draft))
            Path(draft, "adapter.o").rename(path)
    return str(path)


class Adapter:
    """The adapter for a C function. Other languages change how arrays are passed, and the call."""

    def __init__(self, call: BoundCall, role: str = "call") -> None:
        """`role` is call or setup."""
        self._call, self._role, self.code = call, role, Code()
        self._pointer = f"rooflab_{role}_function"
        self._passed: list[tuple[str, str]] = []
        """The type of each argument, and the expression for it."""
        for slot, taken in call.pairs:
            self._passed += [
                self._array(slot, taken) if slot.is_array else self._scalar(slot, taken)
            ]
        for slot, taken in call.pairs:
            self._check_extents(slot, taken)
        self._finish()

    def _finish(self) -> None:
        name = self._call.signature.name
        self.code.definitions.append(self._function_pointer(name))
        arguments = [_STATE] * self._call.takes_state + [value for _, value in self._passed]
        called = f"{self._pointer}({', '.join(arguments)})"
        if self._role == "setup":
            definition = f"static void **rooflab_data;\nstatic __typeof__({called}) {_STATE};"
            self.code.definitions.append(definition)
            self.code.statement = f"{_STATE} = {called};"
        else:
            self.code.statement = self._store(self._call.result, called)

    def _function_pointer(self, name: str) -> str:
        """Calls go through a volatile pointer, so the compiler can neither inline nor drop one."""
        return f"static __typeof__({name}) *volatile {self._pointer} = {name};"

    def _store(self, result: Declared | None, called: str) -> str:
        if result is None:
            return f"(void){called};"
        return f"*({self._number(result.element)} *)rooflab_data[{result.index}] = {called};"

    def _number(self, element: str) -> str:
        return ELEMENTS[element].c

    def _variable(self, slot: Declared) -> str:
        return f"rooflab_{self._role}_{slot.index}"

    def _scalar_type(self, slot: Declared, taken: Parameter) -> str:
        return self._number(taken.element or slot.element)

    def _scalar(self, slot: Declared, taken: Parameter) -> tuple[str, str]:
        variable, type_ = self._variable(slot), self._scalar_type(slot, taken)
        given = type_ if slot.element.startswith("complex") else self._number(slot.element)
        value = f"*({given} *)rooflab_data[{slot.index}]"
        if taken.element != slot.element and (
            limits := ELEMENTS[taken.element or "float64"].limits
        ):
            least, most = (f"{limit}.0L" for limit in limits)
            check = (
                f"rooflab_require_range({slot.index}, {value}, {least}, {most}, {_text(taken)});"
            )
            self.code.scalars.append(check)
        self.code.definitions.append(f"static {type_} {variable};")
        self.code.scalars.append(f"{variable} = ({type_}){value};")
        if taken.form == "pointer":
            return self._address(slot, taken, f"&{variable}")
        return type_, variable

    def _address(self, slot: Declared, taken: Parameter, address: str) -> tuple[str, str]:
        return "void *", f"(void *){address}"

    def _array(self, slot: Declared, taken: Parameter) -> tuple[str, str]:
        if taken.form != "rows":
            return self._address(slot, taken, f"rooflab_data[{slot.index}]")
        variable, which = self._variable(slot), f"{slot.index}, {taken.depth}"
        self.code.definitions.append(f"static void *{variable};")
        self.code.fills.append(f"{variable} = rooflab_rows({which});")
        self.code.collects.append(f"rooflab_collect_rows({which});")
        return self._address(slot, taken, variable)

    def _check_extents(self, slot: Declared, taken: Parameter) -> None:
        """The slowest axis of `a[n][m]` places no element, so only the others must agree."""
        if slot.is_array and taken.form in ("reference", "value"):
            self.code.checks.append(f"rooflab_require_size({slot.index}, 1, {_text(taken)});")
        if taken.is_eigen or len(taken.extents) != slot.rank:
            return
        values = {p.name: self._variable(s) for s, p in self._call.pairs if not s.is_array}
        arrays = {p.name for s, p in self._call.pairs if s.is_array}
        for axis, extent in enumerate(taken.extents):
            words = re.split(r"(\w+)", extent)
            if extent and (axis or taken.form != "pointer") and not arrays.intersection(words):
                value = "".join(values.get(word, word) for word in words)
                check = f"rooflab_require_extent({slot.index}, {axis}, {value}, {_text(taken)});"
                self.code.checks.append(check)


class CppAdapter(Adapter):
    def _number(self, element: str) -> str:
        return ELEMENTS[element].cpp

    def _scalar_type(self, slot: Declared, taken: Parameter) -> str:
        """The type under its exact name, which tells an enum and `long long` from `long`."""
        name = re.sub(r"^const | \*.*", "", self._spelling(slot, taken))
        return self._number(slot.element) if name == "void" else name

    def _spelling(self, slot: Declared, taken: Parameter) -> str:
        part = slot.element
        if f"complex<{DEDUCED}" in taken.spelling:
            part = f"float{4 * TYPES[slot.type].itemsize}"
        return taken.spelling.replace(DEDUCED, self._number(part))

    def _address(self, slot: Declared, taken: Parameter, address: str) -> tuple[str, str]:
        type_ = f"rooflab::same<{self._spelling(slot, taken)}>"
        return type_, f"({type_}){address}"

    def _array(self, slot: Declared, taken: Parameter) -> tuple[str, str]:
        taken = _settled(slot, taken)
        spelling = self._spelling(slot, taken)
        if taken.form in ("pointer", "rows"):
            return super()._array(slot, taken)
        if taken.form == "reference":
            return f"{spelling} &", f"*({spelling} *)rooflab_data[{slot.index}]"
        types = spelling
        if taken.form == "eigen_view":
            matrix = template_arguments(spelling[spelling.index("<") + 1 : -1])[:2]
            types += f", Eigen::Map<{', '.join(matrix)}>"
        value = f"{self._holder(slot, taken, f'{taken.form}<{types}>')}.get()"
        if taken.is_copy and taken.form in ("owner", "fixed"):
            return f"rooflab::same<{spelling}>", f"rooflab::same<{spelling}>({value})"
        type_ = f"{'const ' * (taken.intent == 'in')}rooflab::same<{spelling}>"
        return (f"{type_} *", f"&{value}") if taken.is_address else (f"{type_} &", value)

    def _holder(self, slot: Declared, taken: Parameter, type_: str) -> str:
        variable = self._variable(slot)
        self.code.definitions.append(f"static rooflab::{type_} {variable};")
        self.code.declares.append(f"{variable}.declare({slot.index}, {_text(taken)});")
        self.code.stages.append(f"{variable}.stage();")
        self.code.fills.append(f"{variable}.fill();")
        self.code.collects.append(f"{variable}.collect();")
        return variable

    def _function_pointer(self, name: str) -> str:
        signature, pointer = self._call.signature, self._pointer
        is_whole = len(signature.parameters) == self._call.takes_state + len(self._passed)
        if is_whole and signature.kind == "function":
            return f"static decltype(&{name}) volatile {pointer} = &{name};"
        if is_whole and signature.kind == "overload":
            return f"static rooflab::same<{signature.spelling}> *volatile {pointer} = &{name};"
        # Only a call can deduce a template's arguments and fill in defaults. The function that
        # makes it bears the user's name, since that one may be inlined into it.
        types = [f"decltype({_STATE}) &"] * self._call.takes_state + [t for t, _ in self._passed]
        own, names = plain_name(name), range(len(types))
        parameters = ", ".join(f"{types[i]} rooflab_{i}" for i in names)
        arguments = ", ".join(
            f"static_cast<{types[i]} &&>(rooflab_{i})"
            if "same<" in types[i] and types[i][-1] != "&"
            else f"rooflab_{i}"
            for i in names
        )
        called = f"::{name.removeprefix('::')}({arguments})"
        return (
            f"namespace adapted_{self._role} {{\n"
            f"static auto {own}({parameters}) -> decltype({called}) {{ return {called}; }}\n}}\n"
            f"static auto *volatile {pointer} = &adapted_{self._role}::{own};"
        )

    def _store(self, result: Declared | None, called: str) -> str:
        if result is None or not result.is_array:
            return super()._store(result, called)
        self.code.definitions.append("extern void **rooflab_any_data;")
        type_ = f"result<decltype({called.replace('rooflab_data', 'rooflab_any_data')})>"
        variable = self._holder(result, self._call.signature.result, type_)
        return f"new ({variable}.vacate()) decltype({variable})::type({called});"

    def _check_extents(self, slot: Declared, taken: Parameter) -> None:
        super()._check_extents(slot, _settled(slot, taken) if slot.is_array else taken)


def _settled(slot: Declared, taken: Parameter) -> Parameter:
    """A template that takes any type gets a pointer, or by reference a vector or a matrix."""
    if taken.form in ("eigen_base", "deduced") and taken.is_eigen:
        family = "Array" if "ArrayBase" in taken.spelling else "Matrix"
        order = "Eigen::ColMajor" if slot.is_column else "Eigen::RowMajor"
        sides = f"-1, -1, {order}" if slot.rank == 2 else "-1, 1"
        return replace(taken, form="owner", spelling=f"Eigen::{family}<{DEDUCED}, {sides}>")
    if taken.form == "deduced" and taken.is_copy:
        return replace(taken, form="pointer", spelling=f"{DEDUCED} *")
    if taken.form == "deduced":
        nested = f"{'std::vector<' * slot.rank}{DEDUCED}{'>' * slot.rank}"
        return replace(taken, form="owner", spelling=nested)
    return taken


class FortranAdapter(Adapter):
    """C calls a generated Fortran subroutine, which calls the user's procedure.

    It takes each scalar by value, and each array with a pointer to its size and shape.
    """

    def __init__(self, call: BoundCall, role: str = "call") -> None:
        self._dummies: list[str] = []
        self._declarations: list[str] = []
        self._allocatables: list[dict[str, object]] = []
        self._conversions: list[str] = []
        self._actuals: list[str] = []
        self._assigned = ""
        super().__init__(call, role)

    @property
    def _is_statements(self) -> bool:
        return self._call.signature.kind == "statements"

    @property
    def subroutine(self) -> str:
        return f"{self._role}_statements" if self._is_statements else "rooflab_procedure"

    def _dummy(self, slot: Declared, taken: Parameter) -> str:
        self._dummies.append(taken.name if self._is_statements else f"rooflab_a{slot.index}")
        return self._dummies[-1]

    def _scalar(self, slot: Declared, taken: Parameter) -> tuple[str, str]:
        dummy, type_ = self._dummy(slot, taken), ELEMENTS[taken.element].fortran
        self._declarations.append(f"{type_}, value, target :: {dummy}")
        if taken.spelling != type_:
            value = f"achar({dummy})" if taken.spelling == "character" else dummy
            self._declarations.append(f"{taken.spelling} :: {dummy}_as")
            self._conversions.append(f"{dummy}_as = {value}")
            dummy += "_as"
        self._actuals.append(dummy)
        return super()._scalar(slot, replace(taken, form="value"))

    def _array(self, slot: Declared, taken: Parameter) -> tuple[str, str]:
        dummy, sizes = self._dummy(slot, taken), f"rooflab_s{slot.index}"
        variable, rank = self._variable(slot), len(taken.extents)
        axes = range(rank, 0, -1) if rank == slot.rank else [0] * bool(rank)
        extents = [f"{sizes}({axis})" for axis in axes] + ["1"] * (rank - len(axes))
        shape = f"({', '.join(extents)})" * bool(rank)
        self._dummies.append(sizes)
        self._declarations += [
            f"integer(8), intent(in) :: {sizes}(0:*)",
            f"{taken.spelling}, target :: {dummy}{shape}",
        ]
        self._actuals.append(f"rooflab_{slot.index}" if taken.form == "allocatable" else dummy)
        self.code.definitions.append(f"static const long *{variable};")
        self.code.scalars.append(f"{variable} = rooflab_sizes({slot.index});")
        passed = "void *, const long *", f"rooflab_data[{slot.index}], {variable}"
        if taken.form == "allocatable":
            self._allocatables.append(
                {
                    "index": slot.index,
                    "type": taken.spelling,
                    "deferred": ", ".join(":" * rank),
                    "extents": ", ".join(extents).replace(sizes, "sizes"),
                }
            )
            for verb, lines in (("fill", self.code.fills), ("collect", self.code.collects)):
                self.code.definitions.append(f"void rooflab_{verb}_{slot.index}({passed[0]});")
                lines.append(f"rooflab_{verb}_{slot.index}({passed[1]});")
        return passed

    def _finish(self) -> None:
        if result := self._call.result:
            returned = replace(self._call.signature.result, name="result")
            if not result.is_array:
                returned = replace(returned, spelling=ELEMENTS[_signed(result)].fortran)
            self._passed.append(self._array(result, returned))
            self._assigned = f"{self._actuals.pop()} = "
            self._check_extents(result, returned)
            if returned.form == "pointer" and not self._call.signature.module:
                # The interface that we write for it must give the extents of its result.
                rank, sizes = len(returned.extents), f"rooflab_s{result.index}"
                axes = f"{rank}:1:-1" if rank == result.rank else "0"
                self._conversions.append(f"rooflab_extents(:{rank}) = {sizes}({axes})")
        types, values = (", ".join(each[i] for each in self._passed) for i in range(2))
        self.code.definitions.append(f"void {self.subroutine}({types or 'void'});")
        self.code.definitions.append(self._function_pointer(self.subroutine))
        self.code.statement = f"{self._pointer}({values});"

    def source(self, statements: dict[str, str], modules: Sequence[str]) -> str:
        """`statements` are by role. Without any, the subroutine calls the procedure."""
        signature, uses, interface = self._call.signature, [], []
        subroutines = {f"{role}_statements": text.splitlines() for role, text in statements.items()}
        if self._is_statements:
            uses = [f"use {module}" for module in modules]
        else:
            called = f"{signature.name}({', '.join(self._actuals)})"
            body = [f"{self._assigned or 'call '}{called}"]
            if signature.result.form != "void" and not self._assigned:
                body = [f"associate (rooflab_ignored => {called})", "end associate"]
            subroutines = {self.subroutine: [*self._conversions, *body]}
            if signature.module:
                uses = [f"use {signature.module}, only: {signature.name}"]
            else:
                interface = self._interface()
        return template("fortran.j2").render(
            uses=uses,
            interface=interface,
            dummies=self._dummies,
            declarations=self._declarations,
            allocatables=self._allocatables,
            subroutines=subroutines,
        )

    def _interface(self) -> list[str]:
        """The interface of a procedure outside a module, with its dummies as in the source."""
        signature, result = self._call.signature, self._call.signature.result
        word = "subroutine" if result.form == "void" else "function"
        names = ", ".join(each.name for each in signature.parameters)
        label = f' bind(C, name="{signature.spelling}")' * bool(signature.spelling)
        lines = [f"{word} {signature.name}({names}){label}", "import rooflab_extents"]
        for each in sorted(signature.parameters, key=lambda each: bool(each.extents)):
            text = f"integer, optional :: {each.name}" if each.form == "other" else each.text
            flat = ", ".join(["1"] * (len(each.extents) - 1) + ["*"])
            is_known = each.form != "pointer" or all(each.extents)
            lines.append(text if is_known else f"{text.partition('::')[0]}:: {each.name}({flat})")
        if word == "function":
            extent = "rooflab_extents({})" if result.form == "pointer" else ":"
            axes = ", ".join(extent.format(axis + 1) for axis in range(len(result.extents)))
            kind = result.spelling + ", allocatable" * (result.form == "allocatable")
            lines.append(f"{kind} :: {signature.name}" + f"({axes})" * bool(axes))
        return [*lines, f"end {word}"]


def fortran_statements(slots: Sequence[Declared]) -> BoundCall:
    """Statements see each argument just as it is declared."""
    pairs, result = [], None
    for slot in slots:
        if not (spelling := ELEMENTS[_signed(slot)].fortran):
            raise PointFailure(
                "build_failed",
                f"Fortran has no type for '{slot.name}', which is {slot.type}. Declare another "
                "type.",
            )
        form = "assumed_shape" if slot.is_array else "value"
        taken = Parameter(slot.name, slot.name, form, _signed(slot), ("",) * slot.rank, spelling)
        if slot.name == RETURN:
            result = slot
        else:
            pairs.append((slot, taken))
    signature = Signature("call", (), Parameter("", "", "value"), "", "", "statements")
    return BoundCall(signature, tuple(pairs), result, False)


def _signed(slot: Declared) -> str:
    """Fortran has no unsigned types, and takes those of C as its integers of the same width."""
    return slot.element.removeprefix("u")


def _text(taken: Parameter) -> str:
    """The parameter's declaration, as a C string literal."""
    return json.dumps(taken.text)
