"""Changes of unit, written into a formula as a person would write them."""

import math
from fractions import Fraction

from pellucid.data.units import Unit
from pellucid.expressions.tree import (
    ONE,
    PI,
    Call,
    Expression,
    Number,
    Symbol,
    add,
    call,
    multiply,
    negate,
    plain_number,
    shifted,
)

ABSOLUTE = {273.15: "K", 459.67: "°R"}  # by what °C and °F lack of them


def times(expression: Expression, factor: float) -> Expression:
    """As `L/100`, `60*t` or `pi*angle/180`."""
    above, below = as_fraction(factor)
    return multiply([above, expression]) if below == ONE else call("div", multiply([above, expression]), below)


def as_fraction(factor: float) -> tuple[Expression, Expression]:
    """Above and below the line: exact if it, or its reciprocal, is a whole number or pi times one."""
    for extra, rest in ((ONE, factor), (PI, factor / math.pi)):
        above, below = (plain_number(float(f"{each:.12g}")) for each in (rest, 1 / rest))
        if isinstance(above.value, Fraction):
            return multiply([above, extra]), ONE
        if isinstance(below.value, Fraction):
            return extra, below
    return Number(float(f"{factor:.15g}")), ONE


def in_natural_unit(name: str, unit: Unit | None) -> tuple[Expression, Unit] | None:
    """A temperature from absolute zero, an angle in radians or a percentage as a fraction. None for any other."""
    if unit is not None and unit.zero:
        return shifted(Symbol(name), -unit.zero), unit
    if unit is not None and unit.measure and not unit.dimension:
        return times(Symbol(name), unit.scale), Unit({})
    return None


def without_cancelling_zeros(node: Expression) -> Expression:
    """`T1 + 273.15 - (T2 + 273.15)` as `T1 - T2`."""
    if not isinstance(node, Call):
        return node
    parts = [without_cancelling_zeros(part) for part in node.arguments]
    if node.function == "add":
        terms = [term for part in parts for term in _terms(part)]
        zeros = [term for term in terms if isinstance(term, Number) and abs(term.value) in ABSOLUTE]
        if zeros and not math.fsum(each.value for each in zeros):
            return add(term for term in terms if term not in zeros)
    return Call(node.function, tuple(parts))


def _terms(node: Expression) -> list[Expression]:
    match node:
        case Call("add", terms):
            return list(terms)
        case Call("neg", (Call("add", terms),)):
            return list(map(negate, terms))
    return [node]
