"""The generated C or C++ that joins a kernel to the harness, if it takes plain pointers.

The compiler itself compares such a signature with the YAML file, so nothing has to be parsed.
"""

import re
from functools import cache
from pathlib import Path

import jinja2

from rooflab.backends.base import Recipe
from rooflab.backends.binding import Declared, declaration, declarations
from rooflab.backends.runtime import SOURCES
from rooflab.core.types import TYPES
from rooflab.spec.objects import RETURN
from rooflab.toolchain.signature import ELEMENTS

C_TYPES = {name: ELEMENTS[element.numpy_name].c for name, element in TYPES.items()}
CUDA_SOURCES = SOURCES.with_name("cuda")
_SAME_IN_MEMORY = {"int8": "char", "int64": "long long", "uint64": "unsigned long long"}
_OWN_LINES = re.compile(r"the kernel's arguments|the call of the kernel|shim\.c")


class Shim:
    c_types = C_TYPES
    _sources = SOURCES

    def __init__(self, recipe: Recipe) -> None:
        self._variant = recipe.variant
        self.slots = declarations(recipe.kernel, recipe.precision)
        self.types = {slot.type for slot in self.slots}
        self.functions = {"function": self._variant.function, **self._variant.hooks}
        """What the shim calls, by role."""
        if self._variant.call:
            self.functions = {role: f"{role}_statements" for role in self._variant.hooks}
            self.functions["function"] = "call_statements"

    def source(self, main: str = "main") -> str:
        returned = [slot for slot in self.slots if slot.name == RETURN]
        return template("shim.j2", self._sources).render(
            is_global=self._variant.launch is not None,
            arguments=[self._argument(slot) for slot in self.slots if slot.name != RETURN],
            returns=self.c_types[returned[0].type] if returned else None,
            main=main,
            **self.functions,
        )

    def _argument(self, slot: Declared) -> dict[str, object]:
        return {
            "is_array": slot.is_array,
            "c_type": self.c_types[slot.type],
            "alias": _SAME_IN_MEMORY.get(slot.element, self.c_types[slot.type]),
            "signature_type": f"rooflab_{slot.type}{'_array' * slot.is_array}",
        }

    def statements(self, is_cpp: bool) -> str:
        """The functions that hold the variant's `call`, `setup` and `teardown`."""
        variant, types, returns = self._variant, {}, None
        for slot in self.slots:
            number = ELEMENTS[slot.element].cpp if is_cpp else slot.c_type
            if slot.name == RETURN:
                returns = number
            elif form := variant.forms.get(slot.name):
                types[slot.name] = f"__typeof__({form})"
            else:
                types[slot.name] = number + " *" * slot.is_array
        parameters = []
        for name, type_ in types.items():
            is_object = is_cpp and name in variant.forms and "*" not in type_
            parameters.append(f"{type_} {'&' * is_object}{name}")
        call, setup, teardown = variant.call, *map(variant.hooks.get, ("setup", "teardown"))
        assert call is not None
        if returns and not re.search(r"\breturn\b", call):
            *first, last = call.rstrip("; \n").split(";")
            call = ";".join([*first, f"return {last}"])
        if setup and setup.isidentifier():
            setup = f"{setup}({', '.join(types)})"
        return template("statements.j2").render(
            is_cpp=is_cpp,
            needs_complex=is_cpp and any("complex" in slot.element for slot in self.slots),
            types=types,
            parameters=parameters,
            returns=returns,
            call=call,
            setup=setup and setup.rstrip("; \n"),
            teardown=f"{teardown}(state)" if teardown and teardown.isidentifier() else teardown,
        )

    def explain(self, said: str, fault: str = "The signatures differ.") -> str:
        """Adds the declared signature to a compiler error in the shim, which means a mismatch."""
        if not _OWN_LINES.search(said):
            return said
        if re.search("undeclared|not declared|is undefined", said):
            fault = "The source has no such function."
        declared = declaration(self.slots, self._variant.function, "setup" in self._variant.hooks)
        return f"{fault} The YAML file declares {declared}. The compiler says:\n{said}"


class CudaShim(Shim):
    c_types = C_TYPES | {"fp16": "__half", "bf16": "__nv_bfloat16", "bool": "bool"}
    c_types |= {"complex64": "float2", "complex128": "double2"}  # As in cuComplex.h.
    _sources = CUDA_SOURCES

    def explain(self, said: str, fault: str = "The signatures differ.") -> str:
        if "must be configured" in said:
            return (
                f"{self._variant.function} is __global__, so the variant needs a launch. Add "
                f"'launch: {{grid: ..., block: ...}}'."
            )
        if "cannot be configured" in said:
            return (
                f"{self._variant.function} is not __global__. Declare it __global__, or remove "
                "'launch'."
            )
        return super().explain(said, fault)


@cache
def template(name: str, folder: Path = SOURCES) -> jinja2.Template:
    loader = jinja2.FileSystemLoader([folder, SOURCES])
    environment = jinja2.Environment(loader=loader, trim_blocks=True, keep_trailing_newline=True)
    return environment.get_template(name)
