"""A program with a loop nest, from made-up records. Its largest size only verifies the model."""

from dataclasses import replace

import pytest

from rooflab.analysis.summary import summarize
from rooflab.report.pages import report_page
from rooflab.report.program_text import listing, sampled_programs
from rooflab.spec.layout import Work
from rooflab.spec.modeling import Modeling
from rooflab.store.counts import Counts, Line, Origin, Part, Profile, Sampling, Tally, Thread
from tests.support import outcome, run_of

SOURCE = ("for (i...) {", "  for (j...)", "    sum += a[i][j];", "  y[i] = sum;", "}")
LARGEST = 160


def program(n):
    seconds = n**2 / 1e3
    loops = {
        "solve:11": Part("solve", "app", "app.c", 11, 12, SOURCE[1:3], threads={0: 800}),
        "solve:10": Part("solve", "app", "app.c", 10, 14, SOURCE, threads={0: 200}),
    }
    samples = {12: 790, 13: 150, 10: 40, 11: 20}
    profile = Profile(
        0,
        {"solve": 1000},
        {name: part.threads[0] for name, part in loops.items()},
        lines=tuple(Line("app.c", at, "solve", SOURCE[at - 10], k) for at, k in samples.items()),
        function_parts={"solve": Part("solve", "app", "app.c", 9, threads={0: 1000})},
        loop_parts=loops,
        threads=(Thread(0, 0, "app", None, 1000),),
        sampling=Sampling("perf_event", seconds / 1000, seconds, seconds, 0, 0, "app"),
    )
    tally = Tally({"fp64": n**2}, integer_ops=n, instructions=4e6 * n**2, traffic={"DRAM": 64 * n})
    counts = Counts(0, tally, Origin("counted"), functions={"solve": tally})
    sample = {"user_seconds": seconds, "system_seconds": 0, "wall_seconds": seconds}
    work = Work(None, None, 0, 0, 0, 0, 0)
    made = outcome("app", [seconds] * 3, work=work, sample=sample, parameters={"n": n})
    return replace(made, is_program=True, profile=profile, counts=counts if n < LARGEST else None)


@pytest.fixture(scope="module")
def results():
    run = run_of(*map(program, (10, 20, 40, 80, LARGEST)))
    return summarize(replace(run, model=Modeling(("n",), ((LARGEST,),), verify=True)))


def test_the_page_opens_with_the_prediction_and_explains_the_largest_counted_point(results):
    page = report_page(results, {})
    assert page.index("What does the model predict?") < page.index("Where does the time go?")
    assert sampled_programs(results)[0].point.parameters == {"n": 80}


def test_instructions_guide_each_model_and_each_is_verified(results):
    whole, function = results.modelled.models
    assert function.region.endswith(": solve")
    for model in (whole, function):
        assert model.basis.work == "instructions"
        assert model.forecasts[0].measured.value == pytest.approx(LARGEST**2 / 1e3)


def test_the_lines_of_an_outer_loop_leave_out_its_inner_loop(results):
    row = sampled_programs(results)[0]
    inner, outer = ({n: share for n, _, share in listing(row, part) if share} for part in row.breakdown.hot[:2])  # fmt: skip
    assert inner == pytest.approx({11: 20 / 810, 12: 790 / 810})
    assert outer == pytest.approx({10: 0.2, 13: 0.75})
