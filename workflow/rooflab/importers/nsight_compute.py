"""`ncu --csv`: a row for each metric, a summary of launches, or the wide form of `--page raw`.

The metrics are read by NERSC's roofline method (Yang and others, 2020).
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import pandas as pd

from rooflab.core.errors import Location, shorten
from rooflab.importers import nsight_warps
from rooflab.importers.base import SECONDS_IN, Reading
from rooflab.importers.counters import APPROXIMATE, UNWEIGHED, Counters, CountingTool, Sum
from rooflab.importers.launches import SECONDS, Launches, profile
from rooflab.importers.tables import AMBIGUOUS, UNCLEAR, Table, decimal_mark, number, read_tables

PATTERN = r"^(?=.*(kernel|function) name\b).*(metric name|\w__\w)"
_KERNEL = ("kernel name", "function name")
_LAUNCH = ("id", "process id", "host name", "device", "block size", "grid size", "invocations")
_UNKNOWN = ("", "n/a", "nan", "-nan", "(!) n/a", "(!) nan", "no data")
_SECTOR = 32
_VOLTA_TENSOR_FLOPS = 512
_LETTERS = {"fp64": "d", "fp32": "f", "fp16": "h"}
_TENSOR = "sm__inst_executed_pipe_tensor.sum"
_TENSOR_USE = re.compile(r"sm__(inst_executed_)?pipe_tensor\w*\.(sum|avg\.pct_of_peak_\w+)")
_TENSOR_PATH = re.compile(
    r"sm__ops_path_tensor_(?:op_(?P<op>[a-z]+)_)?src_(?P<type>fp16|bf16|tf32|fp64|fp8)"
    r"(?P<dst>_dst_fp\d+)?(?P<sparsity>_sparsity_o(?:n|ff))?\.sum"
)
_TENSOR_PEAKS = {p: f"{p}_tensor" for p in ("fp16", "bf16", "fp64", "fp8")} | {"tf32": "tf32"}
TENSOR_MOVES = "sm__inst_executed_pipe_tensor_op_hmma_type_hfma2.sum"
"""HFMA2.MMA runs in the tensor pipe but is no matrix product. Compilers load constants with it."""
WITH_TENSOR_MOVES = (80, 90)
_SHARED = "l1tex__data_pipe_lsu_wavefronts_mem_shared{}.sum"
_SHARED_PARTS = [_SHARED.format(f"_op_{operation}") for operation in ("ld", "st", "atom")]
_WAVEFRONT = 128
"""Bytes: one pass over the 32 banks of shared memory."""
ARCHITECTURE = "architecture"
_CYCLES, _CLOCK = "sm__cycles_elapsed.avg", "sm__cycles_elapsed.avg.per_second"
_LONGEST_CYCLES = "gpc__cycles_elapsed.max"
_DURATIONS = ("gpu__time_duration.sum", "gpu__time_duration.avg", "gpu__time_duration.max")
_ACTIVE = ("gpu__time_active.sum", "gpu__time_active.avg", "gpu__time_active.max")
_L1_SECTORS = "l1tex__t_sectors_pipe_lsu_mem_{}.sum"
_L1_RARE_OPERATIONS = "global_op_atom global_op_red local_op_ld local_op_st"
_PER_CYCLE, _PER_SECOND = ".per_cycle_elapsed", ".per_second"


def _op(precision: str, operation: str) -> str:
    return f"sm__sass_thread_inst_executed_op_{_LETTERS[precision]}{operation}_pred_on.sum"


def _flops(precision: str) -> Sum:
    """Blackwell has fp32 instructions that work on pairs."""
    weights = {"add": 1.0, "mul": 1.0, "fma": 2.0}
    pairs = {f"{name}2": 2 * weight for name, weight in weights.items() if precision == "fp32"}
    return Sum(*({_op(precision, name): w for name, w in own.items()} for own in (weights, pairs)))


def _sum(weight: int, pattern: str, needed: str = "", optional: str = "") -> Sum:
    return Sum(
        {pattern.format(part): weight for part in needed.split() or [""]},
        {pattern.format(part): weight for part in optional.split()},
    )


def _corrected(counters: Counters) -> tuple[Counters, list[str]]:
    """Add up the use of shared memory, and take the compiler's moves out of the arithmetic."""
    found, notes = dict(counters), []
    if set(_SHARED_PARTS[:2]) <= found.keys():
        found.setdefault(_SHARED.format(""), sum(found.get(name, 0) for name in _SHARED_PARTS))
    has_l1 = any(way.of(found) is not None for way in NSIGHT.traffic["L1"])
    if has_l1 and _SHARED.format("") not in found:
        notes.append(
            f"L1 bytes leave out shared memory. Add a file from: {NSIGHT.flag}{_SHARED.format('')}"
        )
    architecture = round(found.get(ARCHITECTURE, 0))
    if not (found.get(UNWEIGHED) and (architecture in WITH_TENSOR_MOVES or TENSOR_MOVES in found)):
        return found, notes
    warps, halves = found.get(_TENSOR), found.get(_op("fp16", "fma"), 0)
    # If each tensor instruction is matched by one warp's fp16 FMAs, they are the same instructions.
    are_paired = bool(warps and 0.9 * 32 * warps <= halves <= 32 * warps)
    paths = [peak for name, peak in _TENSOR_PEAKS.items() if name != "fp8" or architecture != 80]
    if warps and TENSOR_MOVES in found:
        found[UNWEIGHED] = warps > found[TENSOR_MOVES]
    elif are_paired or all(found.get(peak) == 0 for peak in paths):
        found[UNWEIGHED] = 0
    elif not any(map(found.get, paths)):
        notes.append(
            "On this GPU, the tensor instructions may only have loaded constants (HFMA2.MMA)."
        )
    is_wider = any(found.get(_op(p, o)) for p in ("fp64", "fp32") for o in ("add", "mul", "fma"))
    has_halves = any(found.get(_op("fp16", operation)) for operation in ("add", "mul"))
    if are_paired and is_wider and not (has_halves or found[UNWEIGHED]):
        found[_op("fp16", "fma")] = 0
        notes.append(
            "Its fp16 FMAs were counted as loads of constants (HFMA2.MMA), and not as FLOPs."
        )
    return found, notes


