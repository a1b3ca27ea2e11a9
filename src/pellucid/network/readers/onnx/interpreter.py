"""Runs an ONNX graph on Signals, which turns it into a Graph."""

import math
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from pellucid.errors import PellucidError
from pellucid.network.model import Model
from pellucid.network.readers import limits
from pellucid.network.readers.onnx.operators import OPERATORS, OperatorCall
from pellucid.network.readers.onnx.reference import compare
from pellucid.network.readers.ports import Layout, feed, with_port_names
from pellucid.network.readers.tracing import Tracer, Unsupported

DOMAINS = {"", "ai.onnx", "ai.onnx.ml"}
MOST_TRACED_ROWS = 128  # a larger fixed batch is traced whole only if the graph insists on it
Values = ChainMap[str, Any]


def interpret(saved: onnx.ModelProto) -> Model:
    weights = {constant.name for constant in saved.graph.initializer}
    ports = [port for port in saved.graph.input if port.name not in weights]
    if not ports or any(not port.type.tensor_type.HasField("shape") for port in ports):
        raise PellucidError("This ONNX file does not give the shape of its input. Export it with an example input.")
    refusals = []
    for layout in _layouts(saved, ports):
        try:
            tracer, signals = feed(layout)
            values: Values = ChainMap({port.name: signal for port, signal in zip(ports, signals, strict=True)})
            outputs = _Interpreter(saved, tracer).graph(saved.graph, values, 0)
            graph = tracer.finish(*outputs)
            compare(saved, ports, layout, outputs, graph)
        except Unsupported as refusal:
            refusals.append(refusal)
        else:
            names = [port.name for port in ports], [port.name for port in saved.graph.output]
            return with_port_names(graph, *names, columns=saved.producer_name == "skl2onnx")
    raise PellucidError(
        f"This ONNX model cannot be opened: {refusals[0]}. pellucid opens regression networks of dense layers. Export "
        "the model without that step, pass the PyTorch module itself, or leave out the model so that one is fitted."
    ) from refusals[0]


def _layouts(saved: onnx.ModelProto, ports: list[onnx.ValueInfoProto]) -> Iterator[Layout]:
    """Readings of the input shapes, likeliest first."""
    shapes = [[max(dim.dim_value, 0) for dim in port.type.tensor_type.shape.dim] for port in ports]
    axes = [shape.index(0) if 0 in shape else 0 for shape in shapes]
    of_row = [shape[:axis] + shape[axis + 1 :] for shape, axis in zip(shapes, axes, strict=True)]
    if any(0 in shape for shape in of_row):  # the width is left open too, so the weights must tell it
        sizes = dict.fromkeys(
            size for constant in saved.graph.initializer[:4] for size in constant.dims[:2] if size > 1
        )
        for width in [*sizes, 1]:
            yield 2, [[size or width for size in shape] for shape in of_row], axes
    elif any(0 in shape for shape in shapes):
        yield 2, of_row, axes
    else:
        if all(shapes) and (len(shapes[0]) > 1 or len(shapes) > 1):
            if shapes[0][0] > MOST_TRACED_ROWS:
                yield 2, of_row, axes
            yield shapes[0][0], of_row, axes
        yield 1, shapes, [None] * len(shapes)  # the whole input is one row


class _Interpreter:
    def __init__(self, saved: onnx.ModelProto, tracer: Tracer) -> None:
        self.tracer, self.producer = tracer, saved.producer_name
        self.opset = max((entry.version for entry in saved.opset_import if entry.domain in ("", "ai.onnx")), default=1)
        self.functions = {(function.domain, function.name, function.overload): function for function in saved.functions}

    def graph(self, graph: onnx.GraphProto, values: Values, depth: int) -> list[Any]:
        values = values.new_child({constant.name: self.array(constant) for constant in graph.initializer})
        self.nodes(graph.node, values, {}, depth)
        return [values[port.name] for port in graph.output]

    def nodes(self, nodes: Iterable[onnx.NodeProto], values: Values, outer: Mapping[str, Any], depth: int) -> None:
        limits.NESTING.check(depth)
        for node in nodes:
            self.tracer.operations.spend()
            settings = {
                a.name: outer.get(a.ref_attr_name) if a.ref_attr_name else self.setting(a) for a in node.attribute
            }
            settings = {key: value for key, value in settings.items() if value is not None}
            results = self.node(node, [values[name] if name else None for name in node.input], settings, values, depth)
            values.update(zip(node.output, results, strict=False))

    def node(self, node: onnx.NodeProto, inputs: list[Any], settings: Any, values: Values, depth: int) -> list[Any]:
        if function := self.functions.get((node.domain, node.op_type, node.overload)):
            local: Values = ChainMap(dict.fromkeys(function.input) | dict(zip(function.input, inputs, strict=False)))
            defaults = {attribute.name: self.setting(attribute) for attribute in function.attribute_proto}
            self.nodes(function.node, local, defaults | settings, depth + 1)
            return [local[name] for name in function.output]
        if node.op_type == "If" and isinstance(inputs[0], np.ndarray):  # how PyTorch writes squeeze
            return self.graph(settings["then_branch" if inputs[0].item() else "else_branch"], values, depth + 1)
        name = f"{node.op_type!r}" + (f" (node {node.name!r})" if node.name else "")
        if node.domain not in DOMAINS or node.op_type not in OPERATORS:
            raise Unsupported(f"it uses the operation {name}")
        # skl2onnx calls a network's matrices coefficients; its other products, such as PCA's, were never trained.
        trained = self.producer != "skl2onnx" or node.input[-1:] == [] or node.input[-1].startswith("coef")
        try:
            results = OPERATORS[node.op_type](
                OperatorCall(settings, self.opset, len(node.output), trained, self.tracer), *inputs
            )
        except limits.TooLarge:
            raise
        except (ValueError, IndexError) as error:
            raise Unsupported(f"in the operation {name}, {error}") from error
        except (TypeError, AttributeError) as error:  # a constant where a TracedValue is needed, or the reverse
            raise Unsupported(f"the operation {name} is not applied as in a dense network") from error
        results = results if isinstance(results, list) else [results]
        return [np.asarray(result) if isinstance(result, np.generic) else result for result in results]

    def setting(self, attribute: onnx.AttributeProto) -> Any:
        self.tracer.numbers.spend(10 * (len(attribute.floats) + len(attribute.ints) + len(attribute.strings)))
        value = helper.get_attribute_value(attribute)
        return self.array(value) if isinstance(value, onnx.TensorProto) else value

    def array(self, constant: onnx.TensorProto) -> np.ndarray:
        self.tracer.numbers.spend(math.prod(constant.dims) // 4)  # a function may read the same constant many times
        array = numpy_helper.to_array(constant)
        return array if array.dtype.kind in "iubOU" else array.astype(np.float64)
