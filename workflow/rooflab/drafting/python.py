"""Guesses the arguments of a Python function by calling it on small arrays, in another process."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from rooflab.core.errors import Location, suggestion
from rooflab.drafting.draft import (
    BLANK,
    SIZE_NAME,
    Draft,
    DraftLine,
    default_size,
    free_name,
    type_name,
)

_TRIAL = Path(__file__).with_name("python_trial.py")
_SECONDS = 120


def guess(source: str, function: str) -> Draft:
    """`source` is a file, or the name of a module."""
    with tempfile.NamedTemporaryFile() as answer:
        asked = [source, function, SIZE_NAME.pattern, answer.name]
        try:
            done = subprocess.run(
                [sys.executable, "-B", "-P", _TRIAL, *asked],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise Location(source).error(
                f"importing the file and calling the function took over {_SECONDS} s. Write the "
                "experiment by hand."
            ) from None
        if not (text := answer.read()):
            last_line = done.stderr.strip().rpartition("\n")[2]
            raise Location(source).error(f"this cannot be imported: {last_line}")
    found = json.loads(text)
    if "known" in found:
        hint = suggestion(function, found["known"])
        raise Location(source).error(f"there is no function '{function}'. {hint}")
    draft = Draft(f"{function}{found['signature']}, in {Path(source).name}")
    ranks = [len(each.get("shape", ())) for each in found["arguments"]]
    size = DraftLine(default_size(max(ranks, default=1) + 1), "the size")
    draft.parameters["n"] = size
    for each in found["arguments"]:
        name = each.pop("name")
        if each.get("value") == "n":
            name = name if name == "n" else free_name(name, draft.arguments)
            each = {"type": "int64"} | ({} if name == "n" else {"value": "n"})
        entry = DraftLine(_declared(each), ", ".join(key for key in each if key != "type"))
        if found["error"] and "shape" in each:
            entry = DraftLine({"shape": [BLANK]}, request=f"a trial call raised {found['error']}")
        draft.arguments[name] = entry
    if found["returns"]:
        draft.returns = DraftLine(_declared(found["returns"]).get("type", "real"), "the type")
    return draft


def _declared(seen: dict[str, object]) -> dict[str, object]:
    if seen.get("type") == "float64":
        return {key: value for key, value in seen.items() if key != "type"}
    return seen | ({"type": type_name(str(seen["type"]))} if "type" in seen else {})
