"""Which language a source file is in, and which of a variant's files holds its function."""

import re
from collections.abc import Sequence
from pathlib import Path

from rooflab.spec.document import source_text

HEADERS = (".h", ".hpp", ".hh", ".hxx", "")
"""The headers of Eigen and of the standard library have no suffix."""
LANGUAGES = {
    **dict.fromkeys((".c", ".h"), "c"),
    **dict.fromkeys((".cpp", ".cc", ".cxx", *HEADERS[1:]), "c++"),
    **dict.fromkeys((".f90", ".f95", ".f03", ".f08", ".f", ".for"), "fortran"),
}
"""The language of each suffix. The suffixes are in lower case."""
_ONLY_CPP = re.compile(
    r"^\s*(template\s*<|namespace\s|class\s+\w+|# *include *<[\w/]+>)|std::", re.M
)


def is_header(source: str) -> bool:
    return Path(source).suffix in HEADERS


def language_of(source: str, sources: Sequence[str] = ()) -> str:
    """A `.h` file is C++ if another of `sources` is, or if it has words that C lacks."""
    suffix = Path(source).suffix.lower()
    if suffix != ".h":
        return (LANGUAGES | {".cu": "c++"})[suffix]
    if any(language_of(other) == "c++" for other in sources if not other.endswith(".h")):
        return "c++"
    text = without_comments(source)
    text = re.sub(r"(?s)#\s*if(def| defined)[ (]*__cplusplus.*?#\s*e(ndif|lse)", "", text)
    return "c++" if _ONLY_CPP.search(text) else "c"


def entry_source(sources: Sequence[str], function: str, statements: str = "") -> str:
    """The file that defines the function, or one that the statements call. Else the first."""
    names = re.findall(r"(\w+)\s*(?:<[^;()]*>\s*)?\(", statements) or [plain_name(function)]
    names = [name for name in names if name not in ("for", "if", "while", "switch")]
    return next((source for source in sources if defines(source, names)), sources[0])


def defines(source: str, names: Sequence[str]) -> bool:
    """Whether the text looks as if it defined one of these functions."""
    name = f"(?:{'|'.join(names)})"
    pattern = rf"\b{name}\s*\([^;{{}}]*\)[\s\w]*(->[^;{{}}]*)?\{{"
    if LANGUAGES.get(Path(source).suffix.lower()) != "fortran":
        return bool(re.search(pattern, without_comments(source)))
    pattern = rf"(?im)^(?![c*]\s)[^!\n]*\b(subroutine|function)\s+{name}\b"
    return bool(re.search(pattern, source_text(Path(source))))


def without_comments(source: str) -> str:
    """The text of a C or C++ file, without its comments."""
    return re.sub(r"(?s)/\*.*?(?:\*/|\Z)|//[^\n]*", " ", source_text(Path(source)))


def plain_name(function: str) -> str:
    """The name without namespaces and template arguments: `blur` for `img::blur<float, 3>`."""
    while "<" in function and (shorter := re.sub(r"<[^<>]*>", "", function)) != function:
        function = shorter
    return re.sub(r"\W", "", function.rpartition("::")[2])
