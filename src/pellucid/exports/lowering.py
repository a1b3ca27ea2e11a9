"""A Formula, several of them or a Model, as a Program."""

from collections.abc import Iterator, Mapping
from math import nan
from typing import Any

from pellucid.checks import Checks
from pellucid.data.categories import Indicator, LabelNumber, unused
from pellucid.display import listed
from pellucid.errors import PellucidError
from pellucid.exports.program import Argument, Constant, Lookup, LookupTable, Program, inputs_of, shown_unit
from pellucid.expressions.tree import Expression, Number, Symbol, call, substitute, symbols
from pellucid.formulas.form import Labels
from pellucid.formulas.formula import Formula, Formulas


def lower(thing: Any, rounded: bool = False) -> Program:
    """With `rounded`, a formula has the constants that it prints with."""
    if isinstance(thing, Formula | Formulas):
        laws = [thing] if isinstance(thing, Formula) else list(thing.values())
        return _formulas(laws, _checks(thing.checks, laws), rounded)

    from pellucid.exports.lowering_networks import lower_network  # these load PyTorch, which a formula is spared
    from pellucid.network.model import Model

    if isinstance(thing, Model):
        return lower_network(thing)
    raise PellucidError(
        f"A {type(thing).__name__} cannot be exported. Give a formula, or a network opened with pellucid.load."
    )


def _formulas(laws: list[Formula], checks: Checks, rounded: bool) -> Program:
    ranges = dict(laws[0].ranges)
    for law in laws:  # all outputs hold only where each does
        for name, (low, high) in law.ranges.items():
            before = ranges.get(name, (low, high))
            ranges[name] = max(low, before[0]), min(high, before[1])
    units = {name: unit for law in laws for name, unit in law.units.items()}
    inputs = inputs_of(list(dict.fromkeys(name for law in laws for name in law.inputs)), ranges, units)
    named: dict[str, Expression] = {each.name: Symbol(each.symbol) for each in inputs}
    lookups = tuple(_lookups(laws, inputs, named, rounded))
    constants: list[Constant] = []
    outputs = {}
    for law in laws:
        own = (table for lookup in lookups for table in lookup.tables if table.output in ("", law.target))
        renamed = named | {table.name: Symbol(table.symbol) for table in own}
        for name in () if rounded else (name for name in law.form.symbols if name not in law.form.labelled):
            value, unit = float(law.form.constants[name]), shown_unit(law.form.parameter(name).unit)
            constants.append(Constant(f"c{len(constants)}", name, law.target, value, unit))
            renamed[name] = Symbol(constants[-1].symbol)
        outputs[law.target] = substitute(law.printed if rounded else law.expression, renamed)
    output_units = {name: unit for name in outputs if (unit := shown_unit(units.get(name)))}
    return Program(
        inputs, tuple(constants), (), outputs, checks, tuple(laws), None, lookups, output_units, laws[0].cells
    )


def _lookups(
    laws: list[Formula], inputs: tuple[Argument, ...], named: Mapping[str, Expression], rounded: bool
) -> Iterator[Lookup]:
    """One for each column of labels, with the labels that every output knows."""
    columns: dict[str, list[Labels]] = {}
    for labels in (labels for law in laws for labels in law.form.labelled.values()):
        columns.setdefault(labels.column, []).append(labels)
    for number, (column, (first, *others)) in enumerate(columns.items()):
        known = set(first.names).intersection(*(other.names for other in set(others)))
        names, index = [label for label in first.names if label in known], substitute(first.index, named)
        if len(names) < len(first.names):
            index = call("lookup", index, *(Number(names.index(n) if n in known else -1.0) for n in first.names))
        name = unused(column, [each.name for each in inputs if each.symbol not in symbols(index)])
        tables = (
            LookupTable(f"t{number}_{place}", *fields)
            for place, fields in enumerate(_tables(laws, column, names, rounded))
        )
        yield Lookup(Argument(f"k{number}", LabelNumber.of(name, column, names), None), index, tuple(tables))


def _tables(laws: list[Formula], column: str, labels: list[str], rounded: bool) -> Iterator[tuple[Any, ...]]:
    for law in (law for law in laws if law.form.labelled):
        printed = law.printed_constants
        values, errors = printed["value"].to_dict() if rounded else law.form.constants, printed["stderr"].to_dict()
        for name in (name for name, by in law.form.labelled.items() if by.column == column):
            keys, unit = [f"{name}[{label}]" for label in labels], shown_unit(law.form.parameter(name).unit)
            yield name, law.target, tuple(float(values[k]) for k in keys), tuple(errors[k] for k in keys), unit
    used = dict.fromkeys(name for law in laws for name in law.inputs if name in symbols(law.expression))
    for name in (name for name in used if isinstance(name, Indicator) and name.column == column):
        yield name, "", tuple(float(label == name.label) for label in labels), (nan,) * len(labels)


def _checks(checks: Checks, laws: list[Formula]) -> Checks:
    """Each says which outputs it is about, unless it is about all."""
    owners = {check: [law.target for law in laws if check in law.checks] for check in checks}
    return tuple(f"{listed(some)}: {check}" if 0 < len(some) < len(laws) else check for check, some in owners.items())
