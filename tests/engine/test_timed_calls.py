"""Which calls are timed, and that they are right.

The kernels sleep where they would work. A busy machine only adds time, so a lower limit holds.
"""

import numpy as np
import pytest

from rooflab.backends.runner import Pilot
from rooflab.backends.workload import HarnessResults, checksum_of
from rooflab.engine.decoys import decoy_of, nudged
from rooflab.engine.schedule import choose_schedules, confirmed, first_call_ratio
from rooflab.engine.stopping import warm_up_rounds
from rooflab.spec.layout import Slot
from rooflab.store.timings import Schedule
from tests.support import HEADERS, TWICE, c_source, needs, statuses, twice

NAP = 300e-6
WORK = f"usleep({round(NAP * 1e6)});"
KEEPS_LAST = f"""static REAL last[100];
    if (__builtin_memcmp(last, x, sizeof last)) {{ {WORK} __builtin_memcpy(last, x, sizeof last); }}
    {TWICE}"""
KEEPS_ALL = f"""import time
seen = set()
def twice(n, x, y):
    if x.tobytes() not in seen:
        seen.add(x.tobytes())
        time.sleep({NAP})
    y[:] = 2 * x
"""
TIRES = f"static int calls; if (++calls > 2000) n /= 8; {TWICE}"
UNEVEN = f"static int calls; {TWICE} if (++calls > 2000) y[0] *= 1 + 1e-9 * (1 + calls % 7);"
IN_PLACE = {"n": {"type": "int64"}, "x": {"shape": ["n"], "intent": "inout"}}


def schedules(lab):
    return [outcome.timing.schedule for outcome in lab.store.run("e").outcomes]


def test_a_kernel_that_is_wrong_only_while_timed_gets_no_time(lab):
    variants = {
        "plain": TWICE,
        "tires": TIRES,
        "lazy": f"if (y[0] == y[0] && y[0] != 0) return; {TWICE}",
        "seldom": f"static int calls; if (++calls < 2000 || calls % 3 == 0) {TWICE}",
        "rounds": f"static int calls; {TWICE} if (++calls > 2000) y[calls % n] *= 1 + 0x1p-52;",
    }
    twice(lab, variants)
    summary = lab.run()
    wrong = dict.fromkeys(("tires", "lazy", "seldom"), "wrong")
    assert statuses(summary) == {"plain": "ok", "rounds": "ok"} | wrong
    assert summary[summary.status == "wrong"].time_s.isna().all()
    assert "while being timed it gave a wrong answer at call" in summary.message[1]
    assert summary.timed_on[0] == "repeated"


@pytest.mark.parametrize(
    "settings",
    [{"kernel": {"reference": None}}, {"check": "report"}, {"sweep": {"cache": "cold"}}],
    ids=["no reference", "study of errors", "cold"],
)
def test_skipping_filled_outputs_is_wrong_under_other_settings_too(lab, settings):
    twice(lab, {"lazy": f"if (y[0] == y[0] && y[0] != 0) return; {TWICE}"}, **settings)
    assert list(lab.run().status) == ["wrong"]


def test_a_verdict_on_timed_calls_follows_the_tolerance_and_spares_what_it_can(lab):
    timings = []
    for rtol, status in ((1e-6, "ok"), (1e-12, "wrong"), (1e-7, "ok")):
        tolerance = {"tolerance": {"rtol": rtol, "atol": 0}}
        apart = [{"variant": "plain", "n": 99}, {"variant": "uneven"}]  # Rivals are timed together.
        twice(lab, {"plain": TWICE, "uneven": UNEVEN}, tolerance, sweep=apart)
        assert list(lab.run().status) == ["ok", status]
        timings.append(lab.store.run("e").outcomes[0].timing)
    assert timings[0] == timings[1] == timings[2]


def test_right_bits_need_no_further_run_of_the_reference(lab):
    """Five values of four bytes end within a word of the checksum."""
    twice(lab, sweep={"n": 5, "precision": "fp32"})
    log = lab.root / "calls"
    lab.source(
        "reference.py",
        f"def reference(x):\n    open({str(log)!r}, 'a').write('.')\n    return 2 * x",
    )
    (check,) = lab.check()
    before = log.read_text()
    lab.measure()
    assert log.read_text() == before
    assert {s.checksum for s in lab.store.run("e").outcomes[0].timing.samples} == {check.checksum}


