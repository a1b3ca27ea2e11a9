"""An expression as a formula of the search. Fractions are exact, and floats count as fitted."""

import math
from collections.abc import Mapping
from fractions import Fraction

from pellucid.expressions.functions import SEARCHED
from pellucid.expressions.tree import Expression, Number, Symbol
from pellucid.formulas.search.trees import Factor, Fitted, Input, Sum, Term, applied, bracket, product, scaled, total


def from_expression(node: Expression, inputs: Mapping[str, Input]) -> Sum:
    """Raises ValueError for `min`, `max` and `where`."""
    if isinstance(node, Number):
        return total([Term(float(node.value) if isinstance(node.value, Fraction) else Fitted(node.value))])
    if isinstance(node, Symbol):
        return inputs[node.name].alone
    match node.function, [from_expression(argument, inputs) for argument in node.arguments]:
        case "pi", _:
            return (Term(math.pi),)
        case "add", parts:
            return total(term for part in parts for term in part)
        case "neg", [inner]:
            return scaled(inner, -1.0)
        case "mul", parts:
            return _product(*map(bracket, parts))
        case "div", [above, below]:
            return _product(bracket(above), bracket(below, -1.0))
        case "sqrt", [inner]:
            return _product(bracket(inner, 0.5))
        case "log10", [inner]:
            return scaled(applied("log", inner), 1 / math.log(10))
        case "pow", [base, (exponent,)] if not exponent.factors:
            return _product(bracket(base, exponent.scale))
        case "pow", [base, exponent]:
            return applied("exp", _product(bracket(exponent), bracket(applied("log", base))))
        case function, [inner] if function in SEARCHED:
            return applied(function, inner)
    raise ValueError(f"The search has no {node.function}.")


def _product(*factors: Factor) -> Sum:
    return total([product(1.0, factors)])