def _with_shared(*ways: Sum) -> tuple[Sum, ...]:
    """L1 and shared memory are the same banks, but the tag stage's metrics count only the first."""
    return tuple(Sum(way.needed, way.optional | {_SHARED.format(""): _WAVEFRONT}) for way in ways)


NSIGHT = CountingTool(
    flops={precision: (_flops(precision),) for precision in _LETTERS},
    rare_flops={peak: (Sum({peak: 1}),) for peak in _TENSOR_PEAKS.values()},
    fused={p: Sum({_op(p, "fma"): 2}, {_op(p, "fma2"): 4}) for p in _LETTERS},
    traffic={
        "L1": _with_shared(
            _sum(1, "l1tex__t_bytes.sum"),
            _sum(_SECTOR, "l1tex__t_sectors.sum"),
            _sum(_SECTOR, _L1_SECTORS, "global_op_ld global_op_st", _L1_RARE_OPERATIONS),
        ),
        "L2": (
            _sum(1, "lts__t_bytes.sum"),
            _sum(_SECTOR, "lts__t_sectors.sum"),
            _sum(_SECTOR, "lts__t_sectors_op_{}.sum", "read write", "atom red"),
        ),
        "DRAM": (
            _sum(1, "dram__bytes.sum"),
            _sum(1, "dram__bytes_{}.sum", "read write"),
            _sum(1, "dram__bytes_op_{}.sum", "read write"),
            _sum(_SECTOR, "dram__sectors.sum"),
            _sum(_SECTOR, "dram__sectors_{}.sum", "read write"),
            _sum(_SECTOR, "dram__sectors_op_{}.sum", "read write"),
        ),
    },
    flag="ncu --csv --metrics ",
    for_time=f"No time was collected. Add a file from: ncu --csv --metrics {_DURATIONS[0]}",
    for_unweighed=(
        "Tensor cores ran, and their FLOPs are not known, so there is no total. Add a file from: "
        "ncu --csv --metrics 'regex:sm__ops_path_tensor_.*'"
    ),
    correct=_corrected,
    warps=nsight_warps.activity_of,
    caveats={
        "fp16": "An fp16 instruction counts once. If it works on half2, its FLOPs are twice that."
    },
)
METRICS = (
    _DURATIONS[0],
    _TENSOR,
    _SHARED.format(""),
    *nsight_warps.METRICS,
    *(name for ways in (NSIGHT.flops | NSIGHT.traffic).values() for name in ways[0].needed),
)
"""What to ask ncu for."""

