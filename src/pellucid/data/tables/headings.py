"""The name and the unit of each column, from the rows that head a table."""

import re
from collections.abc import Sequence

from pellucid.checks import Checks
from pellucid.data.tables.layout import Layout, Row, distinct_names

_IN_BRACKETS = re.compile(r"(.*?) ?(?:\[([^\[\]]*)\]|\(((?:[^()]|\([^()]*\))*)\))")
_LONGEST = 100


def column_names(layout: Layout, columns: Sequence[int]) -> tuple[list[str], Checks]:
    """A different name for each of these columns."""
    if layout.header is None:
        return [f"col{number + 1}" for number in range(len(columns))], ()
    sources = [row for row in reversed(layout.heading) if row.line <= layout.header.line]  # merged cells
    written = [next(filter(None, (row.text(column) for row in sources)), "") for column in columns]
    if layout.stack:
        rows = [[row.text(column) for column in columns] for row in (*layout.stack, layout.header)]
        below = [_split(layout.units, column)[0] for column in columns]
        written = [" ".join(filter(None, words)) for words in zip(*_with_merged_cells(rows), below, strict=True)]
    return distinct_names([name or f"unnamed_{number + 1}" for number, name in enumerate(written)])


def unit_of(layout: Layout, column: int) -> str:
    """As the row of units has it, without brackets round it."""
    return _split(layout.units, column)[1]


def _split(units: Row | None, column: int) -> tuple[str, str]:
    """`(x1) (g/L)` as `(x1)`, which belongs to the name, and `g/L`. But `W/(m K)` is all unit."""
    text = units.text(column) if units else ""
    found = _IN_BRACKETS.fullmatch(text) if len(text) < _LONGEST else None
    if found is None or found[1].endswith(tuple("/*·^")):
        return "", text
    return found[1], (found[2] or found[3] or "").strip()


def _with_merged_cells(rows: list[list[str]]) -> list[list[str]]:
    """A word in an upper row also heads the empty cells to its right, where there is a name below them."""
    for row in rows[:-1]:
        for place in range(1, len(row)):
            row[place] = row[place] or (row[place - 1] if rows[-1][place] and rows[-1][place - 1] else "")
    return rows
