"""What a model takes from counts, from the machine, and from the other regions of its program."""

import numpy as np
import pytest

from rooflab.analysis.model_guides import RegionWork
from rooflab.analysis.models import model_all
from rooflab.core.errors import Location
from rooflab.machine.roof import Level, Roof
from rooflab.modeling.series import Measurements, Series
from rooflab.spec.expression import Expression

MIB = 2**20
ROOF = Roof(
    1,
    {},
    (Level("L2", MIB, 80e9), Level("L3", 32 * MIB, 40e9), Level("DRAM", None, 10e9)),
)


def modelled(times, target, demand=None, others=()):
    """The model of the region `main`, beside regions with the times in `others`."""
    series = [
        Series(name, "time_s", {(float(n),): [t] for n, t in own.items()})
        for name, own in [("main", times), *((str(k), own) for k, own in enumerate(others))]
    ]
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

    assert among(0).value < among(1).value and among(0).lo < 1 < among(1).lo


def test_the_record_is_made_without_the_largest_point():
    model, _ = modelled({2: 2, 4: 4, 8: 8, 16: 16, 32: 64}, 64)
    assert (model.record.at, model.record.holds) == ((32,), False)
    assert model.record.error == pytest.approx(-0.5)
    assert modelled({2: 2, 4: 4, 8: 8}, 16)[0].record is None
