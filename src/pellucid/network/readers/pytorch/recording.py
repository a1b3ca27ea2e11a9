"""Runs a module once, and turns the operators that touch its input into a Graph.

It listens where PyTorch dispatches, so Python, TorchScript and exported programs all look alike. Each tensor that
depends on the input has a twin of labels. Views act on the twin too, so that writes in place reach every alias.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from pellucid.network.graph import Graph
from pellucid.network.module import InFloat64
from pellucid.network.readers import layers
from pellucid.network.readers.tracing import TracedValue, Tracer, Unsupported

MOVES = {"cat", "stack", "clone", "_unsafe_view", "index", "index_select", "repeat", "flip", "roll", "squeeze_"}
MOVES |= {"unsqueeze_", "copy_"}
SHAPE_ONLY = {"ones_like", "zeros_like", "full_like", "empty_like", "new_ones", "new_zeros", "new_full", "new_empty"}
PRODUCTS = {"addmm", "mm", "mv"}
FIXED_BY_DESIGN = {"native_batch_norm", "_native_batch_norm_legit_no_training", "native_layer_norm", "_prelu_kernel"}


def record(module: nn.Module, x: Tensor) -> Graph:
    recorder = _Recorder(module, x)
    with recorder:
        output = module(x)
    return recorder.tracer.finish(recorder.operand(output))


class _Recorder(InFloat64):
    def __init__(self, module: nn.Module, x: Tensor) -> None:
        super().__init__()
        self.tracer = Tracer(x.shape[1], len(x))
        # Tensors hash by identity, and these dicts keep them alive, so that no identity is used twice.
        self.twins = {x: torch.from_numpy(self.tracer.input.labels.copy())}
        # The trained parameters that each constant was made from.
        self.origins: dict[Tensor, set[Tensor]] = {p: {p} for p in module.parameters() if p.requires_grad}
        self.used: set[Tensor] = set()

    def operand(self, values: Tensor) -> Any:
        if values in self.twins:
            return TracedValue(self.tracer, self.twins[values].numpy().copy())
        return values.detach().numpy()

    def run(self, name: str, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        constants = [leaf for leaf in tensors if leaf not in self.twins]
        origins = set().union(*(self.origins.get(constant, ()) for constant in constants))
        result = func(*args, **kwargs)
        results = [leaf for leaf in tree_leaves(result) if isinstance(leaf, Tensor)]
        if len(constants) == len(tensors) or name in SHAPE_ONLY:
            self.origins.update(dict.fromkeys(results, origins) if origins else {})
        elif func.is_view or name in MOVES:
            if any(constant.is_floating_point() for constant in constants):
                raise Unsupported(f"{name} mixes constants with values that depend on the input")
            twins = func(*tree_map_only(Tensor, lambda leaf: self.twins.get(leaf, leaf), args), **kwargs)
            self.twins.update(zip(results, tree_leaves(twins), strict=True))
        else:
            if not results or results[0].dtype != torch.float64:
                raise Unsupported(f"{name} does not give real numbers")
            operands = tree_map_only(Tensor, self.operand, args)
            signal = self._computed(name.removesuffix("_"), operands, kwargs, origins)
            if name.endswith("_") and results[0] not in self.twins:
                raise Unsupported(f"{name} writes into a constant")
            if not name.endswith("_"):
                self.twins[results[0]] = torch.empty_like(results[0], dtype=torch.int64)
            self.twins[results[0]].numpy()[...] = signal.labels
        return result

    def _computed(self, name: str, args: Any, kwargs: Mapping[str, Any], origins: set[Tensor]) -> TracedValue:
        if name in PRODUCTS and not kwargs:
            self._use_once(origins)
            *bias, left, right = args
            signal = layers.product(left, right, trained=bool(origins))
            if not bias or isinstance(bias[0], TracedValue):
                return sum(bias, signal)
            return signal.biased(bias[0]) or signal + bias[0]
        if name == "add" and origins and not kwargs:
            signal, bias = args if isinstance(args[0], TracedValue) else args[::-1]
            if whole := signal.biased(bias):
                self._use_once(origins)
                return whole
        if name not in FIXED_BY_DESIGN and origins:
            raise Unsupported(f"{name} has a trained parameter")
        if name not in OPERATORS or not set(kwargs) <= {"alpha", "approximate", "dtype", "device", "layout"}:
            raise Unsupported(f"{name} is not an operation of a graph")
        return OPERATORS[name](*args, **{key: kwargs[key] for key in ("alpha", "approximate") if key in kwargs})

    def _use_once(self, weights: set[Tensor]) -> None:
        if self.used & weights:
            raise Unsupported("two layers share their weights")
        self.used |= weights


def _times(alpha: float, term: Any) -> Any:
    return term if alpha == 1 else alpha * term


def _elu(z: TracedValue, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> TracedValue:
    if input_scale != 1:
        raise Unsupported("elu scales its input")
    return _times(scale, layers.elu(z, alpha))


def _softplus(z: TracedValue, beta: float = 1, threshold: float = 20) -> TracedValue:
    if threshold < 20:  # from 20 on, PyTorch's straight line is within 1e-10 of the curve
        raise Unsupported("softplus has a low threshold")
    return layers.softplus(z, beta)


def _batch_norm(z: TracedValue, gain: Any, shift: Any, mean: Any, variance: Any, *settings: Any) -> TracedValue:
    training = settings[0] is True
    return layers.batch_norm(z, 1, None if training else mean, variance, settings[-1], gain, shift)


OPERATORS: dict[str, Callable[..., TracedValue]] = layers.ELEMENTWISE | {
    "_to_copy": lambda z: z,
    "add": lambda left, right, alpha=1: left + _times(alpha, right),
    "sub": lambda left, right, alpha=1: left - _times(alpha, right),
    "rsub": lambda left, right, alpha=1: right - _times(alpha, left),
    "mul": operator.mul,
    "div": operator.truediv,
    "pow": operator.pow,
    "maximum": layers.maximum,
    "minimum": layers.minimum,
    "clamp": layers.clipped,
    "clamp_min": layers.maximum,
    "clamp_max": layers.minimum,
    "hardtanh": lambda z, low=-1, high=1: layers.clipped(z, low, high),
    "leaky_relu": lambda z, slope=0.01: layers.leaky_relu(z, slope),
    "_prelu_kernel": layers.leaky_relu,
    "elu": _elu,
    "celu": lambda z, alpha=1: z.apply("celu", alpha),
    "gelu": lambda z, approximate="none": z.apply("gelu" if approximate == "none" else "gelu_tanh"),
    "softplus": _softplus,
    "log_sigmoid_forward": layers.ELEMENTWISE["log_sigmoid"],
    "sum": lambda z, axes=None, keep=False: z.summed(axes or range(z.ndim), keep),
    "mean": lambda z, axes=None, keep=False: z.summed(axes or range(z.ndim), keep, mean=True),
    "native_batch_norm": _batch_norm,
    "_native_batch_norm_legit_no_training": _batch_norm,
    "native_layer_norm": lambda z, shape, gain, shift, epsilon: layers.layer_norm(
        z, list(range(-len(shape), 0)), epsilon, gain, shift
    ),
}
