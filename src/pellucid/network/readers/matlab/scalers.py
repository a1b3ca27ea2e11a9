"""The settings of mapminmax or mapstd that a script saved beside its network, having applied them itself."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pellucid.checks import Concern
from pellucid.data.matlab import Struct
from pellucid.display import quoted
from pellucid.network.graph import Graph
from pellucid.network.model import Model
from pellucid.network.readers.matlab import processing
from pellucid.network.readers.rescaling import between
from pellucid.network.readers.tracing import Tracer

Variables = Mapping[str, Any]
SIDES = re.compile(r"(?i:input)|(?<![a-z])in|In"), re.compile(r"(?i)out|target")  # as their names show them


def standardiser(holder: Variables) -> dict[str, Any]:
    """fitrnet's Mu and Sigma, as mapstd would have them."""
    if not all(np.size(holder.get(key, ())) for key in ("Mu", "Sigma", "LayerWeights")):
        return {}
    sigma = np.where(holder["Sigma"] == 0, 1.0, holder["Sigma"])
    return {"Mu and Sigma of the inputs": Struct(xoffset=holder["Mu"], gain=1 / sigma, ymean=np.zeros(1))}


def with_saved_scalers(model: Model, found: Variables, ranges: np.ndarray | None = None) -> Model:
    """Their sizes, or else their names, must tell which settings are for which side.

    ranges: those of the inputs that a net object saw, which show whether these were scaled.
    """
    saved = {name: value for name, value in found.items() if isinstance(value, Struct) and _function(value)}
    if not any(ranges is None or _leads_to(settings, ranges) for settings in saved.values()):
        return model
    widths = len(model.inputs), len(model.outputs)
    before, after = (
        [name for name in saved if _size(saved[name]) == width and (widths[0] != widths[1] or word.search(name))]
        for width, word in zip(widths, SIDES, strict=True)
    )
    if len(before) != 1 or len(after) > 1 or before == after:
        concern = Concern(
            f"The scalers {quoted(saved)} were saved beside the network, and were not applied, since it is not clear "
            "which is for what. If it needs them, save them as ps_input and ps_output, or give x_scale= and y_scale=."
        )
        return replace(model, checks=(*model.checks, concern))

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


def _size(settings: Variables) -> int:
    return next(np.size(settings[key]) for key in ("xoffset", "xmin", "xmean") if key in settings)


def _leads_to(settings: Variables, ranges: np.ndarray) -> bool:
    if _function(settings) == "mapminmax":
        return np.allclose([ranges.min(), ranges.max()], np.ravel([settings["ymin"], settings["ymax"]]), atol=0.05)
    return bool(((ranges[:, 0] <= 0) & (ranges[:, 1] >= 0) & (np.ptp(ranges, axis=1) < 30)).all())
