"""The one neutral form that formulas and networks are lowered to, and that every format is written from.

Its symbols are pellucid's own, so that no name of the user's can clash with another: `x0` is an input, `c0` a
constant, `k0` the position of a row's label, `t0` a constant that differs by label, `h1` a vector of units, `h1.0` the
first of those units, and `b1` a table with a number for each unit.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

from pellucid.checks import Checks
from pellucid.data.categories import Indicator, LabelNumber
from pellucid.data.columns import Array
from pellucid.display import PURE_UNITS, listed, with_unit
from pellucid.expressions.functions import FUNCTIONS
from pellucid.expressions.tree import Expression, Number, Symbol, add, call, substitute, symbols
from pellucid.formulas.legend import legend

if TYPE_CHECKING:
    from pellucid.formulas.formula import Formula
    from pellucid.network.model import Model

SAMPLE_ROWS, MOST_LISTED = 1000, 12
WEIGHTED = "z"  # in a layer's rule: the unit's row of weights times the layer's source


@dataclass(frozen=True)
class Argument:
    symbol: str
    name: str  # the user's, which may be an Indicator or a LabelNumber
    bounds: tuple[float, float] | None
    unit: str = ""

    @property
    def column(self) -> str:
        """The column of the user's table that it comes from."""
        return self.name.column if isinstance(self.name, Indicator | LabelNumber) else self.name

    @property
    def labels(self) -> tuple[str, ...]:
        """What that column may hold. Empty for one of numbers."""
        return self.name.labels if isinstance(self.name, Indicator | LabelNumber) else ()

    @property
    def validity(self) -> str:
        if isinstance(self.name, Indicator):
            others = " or ".join(f'"{label}"' for label in self.labels if label != self.name.label)
            return f'1 where "{self.column}" is "{self.name.label}", 0 where it is {others}'
        if self.labels:
            return "one of " + listed((f'"{label}"' for label in self.labels), MOST_LISTED)
        if self.bounds is None:
            return f"in {self.unit}, range not known" if self.unit else "range not known"
        return f"valid from {self.bounds[0]:.15g} to {self.bounds[1]:.15g} {self.unit}".rstrip()


@dataclass(frozen=True)
class Constant:
    symbol: str
    name: str
    output: str  # whose formula it belongs to
    value: float
    unit: str = ""


@dataclass(frozen=True)
class LookupTable:
    """A constant with a value for each label."""

    symbol: str
    name: str
    output: str  # empty for the zeros and ones that stand for an indicator
    values: tuple[float, ...]
    errors: tuple[float, ...]  # standard errors, or NaN
    unit: str = ""


@dataclass(frozen=True)
class Lookup:
    """The constants that differ by one column's labels. People give the label, and an array of inputs encodes it."""

    argument: Argument  # named by a LabelNumber
    index: Expression  # its value, from the inputs
    tables: tuple[LookupTable, ...]

    def entry(self, table: LookupTable, index: Expression | None = None) -> Expression:
        return call("lookup", index or Symbol(self.argument.symbol), *map(Number, table.values))


@dataclass(frozen=True)
class Vector:
    """Inputs, or units of earlier stages, side by side."""

    name: str
    entries: tuple[str, ...]

    @property
    def width(self) -> int:
        return len(self.entries)


@dataclass(frozen=True, eq=False)
class ProgramLayer:
    """One rule, applied unit by unit to earlier stages of the same width, to `tables` and to WEIGHTED."""

    name: str
    width: int
    rule: Expression
    tables: Mapping[str, Array]
    weights: Array | None = None  # (width, width of the source)
    source: str = ""

    @property
    def matrix(self) -> str:
        return f"W{self.name[1:]}"

    @property
    def operands(self) -> tuple[str, ...]:
        """The rule's stages and tables."""
        return tuple(name for name in symbols(self.rule) if name != WEIGHTED)


Stage = Vector | ProgramLayer


