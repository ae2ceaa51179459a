import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rooflab.analysis.summary import summarize
from rooflab.core.cells import escape, unescape
from rooflab.report.tables.folder import csv_text, table, tables
from tests.support import outcome, run_of


@pytest.mark.parametrize(
    "text", ["=1+1", "+1", "@SUM(A1)", "-2+3", "-cmd|' /C calc'!A0", " =1", "\t=1"]
)
def test_a_formula_stays_text(text):
    assert escape(text) == f"'{text}"


def test_compiler_flags_stay_as_they_are():
    assert escape("-O3 -march=native") == "-O3 -march=native"


@given(st.text("'=+-@ a(1"))
def test_escaping_can_be_undone(text):
    assert unescape(escape(text)) == text


def test_what_is_unknown_is_empty_and_whole_numbers_stay_whole():
    results = summarize(run_of(outcome("a"), outcome("b", tunables={"TILE": 16})))
    first, second = csv.DictReader(io.StringIO(csv_text(table(results, "summary"))))
    assert (first["TILE"], second["TILE"], first["flops"]) == ("", "16", "2000000000")
    assert {first[column] for column in ("roof_gflops", "bound", "speedup", "verdict")} == {""}
    assert (
        csv_text(table(results, "samples"))
        .splitlines()[0]
        .endswith(",n,TILE,repetition,time_s,calls")
    )


def test_our_column_gives_way_to_a_parameter():
    results = summarize(run_of(outcome(parameters={"stop_reason": 7})))
    (row,) = csv.DictReader(io.StringIO(csv_text(table(results, "summary"))))
    assert (row["stop_reason"], row["rooflab_stop_reason"]) == ("7", "fixed")


def test_tables_hold_numbers_and_plain_text_and_their_files_are_escaped():
    first = outcome("=a", (1.5, 2.5), tunables={"SEED": 2**63 + 1, "TILE": 8})
    found = tables(summarize(run_of(first, outcome("b", (3.0,)))))
    assert list(found) == ["summary", "samples", "best"]
    summary, samples, _ = found.values()
    assert list(summary.variant) == ["=a", "b"]
    assert {summary[name].dtype.kind for name in ("TILE", "time_s", "speedup", "flops")} == {"f"}
    assert samples[["repetition", "time_s"]].values.tolist() == [[1, 1.5], [2, 2.5], [1, 3]]
    text = csv_text(summary[["variant", "SEED", "TILE", "speedup"]], header=False)
    assert text == f"'=a,{2**63 + 1},8,\nb,,,\n"


def test_a_table_that_does_not_apply_is_none():
    results = summarize(run_of(outcome()))
    assert (table(results, "functions"), table(results, "unheard of")) == (None, None)
