"""The layers of a network that `fit` trains, and the weights that it starts from."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from pellucid.network.fitting.evidence import HIDDEN, INTERCEPT
from pellucid.network.fitting.stack import Stack
from pellucid.network.graph import Graph, GraphBuilder
from pellucid.network.network import Network
from pellucid.network.operations import Activation, Add, Dense
from pellucid.numerics.blocks import tensor

ACTIVATIONS = ("tanh", "sigmoid", "relu")


def default_hidden(rows: int) -> tuple[tuple[int, ...], ...]:
    """A small network, and a full one that grows slowly with the rows. Depth buys more than width does."""
    if rows < 40:
        return ((8,),)
    width = min(12 * (rows / 1000) ** 0.2, 20)
    return (6, 5), (round(width), round(width * 5 / 6), round(width * 2 / 3))


@dataclass(frozen=True)
class Architecture:
    hidden: tuple[int, ...]
    activation: str
    shortcut: bool

    def trainable(self, graph: Graph) -> Network:
        return Stack.of(graph) if self.activation == "tanh" and not self.shortcut else graph

    def weight_count(self, inputs: int) -> int:
        widths = (inputs, *self.hidden, 1)
        return sum((a + 1) * b for a, b in pairwise(widths)) + inputs * self.shortcut

    def start(self, x: Tensor, rng: np.random.Generator) -> Graph:
        """Random weights, with each unit's bend placed near one of the rows."""
        builder, end = GraphBuilder(x.shape[1]), 0
        signal = x[rng.integers(len(x), size=max(self.hidden, default=1))]
        gain = 3.0 if self.activation == "sigmoid" else 1.0
        for units in self.hidden:
            weight = tensor(rng.normal(size=(units, signal.shape[1])) * gain / np.sqrt(signal.shape[1]))
            jitter = tensor(rng.normal(size=units) * 0.1)
            layer = Dense(weight, jitter - (weight * signal[:units]).sum(1))
            end = builder.chain(end, layer, Activation(self.activation))
            signal = Activation(self.activation)(layer(signal))
        weight = tensor(rng.normal(size=(1, signal.shape[1])) * 0.3 / np.sqrt(signal.shape[1]))
        end = builder.add(Dense(weight, -(signal @ weight.T).mean(0)), end)
        if self.shortcut:
            end = builder.add(Add(), end, builder.add(Dense(x.new_zeros(1, x.shape[1])), 0))
        return builder.finish(end)


def owners(graph: Graph) -> Tensor:
    """For each weight of a graph from `start`: the input that it reads, or HIDDEN, or INTERCEPT."""
    last_biased = max(value for value, layer in graph.layers.items() if layer.bias is not None)
    parts = []
    for value, layer in graph.layers.items():
        units, width = layer.shape
        owner = torch.full((width,), HIDDEN)
        if graph.steps[value - 1].sources == (0,):
            owner[: graph.input_width] = torch.arange(graph.input_width)
        if value == last_biased:
            owner[-1] = INTERCEPT
        parts.append(owner.repeat(units))
    return torch.cat(parts)
