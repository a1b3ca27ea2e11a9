"""The scales on which an input can enter a shape: itself or its logarithm, each against a round reference value."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pellucid.data.columns import Array
from pellucid.expressions.tree import Expression, Symbol, call, plain_number, shifted
from pellucid.numerics.scores import spread

WIDE = 2.0  # the ratio of an input's ends from which its logarithm differs from it
LONG_TAIL = 5.0  # standard deviations


@dataclass(frozen=True)
class Axis:
    """`(x - reference)/unit`, or `log((x + shift)/reference)/unit`."""

    column: int
    logarithmic: bool
    reference: float
    unit: float  # a standard deviation
    levels: int  # distinct values
    long_tailed: bool = False  # so that a shape which steepens would run wild just past the rows
    centred: bool = True
    shift: float = 0.0  # for an input that may reach zero

    @property
    def scale(self) -> float:
        """A power of ten to divide by, where the constants would otherwise be very large or small."""
        return 1.0 if self.logarithmic or 0.02 < self.unit < 300 else float(f"1e{round(math.log10(self.unit))}")

    @property
    def step(self) -> float:
        return self.unit / self.scale

    def scaled(self, expression: Expression) -> Expression:
        return expression if self.scale == 1 else call("div", expression, plain_number(self.scale))

    def values(self, x: Array) -> Array:
        column = x[:, self.column]
        return (
            np.log((column + self.shift) / self.reference) if self.logarithmic else column - self.reference
        ) / self.unit

    def expression(self, inputs: Sequence[str]) -> Expression:
        """Of `values` times `step`."""
        if not self.logarithmic:
            return self.scaled(shifted(Symbol(inputs[self.column]), self.reference))
        return call("log", self.base(inputs))

    def base(self, inputs: Sequence[str]) -> Expression:
        """What the logarithm is taken of."""
        above = shifted(Symbol(inputs[self.column]), -self.shift)
        return above if self.reference == 1 else call("div", above, plain_number(self.reference))


def axes_of(x: Array, columns: Sequence[int]) -> list[Axis]:
    return [axis for column in columns for axis in _axes(x, column)]


def _axes(x: Array, column: int) -> Iterator[Axis]:
    values = x[:, column]
    levels, low, high, unit = len(np.unique(values)), values.min(), values.max(), spread(values)
    if levels < 2:
        return
    if levels == 2:
        yield Axis(column, False, float(low), unit, levels)
        return
    middle = float(np.median(values))
    long_tailed = bool(np.abs(values - middle).max() > LONG_TAIL * unit)
    reference = round_near(middle, unit / 4)
    yield Axis(column, False, reference, unit, levels, long_tailed)
    if reference and 0 <= low < high / WIDE:
        yield Axis(column, False, 0.0, unit, 2, long_tailed, centred=False)
    skewed = values.mean() > 1.2 * middle
    if (low > 0 and high > WIDE * low) or (low == 0 and skewed):
        # Zero is within reach where the rows thin out towards it on the logarithmic scale, or include it.
        knee = float(np.quantile(values[values > 0], 0.03 if low > 0 else 0.25))
        shift = round_near(knee, knee / 3) if low < knee / 3 and low < high / 20 else 0.0
        reference = round_near(middle + shift, (middle + shift) / 5)
        yield Axis(column, True, reference, spread(np.log(values + shift)), levels, shift=shift)


def round_near(value: float, slack: float) -> float:
    """The number with the fewest digits within `slack` of the value."""
    if abs(value) <= slack:
        return 0.0
    top = math.floor(math.log10(abs(value)))
    steps = (size * 10.0**power for power in range(top + 1, top - 16, -1) for size in (1, 0.5))
    return next((float(f"{near:.15g}") for s in steps if abs((near := round(value / s) * s) - value) <= slack), value)
