"""ONNX in float64, with one input `x` of shape (rows, inputs) and one output `y` of shape (rows, outputs)."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import onnx
from onnx import helper

from pellucid.errors import PellucidError
from pellucid.exports.program import SAMPLE_ROWS, Program
from pellucid.expressions.evaluation import evaluate
from pellucid.expressions.tree import Call, Expression, Symbol, symbols
from pellucid.network.onnx_graph import ACTIVATIONS, IR_VERSION, OPSET, Nodes
from pellucid.network.readers.onnx.interpreter import interpret

Value = str | float  # the name of a column of values, or one number
OPERATORS = {
    "add": "Add",
    "mul": "Mul",
    "div": "Div",
    "pow": "Pow",
    "min": "Min",
    "max": "Max",
    "and": "Mul",
    "or": "Max",
}


def _cosh(node: Nodes, z: str) -> str:
    return node("Mul", node("Add", node("Exp", z), node("Exp", node("Neg", z))), 0.5)


def _asin(node: Nodes, z: str) -> str:
    cosine = node("Sqrt", node("Mul", node("Sub", 1.0, z), node("Add", z, 1.0)))
    return node("Mul", ACTIVATIONS["atan"](node, node("Div", z, node("Add", cosine, 1.0)), 0), 2.0)


# Spelled out where onnxruntime has no float64 kernel for the single operator.
UNARY: dict[str, Callable[[Nodes, str], str]] = {
    "neg": lambda node, z: node("Neg", z),
    "sqrt": lambda node, z: node("Sqrt", z),
    "log10": lambda node, z: node("Div", node("Log", z), math.log(10)),
    "tan": lambda node, z: node("Div", node("Sin", z), ACTIVATIONS["cos"](node, z, 0)),
    "atan": lambda node, z: ACTIVATIONS["atan"](node, node("Min", node("Max", z, -1e100), 1e100), 0),  # which squares z
    "asin": _asin,
    "acos": lambda node, z: node("Sub", math.pi / 2, _asin(node, z)),
    "sinh": lambda node, z: node("Mul", node("Tanh", z), _cosh(node, z)),
    "cosh": _cosh,
    "acosh": lambda node, z: node("Log", node("Add", z, node("Sqrt", node("Sub", node("Mul", z, z), 1.0)))),
    "atanh": lambda node, z: node("Mul", node("Log", node("Div", node("Add", z, 1.0), node("Sub", 1.0, z))), 0.5),
}


def write(program: Program) -> onnx.ModelProto:
    saved = program.model.recorded() if program.model else _of_formulas(program)
    lines = [f'x[:, {index}] is "{each.name}", {each.validity}' for index, each in enumerate(program.inputs)]
    lines += [f'"{name}" is a position from 0 among "labels", in the metadata' for name in program.labels]
    lines += [f'y[:, {index}] is "{program.heading(name)}"' for index, name in enumerate(program.outputs)]
    saved.doc_string = "\n".join([program.title, *lines, *program.checks])
    about = {
        "inputs": [each.name for each in program.inputs],
        "outputs": list(program.outputs),
        "ranges": program.ranges,
        "units": program.known_units,
        "labels": program.labels,
    }
    for key, value in about.items():
        saved.metadata_props.add(key=key, value=json.dumps(value))
    return saved


def serialised(_: Program, saved: onnx.ModelProto) -> bytes:
    return saved.SerializeToString()


def _of_formulas(program: Program) -> onnx.ModelProto:
    """As pellucid's own model file where a Model can hold the formulas, so that `load` restores names and ranges."""
    graph = _Graph(program)
    plain = graph.finish()
    if not graph.blends:
        return plain
    try:
        model = interpret(plain)
    except PellucidError:
        return plain
    inputs, outputs = tuple(each.name for each in program.inputs), tuple(program.outputs)
    named = inputs != model.inputs, outputs != model.outputs
    ranges = {each.name: each.bounds for each in program.inputs if each.bounds}
    return replace(
        model, inputs=inputs, outputs=outputs, inputs_named=named[0], outputs_named=named[1], ranges=ranges
    ).recorded()


