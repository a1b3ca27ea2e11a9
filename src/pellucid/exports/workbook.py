"""An Excel workbook: a row for each case, with cells to fill in, live formulas and a flag for inputs out of range."""

import io
import math
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import numpy as np
import xlsxwriter
from xlsxwriter.utility import xl_col_to_name, xl_range_abs

from pellucid.display import with_unit
from pellucid.errors import PellucidError
from pellucid.exports.excel import SHEET_ROWS, Excel, fits, holds_label
from pellucid.exports.program import Argument, Program, printable
from pellucid.exports.sheet_columns import ROW, Columns, SheetColumn, SheetLabels, at, table_heading
from pellucid.exports.sheet_entries import entries, points
from pellucid.expressions.printing import text
from pellucid.expressions.tree import Symbol

HEADER, LOWEST, HIGHEST, FIRST = range(3, 7)  # rows of the first sheet, from 0
SPARE_ROWS = 20
MOST_ROWS, MOST_FORMULAS = SHEET_ROWS - FIRST - SPARE_ROWS, 2_000_000
INSIDE, OUTSIDE, UNKNOWN, INCOMPLETE = "In range", "Out of range", "Range not known", "Check the inputs"
STYLES: dict[str, dict[str, Any]] = {
    "title": {"bold": True, "font_size": 14},
    "header": {"bold": True, "bottom": 1, "text_wrap": True, "align": "right", "valign": "bottom"},
    "label": {"bold": True, "bottom": 1},
    "quiet": {"font_color": "#666666", "align": "right"},
    "remark": {"font_color": "#666666", "indent": 1},
    "input": {"bg_color": "#FFF9DB", "border": 1, "border_color": "#D9D9D9", "align": "right"},
    "output": {"bg_color": "#E7F1FB", "border": 1, "border_color": "#D9D9D9"},
    "flag": {"indent": 1},
    "alarm": {"bg_color": "#FFC7CE", "font_color": "#9C0006"},
    "prose": {"text_wrap": True, "valign": "top"},
}
STYLES["choice"] = STYLES["input"] | {"num_format": "@"}  # as text, or Excel would make a date of the label 1-2


def write(program: Program, rows: Any = None) -> bytes:
    """`rows` fills in the inputs. Without it there is one row, in the middle of the ranges."""
    table: dict[str, Argument] = {each.column: each for each in program.arguments}
    x = points(program, rows)
    columns = Columns(program, list(table), x, len(table) + len(program.outputs) + 2)
    count = len(columns.outputs[0].values)
    if count > MOST_ROWS or count * (len(columns.working) + len(columns.outputs)) > MOST_FORMULAS:
        raise PellucidError(
            f"These {count:,} rows would need more than {MOST_FORMULAS:,} formulas or {MOST_ROWS:,} rows. "
            "Give fewer rows."
        )
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"comments": program.title, "created": datetime(2000, 1, 1)})  # the same bytes each time
        styles = {name: book.add_format(style) for name, style in STYLES.items()}
        sheet = book.add_worksheet("Calculator")
        _heading(sheet, styles, program, table, columns)
        typed = [entries(program, name, x, rows) for name in table]
        _rows(sheet, styles, list(table.values()), typed, columns)
        if program.constants:
            constants = book.add_worksheet("Constants")
            constants.fit_to_pages(1, 0)
            _table(constants, styles, _constants(program))
        if columns.weights:
            _table(book.add_worksheet("Weights"), styles, columns.weights)
        if columns.labels:
            _labels(book.add_worksheet("Labels"), styles, program, columns.labels)
        _notes(book.add_worksheet("Notes"), styles, program)
        _guard(sheet, styles, list(table), columns, FIRST + count + SPARE_ROWS - 1)
    return content.getvalue()


