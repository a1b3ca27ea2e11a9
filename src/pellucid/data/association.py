"""A quick test of whether columns predict a target, for choices that are made before any network is fitted."""

from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from pellucid.data.columns import Array

MOST_ROWS, MOST_TERMS = 2000, 150


def sample(rows: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).choice(rows, min(rows, MOST_ROWS), replace=False))


def ranks(values: Array) -> Array:
    """By column, with ties averaged and a missing value in the middle."""
    return pd.DataFrame(values).rank(pct=True).fillna(0.5).to_numpy().reshape(values.shape)


def share_predicted(x: Array, y: Array) -> float:
    """The leave-one-out R² of the target's ranks."""
    y = ranks(y)
    return float(1 - np.mean(np.square(y - _left_out(ranks(x), y))) / y.var()) if y.var() else 0.0


@np.errstate(all="ignore")
def misses(x: Array, y: Array) -> Array:
    """The sizes of leave-one-out errors: of a polynomial, or of one in logarithms if that does better."""
    tried = [np.abs(y - _left_out(x, y))]
    if y.min() > 0:
        tried.append(np.abs(y - np.exp(_left_out(np.where(x.min(0) > 0, np.log(x), x), np.log(y)))))
    return min(tried, key=np.median)


def _left_out(x: Array, y: Array) -> Array:
    """Predictions by a quadratic, with its products or its squares left out where rows are few."""
    z = (x - x.min(0)) / (np.ptp(x, axis=0) + 1e-300) - 0.5
    room, count = min(len(y) / 3, MOST_TERMS), z.shape[1]
    terms = [np.ones(len(y)), *z.T]
    if (count + 1) * (count + 2) / 2 <= room:
        terms += [a * b for a, b in combinations_with_replacement(z.T, 2)]
    elif 2 * count + 1 <= room:
        terms += [*np.square(z.T)]
    basis, sizes, _ = np.linalg.svd(np.column_stack(terms), full_matrices=False)
    basis = basis[:, sizes > 1e-9 * sizes[0]]
    return y - (y - basis @ (basis.T @ y)) / np.maximum(1 - np.square(basis).sum(1), 1e-9)
