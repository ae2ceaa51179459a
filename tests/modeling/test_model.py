import itertools
import math
import re

import numpy as np
import pandas as pd
import pytest

from benchmarks import model_budgets, model_cases
from rooflab.core.errors import Location, RooflabError
from rooflab.core.regions import regions
from rooflab.modeling import fit
from rooflab.modeling.choice import Design, advise, first_points, grid_towards
from rooflab.modeling.model import Model
from rooflab.spec.expression import Expression

DOUBLING = (4, 8, 16, 32, 64)


def sampled(function, *axes, noise=0.0, repetitions=5, seed=0):
    rng = np.random.default_rng(seed)
    return {
        at: list(function(*at) * (1 + rng.uniform(-noise, noise, repetitions)))
        for at in itertools.product(*axes)
    }


@pytest.mark.parametrize(
    ("formula", "axes"),
    [
        ("5", [DOUBLING]),
        ("3 + 2 * p**2", [DOUBLING]),
        ("1 + 1000 / p", [DOUBLING]),
        ("2 + 0.5 * p * log2(p)", [DOUBLING]),
        ("p**2 if p < 6.481 else 30 + p", [range(1, 11)]),
        ("7 * (p - 2)**3", [(*DOUBLING, 128)]),
        ("7 + 3 * n / p + 2 * log2(p)", [DOUBLING, DOUBLING]),
        ("1 + 2 * p * n**2 + 40 * m", [DOUBLING] * 3),
        ("9 + 0.001 * p * n * m * k", [(2, 4, 8, 16)] * 4),
    ],
)
def test_exact_data_give_their_function_back(formula, axes):
    names = ("p", "n", "m", "k")[: len(axes)]

    def value(text, at):
        return Expression(text, Location("test")).number(dict(zip(names, at, strict=True)))

    model = Model(names, sampled(lambda *at: value(formula, at), *axes))
    far = tuple(4 * max(axis) for axis in axes)
    assert model.predict_all([far])[0].value == pytest.approx(value(formula, far), rel=0.005)
    assert value(model.formula, far) == pytest.approx(value(formula, far), rel=0.005)


def test_a_falling_time_is_never_negative():
    model = Model(["p"], sampled(lambda p: 100 - 14 * math.log2(p), DOUBLING, noise=0.02))
    assert all(model.predict(p=p).lo > 0 for p in (128, 1e4, 1e9))


def test_a_cache_cliff_is_followed():
    sizes = [2**k for k in range(8, 18)]
    data = sampled(lambda n: n * (1 if n < 10_000 else 6), sizes, noise=0.03)
    assert Model(["n"], data).predict(n=2**20).value == pytest.approx(6 * 2**20, rel=0.1)


def test_two_changes_of_regime_are_found():
    def time(n):
        return n * (1 if n < 3000 else 2.5 if n < 100_000 else 7)

    model = Model(["n"], sampled(time, [2**k for k in range(8, 21)], noise=0.03))
    assert re.findall(r"if n < (\d+)", model.formula) == ["2896", "92680"]
    for n in (500, 20_000, 2**22):
        assert model.predict(n=n).value == pytest.approx(time(n), rel=0.05)


def test_times_that_grow_get_a_formula_that_adds_up_and_predicts():
    rng, sizes = np.random.default_rng(1), 8.0 ** np.arange(1, 5)
    for number in range(40):
        times = np.cumprod(1 + rng.uniform(0, 3, 4) ** 2) * 1e-3
        times[0] *= number % 4 > 0
        model = Model(["p"], {(p,): [t] for p, t in zip(sizes, times, strict=True)})
        assert not re.search(r" - | / ", model.formula) and model.formula.count(" + ") <= 1
        for p in (100, 8**5, 8**7):
            prediction = model.predict(p=p)
            shown = Expression(model.formula, Location("test")).number({"p": p})
            assert prediction.lo <= prediction.value <= prediction.hi
            assert prediction.value == pytest.approx(shown, rel=1e-9)


def test_a_flat_time_is_not_predicted_high():
    rng = np.random.default_rng(2)
    flat = ({(p,): [rng.lognormal(0, 0.1)] for p in (8, 64, 512, 4096)} for _ in range(40))
    predictions = [Model(["p"], data).predict(p=32768) for data in flat]
    assert np.median([each.value for each in predictions]) == pytest.approx(1, abs=0.05)
    assert np.median([each.hi / each.lo for each in predictions]) < 2


def test_slow_repetitions_and_a_stray_point_are_resisted():
    data = sampled(lambda p, n: 10 + p * n, DOUBLING, DOUBLING, noise=0.02)
    for runs in list(data.values())[::3]:
        runs[0] *= 3
    data[32, 16] = [2 * run for run in data[32, 16]]
    assert Model(["p", "n"], data).predict(p=256, n=256).value == pytest.approx(65546, rel=0.05)


