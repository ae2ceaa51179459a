"""What sampling costs a whole program, beside `perf record`, and whether its memory grows.

    python -m benchmarks.sampling [--seconds 10] [--rounds 3] [--threads 1] [-- COMMAND...]

Without a command it runs the shipped mini-application and a Python script, each for about
`--seconds`. The ways of running it take turns, and each ratio is a geometric mean over the rounds.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import stats

from rooflab.collectors.program_profile import profile_of
from rooflab.collectors.sampling import read_recording, sampler_command, sampling_period

MINIAPP = Path(__file__).parents[1] / "config" / "kernels" / "miniapp"
SCRIPT = """
import sys, numpy
x = numpy.ones((200, 200))
for _ in range(int(sys.argv[1])):
    sum(i * i for i in range(100000)), x @ x, numpy.sin(x)
"""


def seconds_of(command, before=()):
    """The command's own wall time, without the start and the end of the tool before it."""
    timed = ["/bin/bash", "-c", 'TIMEFORMAT=%3R; { time "$@" &>/dev/null; } 2>&1', "bash", *command]
    return float(subprocess.check_output([*before, *timed]))


def lasting(command, seconds):
    """The command with the number of steps that takes about so long."""
    steps = 5
    while (took := seconds_of([*command, str(steps)])) < seconds / 5:  # Start-up must not count.
        steps *= 3
    return [*command, str(max(1, round(steps * seconds / took)))]


def samplers(folder, period):
    output = str(folder / "recording")
    ways = {
        "plain": [],
        "ptrace": sampler_command(folder, f"{output}.ptrace", period, source="ptrace"),
        "rooflab": sampler_command(folder, output, period),
    }
    if shutil.which("perf"):
        rate = ["-e", "cpu-clock", "-c", str(round(period * 1e9)), "--call-graph", "dwarf,16384"]
        ways["perf"] = [
            "perf",
            "record",
            "-qNB",
            "--no-bpf-event",
            *rate,
            "-o",
            str(folder / "perf.data"),
        ]
    return ways


def gaps(folder, period):
    program = str(folder / "gaps")
    subprocess.run(
        ["cc", "-O2", Path(__file__).with_name("sampling_gaps.c"), "-o", program], check=True
    )
    print(f"time in which a spinning thread did not run, with a sample every {period * 1e3:g} ms:")
    for way, words in samplers(folder, period).items():
        print(f"  {way:8} {float(subprocess.check_output([*words, program])):.1%}")


def compare(name, command, folder, options, threads):
    period = options.period or sampling_period(seconds_of(command), threads)
    ways, output = samplers(folder, period), str(folder / "recording")
    times = {way: [] for way in ways}
    for number in range(options.rounds):
        for way in list(ways)[:: -1 if number % 2 else 1]:
            times[way].append(seconds_of(command, ways[way]))
    plain = times.pop("plain")
    print(f"{name}: {statistics.median(plain):.2f} s plain, a sample every {period * 1e3:g} ms")
    for way, own in times.items():
        logs = np.log(own) - np.log(plain)
        low, high = np.exp(stats.t.interval(0.95, len(logs) - 1, logs.mean(), stats.sem(logs)))
        print(f"  {way:8} {np.exp(logs.mean()):.3f} x  (95% interval {low:.3f} to {high:.3f})")
    start = time.perf_counter()
    profile = profile_of(read_recording(output, period))
    looks = read_recording(f"{output}.ptrace", period).observations
    print(
        f"  {profile.sampling.observations} looks by {profile.sampling.source}, {looks} by ptrace alone"
    )
    print(f"  naming the samples took {time.perf_counter() - start:.2f} s")
    if "perf" in ways:
        print(
            f"  output: {Path(output).stat().st_size / 1e6:.2f} MB, and perf's {(folder / 'perf.data').stat().st_size / 1e6:.0f} MB"
        )


def memory(command, folder):
    """The sampler's peak, which a shell reads from its parent once the command has ended."""
    for factor in (0.1, 1):
        steps = str(max(1, round(factor * int(command[-1]))))
        script = '"$@" >/dev/null; grep VmHWM /proc/$PPID/status'
        words = [*sampler_command(folder, str(folder / "recording"), 1e-3), "/bin/sh", "-c", script]
        start = time.perf_counter()
        peak = subprocess.check_output([*words, "sh", *command[:-1], steps], text=True).split()[1]
        print(
            f"sampler's memory after {time.perf_counter() - start:.1f} s: {int(peak) / 1024:.1f} MiB"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--only", choices=["miniapp", "python", "gaps", "memory"])
    parser.add_argument(
        "--period", type=float, help="in seconds, to try a long run's on short ones"
    )
    parser.add_argument("command", nargs="*")
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = str(options.threads)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(["make", "-s", "-C", MINIAPP, f"OUT={folder}"], check=True)
        if options.command:
            command = [shutil.which(options.command[0]), *options.command[1:]]
            compare(options.command[0], command, folder, options, options.threads)
            return
        miniapp = lasting([str(folder / "miniapp"), "1024"], options.seconds)
        if options.only in (None, "miniapp"):
            compare("miniapp", miniapp, folder, options, options.threads)
        if options.only in (None, "python"):
            script = lasting([sys.executable, "-c", SCRIPT], options.seconds)
            compare("python", script, folder, options, 1)
        if options.only in (None, "gaps"):
            gaps(folder, options.period or sampling_period(options.seconds, 1))
        if options.only in (None, "memory"):
            memory(miniapp, folder)


if __name__ == "__main__":
    main()
