"""What the smoother matrix tells of a fit, after Hastie and Tibshirani (1990) and Burgess (1996)."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import special

from pellucid.data.columns import Array
from pellucid.kernels.base import Kernels
from pellucid.kernels.intervals import Calibration
from pellucid.numerics.blocks import row_blocks
from pellucid.numerics.scores import rms, spread

EXACT_TRACE_ROWS = 2000
PROBES = 200
OUTLIER_LEVEL = 0.05  # the chance that a table of normal noise has any row flagged


def reconstruction(kernels: Kernels) -> float:
    fit = kernels.fit
    rebuilt = kernels.apply(fit.y[:, None])[:, 0]
    sizes = spread(rebuilt), spread(fit.fitted)
    if not all(sizes):
        return np.nan
    return float(np.mean((rebuilt - rebuilt.mean()) / sizes[0] * ((fit.fitted - fit.fitted.mean()) / sizes[1])))


def trace_probes(rows: int) -> Array:
    """Columns P with `tr(A) = tr(Pᵀ A P)`: exactly for few rows, and to about 1% by random signs for many."""
    if rows <= EXACT_TRACE_ROWS:
        return np.eye(rows)
    count = int(np.clip(2e7 / rows, 20, PROBES))
    return np.random.default_rng(0).choice([-1.0, 1.0], (rows, count)) / np.sqrt(count)


def degrees_of_freedom(kernels: Kernels) -> pd.Series:
    trace = float(kernels.leverage.sum())
    root = np.sqrt(kernels.fit.weights)[:, None]  # to where every row has the same noise
    square = float(np.square(root * kernels.apply(trace_probes(len(root)) / root)).sum())
    definitions = {"trace(S)": trace, "trace(S S')": square, "trace(2S - S S')": 2 * trace - square}
    return pd.Series(definitions | kernels.effective_parameters(), name="degrees of freedom")


def influence(kernels: Kernels, calibration: Calibration) -> pd.DataFrame:
    fit, leverage, freedom = kernels.fit, kernels.leverage, calibration.noise.freedom
    odds = fit.weights * calibration.left_out.variances  # h / (1 - h)

    def in_deviations(residuals: Array) -> Array:
        return residuals / (rms(residuals, 1 / (1 + odds)) or 1)

    inner = in_deviations(calibration.standardised / (calibration.noise_at(fit.x, fit.fitted) + 1e-300))
    # Against the noise that the other rows show, since an outlier inflates the noise that it is measured by.
    studentised = inner * np.sqrt(max(freedom - 1, 1) / np.maximum(freedom - inner**2, 1e-3))
    if fit.slips is not None and fit.slips.any():  # their weights hide how far they lie
        studentised = np.where(fit.slips, inner * np.sqrt(calibration.data.weights / fit.weights), studentised)
    p_value = 2 * special.stdtr(max(freedom - 1, 1), -np.abs(studentised))
    moved = np.maximum(leverage, 0) / np.maximum(1 - leverage, 0.01) if kernels.refits else odds * (leverage != 0)
    return pd.DataFrame({
        "residual": fit.residuals,
        "loo_residual": calibration.left_out.residuals,
        "studentised": studentised,
        "leverage": leverage,
        "cook": np.square(in_deviations(calibration.standardised)) * moved / max(leverage.sum(), 1),
        "p_value": p_value,
        "outlier": p_value < OUTLIER_LEVEL / len(fit),
    })  # fmt: skip


def shape(kernels: Kernels, x: Array, inputs: Sequence[str]) -> pd.DataFrame:
    """Widths are second moments about the point, with each row counted by the square of its weight."""
    rows = kernels.fit.x
    units = np.array([spread(column) or 1 for column in rows.T])
    described = []
    for point, weights in zip(x, (kernel for block in _kernels(kernels, x) for kernel in block), strict=True):
        offsets, shares = (rows - point) / units, weights**2 / (weights @ weights or 1)
        moments = offsets.T @ (offsets * shares[:, None])
        varying = np.flatnonzero(moments.diagonal() > 0)
        axes = np.linalg.eigvalsh(moments[np.ix_(varying, varying)]) if len(varying) else np.ones(1)
        described.append([
            weights.sum() ** 2 / (weights @ weights or 1),
            np.sum(np.maximum(-weights, 0)) / (np.abs(weights).sum() or 1),
            np.sqrt(axes[-1] / max(axes[0], 1e-16 * axes[-1])),
            *np.sqrt(moments.diagonal()) * units,
        ])  # fmt: skip
    columns = ["effective rows", "negative share", "elongation", *(f"width in {name}" for name in inputs)]
    return pd.DataFrame(described, columns=columns)


def bias_variance(kernels: Kernels, x: Array, row_noise: Array) -> pd.DataFrame:
    """The bias is what the smoother would do to a truth that looked like the fit: `S (fitted - y)`."""
    parts = [
        np.c_[-block @ kernels.fit.residuals, np.square(block * row_noise).sum(1)] for block in _kernels(kernels, x)
    ]
    return pd.DataFrame(np.concatenate(parts), columns=["bias", "variance"])


def _kernels(kernels: Kernels, x: Array) -> Iterator[Array]:
    return (kernels.kernel(x[points]) for points in row_blocks(len(x), len(kernels.fit)))
