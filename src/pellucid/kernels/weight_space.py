"""Kernels of the form `S = Φ H⁻¹ Φᵀ W`, with one column of Φ for each weight. Time is linear in the rows."""

from collections.abc import Callable, Iterator
from functools import cached_property, reduce

import numpy as np
import torch
from torch import Tensor

from pellucid.data.columns import Array, Positions
from pellucid.errors import PellucidError
from pellucid.kernels.base import LEAST_SLACK, FittedRows, Kernels
from pellucid.numerics.blocks import blocks_of, gram, row_blocks, tensor
from pellucid.numerics.cholesky import cholesky
from pellucid.numerics.jobs import over_rows
from pellucid.numerics.products import product
from pellucid.numerics.triangular import solved, whitened

Features = Callable[[Array], Tensor]  # points to (points, weights)
FLOOR = 1e-13  # relative to the largest curvature; what is added so that a singular matrix can be factored


def moments(
    features: Features, fit: FittedRows, width: int, columns: Array, n_jobs: int | None
) -> tuple[Tensor, Tensor]:
    """`Φᵀ W Φ` and `Φᵀ W columns`. `features` must return a tensor of its own, as it is scaled in place."""
    x, weights = fit.x, fit.weights

    def of_block(rows: slice) -> tuple[Tensor, Tensor]:
        block = features(x[rows])
        root = tensor(np.sqrt(weights[rows, None]), block.device)
        block *= root
        return gram(block), block.T @ (root * tensor(columns[rows], block.device))

    def of_share(share: slice) -> tuple[Tensor, Tensor]:
        return reduce(_added, map(of_block, blocks_of(share, width)))

    return reduce(_added, over_rows("Summing over the rows", of_share, len(fit), width, n_jobs))


def _added(totals: tuple[Tensor, Tensor], parts: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
    return totals[0].add_(parts[0]), totals[1].add_(parts[1])


def factored(curvature: Tensor, diagonal: Tensor | float) -> Tensor:
    """Cholesky's factor of `curvature + diag(diagonal)`, for curvature that is positive apart from rounding."""
    sizes = curvature.diagonal().abs()
    floor = FLOOR * sizes + FLOOR**2 * sizes.max() + 1e-300
    while (factor := cholesky(curvature, diagonal + floor)) is None:
        if not floor.isfinite().all():
            raise PellucidError(
                "The model's slopes are not finite at some rows. Check its scalers, and that the rows lie where it "
                "was trained."
            )
        floor = 100 * floor + FLOOR * sizes.max()
    return factor


class WeightSpace(Kernels):
    """`factor` is Cholesky's, of H. With a `centre`, Φ is taken relative to it and the intercept is free."""

    def __init__(
        self,
        fit: FittedRows,
        features: Features,
        factor: Tensor,
        *,
        centre: Tensor | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.fit, self._features, self._factor, self._centre = fit, features, factor, centre
        self._n_jobs = n_jobs
        self._level = 0.0 if centre is None else 1 / fit.weights.sum()  # the intercept's share of every kernel

    def kernel(self, x: Array) -> Array:
        return self._at_rows(solved(self._factor, self._centred(x).T), np.ones(len(x))).T

    @cached_property
    def leverage(self) -> Array:
        return self.fit.weights * WeightSpace.variance(self, self.fit.x)

    def variance(self, x: Array) -> Array:
        """The posterior variance, `φᵀ H⁻¹ φ`, which grows away from the rows."""
        width = len(self._factor)

        def of_share(share: slice) -> Array:
            squares = [self._whitened(x[points]).square_().sum(0) for points in blocks_of(share, width)]
            return torch.cat(squares).numpy(force=True)

        return self._level + np.concatenate(list(over_rows("Weighing each row", of_share, len(x), width, self._n_jobs)))

    def covariance(self, x: Array) -> Array:
        return self._level + gram(self._whitened(x)).numpy(force=True)

    def apply(self, targets: Array) -> Array:
        weights = self.fit.weights[:, None]
        return self.pull_back(weights * targets) / weights

    def pull_back(self, coefficients: Array) -> Array:
        gathered = reduce(
            torch.add, (block.T @ tensor(coefficients[rows], block.device) for rows, block in self._blocks())
        )
        return self._at_rows(solved(self._factor, gathered), coefficients.sum(0))

    def effective_parameters(self) -> dict[str, float]:
        return {"Moody": self.dof, "MacKay": self.dof}  # for a linear model they are both the trace

    def _leave_group_out(self, rows: Positions, residuals: Array) -> tuple[Array, Array]:
        if len(rows) <= len(self._factor):
            return super()._leave_group_out(rows, residuals)
        root = np.sqrt(self.fit.weights[rows])
        half = self._half_block(rows) * root  # Woodbury's identity, as the group outnumbers the weights
        spread = np.linalg.solve((1 + LEAST_SLACK) * np.eye(len(half)) - half @ half.T, half)
        return residuals + (half @ (root * residuals)) @ spread / root, 1 + (half * spread).sum(0)

    def block(self, rows: Positions) -> Array:
        half = self._half_block(rows)
        return half.T @ half * self.fit.weights[rows]

    def _half_block(self, rows: Positions) -> Array:
        return np.vstack([self._whitened(self.fit.x[rows]).numpy(force=True), np.full(len(rows), np.sqrt(self._level))])

    def _at_rows(self, directions: Tensor, totals: Array) -> Array:
        """`W Φ directions`, and the intercept's part, shape (rows, any)."""
        spread = np.empty((len(self.fit), directions.shape[1]))
        for rows, block in self._blocks():
            spread[rows] = (product(block, directions).numpy(force=True) + self._level * totals) * self.fit.weights[
                rows, None
            ]
        return spread

    def _blocks(self) -> Iterator[tuple[slice, Tensor]]:
        return ((rows, self._centred(self.fit.x[rows])) for rows in row_blocks(len(self.fit), len(self._factor)))

    def _centred(self, x: Array) -> Tensor:
        return self._features(x) if self._centre is None else self._features(x).sub_(self._centre)

    def _whitened(self, x: Array) -> Tensor:
        return whitened(self._factor, self._centred(x).T)


def ridge(
    fit: FittedRows, features: Features, penalty: float, intercept: bool, n_jobs: int | None = None
) -> WeightSpace:
    """The kernels of least squares on fixed features, with `penalty * Σ weight²`."""
    first, centre = features(fit.x[:1]), None
    width = first.shape[1]
    if intercept:  # centred before squaring, or features far from zero would lose their digits
        sums = (tensor(fit.weights[rows], first.device) @ features(fit.x[rows]) for rows in row_blocks(len(fit), width))
        centre = torch.stack(list(sums)).sum(0) / fit.weights.sum()
    squares, _ = moments(lambda x: features(x) - (0 if centre is None else centre), fit, width, fit.x[:, :0], n_jobs)
    return WeightSpace(fit, features, factored(squares, penalty), centre=centre, n_jobs=n_jobs)
