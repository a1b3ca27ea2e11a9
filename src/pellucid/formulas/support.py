"""What the rows say of a fitted form: its residuals, the kernel of its constants, their error bars and its band."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from torch import Tensor

from pellucid.data.columns import Array
from pellucid.errors import PellucidError
from pellucid.formulas.bands import Band, Curve
from pellucid.formulas.constants import Problem
from pellucid.formulas.rivals import Contest, contest
from pellucid.formulas.task import Finding, Task
from pellucid.formulas.uncertainty import NO_ERROR_BARS, Design, ErrorBars, error_bars, from_known_errors
from pellucid.kernels import network_smoothers
from pellucid.kernels.base import FittedRows, KernelEstimate
from pellucid.kernels.clusters import Clusters, find_clusters
from pellucid.kernels.results import Smoother
from pellucid.kernels.weight_space import WeightSpace
from pellucid.numerics.blocks import tensor
from pellucid.numerics.noise import estimate_noise
from pellucid.numerics.scores import rms


@dataclass(frozen=True, eq=False)
class Support:
    """Everything is worked out when first asked for, since for source "network" it takes the network's smoother."""

    task: Task
    finding: Finding
    errors: str

    @cached_property
    def values(self) -> Array:
        return self.finding.form.values(self.task.x, self.task.data.inputs)

    @cached_property
    def root_weights(self) -> Array:
        """Of the fit: the user's weights, times the finding's."""
        weights = self.task.weights * (1 if self.finding.weights is None else self.finding.weights)
        return np.sqrt(weights / weights.mean())

    @cached_property
    def residuals(self) -> Array:
        """Weighted as in the fit."""
        return (self.task.targets - self.values) * self.root_weights

    @property
    def exact(self) -> bool:
        return rms(self.residuals) <= 1e-11 * rms(self.task.targets * self.root_weights)

    @property
    def printing_error(self) -> float:
        """The error that rounding for print must respect. A relative fit has to hold at its smallest values too."""
        limits = [rms(self.task.targets - self.values), rms(self.residuals)] if self.finding.refit else []
        limits += [] if self.finding.room is None else [self.finding.room]
        return min(limits, default=2e-5 * rms(self.values))

    @cached_property
    def design(self) -> Design:
        slopes = self.finding.form.linearise(self.task.x, self.task.data.inputs)[1]
        return Design.of(np.nan_to_num(slopes, posinf=0, neginf=0) * self.root_weights[:, None])

    @property
    def has_error_bars(self) -> bool:
        return self.task.data.measured and self.finding.refit

    @cached_property
    def kernel(self) -> Array:
        """The slope of each constant in each row's target, (rows, constants): `(GᵀG)⁻¹ Gᵀ`, times S for a network."""
        if not self.has_error_bars:
            raise PellucidError(NO_ERROR_BARS)
        direct = self.design.basis @ self.design.to_constants * self.root_weights[:, None]
        if self.task.source == "data":
            return direct
        link, measured = self._smoother.link, self.task.data.y[:, 0]
        through = self._smoother.kernels.pull_back(direct * link.slope(self.task.predictions)[:, None])
        return through / link.slope(measured)[:, None]

    @cached_property
    def bars(self) -> ErrorBars:
        data = self.task.data
        if not self.has_error_bars or (self.task.source == "network" and self._smoother.rows == "held-out"):
            return ErrorBars(np.full((1, len(self.finding.form.constants)), np.nan), 1, "none")
        if self.task.source == "network":
            return self._through_network()
        features = np.column_stack([data.x, self.values])
        bars = error_bars(self.design, self.residuals, features, self.clusters, self.errors, self.finding.approximate)
        if data.sigma is None or self.finding.weights is not None:
            return bars
        return from_known_errors(
            self.design, bars, float(data.sigma[0] * self.root_weights[0]), self.chi_square, self.errors
        )

    def _through_network(self) -> ErrorBars:
        smoother, method = self._smoother, "through the network's kernels"
        kernel, clusters = self.kernel * smoother.link.slope(self.task.data.y), smoother.calibration.clusters
        if clusters is None or self.errors == "classical":
            return ErrorBars.of(kernel * smoother.row_noise[:, None], len(kernel) - smoother.dof, method)
        return ErrorBars.of(smoother.calibration.shifts(kernel), clusters.count - 1, f"{method}, over {clusters}")

    @property
    def chi_square(self) -> float:
        """Reduced, for known measurement errors."""
        sigma = self.task.data.sigma
        assert sigma is not None
        return float(np.square((self.task.data.y[:, 0] - self.values) / sigma).sum() / max(self.design.freedom, 1))

    @cached_property
    def clusters(self) -> Clusters | None:
        return None if self.exact else find_clusters(self.task.data, self.residuals)

    @cached_property
    def contest(self) -> Contest | None:
        """None for a form that was given, not searched for, and for one that the rows match exactly."""
        if not (self.finding.candidates and self.finding.refit and self.task.source == "data") or self.exact:
            return None
        problem = Problem(self.task.x, self.task.data.inputs, self.task.targets, self.root_weights**2)
        return contest(
            self.finding.form, self.finding.candidates, problem, self.clusters.codes if self.clusters else None
        )

    @cached_property
    def band(self) -> Band | None:
        fitted = self.finding.refit or self.finding.room is not None
        if not (self.task.data.measured and fitted and self.design.freedom > 0):
            return None
        rivals = [
            Curve(form, replace(self, finding=replace(self.finding, form=form)).bars)
            for form in (self.contest.rivals if self.contest else ())
        ]
        residuals = self.task.data.y[:, 0] - self.values  # unweighted, as a new row's weight is unknown
        studentised = residuals / np.sqrt(np.maximum(1 - self.design.leverage, 1e-3))
        noise = estimate_noise(studentised, np.column_stack([self.task.x, self.values]), self.design.freedom)
        return Band(Curve(self.finding.form, self.bars), tuple(rivals), noise, self.finding.approximate)

    def own_smoother(self) -> Smoother:
        if self.task.source != "data":
            raise PellucidError("This formula was not fitted to the rows themselves. Find it with source='data'.")
        form, data, to_basis = self.finding.form, self.task.data, self.design.to_constants.T
        fit = FittedRows(
            data.x, self.task.targets, self.root_weights**2 + 1e-12, partial(form.values, inputs=data.inputs)
        )

        def features(x: Array) -> Tensor:
            return tensor(np.nan_to_num(form.linearise(x, data.inputs)[1], posinf=0, neginf=0) @ to_basis)

        kernels = WeightSpace(fit, features, tensor(np.eye(to_basis.shape[1])))
        return Smoother(
            data, KernelEstimate(kernels, "closed form", "near its best constants, a formula is linear in them")
        )

    @cached_property
    def _smoother(self) -> Smoother:
        return network_smoothers(self.task.require_model(), self.task.data)[0]
