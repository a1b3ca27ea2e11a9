"""Signs that a network was trained on the given rows, for when nobody has said."""

from dataclasses import dataclass

import numpy as np

from pellucid.data.columns import Array, Positions
from pellucid.kernels.base import Kernels, leave_rows_out
from pellucid.network.graph import Graph
from pellucid.network.module import Module
from pellucid.network.network import Column, Network
from pellucid.numerics.blocks import row_blocks, tensor
from pellucid.numerics.scores import rms

CLOSE = 2e-5  # a scaler in float32 comes this near, and other rows from the same source do not
FEWEST_FLIPS, MOST_FLIPS = 16, 64
CHANCE_DEPLETION = 1.0  # new rows seldom show more


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """What a smoother S makes of the targets and residuals. Training leaves S y near the fit, and S r near zero."""

    error: float  # of `S y` as a stand-in for the predictions, over the size of the residuals; at most 1
    left_out: Array  # the residuals of `S y`, each with its row left out
    depletion: float  # how far `rᵀ S r` lies below what new rows would give, in standard deviations


def reconstruct(kernels: Kernels, units: Positions) -> Reconstruction:
    """On new rows the residuals' signs are random, or alike between neighbours. So flipping them gives the baseline.

    The residuals are clipped, or a few new rows among the training ones would hide the others.
    """
    fit, root = kernels.fit, np.sqrt(kernels.fit.weights)
    offsets = (fit.residuals - np.median(fit.residuals)) * root
    limit = np.quantile(np.abs(offsets), 0.7)
    clipped = np.clip(offsets, -limit, limit) / (limit or 1) / root
    count = int(np.clip(4e6 / len(fit), FEWEST_FLIPS, MOST_FLIPS))
    signs = np.c_[np.ones(len(fit)), np.random.default_rng(0).choice([-1.0, 1.0], (units.max() + 1, count))[units]]
    flipped = signs * (clipped - np.average(clipped, weights=fit.weights))[:, None]
    centre = np.average(fit.y, weights=fit.weights)
    smoothed = kernels.apply(np.c_[fit.y - centre, flipped])
    rebuilt, forms = centre + smoothed[:, 0], fit.weights @ (flipped * smoothed[:, 1:])
    return Reconstruction(
        min(rms(rebuilt - fit.fitted, fit.weights) / (rms(fit.residuals, fit.weights) + 1e-300), 1.0),
        leave_rows_out(fit.y - rebuilt, kernels.leverage * fit.copies, fit).residuals,
        float((forms[1:].mean() - forms[0]) / (forms[1:].std(ddof=1) + 1e-9)),
    )


def made_the_scaler(network: Network, x: Array) -> bool:
    """Whether the input scaler was fitted to these very rows, which shows that the training rows are among them.

    It may have stood outside the network, so the test is on what the first trained layer gets.
    """
    scaled = np.concatenate([_first_feed(network, x[rows]) for rows in row_blocks(len(x), network.row_size)])
    low, high, deviation = scaled.min(0), scaled.max(0), scaled.std(0)
    spread = np.minimum(np.abs(deviation - 1), np.abs(deviation * np.sqrt(len(x) / (len(x) - 1)) - 1))
    standard = (np.abs(scaled.mean(0)) < CLOSE) & (spread < CLOSE)
    bounded = (np.abs(high - 1) < CLOSE) & (np.minimum(np.abs(low), np.abs(low + 1)) < CLOSE)
    lone_ends = ((scaled == low).sum(0) == 1) & ((scaled == high).sum(0) == 1)  # or else new rows would reach them too
    coded = high - low < 2.001  # a balanced design of -1 and 1 looks standard in any rows
    return bool(np.any(standard & ~coded) or np.sum(bounded & lone_ends) > 1)


def _first_feed(network: Network, x: Array) -> Array:
    whole, points = network.whole if isinstance(network, Column) else network, tensor(x, network.device)
    if isinstance(whole, Module):
        return whole.before(points).numpy(force=True)
    assert isinstance(whole, Graph)
    first = min(whole.layers)
    before = Graph(whole.input_width, whole.steps[: first - 1], whole.device)
    return before.values(points)[whole.steps[first - 1].sources[0]].numpy(force=True)
