"""What the programming languages share: identifiers for the user's names, a header, and a notation."""

import math
import re
import textwrap
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from fractions import Fraction
from functools import reduce
from typing import ClassVar

from pellucid.data.categories import unused
from pellucid.data.columns import Array
from pellucid.errors import PellucidError
from pellucid.exports.program import WEIGHTED, Argument, Constant, LookupTable, Program, levels, place, printable
from pellucid.expressions.functions import CONDITIONS
from pellucid.expressions.printing import ATOM, Notation
from pellucid.expressions.tree import Call, Expression

WIDTH = 100
LONGEST_NAME = 48  # with a suffix, still within the 63 characters that C and MATLAB tell apart
WORDS = {"%": " percent ", "°": " deg", "ß": "ss"}


def identifier(name: str) -> str:
    """ASCII letters, digits and underscores, from a letter on."""
    spelled = "".join(map(_spelled, unicodedata.normalize("NFKD", name)))
    word = re.sub(r"[^A-Za-z0-9]+", "_", spelled).strip("_")[:LONGEST_NAME].rstrip("_")
    return word if word[:1].isalpha() else f"v_{word}".rstrip("_")


def _spelled(character: str) -> str:
    if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(character, "")):
        word = greek[2].replace("LAMDA", "LAMBDA")
        return f" {word.lower() if greek[1] == 'SMALL' else word.title()} "
    return "" if unicodedata.combining(character) else WORDS.get(character, character)


def identifiers(names: list[str], reserved: Collection[str]) -> list[str]:
    """A distinct one for each name. Names that can stay as they are do, so `flow rate` never takes `flow_rate`."""
    taken, found = set(reserved), {}
    for index in sorted(range(len(names)), key=lambda index: identifier(names[index]) != names[index]):
        word = identifier(names[index])
        found[index] = unused(f"{word}_" if word in reserved and f"{word}_" not in taken else word, taken)
        taken.add(found[index])
    return [found[index] for index in range(len(names))]


def numbers(values: Iterable[float], indent: str, separator: str = "\n") -> str:
    """At full precision, in lines."""
    return (separator + indent).join(textwrap.wrap(", ".join(map(repr, values)), WIDTH, break_on_hyphens=False))


def literal(array: Array, opening: str, closing: str) -> str:
    """A table or a matrix as nested lists."""
    if array.ndim == 1:
        rows = numbers(array.tolist(), "    ")
    else:
        rows = ",\n    ".join(opening + numbers(row, "     ") + closing for row in array.tolist())
    return f"{opening}\n    {rows}\n{closing}"