_AMOUNTS = {*NSIGHT.names, *_SHARED_PARTS, TENSOR_MOVES, *nsight_warps.NAMES}
_CLOCKS = {*_DURATIONS, *_ACTIVE, _CYCLES, _LONGEST_CYCLES, _CLOCK}
# The details page shows labels in place of names.
_LABELS = {
    "duration": _DURATIONS[0],
    "elapsed cycles": _LONGEST_CYCLES,
    "memory throughput": f"dram__bytes.sum{_PER_SECOND}",
    "dram bandwidth": f"dram__bytes.sum{_PER_SECOND}",
} | {
    f"predicated-on {letter}{operation} thread instructions executed per cycle": (
        _op(precision, operation) + _PER_CYCLE
    )
    for precision, letter in _LETTERS.items()
    for operation in ("add", "mul", "fma")
}

_PREFIXES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "p": 1e15}
_TIMES = SECONDS_IN | {f"{unit}econd": factor for unit, factor in SECONDS_IN.items()}
_COUNTS = {"": 1.0, "%": 1.0} | {
    prefix + unit: factor
    for prefix, factor in _PREFIXES.items()
    for unit in ("byte", "b", "hz", "cycle", "inst", "sector", "op", "request")
}


def read_nsight_compute(path: Path) -> Reading:
    if not (tables := read_tables(path, _is_header, comments=("==",))):
        raise Location(str(path)).error(
            "the file has no table of Nsight Compute's. Run ncu with --csv."
        )
    metrics = [_metrics(table) for table in tables]
    # ncu writes numbers in the style of the user's locale.
    used = pd.concat(metrics).dropna(subset="metric")
    if (mark := decimal_mark(used["value"])) is None:
        is_count = used["unit"].str.fullmatch(r"(?i)\s*(byte|inst|sector|cycle|ns|nsecond)\s*")
        doubts = [cell for cell in used["value"] if "." in cell and AMBIGUOUS.fullmatch(cell)]
        values = used["value"][is_count & used["value"].isin(doubts)]
        tables[0].refuse(values, f"{UNCLEAR} Run ncu with LC_ALL=C.")
    launches = (each for own in metrics for each in _launches(tables[0], own, mark or "."))
    caveat = "By default, Nsight Compute lowers the clocks and empties the caches."
    return profile(path, launches, NSIGHT, caveat)


def _is_header(cells: list[str]) -> bool:
    names = {cell.lower() for cell in cells}
    return bool(names & set(_KERNEL)) and ("metric name" in names or any("__" in n for n in names))


