"""Function objects, in `Lab.run` and in `rooflab.bench`."""

import re
import threading

import numpy as np
import pytest

import rooflab
from rooflab.pipeline.function_objects import with_files

QUICK = {"repetitions": 2}


def statuses(run):
    return dict(zip(run.summary.variant, run.summary.status, strict=True))


def test_a_function_is_measured_again_when_it_or_its_data_changes(lab):
    weights = np.arange(9.0)

    def experiment(function):
        arguments = {"x": {"shape": [9]}, "y": {"shape": [9], "intent": "out"}}
        kernel = {"arguments": arguments, "reference": lambda x, unused=1: x * np.arange(9)}
        kernel["variants"] = {"v": {"source": function}}
        return {"kernel": kernel, "measure": QUICK}

    def run(function):
        kernel = with_files(lab.workspace, experiment(function), "e")["kernel"]
        for keys, key in ((kernel, "reference"), (kernel["variants"]["v"], "source")):
            keys[key] = f"../../{keys[key]}"
        lab.experiment({"kernel": kernel})
        return lab.check()[0].status, len(lab.records("checks"))

    def weighted(x):
        return x * weights

    assert list(rooflab.Lab(lab.root).run(experiment(weighted), name="e").summary.status) == ["ok"]
    first = run(weighted)
    assert run(weighted) == first == ("ok", first[1])
    assert run(lambda x: x + weights) == ("wrong", first[1] + 1)
    weights[8] = 0
    assert run(weighted) == ("wrong", first[1] + 2)


def test_bench_infers_what_is_returned_and_passes_other_values_as_they_are(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = np.random.default_rng(0).random((20, 30), np.float32)

    def first(x, rows, scale, *, how):
        assert type(scale) is float and rows.dtype == np.int32
        return getattr(x[rows] * scale, how)(axis=1), float(x.sum()), x.argmax()

    def second(a, r, s, how):
        assert a.dtype == np.float32
        return a.sum(1)[r] * s, a.sum(0).sum(), a.argmax()

    def wrong(a, r, s, how):
        return a.sum(1)[r] * s, a.sum(), a.argmin()

    args = (x, np.array([3, 1], np.int32), 0.3)
    run = rooflab.bench([first, second, wrong], args, {"how": "sum"}, measure=QUICK, flops=600)
    assert statuses(run) == {"first": "ok", "second": "ok", "wrong": "wrong"}, run
    assert set(run.summary.precision) == {"fp32"} and run.summary.speedup[0] == 1
    assert 0 < run.summary.max_rel_error[0] < 1e-5 and run.summary.gflops[0] > 0
    assert re.search(r"second +[\d.]+ .s +[\d.]+x +ok\nwrong +wrong: .*result2", repr(run))
    assert not list(tmp_path.iterdir())


def test_bench_infers_an_array_that_is_changed_and_leaves_the_callers_alone():
    x = np.random.default_rng(0).random(50)
    before = x.copy()
    functions = {"in_place": lambda x: x.sort(), "copy": np.sort, "idle": lambda x: None}
    run = rooflab.bench(functions, (x,), measure=QUICK, fresh=True)
    assert run._record.front_end == "rooflab.bench"
    assert statuses(run) == {"in_place": "ok", "copy": "ok", "idle": "wrong"}, run
    assert (x == before).all()


def test_bench_keeps_every_type_and_the_order_in_memory():
    rng = np.random.default_rng(0)
    image = np.asfortranarray(rng.integers(0, 256, (16, 20), np.uint8))
    z = (rng.random(20) + 1j * rng.random(20)).astype(np.complex64)

    def first(image, mask, z):
        return {"wrapped": image + image, "chosen": z[mask] * z[mask], "bright": image > 99}

    def second(image, mask, z):
        assert image.flags.f_contiguous and z.dtype == np.complex64
        return image << 1, (z**2)[mask], image >= 100

    run = rooflab.bench([first, second], (image, rng.random(20) < 0.5, z), measure=QUICK)
    assert statuses(run) == {"first": "ok", "second": "ok"}, run


@pytest.mark.parametrize(
    ("function", "args", "words"),
    [
        (np.sum, np.ones(3), r"write args=\(x,\)"),
        (lambda: 1 / 0, (), "raised ZeroDivisionError"),
        (lambda x: None, (np.ones(3),), "returns nothing and changes no array"),
        (lambda: "text", (), "returns a str"),
        (lambda lock: 1, (threading.Lock(),), "cannot pickle"),
        ("np.sum", (), "must be a function, or a dict"),
    ],
)
def test_bad_input_to_bench(function, args, words):
    with pytest.raises(rooflab.RooflabError, match=words):
        rooflab.bench(function, args)
