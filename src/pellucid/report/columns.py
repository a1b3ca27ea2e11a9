"""The table's columns as the reader knows them: with short names and units, and labels in place of indicators."""

from collections import Counter
from dataclasses import dataclass

from pellucid.data.columns import Array
from pellucid.data.labels import label_sources
from pellucid.display import PURE_UNITS, with_unit, without_unit
from pellucid.expressions.functions import FUNCTIONS
from pellucid.formulas.decisions.coverage import label_codes
from pellucid.formulas.formula import Formula
from pellucid.formulas.legend import legend

LONGEST_LABEL = 60


@dataclass(frozen=True)
class InputColumn:
    name: str
    symbol: str  # in an equation
    unit: str
    inputs: tuple[str, ...]  # that stand for it in a formula
    labels: tuple[str, ...] = ()

    @property
    def heading(self) -> str:
        return with_unit(self.symbol[:LONGEST_LABEL], self.unit or None)

    @property
    def meaning(self) -> str:
        """What the symbol leaves unsaid."""
        if self.symbol == without_unit(self.name, self.unit or None):
            return f"in {self.unit}" if self.unit else ""
        return with_unit(self.name, self.unit or None)

    def values(self, x: Array, inputs: tuple[str, ...]) -> Array:
        """Numbers, or positions among the labels."""
        return label_codes(x, inputs, self.name).astype(float) if self.labels else x[:, inputs.index(self.name)]


def columns(formula: Formula) -> dict[str, InputColumn]:
    """By name, with the target last."""
    sources, symbols = label_sources(formula.inputs), short_names(formula)
    found = {}
    for name in (*formula.inputs, formula.target):
        if (column := source(name)) in sources:
            found[column] = InputColumn(column, column, "", tuple(sources[column]), sources[column][0].labels)
        else:
            unit = formula.units.get(name, "")
            found[name] = InputColumn(name, symbols.get(name, name), "" if unit in PURE_UNITS else unit, (name,))
    return found


def used_columns(formula: Formula) -> list[InputColumn]:
    known = columns(formula)
    return [known[name] for name in dict.fromkeys(map(source, formula.used_inputs))]


def source(name: str) -> str:
    return getattr(name, "column", name)


def short_names(formula: Formula) -> dict[str, str]:
    """The symbol for a name that is long or ends in its unit, also for the inputs that the formula does not use."""
    names, taken = (*formula.inputs, formula.target), [*formula.form.symbols, *FUNCTIONS]
    found = {name: symbol for symbol, name in legend(names, taken).items()}
    stems = {name: without_unit(name, formula.units.get(name)) for name in names if name not in found}
    counts = Counter([*stems.values(), *found.values(), *taken])
    return found | {name: stem for name, stem in stems.items() if stem != name and counts[stem] == 1}
