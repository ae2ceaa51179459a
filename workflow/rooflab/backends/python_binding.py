"""Which declared arguments a Python function gets, and which outputs its result stands for.

Like `python_shim.py`, this runs in the user's interpreter, and imports nothing of rooflab.
"""

from __future__ import annotations

import dis
import inspect
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

_Kind = inspect.Parameter
_OUTPUT_NAMES = ("out", "output", "result", "dst", "dest")
"""An optional parameter of such a name, in the place of a declared output, is meant for it."""


class Mismatch(Exception):
    """The function disagrees with the YAML file. The message is all that the user needs."""


class Binding(NamedTuple):
    """The names of declared arguments, by position and by keyword."""

    positional: list[str]
    keywords: dict[str, str]

    @property
    def names(self) -> list[str]:
        return [*self.positional, *self.keywords.values()]


def bind(function: Any, intents: dict[str, str], tunables: Collection[str], own: bool) -> Binding:
    """`intents` has the declared arguments in order. `own` says that the function is the user's.

    Parameters get the arguments of their names, and the others get the inputs in order. A function
    that has room for all of the arguments, and needs them, gets them in order.
    """
    names, found = list(intents), signature_of(function)
    inputs = [name for name in names if intents[name] in ("in", "inout")]
    if found is None:
        return Binding(inputs, {})
    parameters = [p for p in found.parameters.values() if p.name not in tunables]
    is_variadic = any(p.kind == _Kind.VAR_POSITIONAL for p in parameters)
    parameters = [p for p in parameters if p.kind not in (_Kind.VAR_POSITIONAL, _Kind.VAR_KEYWORD)]
    ordered = [p for p in parameters if p.kind != _Kind.KEYWORD_ONLY]
    required = [p.name for p in parameters if p.default is _Kind.empty]
    given = {p.name: p.name for p in parameters if p.name in intents}
    unnamed = [name for name in required if name not in given]

    fits_all = len(required) <= len(names) and (is_variadic or len(names) <= len(ordered))
    places = {p.name: intents[name] for p, name in zip(ordered, names)}
    has_output = any(places.get(name) == "out" for name in _OUTPUT_NAMES)
    is_open = own and (is_variadic or has_output or returns_nothing(function))
    needs_all = len(required) == len(names) or is_open
    if fits_all and needs_all and len(given) < len(names):
        return Binding(names, {})
    left = [name for name in names if name not in given]
    spare = [name for name in left if name in inputs]
    if is_variadic and not required:
        return Binding(spare, given)
    choices = (
        spare,
        [name for name in left if intents[name] not in ("out", "scratch")],
        [name for name in left if intents[name] != "scalar"],
        left,
    )
    chosen = next((each for each in choices if len(each) == len(unnamed)), None)
    # Inputs may fill optional parameters too, as Y in `distances(X, Y=None)`.
    optional = [p.name for p in ordered if p.name not in given and p.default is None]
    if len(unnamed) < len(spare) <= len(unnamed + optional) and (unnamed or not own):
        unnamed, chosen = unnamed + optional, spare
    if unnamed and chosen is None:
        raise Mismatch(
            f"The function takes {found}, but the YAML file declares ({', '.join(names)}). "
            f"Nothing fits '{unnamed[0]}'. Use the same names, or write the call with 'call:'."
        )
    given.update(zip(unnamed, chosen or ()))
    count = next((i for i, p in enumerate(found.parameters) if p not in given), len(given))
    positional = [given.pop(p.name) for p in ordered[:count]]
    return Binding(positional, given)


def signature_of(function: Any) -> inspect.Signature | None:
    """None for a built-in that does not tell its signature."""
    is_module = hasattr(function, "forward") and hasattr(function, "state_dict")  # PyTorch's.
    try:
        return inspect.signature(function.forward if is_module else function)
    except (ValueError, TypeError):
        return None


def returns_nothing(function: Any) -> bool:
    """Whether every `return` in its code gives None. False if its code is not Python."""
    if not (code := getattr(inspect.unwrap(function), "__code__", None)):
        return False
    steps = list(dis.get_instructions(code))
    returned = [
        step if step.opname == "RETURN_CONST" else before
        for before, step in zip(steps[:1] + steps, steps)
        if step.opname in ("RETURN_CONST", "RETURN_VALUE")
    ]
    return all(step.opname.endswith("_CONST") and step.argval is None for step in returned)


def by_output(result: Any, *choices: list[str]) -> dict[str, Any]:
    """The parts of a result, for the first list of outputs that it matches.

    A dict may hold more than the outputs, but must hold all of the first list.
    """
    if isinstance(result, Mapping):
        if missing := [name for name in choices[0] if name not in result]:
            raise Mismatch(
                f"The function returned a dict with the keys {list(result)}, and no "
                f"'{missing[0]}'. Name the outputs as in the YAML file."
            )
        return {name: result[name] for name in choices[-1] if name in result}
    for names in choices:
        is_split = isinstance(result, tuple) or (isinstance(result, list) and len(names) > 1)
        parts = list(result) if is_split else [result]
        if len(parts) == len(names) and result is not None:
            return dict(zip(names, parts))
    what = f"{len(result)} values" if isinstance(result, tuple) else f"a {type(result).__name__}"
    raise Mismatch(
        f"The function returned {'nothing' if result is None else what}, and the outputs that it "
        f"must return are ({', '.join(choices[0])}). Return them, or choose with 'call: f(x)[0]'."
    )
