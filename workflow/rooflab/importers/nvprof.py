"""nvprof's summaries, traces and metrics, as text or with `--csv`."""

import re
from collections.abc import Iterator
from pathlib import Path

from rooflab.core.errors import Location, shorten
from rooflab.importers.base import SECONDS_IN, Reading, lines_of
from rooflab.importers.counters import APPROXIMATE, UNWEIGHED, CountingTool, Sum
from rooflab.importers.launches import SECONDS, Launches, profile
from rooflab.importers.tables import decimal_mark, number, split_header, split_line

PATTERN = (
    r"==\d+== (nvprof is|profiling result)|^(?=.*time\(%\)).*\bcalls\b|gpu activities:"
    r"|invocations\W+(metric|event) name|start\W+duration\W+grid|device\W+context\W+stream\W+kernel"
)
_TRANSACTION = 32
_PRECISIONS = {"fp64": "flop_count_dp", "fp32": "flop_count_sp", "fp16": "flop_count_hp"}
_TIME = r"[-+.\deE]+[munµ]?s"
_SUMMARY = re.compile(
    rf"\s*(?:(?P<type>[A-Za-z][^:]*):)?\s*[\d.]+%\s+(?P<time>{_TIME})\s+(?P<calls>\d+)"
    rf"(?:\s+{_TIME}){{3}}\s+(?P<name>\S.*)"
)
_METRIC = re.compile(r"\s*(?P<invocations>\d+)\s+(?P<metric>\w+)\s.*\s(?P<avg>\S+)")
_TRACE = re.compile(rf"\s*{_TIME}\s+(?P<duration>{_TIME})\s+(?P<rest>.*)")
_HEADINGS = ({"time(%)", "calls", "name"}, {"duration", "name"}, {"device", "kernel"})


def _transactions(needed: str, optional: str = "") -> Sum:
    return Sum(
        {f"{name}_transactions": _TRANSACTION for name in needed.split()},
        {f"{name}_transactions": _TRANSACTION for name in optional.split()},
    )


NVPROF = CountingTool(
    flops={
        precision: (Sum({name: 1}), Sum({f"{name}_add": 1, f"{name}_mul": 1, f"{name}_fma": 2}))
        for precision, name in _PRECISIONS.items()
    },
    fused={precision: Sum({f"{name}_fma": 2}) for precision, name in _PRECISIONS.items()},
    traffic={
        "L1": (_transactions("gld gst", "atomic local_load local_store"),),
        "L2": (_transactions("l2_read l2_write"),),
        "DRAM": (
            _transactions("dram_read dram_write"),
            Sum({"dram_read_bytes": 1, "dram_write_bytes": 1}),
        ),
    },
    flag="nvprof --metrics ",
    for_time="No time was collected. Add a file from: nvprof --print-gpu-summary",
    for_unweighed="Tensor cores ran, and nvprof does not count their FLOPs. Use Nsight Compute.",
)
_USED = NVPROF.names

_Row = dict[str, str]
"""Cells by their headings, in lower case."""


def read_nvprof(path: Path) -> Reading:
    rows = list(_rows(path))
    mark = decimal_mark(row.get(n, "") for _, row, _ in rows for n in ("time", "duration", "avg"))
    launches = []
    for line, row, units in rows:
        name = re.sub(r" \[\d+\]$", "", row.get("name") or row["kernel"])
        if kind := _kind(row, name):
            device = re.sub(r" \(\d+\)$", "", row.get("device", ""))
            figures = _figures(row, units, mark or ".", Location(str(path), line))
            launches.append(Launches(line, kind, name, device, *figures))
    return profile(path, launches, NVPROF)


