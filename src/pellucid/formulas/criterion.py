"""The one criterion by which formulas are compared: the length, in nats, of a description of the rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

TYPICAL_ROWS = 400  # for which the cost of a fitted constant is stated


@dataclass(frozen=True, slots=True)
class Criterion:
    """The cost of writing the formula down, plus that of what it leaves over, as in Schwarz's criterion.

    An error is the share of the weighted variance that a formula leaves. It may be a number or an array.
    """

    rows: float  # how many independent ones the error is worth
    counts_digits: bool = False  # whether constants cost the digits to which measurements settle them
    enough: float = 0.0  # an error below this gains nothing
    noise: float = math.inf  # error beyond this is smooth, so that neighbouring rows repeat each other's evidence,
    smooth_rows: float = math.inf  # and it is worth only this many rows

    @property
    def evidence(self) -> float:
        """The nats that dividing the error by e is worth."""
        return self.rows / 2

    def misfit(self, error: Any) -> Any:
        if type(error) is float and error > 0 and self.smooth_rows >= self.rows:  # the search's inner loop
            return self.rows / 2 * math.log(max(error, self.enough))
        error = np.maximum(error, self.enough)
        if self.smooth_rows >= self.rows:
            return self.rows / 2 * np.log(error)
        excess = np.maximum(error - self.noise, 0) * self.rows / self.smooth_rows
        return (
            self.rows * np.log(np.minimum(error, self.noise)) + self.smooth_rows * np.log1p(excess / self.noise)
        ) / 2

    def length(self, cost: Any, error: Any, constants: int = 0) -> Any:
        if not self.counts_digits:
            return cost + self.misfit(error)
        spare = max(1 - (constants + 2) / self.rows, 0.25)  # each constant takes up a row, and the noise two
        digits = constants * math.log(self.rows / TYPICAL_ROWS) / 2
        return cost + digits + spare * (self.misfit(error) - self.misfit(1.0))
