"""The linearised method: the network as ridge regression on its slopes in the weights, with a free intercept.

It serves networks that are at no minimum, as most are. The damping stands for all that held training back.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from pellucid.checks import Checks
from pellucid.data.columns import Array
from pellucid.kernels.base import FittedRows, Kernels
from pellucid.kernels.row_space import PriorCovariance, RowGram, RowSpace
from pellucid.kernels.spectrum import Projection
from pellucid.kernels.weight_space import Features, WeightSpace, factored, moments
from pellucid.network.jacobian import Jacobian
from pellucid.network.network import Network
from pellucid.numerics.blocks import tensor
from pellucid.numerics.products import product
from pellucid.numerics.scores import spread
from pellucid.numerics.triangular import whitened

LARGEST_SIDE = 6000  # of a matrix to factor; with more rows and more weights than this, the kernel is low-rank
LANDMARKS = 2500
LEADING = 0.05  # of the landmarks


@dataclass(frozen=True, eq=False)
class TangentKernel:
    """A network's tangent kernel on its rows, ready for any damping."""

    fit: FittedRows
    projection: Projection
    kernels: Callable[[float], Kernels]
    neglected: float = 0.0  # the trace of what a low-rank form leaves out

    def least_damping(self) -> float:
        return 1e-13 * float(self.projection.gram.trace()) or 1.0

    def checks(self, damping: float) -> Checks:
        if not self.neglected:
            return ()
        return (
            f"Rows and weights are both many, so the kernels have rank {LANDMARKS:,}. "
            f"That leaves out at most {min(self.neglected / damping, len(self.fit)):.3g} degrees of freedom.",
        )


def tangent(
    network: Network, fit: FittedRows, metric: Tensor | None = None, n_jobs: int | None = None
) -> TangentKernel:
    """For a network of one output. `metric` is each weight's decay, relative to the damping."""

    def jacobian(x: Array) -> Jacobian:
        slopes = network.linearise(tensor(x, network.device))[1].scaled(1 / network.output_units)
        return slopes if metric is None else slopes.in_metric(metric)

    weights = len(network.weights)
    if weights <= min(len(fit), LARGEST_SIDE):
        return _in_weights(fit, lambda x: jacobian(x).matrix(), weights, n_jobs)
    return _in_rows(fit, jacobian) if len(fit) <= LARGEST_SIDE else _low_rank(fit, jacobian, n_jobs)


def _centred_targets(fit: FittedRows) -> Array:
    """Targets and predictions, each less its mean, in a unit that cannot overflow. Shape (rows, 2)."""
    both = np.column_stack([fit.y, fit.fitted])
    return (both - np.average(both, 0, fit.weights)) / (spread(fit.y, fit.weights) or 1)


def _in_weights(
    fit: FittedRows, features: Features, width: int, n_jobs: int | None, mixing: Tensor | None = None
) -> TangentKernel:
    """With a lower triangular `mixing` T, the slopes are `features T⁻ᵀ`. T is applied to the sums, not to each row."""
    rough = features(fit.x[:: max(len(fit) // 256, 1)]).mean(0)  # taken off first, to keep the digits of the rest
    columns = np.c_[np.ones(len(fit)), _centred_targets(fit)]
    squares, sums = moments(lambda x: features(x).sub_(rough), fit, width, columns, n_jobs)
    offset = sums[:, 0] / fit.weights.sum()
    squares -= torch.outer(offset, sums[:, 0])
    if mixing is not None:
        squares, sums = whitened(mixing, whitened(mixing, squares).T), whitened(mixing, sums)

    def kernels(damping: float) -> Kernels:
        factor = factored(squares, damping)
        factor = factor if mixing is None else product(mixing, factor)
        return WeightSpace(fit, features, factor, centre=rough + offset, n_jobs=n_jobs)

    return TangentKernel(fit, Projection(squares, sums[:, 1:].T, of_weights=True), kernels)


def _in_rows(fit: FittedRows, jacobian: Callable[[Array], Jacobian]) -> TangentKernel:
    at_rows = jacobian(fit.x)

    def with_rows(x: Array) -> tuple[Tensor, Tensor]:
        at_points = jacobian(x)
        return at_points.row_gram(at_rows), at_points.row_norms()

    gram = RowGram(
        fit, at_rows.row_gram(), PriorCovariance(with_rows, lambda x: jacobian(x).row_gram()), intercept=True
    )
    return TangentKernel(
        fit,
        Projection(gram.matrix, gram.root * tensor(_centred_targets(fit).T, gram.root.device), of_weights=False),
        lambda damping: RowSpace(fit, gram, damping),
    )


def _low_rank(fit: FittedRows, jacobian: Callable[[Array], Jacobian], n_jobs: int | None) -> TangentKernel:
    """Nyström's form: the slopes projected on those of some rows, which is `K(x, landmarks) L⁻ᵀ`.

    Solving with L for every row would take a third of the time, and squaring K without it would lose half the digits.
    So each row is solved only for the leading landmarks, which hold all that is large, and the rest is left to T.
    """
    order = np.random.default_rng(0).permutation(len(fit))
    landmarks = jacobian(fit.x[order[:LANDMARKS]])
    factor, lead = factored(landmarks.row_gram(), 0.0), int(LEADING * LANDMARKS)
    mixing = torch.block_diag(torch.eye(lead, dtype=factor.dtype, device=factor.device), factor[lead:, lead:])

    def features(x: Array) -> Tensor:
        columns = landmarks.row_gram(jacobian(x))
        columns[:lead] = whitened(factor[:lead, :lead], columns[:lead])
        columns[lead:] -= product(factor[lead:, :lead], columns[:lead])
        return columns.T

    others = fit.x[order[LANDMARKS : LANDMARKS + 1000]]
    kept = whitened(mixing, features(others).T).square().sum(0)
    lost = (jacobian(others).row_norms() - kept).clamp(min=1e-300).mean()
    found = _in_weights(fit, features, LANDMARKS, n_jobs, mixing)
    return replace(found, neglected=float(lost) * (len(fit) - LANDMARKS))
