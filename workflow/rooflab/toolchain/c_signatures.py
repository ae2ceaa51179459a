"""Reads the signatures of C and C++ functions with libclang.

libclang parses with the headers and macros of the user's own compiler, so clang need not be
installed. It may stumble over some of those headers, but it goes on. The user's compiler has the
last word, since it compiles the call.
"""

import ctypes
import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from clang import cindex

from rooflab.core.errors import PointFailure
from rooflab.toolchain.c_types import read_type
from rooflab.toolchain.compilers import Compiler
from rooflab.toolchain.signature import Parameter, Signature

_KIND = cindex.CursorKind
_FUNCTIONS = (_KIND.FUNCTION_DECL, _KIND.FUNCTION_TEMPLATE, _KIND.CXX_METHOD)
_CLASSES = (_KIND.STRUCT_DECL, _KIND.CLASS_DECL, _KIND.CLASS_TEMPLATE)
_NOT_IN_AN_AGGREGATE = (_KIND.CONSTRUCTOR, _KIND.CXX_BASE_SPECIFIER, _KIND.CXX_ACCESS_SPEC_DECL)
_KEEP_GOING = 0x200  # CXTranslationUnit_KeepGoing
_TAKES_A_WORD = ("-D", "-U", "-include", "-imacros")
# The macros by which a source chooses its code for an instruction set, or for OpenMP.
_FEATURES = re.compile(
    r"^#define (_OPENMP|__(?:AVX|AMX|SS?SE|FMA|F16C|BMI|POPCNT|ARM_FEATURE|FAST_MATH)\w*) (.*)",
    re.M,
)
_STANDARD = re.compile("std$|__")
_STANDARDS = {"c": "gnu17", "c++": "gnu++2b"}


