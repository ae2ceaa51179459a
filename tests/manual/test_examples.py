"""Runs the commands, experiments and Python code of the manual, from the text of its pages.

Each test names the pages or sections that it covers, and fails if it leaves one of their examples
out. To save time, sizes and repetitions are made smaller, and a declared machine replaces the probe.
"""

import html
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml
from matplotlib import pyplot as plt

import rooflab
import rooflab.pipeline.program_run  # The forks of `Terminal` then need not import it.
from rooflab.collectors import callgrind, program_profile, translation
from rooflab.core.workspace import SHIPPED, Workspace
from rooflab.machine.detect import detect
from rooflab.machine.probe import probe_key
from rooflab.pipeline import reporting, steps
from rooflab.report import figures
from tests.backends.test_mpi import ON_THIS_MACHINE
from tests.backends.test_python import needs_package
from tests.lab import Lab
from tests.manual.pages import EXAMPLES, PAGES, Reader, changed, examples_of, missing_from
from tests.manual.terminal import Terminal
from tests.repositories import Repo
from tests.support import TWICE, c_source, needs, statuses, twice

NOT_RUN = {
    "pip install ": "It installs packages. tests/pipeline/test_install.py installs the wheel.",
    "make run": "It installs packages, and then measures for minutes.",
    "make test": "It runs these tests.",
    "make gpu-check": "It needs a GPU.",
    "variants:\n  direct:": "It needs a GPU and cuBLAS.",
    "snakemake --profile": "It needs a cluster. tests/cluster runs both profiles.",
    "results/store/probes/KEY.json": "It lists the files of the store, and is not a command.",
}
"""The start of each example that no test runs, and the reason."""

RUNNABLE = [each for each in EXAMPLES if not each.text.startswith(tuple(NOT_RUN))]
STAND_INS = Path(__file__).with_name("stand_ins")
QUICK = {"hardware": "epyc-7763", "measure": {"repetitions": 2}}
ONCE = {"measure": {"repetitions": 1}}
COVERED = []
needs_fftw = pytest.mark.skipif(not Path("/usr/include/fftw3.h").exists(), reason="needs FFTW")


def covers(*places):
    COVERED.extend(places)
    return pytest.mark.parametrize("example", [places], indirect=True, ids=[""])


@pytest.fixture
def example(request):
    yield (reader := Reader([each for each in RUNNABLE if each.lies_in(*request.param)]))
    assert not reader.unused, "Run these examples in this test, or list them in NOT_RUN."


@pytest.fixture
def type_in(tmp_path, runtime_folder, monkeypatch):
    """A terminal in an empty folder."""
    share_harness(tmp_path / "cache" / "rooflab", runtime_folder)
    variables = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
        "COLUMNS": "200",
        "TERM": "xterm",
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    }
    for name, value in (variables | ON_THIS_MACHINE).items():
        monkeypatch.setenv(name, value)
    # Drawing takes most of a small run. The jobs that Snakemake starts still draw every figure.
    monkeypatch.setattr(figures, "FIGURES", {"roofline": figures.FIGURES["roofline"]})
    return Terminal(tmp_path)


def share_harness(root, runtime_folder):
    (work := Workspace(root).work).mkdir(parents=True, exist_ok=True)
    (work / "runtime").symlink_to(runtime_folder)


def new_workspace(type_in, command, runtime_folder):
    type_in(command)
    share_harness(type_in.folder, runtime_folder)
    (lab := Lab(type_in.folder, keep=True)).configure(experiments=["first"], **QUICK)
    return lab


def copy_stand_ins(folder, *names):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        (shutil.copytree if (STAND_INS / name).is_dir() else shutil.copy)(
            STAND_INS / name, folder / name
        )


def quickly(command, repetitions):
    options = f"--hardware epyc-7763 --repetitions {repetitions}"
    return changed(command, {"rooflab run": f"rooflab run {options}"})


def assert_shape(printed, shown, may_lack=()):
    """`may_lack` has the starts of sentences that depend on what was measured."""
    missing = [
        each for each in missing_from(printed, shown.output) if not each.startswith(may_lack)
    ]
    assert not missing, printed