def _metrics(table: Table) -> pd.DataFrame:
    """Any form of the table as one row for each launch and metric. Unused metrics have no name."""
    # The graphical program puts a metric's unit in its heading.
    headings = [cell.removesuffix("]").partition(" [") for cell in table.header]
    places = {name.lower(): place for place, (name, _, _) in enumerate(headings)}
    kernel = next(places[name] for name in _KERNEL if name in places)
    identity = [kernel, *(places[name] for name in _LAUNCH if name in places)]
    wide = {place: used for name, place in places.items() if (used := _used_name(name, ""))}
    value = "metric value" if "metric value" in places else "average"
    long = [places[name] for name in ("metric name", "metric unit", value) if name in places]
    if (is_long := "metric name" in places) and len(long) < 3:
        raise table.location.error(
            "the table needs the column 'Metric Unit', and either 'Metric Value' or 'Average'."
        )
    # Short rows are the program's own output, or stand for metrics that ncu lacks.
    is_whole = table.widths > max([*identity, *(long if is_long else wide)])
    is_numbered = table.cells[0].str.fullmatch(r"\s*\d+(\.0)?\s*").astype(bool)
    last = table.cells[0][is_numbered & (table.widths > 3)].tail(1)
    table.refuse(last[~is_whole[last.index]], "the row is cut short. Remove it, or run ncu again.")
    is_units = is_whole & (table.cells[kernel].str.strip() == "")
    has_numbers = 0 in (places.get("id"), places.get("process id"))
    cells = table.cells[is_whole & ~is_units & (is_numbered | (not has_numbers))]

    def column(name: str) -> "pd.Series[str]":
        return cells[places[name]].str.strip() if name in places else cells[0].str[:0]

    major, minor = (column(f"device__attribute_compute_capability_{p}") for p in ("major", "minor"))
    capability = column("cc").str.replace(",", ".").where(column("cc") != "", major + "." + minor)
    # A spreadsheet turns 8.0 into 8.
    capability = capability.str.strip(".").str.replace(r"^(\d+)$", r"\1.0", regex=True)
    model = column("device__attribute_display_name")
    model = model.where(model != "", column("device name"))
    rows = pd.DataFrame({"kernel": cells[kernel].str.strip(), "calls": column("invocations")})
    rows["device"] = ("GPU of compute capability " + capability).where(capability != "", model)
    if not is_long:
        units = table.cells.loc[is_units, list(wide)].reindex(cells.index, method="ffill")
        rows = rows.assign(launch=rows.index, metric=None, unit="", value="")
        parts = [
            rows.assign(metric=name, unit=units[p].fillna(headings[p][2]), value=cells[p])
            for p, name in wide.items()
        ]
        return pd.concat([rows, *parts]).sort_index(kind="stable")
    name, unit = cells[long[0]], cells[long[1]]
    rows["launch"] = (cells[identity] != cells[identity].shift()).any(axis=1).cumsum()
    if len(identity) == 1:  # Only a repeated metric shows that the next launch has begun.
        repeats = rows.groupby(["launch", name, unit]).cumcount()
        rows["launch"] = rows["launch"] * len(rows) + repeats
    rows["metric"] = [_used_name(*pair) for pair in zip(name, unit, strict=True)]
    return rows.assign(unit=unit, value=cells[long[2]]).sort_values("launch", kind="stable")


def _launches(table: Table, rows: pd.DataFrame, mark: str) -> Iterator[Launches]:
    records = rows[["launch", "kernel", "calls", "device", "metric", "unit", "value"]].fillna("")
    for _, group in itertools.groupby(records.itertuples(name=None), lambda record: record[1]):
        own, metrics, is_rounded = list(group), {}, False
        for line, *_, name, unit, cell in own:
            if not name or cell.strip().lower() in _UNKNOWN:
                continue
            value = number(re.split(r" [({]", cell)[0], mark)  # A list of instances may follow.
            if name in nsight_warps.NAMES and (value is None or _scale(name, unit) is None):
                continue  # Only the diagnosis needs it, which is no reason to refuse the file.
            if value is None or not 0 <= value < 1e30:
                raise table.at(line).error(
                    f"{name} is '{shorten(cell)}', which is not a number of at least 0."
                )
            if (scale := _scale(name, unit)) is None:
                raise table.at(line).error(
                    f"'{shorten(unit)}' is not a unit of {name}. Run ncu with --print-units base."
                )
            metrics[name] = value * scale
            is_rounded |= bool(re.match(r"(?i)\s*[kmgt]b", unit))
        line, _, kernel, calls, device, *_ = own[0]
        if not isinstance(count := number(calls or "1", mark), int) or count < 1:
            raise table.at(line).error(f"'{shorten(calls)}' is not a valid number of launches.")
        architecture = _architecture(device)
        counters = _counters(metrics, architecture in (70, 72))
        counters |= {ARCHITECTURE: architecture} if architecture else {}
        counters |= {APPROXIMATE: 1} if is_rounded else {}
        yield Launches(line, "kernel", kernel, device, count, counters)


def _architecture(device: str) -> int:
    """Some files give only the product's name, which is looked up for the GPUs that need care."""
    if found := re.search(r"capability (\d+)\.(\d)", device):
        return int(found[1] + found[2])
    names = {70: r"G?V100S?|TITAN V", 80: r"A(100|800|30)", 90: r"G?H(100|200|800|20)"}
    return next((n for n, name in names.items() if re.search(rf"(?i)\b({name})\b", device)), 0)