def test_the_checksum_sees_signs_and_order():
    x = np.arange(1.0, 9.0)
    assert len({checksum_of({"y": y}) for y in (x, -x, x[::-1].copy(), x[:-1])}) == 4


@pytest.mark.parametrize("made_by", ["init", "inputs.py"])
def test_a_kernel_that_keeps_its_answers_is_timed_on_new_inputs(lab, made_by):
    lab.source("inputs.py", "def inputs(rng, n):\n    return {'x': rng.normal(size=n)}")
    kernel = {"inputs": "inputs.py"} if made_by == "inputs.py" else {}
    variants = {"last": KEEPS_LAST}
    if made_by == "init":
        variants["all"] = {"source": lab.source("all.py", KEEPS_ALL).name}
    twice(lab, variants, kernel)
    summary = lab.run()
    assert set(summary.status) == {"ok"} and set(summary.timed_on) == {"new"}
    assert (summary.time_min_s >= NAP).all()
    assert "on repeated inputs were" in summary.warnings[0]


def with_x(**x):
    return {
        "n": {"type": "int64"},
        "x": {"shape": ["n"]} | x,
        "y": {"shape": ["n"], "intent": "out"},
    }


@pytest.mark.parametrize(
    ("x", "inputs", "timed_on"),
    [
        ({"init": {"constant": 0.3}}, None, "new"),
        ({"init": {"file": "x.npy"}}, None, "new"),
        ({}, "{'x': np.linspace(0, 1, n)}", "new"),
        ({}, "{'x': rng.normal(size=n), 'extra': rng.integers(2**30)}", "new"),
        ({"init": {"constant": 1}}, None, "first"),
        ({"init": {"constant": 0}}, None, "first"),
        ({"type": "int64"}, "{'x': np.arange(n)}", "first"),
    ],
    ids=["constant", "file", "no seed", "other sizes", "ones", "zeros", "indices"],
)
def test_a_kernel_that_keeps_its_answer_to_fixed_inputs_does_not_win(lab, x, inputs, timed_on):
    lab.source("inputs.py", f"import numpy as np\ndef inputs(rng, n):\n    return {inputs}")
    np.save(lab.root / "config/experiments/x.npy", np.linspace(-1, 1, 100))
    source = c_source(KEEPS_LAST.replace("last[100]", "last[100] = {7}"))
    source = source.replace("const REAL", "const int64_t") if "type" in x else source
    kernel = {"arguments": with_x(**x), "inputs": inputs and "inputs.py"}
    twice(lab, {"v": {"source": lab.source("a.c", source).name}}, kernel)
    row = lab.run().iloc[0]
    assert row.timed_on == timed_on and row.time_min_s >= NAP


def test_a_kernel_that_refuses_nudged_inputs_is_timed_on_the_declared_ones(lab):
    body = f"if (x[0] != 0.3 && x[0] > 0.29999 && x[0] < 0.30001) abort(); {TWICE}"
    twice(lab, {"v": body}, {"arguments": with_x(init={"constant": 0.3})})
    row = lab.run().iloc[0]
    assert (row.status, row.timed_on) == ("ok", "repeated")


def test_with_scalars_only_a_kept_answer_is_told_from_a_slow_start(lab):
    bodies = {
        "keeps": "static char seen[101]; if (!seen[n]) usleep(5000); seen[n] = 1; return n;",
        "once": "static int64_t kept; if (!kept) usleep(5000), kept = n; return kept;",
        "starts": "static int calls; if (!calls++) usleep(50000); return n;",
    }
    variants = {
        name: {"source": lab.source(f"{name}.c", f"{HEADERS}int64_t f(int64_t n) {{{body}}}").name}
        for name, body in bodies.items()
    }
    kernel = {"function": "f", "parameters": {"n": 100}, "arguments": {"n": {"type": "int64"}}}
    kernel |= {"returns": "int64", "variants": variants}
    lab.experiment({"kernel": kernel, "measure": {"repetitions": 2}})
    summary = lab.run()
    assert list(summary.timed_on) == ["first", "first", "repeated"]
    assert (summary.time_min_s[:2] >= 0.004).all()
    assert "calls on the same inputs were" in summary.warnings[0]