class _Graph:
    def __init__(self, program: Program) -> None:
        self.program, self.node = program, Nodes()
        self.blends = True  # whether each branch is finite where it is not taken, as a Model needs
        self.constants = {constant.symbol: constant.value for constant in program.constants}
        self.columns = {
            each.symbol: self.node("Gather", "x", np.array([index], dtype=np.int64), axis=1)
            for index, each in enumerate(program.inputs)
            if each.column in {argument.column for argument in program.arguments}
        }
        for lookup in program.lookups:
            flags = self._flags(self._value(lookup.index, self.columns), len(lookup.argument.labels))
            self.columns |= {table.symbol: self._entry(flags, table.values) for table in lookup.tables}

    def finish(self) -> onnx.ModelProto:
        node, program = self.node, self.program
        node(
            "Concat", *(self._column(self._value(output, self.columns)) for output in program.outputs.values()), axis=1
        )
        node.nodes[-1].output[0] = "y"
        x, y = (
            helper.make_tensor_value_info(name, onnx.TensorProto.DOUBLE, ["rows", len(columns)])
            for name, columns in (("x", program.inputs), ("y", program.outputs))
        )
        return helper.make_model(
            helper.make_graph(node.nodes, "pellucid", [x], [y], node.constants),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="pellucid",
        )

    def _flags(self, index: Value, count: int) -> str:
        """(rows, labels): 1 at each row's label, and 0 elsewhere. A Model can hold this, as it could not a Gather."""
        node = self.node
        gaps = node("Sub", node("MatMul", index, np.ones((1, count))), np.arange(count, dtype=np.float64))
        return node("Relu", node("Sub", 1.0, node("Abs", gaps)))

    def _entry(self, flags: str, values: Sequence[float]) -> str:
        """0/0 where no label is flagged."""
        entry, known = (self.node("MatMul", flags, np.c_[list(each)]) for each in (values, np.ones(len(values))))
        return self.node("Div", entry, known)

    def _column(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        return self.node("Add", self.node("Mul", next(iter(self.columns.values())), 0.0), value)

    def _value(self, expression: Expression, columns: Mapping[str, str]) -> Value:
        if not self.columns.keys() & symbols(expression):
            return float(evaluate(expression, self.constants, 1)[0])
        if isinstance(expression, Symbol):
            return columns[expression.name]
        assert isinstance(expression, Call)
        node, function = self.node, expression.function
        if function == "where":
            condition, then, otherwise = expression.arguments
            holds = self._column(self._value(condition, columns))
            taken = node("Greater", holds, 0.5)
            branches = self._branch(then, taken, columns), self._branch(otherwise, node("Not", taken), columns)
            return node("Add", node("Where", taken, *branches), node("Mul", holds, 0.0))
        if function == "lookup":
            index, *table = (self._value(part, columns) for part in expression.arguments)
            return self._entry(self._flags(index, len(table)), list(map(float, table)))
        parts = [self._value(part, columns) for part in expression.arguments]
        if (
            function == "pow"
            and all(isinstance(part, str) for part in parts)
            and self._positive(expression.arguments[0])
        ):
            return node("Exp", node("Mul", node("Log", parts[0]), parts[1]))  # which a Model can hold
        if function in OPERATORS:
            return reduce(lambda left, right: node(OPERATORS[function], left, right), parts)
        if function in ("less", "less_equal"):  # 1, 0, or NaN where either side is
            holds = node(
                "Cast", node("Less" if function == "less" else "LessOrEqual", *parts), to=onnx.TensorProto.DOUBLE
            )
            return node("Add", holds, node("Mul", node("Min", node("Abs", node("Sub", *parts)), 1.0), 0.0))
        z = self._column(parts[0])
        return UNARY[function](node, z) if function in UNARY else ACTIVATIONS[function](node, z, 0)

    def _positive(self, expression: Expression) -> bool:
        return bool((evaluate(expression, self.program.sample, SAMPLE_ROWS) > 0).all())

    def _branch(self, branch: Expression, taken: str, columns: Mapping[str, str]) -> Value:
        """Rows that do not take the branch give it a point at which it is defined, since a Model blends branches."""
        sample = self.program.sample
        defined = np.flatnonzero(np.isfinite(evaluate(branch, sample, SAMPLE_ROWS)))
        if not len(defined):
            self.blends = False
            return self._value(branch, columns)
        used = [name for name in symbols(branch) if name in columns]
        return self._value(
            branch, {name: self.node("Where", taken, columns[name], sample[name][defined[0]]) for name in used}
        )
