"""Correcting a network's left-out residuals, which are optimistic where its hidden units have adapted to the rows.

`fit` measures its networks' errors on hidden rows as it trains. For a network from elsewhere there are three estimates
of the error on new rows. The plain residuals are right if no row trained it. The kernels' `r / (1 - h)` is right if all
did and it adapted little. The reference's is right unless the network knows more than the reference.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pellucid.data.columns import Array, Positions
from pellucid.kernels.base import KernelEstimate, LeftOut
from pellucid.kernels.provenance import ramp, reconstruct, signs_of_training
from pellucid.kernels.reference import reference

LEVELS = np.linspace(0.4, 0.96, 15)  # of the quantiles that are compared
FEW = 0.15  # degrees of freedom for each row, up to which the kernels need no reference
WELL_REBUILT = 0.25  # the same, for the error of the kernels' reconstruction over the residuals
ESTIMATE_ROWS = 40  # the number of held-out rows whose errors are as sure as an estimate from training rows


@dataclass(frozen=True, eq=False)
class CorrectedResiduals:
    residuals: Array
    seen: float = 1.0  # how far the residuals look like those of training rows, from 0 to 1


def quantiles(residuals: Array, weights: Array | float = 1.0) -> Array:
    return np.quantile(np.abs(residuals * np.sqrt(weights)), LEVELS, axis=None) + 1e-300


def factors(residuals: Array, weights: Array, ratios: Array) -> Array:
    """For each row, what multiplies its residual so that `quantiles` grow by `ratios`.

    It differs between small and large errors, so it is a line in the normal score of the residual's rank.
    """
    line = np.polyfit(special.ndtri(LEVELS), np.log(ratios), 1)
    ranks = (np.argsort(np.argsort(np.abs(residuals * np.sqrt(weights)))) + 0.5) / len(weights)
    return np.exp(np.polyval(line, special.ndtri(np.clip(ranks, LEVELS[0], LEVELS[-1]))))


def toward_held_out(residuals: Array, weights: Array, held_out: Array, held_out_weights: Array) -> Array:
    """The training rows' left-out residuals, drawn toward the size of real errors as far as those are many."""
    if not len(held_out):
        return residuals
    ratio = quantiles(held_out, held_out_weights).mean() / quantiles(residuals, weights).mean()
    return residuals * ratio ** (len(held_out) / (len(held_out) + ESTIMATE_ROWS))


def corrected(estimate: KernelEstimate, found: LeftOut, groups: Positions | None) -> CorrectedResiduals:
    """For a network from elsewhere. `found` is what its kernels give."""
    assert estimate.external is not None
    fit = estimate.kernels.fit
    if estimate.external.weights < FEW * fit.distinct / 2:
        return CorrectedResiduals(found.residuals)
    units = fit.copy_codes if groups is None else groups
    kernels = estimate.external.kernels()
    rebuilt = None if estimate.external.at_minimum else reconstruct(kernels, units)
    used, misfit = kernels.dof / fit.distinct, 0.0 if rebuilt is None else rebuilt.error
    if used < FEW and misfit < WELL_REBUILT:
        return CorrectedResiduals(found.residuals)

    other = reference(fit, units, estimate.external.seed)
    plain, by_kernels, by_reference = (
        quantiles(fit.residuals, fit.weights), quantiles(found.residuals, fit.weights), quantiles(other.errors)
    )  # fmt: skip
    # The kernels may be off by as much again as they correct. Far beyond that, it is the reference that is poor: in
    # its own errors, or, with twice the allowance, in the points at which it met the network.
    doubt, own = misfit / 2 - np.log(1 - min(used, 0.99)), quantiles(other.left_out, fit.weights)
    excess = np.log([own.mean(), by_reference.mean()]) - np.log(by_kernels.mean())
    believed = ramp(max(excess[0], excess[1] / 2) / doubt, 2, 1)
    if_seen = np.maximum(by_kernels ** (1 - believed) * by_reference**believed, plain / (1 - min(used, FEW)))
    seen = 1.0
    if rebuilt is not None and not (estimate.certain or estimate.external.made_scaler):
        seen = signs_of_training(fit, rebuilt, other.left_out, plain.mean() / if_seen.mean())
    wanted = np.hypot(np.sqrt(seen) * if_seen, np.sqrt(1 - seen) * plain)
    leverage = 1 - plain.mean() / wanted.mean()  # a left-out residual e is `r + h e`
    rough = fit.residuals + leverage * (believed * other.left_out + (1 - believed) * found.residuals)
    return CorrectedResiduals(rough * factors(rough, fit.weights, wanted / quantiles(rough, fit.weights)), seen)
