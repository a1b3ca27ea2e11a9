"""Activations as a user or MATLAB names them, for files that hold bare weights."""

import re
from collections.abc import Callable
from typing import Any

from pellucid.display import counted, listed
from pellucid.errors import PellucidError
from pellucid.network.readers import layers
from pellucid.network.readers.tracing import TracedValue

USUAL = (
    "relu tanh sigmoid gelu silu elu selu softplus softsign mish sin leaky_relu identity tansig logsig poslin purelin"
)
MATLAB: dict[str, Callable[[TracedValue], TracedValue]] = {
    "tansig": layers.ELEMENTWISE["tanh"],
    "logsig": layers.ELEMENTWISE["sigmoid"],
    "purelin": layers.ELEMENTWISE["identity"],
    "poslin": layers.ELEMENTWISE["relu"],
    "elliotsig": layers.ELEMENTWISE["softsign"],
    "netinv": layers.ELEMENTWISE["reciprocal"],
    "satlin": lambda z: layers.clipped(z, 0, 1),
    "satlins": lambda z: layers.clipped(z, -1, 1),
    "radbas": lambda z: (-(z**2)).apply("exp"),
    "tribas": lambda z: (1 - z.apply("abs")).apply("relu"),
}
BY_NAME = layers.ELEMENTWISE | MATLAB | {"none": layers.ELEMENTWISE["identity"]}


def for_each_layer(activation: Any, count: int, source: str) -> list[str]:
    """From one name for all hidden layers, or a list. The last is the identity unless it is given."""
    if activation is None and count > 1:
        raise PellucidError(
            f"The {source} does not say which activation the network used. Give it, as in activation='relu' "
            f"(--activation relu). Choose from {listed(USUAL.split(), 20)}."
        )
    given = activation if isinstance(activation, list | tuple) else [activation] * (count - 1)
    if len(given) not in (count - 1, count):
        raise PellucidError(
            f"The {source} has {counted(count, 'layer')}, but {len(given)} activations were given. "
            "Give one for all hidden layers, or one for each layer."
        )
    return [*(str(name).strip().lower() for name in given), "identity"][:count]


def named(name: str) -> Callable[[TracedValue], TracedValue]:
    if leaky := re.fullmatch(r"leaky_?relu(?::(\d*\.?\d+))?", name):
        return lambda z: layers.leaky_relu(z, float(leaky[1] or 0.01))
    if name not in BY_NAME:
        raise PellucidError(f"The activation {name!r} is not known. Use one of {listed(USUAL.split(), 20)}.")
    return BY_NAME[name]
