"""A network that is listed unit by unit, each with its weights by the name of their source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pellucid.network.readers.tracing import TracedValue, Unsupported, joined


@dataclass(frozen=True)
class Neuron:
    name: str
    bias: float
    weights: Mapping[str, float]


def weighted_sums(neurons: Sequence[Neuron], values: Mapping[str, TracedValue]) -> TracedValue:
    """One dense layer over all that these neurons read. Each of the `values` has shape (rows, 1)."""
    used = {source for neuron in neurons for source in neuron.weights}
    if unknown := used - values.keys():
        raise Unsupported(f"a unit reads {min(unknown)!r}, which does not come before it")
    if not used:
        raise Unsupported("a layer has no weights")
    sources = [name for name in values if name in used]
    x = joined([values[source] for source in sources])
    x.tracer.numbers.spend(len(neurons) * len(sources))
    weight = np.array([[neuron.weights.get(source, 0.0) for source in sources] for neuron in neurons])
    return x.dense(weight, np.array([neuron.bias for neuron in neurons]))


def by_name(neurons: Sequence[Neuron], layer: TracedValue) -> dict[str, TracedValue]:
    return {neuron.name: layer[:, place : place + 1] for place, neuron in enumerate(neurons)}
