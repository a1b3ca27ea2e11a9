"""Kernels of the form `S = K (K + λI)⁻¹`, for when weights outnumber rows or are never written down."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from pellucid.data.columns import Array, Positions
from pellucid.kernels.base import FittedRows, Kernels
from pellucid.kernels.weight_space import factored
from pellucid.numerics.blocks import gram, row_blocks, tensor
from pellucid.numerics.cholesky import inverse_diagonal
from pellucid.numerics.triangular import solved, whitened


@dataclass(frozen=True)
class PriorCovariance:
    """The covariance function K, away from the rows."""

    with_rows: Callable[[Array], tuple[Tensor, Tensor]]  # K(points, rows), and the diagonal of K(points, points)
    among: Callable[[Array], Tensor]  # K(points, points)


class RowGram:
    """`√W K √W` over the rows. With `intercept` the features behind K are centred, which leaves the intercept free."""

    def __init__(self, fit: FittedRows, matrix: Tensor, prior: PriorCovariance, intercept: bool) -> None:
        """`matrix` is K, and is overwritten."""
        self._prior, self.root = prior, tensor(np.sqrt(fit.weights), matrix.device)
        self.shares = tensor(fit.weights / fit.weights.sum() * intercept, matrix.device)
        self._means = matrix @ self.shares
        self._grand = self._means @ self.shares
        halves = self._means - self._grand / 2
        self.matrix = matrix.sub_(halves).sub_(halves[:, None])
        if np.ptp(fit.weights) or fit.weights[0] != 1:
            self.matrix.mul_(self.root).mul_(self.root[:, None])

    def at(self, x: Array) -> tuple[Tensor, Tensor]:
        between, own = self._prior.with_rows(x)
        means = between @ self.shares
        return (between - means[:, None] - self._means + self._grand) * self.root, own - 2 * means + self._grand

    def among(self, x: Array) -> Tensor:
        halves = self._prior.with_rows(x)[0] @ self.shares - self._grand / 2
        return self._prior.among(x) - halves - halves[:, None]


class RowSpace(Kernels):
    def __init__(self, fit: FittedRows, row_gram: RowGram, damping: float) -> None:
        self.fit, self._gram, self._damping = fit, row_gram, damping
        self._factor = factored(row_gram.matrix, damping)
        self._level = float(row_gram.shares.sum()) / fit.weights.sum()  # the intercept's variance

    def kernel(self, x: Array) -> Array:
        dual = solved(self._factor, self._gram.at(x)[0].T).T
        if self._gram.shares.any():  # rounding leaves a trace of the constant, which a small damping magnifies
            dual -= (dual @ self._gram.root)[:, None] * self._gram.shares / self._gram.root
        return (dual * self._gram.root + self._gram.shares).numpy(force=True)

    @cached_property
    def leverage(self) -> Array:
        """The diagonal of `_matrix`, without the rest."""
        constant = self._gram.shares.sqrt()
        along = solved(self._factor, constant[:, None])[:, 0]
        slack = inverse_diagonal(self._factor) - constant * (2 * along - constant * (constant @ along))
        return (1 - self._damping * slack).numpy(force=True)

    def variance(self, x: Array) -> Array:
        parts = []
        for points in row_blocks(len(x), len(self.fit)):
            between, own = self._gram.at(x[points])
            explained = whitened(self._factor, between.T).square_().sum(0)
            parts.append((own - explained).clamp(min=0) / self._damping)
        return torch.cat(parts).numpy(force=True) + self._level

    def covariance(self, x: Array) -> Array:
        explained = gram(whitened(self._factor, self._gram.at(x)[0].T))
        return ((self._gram.among(x) - explained) / self._damping).numpy(force=True) + self._level

    def apply(self, targets: Array) -> Array:
        weights = self.fit.weights[:, None]
        return self.pull_back(weights * targets) / weights

    def pull_back(self, coefficients: Array) -> Array:
        root, constant = self._gram.root[:, None], self._gram.shares.sqrt()[:, None]
        right = tensor(coefficients, root.device) / root
        dual = solved(self._factor, right - constant * (constant.T @ right))
        return coefficients - (self._damping * root * (dual - constant * (constant.T @ dual))).numpy(force=True)

    def effective_parameters(self) -> dict[str, float]:
        return {"Moody": self.dof, "MacKay": self.dof}  # for a linear model they are both the trace

    def block(self, rows: Positions) -> Array:
        return self._matrix[np.ix_(rows, rows)]

    @cached_property
    def _matrix(self) -> Array:
        """S, as `I - λ (K + λI)⁻¹` away from the constant."""
        slack, constant = torch.cholesky_inverse(self._factor).mul_(self._damping), self._gram.shares.sqrt()
        slack -= torch.outer(constant, constant @ slack)
        slack -= torch.outer(slack @ constant, constant)
        slack.mul_(-self._gram.root).div_(self._gram.root[:, None]).diagonal().add_(1)
        return slack.numpy(force=True)