class ParsedSource:
    """The files that a shim includes, parsed once, with the functions called `names` in them."""

    def __init__(
        self,
        compiler: Compiler,
        language: str,
        options: Sequence[str],
        folder: str,
        names: Sequence[str],
        with_bodies: bool = False,
    ) -> None:
        """`options` are the compiler's, and name the files with -include."""
        self._names, self._with_bodies = list(names), with_bodies
        last = max(i for i, word in enumerate(options) if word == "-include")
        self._home = Path(folder, options[last + 1]).resolve().parent
        # Taking an address resolves macros, namespaces and template arguments as a call would.
        probes = [f"__typeof__(&{n}) rooflab_probe{i} = &{n};\n" for i, n in enumerate(names)]
        path = str(Path(folder, "rooflab_probes"))
        skipping = 0 if with_bodies else cindex.TranslationUnit.PARSE_SKIP_FUNCTION_BODIES
        arguments = _arguments(compiler, language, options, folder)
        encoded = list(map(os.fsencode, arguments))
        try:
            self._unit = cindex.Index.create().parse(
                path, encoded, [(path, "".join(probes))], _KEEP_GOING | skipping
            )
        except cindex.TranslationUnitLoadError:
            why = (
                "libclang cannot read the source with these flags. Write the call with 'call:' "
                "instead."
            )
            raise PointFailure("build_failed", why) from None
        self._top = [cursor for cursor in self._unit.cursor.get_children() if _is_known(cursor)]

    def signatures(self, name: str) -> list[Signature]:
        """One for each overload. A name without its namespace finds a function in any."""
        if function := self._probed(f"rooflab_probe{self._names.index(name)}"):
            return [self._signature(function, name, "function")]
        plain, bracket, template_arguments = name.removeprefix("::").partition("<")
        found = {
            cursor.get_usr(): (cursor, qualified)
            for cursor, qualified in _functions(self._top, plain.strip().split("::")[-1], "")
            if f"::{qualified}".endswith(f"::{plain.strip()}")
            and (cursor.kind == _KIND.FUNCTION_TEMPLATE or not bracket)
        }
        exact = [each for each in found.values() if each[1] == plain.strip()]
        # The user's own function goes before one of the same name in a library.
        own = [each for each in found.values() if self._is_own(each[0])]
        return [
            self._signature(cursor, qualified + bracket + template_arguments, "overload")
            for cursor, qualified in exact or own or found.values()
        ]

    def function_names(self, file: str) -> list[str]:
        """The names of the functions that `file` itself declares."""
        own = [c for c in self._top if c.location.file and Path(c.location.file.name) == Path(file)]
        names = (qualified for _, qualified in _functions(own, None, ""))
        return [name for name in dict.fromkeys(names) if not name.startswith("rooflab_")]

    def _is_own(self, cursor: Any) -> bool:
        return Path(cursor.location.file.name).resolve().is_relative_to(self._home)

    def _probed(self, probe: str) -> Any:
        for variable in self._top[-len(self._names) :]:
            if variable.spelling == probe:
                for cursor in filter(_is_known, variable.walk_preorder()):
                    if cursor.kind == _KIND.DECL_REF_EXPR and cursor.referenced is not None:
                        kind = cursor.referenced.kind
                        if kind in (_KIND.FUNCTION_DECL, _KIND.CXX_METHOD):
                            return cursor.referenced
        return None

    def _signature(self, declared: Any, name: str, kind: str) -> Signature:
        cursor = declared.get_definition() or declared
        if cursor.kind == _KIND.FUNCTION_TEMPLATE:
            kind = "template"
        if cursor.semantic_parent.kind in _CLASSES and not cursor.is_static_method():
            kind = "method"
        # A default stands in one declaration only, and a name may be missing from any.
        pattern = cindex.conf.lib.clang_getSpecializedCursorTemplate(cursor) or cursor
        copies = zip(*map(_parameters, (cursor, declared, pattern.canonical)), strict=False)
        parameters = tuple(
            replace(
                _parameter(each[0].type, next((c.spelling for c in each if c.spelling), "")),
                is_optional=any(map(_has_default, each)),
            )
            for each in copies
        )
        if any(top.kind == _KIND.NAMESPACE and top.spelling == "Eigen" for top in self._top):
            parameters = tuple(map(_as_eigen, parameters))
        result = _parameter(cursor.result_type, "")
        return Signature(
            name=name,
            parameters=parameters,
            result=result,
            place=f"{Path(cursor.location.file.name).name}:{cursor.location.line}",
            text=f"{result.text} {name}({', '.join(each.text for each in parameters)})",
            kind=kind,
            spelling=_canonical(cursor.type),
            body=_printed(pattern.get_definition() or cursor).partition("{\n")[2]
            if self._with_bodies
            else "",
        )


def _arguments(compiler: Compiler, language: str, options: Sequence[str], folder: str) -> list[str]:
    """Asks the compiler where it looks for headers, and what it defines, with these options."""
    ours: list[str] = []
    theirs: list[str] = []
    words = iter(options)
    for word in words:
        if word in _TAKES_A_WORD:
            ours += [word, next(words, "")]
        else:
            (ours if word.startswith(("-D", "-U")) else theirs).append(word)
    asked = subprocess.run(
        [*compiler.command, *theirs, "-x", language, "-E", "-dM", "-v", "-"],
        cwd=folder,
        input="",
        capture_output=True,
        text=True,
        errors="surrogateescape",
    )
    # The words around the list are translated, but only its own lines start with a space.
    searched = re.findall(r"^ (.+)", asked.stderr.partition('"..."')[2], re.M)
    standards = [word for word in theirs if word.startswith("-std=")]
    if language == "c++" and (year := re.search(r"__cplusplus 20(11|14|17|20)", asked.stdout)):
        standards = [f"-std=gnu++{year[1]}"]
    return [
        *("-x", language, "-nostdinc", "-w", "-ferror-limit=0", f"-working-directory={folder}"),
        standards[-1] if standards and language == "c++" else f"-std={_STANDARDS[language]}",
        *(f"-I{Path(folder, each)}" for each in searched),
        *(f"-D{name}={value}" for name, value in _FEATURES.findall(asked.stdout)),
        *ours,
    ]


