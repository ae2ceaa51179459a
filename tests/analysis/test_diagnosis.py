"""Made-up evidence on a round machine. benchmarks/diagnosis.py has real kernels."""

from dataclasses import replace

import pytest

from rooflab.analysis.advice import with_trials
from rooflab.analysis.counted import Counted, judge_by_level, mix_of
from rooflab.analysis.diagnosis import diagnose, diagnose_part
from rooflab.analysis.evidence import Evidence
from rooflab.analysis.profile import Hotspot
from rooflab.analysis.program_diagnosis import from_parts
from rooflab.analysis.roofline import judge
from rooflab.analysis.shares import CATEGORIES, Usage
from rooflab.analysis.summary import summarize
from rooflab.core.statistics import Estimate
from rooflab.core.workspace import SHIPPED
from rooflab.machine.roof import Level, Roof
from rooflab.spec.hardware import load_hardware
from rooflab.spec.layout import Work
from rooflab.store.counts import Counts, Origin, Remark, Tally, WarpActivity
from rooflab.store.symptoms import Demand, SourceLine, Symptoms, TracedLoop, TriedStep
from tests.support import outcome, run_of

# 2.5 GHz, two FMAs of 256 bits a cycle, and 20 cycles for a mispredicted branch.
PEAKS = {"fp64": 40e9, "fp64_scalar": 10e9, "int32": 60e9, "int64_chain": 2.5e9}
PEAKS |= {"fp64_chain": 0.625e9, "fp64_add_chain": 1e9, "int64_misprediction": 0.125e9}
PEAKS |= {"fp64_division": 2e9, "fp64_scalar_division": 0.5e9}
PATTERNS = dict.fromkeys(("load", "store", "copy", "triad", "update", "daxpy"), 8e9)
LEVELS = (Level("L1", 3e4, 200e9), Level("L2", 1e6, 100e9), Level("DRAM", None, 20e9, PATTERNS))
ROOF = Roof(1, PEAKS, LEVELS, vector_bits=256)
DENSE = Work(40e6, None, 1e4, 1e4, 1e4, 0, 0)  # 1 ms at the roof, as is the next.
STREAM = Work(1e6, None, 20e6, 20e6, 20e6, 0, 0)
IN_PLACE = replace(STREAM, read=0, updated=20e6)
TINY = Work(40, None, 8, 8, 8, 0, 0)
LINE = SourceLine("k.c", 13, "y[i] += x[i];")
VECTORS = {"instructions": 6e6, "multiplications": 5e6, "vector_operations": 5e6, "flops": 40e6}
VECTORS |= {"vector_bytes": 160e6}
SCALARS = {"instructions": 25e6, "multiplications": 20e6, "flops": 40e6, "scalar_flops": 40e6}
MOVING = {"instructions": 1e6, "issued": 1e6, "flops": 1e6, "lines": 3e5}


def diagnosed(work, seconds, demand=None, traffic=None, threads=1, remark="", own=True, **more):
    """`demand` is that of one call. The trace has a millionth of it."""
    position = judge(ROOF, work, seconds, ("fp64",))
    counted = symptoms = None
    if demand:
        served = dict.fromkeys(("L2", "DRAM"), traffic or 0)
        total = Tally(widths={}, instructions=demand["instructions"], traffic=served)
        counts = Counts(0, total, Origin("counted"), Origin("simulated"))
        counted = Counted(counts, mix_of(total), work.flops, compulsory=position)
        position, _ = judge_by_level(position, ROOF, counts, work.flops, seconds)
        traced = Demand(**{name: amount / 1e6 for name, amount in demand.items()})
        loop = TracedLoop("f" if own else "pow", None, own, 1, traced, (LINE,), 4096)
        symptoms = Symptoms(0, loops=(loop,), remarks=(Remark("k.c", 12, remark),) * bool(remark))
    return diagnose(Evidence(seconds, work, threads, ROOF, position, counted, symptoms, **more))


