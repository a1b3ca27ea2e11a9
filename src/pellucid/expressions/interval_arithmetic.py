"""Arithmetic on arrays of intervals, rounded outward. An interval that may hold an undefined value is NaN.

Sums, products, quotients and square roots move outward only when they were rounded, so `1 - x**2` stays at or above 0
on [-1, 1]. The other functions trust the maths library to LIBRARY_ERROR. Call these under `np.errstate(all="ignore")`.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import cache, reduce
from typing import Any, NamedTuple

import numpy as np

from pellucid.expressions.functions import FUNCTIONS

LIBRARY_ERROR = 2.0**-48  # relative: at least 16 units in the last place, where NumPy's routines keep within 4
TINY, HUGE = 1e-290, np.finfo(np.float64).max


class Interval(NamedTuple):
    low: Any  # a number or an array, as is `high`
    high: Any

    @property
    def finite(self) -> Any:
        """Whether every value is shown to be real and finite."""
        return np.isfinite(self.low) & np.isfinite(self.high)

    @property
    def magnitude(self) -> Any:
        return np.maximum(-self.low, self.high)


def exactly(value: Fraction | float) -> Interval:
    nearest = np.float64(value)
    low = np.nextafter(nearest, -np.inf) if float(nearest) > value else nearest
    return Interval(low, np.nextafter(nearest, np.inf) if float(nearest) < value else nearest)


def add(a: Interval, b: Interval) -> Interval:
    return Interval(_down(*_sum(a.low, b.low)), _up(*_sum(a.high, b.high)))


def negative(a: Interval) -> Interval:
    return Interval(-a.high, -a.low)


def subtract(a: Interval, b: Interval) -> Interval:
    return add(a, negative(b))


def multiply(a: Interval, b: Interval) -> Interval:
    return _hull(*_product(*_corners(a, b)))


def divide(a: Interval, b: Interval) -> Interval:
    above, below = _corners(a, b)
    quotient = above / below
    back, excess = _product(quotient, below)
    excess = np.where(above == 0, 0.0, np.where(quotient == 0, above, (above - back) - excess) * np.sign(below))
    return _only_if((b.low > 0) | (b.high < 0), _hull(quotient, excess))


def absolute(a: Interval) -> Interval:
    return Interval(np.maximum(np.maximum(a.low, -a.high), 0.0), a.magnitude)


def square_root(a: Interval) -> Interval:
    ends = np.array(np.broadcast_arrays(*a))
    root = np.sqrt(ends)
    back, excess = _product(root, root)
    return _hull(root, (ends - back) - excess)


def power(base: Interval, exponent: Interval) -> Interval:
    if np.ndim(exponent.low) == 0 and exponent.low == exponent.high and float(exponent.low).is_integer():
        return _whole_power(base, int(exponent.low))
    bases, exponents = _corners(base, exponent)
    values = np.power(bases, exponents)
    low, high = _widened(values, (bases == 0) | (bases == 1) | (exponents == 0))
    defined = (base.low > 0) | ((base.low == 0) & (exponent.low >= 0))
    return _only_if(defined, Interval(np.maximum(low.min(0), 0.0), high.max(0)))


def _whole_power(base: Interval, exponent: int) -> Interval:
    if exponent < 0:
        return _whole_power(divide(exactly(1), base), -exponent)
    if exponent == 0:
        return _only_if(base.low <= base.high, exactly(1))
    if exponent == 1:
        return base
    # The power now rises with the base, so each end is raised by itself, by repeated squaring.
    ends = np.array(np.broadcast_arrays(*(base if exponent % 2 else absolute(base))))
    low = high = size = np.abs(ends)
    for bit in bin(exponent)[3:]:
        low, high = np.maximum(_down(*_product(low, low)), 0.0), _up(*_product(high, high))
        if bit == "1":
            low, high = np.maximum(_down(*_product(low, size)), 0.0), _up(*_product(high, size))
    return Interval(np.where(ends[0] < 0, -high[0], low[0]), np.where(ends[1] < 0, -low[1], high[1]))


@cache
def _library(name: str) -> Callable[[Interval], Interval]:
    """The hull of a function's values at the two ends, which encloses it where it is monotone.

    An end of its domain at which it is infinite is a pole.
    """
    function = FUNCTIONS[name]
    with np.errstate(all="ignore"):
        exact_at = [at for at in (0.0, 1.0) if function.value(at) in (0, 1)]
        poles = [end for end in function.domain if np.isfinite(end) and np.isinf(function.value(end))]

    def enclosure(a: Interval) -> Interval:
        ends = np.array(np.broadcast_arrays(*a))
        low, high = _widened(function.value(ends), np.isin(ends, exact_at))
        hull = Interval(np.maximum(low.min(0), function.image[0]), np.minimum(high.max(0), function.image[1]))
        return _only_if(~np.isin(ends, poles).any(0), hull) if poles else hull

    return enclosure


def _wave(name: str, crest: float) -> Callable[[Interval], Interval]:
    at_the_ends = _library(name)

    def enclosure(a: Interval) -> Interval:
        low, high = at_the_ends(a)
        troughs, crests = _meets(a, crest + np.pi, 2 * np.pi), _meets(a, crest, 2 * np.pi)
        return _only_if(a.finite, Interval(np.where(troughs, -1.0, low), np.where(crests, 1.0, high)))

    return enclosure


def _meets(a: Interval, first: float, period: float) -> Any:
    """Whether the interval may hold `first` plus a whole number of periods."""
    margin = 2.0**-49 * (a.magnitude / period + 1)
    return np.floor((a.high - first) / period + margin) >= (a.low - first) / period - margin


def _comparison(holds: Callable[[Any, Any], Any]) -> Callable[[Interval, Interval], Interval]:
    def enclosure(a: Interval, b: Interval) -> Interval:
        defined = (a.low <= a.high) & (b.low <= b.high)
        return _only_if(defined, Interval(holds(a.high, b.low) * 1.0, holds(a.low, b.high) * 1.0))

    return enclosure


def _endwise(choose: Callable[[Any, Any], Any]) -> Callable[..., Interval]:
    return lambda *parts: Interval(*(reduce(choose, ends) for ends in zip(*parts, strict=True)))


def _where(condition: Interval, then: Interval, otherwise: Interval) -> Interval:
    hull = np.minimum(then.low, otherwise.low), np.maximum(then.high, otherwise.high)
    ends = (
        np.where(condition.low == 1, first, np.where(condition.high == 0, second, either))
        for first, second, either in zip(then, otherwise, hull, strict=True)
    )
    return _only_if(condition.finite, Interval(*ends))


def _lookup(index: Interval, *table: Interval) -> Interval:
    """The hull of the entries that the index can reach."""
    reached = [(index.low <= place) & (place <= index.high) for place in range(len(table))]
    low = reduce(np.minimum, (np.where(hit, entry.low, np.inf) for hit, entry in zip(reached, table, strict=True)))
    high = reduce(np.maximum, (np.where(hit, entry.high, -np.inf) for hit, entry in zip(reached, table, strict=True)))
    return _only_if(low <= high, Interval(low, high))


def _sum(a: Any, b: Any) -> tuple[Any, Any]:
    """The rounded result, and the true one's excess over it (Knuth). The excess is NaN where it is not known."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _product(a: Any, b: Any) -> tuple[Any, Any]:
    """As `_sum` (Dekker). Near underflow only the sign of the excess is known, if that."""
    product = a * b
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    excess = a_low * b_low - (((product - a_high * b_high) - a_low * b_high) - a_high * b_low)
    excess = np.where((np.abs(product) > TINY) & np.isfinite(excess), excess, np.nan)
    return product, np.where(product == 0, np.sign(a) * np.sign(b), excess)


