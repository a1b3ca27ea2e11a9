"""Expressions as immutable trees. Equal trees compare and hash as equal."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any


@dataclass(frozen=True)
class Number:
    value: Fraction | float  # a Fraction is exact, as in `x**2`; a float is a measured or fitted value


@dataclass(frozen=True)
class Symbol:
    name: str  # an input or a constant. Any text, which is never run


@dataclass(frozen=True)
class Call:
    function: str  # a key of FUNCTIONS
    arguments: tuple["Expression", ...]

    @cached_property
    def _hash(self) -> int:
        """Kept, or a dictionary of a tree's parts would walk each of them at every look."""
        return hash((self.function, self.arguments))

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return Call, (self.function, self.arguments)  # without the hash, which differs in another process


Expression = Number | Symbol | Call
ZERO, ONE, PI = Number(Fraction(0)), Number(Fraction(1)), Call("pi", ())


def call(function: str, *arguments: Expression) -> Call:
    return Call(function, arguments)


def add(terms: Iterable[Expression]) -> Expression:
    """A flat sum, without zeros."""
    return _flat("add", terms, ZERO)


def multiply(factors: Iterable[Expression]) -> Expression:
    """A flat product, without ones."""
    factors = tuple(factors)
    return ZERO if ZERO in factors else _flat("mul", factors, ONE)


def power(base: Expression, exponent: int | Fraction) -> Expression:
    return ONE if exponent == 0 else base if exponent == 1 else call("pow", base, Number(Fraction(exponent)))


def plain_number(value: float) -> Number:
    """Exact if it is whole and of ordinary size, so that it prints without a point."""
    return Number(Fraction(int(value)) if abs(value) < 1e7 and value == int(value) else float(value))


def shifted(expression: Expression, origin: float) -> Expression:
    return add([expression, plain_number(-origin)])


def negate(expression: Expression) -> Expression:
    """The negative, with the sign on the leading factor, where it is printed."""
    match expression:
        case Number(value):
            return Number(-value)
        case Call("neg", (inner,)):
            return inner
        case Call("mul" | "div" as function, (first, *others)):
            return Call(function, (negate(first), *others))
    return call("neg", expression)


def walk(expression: Expression) -> Iterator[Expression]:
    """Every node, parents first, left to right."""
    pending = [expression]
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, Call):
            pending.extend(reversed(node.arguments))


def symbols(expression: Expression) -> tuple[str, ...]:
    """The names in order of first appearance."""
    return tuple(dict.fromkeys(node.name for node in walk(expression) if isinstance(node, Symbol)))


def substitute(expression: Expression, replacements: Mapping[str, Expression]) -> Expression:
    if isinstance(expression, Call):
        return Call(expression.function, tuple(substitute(part, replacements) for part in expression.arguments))
    return replacements.get(expression.name, expression) if isinstance(expression, Symbol) else expression


def rewrite(expression: Expression, replacement: Callable[[Expression], Expression | None]) -> Expression:
    """Replace the outermost parts for which `replacement` gives an expression."""
    if (replaced := replacement(expression)) is not None:
        return replaced
    if isinstance(expression, Call):
        return Call(expression.function, tuple(rewrite(part, replacement) for part in expression.arguments))
    return expression


def _flat(function: str, parts: Iterable[Expression], neutral: Number) -> Expression:
    flat: list[Expression] = []
    for part in parts:
        if isinstance(part, Call) and part.function == function:
            flat.extend(part.arguments)
        elif part != neutral:
            flat.append(part)
    return Call(function, tuple(flat)) if len(flat) > 1 else flat[0] if flat else neutral
