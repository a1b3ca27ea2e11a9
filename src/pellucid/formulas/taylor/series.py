"""A polynomial as numbers around a centre, and as the Finding that each method here returns."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import comb
from typing import Any

import numpy as np

from pellucid.data.columns import Array
from pellucid.formulas.task import Finding
from pellucid.formulas.taylor.monomials import Powers, columns, in_print_order, polynomial, power_tables, raised

BLOCK_ROWS = 8192


@dataclass(frozen=True, eq=False)
class PowerSeries:
    """`Σ coefficient Π (x - centre)**power`."""

    coefficients: dict[Powers, float]
    centre: Array  # (inputs,)

    @property
    def order(self) -> int:
        return max(map(sum, self.coefficients), default=0)

    def __call__(self, x: Array) -> Array:
        terms, sizes = list(self.coefficients), np.array(list(self.coefficients.values()))
        blocks = np.array_split(x, len(x) // BLOCK_ROWS + 1)
        return np.concatenate([columns(terms, power_tables(block - self.centre, terms)) @ sizes for block in blocks])

    def around(self, centre: Array) -> "PowerSeries":
        """The same function, by the binomial theorem in one input at a time."""
        coefficients = self.coefficients
        for index, shift in enumerate(centre - self.centre):
            if shift:
                moved: dict[Powers, float] = defaultdict(float)
                for powers, value in coefficients.items():
                    for fall in range(powers[index] + 1):
                        moved[raised(powers, index, -fall)] += value * comb(powers[index], fall) * shift**fall
                coefficients = dict(moved)
        return PowerSeries(coefficients, centre)

    def up_to(self, order: int) -> "PowerSeries":
        return PowerSeries({powers: c for powers, c in self.coefficients.items() if sum(powers) <= order}, self.centre)

    def finding(self, inputs: Sequence[str], **fields: Any) -> "Expansion":
        """With the coefficients kept as they are, and those that are zero left out."""
        present = {powers: c for powers, c in self.coefficients.items() if c} or {(0,) * len(inputs): 0.0}
        form = polynomial(present, inputs, self.centre.tolist())
        return Expansion(form, refit=False, terms=tuple(in_print_order(present)), centre=self.centre, **fields)


@dataclass(frozen=True, eq=False, kw_only=True)
class Expansion(Finding):
    terms: tuple[Powers, ...]  # of the form's constants, in their order
    centre: Array
    clear: bool = True  # whether even the weakest term stands out from the error, as those of a law do
    ended: bool = False  # True where the series came to its end, and False where it was cut off
    region: dict[str, tuple[float, float]] | None = None  # where a local expansion holds

    @property
    def series(self) -> PowerSeries:
        return PowerSeries(dict(zip(self.terms, self.form.constants.values(), strict=True)), self.centre)


def round_centre(means: Array, deviations: Array, offset: float) -> Array:
    """Round numbers near the means that lie more than `offset` deviations from zero, and zero for the others."""
    return np.array([
        round(float(mean), -int(np.floor(np.log10(deviation)))) if 0 < deviation < abs(mean) / offset else 0.0
        for mean, deviation in zip(means, deviations, strict=True)
    ])  # fmt: skip
