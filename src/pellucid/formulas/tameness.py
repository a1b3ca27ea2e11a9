"""Whether a formula is real and bounded throughout the region of the data, between the rows as well as on them."""

from collections.abc import Callable, Sequence

import numpy as np

from pellucid.data.categories import Indicator, LabelNumber
from pellucid.data.columns import Array
from pellucid.expressions.evaluation import evaluate
from pellucid.expressions.tree import Call, Expression, Number, multiply, symbols, walk
from pellucid.formulas.form import Form
from pellucid.numerics.neighbours import Segments

PROBES, MARGIN = 4000, 0.25
LAW_REACH = 3.0  # how many times the targets' range a law may stray beyond that range: it may have a pole nearby
REACH, BULGE = 0.3, 0.35  # the same for any other formula, and how far it may bulge where no network does


class Probes:
    """The rows, points between near neighbours, and points a little past them that stay within each input's range.

    With correlated inputs this is much less than the box of the ranges, whose corners a law need not survive.
    """

    def __init__(
        self, x: Array, inputs: Sequence[str], y: Array, network: Callable[[Array], Array] | None = None
    ) -> None:
        labels = np.array([isinstance(name, Indicator | LabelNumber) for name in inputs])
        self.segments, self._inputs = Segments.among(x, PROBES, MARGIN, labels), inputs
        self.points = np.asfortranarray(np.vstack([self.segments.rows, self.segments.points]))
        self._taught = [] if network is None else [network(self.segments.points)]
        self._low, self._high = float(y.min()), float(y.max())

    def wildness(self, form: Form) -> float:
        """At most 1 for a tame formula, at most `LAW_REACH / REACH` for a law, and infinite where there is a pole."""
        values, segments = form.values(self.points, self._inputs), self.segments
        if not np.isfinite(values).all() or has_pole(form, self.points, self._inputs):
            return np.inf
        span, (at_rows, between) = self._high - self._low or 1.0, np.split(values, [len(segments.rows)])
        expected = np.array([at_rows[segments.starts], at_rows[segments.ends], *self._taught])
        bulge = (
            np.abs(between - np.clip(between, np.nanmin(expected, 0), np.nanmax(expected, 0)))[segments.inside].max(
                initial=0
            )
            / span
        )
        beyond = max(self._low - values.min(), values.max() - self._high) / span
        if self._low * self._high > 0:  # where the targets span decades, a law may stray by half as many more
            logs, reach = np.log(np.maximum(values / self._low, 1e-300)), np.log(self._high / self._low)
            if np.abs(logs - reach / 2).max() < abs(reach):
                beyond = min(beyond, LAW_REACH)
        return float(max(beyond / REACH, min(bulge / BULGE, LAW_REACH / REACH)))


def _signed(divisor: Expression) -> Expression:
    """Without the absolute values and even powers that would hide where its factors pass zero."""
    match divisor:
        case Call("abs", (inner,)):
            return _signed(inner)
        case Call("pow", (inner, Number(exponent))) if exponent > 0:
            return _signed(inner)
        case Call("mul", factors):
            return multiply(map(_signed, factors))
    return divisor


def has_pole(form: Form, x: Array, inputs: Sequence[str]) -> bool:
    """Whether a divisor changes sign over the points, or a tangent passes a right angle."""
    known = form.known(x, inputs)

    def at(part: Expression) -> Array:
        return evaluate(part, known, len(x) if symbols(part) else 1)

    for node in walk(form.expression):
        match node:
            case Call("div", (_, divisor)):
                values = at(_signed(divisor))
            case Call("pow", (base, exponent)) if at(exponent).min() < 0:
                values = at(_signed(base))
            case Call("tan", (angle,)):
                values = np.cos(at(angle))
            case _:
                continue
        if values.min() <= 0 <= values.max():
            return True
    return False
