"""How far to trust a fit: the rows that each prediction rests on, its degrees of freedom, and intervals."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pellucid.checks import Checks, Concern
from pellucid.data.columns import Array, query_points
from pellucid.data.dataset import Dataset
from pellucid.data.series import find_series
from pellucid.display import Displayed, counted
from pellucid.errors import PellucidError
from pellucid.kernels.base import FittedRows, KernelEstimate, Kernels
from pellucid.kernels.diagnostics import bias_variance, degrees_of_freedom, influence, reconstruction, shape
from pellucid.kernels.intervals import Calibration
from pellucid.kernels.perturbation import Perturbation
from pellucid.kernels.significance import test_inputs
from pellucid.kernels.subset import SubsetKernels
from pellucid.kernels.suggestion import suggest
from pellucid.network.links import IDENTITY, Link
from pellucid.numerics.noise import check_interval
from pellucid.numerics.region import Region
from pellucid.numerics.scores import Score, rms, score
from pellucid.outputs import ByOutput

MOST_ELEMENTS = 4 * 10**8  # of a matrix of kernels: 3.2 GB


@dataclass(frozen=True, eq=False, repr=False)
class Smoother(Displayed):
    """One output's fit as a weighted sum of its targets, `prediction ≈ S y` (Burgess, 1996).

    Arrays over rows follow the rows as given: one left out, or of weight 0, has no influence and a NaN residual.
    For a network that predicts a logarithm, kernels and residuals are on that scale, and intervals are mapped back.
    """

    data: Dataset
    estimate: KernelEstimate
    link: Link = IDENTITY

    @property
    def method(self) -> str:
        """How the kernels were found. The repr also says why."""
        return self.estimate.method

    @property
    def rows(self) -> str:
        """What is known of the rows: that they are "training" ones, "held-out" or "mixed"; or else "unknown"."""
        if not self.estimate.certain:
            return "unknown"
        return (
            "held-out"
            if self.estimate.held_out
            else "mixed"
            if isinstance(self.estimate.kernels, SubsetKernels)
            else "training"
        )

    @property
    def rests_on_rows(self) -> bool:
        """Whether some of the rows trained the model, or look as if they did. If not, influence means nothing."""
        return self.calibration.seen > 0.5

    @property
    def fit(self) -> FittedRows:
        return self.estimate.kernels.fit

    @cached_property
    def dof(self) -> float:
        """The degrees of freedom that the fit used: the trace of S. NaN for held-out rows, which cannot tell."""
        return np.nan if self.estimate.held_out else self.estimate.kernels.dof

    @property
    def leverage(self) -> Array:
        """The diagonal of S: how far each row pulls its own prediction. Zero for held-out rows."""
        return self.data.scatter(
            np.zeros(len(self.data)) if self.estimate.held_out else self.estimate.kernels.leverage, 0.0
        )

    @property
    def loo_residuals(self) -> Array:
        """Each target less its prediction by the model fitted without that row, or without that row's group."""
        return self.data.scatter(self.calibration.left_out.residuals, np.nan)

    @property
    def loo(self) -> Score:
        """The error to expect on new rows, from `loo_residuals`."""
        return score(self.fit.y - self.calibration.left_out.residuals, self.fit.y, self.fit.weights)

    @property
    def gcv(self) -> float:
        """Generalised cross-validation's estimate of the RMSE on new rows."""
        fit = self.estimate.kernels.on_training_rows.fit
        return rms(fit.residuals, fit.weights) / max(1 - self.dof / len(fit), 1e-12)

    @cached_property
    def reconstruction(self) -> float:
        """Burgess's test of the kernels: the correlation of `S y` with the model's own predictions."""
        return reconstruction(self.kernels.on_training_rows)

    @cached_property
    def checks(self) -> Checks:
        """What was read, chosen and noticed, in plain sentences."""
        checks, kernels = (*self.data.checks, *self.estimate.checks), self.estimate.kernels.on_training_rows
        if self.link != IDENTITY:
            checks += (f"Kernels, residuals and errors refer to the {self.link.name} of {self.data.outputs[0]!r}.",)
        checks += self._on_the_rows()
        if self.estimate.held_out:
            return checks
        if isinstance(kernels, Perturbation) and kernels.probed:
            error = kernels.probe_traces.std(ddof=1) / np.sqrt(len(kernels.probe_traces))
            checks += (f"The degrees of freedom come from random probes: {self.dof:.1f} ± {error:.1f}.",)
        if self.data.groups is None and (series := find_series(self.data)) is not None:
            checks += (
                f"The rows form {series}. Left-out errors and intervals hold for a new row of a known series; "
                "give the series as groups to have them hold for a new one.",
            )
        if self.calibration.interpolates and self.rests_on_rows:
            checks += (
                Concern(
                    f"The model uses {self.dof:.1f} degrees of freedom on {counted(len(self.fit), 'row')}, so its "
                    "residuals say little of the noise. Intervals need held-out rows to be trusted."
                ),
            )
        return checks

    def predict(self, X: Any) -> Array:
        """The prediction at each row, in the target's units."""
        return self.link.undo(self.fit.predict(self.points(X)))

    def kernel(self, X: Any) -> Array:
        """The slope of each new prediction in each row's target, shape (new rows, rows)."""
        x = self.points(X)
        self._require_room(len(x))
        return self.data.scatter(self.kernels.kernel(x), 0.0, axis=1)

    def matrix(self) -> Array:
        """S itself, shape (rows, rows). Time and memory grow with the square of the rows."""
        self._require_room(len(self.data.given))
        return self.data.scatter(self.data.scatter(self.kernels.kernel(self.data.x), 0.0, axis=1), 0.0)

    def interval(self, X: Any, level: float = 0.9, kind: str = "measurement") -> tuple[Array, Array]:
        """Lower and upper bounds for a new measurement at each row, or with kind="mean" for the true curve."""
        check_interval(level, kind)
        x = self.points(X)
        centre = self.fit.predict(x)
        half_width = self.calibration.half_width(x, centre, level, kind)
        return self.link.undo(centre - half_width), self.link.undo(centre + half_width)

    def outside(self, X: Any) -> np.ndarray:
        """Whether each row lies away from the measured ones, even if every input by itself is in range."""
        return self._region.outside(self.points(X))

    def noise(self, X: Any) -> Array:
        """The standard deviation of a new measurement at each row."""
        x = self.points(X)
        return self.calibration.scatter.at(np.column_stack([x, self.fit.predict(x)]))

    def influence(self) -> pd.DataFrame:
        """For each row used: its residuals, leverage and Cook's distance, and whether it is an outlier."""
        return self._influence.copy()

    def rests_on(self, row: Any, count: int = 10) -> pd.DataFrame:
        """The rows whose targets move one prediction most: the weight of each, then its inputs and target."""
        x = self.points(row)
        if len(x) != 1:
            raise PellucidError(f"rests_on takes one row, but got {len(x):,}. For several, use .kernel(X).")
        weights = self.kernels.kernel(x)[0]
        top = np.argsort(-np.abs(weights), kind="stable")[:count]
        values = np.column_stack([weights[top], self.data.x[top], self.data.y[top]])
        return pd.DataFrame(values, self.data.labels[top], ["kernel weight", *self.data.inputs, *self.data.outputs])

    def suggest(self, count: int, at: Mapping[str, Any] | None = None, seed: int = 0) -> pd.DataFrame:
        """The new runs that would cut the prediction's variance over the region of the rows most, the best first.

        Each is a combination of inputs like the rows', chosen as if the runs before it had been made.
        at: inputs that are fixed or limited, as in `{"metal": "tin", "speed": 3, "load": (10, 20)}`.
        """
        return suggest([self.kernels], self.data, count, at, seed)

    def degrees_of_freedom(self) -> pd.Series:
        """Each definition of the degrees of freedom, beside Moody's and MacKay's effective parameters."""
        return degrees_of_freedom(self.kernels.on_training_rows)

    def shape(self, X: Any) -> pd.DataFrame:
        """The size and shape of the kernel at each row: the rows it averages, its width in each input, and more."""
        return shape(self.kernels, self.points(X), self.data.inputs)

    def bias_variance(self, X: Any) -> pd.DataFrame:
        """The prediction's bias and variance at each row, as far as the kernels show them."""
        return bias_variance(self.kernels, self.points(X), self.row_noise)

    def test_inputs(self) -> pd.DataFrame:
        """For each input: the size of its effect, and the p-value of "it adds nothing to the other inputs"."""
        noise = rms(self.calibration.left_out.residuals, self.fit.weights)
        return test_inputs(self.fit, self.data, noise, 1.0 if self.estimate.held_out else self.dof)

    @property
    def kernels(self) -> Kernels:
        if self.estimate.held_out:
            raise PellucidError(
                f"These rows {'did not train' if self.estimate.certain else 'do not seem to have trained'} the model, "
                "so its predictions do not rest on them. "
                "Give the training rows or, if these are they, say rows='training'."
            )
        return self.estimate.kernels

    @cached_property
    def calibration(self) -> Calibration:
        return Calibration(self.estimate, self.data)

    @property
    def row_noise(self) -> Array:
        """The standard deviation of each row's target."""
        return self.calibration.noise_at(self.fit.x, self.fit.fitted) / np.sqrt(self.fit.weights)

    def points(self, X: Any) -> Array:
        return query_points(X, self.data.inputs, self.data.inputs_named)

    @property
    def heading(self) -> str:
        used = f"{self.dof:.1f} degrees of freedom"
        if self.estimate.held_out:
            used = "held out" if self.estimate.certain else "which look new"
        elif not self.estimate.certain:
            used += " if they trained it"
        return (
            f"Smoother of {self.data.outputs[0]}: {counted(len(self.fit), 'row')}, {used}\n"
            f"  method {self.method}, because {self.estimate.reason}"
        )

    @property
    def left_out_predictions(self) -> Array:
        """For the rows used, in the target's own units."""
        return self.link.undo(self.fit.y - self.calibration.left_out.residuals)

    @cached_property
    def _influence(self) -> pd.DataFrame:
        return influence(self.kernels, self.calibration).set_index(self.data.labels)

    @cached_property
    def _region(self) -> Region:
        return Region(self.data.x)

    def __repr__(self) -> str:
        return "\n  ".join([self.heading, *self.checks])

    def _on_the_rows(self) -> Checks:
        trained, rows = len(self.estimate.kernels.on_training_rows.fit), len(self.fit)
        if self.rows == "training":
            return ()
        if self.rows == "held-out":
            return (
                "These rows did not train the model, so they have no influence, and their residuals give the error.",
            )
        if self.rows == "mixed":
            return (
                f"{trained:,} of the {rows:,} rows trained the model, and give its kernels and degrees of freedom. "
                "The others count with their plain residuals.",
            )
        if self.rests_on_rows:
            effect = (
                "The stated error and intervals allow for that; degrees of freedom and influence assume that all did."
            )
        else:
            effect = "They look like new rows, whose plain residuals give the error, and which have no real influence."
        return (f"It is not known which of these rows trained the model. {effect} If you know, use rows= or --rows.",)

    def _require_room(self, points: int) -> None:
        if points * len(self.data.given) > MOST_ELEMENTS:
            raise PellucidError(
                f"Kernels of {points:,} points on {len(self.data.given):,} rows would take "
                f"{8e-9 * points * len(self.data.given):,.0f} GB. Use .leverage, .rests_on(row), or fewer points."
            )