CASES = [
    ("at_roof", "core", (DENSE, 1.5e-3, VECTORS), {}),
    ("at_roof", "memory", (STREAM, 3e-3), {}),  # A third of the roof, but most of its pattern's.
    ("at_roof", "memory", (STREAM, 1.5e-3, MOVING | {"scalar_flops": 1e6}, 20e6), {}),
    ("at_roof", "memory", (IN_PLACE, 60e-3, MOVING | {"written_lines": 3e5}, 600e6), {}),
    ("excess_traffic", "memory", (STREAM, 60e-3, MOVING, 600e6), {}),
    ("excess_traffic", "memory", (STREAM, 20e-3, MOVING | {"strided_lines": 3e5}, 160e6), {}),
    ("cache_conflicts", "memory", (STREAM, 20e-3, MOVING | {"conflicting_lines": 3e5}, 160e6), {}),
    ("memory_latency", "memory", (STREAM, 30e-3, MOVING | {"scattered_lines": 3e5}, 20e6), {}),
    ("not_vectorized", "core", (DENSE, 4.2e-3, SCALARS), {}),
    ("aliasing", "core", (DENSE, 4.2e-3, SCALARS), {"remark": "possible aliasing"}),
    ("library_calls", "core", (DENSE, 4.2e-3, SCALARS), {"own": False}),
    ("dependency_chain", "core", (DENSE, 20e-3, SCALARS | {"chain_additions": 20e6}), {}),
    ("no_fma", "core", (DENSE, 1.8e-3, VECTORS | {"vector_operations": 10e6, "vector_bytes": 320e6, "fusable_flops": 40e6}), {}),
    ("division", "core", (DENSE, 5e-3, VECTORS | {"divided_lanes": 10e6}), {}),
    ("instruction_bound", "core", (DENSE, 5e-3, VECTORS | {"shuffles": 12e6}), {}),
    ("branch_misses", "branches", (DENSE, 5e-3, VECTORS | {"mispredictions": 5e5}), {}),
    ("denormals", "core", (DENSE, 10e-3, VECTORS), {"usage": Usage(denormals=0.9)}),
    ("system_time", "system", (DENSE, 5e-3, VECTORS), {"usage": Usage(system=0.8)}),
    ("false_sharing", "memory", (DENSE, 5e-3, VECTORS), {"usage": Usage(false_sharing=1), "threads": 2}),
    ("load_imbalance", "waiting", (DENSE, 3e-3, VECTORS), {"usage": Usage(waiting=0.6, imbalance=0.5), "threads": 2}),
    ("poor_scaling", "waiting", (DENSE, 3e-3, VECTORS), {"usage": Usage(waiting=0.6, serial=0.5), "threads": 2}),
    ("poor_scaling", "core", (DENSE, 2.1e-3), {"efficiency": 0.5, "threads": 2}),
    ("at_roof", "memory", (STREAM, 3e-3), {"efficiency": 0.5, "threads": 2}),
    ("system_time", "core", (DENSE, 6e-3, SCALARS), {"usage": Usage(system=0.29)}),
    ("too_small", "core", (TINY, 20e-9), {}),
    ("unknown", "core", (DENSE, 5e-3), {}),
    ("unknown", "core", (DENSE, 5e-3, VECTORS), {}),
]  # fmt: skip


@pytest.mark.parametrize(("word", "limit", "arguments", "more"), CASES)
def test_each_flaw_has_its_word_and_its_share(word, limit, arguments, more):
    found = diagnosed(*arguments, **more)
    assert (found.word, found.shares.limited_by) == (word, limit)
    assert sum(getattr(found.shares, name) for name in CATEGORIES) == pytest.approx(1)
    assert all(text[0].isupper() or text[0].isdigit() for text in (found.finding, found.step))
    assert found.finding.endswith(".")


def test_a_short_call_with_much_work_is_not_too_small():
    work = replace(TINY, flops=1000)
    busy = {"instructions": 1300, "multiplications": 500, "flops": 1000, "scalar_flops": 1000}
    assert diagnosed(work, 95e-9, busy).word == "not_vectorized"
    assert diagnosed(TINY, 20e-9, {"instructions": 60, "issued": 60}).word == "too_small"


def test_a_short_threaded_call_that_streams_at_its_patterns_bandwidth_is_not_too_small():
    work = Work(1e3, None, 4e4, 2e6, 4e4, 0, 0)
    assert diagnosed(work, 6e-6, threads=2).word == "at_roof"
    assert diagnosed(replace(work, bytes=4e3, read=4e3), 6e-6, threads=2).word == "too_small"


def test_wider_vectors_are_tried_only_on_a_core_that_has_them(monkeypatch):
    demand = VECTORS | {"loads": 1e7, "vector_loads": 1e7}
    assert "wide" not in diagnosed(DENSE, 2.3e-3, demand).remedies
    monkeypatch.setitem(globals(), "ROOF", replace(ROOF, vector_bits=512))
    for seconds, word in ((2.3e-3, "instruction_bound"), (1.9e-3, "at_roof")):
        found = diagnosed(DENSE, seconds, demand)
        assert (found.word, "wide" in found.remedies) == (word, True)
        assert "256 bits, on a core that has 512" in found.finding
    assert "wider" in found.step
    assert "wider" not in with_trials(found, [TriedStep("wide", "", 1, 0.9, 1.1)], None).step


