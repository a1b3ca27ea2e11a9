"""Choosing the next runs of an experiment, one after another, from the covariance of a fitted curve.

With unit noise, a run at c takes `C[:, c] C[c, :] / (C[c, c] + 1)` off the covariance C, whatever its result.
"""

import numpy as np

from pellucid.data.columns import Array, Positions


def next_runs(covariance: Array, count: int, region: int = 0) -> Positions:
    """The candidate for each run, which may repeat. `covariance` is in units of a run's noise variance.

    Its first `region` points stand for where the curve matters, and the rest are the candidates. Each run cuts the mean
    variance there most (I-optimal). With no region, each shrinks the constants' joint error most (D-optimal).
    A stack of covariances, shape (curves, points, points), is for curves that every run measures together.
    """
    stack = covariance.reshape(-1, *covariance.shape[-2:])
    total = np.trace(stack[:, :region, :region], axis1=1, axis2=2)[:, None] + 1e-300
    columns, chosen = stack[:, :, region:].copy(), []
    for _ in range(count):
        variances = np.maximum(np.diagonal(columns[:, region:], axis1=1, axis2=2), 0)
        if region:
            gains = np.einsum("kij,kij->kj", columns[:, :region], columns[:, :region]) / (variances + 1) / total
        else:
            gains = np.log1p(variances)
        chosen.append(best := int(gains.sum(0).argmax()))
        column = columns[:, :, best] / np.sqrt(variances[:, [best]] + 1)
        columns -= column[:, :, None] * column[:, None, region:]
    return np.array(chosen, dtype=np.intp)


def next_runs_from_features(features: Array, count: int, region: int = 0) -> Positions:
    """The same for the covariance `features @ features.T`, as of a curve's slopes in its whitened constants."""
    return next_runs(features @ features.mT, count, region)
