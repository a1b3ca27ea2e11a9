"""Intervals around a formula. They need no rows, so a saved formula keeps them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pellucid.data.columns import Array
from pellucid.expressions.evaluation import evaluate
from pellucid.formulas.form import Form, Labels
from pellucid.formulas.uncertainty import ErrorBars, column_lengths
from pellucid.numerics.error_model import EVEN, ErrorModel
from pellucid.numerics.noise import Noise, t_quantile
from pellucid.numerics.samples import some_rows

MOST_LABELS = 100  # whose curves show the spread between labels


@dataclass(frozen=True, eq=False)
class Curve:
    """A form with error bars on its constants."""

    form: Form
    bars: ErrorBars

    def band(self, x: Array, inputs: Sequence[str], level: float) -> tuple[Array, Array]:
        """The values, and the half width of their band by the delta method."""
        values, slopes = self.form.linearise(x, inputs)
        with np.errstate(all="ignore"):
            root = self.bars.root if self.form.is_sparse else np.nan_to_num(self.bars.root)
            half_width = t_quantile(level, self.bars.freedom) * column_lengths(root @ slopes.T)
        for labels in set(self.form.labelled.values()):
            if (new := labels.codes(x, inputs) < 0).any():
                half_width[new] = np.hypot(half_width[new], self._between(labels, x[new], inputs, level))
        return values, half_width

    def _between(self, labels: Labels, x: Array, inputs: Sequence[str], level: float) -> Array:
        """How far a new label's curve may lie from the typical one, by how far those of the known labels do."""
        form, known = self.form, self.form.known(x, inputs)
        own = [name for name, by in form.labelled.items() if by == labels]
        some = [labels.names[place] for place in some_rows(len(labels.names), MOST_LABELS)]
        tables = ({name: form.constants[f"{name}[{label}]"] for name in own} for label in some)
        gaps = np.array([evaluate(form.expression, known | table, len(x)) for table in tables]) - form.values(x, inputs)
        variance = np.square(gaps).sum(0) / (len(some) - 1) * (1 + 1 / len(some))
        return t_quantile(level, len(some) - 1) * np.sqrt(variance)


@dataclass(frozen=True, eq=False)
class ConfidenceBand:
    own: Curve
    rivals: tuple[Curve, ...]  # other forms that the rows cannot rule out; the band for the mean spans them
    noise: Noise  # of the measurements around the formula, so that it holds what the formula misses too
    approximate: bool
    errors: ErrorModel = EVEN  # `noise` is on the scale of its residuals
    shift: float = 0.0  # of their centre from the mean

    def bounds(self, x: Array, inputs: Sequence[str], level: float, kind: str) -> tuple[Array, Array]:
        values, half_width = self.own.band(x, inputs, level)
        below = above = half_width
        for rival in self.rivals:
            other, reach = rival.band(x, inputs, level)
            with np.errstate(invalid="ignore"):
                below, above = np.fmax(below, values - other + reach), np.fmax(above, other + reach - values)
        errors, sizes, shift = self.errors, self.errors.sizes(values), 0.0
        below, above = below / sizes, above / sizes
        if kind == "measurement":
            scatter, shift = self.noise.quantile(level) * self.noise.at(np.column_stack([x, values])), self.shift
            if self.approximate:  # the scatter already holds what the rivals would add, except where it is less
                below, above = (np.fmax(side, np.hypot(half_width / sizes, scatter)) for side in (below, above))
            else:
                below, above = np.hypot(below, scatter), np.hypot(above, scatter)
        with np.errstate(all="ignore"):
            middle = errors.steadied(values) + shift
            lower, upper = values - below * sizes, values + above * sizes
            if errors.skewed:
                lower, upper = errors.restored(middle - below), errors.restored(middle + above)
            elif errors.positive:  # past half the value, the bound falls as a logarithm would have it
                lower = np.where(lower < values / 2, values / 2 * np.exp(2 * lower / values - 1), lower)
        return np.where(errors.positive & (values > 0), np.maximum(lower, 0), lower), upper
