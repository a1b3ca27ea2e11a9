"""pellucid's own model file: ordinary ONNX, with a record in its metadata of all that ONNX has no place for.

The record describes each member's steps, and names the constants of the graph that hold their tensors.
docs/formats.md describes the record.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from torch import Tensor

from pellucid.network.graph import Graph
from pellucid.network.onnx_graph import to_onnx

FORMAT = 1
KEY = "pellucid"


def recorded(whole: Graph, about: dict[str, Any], members: Sequence[tuple[Graph, dict[str, Any]]]) -> onnx.ModelProto:
    """The graph of a whole model, with what is known `about` it and about each of its members."""
    saved = to_onnx(whole)
    names = {_key(numpy_helper.to_array(constant)): constant.name for constant in saved.graph.initializer}
    described = [known | {"steps": list(_described(graph, names))} for graph, known in members]
    saved.metadata_props.add(key=KEY, value=json.dumps({"format": FORMAT, **about, "members": described}))
    return saved


def _key(array: np.ndarray) -> tuple[tuple[int, ...], bytes]:
    return array.shape, array.tobytes()


def _described(graph: Graph, names: dict[tuple[tuple[int, ...], bytes], str]) -> Iterator[dict[str, Any]]:
    for step in graph.steps:
        settings = {field.name: getattr(step.operation, field.name) for field in fields(step.operation)}
        tensors = {key: names[_key(value.numpy())] for key, value in settings.items() if isinstance(value, Tensor)}
        yield {
            "operation": type(step.operation).__name__,
            "sources": step.sources,
            "tensors": tensors,
            "settings": {key: value for key, value in settings.items() if key not in tensors},
        }
