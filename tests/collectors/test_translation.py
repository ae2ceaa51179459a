"""The binary translator, on real programs with known work."""

import ctypes
import os
import platform
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from rooflab.backends.runtime import SOURCES, prepare_runtime
from rooflab.collectors import translation
from rooflab.collectors.translation import Translation, Untranslatable, sampled_lines
from rooflab.toolchain.binary import Binary
from tests.support import needs, only_on_x86

HERE = Path(__file__).parent
CACHES = {"L1": 2**15, "L2": 2**17, "L3": 2**20}
ARRAY = 2**22
pytestmark = needs("gcc", "g++")


@pytest.fixture(scope="module")
def folder(tmp_path_factory, runtime_folder):
    made = tmp_path_factory.mktemp("translated")
    (made / "runtime").symlink_to(runtime_folder)
    return made


def build(folder, *words, source=None):
    subprocess.run(list(map(str, words)), input=source, text=True, cwd=folder, check=True)


def translated(folder, *words):
    """The tool, and a list that gets the exit status and the output of each of its runs."""
    ends = []

    def start(run):
        env = os.environ | run.environment({})
        command = [*run.launcher(str(words[0])), *words]
        done = subprocess.run(command, env=env, capture_output=True, text=True, cwd=folder)
        ends.append((done.returncode, done.stdout))

    return Translation(start, prepare_runtime(folder)), ends


def names(sites):
    binaries = {file: Binary(file) for file in {file for file, _ in sites}}
    return {(f, a): getattr(binaries[f].symbol_at(a), "name", f) for f, a in sites}


def flops_by_function(executions):
    sites = [site for site in executions.counts if executions.instructions[site].flops]
    found = Counter()
    for site, name in names(sites).items():
        found[name] += executions.counts[site] * executions.instructions[site].flops
    return found


@pytest.fixture(scope="module")
def program(folder):
    build(folder, "g++", "-O2", "-c", "-fPIE", HERE / "translated_program.cpp", "-o", "program.o")
    build(folder, "g++", "program.o", "-pthread", "-ldl", "-o", "dynamic")
    build(folder, "g++", "program.o", "-pthread", "-ldl", "-static", "-o", "static")
    for name, body in (("one", "x * x"), ("two", "(x + 5) / x")):
        source = f"double plugin(double x) {{ return {body}; }}"
        build(folder, "gcc", "-O2", "-shared", "-fPIC", "-xc", "-", "-o", name, source=source)
    return folder


@only_on_x86
@pytest.mark.parametrize("linking", ["dynamic", "static"])
def test_a_program_behaves_as_before_and_all_its_flops_are_counted(program, linking):
    words = [program / linking, linking, *["./one", "./two"] * (linking == "dynamic")]
    plain = subprocess.run(words, capture_output=True, text=True, cwd=program)
    tool, ends = translated(program, *words)
    flops = flops_by_function(tool.count())
    tool.simulate(CACHES)
    assert ends == [(7, plain.stdout)] * 2 and " 1 8 32 4 2 " in plain.stdout
    expected = {
        "in_threads": 40 * 1001,
        "in_fork": 2002,
        "in_spawned": 2 * 3003,
        "before_exec": 4004,
        "throws": 600 * 7 + 300 * 100,
        "switches": 100 * 15,
        "under_signals": 20_000_000,
        translation.GENERATED: 3 + 5 + 2 + 1,
    }
    if linking == "dynamic":
        expected |= {"before_kill": 5005, "plugin": 1 + 2}
    assert {name: flops[name] for name in expected} == expected
    assert not tool.uncounted_programs


@only_on_x86
@pytest.mark.parametrize("linking", ["dynamic", "static"])
def test_a_program_that_leaves_the_translator_gets_no_count(program, linking):
    with pytest.raises(Untranslatable, match="signal handler"):
        translated(program, program / linking, "escapes")[0].count()


@only_on_x86
def test_a_child_without_the_environment_is_named(program):
    tool, _ = translated(program, "env", "-i", "./dynamic", "spawned")
    assert not flops_by_function(tool.count())["in_spawned"]
    assert tool.uncounted_programs == ["dynamic"]


@pytest.fixture(scope="module")
def patterns(folder):
    build(folder, "gcc", "-O2", "-fno-ipa-cp", HERE / "memory_patterns.c", "-o", "patterns")
    return folder / "patterns"


def simulated(patterns, mode, lines, monkeypatch):
    monkeypatch.setattr(translation, "_SAMPLED_LINES", ((float("inf"), lines),))
    tool, _ = translated(patterns.parent, patterns, mode)
    named = names(tool.count().counts)
    return tool.executions, tool.simulate(CACHES).by(named.get), named