def assert_all_pass(checks, number, status="ok"):
    assert [(check.status, check.message) for check in checks if check.status != status] == []
    assert len(checks) == number


def page_text(lab, name):
    page = (lab.workspace.results / name / "report.html").read_text()
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", page)).split())


def imported(lab, name):
    steps.import_files(lab.workspace, name)
    reporting.aggregate(lab.workspace, name)
    return lab.table(name)


def test_every_example_is_run_or_listed_with_a_reason():
    assert [each for each in RUNNABLE if not each.lies_in(*COVERED)] == []
    assert [s for s in NOT_RUN if not any(each.text.startswith(s) for each in EXAMPLES)] == []


def test_each_command_and_each_other_block_is_an_example():
    page = "# A b\n```sh\n# Note\nls\npwd\n```\n## C\n`x.py`:\n\n```python\n# Note\n1\n```\n"
    found = [(each.section, each.file, each.text) for each in examples_of("page.md", page)]
    assert found == [("a-b", None, "ls"), ("a-b", None, "pwd"), ("c", "x.py", "# Note\n1\n")]


def test_other_numbers_have_the_same_shape_but_other_words_and_columns_do_not():
    shown = " Point   Time\n ────\n a   1 s\n\nIt took 3 ms on 2 threads. Done.\n"
    printed = " Point    Time\n ─────\n b    9 s\n\nIt took 1.5 s on 1 thread.\nDone.\n"
    assert missing_from(printed, shown) == []
    printed = printed.replace("Time", "Time   Rate").replace("took", "needed")
    assert missing_from(printed, shown) == ["Point   Time", "It took 3 ms on 2 threads."]


@needs("gfortran", "make")
@covers("README.md#rooflab", "profile.md#profile-my-program")
def test_profile_my_program(example, type_in, monkeypatch):
    build = type_in.folder / "build"
    shutil.copytree(SHIPPED / "config/kernels/miniapp", build)
    subprocess.run(["make", "FLAGS=-O2 -g"], cwd=build, check=True, capture_output=True)
    (program := type_in.folder / "miniapp").write_text("#!/bin/sh\nexec build/miniapp 600 25\n")
    program.chmod(0o755)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")  # Spinning is costly on a busy machine.

    shown = [example("$ rooflab run", page) for page in ("README.md", "profile.md")]
    assert shown[0].command == shown[1].command
    printed = type_in(quickly(shown[0].command, 2))
    may_lack = ("Measuring this machine's roof", "This is done only once", "Of the threads' time")
    if "on 1 thread" in printed:  # With one CPU there is no column for the threads.
        may_lack += ("Loop or function", "The traffic is approximate")
    if not translation.is_available():  # Callgrind has a note of its own.
        may_lack += ("The traffic is approximate",)
    for each in shown:
        assert_shape(printed, each, may_lack)
    assert re.search(r"pair_energy +particles\.c:\d+ ", printed)
    assert "Tools found: cc" in type_in(example("rooflab doctor").text)


@needs("mpirun")
@covers("profile.md#other-kinds-of-program", "scaling.md#scale-a-command")
def test_scripts_launchers_and_thread_counts(example, type_in, monkeypatch):
    # Beside so small a program, the launcher's start-up would be worth decoding in full.
    monkeypatch.setattr(translation, "_UNDECODED", 1)
    monkeypatch.setattr(translation, "_ALWAYS_DECODED", 5000)
    monkeypatch.setattr(program_profile, "_GOALS", ())
    monkeypatch.setattr(callgrind, "version", lambda: None)  # On Arm it would take minutes.
    copy_stand_ins(folder := type_in.folder, "solver.c")
    subprocess.run(["cc", "-O1", "-g", "solver.c", "-o", "solver"], cwd=folder, check=True)
    (folder / "simulate.py").write_text("print(sum(range(10**5)))\n")
    (folder / "input.txt").write_text("7\n")

    def run(start, changes=None):
        type_in(quickly(changed(example(start).text, changes or {}), 1))
        summary = pd.read_csv(folder / "rooflab-results/summary.csv")
        assert set(summary.status) == {"unchecked"}
        points = sorted(zip(summary.threads, summary.ranks, strict=True))
        return points, (folder / "rooflab-results/output.txt").read_text()

    assert run("rooflab run -- python", {"python": "python -S"})[1] == "4999950000\n"
    assert "7 steps" in run("rooflab run -- mpirun", {"-n 4": "-n 2"})[1]
    assert run("rooflab run --threads 1,2 ", {"--threads 1,2": "--threads 1"})[0] == [
        (1, 1),
        (1, 2),
    ]
    assert run("rooflab run --threads 1,2,4", {",4,8": ""})[0] == [(1, 1), (2, 1)]


