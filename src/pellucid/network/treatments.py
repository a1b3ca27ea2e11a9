"""What may have been done to a table's inputs and targets before they trained a network."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pellucid.data.columns import Array
from pellucid.data.dataset import Dataset
from pellucid.network.links import IDENTITY, LINKS, Link
from pellucid.network.model import Model
from pellucid.network.readers.rescaling import Scaler, with_inputs_transformed, with_outputs_transformed

LOGS = LINKS["log"], LINKS["log10"]
FITTED = "rescaled"  # a target's scaler that is none of the usual ones
USUAL: dict[str, Callable[[Array], Scaler]] = {
    "standardised": lambda v: (v.mean(0), v.std(0)),
    "scaled to [0, 1]": lambda v: (v.min(0), np.ptp(v, axis=0)),
    "scaled to [-1, 1]": lambda v: ((v.min(0) + v.max(0)) / 2, np.ptp(v, axis=0) / 2),
}
RARE: dict[str, Callable[[Array], Scaler]] = {
    "divided by the largest value": lambda v: (np.zeros_like(v[0]), np.abs(v).max(0)),
    "scaled by median and quartiles": lambda v: (np.median(v, 0), np.subtract(*np.percentile(v, [75, 25], 0))),
    "scaled to [0.1, 0.9]": lambda v: (v.min(0) - np.ptp(v, axis=0) / 8, np.ptp(v, axis=0) / 0.8),
    "centred": lambda v: (v.mean(0), np.ones_like(v[0])),
}
SCALERS = USUAL | RARE


@dataclass(frozen=True)
class Feed:
    """A treatment of the inputs. The network's input i is the table's column `order[i]`."""

    order: tuple[int, ...]
    links: tuple[Link, ...]  # by the table's column
    scaler: str | None = None
    spares_flags: bool = False  # whether the scaler leaves columns of zeros and ones alone


@dataclass(frozen=True)
class Reading:
    """A treatment of one output: the target is `link.undo(offset + factor * prediction)`."""

    error: float  # 1 - R², on the link's scale
    link: Link = IDENTITY
    scaler: str | None = None
    offset: float = 0.0
    factor: float = 1.0


@dataclass(frozen=True)
class Remedy:
    feed: Feed
    x_scale: Scaler  # by the table's column
    readings: dict[int, Reading]  # by the table's output
    passes: int
    doubt: str | None = None  # why its scalers cannot be relied on

    @property
    def reordered(self) -> bool:
        return list(self.feed.order) != sorted(self.feed.order)

    def kinds(self, index: int) -> int:
        """How many separate mistakes it supposes for one output."""
        reading = self.readings[index]
        scaled, logged = bool(self.feed.scaler or reading.scaler), set(self.feed.links) != {IDENTITY}
        return self.reordered + scaled + logged + (reading.link != IDENTITY)

    def only(self, outputs: list[int]) -> "Remedy":
        return replace(self, readings={index: self.readings[index] for index in outputs})

    def applied_to(self, model: Model, data: Dataset) -> Model:
        """A model that takes the table's columns as they are, and gives its targets."""
        feed = self.feed
        if feed.scaler or self.reordered or set(feed.links) != {IDENTITY}:
            model = with_inputs_transformed(model, feed.links, self.x_scale if feed.scaler else None, feed.order)
        links, offset, factor = list(model.links), np.zeros(len(model.links)), np.ones(len(model.links))
        for index, reading in self.readings.items():
            if links[column := model.outputs.index(data.outputs[index])] == IDENTITY:
                links[column], offset[column], factor[column] = reading.link, reading.offset, reading.factor
        scaled = any(reading.scaler for reading in self.readings.values())
        return with_outputs_transformed(model, links, (offset, factor) if scaled else None)

    def info(self, model: Model, data: Dataset) -> dict[str, Any]:
        """The settings of `load` that apply it. Columns without names must be put in order by the user."""
        order = self.feed.order
        names = dict(zip(order, [data.inputs[i] for i in order] if data.inputs_named else data.inputs, strict=True))
        readings = {data.outputs[index]: reading for index, reading in self.readings.items()}
        info = {
            "inputs": list(names.values()) if data.inputs_named else [],
            "outputs": list(model.outputs) if model.outputs != ("y",) and model.outputs[0] != "y0" else [],
            "x_log": {name: self.feed.links[i].name for i, name in names.items() if self.feed.links[i] != IDENTITY},
            "x_scale": {name: _rounded(*(part[i] for part in self.x_scale)) for i, name in names.items()},
            "y_log": {name: reading.link.name for name, reading in readings.items() if reading.link != IDENTITY},
            "y_scale": {name: _rounded(r.offset, r.factor) for name, r in readings.items() if r.scaler},
        }
        return {key: value for key, value in info.items() if value and (key != "x_scale" or self.feed.scaler)}


def statistics(values: Array, scaler: str | None) -> Array:
    """A scaler's offsets and factors for these columns, shape (2, columns)."""
    if scaler is None:
        return np.array([np.zeros(values.shape[1]), np.ones(values.shape[1])])
    offset, factor = SCALERS[scaler](values)
    return np.array([offset, np.where(factor > 0, factor, 1.0)])


def _rounded(offset: float, factor: float) -> list[float]:
    """Both to six digits of the factor."""
    places = 5 - math.floor(math.log10(factor))
    return [round(float(offset), places) + 0.0, round(float(factor), places)]