SOLVES_ITS_COPY = f"""{HEADERS}
void *prepare(int64_t n, REAL *x, REAL *y) {{
    REAL *own = calloc(n + 1, sizeof *x);
    return __builtin_memcpy(own, x, n * sizeof *x);
}}
void twice(void *state, int64_t n, REAL *x, REAL *y) {{
    static volatile REAL sum;
    REAL *own = state;
    if (!own[n]++) {{
        for (int64_t i = 0; i < n; i++) own[i] *= 2;
        for (int i = 0; i < 50000; i++) sum += own[0];
        {WORK}
    }}
    __builtin_memcpy(y, own, n * sizeof *y);
}}"""
SORTS_ITS_COPY = f"""import time
import numpy as np
def setup(n, x):
    open("setups", "a").write(".")
    return x.copy()
def twice(own, n, x):
    if (np.diff(own) < 0).any():
        time.sleep({10 * NAP})
        own.sort()
def fetch(own, n, x):
    x[:] = own
"""


@needs("valgrind")
def test_a_solver_of_its_own_copy_is_timed_and_counted_after_a_new_setup(lab):
    variant = {"source": lab.source("a.c", SOLVES_ITS_COPY).name, "setup": "prepare"}
    twice(lab, {"v": variant}, count=True, profile=True)
    row = lab.run().iloc[0]
    assert (row.status, row.timed_on) == ("ok", "first")
    assert row.time_min_s >= NAP and row.counted_flops >= 50000


def test_a_state_that_is_fetched_is_set_up_again_but_only_once_a_repetition(lab):
    source = lab.source("a.py", SORTS_ITS_COPY)
    variant = {"source": source.name, "setup": "setup", "fetch": "fetch"}
    twice(lab, {"v": variant}, {"arguments": IN_PLACE})
    lab.source("reference.py", "import numpy as np\ndef reference(x):\n    return np.sort(x)")
    lab.check()
    (log := source.with_name("setups")).write_text("")
    row = lab.measure().iloc[0]
    assert (row.status, row.timed_on) == ("ok", "first") and row.time_min_s >= 10 * NAP
    assert len(log.read_text()) <= 4 + 2 * 5 + 2 * 2  # The two kinds of pilot, and repetitions.


def test_the_workspace_of_a_new_setup_has_its_pages_before_the_timed_call(lab):
    source = f"""{HEADERS}#include <sys/mman.h>
    enum {{ SIZE = 1 << 20 }};
    void *prepare(int64_t n, REAL *x, REAL *y) {{
        void *own = mmap(0, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        return __builtin_memcpy(own, x, n * sizeof *x);
    }}
    void twice(void *state, int64_t n, REAL *unused, REAL *y) {{
        REAL *x = state;
        unsigned char has_page;
        mincore((char *)state + SIZE / 2, 1, &has_page);
        if (!x[n]++) usleep(has_page & 1 ? 20000 : 1000);
        {TWICE}
    }}"""
    twice(lab, {"v": {"source": lab.source("a.c", source).name, "setup": "prepare"}})
    assert lab.run().time_min_s[0] >= 0.02


def test_a_setup_that_only_packs_and_allocates_stays_on_repeated_inputs(lab):
    source = f"""{HEADERS}
    void *prepare(int64_t n, REAL *x, REAL *y) {{
        return __builtin_memcpy(malloc(1 << 20), x, n * sizeof *x);
    }}
    void twice(void *state, int64_t n, REAL *unused, REAL *y) {{
        REAL *x = state;
        for (int page = 1; page < 64; page++) ((volatile char *)state)[page * 4160] = 0;
        {WORK} {TWICE}
    }}"""
    twice(lab, {"v": {"source": lab.source("a.c", source).name, "setup": "prepare"}})
    row = lab.run().iloc[0]
    assert (row.status, row.timed_on) == ("ok", "repeated")


