"""Finding the table among the first rows of a file: where its numbers start, and which row names its columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from pellucid.checks import Checks, Concern, Note
from pellucid.data.categories import unused
from pellucid.data.cells import is_date, is_missing, is_number, split_unit, tidy
from pellucid.display import listed, quoted
from pellucid.errors import PellucidError

HEAD_ROWS = 1000
HEAD_CELLS = 10_000
NUMBER, TEXT, NOTHING = "n", "t", "-"

_SYMBOL = (
    r"[pnuµμmcdhkMG]?(?:m|g|s|A|K|mol|Hz|N|Pa|J|W|V|F|Ω|S|T|H|[lL]|bar|eV|Wh|Ah|Nm|rad|M|B)|°[CFK]?|%|‰|C|1"
    r"|(?i:deg ?[cfk]?|degrees?|sec|seconds?|min|minutes?|h|hrs?|hours?|d|days?|y(?:ea)?rs?|in|ft|mi|lbs?|lbf|psi[ag]?"
    r"|ksi|atm|torr|mmhg|rpm|pp[mb]|db|ohms?|volts?|amps?|hp|btu|gal|gpm|mph|mpg|k?cal|cp|usd|eur|counts?|a\.?u\.?"
    r"|units?|knots?|wt ?%|vol ?%|kg|t)|[$€£]"
)
_UNIT = re.compile(rf"[\[(].*[\])]|(?:(?:{_SYMBOL})(?:\^?-?[234²³]|\^?-1)?(?:[ /*·.]|$)){{1,5}}")
_SHORT = re.compile(r"^.{0,3}$|[_\d]|[a-z][A-Z]")  # a symbol, or a name as a program writes it
_RULE = re.compile(r"[-=_:+*~\s]*")


@dataclass(frozen=True)
class Row:
    line: int  # as the user counts it
    cells: Sequence[str]

    @cached_property
    def kinds(self) -> str:
        return "".join(map(kind_of, self.cells))

    def text(self, column: int) -> str:
        return tidy(self.cells[column]) if column < len(self.cells) else ""

    def count(self, kind: str, columns: Sequence[int]) -> int:
        kinds = self.kinds
        if kind not in kinds or (kind == NUMBER and len(kinds) == len(columns) == columns[-1] + 1):
            return kinds.count(kind)
        return sum(kinds[column] == kind for column in columns if column < len(kinds))

    def names_columns(self, columns: Sequence[int]) -> bool:
        """Whether different words stand in at least half of these columns."""
        present = [(self.cells[column], self.kinds[column]) for column in columns if column < len(self.cells)]
        words = [cell for cell, kind in present if kind == TEXT or cell.strip().isalpha()]  # Na may be sodium
        different = len(set(words)) >= min(2, len(columns))
        return different and self.count(TEXT, columns) > 0 and 2 * len(words) >= len(columns)


@dataclass(frozen=True)
class RowPattern:
    """The form of a typical row of data."""

    width: int
    numeric: tuple[int, ...]  # the columns that hold numbers
    rows: int  # how many of the rows examined have it

    def fits(self, row: Row) -> bool:
        numbers = row.count(NUMBER, self.numeric)
        whole = len(row.cells) == self.width or 2 * numbers > len(self.numeric)
        return numbers > 0 and whole and not row.count(TEXT, self.numeric)


@dataclass(frozen=True)
class Layout:
    first: int  # the line on which the data start
    header: Row | None
    heading: tuple[Row, ...]  # the header with the rows of units or group names beside it
    checks: Checks
    units: Row | None = None
    stack: tuple[Row, ...] = ()  # the rows above the header that hold the first words of its names


def kind_of(cell: str) -> str:
    if is_number(cell):
        return NUMBER
    if is_missing(cell):
        return NOTHING
    number, unit = split_unit(cell)
    return NUMBER if unit and is_number(number) and (" " in cell.strip() or not unit[0].isalpha()) else TEXT


def shape_of(rows: Sequence[Row]) -> RowPattern | None:
    """The pattern of cells that accounts for the most numbers, or None if there are no numbers."""
    rows = _without_settings(rows)
    patterns = Counter(row.kinds.replace(TEXT, NOTHING) for row in rows if NUMBER in row.kinds)
    if not patterns:
        return None
    widths: Counter[int] = Counter()
    for pattern, count in patterns.items():
        widths[len(pattern)] += count * pattern.count(NUMBER) * min(count, 3)  # a pattern that repeats counts more
    width = max(widths, key=widths.__getitem__)
    typical = [row.kinds for row in rows if len(row.cells) == width and NUMBER in row.kinds]
    columns = ["".join(column) for column in zip(*typical, strict=True)]
    numeric = tuple(
        index
        for index, column in enumerate(columns)
        if column.count(NUMBER) > column.count(TEXT) and 10 * column.count(NUMBER) >= len(column)
    )
    return RowPattern(width, numeric, len(typical)) if numeric else None


def own_rows(rows: list[Row], header: int | None) -> list[Row]:
    """The rows that show the table's shape: with a header given, the first run of numbers below it."""
    if not header:
        return rows
    below = [row for row in rows if row.line > header]
    start = next((index for index, row in enumerate(below) if NUMBER in row.kinds), 0)
    return below[start : next((i for i in range(start + 1, len(below)) if NUMBER not in below[i].kinds), None)]


