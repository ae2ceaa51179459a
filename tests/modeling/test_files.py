import io
import json

import pandas as pd
import pytest
from click.testing import CliRunner

from rooflab.cli.model import model
from rooflab.core.errors import RooflabError
from rooflab.importers.extrap import read_extrap_file

SIZES = (2, 4, 8, 16, 32)


def region(name, function, sizes=SIZES):
    return f"REGION {name}\n" + "".join(f"DATA {function(p)} {function(p)}\n" for p in sizes)


RECORD = ["record_error", "record_held"]
HEAD = "PARAMETER p\nPOINTS 2 4 8 16 32\nMETRIC time\n"
TEXT = HEAD + region("now", lambda p: 100 + p) + region("later", lambda p: 0.01 * p**2)


def modelled(path, *arguments):
    result = CliRunner().invoke(model, [str(path), *map(str, arguments)], catch_exceptions=False)
    return pd.read_csv(io.StringIO(result.stdout)), result.stderr


def test_regions_are_ranked_by_their_cost_at_the_target(lab):
    table, _ = modelled(lab.write("m.txt", TEXT), "--at", "p=2**8")
    assert list(table) == ["region", "metric", "formula", "p", "value", "lo", "hi", *RECORD]
    assert list(table.region) == ["later", "now"]
    assert list(table.formula) == ["0.01 * p**2", "100 + p"]
    assert list(table.value) == pytest.approx([655.36, 356], rel=1e-3)


def test_one_bad_region_does_not_stop_the_others(lab):
    bad = region("short", float, SIZES[1:]) + region("long", float, (*SIZES, 64))
    bad += region("holed", float).replace("DATA 8.0", "DATA nan")
    table, messages = modelled(
        lab.write("m.txt", HEAD + bad + region("good", float)), "--at", "p=64"
    )
    assert dict(zip(table.region, table.value.round(), strict=True)) == {"holed": 64, "good": 64}
    assert "m.txt:8: short (time): there are 4 DATA lines for 5 POINTS" in messages
    assert "m.txt:15: long (time): there are 6 DATA lines for 5 POINTS" in messages
    assert "m.txt:19: holed (time): 'nan' is not a finite number" in messages


@pytest.mark.parametrize(
    ("text", "at", "message"),
    [
        (TEXT, "P=64", "Did you mean 'p'"),
        (TEXT, "p", "give each parameter once"),
        (TEXT, "p=0", "must be from"),
        (TEXT.replace("DATA", "DATUM", 1), "p=64", "m.txt:5: 'DATUM' is not a keyword"),
        ("PARAMETER p\nPOINTS 2 4\n" + region("r", float, (2, 4)), "p=64", "no region could"),
    ],
)
def test_bad_input_is_named(lab, text, at, message):
    with pytest.raises(RooflabError, match=message):
        modelled(lab.write("m.txt", text), "--at", at)


def test_every_format_gives_the_same_prediction(lab):
    rows = [(p, n, 2.0 * n / p + 1) for p in SIZES for n in SIZES]
    lines = [{"params": {"p": p, "n": n}, "callpath": "r", "value": t} for p, n, t in rows]
    points = [{"point": [p, n], "values": [t]} for p, n, t in rows]
    files = {
        "a.csv": "p;n;time_s\r\n"
        + "".join(f"{p};{n};{t}\r\n".replace(".", ",") for p, n, t in rows),
        "a.jsonl": "\n".join(map(json.dumps, lines)),
        "a.json": json.dumps({"parameters": ["p", "n"], "measurements": {"r": {"time": points}}}),
    }
    for name, text in files.items():
        copy = lab.root / f"{name}.txt"
        table, _ = modelled(lab.write(name, text), "--at", "n=640,p=64", "--export", copy)
        assert list(table.value) == pytest.approx([21], rel=1e-3)
        assert modelled(copy, "--at", "p=64,n=640")[0].value[0] == table.value[0]


def test_a_parameter_that_is_not_asked_for_tells_regions_apart(lab):
    text = "p,n,time_s\n" + "".join(f"{p},{n},{p * n}\n" for p in SIZES for n in (1, 3))
    table, _ = modelled(lab.write("a.csv", text), "--at", "p=100")
    assert dict(zip(table.region, table.value.round(), strict=True)) == {"n=3": 300, "n=1": 100}


@pytest.mark.parametrize(
    ("file", "parameters", "series", "points"),
    [
        ("relearn.txt", ("p", "n"), 14, 25),
        ("lulesh.txt", ("p", "size"), 12, 25),
        ("segmented.txt", ("p",), 1, 10),
        ("three_parameters.txt", ("x", "y", "z"), 1, 125),
        ("old_form.json", ("x",), 1, 5),
        ("new_form.json", ("x", "y"), 4, 5),
        ("sparse.jsonl", ("x", "y"), 1, 25),
        ("talpas.txt", ("x",), 1, 5),
    ],
)
def test_the_files_of_extra_p_are_read_whole(samples, file, parameters, series, points):
    found = read_extrap_file(samples / "scaling" / file)
    assert (found.parameters, len(found.series), found.faults) == (parameters, series, ())
    assert len(found.series[0].repetitions) == points
    assert len(modelled(samples / "scaling" / file)[0]) == series
