"""Warp divergence at a bounds test, by trying the test in every thread."""

import ast
import math
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from rooflab.core.point import Scope
from rooflab.spec.expression import Expression
from rooflab.spec.launch import INDICES, Geometry
from rooflab.store.gpu import Divergence

MAX_THREADS = 2**28
_WARP = 32
_CHUNK = 2**18
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.USub: np.negative,
    ast.Not: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}


def divergence(test: Expression, geometry: Geometry, scope: Scope) -> Divergence | None:
    """Blocks that differ only along axes that the test does not name are tried once.

    None if that leaves over `MAX_THREADS` to try.
    """
    named = [n if i in test.names else 1 for i, n in zip(INDICES, geometry.grid, strict=False)]
    blocks, step = math.prod(named), _CHUNK // geometry.threads
    if blocks * geometry.threads > MAX_THREADS:
        return None
    mixed = sum(
        _mixed(test, geometry, scope, named, range(first, min(first + step, blocks)))
        for first in range(0, blocks, step)
    )
    launched = math.prod(geometry.grid)
    return Divergence(launched * math.ceil(geometry.threads / _WARP), mixed * (launched // blocks))


def try_out(test: Expression, geometry: Geometry, scope: Scope) -> None:
    """Raises if the test cannot be evaluated."""
    _mixed(test, geometry, scope, [1, 1, 1], range(1))


def _mixed(
    test: Expression, geometry: Geometry, scope: Scope, grid: list[int], blocks: range
) -> int:
    warps = math.ceil(geometry.threads / _WARP)
    # The lanes that a last, partial warp lacks repeat its last thread.
    threads = np.minimum(np.arange(warps * _WARP), geometry.threads - 1)
    of_block = np.unravel_index(np.arange(blocks.start, blocks.stop), grid, order="F")
    of_thread = np.unravel_index(threads, geometry.block, order="F")
    indices = dict(zip(INDICES, (*(i[:, None] for i in of_block), *of_thread), strict=True))
    tree = ast.parse(" ".join(test.text.split()), mode="eval").body
    try:
        with np.errstate(divide="raise", invalid="raise"):
            passes = _value(tree, test, {**scope, **geometry.extents}, indices) != 0
    except (ArithmeticError, TypeError) as error:
        raise test.location.error(f"this condition cannot be evaluated: {error}.") from None
    by_warp = np.broadcast_to(passes, (len(blocks), threads.size)).reshape(-1, _WARP)
    return int((by_warp.any(axis=1) != by_warp.all(axis=1)).sum())


def _value(tree: ast.expr, test: Expression, scope: Scope, indices: Mapping[str, Any]) -> Any:
    def of(part: ast.expr) -> Any:
        return _value(part, test, scope, indices)

    part = Expression(ast.unparse(tree), test.location)
    if not part.names & indices.keys():
        return part.number(scope)
    match tree:
        case ast.Name(id=name):
            return indices[name]
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return _OPERATORS[type(operator)](of(left), of(right), dtype=np.int64)
        case ast.UnaryOp(operator, operand) if type(operator) in _OPERATORS:
            return _OPERATORS[type(operator)](of(operand))
        case ast.BoolOp(operator, clauses):
            return reduce(_OPERATORS[type(operator)], map(of, clauses))
        case ast.Compare(first, tests, rest) if all(type(t) in _OPERATORS for t in tests):
            sides = [of(first), *map(of, rest)]
            pairs = zip(tests, sides, sides[1:], strict=False)
            return reduce(np.logical_and, (_OPERATORS[type(t)](a, b) for t, a, b in pairs))
    raise test.location.error(
        f"in '{part.text}': thread and block indices can be used only with + - * // %, "
        "comparisons, 'and', 'or' and 'not'."
    )