@covers("README.md#measure-a-function")
def test_measure_a_function(example, type_in, runtime_folder):
    example.save_files(Lab(type_in.folder, keep=True))
    lab = new_workspace(type_in, example("rooflab init").text, runtime_folder)
    assert "x: {type: fp64, shape: [n]}" in type_in(example("rooflab add").text)
    assert "Report: results/norm/report.html" in type_in(example("snakemake").text)
    assert set(lab.table("norm").status) == {"unchecked"}


@covers("first-kernel.md", "results.md#the-terminal")
def test_the_first_kernel(example, type_in, runtime_folder):
    lab = new_workspace(type_in, example("rooflab init").text, runtime_folder)
    example.save_files(lab, {"config/experiments/blur.yaml": {"1200": "48"}})
    printed = type_in((shown := example("$ snakemake")).command)
    assert_shape(printed, shown, may_lack=("Report: results/blur/report.html (warnings",))
    assert "Report: results/blur/report.html" in printed
    assert re.search(r"blur +4 ok +by_\w+ n=\d+ +[\d.]+ .B/s +\S+% of ", printed)
    progress = re.compile(r"^\[about \d+ (s|min) left\] blur: \w+", re.M)
    assert progress.search(printed) and progress.search(example("[about").text)
    questions = re.findall(r"^\| ([^|]*\?) \|", PAGES[SHIPPED / "docs/first-kernel.md"], re.M)
    assert len(questions) == 4 and all(each in page_text(lab, "blur") for each in questions)
    assert "Nothing to be done" in type_in(example("snakemake").text)


@covers("tuning.md")
def test_tune_it(example, type_in, lab):
    type_in.folder = lab.root
    smaller = {"n: 256": "n: 24", "budget: 20": "budget: 2"}
    example.save_files(lab, {"config/experiments/tune.yaml": smaller})
    lab.configure(**QUICK)
    printed = type_in((shown := example("$ snakemake")).command)
    assert_shape(printed, shown, may_lack=("It is ", "It ties "))

    twice(lab, **example("sweep: {precision").keys)
    summary = lab.run()
    assert len(summary) == 4 and lab.table(file="best").max_rel_error.item() <= 1e-5
    exec(example("import rooflab").text, {})  # It asserts its own result.


