"""The Hessian method: at a minimum of the cost, `S = J H⁻¹ Jᵀ W` is the exact limit of Burgess's perturbation."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, reduce

import numpy as np
import torch
from torch import Tensor

from pellucid.data.columns import Array, Positions
from pellucid.errors import PellucidError
from pellucid.kernels.base import FittedRows, LeftOut, leave_rows_out
from pellucid.kernels.weight_space import FLOOR, Features, WeightSpace, factored
from pellucid.network.jacobian import Jacobian
from pellucid.network.network import Network
from pellucid.numerics.blocks import blocks_of, sums_by, tensor
from pellucid.numerics.cholesky import cholesky, inverse_diagonal
from pellucid.numerics.jobs import over_rows
from pellucid.numerics.samples import some_rows

MOST_WEIGHTS = 12_000
SAMPLE_ROWS_A_WEIGHT = 3
NEAR = 0.01  # how far a minimum's cost may be from the true one, in units of the noise's variance


class TrainingCost:
    """`Σ weight (residual / unit)² + Σ decay w²` for one network, around its trained weights.

    `fits` holds the rows of each of the network's columns that has targets. Without `decay`, one for each parameter
    tensor is inferred: at a minimum, it is what balances the gradient of the squared error. With a mask of `biases`,
    the decay is taken off them if that balances it far better: scikit-learn and Keras leave them free, unlike PyTorch.
    """

    def __init__(
        self,
        network: Network,
        fits: Mapping[int, FittedRows],
        decay: Tensor | None,
        n_jobs: int | None = None,
        biases: Tensor | None = None,
    ) -> None:
        self.network, self.fits, self.n_jobs, device = network, fits, n_jobs, network.device
        first = next(iter(fits.values()))
        self._x, self._root = first.x, tensor(np.sqrt(first.weights), device)
        self._residuals = {
            k: self._root * tensor(fit.residuals, device) / network.output_units[k] for k, fit in fits.items()
        }
        weights = network.weights
        gradient = torch.zeros_like(weights)
        for column, rows, jacobian in self._jacobians():
            gradient += jacobian.transposed_times(self._residuals[column][rows])
        if decay is None:
            tensors = network.tensor_of_weight
            levels = sums_by(tensors, weights * gradient) / (sums_by(tensors, weights.square()) + 1e-300)
            decay = levels.clamp(min=0)[tensors]
        elif (
            biases is not None
            and 2 * (gradient - decay * ~biases * weights).norm() < (gradient - decay * weights).norm()
        ):
            decay = decay * ~biases
        self.decay, self._descent = decay, gradient - decay * weights
        squares = torch.cat(list(self._residuals.values())).square()
        self._noise = max(float(squares.mean()), 1e-24)

    def at_minimum(self) -> bool:
        """Whether Newton's step would gain next to nothing. A step straight downhill often shows otherwise."""
        if self.steepest_gain > 10 * NEAR or self._sampled_gain() > 10 * NEAR or self._exact_factor is None:
            return False
        step = torch.linalg.solve_triangular(self._exact_factor, self._descent[:, None], upper=False)
        return float(step.square().sum()) <= NEAR * self._noise

    @cached_property
    def steepest_gain(self) -> float:
        """What one step straight downhill would save, in units of the noise's variance."""
        return self._gain_along(self._descent)

    def _sampled_gain(self) -> float:
        """The same, for the step that the curvature of some rows points out. On a long table it spares the Hessian."""
        sample = SAMPLE_ROWS_A_WEIGHT * len(self.decay)
        if len(self._x) < 4 * sample:
            return 0.0
        rows = some_rows(len(self._x), sample)
        curvature = (
            reduce(torch.add, (self._jacobian(k, rows).weight_gram() for k in self.fits)) * len(self._x) / sample
        )
        factor = factored(curvature, self.decay + 1e-8 * curvature.diagonal().max())
        return self._gain_along(torch.cholesky_solve(self._descent[:, None], factor)[:, 0])

    def _gain_along(self, step: Tensor) -> float:
        curvature = sum(float(jacobian.times(step).square().sum()) for _, _, jacobian in self._jacobians())
        return float(step @ self._descent) ** 2 / (
            self._noise * (curvature + float(self.decay @ step.square())) + 1e-300
        )

    @property
    def definite(self) -> bool:
        return self._exact_factor is not None

    def kernels(self, column: int) -> "HessianKernels":
        unit = self.network.output_units[column]

        def features(x: Array) -> Tensor:
            return self.network.linearise(tensor(x, self.network.device), column)[1].scaled(1 / unit).matrix()

        return HessianKernels(self.fits[column], features, self)

    @cached_property
    def factor(self) -> Tensor:
        """Of H. Where H is indefinite, of H without the curvature that points downward, so that 0 <= S <= 1."""
        if self._exact_factor is not None:
            return self._exact_factor
        values, vectors = torch.linalg.eigh(torch.diag(self.decay) - self._second_order)
        return factored(self.gauss_newton + (vectors * values.clamp(min=0)) @ vectors.T, self._floor)

    @cached_property
    def gauss_newton(self) -> Tensor:
        if len(self.decay) > MOST_WEIGHTS:
            raise PellucidError(
                f"The Hessian of {len(self.decay):,} weights is too large: the limit is {MOST_WEIGHTS:,}. "
                "Use method='linearised'."
            )
        return self._total(lambda share: reduce(Tensor.add_, (j.weight_gram() for _, _, j in self._jacobians(share))))

    @cached_property
    def _second_order(self) -> Tensor:
        coefficients = self._root.new_zeros(len(self._root), len(self.network.output_units))
        for column, residuals in self._residuals.items():
            coefficients[:, column] = self._root * residuals / self.network.output_units[column]
        return self._total(
            lambda share: self.network.weighted_hessian(
                tensor(self._x[share], coefficients.device), coefficients[share]
            )
        )

    def _total(self, of_share: Callable[[slice], Tensor]) -> Tensor:
        return reduce(
            Tensor.add_, over_rows("Summing over the rows", of_share, len(self._x), len(self.decay), self.n_jobs)
        )

    @property
    def _floor(self) -> float:
        return FLOOR * float(self.gauss_newton.diagonal().max())

    @cached_property
    def _exact_factor(self) -> Tensor | None:
        return cholesky(self.gauss_newton - self._second_order, self.decay + self._floor)

    def _jacobians(self, share: slice | None = None) -> Iterator[tuple[int, slice, Jacobian]]:
        blocks = blocks_of(share or slice(0, len(self._x)), 2 * self.network.row_size)
        return ((column, rows, self._jacobian(column, rows)) for column in self.fits for rows in blocks)

    def _jacobian(self, column: int, rows: slice | Positions) -> Jacobian:
        jacobian = self.network.linearise(tensor(self._x[rows], self.network.device), column)[1]
        return jacobian.scaled(self._root[rows] / self.network.output_units[column])


class HessianKernels(WeightSpace):
    def __init__(self, fit: FittedRows, features: Features, cost: TrainingCost) -> None:
        super().__init__(fit, features, cost.factor, n_jobs=cost.n_jobs)
        self._cost = cost

    def effective_parameters(self) -> dict[str, float]:
        decayed = float((self._cost.decay * inverse_diagonal(self._factor)).sum())
        return {"Moody": self.dof, "MacKay": len(self._factor) - decayed}

    def left_out(self, groups: Positions | None) -> LeftOut:
        """An exact leverage can pass 1, where leaving the row out is no small change. The Gauss-Newton one cannot."""
        if groups is None and (self.leverage * self.fit.copies).max() < 0.9:
            return super().left_out(None)
        factor = factored(self._cost.gauss_newton, self._cost.decay)
        bounded = WeightSpace(self.fit, self._features, factor, n_jobs=self._n_jobs)
        if groups is not None:
            return bounded.left_out(groups)
        leverage = np.minimum(self.leverage * self.fit.copies, np.maximum(bounded.leverage * self.fit.copies, 0.9))
        return leave_rows_out(self.fit.residuals, leverage, self.fit)