class Code(Notation):
    """Spells one program. A condition is a call whose value is 1, 0, or NaN where undefined, as in `predict`."""

    reserved: ClassVar[frozenset[str]]
    built_in: ClassVar[frozenset[str]] = frozenset()  # names that a variable may have, but not the function
    most_levels: ClassVar[float] = math.inf  # of brackets in one statement
    calls: ClassVar[Mapping[str, str]] = {"and": "both", "or": "either", "min": "minimum", "max": "maximum"}

    def __init__(self, program: Program, name: str) -> None:
        own = [WEIGHTED, *program.arrays, *(stage.name for stage in program.stages)] if program.stages else []
        reserved = self.reserved | {*own, *(f"{each}_i" for each in own)}
        is_word = isinstance(name, str) and re.fullmatch(r"[A-Za-z]\w{0,52}", name, re.ASCII)
        if not is_word or name in reserved | self.built_in:
            raise PellucidError(
                f"{name!r} cannot name a function here. Choose a word of letters, digits and underscores that the "
                "language does not use itself."
            )
        several = len(program.outputs) > 1
        named = {each.symbol: program.short_names[each.name] for each in program.arguments}
        constants: list[Constant | LookupTable] = [*program.constants, *program.tables]
        named |= {
            c.symbol: f"{c.name}_{identifier(program.short_names[c.output])}" if several and c.output else c.name
            for c in constants
        }
        outputs = [program.short_names[output] for output in program.outputs]
        reserved |= {name, f"{name}_in_range", *self.helpers(name)}
        words = identifiers([*named.values(), *outputs], reserved)
        self.program, self.name = program, name
        self.names = dict(zip(named, words, strict=False))
        self.arguments = [self.names[each.symbol] for each in program.arguments]
        self.results = dict(zip(words[len(named) :], program.outputs.values(), strict=True))
        self.bounded = [(self.names[each.symbol], *each.bounds) for each in program.arguments if each.bounds]
        self.labelled = {self.names[each.argument.symbol]: each for each in program.lookups}
        self.numeric = [word for word in self.arguments if word not in self.labelled]
        self.units = {self.names[c.symbol]: c.unit for c in constants if c.unit}
        self.called: set[str] = set()
        self._local: Mapping[str, str] = {}
        self._taken = {*reserved, *words}
        self._parts: list[tuple[str, str]] = []

    def helpers(self, name: str) -> Collection[str]:
        """The identifiers that a function of this name brings with it."""
        return ()

    def fresh(self, word: str) -> str:
        """An identifier like this one that nothing else has."""
        self._taken.add(word := unused(word, self._taken))
        return word

    def validity(self, each: Argument) -> str:
        return each.validity

    def header(self) -> list[str]:
        """Lines that say what each identifier stands for, where it is valid, and what the checks found."""

        def entry(word: str, name: str, *remarks: str) -> str:
            remarks = remarks if word == name else (f'"{name}"', *remarks)
            return f"  {word}: {', '.join(remarks)}" if remarks else f"  {word}"

        lines = [self.program.title, "", "Inputs:"]
        lines += [entry(self.names[each.symbol], each.name, self.validity(each)) for each in self.program.arguments]
        lines.append("Outputs:")
        for word, name in zip(self.results, self.program.outputs, strict=True):
            lines.append(entry(word, name, *([f"in {unit}"] if (unit := self.program.units.get(name)) else [])))
        if self.units:
            lines += ["Units of the constants:", *(f"  {word}: {unit}" for word, unit in self.units.items())]
        if self.program.checks:
            lines.append("Checks:")
        for check in self.program.checks:
            lines += textwrap.wrap(check, WIDTH, initial_indent="  - ", subsequent_indent="    ")
        return list(map(printable, lines))

    def assignments(self, result: str) -> list[tuple[str, str]]:
        """Both sides of each statement for one result: parts that lie too deep, then a line of terms at a time."""
        lines, self._parts = [""], []
        for term in self.terms(self.results[result]):
            if lines[-1] and len(lines[-1]) + len(term) > WIDTH:
                lines.append(result)
            lines[-1] += term
        return [*self._parts, *((result, line) for line in lines)]

    def rule(self, expression: Expression, spellings: Mapping[str, str]) -> str:
        self._local = spellings
        return self.write(expression)

    def unit(self, stage: str, index: int) -> str:
        return f"{stage}[{index}]"

    def symbol(self, name: str) -> str:
        found = place(name)
        return self.unit(*found) if found else self.names.get(name) or self._local[name]

    def number(self, value: Fraction | float) -> tuple[str, int]:
        return repr(float(value)), ATOM

    def terms(self, expression: Expression) -> list[str]:
        if isinstance(expression, Call) and expression.function in CONDITIONS:
            return [self.function(expression.function, [self.write(side) for side in expression.arguments])]
        return super().terms(expression)

    def function(self, name: str, arguments: list[str]) -> str:
        if name in ("min", "max") and len(arguments) > 2:
            half = len(arguments) // 2
            parts = (arguments[:half], arguments[half:])
            arguments = [part[0] if len(part) == 1 else self.function(name, part) for part in parts]
        return self.applied(self.calls.get(name, name), arguments) if arguments else repr(math.pi)

    def applied(self, word: str, arguments: list[str]) -> str:
        self.called.add(word)
        return self._shallow(f"{word}({', '.join(arguments)})")

    def brackets(self, inner: str) -> str:
        return self._shallow(super().brackets(inner))

    def cases(self, branches: list[tuple[str, str]], otherwise: str) -> str:
        return reduce(
            lambda rest, pair: self.function("where", [pair[1], pair[0], rest]), reversed(branches), otherwise
        )

    def _shallow(self, piece: str) -> str:
        """The piece or, if one more bracket would be too many, a variable that holds it."""
        if piece.count("(") < self.most_levels or levels(piece) < self.most_levels:
            return piece
        word = self.fresh("part")
        self._parts.append((word, piece))
        return word


def bare(piece: str) -> str:
    """A base or an exponent without its brackets, for a call."""
    return piece[1:-1] if piece.startswith("(") else piece


def is_whole(exponent: str) -> bool:
    """Whether a written exponent is a whole number, so that a negative base is no trouble."""
    return re.fullmatch(r"\(?-?\d+(\.0)?\)?", exponent) is not None
