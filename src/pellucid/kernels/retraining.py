"""Training a network on from its trained weights, for many sets of targets at once."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from pellucid.data.columns import Array
from pellucid.kernels.base import FittedRows, Predict
from pellucid.network.fitting.systems import Solve
from pellucid.network.fitting.trainer import Rows, Trainer
from pellucid.network.network import Network
from pellucid.numerics.blocks import BLOCK_ELEMENTS, row_blocks, tensor
from pellucid.numerics.descent import descend_together

MOST_STEPS = 50
LARGEST_BATCH = 256


def predictions(network: Network, x: Array) -> Array:
    """Of a network with one output, shape (rows,)."""
    with torch.no_grad():
        blocks = [network(tensor(x[rows], network.device))[:, 0] for rows in row_blocks(len(x), network.row_size)]
    return torch.cat(blocks).numpy(force=True)


def training_rows(network: Network, fit: FittedRows, targets: Array) -> Rows:
    rows = Rows(tensor(fit.x), tensor(targets), tensor(np.sqrt(fit.weights)) / float(network.output_units[0]))
    return rows.to(network.device)


@dataclass(frozen=True, eq=False)
class Retraining:
    """From other targets to the networks that they train.

    A network at a minimum follows its own cost. Any other would drift off even on the same targets, so it is
    `anchored`: it is fitted to its own predictions plus the change in the targets, and the decay pulls toward its
    trained weights.

    All start from the same weights, so the curvature there is factored once and preconditions every one of them. A
    training that does not converge with it goes on by itself, with its own curvature.
    """

    network: Network
    fit: FittedRows
    decay: Tensor
    anchored: bool

    @property
    def batch(self) -> int:
        return min(max(BLOCK_ELEMENTS // (len(self.fit) * self.network.row_size), 2), LARGEST_BATCH)

    def __call__(self, targets: Array) -> list[Predict]:
        wanted = tensor(targets - self.fit.residuals if self.anchored else targets, self.network.device)
        weights, converged = self.network.weights.expand(len(wanted), -1), [False] * len(wanted)
        if self._solve is not None and self.network.batches:
            weights, converged = descend_together(partial(self._costs, wanted), weights, self._solve)
            converged = converged if self.network.smooth else [True] * len(wanted)  # among kinks, no method does better
        return [
            partial(predictions, self.network.with_weights(each) if done else self.alone(target, each))
            for target, each, done in zip(wanted, weights, converged, strict=True)
        ]

    def alone(self, target: Tensor, start: Tensor) -> Network:
        trainer = Trainer(
            self.network.with_weights(start), replace(self._rows, y=target), self.decay, self._anchor, True
        )
        saved = 0.0
        for _ in range(MOST_STEPS):
            saved += (last := trainer.step(newton=not self.anchored))
            if last <= 1e-6 * saved:
                break
        return trainer.network

    @cached_property
    def _anchor(self) -> Tensor:
        return self.network.weights * self.anchored

    @cached_property
    def _rows(self) -> Rows:
        return training_rows(self.network, self.fit, self.fit.fitted if self.anchored else self.fit.y)

    @cached_property
    def _solve(self) -> Solve | None:
        return Trainer(self.network, self._rows, self.decay, self._anchor, warm=True).solver(not self.anchored)

    def _costs(self, wanted: Tensor, which: Tensor, weights: Tensor) -> Tensor:
        predicted = torch.func.vmap(lambda each: self.network.with_weights(each)(self._rows.x)[:, 0])(weights)
        residuals = self._rows.root_weights * (wanted[which] - predicted)
        return (residuals.square().sum(1) + (weights - self._anchor).square() @ self.decay) / 2
