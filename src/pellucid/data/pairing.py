"""Rows are paired by position, where pandas would pair them by label. These checks refuse a doubtful pairing."""

from typing import Any

import numpy as np
import pandas as pd

from pellucid.checks import Checks, Note
from pellucid.data.association import sample, share_predicted
from pellucid.data.columns import Array, numbers_and_text
from pellucid.errors import PellucidError

CHANCE = 3.0  # rows' worth of R² that an unrelated column may gain


def require_same_order(name: str, values: Any, labels: pd.Index) -> None:
    """Labels 0, 1, 2, ... on X tell nothing: it may have been renumbered after both were shuffled."""
    if _is_reordered(values, labels) and not _is_default(labels):
        raise _refusal(name)


def require_paired(frame: pd.DataFrame, y: Any) -> Checks:
    """Beside an X labelled 0, 1, 2, ... the values themselves must show which pairing is meant."""
    require_same_order("y", y, frame.index)
    if not _is_reordered(y, frame.index):
        return ()
    rows, targets = sample(len(frame)), pd.DataFrame(y).iloc[:, 0]
    x = np.column_stack([_codes(frame[name].iloc[rows]) for name in frame.columns] or [rows])
    given, relabelled = (numbers_and_text(each.iloc[rows])[0] for each in (targets, targets.sort_index()))
    by_position, by_label = share_predicted(x, given), share_predicted(x, relabelled)
    chance, steps = min(CHANCE / len(rows), 0.5), np.diff(given[np.isfinite(given)])
    is_sorted = (steps >= 0).all() or (steps <= 0).all()
    if by_label > max(by_position, 0) + 2 * chance or (is_sorted and by_position < max(by_label - 1e-9, chance)):
        raise _refusal("y")
    if by_position > max(by_label, 0) + chance:
        return ()
    return (Note("y has the row labels of X in another order. The rows were paired by position.", "pairing"),)


def require_beside(name: str, values: Any, y: Any) -> None:
    """Weights, errors and groups must follow the targets, whatever the labels of X."""
    if isinstance(y, pd.Series | pd.DataFrame) and _is_default(y.index) and _is_reordered(values, y.index):
        raise _refusal(name)


def _codes(column: pd.Series) -> Array:
    numbers, text = numbers_and_text(column)
    return pd.factorize(column.astype(str))[0].astype(float) if text.mean() > 0.5 else numbers


def _is_default(labels: pd.Index) -> bool:
    return labels.equals(pd.RangeIndex(len(labels)))


def _is_reordered(values: Any, labels: pd.Index) -> bool:
    if not isinstance(values, pd.Series | pd.DataFrame):
        return False
    own = values.index
    return len(own) == len(labels) and not own.equals(labels) and own.is_unique and bool(own.isin(labels).all())


def _refusal(name: str) -> PellucidError:
    return PellucidError(
        f"X and {name} have the same row labels in another order. Give {name}.loc[X.index] to pair the rows by "
        f"label, or {name}.to_numpy() to pair them by position."
    )
