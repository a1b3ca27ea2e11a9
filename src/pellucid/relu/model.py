"""A compiled network as a Model, in either of its two layouts, and as a PyTorch module."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch

from pellucid.data.columns import Array
from pellucid.display import counted, listed, quoted
from pellucid.errors import RangeWarning
from pellucid.network.graph import Graph, GraphBuilder
from pellucid.network.model import Member, Model
from pellucid.network.operations import Activation, Concatenate, Dense
from pellucid.numerics.blocks import tensor
from pellucid.relu.circuit import Layer
from pellucid.relu.nodes import Band


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CompiledNetwork(Model):
    """In float64 it is within `error_bound` of its formula wherever the inputs are in `ranges` and outside `bands`."""

    error_bound: float  # proven, and at most the tolerance
    bands: tuple[Band, ...]  # one around each jump
    layers: tuple[Layer, ...]  # from the input to the output

    @property
    def units(self) -> int:
        """The number of ReLUs."""
        return sum(layer.rectified for layer in self.layers)

    @property
    def depth(self) -> int:
        """The number of hidden layers."""
        return len(self.layers) - 1

    def predict(self, X: Any) -> Array:
        x = self._points(X)
        low, high = np.array([self.ranges[name] for name in self.inputs]).T
        if (outside := ((x < low) | (x > high)).any(0)).any():
            names = quoted(np.array(self.inputs)[outside])
            message = f"Some values of {names} are outside the compiled ranges, where the error bound does not hold."
            warnings.warn(message, RangeWarning, stacklevel=2)
        return super().predict(x)

    def stacked(self) -> Self:
        """The same function and bound as a plain stack of Dense and ReLU layers, which OMLT and its like open.

        Values that went past the ReLUs now go through them, as further units that are always active.
        """
        layers = (*(replace(layer, rectified=len(layer.bias)) for layer in self.layers[:-1]), self.layers[-1])
        checks = (size_check(layers), *self.checks[1:])
        return replace(self, members=(Member(graph_of(layers), (0,)),), layers=layers, checks=checks)

    def to_torch(self) -> torch.nn.Sequential:
        """A float64 copy of the plain stack, of Linear and ReLU modules, to train further."""
        modules: list[torch.nn.Module] = []
        for layer in self.layers:
            units, width = layer.weight.shape
            linear = torch.nn.Linear(width, units, device="meta")  # which draws no random numbers
            linear.weight, linear.bias = (torch.nn.Parameter(tensor(part)) for part in (layer.weight, layer.bias))
            modules += [linear, torch.nn.ReLU()]
        return torch.nn.Sequential(*modules[:-1])

    def __repr__(self) -> str:
        return "\n  ".join([f"{type(self).__name__}: {listed(self.outputs)} from {listed(self.inputs)}", *self.checks])


def size_check(layers: Sequence[Layer]) -> str:
    units = counted(sum(layer.rectified for layer in layers), "ReLU unit")
    return f"The network has {units} in {counted(len(layers) - 1, 'hidden layer')}."


def graph_of(layers: Sequence[Layer]) -> Graph:
    builder, value = GraphBuilder(layers[0].weight.shape[1]), 0
    for layer in layers:
        weight, bias, bends = tensor(layer.weight), tensor(layer.bias), layer.rectified
        parts = [builder.chain(value, Dense(weight[:bends], bias[:bends]), Activation("relu"))] if bends else []
        if bends < len(bias):
            parts.append(builder.add(Dense(weight[bends:], bias[bends:]), value))
        value = builder.add(Concatenate(), *parts) if len(parts) > 1 else parts[0]
    return builder.finish(value)
