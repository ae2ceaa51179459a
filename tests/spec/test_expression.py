import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rooflab.core import units
from rooflab.core.errors import Location, RooflabError
from rooflab.spec.expression import Expression
from rooflab.spec.quantities import quantity


def written(text):
    return Expression(text, Location("f.yaml", 3, "key"))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e9", 10**9),
        ("2**20", 1048576),
        ("4 * L3 // 24", 16),
        ("min(n, 3) + max(n, 3)", 13),
        ("n / 4", 2.5),
        ("int(cbrt(3375))", 15),
        ("n * log2(8)", 30),
        ("1 if n > 5 else 2", 1),
        ("1_000", 1000),
    ],
)
def test_arithmetic(text, value):
    found = written(text).number({"n": 10, "L3": 100})
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("9**9**9", "larger than the limit"),
        ("(10**300) * 10**300", "larger than the limit"),
        ("1e999", "larger than the limit"),
        ("2 << 10**9", "only numbers"),
        ("'a' * 10**9", "not a number"),
        ("[1] * 10**9", r"\[1\] is not a number"),
        ("__import__('os').system('true')", "unknown function"),
        ("n.real", "only numbers"),
        ("[i for i in n]", "only numbers"),
        ("lambda: 1", "only numbers"),
        ("2^10", r"Write '\*\*'"),
        ("1 / (n - 10)", "division by zero, with n = 10"),
        ("(-1) ** 0.5", "no real root"),
        ("nn", "Did you mean 'n'"),
        ("2 *", "not an expression"),
        ("1+" * 300 + "1", "longer than"),
        ("-" * 100 + "1", "nested deeper"),
    ],
)
def test_refusals_name_file_line_and_key(text, words):
    with pytest.raises(RooflabError, match=f"f.yaml:3: key: .*({words})"):
        written(text).number({"n": 10})


@given(st.lists(st.sampled_from([*"n19.e+-*/%()[],'<= ", "**", "min", "sqrt", " if ", " in "])))
def test_any_text_gives_a_number_or_a_clear_error(pieces):
    with contextlib.suppress(RooflabError):
        assert isinstance(written("".join(pieces)).number({"n": 3}), int | float)


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("TILE <= n", True),
        ("TILE <= n and n > 100", False),
        ("TILE <= n and n < 100", True),
        ("not (TILE > n)", True),
        ("TILE == 3 or n > 100", True),
        ("variant in ['a', 'b'] and 1 < n < 20", True),
        ("variant != 'a'", False),
    ],
)
def test_a_clause_over_a_missing_key_excludes_nothing(text, holds):
    assert written(text).holds({"n": 10, "variant": "a"}) is holds


@pytest.mark.parametrize(
    ("text", "dimension", "value"),
    [
        ("12 MiB", units.BYTES, 12 * 2**20),
        ("12MB", units.BYTES, 12e6),
        ("2 * 12.8 GB/s", units.BANDWIDTH, 25.6e9),
        ("1e3 GFLOP/s", units.FLOP_RATE, 1e12),
        ("81.3 GFLOPS", units.FLOP_RATE, 81.3e9),
        ("2 * cores min", units.SECONDS, 480),
        ("500ms", units.SECONDS, 0.5),
    ],
)
def test_quantities(text, dimension, value):
    assert quantity(written(text), dimension, {"cores": 4}) == pytest.approx(value)


@pytest.mark.parametrize("text", ["25.6", "25.6 Gb/s", "25.6 GB", "25,6 GB/s", "-1 GB/s", "GB/s"])
def test_a_doubtful_quantity_is_refused(text):
    with pytest.raises(RooflabError, match=r"f\.yaml:3"):
        quantity(written(text), units.BANDWIDTH, {})
