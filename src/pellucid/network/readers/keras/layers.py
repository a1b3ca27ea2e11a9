"""What each stock Keras layer does at prediction time."""

import functools
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pellucid.network.readers import layers
from pellucid.network.readers.keras.operations import ARITHMETIC, operation, relu
from pellucid.network.readers.tracing import TracedValue, Unsupported, joined

STOCK_MODULES = {"keras", "tf_keras", "tensorflow"}
AT_REST_UNCHANGED = "InputLayer Identity Dropout AlphaDropout GaussianDropout GaussianNoise ActivityRegularization"
SMALLEST_DEVIATION = 1e-7  # Keras's epsilon


@dataclass(frozen=True)
class KerasLayer:
    record: Mapping[str, Any]
    read_weights: Callable[[], list[np.ndarray]]
    version: int
    trained: bool = True

    def __call__(self, name: str, default: Any = None) -> Any:
        return plain(self.record["config"].get(name, default))

    def weights(self, *present: bool) -> list[Any]:
        """An array for each weight that is `present`, and None for the others."""
        arrays = self.read_weights()
        if len(arrays) != sum(present):
            raise Unsupported(f"it has {len(arrays)} arrays of weights where a stock one has {sum(present)}")
        remaining = iter(arrays)
        return [next(remaining) if here else None for here in present]


def is_stock(record: Mapping[str, Any]) -> bool:
    """An `.h5` file names no modules. Elsewhere None stands for the user's own script."""
    return record["class_name"] == "Functional" or is_stock_module(record.get("module", "keras"))


def is_stock_module(name: str | None) -> bool:
    return str(name).partition(".")[0] in STOCK_MODULES


def plain(value: Any) -> Any:
    """A setting without the wrappers that Keras puts around arrays, tuples and slices."""
    match value:
        case {"class_name": "__numpy__" | "__tensor__" | "__tuple__", "config": {"value": inner}}:
            return plain(inner)
        case {"class_name": "__tuple__" | "TensorShape", "items": inner} | {"class_name": "__tuple__", "config": inner}:
            return plain(inner)
        case {"class_name": "__slice__", "config": bounds} | ({"start": _, "stop": _} as bounds):
            return slice(bounds["start"], bounds["stop"], bounds["step"])
        case {"class_name": "__ellipsis__"}:
            return ...
        case list():
            return [plain(item) for item in value]
    return value


def apply(layer: KerasLayer, args: list[Any], kwargs: Mapping[str, Any]) -> TracedValue | list[TracedValue]:
    kind, config, operands = layer.record["class_name"], layer.record["config"], plain(args)
    given = {key: plain(value) for key, value in kwargs.items() if key not in ("name", "mask") and value is not None}
    if not is_stock(layer.record):
        raise Unsupported("it is custom code")
    if kind in ("TFOpLambda", "SlicingOpLambda"):
        return operation(layer("function").rpartition(".")[2], operands, given)
    if "trainable" not in config and kind != "InputLayer" and layer.version >= 3:  # from keras.ops
        return operation(kind, operands, {key: layer(key) for key in config if key not in ("name", "dtype")} | given)
    if kind not in LAYERS:
        raise Unsupported(
            "it is custom code" if kind == "Lambda" or ">" in kind else "it is no part of a dense network"
        )
    return LAYERS[kind](layer, *operands, *given.values())


def _activated(layer: KerasLayer, z: TracedValue, slopes: Any = None) -> Any:
    name = layer("activation") or "linear"
    if isinstance(name, dict) and name["class_name"] in LAYERS:  # a layer given as the activation
        return apply(KerasLayer(name, lambda: [] if slopes is None else [slopes], layer.version), [z], {})
    if isinstance(name, dict):
        stock = name["class_name"] == "function" and is_stock(name)
        if stock and name["config"] == "gelu" and ".ops" in name.get("module", "") and layer.version >= 3:
            return z.apply("gelu_tanh")  # unlike keras.activations.gelu, keras.ops.gelu approximates by default
        name = name["config"] if stock else f"custom {name['config'] if name['class_name'] == 'function' else ''}"
    if name == "leaky_relu":
        return layers.leaky_relu(z, 0.2)
    if name == "hard_sigmoid" and layer.version < 3:
        return layers.hard_sigmoid(z, slope=0.2)
    name = name.replace("hard_", "hard").replace("hardsilu", "hardswish")
    if name not in layers.ELEMENTWISE:
        raise Unsupported(f"its activation is {name!r}")
    return layers.ELEMENTWISE[name](z)