@pytest.mark.parametrize(
    ("found", "has_setup", "ratio"),
    [
        ([{"first_seconds": 9}], False, 8),
        ([{"first_seconds": 9}, {"first_seconds": 2}], False, 1),
        ([{"first_seconds": 9, "fault_seconds": 6}], True, 1),
        ([{"first_seconds": 9, "loaded_code": 1}], True, 1),
        ([{"first_seconds": 1, "later_seconds": 8}], True, 0.25),
        ([{"first_seconds": 1, "later_seconds": 8}], False, 1),
    ],
    ids=["kept", "interrupted", "workspace", "compiled", "subnormal", "slowed by others"],
)
def test_only_what_nothing_innocent_explains_counts_against_a_first_call(found, has_setup, ratio):
    usual = dict.fromkeys(HarnessResults._fields, 0) | {"later_seconds": 1, "slack_seconds": 1}
    assert first_call_ratio([HarnessResults(**usual | each) for each in found], has_setup) == ratio


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_nudging_keeps_structure_order_and_whole_numbers(dtype):
    special = [0, 1, 3, 2.0**60, np.inf, np.finfo(dtype).tiny, np.finfo(dtype).smallest_subnormal]
    near = dtype(3) + np.arange(1, 80, dtype=dtype) * np.spacing(dtype(3))
    x = np.sort(np.array([*special, *near, *np.random.default_rng(0).uniform(0, 9, 99)], dtype))
    x = np.concatenate([-x[::-1], x])
    sets = [nudged(x, steps) for steps in range(1, 129)]
    assert len({each.tobytes() for each in [x, *sets]}) == 129
    for each in sets:
        assert each.dtype == dtype and (each == -each[::-1]).all() and (each[1:] >= each[:-1]).all()
        assert (np.trunc(each) == np.trunc(x)).all() and (np.signbit(each) == np.signbit(x)).all()
        assert (each == x)[np.isin(x, np.array(special, dtype))].all()
        np.testing.assert_allclose(each, x, rtol=128 * np.finfo(dtype).eps)


@pytest.mark.parametrize("values", [[2, 0, 1], [0, 3, 3, 3], [5, 5], [0]])
def test_a_decoy_of_indices_differs_and_keeps_their_range(values):
    decoy = decoy_of(np.array(values), Slot("x", "int64", "in", (len(values),))).tolist()
    assert decoy != values and (sorted(decoy) == sorted(values) or len(set(values)) == 1)
    assert min(decoy) >= 0 and max(decoy) <= max(*values, 1)


@needs("gfortran")
@pytest.mark.parametrize("init", [{"uniform": [1, 2]}, {"constant": 2}])
def test_an_iteration_in_place_is_not_timed_on_its_converged_output(lab, init):
    source = """subroutine twice(n, x) bind(C)
        use iso_c_binding
        integer(c_int64_t), value :: n
        real(REAL_KIND) :: x(n)
        interface
            subroutine usleep(t) bind(C)
                integer, value :: t
            end subroutine
        end interface
        if (x(1) >= 1) call usleep(20)
        x = 0.5 + (x - 0.5) / 4
        x(n) = -x(n)
    end subroutine"""
    arguments = IN_PLACE | {"x": IN_PLACE["x"] | {"init": init}}
    variant = {"source": lab.source("a.f90", source).name}
    twice(lab, {"v": variant}, {"arguments": arguments, "reference": None})
    row = lab.run().iloc[0]
    assert row.status == "unchecked" and row.time_min_s >= 20e-6


def test_a_branch_predictor_does_not_learn_a_small_input(lab):
    body = """for (int64_t i = 0; i < n; i++) {
        if (x[i] > 0) { y[i] = x[i] + x[i]; __asm__ volatile("nop"); } else y[i] = 2 * x[i]; }"""
    twice(lab, {"v": body}, sweep={"n": [512, 65536]}, measure={"repetitions": 5})
    summary = lab.run()
    small, large = summary.time_min_s / summary.n
    assert small > large / 3


def test_arrays_that_a_setup_has_copied_are_not_renewed(lab):
    source = f"""{HEADERS}
    void *prepare(int64_t n, REAL *x, REAL *w, REAL *y) {{
        return __builtin_memcpy(malloc(n * sizeof *w), w, n * sizeof *w);
    }}
    void twice(void *packed, int64_t n, REAL *x, REAL *w, REAL *y) {{
        {KEEPS_LAST}
        while (n--) y[n] += ((REAL *)packed)[n];
    }}"""
    arrays = {"x": {"shape": ["n"]}, "w": {"shape": ["n"]}, "y": {"shape": ["n"], "intent": "out"}}
    variant = {"source": lab.source("a.c", source).name, "setup": "prepare"}
    twice(lab, {"v": variant}, {"arguments": {"n": {"type": "int64"}} | arrays})
    lab.source("reference.py", "def reference(x, w):\n    return 2 * x + w")
    row = lab.run().iloc[0]
    assert row.status == "ok" and row.time_min_s >= NAP
    assert schedules(lab)[0].renewed == ("x",)


@pytest.mark.parametrize("slow", ["calls <= 5", "calls == 3"])
def test_slow_first_calls_are_warm_up(lab, slow):
    lab.source("a.c", c_source(f"static int calls; ++calls; if ({slow}) usleep(60000); {TWICE}"))
    twice(lab, {"v": {"source": "a.c"}}, measure={"repetitions": 1})
    assert lab.run().time_s[0] < 0.006
    assert schedules(lab)[0].warm_up >= int(slow[-1])


