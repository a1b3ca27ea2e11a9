"""A `network` object, as fitnet, feedforwardnet, cascadeforwardnet and newff make it."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from pellucid.network.graph import Graph
from pellucid.network.readers import activations, limits
from pellucid.network.readers.matlab import processing
from pellucid.network.readers.ports import feed
from pellucid.network.readers.tracing import TracedValue, Unsupported, joined

Fields = Mapping[str, Any]


def is_net(value: Any) -> bool:
    return isinstance(value, Mapping) and {"IW", "LW", "b", "layers", "inputs", "outputs"} <= value.keys()


def read_net(net: Fields) -> Graph:
    ports, layers = net["inputs"].ravel(), net["layers"].ravel()
    limits.OPERATIONS.check(len(layers) * (len(layers) + len(ports)))
    sizes = [len(port["range"]) for port in ports]
    if not all(sizes):
        raise Unsupported("it has not been trained")
    tracer, inputs = feed((2, [(size,) for size in sizes], [0] * len(sizes)))
    for index, port in enumerate(ports):
        for name, settings in _steps(port):
            inputs[index] = processing.applied(name, settings, inputs[index])
    values: dict[int, TracedValue] = {}
    for layer in _order(net):
        links = [(inputs[at], "IW", "inputWeights", at) for at in np.flatnonzero(net["inputConnect"][layer]).tolist()]
        links += [(values[at], "LW", "layerWeights", at) for at in np.flatnonzero(net["layerConnect"][layer]).tolist()]
        for _, _, kind, at in links:
            _require_dense(layers[layer], net[kind][layer, at])
        weight = np.hstack([net[matrices][layer, at] for _, matrices, _, at in links])
        bias = net["b"].ravel()[layer].ravel() if net["biasConnect"].ravel()[layer] else None
        values[layer] = transferred(layers[layer]["transferFcn"], joined([x for x, *_ in links]).dense(weight, bias))
    outputs = []
    for layer in np.flatnonzero(net["outputConnect"]).tolist():
        outputs.append(values[layer])
        for name, settings in reversed(_steps(net["outputs"].ravel()[layer])):
            outputs[-1] = processing.undone(name, settings, outputs[-1])
    return tracer.finish(*outputs)


def input_ranges(net: Fields) -> np.ndarray:
    """Of the rows that configured it, shape (inputs, 2)."""
    return np.vstack([port["range"] for port in net["inputs"].flat])


def transferred(name: str, z: TracedValue) -> TracedValue:
    if name not in activations.MATLAB:
        raise Unsupported(f"it uses the transfer function {name!r}")
    return activations.MATLAB[name](z)


def _steps(port: Fields) -> list[tuple[str, Any]]:
    return list(zip(np.ravel(port.get("processFcns", ())), np.ravel(port.get("processSettings", ())), strict=True))


def _order(net: Fields) -> list[int]:
    feeding = {layer: np.flatnonzero(row).tolist() for layer, row in enumerate(net["layerConnect"])}
    try:
        return list(TopologicalSorter(feeding).static_order())
    except CycleError as error:
        raise Unsupported("it feeds its layers back, as a network for time series does") from error


def _require_dense(layer: Fields, link: Fields) -> None:
    if np.any(link["delays"]):
        raise Unsupported("it has time delays")
    for name in {link["weightFcn"], layer["netInputFcn"]} - {"dotprod", "netsum"}:
        raise Unsupported(f"it combines its values with {name!r}, as a radial basis network does")
