"""Rows put into bins by one column, and the mean of another in each."""

import numpy as np

from pellucid.data.columns import Array, Positions


def equal_bins(values: Array, most: int) -> Positions:
    """Codes from 0 for bins of about equal counts. Equal values share a bin."""
    count = int(np.clip(len(values) // 10, 2, most))
    edges = np.quantile(values, np.arange(1, count) / count, method="lower")
    codes = np.searchsorted(edges, values) + ((values == edges[-1]) & (values == values.max()))
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]


def bin_means(values: Array, bins: Positions) -> Array:
    return np.bincount(bins, values) / np.bincount(bins)
