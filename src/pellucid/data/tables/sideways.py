"""Telling a table that has a row for each variable, as MATLAB's networks want it, and turning it."""

import math
from collections.abc import Sequence

import pandas as pd

from pellucid.checks import Checks
from pellucid.data.cells import read_number
from pellucid.data.tables.layout import NUMBER, TEXT, Row
from pellucid.data.tables.limits import refuse_shape
from pellucid.data.tables.table import Choices

TURNED = "The table has a row for each variable, so it was transposed. To read it as it lies, use --no-transpose."
FEWEST_LABELLED, FEWEST_BARE = 6, 12  # samples, with and without a name at the start of each row
MANY = 30  # columns, which so few rows as these cannot be samples of:
FEW = 10


def lies_sideways(rows: Sequence[Row], choices: Choices) -> bool:
    """A wide table does if its rows differ in size as variables do, or are far too few for its columns."""
    if choices.transpose is not None or choices.header:
        return bool(choices.transpose)
    block = _wide_block(rows)
    numeric = [row for row in block if 2 * row.kinds.count(NUMBER) > len(row.cells)]
    if len(numeric) < 2:
        return False
    labelled = all(row.kinds.strip("-")[:1] == TEXT for row in numeric)
    values = pd.DataFrame([[_value(cell) for cell in row.cells[:500]] for row in numeric]).dropna(axis=1)
    if values.shape[1] < (FEWEST_LABELLED if labelled else FEWEST_BARE) or _names_columns(block[0], labelled):
        return False
    ranks = pd.Series(values.to_numpy().ravel()).rank().to_numpy().reshape(values.shape)
    if ranks.mean(1).var() > ranks.var() / 2:
        return True
    columns_alike = len(ranks) * ranks.mean(0).var() < 2 * ranks.var(0, ddof=1).mean()  # an F test
    return columns_alike and not _is_words(block[0]) and (labelled or (len(ranks) <= FEW and ranks.shape[1] >= MANY))


def hint(rows: Sequence[Row], choices: Choices) -> Checks:
    """For a table that was not turned."""
    block = _wide_block(rows) if choices.transpose is None and not choices.header else []
    if len(block) < 2 or len(block[0].cells) < FEWEST_BARE or _is_words(block[0]):
        return ()
    return ("The table has more columns than rows. If it has a row for each variable, use --transpose.",)


def turned(sheet: Sequence[Sequence[float | str]]) -> list[list[float | str]]:
    """Without titles and notes, which fill few cells of their rows."""
    filled = [len(row) - row.count("") for row in sheet]
    least = min(max(filled, default=0) / 2, 4)
    kept = [row for row, count in zip(sheet, filled, strict=True) if count > least]
    width = max(map(len, kept), default=0)
    refuse_shape(width, len(kept))
    return [[row[place] if place < len(row) else "" for row in kept] for place in range(width)]


def _wide_block(rows: Sequence[Row]) -> list[Row]:
    """The rows that fill most of the table's width, if that is at least twice their number."""
    filled = [len(row.kinds.replace("-", "")) for row in rows]
    widest = max(filled, default=0)
    block = [row for row, count in zip(rows, filled, strict=True) if 2 * count > widest]
    return block if 2 * len(block) <= widest else []


def _is_words(row: Row) -> bool:
    """Different words, which are names and not the labels of a category."""
    words = [cell for cell, kind in zip(row.cells, row.kinds, strict=True) if kind == TEXT]
    return 2 * len(set(words)) > len(row.cells)


def _names_columns(row: Row, labelled: bool) -> bool:
    """Whether it is a header of variables. One such as Run 1, Run 2, ... over named rows heads samples."""
    stems = {cell.strip().rstrip("0123456789") for cell in row.cells[2:] if cell.strip()}
    return _is_words(row) and not (labelled and len(stems) == 1)


def _value(cell: str) -> float:
    number = read_number(cell, ".")
    number = read_number(cell, ",") if number is None else number
    return math.nan if number is None else number
