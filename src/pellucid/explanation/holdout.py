"""Which rows to hide from the fit and the search, so that errors on them are errors on new rows."""

import numpy as np

from pellucid.data.dataset import FEWEST_ROWS, Dataset
from pellucid.numerics.samples import spanning_rows

EVERY = 5
FEWEST_UNITS = 60  # below this, hiding rows costs the formula more than their noisy score is worth
FEWEST_GROUPS = 15
MOST_HIDDEN, MOST_SHOWN = 20_000, 40_000  # more rows would teach the search nothing


def split(data: Dataset, seed: int) -> tuple[Dataset, Dataset] | None:
    """The rows to learn from and those to hide, or None for a tiny table.

    A group, or a set of rows with the same inputs, is hidden whole. One unit in five is drawn from each run of similar
    targets, so the hidden rows span the table and their score varies less from seed to seed.
    """
    units = data.clusters()
    count = int(units.max()) + 1
    if len(data) < FEWEST_UNITS or count < (FEWEST_UNITS / 3 if data.groups is None else FEWEST_GROUPS):
        return None
    order = np.argsort(np.bincount(units, data.y[:, 0]) / np.bincount(units), kind="stable")
    runs = max(min(count // EVERY, MOST_HIDDEN * count // len(data)), 1)
    edges = np.linspace(0, count, runs + 1).astype(int)
    rng = np.random.default_rng(seed)
    hidden = np.isin(units, order[rng.integers(edges[:-1], edges[1:])])
    if hidden.mean() > 0.5 or np.ptp(data.y[~hidden]) == 0:
        return None
    shown = np.flatnonzero(~hidden)
    if len(shown) > MOST_SHOWN:
        shown = shown[spanning_rows(np.column_stack([data.x[shown], data.y[shown]]), MOST_SHOWN, rng)]
    return data.take(shown), data.take(np.flatnonzero(hidden))


def folds(data: Dataset, seed: int) -> list[tuple[Dataset, Dataset]]:
    """For a table too small to split once: each fifth hidden in turn. Empty if too little would be left."""
    codes = data.folds(EVERY, seed)
    pairs = (
        [(data.take(np.flatnonzero(codes != k)), data.take(np.flatnonzero(codes == k))) for k in np.unique(codes)]
        if codes.any()
        else []
    )
    return pairs if all(len(shown) >= FEWEST_ROWS and np.ptp(shown.y) for shown, _ in pairs) else []
