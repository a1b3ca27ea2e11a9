"""The operations that a Graph is made of. Each maps values of shape (..., width) to another such value."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from pellucid.network.activations import FUNCTIONS


@dataclass(frozen=True, eq=False)
class Dense:
    """`x @ weight.T + bias`. Kernels refer to the layers that are `trained`; the others are fixed linear maps."""

    weight: Tensor  # (units, width)
    bias: Tensor | None = None  # (units,)
    trained: bool = True

    def __call__(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.weight, self.bias)

    @property
    def shape(self) -> tuple[int, int]:
        """Of the layer's weights as one matrix, with the bias as its last column."""
        units, width = self.weight.shape
        return units, width + (self.bias is not None)


@dataclass(frozen=True, eq=False)
class Scale:
    """`(x - centre) * factor + shift` for each column: a scaler, or batch normalisation at rest. Never trained."""

    centre: Tensor  # (width,), as are the others
    factor: Tensor
    shift: Tensor

    def __call__(self, x: Tensor) -> Tensor:
        return torch.addcmul(self.shift, x - self.centre, self.factor)


@dataclass(frozen=True)
class Activation:
    name: str  # a key of FUNCTIONS
    parameter: float = 0.0

    def __call__(self, x: Tensor) -> Tensor:
        return FUNCTIONS[self.name].apply(x, self.parameter)


@dataclass(frozen=True)
class Add:
    """The sum of values of one width."""

    def __call__(self, *terms: Tensor) -> Tensor:
        return sum(terms[1:], terms[0])


@dataclass(frozen=True)
class Multiply:
    """The product of two values of one width, column by column."""

    def __call__(self, left: Tensor, right: Tensor) -> Tensor:
        return left * right


@dataclass(frozen=True)
class Extreme:
    """The larger or the smaller of two values of one width. Built from a difference, it would lose the smaller."""

    largest: bool

    def __call__(self, left: Tensor, right: Tensor) -> Tensor:
        return torch.maximum(left, right) if self.largest else torch.minimum(left, right)

    def takes_left(self, left: Tensor, right: Tensor) -> Tensor:
        return left > right if self.largest else left <= right


@dataclass(frozen=True)
class Concatenate:
    def __call__(self, *parts: Tensor) -> Tensor:
        return torch.cat(parts, -1)


@dataclass(frozen=True)
class Select:
    """Columns by position, in any order. One may repeat, which broadcasts it."""

    columns: tuple[int, ...]

    def __call__(self, x: Tensor) -> Tensor:
        return x[..., list(self.columns)]


Operation = Dense | Scale | Activation | Add | Multiply | Extreme | Concatenate | Select


@dataclass(frozen=True)
class Step:
    operation: Operation
    sources: tuple[int, ...]  # value 0 is the input, and value i + 1 is the result of step i


def moved(operation: Operation, device: torch.device) -> Operation:
    tensors: dict[str, Any] = {
        name: part.to(device) for name, part in vars(operation).items() if isinstance(part, Tensor)
    }
    return replace(operation, **tensors)


def standardise(offset: Tensor, factor: Tensor) -> Scale:
    """`(x - offset) / factor`."""
    return Scale(offset, 1 / factor, torch.zeros_like(offset))


def restore(offset: Tensor, factor: Tensor) -> Scale:
    """`x * factor + offset`, which undoes `standardise`."""
    return Scale(torch.zeros_like(offset), factor, offset)
