"""Proving a statement over a whole box, by interval arithmetic."""

import math
from collections.abc import Iterator

import numpy as np

from pellucid.expressions.calculus import derivative
from pellucid.expressions.intervals import enclose, find_singularity, is_never_negative
from pellucid.expressions.tree import (
    ONE,
    ZERO,
    Call,
    Expression,
    Number,
    add,
    call,
    multiply,
    negate,
    rewrite,
    symbols,
    walk,
)
from pellucid.formulas.constraints.statements import Box, Statement, Trend, Within

BUDGET = 30_000  # boxes


def is_proven(expression: Expression, statements: list[Statement], box: Box) -> bool:
    """Of the trends and bounds. A known value holds by the way that a formula is written, and needs no proof."""
    if find_singularity(expression, box, BUDGET) is not None:
        return False
    claims = (claim for statement in statements for claim in _claims(expression, statement))
    return all(_holds(claim, box, margin) for claim, margin in claims)


def _claims(expression: Expression, statement: Statement) -> Iterator[tuple[Expression, Expression | None]]:
    """What must never be negative: everywhere, or only where a margin is zero."""
    if isinstance(statement, Within):
        yield from [(add([expression, Number(-statement.low)]), None)] if math.isfinite(statement.low) else []
        yield from [(add([Number(statement.high), negate(expression)]), None)] if math.isfinite(statement.high) else []
    elif isinstance(statement, Trend):
        if statement.order == 2:  # what bends one way cannot jump at all
            for jump, margin in _jumps(expression, statement.input):
                yield from ((jump, margin), (negate(jump), margin))
            expression = derivative(expression, statement.input)
        for claim, where in [(derivative(expression, statement.input), None), *_jumps(expression, statement.input)]:
            yield claim if statement.sign > 0 else call("neg", claim), where


def _jumps(expression: Expression, name: str) -> Iterator[tuple[Expression, Expression]]:
    """For each comparison: something with the sign of the jump as the input rises past it, and its margin."""
    nodes = (node for node in walk(expression) if isinstance(node, Call) and node.function in ("less", "less_equal"))
    for node in dict.fromkeys(node for node in nodes if name in symbols(node)):
        margin = add([node.arguments[0], negate(node.arguments[1])])
        before, after = (_assuming(expression, node, holds) for holds in (True, False))
        yield multiply([_difference(after, before), derivative(margin, name)]), margin


def _assuming(expression: Expression, comparison: Expression, holds: bool) -> Expression:
    def decided(node: Expression) -> Expression | None:
        if isinstance(node, Call) and node.function == "where" and node.arguments[0] == comparison:
            return rewrite(node.arguments[2 - holds], decided)
        return call("less", *((ZERO, ONE) if holds else (ONE, ZERO))) if node == comparison else None

    return rewrite(expression, decided)


def _difference(a: Expression, b: Expression) -> Expression:
    """With what they share cancelled or factored out, since intervals cannot see that x - x is 0."""
    if isinstance(a, Call) and isinstance(b, Call) and (a.function, len(a.arguments)) == (b.function, len(b.arguments)):
        pairs = list(zip(a.arguments, b.arguments, strict=True))
        differing = [_difference(*pair) for pair in pairs if pair[0] != pair[1]]
        if a.function == "add":
            return add(differing)
        if a.function == "mul" and len(differing) == 1:
            return multiply([*(first for first, second in pairs if first == second), *differing])
    return add([a, call("neg", b)])


def _holds(claim: Expression, box: Box, margin: Expression | None) -> bool:
    """Factors whose sign is plain are set aside, so that the box is divided only along the inputs of the rest."""
    sign, doubtful, pending = 1, [], [claim]
    while pending:
        low, high = enclose(factor := pending.pop(), box)
        if np.all(low >= 0) or np.all(high <= 0):
            sign *= 1 if np.all(low >= 0) else -1
            if np.all(low == 0) and np.all(high == 0):
                return True
        elif isinstance(factor, Call) and factor.function in ("mul", "neg"):
            sign *= -1 if factor.function == "neg" else 1
            pending += factor.arguments
        else:
            doubtful.append(factor)
    rest = multiply(doubtful)
    return is_never_negative(rest if sign > 0 else call("neg", rest), box, BUDGET, margin)
