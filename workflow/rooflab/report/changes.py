"""What `rooflab diff` and `rooflab bisect` found, for the terminal and for a pull request."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from rooflab.analysis.changes import FAILING, KINDS, Change, Diff, Finding
from rooflab.analysis.trends import time_ratio
from rooflab.core.errors import shorten
from rooflab.core.git import Commit
from rooflab.core.groups import grouped
from rooflab.core.units import show_seconds
from rooflab.report.terminal import gist, print_table, say
from rooflab.report.trend_chart import is_large, time_change
from rooflab.report.wording import counted, figures, percent

_HEADER = ("Point", "Old", "New", "Change in time (95%)", "Verdict")
_MOST_ROWS, _MOST_MESSAGES, _MOST_CANDIDATES = 40, 10, 30
_WHOLE = 0.7
"""A culprit that causes less than this share of the slowdown is not its only cause."""


def print_diffs(diffs: Sequence[Diff], left_out: Sequence[str], concludes: bool = True) -> None:
    for diff in diffs:
        say(f"{diff.experiment}: {_sides(diff)}, in {diff.repository}")
        if rows := _rows(diff):
            print_table(_HEADER, rows)
        for label, more, sentences in _details(diff):
            say(f"{label}{more}:")
            for sentence in sentences:
                say(f"  {sentence}")
        say(" ".join(_summary(diff)))
    for why in left_out:
        say(f"Left out: {why}")
    if concludes:
        say(_conclusion(diffs))


def markdown(diffs: Sequence[Diff], left_out: Sequence[str]) -> str:
    lines = [f"## rooflab: {_conclusion(diffs)}"]
    for diff in diffs:
        lines += ["", f"### {_code(diff.experiment)}: {_sides(diff)}", "", " ".join(_summary(diff))]
        if rows := _rows(diff):
            cells = [_HEADER, ("---", *["--:"] * 3, "---")]
            cells += [(_code(label).replace("|", "\\|"), *rest) for label, *rest in rows]
            lines += ["", *(f"| {' | '.join(row)} |" for row in cells)]
        for label, more, sentences in _details(diff):
            lines += ["", f"{_code(label)}{more}:", ""]
            lines += (f"    {_line(each)}" for each in sentences)
    lines += (line for why in left_out for line in ("", f"Left out: {_code(why)}"))
    return "\n".join(lines) + "\n"


def _line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text)


def _code(text: str) -> str:
    """Only in a code span does no text become markup, a link or a mention of somebody."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    # In a table, a backslash before a bar would undo the bar's own escape.
    text, space = _line(text).replace("\\|", "\\ |"), " " * ("`" in text)
    return f"{fence}{space}{text}{space}{fence}"


def _sides(diff: Diff) -> str:
    old, new = (commit.short if commit else "the working tree" for commit in (diff.old, diff.new))
    return f"from {old} to {new}"


def _rows(diff: Diff) -> list[tuple[str, ...]]:
    """If there are many points, those that are the same are only counted."""
    shown = sorted(diff.changes, key=lambda change: (KINDS.index(change.kind), -change.slowdown))
    if len(shown) > _MOST_ROWS:
        shown = [change for change in shown if change.kind != "same"][:_MOST_ROWS]
    return list(map(_row, shown))


def _row(change: Change) -> tuple[str, ...]:
    sides = zip(change.seconds, (change.old, change.new), strict=True)
    times = (show_seconds(seconds) if seconds else side.status for seconds, side in sides)
    found = time_change(time_ratio(change.comparison)) if change.comparison else ""
    found = "identical code" if change.is_identical else found
    return shorten(change.label, 200), *times, found, change.kind


def _details(diff: Diff) -> Iterator[tuple[str, str, Sequence[str]]]:
    """A point's label, our own words that follow it, and the sentences under them."""
    failed = diff.of_kind("broke", "changed the answer") + diff.of_kind("not compared")
    for message, own in list(grouped(failed, _failure).items())[:_MOST_MESSAGES]:
        yield own[0].label, f" and {len(own) - 1} more" * (len(own) > 1), [message]
    for change in diff.of_kind("slower") + diff.of_kind("faster"):
        if change.why:
            yield change.label, f" is {change.kind}", change.why


