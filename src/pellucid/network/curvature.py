"""The second derivatives of a Graph in its weights, assembled layer by layer.

Rows are independent, so it is enough to follow how each layer's pre-activations z move every later value.
`Σ c ∇²f` then has two kinds of term: the bend of each nonlinear step between two layers' z, and the product
of a layer's weights with its inputs, which earlier layers move. Each becomes one matrix product over the rows.

A tangent ∂value/∂z has shape (rows, units, width), or (rows, width) for as long as it is diagonal.
"""

from collections import defaultdict
from itertools import accumulate, product
from typing import Protocol

import torch
from torch import Tensor

from pellucid.network.activations import slope_and_bend
from pellucid.network.operations import Activation, Add, Dense, Extreme, Multiply, Operation, Scale, Step
from pellucid.numerics.blocks import row_blocks

Tangents = dict[int, Tensor]  # by trained layer


class Traceable(Protocol):
    """What is needed of a Graph."""

    @property
    def steps(self) -> tuple[Step, ...]: ...

    @property
    def widths(self) -> list[int]: ...

    @property
    def layers(self) -> dict[int, Dense]: ...

    def trace(self, x: Tensor, seed: Tensor | int, wanted: list[int]) -> tuple[list[Tensor], list[Tensor]]: ...

    def feed(self, layer: int, values: list[Tensor]) -> Tensor: ...


def weighted_hessian(graph: Traceable, x: Tensor, coefficients: Tensor) -> Tensor:
    """`Σ coefficients[n, k] ∇² f_k(x_n)`, shape (weights, weights)."""
    sizes = [units * width for units, width in (layer.shape for layer in graph.layers.values())]
    starts = dict(zip(graph.layers, accumulate(sizes, initial=0), strict=False))
    half = x.new_zeros(sum(sizes), sum(sizes))

    def block(first: int, second: int) -> Tensor:
        (units, width), (other_units, other_width) = graph.layers[first].shape, graph.layers[second].shape
        part = half.narrow(0, starts[first], units * width).narrow(1, starts[second], other_units * other_width)
        return part.unflatten(1, (other_units, other_width)).unflatten(0, (units, width))

    widest = sorted(graph.widths)[-2:]
    for rows in row_blocks(len(x), 4 * widest[0] * widest[-1]):
        values, adjoints = graph.trace(x[rows], coefficients[rows], list(range(len(graph.widths))))
        feeds = {layer: graph.feed(layer, values) for layer in graph.layers}
        tangents: list[Tangents] = [{}]
        bends: dict[tuple[int, int, int], Tensor | float] = defaultdict(float)  # by two layers and number of axes
        for value, step in enumerate(graph.steps, 1):
            operation, adjoint = step.operation, adjoints[value]
            incoming, inputs = [tangents[s] for s in step.sources], [values[s] for s in step.sources]
            pairs: list[tuple[int, int, Tensor]] = []
            if isinstance(operation, Activation) and incoming[0]:
                slope, bend = slope_and_bend(operation, inputs[0])
                outgoing = {layer: _scaled(tangent, slope) for layer, tangent in incoming[0].items()}
                weight = adjoint * bend  # `half` is added to its transpose, which doubles a block on the diagonal
                pairs = [(a, b, weight / (1 + (a == b))) for a, b in product(incoming[0], repeat=2) if a <= b]
            else:
                layers = {layer for source in incoming for layer in source}
                last = value == len(graph.steps)
                outgoing = {} if last else {k: _push(operation, [t.get(k) for t in incoming], inputs) for k in layers}
                if isinstance(operation, Multiply):
                    pairs = [(a, b, adjoint) for a, b in product(*incoming)]
            for first, second, weight in pairs:
                between = _sandwich(incoming[0][first], weight, incoming[-1][second])
                bends[first, second, between.ndim] += between
            if value in graph.layers:
                outgoing[value] = torch.ones_like(values[value])
                for layer, tangent in incoming[0].items():
                    moved = block(layer, value)[..., : inputs[0].shape[1]]
                    _accumulate(moved.permute(0, 3, 1, 2), tangent, feeds[layer], adjoint)
            tangents.append(outgoing)
        for (first, second, _), bent in bends.items():
            assert isinstance(bent, Tensor)
            _accumulate(block(first, second).permute(0, 2, 1, 3), bent, feeds[first], feeds[second])
    return half + half.T


def _accumulate(target: Tensor, between: Tensor, left: Tensor, right: Tensor) -> None:
    """`target[i, k, j, p] += Σ_n between[n, i, k] left[n, j] right[n, p]`."""
    outer = (left[:, :, None] * right[:, None, :]).flatten(1)
    summed = between.flatten(1).T @ outer
    if between.ndim == 2:
        target = target.diagonal(dim1=0, dim2=1).permute(2, 0, 1)
    target += summed.view(target.shape)


def _sandwich(left: Tensor, weight: Tensor, right: Tensor) -> Tensor:
    """`left diag(weight) rightᵀ` for each row."""
    if right.ndim == 2:
        return _scaled(left, weight * right)
    if left.ndim == 2:
        return _scaled(right, weight * left).mT
    return _scaled(left, weight) @ right.mT


def _scaled(tangent: Tensor, factors: Tensor) -> Tensor:
    return tangent * (factors if tangent.ndim == 2 else factors[:, None, :])


def _full(tangent: Tensor) -> Tensor:
    return torch.diag_embed(tangent) if tangent.ndim == 2 else tangent


def _push(operation: Operation, tangents: list[Tensor | None], inputs: list[Tensor]) -> Tensor:
    """The tangent of a step's result, from those of its inputs. None stands for zero."""
    present = [tangent for tangent in tangents if tangent is not None]
    if isinstance(operation, Dense):
        matrix = operation.weight.T
        return present[0][:, :, None] * matrix if present[0].ndim == 2 else present[0] @ matrix
    if isinstance(operation, Scale):
        return present[0] * operation.factor
    if isinstance(operation, Multiply | Extreme):
        slopes = inputs[::-1]
        if isinstance(operation, Extreme):
            left = operation.takes_left(*inputs).double()
            slopes = [left, 1 - left]
        present = [_scaled(t, slope) for t, slope in zip(tangents, slopes, strict=True) if t is not None]
    if isinstance(operation, Add | Multiply | Extreme):
        return Add()(*(present if len({t.ndim for t in present}) == 1 else map(_full, present)))
    rows, units = present[0].shape[:2]
    parts = zip(tangents, inputs, strict=True)
    return operation(*(x.new_zeros(rows, units, x.shape[1]) if t is None else _full(t) for t, x in parts))
