"""A formula's constants with the fewest digits that keep its reported error true."""

from collections.abc import Sequence

import numpy as np

from pellucid.data.columns import Array
from pellucid.expressions.tree import ONE, ZERO, Call, Expression, Number, add, call, multiply, plain_number, substitute
from pellucid.formulas.breakpoints import in_conditions
from pellucid.formulas.form import Form
from pellucid.formulas.uncertainty import column_lengths
from pellucid.numerics.scores import rms

SLACK = 0.05  # rounding may move the formula by this share of its error, which adds about 0.1% to that error
FLOAT_NOISE = 1e-14


def rounded(form: Form, x: Array, inputs: Sequence[str], error: float, factors: Array | float = 1.0) -> Expression:
    """The expression to print. A constant that differs by label stays a symbol."""
    form = with_fewest_digits(form, x, inputs, error, factors)
    return tidied(substitute(form.expression, {name: plain_number(value) for name, value in form.constants.items()}))


def with_fewest_digits(form: Form, x: Array, inputs: Sequence[str], error: float, factors: Array | float) -> Form:
    """The change, times `factors`, is at most `SLACK * error`."""
    values, slopes = form.linearise(x, inputs)
    allowed = max(SLACK * error, FLOAT_NOISE * rms(values * factors))
    reaches = column_lengths(slopes * np.reshape(factors, (-1, 1))) / np.sqrt(len(x))
    for name in (name for name in in_conditions(form) if name in form.constants):  # slopes do not see a jump move
        moved = (form.with_values([name], np.array([float(f"{form.constants[name]:.{n}g}")])) for n in range(1, 18))
        near = (each for each in moved if np.isclose(each.constants[name], form.constants[name], 0.02, 0))
        form = next((each for each in near if rms((each.values(x, inputs) - values) * factors) <= allowed / 2), form)
        reaches[list(form.constants).index(name)] = 1e300
    for tightening in range(17):
        share = allowed / np.sqrt(max(len(reaches), 1)) / 10**tightening
        short = np.array(
            [_shortest(v, reach, share) for v, reach in zip(form.constants.values(), reaches, strict=True)]
        )
        trial = form.with_values(list(form.constants), short)
        if rms((trial.values(x, inputs) - values) * factors) <= allowed:
            return trial
    return form


def _shortest(value: float, reach: float, allowed: float) -> float:
    """The value with the fewest digits whose change, times `reach`, is allowed. One digit must be all but exact."""
    for digits in range(1, 17):
        short = float(f"{value:.{digits}g}")
        if abs(short - value) * reach <= allowed and abs(short - value) <= 0.02 * abs(value):
            return short
    return value


def tidied(node: Expression) -> Expression:
    """Without factors of one, terms of zero and double signs."""
    if not isinstance(node, Call):
        return node
    parts = tuple(map(tidied, node.arguments))
    if node.function == "add":
        return Call("add", kept) if len(kept := tuple(p for p in parts if p != ZERO)) > 1 else add(kept)
    if node.function == "neg" and isinstance(parts[0], Number) and parts[0].value < 0:
        return Number(-parts[0].value)
    if node.function != "mul":
        return Call(node.function, parts)
    return call("neg", multiply(parts[1:])) if parts[0] == Number(-ONE.value) else multiply(parts)
