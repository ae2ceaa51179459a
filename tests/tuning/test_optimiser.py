import itertools
import math

import numpy as np
import pytest

import rooflab
from rooflab.tuning.space import Condition, Space

HUGE = {f"x{i}": range(1, 11) for i in range(12)}


def bowl(point):
    return sum((value - 7) ** 2 for value in point.values()) - 5


def asked(cost, axes, **options):
    seen = []
    best = rooflab.search(lambda point: seen.append(point) or cost(point), axes, **options)
    return seen, best


def test_it_finds_the_best_of_a_million_points_with_words_and_powers_of_two():
    axes = {"a": range(1, 101), "b": range(8, 801, 8), "c": range(25), "kind": list("wxyz")}

    def cost(p):
        sizes = abs(math.log(p["a"] / 30)) + abs(math.log(p["b"] / 200)) / 4
        return 1 + sizes + (p["kind"] != "y") + 0.3 * (p["b"].bit_count() > 1)

    seen, best = asked(cost, axes, budget=70)
    assert len({tuple(point.values()) for point in seen}) == 70
    assert (best["kind"], best["b"]) == ("y", 256) and abs(best["a"] - 30) <= 2
    assert cost(best) == min(map(cost, seen))


@pytest.mark.parametrize(
    "where",
    [
        lambda point: sum(v * 37**i for i, v in enumerate(point.values())) % 1009 == 0,
        " and ".join(f"x{i} == x{i + 1}" for i in range(0, 12, 2)),
    ],
)
def test_a_huge_space_with_few_allowed_points_is_searched(where):
    seen, _ = asked(bowl, HUGE, where=where, budget=25)
    allowed = where if callable(where) else lambda point: eval(where, {}, point)
    assert len(seen) == 25 and all(map(allowed, seen))


def test_a_seed_repeats_and_a_larger_budget_extends():
    short, longer, other = (asked(bowl, HUGE, budget=n, seed=s)[0] for n, s in ((15, 1), (20, 1), (15, 2)))  # fmt: skip
    assert short == longer[:15] != other


@pytest.mark.parametrize(
    ("axes", "where", "count"),
    [
        ({"a": [7], "b": [7]}, None, 1),
        ({"a": [7, 1, 7, 3], "b": range(10)}, "b > 0 and a % b == 0", 5),
        ({"a": range(200), "b": range(200)}, lambda p: p["a"] == p["b"] < 14, 14),
    ],
)
def test_a_space_smaller_than_the_budget_is_exhausted(axes, where, count):
    seen, best = asked(bowl, axes, where=where, budget=1000)
    assert len(seen) == count and best == {"a": 7, "b": 7}


def test_failures_teach_it_where_not_to_go():
    def cost(point):
        return bowl(point) if point["x0"] > 7 else (None, math.nan, math.inf)[point["x1"] % 3]

    seen, best = asked(cost, HUGE, budget=50)
    assert best["x0"] > 7
    assert np.mean([point["x0"] <= 7 for point in seen[20:]]) < 0.3  # At random it is 0.7.


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"where": "a > 9"}, "where: the search is empty"),
        ({"where": "aa > 1"}, "Did you mean 'a'"),
        ({"where": "1 / (a - 1) > 0"}, "division by zero, with a = 1"),
        ({"where": "a ** 999999999 > 0"}, "larger than the limit"),
        ({"axes": {"a": []}}, "axes: a: an axis must have from 1"),
        ({"axes": {"a": "fast"}}, "must be a list"),
        ({"budget": "5 min"}, "budget: this must be a whole number"),
        ({"cost": lambda point: None}, "all 2 points that were tried failed"),
        ({"cost": lambda point: "fast"}, "must return a number"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, message):
    with pytest.raises(rooflab.RooflabError, match=message):
        rooflab.search(**{"cost": bowl, "axes": {"a": [1, 2]}} | arguments)


def test_a_space_counts_walks_samples_and_gives_neighbours():
    blocks = [{"kind": ["tiled"], "a": [3, 1, 2], "b": [1, 2]}, {"kind": ["plain"]}]
    space = Space(blocks, [Condition("ab", lambda p: p["a"] is None or p["a"] >= p["b"])])
    rng = np.random.default_rng(0)

    def values(keys):
        return {tuple(space.settings(key).values()) for key in keys}

    tiled = {("tiled", a, b) for a, b in itertools.product((1, 2, 3), (1, 2)) if a >= b}
    assert space.size == 7
    assert values(space.walk(100)) == values(space.sample(rng, 200)) == {*tiled, ("plain", None, None)}  # fmt: skip
    corner = space.key({"kind": "tiled", "a": 1, "b": 1})
    assert values(space.neighbours(corner, rng)) == {("tiled", 2, 1), ("tiled", 3, 1), ("plain", None, None)}  # fmt: skip
    assert space.key({"kind": "tiled", "a": 1, "b": 2}) is None
