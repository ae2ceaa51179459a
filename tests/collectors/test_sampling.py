"""The sampler on real programs. Where perf_event_open is forbidden, `auto` is ptrace too."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from rooflab.collectors import hardware_counters
from rooflab.collectors.hardware_counters import Event
from rooflab.collectors.program_profile import profile_of
from rooflab.collectors.sampling import merged, read_recording, sampler_command, sampling_period
from rooflab.store.counts import MPI, OPENMP
from tests.support import needs, twice

SOURCES = Path(__file__).parent / "sampled"
PERIOD = 0.001
BOTH = pytest.mark.parametrize("source", ["auto", "ptrace"])


class Bench:
    def __init__(self, folder):
        self.folder = folder

    def build(self, source, *flags, compiler="gcc"):
        path = self.folder / Path(source).stem
        command = [compiler, "-O2", "-fomit-frame-pointer", SOURCES / source, *flags, "-o", path]
        subprocess.run(command, check=True, capture_output=True)
        return str(path)

    def record(self, *command, source="auto", events=(), status=0, **env):
        output = str(self.folder / "recording")
        words = sampler_command(self.folder, output, PERIOD, events, source)
        assert subprocess.run([*words, *command], env=os.environ | env).returncode == status
        return read_recording(output, PERIOD)

    def profile(self, *command, **options):
        return profile_of(self.record(*command, **options))


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("sampled"))


def seconds_in(profile, *names):
    """Of the stacks that hold these names, one directly after another."""
    wanted = f";{';'.join(names)};"
    return PERIOD * sum(n for stack, n in profile.stacks.items() if wanted in f";{stack};")


def about(seconds):
    return pytest.approx(seconds, rel=0.5)


@BOTH
def test_every_thread_child_and_library_has_its_time_and_its_callers(bench, source):
    plugin = bench.build("plugin.c", "-g", "-shared", "-fPIC")
    profile = bench.profile(bench.build("family.c", "-g", "-pthread"), plugin, source=source)
    for callers in (["on_signal"], ["in_thread"], ["main", "in_child"], ["main", "after_exec"]):
        assert seconds_in(profile, *callers, "work") == about(0.1), callers
    assert seconds_in(profile, "main", "recurse", "work") == about(0.1)
    assert seconds_in(profile, "main", "work [plugin]", "assembly [plugin]") == about(0.1)
    assert seconds_in(profile, "main", "large_frame", "work") == about(0.3)
    assert all(stack.startswith("main;") for stack in profile.stacks if "on_signal" in stack)

    assert PERIOD * profile.functions["work"] == pytest.approx(0.8, rel=0.2)
    assert PERIOD * profile.functions["work [plugin]"] == about(0.1)
    assert profile.function_parts["work [plugin]"].module == plugin
    loop = profile.loop_parts[next(iter(profile.loops))]
    assert (loop.function, Path(loop.file).name, loop.line) == ("work", "family.c", 10)
    assert sum(profile.stacks.values()) == sum(profile.functions.values())
    assert [(t.process, t.number) for t in profile.threads] == [(0, 0), (0, 1), (1, 0)]
    assert PERIOD * profile.threads[0].other > 0.2  # It sleeps, and waits for the other two.
    assert not any("debug information" in note for note in profile.notes)


@BOTH
def test_a_program_does_not_notice_the_sampler(bench, source):
    recording = bench.record(bench.build("touchy.c"), source=source)
    assert recording.observations > 20


@needs("clang")
@pytest.mark.parametrize(
    ("compiler", "policy", "linking"),
    [("gcc", "active", "-static"), ("gcc", "passive", "-pie"), ("clang", "passive", "-pie")],
)
def test_waiting_in_openmp_is_named_whether_it_spins_or_sleeps(bench, compiler, policy, linking):
    program = bench.build("uneven.c", "-g", "-fopenmp", "-fPIE", linking, compiler=compiler)
    profile = bench.profile(program, OMP_WAIT_POLICY=policy)
    first, second = profile.threads
    assert (PERIOD * first.working, PERIOD * second.working) == (about(0.3), about(0.1))
    assert second.openmp > 2 * first.openmp and profile.functions[OPENMP] >= second.openmp > 20
    assert set(profile.function_parts["uneven"].threads) == {0, 1}
    assert profile.stacks["main;uneven"] == pytest.approx(profile.functions["uneven"], rel=0.05)


@BOTH
def test_the_wait_that_a_sample_causes_is_not_sampled(bench, source, tmp_path):
    program = bench.build("lockstep.c", "-g", "-fopenmp")
    profile = bench.profile(
        program, str(tmp_path / "share"), source=source, OMP_WAIT_POLICY="active"
    )
    waiting = profile.functions.get(OPENMP, 0) / sum(profile.functions.values())
    assert waiting == pytest.approx(float((tmp_path / "share").read_text()), abs=0.25)


@needs("mpicc", "mpirun")
def test_ranks_are_told_apart_and_their_waiting_is_named(bench):
    program = bench.build("uneven.c", "-DWITH_MPI", compiler="mpicc")
    as_root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    profile = bench.profile(
        shutil.which("mpirun"), "--oversubscribe", "-n", "2", program, **as_root
    )
    first, second = (thread for thread in profile.threads if thread.rank is not None)
    assert (first.rank, second.rank, profile.sampling.program) == (0, 1, program)
    assert (PERIOD * first.working, PERIOD * second.working) == (about(0.3), about(0.1))
    assert second.mpi > first.mpi
    assert seconds_in(profile, "main", "MPI_Barrier") > 0.8 * PERIOD * profile.functions[MPI]
    assert any("uneven has no debug information" in note for note in profile.notes)


def test_a_python_script_shows_its_functions_and_the_libraries_under_them(bench):
    profile = bench.profile(sys.executable, "-S", str(SOURCES / "script.py"))
    callers = (f"{name} (script.py)" for name in ("<module>", "größer", "interpreted"))
    assert seconds_in(profile, *callers) == about(0.3)
    assert seconds_in(profile, "Thread.run (threading.py)", "compressing (script.py)") == about(0.3)
    assert PERIOD * profile.functions["interpreted (script.py)"] == about(0.3)
    assert profile.function_parts["interpreted (script.py)"].line == 6
    hottest = {line.text for line in profile.lines[:2]}
    assert hottest == {"sum(range(20000))", "zlib.compress(data)"}
    if "zlib" not in sys.builtin_module_names:
        assert profile.functions.get("compressing (script.py)", 0) < 0.1 / PERIOD


def test_the_sampler_ends_as_its_command_does(bench):
    bench.record("/bin/sh", "-c", "exit 3", status=3)
    bench.record("/bin/sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)


def test_a_command_is_profiled_and_a_failure_shows_what_it_printed(lab, bench):
    lab.source("once.sh", 'grep -q sampler /proc/$PPID/comm && echo "no room left" && exit 4; true')
    variants = {
        "works": {"command": [bench.build("family.c", "-g", "-pthread")]},
        "fails": {"command": ["sh", "once.sh"]},
    }
    lab.experiment(
        {"kernel": {"variants": variants}, "profile": True, "measure": {"repetitions": 1}}
    )
    lab.run()
    assert lab.table(file="loops").loop[0] == "work:10"
    (note,) = lab.store.run("e").outcomes[1].profile.notes
    assert "exited with status 4" in note and "no room left" in note


def test_a_kernels_inner_loop_is_listed_beside_its_nest(lab):
    body = """
    for (int64_t i = 0; i < n; i++) {
        for (int k = 0; k < 1000; k++)
            sink = 3 / sink;
        y[i] = 2 * x[i];
    }"""
    lab.source("nest.c", f"#include <stdint.h>\nstatic volatile REAL sink = 1;\nvoid twice(int64_t n, const REAL *x, REAL *y) {{{body}\n}}\n")  # fmt: skip
    twice(lab, {"nest": {"source": "nest.c"}}, sweep={"flags": "-O1"}, count=True, profile=True)
    lab.run()
    loops = lab.table(file="loops").set_index("loop")
    assert dict(loops.counted_flops) == {"twice:4": 100100, "twice:5": 100000}
    assert loops.time_share["twice:4"] >= loops.time_share["twice:5"] > 0.8


def test_the_loop_that_calls_a_kernel_is_not_among_its_loops(lab):
    twice(lab, {"tiny": "y[0] = 2 * x[0];"}, sweep={"n": 1}, profile=True)
    lab.run()
    profile = lab.store.run("e").outcomes[0].profile
    assert profile.functions["(calling it)"] and not profile.loops


def test_long_runs_and_many_cpus_are_sampled_less_often():
    assert [sampling_period(seconds, 1) for seconds in (3, 7.5, 600)] == [0.002, 0.003, 0.004]
    assert sampling_period(1, 128) == 0.128


def test_a_short_run_on_one_cpu_is_sampled_more_often():
    assert [sampling_period(seconds, 1) for seconds in (0.005, 0.1, 0.5)] == [1e-4, 1e-4, 5e-4]
    assert sampling_period(0.1, 2) == 0.002


def test_the_loaders_stack_is_not_taken_for_one_that_is_too_large_to_copy(bench):
    library = bench.build("starter.c", "-shared", "-fPIC")
    recording = bench.record("/usr/bin/env", "-i", f"LD_PRELOAD={library}", "/bin/true")
    assert recording.observations
    assert recording.stops < recording.observations / 2 or not recording.has_perf


def test_software_events_are_counted_like_those_of_hardware(bench):
    events = [Event("task-clock", 1, 1), Event("page-faults", 1, 2, True), Event("none", 1, 999)]
    recording = bench.record(bench.build("family.c", "-pthread"), events=events)
    counts = hardware_counters.scaled(recording.counters)
    if not recording.has_perf:
        assert counts is None
        return
    assert counts.values["task-clock"] > 0.09e9
    assert counts.values["page-faults"] == about(recording.page_faults)
    assert (counts.coverage, counts.topdown) == ({"task-clock": 1, "page-faults": 1}, None)


def test_counts_are_scaled_to_the_whole_run_and_never_made_up():
    slots = {"retiring": 30, "bad-spec": 10, "fe-bound": 10, "be-bound": 50, "mem-bound": 40}
    readings = {f"topdown-{name}": (count, 8, 4) for name, count in slots.items()}
    counts = hardware_counters.scaled(readings | {"cycles": (100, 8, 2), "branches": (0, 8, 0)})
    assert counts.values["cycles"] == 400 and "branches" not in counts.values
    assert counts.topdown == pytest.approx({"core": 0.5, "memory": 0.4, "branches": 0.1})
    assert hardware_counters.scaled({"cycles": (0, 8, 8)}) is None


def test_the_top_down_events_are_those_that_linux_lists(tmp_path):
    files = {
        "type": "4",
        "format/event": "config:0-7,32-35",
        "format/umask": "config:8-15",
        "events/slots": "event=0x00,umask=0x4",
        "events/topdown-retiring": "event=0x1c0,umask=0x80",
    }
    for name, text in files.items():
        (tmp_path / "cpu" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "cpu" / name).write_text(f"{text}\n")
    listed = [str(event) for event in hardware_counters.events(tmp_path)]
    assert listed[-2:] == ["slots:4:1024:0", f"topdown-retiring:4:{0x1_0000_80C0}:1"]


def test_a_few_long_looks_do_not_pass_for_many_samples(tmp_path):
    # 100 looks gave one sample each, and two gave 300 each.
    (tmp_path / "recording").write_bytes(b"weights 700 180100\0")
    assert read_recording(str(tmp_path / "recording"), PERIOD).observations == 3


def test_several_runs_give_the_profile_of_one_with_more_samples(bench):
    program = bench.build("uneven.c", "-g", "-fopenmp")
    runs = [bench.record(program, OMP_NUM_THREADS="2") for _ in range(2)]
    first, second, both = (profile_of(each) for each in (*runs, merged(runs)))
    assert both.sampling.period == PERIOD / 2
    assert both.sampling.observations > min(run.observations for run in runs)
    assert [thread.working for thread in both.threads] == [
        one.working + other.working
        for one, other in zip(first.threads, second.threads, strict=True)
    ]
    stack = max(both.stacks, key=both.stacks.get)
    assert both.stacks[stack] == first.stacks[stack] + second.stacks[stack]
