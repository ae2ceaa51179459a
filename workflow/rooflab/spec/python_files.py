"""What can be learnt of a user's Python file without running it."""

import ast
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from rooflab.core.errors import Location, suggestion
from rooflab.spec.document import Node
from rooflab.spec.objects import PythonOptions, UserFunction


def parse_python(variant: Node, function: Node) -> tuple[PythonOptions, str]:
    """A Python variant's own keys, and the name of its function within its module."""
    module, _, name = function.text.rpartition(":")
    if module and "source" in variant:
        raise function.location.error(
            f"'{function.text}' names a module, so it needs no 'source'. Remove one of the two."
        )
    parts = [*module.split("."), *name.split(".")] if module else name.split(".")
    if not all(map(str.isidentifier, parts)) and (module or "call" not in variant):
        raise function.location.error(
            f"'{function.text}' is not a valid function name. Add 'function: NAME'."
        )
    if "call" in variant:
        call = variant["call"]
        if "setup" in variant:
            raise call.location.error(
                "a Python variant cannot have both 'call' and 'setup'. Remove one."
            )
        try:
            ast.parse(f"(\n{call.text}\n)", mode="eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise call.location.error(
                "'call' must be one Python expression, such as 'softmax(x, axis=1)', whose value "
                "is the output. If it stands inside { } in the YAML, put it in quotes."
            ) from None
    interpreter, arrays = (variant.get(key, "").text for key in ("python", "arrays"))
    return PythonOptions(module, interpreter, arrays), name


def user_function(path: Path, name: str, offered: Collection[str]) -> UserFunction:
    """Find `def name(...)`, and make sure that it asks only for what is `offered`."""
    try:
        tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError) as error:
        line = getattr(error, "lineno", 0) or 0
        raise Location(str(path), line).error(
            f"this is not valid Python: {error.args[0]}."
        ) from None
    definitions = [n for n in tree.body if isinstance(n, ast.FunctionDef) and n.name == name]
    if not definitions:
        raise Location(str(path)).error(f"there is no 'def {name}(...)' at the top level. Add it.")
    signature = definitions[-1].args
    asks_for = [argument.arg for argument in (*signature.args, *signature.kwonlyargs)]
    required = signature.args[: len(signature.args) - len(signature.defaults)]
    for argument in required:
        if argument.arg not in offered:
            raise Location(str(path), argument.lineno).error(
                f"{name}() asks for '{argument.arg}', which the kernel does not have. "
                + suggestion(argument.arg, offered)
            )
    files = tuple(map(str, imports_of(path)[0]))
    return UserFunction(name, str(path), tuple(asks_for), signature.kwarg is not None, files)


def imports_of(path: Path) -> tuple[list[Path], set[str]]:
    """The file with every module beside it that it imports, and the outside packages they use."""
    files, packages = [path], set()
    for file in files:
        for folder, module in _imported_modules(file, path.parent):
            parts = module.split(".")
            stems = [folder.joinpath(*parts[: end + 1]) for end in range(len(parts))]
            candidates = [p for s in stems for p in (Path(f"{s}.py"), s / "__init__.py")]
            found = [candidate for candidate in candidates if candidate.is_file()]
            files += [candidate for candidate in found if candidate not in files]
            if not found and parts[0] not in sys.stdlib_module_names:
                packages.add(parts[0])
    return files, packages


def _imported_modules(file: Path, top: Path) -> Iterator[tuple[Path, str]]:
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):
        return  # Running the file reports this, with Python's own words.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((top, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            folder = file.parents[min(node.level, len(file.parents)) - 1] if node.level else top
            prefix = f"{node.module}." if node.module else ""
            yield from ((folder, prefix + alias.name) for alias in node.names)
