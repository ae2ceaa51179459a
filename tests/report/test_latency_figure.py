from dataclasses import replace
from functools import partial

import pytest

from rooflab.analysis.summary import summarize
from rooflab.report import canvas
from rooflab.report.figures import FIGURES
from rooflab.spec.layout import Work
from tests.support import outcome, run_of


def chase(size, seconds, flops=None, ops=1000, **point):
    work = Work(flops, ops, size, size, size, 0, 0)
    return outcome(times=(seconds,) * 7, work=work, parameters={"n": size}, **point)


def drawn(*outcomes):
    return canvas.drawn(partial(FIGURES["latency"], summarize(run_of(*outcomes))))


def test_the_best_time_an_operation_is_drawn_among_the_caches_in_view():
    times = {2**22: 8e-5, 2**12: 2e-6}
    tuned = [chase(n, t * k, tunables={"T": k}) for n, t in times.items() for k in (3, 1)]
    (axes,) = drawn(*tuned).axes
    curve, _, *caches = axes.lines
    assert list(curve.get_xdata()) == [2**12, 2**22]
    assert list(curve.get_ydata()) == pytest.approx([2, 80])
    assert [line.get_xdata()[0] for line in caches] == [2**15, 2**20]
    assert [text.get_text() for text in axes.texts] == ["L1 32 KiB", "L2 1 MiB"]


def test_private_caches_add_up_over_the_threads():
    (axes,) = drawn(chase(2**12, 1, threads=2), chase(2**26, 2, threads=2)).axes
    assert [text.get_text() for text in axes.texts] == ["L1 64 KiB", "L2 2 MiB", "L3 32 MiB"]


@pytest.mark.parametrize(
    "outcomes",
    [
        [chase(64, 1), chase(128, 1, flops=5)],
        [chase(64, 1, ops=None), chase(128, 1, ops=None)],
        [chase(64, 1)],
        [replace(chase(64, 1), status="crashed", timing=None, errors=None)],
    ],
    ids=["FLOPs", "no ops", "one size", "none timed"],
)
def test_where_it_does_not_apply(outcomes):
    assert drawn(*outcomes) is None
