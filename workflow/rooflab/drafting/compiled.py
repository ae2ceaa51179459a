"""Guesses the arguments of a C, C++ or Fortran function from its signature and its body."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import replace

from rooflab.core.types import needs_init
from rooflab.drafting.draft import (
    BLANK,
    SIZE_NAME,
    Draft,
    DraftLine,
    default_size,
    free_name,
    type_name,
)
from rooflab.drafting.usage import Body, Use
from rooflab.toolchain.signature import ELEMENTS, Parameter, Signature

_PRIMES = (1009, 1151, 1427, 1523, 1847, 2069, 2281, 2749, 2903, 3371, 3719, 4099)
_SMALLEST_PRIME = 997
_NEAR = 0.005
_STRIDE = re.compile(r"(?i)inc\w?|\w*stride\w*")
_LEADING = re.compile(r"(?i)ld\w+")
_REPEATS = re.compile(r"(?i)\w*(steps?|iter\w*|sweeps|reps|tmax)")
_FIRST = re.compile(r"(?i)l|lo|low|left|first|start|begin")
_LAST = re.compile(r"(?i)r|hi|high|right|last")
_NUMBER = re.compile(r"(?i)alpha|beta|eps\w*|tol\w*|scale|factor|value")
_SIZE_OF = re.compile(r"\b\w+(\[\w+\])*\.(size|rows|cols)\(\)")
_WORK = re.compile(r"(?i)[iclr]?work\w*|wa\d?|scratch\w*")
_LETTERS = {"uplo": "U", "side": "L"}


def guess(signature: Signature, is_fortran: bool, follows_precision: bool) -> Draft:
    """With `follows_precision`, the source spells its floating type as REAL."""
    return _Guesser(signature, is_fortran, follows_precision).draft


class _Guesser:
    def __init__(self, signature: Signature, is_fortran: bool, follows_precision: bool) -> None:
        self._is_fortran, self._follows_precision = is_fortran, follows_precision
        whole = list(signature.parameters)
        while whole and whole[-1].is_optional:
            whole.pop()
        taken, self._text = _spread(whole, signature.body)
        usable = [each for each in taken if each.form != "other"]
        # All containers start with one size, which is the function's own `n` if it has one.
        has_n = any(
            each.name == "n" and self._is_integer(each) and each.form == "value" for each in taken
        )
        self._own_size = "n" if has_n else free_name("n", [each.name for each in taken])
        self._text = _SIZE_OF.sub(self._own_size, self._text)
        has_round = {each.name: is_fortran or each.is_eigen for each in usable if each.name}
        self._body = Body(self._text, has_round, is_fortran, self._own_size)
        self._names: dict[int, str] = {}
        for number, each in enumerate(taken):
            self._names[id(each)] = free_name(each.name or f"arg{number}", self._names.values())
        self._renamed = {each.name: self._names[id(each)] for each in taken}
        arrays = [each for each in usable if self._is_array(each)]
        integers = [p for p in usable if p not in arrays and self._is_integer(p)]
        # A leading dimension is at least as large as the sizes, so it gets a larger prime.
        integers.sort(key=lambda each: bool(_LEADING.fullmatch(each.name)))
        self._primes = {
            each.name: 1 if _STRIDE.fullmatch(each.name) else prime
            for each, prime in zip(integers, itertools.cycle(_PRIMES))
            if each.name
        }
        if _SIZE_OF.search(signature.body) or self._body.index_arrays:
            self._primes.setdefault(self._own_size, _SMALLEST_PRIME)
        self._has_range = all(any(map(end.fullmatch, self._primes)) for end in (_FIRST, _LAST))
        self._fixed: dict[str, int] = {}
        """Sizes that must equal a constant extent."""
        self.draft = Draft(f"{signature.text}, in {signature.place}")
        shapes = {id(each): self._shape(each) for each in arrays}
        if signature.result.extents and "*" not in signature.result.spelling:
            shapes[id(signature.result)] = self._shape(signature.result)
        self._choose_sizes([shape for shape, _ in shapes.values()], integers)
        for each in usable:
            entry = self._array(each, *shapes[id(each)]) if each in arrays else self._scalar(each)
            self.draft.arguments[self._names[id(each)]] = entry
        self._result(signature.result, shapes.get(id(signature.result)))
        if any(each.form == "other" for each in whole) or signature.kind == "method":
            self._write_call(signature, whole)

    def _uses(self, each: Parameter) -> list[Use]:
        return self._body.uses.get(each.name, [])

    def _is_array(self, each: Parameter) -> bool:
        """A number that the function writes through a reference is an array of one."""
        uses = self._uses(each)
        if each.form == "reference" and self._is_fortran:
            is_written = bool(uses) and uses[0].action == "write"
            return each.intent == "out" or (each.intent != "in" and is_written)
        if each.form == "deduced":
            is_number = _NUMBER.fullmatch(each.name) or SIZE_NAME.fullmatch(each.name)
            return any(use.indices for use in uses) or not (each.is_copy or is_number)
        return each.form != "value" and not (each.form == "reference" and each.intent == "in")

    def _is_integer(self, each: Parameter) -> bool:
        if not each.element:
            return bool(SIZE_NAME.fullmatch(each.name))
        is_letter = each.spelling in ("character", "char")
        return bool(ELEMENTS[each.element].limits) and each.element != "bool" and not is_letter

    def _shape(self, each: Parameter) -> tuple[list[str], bool]:
        """The shape in the source's own names, and whether any of it is a guess."""
        if each.form == "reference":
            return ["1"], False
        uses = [use for use in self._uses(each) if use.indices and not self._is_fortran]
        rank = len(each.extents) or max((len(use.indices) for use in uses), default=1)
        if each.is_eigen and not each.extents and not uses:
            rank = 2 - bool(re.fullmatch(r"[a-z]\d?", each.name))
        extents = list(each.extents or [""] * rank)
        uses = [use for use in uses if len(use.indices) == rank]
        # Code that is not seen may reach further than a constant index such as x[0] does.
        if each.form not in ("pointer", "rows") or any(
            use.action == "pass" for use in self._uses(each)
        ):
            uses = [use for use in uses if not "".join(use.indices).isdigit()]
        if rank == 1 and not extents[0] and (flat := self._product(self._reach(uses, 0), uses)):
            return flat, True
        is_guess = not all(extents)
        for axis, extent in enumerate(extents):
            reach = self._reach(uses, axis)
            size = next((n for n, p in self._primes.items() if abs(p - reach) <= 2 and p > 1), "")
            if (
                extent.isdigit()
                and size
                and self._fixed.setdefault(size, int(extent)) == int(extent)
            ):
                extents[axis], is_guess = size, True
            elif not extent:
                found = " * ".join(self._product(reach, uses))
                extents[axis] = found or self._any_size(each, axis - rank)
        return extents, is_guess

    def _reach(self, uses: list[Use], axis: int) -> int:
        """The largest known extent. Constant indices count only if no index is unknown."""
        reaches = [use.reach(axis, self._primes) for use in uses]
        most = max((reach for reach in reaches if reach), default=0)
        return 0 if None in reaches and most < _PRIMES[0] // 2 else most

    def _product(self, reach: int, uses: list[Use]) -> list[str]:
        """The axes, made of the integer parameters, whose product is nearest above `reach`."""
        if reach < _PRIMES[0] // 4:
            return [str(reach)] * bool(reach)
        texts = [text for use in uses for text in (*use.indices, *(x.last for x in use.loops))]
        candidates = self._candidates(set(re.findall(r"\w+", " ".join(texts))))
        fitting = [each for each in candidates if reach - 1 <= each[0] <= reach * (1 + _NEAR)]
        if not fitting:
            return []
        _, axes = min(fitting, key=lambda each: (each[0] < reach, each[0]))
        ends = " ".join(loop.last for use in uses[:1] for loop in use.loops)
        index = " ".join(uses[0].indices)

        def speed(axis: str) -> tuple[int, int]:
            """A size that multiplies an index belongs to a faster axis."""
            pattern = rf"\b{axis.split()[-1]}\b"
            found = re.search(pattern, ends)
            return len(re.findall(pattern, index)), found.start() if found else len(ends)

        return sorted(axes, key=speed)

    def _candidates(self, words: set[str]) -> Iterator[tuple[int, list[str]]]:
        primes = {
            name: prime for name, prime in self._primes.items() if prime > 1 and name in words
        }
        for count in range(1, 5):
            for names in itertools.combinations_with_replacement(primes, count):
                product = math.prod(primes[name] for name in names)
                yield product, list(names)
                for factor in (2, 3, 4):
                    yield product * factor, [*names[:-1], f"{factor} * {names[-1]}"]
        for a, prime in primes.items():
            yield from ((prime + more, [f"{a} + {more}"]) for more in (1, 2))
            for b, other in primes.items():
                yield prime + other - 1, [f"{a} + {b} - 1"]
                yield prime - other + 1, [f"{a} - {b} + 1"]

    def _any_size(self, each: Parameter, axis: int) -> str:
        """A size for an axis that the body says nothing about. All sizes start equal anyway."""
        ends = set(re.findall(r"\w+", " ".join(loop.last for loop in self._body.loops)))
        names = [name for name, prime in self._primes.items() if prime > 1]
        names = [name for name in names if not _REPEATS.fullmatch(name)]
        sizes = [name for name in names if SIZE_NAME.fullmatch(name)]
        if each.form not in ("pointer", "rows") or self._has_range:
            return self._own_size
        sizes = sizes or [name for name in names if name in ends]
        if len(each.extents) > 1 and len(sizes) > 1 and not self._is_fortran:
            return sizes[:2][max(axis, -2)]
        return "n" if "n" in sizes else next(iter(sizes), BLANK)

    def _choose_sizes(self, shapes: list[list[str]], integers: list[Parameter]) -> None:
        used = {word for shape in shapes for word in re.findall(r"\w+", " ".join(shape))}
        size = default_size(max([self._body.depth, *map(len, shapes)]))
        size = min([size, *self._fixed.values()])
        self.draft.is_slow = max(self._fixed.values(), default=0) ** self._body.depth > 10**9
        ends = set(re.findall(r"\w+", " ".join(loop.last for loop in self._body.loops)))
        if self._own_size in used or self._body.index_arrays:
            self.draft.parameters[self._own_size] = DraftLine(size, "the size")
        for each in integers:
            name = each.name
            if name in self._fixed:
                entry = DraftLine(self._fixed[name], "the source's fixed extent")
            elif _STRIDE.fullmatch(name):
                entry = DraftLine(1, "a stride")
            elif self._has_range and _FIRST.fullmatch(name) and name not in used:
                entry = DraftLine(int(self._is_fortran), "the first index")
            elif self._has_range and _LAST.fullmatch(name) and self._own_size in used:
                entry = DraftLine(
                    self._own_size + " - 1" * (not self._is_fortran), "the last index"
                )
            elif _REPEATS.fullmatch(name) and name not in used:
                entry = DraftLine(10, "a number of steps")
            elif name in used or SIZE_NAME.fullmatch(name) or _LEADING.fullmatch(name):
                limits = ELEMENTS[each.element or "int64"].limits or (0, size)
                entry = DraftLine(min(size, limits[1]), "a size")
            else:
                entry = DraftLine(10 if name in ends else 1, "the value")
            self.draft.parameters[self._names[id(each)]] = entry

    def _type(self, each: Parameter) -> dict[str, object]:
        if not each.element:
            return {"type": "int64"} if self._is_integer(each) and not self._is_array(each) else {}
        if each.element == "float64" and self._follows_precision:
            return {}
        if each.element == "complex128" and self._follows_precision:
            return {"type": "complex"}
        is_size_t = each.element == "uint64" and "size_t" in each.text
        return {"type": "size_t" if is_size_t else type_name(each.element)}

    def _layout(self, each: Parameter, shape: list[str]) -> dict[str, object]:
        """A matrix is declared in the function's own order, and with its indices."""
        shape = self._in_our_names(shape)
        is_by_column = re.search(r"(Matrix|Array)<[^,]+, -?\d+, -?\d+(>|, [02]\b)", each.spelling)
        if len(shape) > 1 and (self._is_fortran or (each.is_eigen and is_by_column)):
            return {"shape": shape[:: -1 if self._is_fortran else 1], "order": "column"}
        return {"shape": shape}

    def _scalar(self, each: Parameter) -> DraftLine:
        fields = self._type(each)
        if self._is_integer(each):
            return DraftLine(fields)
        if each.spelling in ("character", "char"):
            letter = _LETTERS.get(each.name, "N")
            return DraftLine(fields | {"value": ord(letter)}, f"the letter {letter}")
        return DraftLine(fields | {"value": 1 if each.element == "bool" else 0.5}, "the value")

    def _in_our_names(self, shape: list[str]) -> list[str]:
        def renamed(word: re.Match[str]) -> str:
            is_known = word[0] in self._primes or word[0] in (self._own_size, BLANK)
            return self._renamed.get(word[0], word[0]) if is_known else BLANK

        return [re.sub(r"\b[A-Za-z_]\w*", renamed, e).replace("/", "//") for e in shape]

    def _array(self, each: Parameter, shape: list[str], is_guess: bool) -> DraftLine:
        intent, is_stated = self._intent(each, shape)
        fields = self._type(each) | self._layout(each, shape)
        guessed = (
            ["shape"] * is_guess + ["intent"] * (not is_stated) + ["type"] * (not each.element)
        )
        if intent != "in":
            fields["intent"] = intent
        if intent in ("in", "inout") and (init := self._init(each, self._in_our_names(shape))):
            fields["init"] = init
            guessed.append("init")
        request = f"the shape of {each.name}" * (BLANK in str(fields))
        return DraftLine(fields, ", ".join(guessed), request)

    def _init(self, each: Parameter, shape: list[str]) -> object:
        """Inputs on which the body makes sense. None where the default will do."""
        name, limits = each.name, ELEMENTS[each.element or "float64"].limits
        if not limits:
            diagonal = rf"\(?{name}[\[(](\w+)(\]\[| ?, | \* \w+ \+ )\1[\])]"
            is_square = len(shape) == 2 and shape[0] == shape[1]
            if is_square and re.search(rf"sqrt\w*{diagonal}", self._text):
                return "spd"
            if is_square and re.search(rf"/=? {diagonal}", self._text):
                return "diagonally_dominant"
            return {"uniform": [0.5, 1]} if name in self._body.positive_arrays else None
        words = re.findall(r"\w+", " ".join(shape))
        size = next((word for word in words if word in self.draft.parameters), "")
        first, is_wide = int(self._is_fortran), limits[1] > 2**16
        if size and is_wide and any(f"{name}[" in loop.last for loop in self._body.loops):
            return {"sorted": [first, size]}  # It holds the offsets of rows.
        if name in self._body.index_arrays:
            size = self._own_size
        if name in self._body.index_arrays or re.search(rf"\w\([^)]*\b{name}\(", self._text):
            return {"uniform": [first, size if size and is_wide else min(limits[1] + 1, 100)]}
        return {"uniform": [0, 100]} if needs_init(each.element) else None

    def _intent(self, each: Parameter, shape: list[str]) -> tuple[str, bool]:
        """The intent, and whether the declaration states it. In doubt, `inout` is safe."""
        uses = self._uses(each)
        if each.intent == "in" or (each.is_copy and each.form != "deduced"):
            return "in", True
        if each.form == "eigen_base" and each.text.startswith("const "):
            return "inout" if any(
                use.action in ("write", "update") for use in uses
            ) else "in", False
        if _WORK.fullmatch(each.name):
            return "scratch", False
        if each.intent:
            return each.intent, True
        if not self._text:
            return "inout", False
        if all(use.action == "read" for use in uses):
            return "in", False
        first = uses[0]
        is_out = first.action == "write" and first.covers(shape, self._primes)
        return "out" if is_out else "inout", False

    def _result(self, result: Parameter, shape: tuple[list[str], bool] | None) -> None:
        if shape:
            fields = self._type(result) | self._layout(result, shape[0]) | {"intent": "out"}
            name = free_name("result", self.draft.arguments)
            request = "the shape of the result" * (BLANK in str(fields))
            self.draft.arguments[name] = DraftLine(fields, "the shape of what it returns", request)
        elif result.form in ("value", "reference", "deduced"):
            returned = self._type(result).get("type", "real")
            self.draft.returns = DraftLine(returned, "the type" * (not result.element))

    def _write_call(self, signature: Signature, whole: list[Parameter]) -> None:
        """Writes a `call`, for a method or a function that takes a struct or an unknown type."""
        made, words, forms = [], [], {}
        for each in whole:
            if each.fields:
                name = free_name(each.name, self._renamed.values())
                values = ", ".join(self._renamed[f"{each.name}_{x.name}"] for x in each.fields)
                made.append(f"{each.spelling} {name} = {{{values}}}; ")
                words.append("&" * each.is_address + name)
            elif each.form == "other":
                words.append(BLANK)
            else:
                name = self._names[id(each)]
                is_one = each.form == "reference" and self._is_array(each) and not self._is_fortran
                words.append("&" * each.is_address + "*" * is_one + name)
                if each.extents and each.element and not self._is_fortran:
                    forms[name] = each.spelling
        function, variant = signature.name, self.draft.variant
        if signature.kind == "method":
            owner, _, method = function.rpartition("::")
            variant["setup"] = DraftLine(f"{owner}({BLANK})", request="the constructor's arguments")
            function = f"state.{method}"
        if self._is_fortran:
            function = ("result = " if self.draft.returns else "call ") + function
        unknown = " and ".join(
            each.text for each in whole if each.form == "other" and not each.fields
        )
        request = unknown and f"make {unknown} from arguments that you add above"
        call = f"{''.join(made)}{function}({', '.join(words)})"
        variant["call"] = DraftLine(call, "the whole call", request)
        variant |= {"forms": DraftLine(forms)} if forms else {}


def _spread(whole: list[Parameter], body: str) -> tuple[list[Parameter], str]:
    """Each field of a struct becomes a parameter: `t->size` is then `t_size`."""
    taken = []
    for each in whole:
        taken += [replace(x, name=f"{each.name}_{x.name}") for x in each.fields] or [each]
        if each.fields:
            body = re.sub(rf"\b{each.name}(\.|->)", f"{each.name}_", body)
    return taken, body
