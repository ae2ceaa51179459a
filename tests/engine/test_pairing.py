from contextlib import contextmanager

from rooflab.engine.evaluator import Evaluator
from rooflab.engine.plan import Plan
from rooflab.engine.strategy import Batch
from rooflab.pipeline import steps
from rooflab.pipeline.handover import handed_over
from rooflab.store.pruning import unused_records
from tests.support import TWICE, c_source, twice


@contextmanager
def evaluator_of(lab):
    steps.plan(lab.workspace, "e", frozen=False)
    plan = handed_over(lab.workspace, "e", "plan", Plan)
    with Evaluator(lab.workspace, plan) as evaluator:
        yield evaluator, plan.points


def test_a_race_is_timed_afresh_and_a_finished_one_is_kept(lab):
    twice(lab, {"a": TWICE, "b": f"usleep(300); {TWICE}"}, measure={"repetitions": 8})
    with evaluator_of(lab) as (evaluator, (a, b)):
        swept = evaluator.run(Batch([a, b], repetitions=1))
        first, again, other = (evaluator.run(Batch([b, a], race=name)) for name in "xxy")
    assert first == again
    assert len({found[a].timing.interleaving for found in (swept, first, other)}) == 3
    assert [first[point].comparison.verdict for point in (b, a)] == ["same", "faster"]


def test_a_point_past_the_limit_is_given_up_and_not_tried_again(lab):
    twice(lab, {"a": f"sleep(SLOW); {TWICE}"}, sweep={"flags": ["-DSLOW=0", "-DSLOW=50"]})
    found = []
    for _ in range(2):
        with evaluator_of(lab) as (evaluator, points):
            found.append(list(evaluator.run(Batch(points, 1, limit=0.01)).values()))
    assert found[0] == found[1]
    quick, slow = found[0]
    assert (quick.check.status, len(quick.timing.samples)) == ("ok", 1)
    assert (slow.check.status, slow.check.slower_than, slow.timing) == ("skipped", 0.01, None)


def test_identical_binaries_share_one_timing_and_an_edit_times_all_again(lab):
    def run(**more):
        variants = {"a": TWICE, "copy": f"/* No code. */ {TWICE}", "env": {"env": {"A": "1"}}}
        twice(lab, variants | more, baseline={"variant": "a"})
        summary = lab.run().set_index("variant")
        timings = [outcome.timing for outcome in lab.store.run("e").outcomes]
        assert len({timing.interleaving for timing in timings}) == 1
        return summary, timings

    summary, (a, copy, env) = run()
    assert a.samples == copy.samples != env.samples
    assert list(summary.loc["copy", ["verdict", "same_within", "speedup"]]) == ["same", 0, 1]
    added = run(added=f"getpid(); {TWICE}")[1]
    assert added[0].samples != a.samples
    assert run()[1] == added[:3]
    run(env={"env": {"A": "2"}})
    assert run()[1] == added[:3]  # The edit is undone.
    for path in unused_records(lab.store, "e", keep=1):
        path.unlink()
    assert run()[1] == added[:3]


def test_a_command_that_is_told_its_compiler_is_timed_with_each(lab):
    command = ["sh", "-c", "echo took ${{#0}}", "{compiler}"]
    variants = {"told": {"command": command, "metrics": {"time_ms": r"took (\d+)"}}}
    content = {"kernel": {"variants": variants}, "sweep": {"compiler": ["cc", "gcc"]}}
    lab.experiment(content | {"measure": {"repetitions": 1}})
    assert list(lab.run().time_s) == [0.002, 0.003]


SPINNER = r"""
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
static volatile long *shared;
static void *spin(void *unused) { for (;;) shared[OWN]++; }
static void watch_rival(void) {
    if (!shared) {
        shared = mmap(0, 64, PROT_READ | PROT_WRITE, MAP_SHARED, open(getenv("SHARED"), O_RDWR), 0);
        pthread_create(&(pthread_t){0}, 0, spin, 0);
    }
    long seen = shared[!OWN];
    usleep(20);
    if (shared[!OWN] != seen) shared[2] = 1;
    if (shared[4] != OWN) shared[3]++;
    shared[4] = OWN;
}
"""


def test_rivals_take_turns_and_the_threads_of_the_one_that_waits_stand_still(lab):
    shared = lab.root.parent / f"{lab.root.name}.shared"
    shared.write_bytes(bytes(64))
    lab.source("spin.c", c_source(f"watch_rival(); {TWICE}", SPINNER))
    common = {"source": "spin.c", "env": {"SHARED": str(shared)}}
    variants = {f"v{n}": common | {"extra_flags": f"-pthread -DOWN={n}"} for n in (0, 1)}
    twice(lab, variants, measure={"repetitions": 3})
    with evaluator_of(lab) as (evaluator, points):
        evaluator.check(points)
        shared.write_bytes(bytes(64))
        found = evaluator.run(Batch(points))
    _, _, overlapped, handovers, *_ = memoryview(shared.read_bytes()).cast("q")
    assert not overlapped
    assert handovers > 2 + 2 * 3  # Two pilots and six whole runs would make no more.
    assert all(len(s.turns) >= 3 for each in found.values() for s in each.timing.samples)


def test_a_kernel_that_cannot_live_beside_its_rival_is_timed_alone(lab):
    locked = f"static int held; if (!held++ && flock(open(__FILE__, 0), 6)) exit(3); {TWICE}"
    lab.source("locked.c", c_source(locked, "#include <fcntl.h>\n#include <sys/file.h>"))
    twice(lab, {name: {"source": "locked.c", "env": {name: "1"}} for name in "ab"})
    with evaluator_of(lab) as (evaluator, points):
        timings = [each.timing for each in evaluator.run(Batch(points)).values()]
    assert [(timing.failure, len(timing.samples)) for timing in timings] == [(None, 2)] * 2
    assert min(timing.schedule.turns for timing in timings) == 0
