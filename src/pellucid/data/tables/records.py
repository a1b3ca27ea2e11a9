"""The lines of a text file below its header, split into columns by Arrow. Only ragged lines pass through Python."""

import csv
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from pellucid.checks import Checks, Concern
from pellucid.data.cells import is_number
from pellucid.data.tables.body import Body
from pellucid.data.tables.layout import NUMBER, TEXT, Row, RowPattern, span
from pellucid.data.tables.limits import LONGEST_LINE, refuse_shape
from pellucid.data.tables.parsing import as_array
from pellucid.data.tables.separators import SPACE, WORD
from pellucid.errors import PellucidError

_GAP = "\x1f"  # stands for a run of spaces
_AS_GAPS = bytes.maketrans(b" \t", 2 * _GAP.encode())
_BLOCK = 1 << 18  # bytes that stay in the cache
_COMMON_BLANKS = ["", "?", "NA", "N/A", "n/a", "#N/A", "null", "NULL"]


def read_records(
    content: bytes, start: int, first_line: int, separator: str, shape: RowPattern, decimal: str | None
) -> tuple[Body, Checks]:
    """The rows from byte `start` on, which is the start of line `first_line`.

    `decimal` is given if the first rows hold plain numbers with that mark. Arrow then converts them as it splits.
    """
    line_count, quotes = _count_lines(content, start), content.find(b'"', start) >= 0
    refuse_shape(line_count, shape.width)
    data, delimiter = pa.py_buffer(content).slice(start), separator
    if separator == SPACE:
        data, delimiter = _spaces_as_gaps(content, start), _GAP
    elif quotes and content.find(padded := f'{separator} "'.encode(), start) >= 0:
        data = pa.py_buffer(content[start:].replace(padded, f'{separator}"'.encode()))
    table, ragged = _split(data, delimiter, shape, decimal)
    nothing = pa.chunked_array([pa.nulls(table.num_rows, pa.string())])
    cells = [column if column.type == pa.string() else nothing for column in table.columns]
    stored = [None if column.type == pa.string() else as_array(column) for column in table.columns]
    del table

    regular = np.ones(len(nothing) + len(ragged), dtype=bool)
    regular[list(ragged)] = False
    lines = first_line + np.arange(len(regular))
    if quotes and (len(regular) != line_count or ragged):
        lines += _extra_lines(cells, ragged, regular, delimiter, lines)
    if not ragged:
        return Body(cells, stored, lines, "line", separator), ()

    rows = [Row(int(lines[at]), next(csv.reader([text], delimiter=delimiter), [])) for at, text in ragged.items()]
    if not regular[-1] and len(rows) < 3 and not content.endswith((b"\n", b"\r")):
        _refuse_if_cut(rows[-1], shape)
    mended = [_mended(row, shape, separator) for row in rows]
    padded_rows = ([cell or None for cell in row or ()] + [None] * (shape.width - len(row or ())) for row in mended)
    order = np.argsort(np.concatenate([np.flatnonzero(regular), list(ragged)]), kind="stable")
    cells = [
        pa.chunked_array([*column.chunks, pa.array(extra, pa.string())]).take(order)
        for column, extra in zip(cells, zip(*padded_rows, strict=True), strict=True)
    ]
    stored = [None if column is None else np.append(column, [np.nan] * len(rows))[order] for column in stored]
    short = [row.line for row, placed in zip(rows, mended, strict=True) if placed is None]
    concern = f"Left out {span(short, 'line')}, with too few values to tell which is missing. Write n/a in the gaps."
    return Body(cells, stored, lines, "line", separator), (Concern(concern),) if short else ()


def _count_lines(content: bytes, start: int) -> int:
    codes = np.frombuffer(content, np.uint8)[start:]
    end = ord("\n" if content.find(b"\n", start) >= 0 else "\r")
    blocks = (codes[at : at + _BLOCK] for at in range(0, len(codes), _BLOCK))
    return sum(int(np.count_nonzero(block == end)) for block in blocks) + (content[-1] != end)


def _spaces_as_gaps(content: bytes, start: int) -> pa.Buffer:
    """The text with one gap mark between each two words of a line, and no other space outside quotes."""
    sink = pa.BufferOutputStream()
    while start < len(content):
        end = content.find(b"\n", start + _BLOCK) + 1 or len(content)
        block = content[start:end] + (b"" if content[end - 1] in b"\r\n" else b"\n")
        if b'"' in block:
            lines = pc.utf8_ltrim(pa.array(block.splitlines(), pa.string()), " \t")
            lines = pc.utf8_rtrim(pc.replace_substring_regex(lines, f"({WORD})[ \t]*", rf"\1{_GAP}"), _GAP)
            sink.write("".join(f"{line}\n" for line in lines.to_pylist()).encode())
        else:
            codes = np.frombuffer(block.translate(_AS_GAPS), np.uint8)
            codes = codes[(codes != ord(_GAP)) | (np.roll(codes, 1) > ord(_GAP))]  # the first of a run, after a word
            sink.write(codes[(codes != ord(_GAP)) | (np.roll(codes, -1) > ord(_GAP))])  # and only before another
        start = end
    return sink.getvalue()