def _halves(a: Any) -> tuple[Any, Any]:
    scaled = a * (2.0**27 + 1)
    high = scaled - (scaled - a)
    return high, a - high


def _down(value: Any, excess: Any) -> Any:
    return np.where(excess >= 0, value, np.nextafter(value, -np.inf))


def _up(value: Any, excess: Any) -> Any:
    return np.where(excess <= 0, value, np.nextafter(value, np.inf))


def _widened(values: Any, exact: Any) -> tuple[Any, Any]:
    values = np.clip(values, -HUGE, HUGE)
    margin = np.where(exact, 0.0, np.abs(values) * LIBRARY_ERROR + 1e-320)
    return values - margin, values + margin


def _corners(a: Interval, b: Interval) -> tuple[Any, Any]:
    a_low, a_high, b_low, b_high = np.broadcast_arrays(*a, *b)
    return np.array([a_low, a_low, a_high, a_high]), np.array([b_low, b_high, b_low, b_high])


def _hull(values: Any, excess: Any) -> Interval:
    return Interval(_down(values, excess).min(0), _up(values, excess).max(0))


def _only_if(defined: Any, a: Interval) -> Interval:
    return Interval(np.where(defined, a.low, np.nan), np.where(defined, a.high, np.nan))


ENCLOSURES: dict[str, Callable[..., Interval]] = {
    **{name: _library(name) for name, function in FUNCTIONS.items() if function.monotone},
    "pi": lambda: Interval(np.float64(np.pi), np.nextafter(np.pi, 4)),
    "add": lambda *terms: reduce(add, terms),
    "mul": lambda *factors: reduce(multiply, factors),
    "neg": negative,
    "div": divide,
    "pow": power,
    "min": _endwise(np.minimum),
    "max": _endwise(np.maximum),
    "where": _where,
    "lookup": _lookup,
    "less": _comparison(np.less),
    "less_equal": _comparison(np.less_equal),
    "and": _endwise(np.minimum),
    "or": _endwise(np.maximum),
    "sqrt": square_root,
    "abs": absolute,
    "sin": _wave("sin", np.pi / 2),
    "cos": _wave("cos", 0),
    "tan": lambda a: _only_if(a.finite & ~_meets(a, np.pi / 2, np.pi), _library("tan")(a)),
    "cosh": lambda a: _library("cosh")(absolute(a)),
}
