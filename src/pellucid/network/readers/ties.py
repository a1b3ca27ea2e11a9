"""A layer that a network applies several times, whose weights must count once."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from pellucid.network.graph import Graph
from pellucid.network.jacobian import Jacobian
from pellucid.network.operations import Dense, Step


@dataclass(frozen=True, eq=False)
class Tied(Graph):
    """A layer's later uses stand in the steps as untrained copies, and move with the first."""

    _: KW_ONLY
    repeats: tuple[tuple[int, int], ...]  # the value that a later use makes, and the value that the first makes

    @cached_property
    def _apart(self) -> Graph:
        """The same function, with weights of its own for each use."""
        return Graph(self.input_width, _copied(self.steps, self.repeats, trained=True), self.device)

    def with_weights(self, weights: Tensor) -> Self:
        return replace(self, steps=_copied(super().with_weights(weights).steps, self.repeats, trained=False))

    @property
    def smooth(self) -> bool:
        return self._apart.smooth

    @property
    def row_size(self) -> int:
        return super().row_size + sum(self.layers[first].weight.numel() for first in {*dict(self.repeats).values()})

    def linearise(self, x: Tensor, output: int = 0) -> tuple[Tensor, Jacobian]:
        """A sum of outer products is none itself, so a repeated layer's slopes are written out."""
        predicted, apart = self._apart.linearise(x, output)
        factors = dict(zip(self._apart.layers, apart.layers, strict=True))
        uses = {first: [factors[first]] for _, first in self.repeats}
        for later, first in self.repeats:
            uses[first].append(factors.pop(later))
        for first, pairs in uses.items():
            slopes, feeds = (torch.stack(side, 1) for side in zip(*pairs, strict=True))
            factors[first] = x.new_ones(len(x), 1), (slopes.mT @ feeds).flatten(1)
        return predicted, Jacobian(*zip(*factors.values(), strict=True))

    def weighted_hessian(self, x: Tensor, coefficients: Tensor) -> Tensor:
        """By autograd, since the Hessian of the uses apart grows with the square of their number."""
        return self._hessian_by_autograd(x, coefficients, 64 * self._apart.row_size)


def tied(graph: Graph, marked: bool = False) -> Graph:
    """Layers with the very same weights are one layer. Exporters copy and rename weights, so names do not tell.

    In a `marked` graph, which was a Tied one before it was saved or rebuilt, only the untrained layers are later uses.
    """
    firsts: dict[tuple[object, ...], int] = {}
    repeats = []
    for value, step in enumerate(graph.steps, 1):
        if isinstance(layer := step.operation, Dense):
            first = firsts.get(key := (layer.shape, *layer.weight[:1, :4].ravel().tolist(), float(layer.weight.sum())))
            if first is not None and not (marked and layer.trained) and _equal(layer, graph.layers[first]):
                repeats.append((value, first))
            elif layer.trained:
                firsts.setdefault(key, value)
    if not repeats:
        return graph
    return Tied(graph.input_width, _copied(graph.steps, tuple(repeats), trained=False), repeats=tuple(repeats))


def _equal(one: Dense, other: Dense) -> bool:
    if one.bias is None or other.bias is None:
        return one.bias is other.bias and torch.equal(one.weight, other.weight)
    return torch.equal(one.bias, other.bias) and torch.equal(one.weight, other.weight)


def _copied(steps: tuple[Step, ...], repeats: tuple[tuple[int, int], ...], trained: bool) -> tuple[Step, ...]:
    """The steps, with each later use a copy of the first."""
    changed = list(steps)
    for later, first in repeats:
        layer = steps[first - 1].operation
        assert isinstance(layer, Dense)
        changed[later - 1] = Step(replace(layer, trained=trained), steps[later - 1].sources)
    return tuple(changed)