@needs("valgrind")
def test_the_counted_call_is_of_the_kind_that_is_timed(lab):
    body = f"""static REAL last[100]; static volatile REAL sum;
        if (__builtin_memcmp(last, x, sizeof last)) for (int i = 0; i < 50000; i++) sum += x[0];
        __builtin_memcpy(last, x, sizeof last);
        {TWICE}"""
    twice(lab, {"v": body}, count=True)
    assert lab.run().counted_flops[0] >= 50000


def command(lab, script, **experiment):
    lab.source("p.sh", f'{script}\nawk \'{{ printf "%.17g\\n", \'"$factor"\' * $1 }}\' "$1" > "$2"')
    words = ["sh", "p.sh", "{x:text}", "{y:text}", str(lab.root / "state")]
    (lab.root / "state").mkdir()
    variant = {"command": words, "source": "p.sh", "metrics": {"time_s": r"took (\S+)"}}
    twice(lab, {"v": variant}, **experiment)
    lab.check()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JOB_ID", "timing")  # A job's own variable does not cause another check.
        return lab.measure().iloc[0]


def test_a_commands_timed_runs_are_checked(lab):
    row = command(lab, 'echo took 1; factor=2; if [ "$JOB_ID" = timing ]; then factor=3; fi')
    assert row.status == "wrong" and "while being timed" in row.message


@pytest.mark.parametrize("x", [{}, {"init": {"constant": 0.3}}], ids=["drawn", "constant"])
def test_a_command_that_keeps_its_answers_on_disk_is_timed_on_new_inputs(lab, x):
    script = """factor=2 kept=$3/$(cksum < "$1")
        if [ -e "$kept" ]; then echo took 0.01; else echo took 1; fi; : > "$kept" """
    row = command(lab, script, kernel={"arguments": with_x(**x)})
    assert (row.status, row.timed_on, row.time_min_s) == ("ok", "new", 1)


def test_a_commands_slow_first_runs_are_dropped(lab):
    script = "echo >> runs; if [ $(wc -l < runs) -le 4 ]; then echo took 1; else echo took 0.1; fi"
    variant = {"command": ["sh", "-c", script], "metrics": {"time_s": r"took (\S+)"}}
    lab.experiment({"kernel": {"variants": {"v": variant}}, "measure": {"repetitions": 5}})
    row = lab.run().iloc[0]
    assert (row.repetitions, row.time_max_s) == (5, 0.1)


@pytest.mark.parametrize(
    ("times", "count"),
    [([9, 9, 1, 1], 2), ([9, 1], 0), ([2, 1, 1], 0), ([1, 9, 1, 1], 0), ([9, 1, 9, 1], 0)],
)
def test_warm_up_rounds(times, count):
    assert warm_up_rounds(times) == count


@pytest.mark.parametrize(
    ("ratios", "is_new"),
    [
        ([(0.99, 1.0, 1.01)], [False]),
        ([(1.06, 1.08, 1.1)], [False]),
        ([(0.9, 1.5, 3.0)], [False]),
        ([(0.4, 0.5, 0.6)], [True]),
        ([(1.09, 1.11, 1.13), (1.07, 1.09, 1.11), (0.99, 1.0, 1.01)], [True, True, False]),
    ],
)
def test_only_a_steady_difference_counts_and_near_equals_are_timed_alike(ratios, is_new):
    pilots = [Pilot(Schedule(ratio=ratio), (low, high)) for low, ratio, high in ratios]
    assert [schedule.on_new_inputs for schedule in choose_schedules(pilots)] == is_new


@pytest.mark.parametrize(
    ("ratios", "is_new"),
    [
        ([1.0], False),
        ([20], True),
        ([1.3, 1.2], True),
        ([1.3, 1.0, 1.2], True),
        ([1.3, 1.0, 1.0], False),
        ([0.35, 1.3, 1.0], False),
    ],
)
def test_a_doubtful_difference_must_show_in_two_pilots_and_others_cost_one(ratios, is_new):
    pilots = [Pilot(Schedule(ratio=ratio), (ratio, ratio)) for ratio in reversed(ratios)]
    (schedule,) = choose_schedules([confirmed(pilots.pop(), pilots.pop)])
    assert schedule.on_new_inputs == is_new and not pilots
