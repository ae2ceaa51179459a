"""A function with its arguments, as `rooflab.bench` is given them.

It is pickled for the process that runs the reference, so it imports nothing heavy.
"""

import copy
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rooflab.backends.python_arrays import from_numpy, to_numpy
from rooflab.backends.python_binding import by_output


@dataclass(frozen=True)
class FunctionCall:
    function: Callable[..., Any]
    text: str
    """The call, in the names of `constants` and of the arrays."""
    constants: dict[str, Any]
    kind: str
    device: str

    def __call__(self, arrays: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """Call it on copies. Returns its result, and the arrays as it left them."""
        if self.kind == "jax":
            is_wide = any(array.dtype.itemsize >= 8 for array in arrays.values())
            with importlib.import_module("jax").enable_x64(is_wide):
                return self._call(arrays)
        return self._call(arrays)

    def _call(self, arrays: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        given = {n: from_numpy(np.array(a), self.kind, self.device) for n, a in arrays.items()}
        names = {**copy.deepcopy(self.constants), **given, "function": self.function}
        return eval(self.text, names), given


@dataclass(frozen=True)
class CallAsReference:
    """A `reference` gets int64 and fp64 arrays.

    `dtypes` has the types that the function expects.
    """

    call: FunctionCall
    dtypes: dict[str, Any]
    changed: list[str]
    returned: list[str]

    def __call__(self, **offered: Any) -> dict[str, Any]:
        result, left = self.call({n: offered[n].astype(t) for n, t in self.dtypes.items()})
        outputs = by_output(result, self.returned) if self.returned else {}
        outputs |= {name: left[name] for name in self.changed}
        return {name: _widened(to_numpy(value)) for name, value in outputs.items()}


def _widened(array: Any) -> Any:
    return array.astype(np.float64) if array.dtype.name == "bfloat16" else array
