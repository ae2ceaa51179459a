import os
import subprocess
import sys

from rooflab.machine.noise import causes_of_noise
from tests.support import MACHINE


def causes(root, files):
    for name, text in files.items():
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    return " ".join(causes_of_noise(MACHINE, root, watch=0))


def test_each_cause_is_named_only_where_it_holds(tmp_path):
    governor = "sys/devices/system/cpu/cpu2/cpufreq/scaling_governor"
    turbo = "sys/devices/system/cpu/intel_pstate/no_turbo"
    battery = "sys/class/power_supply/BAT0/status"
    quiet = {governor: "performance", turbo: "1", battery: "Full", "proc/cpuinfo": "flags: fpu"}
    assert causes(tmp_path, quiet) == ""
    noisy = {governor: "powersave", turbo: "0", battery: "Discharging", "proc/cpuinfo": "flags: fpu hypervisor"}  # fmt: skip
    said = causes(tmp_path, noisy)
    assert all(words in said for words in ("'powersave'", "Turbo", "battery", "virtual machine"))


def test_the_doctor_says_what_each_missing_tool_would_add(tmp_path):
    command, env = [sys.executable, "-m", "rooflab", "doctor"], os.environ | {"PATH": str(tmp_path)}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 1
    assert "gfortran (Debian package gfortran). It would build Fortran kernels." in done.stdout
