"""A table from a MATLAB workspace: one of its tables, or its arrays of one length side by side."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pellucid.data.matlab import Struct, Unreadable, column_names, read_variables
from pellucid.data.tables.grids import read_grid
from pellucid.data.tables.layout import distinct_names
from pellucid.data.tables.limits import DEEPEST, LARGEST_UNPACKED, refuse_shape
from pellucid.data.tables.table import Choices, Table
from pellucid.display import counted, quoted
from pellucid.errors import PellucidError

_FAILURES = {
    "bytes": f"it unpacks to more than {LARGEST_UNPACKED:,} bytes. Save only the variables that you need.",
    "nesting": f"its variables are nested more than {DEEPEST} deep. Save only the variables that you need.",
    "elsewhere": "it keeps data in another file. Save it again from MATLAB.",
    "damaged": "the .mat file is damaged or cut short. Copy it again, or save the table as CSV.",
}


def read_mat_file(path: Path, choices: Choices) -> Table:
    try:
        return from_variables(read_variables(path, LARGEST_UNPACKED, DEEPEST), choices)
    except Unreadable as error:
        raise PellucidError(_FAILURES[error.cause]) from error


def from_variables(variables: Mapping[str, Any], choices: Choices) -> Table:
    if choices.sheet is not None:
        variables = _chosen(variables, str(choices.sheet))
    usable = _usable(variables) or _usable(_fields(variables))
    if not usable:
        raise PellucidError(f"there is no table or array of numbers among {quoted(variables) or 'its variables'}.")
    name, largest = max(usable.items(), key=lambda pair: (isinstance(pair[1], pd.DataFrame), pair[1].size))
    note = (f"Read the variable {name!r}. To read another, use --sheet.",) if len(usable) > 1 else ()
    if isinstance(largest, pd.DataFrame):
        refuse_shape(*largest.shape)
        return Table(_numbered(largest), note, units=largest.attrs["units"])
    if largest.dtype == object and min(largest.shape) > 1:  # as xlsread and readcell give a sheet
        return read_grid([[_cell(cell) for cell in row] for row in largest], choices, note)
    return _side_by_side({name: value for name, value in usable.items() if _is_array(value)}, choices.transpose)


def _chosen(variables: Mapping[str, Any], names: str) -> dict[str, Any]:
    wanted = [name.strip() for name in names.split(",")]
    if unknown := [name for name in wanted if name not in variables]:
        raise PellucidError(f"there is no variable {quoted(unknown)}. Choose from {quoted(variables, 20)}.")
    return {name: variables[name] for name in wanted}


def _fields(variables: Mapping[str, Any]) -> dict[str, Any]:
    structs = [value for value in variables.values() if isinstance(value, Struct) and value.kind == "struct"]
    return max(structs, key=lambda struct: sum(value.size for value in _usable(struct).values()), default={})


def _usable(variables: Mapping[str, Any]) -> dict[str, Any]:
    """The tables, and the arrays of numbers, text or both."""
    return {
        name: value.reshape(len(value), -1) if isinstance(value, np.ndarray) else value
        for name, value in variables.items()
        if isinstance(value, pd.DataFrame | np.ndarray) and value.size > 1 and value.ndim < 3
        if isinstance(value, pd.DataFrame) or value.dtype != object or all(map(_is_cell, value.flat))
    }


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and (value.dtype != object or min(value.shape) == 1)


def _is_cell(value: Any) -> bool:
    return value is None or isinstance(value, str) or (isinstance(value, np.ndarray) and value.size < 2) or value == {}


def _cell(value: Any) -> float | str:
    number = isinstance(value, np.ndarray) and value.dtype != object and value.size and not np.isnan(value.item())
    return value.item() if number else value if isinstance(value, str) else ""


def _side_by_side(arrays: dict[str, np.ndarray], transpose: bool | None) -> Table:
    """The samples run along the length that accounts for the most numbers, and of two such the longer."""
    axes = (0, 1) if transpose is None else (int(transpose),)
    numbers: Counter[int] = Counter()
    for array in arrays.values():
        numbers.update({array.shape[axis]: array.size for axis in axes if array.shape[axis] > 1 or transpose is False})
    rows = max(numbers, key=lambda length: (numbers[length], length), default=0)
    used = {
        name: array if 0 in axes and len(array) == rows else array.T
        for name, array in arrays.items()
        if rows in (array.shape[axis] for axis in axes) or (rows == array.size and 1 in array.shape)
    }
    used = {name: array.reshape(rows, -1) for name, array in used.items()}
    if not used:
        raise PellucidError("no variable has a row for each quantity. Leave out --transpose.")
    refuse_shape(rows, sum(array.shape[1] for array in used.values()))
    names, checks = distinct_names(
        [each for name, array in used.items() for each in column_names(name, array.shape[1])]
    )
    columns = (
        column if column.dtype != object else pd.Series([None if c == "" else c for c in map(_cell, column)])
        for array in used.values()
        for column in array.T
    )
    checks = (f"Read {quoted(used)}, with {counted(rows, 'sample')} each.", *checks)
    if others := [name for name in arrays if name not in used]:
        checks += (f"Skipped {quoted(others)}, of other lengths. To choose the variables, use --sheet.",)
    return Table(_numbered(pd.DataFrame(dict(zip(names, columns, strict=True)))), checks)


def _numbered(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))
