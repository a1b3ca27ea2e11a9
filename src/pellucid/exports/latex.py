"""LaTeX that needs only amsmath: the equations, their tables of constants or weights, and the range of each input."""

import math
import re
from collections.abc import Mapping

from pellucid.data.categories import Indicator
from pellucid.display import error_digits, number, without_unit
from pellucid.exports.program import WEIGHTED, Argument, Lookup, LookupTable, Program, ProgramLayer, Stage, place
from pellucid.expressions.functions import CONDITIONS
from pellucid.expressions.latex import Latex, escaped
from pellucid.expressions.tree import Call, Expression, Number, Symbol, substitute

LINE = 70  # characters that a page's width holds
TABLE_ROWS = 40  # that a page holds. A table cannot break without a further package
PREAMBLE = (
    "\\documentclass{article}\n\\usepackage{amsmath}\n\\addtolength{\\textwidth}{4cm}\\addtolength{\\hoffset}{-2cm}"
)
# Beyond these, pdfLaTeX stops unless more packages are loaded.
FOREIGN = re.compile(r"[^\x20-\x7eÀ-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ]+")


class Typeset(Latex):
    """With the program's symbols under their names."""

    def __init__(self, program: Program) -> None:
        self.names = {each.symbol: _symbol(program, each.name) for each in program.inputs}
        for table in program.tables:
            self.names[table.symbol] = _portable(Latex().symbol(program.short_names.get(table.name, table.name)))
            if table.output and sum(other.name == table.name for other in program.tables) > 1:
                self.names[table.symbol] = f"{{{self.names[table.symbol]}}}_{{{_symbol(program, table.output)}}}"
        self._apart_count = 0
        for name in [*program.arrays, *(stage.name for stage in program.stages)]:
            word, digits = re.split(r"(?<=\D)(?=\d)", name)
            self.names[name] = rf"\mathbf{{{word}}}_{{{digits}}}"

    def symbol(self, name: str) -> str:
        found = place(name)
        return f"{self.names[found[0]]}[{found[1] + 1}]" if found else self.names[name]

    def equation(self, left: str, right: Expression) -> str:
        """A line breaks only between terms, so a term that is too wide has parts set apart, as t₁, t₂, ..."""
        parts: list[str] = []
        if isinstance(right, Call) and right.function == "add":
            right = Call("add", tuple(self._narrowed(term, parts) for term in right.arguments))
        else:
            right = self._narrowed(right, parts)
        lines = [""]
        for term in self.terms(right):
            if lines[-1] and _width(left + lines[-1] + term) > LINE:
                lines.append("")
            lines[-1] += term
        return " \\\\\n".join([f"{left} &= " + " \\\\\n  &\\quad".join(lines), *parts])

    def _narrowed(self, term: Expression, parts: list[str]) -> Expression:
        while isinstance(term, Call) and _width(self.write(term)) > LINE + 15:  # fractions are stacked
            arguments = list(term.arguments)
            movable = [part for part in arguments if isinstance(part, Call) and part.function not in CONDITIONS]
            if not movable:
                break
            widest = max(movable, key=lambda part: _width(self.write(part)))
            self._apart_count += 1
            symbol = f"t{self._apart_count}"
            self.names[symbol] = rf"\mathsf{{t}}_{{{self._apart_count}}}"
            parts.append(self.equation(self.names[symbol], widest))
            term = Call(term.function, tuple(Symbol(symbol) if part == widest else part for part in arguments))
        return term

    def row(self, values: list[float]) -> str:
        return ", ".join(f"${self.write(Number(value))}$" for value in values)


def write(program: Program, document: bool = False) -> str:
    """With `document`, a whole one. Otherwise a part to put in one."""
    notation = Typeset(program)
    numbers = {constant.symbol: Number(constant.value) for constant in program.constants}
    equations = [_stage(notation, stage) for stage in program.stages]
    for name, output in program.outputs.items():
        equations.append(notation.equation(_symbol(program, name), substitute(output, numbers)))
    parts = ["{\\allowdisplaybreaks\n\\begin{align*}\n" + " \\\\\n".join(equations) + "\n\\end{align*}}"]
    if program.layers:
        parts.append("\\noindent Except for the matrices $\\mathbf{W}$, everything acts element by element.")
    meanings = {
        notation.names[each.symbol]: ", ".join(filter(None, [_long_name(program, each.name), _validity(each)]))
        for each in program.arguments
        if each.symbol in notation.names
    }
    for name in program.outputs:
        unit = f"in {_unit(program.units[name])}" if name in program.units else ""
        if words := ", ".join(filter(None, [_long_name(program, name), unit])):
            meanings[_symbol(program, name)] = words
    parts += [_list("Here:", meanings)] if meanings else []
    for lookup in program.lookups:
        parts += _tabulars(notation, lookup)
    rows = {}
    for name, array in program.arrays.items():
        if array.ndim == 1:
            rows[notation.names[name]] = notation.row(array.tolist())
        else:
            rows |= {f"{notation.names[name]}[{i}]": notation.row(row) for i, row in enumerate(array.tolist(), 1)}
    if rows:
        parts.append(_list("The weights are, row by row:", rows))
    body = f"% {program.title} It needs amsmath.\n" + "\n\n".join(parts) + "\n"
    return f"{PREAMBLE}\n\\begin{{document}}\n{body}\\end{{document}}\n" if document else body


