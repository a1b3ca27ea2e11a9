"""A model's separate inputs and outputs, which Keras and ONNX allow, as the columns of one table."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from pellucid.network.graph import Graph
from pellucid.network.model import Model
from pellucid.network.readers.tracing import TracedValue, Tracer

# What frameworks call a port that the user did not name.
GENERATED = re.compile(
    r"(.*(input|output|dense|keras_tensor|identity|variable|linear|add|mul|sequential|functional|activation|norm).*"
    r"|.*[:/].*|(args?[_.]?|[xy]?[_.])?\d+)",
    re.IGNORECASE,
)
# A number of rows, and for each port the shape of one row and the axis that counts rows, if it has one.
Layout = tuple[int, Sequence[Sequence[int]], Sequence[int | None]]


def feed(layout: Layout) -> tuple[Tracer, list[TracedValue]]:
    """A signal for each port."""
    tracer = Tracer(sum(map(math.prod, layout[1])), layout[0])
    return tracer, [TracedValue(tracer, labels) for labels in split_among_ports(tracer.input.labels, layout)]


def split_among_ports(table: np.ndarray, layout: Layout) -> list[np.ndarray]:
    rows, shapes, axes = layout
    parts = np.split(table, np.cumsum([math.prod(shape) for shape in shapes])[:-1], 1)
    shaped = (part.reshape(rows, *shape) for part, shape in zip(parts, shapes, strict=True))
    return [part[0] if axis is None else np.moveaxis(part, 0, axis) for part, axis in zip(shaped, axes, strict=True)]


def with_port_names(graph: Graph, inputs: Sequence[str], outputs: Sequence[str], columns: bool = False) -> Model:
    """Ports of one value each lend their names.

    Unless they are known to be `columns` of the training table, a table without those names still goes by position.
    """
    fields: dict[str, Any] = {}
    if _usable(inputs, graph.input_width, columns):
        fields |= {"inputs": tuple(inputs), "inputs_named": columns}
    if _usable(outputs, graph.widths[-1], False):
        fields |= {"outputs": tuple(outputs), "outputs_named": False}
    return Model.of(graph, **fields)


def _usable(names: Sequence[str], width: int, chosen: bool) -> bool:
    distinct = len(set(names)) == len(names) == width > 1 and all(isinstance(name, str) for name in names)
    return distinct and (chosen or not all(GENERATED.fullmatch(name[:200]) for name in names))
