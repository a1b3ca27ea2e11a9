"""The derivative of an expression as another expression, exact and so fit for interval arithmetic."""

from collections.abc import Callable
from fractions import Fraction
from functools import cache

from pellucid.expressions.functions import FUNCTIONS
from pellucid.expressions.parser import parse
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
    power,
    substitute,
    walk,
)

_parsed: Callable[[str], Expression] = cache(parse)


def derivative(expression: Expression, name: str) -> Expression:
    """It holds wherever none of `conditions(expression)` changes."""
    if not isinstance(expression, Call):
        return ONE if expression == Symbol(name) else ZERO
    match expression.function, expression.arguments:
        case "abs", (inner,):
            return multiply([call("where", call("less", inner, ZERO), negate(ONE), ONE), derivative(inner, name)])
        case "min" | "max", _:
            return derivative(_as_where(expression), name)
        case "where", (condition, *branches):
            slopes = [derivative(branch, name) for branch in branches]
            return slopes[0] if slopes[0] == slopes[1] else call("where", condition, *slopes)
        case "lookup", (index, *table):
            return call("lookup", index, *(derivative(entry, name) for entry in table))
        case "add" | "pi", terms:
            return add(derivative(term, name) for term in terms)
        case "mul", factors:
            left, right = multiply(factors[: len(factors) // 2]), multiply(factors[len(factors) // 2 :])
            return add([multiply([derivative(left, name), right]), multiply([left, derivative(right, name)])])
        case "div", (above, below):
            return derivative(call("mul", above, power(below, -1)), name)
        case "pow", (base, exponent):
            lowered = (
                power(base, Fraction(exponent.value) - 1)
                if isinstance(exponent, Number)
                else call("pow", base, add([exponent, negate(ONE)]))
            )
            by_exponent = multiply([expression, call("log", base), derivative(exponent, name)])
            return add([multiply([exponent, lowered, derivative(base, name)]), by_exponent])
    (inner,) = expression.arguments
    return multiply(
        [substitute(_parsed(FUNCTIONS[expression.function].derivative), {"u": inner}), derivative(inner, name)]
    )


def conditions(expression: Expression) -> list[Call]:
    """The comparisons at which the expression may jump or have a kink."""
    found: list[Call] = []
    for node in walk(expression):
        match node:
            case Call("less" | "less_equal"):
                found.append(node)
            case Call("abs", (inner,)):
                found.append(call("less", inner, ZERO))
            case Call("min" | "max"):
                found += _contests(node)
    return list(dict.fromkeys(found))


def _halves(extreme: Call) -> list[Expression]:
    half = len(extreme.arguments) // 2
    parts = extreme.arguments[:half], extreme.arguments[half:]
    return [Call(extreme.function, part) if len(part) > 1 else part[0] for part in parts]


def _as_where(extreme: Call) -> Call:
    a, b = _halves(extreme)
    return call("where", call("less", a, b), *((a, b) if extreme.function == "min" else (b, a)))


def _contests(extreme: Call) -> list[Call]:
    halves = _halves(extreme)
    nested = (half for half in halves if isinstance(half, Call) and half not in extreme.arguments)
    return [call("less", *halves), *(contest for half in nested for contest in _contests(half))]
