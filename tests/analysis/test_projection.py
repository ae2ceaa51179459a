from dataclasses import replace

import pytest

from rooflab.analysis.summary import summarize
from rooflab.core.workspace import SHIPPED
from rooflab.spec.hardware import load_hardware
from rooflab.spec.layout import Work
from tests.support import outcome, run_of, twice

HERE, EPYC, A100 = (
    load_hardware(SHIPPED / f"hardware/{name}.yaml")
    for name in ("crackle1", "epyc-7763", "a100-sxm-80gb")
)
DENSE = Work(81.3e9, None, 1e8, 1e8, 1e8, 0, 0)


def projected(machine, *arguments, declared=HERE, **point):
    run = run_of(outcome("v", *arguments, **point), declared=declared)
    return summarize(replace(run, project=(machine,))).rows[0].projections[0]


def test_a_stream_at_half_its_roof_keeps_that_share():
    found = projected(A100, [2 * 24 / 25.6] * 7)
    assert (found.bound, found.efficiency) == ("HBM", pytest.approx(0.5))
    assert (found.roof.seconds, found.estimate.seconds) == pytest.approx((24 / 2039, 48 / 2039))
    assert found.estimate.speedup == pytest.approx(2039 / 25.6)


def test_a_few_threads_are_not_promised_a_sockets_bandwidth():
    assert "A few cores cannot" in " ".join(projected(EPYC).notes)
    assert projected(EPYC, threads=64).notes == ()


def test_a_cpu_keeps_the_thread_count():
    found = projected(EPYC, [2.0] * 7, work=DENSE, threads=4)
    assert (found.bound, found.threads) == ("compute", 4)
    assert found.roof.flop_rate == pytest.approx(EPYC.peaks["fp64"] / 16)
    assert found.all_cores_roof.flop_rate == pytest.approx(EPYC.peaks["fp64"])


@pytest.mark.parametrize(
    ("given", "has_bound", "said"),
    [
        ({"declared": None}, True, "no roof on the machine where it ran"),
        ({"work": DENSE, "threads": 1}, True, "ran above its own roof"),
        ({"precision": "int8"}, False, "declares no int8 peak"),
        ({"work": Work(1, None, 1e12, 1e12, 1, 0, 0)}, False, "does not fit"),
    ],
)
def test_no_estimate_without_grounds(given, has_bound, said):
    found = projected(A100, **given)
    assert (found.estimate, bool(found.roof)) == (None, has_bound)
    assert said in " ".join(found.notes)


def test_the_key_gives_a_row_for_each_point_and_machine(lab):
    twice(lab, sweep={"n": [10, 20], "cache": "cold"}, project=["epyc-7763", "v100-sxm2"])
    lab.run()
    table = lab.table(file="projection")
    assert list(table.target) == ["epyc-7763", "v100-sxm2"] * 2
    assert list(table.roof_gbytes_per_s) == pytest.approx([204.8, 900] * 2)
