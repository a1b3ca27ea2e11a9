"""Which rows to hide from the fit and the search, so that errors on them are errors on new rows."""

import math
from dataclasses import replace

import numpy as np

from pellucid.data.columns import Mask, Positions
from pellucid.data.dataset import Dataset
from pellucid.data.series import Series
from pellucid.numerics.samples import spanning_rows

EVERY = 5
EVERY_WITH_SERIES = 7  # when both whole series and single rows are hidden from one search
FEWEST_UNITS = 60  # below this, hiding rows costs the formula more than their noisy score is worth
FEWEST_GROUPS = 15
HIDDEN_SERIES = 10  # at least, as series differ more than rows do
MOST_HIDDEN, MOST_SHOWN = 20_000, 40_000  # more rows would teach the search nothing

Split = tuple[Dataset, Dataset]  # the rows to learn from, and those to hide


def split(data: Dataset, seed: int, every: int = EVERY) -> Split | None:
    """None for a tiny table. A group, or a set of rows with the same inputs, is hidden whole."""
    units = data.clusters()
    if len(data) < FEWEST_UNITS or units.max() + 1 < (FEWEST_UNITS / 3 if data.groups is None else FEWEST_GROUPS):
        return None
    rng = np.random.default_rng(seed)
    if (hidden := _drawn(data, units, every, rng)) is None:
        return None
    shown = np.flatnonzero(~hidden)
    if len(shown) > MOST_SHOWN:
        shown = shown[spanning_rows(np.column_stack([data.x[shown], data.y[shown]]), MOST_SHOWN, rng)]
    return data.take(shown), data.take(np.flatnonzero(hidden))


def is_sampled(shown: Dataset) -> bool:
    return len(shown) >= MOST_SHOWN


def split_with_series(data: Dataset, series: Series | None, seed: int) -> tuple[Split | None, Dataset | None]:
    """A split, and whole series that are on neither side of it, if there are enough of them to spare some."""
    if series is not None and series.count >= HIDDEN_SERIES * EVERY_WITH_SERIES:
        unseen = _drawn(data, series.codes, EVERY_WITH_SERIES, np.random.default_rng([seed, 1]))
        if unseen is not None and (once := split(data.take(np.flatnonzero(~unseen)), seed, EVERY_WITH_SERIES)):
            return once, data.take(np.flatnonzero(unseen))
    return split(data, seed), None


def folds(data: Dataset, seed: int) -> list[Split]:
    """For a table too small to split once: each fifth hidden in turn."""
    codes = data.folds(EVERY, seed)
    codes = codes if codes.any() else np.arange(len(data)) % EVERY
    whole = [codes == fold for fold in np.unique(codes)]
    spared = [_sparing_labels(data, mask) for mask in whole]
    return _splits(data, spared if np.any(spared) else whole)


def series_folds(data: Dataset, series: Series, seed: int) -> list[Split]:
    """A fifth of the series hidden in turn, until enough have been. Empty if each series is a category."""
    codes = replace(data, groups=series.codes).folds(EVERY, seed)
    masks = [_sparing_labels(data, codes == fold) for fold in np.unique(codes)]
    return _splits(data, masks)[: math.ceil(HIDDEN_SERIES * EVERY / series.count)]


def _splits(data: Dataset, hidden: list[Mask]) -> list[Split]:
    return [(data.take(np.flatnonzero(~mask)), data.take(np.flatnonzero(mask))) for mask in hidden if mask.any()]


def _drawn(data: Dataset, units: Positions, every: int, rng: np.random.Generator) -> Mask | None:
    """One unit from each run of similar targets, so that the hidden rows span the table and their score is steady."""
    count = int(units.max()) + 1
    order = np.argsort(np.bincount(units, data.y[:, 0]) / np.bincount(units), kind="stable")
    runs = max(min(count // every, MOST_HIDDEN * count // len(data)), 1)
    edges = np.linspace(0, count, runs + 1).astype(int)
    hidden = _sparing_labels(data, np.isin(units, order[rng.integers(edges[:-1], edges[1:])]))
    return hidden if 0 < hidden.mean() <= 0.5 and np.ptp(data.y[~hidden]) else None


def _sparing_labels(data: Dataset, hidden: Mask) -> Mask:
    """Nothing can predict a category that it has never seen, and nothing is asked to. A user's groups may be such."""
    for codes in data.categories() if data.groups is None else ():
        hidden = hidden & (np.bincount(codes, ~hidden) > 0)[codes]
    return hidden
