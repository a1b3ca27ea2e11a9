"""Columns by whose labels a formula's constants may differ, such as a material or a subject."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pellucid.data.categories import Indicator, LabelNumber, indicators, label_counts, unused
from pellucid.data.columns import as_frame, find_column
from pellucid.data.dataset import Dataset
from pellucid.data.kinds import MOST_CATEGORIES, encode
from pellucid.display import counted, listed
from pellucid.errors import PellucidError

MOST_LABELS = 5000
ROWS_PER_LABEL = 4  # with fewer, a text column that nobody named is taken for remarks or names


def with_labels(X: Any, by: str | Sequence[str] | None, read: Callable[[Any], Dataset], for_model: bool) -> Dataset:
    """The Dataset that `read` makes of X, with the columns named in `by` and any text column of many labels.

    A few labels become indicators, which a network can use. Others are numbered, for the formula alone.
    `for_model` says that the inputs are a given model's, to which nothing can be added.
    """
    if isinstance(X, Dataset) or (by is None and not isinstance(X, pd.DataFrame | dict)):
        return read(X)
    frame = as_frame(X, "x")[0]
    named = [find_column(str(name), list(frame.columns)) for name in ([by] if isinstance(by, str) else by or ())]
    columns = list(dict.fromkeys([*named, *(name for name in frame if _has_many_labels(frame[name]))]))
    if not columns:
        return read(X)
    return _with_columns(read(X if for_model else frame.drop(columns=columns)), frame[columns], not for_model)


def with_numbered_labels(X: Any, inputs: Sequence[str], open_columns: Sequence[str]) -> Any:
    """New rows with their labels as a formula takes them. In `open_columns`, a new label is taken as unknown."""
    sources = {
        c: names for c, names in label_sources(inputs).items() if c in open_columns or isinstance(names[0], LabelNumber)
    }
    if not sources:
        return X
    frame, made = as_frame(X, "x")[0], {}
    for column, names in ((column, names) for column, names in sources.items() if column in frame):
        numbers = LabelNumber.of(column, column, names[0].labels).values(frame[column])
        for name in names:
            flags = isinstance(name, Indicator) and np.where(
                np.isnan(numbers), np.nan, numbers == name.labels.index(name.label)
            )
            made[str(name)] = flags if isinstance(name, Indicator) else numbers
    return frame.assign(**made)


def label_sources(inputs: Sequence[str]) -> dict[str, list[Indicator | LabelNumber]]:
    """For each column of labels, the inputs that stand for it."""
    sources: dict[str, list[Indicator | LabelNumber]] = {}
    for name in inputs:
        if isinstance(name, Indicator | LabelNumber):
            sources.setdefault(name.column, []).append(name)
    return sources


def _has_many_labels(column: pd.Series) -> bool:
    if column.dtype.kind not in "OSU" or not MOST_CATEGORIES < column.nunique() <= min(MOST_LABELS, len(column) / 2):
        return False
    if encode(column, ()).unusable != "text column":
        return False
    return MOST_CATEGORIES < len(label_counts(column)) <= len(column) / ROWS_PER_LABEL


def _with_columns(data: Dataset, frame: pd.DataFrame, as_inputs: bool) -> Dataset:
    for name in (name for name in frame if name not in label_sources(data.inputs)):
        if (missing := np.isnan(_numbered(name, frame[name], data).values(frame[name].iloc[data.kept]))).any():
            said = f"Left out {counted(int(missing.sum()), 'row')} with no {name!r}: {listed(data.labels[missing])}."
            data = replace(data.take(np.flatnonzero(~missing)), checks=(*data.checks, said))
        column, number = frame[name].iloc[data.kept], _numbered(name, frame[name], data)
        if as_inputs and len(number.labels) <= MOST_CATEGORIES:
            made = indicators(name, label_counts(column), (*data.inputs, *data.outputs))
            x = np.column_stack([data.x, *(each.values(column) for each in made)])
            data = replace(data, x=x, inputs=(*data.inputs, *made))
        else:
            data = replace(data, numbered={**data.numbered, number: number.values(column)})
    return data


def _numbered(name: str, column: pd.Series, data: Dataset) -> LabelNumber:
    labels = list(label_counts(column.iloc[data.kept]))
    if not 2 <= len(labels) <= MOST_LABELS:
        raise PellucidError(
            f"Column {name!r} has {counted(len(labels), 'label')}, and constants can differ by 2 to {MOST_LABELS:,}. "
            "Choose another column."
        )
    return LabelNumber.of(unused(name, (*data.inputs, *data.outputs)), name, labels)