@dataclass(frozen=True, eq=False)
class Program:
    inputs: tuple[Argument, ...]  # as `predict` takes them
    constants: tuple[Constant, ...]
    stages: tuple[Stage, ...]  # none for formulas
    outputs: Mapping[str, Expression]  # by the user's names
    checks: Checks
    formulas: tuple["Formula", ...] = ()
    model: "Model | None" = None
    lookups: tuple[Lookup, ...] = ()
    units: Mapping[str, str] = field(default_factory=dict)  # of the outputs
    cells: Mapping[str, str] = field(default_factory=dict)  # of each column's first row, in the user's own table

    @cached_property
    def offered(self) -> tuple[Argument, ...]:
        """The inputs, with one label in place of all those that a lookup reads."""
        labels = {symbol: lookup.argument for lookup in self.lookups for symbol in symbols(lookup.index)}
        return tuple(dict.fromkeys(labels.get(each.symbol, each) for each in self.inputs))

    @cached_property
    def arguments(self) -> tuple[Argument, ...]:
        """Those of `offered` that matter."""
        used = {name for output in self.outputs.values() for name in self.reads(output)}
        return (() if self.stages else tuple(each for each in self.offered if each.symbol in used)) or self.offered

    def reads(self, expression: Expression) -> set[str]:
        """Its symbols, with the label that picks each table's entry."""
        used = set(symbols(expression))
        return used | {each.argument.symbol for each in self.lookups if any(t.symbol in used for t in each.tables)}

    @property
    def tables(self) -> list[LookupTable]:
        return [table for lookup in self.lookups for table in lookup.tables]

    @property
    def labels(self) -> dict[str, list[str]]:
        """For each input that counts labels from 0, those labels."""
        return {str(each.name): list(each.labels) for each in self.inputs if isinstance(each.name, LabelNumber)}

    @property
    def known_units(self) -> dict[str, str]:
        return {str(each.name): each.unit for each in self.arguments if each.unit} | dict(self.units)

    def heading(self, output: str) -> str:
        return with_unit(output, self.units.get(output))

    @cached_property
    def short_names(self) -> dict[str, str]:
        """For each input and output, the symbol that a formula prints in place of a long name, or else the name."""
        names = [*dict.fromkeys(each.name for each in (*self.inputs, *self.offered)), *self.outputs]
        constants = (name for law in self.formulas for name in law.form.symbols)
        short = legend(names, [*constants, *FUNCTIONS])
        return {name: name for name in names} | {name: symbol for symbol, name in short.items()}

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        return {str(each.name): each.bounds for each in self.arguments if each.bounds}

    @property
    def layers(self) -> list[ProgramLayer]:
        return [stage for stage in self.stages if isinstance(stage, ProgramLayer)]

    @property
    def arrays(self) -> dict[str, Array]:
        """Every matrix and table."""
        found: dict[str, Array] = {}
        for layer in self.layers:
            found |= ({} if layer.weights is None else {layer.matrix: layer.weights}) | dict(layer.tables)
        return found

    @property
    def title(self) -> str:
        what = "The equation of a network" if self.model else "Formulas" if len(self.outputs) > 1 else "A formula"
        return f"{what}, exported by pellucid."

    @cached_property
    def sample(self) -> dict[str, Array]:
        """SAMPLE_ROWS values of each input and constant. The points fill the ranges, their faces and their corners."""
        rng = np.random.default_rng(0)
        values = {constant.symbol: np.full(SAMPLE_ROWS, constant.value) for constant in self.constants}
        for each in self.inputs:
            values[each.symbol] = np.interp(rng.uniform(-1, 2, SAMPLE_ROWS), (0, 1), each.bounds or (np.nan, np.nan))
        for lookup in self.lookups:
            codes = rng.integers(len(lookup.argument.labels), size=SAMPLE_ROWS)
            values |= {table.symbol: np.take(table.values, codes) for table in lookup.tables}
        return values

    def unrolled(self) -> Iterator[tuple[str, Expression]]:
        """Each constant, then each unit with its numbers written in, in terms of the inputs and those before it."""
        yield from ((constant.symbol, Number(constant.value)) for constant in self.constants)
        for stage in self.stages:
            for index, name in enumerate(units(stage)):
                yield name, Symbol(stage.entries[index]) if isinstance(stage, Vector) else _of_unit(stage, index)


def inputs_of(
    names: Sequence[str], ranges: Mapping[str, tuple[float, float]], known_units: Mapping[str, str] | None = None
) -> tuple[Argument, ...]:
    known = {name: (float(low), float(high)) for name, (low, high) in ranges.items() if np.isfinite([low, high]).all()}
    return tuple(
        Argument(f"x{index}", name, known.get(name), shown_unit((known_units or {}).get(name)))
        for index, name in enumerate(names)
    )


def shown_unit(text: str | None) -> str:
    return "" if text is None or text in PURE_UNITS else text


def unit(stage: str, index: int) -> str:
    return f"{stage}.{index}"


def units(stage: Stage) -> tuple[str, ...]:
    return tuple(unit(stage.name, index) for index in range(stage.width))


def place(symbol: str) -> tuple[str, int] | None:
    """A unit's stage and position. None for any other symbol."""
    stage, dot, index = symbol.partition(".")
    return (stage, int(index)) if dot else None


def printable(text: str) -> str:
    """The user's text as one line, which can neither end a comment nor hide what follows it."""
    return "".join(character if character.isprintable() else " " for character in text)


def levels(source: str) -> int:
    """How deep the brackets of a written expression go."""
    brackets = re.findall(r"[()]", re.sub(r'"[^"]*"', "", source))
    return max(accumulate(1 if bracket == "(" else -1 for bracket in brackets), default=0)


def _of_unit(layer: ProgramLayer, index: int) -> Expression:
    parts: dict[str, Expression] = {
        name: Number(float(layer.tables[name][index])) if name in layer.tables else Symbol(unit(name, index))
        for name in layer.operands
    }
    if layer.weights is not None:
        row = enumerate(layer.weights[index].tolist())
        parts[WEIGHTED] = add(call("mul", Number(weight), Symbol(unit(layer.source, j))) for j, weight in row if weight)
    return substitute(layer.rule, parts)
