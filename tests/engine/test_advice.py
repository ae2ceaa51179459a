"""`count: auto` on real kernels. The machine may be busy, so nothing here depends on a time."""

import platform
from dataclasses import replace

import pytest

from rooflab.engine.auto_count import affordable_trials, cheap_points
from rooflab.engine.remedies import remedies_for, try_remedies
from rooflab.pipeline import steps
from rooflab.spec.layout import Work
from rooflab.store.pruning import unused_records
from tests.support import outcome, twice

SOURCE = """
#include <stdint.h>
#include <stdlib.h>
__attribute__((noinline)) static void add(int64_t n, const double *x, double *sum) {
    for (int64_t i = 0; i < n; i++) *sum += x[i];
}
void sums(int64_t n, const double *x, double *y) {
    y[0] = 0;
    add(n, x, y);
#ifdef __FAST_MATH__
    y[0] += 1;
#endif
}
"""


def test_a_point_is_traced_and_a_step_that_fails_the_check_has_no_gain(lab, monkeypatch):
    monkeypatch.delenv("ROOFLAB_COUNT")
    monkeypatch.setattr("rooflab.pipeline.investigation.affordable_trials", lambda *_: {})
    lab.configure(hardware="epyc-7763", measure={"repetitions": 2})
    lab.source("k.c", SOURCE)
    lab.source("r.py", "def reference(x):\n    return {'y': x.sum(keepdims=True)}\n")
    arguments = {
        "n": {"type": "int64"},
        "x": {"shape": ["n"]},
        "y": {"shape": [1], "intent": "out"},
    }
    kernel = {"function": "sums", "parameters": {"n": 2000}, "arguments": arguments}
    kernel |= {"flops": "n", "reference": "r.py", "variants": {"plain": {"source": "k.c"}}}
    lab.experiment({"kernel": kernel, "sweep": {"flags": "-O2"}})
    (row,) = lab.run().itertuples()
    (found,) = lab.store.run("e", None).outcomes
    hottest = found.symptoms.loops[0]
    assert hottest.function == "add"
    if platform.machine() == "x86_64":  # Elsewhere nothing is traced, and 'auto' counts nothing.
        shares = (row.share_core, row.share_memory, row.share_branches, row.share_system)
        assert sum(shares) + row.share_waiting == pytest.approx(1)
        assert (row.diagnosis, row.limited_by, row.counted_flops) == (
            "dependency_chain",
            "core",
            2000,
        )
        assert [line.number for line in hottest.lines] == [5]

    with steps._evaluator(lab.workspace, "e") as evaluator:
        remedies = remedies_for(
            evaluator.plan, found.point, ["restrict", "fast_math", "one_thread"]
        )
        restrict, fast_math = try_remedies(evaluator, found.point, remedies)
    assert (restrict.failure, restrict.gain > 0) == ("", True)
    assert (fast_math.gain, bool(fast_math.failure)) == (None, True)
    tried = replace(found, tried=(restrict, fast_math))
    lab.store.add_run(replace(lab.store.run("e"), created=2e10, outcomes=(tried,)))
    assert not unused_records(lab.store, "e", keep=1)


SERIAL_AND_PARALLEL = """
#include <stdint.h>
__attribute__((noinline)) static void work(int steps) {
    for (volatile double value = 1; steps--;) value = 3 / value;
}
void twice(int64_t n, const REAL *x, REAL *y) {
    work(400000);
#pragma omp parallel
    work(100000);
    for (int64_t i = 0; i < n; i++) y[i] = 2 * x[i];
}
"""


def test_a_function_that_also_runs_in_parallel_is_serial_outside_the_region(lab):
    lab.configure(hardware="epyc-7763")
    lab.source("both.c", SERIAL_AND_PARALLEL)
    variant = {"source": "both.c", "extra_flags": "-fopenmp"}
    twice(lab, {"both": variant}, sweep={"threads": 2}, count=True)
    lab.run()
    symptoms = lab.store.run("e").outcomes[0].symptoms
    assert symptoms.serial > 0.05 or "disturbed" in symptoms.notes[0]


def sized(size, seconds=1e-4, **point):
    return outcome(
        times=[seconds], work=Work(1, None, size, size, 0, 0, 0), parameters={"n": size}, **point
    )


def test_auto_leaves_out_what_is_costly_and_prefers_the_unexplained():
    small, slow, huge = sized(1e4), sized(2e4, seconds=30), sized(1e10)
    program = replace(sized(3e4), is_program=True)
    assert cheap_points([small, program], ()) == {small.point: True}
    assert cheap_points([small, huge], ()) == {small.point: False}
    assert cheap_points([small, slow], {slow.point}) == {small.point: False}
    large = [sized(2.5e8 + n) for n in range(2)]
    assert cheap_points(large, {large[0].point}) == {large[1].point: False}


def test_auto_watches_the_points_in_dram_beside_many_small_ones():
    points = [sized(size + n) for size in (1e4, 1.2e8) for n in range(12)]
    assert len(cheap_points(points, ())) == len(points)


def test_auto_tries_advice_on_the_largest_cheap_problem_of_each_variant():
    points = [sized(size, variant=name) for name in "ab" for size in (1e3, 1e4, 1e10)]
    wanted = {each.point: ["first", "second", "third"] for each in points}
    chosen = affordable_trials(points, wanted, is_auto=True)
    assert set(chosen) == {points[1].point, points[4].point}
    assert all(names[0] == "first" and "third" not in names for names in chosen.values())
    assert len(affordable_trials(points, wanted, is_auto=False)) == 4