@needs("git")
@covers("regressions.md")
def test_guard_it_in_ci(example, type_in, runtime_folder, monkeypatch):
    repo = Repo(type_in.folder / "solver")
    slow = f'for (int r = 0; r < 300; r++) {{ {TWICE} __asm__ volatile("" ::: "memory"); }}'
    repo.commit({"xxh32.c": c_source(), "xxh64.c": c_source()})
    repo.git("tag", "v0.7.0")
    repo.git("update-ref", "refs/remotes/origin/main", "HEAD")
    culprit = repo.commit({"xxh32.c": c_source(slow)}, "Repeat the work")
    share_harness((lab := Lab(type_in.folder / "bench")).root, runtime_folder)
    variants = {name: {"source": f"../../../solver/{name}.c"} for name in ("xxh32", "xxh64")}
    keys = {"sweep": {"n": 15}, "measure": {"budget": "0.1 s"}}
    twice(lab, variants, **keys)
    type_in("cd bench")

    printed = type_in((shown := example("$ rooflab diff")).command, exits=[1])
    assert_shape(printed, shown, may_lack=("Instructions rose by", "There is no difference"))
    assert "Instructions rose" in printed

    def filled_in(start, values):
        return changed(example(start).text, values | {"[": "", "]": ""})

    values = {"diff REV": "diff main", "NAME...": "e", "REV": "HEAD", "FILE": "out.md", " N]": " 1"}
    assert "Passed" in type_in(filled_in("rooflab diff REV", values))
    assert "Passed" in (lab.root / "out.md").read_text()

    (step,) = (s for s in example("on: pull_request").keys["jobs"]["speed"]["steps"] if "run" in s)
    monkeypatch.setenv("GITHUB_BASE_REF", "main")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary := lab.root / "summary.md"))
    assert step["working-directory"] == type_in.folder.name
    type_in(step["run"], exits=[1])
    assert "| slower |" in summary.read_text()

    printed = type_in(filled_in("rooflab bisect", {"GOOD BAD NAME": "v0.7.0 main e"}))
    shown = example("Against its parent").text.splitlines()
    # The manual's slowdown is a percentage. This one is so large that it is given as a factor.
    opening = shown[0].partition(" changes the time by ")[0]
    assert re.search(rf"{opening} takes [\d.]+ times as long", printed)
    assert re.match("[0-9a-f]{40} ", shown[1])
    assert printed.splitlines()[-1] == f"{culprit} Repeat the work"

    repo.write({"wrapper.c": '#include "xxh32.c"\n', "xxh32.c": c_source("y[0] = 1;")})
    wrapped = {"wrapped": {"source": "../../../solver/wrapper.c"}}
    twice(lab, wrapped, **example("sweep:").keys, **example("git:").keys)
    summary = lab.run()
    assert dict(zip(summary.revision, summary.status, strict=True)) == {
        "main": "ok",
        "worktree": "wrong",
    }


@covers("scaling.md#scale-it", "scaling.md#measure-a-scaling-study")
def test_scale_it(example, type_in, lab):
    type_in.folder = lab.root
    example.save_files(lab)
    shown = example("$ snakemake")
    printed = type_in(shown.command)
    assert_shape(printed, shown)
    answer = next(line for line in shown.output.splitlines() if "speed-up" in line)
    assert answer in printed  # The times are imported, so even the numbers are the same.

    lab.experiment(changed(example("kernel: triad").text, {"2**21": "2**10", "cores": "2"}))
    lab.configure(**ONCE)
    lab.run()
    assert list(lab.table(file="scaling").scaling_mode) == ["weak"] * 2


@covers("configuration.md#configconfigyaml")
def test_settings_on_the_command_line(example, type_in, lab):
    type_in.folder = lab.root
    written = twice(lab, measure={})
    written.rename(written.with_stem("stream"))
    lab.source("times.csv", "n,time_s\n1,1\n")
    lab.experiment({"import": "times.csv"}, "spmv")
    type_in(f"{example('snakemake').text} --until measure import_files")
    assert [len(lab.store.run(n).outcomes[0].timing.times) for n in ("stream", "spmv")] == [3, 1]


@covers("configuration.md#in-your-own-snakemake-workflow")
def test_the_rules_work_as_a_module_with_a_prefix(example, lab, runtime_folder):
    written = twice(inner := Lab(lab.root / "perf"), measure={})
    written.rename(written.with_stem("matmul"))
    share_harness(inner.root, runtime_folder)
    smaller = {'"]}': '"], "measure": {"repetitions": 3}}', "report.html": "summary.csv"}
    snakefile = changed(example("import rooflab").text, smaller)
    lab.write("Snakefile", f'configfile: "project.yaml"\n{snakefile}')
    lab.write("project.yaml", {"hardware": "not ours"})
    done = lab.snakemake()
    assert done.returncode == 0, done.stderr
    assert list(inner.table("matmul").repetitions) == [3]
    assert not (lab.workspace.results / "matmul").exists()


