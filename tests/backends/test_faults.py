from unittest import mock

import numpy as np
import pytest

from rooflab.backends.scratch import Scratch
from rooflab.engine.user_process import Converted, read_value, write_value
from tests.lab import processes_under
from tests.support import TWICE, statuses, twice

ONCE = "static int once; if (!once++)"
FAULTS = {
    "segfault": ("*(volatile int *)0 = 1;", "crashed", "SIGSEGV"),
    "abort": ('fputs("last words", stderr); abort();', "crashed", "last words"),
    "exit": ("exit(0);", "crashed", "exited with status 0"),
    "hang": ("for (;;) pause();", "timeout", "measure.timeout"),
    "flood": ('for (;;) puts("a line of output that never ends");', "crashed", "16 MiB"),
    "glutton": ("for (;;) *(volatile char *)malloc(4000) = 1;", "crashed", "measure.memory"),
    "hang_in_children": ("fork(); fork(); setsid(); for (;;) pause();", "timeout", "ran for"),
    "kills_its_group": ("int kill(int, int); kill(0, 9);", "crashed", "SIGKILL"),
    "late_crash": (
        f"static int calls; if (++calls > 50) abort(); {TWICE}",
        "crashed",
        "being timed",
    ),
    "far_overrun": ("for (int64_t i = 0;; i++) ((volatile REAL *)y)[i] = 0;", "crashed", "SIGSEGV"),
    "daemon": (
        f"{ONCE} if (!fork()) {{ setsid(); if (fork()) _exit(0); for (;;) pause(); }} {TWICE}",
        "ok",
        "",
    ),
    "both_return": (f"{ONCE} fork(); {TWICE}", "ok", ""),
    "fine": (TWICE, "ok", ""),
}


def test_a_faulty_kernel_costs_its_own_points_and_leaves_no_process(lab):
    limits = {"repetitions": 2, "timeout": "3 s", "memory": "100 MiB"}
    twice(lab, {name: body for name, (body, _, _) in FAULTS.items()}, measure=limits)
    summary = lab.run().fillna({"message": ""})
    assert statuses(summary) == {name: status for name, (_, status, _) in FAULTS.items()}
    for message, (_, _, words) in zip(summary.message, FAULTS.values(), strict=True):
        assert words in message
    assert (summary.time_s.notna() == (summary.status == "ok")).all()
    assert processes_under(lab.root) == []


def test_a_timeout_is_tried_again_only_under_another_limit(lab):
    slow = {"slow": f"{ONCE} usleep(600000); {TWICE}"}
    twice(lab, slow, measure={"timeout": "0.1 s"})
    (first,), (second,) = lab.check(), lab.check()
    assert (first.status, second.created) == ("timeout", first.created)
    twice(lab, slow, measure={"timeout": "30 s"})
    assert lab.check()[0].status == "ok"


@pytest.mark.parametrize("function", ["reference", "inputs"])
def test_a_faulty_reference_or_inputs_costs_its_own_points(lab, function):
    faults = {
        "ctypes.string_at(0)": "was ended by SIGSEGV",
        "os._exit(0)": "exited with status 0",
        "ctypes.PyDLL(None).pause()": "measure.timeout",
        "hoard = b'x' * 2**28; time.sleep(60)": "measure.memory",
        "raise KeyboardInterrupt": ".py:7 raised KeyboardInterrupt",
        "os.fork() or os.fork() or time.sleep(60)": "",
        "pass": "",
    }
    sweep = {"n": list(range(1, len(faults) + 1))}
    limits = {"repetitions": 1, "timeout": "2 s", "memory": "100 MiB"}
    twice(lab, kernel={"inputs": "inputs.py"}, sweep=sweep, measure=limits)
    lab.source("inputs.py", "def inputs(): return {}")
    arguments, result = ("n, x", "2 * x") if function == "reference" else ("n", "{}")
    cases = "".join(f"    if n == {n}: {fault}\n" for n, fault in enumerate(faults, 1))
    source = f"import ctypes, os, time\ndef {function}({arguments}):\n{cases}    return {result}"
    lab.source(f"{function}.py", source)
    with mock.patch("rooflab.engine.evaluator._PYTHON_BYTES", 0):
        summary = lab.run().fillna({"message": ""})
    assert list(summary.status) == [
        "crashed",
        "crashed",
        "timeout",
        "crashed",
        "crashed",
        "ok",
        "ok",
    ]
    for message, words in zip(summary.message, faults.values(), strict=True):
        assert words in message
    assert processes_under(lab.root) == []


def test_arrays_reach_a_function_and_come_back_in_any_layout():
    large = np.arange(600_000, dtype=np.float32).reshape(3, -1)
    sent = {"wide": Converted(large, np.float64), "columns": large.T, "gaps": large[:, ::7]}
    sent |= {"none": np.zeros((0, 2)), "one": np.array(True), "text": "a"}
    with Scratch() as file:
        write_value(file.descriptor, sent)
        got = read_value(file.descriptor)
    assert got["wide"].dtype == np.float64 and got["wide"].flags.writeable
    assert all(np.array_equal(got[name], value) for name, value in (sent | {"wide": large}).items())