def find_layout(rows: Sequence[Row], shape: RowPattern, header_line: int | None, noun: str) -> Layout:
    """`header_line` is the user's choice, 0 for none. `noun` is what the user calls a row: "line" or "row"."""
    rows = [row for row in rows if not _RULE.fullmatch("".join(row.cells)) or row.line == header_line]
    if header_line:
        return _below_header(rows, shape, header_line, noun)
    start = _first_data(rows, shape)
    heading = [] if header_line == 0 else _heading(rows[:start], shape)
    if not heading and header_line is None and _numbers_the_columns(rows[start : start + 2]):
        heading, start = [rows[start]], start + 1
    header = _names_among(heading, shape) if heading else None
    top = heading[0].line if heading else rows[start].line
    above = [row for row in rows[:start] if row.line < top]

    stack = _stacked_on(header, heading, shape) if header else []
    named = [*stack, header] if header else []
    checks = [
        Note(f"The names are in {span([row.line for row in named], noun)}.", "reading")
        if named
        else "There is no header: columns are col1, col2, ..."
    ]
    checks += _skipped(rows[:start], named, noun)
    full = [row.line for row in above if shape.fits(row) and row.count(NUMBER, shape.numeric) == len(shape.numeric) > 1]
    if len(full) > 2:
        checks.append(Concern(f"There are more numbers in {span(full, noun)}. To read that table, use --header."))
    units = _units_below(header, heading, shape) if header else None
    return Layout(rows[start].line, header, tuple(heading), tuple(checks), units, tuple(stack))


def distinct_names(written: Sequence[str]) -> tuple[list[str], Checks]:
    taken, seen, names = set(written), Counter[str](), []
    for name in written:
        seen[name] += 1
        names.append(name if seen[name] == 1 else unused(f"{name}_{seen[name]}", taken))
        taken.add(names[-1])
    renamed = [name for name, old in zip(names, written, strict=True) if name != old]
    return names, (f"Repeated names were numbered: {quoted(renamed)}.",) if renamed else ()


def span(lines: Sequence[int], noun: str) -> str:
    """`line 3`, `lines 1 to 59` or `lines 2, 7 and 9`."""
    if len(lines) > 2 and lines[-1] - lines[0] == len(lines) - 1:
        return f"{noun}s {lines[0]} to {lines[-1]}"
    return f"{noun}{'s' if len(lines) > 1 else ''} {listed(lines)}"


def _without_settings(rows: Sequence[Row]) -> Sequence[Row]:
    """Instruments list their settings, a name and a number to a row, above a table that may be shorter."""
    several = "".join("x" if row.kinds.count(NUMBER) > 1 else " " for row in rows)
    start = several.find("xxxx")
    if start < 0 or not any(row.kinds.count(TEXT) > 1 and NUMBER not in row.kinds for row in rows[:start][-3:]):
        return rows
    return [row for index, row in enumerate(rows) if index >= start or row.kinds.count(NUMBER) > 1]


def _below_header(rows: Sequence[Row], shape: RowPattern, line: int, noun: str) -> Layout:
    header = next((row for row in rows if row.line == line), None)
    data = (row.line for row in rows if row.line > line and row.count(NUMBER, shape.numeric))
    if header is None or (first := next(data, None)) is None:
        raise PellucidError(f"no names with numbers below them start in {noun} {line}. Give another --header.")
    above = [row for row in rows if row.line < first]
    return Layout(first, header, (header,), _skipped(above, [header], noun), _units_below(header, above, shape))


def _skipped(above: Sequence[Row], named: Sequence[Row], noun: str) -> Checks:
    lines = [row.line for row in above if row not in named]
    if len(lines) > 4:
        return (f"Skipped the titles and notes in {noun}s {lines[0]} to {lines[-1]}.",)
    return (Note(f"Skipped {span(lines, noun)}, above the data.", "reading"),) if lines else ()


def _first_data(rows: Sequence[Row], shape: RowPattern) -> int:
    """Go up from the longest run of data, past notes and repeated headers, until a header stands in the way."""
    runs = [list(run) for fits, run in groupby(range(len(rows)), lambda index: shape.fits(rows[index])) if fits]
    if not runs:
        return next(index for index, row in enumerate(rows) if row.count(NUMBER, shape.numeric))
    start = max(runs, key=len)[0]
    for index in reversed(range(start)):
        row, earlier = rows[index], rows[:index]
        if shape.fits(row):
            start = index
        elif _could_head(row, shape) and not any(other.cells == row.cells for other in earlier):
            if _is_spoiled_data(row, earlier, shape):
                start = index
            else:
                break
        elif row.count(NUMBER, shape.numeric) and _is_spoiled_data(row, earlier, shape):
            start = index
    return start


