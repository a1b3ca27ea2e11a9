"""Real errors on new rows for a network from elsewhere, by training its like from scratch without them.

A network trained to convergence with little decay has bent its hidden units around single rows, which no
approximation at its weights can undo. Its left-out residuals can then be half of the truth.
"""

import numpy as np
import torch

from pellucid.data.columns import Positions
from pellucid.kernels.base import Fit
from pellucid.kernels.retraining import training_rows
from pellucid.network.fitting.trainer import Trainer
from pellucid.network.model import Holdout
from pellucid.network.network import Network
from pellucid.numerics.blocks import sums_by, tensor
from pellucid.numerics.scores import rms

MOST_STEPS = 80
FEWEST_ROWS, MOST_ROWS_A_WEIGHT, MOST_STEP_WORK = 50, 12, 2e8
LARGEST_START = 0.4  # of a tensor's random weights; trained ones may have grown far beyond where they began


def worth_rehearsing(rows: int, weights: int) -> bool:
    """With many rows for each weight there is little to correct, and with many weights it would take too long."""
    return FEWEST_ROWS <= rows <= MOST_ROWS_A_WEIGHT * weights and rows * weights * min(rows, weights) <= MOST_STEP_WORK


def rehearse(network: Network, fit: Fit, decay: float, folds: Positions, grouped: bool) -> Holdout | None:
    """Each fold's network is trained until it fits its rows as closely as the given one does."""
    rows, unit, rng = training_rows(network, fit, fit.y), float(network.output_units[0]), np.random.default_rng(0)
    tensors, closeness = network.tensor_of_weight, rms(fit.residuals, fit.weights) / unit
    sizes = (sums_by(tensors, network.weights.square()) / torch.bincount(tensors)).sqrt().clamp(max=LARGEST_START)
    errors = []
    for hidden in (torch.from_numpy(folds == fold).to(network.device) for fold in np.unique(folds)):
        start = network.with_weights(tensor(rng.normal(size=len(tensors)), network.device) * sizes[tensors])
        trainer = Trainer(start, rows[~hidden], torch.full_like(start.weights, decay))
        for _ in range(MOST_STEPS):
            if trainer.residuals.square().mean() <= closeness**2 * (~hidden).double().mean() or not trainer.step():
                break
        trainer.use(rows[hidden])
        errors.append(trainer.residuals * unit * (~hidden).double().mean().sqrt())
    return Holdout.of(torch.cat(errors).numpy(force=True), grouped)
