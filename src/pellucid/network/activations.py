"""Functions that a graph applies to each value by itself."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class ActivationFunction:
    apply: Callable[[Tensor, float], Tensor]  # of the values and one parameter
    smooth: bool = True  # False where the slope jumps


FUNCTIONS: dict[str, ActivationFunction] = {
    "relu": ActivationFunction(lambda z, _: torch.relu(z), smooth=False),
    "tanh": ActivationFunction(lambda z, _: torch.tanh(z)),
    "sigmoid": ActivationFunction(lambda z, _: torch.sigmoid(z)),
    "asinh": ActivationFunction(lambda z, _: torch.asinh(z)),
    "leaky_relu": ActivationFunction(lambda z, slope: functional.leaky_relu(z, slope), smooth=False),
    "exp": ActivationFunction(lambda z, _: torch.exp(z)),
    "log": ActivationFunction(lambda z, _: torch.log(z)),
    "power": ActivationFunction(lambda z, exponent: z**exponent),
    "elu": ActivationFunction(lambda z, alpha: functional.elu(z, alpha), smooth=False),
    "celu": ActivationFunction(lambda z, alpha: functional.celu(z, alpha)),  # equal to elu, and as smooth, at alpha = 1
    "softplus": ActivationFunction(lambda z, _: functional.softplus(z, threshold=40)),  # exact in float64 from there on
    "softsign": ActivationFunction(lambda z, _: functional.softsign(z)),
    "silu": ActivationFunction(lambda z, _: functional.silu(z)),
    "mish": ActivationFunction(lambda z, _: functional.mish(z)),
    "gelu": ActivationFunction(lambda z, _: functional.gelu(z)),
    "gelu_tanh": ActivationFunction(lambda z, _: functional.gelu(z, approximate="tanh")),
    "erf": ActivationFunction(lambda z, _: torch.erf(z)),
    "sin": ActivationFunction(lambda z, _: torch.sin(z)),
    "cos": ActivationFunction(lambda z, _: torch.cos(z)),
    "atan": ActivationFunction(lambda z, _: torch.atan(z)),
    "abs": ActivationFunction(lambda z, _: torch.abs(z), smooth=False),
    "sign": ActivationFunction(lambda z, _: torch.sign(z), smooth=False),
    "at_least": ActivationFunction(lambda z, low: torch.clamp(z, min=low), smooth=False),
    "at_most": ActivationFunction(lambda z, high: torch.clamp(z, max=high), smooth=False),
}


def slope_and_bend(function: Callable[[Tensor], Tensor], z: Tensor) -> tuple[Tensor, Tensor]:
    """First and second derivatives of an elementwise function at each value."""
    with torch.enable_grad():
        z = z.detach().requires_grad_()
        (slope,) = torch.autograd.grad(function(z).sum(), z, create_graph=True)
        if not slope.requires_grad:
            return slope, torch.zeros_like(z)
        (bend,) = torch.autograd.grad(slope.sum(), z, materialize_grads=True)
    return slope.detach(), bend.detach()
