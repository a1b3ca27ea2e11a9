"""A program as the formulas of one spreadsheet row, which refer to numbers kept on another sheet."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from xlsxwriter.utility import xl_col_to_name, xl_range_abs, xl_rowcol_to_cell

from pellucid.data.categories import Indicator
from pellucid.data.columns import Array
from pellucid.display import with_unit
from pellucid.errors import PellucidError
from pellucid.exports.excel import SHEET_COLUMNS, Excel, holds_label
from pellucid.exports.overflow import without_overflow
from pellucid.exports.program import WEIGHTED, LookupTable, Program, ProgramLayer, Stage, unit, units
from pellucid.expressions.evaluation import evaluate
from pellucid.expressions.tree import Call, Expression, Symbol

ROW = "\0"  # stands for the row's number
MOST_NODES, MOST_LEVELS = 300, 25  # in one cell, which keeps it well within Excel's limits
CONSTANT_COLUMN, FIRST_WEIGHT_COLUMN = 2, 1


@dataclass(frozen=True, eq=False)
class SheetColumn:
    title: str
    formula: str
    values: Array  # for the rows that are filled in, so that a viewer that does not calculate shows them too


@dataclass(frozen=True)
class SheetLabels:
    """What one input may hold, listed down a column of the Labels sheet, beside each table and its errors."""

    column: int
    words: tuple[str, ...]
    tables: tuple[LookupTable, ...]

    @property
    def cells(self) -> str:
        return self._range(self.column)

    def cell(self, word: str) -> str:
        return f"Labels!{xl_rowcol_to_cell(1 + self.words.index(word), self.column, True, True)}"

    def column_of(self, table: LookupTable) -> int:
        return self.column + 1 + 2 * self.tables.index(table)

    def position(self, cell: str) -> str:
        """From 1. MATCH would take * and ? for wildcards."""
        return f"SUMPRODUCT(--{holds_label(cell, self.cells, self.words)},ROW({self.cells}))-1"

    def entry(self, table: LookupTable, position: str) -> str:
        return f"INDEX({self._range(self.column_of(table))},{position})"

    def _range(self, column: int) -> str:
        return f"Labels!{xl_range_abs(1, column, len(self.words), column)}"


class Columns:
    """The outputs, and the working columns that lead to them, which begin at column `start`."""

    def __init__(self, program: Program, table: list[str], x: Mapping[str, Array], start: int) -> None:
        """table: the names of the first columns, which the user fills. x: each input's values, by symbol."""
        self.working: list[SheetColumn] = []
        self.weights: list[tuple[bool, list[str | float]]] = []  # the rows of that sheet, and whether each is a header
        self._start, self._rows = start, len(next(iter(x.values())))
        self._values: dict[str, Array | float] = {c.symbol: c.value for c in program.constants} | dict(x)
        self._cells = {
            constant.symbol: f"Constants!{xl_rowcol_to_cell(row, CONSTANT_COLUMN, True, True)}"
            for row, constant in enumerate(program.constants, 1)
        }
        self._titles = {each.symbol: str(each.name) for each in program.arguments}
        # Labels are listed on a sheet of their own, so that no text of the user's stands in a formula.
        self.labels: dict[str, SheetLabels] = {}
        tables, free = {lookup.argument.column: lookup.tables for lookup in program.lookups}, 0
        for column, words in {each.column: each.labels for each in program.arguments if each.labels}.items():
            self.labels[column] = SheetLabels(free, words, tables.get(column, ()))
            free += 2 + 2 * len(self.labels[column].tables)
        for lookup in program.lookups:
            label, labels = lookup.argument, self.labels[lookup.argument.column]
            position = labels.position(at(table.index(label.column)))
            self._add(label.symbol, SheetColumn(f"Place of {label.column}", position, x[label.symbol] + 1))
            for entries in lookup.tables:
                formula, values = (
                    labels.entry(entries, self._cells[label.symbol]),
                    evaluate(lookup.entry(entries), x, self._rows),
                )
                self._add(entries.symbol, SheetColumn(table_heading(program, entries), formula, values))
        for each in (each for each in program.arguments if each.symbol not in self._cells):
            self._cells[each.symbol] = cell = at(table.index(each.column))
            if isinstance(name := each.name, Indicator):
                test = holds_label(cell, self.labels[name.column].cell(name.label), name.labels)
                self._add(each.symbol, SheetColumn(name, f"IF({test},1,0)", x[each.symbol]))
        for stage in program.stages:
            self._stage(stage)
        self.outputs = [
            self._column(name, output if program.model else self._fitted(without_overflow(output, program), name)[0])
            for name, output in program.outputs.items()
        ]

    def _add(self, symbol: str, column: SheetColumn) -> None:
        if self._start + len(self.working) >= SHEET_COLUMNS:
            raise PellucidError(
                f"This needs more than the {SHEET_COLUMNS:,} columns of an Excel sheet. "
                "Export one output at a time, or use another format, such as 'c' or 'onnx'."
            )
        self._cells[symbol], self._values[symbol] = at(self._start + len(self.working)), column.values
        self._titles.setdefault(symbol, column.title)
        self.working.append(column)

    def _column(self, title: str, expression: Expression) -> SheetColumn:
        return SheetColumn(title, Excel(self._cells).write(expression), evaluate(expression, self._values, self._rows))

    def _stage(self, stage: Stage) -> None:
        if isinstance(stage, ProgramLayer):
            self._layer(stage)
            return
        for name, entry in zip(units(stage), stage.entries, strict=True):
            self._add(name, self._column(self._titles[entry], Symbol(entry)))

    def _layer(self, layer: ProgramLayer) -> None:
        weights = np.empty((layer.width, 0)) if layer.weights is None else layer.weights
        sources = [unit(layer.source, index) for index in range(weights.shape[1])]
        weighted = weights @ np.reshape([self._values[name] for name in sources], (len(sources), self._rows))
        if layer.tables or sources:
            self.weights.append((True, [layer.name, *layer.tables, *(f"× {self._titles[name]}" for name in sources)]))
        for index, name in enumerate(units(layer)):
            title, row = f"{layer.name}[{index + 1}]", len(self.weights)
            own = {key: float(table[index]) for key, table in layer.tables.items()}
            if layer.tables or sources:
                self.weights.append((False, [title, *own.values(), *weights[index].tolist()]))
            cells = {key: self._cells[unit(key, index)] for key in layer.operands if key not in own}
            values = {key: self._values[unit(key, index)] for key in cells} | own | {WEIGHTED: weighted[index]}
            for column, key in enumerate(own, FIRST_WEIGHT_COLUMN):
                cells[key] = f"Weights!{xl_rowcol_to_cell(row, column, True, True)}"
            if sources:
                first = FIRST_WEIGHT_COLUMN + len(own)
                factors = xl_range_abs(row, first, row, first + len(sources) - 1)
                cells[WEIGHTED] = f"SUMPRODUCT(Weights!{factors},{self._cells[sources[0]]}:{self._cells[sources[-1]]})"
            self._add(
                name, SheetColumn(title, Excel(cells).write(layer.rule), evaluate(layer.rule, values, self._rows))
            )

    def _fitted(self, node: Expression, output: str) -> tuple[Expression, int, int]:
        """The expression with its large parts moved to cells of their own, then its nodes and its levels."""
        if not isinstance(node, Call):
            return node, 1, 0
        parts: list[Expression] = []
        nodes = levels = 1
        for argument in node.arguments:
            part, size, depth = self._fitted(argument, output)
            if size > MOST_NODES / 3 or depth >= MOST_LEVELS:
                part, size, depth = self._moved(part, output), 1, 0
            if nodes + size > MOST_NODES and node.function in ("add", "mul", "min", "max"):
                parts, nodes, levels = [self._moved(Call(node.function, tuple(parts)), output)], 2, 1
            parts.append(part)
            nodes, levels = nodes + size, max(levels, depth + 1)
        return Call(node.function, tuple(parts)), nodes, levels

    def _moved(self, part: Expression, output: str) -> Symbol:
        symbol = f"part{len(self.working)}"
        self._add(symbol, self._column(f"Part of {output}", part))
        return Symbol(symbol)


def table_heading(program: Program, table: LookupTable) -> str:
    owner = f" of {table.output}" if table.output and len(program.outputs) > 1 else ""
    return with_unit(table.name + owner, table.unit)


def at(column: int) -> str:
    return f"{xl_col_to_name(column)}{ROW}"
