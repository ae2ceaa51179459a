from rooflab.analysis.explanation import NOTHING, explain
from rooflab.store.counts import Counts, Origin, Tally


def counts(instructions, widths, dram=1000, functions=(), loops=(), build="timed"):
    total = Tally({"fp64": 800}, 0, widths, instructions=instructions)
    total.traffic.update(L1=8000, DRAM=dram)
    functions, loops = (
        {k: Tally(instructions=v) for k, v in dict(e).items()} for e in (functions, loops)
    )
    return Counts(0, total, Origin("counted", build), functions=functions, loops=loops)


def test_it_names_what_changed_and_follows_a_loop_that_moved():
    before = counts(1000, {256: 800}, 1024, {"f": 900, "g": 100}, {"f:3": 100, "f:12": 790})
    after = counts(1500, {0: 800}, 4096, {"f": 1390, "g": 110}, {"f:9": 100, "f:18": 1280})
    assert explain(before, after) == (
        "Instructions rose by 50.0%, from 1,000 to 1,500.",
        "The share of FLOPs in vector instructions fell from 100% to 0%.",
        "The traffic of DRAM rose 4-fold, from 1 KiB to 4 KiB.",
        "The instructions of the function f rose by 54.4%, from 900 to 1,390.",
        "The instructions of the loop at f:18 rose by 62.0%, from 790 to 1,280.",
    )
    assert explain(after, before)[0] == "Instructions fell by 33.3%, from 1,500 to 1,000."


def test_it_claims_nothing_that_was_not_counted():
    one = counts(1000, {0: 800})
    assert explain(one, counts(1001, {0: 800}, 1020)) == (NOTHING,)
    assert "different methods" in explain(one, counts(2000, {0: 800}, build="x86-64-v3"))[0]
    lacking = Counts(0, Tally(), notes=("Valgrind is missing.",))
    assert explain(one, lacking) == ("The instructions were not counted. Valgrind is missing.",)