def _is_known(cursor: Any) -> bool:
    """The bindings raise an error for the kinds of cursor that are newer than they are."""
    try:
        return cursor.kind is not None
    except ValueError:
        return False


def _functions(cursors: Sequence[Any], name: str | None, scope: str) -> Iterator[tuple[Any, str]]:
    for cursor in filter(_is_known, cursors):
        if cursor.kind in _FUNCTIONS:
            is_outside = cursor.semantic_parent != cursor.lexical_parent
            if name in (None, cursor.spelling) and not (is_outside and not scope):
                yield cursor, scope + cursor.spelling
        elif cursor.kind in (_KIND.LINKAGE_SPEC, _KIND.UNEXPOSED_DECL):
            yield from _functions(list(cursor.get_children()), name, scope)
        elif cursor.kind in (_KIND.NAMESPACE, *_CLASSES) and not _STANDARD.match(cursor.spelling):
            inner = f"{scope}{cursor.spelling}::" if cursor.spelling else scope
            yield from _functions(list(cursor.get_children()), name, inner)


def _parameters(function: Any) -> list[Any]:
    if function.kind != _KIND.FUNCTION_TEMPLATE:
        return list(function.get_arguments())
    return [c for c in filter(_is_known, function.get_children()) if c.kind == _KIND.PARM_DECL]


def _has_default(parameter: Any) -> bool:
    return " = " in _printed(parameter)


def _canonical(type_: Any) -> str:
    return str(type_.get_canonical().spelling).replace("(anonymous namespace)::", "")


def _parameter(type_: Any, name: str) -> Parameter:
    written = str(type_.spelling)
    end = re.search(r"(?<=\([*&])\)|\[|$", written)
    assert end is not None
    before, after = written[: end.start()], written[end.start() :]
    text = before + " " * bool(name and before[-1] not in "*&") + name + after
    declaration = type_.get_canonical().get_declaration()
    if _is_known(declaration) and declaration.kind == _KIND.ENUM_DECL:
        number = read_type(_canonical(declaration.enum_type))
        return replace(number, name=name, text=text, spelling=_canonical(declaration.type))
    found = replace(read_type(_canonical(type_)), name=name, text=text)
    return _with_fields(found, type_) if found.form == "other" and name else found


def _with_fields(parameter: Parameter, type_: Any) -> Parameter:
    pointee = type_.get_canonical().get_pointee()
    is_indirect = bool(pointee.spelling)
    struct = (pointee if is_indirect else type_.get_canonical()).get_declaration()
    if not _is_known(struct) or struct.kind != _KIND.STRUCT_DECL:
        return parameter
    members = list(filter(_is_known, struct.get_children()))
    fields = tuple(
        replace(read_type(_canonical(each.type)), name=each.spelling, text=each.type.spelling)
        for each in members
        if each.kind == _KIND.FIELD_DECL
    )
    is_plain = all(each.form in ("value", "pointer") and not each.extents for each in fields)
    if not is_plain or any(each.kind in _NOT_IN_AN_AGGREGATE for each in members):
        return parameter
    is_address = "*" in _canonical(type_)
    return replace(
        parameter, fields=fields, spelling=_canonical(struct.type), is_address=is_address
    )


def _as_eigen(parameter: Parameter) -> Parameter:
    """Where Eigen is in use, a template that takes a reference to any type expects a matrix."""
    is_open = parameter.form == "deduced" and not parameter.is_copy
    return replace(parameter, is_eigen=True) if is_open else parameter


def _printed(cursor: Any) -> str:
    """The declaration as clang prints it. The bindings do not wrap this function."""
    function = cindex.conf.lib.clang_getCursorPrettyPrinted
    function.argtypes, function.restype = (cindex.Cursor, ctypes.c_void_p), cindex._CXString
    return str(cindex._CXString.from_result(function(cursor, None)))
