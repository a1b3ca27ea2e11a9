"""Where the batch normalisations of a state dict stand: after which layer, and on which side of its activation."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pellucid.checks import Checks, Concern
from pellucid.errors import PellucidError
from pellucid.network.readers import activations, layers
from pellucid.network.readers.tracing import TracedValue, Tracer
from pellucid.numerics.blocks import tensor

NORM = "norm"
REMEDY = "Load the weights into their module and pass that, or export the module to ONNX."
TELLING_UNITS = 12  # so many means do not all lie above zero by chance


@dataclass(frozen=True)
class Norm:
    name: str
    parts: Mapping[str, np.ndarray]
    follows_layer: bool  # with no number free between them for an activation
    precedes_layer: bool

    def __call__(self, x: TracedValue) -> TracedValue:
        mean, variance = self.parts["running_mean"], self.parts["running_var"]
        return layers.batch_norm(x, 1, mean, variance, 1e-5, *map(self.parts.get, ("weight", "bias")))

    def could_have_seen(self, low: float, high: float) -> bool:
        """Whether its statistics can be those of values within these bounds (Bhatia and Davis, 2000)."""
        mean, variance = self.parts["running_mean"], self.parts["running_var"]
        if ((mean < low - 1e-6) | (mean > high + 1e-6)).any():
            return False
        # Each running variance starts at 1, and is a tenth nearer the truth after each batch.
        start = 0.9 ** float(self.parts.get("num_batches_tracked", 0))
        return high - low == np.inf or bool((variance <= start + 2 * (high - mean) * (mean - low) + 1e-6).all())


def places_of(norms: Mapping[str, Mapping[str, np.ndarray]], order: list[str]) -> dict[str | None, Norm]:
    """By the dense layer before each, which only the numbering of a Sequential tells."""
    places: dict[str | None, Norm] = {}
    for name, parts in norms.items():
        numbered = [re.fullmatch(r"(.*?)(?<![^.])(\d{1,9})", key) for key in (name, *order)]
        if not all(numbered) or len({match[1] for match in numbered if match}) > 1:
            raise PellucidError(f"The state dict does not say where the batch normalisation {name!r} stands. {REMEDY}")
        here, *positions = (int(match[2]) for match in numbered if match)
        earlier = [(position, key) for position, key in zip(positions, order, strict=True) if position < here]
        layer = max(earlier)[1] if earlier else None
        if layer in places:
            raise PellucidError(f"The state dict has two batch normalisations in a row at {name!r}. {REMEDY}")
        places[layer] = Norm(name, parts, here - 1 in positions, here + 1 in positions)
    return places


def in_order(activation: str, norm: Norm | None) -> tuple[list[str], Checks]:
    """A layer's activation and NORM, as they follow each other. The user may write `norm+relu` or `relu+norm`."""
    steps = activation.split("+")
    name = "+".join(step for step in steps if step != NORM)
    if norm is None or steps.count(NORM) == 1:
        return [name] if norm is None else steps, ()
    if norm.follows_layer or name == "identity":
        return [NORM, name], ()
    if norm.precedes_layer:
        return [name, NORM], ()
    low, high = _bounds(name)  # dropout has a number too, so the numbers leave both open
    if not norm.could_have_seen(low, high):
        return [NORM, name], ()
    doubt = Concern(
        f"The batch normalisation {norm.name!r} was taken to come after its activation. If it comes before, give "
        f"activation='{NORM}+{name}'."
    )
    return [name, NORM], () if low >= 0 and len(norm.parts["running_mean"]) >= TELLING_UNITS else (doubt,)


def _bounds(activation: str) -> tuple[float, float]:
    """Of the activation's values."""
    tracer, sizes = Tracer(1), np.geomspace(1e-2, 1e8, 1000)
    values = tracer.finish(activations.named(activation)(tracer.input))(tensor(np.c_[np.r_[-sizes, 0, sizes]]))
    low, high = float(values.min()), float(values.max())
    return -np.inf if low < -100 else low, np.inf if high > 100 else high
