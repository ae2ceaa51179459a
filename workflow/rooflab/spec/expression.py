"""Arithmetic over named values. Expressions cannot run code, and cannot run for long."""

import ast
import copy
import itertools
import math
import operator
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import Any

from simpleeval import InvalidExpression, SimpleEval

from rooflab.core.errors import Location, RooflabError, shorten, suggestion
from rooflab.core.point import Scope

MAX_LENGTH = 500
MAX_DEPTH = 50
MAX_MAGNITUDE = 1e300
_POWER = "_guarded_power"
_NUMBERS = frozenset((int, float, bool))
_AS_RANGE = "In a sweep, write a range as {from: 1, to: 8}, with an optional 'step' or 'times'."
_AS_LIST = (
    "Write a number without commas or spaces, as in 1000 or 0.5. "
    "Write several values as a list, as in [100, 200]."
)
_COMMON_MISTAKES = {
    r"(?<![=!<>])=(?!=)": "To compare two values, write ==, <= or >=.",
    r"&&|\|\||!(?!=)|\b(AND|OR|NOT)\b": "Join conditions with 'and', 'or' and 'not'.",
    r"\d ?(\.\.|:|to) ?\d|^\.\.\.$|\brange\(": _AS_RANGE,
    r"^[\d.]+ ?[kKMG]i?B?$": "A number takes no suffix. Write 4000, 4e3 or 4 * 1024.",
    r"^[\d.]+([,; ]+[\d.]+)+$": _AS_LIST,
    r"\b\d+ ?(?![eE][-+]?\d|if|else|and|or|in)[A-Za-z(]|[×·²³]| x ": "Write * for a product "
    "and ** for a power, as in 2 * n**3.",
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "min": min,
    "max": max,
    "abs": abs,
    "int": int,
    "round": lambda x: round(x),
    "floor": math.floor,
    "ceil": math.ceil,
    "sqrt": math.sqrt,
    "cbrt": lambda x: _exact_if_whole(math.cbrt(x)),
    "log": math.log,
    "log2": math.log2,
    "log10": math.log10,
}


def _exact_if_whole(root: float) -> float:
    """`int(cbrt(3375))` must be 15, whichever way the maths library rounds."""
    return round(root) if math.isclose(root, round(root), rel_tol=1e-15) else root


def _arithmetic(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def apply(left: Any, right: Any) -> Any:
        for operand in (left, right):
            if not isinstance(operand, int | float):
                raise TypeError(f"{shorten(repr(operand))} is not a number")
        result = operation(left, right)
        if isinstance(result, complex):
            raise ValueError("a negative number has no real root")
        if not abs(result) <= MAX_MAGNITUDE:
            raise OverflowError
        return result

    return apply


def _power(base: float, exponent: float) -> Any:
    if abs(base) > 1 and exponent * math.log10(abs(base)) > math.log10(MAX_MAGNITUDE):
        raise OverflowError
    return base**exponent


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: _arithmetic(operator.add),
    ast.Sub: _arithmetic(operator.sub),
    ast.Mult: _arithmetic(operator.mul),
    ast.Div: _arithmetic(operator.truediv),
    ast.FloorDiv: _arithmetic(operator.floordiv),
    ast.Mod: _arithmetic(operator.mod),
    ast.Pow: _arithmetic(_power),
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}
_SYNTAX = (
    *_OPERATORS,
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.And, ast.Or, ast.Compare, ast.IfExp),
    *(ast.Call, ast.Name, ast.Load, ast.Constant, ast.List, ast.Tuple),
)