def _unchanged(layer: KerasLayer, x: TracedValue) -> TracedValue:
    return x


def _dense(layer: KerasLayer, x: TracedValue) -> TracedValue:
    sloped = isinstance(layer("activation"), dict) and layer("activation")["class_name"] == "PReLU"
    kernel, bias, slopes = layer.weights(True, bool(layer("use_bias", True)), sloped)
    return _activated(layer, x.dense(kernel.T, bias, layer.trained), slopes)


def _axes(layer: KerasLayer, x: TracedValue) -> list[int]:
    return [] if layer("axis") is None else sorted(int(axis) % x.ndim for axis in np.ravel(layer("axis")))


def _normalization(layer: KerasLayer, x: TracedValue) -> TracedValue:
    given = layer("mean") is not None
    mean, variance = (layer("mean"), layer("variance")) if given else layer.weights(True, True, True)[:2]
    shape = [size if axis in _axes(layer, x) else 1 for axis, size in enumerate(x.shape)]
    mean, variance = (np.reshape(part, shape if np.size(part) > 1 else ()) for part in (mean, variance))
    deviation = np.maximum(np.sqrt(variance), SMALLEST_DEVIATION)
    return x.scaled(0.0, deviation, mean) if layer("invert") else x.scaled(mean, 1 / deviation)


def _batch_normalization(layer: KerasLayer, x: TracedValue) -> TracedValue:
    gain, shift, mean, variance = layer.weights(bool(layer("scale", True)), bool(layer("center", True)), True, True)
    (axis,) = _axes(layer, x)
    return layers.batch_norm(x, axis, mean, variance, layer("epsilon"), gain, shift)


def _layer_normalization(layer: KerasLayer, x: TracedValue) -> TracedValue:
    if layer("rms_scaling") or _axes(layer, x) != [x.ndim - 1]:
        raise Unsupported("it does not centre its last axis")
    gain, shift = layer.weights(bool(layer("scale", True)), bool(layer("center", True)))
    return layers.layer_norm(x, [-1], layer("epsilon"), gain, shift)


def _flatten(layer: KerasLayer, x: TracedValue) -> TracedValue:
    if layer("data_format") == "channels_first" and x.ndim > 2:
        x = x.moved(lambda labels: np.moveaxis(labels, 1, -1))
    return x.reshape(x.shape[0], -1)


def _merging(combine: Callable[[Any, Any], TracedValue]) -> Callable[..., TracedValue]:
    def merge(_: KerasLayer, parts: list[TracedValue] | TracedValue) -> TracedValue:
        parts = _listed(parts)
        if len({part.ndim for part in parts}) > 1:
            raise Unsupported("its inputs differ in their number of axes")
        return functools.reduce(combine, parts)

    return merge


def _listed(parts: list[TracedValue] | TracedValue) -> list[TracedValue]:
    return parts if isinstance(parts, list) else [parts]


LAYERS: dict[str, Callable[..., TracedValue]] = {
    **dict.fromkeys(AT_REST_UNCHANGED.split(), _unchanged),
    **{name: _merging(ARITHMETIC[name.lower()]) for name in ("Add", "Subtract", "Multiply", "Maximum", "Minimum")},
    "Average": lambda layer, parts: _merging(operator.add)(layer, parts) / len(_listed(parts)),
    "Concatenate": lambda layer, parts: joined(_listed(parts), layer("axis", -1)),
    "Dense": _dense,
    "Activation": _activated,
    "ReLU": lambda layer, z: relu(z, layer("negative_slope"), layer("max_value"), layer("threshold")),
    "LeakyReLU": lambda layer, z: layers.leaky_relu(z, layer("negative_slope", layer("alpha"))),
    "PReLU": lambda layer, z: layers.leaky_relu(z, *layer.weights(True)),
    "ELU": lambda layer, z: layers.elu(z, layer("alpha", 1.0)),
    "Normalization": _normalization,
    "Rescaling": lambda layer, x: x.scaled(0.0, np.asarray(layer("scale")), np.asarray(layer("offset", 0.0))),
    "BatchNormalization": _batch_normalization,
    "LayerNormalization": _layer_normalization,
    "Flatten": _flatten,
    "Reshape": lambda layer, x: x.reshape(x.shape[0], *layer("target_shape")),
}