@covers(
    *("kernels.md#kernels", "kernels.md#referencepy-and-inputspy", "counting.md", "timing.md"),
    *("configuration.md#configexperimentsnameyaml", "configuration.md#hardwarenameyaml"),
    *("clusters.md", "machines.md", "architecture.md", "diagnosis.md", "history.md"),
    "results.md#comparing-two-runs",
)
def test_one_experiment_from_the_reference_pages(example, type_in, runtime_folder, monkeypatch):
    """The kernel, the experiment, the machine and the later commands each come from their page."""
    lab = new_workspace(type_in, example("rooflab init").text, runtime_folder)
    copy_stand_ins(kernel := lab.root / "config/kernels/matmul", "naive.c")
    begin, end = example("#include <rooflab.h>").text.split("/* ... */")
    header, begin = begin.splitlines()
    naive = (kernel / "naive.c").read_text()
    marked = changed(naive, {"/* Begin. */": begin, "/* End. */": end})
    (kernel / "tiled.c").write_text(f"{header}\n{marked}")
    (kernel / "kernel.yaml").write_text(example("parameters:").text)
    (kernel / "reference.py").write_text(example("def reference").text)
    lab.write("hardware/mine.yaml", example("kind: cpu").text + example("by_size").text)
    lab.configure(experiments=["matmul"], hardware="mine", **ONCE)

    keys = example("kernel: matmul").keys
    keys["sweep"] |= {"n": 16, "precision": "fp64"}
    keys["measure"] |= example("measure:").keys["measure"]
    keys |= example("project:").keys | example("resources:").keys
    marked_only = {"n <= 256": """'variant == "tiled"'"""}
    lab.experiment(keys | yaml.safe_load(changed(example("count:").text, marked_only)), "matmul")

    # The store gets the probe of another machine, so that `rooflab probe` need not measure.
    (stored,) = (SHIPPED / "tests/store/format-2/probes").iterdir()
    (probe := lab.store.probe_path(probe_key(detect()))).parent.mkdir(parents=True)
    shutil.copy(stored, probe)
    type_in(example("rooflab probe").text)
    for start in ("rooflab plan", "rooflab count", "rooflab aggregate"):
        type_in(changed(example(start).text, {"NAME": "matmul"}))
    results = lab.workspace.results
    assert (results / "hardware/local.yaml").is_file()
    assert "2 ok" in (results / "index.html").read_text()
    assert list(lab.table("matmul").counted_flops) == [2 * 16**3] * 2
    assert set(lab.table("matmul", "projection").target) == set(keys["project"])
    assert "attention" in (results / "matmul/trace.json").read_text()

    monkeypatch.chdir(lab.root)
    *code, last = example("import rooflab").text.splitlines()
    exec("\n".join(code), names := {})
    assert list(eval(last, names)) == example("variant ").text.splitlines()[0].split()

    for machine in ("from-laptop", "from-cluster"):
        shutil.copytree(results / "matmul", lab.root / machine / "matmul")
    type_in(example("rooflab portability").text)
    assert set(pd.read_csv("portability/portability.csv").machine) == {"laptop", "node"}

    type_in(example("cp -r").text)
    lab.experiment(keys | {"measure": {"repetitions": 2}}, "matmul")
    lab.run("matmul")
    assert "Of 2 points" in type_in(example("rooflab compare").text, exits=[0, 1])
    type_in(changed(example("rooflab prune").text, {"5": "1"}), typed="y\n")
    assert list(lab.store.run_paths("matmul")) == [2]


@covers("results.md#rooflab-doctor")
def test_doctor(example, type_in, monkeypatch):
    (tools := type_in.folder / "bin").mkdir()
    shown = example("$ rooflab doctor")
    for name in re.search("Tools found: (.*)", shown.text)[1].split(", "):
        (tools / name).symlink_to(shutil.which(name) or shutil.which("true"))
    monkeypatch.setenv("PATH", str(tools))
    printed = type_in(shown.command)
    for part in (r"^CPU: ", r"^GPU: ", r"^Tools found: .*\n\nMissing tools:\n.*"):
        assert re.search(part, printed, re.M)[0] == re.search(part, shown.text, re.M)[0]


