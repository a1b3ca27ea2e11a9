"""Formulas to paste into a cell, as English-language Excel, LibreOffice Calc and Google Sheets read them."""

import re
import sys
from collections.abc import Iterable, Mapping
from fractions import Fraction

from xlsxwriter.utility import xl_cell_to_rowcol, xl_col_to_name

from pellucid.data.categories import Indicator
from pellucid.display import listed, quoted
from pellucid.errors import PellucidError
from pellucid.exports.overflow import without_overflow
from pellucid.exports.program import MOST_LISTED, Argument, Lookup, LookupTable, Program, levels, printable
from pellucid.expressions.printing import ATOM, Notation
from pellucid.expressions.tree import Call, Expression, substitute, walk

SHEET_ROWS, SHEET_COLUMNS = 1_048_576, 16_384
MOST_CHARACTERS, MOST_BYTES, MOST_LEVELS, MOST_ARGUMENTS = 8192, 16_384, 64, 255  # Excel's limits on one formula
LONGEST_TEXT = 255  # in one pair of quotes
CELL = re.compile(r"\$?[A-Za-z]{1,3}\$?[1-9][0-9]{0,6}")
# A text; a cell, a function or a number; an operator or a bracket.
PIECE = re.compile(r'("[^"]*")|([\w$.!]+(?:(?<=\dE)[-+]\d+)?)|[^,(]')


class Excel(Notation):
    plus, minus = "+", "-"

    def __init__(self, cells: Mapping[str, str]) -> None:
        self.cells = cells

    def terms(self, expression: Expression) -> list[str]:
        if isinstance(expression, Call) and expression.function in ("and", "or"):
            return [self.function(expression.function, [self.write(side) for side in expression.arguments])]
        first, *others = super().terms(expression)
        if first.startswith("-") and "^" in first and not _is_comparison(expression):
            first = f"-({first[1:]})"  # Excel reads -x^2 as (-x)^2
        return [first, *others]

    def number(self, value: Fraction | float) -> tuple[str, int]:
        return repr(float(value) if value >= sys.float_info.min else 0.0).removesuffix(".0").upper(), ATOM

    def symbol(self, name: str) -> str:
        return self.cells[name]

    def function(self, name: str, arguments: list[str]) -> str:
        if len(arguments) > MOST_ARGUMENTS:
            return self.function(name, [self.function(name, arguments[:MOST_ARGUMENTS]), *arguments[MOST_ARGUMENTS:]])
        return f"{'LN' if name == 'log' else name.upper()}({','.join(arguments)})"

    def cases(self, branches: list[tuple[str, str]], otherwise: str) -> str:
        return "".join(f"IF({condition},{value}," for value, condition in branches) + otherwise + ")" * len(branches)

    def power(self, base: str, exponent: str) -> str:
        return f"{base}^{exponent}"


def write(program: Program, cells: Mapping[str, str] | None = None) -> str:
    """A line for each output. It reads the first row of the user's own table, unless `cells` places the inputs."""
    placed = cells_read(program, cells)
    reads = {each.symbol: _read(each, placed[each.column]) for each in program.arguments}
    for lookup in program.lookups:
        reads |= {table.symbol: _entry(lookup, table, placed[lookup.argument.column]) for table in lookup.tables}
    notation = Excel(reads)
    written: dict[str, Expression] = {}
    sizes: dict[str, int] = {}
    for name, step in program.unrolled():
        sizes[name] = sum(sizes.get(getattr(node, "name", ""), 1) for node in walk(step))
        if sizes[name] > MOST_CHARACTERS:
            raise _too_long()
        written[name] = substitute(step, written)
    lines = []
    for target, output in program.outputs.items():
        name = program.heading(target)
        expression = without_overflow(substitute(output, written), program)
        present = program.reads(expression)
        read = {each.column: each for each in program.arguments if each.symbol in present}
        formula = f"={notation.write(expression)}" + "".join(_known(each, placed) for each in read.values())
        # N of any text is 0, which is the only way to put a remark inside a formula. It says what there is room for.
        remarks = (
            [name, *(f"{placed[column]} is {column}, {_validity(each)}" for column, each in read.items())],
            [name, *(f"{placed[column]} is {column}" for column in read)],
            [name],
        )
        line = next(filter(fits, (f"{formula}+N({string('; '.join(remark))})" for remark in remarks)), None)
        if line is None:
            raise _too_long()
        lines.append(line)
    return "\n".join(lines)


