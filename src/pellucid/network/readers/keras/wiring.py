"""Follows a Keras configuration from its inputs to its outputs, through nested and shared layers."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

import numpy as np

from pellucid.errors import PellucidError
from pellucid.network.model import Model
from pellucid.network.readers import limits
from pellucid.network.readers.keras.layers import KerasLayer, apply, is_stock, plain
from pellucid.network.readers.ports import feed, with_port_names
from pellucid.network.readers.tracing import TracedValue, Unsupported

MODELS = {"Sequential", "Functional", "Model"}
ENDS = "input_layers", "output_layers"


class Position(NamedTuple):
    """A layer within its model."""

    name: str
    kind: str
    rank: int  # among the layers of its kind, without those that a model met earlier holds too
    peers: Mapping[str, int]  # how many of those there are, by kind


Place = tuple[Position, ...]  # from the outermost model inwards
Weights = Callable[[Place], list[np.ndarray]]


@dataclass(frozen=True)
class Port:
    """One output of one call of a layer."""

    layer: str
    call: int
    output: int


def read_config(model: Mapping[str, Any], weights: Weights, version: int, stored_once: bool = False) -> Model:
    """`stored_once` says that a layer which several nested models hold has its weights only in the first."""
    try:
        if model["class_name"] not in MODELS or not is_stock(model):
            raise Unsupported(f"it is a subclass, {model['class_name']!r}, whose code is not in its configuration")
        layers, config, wiring = _layers(model), model["config"], _Wiring(model, weights, version, stored_once)
        if model["class_name"] == "Sequential":
            inputs, outputs, shapes = [], [], [layers and (_shape(layers[0]["config"]) or _built_shape(model))]
            if shapes[0] and shapes[0][1:] == [None]:  # as Keras 2 leaves it when the first layer was adapted
                shapes = [[None, wiring.first_width(layers)]]
        else:
            by_name = {layer["name"]: layer["config"] for layer in layers}
            inputs, outputs = ([port.layer for port in _ports(_linked(config[key]))] for key in ENDS)
            shapes = [_shape(by_name[name]) for name in inputs]
            outputs = sorted(config[ENDS[1]]) if isinstance(config[ENDS[1]], dict) else outputs
        if not all(shape and None not in shape[1:] for shape in shapes):
            raise Unsupported("it has no fixed number of inputs, or was never built")
        tracer, signals = feed((2, [shape[1:] for shape in shapes], [0] * len(shapes)))
        graph = tracer.finish(*wiring.model(model, signals))
    except Unsupported as refusal:
        raise refused(str(refusal)) from refusal
    return with_port_names(graph, inputs, outputs)


def refused(cause: str) -> PellucidError:
    return PellucidError(
        f"This Keras model cannot be opened: {cause}. pellucid opens regression networks of stock dense layers. "
        "Export the model to ONNX and open that, or leave out the model so that one is fitted."
    )


class _Wiring:
    def __init__(self, model: Mapping[str, Any], weights: Weights, version: int, stored_once: bool) -> None:
        self.weights, self.version, self.operations = weights, version, limits.ReadingBudget(limits.OPERATIONS)
        placed = _placed(model, (), {} if stored_once else None)
        self.places = {id(layer): place for layer, place in placed}
        # A model that was frozen whole for inference was trained all the same.
        self.all_frozen = not any(_trainable(layer) for layer, _ in placed if layer["class_name"] == "Dense")

    def first_width(self, layers: list[Any]) -> int | None:
        sized = (layer for layer in layers if layer["class_name"] in ("Normalization", "BatchNormalization", "Dense"))
        return next((len(part) for layer in sized for part in self.weights(self.places[id(layer)]) if part.ndim), None)

    def model(self, model: Mapping[str, Any], inputs: list[TracedValue]) -> list[TracedValue]:
        layers = _layers(model)
        self.operations.spend(len(layers))
        if model["class_name"] == "Sequential":
            for layer in layers:
                inputs = self.layer(layer, inputs, {})
            return inputs

        starts, ends = (list(_ports(_linked(model["config"][key]))) for key in ENDS)
        calls = {layer["name"]: [_arguments(node) for node in layer["inbound_nodes"]] for layer in layers}
        self.operations.spend(sum(max(len(made) - 1, 0) for made in calls.values()))
        # Versions number the calls of a nested model from 0 or from 1, so go by the order of the numbers in use.
        used = defaultdict(set)
        for port in [*ends, *_ports(list(calls.values()))]:
            used[port.layer].add(port.call)
        nodes = {
            (layer["name"], number): (layer, arguments)
            for layer in layers
            if calls[layer["name"]]
            for number, arguments in zip(sorted(used[layer["name"]]), calls[layer["name"]], strict=True)
        }
        values = {(port.layer, port.call): [signal] for port, signal in zip(starts, inputs, strict=True)}
        needs = {key: [(port.layer, port.call) for port in _ports(node[1])] for key, node in nodes.items()}
        for key in TopologicalSorter(needs).static_order():
            if key not in values:
                layer, arguments = nodes[key]
                values[key] = self.layer(layer, *_filled(arguments, values))
        return [values[port.layer, port.call][port.output] for port in ends]

    def layer(self, layer: Mapping[str, Any], args: list[Any], kwargs: dict[str, Any]) -> list[TracedValue]:
        place = self.places[id(layer)]
        name = f"the layer {place[-1].name!r} ({layer.get('registered_name') or layer['class_name']})"
        if kwargs.pop("training", None) is True and layer["class_name"] != "Dense":
            raise Unsupported(f"{name} is called with training=True, which makes predictions random")
        if layer["class_name"] in MODELS and is_stock(layer):
            return self.model(layer, [leaf for leaf in leaves([args, kwargs]) if isinstance(leaf, TracedValue)])
        trained = self.all_frozen or _trainable(layer)
        try:
            results = apply(KerasLayer(layer, lambda: self.weights(place), self.version, trained), args, kwargs)
        except Unsupported as refusal:
            raise Unsupported(f"{name} is not supported, since {refusal}") from refusal
        return results if isinstance(results, list) else [results]


def _trainable(layer: Mapping[str, Any]) -> bool:
    return bool(layer["config"].get("trainable", True))


def _layers(model: Mapping[str, Any]) -> list[Any]:
    layers = model["config"] if isinstance(model["config"], list) else model["config"]["layers"]
    limits.OPERATIONS.check(len(layers))
    return layers


def _placed(model: Mapping[str, Any], place: Place, met: dict[Any, Place] | None) -> list[tuple[Any, Place]]:
    """Each layer, and where its weights lie. If `met` is given, that is where the layer was first met."""
    limits.NESTING.check(len(place))
    found, counts = [], Counter[str]()
    for layer in _layers(model):
        kind, name = layer["class_name"], layer["config"].get("name") or layer["name"]
        here = (*place, Position(name, kind, counts[kind], counts))
        first = here if met is None else met.setdefault((kind, name), here)
        if first is not here and "shared_object_id" in layer:  # Keras may leave the mark off the first
            here = first
        else:
            counts[kind] += 1
        found.append((layer, here))
        if kind in MODELS and is_stock(layer):
            found += _placed(layer, here, met)
    return found


def _shape(config: Mapping[str, Any]) -> Any:
    return plain(config.get("batch_shape") or config.get("batch_input_shape"))


def _built_shape(model: Mapping[str, Any]) -> Any:
    return plain(model["config"].get("build_input_shape") or model.get("build_config", {}).get("input_shape"))


def _arguments(node: Any) -> list[Any]:
    """The positional and keyword arguments of one call, as Keras 3 or Keras 2 records them."""
    if isinstance(node, dict):
        return [_linked(node["args"]), _linked(node["kwargs"])]
    entries = [node] if isinstance(node, list) and isinstance(node[0], str) else node
    first = next(iter(entries.values() if isinstance(entries, dict) else entries))
    operands = _linked(entries)
    return [[operands[0] if isinstance(operands, list) and len(operands) == 1 else operands], _linked(dict(*first[3:]))]


def _linked(value: Any) -> Any:
    """The same structure, with a Port for each reference to a layer's output."""
    match value:
        case {"class_name": "__keras_tensor__", "config": {"keras_history": history}}:
            return Port(*history)
        case ["_CONSTANT_VALUE", -1, constant, *_]:
            return constant
        case [str(name), int(call), int(output), *_]:
            return Port(name, call, output)
        case {"class_name": "__tuple__"}:
            return _linked(plain(value))
        case dict():
            return {key: _linked(item) for key, item in value.items()}
        case list():
            return [_linked(item) for item in value]
    return value


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for item in [value[key] for key in sorted(value)] if isinstance(value, dict) else value:  # Keras sorts too
            yield from leaves(item)
    else:
        yield value


def _ports(value: Any) -> Iterator[Port]:
    return (leaf for leaf in leaves(value) if isinstance(leaf, Port))


def _filled(value: Any, values: Mapping[tuple[str, int], list[TracedValue]]) -> Any:
    if isinstance(value, dict):
        return {key: _filled(item, values) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, values) for item in value]
    return values[value.layer, value.call][value.output] if isinstance(value, Port) else value