def test_the_shares_are_the_model_s_times():
    """1 ms of FMAs plus a tenth, 2 ms of mispredictions, and a fifth of 10 ms in the system."""
    demand = VECTORS | {"mispredictions": 2.5e5, "scattered_lines": 1e5, "lines": 1e5}
    work = replace(DENSE, working_set=1e8)
    found = diagnosed(work, 10e-3, demand, 6.4e6, usage=Usage(system=0.2))
    shares = [getattr(found.shares, name) for name in CATEGORIES]
    assert shares == pytest.approx([0.11, 0.49, 0.2, 0.2, 0])
    assert (found.word, found.share, found.lines) == (
        "memory_latency",
        pytest.approx(0.49),
        (LINE,),
    )


def test_data_in_l1_are_not_explained_by_memory_and_the_misfit_is_told():
    found = diagnosed(DENSE, 5e-3, VECTORS | {"lines": 1e6, "scattered_lines": 1e6})
    assert (found.shares.memory, found.shares.explained) == (0, pytest.approx(0.2))
    assert "only 20% of the measured time" in found.finding
    assert "2.0 times the measured" in diagnosed(DENSE, 2e-3, SCALARS).finding


def test_counters_replace_the_model():
    usage = Usage(system=0.2, topdown={"core": 0.25, "memory": 0, "branches": 0.75})
    found = diagnosed(DENSE, 5e-3, VECTORS, usage=usage)
    assert (found.word, found.shares.source) == ("branch_misses", "counters")
    assert found.shares.branches == pytest.approx(0.6)


def test_the_findings_name_the_cause():
    assert (
        "k.c:12: possible aliasing"
        in diagnosed(DENSE, 4e-3, SCALARS, remark="possible aliasing").finding
    )
    assert "bound by shuffles" in diagnosed(DENSE, 5e-3, VECTORS | {"shuffles": 12e6}).finding
    faulting = Usage(system=0.29, page_faults=1e5)
    assert "100,000 page faults" in diagnose_part(1, None, ROOF, usage=faulting)[1].finding
    assert "count: true" in diagnosed(DENSE, 5e-3).step
    branchy = VECTORS | {"mispredictions": 5.04e5}
    assert "About 500,000 branches" in diagnosed(DENSE, 5e-3, branchy).finding
    assert "probe: true" in summarize(run_of(outcome())).rows[0].diagnosis.step


def test_a_loop_of_a_program_is_judged_by_its_counts_alone():
    traffic = {"L1": 1e6, "L2": 0, "DRAM": 0}
    tally = Tally({"fp64": 2e7}, 0, {0: 2e7}, instructions=4e7, traffic=traffic, chained_flops=2e7)
    position, found = diagnose_part(20e-3, tally, ROOF)
    assert (position.bound, found.word, found.shares.explained) == (
        "compute",
        "dependency_chain",
        1,
    )


def test_a_program_is_judged_by_its_parts():
    def part(name, share, found):
        return Hotspot(
            name,
            Estimate(share, None, None),
            None,
            mix_of(Tally()),
            wall_share=share,
            diagnosis=found,
        )

    scalar, stream = diagnosed(DENSE, 4e-3, SCALARS), diagnosed(STREAM, 2e-3)
    parts = [part("f:3", 0.7, scalar), part("g:9", 0.3, stream)]
    found = from_parts(parts, Usage(), 1)
    assert (found.word, found.shares.memory) == ("not_vectorized", pytest.approx(0.3 * 0.945))
    assert found.finding.startswith("f:3 takes 70% of the time.")
    found = from_parts(parts, Usage(system=0.29, page_faults=1e5), 1)
    assert (found.word, found.remedies) == ("system_time", ("allocator",))
    assert from_parts(parts[1:], Usage(), 1) is None


def test_integer_work_has_a_roof_of_its_own():
    work = replace(DENSE, flops=None, ops=60e6)
    position = judge(ROOF, work, 1.25e-3, ("fp64",))
    assert (position.bound, position.fraction) == ("compute", pytest.approx(0.8))
    assert judge(ROOF, work, 0.3e-3, ("fp64",)).bound == "L1"  # Only bytes can be so fast.