def fits(formula: str) -> bool:
    """Whether Excel takes it. Inside Excel a text has two bytes for each character, and an operand at most nine."""
    if len(formula.encode("utf-16-le")) > 2 * MOST_CHARACTERS or levels(formula) > MOST_LEVELS:
        return False
    return sum(2 * len(text) or (9 if operand else 1) for text, operand in PIECE.findall(formula)) <= MOST_BYTES


def string(text: str) -> str:
    """Text inside a formula, where one piece holds at most 255 characters."""
    pieces = re.findall(".{1,119}(?: |$)|.{1,120}", printable(text)) or [""]
    return "&".join('"' + piece.replace('"', '""') + '"' for piece in pieces)


def holds_label(cell: str, label: str, known: Iterable[str]) -> str:
    """Whether a cell holds what the formula `label` gives. Case is ignored, unless it tells `known` labels apart."""
    folded = [each.casefold() for each in known]
    if len(set(folded)) < len(folded):
        return f"EXACT(TRIM({cell}),{label})"
    return f"EXACT(LOWER(TRIM({cell})),LOWER({label}))"


def _is_comparison(expression: Expression) -> bool:
    return isinstance(expression, Call) and expression.function in ("less", "less_equal")


def cells_read(program: Program, cells: Mapping[str, str] | None = None) -> Mapping[str, str]:
    """The cell of each column that matters. Where the user's table is not known, the inputs fill A2, B2, ..."""
    columns = list(dict.fromkeys(each.column for each in program.inputs))
    needed = dict.fromkeys(each.column for each in program.arguments)
    if cells is None and needed.keys() <= program.cells.keys():
        cells = {name: program.cells[name] for name in needed}
    if cells is None:
        return {name: f"{xl_col_to_name(index)}2" for index, name in enumerate(columns) if name in needed}
    if not isinstance(cells, Mapping) or not needed.keys() <= cells.keys() <= set(columns):
        raise PellucidError(f"The cells do not match the inputs. Give a cell for each of {quoted(needed, 20)}.")
    if wrong := [cell for cell in cells.values() if not _is_cell(cell)]:
        raise PellucidError(f"{wrong[0]!r} is not a cell. Write it as in B2 or $B$2.")
    return cells


def _is_cell(cell: object) -> bool:
    if not (isinstance(cell, str) and CELL.fullmatch(cell)):
        return False
    row, column = xl_cell_to_rowcol(cell.upper())
    return row < SHEET_ROWS and column < SHEET_COLUMNS


def _read(each: Argument, cell: str) -> str:
    if not isinstance(name := each.name, Indicator):
        return cell
    return f"IF({holds_label(cell, string(name.label), name.labels)},1,0)"


def _entry(lookup: Lookup, table: LookupTable, cell: str) -> str:
    """MATCH would take * and ? for wildcards, and could not tell Co from CO."""
    values = ",".join(("-" if value < 0 else "") + Excel({}).number(abs(value))[0] for value in table.values)
    return f"SUMPRODUCT(--{_matches(cell, lookup.argument.labels)},{{{values}}})"


def _matches(cell: str, labels: tuple[str, ...]) -> str:
    """For each label, whether the cell holds it."""
    if max(map(len, labels)) > LONGEST_TEXT:
        raise _too_long()
    listing = ",".join('"' + printable(label).replace('"', '""') + '"' for label in labels)
    return holds_label(cell, f"{{{listing}}}", labels)


def _known(each: Argument, cells: Mapping[str, str]) -> str:
    """For a column of labels, a term that is 0 unless the cell holds none of them."""
    return f"+IF(SUMPRODUCT(--{_matches(cells[each.column], each.labels)}),0,NA())" if each.labels else ""


def _validity(each: Argument) -> str:
    return f"one of {listed(each.labels, MOST_LISTED)}" if each.labels else each.validity


def _too_long() -> PellucidError:
    return PellucidError(
        f"This does not fit in one Excel formula, which holds {MOST_CHARACTERS:,} characters and {MOST_LEVELS} levels "
        "of brackets. Export it as 'xlsx', a workbook that spreads it over several cells and sheets."
    )