def _could_head(row: Row, shape: RowPattern) -> bool:
    mixed = row.count(TEXT, shape.numeric) and len(row.cells) == shape.width and NOTHING not in row.kinds
    return (bool(mixed) and row.count(NUMBER, shape.numeric) > 0) or row.names_columns(shape.numeric)


def _is_spoiled_data(row: Row, earlier: Sequence[Row], shape: RowPattern) -> bool:
    """Whether a row with text in its columns of numbers is data with stray words, and not a header."""
    if len(row.cells) != shape.width:
        return False
    if not row.count(NUMBER, shape.numeric):  # a failed reading, if nothing sets it apart from the data above
        close = len(earlier) > 2 and earlier[-2].line == row.line - 2
        return close and len(shape.numeric) > 1 and all(map(shape.fits, earlier[-2:]))
    if any(len(other.cells) == shape.width and other.names_columns(shape.numeric) for other in earlier[-3:]):
        return True
    return bool(earlier) and shape.fits(earlier[-1])


def _heading(above: Sequence[Row], shape: RowPattern) -> list[Row]:
    """The last few rows above the data that name its columns. Notes may stand in between."""
    last = next((index for index in reversed(range(len(above))) if _could_head(above[index], shape)), None)
    if last is None:
        return []
    first = last
    while first > 0 and last - first < 3:
        upper, lower = above[first - 1], above[first]
        close = lower.line - upper.line <= 1 + _is_units(lower, shape)
        if not close or len(upper.cells) != len(lower.cells) or upper.kinds.count(TEXT) < 2:
            break
        first -= 1
    return list(above[first : last + 1])


def _names_among(heading: Sequence[Row], shape: RowPattern) -> Row:
    """The lowest row, unless it holds units and the row above has a name over each of them."""
    filled = [{at for at in shape.numeric if "".join(row.cells[at : at + 1]).strip()} for row in heading]
    index = len(heading) - 1
    while index > 0 and filled[index - 1] >= filled[index] and _is_units(heading[index], shape):
        if NUMBER in heading[index - 1].kinds:  # settings, not names
            break
        index -= 1
    return heading[index]


def _units_below(header: Row, rows: Sequence[Row], shape: RowPattern) -> Row | None:
    below = (row for row in rows if row.line > header.line and len(row.cells) >= min(shape.width, 2))
    return next((row for row in below if _is_units(row, shape)), None)


def _stacked_on(header: Row, heading: Sequence[Row], shape: RowPattern) -> list[Row]:
    """The rows above the header that its names run over, as `inlet` does over `pressure`."""
    stack: list[Row] = []
    for upper in reversed([row for row in heading if row.line < header.line]):
        words = [upper.text(column) for column in shape.numeric]
        names = [tuple(row.text(column) for row in (*stack, header)) for column in shape.numeric]
        repeated = len({name for name in names if any(name)}) < sum(map(any, names))
        if NUMBER in upper.kinds or any(is_date(word) or word.endswith(":") for word in words):  # settings
            break
        if not repeated and not (all(words) and len(words) > 2):  # a title, or the names of groups
            break
        stack.insert(0, upper)
    return [] if len(stack) == 1 and _stands_alone(header, stack[0], shape) else stack


def _stands_alone(header: Row, upper: Row, shape: RowPattern) -> bool:
    """Whether the header holds symbols or abbreviations, which the row above only describes."""
    pairs = [(header.text(column), upper.text(column)) for column in shape.numeric]
    short = sum(bool(_SHORT.search(name)) or name[:1].lower() == above[:1].lower() for name, above in pairs)
    return len(dict(pairs)) == len(pairs) and 2 * short > len(pairs)


def _is_units(row: Row, shape: RowPattern) -> bool:
    cells = [tidy(row.cells[column]) for column in shape.numeric if column < len(row.cells)]
    units = [is_missing(cell) or (len(cell) < 30 and _UNIT.fullmatch(cell) is not None) for cell in cells]
    telling = any((unit and len(cell) > 1) or "/" in cell for cell, unit in zip(cells, units, strict=True))
    return 2 * sum(units) > len(units) or telling


def _numbers_the_columns(rows: Sequence[Row]) -> bool:
    """Whether the first of two rows is 0, 1, 2, ..., the header that pandas writes for columns without names."""
    labels = [cell for cell in rows[0].cells if cell]
    counting = len(labels) > 2 and labels == [str(number) for number in range(len(labels))]
    return counting and len(rows) == 2 and not all(cell.strip().lstrip("-").isdigit() for cell in rows[1].cells)
