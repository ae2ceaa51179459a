"""A kernel and its variants, from `kernel.yaml` or from an experiment."""

import re
from collections.abc import Collection
from pathlib import Path

from rooflab.core.errors import suggestion
from rooflab.core.names import CONTEXT_NAMES
from rooflab.spec.arguments import matrix_names, parse_argument
from rooflab.spec.command import Offered, parse_command, working_folder
from rooflab.spec.document import Node, read_document, source_text
from rooflab.spec.languages import LANGUAGES
from rooflab.spec.launch import parse_device, parse_launch
from rooflab.spec.objects import RETURN, Argument, Kernel, Setting, Tolerance, UserFunction, Variant
from rooflab.spec.project import parse_project
from rooflab.spec.python_files import parse_python, user_function
from rooflab.spec.schema import validate
from rooflab.spec.values import expression, optional_expression, settings, words

_FORTRAN = [suffix for suffix, language in LANGUAGES.items() if language == "fortran"]
SUFFIXES = (*LANGUAGES, *map(str.upper, _FORTRAN), ".cu", ".py")
_HOOKS = ("setup", "teardown", "synchronize", "fetch")
_FOR_COMPILED = ("forms", "extra_flags", "libraries", "project", "pkg_config")
_NOT_FOR_COMMANDS = ("function", "call", "launch", *_FOR_COMPILED, *_HOOKS)
_FOR_COMMANDS = ("build", "metrics", "directory", "stdin", "pin", "exit_status")
_FOR_PYTHON = ("python", "arrays", "synchronize", "fetch")
_IDENTIFIER = re.compile(r"[A-Za-z_]\w*")
_QUALIFIED = re.compile(r"(::)?[A-Za-z_](\w|::)*( ?<[^;{}#\n]*>(\w|::)*)?")


def load_kernel(path: Path) -> Kernel:
    node = read_document(path)
    validate(node, "kernel")
    return parse_kernel(path.parent.name, node, {"/".join(path.parts[-4:]): source_text(path)})


def parse_kernel(name: str, node: Node, yaml: dict[str, str]) -> Kernel:
    """`node` has been validated."""
    parameters = settings(node.get("parameters", {}), CONTEXT_NAMES)
    known = {*parameters, *CONTEXT_NAMES}
    inputs = None
    if "inputs" in node:
        inputs = user_function(node["inputs"].file(), "inputs", {*known, "rng"})
    if "arguments" not in node and not all("command" in v for _, v in node["variants"].items()):
        raise node.location.error("'arguments' is missing. Add it.")
    arguments = tuple(
        parse_argument(key, child, inputs is not None, parameters)
        for key, child in node.get("arguments", {}).items()
    )
    variants = {
        key: _variant(key, child, node, name, parameters, arguments)
        for key, child in node["variants"].items()
    }
    known |= _words_in(inputs) | matrix_names(arguments)
    _require_known_names(arguments, variants, known)
    reference, reference_variant = _reference(node, variants, known | {a.name for a in arguments})
    if "reference" in node and not (
        "returns" in node or any(a.intent in ("out", "inout") for a in arguments)
    ):
        raise node.get("arguments").location.error(
            "the kernel has a 'reference', but no output to check. Add 'intent: out' to an "
            "array, or add 'returns' to the kernel."
        )
    return Kernel(
        name=name,
        parameters=parameters,
        arguments=arguments,
        returns=node.get("returns").data,
        variants=variants,
        inputs=inputs,
        reference=reference,
        reference_variant=reference_variant,
        location=node.location,
        yaml=yaml,
    )


def _words_in(inputs: UserFunction | None) -> set[str]:
    """Every word in the source of `inputs`.

    The names of the scalars that it returns are among them.
    """
    texts = (source_text(Path(file)) for file in (inputs.files if inputs else ()))
    return {word for text in texts for word in _IDENTIFIER.findall(text)}


def _require_known_names(
    arguments: tuple[Argument, ...], variants: dict[str, Variant], known: set[str]
) -> None:
    for argument in arguments:
        if argument.value and argument.value.text == argument.name and argument.name not in known:
            raise argument.location.error(
                f"the scalar '{argument.name}' has no value. Add a parameter of that name, "
                "give it a 'value', or give it a 'shape' if it is an array."
            )
        for used in argument.expressions:
            used.require_names(known)
    for variant in variants.values():
        for work in filter(None, (variant.flops, variant.bytes, variant.ops)):
            work.require_names(known | variant.tunables.keys())


def _reference(
    node: Node, variants: dict[str, Variant], offered: set[str]
) -> tuple[UserFunction | None, str | None]:
    if "reference" not in node:
        return None, None
    if "variant" not in node["reference"]:
        return user_function(node["reference"].file(), "reference", offered), None
    named = node["reference"]["variant"]
    if named.text not in variants:
        raise named.location.error(
            f"there is no variant '{named.text}'. {suggestion(named.text, variants)}"
        )
    if (command := variants[named.text].command) and not command.gives_outputs:
        raise named.location.error(
            f"the command of '{named.text}' names no output file, so it cannot be the reference. "
            f'Add each array to the command, as "{{NAME}}".'
        )
    return None, named.text


