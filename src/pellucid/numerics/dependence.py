"""Tests of residuals for being more alike than independent noise would be."""

import numpy as np
from scipy import special
from scipy.spatial import KDTree

from pellucid.data.columns import Array, Positions
from pellucid.numerics.scores import rms, spread

NEIGHBOUR_ROWS = 3000


def serial_correlation(residuals: Array) -> float:
    """Between each row and the next, or 0 where chance could give as much."""
    scaled = residuals / (rms(residuals) or 1)
    correlation = float(scaled[1:] @ scaled[:-1] / len(scaled))
    return correlation if correlation > max(0.1, 2.6 / np.sqrt(len(scaled))) else 0.0


def clustered(residuals: Array, codes: Positions, chance: float = 0.05) -> bool:
    """Whether the clusters' means differ by more than the scatter within them explains, by analysis of variance."""
    scaled, sizes = residuals / (rms(residuals) or 1), np.bincount(codes)
    if not 1 < len(sizes) < len(scaled):
        return False
    means = np.bincount(codes, scaled) / sizes
    between = sizes @ np.square(means - scaled.mean()) / (len(sizes) - 1)
    within = np.square(scaled - means[codes]).sum() / (len(scaled) - len(sizes))
    return bool(special.fdtrc(len(sizes) - 1, len(scaled) - len(sizes), between / (within + 1e-300)) < chance)


def follows(values: Array, x: Array) -> bool:
    """Whether the values' ranks differ along some column, by more than chance makes them once in a hundred times."""
    ranks, levels = values.argsort().argsort().astype(float), np.linspace(0, 1, min(len(x) // 6, 10) + 1)[1:-1]
    bins = (np.unique(np.searchsorted(np.quantile(column, levels), column), return_inverse=True)[1] for column in x.T)
    return any(clustered(ranks, codes, 0.01 / x.shape[1]) for codes in bins)


def neighbour_correlation(residuals: Array, x: Array) -> float:
    """Between each row and the nearest one with other inputs: near 0 for noise, and near 1 for a smooth miss."""
    some = np.random.default_rng(0).permutation(len(x))[:NEIGHBOUR_ROWS]
    points, first = np.unique(x[some], axis=0, return_index=True)
    if len(points) < 12:
        return 0.0
    points = (points - points[0]) / [spread(column) or 1 for column in points.T]
    scaled = residuals[some][first] / (rms(residuals[some][first]) or 1)
    nearest = scaled[KDTree(points).query(points, k=[2])[1][:, 0]]
    return float(scaled @ nearest / (len(scaled) * rms(nearest) + 1e-300))


def looks_like_noise(residuals: Array, x: Array) -> bool:
    """Whether neighbouring rows' residuals are no more alike than chance would make them."""
    return neighbour_correlation(residuals, x) < 0.05 + 2.5 / min(len(x), NEIGHBOUR_ROWS) ** 0.5
