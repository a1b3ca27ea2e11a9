"""Splitting the first lines of a text file into cells, and finding the separator that does so best."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from pellucid.data.cells import is_date
from pellucid.data.tables.layout import HEAD_CELLS, NUMBER, TEXT, Row, RowPattern, kind_of, shape_of
from pellucid.data.tables.limits import MOST_COLUMNS
from pellucid.errors import PellucidError

SPACE = " "
NAMES = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", SPACE: "space"}  # the first wins a tie
WORD = r'"[^"]*"|[^ \t]+'
_COMMENT = re.compile(r"\s*(?:#+|%+|//|!)(?: +|(?=[^\W\d]))(?![nN]/[aA])")
_TRIAL_LINES = 200


@dataclass(frozen=True)
class Dialect:
    """The lines split by one separator."""

    separator: str
    rows: list[Row]
    shape: RowPattern

    @cached_property
    def data(self) -> list[Row]:
        return [row for row in self.rows if len(row.cells) == self.shape.width and NUMBER in row.kinds]

    @cached_property
    def digits(self) -> int:
        """How many digits end up in numbers."""
        numbers = (cell for row in self.data for cell, kind in zip(row.cells, row.kinds, strict=True) if kind == NUMBER)
        return len(re.sub(r"\D+", "", "".join(numbers)))

    @cached_property
    def headed(self) -> bool:
        """Whether some row of words is as wide as the data."""
        kinds = (row.kinds for row in self.rows if len(row.cells) == self.shape.width)
        return any(TEXT in row and NUMBER not in row for row in kinds)

    @property
    def merit(self) -> tuple[int, bool]:
        return self.digits, self.headed


def named_separator(choice: str) -> str:
    separator = {"\\t": "\t", "whitespace": SPACE, **{name: mark for mark, name in NAMES.items()}}.get(choice, choice)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise PellucidError(f"{choice!r} cannot be the separator. Give one character, or 'tab' or 'space'.")
    return separator


def find_separator(lines: Sequence[str]) -> str | None:
    if stated := re.fullmatch(r'"?sep=([^"\0])"?\s*', lines[0]):  # a line that Excel obeys
        return named_separator(stated[1])
    sample = lines if len(lines) <= _TRIAL_LINES else [*lines[: _TRIAL_LINES // 4], *lines[-_TRIAL_LINES:]]
    trials = {}
    for separator in NAMES:
        if separator == SPACE or any(separator in line for line in sample):
            rows = split_lines(sample, separator)
            if (shape := shape_of(rows)) and (shape.width > 1 or separator == SPACE):
                trials[separator] = Dialect(separator, rows, shape)
    spaces = trials.pop(SPACE, None)
    if not trials:
        return SPACE if spaces else None
    best = max(trials.values(), key=lambda trial: trial.merit)
    return SPACE if spaces is not None and _spaces_win(spaces, best) else best.separator


def _spaces_win(spaces: Dialect, other: Dialect) -> bool:
    """Spaces also find numbers inside dates and names, so finding more digits is not enough."""
    if spaces.merit <= other.merit or (spaces.shape.width == 1 and other.headed):  # 1,5 under two names is two numbers
        return False
    if 2 * sum(any(map(_is_several_numbers, row.cells)) for row in other.data) > len(other.data):
        return True
    if other.separator == "\t" and len(spaces.data) > len(other.data):  # as many tabs as it takes to line up
        return True
    if other.headed and not spaces.headed and len(other.data) > 3:
        return False
    return 2 * len(other.data) < len(spaces.data) or spaces.digits == other.digits


def split_lines(lines: Sequence[str], separator: str, first: int = 1) -> list[Row]:
    """Rows of the first lines, up to a number of cells. A quoted cell may run over several lines."""
    rows: list[Row] = []
    cells, line = 0, first
    reader = csv.reader((f"{text}\n" for text in lines), delimiter=separator, skipinitialspace=True)
    records = map(split_words, lines) if separator == SPACE else reader
    try:
        for record in records:
            rows.append(Row(line, record[: MOST_COLUMNS + 1]))
            line = line + 1 if separator == SPACE else first + reader.line_num
            cells += len(record)
            enough = cells > HEAD_CELLS and len(rows) > 30 and NUMBER in rows[-1].kinds[1:]
            if enough or cells > 6 * HEAD_CELLS:
                break
    except csv.Error:  # a cell too long to be one: the rows so far are all that this separator yields
        pass
    return rows


def split_text(text: str, separator: str) -> list[list[str]]:
    """All of a text that is small enough to hold cell by cell."""
    if separator == SPACE:
        return [split_words(line) for line in text.splitlines()]
    try:
        return list(csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise PellucidError("a quote is never closed, or a cell is far too long. Correct the file.") from error


def split_words(line: str) -> list[str]:
    return [word[1:-1] if len(word) > 1 and word[0] == word[-1] == '"' else word for word in re.findall(WORD, line)]


def as_heading(row: Row, line: str, separator: str, shape: RowPattern) -> Row:
    """A row of words, split again in the way that gives one name to each column, if there is one."""
    if TEXT not in row.kinds or shape.fits(row) or 2 * row.kinds.count(NUMBER) > len(row.cells):
        return row
    bare = line[comment.end() :] if (comment := _COMMENT.match(line)) else line
    if separator != SPACE:
        if comment and "#" in comment[0] and len(row.cells) == shape.width:
            return Row(row.line, [row.cells[0][comment.end() :] or row.cells[0], *row.cells[1:]])
        return row
    bare = re.sub(r"^\s*\w+:\s", "", bare)  # a caption, as in "Data:  y  x"
    ways = [
        split_words(bare),
        re.findall(r"\S+(?: [(\[][^)\]]*[)\]])?", bare),  # T (K)  P (bar)
        re.split(r"\s{2,}|\t", bare.strip()),
        [name.strip() for name in bare.split(",")],
        list(row.cells),
    ]
    return Row(row.line, next((cells for cells in ways if len(cells) == shape.width), ways[0]))


def _is_several_numbers(cell: str) -> bool:
    words = cell.split()
    several = len(words) > 1 and sum(kind_of(word) == NUMBER for word in words) > max(1, len(words) / 2)
    return several and kind_of(cell) != NUMBER and not is_date(cell)
