"""Rows whose errors go together, so that they count as one when error bars are worked out."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pellucid.data.columns import Array, Positions
from pellucid.data.dataset import Dataset
from pellucid.data.series import find_series
from pellucid.numerics.dependence import clustered, serial_correlation

SERIAL = 0.3
FEWEST_BLOCKS, MOST_BLOCKS = 5, 50


@dataclass(frozen=True, eq=False)
class Clusters:
    codes: Positions
    noun: str

    @property
    def count(self) -> int:
        return int(self.codes.max()) + 1

    def totals(self, values: Array) -> Array:
        """Of values of shape (rows, any), shape (clusters, any)."""
        rows = len(self.codes)
        return sparse.csc_array((np.ones(rows), self.codes, np.arange(rows + 1)), (self.count, rows)) @ values

    def __str__(self) -> str:
        return f"{self.count:,} {self.noun}"


def find_clusters(data: Dataset, residuals: Array) -> Clusters | None:
    """The user's groups; or else series or repeated rows, where the residuals show that they belong together."""
    if data.groups is not None:
        return Clusters(data.groups, "groups")
    series = find_series(data)
    if series is not None and clustered(residuals, series.codes):
        return Clusters(series.codes, f"series in {series.along!r}")
    repeats = data.clusters()
    return Clusters(repeats, "sets of repeated rows") if repeats.max() >= 3 and clustered(residuals, repeats) else None


def find_blocks(residuals: Array) -> Clusters | None:
    """Runs of rows, if neighbours share their errors, as readings over time do."""
    correlation, rows = serial_correlation(residuals), len(residuals)
    if correlation < SERIAL:
        return None
    count = int(np.clip(rows * (1 - correlation) / 16, min(FEWEST_BLOCKS, rows), MOST_BLOCKS))
    return Clusters(np.arange(rows) * count // rows, f"blocks, as neighbouring errors correlate at {correlation:.2f}")