@dataclass(frozen=True)
class Expression:
    text: str
    location: Location = field(repr=False, compare=False)

    @property
    def names(self) -> frozenset[str]:
        return _names(self._tree())

    def is_text(self, known: Collection[str]) -> bool:
        """Whether this is plain text: it has no number and no known name, or it does not parse."""
        words = re.findall(r"\w+", self.text)
        if not any(word in known or word[0].isdigit() for word in words):
            return True
        try:
            _parse(self.text)
        except (SyntaxError, ValueError) as error:
            return isinstance(error, SyntaxError)
        return False

    def require_names(self, known: Collection[str]) -> None:
        for name in sorted(self.names):
            if name not in known:
                hint = suggestion(name, known)
                if re.search(rf"([=!]=|\bin\s*[\[(][^\])]*?)\s*\b{name}\b", self.text):
                    hint += f" If it is a text value, put it in quotes: '{name}'."
                raise self._error(f"unknown name '{name}'. {hint}")

    def require_words(self, choices: Mapping[str, Collection[str]]) -> None:
        """Refuses a comparison of one of these names with a word that it can never have."""
        for name, word in _compared_words(self._tree()):
            if name in choices and word not in choices[name]:
                hint = suggestion(word, choices[name])
                raise self._error(f"there is no {name} '{shorten(word)}'. {hint}")

    def number(self, scope: Scope) -> int | float:
        """The value; a whole one, such as `1e6`, as an int."""
        value = self._evaluate(self._tree(), scope)
        if not isinstance(value, int | float):
            hint = _AS_LIST if isinstance(value, list) else _hint(str(value))
            raise self._error(f"expected a number, found {shorten(repr(value))}. {hint}".strip())
        if not abs(value) <= MAX_MAGNITUDE:
            raise self._error(f"the value is larger than the limit of {MAX_MAGNITUDE:g}.")
        is_exact = abs(value) < 2**63 or (isinstance(value, int) and -(2**63) <= value <= 2**64)
        return int(value) if value == int(value) and is_exact else float(value)

    def whole(self, scope: Scope, least: int | None = None) -> int:
        value = self.number(scope)
        if not isinstance(value, int):
            raise self._error(
                f"{value:g} is not a whole number that fits in 64 bits. To round it, use // or "
                "int()."
            )
        if least is not None and value < least:
            raise self._error(f"the value is {value}, but it must be at least {least}.")
        return value

    def holds(self, scope: Scope) -> bool:
        """Test a condition. A clause over a name that `scope` lacks excludes nothing."""
        return self._truth(self._tree(), scope) is not False

    @property
    def clauses(self) -> list["Expression"]:
        """The conditions that this one joins with `and`."""
        tree = self._tree()
        if not (isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And)):
            return [self]
        texts = (ast.get_source_segment(_one_line(self.text), part) for part in tree.values)
        return [each for text in texts for each in replace(self, text=str(text)).clauses]

    def as_test(self) -> Callable[[Scope], bool]:
        """The same as `holds`, but fast enough on numbers for thousands of tests a step."""
        tree, names = self._tree(), self.names
        if any(map(_is_sequence, ast.walk(tree))) or names & {_POWER, *FUNCTIONS}:
            return self.holds
        # The tree is only arithmetic, so the compiled code can reach nothing but these functions.
        guarded = ast.Expression(_GuardedPowers().visit(copy.deepcopy(tree)))
        code = compile(ast.fix_missing_locations(guarded), "<condition>", "eval")
        functions = {"__builtins__": {}, _POWER: _OPERATORS[ast.Pow], **FUNCTIONS}

        def test(scope: Scope) -> bool:
            if _NUMBERS.issuperset(map(type, map(scope.get, names))):
                try:
                    return bool(eval(code, functions, scope))
                except (ArithmeticError, TypeError, ValueError):
                    pass  # `holds` raises it again, with a message for the user.
            return self.holds(scope)

        return test

    def _truth(self, tree: ast.expr, scope: Scope) -> bool | None:
        if isinstance(tree, ast.BoolOp):
            deciding, unknown = isinstance(tree.op, ast.Or), False
            for clause in tree.values:
                if (truth := self._truth(clause, scope)) is deciding:
                    return deciding
                unknown |= truth is None
            return None if unknown else not deciding
        if isinstance(tree, ast.UnaryOp) and isinstance(tree.op, ast.Not):
            truth = self._truth(tree.operand, scope)
            return None if truth is None else not truth
        return bool(self._evaluate(tree, scope)) if _names(tree) <= scope.keys() else None

    def _evaluate(self, tree: ast.expr, scope: Scope) -> Any:
        if isinstance(tree, ast.Constant):
            return tree.value
        self_names = _names(tree)
        if not self_names <= scope.keys():
            self.require_names(scope)
        evaluator = _evaluator()
        evaluator.names = scope
        try:
            return evaluator.eval(self.text, previously_parsed=tree)
        except OverflowError:
            problem = f"a value is larger than the limit of {MAX_MAGNITUDE:g}"
        except (ArithmeticError, TypeError, ValueError, InvalidExpression) as error:
            problem = str(error)
        values = ", ".join(f"{name} = {scope[name]!r}" for name in sorted(self_names))
        raise self._error(f"{problem}{f', with {values}' if values else ''}.")

    def _tree(self) -> ast.expr:
        try:
            return _parse(self.text)
        except SyntaxError:
            hint = _hint(self.text) or "Write one such as 2 * n**3."
            raise self._error(f"this is not an expression. {hint}") from None
        except ValueError as error:
            hint = _AS_RANGE * (_hint(self.text) == _AS_RANGE)
            raise self._error(f"{error} {hint}".strip()) from None

    def _error(self, message: str) -> RooflabError:
        return self.location.error(f"in '{shorten(self.text)}': {message}")


