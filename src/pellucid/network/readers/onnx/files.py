"""An ONNX file and the weights that it keeps in other files."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import cast

import onnx

from pellucid.errors import PellucidError
from pellucid.network.graph import Graph
from pellucid.network.model import Model
from pellucid.network.readers import limits
from pellucid.network.readers.onnx.interpreter import interpret
from pellucid.network.readers.onnx.record import restore
from pellucid.network.readers.onnx.wire import require_few_fields
from pellucid.network.readers.ties import tied


def read_onnx(saved: onnx.ModelProto, folder: Path | None = None) -> Model:
    """`saved` is changed only if a `folder` is given, from which its external weights are then read."""
    numbers, size = limits.ReadingBudget(limits.NUMBERS), limits.ReadingBudget(limits.UNPACKED_BYTES)
    for constant in _tensors(saved):
        numbers.spend(math.prod(constant.dims[: limits.NESTING.most]))
        if constant.data_location == onnx.TensorProto.EXTERNAL:
            path, settings = _location(constant, folder), {entry.key: entry.value for entry in constant.external_data}
            length = math.prod(constant.dims) * onnx.helper.tensor_dtype_to_np_dtype(constant.data_type).itemsize
            size.spend(length)
            with path.open("rb") as file:
                file.seek(int(settings.get("offset", 0)))
                constant.raw_data = file.read(max(length, 0))
            constant.ClearField("data_location")
            constant.ClearField("external_data")
    if (own := restore(saved)) is None:
        return interpret(saved)
    members = (replace(member, network=tied(cast(Graph, member.network), marked=True)) for member in own.members)
    return replace(own, members=tuple(members))


def parse(path: Path) -> onnx.ModelProto:
    content = path.read_bytes()
    require_few_fields(content, onnx.ModelProto.DESCRIPTOR)
    saved = onnx.load_model_from_string(content)
    if not saved.graph.output:
        raise ValueError("it holds no graph")
    return saved


def external_files(path: Path) -> list[Path]:
    external = (constant for constant in _tensors(parse(path)) if constant.data_location == onnx.TensorProto.EXTERNAL)
    return list(dict.fromkeys(_location(constant, path.parent) for constant in external))


def _location(constant: onnx.TensorProto, folder: Path | None) -> Path:
    location = next((entry.value for entry in constant.external_data if entry.key == "location"), "")
    if folder is None:
        raise PellucidError(f"The model's weights lie in {location!r}. Give the path of the ONNX file instead.")
    path = (folder / location).resolve()
    if not path.is_relative_to(folder.resolve()):
        raise PellucidError(
            f"The model asks for weights from {location!r}, which is outside its own folder. "
            "Save the model as one file, or with its weights beside it."
        )
    if not path.is_file():
        raise PellucidError(f"The model's weights are in {location!r}, which is missing. Copy it beside the model.")
    return path


def _tensors(saved: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    """Every constant, in subgraphs and functions too, while holding the graph to its limits."""
    operations = limits.ReadingBudget(limits.OPERATIONS)

    def in_graph(graph: onnx.GraphProto, depth: int) -> Iterator[onnx.TensorProto]:
        limits.NESTING.check(depth)
        operations.spend(len(graph.node))
        yield from graph.initializer
        yield from in_nodes(graph.node, depth)

    def in_nodes(nodes: Iterable[onnx.NodeProto], depth: int) -> Iterator[onnx.TensorProto]:
        for node in nodes:
            for attribute in node.attribute:
                if attribute.HasField("t"):
                    yield attribute.t
                if attribute.HasField("g"):
                    yield from in_graph(attribute.g, depth + 1)

    yield from in_graph(saved.graph, 0)
    for function in saved.functions:
        operations.spend(len(function.node))
        yield from in_nodes(function.node, 1)
