"""Python functions as people write them. Each has a wrong twin."""

import importlib.util
import subprocess
import sys
import sysconfig

import numpy as np
import pytest

from rooflab.backends.python_arrays import kind_taken
from rooflab.backends.python_binding import bind, signature_of
from rooflab.core.errors import RooflabError
from tests.support import twice


def needs_package(name):
    return pytest.mark.skipif(not importlib.util.find_spec(name), reason=f"needs {name}")


def checked(lab, source, variants, **keys):
    """The check of each variant. A variant is a function's name in `source`, or its YAML."""
    lab.source("a.py", source)
    declared = {
        f"v{number}": {"source": "a.py"} | ({"function": v} if isinstance(v, str) else v)
        for number, v in enumerate(variants)
    }
    twice(lab, declared, **keys)
    return lab.check()


def statuses(checks):
    return [check.status for check in checks]


def test_a_function_takes_what_it_names_and_returns_its_output(lab):
    source = """
def by_name(x): return 2 * x
def by_position(values): return 2 * values
def optional(x, factor=2): return factor * x
def keywords(*, n, x): return {"y": list(x[:n] * 2), "more": 0}
def in_place(y, x): y[:] = 2 * x
def in_order(a, b, c=None): c[:] = 2 * b
def wrong(x): return 2 * x[::-1]
"""
    right = ["by_name", "by_position", "optional", "keywords", "in_place", "in_order"]
    checks = checked(lab, source, [*right, {"call": "optional(x, factor=1) + x"}, "wrong"])
    assert statuses(checks) == ["ok"] * 7 + ["wrong"], checks


@pytest.mark.parametrize(
    ("function", "own", "positional", "keywords"),
    [
        (lambda X, Y=None, *, squared=False: X, False, ["a", "b"], {}),
        (lambda X, axis=0, n=None, Y=None: X, False, ["a"], {"n": "n", "Y": "b"}),
        (lambda a, work=None: a, True, ["a"], {}),
        (lambda p, q, r: None, True, ["n", "a", "b"], {}),
        (lambda n, p, q, result=None: result, True, ["n", "a", "b", "out"], {}),
        (lambda *arrays: arrays, False, ["a", "b"], {}),
        (lambda *everything: everything, True, ["n", "a", "b", "out"], {}),
        (np.add, False, ["a", "b", "out"], {}),
    ],
)
def test_which_arguments_a_function_gets(function, own, positional, keywords):
    intents = {"n": "scalar", "a": "in", "b": "in", "out": "out"}
    if function is np.add and not signature_of(function):  # NumPy tells it from 2.4 on.
        positional = ["a", "b"]
    assert bind(function, intents, (), own) == (positional, keywords)


@pytest.mark.parametrize(
    ("source", "writes", "kind"),
    [
        ("def f(x): return helper(x)\ndef helper(x): return torch.exp(x)", False, "torch"),
        ("def f(x): return torch.exp(torch.from_numpy(x))", False, "numpy"),
        ("def f(x, y): y[:] = torch.as_tensor(x).numpy()", True, "numpy"),
        ("def f(x, y): torch.exp(x, out=y)", True, "torch"),
        ("def f(x): return jax.exp(x) * numpy.pi", False, "jax"),
        ("def f(x, y): y[:] = jax.exp(x)", True, "numpy"),
        ("def f(x):\n    import torch as t\n    return t.exp(x)", False, "torch"),
        ("def f(x): return x + 1", False, None),
    ],
)
def test_which_kind_of_array_a_function_gets(source, writes, kind):
    exec(source, names := {name: type(sys)(name) for name in ("torch", "jax", "numpy")})
    assert kind_taken(names["f"], writes) == kind


def test_several_outputs_and_an_array_that_is_updated(lab):
    lab.source("both.py", "def reference(x, y): return y + x, x.sum()")
    source = """
def in_order(x, y): return y + x, x.sum()
def by_key(x, y): return {"return": x.sum(), "y": y + x}
def mixed(x, y):
    y += x
    return x.sum()
def forgets(x, y): return x.sum()
"""
    arguments = {"x": {"shape": [9]}, "y": {"shape": [9], "intent": "inout"}}
    kernel = {"arguments": arguments, "returns": "real", "reference": "both.py"}
    checks = checked(lab, source, ["in_order", "by_key", "mixed", "forgets"], kernel=kernel)
    assert statuses(checks) == ["ok", "ok", "ok", "wrong"], checks


def test_an_output_with_a_region_is_returned_whole_or_in_part(lab):
    source = "whole = lambda x: 2 * x\npart = lambda x: 2 * x[1:-1]\nshifted = lambda x: 2 * x[2:]"
    arguments = {"x": {"shape": [9]}, "y": {"shape": [9], "intent": "out", "region": ["1:8"]}}
    checks = checked(lab, source, ["whole", "part", "shifted"], kernel={"arguments": arguments})
    assert statuses(checks) == ["ok", "ok", "wrong"], checks


