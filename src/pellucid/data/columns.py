"""Whatever holds a user's columns, turned into a frame with names, then into float64."""

import difflib
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pellucid.data.categories import with_indicators
from pellucid.data.cells import folded, is_missing, tidy
from pellucid.display import counted, quoted
from pellucid.errors import PellucidError

Array = NDArray[np.float64]
Positions = NDArray[np.intp]
Mask = NDArray[np.bool_]


def default_names(prefix: str, count: int) -> tuple[str, ...]:
    """x0, x1, ... for inputs; y alone, or y0, y1, ... for outputs."""
    return ("y",) if (prefix, count) == ("y", 1) else tuple(f"{prefix}{index}" for index in range(count))


def as_frame(values: Any, prefix: str) -> tuple[pd.DataFrame, bool]:
    """A frame with text labels, and whether the user gave those names. A flat sequence is one column."""
    _refuse_lookalikes(values, prefix.replace("x", "X"))
    try:
        frame = _framed(values)
    except (TypeError, ValueError) as error:
        raise PellucidError(
            f"{prefix.replace('x', 'X')} is not a table of rows and columns ({error}). "
            "Give an array of one or two dimensions, or a DataFrame."
        ) from error
    labels = list(map(_joined, frame.columns))
    named = any(isinstance(label, str) for label in labels)
    names = [str(label) for label in labels] if named else default_names(prefix, frame.shape[1])
    frame = frame.set_axis(list(names), axis=1)
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()].unique()
        raise PellucidError(f"More than one column is named {quoted(repeated)}. Give each column its own name.")
    return frame, named


def _joined(label: object) -> object:
    """One name for a column under several rows of headings, such as a quantity and its unit."""
    if isinstance(label, tuple) and any(isinstance(part, str) for part in label):
        return " ".join(map(str, label)).strip()
    return label


def _refuse_lookalikes(values: Any, argument: str) -> None:
    if isinstance(values, str | os.PathLike):
        remedy = "read_table(path).frame" if argument == "X" else f"frame[{str(values)[:40]!r}]"
        raise PellucidError(f"{argument} is a name, not the values. Give the values, as in {remedy}.")
    if isinstance(getattr(values, "frame", None), pd.DataFrame):
        raise PellucidError(f"{argument} is a whole {type(values).__name__}. Give columns of its .frame.")