def _stage(notation: Typeset, stage: Stage) -> str:
    left = notation.names[stage.name]
    if isinstance(stage, ProgramLayer):
        if stage.weights is not None:
            notation.names[WEIGHTED] = rf"{notation.names[stage.matrix]} {notation.names[stage.source]}"
        return notation.equation(left, stage.rule)
    lines = [""]
    for entry in map(notation.symbol, stage.entries):
        if lines[-1] and _width(lines[-1] + entry) > LINE - 10:
            lines.append("")
        lines[-1] += f"{entry},\\ "
    return f"{left} &= (" + "\\\\\n  &\\qquad ".join(lines).removesuffix(",\\ ") + ")"


def _tabulars(notation: Typeset, lookup: Lookup) -> list[str]:
    """A row for each label. What would pass the page's width or height goes on in another table."""
    first = [_text(each) for each in (lookup.argument.column, *lookup.argument.labels)]
    blocks: list[list[list[str]]] = []
    for table in lookup.tables:
        heading = f"${notation.names[table.symbol]}$" + (f" ({_unit(table.unit)})" if table.unit else "")
        column = [heading, *_cells(table)]
        if not blocks or sum(max(map(_width, each)) for each in (*blocks[-1], column)) > LINE + 10:
            blocks.append([first])
        blocks[-1].append(column)
    errors = any(error > 0 for table in lookup.tables for error in table.errors)
    parts = [f"\\noindent The constants for each {first[0]}{', with their standard errors' * errors}:"]
    for block in blocks:
        heading, *rows = ("{}" + " & ".join(cells) + r" \\" for cells in zip(*block, strict=True))
        for start in range(0, len(rows), TABLE_ROWS):
            lines = [rf"\begin{{center}}\begin{{tabular}}{{l{'r' * (len(block) - 1)}}}", r"\hline", heading, r"\hline"]
            parts.append(
                "\n".join([*lines, *rows[start : start + TABLE_ROWS], r"\hline", r"\end{tabular}\end{center}"])
            )
    return parts


def _cells(table: LookupTable) -> list[str]:
    cells = []
    for value, error in zip(table.values, table.errors, strict=True):
        if 0 < error < math.inf:
            shown, doubt, power = error_digits(value, error, rounded=True)
            cell = rf"{shown} \pm {_scientific(doubt)}"
            cells.append(rf"$({cell}) \times 10^{{{power}}}$" if power else f"${cell}$")
        else:
            cells.append(f"${_scientific(number(value, 15))}$")
    return cells


def _scientific(digits: str) -> str:
    return re.sub(r"e(-?\d+)", r" \\times 10^{\1}", digits)


def _text(words: str) -> str:
    return _portable(escaped(words))


def _unit(text: str) -> str:
    """With its powers raised, and dots for its stars."""
    pieces = re.split(r"(?:\^|\*\*)(-?[\d.]+)", text)
    return "".join(f"$^{{{piece}}}$" if odd % 2 else _text(piece.replace("*", "·")) for odd, piece in enumerate(pieces))


def _symbol(program: Program, name: str) -> str:
    """Without a unit that the name ends in, which the list under the equations states."""
    units, names = program.known_units, program.short_names
    stem = without_unit(names[name], units.get(name))
    taken = [*(without_unit(names[each], units.get(each)) for each in names), *(each.name for each in program.tables)]
    return _portable(Latex().symbol(stem if taken.count(stem) == 1 else names[name]))


def _long_name(program: Program, name: str) -> str:
    return "" if program.short_names[name] == name else _text(name)


def _validity(each: Argument) -> str:
    if each.bounds is None or isinstance(each.name, Indicator):
        return _text(each.validity.replace('"', ""))
    low, high = each.bounds
    digits = next(
        (n for n in range(4, 17) if all(abs(float(f"{v:.{n}g}") - v) <= (high - low) / 1000 for v in each.bounds)), 17
    )
    ends = (Latex().write(Number(float(f"{end:.{digits}g}"))).removesuffix(".0") for end in each.bounds)
    return "valid from ${}$ to ${}$ {}".format(*ends, _unit(each.unit)).rstrip()


def _list(title: str, entries: Mapping[str, str]) -> str:
    items = "\n".join(f"\\item ${symbol}$: {words}" for symbol, words in entries.items())
    return (
        f"\\noindent {title}\n\\begin{{itemize}}\\raggedright\\setlength{{\\itemsep}}{{0pt}}\n{items}\n\\end{{itemize}}"
    )


def _width(source: str) -> int:
    """About how many characters wide it is once set."""
    source = re.sub(r"\\(left|right|text|operatorname|mathbf|mathsf|frac)\b", "", source)
    return (
        len(re.sub(r"[{}^_ ]", "", re.sub(r"\\[a-zA-Z]+", "..", source)))
        + 2 * source.count(" + ")
        + 2 * source.count(" - ")
    )


def _portable(source: str) -> str:
    """Other scripts are set by XeLaTeX and LuaLaTeX. pdfLaTeX shows their code points, and goes on."""

    def either(match: re.Match[str]) -> str:
        points = " ".join(f"U+{ord(character):04X}" for character in match[0])
        return rf"\ifdefined\Umathchar {match[0]}\else[{points}]\fi{{}}"

    return FOREIGN.sub(either, source)
