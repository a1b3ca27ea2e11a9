"""The one registry of the functions that an expression may call.

Parsing, evaluation, calculus, interval arithmetic, units and the search all read it. A new function of one argument
needs an entry here, and a spelling in each export whose language has no function of that name.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from math import inf, pi
from typing import Any, Literal

import numpy as np


@dataclass(frozen=True)
class Function:
    arity: int | None  # None for two arguments or more
    value: Callable[..., Any]  # on NumPy values
    slopes: Callable[..., tuple[Any, ...]]  # in each argument, from the result and the arguments
    sympy: str | Callable[..., Any]  # SymPy's name for it, or how to build it from SymPy arguments
    cost: float | None = None  # nats in a description length: minus the log of how common it is
    units: Literal["none", "same", "own"] = "own"  # arguments are pure numbers; share the result's unit; or neither

    # Of a function of one argument, u.
    derivative: str = ""  # as formula text, exact and so fit for interval arithmetic
    domain: tuple[float, float] = (-inf, inf)
    image: tuple[float, float] = (-inf, inf)
    monotone: int = 0  # 1 if it rises throughout, and -1 if it falls
    parity: int = 0  # 1 if it is even, and -1 if it is odd
    period: float | None = None
    inverse: str | None = None  # the search tries the inverse of the target
    looks: str = ""  # words; the search tries functions that share one in each other's place


def _folded(pairwise: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *arguments: reduce(pairwise, arguments)


def _product_slopes(_: Any, *factors: Any) -> tuple[Any, ...]:
    return tuple(reduce(operator.mul, factors[:index] + factors[index + 1 :]) for index in range(len(factors)))


def _power_slopes(result: Any, base: Any, exponent: Any) -> tuple[Any, ...]:
    return exponent * np.power(base, exponent - 1), np.where(result == 0, 0.0, result * np.log(base))


def _chosen_slopes(result: Any, *arguments: Any) -> tuple[Any, ...]:
    ties = sum(argument == result for argument in arguments)
    return tuple((argument == result) / ties for argument in arguments)


def _unary(
    value: Callable[[Any], Any], slope: Callable[[Any, Any], Any], derivative: str, sympy: Any, **facts: Any
) -> Function:
    """`slope` takes the result and the argument."""
    facts.setdefault("units", "none")
    return Function(1, value, lambda y, u: (slope(y, u),), sympy, derivative=derivative, **facts)


def _condition(holds: Callable[[Any, Any], Any], sympy: str) -> Function:
    """1 where it holds, 0 where it does not, and NaN where either side is."""
    return Function(2, lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, holds(a, b)), lambda *_: (0, 0), sympy)


def _where(condition: Any, then: Any, otherwise: Any) -> Any:
    return np.where(condition == 1, then, np.where(condition == 0, otherwise, np.nan))


def _sympy_where(condition: Any, then: Any, otherwise: Any) -> Any:
    import sympy

    return sympy.Piecewise((then, condition), (otherwise, True))


def _lookup(index: Any, *table: Any) -> Any:
    entries = np.array(np.broadcast_arrays(index, *table, np.nan)[1:], dtype=np.float64)
    places = np.where(np.isin(index, np.arange(len(table))), index, len(table)).astype(np.intp)
    return np.take_along_axis(entries, np.broadcast_to(places, entries.shape[1:])[None], 0)[0]


def _lookup_slopes(_: Any, index: Any, *table: Any) -> tuple[Any, ...]:
    return 0.0, *((index == place) * 1.0 for place in range(len(table)))


def _sympy_lookup(index: Any, *table: Any) -> Any:
    import sympy

    branches = ((entry, index < sympy.Rational(2 * place + 1, 2)) for place, entry in enumerate(table[:-1]))
    return sympy.Piecewise(*branches, (table[-1], True), evaluate=False)


def _sympy_log10(x: Any) -> Any:
    import sympy

    return sympy.log(x, 10)


def _erf(x: Any) -> Any:
    from scipy.special import erf

    return erf(x)


CONDITIONS = frozenset({"less", "less_equal", "and", "or"})  # found only in each other and as where's first argument

FUNCTIONS: dict[str, Function] = {
    "pi": Function(0, lambda: np.float64(np.pi), lambda _: (), "pi"),
    "add": Function(None, _folded(operator.add), lambda _, *terms: (1.0,) * len(terms), "Add", units="same"),
    "mul": Function(None, _folded(operator.mul), _product_slopes, "Mul"),
    "neg": _unary(operator.neg, lambda y, u: -1.0, "-1", operator.neg, units="same", monotone=-1, parity=-1),
    "div": Function(2, np.divide, lambda result, _, below: (1 / below, -result / below), operator.truediv),
    "pow": Function(2, operator.pow, _power_slopes, "Pow"),
    "min": Function(None, _folded(np.minimum), _chosen_slopes, "Min", 5.0, "same"),
    "max": Function(None, _folded(np.maximum), _chosen_slopes, "Max", 5.0, "same"),
    "where": Function(3, _where, lambda _, holds, *__: (0.0, holds, 1 - holds), _sympy_where, 3.0),
    "lookup": Function(None, _lookup, _lookup_slopes, _sympy_lookup),  # of a position from 0, and a table
    "less": _condition(np.less, "Lt"),
    "less_equal": _condition(np.less_equal, "Le"),
    "and": _condition(np.logical_and, "And"),
    "or": _condition(np.logical_or, "Or"),
    "sqrt": _unary(np.sqrt, lambda y, u: 0.5 / y, "1/2*u**(-1/2)", "sqrt",
                   units="own", domain=(0, inf), image=(0, inf), monotone=1),
    "exp": _unary(np.exp, lambda y, u: y, "exp(u)", "exp",
                  cost=2.2, image=(0, inf), monotone=1, looks="growth"),
    "log": _unary(np.log, lambda y, u: 1 / u, "u**-1", "log",
                  cost=3.0, domain=(0, inf), monotone=1, inverse="exp", looks="logarithm"),
    "log10": _unary(np.log10, lambda y, u: 1 / (u * np.log(10)), "u**-1/log(10)", _sympy_log10,
                    domain=(0, inf), monotone=1),
    "sin": _unary(np.sin, lambda y, u: np.cos(u), "cos(u)", "sin",
                  cost=3.0, image=(-1, 1), parity=-1, period=2 * pi, looks="flattening"),
    "cos": _unary(np.cos, lambda y, u: -np.sin(u), "-sin(u)", "cos",
                  cost=3.0, image=(-1, 1), parity=1, period=2 * pi),
    "tanh": _unary(np.tanh, lambda y, u: 1 - y * y, "1 - tanh(u)**2", "tanh",
                   cost=4.0, image=(-1, 1), monotone=1, parity=-1, inverse="atanh", looks="flattening"),
    "abs": _unary(np.abs, lambda y, u: np.sign(u), "", "Abs",
                  cost=4.5, units="same", image=(0, inf), parity=1),
    "tan": _unary(np.tan, lambda y, u: 1 + y * y, "1 + tan(u)**2", "tan",
                  cost=5.0, parity=-1, period=pi, looks="steepening"),
    "atan": _unary(np.arctan, lambda y, u: 1 / (1 + u * u), "(1 + u**2)**-1", "atan",
                   cost=5.0, monotone=1, parity=-1, inverse="tan", looks="flattening"),
    "asin": _unary(np.arcsin, lambda y, u: 1 / np.sqrt(1 - u * u), "(1 - u**2)**(-1/2)", "asin",
                   cost=5.0, domain=(-1, 1), monotone=1, parity=-1, inverse="sin", looks="steepening"),
    "acos": _unary(np.arccos, lambda y, u: -1 / np.sqrt(1 - u * u), "-(1 - u**2)**(-1/2)", "acos",
                   cost=5.5, domain=(-1, 1), image=(0, inf), monotone=-1, inverse="cos"),
    "sinh": _unary(np.sinh, lambda y, u: np.cosh(u), "cosh(u)", "sinh",
                   cost=5.5, monotone=1, parity=-1, looks="steepening growth"),
    "cosh": _unary(np.cosh, lambda y, u: np.sinh(u), "sinh(u)", "cosh",
                   cost=5.5, image=(1, inf), parity=1, looks="growth"),
    "asinh": _unary(np.arcsinh, lambda y, u: 1 / np.sqrt(u * u + 1), "(u**2 + 1)**(-1/2)", "asinh",
                    cost=6.5, monotone=1, parity=-1, looks="flattening logarithm"),
    "acosh": _unary(np.arccosh, lambda y, u: 1 / np.sqrt(u * u - 1), "(u**2 - 1)**(-1/2)", "acosh",
                    cost=6.5, domain=(1, inf), image=(0, inf), monotone=1, looks="logarithm"),
    "atanh": _unary(np.arctanh, lambda y, u: 1 / (1 - u * u), "(1 - u**2)**-1", "atanh",
                    cost=6.5, domain=(-1, 1), monotone=1, parity=-1, looks="steepening"),
    "erf": _unary(_erf, lambda y, u: 2 / np.sqrt(np.pi) * np.exp(-u * u), "2/sqrt(pi)*exp(-u**2)", "erf",
                  cost=6.5, image=(-1, 1), monotone=1, parity=-1, looks="flattening"),
}  # fmt: skip
SEARCHED = tuple(name for name, function in FUNCTIONS.items() if function.arity == 1 and function.cost)
KINKED = frozenset({"abs", "min", "max", "where"})
