"""CSV, TSV and columns set apart by spaces."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from pellucid.checks import Checks, Note
from pellucid.data.tables.body import NO_NUMBERS, to_table
from pellucid.data.tables.grids import read_turned
from pellucid.data.tables.layout import HEAD_ROWS, NUMBER, Layout, Row, RowPattern, find_layout, own_rows, shape_of
from pellucid.data.tables.limits import LONGEST_LINE, MOST_CELLS, MOST_COLUMNS, refuse_above
from pellucid.data.tables.parsing import DECIMAL_COMMA, plain_mark
from pellucid.data.tables.records import read_records
from pellucid.data.tables.separators import (
    NAMES,
    SPACE,
    as_heading,
    find_separator,
    named_separator,
    split_lines,
    split_text,
)
from pellucid.data.tables.sideways import hint, lies_sideways
from pellucid.data.tables.table import Choices, Table
from pellucid.display import counted
from pellucid.errors import PellucidError

# Tried in order, unless there is a byte-order mark. A table has too few letters for a statistical guess.
_ENCODINGS = ["utf-8", "cp1252", "latin-1"]
_SAMPLE_ROWS = 100


def read_text(path: Path, choices: Choices) -> Table:
    content, checks = as_utf8(path.read_bytes(), choices.encoding)
    raw_lines = _first_lines(content, HEAD_ROWS + (choices.header or 0))
    lines = [line.rstrip(b"\r\n").decode() for line in raw_lines]
    _require_text(lines)
    separator, rows = _split_head(lines, replace(choices, header=None) if choices.transpose else choices)
    if lies_sideways(rows, choices):
        refuse_above(content.count(separator.encode()), MOST_CELLS, "cells")
        grid: list[Any] = split_text(content.decode(), separator)
        return read_turned(grid, choices, checks, separator)
    checks += hint(rows, choices)
    rows, shape = _shaped(rows, lines, separator, choices)
    layout = find_layout(rows, shape, choices.header, "line")
    sample = [row for row in rows if row.line >= layout.first and len(row.cells) == shape.width][:_SAMPLE_ROWS]
    # Unquoted, a surplus value in a comma-separated line is more likely part of a number than a row's name.
    layout, width = _aligned(layout, sample, shape, separator != "," or lines[layout.first - 1].startswith('"'))

    plain = plain_mark([row.cells[column] for row in sample for column in shape.numeric], separator)
    plain = plain if choices.decimal in (None, plain) else None
    start = sum(map(len, raw_lines[: layout.first - 1]))
    body, notes = read_records(content, start, layout.first, separator, replace(shape, width=width), plain)
    del content
    if choices.separator is None and width > 1:
        said = f"The columns are separated by {NAMES[separator] + 's' if separator in NAMES else separator}."
        checks += (Note(said, "reading"),)
    if plain == "," and choices.decimal is None:
        notes = (DECIMAL_COMMA, *notes)
    table = to_table(body, layout, choices.decimal or plain, checks)
    return replace(table, checks=(*table.checks, *notes))


def _split_head(lines: list[str], choices: Choices) -> tuple[str, list[Row]]:
    first = choices.header or 1
    if first > len(lines):
        raise PellucidError(f"there is no header as far down as line {first}. Give another --header.")
    if choices.separator is not None:
        separator: str | None = named_separator(choices.separator)
    else:
        separator = find_separator(lines[first - 1 :])
    if separator is None:
        raise PellucidError(NO_NUMBERS)
    return separator, split_lines(lines[first - 1 :], separator, first)


def _shaped(rows: list[Row], lines: list[str], separator: str, choices: Choices) -> tuple[list[Row], RowPattern]:
    if (shape := shape_of(own_rows(rows, choices.header))) is None:
        raise PellucidError(NO_NUMBERS)
    refuse_above(shape.width, MOST_COLUMNS, "columns or more")
    rows = [as_heading(row, lines[row.line - 1], separator, shape) for row in rows]
    if separator == SPACE and not choices.header:  # a sentence is not a header, though it has a word over each column
        rows = [row if _could_be_names(row, shape) else Row(row.line, [" ".join(row.cells)]) for row in rows]
    return rows, shape


def as_utf8(raw: bytes, encoding: str | None) -> tuple[bytes, Checks]:
    if encoding is not None:
        try:
            return raw.decode(encoding).removeprefix("\ufeff").encode(), ()
        except (LookupError, ValueError) as error:
            raise PellucidError(f"it is not text in {encoding!r}. Give another --encoding, or none.") from error
    if raw.isascii():  # nothing to decode
        return raw, ()
    from bs4 import UnicodeDammit

    decoded = UnicodeDammit(raw, user_encodings=_ENCODINGS)
    note = f"The text is read as {decoded.original_encoding}."
    return (decoded.unicode_markup or "").encode(), () if decoded.original_encoding == "utf-8" else (note,)


def _first_lines(content: bytes, count: int) -> list[bytes]:
    head = content[: 4 * LONGEST_LINE]
    lines = head.splitlines(keepends=True)
    refuse_above(max(map(len, lines), default=0), LONGEST_LINE, "bytes or more in one line")
    return (lines if len(head) == len(content) else lines[:-1])[:count] or [b""]


def _require_text(lines: list[str]) -> None:
    start = "\n".join(lines)[:10_000]
    if 20 * len(re.findall(r"[\x01-\x08\x0e-\x1a]", start)) > len(start) or 3 * start.count("\0") > len(start):
        raise PellucidError("it is not a table, or needs --encoding. Give a CSV, text, Excel or Parquet file.")
    if re.match(r'\s*(?:<[?!a-zA-Z][^\n]*>\s*(?:<|$)|\{\s*"|\[\s*[{\[])', start):
        raise PellucidError("it is HTML, XML or JSON. Save the table as CSV or .xlsx.")


def _could_be_names(row: Row, shape: RowPattern) -> bool:
    counts = (shape.width, shape.width - 1, shape.numeric[-1] + 2)
    return row.count(NUMBER, shape.numeric) > 0 or len(row.cells) in counts


def _aligned(layout: Layout, sample: list[Row], shape: RowPattern, row_names: bool) -> tuple[Layout, int]:
    """The layout with a name over every column of numbers, and the number of cells in a line."""
    if layout.header is None:
        return layout, shape.width
    names = layout.header.cells
    counting = [row.cells[0] for row in sample[:3]] in (["1", "2", "3"], ["0", "1", "2"])
    labelled = 0 not in shape.numeric
    filled = any(row.cells[-1].strip() for row in sample)
    if (
        row_names
        and len(names) == shape.width - 1
        and ((counting and filled) or (labelled and len(names) in shape.numeric))
    ):
        header = Row(layout.header.line, ["", *names])  # R writes no name over its row names
        return replace(layout, header=header, heading=(header,), units=None, stack=()), shape.width
    if len(names) <= shape.numeric[-1]:
        raise PellucidError(
            f"line {layout.header.line} has {counted(len(names), 'name')}, but line {layout.first} has {shape.width} "
            "values. Put quotes round values that hold the separator, or give --separator or --header (0 for none)."
        )
    surplus = [*names[shape.width :], *(cell for row in sample for cell in row.cells[len(names) :])]
    return layout, len(names) if "".join(surplus).strip() else shape.width
