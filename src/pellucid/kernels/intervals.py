"""Intervals for a trained model, from the residuals that it would have had without each row.

A left-out residual holds the noise and the curve's own error, so its spread is `noise * sqrt(1 + variance)`. Dividing
the second factor out leaves residuals that show how the noise varies, and how many noise widths hold a given share.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pellucid.data.columns import Array
from pellucid.data.dataset import Dataset
from pellucid.kernels.base import KernelEstimate, LeftOut, leave_rows_out
from pellucid.kernels.optimism import CorrectedResiduals, corrected, factors, quantiles, toward_held_out
from pellucid.kernels.subset import SubsetKernels
from pellucid.network.model import Holdout
from pellucid.numerics.blocks import row_blocks
from pellucid.numerics.clusters import Clusters, find_blocks, find_clusters
from pellucid.numerics.noise import Noise, estimate_noise, t_quantile
from pellucid.numerics.scores import rms

INTERPOLATING = 0.9  # degrees of freedom for each row


@dataclass(frozen=True, eq=False)
class Calibration:
    estimate: KernelEstimate
    data: Dataset

    @property
    def interpolates(self) -> bool:
        """Whether the residuals are too small to say anything of the noise, and nothing was measured instead."""
        estimate, kernels = self.estimate, self.estimate.kernels
        measured = (
            estimate.held_out or kernels.refits or estimate.holdout is not None or isinstance(kernels, SubsetKernels)
        )
        return not measured and kernels.dof > INTERPOLATING * kernels.fit.distinct

    @property
    def seen(self) -> float:
        """How far the residuals look like those of rows that trained the model, from 0 to 1."""
        if self.estimate.certain or self.estimate.external is None:
            return float(not self.estimate.held_out)
        return self._corrected.seen

    @cached_property
    def left_out(self) -> LeftOut:
        kernels, fit = self.estimate.kernels, self.estimate.kernels.fit
        if isinstance(kernels, SubsetKernels):
            return self._of_mixed_rows(kernels)
        found = self._by_kernels
        if self.estimate.held_out:
            return replace(found, residuals=fit.residuals)
        if self.estimate.holdout is not None:
            return replace(found, residuals=found.residuals * self._optimism(self.estimate.holdout))
        if self.estimate.external is not None:
            return replace(found, residuals=self._corrected.residuals)
        return found

    @cached_property
    def _by_kernels(self) -> LeftOut:
        kernels, fit = self.estimate.kernels, self.estimate.kernels.fit
        found = kernels.left_out(self.data.groups)
        if self.interpolates:  # residuals near zero over slacks near zero; the linear smoother's own ratio is sound
            own = leave_rows_out(fit.y - kernels.apply(fit.y[:, None])[:, 0], kernels.leverage * fit.copies, fit)
            return own if rms(own.residuals) > rms(found.residuals) else found
        return found

    @cached_property
    def _corrected(self) -> CorrectedResiduals:
        return corrected(self.estimate, self._by_kernels, self.data.groups)

    def _optimism(self, holdout: Holdout) -> Array:
        """For each row, the factor by which networks' real errors on new rows exceeded their left-out residuals."""
        kernels, found = self.estimate.kernels, self._by_kernels
        like = found if self.data.groups is None or holdout.grouped else kernels.left_out(None)
        claimed = quantiles(like.residuals if like.singly is None else like.singly, kernels.fit.weights)
        ratios = quantiles(np.array(holdout.quantiles)) / claimed
        return np.maximum(factors(found.residuals, kernels.fit.weights, ratios), 1)

    def _of_mixed_rows(self, kernels: SubsetKernels) -> LeftOut:
        trained, fit, groups = kernels.trained, kernels.fit, self.data.groups
        own = replace(self.estimate, kernels=kernels.on_training_rows)
        inner = Calibration(own, self.data.take(np.flatnonzero(trained))).left_out
        if self.estimate.external is not None:
            new = ~trained if groups is None else ~np.isin(groups, groups[trained])
            drawn = toward_held_out(inner.residuals, fit.weights[trained], fit.residuals[new], fit.weights[new])
            inner = replace(inner, residuals=drawn)
        return kernels.with_held_out(inner)

    @cached_property
    def standardised(self) -> Array:
        """Left-out residuals with the spread of the noise in a row of average weight."""
        return self.left_out.residuals / np.sqrt(1 / self.estimate.kernels.fit.weights + self.left_out.variances)

    @cached_property
    def noise(self) -> Noise:
        """Of a row of average weight."""
        return self._estimated(self.standardised)

    @cached_property
    def scatter(self) -> Noise:
        """Of a new row. Its weight is unknown, so it is taken to be like that of the rows around it."""
        weights = self.data.weights
        return self._estimated(self.standardised / np.sqrt(weights)) if np.ptp(weights) else self.noise

    @cached_property
    def clusters(self) -> Clusters | None:
        """Rows that share their errors, and so settle the curve less well than as many independent ones would."""
        if self.estimate.held_out or self.estimate.method == "perturb":
            return None
        return find_clusters(self.data, self.standardised) or find_blocks(self.standardised)

    def shifts(self, kernels: Array) -> Array:
        """How far each cluster's errors move what `kernels`, of shape (rows, any), sum to. Shape (clusters, any)."""
        assert self.clusters is not None
        return self.clusters.totals(kernels * self._without_cluster[:, None]) * np.sqrt(1 - 1 / self.clusters.count)

    def noise_at(self, x: Array, predicted: Array) -> Array:
        return self.noise.at(np.column_stack([x, predicted]))

    def half_width(self, x: Array, predicted: Array, level: float, kind: str) -> Array:
        kernels = self.estimate.kernels
        curve = self.noise_at(x, predicted) * np.sqrt(kernels.variance(x))
        if kind == "measurement":
            return self.scatter.quantile(level) * np.hypot(self.scatter.at(np.column_stack([x, predicted])), curve)
        independent = t_quantile(level, self.noise.freedom) * curve
        if self.clusters is None:
            return independent
        blocks = row_blocks(len(x), len(self.data))
        shared = np.concatenate([np.hypot.reduce(self.shifts(kernels.kernel(x[rows]).T), 0) for rows in blocks])
        return np.maximum(independent, t_quantile(level, self.clusters.count - 1) * shared)

    @cached_property
    def _without_cluster(self) -> Array:
        if self.clusters is None or self.data.groups is not None:
            return self.left_out.residuals
        return self.estimate.kernels.left_out(self.clusters.codes).residuals

    def _estimated(self, residuals: Array) -> Noise:
        fit = self.estimate.kernels.fit
        used = 0.0 if self.estimate.held_out or self.estimate.kernels.refits else self.estimate.kernels.dof
        return estimate_noise(residuals, np.column_stack([fit.x, fit.fitted]), max(len(fit) - used, len(fit) / 4))