class Smoothers(ByOutput[Smoother]):
    """A Smoother for each output, as in `s["CO"]`. Members are those of Smoother, and arrays gain a last axis."""

    @property
    def dof(self) -> Array:
        return self._stacked(lambda smoother: smoother.dof)

    @property
    def leverage(self) -> Array:
        return self._stacked(lambda smoother: smoother.leverage)

    @property
    def loo_residuals(self) -> Array:
        return self._stacked(lambda smoother: smoother.loo_residuals)

    @property
    def gcv(self) -> Array:
        return self._stacked(lambda smoother: smoother.gcv)

    def noise(self, X: Any) -> Array:
        return self._stacked(lambda smoother: smoother.noise(X))

    def outside(self, X: Any) -> np.ndarray:
        return next(iter(self.values())).outside(X)

    def predict(self, X: Any) -> Array:
        return self._stacked(lambda smoother: smoother.predict(X))

    def kernel(self, X: Any) -> Array:
        return self._stacked(lambda smoother: smoother.kernel(X))

    def matrix(self) -> Array:
        return self._stacked(Smoother.matrix)

    def interval(self, X: Any, level: float = 0.9, kind: str = "measurement") -> tuple[Array, Array]:
        lower, upper = self._stacked(lambda smoother: smoother.interval(X, level, kind))
        return lower, upper

    def suggest(self, count: int, at: Mapping[str, Any] | None = None, seed: int = 0) -> pd.DataFrame:
        """Runs that each measure every output, and cut the greatest share of their variances together."""
        return suggest([each.kernels for each in self.values()], next(iter(self.values())).data, count, at, seed)

    def influence(self) -> pd.DataFrame:
        return pd.concat({name: smoother.influence() for name, smoother in self.items()}, axis=1)
