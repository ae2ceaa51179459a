"""Reads the signatures of Fortran procedures from the parse tree that gfortran prints."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from rooflab.toolchain.signature import ELEMENTS, Parameter, Signature

DUMP_OPTION = "-fdump-fortran-original"
_NUMBERS = {each.fortran: key for key, each in ELEMENTS.items() if each.fortran}
_FORMS = {"EXPLICIT": "pointer", "ASSUMED_SIZE": "pointer", "ASSUMED_SHAPE": "assumed_shape"}
_FIELD = re.compile(
    r"\s*(type spec|attributes|Array spec|result|Formal arglist|Generic interfaces) ?:(.*)"
)
_SYMBOL = re.compile(r"\s*symtree: '(\w+)'.*?symbol: '\w+'\s*(?:\|\| binding_label: '(\w+)')?")

_Symbol = dict[str, str]


@dataclass
class _Unit:
    """A module or a procedure."""

    name: str
    host: "_Unit | None"
    symbols: dict[str, _Symbol] = field(default_factory=dict)
    code: list[str] = field(default_factory=list)

    @property
    def is_module(self) -> bool:
        """A submodule is named module.submodule."""
        return "MODULE" in _attributes(self.symbols.get(self.name.partition(".")[0], {}))


def procedures(dump: str, file: str) -> list[Signature]:
    """The procedures that other code can call. A generic name gives one for each of its own."""
    units, found = _units(dump), []
    for unit in units:
        own = (unit.host or unit).symbols.get(unit.name, {})
        if "PROCEDURE" in _attributes(own) and (unit.host is None or unit.host.is_module):
            found.append(_signature(unit, own, file))
    for module in (unit for unit in units if unit.is_module):
        for name, symbol in module.symbols.items():
            members = symbol.get("Generic interfaces", "").split()
            found += [
                replace(each, name=name, kind="overload")
                for each in found
                if each.name in members and each.name != name and each.module == module.name
            ]
    return found


def modules(dump: str) -> list[str]:
    return [unit.name for unit in _units(dump) if unit.is_module and "." not in unit.name]


def named(found: list[Signature], name: str) -> list[Signature]:
    """Finds procedures by name in any letter case, by `module::name`, or by binding label."""
    module, _, plain = name.lower().rpartition("::")
    return [
        each
        for each in found
        if (each.name == plain or each.spelling == name) and module in ("", each.module)
    ]


def _units(dump: str) -> list[_Unit]:
    units: list[_Unit] = []
    hosts: dict[int, _Unit] = {}
    symbol: _Symbol = {}
    for line in dump.splitlines():
        if start := re.match(r"( *)procedure name = (\S+)", line):
            level = len(start[1])
            hosts[level] = _Unit(start[2], hosts.get(level - 2))
            units.append(hosts[level])
        elif not units or re.match(r"\s*(CONTAINS|Namespace:|-----|$)", line):
            continue
        elif units[-1].code or line.strip() == "code:":
            units[-1].code.append(line)
        elif entry := _SYMBOL.match(line):
            symbol = units[-1].symbols[entry[1]] = {"label": entry[2] or ""}
        elif fact := _FIELD.match(line):
            symbol.setdefault(fact[1], fact[2].strip())
    return units


def _attributes(symbol: _Symbol) -> list[str]:
    return symbol.get("attributes", "()")[1:-1].split()


def _signature(unit: _Unit, own: _Symbol, file: str) -> Signature:
    names = own.get("Formal arglist", "").split()
    parameters = tuple(_parameter(name, unit.symbols.get(name, {}), names) for name in names)
    result, word = Parameter("", "nothing", "void"), "subroutine"
    if "FUNCTION" in _attributes(own):
        variable = unit.symbols.get(own.get("result", ""), {})
        result = _parameter("", variable if "type spec" in variable else own, names)
        word = f"{result.spelling} function"
    return Signature(
        name=unit.name,
        parameters=parameters,
        result=result,
        place=file,
        text=f"{word} {unit.name}({', '.join(names)})",
        spelling=own["label"],
        module=unit.host.name.partition(".")[0] if unit.host else "",
        body="\n".join(map(_statement, unit.code[1:])),
    )


def _parameter(name: str, symbol: _Symbol, dummies: list[str]) -> Parameter:
    attributes = _attributes(symbol)
    family, *kind = re.findall(r"\w+", symbol.get("type spec", "").lower()) or ["unknown"]
    spelling = f"{family}({kind[0]})" if kind else family
    element = _NUMBERS.get(spelling)
    form, extents = "value" if "VALUE" in attributes or not name else "reference", []
    if array := re.fullmatch(r"\((\d+) \[\d+\] AS_(\w+) (.*)\)", symbol.get("Array spec", "")):
        deferred = "allocatable" if "ALLOCATABLE" in attributes else "assumed_shape"
        form = _FORMS.get(array[2], deferred if array[2] == "DEFERRED" else "other")
        extents = _extents(array[3], int(array[1]), dummies)
    elif family == "logical":
        element = "bool"
    elif family == "character":
        element, spelling = "int8", "character"
    intent = next((a[6:-1].lower() for a in attributes if a.startswith("DUMMY(")), "")
    if element is None or (name and "PROCEDURE" in attributes):
        form = "other"
    words = [
        a.lower() for a in attributes if a in ("VALUE", "ALLOCATABLE", "POINTER", "CONTIGUOUS")
    ]
    words += [f"intent({intent})"] * bool(intent) + ["optional"] * ("OPTIONAL" in attributes)
    unknown = "*" if form == "pointer" else ":"
    axes = f"({', '.join(extent or unknown for extent in extents)})" * bool(extents)
    return Parameter(
        name=name,
        text=f"{', '.join([spelling, *words])} :: {name}{axes}" if name else spelling + axes,
        form=form,
        element=element or "",
        extents=tuple(reversed(extents)),
        spelling=spelling,
        intent=intent,
        is_optional="OPTIONAL" in attributes,
    )


def _extents(bounds: str, rank: int, dummies: list[str]) -> list[str]:
    """From the lower and the upper bound of each axis, which stand in prefix notation."""
    tokens = iter(re.findall(r"[\w:%.]+\[+|[\w:%.]+(?=\()\(|-?[\w:%.]+|\*\*|\S", bounds))
    extents = []
    for _ in range(rank):
        lower, upper = (_infix(next(tokens, ")"), tokens, dummies) for _ in range(2))
        if not (lower and upper):
            extents.append("")
        elif re.fullmatch(r"-?\d+", lower):
            offset = 1 - int(lower)
            if upper.isdigit():
                extents.append(str(int(upper) + offset))
            else:
                extents.append(
                    f"{upper} + {offset}" if offset else re.sub(r"^\(([^()]*)\)$", r"\1", upper)
                )
        else:
            extents.append(f"{upper} - {lower} + 1")
    return extents


def _infix(token: str, tokens: Iterator[str], dummies: list[str]) -> str:
    """Empty for anything but arithmetic on whole numbers and dummies."""
    if token[-1] not in "([":
        if number := re.fullmatch(r"(-?\d+)(_\d+)?", token):
            return number[1]
        return name if (name := token.partition(":")[2]) in dummies else ""
    parts, open_brackets = [], max(token.count("["), 1)
    for part in tokens:
        if part in ")]":
            if not (open_brackets := open_brackets - 1):
                break
        else:
            is_operator = part in ("+", "-", "*", "/", "parens")
            parts.append(part if is_operator else _infix(part, tokens, dummies))
    if not all(parts) or not (token == "(" or token.startswith("__convert")):
        return ""
    if len(parts) == 3:
        return f"({parts[1]} {parts[0]} {parts[2]})"
    return parts[-1] if len(parts) == 1 or parts[:1] == ["parens"] else ""


def _statement(line: str) -> str:
    """Makes a statement similar enough to C for `rooflab add`, with loops that count from 0."""
    line = re.sub(r"\b[a-z_]\w*:(?=[a-z])|\(FULL\)", "", line)
    line = re.sub(r"\bDO (\w+)=1 (\w+) 1$", r"for (\1 = 0; \1 < \2; )", line)
    line = re.sub(r"\bDO\b.*", "while ()", re.sub(r"\b(IF|ELSE|CASE)\b", "if", line))
    if assignment := re.match(r"([\s\d]*)ASSIGN (\w+)(\((?:[^()]|\([^()]*\))*\))? (.*)", line):
        indent, name, indices, value = assignment.groups("")
        return f"{' ' * len(indent)}{name}{indices} = {value};"
    return line
