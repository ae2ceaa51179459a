"""Advice in the terms of `rooflab run` and `rooflab.bench`, whose users have no YAML to edit.

Every layer writes its advice for a workspace. The tables here give the phrase that replaces each
piece of it, and a test fails if such a piece is no longer in the source.
"""

from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

T = TypeVar("T")
RUN, BENCH = "rooflab run", "rooflab.bench"

_TEXT_FIELDS = frozenset(
    ("message", "remedy", "finding", "step", "note", "notes", "failures", "machine_warnings")
)
_IN_WORKSPACE = "run the experiment.yaml of the results folder in a workspace, with"
_PROBE_AGAIN = "delete rooflab's cache folder (by default ~/.cache/rooflab), and run again"
_CHECK_HARDWARE = "If you gave --hardware, check that it describes this machine."
_DECLARE = "declare the machine in hardware/, and name it with --hardware"

# A phrase comes before any shorter one that is a part of it.
PHRASES = {
    RUN: {
        "Ask for more repetitions, or leave their number to rooflab": "Raise --repetitions, or "
        "leave that option out",
        "raise measure.budget": "raise --repetitions",
        "Choose smaller points with {where: ...} under 'count' or 'profile', or raise "
        "measure.timeout": "Give the program a smaller input",
        "raise measure.timeout": f"{_IN_WORKSPACE} a longer timeout",
        "raise measure.memory": "give the program a smaller input",
        "sweep smaller sizes": "give the program a smaller input",
        "busy machine, run again with --config fresh=true": f"busy machine, {_PROBE_AGAIN}",
        "Then run again with --config fresh=true": f"Then {_PROBE_AGAIN}",
        " with --config fresh=true": "",
        "Use at most 'cores' threads": "Use fewer threads or ranks",
        "sweep 'threads' for threaded variants only": "use --threads 1",
        "Sweep 'threads' from 1": "Use an option such as --threads 1,2,4",
        "Sweep fewer ranks, or ask for more under 'resources'": "Use fewer ranks",
        "Check 'flops' and 'bytes', and that a declared machine is this one.": _CHECK_HARDWARE,
        "Check 'flops' and 'bytes'.": _CHECK_HARDWARE,
        ", set 'probe: true', or use 'cache: cold'": ", or leave out --hardware",
        "Give the kernel 'flops' or 'bytes', and set 'probe: true' or declare the hardware": "To "
        f"get one, {_IN_WORKSPACE} the program's FLOPs or bytes declared",
        "Set 'probe: true'": "Leave out --hardware, so that rooflab measures this machine",
        "declare the machine in hardware/, or set 'probe: false'": _DECLARE,
        "declare the machine in hardware/ and set 'probe: false'": _DECLARE,
        # It always counts and profiles.
        "Set 'count: true' to get one.": "",
        "Set 'count: true'.": "",
        "Set 'profile: true' to see which source lines take the time.": "",
    },
    BENCH: {
        "raise measure.budget": 'pass a longer budget, as in measure={"budget": "10 s"}',
        "Choose smaller points with {where: ...} under 'count' or 'profile'": "Pass smaller arrays",
        "raise measure.timeout": 'pass a longer timeout, as in measure={"timeout": "1 h"}',
        "raise measure.memory": 'pass a higher limit, as in measure={"memory": "64 GiB"}',
        "sweep smaller sizes": "pass smaller arrays",
        "Sweep smaller sizes": "Pass smaller arrays",
        "--config fresh=true": "fresh=True",
        "'count: true'": "count=True",
        "'count: auto'": 'count="auto"',
        "'profile: true'": "profile=True",
        "'probe: true'": "probe=True",
        "'probe: false'": "probe=False",
        "use 'cache: cold'": 'pass sweep={"cache": "cold"}',
        "Sweep 'threads' from 1": 'Pass sweep={"threads": [1, 2, 4]}',
        "Build it with -fopenmp, or sweep 'threads' for threaded variants only": "Sweep 'threads' "
        "only for functions that use threads",
        "call it once in its 'setup'": "do that outside the function",
        "If that is intended, give it 'intent: inout'": "A function may change only the arrays "
        "that the first function changes",
        "Choose an 'init' within": "Pass arguments within",
        "declare its range with 'init'": "pass other arguments",
        "Use the type 'real', or a reference.py": "Pass arrays of one floating-point type",
        "set 'arrays' to numpy, torch or jax": "convert the array inside the function",
    },
}


def reworded(text: str, front_end: str) -> str:
    said = text
    for phrase, replacement in PHRASES.get(front_end, {}).items():
        said = said.replace(phrase, replacement)
    return text if said == text else said.strip()


def with_own_advice(results: T, front_end: str) -> T:
    """Rewords the advice in a tree of dataclasses and tuples."""

    def visit(value: Any, is_text: bool) -> Any:
        if isinstance(value, str):
            return reworded(value, front_end) if is_text else value
        if type(value) is tuple:
            items = tuple(visit(item, is_text) for item in value)
            return value if items == value else items
        if not is_dataclass(value) or isinstance(value, type):
            return value
        parts = ((each.name, getattr(value, each.name)) for each in fields(value))
        changed = {
            name: new for name, old in parts if (new := visit(old, name in _TEXT_FIELDS)) is not old
        }
        return replace(value, **changed) if changed else value

    return visit(results, False) if front_end else results
