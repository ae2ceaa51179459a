"""Small /sys trees. The sizes and the sharing are those that Linux reports on the named CPUs."""

import itertools

import pytest

from rooflab.backends import process
from rooflab.backends.runtime import prepare_runtime
from rooflab.core.errors import RooflabError
from rooflab.machine import sweep
from rooflab.machine.cgroup import control_groups
from rooflab.machine.detect import detect
from tests.machine.trees import (
    GB10,
    GRANITE_RAPIDS_VM,
    I7_1370P,
    KIB,
    MIB,
    NAPLES,
    PHONE,
    V1,
    V2,
    XEON_6230,
    machine_of,
    write,
)


def test_a_thread_of_an_epyc_sees_its_own_l3(tmp_path):
    machine = machine_of(tmp_path, NAPLES)
    assert (machine.cores, machine.cpus, machine.groups) == (48, tuple(range(96)), (3, 24))
    assert [machine.capacity("L3", n) // MIB for n in (1, 3, 4, 24, 48, 96)] == [
        8,
        8,
        16,
        64,
        128,
        128,
    ]
    assert machine.scope == {"cores": 48, "L1": 32 * KIB, "L2": 512 * KIB, "L3": 128 * MIB}


def test_only_allowed_cpus_count(tmp_path):
    whole = machine_of(tmp_path, NAPLES)
    machine = detect(tmp_path, [2, 3, 4, 50])
    assert (machine.cores, machine.cpus, machine.caches["L3"]) == (3, (2, 3, 4, 50), 16 * MIB)
    assert machine.identity != whole.identity


def test_threads_fill_a_socket_whose_cpus_are_numbered_in_turn(tmp_path):
    machine = machine_of(tmp_path, XEON_6230)
    assert machine.cpus[:41] == (*range(0, 40, 2), *range(1, 40, 2), 40)
    assert (machine.groups, machine.is_hybrid) == ((20,), False)
    assert machine.capacity("L3", 21) == 2 * machine.capacity("L3", 20) == 55 * MIB


