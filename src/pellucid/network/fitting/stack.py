"""A plain stack of tanh layers while it trains: the same function as its Graph, in less time.

It needs no autograd, and keeps each unit's values side by side in memory, since layers are narrow and rows are many.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from pellucid.network.graph import Graph
from pellucid.network.jacobian import Jacobian
from pellucid.network.network import Network
from pellucid.numerics.blocks import row_blocks


class StackJacobian(Jacobian):
    def weight_gram(self) -> Tensor:
        """NumPy has a symmetric product, which takes half the time of PyTorch's general one."""
        if not self.slopes[0].is_cpu:
            return super().weight_gram()
        parts = (self[rows].matrix().numpy() for rows in row_blocks(len(self), sum(self.sizes)))
        return torch.from_numpy(sum(part.T @ part for part in parts))


@dataclass(frozen=True, eq=False)
class Stack(Network):
    graph: Graph  # of the same shape, with any weights
    flat: Tensor

    @classmethod
    def of(cls, graph: Graph) -> Self:
        return cls(graph, graph.weights)

    @property
    def weights(self) -> Tensor:
        return self.flat

    def with_weights(self, weights: Tensor) -> Self:
        return type(self)(self.graph, weights)

    def __call__(self, x: Tensor) -> Tensor:
        return (self._matrices[-1] @ self._feeds(x)[-1]).T

    def linearise(self, x: Tensor, output: int = 0) -> tuple[Tensor, Jacobian]:
        feeds, slopes = self._feeds(x), [x.new_ones(1, len(x))]
        for matrix, feed in zip(self._matrices[:0:-1], feeds[:0:-1], strict=True):
            slopes.append(torch.ops.aten.tanh_backward(matrix[:, :-1].T @ slopes[-1], feed[:-1]))
        jacobian = StackJacobian(tuple(each.T for each in slopes[::-1]), tuple(each.T for each in feeds))
        return (self._matrices[-1] @ feeds[-1])[0], jacobian

    def weighted_hessian(self, x: Tensor, coefficients: Tensor) -> Tensor:
        return self.graph.with_weights(self.flat).weighted_hessian(x, coefficients)

    def to(self, device: torch.device) -> Self:
        return replace(self, graph=self.graph.to(device), flat=self.flat.to(device))

    @property
    def tensor_of_weight(self) -> Tensor:
        return self.graph.tensor_of_weight

    @property
    def output_units(self) -> Tensor:
        return self.graph.output_units

    @property
    def smooth(self) -> bool:
        return True

    @property
    def row_size(self) -> int:
        return self.graph.row_size

    @cached_property
    def _matrices(self) -> list[Tensor]:
        shapes = [layer.shape for layer in self.graph.layers.values()]
        parts = self.flat.split([units * width for units, width in shapes])
        return [part.view(shape) for part, shape in zip(parts, shapes, strict=True)]

    def _feeds(self, x: Tensor) -> list[Tensor]:
        """Of each layer, shape (width, rows), with a last row of ones for the bias."""
        ones = x.new_ones(1, len(x))
        feeds = [torch.cat([x.T, ones])]
        for matrix in self._matrices[:-1]:
            feeds.append(torch.cat([(matrix @ feeds[-1]).tanh_(), ones]))
        return feeds
