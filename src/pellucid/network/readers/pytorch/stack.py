"""The fast path: an `nn.Sequential` of dense layers and activations, read without tracing it."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from torch import Tensor, nn

from pellucid.network.graph import Graph, GraphBuilder
from pellucid.network.operations import Activation, Dense, Operation
from pellucid.network.readers import limits
from pellucid.numerics.blocks import tensor

AT_REST_UNCHANGED = (nn.Identity, nn.Dropout, nn.AlphaDropout)
OPERATIONS: dict[type, Callable[[Any], Operation]] = {
    nn.Linear: lambda layer: Dense(tensor(layer.weight), None if layer.bias is None else tensor(layer.bias)),
    nn.ReLU: lambda _: Activation("relu"),
    nn.Tanh: lambda _: Activation("tanh"),
    nn.Sigmoid: lambda _: Activation("sigmoid"),
    nn.SiLU: lambda _: Activation("silu"),
    nn.Mish: lambda _: Activation("mish"),
    nn.Softsign: lambda _: Activation("softsign"),
    nn.LeakyReLU: lambda layer: Activation("leaky_relu", layer.negative_slope),
    nn.ELU: lambda layer: Activation("celu" if layer.alpha == 1 else "elu", layer.alpha),
    nn.GELU: lambda layer: Activation("gelu" if layer.approximate == "none" else "gelu_tanh"),
}


def read_stack(module: nn.Module) -> Graph | None:
    """None unless every layer is a stock one, as it came: no subclass, hook, shared weight or frozen part."""
    layers = [layer for layer in _layers(module, 0) if not (type(layer) in AT_REST_UNCHANGED and _stock(layer))]
    dense = [layer.weight for layer in layers if type(layer) is nn.Linear]
    if not dense or not all(type(layer) in OPERATIONS and _stock(layer) for layer in layers):
        return None
    if len({id(weight) for weight in dense}) < len(dense):
        return None
    if not frozen_whole(dense) and not all(weight.requires_grad for weight in dense):
        return None
    builder = GraphBuilder(dense[0].shape[1])
    return builder.finish(builder.chain(0, *(OPERATIONS[type(layer)](layer) for layer in layers)))


def frozen_whole(weights: Iterable[Tensor]) -> bool:
    """A network with no matrix left to train was frozen for inference, and was trained all the same."""
    return not any(weight.requires_grad and weight.ndim > 1 for weight in weights)


def _layers(module: nn.Module, depth: int) -> Iterator[nn.Module]:
    limits.NESTING.check(depth)
    if type(module) is nn.Sequential and _stock(module):
        for child in module:
            yield from _layers(child, depth + 1)
    else:
        yield module


def _stock(module: nn.Module) -> bool:
    return not (module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module))