def _split(data: pa.Buffer, delimiter: str, shape: RowPattern, decimal: str | None) -> tuple[pa.Table, dict[int, str]]:
    """The records that have the right number of cells, and the text of each other one by its position among all."""
    ragged: dict[int, str] = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    types = {str(index): pa.string() for index in range(shape.width)}
    if decimal:
        types |= {str(index): pa.float64() for index in shape.numeric}
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(column_names=list(types), use_threads=False, block_size=2 * LONGEST_LINE),
            arrow_csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False,
                column_types=types,
                decimal_point=decimal or ".",
                null_values=_COMMON_BLANKS if decimal else [""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid as error:
        if decimal:  # some number further down is not plain
            return _split(data, delimiter, shape, None)
        raise PellucidError(
            f"a quote is never closed, or a line is longer than {LONGEST_LINE:,} bytes. Correct the file."
        ) from error
    if any(len(text) > csv.field_size_limit() and '"' not in text for text in ragged.values()):
        raise PellucidError("a line is far longer than the others. Remove what is not part of the table.")
    return table, ragged


def _extra_lines(
    cells: list[pa.ChunkedArray], ragged: dict[int, str], regular: np.ndarray, delimiter: str, lines: np.ndarray
) -> np.ndarray:
    """How many lines each record is pushed down by line breaks in the quoted cells above it."""
    breaks = np.zeros(len(regular), dtype=np.intp)
    positions, long_cells = np.flatnonzero(regular), dict(ragged)
    for column in cells:
        broken = pc.fill_null(pc.match_substring(column, "\n"), False)
        for index, cell in zip(positions[broken.to_numpy()].tolist(), column.filter(broken).to_pylist(), strict=True):
            long_cells[index] = long_cells.get(index, "") + cell
    for index, text in sorted(long_cells.items()):
        parts = re.split(r"\r\n?|\n", text)
        swallowed = any(
            part.count(delimiter) >= max(1, len(cells) - 1) and re.search(r"\d", part) for part in parts[1:]
        )
        if swallowed or len(text) > csv.field_size_limit():
            line = lines[index] + breaks.sum()
            raise PellucidError(f"a quote that opens in line {line} is not closed there. Close it, or remove it.")
        breaks[index] = len(parts) - 1
    return np.cumsum(breaks) - breaks


def _refuse_if_cut(row: Row, shape: RowPattern) -> None:
    if len(row.cells) <= shape.numeric[-1] and row.count(NUMBER, shape.numeric) and not row.count(TEXT, shape.numeric):
        raise PellucidError(
            f"it ends in the middle of line {row.line} and seems to be cut short. Copy it again, or remove the line."
        )


def _mended(row: Row, shape: RowPattern, separator: str) -> list[str] | None:
    """At most `width` cells for a line that has another number of them, or None if they cannot be placed."""
    cells, width = list(row.cells), shape.width
    if separator != SPACE and 1 < len(cells) < width and is_number(cells[0]):  # empty cells left off the end
        return cells
    words, numbers = row.count(TEXT, shape.numeric), row.count(NUMBER, shape.numeric)
    if not numbers:
        return cells[:width]
    if cells[0].lstrip().startswith("#") or (words >= numbers and row.kinds[0] == TEXT):  # a note with a number in it
        return [f"# {' '.join(cells)}"]
    if len(cells) < width:
        return None if separator == SPACE and len(cells) <= shape.numeric[-1] else cells
    extra = [cell for cell in cells[width:] if cell.strip()]
    spilled = width - 1 not in shape.numeric and row.kinds[width - 1] == NUMBER and separator != SPACE
    if (not extra and not spilled) or (extra and extra[0].lstrip().startswith("#")):
        return cells[:width]
    if width - 1 > shape.numeric[-1] and not words and row.kinds[width - 1] != NUMBER:  # more of a last, text cell
        return [*cells[: width - 1], separator.join(cells[width - 1 :])]
    if not words and NUMBER not in row.kinds[width:] and shape.numeric[-1] == width - 1:  # a remark after the row
        return cells[:width]
    raise PellucidError(
        f"line {row.line} has {len(cells)} values, but the table has {width} columns. "
        "Put quotes round values that hold the separator, or correct the line."
    )
