"""What the terminal and the page both say of a whole program."""

import re
import textwrap
from collections.abc import Sequence
from pathlib import Path

from rooflab.analysis.hotspots import run_length
from rooflab.analysis.profile import Hotspot
from rooflab.analysis.results import Results, Row
from rooflab.analysis.workers import balance_of
from rooflab.core.errors import shorten
from rooflab.core.units import show_rate, show_seconds
from rooflab.report.wording import counted, figures, percent
from rooflab.store.counts import MPI, MPI_START, OPENMP, ROUGH_SHARES, SYSTEM, Line, Profile, Thread

_MOST_LINES, _LEAST_LINE = 8, 0.01
_WORTH_SAYING = 0.02
_NOT_CODE = (OPENMP, MPI, MPI_START, SYSTEM)
_FEW_SAMPLES = 200
_LEAST_COVERAGE = 0.5
_MUCH_LONGER, _START_SECONDS = 1.25, 0.2
_LIBRARY = re.compile(r"(.*) \[([^\[\]]+)\](:\w+)?")


def sampled_programs(results: Results) -> list[Row]:
    """The sampled points. The page opens with the first, which is the largest counted problem."""
    rows = [
        row
        for row in results.rows
        if row.measured and row.breakdown and (own := row.breakdown.profile) and own.sampling
    ]
    first = max(rows, key=lambda row: (bool(row.counted), row.size), default=None)
    return sorted(rows, key=lambda row: row is not first)


def is_alone(results: Results) -> bool:
    """Whether the run is of one program, which is compared with nothing."""
    rows = results.rows
    return len(rows) == 1 and rows[0].status == "unchecked" and bool(sampled_programs(results))


def hottest(row: Row, most: int, least_share: float) -> list[Hotspot]:
    hot = row.breakdown.hot if row.breakdown else ()
    return [part for part in hot[:most] if (part.wall_share or 0) >= least_share]


def name_of(part: Hotspot, longest: int = 200) -> str:
    """A loop with a source line goes by its function, since its place tells it apart.

    A name that is too long first loses its template arguments, and then its namespaces.
    """
    has_line = part.kind == "loop" and part.where and part.where.line
    name = _LIBRARY.sub(r"\1\3", part.where.function if has_line and part.where else part.name)
    ending = ", outside loops" * (part.kind == "rest")
    if part.where and part.where.file:  # Its place names the file already.
        name = name.removesuffix(f" ({Path(part.where.file).name})")
    if len(name + ending) > longest and "::" in name:
        name = re.sub(r"<.*>", "<>", name)
    while len(name + ending) > longest and "::" in name:
        name = name.partition("::")[2]
    return shorten(name, longest - len(ending)) + ending


def place_of(part: Hotspot) -> str:
    """Its file and line, or else its library."""
    if (where := part.where) and where.file:
        return Path(where.file).name + f":{where.line}" * bool(where.line)
    return found[2] if (found := _LIBRARY.fullmatch(part.name)) else ""


def others(row: Row, shown: Sequence[Hotspot]) -> float:
    """The share of the run that the program's other loops and functions take."""
    assert row.breakdown and row.breakdown.profile
    own = row.breakdown
    code = sum(
        part.share.value for part in own.functions if part.share and part.name not in _NOT_CODE
    )
    left = code - sum(part.share.value for part in shown if part.share)
    unshown = [part for part in own.hot if part not in shown]
    left -= sum(part.share.value for part in unshown if part.share)
    length = run_length(row.breakdown.profile, row.point.cpus)[1]
    spread_out = max(0, left) * own.samples / row.point.cpus / max(length, 1)
    return spread_out + sum(part.wall_share or 0 for part in unshown)


def gflops_of(part: Hotspot) -> str:
    if not part.flop_rate:
        return ""
    rate = part.flop_rate.value / 1e9
    return "<0.01" if 0 < rate < 0.01 else figures(rate, 3 if rate >= 1 else 2)


def share_of_roof(part: Hotspot) -> str:
    if not (position := part.position):
        return ""
    share = "<0.1%" if position.fraction < 0.001 else percent(position.fraction)
    return f"{share} of {position.bound}"


def workers_of(row: Row) -> str:
    threads = counted(row.point.threads, "thread")
    return f"{row.point.ranks} ranks of {threads}" if row.point.ranks > 1 else threads


def overview(row: Row) -> str:
    assert row.measured is not None
    text = f"A run takes {show_seconds(row.measured.time.value)} on {workers_of(row)}"
    if rate := row.measured.flop_rate:
        text += f", at {show_rate(rate, 'FLOP/s')} in all"
    return f"{text}."


def findings(row: Row) -> list[str]:
    """Sentences on the time that is in no loop of the program."""
    assert row.breakdown and row.breakdown.profile and row.measured
    balance, found = balance_of(row.breakdown.profile, row.point.cpus), []
    uses = {
        "waiting in OpenMP": balance.openmp,
        "in MPI calls": balance.mpi,
        "in the operating system": balance.system,
    }
    if spent := [
        f"{percent(share)} {use}" for use, share in uses.items() if share >= _WORTH_SAYING
    ]:
        whose = "the threads' time" if row.point.cpus > 1 else "the time"
        if balance.asleep >= 2 * _WORTH_SAYING:
            whose += " while the program is awake"
        found.append(f"Of {whose}, {_listed(spent).replace(' ', ' is spent ', 1)}.")
    for worker, imbalance in (("thread", balance.of_threads), ("rank", balance.of_ranks)):
        if imbalance and imbalance >= 2 * _WORTH_SAYING:
            more = percent(1 / (1 - imbalance) - 1)
            found.append(f"The busiest {worker} works {more} longer than the average {worker}.")
    if balance.asleep >= 2 * _WORTH_SAYING:
        uses_mpi = MPI_START in row.breakdown.profile.functions
        what = (
            "starts and ends MPI, or sleeps" if uses_mpi else "sleeps, or waits for input or output"
        )
        found.append(f"For {percent(balance.asleep)} of the run, the program {what}.")
    return found


