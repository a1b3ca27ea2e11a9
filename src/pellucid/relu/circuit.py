"""Units wired one at a time, with an account of every rounding, and their arrangement in layers.

Between units a value is a Signal, whose weights are exact fractions. Rounding enters only where a Signal feeds a
unit, and is bounded there for any order of summation. Every unit is at least 0 on the box, so passing it through
further ReLUs changes nothing: the plain stack does the same arithmetic, and has the same bound.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import pairwise

import numpy as np

from pellucid.data.columns import Array
from pellucid.relu.limits import ROUNDOFF, SAFETY, require_room, too_many_units

Scalar = Fraction | float


@dataclass(frozen=True)
class Signal:
    """`offset + Σ terms[unit] * unit` lies within `error` of the value that it stands for."""

    terms: Mapping[int, Fraction] = field(default_factory=dict)
    offset: Fraction = Fraction(0)
    error: float = 0.0

    def __add__(self, other: "Signal | Scalar") -> "Signal":
        if isinstance(other, Signal):
            return total([self, other])
        return replace(self, offset=self.offset + Fraction(other))

    def __sub__(self, other: "Signal | Scalar") -> "Signal":
        return self + other * -1

    def __mul__(self, factor: Scalar) -> "Signal":
        exact = Fraction(factor)
        terms = {unit: weight * exact for unit, weight in self.terms.items()} if exact else {}
        return Signal(terms, self.offset * exact, self.error * abs(float(factor)))

    def __truediv__(self, divisor: Scalar) -> "Signal":
        return self * (1 / Fraction(divisor))

    def blurred(self, error: float) -> "Signal":
        return replace(self, error=self.error + float(error))

    @property
    def computed(self) -> "Signal":
        """Standing for its own value, whatever that is."""
        return replace(self, error=0.0)


def total(signals: Iterable[Signal]) -> Signal:
    terms: dict[int, Fraction] = {}
    offset, error = Fraction(0), 0.0
    for signal in signals:
        for unit, weight in signal.terms.items():
            terms[unit] = terms[unit] + weight if unit in terms else weight
        offset, error = offset + signal.offset, error + signal.error
    return Signal({unit: weight for unit, weight in terms.items() if weight}, offset, error)


def padded(low: float, high: float, error: float) -> tuple[float, float]:
    """Where a signal lies, if the value that it stands for lies in [low, high]."""
    if not error:
        return float(low), float(high)
    return math.nextafter(low - error * SAFETY, -math.inf), math.nextafter(high + error * SAFETY, math.inf)


def centred(low: float, high: float) -> tuple[float, float]:
    """A centre and a positive radius that cover [low, high]."""
    centre = float(low / 2 + high / 2)
    return centre, math.nextafter(max(high - centre, centre - low, 1e-150), math.inf)


def unit_scale(size: float) -> float:
    """The power of two, and so the exact factor, that brings `size` to between 1/2 and 1."""
    return 2.0 ** -math.frexp(max(size, 1e-150))[1]


@dataclass(frozen=True)
class CircuitUnit:
    weights: Mapping[int, float]
    bias: float
    rectified: bool
    top: float  # its greatest magnitude on the box
    layer: int


@dataclass(frozen=True, eq=False)
class Layer:
    """One layer of a compiled network: `weight @ x + bias`, then a ReLU on the leading units."""

    weight: Array  # (units, width of the layer before)
    bias: Array
    rectified: int  # how many of the leading units need their ReLU. The others are linear, and never negative


class Circuit:
    def __init__(self, box: Sequence[tuple[float, float]], max_units: int) -> None:
        self.units = [CircuitUnit({}, 0.0, False, max(-low, high), 0) for low, high in box]
        self.box, self.max_units, self.room = box, max_units, max_units

    def input(self, index: int) -> Signal:
        """An input, scaled to a range near 1. One that starts near 0 is not shifted, and so keeps every digit."""
        low, high = self.box[index]
        raw, scale = Signal({index: Fraction(1)}), unit_scale(high - low)
        if 0 <= low <= high - low:
            return self._unit(raw * scale, high * scale, rectified=False) / scale
        return self._shifted(raw, low, high, scale)

    def rectify(self, signal: Signal, high: float, wide: bool = False) -> Signal:
        """max(signal, 0), for a value of at most `high`. `wide` is for one of very many units side by side."""
        self.room -= 1
        if self.room < 0:
            raise too_many_units(self.max_units)
        return self._unit(signal, max(high + signal.error, 0.0), rectified=True, wide=wide)

    def hold(self, signal: Signal, low: float, high: float, scale: float | None = None) -> Signal:
        """The same value, which lies in [low, high], gathered in one linear unit."""
        if len(signal.terms) <= 1:
            return signal
        low, high = padded(low, high, signal.error)
        return self._shifted(signal, low, high, scale or unit_scale(high - low))

    def _shifted(self, signal: Signal, low: float, high: float, scale: float) -> Signal:
        margin = (high - low) / 8 + 8 * (self._rounding(signal) + (len(signal.terms) + 3) * ROUNDOFF * abs(low))
        shift = margin - low
        return self._unit((signal + shift) * scale, (high + shift) * scale, rectified=False) / scale - shift

    def _unit(self, signal: Signal, top: float, rectified: bool, wide: bool = False) -> Signal:
        weights, bias = {unit: float(weight) for unit, weight in signal.terms.items()}, float(signal.offset)
        if len(weights) == 1 and all(abs(math.frexp(w)[0]) == 0.5 and w == signal.terms[u] for u, w in weights.items()):
            rounding = float(abs(Fraction(bias) - signal.offset))  # the product is exact, which leaves one addition
            rounding += ROUNDOFF * (top + rounding) * bool(bias) + 1e-300
        else:
            rounding = self._rounding(signal)
        layer = 1 + max((self.units[unit].layer for unit in weights), default=0)
        layer += wide and layer % 2  # two wide layers in a row would need a huge matrix
        self.units.append(CircuitUnit(weights, bias, rectified, (top + rounding) * SAFETY, layer))
        return Signal({len(self.units) - 1: Fraction(1)}, error=signal.error + rounding)

    def _rounding(self, signal: Signal) -> float:
        """Of a weighted sum in float64, with the rounding of its weights."""
        size = abs(float(signal.offset)) + sum(abs(float(w)) * self.units[u].top for u, w in signal.terms.items())
        return (len(signal.terms) + 3) * ROUNDOFF * size + 1e-300

    def finish(self, output: Signal) -> tuple[tuple[Layer, ...], float]:
        """The layers that `output` needs, each unit carried along to its last use, and the bound on its error."""
        self._unit(output, 0.0, rectified=False)
        error = output.error + self._rounding(output)
        last = len(self.units) - 1
        needed_until = {last: self.units[last].layer}
        for index in range(last, -1, -1):
            for source in self.units[index].weights if index in needed_until else ():
                needed_until[source] = max(needed_until.get(source, 0), self.units[index].layer - 1)
        members: list[list[int]] = [list(range(len(self.box))), *([] for _ in range(self.units[last].layer))]
        for index, until in sorted(needed_until.items()):
            for depth in range(max(self.units[index].layer, 1), until + 1):
                members[depth].append(index)
        require_room(sum(len(before) * len(after) for before, after in pairwise(members)))
        layers = []
        for depth in range(1, len(members)):
            bends = [i for i in members[depth] if self.units[i].rectified and self.units[i].layer == depth]
            members[depth] = list(dict.fromkeys(bends + members[depth]))
            layers.append(Layer(*self._matrices(members[depth - 1], members[depth], depth), len(bends)))
        return tuple(layers), error * SAFETY

    def _matrices(self, before: list[int], after: list[int], depth: int) -> tuple[Array, Array]:
        column = {index: place for place, index in enumerate(before)}
        weight, bias = np.zeros((len(after), len(before))), np.zeros(len(after))
        for row, index in enumerate(after):
            unit = self.units[index]
            if unit.layer == depth:
                weight[row, [column[source] for source in unit.weights]] = list(unit.weights.values())
                bias[row] = unit.bias
            else:
                weight[row, column[index]] = 1
        return weight, bias
