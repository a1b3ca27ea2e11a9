"""Signs that a network was trained on the given rows, for when nobody has said."""

from dataclasses import dataclass

import numpy as np

from pellucid.data.columns import Array, Positions
from pellucid.kernels.base import FittedRows, Kernels, leave_rows_out
from pellucid.network.graph import Graph
from pellucid.network.module import Module
from pellucid.network.network import Column, Network
from pellucid.numerics.blocks import row_blocks, tensor
from pellucid.numerics.scores import rms

CLOSE = 2e-5  # a scaler in float32 comes this near, and other rows from the same source do not
FEWEST_FLIPS, MOST_FLIPS = 16, 64


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """What a smoother S makes of the targets and residuals. Training leaves S y near the fit, and S r near zero."""

    error: float  # of `S y` as a stand-in for the predictions, over the size of the residuals; at most 1
    left_out: Array  # the residuals of `S y`, each with its row left out
    depletion: float  # how far `rᵀ S r` lies below what new rows would give, in standard deviations
    shrinkage: float  # how far the residuals follow the fit's own fine detail, `(I - S) f`, in standard deviations


def reconstruct(kernels: Kernels, units: Positions) -> Reconstruction:
    """On new rows the residuals' signs are random, or alike between neighbours. So flipping them gives the baseline.

    The residuals are clipped, or a few new rows among the training ones would hide the others.
    """
    fit, root = kernels.fit, np.sqrt(kernels.fit.weights)
    clipped, centre = _clipped(fit.residuals * root, 0.7), np.average(fit.y, weights=fit.weights)
    count = int(np.clip(4e6 / len(fit), FEWEST_FLIPS, MOST_FLIPS))
    signs = np.c_[np.ones(len(fit)), np.random.default_rng(0).choice([-1.0, 1.0], (units.max() + 1, count))[units]]
    flipped = signs * (clipped / root)[:, None]
    smoothed = kernels.apply(np.c_[fit.y - centre, fit.fitted - centre, flipped])
    rebuilt, forms = centre + smoothed[:, 0], fit.weights @ (flipped * smoothed[:, 2:])
    products = np.bincount(units, clipped * _clipped((fit.fitted - centre - smoothed[:, 1]) * root, 0.9))
    return Reconstruction(
        min(rms(rebuilt - fit.fitted, fit.weights) / (rms(fit.residuals, fit.weights) + 1e-300), 1.0),
        leave_rows_out(fit.y - rebuilt, kernels.leverage * fit.copies, fit).residuals,
        float((forms[1:].mean() - forms[0]) / (forms[1:].std(ddof=1) + 1e-9)),
        float(products.sum() / (np.linalg.norm(products) + 1e-9)),
    )


def signs_of_training(fit: FittedRows, rebuilt: Reconstruction, by_reference: Array, share: float) -> float:
    """The residuals are only a `share` of the estimated error. How far is that because these rows trained the network?

    The other cause would be that it learned from other rows what these cannot teach. Any one sign speaks against that.
    Each grows from 0 to 1 by degrees, so that no small change in the rows flips the result.
    """
    converged = ramp(rebuilt.depletion, 1.5, 2.5)
    # Stopping early leaves a part of each target's detail in the fit, and the rest in the residual.
    stopped_early = ramp(rebuilt.shrinkage, 3, 5)
    # What it learned elsewhere cannot be rebuilt from these targets. Nor does training set residuals against the fit.
    rebuilt_from_these = ramp(rebuilt.error**2 / (1 - share**2 + 1e-12), 0.7, 0.5) * ramp(rebuilt.shrinkage, -1, 1)
    # It fits most rows far better than its kernels can predict them, and those know no more than the reference.
    plain, own, other = np.log(np.median(np.abs([fit.residuals, rebuilt.left_out, by_reference]), axis=1) + 1e-300)
    interpolated = ramp(own - plain + 1.5 * min(own - other, 0), np.log(2), np.log(4))
    return max(converged, stopped_early, rebuilt_from_these, interpolated)


def ramp(value: float, zero: float, one: float) -> float:
    return float(np.clip((value - zero) / (one - zero), 0, 1))


def _clipped(values: Array, share: float) -> Array:
    """Centred, with all but `share` of them cut off at 1 and -1."""
    offsets = values - np.median(values)
    limit = np.quantile(np.abs(offsets), share)
    clipped = np.clip(offsets, -limit, limit) / (limit or 1)
    return clipped - clipped.mean()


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
