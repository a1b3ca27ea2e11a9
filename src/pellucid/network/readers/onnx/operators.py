"""What each ONNX operator does to Signals, and to the constants that exporters compute shapes with."""

import functools
import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import TensorProto

from pellucid.network.readers import layers
from pellucid.network.readers.onnx.branches import where
from pellucid.network.readers.tracing import TracedValue, Tracer, Unsupported, joined
from pellucid.numerics.blocks import tensor

FLOATS = {TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16}


@dataclass(frozen=True)
class OperatorCall:
    settings: Mapping[str, Any]
    opset: int
    outputs: int
    trained: bool
    tracer: Tracer

    def __call__(self, name: str, default: Any = None) -> Any:
        return self.settings.get(name, default)

    def integers(self, name: str, given: Any = None) -> Any:
        """A list that early opsets hold as an attribute, and later ones as an input. None if there is neither."""
        values = self(name) if given is None else given
        if isinstance(values, TracedValue):
            raise Unsupported(f"its {name} depend on the input")
        self.tracer.numbers.spend(10 * np.size(values))
        return None if values is None else [int(value) for value in np.ravel(values)]


Operator = Callable[..., Any]


def _moving(move: Operator) -> Operator:
    """An operator that only rearranges its first input."""

    def apply(call: OperatorCall, x: Any, *others: Any) -> Any:
        if any(isinstance(other, TracedValue) for other in others):
            raise Unsupported("its positions depend on the input")
        call.tracer.numbers.spend(math.prod(x.shape))
        return (
            x.moved(lambda labels: move(call, labels, *others))
            if isinstance(x, TracedValue)
            else move(call, x, *others)
        )

    return apply


def _reshape(call: OperatorCall, x: np.ndarray, shape: Any = None) -> np.ndarray:
    return x.reshape([size or x.shape[axis] for axis, size in enumerate(call.integers("shape", shape))])


def _squeeze(call: OperatorCall, x: np.ndarray, axes: Any = None) -> np.ndarray:
    axes = call.integers("axes", axes)
    return x.squeeze(tuple(axes) if axes else None)


def _slice(
    call: OperatorCall, x: np.ndarray, starts: Any = None, ends: Any = None, axes: Any = None, steps: Any = None
) -> Any:
    starts, ends, index = call.integers("starts", starts), call.integers("ends", ends), [slice(None)] * x.ndim
    axes, steps = call.integers("axes", axes) or range(len(starts)), call.integers("steps", steps) or [1] * len(starts)
    for axis, *bounds in zip(axes, starts, ends, steps, strict=True):
        index[axis] = slice(*bounds)
    return x[tuple(index)]


