"""The Model that `Model.save` wrote, rebuilt from the record in its file."""

import json
import math
from typing import Any, get_args

import numpy as np
import onnx
from onnx import numpy_helper

from pellucid.checks import checks_from_json
from pellucid.data.categories import restored
from pellucid.errors import PellucidError
from pellucid.network.graph import GraphBuilder
from pellucid.network.links import LINKS
from pellucid.network.model import Holdout, Member, Model
from pellucid.network.onnx_graph import to_onnx
from pellucid.network.operations import Operation
from pellucid.network.saving import FORMAT, KEY
from pellucid.numerics.blocks import tensor

OPERATIONS = {kind.__name__: kind for kind in get_args(Operation)}


def restore(saved: onnx.ModelProto) -> Model | None:
    """None if the file is another's or its graph has been edited since."""
    text = next((entry.value for entry in saved.metadata_props if entry.key == KEY), None)
    if text is None:
        return None
    try:
        record = json.loads(text)
        if record["format"] <= FORMAT:
            _require_within(record, saved.graph)
            model = _rebuilt(record, {constant.name: constant for constant in saved.graph.initializer})
            return model if _same(to_onnx(model.graph()).graph, saved.graph) else None
    except (AttributeError, LookupError, TypeError, ValueError, RuntimeError):
        return None
    raise PellucidError(f"This file has format {record['format']}, from a later pellucid. Upgrade pellucid to open it.")


def _same(ours: onnx.GraphProto, theirs: onnx.GraphProto) -> bool:
    """But for rounding: the constants that spell out an activation differ in their last digits between machines."""
    return ours.node == theirs.node and all(
        own == other
        or (
            (own.name, own.dims, own.data_type) == (other.name, other.dims, other.data_type)
            and np.allclose(numpy_helper.to_array(own), numpy_helper.to_array(other), rtol=1e-11, atol=0)
        )
        for own, other in zip(ours.initializer, theirs.initializer, strict=True)
    )


def _require_within(record: dict[str, Any], graph: onnx.GraphProto) -> None:
    """A true record describes no more than its graph holds, so a false one cannot ask for more time or memory."""
    sizes = {constant.name: math.prod(constant.dims) for constant in graph.initializer}
    steps = [step for member in record["members"] for step in member["steps"]]
    outputs, columns = len(record["outputs"]), sum(len(member["outputs"]) for member in record["members"])
    numbers = sum(sizes[name] for step in steps for name in step["tensors"].values())
    if (
        len(steps) > len(graph.node)
        or numbers > sum(sizes.values())
        or outputs * columns > max(sum(sizes.values()), 2**24)
        or any(constant.data_location == onnx.TensorProto.EXTERNAL for constant in graph.initializer)
    ):
        raise ValueError("the record does not describe this graph")


def _rebuilt(record: dict[str, Any], constants: dict[str, onnx.TensorProto]) -> Model:
    members = []
    for member in record["members"]:
        builder, end = GraphBuilder(len(record["inputs"])), 0
        for step in member["steps"]:
            tensors = {key: tensor(numpy_helper.to_array(constants[name])) for key, name in step["tensors"].items()}
            settings = {key: tuple(v) if isinstance(v, list) else v for key, v in step["settings"].items()}
            end = builder.add(OPERATIONS[step["operation"]](**tensors, **settings), *step["sources"])
        decay = None if member["decay"] is None else tensor(member["decay"])
        network = builder.finish(end)
        if len(member["outputs"]) != builder.widths[end] or (
            decay is not None and decay.shape != network.weights.shape
        ):
            raise ValueError("the record contradicts itself")
        tried = member["holdout"]
        holdout = tried and Holdout(tuple(map(float, tried["quantiles"])), bool(tried["grouped"]))
        members.append(
            Member(network, tuple(member["outputs"]), decay, holdout or None, tuple(map(int, member.get("slips", ()))))
        )
    return Model(
        tuple(members),
        restored([str(name) for name in record["inputs"]], record.get("indicators", {})),
        tuple(map(str, record["outputs"])),
        tuple(LINKS[name] for name, _ in zip(record["links"], record["outputs"], strict=True)),
        record["inputs_named"],
        record["outputs_named"],
        {name: (float(low), float(high)) for name, (low, high) in record["ranges"].items()},
        record["fingerprint"] and np.frombuffer(bytes.fromhex(record["fingerprint"]), ">u4").tobytes().hex(),
        checks_from_json(record["checks"]),
        tuple(flag == "1" for flag in record.get("training_mask") or ()) or None,
    )
