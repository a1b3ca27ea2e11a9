"""A Formula, several of them or a Model, as a Program."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pellucid.checks import Checks
from pellucid.data.columns import Array
from pellucid.display import listed
from pellucid.errors import PellucidError
from pellucid.exports.activations import activation
from pellucid.exports.program import WEIGHTED, Constant, Input, Layer, Program, Stage, Vector, units
from pellucid.expressions.tree import Expression, Number, Symbol, add, call, negate, substitute, walk
from pellucid.formulas.formula import Formula, Formulas
from pellucid.network.graph import Graph
from pellucid.network.model import Model
from pellucid.network.operations import Activation, Add, Concatenate, Dense, Extreme, Multiply, Operation, Scale, Select

Units = tuple[str, ...]


def lower(thing: Any, rounded: bool = False) -> Program:
    """With `rounded`, a formula has the constants that it prints with."""
    if isinstance(thing, Model):
        return _network(thing)
    if isinstance(thing, Formula | Formulas):
        laws = [thing] if isinstance(thing, Formula) else list(thing.values())
        return _formulas(laws, _checks(thing.checks, laws), rounded)
    raise PellucidError(
        f"A {type(thing).__name__} cannot be exported. Give a formula, or a network opened with pellucid.load."
    )


def _inputs(names: Sequence[str], ranges: Mapping[str, tuple[float, float]]) -> tuple[Input, ...]:
    known = {name: (float(low), float(high)) for name, (low, high) in ranges.items() if np.isfinite([low, high]).all()}
    return tuple(Input(f"x{index}", name, known.get(name)) for index, name in enumerate(names))


def _formulas(laws: list[Formula], checks: Checks, rounded: bool) -> Program:
    ranges = dict(laws[0].ranges)
    for law in laws:  # all outputs hold only where each does
        for name, (low, high) in law.ranges.items():
            before = ranges.get(name, (low, high))
            ranges[name] = max(low, before[0]), min(high, before[1])
    inputs = _inputs(list(dict.fromkeys(name for law in laws for name in law.inputs)), ranges)
    constants: list[Constant] = []
    outputs = {}
    for law in laws:
        renamed = {each.name: Symbol(each.symbol) for each in inputs}
        for name, value in ({} if rounded else law.form.constants).items():
            constants.append(Constant(f"c{len(constants)}", name, law.target, float(value)))
            renamed[name] = Symbol(constants[-1].symbol)
        outputs[law.target] = substitute(law.printed if rounded else law.expression, renamed)
    return Program(inputs, tuple(constants), (), outputs, checks, tuple(laws))


def _checks(checks: Checks, laws: list[Formula]) -> Checks:
    """Each says which outputs it is about, unless it is about all."""
    owners = {check: [law.target for law in laws if check in law.checks] for check in checks}
    return tuple(f"{listed(some)}: {check}" if 0 < len(some) < len(laws) else check for check, some in owners.items())


def _network(model: Model) -> Program:
    inputs, stages = _inputs(model.inputs, model.ranges), _Stages()
    ends = stages.of(model.graph(), tuple(each.symbol for each in inputs))
    outputs = {name: Symbol(end) for name, end in zip(model.outputs, ends, strict=True)}
    program = Program(inputs, (), tuple(stages.made), outputs, model.checks, model=model)
    numbers = [float(node.value) for layer in program.layers for node in walk(layer.rule) if isinstance(node, Number)]
    if not all(np.isfinite(array).all() for array in [np.array(numbers), *program.arrays.values()]):
        raise PellucidError("The network has weights or scalers that are not finite numbers. Train it again.")
    return program


class _Stages:
    """Turns a Graph's steps into stages. A step that only rearranges values makes none."""

    def __init__(self) -> None:
        self.made: list[Stage] = []
        self._holders: dict[Units, str] = {}

    def of(self, graph: Graph, inputs: Units) -> Units:
        """The units that hold the graph's outputs."""
        readers = Counter(source for step in graph.steps for source in step.sources)
        values, private = [inputs], set()
        for value, step in enumerate(graph.steps, 1):
            parts = [values[source] for source in step.sources]
            match step.operation:
                case Select(columns):
                    values.append(tuple(parts[0][column] for column in columns))
                case Concatenate():
                    values.append(sum(parts, ()))
                case operation:
                    layer = self._layer(operation, [self._holder(part) for part in parts], graph.widths[value])
                    if step.sources[0] in private:
                        layer = self._merged(operation, layer)
                    values.append(self._add(layer))
                    if readers[value] == 1:
                        private.add(value)
        return values[-1]

    def _add(self, stage: Stage) -> Units:
        self.made.append(stage)
        self._holders[units(stage)] = stage.name
        return units(stage)

    def _holder(self, entries: Units) -> str:
        if entries not in self._holders:
            self._holders[entries] = f"h{len(self.made)}"
            self._add(Vector(self._holders[entries], entries))
        return self._holders[entries]

    def _merged(self, operation: Operation, layer: Layer) -> Layer:
        """An activation or scaler as part of the layer before it, which nothing else reads: `tanh(z + b)`."""
        last = self.made[-1]
        reads = sum(node == Symbol(last.name) for node in walk(layer.rule))
        if not (isinstance(operation, Activation | Scale) and isinstance(last, Layer) and reads == 1):
            return layer
        named = self._layer(operation, [last.name], last.width, len(self.made) - 1)
        if named.tables.keys() & last.tables.keys() or sum(1 for _ in walk(last.rule)) > 20:
            return layer
        self.made.pop()
        return replace(
            last, rule=substitute(named.rule, {last.name: last.rule}), tables={**last.tables, **named.tables}
        )

    def _layer(self, operation: Operation, sources: list[str], width: int, number: int | None = None) -> Layer:
        number = len(self.made) if number is None else number
        tables: dict[str, Array] = {}

        def table(name: str, values: Any) -> Expression:
            tables[f"{name}{number}"] = values.detach().numpy()
            return Symbol(f"{name}{number}")

        rule: Expression = Symbol(sources[0])
        match operation:
            case Dense(weight, bias):
                rule = add([Symbol(WEIGHTED), *([] if bias is None else [table("b", bias)])])
                return Layer(f"h{number}", width, rule, tables, weight.detach().numpy(), sources[0])
            case Scale(centre, factor, shift):
                rule = call("add", rule, negate(table("centre", centre))) if centre.any() else rule
                rule = call("mul", rule, table("factor", factor)) if (factor != 1).any() else rule
                rule = call("add", rule, table("shift", shift)) if shift.any() else rule
            case Activation(name, parameter):
                rule = activation(name, parameter, Symbol(sources[0]))
            case Add():
                rule = add(map(Symbol, sources))
            case Multiply():
                rule = call("mul", *map(Symbol, sources))
            case Extreme(largest):
                rule = call("max" if largest else "min", *map(Symbol, sources))
        return Layer(f"h{number}", width, rule, tables)
