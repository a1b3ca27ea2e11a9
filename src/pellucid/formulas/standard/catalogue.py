"""The catalogue of standard forms, read from `catalogue.toml`."""

import tomllib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from math import inf
from typing import Any

import numpy as np

from pellucid.data.categories import unused
from pellucid.expressions.parser import parse
from pellucid.expressions.tree import Expression, Symbol, substitute, symbols
from pellucid.formulas.form import FREE, Form, Parameter

INPUT = "x"


@dataclass(frozen=True, eq=False)
class StandardForm:
    name: str
    also: tuple[str, ...]  # its names in other fields
    expression: Expression  # of INPUT
    rarity: float  # nats
    elapsed: bool  # whether the input's origin is arbitrary
    temperature: str | None  # "any" or "absolute", if the input is one
    meanings: Mapping[str, str]  # by constant, in order of appearance
    bounds: Mapping[str, tuple[float | Expression, ...]]  # within which each has that meaning
    starts: Mapping[str, Expression]  # for those that do not enter linearly

    @cached_property
    def started(self) -> np.ndarray:
        """Whether each constant has a start."""
        return np.array([name in self.starts for name in self.meanings])

    def form(self, column: Expression, values: Iterable[float], taken: Collection[str]) -> Form:
        """As a function of `column`, with constants whose names avoid those `taken`."""
        names = {name: unused(name, taken) for name in self.meanings}
        return Form(
            substitute(self.expression, {INPUT: column} | {old: Symbol(new) for old, new in names.items()}),
            dict(zip(names.values(), map(float, values), strict=True)),
            {names[old]: self.parameter(old) for old in self.starts if self.parameter(old) != FREE},
            self.name,
        )

    def parameter(self, name: str) -> Parameter:
        """With those of its bounds that hold for any rows."""
        low, high = self.bounds[name]
        return Parameter(low if isinstance(low, float) else -inf, high if isinstance(high, float) else inf)


@cache
def catalogue() -> dict[str, StandardForm]:
    records = tomllib.loads(files(__package__).joinpath("catalogue.toml").read_text(encoding="utf-8"))
    return {name: _entry(name, record) for name, record in records.items()}


def _bound(value: float | str) -> float | Expression:
    return parse(value) if isinstance(value, str) else float(value)


def _entry(name: str, record: Mapping[str, Any]) -> StandardForm:
    expression = parse(record["formula"])
    constants = {symbol: record[symbol] for symbol in symbols(expression) if symbol != INPUT}
    return StandardForm(
        name,
        tuple(record.get("also", ())),
        expression,
        float(record["rarity"]),
        record.get("elapsed", False),
        record.get("temperature"),
        {symbol: facts["is"] for symbol, facts in constants.items()},
        {symbol: tuple(map(_bound, facts.get("bounds", (0, inf)))) for symbol, facts in constants.items()},
        {symbol: parse(facts["start"]) for symbol, facts in constants.items() if "start" in facts},
    )