def limits(row: Row) -> list[str]:
    """What is missing from the answer or uncertain in it, and why."""
    assert row.breakdown and row.breakdown.profile
    found = [*row.breakdown.profile.notes, *(row.counted.counts.notes if row.counted else ())]
    if (samples := row.breakdown.profile.independent_samples) < _FEW_SAMPLES:
        found = [note for note in found if not note.startswith(ROUGH_SHARES)]
        found.append(
            f"The program gave only {counted(samples, 'sample')}, so the shares and "
            "rates are rough. Give the program more work."
        )
    if (counters := row.breakdown.profile.hardware) and counters.topdown:
        least = min((n for name, n in counters.coverage.items() if "topdown" in name), default=1)
        if least < _LEAST_COVERAGE:
            found.append(
                f"The CPU's counters were active for only {percent(least)} of the run, so the "
                "shares of core, memory and branches are extrapolated. Stop other profilers."
            )
    _, length = run_length(row.breakdown.profile, row.point.cpus)
    sampling = row.breakdown.profile.sampling
    if (
        sampling
        and sampling.wall_seconds > _MUCH_LONGER * length * sampling.period + _START_SECONDS
    ):
        found.append(
            f"The samples cover only {percent(length * sampling.period / sampling.wall_seconds)} "
            "of the wall time. In the rest, the program waited, perhaps for a CPU that other "
            "programs were using. The loops' shares and rates leave that time out."
        )
    return list(dict.fromkeys(found))


def method(row: Row) -> str:
    """Says where the figures come from."""
    assert row.breakdown and row.breakdown.profile and row.breakdown.profile.sampling
    source = row.breakdown.profile.sampling.source
    samples = counted(row.breakdown.profile.independent_samples, "sample")
    said = [f"Times come from {samples} ({source})."]
    counts = row.counted.counts if row.counted else None
    if counts and (origin := counts.operations):
        tool = f" by {origin.tool}" * bool(origin.tool)
        said.append(f"FLOPs were {'estimated' if origin.approximate else 'counted'}{tool}.")
    if counts and (origin := counts.traffic):
        sample = f"{percent(origin.sampled_share)} of the cache sets"
        said.append(
            f"Traffic was simulated for {sample if origin.sampled_share < 1 else 'all caches'}."
        )
    return " ".join(said)


def listing(row: Row, part: Hotspot) -> list[tuple[int, str, float | None]]:
    """A loop's source, or else a function's hottest lines. Each has its share of the part."""
    assert row.breakdown and row.breakdown.profile and part.where
    where, lines = part.where, _own_lines(row.breakdown.profile, part)
    samples = row.breakdown.samples * (part.share.value if part.share else 0)
    total = max(1, samples, sum(line.samples for line in lines))
    shares = {line.number: line.samples / total for line in lines}
    if part.kind != "loop":
        hottest = [line for line in lines if line.text][:_MOST_LINES]
        return sorted((line.number, line.text, shares[line.number]) for line in hottest)
    if not where.text:
        return []
    texts = textwrap.dedent("\n".join(where.text).expandtabs()).split("\n")
    first = [(n, text, shares.get(n)) for n, text in enumerate(texts, where.line)]
    later = range(where.line + len(texts), where.last_line + 1)
    if len(later) <= 1:
        return first
    indent = " " * (len(texts[-1]) - len(texts[-1].lstrip()))
    hot = [(n.number, indent + n.text, shares[n.number]) for n in lines if n.number in later]
    end = (where.last_line, "(The loop goes on to this line.)", None)
    return [*first, *sorted(hot[:_MOST_LINES]), end]


def _own_lines(profile: Profile, part: Hotspot) -> list[Line]:
    """The sampled lines of a part, without those of the loops whose time it leaves out."""
    assert part.where
    where = part.where
    span = range(where.line, where.last_line + 1)
    loops = [
        range(loop.line, loop.last_line + 1)
        for loop in profile.loop_parts.values()
        if loop.function == where.function
        and (part.kind == "rest" or (part.kind == "loop" and loop.line in span[1:]))
    ]
    return [
        line
        for line in profile.lines
        if (line.file, line.function) == (where.file, where.function)
        and (part.kind != "loop" or line.number in span)
        and not any(line.number in loop for loop in loops)
    ]


def python_lines(row: Row, most: int) -> list[Line]:
    assert row.breakdown and row.breakdown.profile
    least = _LEAST_LINE * row.breakdown.samples
    lines = row.breakdown.profile.lines
    return [line for line in lines if line.file.endswith(".py") and line.samples >= least][:most]


def longest_thread(profile: Profile) -> int:
    return max(1, *(t.working + t.openmp + t.mpi + t.other for t in profile.threads))


def main_threads(profile: Profile, most: int) -> list[Thread]:
    busiest = sorted(profile.threads, key=lambda thread: -thread.working)[:most]
    return sorted(busiest, key=lambda t: (t.rank is None, t.rank, t.process, t.number))


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(items[:-1]), items[-1])))