def _failure(change: Change) -> str:
    if (side := change.cause) is None:
        return "The two could not be timed together."
    which = "new" if side is change.new else "old"
    if side.timing:
        return (
            f"The {which} code disagrees with a plain build of the working tree. "
            "Add a 'reference' to learn which is right."
        )
    return f"The {which} code has the status {side.status}: {gist(side.message)}"


def _summary(diff: Diff) -> Iterator[str]:
    counts = Counter(change.kind for change in diff.changes)
    parts = ", ".join(f"{counts[kind]} {kind}" for kind in KINDS if counts[kind])
    yield f"{counted(len(diff.changes), 'point')}: {parts}."
    yield f"The threshold is {diff.threshold * 100:g}%."
    same = diff.of_kind("same")
    if identical := sum(change.is_identical for change in same):
        yield f"The code is identical at {counted(identical, 'point')}."
    if timed := [c.comparison.within or 0 for c in same if c.comparison and not c.is_identical]:
        where = f"the {counted(len(timed), 'point')} timed as the same"
        yield f"There is no difference larger than {percent(max(timed))} at {where}."
    if lows := [c.comparison.speedup.low or 0 for c in diff.of_kind("unclear") if c.comparison]:
        most = _up_to(max(1 / min(lows), 1)) if all(lows) else "of any size"
        yield f"At {counted(len(lows), 'unclear point')}, a slowdown {most} is not ruled out."
        yield "Raise measure.budget to narrow that range."


def _up_to(ratio: float) -> str:
    if is_large(ratio):
        return f"by a factor of up to {figures(ratio)}"
    return f"of up to {percent(ratio - 1)}"


def _conclusion(diffs: Sequence[Diff]) -> str:
    counts = Counter(change.kind for diff in diffs for change in diff.changes)
    failing = [
        f"{counted(counts[kind], 'point')} {'got ' * (kind == 'slower')}{kind}"
        for kind in FAILING
        if counts[kind]
    ]
    if failing:
        return f"Failed: {', and '.join(failing)}."
    if counts["not compared"] == counts.total():
        return "No point could be compared."
    doubts = ", ".join(f"{counts[k]} {k}" for k in ("unclear", "not compared") if counts[k])
    return f"Passed: no point was found to be slower or broken{f' ({doubts})' * bool(doubts)}."


def print_step(old: Commit, new: Commit, change: Change) -> None:
    found = f"skipped. {_failure(change)}"
    if change.comparison:
        found = (
            "identical code" if change.is_identical else time_change(time_ratio(change.comparison))
        )
    say(f"{change.label}: from {old.short} to {new.short}: {found}")


def print_finding(finding: Finding) -> None:
    """Only a culprit's line starts with a hash, and it is the last."""
    followed, confirmation = finding.followed, finding.confirmation
    if followed is None:
        print_diffs([finding.ends], (), concludes=False)
        say("There is nothing to bisect: no point was found to be slower at BAD than at GOOD.")
        return
    if others := len(finding.ends.of_kind("slower")) - 1:
        say(f"At BAD, {counted(others, 'other point')} got slower too, perhaps in other commits.")
    if confirmation:
        for sentence in confirmation.why:
            say(sentence)
        if (share := math.log(confirmation.slowdown) / math.log(followed.slowdown)) < _WHOLE:
            say(
                f"This step is about {share:.0%} of the slowdown. "
                "To find the rest, bisect the commits before it and those after it."
            )
    if culprit := finding.culprit:
        assert confirmation and confirmation.comparison
        ratio = time_ratio(confirmation.comparison)
        verb = "takes" if is_large(ratio.value) else "changes the time by"
        say(f"Against its parent, this commit {verb} {time_change(ratio)}:")
        say(f"{culprit.hash} {culprit.subject}")
        return
    for commit in finding.candidates[:_MOST_CANDIDATES]:
        say(f"  {commit.hash} {commit.subject}{' (skipped)' * (commit in finding.skipped)}")
    if len(finding.candidates) > _MOST_CANDIDATES:
        say(f"  and {len(finding.candidates) - _MOST_CANDIDATES} later ones")
    why = "The skipped ones do not build, or do not pass the check."
    if not confirmation:
        why = "None was significantly slower than its parent. The slowdown may have come gradually."
    say(f"Cannot tell which commit it is. The candidates are listed above. {why}")
