"""The rows that one part of the search looks at, laid out for the compiled loops."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pellucid.data.columns import Array
from pellucid.formulas.constants import ROUNDING
from pellucid.formulas.search.trees import Input
from pellucid.numerics.samples import spanning_rows


@dataclass(frozen=True, eq=False)
class Sample:
    """Scaled so that the best constant has a squared error of 1: an error is the share left unexplained."""

    x: Array  # (inputs, rows)
    logs: Array  # (inputs, rows); NaN for a negative value
    y: Array  # (rows,)
    weights: Array  # (rows,) multiply the residuals
    inputs: tuple[Input, ...]
    rounding: float  # the error that is left by a formula which is exactly right
    floor: float  # added to every error, so that nothing is gained by going far below it

    @classmethod
    def of(cls, x: Array, y: Array, weights: Array, inputs: tuple[Input, ...]) -> Self:
        """`x` has shape (rows, inputs). `weights` are inverse standard deviations."""
        weights = weights / weights.max()
        deviations = weights * (y - np.average(y, weights=weights**2))
        weights = weights / (_length(deviations) or _length(y) or 1.0)
        columns = np.array(x.T, dtype=np.float64, order="C")
        with np.errstate(all="ignore"):
            logs = np.maximum(np.log(columns), -1e30)  # so that any positive power of 0 is 0, with a slope of 0

        rounding = (ROUNDING * max(1.0, _length(weights * y))) ** 2
        return cls(columns, logs, np.array(y, dtype=np.float64), weights, inputs, rounding, rounding)

    def __len__(self) -> int:
        return len(self.y)

    def thinned(self, count: int, seed: int) -> Self:
        """At most `count` rows, and those that hold each input's least and greatest value."""
        if len(self) <= count:
            return self
        rows = spanning_rows(self.x.T, count, seed)
        return self.of(self.x.T[rows], self.y[rows], self.weights[rows], self.inputs)

    def error_of(self, values: Array) -> float:
        return float(np.square(self.weights * (self.y - values)).sum())


def inputs_of(x: Array) -> tuple[Input, ...]:
    binary = ((x == 0) | (x == x.max(0))).all(0).tolist()
    return tuple(Input(column, lowest, binary[column]) for column, lowest in enumerate(x.min(0).tolist()))


def _length(vector: Array) -> float:
    largest = np.abs(vector).max()
    return float(largest and largest * np.linalg.norm(vector / largest))
