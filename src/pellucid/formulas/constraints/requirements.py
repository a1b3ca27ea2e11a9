"""The stated shape of one output: a quick test that steers the proposers, and a proof for the formula chosen."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from pellucid.data.categories import Indicator, LabelNumber
from pellucid.data.columns import Array
from pellucid.expressions.evaluation import evaluate
from pellucid.expressions.tree import (
    ONE,
    ZERO,
    Call,
    Expression,
    Number,
    Symbol,
    add,
    call,
    multiply,
    negate,
    plain_number,
    substitute,
    symbols,
)
from pellucid.formulas.constraints.proofs import is_proven
from pellucid.formulas.constraints.statements import Box, KnownValue, Statement, Trend, Within, read_shape
from pellucid.formulas.form import Form, constant_names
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
        """Constants by label are first taken as inputs that range over all labels, and else label by label."""
        tables = {name: [form.constants[key] for key in form.keys(name)] for name in form.labelled}
        shared = {name: Number(float(form.constants[name])) for name in form.symbols if name not in tables}
        expression = substitute(form.expression, shared)

        def holds(spans: Box) -> bool:
            return is_proven(expression, self.statements, self.box | spans)

        def of_labels(codes: Sequence[int]) -> Box:
            own = {name: tables[name][codes[columns.index(by)]] for name, by in form.labelled.items()}
            return {name: (value, value) for name, value in own.items()}

        if not self.seem_met(form):
            return False
        columns = list(dict.fromkeys(form.labelled.values()))
        cases = product(*(range(len(by.names)) for by in columns))
        whole = holds({name: (min(values), max(values)) for name, values in tables.items()})
        return whole or (bool(tables) and all(holds(of_labels(codes)) for codes in cases))

    def plainest(self, level: float) -> Form:
        """What meets them all where that level would not: another level, or a line or decay through known values."""
        known = [each for each in self.statements if isinstance(each, KnownValue)]
        for each in self.statements:
            level = min(max(level, each.low), each.high) if isinstance(each, Within) else level
        forms = [Form(plain_number(known[0].value if known else level), {})]
        for each in known:
            rate, span = next(constant_names(self.task.inputs)), float(np.ptp(self.box[each.input]))
            decay = call("exp", multiply([Symbol(rate), Symbol(each.input)]))
            curves = Form(Symbol(each.input), {}), *(Form(decay, {rate: sign / span}) for sign in (-1, 1))
            forms += [form for curve in curves for form in self.anchored(curve)]
        return next(filter(self.seem_met, forms), forms[0])

    def anchored(self, form: Form) -> Iterator[Form]:
        """The form made to pass through one known value of an input, or through two."""
        top, known = form.expression, [each for each in self.statements if isinstance(each, KnownValue)]
        terms = top.arguments if isinstance(top, Call) and top.function == "add" else (top,)
        for first in known:
            moving = [term for term in terms if first.input in symbols(term)]
            for parts in (moving, [_from_there(term, first) for term in moving] if math.isfinite(first.place) else []):
                others = (e for e in known if e.input == first.input and e != first and math.isfinite(e.place))
                changes = [add(parts), *(_reaching(parts, other, other.value - first.value) for other in others)]
                yield from (_within(form, add([plain_number(first.value), each])) for each in changes if parts)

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


def _within(form: Form, expression: Expression) -> Form:
    """With those of the form's constants that the expression has."""
    present = symbols(expression)
    kept = {key: form.constants[key] for key, name in form.owners.items() if name in present}
    return Form(expression, kept, {name: each for name, each in form.parameters.items() if name in present})


def _from_there(term: Expression, known: KnownValue) -> Expression:
    """Measured from what it is at that place."""
    rest, own = _factors(term, known.input)
    return multiply([rest, add([own, negate(_at(own, known))])])


def _reaching(terms: Sequence[Expression], known: KnownValue, value: float) -> Expression:
    """Their sum, scaled to have this value at that place."""
    whole = _factors(terms[0], known.input)[1] if len(terms) == 1 else add(terms)
    there = _at(whole, known)
    return multiply([plain_number(value), whole if there == ONE else call("div", whole, there)])


def _factors(term: Expression, name: str) -> tuple[Expression, Expression]:
    """Those without the input, and those with it."""
    factors = term.arguments if isinstance(term, Call) and term.function == "mul" else (term,)
    return multiply(f for f in factors if name not in symbols(f)), multiply(f for f in factors if name in symbols(f))


def _at(expression: Expression, known: KnownValue) -> Expression:
    return _folded(substitute(expression, {known.input: plain_number(known.place)}))


def _folded(node: Expression) -> Expression:
    """With `k*0` as 0, and `exp(0)` as 1."""
    if not isinstance(node, Call):
        return node
    parts = tuple(map(_folded, node.arguments))
    if node.function == "div" and parts[0] == ZERO:
        return ZERO
    node = (
        add(parts)
        if node.function == "add"
        else multiply(parts)
        if node.function == "mul"
        else Call(node.function, parts)
    )
    value = np.nan if symbols(node) else float(evaluate(node, {}, 1)[0])
    return plain_number(value) if value.is_integer() else node