def test_a_hybrid_cpu_has_two_kinds_of_core_and_not_three(tmp_path):
    machine = machine_of(tmp_path, I7_1370P)
    assert machine.cpus == (*range(0, 12, 2), *range(12, 20), *range(1, 12, 2))
    assert (machine.cores, machine.groups, machine.is_hybrid) == (14, (6,), True)
    assert [machine.capacity("L2", n) // KIB for n in (6, 7, 10, 14)] == [7680, 9728, 9728, 11776]
    sizes = sweep.level_sizes(machine, 14)
    assert sizes["L1"] / 14 < 32 * KIB < sizes["L2"] / 14 < 512 * KIB


def test_fast_cores_come_first_whatever_their_numbers(tmp_path):
    machine = machine_of(tmp_path, GB10)
    assert machine.cpus[:10] == (*range(5, 10), *range(15, 20))
    assert (machine.caches["L2"], machine.groups) == (2 * MIB, (5, 10))


def test_without_cache_sizes_dram_is_probed_beyond_any_hidden_cache(tmp_path):
    machine = machine_of(tmp_path, PHONE)
    assert (machine.caches_assumed, machine.cpus) == (True, (7, 3, 4, 5, 6, 0, 1, 2))
    assert sweep.level_sizes(machine, 1)["DRAM"] == 512 * MIB


@pytest.mark.parametrize("cpus", [NAPLES, XEON_6230, I7_1370P, GB10, GRANITE_RAPIDS_VM])
def test_each_level_is_probed_beyond_the_one_before(tmp_path, cpus):
    machine = machine_of(tmp_path, cpus)
    for threads in {1, *machine.groups, machine.cores}:
        sizes = sweep.level_sizes(machine, threads)
        for before, level in itertools.pairwise(sizes):
            assert sizes[level] > machine.capacity(before, threads) * (level != "DRAM" or 3.9)


def test_too_little_memory_for_the_dram_probe_is_refused(tmp_path):
    machine = machine_of(
        write(tmp_path, V2 | {"sys/fs/cgroup/a/memory.max": 2**30}), GRANITE_RAPIDS_VM
    )
    with pytest.raises(RooflabError, match="its control group allows only 1 GiB"):
        sweep.level_sizes(machine, 1)


IN_DOCKER = {
    "proc/self/cgroup": "4:cpu,cpuacct:/docker/x/inner\n3:memory:/docker/x",
    "proc/self/mountinfo": "1 0 0:1 /docker/x /my\\040cpu ro master:1 - cgroup cgroup rw,cpu,cpuacct\n"
    "2 0 0:2 /docker/x /memory ro - cgroup cgroup rw,memory",
}


@pytest.mark.parametrize(
    "files",
    [
        V2
        | {"sys/fs/cgroup/a/b/memory.max": "max", "sys/fs/cgroup/a/memory.max": 2**32}
        | {"sys/fs/cgroup/a/b/cpu.max": "800000 100000", "sys/fs/cgroup/a/cpu.max": "125000 50000"}
        | {"sys/fs/cgroup/a/other/memory.max": 2**20},
        V2
        | {"sys/fs/cgroup/a/b/memory.high": 2**32, "sys/fs/cgroup/memory.max": 2**33}
        | {"sys/fs/cgroup/a/b/cpu.max": "max 100000", "sys/fs/cgroup/cpu.max": "250000 100000"},
        V1
        | {"cg/memory/a/b/memory.limit_in_bytes": 9223372036854771712}
        | {"cg/memory/a/memory.limit_in_bytes": 2**32}
        | {"cg/cpu/cpu.cfs_quota_us": -1, "cg/cpu/cpu.cfs_period_us": 100000}
        | {"cg/cpu/c/cpu.cfs_quota_us": 250000, "cg/cpu/c/cpu.cfs_period_us": 100000},
        IN_DOCKER
        | {"memory/memory.stat": f"cache 4096\nhierarchical_memory_limit {2**32}"}
        | {"my cpu/inner/cpu.cfs_quota_us": 25000, "my cpu/inner/cpu.cfs_period_us": 10000},
    ],
    ids=["v2 nested", "v2 high", "v1 nested", "v1 in a container"],
)
def test_the_tightest_limits_of_all_enclosing_groups_hold(tmp_path, files):
    machine = machine_of(write(tmp_path, files), I7_1370P)
    assert (machine.memory, machine.is_memory_limited) == (2**32, True)
    assert (machine.cpu_quota, machine.cpus, machine.cores) == (2.5, (0, 2), 2)


def test_times_under_a_quota_are_not_those_of_the_free_machine(tmp_path):
    def one_cpu(name, quota):
        machine_of(write(tmp_path / name, V2 | {"sys/fs/cgroup/a/cpu.max": quota}), I7_1370P)
        return detect(tmp_path / name, [0])

    half, loose, free = (one_cpu(quota, f"{quota} 100") for quota in ("50", "100", "max"))
    assert (half.cpus, half.cpu_quota, loose.cpu_quota) == ((0,), 0.5, None)
    assert half.identity != loose.identity == free.identity


def test_throttling_and_kills_are_read_in_both_versions(tmp_path):
    one = V1 | {"cg/cpu/c/cpu.cfs_quota_us": 5, "cg/cpu/c/cpu.cfs_period_us": 10}
    one |= {"cg/cpu/c/cpu.stat": "nr_throttled 3\nthrottled_time 1500000000"}
    one |= {"cg/memory/a/memory.limit_in_bytes": 2**30}
    one |= {"cg/memory/a/b/memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 2"}
    two = V2 | {"sys/fs/cgroup/a/cpu.max": "5 10", "sys/fs/cgroup/a/memory.max": 2**30}
    two |= {"sys/fs/cgroup/a/cpu.stat": "usage_usec 9\nthrottled_usec 1500000"}
    two |= {"sys/fs/cgroup/a/memory.events": "oom 7\noom_kill 2"}
    for name, files in {"one": one, "two": two}.items():
        groups = control_groups(write(tmp_path / name, files))
        assert (groups.throttled_seconds(), groups.memory_kills()) == (1.5, 2)


def test_a_process_is_told_of_its_throttling_and_of_its_kill(tmp_path, runtime_folder, monkeypatch):
    """The program itself plays the part of Linux, and raises the group's counters."""
    group = tmp_path / "sys/fs/cgroup/a"
    write(write(tmp_path, V2) / group, {"cpu.max": "5 10", "memory.max": 2**30})
    monkeypatch.setattr(process, "control_groups", lambda: control_groups(tmp_path))
    limits = process.Limits(60, 2**30)
    with process.ProcessSupervisor(prepare_runtime(runtime_folder)) as supervisor:
        throttled, killed, other = (
            supervisor.run(["/bin/sh", "-c", script], limits, {}, str(group))
            for script in (
                "echo throttled_usec 250000 >cpu.stat",
                "echo oom_kill 1 >memory.events; kill -9 $$",
                "kill -9 $$",
            )
        )
    assert (throttled.throttled, killed.throttled) == pytest.approx((0.25, 0))
    assert "1 GiB memory limit of the container" in process.failure_of(killed, limits).message
    assert "SIGKILL" in process.failure_of(other, limits).message
