"""Do kernels with one planted flaw get its name and its share of the time, and healthy ones none?

The set `clinic` is the shipped experiment. For each pair it sets the share of the time that the
diagnosis gave the flaw beside the share that the cure removed.

Any other set is NAME.c and NAME.yaml in diagnosis_cases/. The YAML has a table of `arguments`, and
`cases`. A case has `is`, the right word; `arguments`, their names in call order; `n`; and may have
`sweep`, whose last point is the one judged, and the keys of KERNEL_KEYS and VARIANT_KEYS.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import pandas as pd
import yaml

from rooflab import Lab

CASES = Path(__file__).with_name("diagnosis_cases")
KERNEL_KEYS = ("flops", "bytes", "ops", "returns")
VARIANT_KEYS = ("extra_flags", "libraries")
LEAST_CURE = 1.2


def experiment_of(source, table, name, case):
    kernel = {
        "function": case.get("function", name),
        "parameters": {"n": case["n"]},
        "arguments": {each: table[each] for each in case["arguments"].split()},
        **{key: case[key] for key in KERNEL_KEYS if key in case},
    }
    if "inputs" in case:
        kernel["inputs"] = str(CASES / case["inputs"])
    variant = {"source": str(source), "libraries": ["m"]}
    variant |= {key: case[key] for key in VARIANT_KEYS if key in case}
    if "threads" in case.get("sweep", {}):
        variant["extra_flags"] = f"{variant.get('extra_flags', '')} -fopenmp"
    experiment = {"kernel": kernel | {"variants": {"planted": variant}}, "count": True}
    return experiment | ({"sweep": case["sweep"]} if "sweep" in case else {})


def planted(lab, title):
    content = yaml.safe_load((CASES / f"{title}.yaml").read_text())
    found = []
    for name, case in content["cases"].items():
        source = CASES / f"{title}.c"
        experiment = experiment_of(source, content["arguments"], name, case)
        row = lab.run(experiment, f"{title}-{name}").summary.iloc[-1]
        found.append((case["is"], row.diagnosis))
        mark = "" if row.diagnosis == case["is"] else f"MISSED: {case['is']}"
        print(f"{name:24} {row.roof_fraction:5.2f} {row.diagnosis!s:18} {mark}", flush=True)
    flawed = [right == said for right, said in found if right != "at_roof"]
    healthy = [said for right, said in found if right == "at_roof"]
    blamed = sum(said not in ("at_roof", "unknown") for said in healthy)
    print(f"{title}: {sum(flawed)} of {len(flawed)} flaws named. Of {len(healthy)} healthy kernels, {healthy.count('at_roof')} are at_roof and {blamed} blamed.")  # fmt: skip
    return sum(right == said for right, said in found) >= 0.9 * len(found) and not blamed


def clinic(lab, measures):
    summary = (lab.run if measures else lab.load)("clinic").summary.set_index(["kernel", "variant"])
    named, errors, coarse = [], [], []
    print(f"{'kernel':18} {'diagnosis':18} {'limited by':14} {'flaw':>5} {'removed':>8}  tried")
    for kernel in summary.index.unique("kernel"):
        flawed, cured = summary.loc[kernel, "flawed"], summary.loc[kernel, "cured"]
        removed, largest = 1 - 1 / cured.speedup, flawed[f"share_{flawed.limited_by}"]
        note = "" if pd.isna(flawed.tried_gain) else f"{flawed.tried_gain:.2f}x"
        if cured.speedup < LEAST_CURE:
            note = "left out: this CPU does not suffer from it"
        else:
            named.append(flawed.diagnosis == kernel)
            errors.append(abs(removed - (flawed.diagnosis_share if named[-1] else 0)))
            coarse.append(abs(removed - largest))
            note += "" if named[-1] else " MISSED"
        print(f"{kernel:18} {flawed.diagnosis:18} {flawed.limited_by:9} {largest:4.0%} {flawed.diagnosis_share:5.0%} {removed:8.0%}  {note}")  # fmt: skip
    error = statistics.median(errors)
    print(f"clinic: {sum(named)} of {len(named)} flaws named. The flaw's share was off by a median of {100 * error:.1f} points, and by at most {100 * max(errors):.0f}.")  # fmt: skip
    print(f"The largest of the five shares was off by a median of {100 * statistics.median(coarse):.1f} points.")  # fmt: skip
    return all(named) and error < 0.15


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["clinic"])
    parser.add_argument("--workspace", help="keep the results here, and use them again")
    parser.add_argument("--load", action="store_true", help="judge the stored run of the clinic")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        lab = Lab(options.workspace or scratch, measure={"budget": "0.3 s"})
        met = [
            clinic(lab, not options.load) if title == "clinic" else planted(lab, title)
            for title in options.sets
        ]
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
