import json

import pytest

from rooflab.collectors.profiles import read_regions
from rooflab.collectors.subject import Unobserved
from rooflab.pipeline import reporting
from tests.support import needs, twice

SOURCE = """#include <stdint.h>
#include "rooflab.h"
static volatile REAL sink = 1;
__attribute__((noinline)) static void spin(int turns) {
    for (int i = 0; i < turns; i++) sink = sink * 0.5 + 1;
}
__attribute__((noinline)) static void heavy(void) { for (int i = 0; i < 3; i++) spin(TURNS); sink = 1; }
__attribute__((noinline)) static void light(void) { spin(TURNS); sink = 1; }
__attribute__((noinline)) static void slow_start(void) { for (int i = 0; i < 3000000; i++) sink = sink / 3 + 1; }
void *plan(int64_t n, const REAL *x, REAL *y) { slow_start(); return y; }
void twice(void *state, int64_t n, const REAL *x, REAL *y) {
    ROOFLAB_BEGIN("<heavy>"); heavy(); ROOFLAB_END("<heavy>");
    light();
    for (int64_t i = 0; i < n; i++) y[i] = 2 * x[i];
}
"""


@needs("valgrind", "objdump")
def test_a_profile_of_the_call_alone(lab):
    lab.source("spins.c", SOURCE)
    variant = {"source": "spins.c", "setup": "plan", "tunables": {"TURNS": 5000}}
    twice(lab, {"spins": variant}, sweep={"flags": "-O1"}, count=True, profile=True)
    lab.run()
    functions = lab.table(file="functions").set_index("function")
    assert functions.index[0] == "spin" and functions.time_share["spin"] > 0.8
    assert functions.time_share.sum() == pytest.approx(1)
    assert dict(functions.calls.dropna()) == {"spin": 4, "heavy": 1, "light": 1, "twice": 1}
    assert functions.counted_flops["spin"] == 40000 and "slow_start" not in functions.index
    assert lab.table(file="loops").loop[0] == "spin:5"
    line = lab.table(file="lines").iloc[0]
    assert (line.file, line.line, line.executions, line.l1_misses) == ("spins.c", 5, 20000, 0)

    folder = lab.workspace.results / "e"
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    assert [event["name"] for event in events if event["ph"] == "X"] == ["<heavy>"]
    reporting.draw(lab.workspace, "e")
    reporting.report(lab.workspace, "e")
    page = (folder / "report.html").read_text()
    assert "&lt;heavy&gt;" in page and "<heavy>" not in page and "spin ×3" in page
    for figure in ("hierarchical", "cache_aware", "integer", "function"):
        assert (folder / f"{figure}_roofline.svg").exists()


def test_a_phase_counts_once_however_many_threads_are_in_it():
    marks = [
        "0 7 1 ",
        "1 7 1 a b",
        "2 9 1 a b",
        "3 7 0 a b",
        "4 9 0 a b",
        "6 7 1 a b",
        "7 7 0 a b",
        "10 7 0 ",
    ]
    regions = read_regions(marks)
    assert regions.seconds == 10
    assert [(phase.name, phase.entries, phase.seconds) for phase in regions.phases] == [
        ("a b", 3, 4)
    ]


@pytest.mark.parametrize(
    ("marks", "why"),
    [
        (["0 7 1 ", "1 7 1 a", "2 7 0 "], "no ROOFLAB_END"),
        (["0 7 1 ", "1 7 1 a", "2 8 0 a", "3 7 0 "], "no ROOFLAB_BEGIN"),
        (["0 7 1 ", "1 7 1 a", "2 7 0 a"], "than a million"),
    ],
)
def test_marks_that_do_not_pair(marks, why):
    with pytest.raises(Unobserved, match=why):
        read_regions(marks)
