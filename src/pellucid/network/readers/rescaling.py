"""A model with the logarithms, scalers and order of columns that stood round it in training."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pellucid.data.columns import Array
from pellucid.network.graph import Graph, GraphBuilder
from pellucid.network.links import IDENTITY, Link
from pellucid.network.model import Member, Model
from pellucid.network.module import Module
from pellucid.network.network import Network
from pellucid.network.operations import restore
from pellucid.network.readers.layers import ELEMENTWISE
from pellucid.network.readers.ties import tied
from pellucid.network.readers.tracing import Tracer, joined
from pellucid.numerics.blocks import tensor

Scaler = tuple[Array, Array]  # an offset and a factor for each column


def with_inputs_transformed(
    model: Model, links: Sequence[Link], scale: Scaler | None, order: Sequence[int] | None = None
) -> Model:
    """The columns go through their links and the scaler. The network's input i is then column `order[i]`."""
    tracer = Tracer(len(links))
    x = tracer.input
    for link in dict.fromkeys(link for link in links if link != IDENTITY):
        chosen = np.array([other == link for other in links])
        both = joined([x, ELEMENTWISE[link.name](x[:, chosen])])
        x = both[:, np.where(chosen, len(links) + np.cumsum(chosen) - 1, np.arange(len(links)))]
    if scale is not None:
        x = x.scaled(scale[0], 1 / scale[1])
    before = tracer.finish(x if order is None else x[:, list(order)])
    members = tuple(replace(member, network=between(before, member.network, None)) for member in model.members)
    return replace(model, members=members, ranges={}, fingerprint=None)


def with_outputs_transformed(model: Model, links: Sequence[Link], scale: Scaler | None) -> Model:
    """Each output becomes `link.undo(offset + factor * prediction)`."""
    if scale is None:
        return replace(model, links=tuple(links))
    offset, factor = scale

    def scaled(member: Member) -> Member:
        columns, builder = list(member.outputs), GraphBuilder(len(member.outputs))
        after = builder.finish(builder.add(restore(tensor(offset[columns]), tensor(factor[columns])), 0))
        return replace(member, network=between(None, member.network, after))

    return replace(model, members=tuple(map(scaled, model.members)), links=tuple(links))


def between(before: Graph | None, network: Network, after: Graph | None) -> Network:
    if isinstance(network, Module):
        return replace(network, before=_in_turn(before, network.before), after=_in_turn(network.after, after))
    assert isinstance(network, Graph)
    return _in_turn(before, network, after)


def _in_turn(*graphs: Graph | None) -> Graph:
    present = [graph for graph in graphs if graph is not None]
    builder, value = GraphBuilder(present[0].input_width), 0
    for graph in present:
        value = builder.inline(graph, value)
    return tied(builder.finish(value), marked=True)