def _variant(
    name: str,
    node: Node,
    kernel: Node,
    kernel_name: str,
    parameters: dict[str, Setting],
    arguments: tuple[Argument, ...],
) -> Variant:
    def owner(key: str) -> Node:
        return node if key in node else kernel

    function = owner("function").get("function", kernel_name).text
    tunables = settings(node.get("tunables", {}), {*parameters, *CONTEXT_NAMES})
    known = {*parameters, *tunables, *CONTEXT_NAMES, *matrix_names(arguments)}
    for clash in tunables.keys() & parameters.keys():
        raise node["tunables"][clash].location.error(f"'{clash}' is a parameter too. Rename one.")
    command, python, named = None, None, owner("function").get("function", kernel_name)
    if "command" in node:
        node.refuse(
            _NOT_FOR_COMMANDS + _FOR_PYTHON,
            "cannot be used in a variant with a 'command'. Remove it",
        )
        sources = tuple(str(item.file()) for item in node.get("source").as_list())
        command = parse_command(node, _offered(kernel, parameters, tunables, arguments))
    else:
        node.refuse(_FOR_COMMANDS, "applies only to a variant with a 'command'. Remove it")
        sources = _sources(node, function)
        is_python = not sources or sources[0].endswith(".py")
        _require_keys_of_its_language(node, is_python)
        if is_python:
            python, function = parse_python(node, named)
        else:
            _require_callable(node, named, sources, arguments)
    return Variant(
        name=name,
        function=function,
        sources=sources,
        tunables=tunables,
        extra_flags=tuple(
            word for n in node.get("extra_flags").as_list() for word in words(n.text, n.location)
        ),
        libraries=tuple(map(_library, node.get("libraries").as_list())),
        hooks={hook: node[hook].text for hook in _HOOKS if hook in node},
        env={key: value.text for key, value in node.get("env", {}).items()},
        flops=optional_expression(owner("flops"), "flops"),
        bytes=optional_expression(owner("bytes"), "bytes"),
        ops=optional_expression(owner("ops"), "ops"),
        peak=node.get("peak").data,
        accumulate=owner("accumulate").get("accumulate").data,
        tolerance=_tolerance(owner("tolerance").get("tolerance")),
        folder=working_folder(node),
        command=command,
        device=parse_device(node, () if command else sources),
        launch=parse_launch(node, kernel, sources, known),
        call=node["call"].text if "call" in node else None,
        forms={key: form.text for key, form in node.get("forms", {}).items()},
        python=python,
        project=parse_project(node["project"]) if "project" in node else None,
        packages=tuple(package.text for package in node.get("pkg_config").as_list()),
    )


def _require_callable(
    node: Node, function: Node, sources: tuple[str, ...], arguments: tuple[Argument, ...]
) -> None:
    if any(source.endswith(".cu") for source in sources):
        node.refuse(
            ("call", "forms", "project", "pkg_config"),
            "applies only to C, C++ and Fortran, not to CUDA. Remove it",
        )
    if "call" in node:
        arrays = [argument.name for argument in arguments if argument.value is None]
        for name, form in node.get("forms", {}).items():
            if name not in arrays:
                raise form.location.error(
                    f"the kernel has no array '{name}'. {suggestion(name, arrays)}"
                )
        return
    node.refuse(("forms",), "applies only to a variant with a 'call'. Remove it")
    for each in (function, *(node[hook] for hook in _HOOKS if hook in node)):
        if not _QUALIFIED.fullmatch(each.text):
            raise each.location.error(
                f"'{each.text}' is not a valid function name. Add 'function: NAME', or write "
                "statements with 'call:'."
            )


def _offered(
    kernel: Node,
    parameters: Collection[str],
    tunables: Collection[str],
    arguments: tuple[Argument, ...],
) -> Offered:
    arrays = [argument for argument in arguments if argument.value is None]
    outputs = [array.name for array in arrays if array.intent in ("out", "inout")]
    return Offered(
        tunables=tunables,
        values={*parameters, *CONTEXT_NAMES, *(a.name for a in arguments if a.value)}
        | matrix_names(arguments),
        inputs=[array.name for array in arrays if array.intent == "in"],
        outputs=outputs + [RETURN] * ("returns" in kernel),
    )


def _sources(variant: Node, function: str) -> tuple[str, ...]:
    """A variant's source files. A function of an installed Python module has none."""
    if "source" not in variant and function.count(":") == 1:
        return ()
    if "source" not in variant:
        raise variant.location.error(
            "'source' is missing. Add it, or a 'command', or name a Python function with its "
            "module, as in 'scipy.special:softmax'."
        )
    node = variant["source"]
    items = node.as_list()
    for item in items:
        suffix = Path(item.text).suffix
        if suffix not in SUFFIXES:
            raise item.location.error(
                f"'{item.text}' is not a known kind of source file. Its name must end in one of "
                f"{' '.join(filter(None, SUFFIXES))}."
            )
    if len({item.text.endswith(".py") for item in items}) > 1:
        raise node.location.error("Python and compiled sources cannot be mixed in one variant.")
    return tuple(str(item.file()) for item in items)


def _require_keys_of_its_language(node: Node, is_python: bool) -> None:
    for key in _FOR_COMPILED if is_python else _FOR_PYTHON:
        if key in node:
            kind = "compiled" if is_python else "Python"
            raise node[key].location.error(f"'{key}' applies only to {kind} variants. Remove it.")
    if "teardown" in node and "setup" not in node:
        raise node["teardown"].location.error("'teardown' needs a 'setup'. Add one.")


def _library(node: Node) -> str:
    """The linker gets `-lNAME`, and its own message would name a file such as lib-lm.so."""
    if re.search(r"^-|[\s,]|^[^:]*\.(so[.\d]*|a)$", node.text):
        raise node.location.error(
            f"'{node.text}' is not the plain name of a library. For -lm -lfftw3, write "
            "[m, fftw3]. Give paths and other options of the linker under 'extra_flags'."
        )
    return node.text


def _tolerance(node: Node) -> Tolerance | None:
    if node.data is None:
        return None
    rtol, atol = (float(expression(node.get(key, 0)).number({})) for key in ("rtol", "atol"))
    if min(rtol, atol) < 0:
        raise node.location.error("a tolerance cannot be negative.")
    return Tolerance(rtol, atol)