def _framed(values: Any) -> pd.DataFrame:
    if isinstance(values, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(values)
        frame.attrs = values.attrs
        return frame
    if isinstance(values, Mapping):
        return pd.DataFrame({name: np.atleast_1d(column) for name, column in values.items()})
    if (names := getattr(values, "column_names", getattr(values, "columns", None))) is not None:  # Arrow, Polars
        return pd.DataFrame({name: np.asarray(values[name]) for name in names})
    if hasattr(values, "detach"):
        values = values.detach().cpu().double()
    if isinstance(values, np.ma.MaskedArray):
        return pd.DataFrame(values)
    if isinstance(values, list | tuple) and values and all(isinstance(row, Mapping) for row in values):
        return pd.DataFrame(list(values))
    array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
    if array.ndim == 0 and array.dtype == object:
        raise TypeError(f"it is {'None' if values is None else f'of type {type(values).__name__}'}")
    return pd.DataFrame(np.atleast_1d(array), copy=False)


def as_numbers(column: pd.Series) -> Array | None:
    """The column in float64 with NaN where a value is missing, or None if it holds anything but real numbers."""
    if column.dtype.kind not in "fiub" and any(_real(value) is None for value in column.iloc[:16].dropna()):
        return None  # most text shows at once
    numbers, text = numbers_and_text(column)
    return None if text.any() else numbers


def numbers_and_text(column: pd.Series) -> tuple[Array, Mask]:
    """The real numbers in a column of any type, NaN elsewhere, and the rows that hold text in place of one."""
    if column.dtype.kind in "fiub":
        return column.to_numpy(dtype=np.float64, na_value=np.nan), np.zeros(len(column), bool)
    if column.dtype.kind in "mMc":
        return np.full(len(column), np.nan), np.ones(len(column), bool)
    try:
        codes, values = pd.factorize(column)
    except TypeError:  # lists and the like
        codes, values = pd.factorize(column.map(str, na_action="ignore"))
    read = [*map(_real, values.tolist()), np.nan]  # the last is for code -1
    return np.array(read, dtype=np.float64)[codes], np.array([number is None for number in read])[codes]


def first_text(column: pd.Series, text: Mask) -> str:
    """The first value that is not a number, and its row, for a message."""
    first = int(text.argmax())
    return f"{str(column.iloc[first])[:40]!r} in row {column.index[first]}"


def _real(value: Any) -> float | None:
    if isinstance(value, complex | np.datetime64 | np.timedelta64) or (isinstance(value, str) and "_" in value):
        return None  # float() would take these, reading the label 1_2 as 12
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return np.nan if isinstance(value, str) and is_missing(value) else None


def as_matrix(frame: pd.DataFrame) -> Array:
    matrix = np.empty(frame.shape)
    for index, name in enumerate(frame.columns):
        matrix[:, index], text = numbers_and_text(frame[name])
        if text.any():
            raise PellucidError(
                f"Column {name!r} does not hold real numbers: it has {first_text(frame[name], text)}. "
                "Convert it, or choose another column."
            )
    return matrix


def require_columns(names: Sequence[str], available: Sequence[str]) -> None:
    for name in names:
        if name not in available:
            raise _no_column(name, available)


def stands_for(name: str, available: Sequence[str]) -> str | None:
    """The column of that name, or else the only one whose name differs in case, spaces or underscores alone."""
    if name in available:
        return name
    for form in (tidy, folded, lambda text: re.sub("[ _]", "", folded(text))):
        if alike := [column for column in available if form(column) == form(name)]:
            return alike[0] if len(alike) == 1 else None
    return None


def find_column(name: str, available: Sequence[str]) -> str:
    """The column that a user means by a name in any case, or by a position counted from 1."""
    if (found := stands_for(name, available)) is not None:
        return found
    if name in map(str, range(1, len(available) + 1)):
        return available[int(name) - 1]
    raise _no_column(name, available)


def _no_column(name: str, available: Sequence[str]) -> PellucidError:
    wanted, forms = folded(name), {column: folded(column) for column in available}
    close = [column for column, form in forms.items() if form == wanted]
    close = close or [column for column, form in forms.items() if wanted and wanted in re.findall(r"[^\W_]+", form)]
    nearest = difflib.get_close_matches(wanted, forms.values(), 1)
    close = close or [column for column, form in forms.items() if form in nearest or (wanted[2:] and wanted in form)]
    advice = f"Did you mean {' or '.join(map(repr, close[:3]))}?" if close else f"Choose from {quoted(available, 20)}."
    return PellucidError(f"There is no column {name!r}. {advice}")


def matched(frame: pd.DataFrame, names: Sequence[str], by_name: bool) -> pd.DataFrame:
    """The columns that stand for `names`, in that order: found by name, or else taken by position."""
    if by_name or set(names) == set(frame.columns):
        frame = with_indicators(frame, names)
        require_columns(names, list(frame.columns))
        return frame[list(names)]
    if frame.shape[1] != len(names):
        raise PellucidError(
            f"Expected {counted(len(names), 'column')} ({quoted(names)}) but got {frame.shape[1]}. "
            "Give exactly those columns, in that order."
        )
    return frame


def query_points(X: Any, inputs: Sequence[str], named: bool) -> Array:
    """Rows to predict at, shape (rows, inputs). Missing values stay NaN, so that the rows stay aligned."""
    if type(X) is np.ndarray and X.ndim == 2 and X.shape[1] == len(inputs) and X.dtype.kind in "fiub":
        return np.asarray(X, dtype=np.float64)
    if isinstance(X, pd.Series) and X.index.isin(inputs).any():  # one row, as `frame.iloc[0]` gives it
        X = X.to_frame().T.infer_objects()
    frame, has_names = as_frame(X, "x")
    if not has_names and np.ndim(X) == 1 and len(frame) == len(inputs):  # one row, written flat
        frame = frame.T.set_axis(list(inputs), axis=1)
    elif not has_names and frame.shape[1] == len(inputs):
        frame = frame.set_axis(list(inputs), axis=1)
    return as_matrix(matched(frame, inputs, named and has_names))