def _hint(text: str) -> str:
    """The remedy for text that is written as in another language, or as in a table."""
    text = text.strip()[:MAX_LENGTH]
    return next((hint for form, hint in _COMMON_MISTAKES.items() if re.search(form, text)), "")


@cache
def _evaluator() -> Any:
    evaluator = SimpleEval(operators=_OPERATORS, functions=FUNCTIONS)
    for kind in (ast.List, ast.Tuple):
        evaluator.nodes[kind] = lambda tree: [evaluator.eval("", item) for item in tree.elts]
    return evaluator


def _compared_words(tree: ast.expr) -> Iterator[tuple[str, str]]:
    """Each name with a quoted word that it is tested to equal. `in` a text tests for a part."""
    for test in (node for node in ast.walk(tree) if isinstance(node, ast.Compare)):
        sides = itertools.pairwise((test.left, *test.comparators))
        for sign, (left, right) in zip(test.ops, sides, strict=True):
            pairs = [(left, right), (right, left)] if isinstance(sign, ast.Eq | ast.NotEq) else []
            if isinstance(sign, ast.In | ast.NotIn) and isinstance(right, ast.List | ast.Tuple):
                pairs = [(left, item) for item in right.elts]
            for name, word in pairs:
                match name, word:
                    case ast.Name(id=key), ast.Constant(value=str(text)):
                        yield key, text


def _is_sequence(node: ast.AST) -> bool:
    """Whether this is a text or a list, which Python's `*` could repeat to any size."""
    is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
    return is_text or isinstance(node, ast.List | ast.Tuple)


class _GuardedPowers(ast.NodeTransformer):
    """Python's own `**` could run for hours."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.op, ast.Pow):
            return node
        return ast.Call(ast.Name(_POWER, ast.Load()), [node.left, node.right], [])


def _one_line(text: str) -> str:
    return " ".join(text.splitlines()).strip()


@lru_cache(maxsize=4096)
def _parse(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"the expression is longer than the limit of {MAX_LENGTH} characters.")
    tree = ast.parse(_one_line(text), mode="eval").body
    _require_arithmetic(tree, 0)
    return tree


def _require_arithmetic(tree: ast.AST, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"the expression is nested deeper than the limit of {MAX_DEPTH} levels.")
    if isinstance(tree, ast.BitXor):
        raise ValueError("'^' is not a power. Write '**'.")
    if not isinstance(tree, _SYNTAX) or (
        isinstance(tree, ast.Constant) and not isinstance(tree.value, int | float | str)
    ):
        raise ValueError(
            "an expression may contain only numbers, names, + - * / // % **, comparisons, "
            "if-else and functions such as min()."
        )
    if isinstance(tree, ast.Call) and (name := ast.unparse(tree.func)) not in FUNCTIONS:
        raise ValueError(f"unknown function '{name}'. {suggestion(name, FUNCTIONS)}")
    for child in ast.iter_child_nodes(tree):
        _require_arithmetic(child, depth + 1)


@lru_cache(maxsize=4096)
def _names(tree: ast.expr) -> frozenset[str]:
    called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    return frozenset(n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and n not in called)
