"""Reading a table so that it has every column which a form names, as the form names it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from pellucid.data.categories import Indicator, indicators_among, unused
from pellucid.data.columns import as_frame, as_numbers, find_column
from pellucid.data.dataset import Dataset, dataset
from pellucid.data.labels import label_sources, with_labels
from pellucid.errors import PellucidError
from pellucid.expressions.tree import symbols
from pellucid.formulas.written.text import WrittenForm

Reader = Callable[[list[str]], Dataset]


def rows_for(text: str, frame: pd.DataFrame, exactly: Reader, all_but: Reader | None = None) -> Dataset:
    """`exactly` reads the inputs that it is given. With `all_but`, the table's other inputs are kept too.

    Left to itself a reader may pass over a column, such as one that counts the rows, which would make it a constant.
    """
    written = WrittenForm.read(text, list(frame.columns))
    names, labels = symbols(written.expression), list(dict.fromkeys(written.by.values()))
    inputs: list[str] = [column for column in frame.columns if column in names]
    for column in inputs:
        if as_numbers(frame[column]) is None and pd.to_numeric(frame[column], errors="coerce").isna().all():
            raise PellucidError(f"Column {column!r} holds text. To let a constant differ by it, write k[{column}].")
    inputs += indicators_among(frame, names)
    data = None
    if all_but is not None:
        with suppress(PellucidError):  # the form's own columns may be all that there is
            data = all_but([column for column in labels if column not in inputs])
    if data is None or not set(inputs) <= set(data.inputs):
        others = [name for name in data.inputs if name not in inputs and source_of(name) not in inputs] if data else []
        data = exactly([*others, *inputs])
    return with_labels(frame[labels], labels, lambda _: data, False) if labels else data


def given_rows(
    text: str, X: Any, y: Any, by: Any, read: Callable[[Any], Dataset] | None = None, **rows: Any
) -> Dataset:
    """`rows_for` what a user passed. `read` chooses among the columns that the form does not name."""
    if isinstance(X, Dataset):
        return X
    frame, named = as_frame(X, "x")
    label_columns(text, X, by)
    written, ones = WrittenForm.read(text, list(frame.columns)), unused("one", frame)

    def exactly(inputs: list[str]) -> Dataset:
        if not inputs and written.by:  # a form of labels alone
            return dataset(frame[[]].assign(**{ones: 1.0}), y, **rows)
        if not (named and inputs):
            return dataset(X, y, **rows)
        return dataset(frame[list(dict.fromkeys(map(source_of, inputs)))], y, inputs=inputs, **rows)

    def all_but(columns: list[str]) -> Dataset:
        assert read is not None
        return with_labels(frame.drop(columns=columns) if columns else X, None, read, False)

    data = rows_for(text, frame, exactly, all_but if read and named else None)
    return replace(data, outputs=(name,)) if len(data.outputs) == 1 and (name := target_of(text, data)) else data


def label_columns(text: str, X: Any, by: str | Sequence[str] | None, bound: Dataset | None = None) -> list[str] | None:
    """Those by which the form's constants differ, once its names are checked against `X` and a model's `bound` rows."""
    if isinstance(X, Dataset):
        return None
    frame, named = as_frame(X, "x")
    written = WrittenForm.read(text, list(frame.columns))
    written.refuse_near_misses(list(frame.columns), named)
    if bound is not None and named:
        written.require_inputs(list(frame.columns), bound.inputs)
    for name in [by] if isinstance(by, str) else by or ():
        if (column := find_column(str(name), list(frame.columns))) not in written.by.values():
            raise PellucidError(
                f"Your form does not say which constants differ by {column!r}. Write them as k[{column}]."
            )
    return list(dict.fromkeys(written.by.values())) or None


def target_of(text: str, data: Dataset) -> str | None:
    """The name before the form's `=`, for a target that has none of its own."""
    inputs = (*data.inputs, *data.numbered)
    return None if data.outputs_named else WrittenForm.read(text, [*inputs, *label_sources(inputs)]).target


def source_of(name: str) -> str:
    return name.column if isinstance(name, Indicator) else name
