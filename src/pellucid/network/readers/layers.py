"""Functions that several frameworks have, written once in terms of Signals."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pellucid.network.readers.tracing import TracedValue, Unsupported

SELU_ALPHA, SELU_FACTOR = 1.6732632423543772, 1.0507009873554805


def elu(z: TracedValue, alpha: float = 1.0) -> TracedValue:
    return z.apply("celu" if alpha == 1 else "elu", alpha)


def leaky_relu(z: TracedValue, slope: Any) -> TracedValue:
    """One slope below zero, or one for each unit."""
    if np.size(slope) == 1:
        return z.apply("leaky_relu", np.asarray(slope).item())
    return z.apply("relu") + z.apply("at_most", 0) * slope


def softplus(z: TracedValue, beta: float = 1.0) -> TracedValue:
    return z.apply("softplus") if beta == 1 else (z * beta).apply("softplus") / beta


def hard_sigmoid(z: TracedValue, slope: float = 1 / 6, middle: float = 0.5) -> TracedValue:
    return clipped(z.scaled(factor=slope, shift=middle), 0, 1)


def clipped(z: TracedValue, low: Any = None, high: Any = None) -> TracedValue:
    z = z if low is None else maximum(z, low)
    return z if high is None else minimum(z, high)


def maximum(left: Any, right: Any) -> TracedValue:
    z, other = (left, right) if isinstance(left, TracedValue) else (right, left)
    if isinstance(other, TracedValue):
        return z.extreme(other, largest=True)
    return z.apply_each("at_least", other, idle=-math.inf)


def minimum(left: Any, right: Any) -> TracedValue:
    z, other = (left, right) if isinstance(left, TracedValue) else (right, left)
    if isinstance(other, TracedValue):
        return z.extreme(other, largest=False)
    return z.apply_each("at_most", other, idle=math.inf)


def positive(z: TracedValue) -> TracedValue:
    """1 where z > 0, and 0 elsewhere."""
    return z.apply("sign").apply("relu")


def batch_norm(
    z: TracedValue, axis: int, mean: Any, variance: Any, epsilon: float, gain: Any, shift: Any
) -> TracedValue:
    """Batch normalisation at rest. `gain` and `shift` may be None."""
    if mean is None:
        raise Unsupported("it normalises by the rows that it is given, so that each row depends on the others")
    along = (-1,) + (1,) * (z.ndim - 1 - axis % z.ndim)
    factor = (1.0 if gain is None else gain) / np.sqrt(variance + epsilon)
    return z.scaled(*(np.reshape(part, along) for part in (mean, factor, 0.0 if shift is None else shift)))


def layer_norm(z: TracedValue, axes: list[int], epsilon: float, gain: Any, shift: Any) -> TracedValue:
    return rms_norm(z - z.summed(axes, keep=True, mean=True), axes, epsilon, gain, shift)


def rms_norm(z: TracedValue, axes: list[int], epsilon: float, gain: Any, shift: Any = None) -> TracedValue:
    standard = z * ((z**2).summed(axes, keep=True, mean=True) + epsilon) ** -0.5
    return standard.scaled(0.0, 1.0 if gain is None else gain, 0.0 if shift is None else shift)


def product(left: Any, right: Any, trained: bool = True) -> TracedValue:
    """The matrix product of a TracedValue and a constant, in either order."""
    signal, weight = (left, right) if isinstance(left, TracedValue) else (right, left)
    if isinstance(weight, TracedValue) or weight.ndim > 2:
        raise Unsupported("it is not a product with one fixed matrix")
    if signal is right and signal.ndim > 1:
        turned = product(signal.moved(np.matrix_transpose), weight.T, trained)
        return turned.moved(np.matrix_transpose) if weight.ndim == 2 else turned
    if weight.ndim == 1:
        return signal.dense(weight[None], trained=trained)[..., 0]
    return signal.dense(weight.T if signal is left else weight, trained=trained)


def plus(left: Any, right: Any) -> TracedValue:
    """A constant that is added to a layer without a bias becomes its bias."""
    signal, other = (left, right) if isinstance(left, TracedValue) else (right, left)
    return (not isinstance(other, TracedValue) and signal.biased(other)) or signal + other


def _plain(name: str) -> Callable[[TracedValue], TracedValue]:
    return lambda z: z.apply(name)


_IN_GRAPHS = "relu tanh sigmoid softplus softsign silu mish gelu gelu_tanh erf sin cos atan asinh abs sign exp log"

# Functions of one value that need no setting, by the names that PyTorch and Keras give them.
ELEMENTWISE: dict[str, Callable[[TracedValue], TracedValue]] = {name: _plain(name) for name in _IN_GRAPHS.split()} | {
    "identity": lambda z: z,
    "linear": lambda z: z,
    "logistic": _plain("sigmoid"),
    "swish": _plain("silu"),
    "exponential": _plain("exp"),
    "elu": elu,
    "celu": elu,
    "selu": lambda z: elu(z, SELU_ALPHA) * SELU_FACTOR,
    "relu6": lambda z: clipped(z, 0, 6),
    "hardtanh": lambda z: clipped(z, -1, 1),
    "hardsigmoid": hard_sigmoid,
    "hardswish": lambda z: z * hard_sigmoid(z),
    "log_sigmoid": lambda z: -(-z).apply("softplus"),
    "neg": lambda z: -z,
    "square": lambda z: z**2,
    "sqrt": lambda z: z**0.5,
    "rsqrt": lambda z: z**-0.5,
    "reciprocal": lambda z: z**-1,
    "log10": lambda z: z.apply("log") / math.log(10),
    "log2": lambda z: z.apply("log") / math.log(2),
    "log1p": lambda z: (z + 1).apply("log"),
    "expm1": lambda z: z.apply("exp") - 1,
    "exp10": lambda z: 10.0**z,
    "exp2": lambda z: 2.0**z,
    "tan": lambda z: z.apply("sin") / z.apply("cos"),
    "sinh": lambda z: (z.apply("exp") - (-z).apply("exp")) / 2,
    "cosh": lambda z: (z.apply("exp") + (-z).apply("exp")) / 2,
}
