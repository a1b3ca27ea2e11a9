"""An expression with a table of its constants: what every method of finding a formula proposes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from math import inf
from typing import Any

import numpy as np
from scipy import sparse

from pellucid.data.columns import Array, Positions
from pellucid.expressions.evaluation import differentiate, evaluate
from pellucid.expressions.tree import Call, Expression, Number, Symbol, call, substitute, symbols, walk

MANY = 80  # constants by label, from which slopes are held as a sparse matrix


@dataclass(frozen=True)
class Labels:
    column: str
    names: tuple[str, ...]
    index: Expression  # of the inputs: a row's position among `names`, and NaN for a label that is not among them

    def codes(self, x: Array, inputs: Sequence[str]) -> Positions:
        """With -1 for a new label."""
        return np.fmax(evaluate(self.index, dict(zip(inputs, x.T, strict=True)), len(x)), -1).astype(np.intp)


@dataclass(frozen=True)
class Parameter:
    """What is known of a constant besides its value. One constant may stand in several places."""

    low: float = -inf
    high: float = inf
    unit: str | None = None
    labels: Labels | None = None  # where it has a value for each
    prior: tuple[float, tuple[float, ...]] | None = None  # a value that labels are drawn to, and the weight for each


FREE = Parameter()


@dataclass(frozen=True, eq=False)
class Form:
    expression: Expression  # each symbol is an input or a constant
    constants: Mapping[str, float]  # by symbol, or as "V[steel]" for each label
    parameters: Mapping[str, Parameter] = field(default_factory=dict)  # by symbol, for those that are not FREE
    name: str | None = None  # of a standard form

    @property
    def labelled(self) -> dict[str, Labels]:
        return {name: parameter.labels for name, parameter in self.parameters.items() if parameter.labels}

    @cached_property
    def owners(self) -> dict[str, str]:
        """The symbol of each of `constants`."""
        labelled = {key: name for name in self.labelled for key in self.keys(name)}
        return {key: labelled.get(key, key) for key in self.constants}

    @property
    def symbols(self) -> tuple[str, ...]:
        """Those of the constants."""
        return tuple(dict.fromkeys(self.owners.values()))

    @property
    def is_sparse(self) -> bool:
        return len(self.constants) > MANY and bool(self.labelled)

    @property
    def expanded(self) -> Expression:
        """With a symbol for each of `constants`: one that differs by label is looked up in a table."""
        tables = {n: call("lookup", by.index, *map(Symbol, self.keys(n))) for n, by in self.labelled.items()}
        return substitute(self.expression, tables)

    @property
    def numeric(self) -> Expression:
        """The expression with the constants' values in their places."""
        return substitute(self.expanded, {name: Number(float(value)) for name, value in self.constants.items()})

    @property
    def size(self) -> int:
        return sum(1 for _ in walk(self.expression))

    def parameter(self, name: str) -> Parameter:
        """Of a symbol, or of one of `constants`."""
        return self.parameters.get(name) or self.parameters.get(self.owners.get(name, name), FREE)

    def keys(self, symbol: str) -> list[str]:
        """Its entries among `constants`."""
        labels = self.parameters.get(symbol, FREE).labels
        return [symbol] if labels is None else [f"{symbol}[{label}]" for label in labels.names]

    def typical(self, symbol: str) -> float:
        return float(np.median([self.constants[key] for key in self.keys(symbol)]))

    def bounds(self, names: Sequence[str]) -> tuple[Array, Array]:
        low, high = np.array([(self.parameter(n).low, self.parameter(n).high) for n in names]).reshape(-1, 2).T
        return low, high

    def kinds(self) -> dict[str, str]:
        """For each symbol: "breakpoint" if it stands in a comparison, else "exponent" or "scale"."""
        kinds = dict.fromkeys(self.symbols, "scale")
        for node in walk(self.expression):
            match node:
                case Call("pow", (_, Symbol(name))) if kinds.get(name) == "scale":
                    kinds[name] = "exponent"
                case Call("less" | "less_equal"):
                    kinds |= {name: "breakpoint" for name in symbols(node) if name in kinds}
        return kinds

    def values(self, x: Array, inputs: Sequence[str]) -> Array:
        return evaluate(self.expression, self.known(x, inputs), len(x))

    def linearise(self, x: Array, inputs: Sequence[str], names: Sequence[str] | None = None) -> tuple[Array, Any]:
        """The values, and G: their slopes in the named constants, or in all of them, shape (rows, constants).

        A slope that overflowed on its way to zero, or stands at the end of a root's domain, moves nothing.
        """
        names = list(self.constants) if names is None else names
        moving = list(dict.fromkeys(self.owners.get(name, name) for name in names)) if self.labelled else names
        codes = self._codes(x, inputs)
        values, slopes = differentiate(self.expression, self._known(x, inputs, codes), len(x), moving)
        slopes[~np.isfinite(slopes)] = 0
        if not (self.labelled and names):
            return values, slopes
        places = {name: place for place, name in enumerate(names)}
        columns = np.empty(slopes.shape, np.intp)
        for index, symbol in enumerate(moving):
            columns[:, index] = np.array([*(places.get(key, -1) for key in self.keys(symbol)), -1])[
                codes.get(symbol, 0)
            ]
        rows, used = np.indices(slopes.shape)[0], columns >= 0
        if self.is_sparse:
            return values, sparse.csr_array((slopes[used], (rows[used], columns[used])), (len(x), len(names)))
        spread = np.zeros((len(x), len(names)))
        spread[rows[used], columns[used]] = slopes[used]
        return values, spread

    def with_values(self, names: Sequence[str], values: Array) -> "Form":
        constants = {**self.constants, **dict(zip(names, np.asarray(values, float).tolist(), strict=True))}
        form = Form(self.expression, constants, self.parameters, self.name)
        if "owners" in vars(self) and len(constants) == len(self.constants):
            vars(form)["owners"] = self.owners
        return form

    def known(self, x: Array, inputs: Sequence[str]) -> dict[str, Any]:
        """A number or a column for each symbol. A new label takes the typical constants."""
        return self._known(x, inputs, self._codes(x, inputs))

    def _codes(self, x: Array, inputs: Sequence[str]) -> dict[str, Positions]:
        """For each symbol that differs by label."""
        columns = {id(labels): labels for labels in self.labelled.values()}  # hashing would read every label
        found = {key: labels.codes(x, inputs) for key, labels in columns.items()}
        return {name: found[id(labels)] for name, labels in self.labelled.items()}

    def _known(self, x: Array, inputs: Sequence[str], codes: Mapping[str, Positions]) -> dict[str, Any]:
        known: dict[str, Any] = {**dict(zip(inputs, x.T, strict=True)), **self.constants}
        for name, own in codes.items():
            table = [self.constants[key] for key in self.keys(name)]
            known[name] = np.array([*table, self.typical(name) if own.min(initial=0) < 0 else 0])[own]
        return known


def constant_names(taken: Collection[str]) -> Iterator[str]:
    """c0, c1, ... without the names that the user's columns already have."""
    return (name for index in count() if (name := f"c{index}") not in taken)
