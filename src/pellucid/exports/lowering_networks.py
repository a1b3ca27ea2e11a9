"""A Model as a Program, a stage for each layer."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from pellucid.data.columns import Array
from pellucid.errors import PellucidError
from pellucid.exports.activations import activation
from pellucid.exports.program import WEIGHTED, Program, ProgramLayer, Stage, Vector, inputs_of, units
from pellucid.expressions.tree import Expression, Number, Symbol, add, call, negate, substitute, walk
from pellucid.network.graph import Graph
from pellucid.network.model import Model
from pellucid.network.operations import Activation, Add, Concatenate, Dense, Extreme, Multiply, Operation, Scale, Select

Units = tuple[str, ...]


def lower_network(model: Model) -> Program:
    inputs, stages = inputs_of(model.inputs, model.ranges), _Stages()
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

    def _merged(self, operation: Operation, layer: ProgramLayer) -> ProgramLayer:
        """An activation or scaler as part of the layer before it, which nothing else reads: `tanh(z + b)`."""
        last = self.made[-1]
        reads = sum(node == Symbol(last.name) for node in walk(layer.rule))
        if not (isinstance(operation, Activation | Scale) and isinstance(last, ProgramLayer) and reads == 1):
            return layer
        named = self._layer(operation, [last.name], last.width, len(self.made) - 1)
        if named.tables.keys() & last.tables.keys() or sum(1 for _ in walk(last.rule)) > 20:
            return layer
        self.made.pop()
        return replace(
            last, rule=substitute(named.rule, {last.name: last.rule}), tables={**last.tables, **named.tables}
        )

    def _layer(self, operation: Operation, sources: list[str], width: int, number: int | None = None) -> ProgramLayer:
        number = len(self.made) if number is None else number
        tables: dict[str, Array] = {}

        def table(name: str, values: Any) -> Expression:
            tables[f"{name}{number}"] = values.detach().numpy()
            return Symbol(f"{name}{number}")

        rule: Expression = Symbol(sources[0])
        match operation:
            case Dense(weight, bias):
                rule = add([Symbol(WEIGHTED), *([] if bias is None else [table("b", bias)])])
                return ProgramLayer(f"h{number}", width, rule, tables, weight.detach().numpy(), sources[0])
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
        return ProgramLayer(f"h{number}", width, rule, tables)
