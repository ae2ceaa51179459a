"""Traces that are written out by hand, with the addresses and branches that a run would give."""

import random

import numpy as np
import pytest

from rooflab.toolchain.instruction_traces import (
    STEP,
    add_mispredictions,
    falsely_shared,
    read_trace,
)

ADD_TO_SUM, LOAD, STORE = "f20f5800", "f20f1000", "f20f1100"  # addsd, movsd and movsd with [rax]
CHASE, COMPARE, NEXT = "488b00", "833800", "4883c008"  # mov rax, [rax]; cmp [rax], 0; add rax, 8
SKIP, NOP, BACK = "7401", "90", "ebf0"


def trace_of(body, addresses, thread=0, skips=lambda _: False):
    """One iteration for each value of rax. The instruction after SKIP is left out if it `skips`."""
    steps = []
    for number, rax in enumerate(addresses):
        at, is_skipped = 0x1000, skips(number)
        for code in body:
            if not (code == NOP and is_skipped):
                steps.append(([rax] + [0] * 15, at, bytes.fromhex(code).ljust(16, b"\0")))
            at += len(code) // 2
    return read_trace(thread, np.array(steps, STEP).tobytes())


def walk(step):
    return range(1 << 20, (1 << 20) + 100 * step, step)


def test_a_sum_is_a_chain_and_a_copy_is_none():
    summed = trace_of([ADD_TO_SUM, NEXT, BACK], walk(8)).amounts
    assert summed["chain_additions"] == pytest.approx(100, rel=0.03)
    assert (summed["scalar_flops"], summed["taken_branches"]) == (100, 99)
    assert summed["lines"] == pytest.approx(100 / 8, abs=1.5)
    assert not trace_of([LOAD, STORE, NEXT, BACK], walk(8)).amounts["chain_additions"]
    through_memory = trace_of([LOAD, ADD_TO_SUM, STORE, BACK], [4096] * 100).amounts
    assert through_memory["chain_reloads"] == pytest.approx(100, rel=0.03)


@pytest.mark.parametrize(
    ("addresses", "kinds"),
    [
        (walk(64), set()),
        (walk(800), {"strided"}),
        (walk(4096), {"strided", "conflicting"}),
        (random.Random(0).sample(range(0, 1 << 30, 64), 100), {"scattered"}),
    ],
)
def test_the_order_of_the_addresses(addresses, kinds):
    amounts = trace_of([CHASE, BACK], addresses).amounts
    assert amounts["lines"] == pytest.approx(100)
    assert amounts["chain_loads"] == pytest.approx(100, rel=0.03)
    assert {k for k in ("strided", "conflicting", "scattered") if amounts[f"{k}_lines"]} == kinds


def test_only_a_branch_without_a_pattern_is_mispredicted():
    chance = random.Random(1)
    for skips, expected in ((lambda _: chance.random() < 0.5, 50), (lambda n: n % 3 == 0, 0)):
        trace = trace_of([COMPARE, SKIP, NOP, NEXT, BACK], walk(8), skips=skips)
        add_mispredictions([trace])
        assert trace.amounts["mispredictions"] == pytest.approx(expected, abs=10)


@pytest.mark.parametrize(("apart", "count"), [(8, 2), (64, 0), (0, 0)])
def test_false_sharing_is_of_one_line_and_different_bytes(apart, count):
    traces = [trace_of([STORE, BACK], [4096 + t * apart] * 30, thread=t) for t in (0, 1)]
    assert len(falsely_shared(traces)) == count
