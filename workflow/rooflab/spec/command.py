"""A variant that is a whole program."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rooflab.core.errors import RooflabError, suggestion
from rooflab.core.names import require_free
from rooflab.spec.expression import Expression
from rooflab.spec.words import Field, Word

if TYPE_CHECKING:
    from rooflab.spec.document import Node

BUILD_FOLDER = "build"
BUILT_WITH = ("precision", "REAL", "compiler", "flags")
"""What a build may depend on, beside the tunables."""
FORMS = ("", "text", "npy")
TIME_UNITS = {"time_s": 1.0, "time_ms": 1e-3, "time_us": 1e-6, "time_ns": 1e-9}


@dataclass(frozen=True)
class Command:
    words: tuple[Word, ...]
    build: tuple[Word, ...]
    env: dict[str, Word]
    metrics: dict[str, str]
    """Regular expressions, by name."""
    files: dict[str, Field]
    """How the command names each array that it reads or writes."""
    gives_outputs: bool
    """Whether it names an output's file. It then names the files of all arrays."""
    names: tuple[str, ...]
    """All the names that its words use."""
    directory: str = ""
    """The folder that it runs in, as the YAML gives it."""
    stdin: str = ""
    """The file that it gets as its standard input."""
    pin: bool = True
    """If this is false, rooflab sets neither its CPUs nor its number of threads."""
    exit_status: int = 0
    """A status that counts as success, as 0 does."""

    @property
    def key(self) -> object:
        """What the YAML says, as plain values for a store key."""
        words, build = ([word.text for word in each] for each in (self.words, self.build))
        return words, build, {name: word.text for name, word in self.env.items()}, self.metrics


@dataclass(frozen=True)
class Offered:
    """The names that a command's words may use, besides `BUILD_FOLDER` and `BUILT_WITH`."""

    tunables: Collection[str]
    values: Collection[str]
    inputs: Collection[str]
    outputs: Collection[str]

    @property
    def arrays(self) -> set[str]:
        return {*self.inputs, *self.outputs}


def parse_command(node: "Node", offered: Offered) -> Command:
    """`node` is a variant's, and has been validated."""
    words, build = (
        tuple(Word(item.text, item.location) for item in node.get(key).as_list())
        for key in ("command", "build")
    )
    env = {name: Word(value.text, value.location) for name, value in node.get("env", {}).items()}
    running = (*words, *env.values())
    names = {name for word in running for name in _names(word, offered)}
    _require_one_build_each(build, words[0], offered)
    names |= {name for word in build for name in _names(word, offered)}
    metrics = _metrics(node.get("metrics", {}), offered)
    files = _files(running, offered)
    gives_outputs = any(name in files for name in offered.outputs)
    return Command(
        *(words, build, env, metrics, files, gives_outputs, tuple(sorted(names))),
        directory=node.get("directory", "").text,
        stdin=str(node["stdin"].file()) if "stdin" in node else "",
        pin=node.get("pin", True).data,
        exit_status=int(node.get("exit_status", 0).data),
    )


def working_folder(node: "Node") -> str:
    """Where a variant's relative paths start: beside its YAML file, or in its `directory`."""
    return str(node.get("directory", "").folder())


def _names(word: Word, offered: Offered) -> set[str]:
    known = {*offered.tunables, *offered.values, *BUILT_WITH, BUILD_FOLDER}
    names = set()
    for field in word.fields:
        if field.text in offered.arrays:
            if field.form not in FORMS:
                hint = suggestion(field.form, FORMS[1:])
                raise word.location.error(
                    f"an array's file cannot have the form '{field.form}'. {hint}"
                )
            names.add(field.text)
            continue
        if field.form:
            raise word.location.error(
                f"only an array takes a form such as ':{field.form}', and '{field.text}' is not "
                "an array. Remove the form."
            )
        try:
            expression = Expression(field.text, word.location)
            expression.require_names(known | offered.arrays)
            expression.require_names(known)
        except RooflabError as error:
            raise RooflabError(
                f"{error} To write a literal brace, double it: {{{{ or }}}}."
            ) from None
        names |= expression.names
    return names


def _require_one_build_each(build: tuple[Word, ...], program: Word, offered: Offered) -> None:
    """All builds are made before any point runs, so two must not write the same file."""
    varying = {*offered.tunables, *BUILT_WITH}
    for word in (*build, program):
        for name in sorted(_names(word, offered) - {*varying, BUILD_FOLDER}):
            raise word.location.error(
                f"'build' and the program's name cannot depend on '{name}', because a program is "
                "built only once for all values of a parameter. Add a tunable with that value, "
                f"and use it instead: 'tunables: {{{name.upper()}_VALUE: {name}}}'."
            )
    used = {name for word in build for name in _names(word, offered)}
    if used & varying and BUILD_FOLDER not in used:
        raise build[0].location.error(
            f"the program is built once for each value of '{min(used & varying)}', and the builds "
            f'would overwrite each other. Write the program into the folder "{{build}}", which '
            "is different for each build."
        )


def _files(words: tuple[Word, ...], offered: Offered) -> dict[str, Field]:
    files: dict[str, Field] = {}
    for word in words:
        for field in (field for field in word.fields if field.text in offered.arrays):
            if files.setdefault(field.text, field) != field:
                raise word.location.error(
                    f"the array '{field.text}' is named in two forms. Use the same form in both "
                    "places."
                )
    if files.keys() & offered.outputs and (missing := offered.arrays - files.keys()):
        raise words[0].location.error(
            "the command names an output's file, so it is checked and needs the file of every "
            f"array, but it lacks '{min(missing)}'. Add \"{{{min(missing)}}}\" to it."
        )
    return files


def _metrics(node: "Node", offered: Offered) -> dict[str, str]:
    if len(times := [name for name in TIME_UNITS if name in node]) > 1:
        raise node.location.error(f"'{times[0]}' and '{times[1]}' both give the time. Keep one.")
    for name, child in node.items():
        if name not in TIME_UNITS:
            require_free(name, child.location)
        if name in (*offered.values, *offered.tunables):
            raise child.location.error(
                f"'{name}' is also the name of a parameter, tunable or argument. Rename one of "
                "them."
            )
        try:
            groups = re.compile(child.text).groups
        except (re.error, OverflowError, RecursionError) as error:
            raise child.location.error(
                f"this is not a valid regular expression: {error}."
            ) from None
        if not groups:
            raise child.location.error(
                "the regular expression has no group. Put the number in parentheses, as in 'took "
                "([0-9.e+-]+) s'."
            )
    return {name: child.text for name, child in node.items()}