@needs("g++")
@covers("signatures.md#rooflab-add")
def test_rooflab_add(example, type_in, runtime_folder):
    copy_stand_ins(type_in.folder / "src", "blur.cpp")
    copy_stand_ins(type_in.folder / "polybench", "gemm.c")
    lab = new_workspace(type_in, "rooflab init my-lab && cd my-lab", runtime_folder)
    for start in ("../src", "../polybench", "scipy"):
        assert "FILL_IN" not in type_in(example(f"rooflab add {start}").text)
    listed = yaml.safe_load((lab.root / "config/config.yaml").read_text())["experiments"]
    assert listed == ["first", "blur", "gemm", "solve"]


@needs_fftw
@needs("g++")
@covers("signatures.md#forms", "signatures.md#call")
def test_signatures_and_calls(example, lab):
    twice(lab)
    lab.source("twice.c", "\n\nvoid twice(int n, float *x, double *y) {}\n")
    assert example("    the YAML file").text.strip() in lab.check()[0].message

    copy_stand_ins(lab.root / "config/experiments", "q.c", "filter.hpp")
    variants = example("variants:").keys["variants"]
    real = {"x": {"shape": ["n"]}, "y": {"shape": ["n"], "intent": "out"}}
    arrays = {
        "packed": {"x": {"shape": ["n"], "intent": "inout"}},
        "fftw": {name: keys | {"type": "complex"} for name, keys in real.items()},
        "method": real,
    }
    assert arrays.keys() == variants.keys()
    for name, own in arrays.items():
        kernel = {"parameters": {"n": 8}, "arguments": {"n": {"type": "int32"}} | own}
        lab.experiment({"kernel": kernel | {"variants": {name: variants[name]}}})
        assert_all_pass(lab.check(), 1, "unchecked")


@covers("kernels.md#inputs")
def test_a_sparse_matrix_from_a_file(example, lab):
    copy_stand_ins(lab.root / "config/experiments", "spmv.c", "bcsstk01.mtx")
    variants = {"variants": {"csr": {"source": "spmv.c", "function": "spmv"}}}
    lab.experiment({"kernel": example("parameters:").keys | variants, **ONCE})
    (point,) = lab.run().itertuples()
    assert (point.status, point.flops) == ("unchecked", 2 * 5)


@needs_fftw
@needs("cmake", "make", "pkg-config")
@covers("kernels.md#projects")
def test_projects(example, lab):
    copy_stand_ins(lab.root / "config/experiments", "proj", "legacy")
    for folder in ("proj", "legacy"):
        lab.source(f"{folder}/solver.c", c_source().replace("REAL", "double"))
    lab.source("with_fftw.c", c_source(f"fftw_cleanup(); {TWICE}", "#include <fftw3.h>"))
    twice(lab, example("variants:").keys["variants"])
    assert_all_pass(lab.check(), 3)


@covers("kernels.md#python")
def test_python_variants(example, lab):
    softmax = (
        "import numpy as np\ndef softmax(x):\n    return np.exp(x) / np.exp(x).sum(1)[:, None]\n"
    )
    for name in ("f.py", "mypackage/ops.py"):
        lab.source(name, softmax)
    lab.source("reference.py", softmax + "def reference(x):\n    return {'y': softmax(x)}\n")
    (lab.root / "config/.venv").symlink_to(sys.prefix)
    kernel = {"parameters": {"m": 2, "n": 3}, "reference": "reference.py"}
    lab.experiment({"kernel": kernel | example("arguments:").keys})
    assert_all_pass(lab.check(), 3)


@needs("mpicc", "mpirun", "gfortran", "make")
@covers("programs.md")
def test_programs_in_an_experiment(example, type_in, lab, monkeypatch):
    monkeypatch.setattr(program_profile, "_GOALS", ())  # A short program is sampled 20 times.
    copy_stand_ins(lab.root / "config/experiments", "solver.c")
    lab.configure(**QUICK | ONCE)
    lab.experiment({"kernel": example("parameters:").keys})
    (point,) = lab.run().itertuples()
    assert (point.status, point.time_s, point.steps) == ("unchecked", 0.25, 3)

    smaller = {"192, 768, 3072": "16, 24, 32", "[1, 2]": "[1]"}
    lab.experiment(changed(example("kernel: miniapp").text, smaller))
    assert lab.run().counted_flops.is_monotonic_increasing
    assert "time_s" in set(lab.table(file="models").metric)