@only_on_x86
@pytest.mark.parametrize("lines", [64, 4])
def test_simulated_traffic_matches_closed_forms(patterns, lines, monkeypatch):
    executions, traffic, named = simulated(patterns, "all", lines, monkeypatch)
    assert traffic.share == lines / 64
    arrays = {"fill": 4, "triad": 4, "scan": 3, "stream": 1, "gather": 1 + 1 / 16, "repeat": 3}
    for name, count in arrays.items():
        assert traffic.estimate(name)["DRAM"] == pytest.approx(count * ARRAY, rel=0.01), name
    expected = {"L2": ARRAY, "L3": ARRAY / 64, "DRAM": ARRAY / 64}
    assert traffic.estimate("in_l2") == pytest.approx(expected, rel=0.02)
    if lines < 64:
        low, high = traffic.intervals("triad")["DRAM"]
        assert low < 4 * ARRAY < high < 1.02 * low
        return
    assert traffic.intervals("triad") == {}
    wrong = Counter()
    for site, (_, share) in executions.branches.items():
        wrong[named[site]] += executions.counts[site] * share
    assert 45_000 < wrong["random_branch"] < 55_000 and wrong["periodic_branch"] < 100


@only_on_x86
def test_a_stride_that_avoids_the_sample_has_all_sets_simulated(patterns, monkeypatch):
    """Each of the 1024 lines is the first of its page, so they all compete for a few sets."""
    _, traffic, _ = simulated(patterns, "column", 4, monkeypatch)
    assert traffic.share == 1
    assert traffic.estimate("scan")["DRAM"] == pytest.approx(201 * 1024 * 64, rel=0.01)

    monkeypatch.setattr(translation, "_MOST_FOR_ALL_SETS", 0)
    _, traffic, _ = simulated(patterns, "column", 4, monkeypatch)
    assert traffic.estimate("scan")["DRAM"] == 0 and traffic.is_overlooked("scan", 201 * 1024 * 8)


