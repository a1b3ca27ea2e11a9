"""Weights typed into a spreadsheet or a CSV file: a row for each unit, and a column for each source.

docs/models.md shows the layout.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from pellucid.data.cells import folded, is_missing, is_number, read_number, tidy
from pellucid.data.tables.separators import NAMES, split_text
from pellucid.display import quoted
from pellucid.errors import PellucidError
from pellucid.network.model import Model
from pellucid.network.readers import activations, limits
from pellucid.network.readers.neurons import Neuron, by_name, weighted_sums
from pellucid.network.readers.tracing import TracedValue, Tracer, Unsupported

Grid = Sequence[Sequence[float | str]]
Numbers = dict[str, float]  # by column
SCALERS = {"min", "max", "scaled min", "scaled max"}, {"mean", "sd"}
LAYOUT = "Weights go under the headings unit, activation, bias and one for each input and unit: see docs/models.md."


def grid_of(text: str) -> Grid | None:
    """The cells of a text file, if some line heads a table of weights."""
    for line in (
        line
        for line in text[: limits.DESCRIPTION_BYTES.most].splitlines()[:100]
        if re.search("bias", line, re.IGNORECASE)
    ):
        for separator in NAMES:
            if _is_heading(split_text(line, separator)[0]):
                limits.DESCRIPTION_BYTES.check(len(text))
                return split_text(text, separator)
    return None


def read_sheets(sheets: Iterable[Grid]) -> Model:
    for sheet in sheets:
        if (top := next((at for at, row in enumerate(sheet[:100]) if _is_heading(row)), None)) is not None:
            try:
                return _read(sheet, top)
            except Unsupported as refusal:
                raise PellucidError(f"This sheet of weights cannot be read: {refusal}. {LAYOUT}") from refusal
    raise PellucidError(f"This workbook is not a model: no sheet holds weights. {LAYOUT}")


def _is_heading(row: Sequence[float | str]) -> bool:
    return {"activation", "bias"} <= {folded(cell) for cell in row if isinstance(cell, str)}


def _text(cell: float | str) -> str:
    return tidy(cell) if isinstance(cell, str) else f"{cell:g}"


def _read(sheet: Grid, top: int) -> Model:
    sources, units, scales = _rows(sheet, top)
    names = [neuron.name for neuron, _ in units]
    if not names or len(set(names)) < len(names):
        raise Unsupported("it has no units" if not names else "two units have the same name")
    used = {source for neuron, _ in units for source in neuron.weights}
    inputs, outputs = [s for s in sources if s not in names], [name for name in names if name not in used]
    if idle := [name for name in inputs if name not in units[0][0].weights]:
        raise Unsupported(f"the column {idle[0]!r} is no unit's name, and no input of the first unit")
    tracer = Tracer(len(inputs))
    offset, factor, low = zip(*(_scaler(name, scales) for name in inputs), strict=True)
    x = tracer.input.scaled(offset, factor, low) if scales else tracer.input
    values: dict[str, TracedValue] = {name: x[:, [place]] for place, name in enumerate(inputs)}
    for (_, activation), group in groupby(units, lambda unit: (unit[0].weights.keys(), unit[1])):
        neurons = [neuron for neuron, _ in group]
        values |= by_name(neurons, activations.named(activation)(weighted_sums(neurons, values)))
    _require_no_gaps([neuron for neuron, _ in units])
    scalers = [_scaler(name, scales) for name in outputs]
    results = [
        values[name].scaled(low, 1 / gain, start) for name, (start, gain, low) in zip(outputs, scalers, strict=True)
    ]
    ranges = {name: (scales["min"][name], scales["max"][name]) for name in inputs if name in scales.get("min", {})}
    return Model.of(tracer.finish(*results), inputs=tuple(inputs), outputs=tuple(outputs), ranges=ranges)


def _rows(sheet: Grid, top: int) -> tuple[list[str], list[tuple[Neuron, str]], dict[str, Numbers]]:
    """The names of the sources, each unit with its activation, and the rows that give scalers."""
    heads = [_text(cell) for cell in sheet[top]]
    kind, bias = (list(map(folded, heads)).index(word) for word in ("activation", "bias"))
    label = next((at for at, head in enumerate(heads) if folded(head) in ("unit", "neuron")), min(kind, bias) - 1)
    columns = {at: head for at, head in enumerate(heads) if head and at > label and at not in (kind, bias)}
    if label < 0 or len(set(columns.values())) < len(columns):
        raise Unsupported("it has no column of unit names" if label < 0 else "two columns have the same heading")
    limits.NUMBERS.check(len(sheet) * len(heads))
    typed = "".join(cell for row in sheet[top + 1 :] for cell in row if isinstance(cell, str) and is_number(cell))
    decimal = "," if "," in typed and "." not in typed else "."
    units, scales = [], {}
    for line, row in enumerate(sheet[top + 1 :], top + 2):
        cells = [*row, *[""] * (len(heads) - len(row))]
        if stray := [
            at for at, cell in enumerate(cells) if at > label and _text(cell) and at not in (*columns, kind, bias)
        ]:
            raise Unsupported(f"row {line} has {_text(cells[stray[0]])!r} in a column without a heading")
        numbers = {
            head: _number(cells[at], decimal, line) for at, head in columns.items() if not is_missing(_text(cells[at]))
        }
        name, activation = _text(cells[label]), folded(_text(cells[kind]))
        if activation and name:
            units.append((Neuron(name, _number(cells[bias], decimal, line), numbers), activation))
        elif any(folded(name) in words for words in SCALERS):
            scales[folded(name)] = numbers
        elif numbers:
            raise Unsupported(f"row {line} is neither a unit with a name and an activation, nor part of a scaler")
    return list(columns.values()), units, scales


def _number(cell: float | str, decimal: str, line: int) -> float:
    number = read_number(cell.strip(), decimal) if isinstance(cell, str) else cell
    if number is None or not math.isfinite(number):
        raise Unsupported(f"row {line} has {cell or 'a gap'!r} where a number belongs")
    return number


def _scaler(name: str, scales: Mapping[str, Numbers]) -> tuple[float, float, float]:
    """The network has `(value - offset) * factor + low`."""
    given = {word: numbers[name] for word, numbers in scales.items() if name in numbers}
    if not given:
        return 0.0, 1.0, 0.0
    if given.keys() == SCALERS[1] and given["sd"] > 0:
        return given["mean"], 1 / given["sd"], 0.0
    if given.keys() == SCALERS[0] and given["max"] > given["min"] and given["scaled max"] != given["scaled min"]:
        factor = (given["scaled max"] - given["scaled min"]) / (given["max"] - given["min"])
        return given["min"], factor, given["scaled min"]
    raise Unsupported(
        f"the scaler of {name!r} needs min, max, scaled min and scaled max, or else mean and sd, with a spread"
    )


def _require_no_gaps(neurons: Sequence[Neuron]) -> None:
    """A cell that was skipped in typing must not pass for a weight of zero."""
    depths: dict[str, int] = {}
    for neuron in neurons:
        depths[neuron.name] = 1 + max(depths.get(source, 0) for source in neuron.weights)
    read: dict[int, set[str]] = {}
    for neuron in neurons:
        read.setdefault(depths[neuron.name], set()).update(neuron.weights)
    for neuron in neurons:
        if gaps := read[depths[neuron.name]] - neuron.weights.keys():
            raise Unsupported(
                f"{neuron.name!r} has no weight for {quoted(sorted(gaps))}, as its layer has (write 0 for none)"
            )
