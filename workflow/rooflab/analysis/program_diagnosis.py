"""The diagnosis of a whole program, from those of its hot loops and functions.

Its loops have different limits, so the sum of their counts would describe none of them.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rooflab.analysis.causes import Cause, measured_causes
from rooflab.analysis.diagnosis import Diagnosis, largest_cause
from rooflab.analysis.profile import Hotspot
from rooflab.analysis.shares import Split, Usage, shares_of
from rooflab.core.groups import grouped

_SUPPORT_LIBRARY = re.compile(r"lib(m|c|stdc\+\+|c\+\+|gfortran)[.-]")
_LEAST_COVERED = 0.6
_OF_THE_WHOLE = ("unknown", "system_time", "load_imbalance", "poor_scaling")
"""These words name no cause, or one that is measured for the whole program."""


def is_support_library(module: str) -> bool:
    """Whether the file is a language's run-time library, whose loops the user cannot tune."""
    return bool(_SUPPORT_LIBRARY.match(Path(module).name))


def from_parts(parts: Sequence[Hotspot], usage: Usage, threads: int) -> Diagnosis | None:
    """None if the parts that have a diagnosis cover too little of the time."""
    splits, found = [], []
    for part in parts:
        if not (part.share and (own := part.diagnosis) and (shares := own.shares)):
            continue
        weight = part.share.value / max(0.01, 1 - shares.waiting)
        times = [weight * share for share in (shares.core, shares.memory, shares.branches)]
        missing = weight * (1 - (1 if shares.explained is None else shares.explained))
        splits.append(Split(times[0], times[1], times[2], sum(times) - missing))
        if own.word not in _OF_THE_WHOLE:
            share = sum(times) if own.word == "at_roof" else weight * (own.share or 0)
            finding = f"{part.name} takes {part.wall_share or 0:.0%} of the time. {own.finding}"
            found.append(Cause(own.word, share, finding, own.step))
    covered = sum(each.core + each.memory + each.branches for each in splits)
    if not found or covered < _LEAST_COVERED * usage.running:
        return None
    causes = list(measured_causes(usage, threads))
    for alike in grouped(found, lambda cause: cause.word).values():
        share = sum(cause.share for cause in alike) * usage.running / covered
        causes.append(replace(max(alike, key=lambda cause: cause.share), share=share))
    cause = largest_cause(causes) or max(causes, key=lambda cause: cause.share)
    whole = Diagnosis(cause.word, cause.finding, cause.step, shares=shares_of(splits, usage))
    if cause.word == "at_roof":
        return whole
    return replace(whole, share=cause.share, remedies=cause.remedies)