@pytest.mark.parametrize("sets", [1, 2, 4, 16, 64, 128])
@pytest.mark.parametrize("lines", [4, 16, 64])
def test_the_sample_holds_whole_sets_in_groups_of_one_size(sets, lines):
    groups = np.array(sampled_lines(lines, sets))
    assert (groups == groups[np.arange(64) % sets]).all()
    assert len(set(Counter(groups[groups > 0]).values())) == 1
    assert np.count_nonzero(groups) == min(64, max(lines, 4 * 64 // sets))


_DECODER = """
#include "translate.c"
struct plan *plan;
static struct thread thread;
void *memcpy(void *to, const void *from, size_t size) { return put((uint8_t **)&to, from, size), to; }
void *memset(void *to, int value, size_t size) { while (size--) ((volatile char *)to)[size] = value; return to; }
#pragma GCC visibility pop
int length(const uint8_t *at) { struct instruction each; return decode(at, &each) ? each.size : 0; }

/* The copy of an instruction whose operand is far away, or the store of a gather's index. */
int emitted(const uint8_t *at, uint8_t *to, int index, int lanes) {
    struct instruction each;
    decode(at, &each);
    each.target = 0x123456789abc;
    thread.hot = thread.cold = thread.code;
    if (lanes) store_lanes(&thread, &each, &(struct access){.index = index, .lanes = lanes});
    else copy(&thread, &each);
    int size = (lanes ? thread.cold : thread.hot) - thread.code;
    return put(&to, thread.code, size), size;
}
"""


@pytest.fixture(scope="module")
def decoder(folder):
    sources = SOURCES / "translator"
    options = ["-O1", "-shared", "-fPIC", "-ffreestanding", f"-I{sources}", sources / "decode.c"]
    build(folder, "gcc", *options, "-xc", "-", "-o", "decoder.so", source=_DECODER)
    return ctypes.CDLL(str(folder / "decoder.so"))


def random_instructions(count):
    """Valid ones of every encoding, AVX-512 included, as iced-x86 finds them in random bytes."""
    import iced_x86 as iced

    heads = ["", "0f", "660f", "f30f", "660f38", "660f3a", "66", "67", "49", "66480f", "c5", "c4e2"]
    heads += [
        "c4c3",
        "c4e1",
        "62f1",
        "62f27d",
        "62d2fd",
        "62f3",
        "62f57c",
        "62f67d",
        "8fe8",
        "8fe9",
    ]
    rows = np.random.default_rng(0).integers(0, 256, (count, 15), np.uint8)
    for number, row in enumerate(rows):
        code = bytes.fromhex(heads[number % len(heads)]) + row.tobytes()
        if not (found := iced.Decoder(64, code).decode()).is_invalid:
            yield code, found


@only_on_x86
def test_lengths_and_moved_operands_agree_with_iced(decoder):
    import iced_x86 as iced

    made, seen, refused = ctypes.create_string_buffer(64), Counter(), set()
    for code, found in random_instructions(200_000):
        if not (size := decoder.length(code)):
            is_odd = found.is_call_far_indirect or found.is_jmp_far_indirect
            is_odd |= found.memory_base == iced.Register.EIP or found.is_privileged
            refused |= set() if is_odd else {f"{found}".split()[0]}
            continue
        assert size == found.len, code.hex()
        seen[found.encoding, found.is_ip_rel_memory_operand] += 1
        if found.is_ip_rel_memory_operand and found.flow_control == iced.FlowControl.NEXT:
            size = decoder.emitted(code, made, 0, 0)
            _, address, moved, _ = iced.Decoder(64, made.raw[:size])
            base = address.op0_register
            assert (moved.memory_base, moved.memory_displacement) == (base, 0)
            used = iced.InstructionInfoFactory().info(found).used_registers()
            assert base not in [iced.RegisterExt.full_register(each.register) for each in used]
            moved.memory_base, moved.memory_displacement = (
                found.memory_base,
                found.memory_displacement,
            )
            assert f"{moved}" == f"{found}"
    assert not [name for name in refused if not name.startswith(("retf", "iret", "sysenter"))]
    assert seen[iced.EncodingKind.EVEX, False] > 1000 and seen[iced.EncodingKind.EVEX, True] > 25


@only_on_x86
@pytest.mark.parametrize(
    ("gather", "lanes", "stored"),
    [
        ("c4e2e99204c8", 2, "xmm1"),  # vgatherdpd xmm0, [rax + xmm1 * 8], xmm2
        ("c4a26d920488", 8, "ymm9"),  # vgatherdps ymm0, [rax + ymm9 * 4], ymm2
        ("62f2fd419204c8", 8, "ymm17"),  # vgatherdpd zmm0{k1}, [rax + ymm17 * 8]
        ("62b27d41a2049f", 16, "zmm27"),  # vscatterdps [rdi + zmm27 * 4]{k1}, zmm0
    ],
)
def test_the_index_of_a_gather_is_stored_for_the_simulator(decoder, gather, lanes, stored):
    import iced_x86 as iced

    from rooflab.toolchain.x86 import memory_operands

    code, made = bytes.fromhex(gather), ctypes.create_string_buffer(64)
    (operand,) = memory_operands(code)
    assert operand.lanes == lanes
    size = decoder.emitted(code, made, operand.index, lanes)
    (store,) = iced.Decoder(64, made.raw[:size])
    assert f"{store}".startswith("vmovups [") and f"{store}".endswith(f",{stored}")


@only_on_x86
def test_a_displacement_of_avx512_is_scaled():
    from rooflab.toolchain.x86 import memory_operands

    whole, broadcast = (memory_operands(bytes.fromhex(f"62f1fd{b}5840ff"))[0] for b in ("48", "58"))
    assert (whole.displacement, whole.size) == (-64, 64)
    assert (broadcast.displacement, broadcast.size) == (-8, 8)


@pytest.mark.parametrize(
    "tool", ["binary translation", "Callgrind"][platform.machine() != "x86_64" :]
)
@needs("valgrind")
def test_a_command_is_counted_by_function_and_loop_with_its_children(lab, monkeypatch, tool):
    monkeypatch.setattr(translation, "is_available", lambda: tool != "Callgrind")
    monkeypatch.setattr("rooflab.collectors.program_counts._LONGEST_EMULATION", 0)
    source = """#include <sys/wait.h>
        #include <unistd.h>
        volatile double x[1000];
        __attribute__((noinline)) void work(void) {
            for (int pass = 0; pass < 100; pass++)
                for (int i = 0; i < 1000; i++) x[i] = x[i] / 3;
        }
        int main(void) { work(); if (!fork()) work(); else wait(0); }"""
    lab.source("app.c", source)
    variant = {"build": ["gcc", "-O1", "-g", "app.c", "-o", "app"], "command": ["./app"]}
    lab.configure(measure={"repetitions": 1})
    lab.experiment({"kernel": {"variants": {"app": variant}}, "count": True})
    row = lab.run().iloc[0]
    assert row.counted_flops == 200_000 and tool in row.counts_source
    assert np.isnan(row.bytes_DRAM) == (tool == "Callgrind")
    counts = lab.store.run("e").outcomes[0].counts
    assert counts.functions["work"].total_flops == counts.loops["work:6"].total_flops == 200_000
    assert counts.loops["work:6"].loads == counts.loops["work:6"].stores == 200_000


@only_on_x86
def test_work_that_depends_on_the_clock_gets_no_count(lab, patterns):
    lab.configure(measure={"repetitions": 1})
    variant = {"command": [str(patterns), "clock"]}
    lab.experiment({"kernel": {"variants": {"app": variant}}, "count": True})
    row = lab.run().iloc[0]
    assert np.isnan(row.counted_flops) and "depends on time" in row.count_notes