@lru_cache(maxsize=8192)
def _used_name(written: str, unit: str) -> str | None:
    """Our name for a metric, or None if we do not use it. smsp__ metrics count as sm__ ones."""
    name = re.sub(r".* \((\w+__.*)\)", r"\1", written.strip().lower())  # A label, then the name.
    if name in nsight_warps.LABELS:
        return nsight_warps.LABELS[name]
    if name in _LABELS:
        return None if unit.strip() == "%" else _LABELS[name]
    name = re.sub(r"^smsp__", "sm__", name)
    is_used = name in _CLOCKS or _is_amount(_split(name)[0]) or _TENSOR_USE.fullmatch(name)
    return name if is_used else None


def _split(name: str) -> tuple[str, str]:
    """An amount, and the suffix that makes a rate of it."""
    amount = name.removesuffix(_PER_CYCLE).removesuffix(_PER_SECOND)
    return amount, name[len(amount) :]


def _is_amount(name: str) -> bool:
    return name in _AMOUNTS or name == _TENSOR or bool(_TENSOR_PATH.fullmatch(name))


@lru_cache(maxsize=1024)
def _scale(name: str, unit: str) -> float | None:
    """To seconds, bytes and hertz; None if this is no unit for it. Nsight Compute's K is 1000."""
    above, _, below = unit.strip().lower().partition("/")
    if name in (*_DURATIONS, *_ACTIVE):
        return None if below else _TIMES.get(above)
    top, bottom = _COUNTS.get(above), (_TIMES | {"": 1.0, "cycle": 1.0}).get(below)
    return top and bottom and top / bottom


def _counters(metrics: dict[str, float], is_volta: bool) -> dict[str, float]:
    """The counters of one launch: its `SECONDS`, and amounts in place of rates."""
    found = {name: value for name, value in metrics.items() if _is_amount(name)}
    if (seconds := _seconds(metrics)) is not None:
        found[SECONDS] = seconds
    cycles = metrics.get(_CYCLES) or metrics.get(_LONGEST_CYCLES)
    spans = {_PER_CYCLE: cycles or (seconds or 0) * metrics.get(_CLOCK, 0), _PER_SECOND: seconds}
    for rate in metrics.keys() - _CLOCKS:
        name, suffix = _split(rate)
        if name not in metrics and (span := spans[suffix]):
            found[name], found[APPROXIMATE] = metrics[rate] * span, 1
    if uses := [value for name, value in (metrics | found).items() if _TENSOR_USE.fullmatch(name)]:
        found[UNWEIGHED] = float(any(uses))
    found |= _tensor_flops(found)
    return on_volta(found) if is_volta else found


def on_volta(counters: dict[str, float]) -> dict[str, float]:
    """Volta is the only architecture on which all tensor instructions do the same work."""
    if _TENSOR not in counters:
        return counters
    return {"fp16_tensor": _VOLTA_TENSOR_FLOPS * counters[_TENSOR]} | counters


def _seconds(metrics: dict[str, float]) -> float | None:
    """A duration is preferred, because a clock rate in scaled units has only three digits."""
    times = [metrics[name] for name in _DURATIONS if name in metrics]
    if _CYCLES in metrics and metrics.get(_CLOCK):
        times.append(metrics[_CYCLES] / metrics[_CLOCK])
    times += [metrics[name] for name in _ACTIVE if name in metrics]
    return times[0] if times else None


def _tensor_flops(amounts: dict[str, float]) -> dict[str, float]:
    """The same work may be listed whole, and split by instruction, result type or sparsity."""
    splits: dict[tuple[str, str | None, bool, bool], float] = defaultdict(float)
    for name, amount in amounts.items():
        if path := _TENSOR_PATH.fullmatch(name):
            splits[path["type"], path["op"], bool(path["dst"]), bool(path["sparsity"])] += amount
    flops = {}
    for source in {key[0] for key in splits}:
        by_op: dict[str | None, float] = defaultdict(float)
        for (own, op, _, _), amount in splits.items():
            by_op[op] = max(by_op[op], amount if own == source else 0)
        flops[_TENSOR_PEAKS[source]] = max(by_op.pop(None, 0), sum(by_op.values()))
    return flops
