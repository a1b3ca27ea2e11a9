"""An ONNX model run by the evaluator that comes with the onnx package."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from pellucid.data.columns import Array
from pellucid.network.graph import Graph
from pellucid.network.readers.comparison import ROWS, predictor, probes, require_agreement
from pellucid.network.readers.ports import Layout, split_among_ports
from pellucid.network.readers.tracing import TracedValue

HALF = TensorProto.FLOAT16, TensorProto.BFLOAT16


class BatchNormalization(OpRun):
    """In place of the evaluator's own, which before opset 14 mixes in the statistics of the rows that it is given."""

    def _run(self, x: Any, *parts: Any, epsilon: float = 1e-5, **_: Any) -> tuple[Any]:
        gain, shift, mean, variance = (part.reshape(-1, *[1] * (x.ndim - 2)) for part in parts)
        return ((gain * (x - mean) / np.sqrt(variance + epsilon) + shift).astype(x.dtype),)


def compare(
    saved: onnx.ModelProto,
    ports: Sequence[onnx.ValueInfoProto],
    layout: Layout,
    outputs: Sequence[TracedValue],
    graph: Graph,
) -> None:
    """The graph must predict as the evaluator does. That gets as many rows at once as the limits were checked for."""
    kinds = [port.type.tensor_type.elem_type for port in ports]
    old = any(entry.domain in ("", "ai.onnx") and entry.version < 7 for entry in saved.opset_import)
    if old or any(kind in HALF for kind in (*kinds, *(constant.data_type for constant in saved.graph.initializer))):
        return  # the evaluator ignores the old rules of broadcasting, and rounding to 16 bits passes for a difference
    evaluator = cache(lambda: ReferenceEvaluator(saved, new_ops=[BatchNormalization]))
    rows, positions = layout[0], [output.by_row() for output in outputs]

    def run(x: Array) -> Array:
        parts = zip(ports, kinds, split_among_ports(x, layout), strict=True)
        feeds = {port.name: part.astype(helper.tensor_dtype_to_np_dtype(kind)) for port, kind, part in parts}
        results: Any = evaluator().run(None, feeds)
        return np.hstack([result.ravel()[places] for result, places in zip(results, positions, strict=True)])

    samples = probes(graph, -(-ROWS // rows) * rows)
    if not set(kinds) <= {TensorProto.FLOAT, TensorProto.DOUBLE}:
        samples = [np.abs(sample).round() for sample in samples]
    require_agreement(predictor(graph), lambda x: np.vstack([*map(run, np.split(x, len(x) // rows))]), samples)
