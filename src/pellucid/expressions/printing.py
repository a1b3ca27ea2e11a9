"""Writing an expression out. `Notation` places signs and brackets once; a subclass gives each format's spelling."""

import keyword
from fractions import Fraction
from typing import ClassVar

import numpy as np

from pellucid.expressions.functions import CONDITIONS, FUNCTIONS
from pellucid.expressions.tree import Call, Expression, Number, Symbol

SUM, PRODUCT, POWER, ATOM = range(4)  # how tightly a printed piece binds; a leading minus binds as a sum


class Notation:
    """Plain text, which Python and SymPy read as it is meant. A name that is no identifier goes in quotes."""

    plus, minus, negative, times = " + ", " - ", "-", "*"
    relations: ClassVar = {"less": " < ", "less_equal": " <= ", "and": " & ", "or": " | "}
    stacked = False  # whether fractions and exponents are set apart, and so need no brackets

    def write(self, expression: Expression) -> str:
        return "".join(self.terms(expression))

    def terms(self, expression: Expression) -> list[str]:
        """The top-level terms with their signs, between which a line may break."""
        if isinstance(expression, Call) and expression.function in CONDITIONS:
            sides = map(self.write, expression.arguments)
            joins_conditions = expression.function in ("and", "or")
            return [self.relations[expression.function].join(map(self.brackets, sides) if joins_conditions else sides)]
        is_sum = isinstance(expression, Call) and expression.function == "add"
        parts = expression.arguments if isinstance(expression, Call) and is_sum else (expression,)
        written: list[str] = []
        for negated, term in map(_unsigned, parts):
            sign = (self.minus if negated else self.plus) if written else (self.negative if negated else "")
            written.append(sign + self._within(term, PRODUCT))
        return written

    def number(self, value: Fraction | float) -> tuple[str, int]:
        """A whole or floating number that is not negative, and how tightly it binds."""
        written = str(value) if isinstance(value, Fraction) else repr(float(value))
        is_round = value >= 1e7 and written.endswith("000.0")  # nobody wants to count the zeros
        return (np.format_float_scientific(float(value), trim="-") if is_round else written), ATOM

    def symbol(self, name: str) -> str:
        plain = name.isidentifier() and not keyword.iskeyword(name) and name not in FUNCTIONS
        plain = plain and name != "π" and "·" not in name  # identifiers to Python, but a number and a product here
        return name if plain else '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'

    def function(self, name: str, arguments: list[str]) -> str:
        return f"{name}({', '.join(arguments)})" if arguments else name

    def cases(self, branches: list[tuple[str, str]], otherwise: str) -> str:
        """`branches` holds each value with its condition."""
        pairs = (f"({value}, {condition})" for value, condition in [*branches, (otherwise, "True")])
        return f"Piecewise({', '.join(pairs)})"

    def brackets(self, inner: str) -> str:
        return f"({inner})"

    def quotient(self, above: str, below: str) -> str:
        return f"{above}/{below}"

    def power(self, base: str, exponent: str) -> str:
        return f"{base}**{exponent}"

    def _within(self, expression: Expression, context: int) -> str:
        text, binding = self._piece(expression)
        return text if binding >= context else self.brackets(text)

    def _apart(self, expression: Expression, context: int) -> str:
        return self._within(expression, SUM if self.stacked else context)

    def _piece(self, expression: Expression) -> tuple[str, int]:
        if _unsigned(expression)[0]:
            return self.write(expression), SUM
        match expression:
            case Number(Fraction() as value) if value.denominator != 1:
                return self._piece(Call("div", tuple(Number(Fraction(part)) for part in value.as_integer_ratio())))
            case Number(value):
                return self.number(value + 0)  # which turns -0.0 into 0.0
            case Symbol(name):
                return self.symbol(name), ATOM
            case Call("add"):
                return self.write(expression), SUM
            case Call("mul", (first, *others)):
                later = (self._within(factor, PRODUCT if self.stacked else POWER) for factor in others)
                return self.times.join([self._within(first, PRODUCT), *later]), PRODUCT
            case Call("div", (above, below)):
                return self.quotient(self._apart(above, PRODUCT), self._apart(below, POWER)), PRODUCT
            case Call("pow", (base, exponent)):
                return self.power(self._within(base, ATOM), self._apart(exponent, ATOM)), POWER
            case Call("where"):
                branches = []
                while isinstance(expression, Call) and expression.function == "where":
                    condition, then, expression = expression.arguments
                    branches.append((self.write(then), self.write(condition)))
                return self.cases(branches, self.write(expression)), ATOM
        assert isinstance(expression, Call)
        return self.function(expression.function, [self.write(part) for part in expression.arguments]), ATOM


def _unsigned(expression: Expression) -> tuple[bool, Expression]:
    """Whether the expression starts with a minus sign, and the expression without it."""
    match expression:
        case Number(value) if value < 0:
            return True, Number(-value)
        case Call("neg", (inner,)):
            return True, inner
        case Call("mul" | "div" as function, (first, *others)):
            negated, rest = _unsigned(first)
            if negated:
                return True, Call(function, (rest, *others))
    return False, expression


def text(expression: Expression) -> str:
    return Notation().write(expression)
