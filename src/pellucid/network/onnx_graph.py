"""A Graph as standard ONNX operators, in float64."""

import math
from collections.abc import Callable

import numpy as np
import onnx
from onnx import helper, numpy_helper
from torch import Tensor

from pellucid.network.graph import Graph
from pellucid.network.operations import Activation, Add, Concatenate, Dense, Extreme, Multiply, Operation, Scale, Select

OPSET = 17
IR_VERSION = 8  # the oldest that has this opset, so that the most runtimes open the file


class Nodes:
    """Collects nodes and their constants. Calling it adds one node, and returns the name of its result."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def __call__(self, operator: str, *inputs: str | float | Tensor | np.ndarray, **attributes: object) -> str:
        result = f"{operator.lower()}{len(self.nodes)}"
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        node = helper.make_node(operator, names, [result], result)
        node.attribute.extend(helper.make_attribute(key, value) for key, value in attributes.items())
        self.nodes.append(node)
        return result

    def _constant(self, value: float | Tensor | np.ndarray) -> str:
        array = value if isinstance(value, np.ndarray) else np.asarray(value, dtype=np.float64)
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name


def _asinh(node: Nodes, z: str, _: float) -> str:
    hypotenuse = node("Sqrt", node("Add", node("Mul", z, z), 1.0))
    return node("Mul", node("Sign", z), node("Log", node("Add", node("Abs", z), hypotenuse)))


def _integral(node: Nodes, integrand: Callable[[str], str], end: str) -> str:
    """`∫ integrand(t²) dt` from 0 to `end`, by a Gauss-Legendre rule that is exact to rounding for its uses here."""
    points, weights = np.polynomial.legendre.leggauss(32)
    last_axis = np.array([2], dtype=np.int64)
    t = node("Mul", node("Unsqueeze", end, last_axis), (points + 1) / 2)
    terms = node("Mul", integrand(node("Mul", t, t)), weights / 2)
    return node("Mul", node("ReduceSum", terms, last_axis, keepdims=0), end)


def _erf(node: Nodes, z: str, _: float) -> str:
    end = node("Min", node("Max", z, -6.0), 6.0)  # erf(6) rounds to 1
    return node("Mul", _integral(node, lambda square: node("Exp", node("Neg", square)), end), 2 / math.sqrt(math.pi))


def _atan(node: Nodes, z: str, _: float) -> str:
    half_angle = node("Div", z, node("Add", node("Sqrt", node("Add", node("Mul", z, z), 1.0)), 1.0))
    return _integral(node, lambda square: node("Div", 2.0, node("Add", square, 1.0)), half_angle)


def _elu(node: Nodes, z: str, alpha: float, rate: float = 1.0) -> str:
    below = node("Sub", node("Exp", node("Mul", node("Min", z, 0.0), rate)), 1.0)
    return node("Add", node("Max", z, 0.0), node("Mul", below, alpha))


def _softplus(node: Nodes, z: str, _: float) -> str:
    return node("Add", node("Max", z, 0.0), node("Log", node("Add", node("Exp", node("Neg", node("Abs", z))), 1.0)))


def _gated(node: Nodes, z: str, gate: str) -> str:
    """`z (1 + gate) / 2`, in an order that runtimes do not fuse into an operator that has only float32."""
    return node("Mul", node("Add", z, node("Mul", z, gate)), 0.5)


def _gelu_tanh(node: Nodes, z: str, _: float) -> str:
    cubic = node("Add", z, node("Mul", node("Pow", z, 3.0), 0.044715))
    return _gated(node, z, node("Tanh", node("Mul", cubic, math.sqrt(2 / math.pi))))


def _operator(name: str) -> Callable[[Nodes, str, float], str]:
    return lambda node, z, _: node(name, z)


# Spelled out where onnxruntime has no float64 kernel for the single operator.
ACTIVATIONS: dict[str, Callable[[Nodes, str, float], str]] = {
    "relu": _operator("Relu"),
    "tanh": _operator("Tanh"),
    "sigmoid": _operator("Sigmoid"),
    "asinh": _asinh,
    "leaky_relu": lambda node, z, slope: node("Add", node("Max", z, 0.0), node("Mul", node("Min", z, 0.0), slope)),
    "exp": _operator("Exp"),
    "log": _operator("Log"),
    "power": lambda node, z, exponent: node("Pow", z, exponent),
    "elu": _elu,
    "celu": lambda node, z, alpha: _elu(node, z, alpha, 1 / alpha),
    "softplus": _softplus,
    "softsign": lambda node, z, _: node("Div", z, node("Add", node("Abs", z), 1.0)),
    "silu": lambda node, z, _: node("Div", z, node("Add", node("Exp", node("Neg", z)), 1.0)),
    "mish": lambda node, z, _: node("Mul", z, node("Tanh", _softplus(node, z, 0))),
    "gelu": lambda node, z, _: _gated(node, z, _erf(node, node("Mul", z, math.sqrt(0.5)), 0)),
    "gelu_tanh": _gelu_tanh,
    "erf": _erf,
    "sin": _operator("Sin"),
    "cos": lambda node, z, _: node("Sin", node("Add", z, math.pi / 2)),
    "atan": _atan,
    "abs": _operator("Abs"),
    "sign": _operator("Sign"),
    "at_least": lambda node, z, low: node("Max", z, low),
    "at_most": lambda node, z, high: node("Min", z, high),
}


def to_onnx(graph: Graph) -> onnx.ModelProto:
    """One input `x` of shape (rows, inputs), and one output `y` of shape (rows, outputs)."""
    node, names = Nodes(), ["x"]
    for step in graph.steps:
        names.append(_write(node, step.operation, [names[source] for source in step.sources]))
    if not graph.steps:
        node("Identity", "x")
    node.nodes[-1].output[0] = "y"
    ports = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.DOUBLE, ["rows", width])]
        for name, width in (("x", graph.input_width), ("y", graph.widths[-1]))
    ]
    return helper.make_model(
        helper.make_graph(node.nodes, "pellucid", ports[0], ports[1], node.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="pellucid",
    )


def _write(node: Nodes, operation: Operation, inputs: list[str]) -> str:
    match operation:
        case Dense(weight, bias):
            return node("Gemm", inputs[0], weight, *([] if bias is None else [bias]), alpha=1.0, beta=1.0, transB=1)
        case Scale(centre, factor, shift):
            return node("Add", node("Mul", node("Sub", inputs[0], centre), factor), shift)
        case Activation(name, parameter):
            return ACTIVATIONS[name](node, inputs[0], parameter)
        case Add():
            total = inputs[0] if len(inputs) > 1 else node("Identity", inputs[0])
            for term in inputs[1:]:
                total = node("Add", total, term)
            return total
        case Multiply():
            return node("Mul", *inputs)
        case Extreme(largest):
            return node("Max" if largest else "Min", *inputs)
        case Concatenate():
            return node("Concat", *inputs, axis=1)
        case Select(columns):
            return node("Gather", inputs[0], np.array(columns, dtype=np.int64), axis=1)
