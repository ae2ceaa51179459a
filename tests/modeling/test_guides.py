"""What a model takes from counts, from the machine, and from the other regions of its program."""

import numpy as np
import pytest

from rooflab.analysis.model_guides import RegionWork
from rooflab.analysis.models import model_all
from rooflab.core.errors import Location
from rooflab.machine.roof import Level, Roof
from rooflab.modeling.formula import exact_polynomial
from rooflab.modeling.series import Measurements, Series
from rooflab.spec.expression import Expression

MIB = 2**20
ROOF = Roof(
    1,
    {},
    (Level("L2", MIB, 80e9), Level("L3", 32 * MIB, 40e9), Level("DRAM", None, 10e9)),
)


def modelled(times, target, demand=None, others=(), errors=()):
    """The model of the region `main`, beside regions with the times in `others`."""
    series = [
        Series(name, "time_s", {(float(n),): [t] for n, t in own.items()})
        for name, own in [("main", times), *((str(k), own) for k, own in enumerate(others))]
    ]
    series[0].errors.update({(float(n),): error for n, error in zip(times, errors, strict=False)})
    demands = {"main": {(float(n),): demand(n) for n in times}} if demand else None
    found = model_all(Measurements(("n",), tuple(series)), [(target,)], demands=demands)
    model = next(model for model in found.models if model.region == "main")
    shown = Expression(model.formula, Location("test")).number({"n": target})
    assert shown == pytest.approx(model.forecasts[0].value, rel=1e-9)
    return model, model.forecasts[0]


def test_counts_fix_the_exponent_where_the_times_mislead():
    drift = {20: 1.4, 40: 1.3, 80: 1.05, 160: 1.0}
    times = {n: 1e-9 * n**3 * slower for n, slower in drift.items()}
    model, guided = modelled(times, 1280, lambda n: RegionWork({"FLOPs": 2 * n**3}))
    assert model.basis.work == "FLOPs"
    assert guided.value == pytest.approx(1e-9 * 1280**3, rel=0.1)


def test_a_count_that_the_times_contradict_is_set_aside():
    model, forecast = modelled(
        {n: n**3 for n in (2, 8, 32, 128)}, 512, lambda n: RegionWork({"x": n})
    )
    assert (model.basis.work, model.formula) == ("", "n**3")
    assert forecast.value == 512**3


@pytest.mark.parametrize(("seconds_a_byte", "slowdown"), [(1 / 40e9, 4), (1 / 0.5e9, 1)])
def test_only_code_that_waits_for_data_slows_down_past_the_last_cache(seconds_a_byte, slowdown):
    def demand(n):
        return RegionWork({"bytes": n}, n, n, roof=ROOF)

    times = {n * MIB: n * MIB * seconds_a_byte for n in (2, 3, 5, 8)}
    model, forecast = modelled(times, 512 * MIB, demand)
    assert forecast.value == pytest.approx(512 * MIB * seconds_a_byte * slowdown, rel=0.02)
    assert forecast.lo < forecast.value < forecast.hi
    assert model.basis.caches == ("L3",) * (slowdown > 1)
    assert modelled(times, 12 * MIB, demand)[1].value == pytest.approx(12 * MIB * seconds_a_byte)


def test_counted_traffic_tells_a_blocked_product_from_a_plain_one():
    def predicted(bytes_a_flop):
        def demand(n):
            traffic = {"L3": bytes_a_flop * n**3}
            return RegionWork({"FLOPs": n**3}, 24 * n**2, 24 * n**2, None, traffic, ROOF)

        return modelled({n: n**3 / 5e9 for n in (100, 200, 400, 800)}, 4000, demand)[1].value

    assert predicted(8) == pytest.approx(8 * 4000**3 / 10e9, rel=0.02)
    assert predicted(0.1) == pytest.approx(4000**3 / 5e9)


