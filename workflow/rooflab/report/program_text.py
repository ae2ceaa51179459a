"""What the terminal and the page both say of a whole program."""

import textwrap
from pathlib import Path

from rooflab.analysis.profile import Hotspot
from rooflab.analysis.results import Results, Row
from rooflab.analysis.workers import balance_of
from rooflab.core.units import show_rate, show_seconds
from rooflab.report.wording import counted, figures, percent
from rooflab.store.counts import Line, Profile, Thread

_MOST_LINES, _LEAST_LINE = 8, 0.01
_WORTH_SAYING = 0.02
_FEW_SAMPLES = 200


def sampled_programs(results: Results) -> list[Row]:
    """The first is the one to speak of: the largest problem, on the most CPUs."""

    def size(row: Row) -> tuple[float, ...]:
        numbers = [n for n in row.point.parameters.values() if isinstance(n, int | float)]
        return *numbers[:1], row.point.cpus, -row.point.ranks

    rows = [
        row
        for row in results.rows
        if row.measured and row.breakdown and (own := row.breakdown.profile) and own.sampling
    ]
    first = max(rows, key=size, default=None)
    return sorted(rows, key=lambda row: row is not first)


def hottest(row: Row, most: int, least_share: float) -> list[Hotspot]:
    hot = row.breakdown.hot if row.breakdown else ()
    return [part for part in hot[:most] if (part.wall_share or 0) >= least_share]


def name_of(part: Hotspot) -> str:
    """A loop with a source line goes by its function, since its place tells it apart."""
    if part.kind == "rest":
        return f"{part.name}, outside loops"
    return (
        part.where.function if part.kind == "loop" and part.where and part.where.line else part.name
    )


def place_of(part: Hotspot) -> str:
    if not (where := part.where) or not where.file:
        return ""
    return Path(where.file).name + f":{where.line}" * bool(where.line)


def gflops_of(part: Hotspot) -> str:
    if not part.flop_rate:
        return ""
    rate = part.flop_rate.value / 1e9
    return "<0.01" if 0 < rate < 0.01 else figures(rate, 3 if rate >= 1 else 2)


def share_of_roof(part: Hotspot) -> str:
    return f"{percent(part.position.fraction)} of {part.position.bound}" if part.position else ""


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
        "starting and ending MPI": balance.mpi_start,
        "in the operating system": balance.system,
    }
    if spent := [
        f"{percent(share)} {use}" for use, share in uses.items() if share >= _WORTH_SAYING
    ]:
        found.append(f"Of the threads' time, {_listed(spent).replace(' ', ' is spent ', 1)}.")
    for worker, imbalance in (("thread", balance.of_threads), ("rank", balance.of_ranks)):
        if imbalance and imbalance >= 2 * _WORTH_SAYING:
            more = percent(1 / (1 - imbalance) - 1)
            found.append(f"The busiest {worker} works {more} longer than the average {worker}.")
    if (idle := 1 - (row.measured.cpus_busy or 1)) >= 5 * _WORTH_SAYING:
        found.append(
            f"For at least {percent(idle)} of the run the program is not on a CPU. It sleeps, or "
            "waits for files or for other programs."
        )
    return found


def limits(row: Row) -> list[str]:
    """What is missing from the answer or uncertain in it, and why."""
    assert row.breakdown and row.breakdown.profile
    found = [*row.breakdown.profile.notes, *(row.counted.counts.notes if row.counted else ())]
    if row.breakdown.samples < _FEW_SAMPLES:
        found.append(
            f"The run gave only {counted(row.breakdown.samples, 'sample')}, so the shares and "
            "rates are rough. Give the program more work."
        )
    return list(dict.fromkeys(found))


def method(row: Row) -> str:
    """Says where the figures come from."""
    assert row.breakdown and row.breakdown.profile and row.breakdown.profile.sampling
    source = row.breakdown.profile.sampling.source
    said = [f"Times come from {counted(row.breakdown.samples, 'sample')} ({source})."]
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
    """A loop's source, or else a function's hottest lines. Each has its share of all samples."""
    assert row.breakdown and row.breakdown.profile and part.where
    where, total = part.where, row.breakdown.samples
    lines = [
        line
        for line in row.breakdown.profile.lines
        if (line.file, line.function) == (where.file, where.function)
    ]
    shares = {line.number: line.samples / total for line in lines}
    if part.kind == "loop":
        texts = (
            textwrap.dedent("\n".join(where.text).expandtabs()).split("\n") if where.text else []
        )
        return [(n, text, shares.get(n)) for n, text in enumerate(texts, where.line)]
    loops = [
        range(loop.line, loop.last_line + 1)
        for loop in row.breakdown.profile.loop_parts.values()
        if part.kind == "rest" and loop.function == where.function
    ]
    own = [line for line in lines if line.text and not any(line.number in loop for loop in loops)]
    return sorted((line.number, line.text, shares[line.number]) for line in own[:_MOST_LINES])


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
