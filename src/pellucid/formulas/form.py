"""An expression with a table of its constants: what every method of finding a formula proposes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from math import inf

from pellucid.data.columns import Array
from pellucid.expressions.evaluation import differentiate, evaluate
from pellucid.expressions.tree import Call, Expression, Number, Symbol, substitute, symbols, walk


@dataclass(frozen=True)
class Parameter:
    """What is known of a constant besides its value. One constant may stand in several places."""

    low: float = -inf
    high: float = inf
    unit: str | None = None


FREE = Parameter()


@dataclass(frozen=True, eq=False)
class Form:
    expression: Expression  # each symbol is an input or one of `constants`
    constants: Mapping[str, float]
    parameters: Mapping[str, Parameter] = field(default_factory=dict)  # for the constants that are not FREE
    name: str | None = None  # of a standard form

    @property
    def numeric(self) -> Expression:
        """The expression with the constants' values in their places."""
        return substitute(self.expression, {name: Number(float(value)) for name, value in self.constants.items()})

    @property
    def size(self) -> int:
        return sum(1 for _ in walk(self.expression))

    def parameter(self, name: str) -> Parameter:
        return self.parameters.get(name, FREE)

    def kinds(self) -> dict[str, str]:
        """For each constant: "breakpoint" if it stands in a comparison, else "exponent" or "scale"."""
        kinds = dict.fromkeys(self.constants, "scale")
        for node in walk(self.expression):
            match node:
                case Call("pow", (_, Symbol(name))) if kinds.get(name) == "scale":
                    kinds[name] = "exponent"
                case Call("less" | "less_equal"):
                    kinds |= {name: "breakpoint" for name in symbols(node) if name in kinds}
        return kinds

    def values(self, x: Array, inputs: Sequence[str]) -> Array:
        return evaluate(self.expression, self.known(x, inputs), len(x))

    def linearise(self, x: Array, inputs: Sequence[str], names: Sequence[str] | None = None) -> tuple[Array, Array]:
        """The values, and G: their slopes in the named constants, or in all of them, shape (rows, constants)."""
        return differentiate(
            self.expression, self.known(x, inputs), len(x), list(self.constants) if names is None else names
        )

    def with_values(self, names: Sequence[str], values: Array) -> "Form":
        return replace(self, constants={**self.constants, **dict(zip(names, map(float, values), strict=True))})

    def known(self, x: Array, inputs: Sequence[str]) -> dict[str, object]:
        """A number or a column for each symbol."""
        return {**dict(zip(inputs, x.T, strict=True)), **self.constants}


def constant_names(taken: Collection[str]) -> Iterator[str]:
    """c0, c1, ... without the names that the user's columns already have."""
    return (name for index in count() if (name := f"c{index}") not in taken)