@covers("imports.md")
def test_imports(example, lab):
    example.save_files(lab)
    assert list(imported(lab, "theirs").gflops) == pytest.approx([2 / 1.535, 2 / 0.305])

    lab.source("collectives.csv", "Procs,median,error,ci_low\n2,8,0.1,7\n4,6,0.1,5\n")
    lab.experiment(example("import: collectives.csv").text)
    summary = imported(lab, "e")
    assert (list(summary.ranks), list(summary.time_s)) == ([2, 4], pytest.approx([8e-6, 6e-6]))
    assert "error" in summary and "ci_low" not in summary

    lab.source("wide.csv", "n,1,2,4\n100,8,4,2\n")
    lab.experiment(example("import: wide.csv").text)
    imported(lab, "e")
    assert list(lab.table(file="scaling").parallel_speedup) == [1, 2, 4]


@covers("models.md")
def test_models(example, type_in, lab, monkeypatch):
    rows = "".join(f"DATA {n**3 * 3e-6}\n" for n in (5, 8, 13, 21))
    text = f"PARAMETER n\nPOINTS 5 8 13 21\nREGION Calc\nMETRIC time\n{rows}"
    (type_in.folder / "lulesh.txt").write_text(text)
    shown = example("$ rooflab model")
    assert shown.output.splitlines()[0] in type_in(shown.command).splitlines()

    example.save_files(lab)
    lab.configure(measure={"repetitions": 2})
    lab.run("growth")
    monkeypatch.chdir(lab.root)
    exec(example("import pandas").text, names := {})
    assert names["prediction"].lo < names["prediction"].value < names["prediction"].hi


@covers("python.md#from-python")
def test_a_lab_in_python(example, tmp_path, runtime_folder, monkeypatch):
    monkeypatch.chdir(tmp_path)
    share_harness(tmp_path / "my-lab", runtime_folder)
    quick = {'7763"': '7763", measure={"repetitions": 2}'}
    exec(changed(example("import matplotlib").text, quick), names := {})
    lab, run, figure = names["lab"], names["run"], names["figure"]
    plt.close(figure)
    assert len(figure.axes) >= 2 and all(ax.has_data() for ax in figure.axes if ax.axison)
    assert set(run.summary.status) == {"ok"}
    for name in ("summary", "samples"):
        written = pd.read_csv(lab.path / f"results/dots/{name}.csv")
        assert list(written.columns) == list(run.table(name).columns)
        assert list(written.time_s) == pytest.approx(list(run.table(name).time_s), rel=1e-12)
    shown = html.unescape(run._repr_html_())
    assert 'id="figure-roofline"' in shown and '<base href="about:srcdoc">' in shown
    with pytest.raises(rooflab.RooflabError, match=r"no table .loops.\. It has: summary, samples"):
        run.table("loops")

    page = lab.path / "results/dots/report.html"
    written = page.stat().st_mtime_ns
    assert lab.run(names["experiment"], name="dots").samples.equals(run.samples)
    assert page.stat().st_mtime_ns == written
    assert lab.load("dots").summary.equals(run.summary)
    assert set(lab.history("dots").run) == {1}


@needs_package("numba")
@covers("python.md#comparing-functions-rooflabbench", "python.md#functions-in-an-experiment")
def test_function_objects(example, lab):
    more = ", 'twin': lambda x: x + 1}, args=(x,), measure={'repetitions': 1})"
    exec(
        changed(example("import numba").text, {"}, args=(x,))": more}),
        names := {"__name__": "__main__"},
    )
    assert statuses(names["run"].summary) == {"numpy": "ok", "numba": "ok", "twin": "wrong"}

    # Numba has run above, and would take seconds to start in each further process.
    names |= {"g": names["g"].py_func, "lab": rooflab.Lab(lab.root, **ONCE)}
    names["lab"]._writes_files = False
    exec(changed(example("kernel = {").text, {"[1000, 100_000]": "[1000]"}), names)
    assert statuses(names["run"].summary) == {"numpy": "ok", "numba": "ok"}