def test_a_result_that_does_not_fit_is_explained(lab):
    source = """
def short(x): return 2 * x[1:]
def scalar(x): return 0.0
def pair(x): return 2 * x, x
def nothing(x): pass
def imaginary(x): return 2 * x + 1j
def greedy(x, a, b, c): ...
"""
    expected = {
        "short": "'y' with the shape [99], but the YAML file declares [100]",
        "scalar": "'y' with the shape []",
        "pair": "returned 2 values, and the outputs that it must return are (y)",
        "nothing": "returned nothing",
        "imaginary": "complex128 values that float64 cannot hold",
        "greedy": "takes (x, a, b, c), but the YAML file declares (n, x, y)",
        "absent": "no function 'absent' in a.py",
    }
    for check, words in zip(checked(lab, source, expected), expected.values(), strict=True):
        assert check.status != "ok" and words in check.message


FRAMEWORKS = {
    "torch": "import torch\ndef twice(x): return x.mul(FACTOR).requires_grad_()",
    "jax": "import jax\ndef twice(x): return x.at[:].multiply(FACTOR)",
}


@pytest.mark.parametrize("name", [pytest.param(n, marks=needs_package(n)) for n in FRAMEWORKS])
def test_frameworks_get_their_own_arrays_in_fp64(lab, name):
    variant = {"tunables": {"FACTOR": 2}}
    checks = checked(lab, FRAMEWORKS[name], [variant], sweep={"FACTOR": [2, 2.000001]})
    assert statuses(checks) == ["ok", "wrong"], checks


def test_only_the_call_and_the_wait_for_its_result_are_timed(lab):
    """A stand-in for JAX sleeps 20 ms to finish a result, and 100 ms to convert an array."""
    fake = """
import time, types
class Array:
    def __init__(self, values, pending=0): self.values, self.pending = values, pending
    def __array__(self, dtype=None, copy=None): return time.sleep(0.1) or self.values
    def block_until_ready(self):
        time.sleep(self.pending)
        self.pending = 0
        return self
def devices(kind): return [kind]
def device_put(values, device): return time.sleep(0.1) or Array(values)
def block_until_ready(array): return array.block_until_ready()
tree_util = types.SimpleNamespace(tree_leaves=lambda result: [result])
"""
    lab.source("fake/jax.py", fake)
    lab.source("a.py", "import jax\ndef twice(x): return jax.Array(2 * x.values, 0.02)")
    variant = {"source": "a.py", "env": {"PYTHONPATH": "fake"}}
    twice(lab, {"v": variant}, measure={"repetitions": 1})
    summary = lab.run()
    assert summary.status[0] == "ok" and 0.02 <= summary.time_s[0] < 0.1


def installed(lab, variants):
    lab.source(
        "softmax.py",
        "import numpy as np\ndef reference(x): return np.exp(x) / np.exp(x).sum(1)[:, None]",
    )
    arguments = {"x": {"shape": [3, 5]}, "y": {"shape": [3, 5], "intent": "out"}}
    lab.experiment(
        {"kernel": {"arguments": arguments, "reference": "softmax.py", "variants": variants}}
    )
    return lab.check()


def test_functions_of_installed_packages(lab):
    variants = {
        "rows": {"function": "scipy.special:softmax", "call": "softmax(x, axis=1)"},
        "whole": {"function": "scipy.special:softmax"},
        "absent": {"function": "no_such_package.inner:f"},
    }
    checks = installed(lab, variants)
    assert statuses(checks) == ["ok", "wrong", "skipped"], checks
    assert "needs the package 'no_such_package'" in checks[2].message


@pytest.mark.parametrize(
    ("variant", "words"),
    [
        ({"function": "scipy.special.softmax"}, "as in 'scipy.special:softmax'"),
        ({"function": "a:f", "source": "softmax.py"}, "names a module, so it needs no 'source'"),
        ({"function": "a:f", "call": "y = f(x)"}, "must be one Python expression"),
        ({"command": ["true"], "python": "python3"}, "'python' cannot be used in"),
    ],
)
def test_bad_keys(lab, variant, words):
    with pytest.raises(RooflabError, match=words):
        installed(lab, {"v": variant})


def test_the_users_own_interpreter_has_no_rooflab_and_its_packages_are_watched(lab, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    home = lab.root / "config" / "env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home], check=True)
    (packages,) = home.glob("lib/*/site-packages")
    variants = {"v": {"function": "mine:twice", "python": "../env/bin/python"}}
    twice(lab, kernel={"variants": variants | {"absent": {**variants["v"], "python": "./no"}}})
    checks = lab.check()
    assert statuses(checks) == ["skipped"] * 2 and "'numpy'" in checks[0].message
    assert "no interpreter './no'" in checks[1].message

    for name in ("numpy", "numpy.libs"):
        (packages / name).symlink_to(f"{sysconfig.get_path('platlib')}/{name}")
    code = "import importlib.util as u\nassert not u.find_spec('rooflab')\ntwice = lambda x: {} * x"
    for factor, status in ((2, "ok"), (3.0, "wrong")):
        (packages / "mine.py").write_text(code.format(factor))
        assert lab.check()[0].status == status
