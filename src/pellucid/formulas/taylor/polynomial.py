"""A Formula that is a polynomial, and what only a polynomial can say."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from pellucid.data.columns import Array
from pellucid.data.dataset import dataset
from pellucid.errors import PellucidError
from pellucid.expressions.printing import text
from pellucid.expressions.tree import Expression, Symbol
from pellucid.formulas.fit import FormulaFit
from pellucid.formulas.formula import Formula
from pellucid.formulas.reweighting import fitted_to
from pellucid.formulas.rounding import rounded
from pellucid.formulas.support import PRINTING_ROWS, Support, as_formula
from pellucid.formulas.task import Task
from pellucid.formulas.taylor.cascade import Cascade, Cascaded
from pellucid.formulas.taylor.monomials import Powers
from pellucid.formulas.taylor.rivals import Extrapolation, Verdict, extrapolation, points_index, verdict
from pellucid.formulas.taylor.series import Expansion
from pellucid.numerics.region import even_points
from pellucid.numerics.scores import rms, spread


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Polynomial(Formula):
    """A Formula that is a polynomial, with its coefficients and what is known of its order."""

    expansion: Expansion

    @classmethod
    def of(cls, task: Task, expansion: Expansion) -> "Polynomial":
        """A local expansion holds in the region around its point."""
        fitted = cast(Expansion, fitted_to(task, expansion))
        return as_formula(cls, Support(FormulaFit(task, fitted)), expansion=fitted, ranges=fitted.region or task.ranges)

    @property
    def coefficients(self) -> dict[Powers, float]:
        """By the power of each input, measured from `.centre`."""
        return self.expansion.series.coefficients

    @property
    def centre(self) -> dict[str, float]:
        """The point around which `coefficients` are written."""
        return dict(zip(self.inputs, self.expansion.centre.tolist(), strict=True))

    @property
    def order(self) -> int:
        """The highest total degree."""
        return self.expansion.series.order

    @property
    def orders(self) -> dict[str, int]:
        """The highest power of each input."""
        return dict(zip(self.inputs, np.max(self.expansion.terms, axis=0).tolist(), strict=True))

    @property
    def ended(self) -> bool:
        """True if the series came to its end, and False if it was cut off."""
        return self.expansion.ended

    @property
    def derivatives(self) -> pd.DataFrame:
        """The cascade's table: a row for each centre, and columns "f", "x0", "x0 x0", ..."""
        return self.derivatives_at(self._cascade.centres)

    def derivatives_at(self, X: Any, raw: bool = False) -> pd.DataFrame:
        """The cascade's learned derivatives at any points, or with `raw` the slopes that they were learned from."""
        x = self._points(X)
        table = self._cascade.raw(x) if raw else self._cascade.learned(x)
        return pd.DataFrame({self._label(p): values for p, values in table.items()}, points_index(x, self.inputs))

    @property
    def precision(self) -> pd.Series:
        """For each of the cascade's derivatives, the size below which it counts as zero."""
        nets = self._cascade
        return pd.Series({self._label(powers): size / nets.unit(powers) for powers, size in nets.precision.items()})

    def error_split(self, X: Any = None, y: Any = None) -> pd.DataFrame:
        """Absolute errors of the network against y (Li's ε), the polynomial against the network (δ), and in total.

        On the polynomial's own rows by default. Without a y there is only δ.
        """
        data = self.task.data
        if X is not None or y is not None:
            data = dataset(data.x if X is None else X, y, inputs=self.inputs, by_name=data.inputs_named)
        network, own = self.task.network(data.x), self.form.values(data.x, self.inputs)
        gaps = {"polynomial": own - network}
        if data.measured:
            truth = data.y[:, data.outputs.index(self.target) if self.target in data.outputs else 0]
            gaps = {"network": network - truth, **gaps, "total": own - truth}
        rows = {
            name: (np.average(np.abs(gap), weights=data.weights), rms(gap, data.weights), np.abs(gap).max())
            for name, gap in gaps.items()
        }
        return pd.DataFrame.from_dict(rows, "index", columns=["mean", "rms", "largest"])

    def extrapolate(self, X: Any) -> Extrapolation:
        """Formula and network side by side at any points, with how much the rows leave in doubt there."""
        return extrapolation(self.task, self.expansion.series, self.ended, self._points(X))

    def versus(self, law: Any) -> Verdict:
        """Whether the rows can tell this polynomial from another law: formula text, a Formula or a function."""
        return verdict(self.task, self.expansion.series, law)

    @cached_property
    def printed(self) -> Expression:
        """With the fewest digits that keep the reported error true."""
        x = self.task.x[:: -(-len(self.task.x) // PRINTING_ROWS)]
        if self.expansion.refit:
            return self.evidence.printed
        if self.expansion.region is not None:
            low, high = np.array(list(self.expansion.region.values())).T
            x = low + (high - low) * even_points(256, len(low), 0)
        values = self.form.values(x, self.inputs)
        error = rms(values - self.task.network(x))
        return rounded(self.form, x, self.inputs, min(error, 1e-3 * spread(values)) if self.expansion.region else error)

    def __repr__(self) -> str:
        if self.expansion.region is not None:  # a score over all the rows would say nothing of a local expansion
            return "\n  ".join([self.with_legend(), *self.checks])
        return super().__repr__()

    @property
    def _cascade(self) -> Cascade:
        if not isinstance(self.expansion, Cascaded):
            raise PellucidError("Only the cascade learns derivatives. Call taylor with method='cascade'.")
        return self.expansion.cascade

    def _label(self, powers: Powers) -> str:
        names: Array = np.repeat(['"f"' if name == "f" else text(Symbol(name)) for name in self.inputs], powers)
        return " ".join(map(str, names)) or "f"
