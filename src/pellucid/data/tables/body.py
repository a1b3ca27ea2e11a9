"""The rows below the header made into a frame, without the notes, totals and empty rows among them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from xlsxwriter.utility import xl_col_to_name

from pellucid.checks import Checks, Concern
from pellucid.data.cells import BLANK_MARKS
from pellucid.data.columns import Array
from pellucid.data.tables.headings import column_names, unit_of
from pellucid.data.tables.layout import Layout, Row, span
from pellucid.data.tables.parsing import Parsed, decimal_marks, parse
from pellucid.data.tables.table import Table
from pellucid.errors import PellucidError

Mask = NDArray[np.bool_]
NO_NUMBERS = "it has no rows of numbers. Check that it is the right file, or give --separator and --header."
_SUMMARY = re.compile(
    r"\W*(?:(?:grand |sub-?)?totals?|sum|summe|gesamt|totale?|mean|average|avg|mittelwert|median|min(?:imum)?"
    r"|max(?:imum)?|count|st(?:an)?d(?:ard)?\.? ?dev(?:iation)?|std|sd|variance)\W*",
    re.IGNORECASE,
)
_LAST_ROWS = 10
_MOST_CHECKS = 5


@dataclass(frozen=True)
class Body:
    cells: Sequence[pa.ChunkedArray]  # text, by column; null where a cell is empty
    stored: Sequence[Array | None]  # by column, the numbers that need no parsing; their cells are null
    lines: NDArray[np.intp]
    noun: str  # what the user calls a row
    separator: str | None = None

    def row(self, index: int) -> Row:
        return Row(int(self.lines[index]), [column[index].as_py() or "" for column in self.cells])


def to_table(body: Body, layout: Layout, decimal: str | None, checks: Checks) -> Table:
    marks, notes = [decimal or "."] * len(body.cells), Checks()
    if decimal is None:
        marks, notes = decimal_marks(body.cells, body.separator, body.lines, body.noun)
    parsed = list(map(_parsed, body.cells, body.stored, marks))
    keep, dropped = _data_rows(body, parsed, layout)
    rows = slice(None) if keep.all() else keep

    titles = layout.header.cells if layout.header else []
    used = [
        index
        for index, column in enumerate(parsed)
        if "".join(titles[index : index + 1]).strip() or (column.text | ~np.isnan(column.numbers))[rows].any()
    ]
    names, renamed = column_names(layout, used)
    columns = {name: _series(body.cells[index], parsed[index], rows) for name, index in zip(names, used, strict=True)}
    frame = pd.DataFrame(columns, copy=False).set_axis(pd.Index(body.lines[rows], name=body.noun))
    units = {
        name: unit for name, at in zip(names, used, strict=True) if (unit := parsed[at].unit or unit_of(layout, at))
    }
    in_cells = tuple(
        f"The numbers in {name!r} are in {parsed[index].unit!r}, and are taken as written."
        for name, index in zip(names, used, strict=True)
        if parsed[index].unit
    )
    cells = {name: f"{xl_col_to_name(at)}{frame.index[0]}" for name, at in zip(names, used, strict=True)}
    checks = (*checks, *layout.checks, *notes, *renamed, *in_cells, *dropped)
    return Table(frame, checks, layout.header is not None, units, {} if body.noun == "column" else cells)


def _parsed(cells: pa.ChunkedArray, stored: Array | None, decimal: str) -> Parsed:
    if stored is None:
        return parse(cells, decimal)
    if cells.null_count == len(cells):
        return Parsed(stored, np.zeros(len(stored), dtype=bool))
    typed = parse(cells, decimal)
    return replace(typed, numbers=np.where(np.isnan(stored), typed.numbers, stored))


def _data_rows(body: Body, parsed: Sequence[Parsed], layout: Layout) -> tuple[Mask, Checks]:
    present = [~np.isnan(column.numbers) for column in parsed]
    numeric = [i for i, column in enumerate(parsed) if np.count_nonzero(present[i]) > np.count_nonzero(column.text)]
    if not numeric:
        raise PellucidError(NO_NUMBERS)
    keep = np.any([present[index] for index in numeric], axis=0)
    worded = np.any([column.text for column in parsed], axis=0)
    stray = np.any([parsed[index].text for index in numeric], axis=0)
    checks: list[str] = []

    headings = [[cell.strip() for cell in row.cells if cell.strip()] for row in layout.heading]
    for index in np.flatnonzero(stray).tolist():
        if keep[index] and not parsed[0].text[index] and not parsed[numeric[0]].text[index]:
            continue
        row = body.row(index)
        if [cell.strip() for cell in row.cells if cell.strip()] in headings or row.cells[0].startswith("#"):
            keep[index] = False
        elif keep[index]:
            keep[index] = not any(_SUMMARY.fullmatch(cell) for cell in row.cells)
        elif index and len(numeric) > 1 and keep[index + 1 : index + 3].any() and row.names_columns(numeric):
            if keep[index - 1] and body.lines[index - 1] == row.line - 1:
                checks.append(Concern(f"If {body.noun} {row.line} heads another table, put an empty one above it."))
                continue
            checks.append(Concern(f"Another table starts in {body.noun} {row.line}. To read that one, use --header."))
            keep[index:] = worded[index:] = False
            break
    for cells, column in zip(body.cells, parsed, strict=True):
        if column.text.any():
            keep[_subtotals(cells)] = False
    if not keep.any():
        raise PellucidError(NO_NUMBERS)
    for index in _summaries(body, [parsed[index].numbers for index in numeric], np.flatnonzero(keep)):
        keep[index], worded[index] = False, True
    if (notes := worded & ~keep).any():
        checks.insert(0, f"Skipped the notes or totals in {span(body.lines[notes].tolist(), body.noun)}.")
    return keep, (*checks[:-1][:_MOST_CHECKS], *checks[-1:])


def _subtotals(cells: pa.ChunkedArray) -> NDArray[np.intp]:
    """Rows labelled Subtotal, or as Excel does it: `Steel Total`, which unlike a category never comes twice."""
    rows = np.flatnonzero(pc.fill_null(pc.match_substring_regex(cells, r"(?i)^(sub-?|.+ )total$"), False).to_numpy())
    labels = pd.Series(cells.take(rows).to_pylist(), dtype=object)
    return rows[(~labels.duplicated(keep=False) | labels.str.lower().str.startswith("sub")).to_numpy(bool)]


def _summaries(body: Body, columns: Sequence[Array], rows: NDArray[np.intp]) -> list[int]:
    """The last rows, while they bear a label such as Total that no other row has, or add up the rows above."""
    found: list[int] = []
    for count in range(len(rows) - 1, max(1, len(rows) - _LAST_ROWS), -1):
        index = int(rows[count])
        labelled = any(
            _SUMMARY.fullmatch(cell) and pc.index(column, cell).as_py() == index
            for cell, column in zip(body.row(index).cells, body.cells, strict=True)
        )
        if not labelled and not (count > 4 and _adds_up(columns, rows[:count], index)):
            break
        found.append(index)
    return found


def _adds_up(columns: Sequence[Array], above: NDArray[np.intp], index: int) -> bool:
    filled = [column for column in columns if np.isfinite(column[index]) and column[index] != 0]
    with np.errstate(all="ignore"):
        return len(filled) > 1 and all(abs(np.nansum(column[above]) / column[index] - 1) < 1e-4 for column in filled)


def _series(cells: pa.ChunkedArray, column: Parsed, rows: Mask | slice) -> Array | pd.Series | np.ndarray:
    numbers, text = column.numbers[rows], column.text[rows]
    if not text.any():
        return numbers
    words = pc.utf8_trim_whitespace(cells if isinstance(rows, slice) else cells.filter(rows))
    blank = pc.is_in(pc.utf8_lower(words), pa.array(sorted(BLANK_MARKS)))
    words = pc.if_else(blank, None, words)
    if np.isnan(numbers).all():
        return words.to_pandas()
    mixed = numbers.astype(object)
    mixed[text] = words.filter(text).to_pylist()
    return mixed
