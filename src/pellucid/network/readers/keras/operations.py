"""Functions that were called directly on tensors: `keras.ops` in Keras 3, and TensorFlow's in Keras 2."""

import inspect
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pellucid.network.readers import layers
from pellucid.network.readers.tracing import TracedValue, Unsupported, joined

# Where the two versions, or two functions, have different names for one setting.
SETTINGS = {
    "negative_slope": "alpha",
    "num_or_size_splits": "parts",
    "indices_or_sections": "parts",
    "clip_value_min": "x_min",
    "clip_value_max": "x_max",
    "slice_spec": "key",
}


def operation(name: str, operands: list[Any], settings: Mapping[str, Any]) -> TracedValue | list[TracedValue]:
    if (function := OPERATIONS.get(name.lower().replace("_", ""))) is None:
        raise Unsupported(f"it is the operation {name!r}")
    settings = {SETTINGS.get(key, key): value for key, value in settings.items() if value is not None}
    try:
        inspect.signature(function).bind(*operands, **settings)
    except TypeError as error:
        raise Unsupported(f"it is the operation {name!r} with settings that are not known") from error
    return function(*operands, **settings)


def relu(
    z: TracedValue, alpha: float | None = None, max_value: float | None = None, threshold: float = 0.0
) -> TracedValue:
    if threshold:
        raise Unsupported("it has a threshold")
    return layers.clipped(layers.leaky_relu(z, alpha) if alpha else z.apply("relu"), None, max_value)


def _operand(value: Any) -> Any:
    return value if isinstance(value, TracedValue) else np.asarray(value, dtype=np.float64)


def _binary(combine: Callable[[Any, Any], TracedValue]) -> Callable[..., TracedValue]:
    return lambda x, y: combine(_operand(x), _operand(y))


def _total(mean: bool) -> Callable[..., TracedValue]:
    def apply(x: TracedValue, axis: Any = None, keepdims: bool = False) -> TracedValue:
        return x.summed(range(x.ndim) if axis is None else np.ravel(axis).tolist(), keepdims, mean)

    return apply


def _moving(move: Callable[[np.ndarray, Any], np.ndarray]) -> Callable[..., TracedValue]:
    return lambda x, axis=None: x.moved(lambda labels: move(labels, tuple(axis) if isinstance(axis, list) else axis))


def _split(x: TracedValue, parts: Any, axis: int = 0, num: Any = None) -> list[TracedValue]:
    if not isinstance(parts, int):  # a list holds sizes in Keras 2, and positions in Keras 3
        raise Unsupported("it splits into unequal parts")
    return [TracedValue(x.tracer, labels) for labels in np.split(x.labels, parts, axis)]


ARITHMETIC: dict[str, Callable[[Any, Any], TracedValue]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "maximum": layers.maximum,
    "minimum": layers.minimum,
    **dict.fromkeys(["divide", "truedivide", "truediv"], operator.truediv),
    **dict.fromkeys(["power", "pow"], operator.pow),
}

OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name.replace("_", ""): function for name, function in layers.ELEMENTWISE.items()},
    **{name: _binary(combine) for name, combine in ARITHMETIC.items()},
    "negative": layers.ELEMENTWISE["neg"],
    "absolute": layers.ELEMENTWISE["abs"],
    "relu": relu,
    "leakyrelu": lambda z, alpha=0.2: layers.leaky_relu(z, alpha),
    "celu": lambda z, alpha=1.0: z.apply("celu", alpha),
    "gelu": lambda z, approximate=False: z.apply("gelu_tanh" if approximate else "gelu"),
    **dict.fromkeys(["clip", "clipbyvalue"], lambda z, x_min=None, x_max=None: layers.clipped(z, x_min, x_max)),
    **dict.fromkeys(["sum", "reducesum"], _total(mean=False)),
    **dict.fromkeys(["mean", "reducemean"], _total(mean=True)),
    **dict.fromkeys(["concat", "concatenate"], lambda parts, axis: joined([*map(_operand, parts)], axis)),
    "stack": lambda parts, axis=0: joined([_moving(np.expand_dims)(part, axis) for part in parts], axis),
    "split": _split,
    "squeeze": _moving(np.squeeze),
    "expanddims": _moving(np.expand_dims),
    "getitem": lambda x, key: x[tuple(key) if isinstance(key, list) else key],
}
