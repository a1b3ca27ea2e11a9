"""Random values for a form's constants, each at the size that its place in the form suggests.

What is added to an input is like that input, what goes into `exp` changes by a few units over the rows, and a wave has
one of the frequencies that stand out in the residuals. Nothing depends on an input's unit, or on where its zero lies.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from scipy import fft

from pellucid.data.columns import Array
from pellucid.expressions.evaluation import evaluate
from pellucid.expressions.functions import FUNCTIONS
from pellucid.expressions.tree import Call, Expression, Symbol, negate, symbols
from pellucid.formulas.constants import Problem
from pellucid.formulas.form import Form

PEAKS, PADDING = 4, 8  # of the periodogram; and its frequencies for each cycle over the rows
SHARPEST = 3000.0  # how far the argument of a narrow peak or a steep step may run


@dataclass(frozen=True, eq=False)
class Clues:
    """What the best form so far leaves over, which says where to put a peak and how fast to make a wave."""

    residuals: Array
    most_cycles: int  # that all the rows can show, of which these may be a sample
    _cycles: dict[bytes, Array] = field(default_factory=dict)

    def row(self, rng: np.random.Generator) -> int:
        """Any row, or as often one that is missed by much."""
        tried = rng.integers(len(self.residuals), size=1 if rng.random() < 0.5 else 20)
        return int(tried[np.abs(self.residuals[tried]).argmax()])

    def cycles(self, angle: Array) -> Array:
        """For each of the strongest waves along `angle`, how many cycles it makes over the rows."""
        place = (angle - angle.min()) / np.ptp(angle)
        if (key := place[:8].round(4).tobytes()) not in self._cycles:
            level = self.residuals - np.polyval(np.polyfit(place, self.residuals, 1), place)
            bins = fft.next_fast_len(8 * self.most_cycles)
            spectrum = fft.rfft(np.bincount((place * bins).round().astype(int), level), PADDING * bins)
            power = np.abs(spectrum[: PADDING * self.most_cycles])
            peaks = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]))
            self._cycles[key] = peaks[np.argsort(-power[peaks])[:PEAKS]] / PADDING
        return self._cycles[key]


class Draw:
    """One set of values for some of a form's constants, made from the root of the tree down."""

    def __init__(
        self, form: Form, redrawn: Collection[str], problem: Problem, clues: Clues, rng: np.random.Generator
    ) -> None:
        self._form, self._rows, self._clues, self._rng = form, len(problem.x), clues, rng
        self._inputs = set(problem.inputs)
        self._values: dict[str, Array | float] = dict(zip(problem.inputs, problem.x.T, strict=True))
        self._values |= {name: value for name, value in form.constants.items() if name not in redrawn}
        with np.errstate(all="ignore"):
            self._fill(form.expression, _size(problem.targets))

    def form(self) -> Form:
        names = list(self._form.constants)
        return self._form.with_values(names, np.array([self._values[name] for name in names]))

    def _fill(self, node: Expression, size: float | None, change: bool = False) -> None:
        """Give values to the constants under `node`, so that it is about `size`, or changes by that over the rows."""
        if self._known(node):
            return
        if isinstance(node, Symbol):
            self._set(node.name, (size or 1) * self._around_one(0.5 if size else 1.5) * self._sign(0.7))
            return
        assert isinstance(node, Call)
        first = node.arguments[0]
        if node.function == "add":
            self._fill_sum(node.arguments, size, change)
        elif node.function in ("less", "less_equal"):
            self._fill_sum((first, negate(node.arguments[1])), None, False)
        elif node.function in ("mul", "div"):
            self._fill_product(node, size, change)
        elif node.function == "pow":
            self._fill_power(first, node.arguments[1], size)
        elif FUNCTIONS[node.function].period:
            self._fill_angle(first)
        elif node.function in ("neg", "abs", "min", "max", "where", "sqrt", "log", "log10"):
            inner = None if "log" in node.function or size is None else size * size if node.function == "sqrt" else size
            for argument in node.arguments:
                self._fill(argument, inner, change)
        else:
            for argument in node.arguments:
                self._fill(argument, 3 * self._around_one(1.0) * self._sharpness(), self._rng.random() < 0.6)

    def _fill_sum(self, terms: tuple[Expression, ...], size: float | None, change: bool) -> None:
        anchor = next((term for term in terms if self._known(term)), None)
        for term in sorted(terms, key=lambda term: not self._inputs & _names(term)):
            negated = isinstance(term, Call) and term.function == "neg"
            bare = term.arguments[0] if isinstance(term, Call) and negated else term
            if anchor is None:
                self._fill(term, size, change)
                anchor = term
            elif isinstance(bare, Symbol) and not self._known(bare) and self._rng.random() < 0.7:
                values = self._value(anchor)  # shift a row, or a place just outside the rows, to zero
                place = values[self._clues.row(self._rng)] * self._around_one(0.02)
                if (span := np.ptp(values)) < _size(values) / 2:
                    place = values[self._clues.row(self._rng)] + span * (self._around_one(0.1) - 1)
                self._set(bare.name, place if negated == (self._rng.random() < (0.9 if negated else 0.5)) else -place)
            else:
                self._fill(term, _size(self._value(anchor), change) * self._sharpness(), change)

    def _fill_product(self, node: Call, size: float | None, change: bool) -> None:
        """All factors but the freest take their own size, and it makes up the rest."""
        powers = [1, -1] if node.function == "div" else [1] * len(node.arguments)
        factors = sorted(zip(node.arguments, powers, strict=True), key=lambda pair: self._freedom(pair[0]))
        others = np.ones(self._rows)
        for factor, power in factors[:-1]:
            self._fill(factor, None)
            others = others * self._value(factor) ** power
        last, power = factors[-1]
        self._fill(last, size and _size(np.array([size / _size(others, change)]) ** power), change and power > 0)

    def _fill_power(self, base: Expression, exponent: Expression, size: float | None) -> None:
        fixed = self._known(exponent) and not self._inputs & _names(exponent)
        self._fill(exponent, 1.0)
        self._fill(base, _size(np.power(size, 1 / self._value(exponent)[:1])) if size and fixed else None)

    def _fill_angle(self, angle: Expression) -> None:
        """Anything from part of a wave to as many as the rows can show."""
        names = [name for name in symbols(angle) if name not in self._values]
        self._fill(angle, float(np.exp(self._rng.uniform(0, np.log(4 * self._clues.most_cycles)))), True)
        span = np.ptp(values := self._value(angle))
        if self._rng.random() < 0.3 or not 0 < span < np.inf or not (cycles := self._clues.cycles(values)).size:
            return
        for name in names:  # the first that is a frequency or a period
            doubled = evaluate(angle, self._values | {name: 2 * self._values[name]}, self._rows)
            if 0.4 < abs(power := np.log2(np.ptp(doubled) / span)) < 3:
                wanted = 2 * np.pi * cycles[self._rng.integers(len(cycles), size=2).min()]
                self._set(name, self._values[name] * (wanted / span) ** (1 / power))
                return

    def _set(self, name: str, value: float) -> None:
        low, high = self._form.parameter(name).low, self._form.parameter(name).high
        if low <= value <= high:
            self._values[name] = value
        elif low <= -value <= high:
            self._values[name] = -value
        elif np.isfinite(high - low):
            self._values[name] = low + (high - low) * self._rng.random() ** self._rng.choice([1, 4])
        else:
            end, side = (low, 1) if np.isfinite(low) else (high, -1)
            self._values[name] = end + side * np.nan_to_num(abs(end - value), nan=1) * self._around_one(1.5)

    def _freedom(self, node: Expression) -> int:
        """How easily a factor can take any size: not at all if known, and fully if it has no input."""
        if self._known(node):
            return 0
        return 1 if self._inputs & _names(node) else 2

    def _known(self, node: Expression) -> bool:
        return self._values.keys() >= _names(node)

    def _value(self, node: Expression) -> Array:
        return evaluate(node, self._values, self._rows)

    def _around_one(self, spread: float) -> float:
        return float(np.exp(self._rng.normal(0, spread) * (3 if self._rng.random() < 0.15 else 1)))

    def _sharpness(self) -> float:
        return SHARPEST ** self._rng.random() if self._rng.random() < 0.35 else 1.0

    def _sign(self, positive: float) -> int:
        return 1 if self._rng.random() < positive else -1


@lru_cache(4096)
def _names(node: Expression) -> frozenset[str]:
    return frozenset(symbols(node))


def _size(values: Array, change: bool = False) -> float:
    finite = values[np.isfinite(values)]
    largest = (change and finite.size and np.ptp(finite)) or np.abs(finite).max(initial=0)
    return float(largest) if 1e-300 < largest < 1e300 else 1.0
