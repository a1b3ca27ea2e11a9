"""The kernels of a model that only some of the rows trained. The others have no influence."""

from functools import cached_property

import numpy as np

from pellucid.data.columns import Array, Positions
from pellucid.kernels.base import FittedRows, Kernels, LeftOut
from pellucid.numerics.blocks import row_blocks


class SubsetKernels(Kernels):
    """`inner` is over the rows of `fit` where `trained` holds, with their weights scaled to a mean of 1."""

    def __init__(self, fit: FittedRows, trained: np.ndarray, inner: Kernels) -> None:
        self.fit, self.trained, self._inner, self.refits = fit, trained, inner, inner.refits
        self._unit = float(fit.weights[trained].mean())

    @property
    def on_training_rows(self) -> Kernels:
        return self._inner

    def kernel(self, x: Array) -> Array:
        return self._scattered(self._inner.kernel(x).T).T

    @cached_property
    def leverage(self) -> Array:
        return self._scattered(self._inner.leverage)

    @property
    def dof(self) -> float:
        return self._inner.dof

    def variance(self, x: Array) -> Array:
        return self._inner.variance(x) / self._unit

    def covariance(self, x: Array) -> Array:
        return self._inner.covariance(x) / self._unit

    def pull_back(self, coefficients: Array) -> Array:
        pulled, others = self._inner.pull_back(coefficients[self.trained]), np.flatnonzero(~self.trained)
        for block in row_blocks(len(others), len(self.fit)):
            pulled += self._inner.kernel(self.fit.x[others[block]]).T @ coefficients[others[block]]
        return self._scattered(pulled)

    def left_out(self, groups: Positions | None) -> LeftOut:
        own = None if groups is None else np.unique(groups[self.trained], return_inverse=True)[1]
        return self.with_held_out(self._inner.left_out(own))

    def with_held_out(self, inner: LeftOut) -> LeftOut:
        """The training rows' results, with the plain residuals of the others in their places."""
        residuals, variances = self.fit.residuals, self._scattered(inner.variances / self._unit)
        residuals[self.trained], variances[~self.trained] = inner.residuals, self.variance(self.fit.x[~self.trained])
        return LeftOut(residuals, variances)

    def _scattered(self, values: Array) -> Array:
        whole = np.zeros((len(self.fit), *values.shape[1:]))
        whole[self.trained] = values
        return whole
