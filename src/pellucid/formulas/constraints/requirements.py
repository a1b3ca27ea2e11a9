"""The stated shape of one output: a quick test that steers the proposers, and a proof for the formula chosen."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pellucid.data.categories import Indicator, LabelNumber
from pellucid.data.columns import Array
from pellucid.expressions.tree import Call, Expression, add, multiply, negate, plain_number, substitute, symbols
from pellucid.formulas.constraints.proofs import is_proven
from pellucid.formulas.constraints.statements import Box, KnownValue, Statement, Trend, Within, read_shape
from pellucid.formulas.form import Form
from pellucid.formulas.task import Task
from pellucid.numerics.scores import spread

POINTS = 1200
ROUNDING, LIMIT = 1e-10, 1e-4  # of the targets' spread: for a value, and for a limit
FAR = (1e9, 1e15)  # ranges away, where a limit is checked


@dataclass(frozen=True, eq=False)
class Requirements:
    statements: list[Statement]
    box: Box
    task: Task
    on_rows: bool = False  # whether the quick test starts only from the rows

    @classmethod
    def of(cls, shape: Any, task: Task) -> "Requirements | None":
        others = [name for name in shape or () if name not in task.inputs]  # other outputs; `Request.check` knows them
        statements, box = read_shape(shape or {}, task.ranges, task.target, others)
        return cls(statements, box, task) if statements else None

    def broken_by(self, form: Form) -> list[Statement]:
        """Those that some of many points in the box show to be false."""
        values = form.values(self._points, self.task.inputs)
        return [each for each in self.statements if not self._holds(each, form, values)]

    def seem_met(self, form: Form) -> bool:
        values = form.values(self._points, self.task.inputs)
        return bool(np.isfinite(values).all()) and all(self._holds(each, form, values) for each in self.statements)

    def are_met(self, form: Form) -> bool:
        return self.seem_met(form) and is_proven(form.numeric, self.statements, self.box)

    def level(self, usual: float) -> Form:
        """A formula without inputs that meets them all, where the usual level would not."""
        known = [each.value for each in self.statements if isinstance(each, KnownValue)]
        for each in self.statements:
            usual = min(max(usual, each.low), each.high) if isinstance(each, Within) else usual
        return Form(plain_number(known[0] if known else usual), {})

    def anchored(self, form: Form) -> Iterator[Form]:
        """The form made to pass through a known value, with each term measured from what it is there."""
        for known in (each for each in self.statements if isinstance(each, KnownValue)):
            top = form.expression
            terms = top.arguments if isinstance(top, Call) and top.function == "add" else (top,)
            moving = [term for term in terms if known.input in symbols(term)]
            for parts in (moving, [_from_there(term, known) for term in moving] if math.isfinite(known.place) else []):
                expression = add([plain_number(known.value), *parts])
                kept = {key: form.constants[key] for key, name in form.owners.items() if name in symbols(expression)}
                facts = {name: each for name, each in form.parameters.items() if name in symbols(expression)}
                yield from [Form(expression, kept, facts)] if parts else []

    def _holds(self, statement: Statement, form: Form, values: Array) -> bool:
        slack = ROUNDING * self._size
        if isinstance(statement, Within):
            return bool(statement.low <= values.min() and values.max() <= statement.high)
        column, (low, high) = self.task.inputs.index(statement.input), self.box[statement.input]

        def at(place: Array | float) -> Array:
            points = self._points.copy(order="F")
            points[:, column] = place
            return form.values(points, self.task.inputs)

        if isinstance(statement, Trend):
            own = self._points[:, column]
            step = np.where(own < high, high - own, low - own) * self._steps
            changes = (at(own + step) - values) * np.sign(step)
            changes = changes if statement.order == 1 else at(own + step) + values - 2 * at(own + step / 2)
            return bool((statement.sign * changes).min() >= -slack)
        if math.isfinite(statement.place):
            return bool(np.abs(at(statement.place) - statement.value).max() <= slack)
        far = (at(low + math.copysign(each * (high - low), statement.place)) for each in FAR)
        return bool(
            min(np.nan_to_num(np.abs(each - statement.value).max(), nan=np.inf) for each in far) <= LIMIT * self._size
        )

    @cached_property
    def _size(self) -> float:
        return spread(self.task.targets) or 1.0

    @cached_property
    def _steps(self) -> Array:
        return 10 ** np.random.default_rng(1).uniform(-3, 0, POINTS)

    @cached_property
    def _points(self) -> Array:
        """Inside the box, on its faces and at its corners, and at the rows' own values where those crowd at one end."""
        rng, x = np.random.default_rng(0), self.task.x
        low, high = np.array([self.box[name] for name in self.task.inputs]).T
        points = low + (high - low) * rng.uniform(-0.4, 1.4, (POINTS, len(low))).clip(0, 1)
        labels = np.array([isinstance(name, Indicator | LabelNumber) for name in self.task.inputs])
        own = self.on_rows | labels | (rng.random(points.shape) < 0.25)
        return np.asfortranarray(np.where(own, x[rng.integers(len(x), size=POINTS)], points.clip(low, high)))


def _from_there(term: Expression, known: KnownValue) -> Expression:
    factors = term.arguments if isinstance(term, Call) and term.function == "mul" else (term,)
    own = multiply(factor for factor in factors if known.input in symbols(factor))
    there = substitute(own, {known.input: plain_number(known.place)})
    return multiply([*(factor for factor in factors if known.input not in symbols(factor)), add([own, negate(there)])])
