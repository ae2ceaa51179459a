"""Validation against `workflow/schemas`, with jsonschema's findings put into users' terms."""

import itertools
from collections.abc import Collection
from functools import cache
from typing import Any

import yaml
from jsonschema import Draft202012Validator, ValidationError
from referencing import Registry, Resource

from rooflab.core.errors import RooflabError, shorten, suggestion
from rooflab.core.names import AXES, REVISION
from rooflab.core.workspace import SHIPPED
from rooflab.spec.document import Node

SCHEMAS = SHIPPED / "workflow" / "schemas"

_DEFAULTS = (["parameters"], ["tunables"])
_TYPE_WORDS = {
    "object": "a mapping (key: value)",
    "array": "a list",
    "string": "text",
    "number": "a number",
    "integer": "a whole number",
    "boolean": "true or false",
}


def validate(node: Node, kind: str) -> None:
    """Raise the first fault of a config, hardware, kernel or experiment."""
    _reject_split_expressions(node)
    errors = list(_validator(kind).iter_errors(node.data))
    if errors:
        # A misspelt key also shows as a missing one; the spelling is the cause.
        first = min(errors, key=lambda error: error.validator != "additionalProperties")
        raise _explain(first, node)


@cache
def _validator(kind: str) -> Draft202012Validator:
    return Draft202012Validator({"$ref": f"{kind}.schema.yaml"}, registry=_registry())


@cache
def _registry() -> Registry[Any]:
    return Registry().with_resources(
        (path.name, Resource.from_contents(yaml.safe_load(path.read_bytes())))
        for path in SCHEMAS.glob("*.schema.yaml")
    )


def _reject_split_expressions(node: Node) -> None:
    """Inside `[...]` or `{...}`, YAML cuts an unquoted `min(n, m)` at its comma."""
    children = list(node.children.items())
    for index, (_, child) in enumerate(children):
        if child.text.count("(") > child.text.count(")") and any(
            (text := later.text or str(key)).count(")") > text.count("(")
            for key, later in children[index + 1 : index + 10]
        ):
            raise child.location.error(
                f"YAML cut the expression after '{shorten(child.text)}' at its comma, and reads "
                f'{len(children)} items here. Put the expression in quotes, as in ["min(n, m)", '
                "k]."
            )
        _reject_split_expressions(child)


def _explain(error: ValidationError, root: Node) -> RooflabError:
    node = root
    for key in error.absolute_path:
        node = node[key]
    schema: Any = error.schema
    expected: Any = error.validator_value
    found = shorten(repr(error.instance)) if error.instance is not None else "nothing"
    match str(error.validator):
        case "additionalProperties":
            return _unknown_key(node, schema)
        case "required":
            missing = next(key for key in expected if key not in node)
            return node.location.error(f"'{missing}' is missing. Add it.")
        case "type":
            kinds = [expected] if isinstance(expected, str) else expected
            words = " or ".join(_TYPE_WORDS[kind] for kind in kinds if kind != "null")
            message = f"expected {schema.get('title', words)}, found {found}."
            if isinstance(node.data, list) and list(error.absolute_path)[-2:-1] in _DEFAULTS:
                message += " Give one default here, and list the values under 'sweep'."
            elif "boolean" in kinds and node.text.lower() in ("true", "false"):
                message += " Remove the quotes."
            return node.location.error(message)
        case "enum" if "title" not in schema:
            hint = suggestion(str(error.instance), map(str, expected))
            written = f"'{shorten(node.text)}'" if node.text else found
            return node.location.error(f"{written} is not valid here. {hint}")
        case "enum" if (hint := suggestion(node.text, map(str, expected))).endswith("?"):
            return node.location.error(f"{found} is not valid here. {hint}")
        case "minItems" | "minProperties" | "minLength" if expected == 1:
            return node.location.error(
                "the value is empty. Give at least one item, or remove the key."
            )
        case _ if "title" in schema:
            return node.location.error(f"expected {schema['title']}, found {found}.")
    return node.location.error(f"{shorten(error.message, 200)}.")


def _unknown_key(node: Node, schema: dict[str, Any]) -> RooflabError:
    valid = schema["properties"]
    key = next(key for key in node.children if key not in valid)
    outer, _, inner = key.partition(".")
    hint = suggestion(key, valid)
    if ":" in key:
        hint = "Put a space after the colon."
    elif inner and outer in valid:
        hint = f"Write it as '{outer}: {{{inner}: ...}}'."
    elif homes := [f"'{name}'" for name in valid if key in _keys_under(name, valid[name])]:
        hint = f"It belongs under {' or '.join(homes)}."
    elif (above := _key_above(node, key)) and node[above].data is None:
        hint += f" If it belongs under '{above}', indent it."
    return node[key].location.error(f"unknown key '{key}'. {hint}")


def _key_above(node: Node, key: str) -> str | None:
    return {below: above for above, below in itertools.pairwise(node.children)}.get(key)


def _keys_under(name: str, schema: Any) -> Collection[str]:
    """The keys of a section that users tend to write one level too high."""
    if name == "sweep":
        return (*AXES, REVISION)
    if name == "kernel":
        schema = _registry().contents("kernel.schema.yaml")
    if name == "measure":
        schema = _registry().resolver().lookup(schema["$ref"]).contents
    return tuple(schema.get("properties", ())) if isinstance(schema, dict) else ()
