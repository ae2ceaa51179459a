"""Single values of a document as expressions, settings and words of a command."""

import shlex
from collections.abc import Collection

from rooflab.core.errors import Location
from rooflab.core.names import require_free
from rooflab.spec.document import Node
from rooflab.spec.expression import Expression
from rooflab.spec.objects import Setting


def expression(node: Node) -> Expression:
    if isinstance(node.data, bool | int):
        return Expression(str(int(node.data)), node.location)
    return Expression(node.text, node.location)


def optional_expression(parent: Node, key: str) -> Expression | None:
    return expression(parent[key]) if key in parent else None


def expressions(node: Node) -> dict[str, Expression]:
    return {name: expression(child) for name, child in node.items()}


def settings(node: Node, known: Collection[str]) -> dict[str, Setting]:
    """Parameters or tunables. A default that is neither arithmetic nor a known name is text."""
    names = {*known, *node.children}
    found = {}
    for name, default in expressions(node).items():
        require_free(name, default.location)
        is_text = default.is_text(names - {name})
        if not is_text:
            default.require_names(names)
        found[name] = Setting(default, is_text)
    return found


def words(text: str, location: Location) -> tuple[str, ...]:
    """Split compiler options as a shell would. Nothing is expanded."""
    try:
        return tuple(shlex.split(text))
    except ValueError as error:
        raise location.error(
            f"these options cannot be split into words: {error}. Check their quotes and "
            "backslashes."
        ) from None
