"""A best configuration in sentences, for the page and the terminal alike."""

from rooflab.analysis.results import Headline, Winner
from rooflab.core.units import show_seconds
from rooflab.report.wording import ratio

_MOST_TIES = 3


def subject_of(winner: Winner) -> str:
    return winner.point.variant + f" at {winner.problem}" * bool(winner.problem)


def _difference(settings: str, winner: Winner) -> str:
    """Leaves out the tunables that have the winner's values."""
    same = {f"{name}={value}" for name, value in winner.point.tunables.items()}
    return " ".join(word for word in settings.split(" ") if word not in same)


def gain_of(winner: Winner) -> str:
    if winner.default is None:
        return "The gain is not known, because no point is the default configuration."
    if winner.default == winner.point:
        return "This is the default configuration."
    default = f"the default ({_difference(winner.default_settings, winner)})"
    if winner.gain is None:
        return f"The gain is not known, because {default} did not pass."
    doubt = {"faster": "", "slower": ", which cannot win"}.get(
        winner.gain.verdict, ", which is not a significant difference"
    )
    return f"It is {ratio(winner.gain.speedup)} as fast as {default}{doubt}."


def ties_of(winner: Winner) -> str:
    if not winner.ties:
        return ""
    more = len(winner.ties) - _MOST_TIES
    changes = "; ".join(_difference(tie, winner) for tie in winner.ties[:_MOST_TIES])
    changes += f"; and {more} more" * (more > 0)
    return f"It ties with these changes, which are not significantly slower: {changes}."


def winner_lines(headline: Headline) -> list[str]:
    lines = []
    for winner in headline.winners:
        lines.append(
            f"{headline.name}: the best of {winner.tried} configurations of {subject_of(winner)} "
            f"is {winner.settings}, at {show_seconds(winner.time.value)} per call."
        )
        details = gain_of(winner), ties_of(winner), winner.flags and f"Flags: {winner.flags}"
        lines += [f"    {line}" for line in details if line]
    return lines
