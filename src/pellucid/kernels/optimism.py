"""Correcting a network's left-out residuals, which are optimistic where its hidden units have adapted to the rows.

`fit` measures its networks' errors on hidden rows as it trains. For a network from elsewhere there are three estimates
of the error on new rows. The plain residuals are right if no row trained it. The kernels' `r / (1 - h)` is right if all
did and it adapted little. The reference's is right unless the network knows more than the reference.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pellucid.data.columns import Array, Positions
from pellucid.kernels.base import Choice, Fit, LeftOut
from pellucid.kernels.provenance import CHANCE_DEPLETION, Reconstruction, reconstruct
from pellucid.kernels.reference import reference

LEVELS = np.linspace(0.4, 0.96, 15)  # of the quantiles that are compared
FEW = 0.15  # degrees of freedom for each row, up to which the kernels need no second opinion
WELL_REBUILT = 0.25  # the same, for the error of the kernels' reconstruction over the residuals
ESTIMATE_ROWS = 40  # the number of held-out rows whose errors are as sure as an estimate from training rows


@dataclass(frozen=True, eq=False)
class Corrected:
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


def corrected(choice: Choice, found: LeftOut, groups: Positions | None) -> Corrected:
    """For a network from elsewhere. `found` is what its kernels give."""
    assert choice.foreign is not None
    fit = choice.kernels.fit
    if choice.foreign.weights < FEW * fit.distinct / 2:
        return Corrected(found.residuals)
    units = fit.copy_codes if groups is None else groups
    kernels = choice.foreign.kernels()
    rebuilt = None if choice.foreign.at_minimum else reconstruct(kernels, units)
    used, misfit = kernels.dof / fit.distinct, 0.0 if rebuilt is None else min(rebuilt.error, 1)
    if used < FEW and misfit < WELL_REBUILT:
        return Corrected(found.residuals)

    other = reference(fit, units, choice.foreign.seed)
    plain, by_kernels, by_reference = (
        quantiles(fit.residuals, fit.weights), quantiles(found.residuals, fit.weights), quantiles(other.errors)
    )  # fmt: skip
    # The kernels may be off by as much again as they correct. Far beyond that, it is the reference that is poor.
    doubt = misfit / 2 - np.log(1 - min(used, 0.99))
    believed = _ramp(np.log(by_reference.mean() / by_kernels.mean()) / doubt, 2, 1)
    if_seen = np.maximum(by_kernels ** (1 - believed) * by_reference**believed, plain)
    seen = 1.0
    if rebuilt is not None and not (choice.certain or choice.foreign.made_scaler):
        seen = _seen(fit, rebuilt, other.left_out, plain.mean() / if_seen.mean())
    wanted = np.hypot(np.sqrt(seen) * if_seen, np.sqrt(1 - seen) * plain)
    leverage = 1 - plain.mean() / wanted.mean()  # a left-out residual e is `r + h e`
    rough = fit.residuals + leverage * (believed * other.left_out + (1 - believed) * found.residuals)
    return Corrected(rough * factors(rough, fit.weights, wanted / quantiles(rough, fit.weights)), seen)


def _seen(fit: Fit, rebuilt: Reconstruction, by_reference: Array, share: float) -> float:
    """How far the residuals' being only a `share` of the estimated error comes of training on these rows.

    The other cause would be that the network learned from other rows what these cannot teach. Any one of three signs
    speaks against that, and each grows by degrees, so that no small change in the rows flips the result.
    """
    gain = 1 - share**2
    rebuilt_from_these = _ramp(rebuilt.error**2 / (gain + 1e-12), 0.7, 0.5)
    plain, own, other = (np.median(np.abs(each)) + 1e-300 for each in (fit.residuals, rebuilt.left_out, by_reference))
    interpolated = _ramp(np.log(own / plain) + min(np.log(own / other), 0), np.log(5), np.log(15))
    return max(_ramp(rebuilt.depletion / CHANCE_DEPLETION, 1, 2), rebuilt_from_these, interpolated)


def _ramp(value: float, zero: float, one: float) -> float:
    return float(np.clip((value - zero) / (one - zero), 0, 1))
