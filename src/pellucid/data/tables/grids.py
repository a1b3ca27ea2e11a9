"""A table from a grid of cells that is all in memory, such as a sheet."""

import numpy as np
import pyarrow as pa

from pellucid.checks import Checks
from pellucid.data.columns import Array
from pellucid.data.tables.body import NO_NUMBERS, Body, to_table
from pellucid.data.tables.layout import HEAD_CELLS, HEAD_ROWS, Row, find_layout, own_rows, shape_of
from pellucid.data.tables.limits import refuse_shape
from pellucid.data.tables.sideways import TURNED, hint, lies_sideways, turned
from pellucid.data.tables.table import Choices, Table
from pellucid.errors import PellucidError

Sheet = list[list[float | str]]


def read_grid(sheet: Sheet, choices: Choices, checks: Checks = ()) -> Table:
    rows = head(sheet, choices.header or 0)
    if lies_sideways(rows, choices):
        return read_turned(sheet, choices, checks)
    return _read(sheet, rows, choices, (*checks, *hint(rows, choices)), "row")


def read_turned(sheet: Sheet, choices: Choices, checks: Checks, separator: str | None = None) -> Table:
    """For a grid with a row for each variable. Its rows need not be of one length."""
    sheet = turned(sheet)
    return _read(sheet, head(sheet, choices.header or 0), choices, (*checks, TURNED), "column", separator)


def _read(
    sheet: Sheet, rows: list[Row], choices: Choices, checks: Checks, noun: str, separator: str | None = None
) -> Table:
    if (shape := shape_of(own_rows(rows, choices.header))) is None:
        raise PellucidError(NO_NUMBERS)
    layout = find_layout(rows, shape, choices.header, noun)
    stored, cells = zip(*map(_numbers_and_text, zip(*sheet[layout.first - 1 :], strict=True)), strict=True)
    body = Body(cells, stored, np.arange(layout.first, len(sheet) + 1), noun, separator)
    return to_table(body, layout, choices.decimal, checks)


def head(sheet: Sheet, header: int) -> list[Row]:
    width = len(sheet[0]) if sheet else 1
    refuse_shape(len(sheet), width)
    count = header + min(HEAD_ROWS, max(30, HEAD_CELLS // width))
    filled = (index for index, row in enumerate(sheet) if row.count("") < width)
    return [
        Row(index + 1, [cell if isinstance(cell, str) else repr(cell).removesuffix(".0") for cell in sheet[index]])
        for index, _ in zip(filled, range(count), strict=False)
    ]


def _numbers_and_text(column: tuple[float | str, ...]) -> tuple[Array, pa.ChunkedArray]:
    numbers = np.array([np.nan if isinstance(cell, str) else cell for cell in column])
    return numbers, pa.chunked_array(
        [[(cell or None) if isinstance(cell, str) else None for cell in column]], pa.string()
    )