def test_a_region_leans_towards_the_growth_of_the_others():
    sizes, rng = np.array([8, 16, 32, 64]), np.random.default_rng(0)
    unclear = dict(zip(sizes, [1.0, 0.9, 1.2, 1.45], strict=True))

    def among(power):
        own = [(40 + sizes**power) * rng.normal(1, 0.005, 4) for _ in range(8)]
        return modelled(unclear, 256, others=[dict(zip(sizes, t, strict=True)) for t in own])[1]

    flat, growing = among(0), among(1)
    assert flat.value < 0.95 * growing.value and flat.lo < 1.2 < growing.lo


def test_the_record_is_made_without_the_largest_point():
    model, _ = modelled({2: 2, 4: 4, 8: 8, 16: 16, 32: 64}, 64)
    assert (model.record.at, model.record.holds) == ((32,), False)
    assert model.record.error == pytest.approx(-0.5)
    assert modelled({2: 2, 4: 4, 8: 8}, 16)[0].record is None


def test_a_declared_count_is_found_exactly_from_five_sizes():
    times = {n: 1e-9 * (n - 2) ** 3 for n in (20, 28, 40, 56, 80)}
    _, forecast = modelled(times, 2000, lambda n: RegionWork({"FLOPs": 7 * (n - 2) ** 3}))
    assert forecast.value == pytest.approx(1e-9 * 1998**3, rel=1e-3)


def test_a_count_that_is_no_polynomial_is_not_taken_for_one():
    counts = {(n,): n * np.log2(n) for n in (100.0, 150.0, 200.0, 300.0, 400.0)}
    assert exact_polynomial(["n"], counts) is None


def test_a_time_from_few_samples_counts_for_little():
    times = {10: 10, 40: 40, 160: 160, 640: 900}
    trusted = modelled(times, 2560)[1].value
    doubted = modelled(times, 2560, errors=(0.02, 0.02, 0.02, 0.4))[1].value
    assert doubted == pytest.approx(2560, rel=0.15) and trusted > 1.3 * doubted


def test_a_block_that_is_reused_in_one_cache_may_outgrow_it():
    roof = Roof(1, {}, (Level("L1", MIB // 32, 200e9), *ROOF.levels))

    def predicted(bytes_a_flop):
        def demand(n):
            traffic = {"L2": bytes_a_flop * n**3, "L3": 24 * n**2}
            return RegionWork({"FLOPs": n**3}, 24 * n**2, 24 * n**2, None, traffic, roof)

        return modelled({n: n**3 / 10e9 for n in (100, 200, 400, 800)}, 12800, demand)

    # The first takes as long as L2 needs to serve it, and L3 has half of that bandwidth.
    (model, heavy), (_, light) = predicted(8), predicted(0.5)
    assert (heavy.value, heavy.lo) == pytest.approx((light.value, light.lo))
    assert (light.hi, heavy.hi) == pytest.approx((light.value, 2 * light.value), rel=0.01)
    assert not model.basis.caches


def test_the_interval_allows_for_the_end_of_strong_scaling():
    _, forecast = modelled({1: 100, 2: 52, 4: 25.5, 8: 13.4}, 16)
    assert forecast.value == pytest.approx(7, rel=0.1) and forecast.hi > 13.4
    _, exact = modelled({n: 100 / n for n in (1, 2, 4, 8)}, 16)
    assert exact.hi < 1.2 * 100 / 16


def test_a_region_that_outgrew_the_others_may_fall_back():
    sizes, steep = np.array([8, 32, 128, 512]), {8: 1, 32: 5, 128: 31, 512: 240}
    others = [dict(zip(sizes, sizes * k, strict=True)) for k in (1, 2, 3)]
    among, alone = modelled(steep, 2048, others=others)[1], modelled(steep, 2048)[1]
    assert among.value > 4 * 240 and among.lo / among.value < 0.9 * alone.lo / alone.value


def test_a_plainly_quadratic_region_is_not_doubted_for_its_linear_neighbours():
    sizes, rng = 1000 * 4 ** np.arange(4), np.random.default_rng(0)
    square, *lines = (
        dict(zip(sizes, sizes**power * rng.normal(1, 0.03, 4), strict=True))
        for power in (2, 1, 1, 1)
    )
    _, forecast = modelled(square, 256_000, others=lines)
    assert 0.5 * 256_000**2 < forecast.lo < 256_000**2 < forecast.hi
