"""The `arguments` of a kernel."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from rooflab.core.errors import suggestion
from rooflab.core.types import needs_init, widest
from rooflab.spec.document import Node
from rooflab.spec.expression import Expression
from rooflab.spec.objects import RETURN, Argument, Init, Slice
from rooflab.spec.values import expression

MATRIX_SIZES = ("rows", "columns", "nnz")
MATRICES = ("spd", "diagonally_dominant")
STRUCTURES = (*MATRICES, "sorted", "permutation")


def matrix_arguments(arguments: Iterable[Argument]) -> list[Argument]:
    return [argument for argument in arguments if argument.init and argument.init.is_matrix_file]


def matrix_names(arguments: Iterable[Argument]) -> set[str]:
    """The names that Matrix Market files add to expressions."""
    prefixes = {p for argument in matrix_arguments(arguments) for p in ("", f"{argument.name}_")}
    return {prefix + size for prefix in prefixes for size in MATRIX_SIZES}


def parse_argument(
    name: str, node: Node, has_inputs_file: bool, parameters: Collection[str]
) -> Argument:
    if name == RETURN:
        raise node.location.error(
            f"'{RETURN}' is reserved for the function's return value. Choose another name."
        )
    type_name = node.get("type", "real").data
    if "shape" not in node:
        keys = ("intent", "init", "region", "order")
        node.refuse(
            keys,
            "applies only to arrays. Add a 'shape', such as [1], to make this argument an array",
        )
        parts = [*map(expression, node.get("value").as_list())] or [Expression(name, node.location)]
        if len(parts) > 1 and not widest(type_name).part:
            node.refuse(
                ("value",),
                "can be a pair of numbers only for a complex type. Give one number",
            )
        imaginary = parts[1] if len(parts) > 1 else None
        return Argument(name, type_name, node.location, value=parts[0], imaginary=imaginary)

    node.refuse(
        ("value",), "applies only to scalars. To fill an array, use 'init: {constant: ...}'"
    )
    intent = node.get("intent", "in").data
    if intent in ("out", "scratch"):
        node.refuse(
            ("init",),
            f"has no effect on an array of intent '{intent}'. If the function reads the array "
            "too, use 'intent: inout'",
        )
    if intent in ("in", "scratch"):
        node.refuse(("region",), "applies only to arrays of intent 'out' or 'inout'. Remove it")
    is_drawn = intent in ("in", "inout") and not has_inputs_file
    if is_drawn and needs_init(type_name) and "init" not in node:
        raise node.location.error("an integer array needs an 'init', such as {uniform: [0, n]}.")
    shape = tuple(map(expression, node["shape"].as_list()))
    init = _init(node["init"], parameters) if "init" in node else None
    region = _region(node["region"], len(shape)) if "region" in node else ()
    is_column = node.get("order").data == "column"
    return Argument(
        name, type_name, node.location, intent, shape, None, init, region, None, is_column
    )


def _init(node: Node, parameters: Collection[str]) -> Init:
    if isinstance(node.data, str):
        usual = {"uniform": ("-1", "1"), "normal": ("0", "1"), "permutation": ("0",)}
        return Init(
            node.data, tuple(Expression(n, node.location) for n in usual.get(node.data, ()))
        )
    if "file" in node:
        node.refuse(node.children.keys() - {"file", "part", "base"}, "cannot be used with 'file'")
        return _file(node, parameters)
    node.refuse(
        ("part", "base"),
        "applies only to a Matrix Market 'file'. Add the file, or remove this key",
    )
    (kind, value), *others = node.items()
    node.refuse([key for key, _ in others], f"cannot be used with '{kind}'")
    return Init(kind, tuple(map(expression, value.as_list())))


def _file(node: Node, parameters: Collection[str]) -> Init:
    named, part = node["file"], node.get("part").data
    if named.text.endswith(".npy"):
        node.refuse(("part", "base"), "applies only to a Matrix Market file. Remove it")
        return Init("file", file=str(named.file()))
    if part in (None, "values"):
        node.refuse(
            ("base",),
            "applies only to the parts that hold indices: row_offsets, rows and columns",
        )
    parameter = next(iter(re.findall(r"\{(\w+)\}", named.text)), None)
    if parameter and parameter not in parameters:
        raise named.location.error(
            f"the file name uses {{{parameter}}}, but the kernel has no parameter '{parameter}'. "
            f"{suggestion(parameter, parameters)}"
        )
    path = Path(named.location.file).parent.absolute() / named.text if parameter else named.file()
    return Init("file", (), str(path), parameter, part, node.get("base", 0).data)


def _region(node: Node, rank: int) -> tuple[Slice, ...]:
    parts = node.as_list()
    if len(parts) != rank:
        raise node.location.error(
            f"the array has {rank} axes, but the region has {len(parts)}. Give one 'start:stop' "
            "for each axis."
        )
    return tuple(
        Slice(*(Expression(b, part.location) if b.strip() else None for b in part.text.split(":")))
        for part in parts
    )
