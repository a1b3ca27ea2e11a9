"""A state dict, which holds weights but not what joins them, read as a plain stack of dense layers."""

import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from torch import Tensor

from pellucid.checks import Checks
from pellucid.display import counted, quoted
from pellucid.errors import PellucidError
from pellucid.network.model import Model
from pellucid.network.readers import activations, limits
from pellucid.network.readers.pytorch.norms import NORM, REMEDY, in_order, places_of
from pellucid.network.readers.tracing import Tracer
from pellucid.numerics.blocks import tensor

NORMALISATION = {"weight", "bias", "running_mean", "running_var", "num_batches_tracked"}
Layers = dict[str, dict[str, np.ndarray]]


def read_state(checkpoint: Mapping[Any, Any], activation: Any, ordered: bool = True) -> Model:
    """`ordered` is false where the keys were sorted on saving, so that their order tells nothing."""
    found = _layers(_weights_in(checkpoint))
    dense = {name: parts for name, parts in found.items() if _is_dense(parts)}
    norms = {name: parts for name, parts in found.items() if "running_var" in parts and set(parts) <= NORMALISATION}
    if not dense or (others := [name for name in found if name not in dense and name not in norms]):
        raise PellucidError(
            f"The state dict holds {quoted(others) if dense else 'no dense layer'}, so it is not a plain stack of "
            f"dense layers. {REMEDY}"
        )
    order = _order(dense, ordered)
    names = activations.for_each_layer(activation, len(order), "state dict")
    places = places_of(norms, order)
    tracer = Tracer(dense[order[0]]["weight"].shape[1])
    x, reading, doubts = tracer.input, [], Checks()
    if None in places:
        x, reading = places[None](x), [f"batch norm {places[None].name!r}"]
    for layer, name in zip(order, names, strict=True):
        steps, doubt = in_order(name, places.get(layer))
        x = x.dense(dense[layer]["weight"], dense[layer].get("bias"))
        for step in steps:
            x = places[layer](x) if step == NORM else activations.named(step)(x)
        reading.append(f"{layer!r} ({', then '.join(steps).replace(NORM, 'batch norm')})")
        doubts += doubt
    note = f"A state dict does not say how its layers are joined. It was read as a plain stack: {', '.join(reading)}."
    return Model.of(tracer.finish(x), checks=(note, *doubts))


def _weights_in(checkpoint: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """A training checkpoint keeps the state dict beside the optimiser, the epoch and the loss."""

    def is_state(value: Any) -> bool:
        return isinstance(value, Mapping) and any(str(key).endswith("weight") for key in value)

    if is_state(checkpoint):
        return checkpoint
    inner = [key for key, value in checkpoint.items() if is_state(value)]
    if len(inner) != 1:
        raise PellucidError(
            f"Among {quoted(checkpoint) or 'its entries'}, the checkpoint holds {counted(len(inner), 'state dict')}. "
            "Open it yourself, and pass the network or its state dict."
        )
    return checkpoint[inner[0]]


def _layers(state: Mapping[Any, Any]) -> Layers:
    limits.ENTRIES.check(len(state))
    found: Layers = defaultdict(dict)
    numbers = limits.ReadingBudget(limits.NUMBERS)
    for key, values in state.items():
        if not isinstance(values, Tensor | np.ndarray):
            raise PellucidError(f"{key!r} in the state dict is not a tensor. {REMEDY}")
        numbers.spend(int(np.prod(values.shape, dtype=object)))
        layer, _, part = str(key).rpartition(".")
        found[layer if part in NORMALISATION else str(key)][part] = tensor(values).numpy()
    limits.OPERATIONS.check(len(found))
    return found


def _is_dense(parts: Mapping[str, np.ndarray]) -> bool:
    return set(parts) <= {"weight", "bias"} and np.ndim(parts.get("weight", 0)) == 2


def _order(dense: Layers, ordered: bool) -> list[str]:
    """Layers whose names differ only in a number follow those numbers. The shapes must settle the rest."""
    families = defaultdict(list)
    for name in sorted(dense, key=lambda name: [int(digits) for digits in re.findall(r"\d{1,9}", name)]):
        families[re.sub(r"\d+", "", name)].append(name)

    def chained(names: list[str]) -> bool:
        return all(len(dense[a]["weight"]) == dense[b]["weight"].shape[1] for a, b in pairwise(names))

    def extended(names: list[str], remaining: list[list[str]]) -> list[list[str]]:
        following = [family for family in remaining if chained(names[-1:] + family)]
        found = [o for f in following for o in extended(names + f, [other for other in remaining if other is not f])]
        return found if remaining else [names]

    if ordered and chained(list(dense)):
        return list(dense)
    orders = extended([], list(families.values())) if len(families) <= 6 else []
    # A stack that takes as many values as it gives could start anywhere. Its ends are its narrowest place.
    narrowest = min((dense[order[0]]["weight"].shape[1] for order in orders), default=0)
    orders = [order for order in orders if dense[order[0]]["weight"].shape[1] == narrowest]
    if len(orders) != 1:
        raise PellucidError(
            f"The layers {quoted(dense)} fit together in {'several ways' if orders else 'no single stack'}. {REMEDY}"
        )
    return orders[0]