def test_only_a_step_that_passed_and_gained_is_advised():
    found = diagnosed(DENSE, 20e-3, SCALARS | {"chain_additions": 20e6})
    assert found.remedies[0] == "fast_math"
    stored = diagnosed(DENSE, 20e-3, SCALARS | {"chain_additions": 20e6, "stores": 4e6})
    assert stored.remedies[0] == "restrict"
    vain = TriedStep("fast_math", "Compile with -ffast-math", 1.01, 0.99, 1.03)
    wrong = TriedStep("unroll", "Unroll", failure="wrong")
    told = with_trials(found, [vain, wrong], 1e-16)
    assert (told.tried, told.tried_in_vain, told.step) == (None, (vain, wrong), found.step)
    aliased = diagnosed(DENSE, 4e-3, SCALARS, remark="possible aliasing")
    assert "restrict" not in with_trials(aliased, [replace(vain, name="restrict")], None).step
    assert with_trials(aliased, [replace(wrong, name="restrict")], None).word == "aliasing"
    good = TriedStep("restrict", "Declare them 'restrict'", 1.9, 1.8, 2.0, 1e-14)
    told = with_trials(found, [vain, good], 1e-16)
    assert (told.word, told.tried) == ("aliasing", good)
    assert "1.90 times as fast, and the error went from 1.0e-16 to 1.0e-14." in told.step
    unchecked = with_trials(found, [good], None, has_reference=False).step
    assert "That agreed with the plain build and was 1.90" in unchecked


def test_a_faster_rival_is_named_first():
    machine, work = (
        load_hardware(SHIPPED / "hardware/crackle1.yaml"),
        replace(STREAM, working_set=1e9),
    )
    roof = summarize(run_of(outcome(work=work), declared=machine)).roofs[1]
    best = work.bytes / roof.levels[-1].bandwidth
    outcomes = [
        outcome(variant=name, times=[best * factor * (1 + i / 1e3) for i in range(9)], work=work)
        for name, factor in (("slow", 1.35), ("fast", 1))
    ]
    slow, fast = (row.diagnosis for row in summarize(run_of(*outcomes, declared=machine)).rows)
    assert slow.finding.startswith("'fast' is 1.35 times as fast.")
    assert "Only less traffic" in fast.step
    assert "Only" not in slow.step


@pytest.mark.parametrize(("seconds", "word"), [(1e-6, "too_small"), (1e-3, "poor_scaling")])
def test_a_program_is_not_blamed_for_its_start_up(seconds, word):
    work, machine = (
        Work(40, None, 8, 1e9, 8, 0, 0),
        load_hardware(SHIPPED / "hardware/crackle1.yaml"),
    )
    call = outcome(times=[seconds], work=work, threads=2, sample={"cpus_busy": 0.8})
    run = run_of(call, replace(call, is_program=True), declared=machine)
    assert [row.diagnosis.word for row in summarize(run).rows] == [word, "unknown"]


def test_a_worker_that_spins_while_it_is_timed_and_then_sleeps_is_waiting():
    call = outcome(times=[1e-3], work=Work(1e3, None, 1e3, 1e3, 1e3, 0, 0), threads=2)
    call = replace(call, symptoms=Symptoms(0, asleep=0.5, serial=1))
    machine = load_hardware(SHIPPED / "hardware" / "epyc-7763.yaml")
    found = summarize(run_of(call, declared=machine)).rows[0].diagnosis
    assert (found.word, found.shares.waiting) == ("poor_scaling", 0.5)


@pytest.mark.parametrize(
    ("word", "seconds", "warps"),
    [
        ("too_small", 4e-6, {}),
        ("uncoalesced_access", 1e-3, {"sectors_per_request": 32}),
        ("uncoalesced_access", 1e-3, {"sectors_per_request": 8, "sector_use": 0.5}),
        ("unknown", 1e-3, {"sectors_per_request": 16, "sector_use": 1}),  # Four floats a thread.
        ("unknown", 1e-3, {"sectors_per_request": 1, "sector_use": 0.125}),  # One for all threads.
        ("bank_conflicts", 1e-3, {"bank_conflicts": 0.9, "occupancy": 0.2}),
        ("divergence", 1e-3, {"active_threads": 9}),
        ("low_occupancy", 1e-3, {"occupancy": 0.1, "active_threads": 31}),
    ],
)
def test_the_flaws_of_a_gpu_kernel(word, seconds, warps):
    counts = Counts(0, Tally(), warps=WarpActivity(**warps))
    call = replace(outcome(times=[seconds]), device="gpu", counts=counts)
    assert summarize(run_of(call)).rows[0].diagnosis.word == word