def _gather(call: OperatorCall, x: np.ndarray, positions: np.ndarray, axis: int) -> np.ndarray:
    call.tracer.numbers.spend(x.size // max(x.shape[axis], 1) * positions.size)
    return np.take(x, positions, axis)


def _expand(call: OperatorCall, x: np.ndarray, shape: Any) -> np.ndarray:
    return call.tracer.broadcast(x, np.broadcast_to(0, call.integers("shape", shape)))[0]


def _tile(call: OperatorCall, x: np.ndarray, repeats: Any) -> np.ndarray:
    call.tracer.numbers.spend(x.size * math.prod(call.integers("repeats", repeats)))
    return np.tile(x, repeats)


def _split(call: OperatorCall, x: Any, sizes: Any = None) -> list[Any]:
    axis = call("axis", 0) % x.ndim
    sizes = call.integers("split", sizes) or [-(-x.shape[axis] // call.outputs)] * call.outputs
    ends = np.cumsum(sizes[: call.outputs])
    return [x[(slice(None),) * axis + (slice(end - size, end),)] for size, end in zip(sizes, ends, strict=True)]


def _concat(call: OperatorCall, *parts: Any) -> Any:
    if any(isinstance(part, TracedValue) for part in parts):
        return joined(parts, call("axis", 1))
    call.tracer.numbers.spend(sum(part.size for part in parts))
    return np.concatenate(parts, call("axis", 1))


def _cast(call: OperatorCall, x: Any, like: Any = None) -> Any:
    if like is None:
        kind = "f" if call("to") in FLOATS else "b" if call("to") == TensorProto.BOOL else "i"
    else:
        kind = "f" if isinstance(like, TracedValue) else like.dtype.kind
    if not isinstance(x, TracedValue):
        call.tracer.numbers.spend(x.size)
        return x.astype({"f": np.float64, "b": bool}.get(kind, np.int64))
    if kind != "f":
        raise Unsupported("it rounds to whole numbers")
    return x


def _binary(of_signals: Operator, of_constants: Operator | None = None) -> Operator:
    def apply(call: OperatorCall, left: Any, right: Any) -> Any:
        if call("broadcast") and call("axis") is not None:  # before opset 7, shapes were aligned by an attribute
            right = right.reshape(*right.shape, *[1] * (left.ndim - call("axis") - right.ndim))
        if isinstance(left, TracedValue) or isinstance(right, TracedValue):
            return of_signals(left, right)
        return (of_constants or of_signals)(*call.tracer.broadcast(left, right))

    return lambda call, *terms: functools.reduce(functools.partial(apply, call), terms)


def _quotient(left: Any, right: Any) -> TracedValue:
    if any(
        not isinstance(part, TracedValue) and part.dtype.kind in "iu" for part in (left, right)
    ):  # both have one type
        raise Unsupported("it rounds to whole numbers")
    return left / right


def _divide(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.trunc(left / right).astype(np.int64) if left.dtype.kind in "iu" else left / right


def _no_signals(*_: Any) -> TracedValue:
    raise Unsupported("it works on values that depend on the input")


def _where(call: OperatorCall, condition: Any, chosen: Any, otherwise: Any) -> Any:
    if any(isinstance(part, TracedValue) for part in (condition, chosen, otherwise)):
        return where(call.tracer, condition, chosen, otherwise)
    return np.where(*call.tracer.broadcast(condition, chosen, otherwise))


def _unary(function: Operator) -> Operator:
    """An operator on one array, with constants as settings. A constant array is computed by a graph of its own."""

    def apply(call: OperatorCall, x: Any, *settings: Any) -> Any:
        if isinstance(x, TracedValue):
            return function(call, x, *settings)
        call.tracer.numbers.spend(20 * x.size)
        tracer = Tracer(x.size, 1)
        result = function(call, tracer.input.reshape(x.shape), *settings)
        return tracer.finish(result)(tensor(x).reshape(1, -1)).numpy().reshape(result.shape).astype(x.dtype)

    return apply


def _plain(name: str) -> Operator:
    return _unary(lambda _, z: layers.ELEMENTWISE[name](z))


def _reduce(total: Callable[[TracedValue, list[int]], TracedValue]) -> Operator:
    """`total` keeps the axes that it reduces."""

    def apply(call: OperatorCall, x: TracedValue, axes: Any = None) -> TracedValue:
        axes = call.integers("axes", axes) or ([] if call("noop_with_empty_axes") else list(range(x.ndim)))
        reduced = total(x, axes)
        return reduced if call("keepdims", 1) else reduced.moved(lambda labels: labels.squeeze(tuple(axes)))

    return _unary(apply)


def _folded(combine: Operator) -> Operator:
    def along(x: TracedValue, axis: int) -> TracedValue:
        parts = np.split(x.labels, x.shape[axis], axis)
        return functools.reduce(combine, (TracedValue(x.tracer, labels) for labels in parts))

    return _reduce(lambda x, axes: functools.reduce(along, axes, x))


def _gemm(call: OperatorCall, left: Any, right: Any, bias: Any = None) -> TracedValue:
    transpose = _moving(lambda _, x: np.matrix_transpose(x) if x.ndim > 1 else x)
    left, right = (transpose(call, x) if call(flag) else x for x, flag in ((left, "transA"), (right, "transB")))
    if call("alpha", 1) != 1:
        left, right = (left, right * call("alpha")) if isinstance(left, TracedValue) else (left * call("alpha"), right)
    product = _matmul(call, left, right)
    if bias is None or call("beta") == 0:
        return product
    return OPERATORS["Add"](call, product, bias if call("beta", 1) == 1 else bias * call("beta"))


def _matmul(call: OperatorCall, left: Any, right: Any) -> Any:
    if isinstance(left, TracedValue) or isinstance(right, TracedValue):
        return layers.product(left, right, call.trained)
    if max(left.ndim, right.ndim) > 2:
        raise Unsupported("it multiplies stacks of fixed matrices")
    call.tracer.numbers.spend(left.size * right.size // max(len(right), 1) ** 2 * (1 + len(right) // 100))
    return left @ right


def _conv(call: OperatorCall, x: TracedValue, weight: np.ndarray, bias: Any = None) -> TracedValue:
    """MATLAB writes a dense layer as a convolution whose kernel covers the whole input."""
    window = math.prod(weight.shape[2:])
    padded = any(call("pads", ())) or (call("auto_pad", b"").startswith(b"SAME") and window > 1)
    if x.shape[1:] != weight.shape[1:] or padded or max(call("dilations", [1])) > 1:
        raise Unsupported("it is a true convolution")
    units = x.reshape(x.shape[0], -1).dense(weight.reshape(len(weight), -1), bias)
    return units.reshape(*units.shape, *[1] * (x.ndim - 2))


def _dropout(call: OperatorCall, x: Any, ratio: Any = None, training: Any = None) -> Any:
    if training is not None and training.item():
        raise Unsupported("it stays random, since the model was exported in training mode")
    return x


def _batch_norm(call: OperatorCall, x: TracedValue, gain: Any, shift: Any, mean: Any, variance: Any) -> TracedValue:
    training = call("training_mode") or call.outputs > 1
    if mean.ndim > 1:
        raise Unsupported("it has statistics for each position")
    if isinstance(mean, TracedValue) and not training:  # tf2onnx's layer normalisation, with a channel for each row
        gain, shift, mean, variance = (part.reshape(-1, *[1] * (x.ndim - 2)) for part in (gain, shift, mean, variance))
        return ((x - mean) * (variance + call("epsilon", 1e-5)) ** -0.5).scaled(0.0, gain, shift)
    return layers.batch_norm(x, 1, None if training else mean, variance, call("epsilon", 1e-5), gain, shift)


def _layer_norm(call: OperatorCall, x: TracedValue, gain: Any, shift: Any = None) -> TracedValue:
    return layers.layer_norm(x, list(range(call("axis", -1) % x.ndim, x.ndim)), call("epsilon", 1e-5), gain, shift)


def _rms_norm(call: OperatorCall, x: TracedValue, gain: Any) -> TracedValue:
    return layers.rms_norm(x, list(range(call("axis", -1) % x.ndim, x.ndim)), call("epsilon", 1e-5), gain)


def _prelu(call: OperatorCall, z: TracedValue, slope: Any) -> TracedValue:
    if call.opset < 7 and slope.ndim == 1:  # one slope for each channel; later opsets broadcast as NumPy does
        slope = slope.reshape(-1, *[1] * (z.ndim - 2))
    return layers.leaky_relu(z, slope)


def _vectorized(call: OperatorCall, *parts: TracedValue) -> TracedValue:
    rows = [part.reshape(part.shape[0], -1) for part in parts]
    if call("inputdimensions") not in (None, [row.shape[1] for row in rows]):
        raise Unsupported("it pads or cuts its inputs")
    return joined(rows)


def _linear_regressor(call: OperatorCall, x: TracedValue) -> TracedValue:
    if call("post_transform", b"NONE") != b"NONE":
        raise Unsupported("it transforms its result")
    return x.dense(np.reshape(call("coefficients"), (call("targets", 1), -1)), call("intercepts"))


def _imputer(call: OperatorCall, x: TracedValue) -> TracedValue:
    """Rows with missing values are left out, so on the others there is nothing to fill."""
    if not math.isnan(call("replaced_value_float", 0.0)) or call.tracer.may_be_undefined:
        raise Unsupported("it replaces more than the table's missing values")
    return x


def _filled(call: OperatorCall, shape: Any) -> np.ndarray:
    return _expand(call, call("value", np.zeros(1)).reshape(()), shape)


_IN_LAYERS = (
    "Relu Tanh Sigmoid Softplus Softsign Mish HardSwish Erf Exp Expm1 Log Log1p Sqrt Reciprocal Neg Abs Sign "
    "Sin Cos Tan Atan Sinh Cosh Asinh"
)

OPERATORS: dict[str, Operator] = {name: _plain(name.lower()) for name in _IN_LAYERS.split()} | {
    "Constant": lambda call: np.asarray(next(iter(call.settings.values()))),
    "ConstantOfShape": _filled,
    "Shape": lambda call, x: np.array(x.shape[call("start") : call("end")], dtype=np.int64),
    "Size": lambda _, x: np.array(math.prod(x.shape)),
    "Identity": lambda _, x: x,
    "Dropout": _dropout,
    "Imputer": _imputer,
    "Cast": _cast,
    "CastLike": _cast,
    "Reshape": _moving(_reshape),
    "Flatten": _moving(lambda call, x: x.reshape(math.prod(x.shape[: call("axis", 1)]), -1)),
    "Squeeze": _moving(_squeeze),
    "Unsqueeze": _moving(lambda call, x, axes=None: np.expand_dims(x, call.integers("axes", axes))),
    "Transpose": _moving(lambda call, x: x.transpose(call("perm"))),
    "Slice": _moving(_slice),
    "Gather": _moving(lambda call, x, positions: _gather(call, x, positions, call("axis", 0))),
    "ArrayFeatureExtractor": _moving(lambda call, x, positions: _gather(call, x, positions.ravel(), -1)),
    "Expand": _moving(_expand),
    "Tile": _moving(_tile),
    "Split": _split,
    "Concat": _concat,
    "FeatureVectorizer": _vectorized,
    "Add": _binary(layers.plus, operator.add),
    "Sum": _binary(layers.plus, operator.add),
    "Mean": lambda call, *terms: _binary(operator.add)(call, *terms) / len(terms),
    "Sub": _binary(operator.sub),
    "Mul": _binary(operator.mul),
    "Div": _binary(_quotient, _divide),
    "Pow": _binary(operator.pow),
    "Max": _binary(layers.maximum, np.maximum),
    "Min": _binary(layers.minimum, np.minimum),
    "Greater": _binary(lambda left, right: layers.positive(left - right), operator.gt),
    "Less": _binary(lambda left, right: layers.positive(right - left), operator.lt),
    "GreaterOrEqual": _binary(lambda left, right: 1 - layers.positive(right - left), operator.ge),
    "LessOrEqual": _binary(lambda left, right: 1 - layers.positive(left - right), operator.le),
    "Equal": _binary(_no_signals, operator.eq),
    "Not": lambda _, x: 1 - x if isinstance(x, TracedValue) else np.logical_not(x),
    "And": _binary(operator.mul, np.logical_and),
    "Or": _binary(lambda left, right: left + right - left * right, np.logical_or),
    "Where": _where,
    "Gemm": _gemm,
    "MatMul": _matmul,
    "Conv": _conv,
    "LinearRegressor": _linear_regressor,
    "Scaler": lambda call, x: x.scaled(np.array(call("offset", 0.0)), np.array(call("scale", 1.0))),
    "BatchNormalization": _batch_norm,
    "LayerNormalization": _layer_norm,
    "RMSNormalization": _rms_norm,
    "ReduceSum": _reduce(lambda x, axes: x.summed(axes, keep=True)),
    "ReduceMean": _reduce(lambda x, axes: x.summed(axes, keep=True, mean=True)),
    "ReduceSumSquare": _reduce(lambda x, axes: (x**2).summed(axes, keep=True)),
    "ReduceL2": _reduce(lambda x, axes: (x**2).summed(axes, keep=True) ** 0.5),
    "ReduceProd": _folded(operator.mul),
    "ReduceMax": _folded(layers.maximum),
    "ReduceMin": _folded(layers.minimum),
    "Swish": _unary(lambda call, z: z * (z * call("alpha", 1.0)).apply("sigmoid")),
    "Gelu": _unary(lambda call, z: z.apply("gelu_tanh" if call("approximate") == b"tanh" else "gelu")),
    "LeakyRelu": _unary(lambda call, z: layers.leaky_relu(z, call("alpha", 0.01))),
    "PRelu": _unary(_prelu),
    "Elu": _unary(lambda call, z: layers.elu(z, call("alpha", 1.0))),
    "Celu": _unary(lambda call, z: z.apply("celu", call("alpha", 1.0))),
    "Selu": _unary(lambda call, z: layers.elu(z, call("alpha", layers.SELU_ALPHA)) * call("gamma", layers.SELU_FACTOR)),
    "HardSigmoid": _unary(lambda call, z: layers.hard_sigmoid(z, call("alpha", 0.2), call("beta", 0.5))),
    "Clip": _unary(lambda call, z, low=None, high=None: layers.clipped(z, call("min", low), call("max", high))),
}