def _rows(path: Path) -> Iterator[tuple[int, _Row, _Row]]:
    """Each row's line, cells and units. NVTX ranges are left out: they repeat other launches."""
    state = {"type": "gpu activities", "device": "", "kernel": ""}
    header, separator, units, in_range = list[str](), "", _Row(), False
    for line, text in enumerate(lines_of(path), 1):
        text = text.rstrip(" \n")
        if (lower := text.lower().lstrip('"')).startswith("=="):
            in_range = "nvtx result" in lower or (in_range and " result:" not in lower)
            if "api calls" in lower or " result:" in lower:
                header = []
                state["type"] = "api calls" if "api calls" in lower else "gpu activities"
        elif in_range or not text.strip(',;\t"'):
            continue
        elif ("name" in lower or "kernel" in lower) and (
            found := split_header(text.lower(), _is_header)
        ):
            (header, separator), units = found, {}
        elif header:
            cells = split_line(text, separator)
            row = dict(zip(header, cells, strict=False))
            if len(cells) < len(header):
                if len(cells) > 2 and lower.startswith(("gpu activities", "api calls")):
                    raise Location(str(path), line).error("the row is cut short. Run nvprof again.")
            elif row.get("name") or row.get("kernel"):
                # A trace of API calls has no column for the device.
                is_api = "duration" in row and "device" not in row
                yield line, {"type": "api calls" if is_api else state["type"]} | row, units
            else:
                units = row
        elif row := _text_row(text, state):
            yield line, row, {}


def _is_header(cells: list[str]) -> bool:
    return any(headings <= set(cells) for headings in _HEADINGS)


def _text_row(text: str, state: _Row) -> _Row:
    """The cells of a line, if it is a row. `state` holds what earlier lines said for later ones."""
    if found := _SUMMARY.fullmatch(text):
        state["type"] = (found["type"] or state["type"]).lower()
        return found.groupdict() | {"type": state["type"]}
    if found := re.fullmatch(r'\s*Device "(.*)"', text):
        state["device"], state["kernel"] = found[1], ""
    elif found := re.fullmatch(r"\s*Kernel: (.*)", text):
        state["kernel"] = found[1]
    elif re.match(r"\s*Start\s+Duration\s", text):
        state["type"] = "gpu activities" if "Device" in text else "api calls"
    elif found := _TRACE.fullmatch(text):
        name = found["rest"].rpartition("  ")[2]
        return {"type": state["type"], "duration": found["duration"], "name": name}
    elif state["kernel"] and (found := _METRIC.fullmatch(text)):
        return state | found.groupdict() | {"metric name": found["metric"]}
    return {}


def _kind(row: _Row, name: str) -> str | None:
    """kernel, copy or api. None for what overlaps those: OpenACC's constructs, and page faults."""
    section = row["type"].lower()
    if "kernel" in row or (section == "gpu activities" and not name.startswith("[")):
        return "kernel"
    if section == "gpu activities":
        return "copy" if re.search("(?i)memcpy|memset", name) else None
    return "api" if section == "api calls" else None


def _figures(row: _Row, units: _Row, mark: str, at: Location) -> tuple[int, dict[str, float]]:
    """The number of launches that a row stands for, and their mean figures."""

    def amount(column: str, unit: str = "") -> float:
        value = number(row.get(column, "").removesuffix(unit), mark)
        if value is None or not 0 <= value < 1e30:
            written = shorten(row.get(column, ""))
            raise at.error(
                f"'{written}' under '{column}' is not a number of at least 0. Correct it."
            )
        return value

    def seconds(column: str) -> float:
        own = re.sub(r".*[^a-zµ]", "", row.get(column, ""))
        if (unit := own or units.get(column, "").lower()) not in SECONDS_IN:
            amount(column)
            raise at.error(f"'{column}' has no unit. Keep the row of units under the header.")
        return amount(column, own) * SECONDS_IN[unit]

    name, mean = row.get("metric name", "").lower(), row.get("avg", "")
    if "calls" in row:
        return (calls := max(1, round(amount("calls")))), {SECONDS: seconds("time") / calls}
    if "duration" in row:
        return 1, {SECONDS: seconds("duration")}
    if name in _USED and not mean.startswith("<"):  # It may be <OVERFLOW> or <INVALID>.
        rounded = {APPROXIMATE: 1} if "e" in mean.lower() else {}
        return max(1, round(amount("invocations"))), {name: amount("avg"), **rounded}
    if name.startswith("tensor_") and name.endswith("_utilization"):
        return 1, {UNWEIGHED: float(not mean.endswith("(0)"))}  # From Idle (0) to Max (10).
    return 1, {name: amount(name) for name in row if name in _USED}