def test_a_sparse_design_serves():
    full = sampled(lambda p, n: 5 + p * n**2, DOUBLING, DOUBLING, noise=0.02)
    data = {at: runs for at, runs in full.items() if 4 in at or at in ((8, 8), (16, 16))}
    assert Model(["p", "n"], data).predict(p=128, n=128).value == pytest.approx(2**21, rel=0.1)


@pytest.mark.parametrize("noise", [0.2, 0.4])
def test_intervals_cover_about_nine_in_ten(noise):
    held = []
    for case in model_cases.made_up(model_cases.in_normal_form, 1, noise, 120, seed=3):
        ((target, truth),) = case.truth.items()
        prediction = Model(["p"], case.known).predict_all([target])[0]
        held.append(prediction.lo <= truth <= prediction.hi)
    assert 0.85 <= np.mean(held) <= 0.99


def test_misfit_widens_the_interval_where_noise_would_not():
    def width(wobble):
        data = sampled(
            lambda p: p * (1 + wobble * math.sin(3 * math.log2(p))), DOUBLING, noise=1e-3
        )
        prediction = Model(["p"], data).predict(p=256)
        return prediction.hi / prediction.lo - 1

    assert width(0.1) > 0.4 and 0.08 < width(0) < 0.1


def test_doubts_are_named():
    diagonal = Model(["p", "n"], {(p, 10 * p): [p * 1.0] for p in DOUBLING})
    assert "change only together" in " ".join(diagonal.warnings)
    few = Model(["p"], sampled(lambda p: p, (2, 4, 8), noise=0.5, repetitions=2))
    assert "3 values of p" in " ".join(few.warnings)
    assert "cannot decide" in few.predict(p=1000).warnings[0]
    sure = Model(["p"], sampled(lambda p: p, DOUBLING, noise=0.01))
    assert sure.warnings == sure.predict(p=128).warnings == ()


def test_a_metric_may_be_zero_or_negative():
    model = Model(["p"], sampled(lambda p: p - 16, DOUBLING))
    assert model.predict(p=128).value == pytest.approx(112, rel=0.01)


def test_fit_takes_a_table_and_names_its_faults():
    table = pd.DataFrame({"n": DOUBLING, "time_s": [2.0 * n for n in DOUBLING], "word": "a"})
    assert fit(table, "n").predict(n=100).value == pytest.approx(200, rel=0.01)
    for changed, over, message in (
        (table, "N", "Did you mean 'n'"),
        (table, "word", "something else than numbers"),
        (pd.concat([table.assign(variant=v) for v in "ab"]), "n", "differ in 'variant'"),
        (table.head(2), "n", "too few distinct values of n: 2"),
        (table.assign(n=range(5)), "n", "n is 0"),
        (table.assign(time_s=[1, 2, math.nan, 4, 5]), "n", "nan in row 2"),
    ):
        with pytest.raises(RooflabError, match=message):
            fit(changed, over)


def test_what_is_derived_does_not_split_a_region():
    points = [{"variant": v, "p": p, "m": 100 * p} for v in "ab" for p in DOUBLING]
    assert {name: len(own) for name, own in regions(points, ["p"]).items()} == {"a": 5, "b": 5}


def test_the_first_points_are_two_lines_and_one_beside_them():
    points = first_points(list(itertools.product(DOUBLING, DOUBLING)))
    assert sorted(points) == [(4, 4), (4, 8), (4, 16), (8, 4), (8, 8), (16, 4)]


def test_chosen_runs_keep_the_budget_and_see_a_term_that_cheap_points_hide():
    def time(p, n):
        return 1000 + p**2 / 8 + n**2 / 8

    known, target = sampled(time, DOUBLING, DOUBLING, noise=0.03), (256, 256)
    runs = model_budgets.chosen(known, target, 0.1)
    assert model_budgets.cost(runs) < 0.11 * model_budgets.cost(known)
    rival = model_budgets.cheapest_first(known, model_budgets.cost(runs))
    own, other = (model_budgets.error(each, target, time(*target)) for each in (runs, rival))
    assert own < other / 2


def test_measuring_stops_when_it_is_sure_enough():
    data = sampled(lambda p: 3 * p, DOUBLING, noise=1e-4)
    design = Design(("p",), dict.fromkeys(data, 1), 9, ((128,),), budget=1, uncertainty=0.05)
    assert advise(design, data).reason == "sure"


def test_candidates_go_on_in_the_same_ratio_short_of_the_target():
    assert grid_towards([(2.0,), (4.0,), (8.0,)], [(64.0,)]) == [(2,), (4,), (8,), (16,), (32,)]
