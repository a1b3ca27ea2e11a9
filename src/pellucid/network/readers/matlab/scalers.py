"""The settings of mapminmax or mapstd that a script saved beside its network, having applied them itself."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pellucid.data.matlab import Struct
from pellucid.network.graph import Graph
from pellucid.network.model import Model
from pellucid.network.readers.matlab import processing
from pellucid.network.readers.rescaling import between
from pellucid.network.readers.tracing import Tracer

Variables = Mapping[str, Any]


def standardiser(holder: Variables) -> dict[str, Any]:
    """fitrnet's Mu and Sigma, as mapstd would have them."""
    if not all(np.size(holder.get(key, ())) for key in ("Mu", "Sigma", "LayerWeights")):
        return {}
    sigma = np.where(holder["Sigma"] == 0, 1.0, holder["Sigma"])
    return {"Mu and Sigma of the inputs": Struct(xoffset=holder["Mu"], gain=1 / sigma, ymean=np.zeros(1))}


def with_saved_scalers(model: Model, found: Variables, ranges: np.ndarray | None = None) -> Model:
    """The same model unless their sizes, or else their names, tell which settings are for which side.

    ranges: those that a net object saw. Its inputs' settings count only if they lead to these.
    """
    saved = {name: value for name, value in found.items() if isinstance(value, Struct) and _function(value)}
    sizes = {
        name: np.size(value.get("xoffset", value.get("xmin", value.get("xmean", ())))) for name, value in saved.items()
    }
    widths = len(model.inputs), len(model.outputs)
    before, after = ([name for name in saved if sizes[name] == width] for width in widths)
    if widths[0] == widths[1]:
        before, after = (
            [name for name in before if "in" in name.lower()],
            [name for name in after if "out" in name.lower()],
        )
    if len(before) != 1 or len(after) > 1:
        return model
    if ranges is not None and _function(settings := saved[before[0]]) == "mapminmax":
        if not np.allclose([ranges.min(), ranges.max()], np.ravel([settings["ymin"], settings["ymax"]]), atol=0.05):
            return model
    elif ranges is not None and not ((ranges[:, 0] <= 0) & (ranges[:, 1] >= 0) & (np.ptp(ranges, axis=1) < 30)).all():
        return model

    def graph(step: Any, names: list[str], width: int) -> Graph | None:
        tracer = Tracer(width)
        return tracer.finish(step(_function(saved[names[0]]), saved[names[0]], tracer.input)) if names else None

    (member,) = model.members
    network = between(
        graph(processing.applied, before, widths[0]), member.network, graph(processing.undone, after, widths[1])
    )
    sides = f"the inputs by {before[0]!r}" + "".join(f" and the outputs by {name!r}" for name in after)
    note = f"The settings saved beside the network were applied: {sides}."
    return replace(model, members=(replace(member, network=network),), checks=(*model.checks, note))


def _function(settings: Variables) -> str:
    """The processing function that these are the settings of, if they are."""
    if settings.keys().isdisjoint({"xoffset", "xmin", "xmean"}):
        return ""
    return "mapminmax" if "ymin" in settings else "mapstd" if "ymean" in settings else ""
