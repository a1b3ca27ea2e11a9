"""The kernels of a mean of models are the mean of their kernels."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from pellucid.data.columns import Array, Positions
from pellucid.kernels.base import FittedRows, Kernels, LeftOut


class Committee(Kernels):
    def __init__(self, fit: FittedRows, members: Sequence[Kernels]) -> None:
        self.fit, self._members = fit, members

    def kernel(self, x: Array) -> Array:
        return self._mean(lambda member: member.kernel(x))

    @cached_property
    def leverage(self) -> Array:
        return self._mean(lambda member: member.leverage)

    @property
    def dof(self) -> float:
        return sum(member.dof for member in self._members) / len(self._members)

    def variance(self, x: Array) -> Array:
        return self._mean(lambda member: member.variance(x))

    def covariance(self, x: Array) -> Array:
        return self._mean(lambda member: member.covariance(x))

    def block(self, rows: Positions) -> Array:
        return self._mean(lambda member: member.block(rows))

    def apply(self, targets: Array) -> Array:
        return self._mean(lambda member: member.apply(targets))

    def pull_back(self, coefficients: Array) -> Array:
        return self._mean(lambda member: member.pull_back(coefficients))

    def effective_parameters(self) -> dict[str, float]:
        counts = [member.effective_parameters() for member in self._members]
        return {name: sum(count[name] for count in counts) / len(counts) for name in counts[0]}

    def left_out(self, groups: Positions | None) -> LeftOut:
        each = [member.left_out(groups) for member in self._members]
        singly = np.array([found.residuals for found in each])
        return LeftOut(singly.mean(0), np.mean([found.variances for found in each], axis=0), singly)

    def _mean(self, ask: Callable[[Kernels], Array]) -> Array:
        first, *others = self._members
        return sum(map(ask, others), ask(first)) / len(self._members)
