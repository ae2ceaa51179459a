"""What `rooflab run` prints at its end."""

import sys
from pathlib import Path

from rooflab.analysis.results import Results, Row
from rooflab.core.errors import shorten
from rooflab.core.groups import grouped
from rooflab.core.status_line import clear_status_line
from rooflab.core.units import show_seconds
from rooflab.report import program_text as text
from rooflab.report.terminal import harmless, print_table, say
from rooflab.report.wording import figures, percent, ratio

_FEW_RUNS, _MOST_LINES = 3, 5
_MOST_PARTS, _LEAST_SHARE = 12, 0.01


def print_failure(message: str) -> None:
    clear_status_line()
    for line in f"rooflab: {message}".split("\n"):
        print(harmless(line), file=sys.stderr)


def print_program(results: Results, folder: Path) -> None:
    clear_status_line()
    if len(results.rows) > 1:
        header = ("Threads", "Ranks", "Time", "Speed-up", "GFLOP/s")
        print_table(header, map(_point, results.rows))
    sampled = text.sampled_programs(results)
    for row in sampled[:1]:
        _print_hot_loops(row)
    for row in results.rows:
        name = f"With {text.workers_of(row)}: " * (len(results.rows) > 1)
        if not row.measured:
            say(f"{name}{row.status}: {row.message}")
        elif not sampled and row.breakdown and row.breakdown.profile:
            say(name + " ".join(row.breakdown.profile.notes))
        for caution in row.cautions:
            # The range of a few runs has been printed, and says more than their interval.
            if caution.kind != "noise" or (row.measured and len(row.measured.times) > _FEW_RUNS):
                say(f"{name}{caution}")
    say(f"Report: {folder / 'report.html'}")


def _point(row: Row) -> tuple[str, ...]:
    rate = row.measured and row.measured.flop_rate
    return (
        str(row.point.threads),
        str(row.point.ranks),
        show_seconds(row.measured.time.value) if row.measured else row.status,
        ratio(row.scaling.speedup) if row.scaling and row.scaling.speedup else "",
        figures(rate / 1e9) if rate else "",
    )


def _print_hot_loops(row: Row) -> None:
    say(text.overview(row))
    parts = text.hottest(row, _MOST_PARTS, _LEAST_SHARE)
    columns = {
        "Loop or function": [text.name_of(part, 36) for part in parts],
        "Source": [shorten(text.place_of(part), 30) for part in parts],
        "Time": [percent(part.wall_share) for part in parts],
        "Threads": [str(part.threads) if row.point.cpus > 1 else "" for part in parts],
        "GFLOP/s": [text.gflops_of(part) for part in parts],
        "Share of roof": [text.share_of_roof(part) for part in parts],
        "Diagnosis": [part.diagnosis.word if part.diagnosis else "" for part in parts],
    }
    if shown := {name: cells for name, cells in columns.items() if any(cells)}:
        cells = list(zip(*shown.values(), strict=True))
        if (rest := text.others(row, parts)) >= _LEAST_SHARE:
            last = {"Loop or function": "(all others)", "Time": percent(rest)}
            cells.append(tuple(last.get(name, "") for name in shown))
        print_table(list(shown), cells)
    if row.breakdown and (lines := text.python_lines(row, _MOST_LINES)):
        total = row.breakdown.samples
        texts = (
            (f"{Path(n.file).name}:{n.number}", percent(n.samples / total), shorten(n.text, 64))
            for n in lines
        )
        print_table(("Line of Python", "Time", "Source"), texts)
    limits = text.limits(row)
    for sentence in (*text.findings(row), *limits):
        say(sentence)
    noted = (part for part in parts if part.note and part.note not in " ".join(limits))
    for note, (first, *others) in grouped(noted, lambda part: part.note).items():
        more = f" and {len(others)} more" * bool(others)
        say(f"{text.name_of(first, 36)}{more}: {note}")