def _heading(sheet: Any, styles: Any, program: Program, table: Mapping[str, Argument], columns: Columns) -> None:
    flag = len(table) + len(program.outputs)
    sheet.write_string(0, 0, program.title.removesuffix("."), styles["title"])
    sheet.write_string(1, 0, "Type inputs in the yellow cells. For more cases, copy a whole row downwards.")
    titles = [*(with_unit(name, each.unit) for name, each in table.items()), *map(program.heading, program.outputs)]
    for index, title in enumerate(titles):
        sheet.write_string(HEADER, index, printable(title), styles["header"])
        longest_word = max(map(len, title.split()), default=0)
        sheet.set_column(index, index, min(max(14, 1.2 * longest_word), 40))
    sheet.write_string(HEADER, flag, "  Range check", styles["label"])
    for index, title in enumerate(["Complete", *(column.title for column in columns.working)], flag + 1):
        sheet.write_string(HEADER, index, printable(title), styles["header"])
    for row, end, words in ((LOWEST, 0, "lowest valid input"), (HIGHEST, 1, "highest valid input")):
        sheet.write_string(row, len(table), words, styles["remark"])
        for index, each in enumerate(table.values()):
            if bounds := _bounds(each):
                sheet.write_number(row, index, bounds[end], styles["quiet"])
    longest = max(map(len, titles))
    sheet.set_row(HEADER, 15 * min(1 + longest // 11, 8))
    sheet.set_column(flag, flag, 18)
    sheet.set_column(flag + 1, flag + 1, None, None, {"hidden": True})
    if columns.working:
        sheet.set_column(flag + 2, flag + 1 + len(columns.working), 13, None, {"level": 1})
        sheet.print_area(0, 0, FIRST + len(columns.outputs[0].values) + SPARE_ROWS - 1, flag)
    sheet.freeze_panes(FIRST, 0)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)


def _rows(sheet: Any, styles: Any, table: list[Argument], filled_in: list[list[Any]], columns: Columns) -> None:
    """Excel takes an empty cell for 0, so nothing is worked out in a row until all its inputs are there."""
    flag = len(table) + len(columns.outputs)
    complete, check = _tests(table, columns.labels, at(flag + 1))
    looks = [styles["choice" if each.labels else "input"] for each in table]
    formulas: list[tuple[int, SheetColumn, Any]] = [
        *((index, column, styles["output"]) for index, column in enumerate(columns.outputs, len(table))),
        *((index, column, styles["quiet"]) for index, column in enumerate(columns.working, flag + 2)),
    ]
    cases = [*zip(*filled_in, strict=True), *[(None,) * len(table)] * SPARE_ROWS]
    for case, typed in enumerate(cases):
        row, number, filled = FIRST + case, str(FIRST + case + 1), None not in typed
        for index, entry in enumerate(typed):
            put = (
                sheet.write_blank
                if entry is None
                else sheet.write_string
                if isinstance(entry, str)
                else sheet.write_number
            )
            put(row, index, entry, looks[index])
        sheet.write_formula(row, flag, check.replace(ROW, number), styles["flag"], _verdict(table, typed))
        sheet.write_formula(row, flag + 1, complete.replace(ROW, number), None, filled)
        for index, column, style in formulas:
            value = "" if not filled else float(column.values[case]) if np.isfinite(column.values[case]) else "#NUM!"
            formula = f'=IF(${at(flag + 1)},{column.formula},"")'
            sheet.write_formula(row, index, formula.replace(ROW, number), style, value)


def _bounds(each: Argument) -> tuple[float, float] | None:
    return None if each.labels else each.bounds


def _tests(table: list[Argument], labels: Mapping[str, SheetLabels], complete: str) -> tuple[str, str]:
    """The formulas that say whether a row is complete, and whether it is in range."""
    typed, last = f"{at(0)}:{at(len(table) - 1)}", len(table) - 1
    labelled = {index: labels[each.column] for index, each in enumerate(table) if each.labels}
    known = [f"SUMPRODUCT(--{holds_label(at(index), each.cells, each.words)})" for index, each in labelled.items()]
    numbers = f"COUNT({typed})" + "".join(f"-COUNT({at(index)})" for index in labelled)
    low, high = (xl_range_abs(row, 0, row, last) for row in (LOWEST, HIGHEST))
    outside = f"SUMPRODUCT(ISNUMBER({low})*({typed}<{low})+ISNUMBER({high})*({typed}>{high}))>0"
    inside = f'IF(COUNT({low},{high})<{2 * (len(table) - len(labelled))},"{UNKNOWN}","{INSIDE}")'
    filled = "=" + Excel({}).function("and", [f"{numbers}={len(table) - len(labelled)}", *known])
    if not fits(filled.replace(ROW, "9999")):
        raise PellucidError(f"Excel cannot check {len(labelled)} columns of labels in one cell. Use another format.")
    return filled, f'=IF({complete},IF({outside},"{OUTSIDE}",{inside}),IF(COUNTA({typed})=0,"","{INCOMPLETE}"))'


def _verdict(table: list[Argument], typed: tuple[Any, ...]) -> str:
    """What the range check shows for one row."""
    if None in typed:
        return "" if set(typed) == {None} else INCOMPLETE
    numbers = [(value, each.bounds) for value, each in zip(typed, table, strict=True) if not isinstance(value, str)]
    if any(bounds and not bounds[0] <= value <= bounds[1] for value, bounds in numbers):
        return OUTSIDE
    return INSIDE if all(bounds for _, bounds in numbers) else UNKNOWN


def _guard(sheet: Any, styles: Any, table: list[str], columns: Columns, last: int) -> None:
    """Red for what is out of range, and a list to choose each label from."""
    outputs = len(columns.outputs)
    cell, flag = f"A{FIRST + 1}", f"${xl_col_to_name(len(table) + outputs)}{FIRST + 1}"
    low, high = f"A${LOWEST + 1}", f"A${HIGHEST + 1}"
    for start, end, test in (
        (0, len(table) - 1, f"=AND(COUNT({cell},{low},{high})=3,OR({cell}<{low},{cell}>{high}))"),
        (len(table), len(table) + outputs, f'=OR({flag}="{OUTSIDE}",{flag}="{INCOMPLETE}")'),
    ):
        sheet.conditional_format(
            FIRST, start, last, end, {"type": "formula", "criteria": test, "format": styles["alarm"]}
        )
    for name, labels in columns.labels.items():
        place = table.index(name)
        sheet.data_validation(FIRST, place, last, place, {"validate": "list", "source": f"={labels.cells}"})


def _constants(program: Program) -> list[tuple[bool, list[Any]]]:
    units = any(constant.unit for constant in program.constants)
    tables = {law.target: law.constants for law in program.formulas}
    rows: list[tuple[bool, list[Any]]] = [
        (True, ["Output", "Constant", "Value", "Standard error", "95% from", "95% to", *(["Unit"] if units else [])])
    ]
    for constant in program.constants:
        errors = tables[constant.output].loc[constant.name, ["stderr", "lower", "upper"]]
        rows.append(
            (False, [constant.output, constant.name, constant.value, *errors, *([constant.unit] if units else [])])
        )
    return rows


def _table(sheet: Any, styles: Any, rows: list[tuple[bool, list[Any]]]) -> None:
    sheet.set_column(0, 0, min(max(len(cells[0]) for _, cells in rows) + 6, 60))
    sheet.set_column(1, max(len(cells) for _, cells in rows) - 1, 15)
    sheet.set_landscape()
    for row, (is_header, cells) in enumerate(rows):
        for column, cell in enumerate(cells):
            if isinstance(cell, str):
                sheet.write_string(row, column, printable(cell), styles["header" if is_header else "quiet"])
            elif math.isfinite(cell):
                sheet.write_number(row, column, cell)


def _notes(sheet: Any, styles: Any, program: Program) -> None:
    forms = [f"{text(Symbol(law.target))} = {text(law.expression)}" for law in program.formulas]
    remarks = ["The errors on the Constants sheet hold given the form."] if program.constants else []
    if program.lookups:
        remarks.append("Constants that differ by label are looked up on the Labels sheet, into the grey columns.")
    if program.model:
        remarks.append("Each unit of the network has a grey column on the first sheet, and a row under Weights.")
    sheet.set_column(0, 0, 120)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.write_string(0, 0, "Notes", styles["label"])
    for row, line in enumerate([*forms, *remarks, *program.checks], 1):
        sheet.write_string(row, 0, printable(line), styles["prose"])


def _labels(sheet: Any, styles: Any, program: Program, labelled: Mapping[str, SheetLabels]) -> None:
    sheet.freeze_panes(1, 0)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    for name, labels in labelled.items():
        sheet.set_column(labels.column, labels.column + 2 * len(labels.tables), 17)
        for row, word in enumerate([name, *labels.words]):
            sheet.write_string(row, labels.column, word, None if row else styles["label"])
        for table in labels.tables:
            columns = (
                (table_heading(program, table), table.values, None),
                ("Standard error", table.errors, styles["quiet"]),
            )
            for column, (title, numbers, style) in enumerate(columns, labels.column_of(table)):
                sheet.write_string(0, column, printable(title), styles["header"])
                for row, value in enumerate(numbers, 1):
                    if math.isfinite(value):
                        sheet.write_number(row, column, value, style)
