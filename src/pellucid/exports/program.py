"""The one neutral form that formulas and networks are lowered to, and that every format is written from.

Its symbols are pellucid's own, so that no name of the user's can clash with another: `x0` is an input, `c0` a
constant, `h1` a vector of units, `h1.0` the first of those units, and `b1` a table with a number for each unit.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

from pellucid.checks import Checks
from pellucid.data.categories import Indicator
from pellucid.data.columns import Array
from pellucid.expressions.functions import FUNCTIONS
from pellucid.expressions.tree import Expression, Number, Symbol, add, call, substitute, symbols
from pellucid.formulas.legend import legend

if TYPE_CHECKING:
    from pellucid.formulas.formula import Formula
    from pellucid.network.model import Model

SAMPLE_ROWS = 1000
WEIGHTED = "z"  # in a layer's rule: the unit's row of weights times the layer's source


@dataclass(frozen=True)
class Input:
    symbol: str
    name: str  # the user's, which may be an Indicator
    bounds: tuple[float, float] | None

    @property
    def validity(self) -> str:
        if isinstance(self.name, Indicator):
            others = " or ".join(f'"{label}"' for label in self.name.labels if label != self.name.label)
            return f'1 where "{self.name.column}" is "{self.name.label}", 0 where it is {others}'
        return "range not known" if self.bounds is None else "valid from {:.15g} to {:.15g}".format(*self.bounds)


@dataclass(frozen=True)
class Constant:
    symbol: str
    name: str
    output: str  # whose formula it belongs to
    value: float


@dataclass(frozen=True)
class Vector:
    """Inputs, or units of earlier stages, side by side."""

    name: str
    entries: tuple[str, ...]

    @property
    def width(self) -> int:
        return len(self.entries)


@dataclass(frozen=True, eq=False)
class Layer:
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


Stage = Vector | Layer


@dataclass(frozen=True, eq=False)
class Program:
    inputs: tuple[Input, ...]  # as `predict` takes them
    constants: tuple[Constant, ...]
    stages: tuple[Stage, ...]  # none for formulas
    outputs: Mapping[str, Expression]  # by the user's names
    checks: Checks
    formulas: tuple["Formula", ...] = ()
    model: "Model | None" = None

    @cached_property
    def arguments(self) -> tuple[Input, ...]:
        """The inputs that matter."""
        used = {name for output in self.outputs.values() for name in symbols(output)}
        return (() if self.stages else tuple(each for each in self.inputs if each.symbol in used)) or self.inputs

    @cached_property
    def short_names(self) -> dict[str, str]:
        """For each input and output, the symbol that a formula prints in place of a long name, or else the name."""
        names = [*(each.name for each in self.inputs), *self.outputs]
        short = legend(names, [*(constant.name for constant in self.constants), *FUNCTIONS])
        return {name: name for name in names} | {name: symbol for symbol, name in short.items()}

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        return {str(each.name): each.bounds for each in self.arguments if each.bounds}

    @property
    def layers(self) -> list[Layer]:
        return [stage for stage in self.stages if isinstance(stage, Layer)]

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
        return values

    def unrolled(self) -> Iterator[tuple[str, Expression]]:
        """Each constant, then each unit with its numbers written in, in terms of the inputs and those before it."""
        yield from ((constant.symbol, Number(constant.value)) for constant in self.constants)
        for stage in self.stages:
            for index, name in enumerate(units(stage)):
                yield name, Symbol(stage.entries[index]) if isinstance(stage, Vector) else _of_unit(stage, index)


def inputs_of(names: Sequence[str], ranges: Mapping[str, tuple[float, float]]) -> tuple[Input, ...]:
    known = {name: (float(low), float(high)) for name, (low, high) in ranges.items() if np.isfinite([low, high]).all()}
    return tuple(Input(f"x{index}", name, known.get(name)) for index, name in enumerate(names))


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


def _of_unit(layer: Layer, index: int) -> Expression:
    parts: dict[str, Expression] = {
        name: Number(float(layer.tables[name][index])) if name in layer.tables else Symbol(unit(name, index))
        for name in layer.operands
    }
    if layer.weights is not None:
        row = enumerate(layer.weights[index].tolist())
        parts[WEIGHTED] = add(call("mul", Number(weight), Symbol(unit(layer.source, j))) for j, weight in row if weight)
    return substitute(layer.rule, parts)
