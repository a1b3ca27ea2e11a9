"""Intervals around a formula. They need no rows, so a saved formula keeps them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pellucid.data.columns import Array
from pellucid.formulas.form import Form
from pellucid.formulas.uncertainty import ErrorBars
from pellucid.numerics.error_model import EVEN, ErrorModel
from pellucid.numerics.noise import Noise, t_quantile


@dataclass(frozen=True, eq=False)
class Curve:
    """A form with error bars on its constants."""

    form: Form
    bars: ErrorBars

    def band(self, x: Array, inputs: Sequence[str], level: float) -> tuple[Array, Array]:
        """The values, and the half width of their band by the delta method."""
        values, slopes = self.form.linearise(x, inputs)
        with np.errstate(all="ignore"):
            shifts = np.nan_to_num(slopes, posinf=0, neginf=0) @ np.nan_to_num(self.bars.root).T
            return values, t_quantile(level, self.bars.freedom) * np.hypot.reduce(shifts, 1, initial=0)


@dataclass(frozen=True, eq=False)
class Band:
    own: Curve
    rivals: tuple[Curve, ...]  # other forms that the rows cannot rule out; the band for the mean spans them
    noise: Noise  # of the measurements around the formula, so that it holds what the formula misses too
    approximate: bool
    errors: ErrorModel = EVEN  # `noise` is on the scale of its residuals
    shift: float = 0.0  # of their centre from the mean

    def bounds(self, x: Array, inputs: Sequence[str], level: float, kind: str) -> tuple[Array, Array]:
        values, half_width = self.own.band(x, inputs, level)
        below = above = half_width
        for rival in self.rivals if kind == "mean" or not self.approximate else ():
            other, reach = rival.band(x, inputs, level)
            with np.errstate(invalid="ignore"):
                below, above = np.fmax(below, values - other + reach), np.fmax(above, other + reach - values)
        errors, sizes, shift = self.errors, self.errors.sizes(values), 0.0
        below, above = below / sizes, above / sizes
        if kind == "measurement":
            scatter, shift = self.noise.quantile(level) * self.noise.at(np.column_stack([x, values])), self.shift
            below, above = np.hypot(below, scatter), np.hypot(above, scatter)
        with np.errstate(all="ignore"):
            middle = errors.steadied(values) + shift
            lower, upper = values - below * sizes, values + above * sizes
            if errors.skewed:
                lower, upper = errors.restored(middle - below), errors.restored(middle + above)
            elif errors.positive:  # past half the value, the bound falls as a logarithm would have it
                lower = np.where(lower < values / 2, values / 2 * np.exp(2 * lower / values - 1), lower)
        return np.where(errors.positive & (values > 0), np.maximum(lower, 0), lower), upper
