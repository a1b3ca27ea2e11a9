"""What MATLAB's processing functions do to a network's inputs, and undo on its outputs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pellucid.network.readers.tracing import TracedValue, Unsupported, joined

Settings = Mapping[str, Any]
FUNCTIONS = "mapminmax", "mapstd", "removeconstantrows", "removerows", "processpca", "fixunknowns"


def applied(name: str, settings: Settings, x: TracedValue) -> TracedValue:
    """`x` has a row for each sample."""
    if _idle(name, settings):
        return x
    if name == "processpca":
        return x.dense(settings["transform"], trained=False)
    if name.startswith("remove"):
        return x[:, positions(settings["keep" if "keep" in settings else "keep_ind"])]
    return x.scaled(*_linear(name, settings))


def undone(name: str, settings: Settings, y: TracedValue) -> TracedValue:
    if _idle(name, settings):
        return y
    if name == "processpca":
        return y.dense(np.linalg.pinv(settings["transform"]), trained=False)
    if name == "removerows":
        raise Unsupported("removerows leaves some of its outputs unknown")
    if name == "removeconstantrows":
        constants = np.ravel(settings["constants" if "constants" in settings else "value"])
        places = np.concatenate([positions(settings["keep"]), positions(settings["remove"])])
        return joined([y, constants[None]])[:, np.argsort(places)] if constants.size else y
    offset, gain, target = _linear(name, settings)
    return y.scaled(target, 1 / gain, offset)


def _idle(name: str, settings: Settings) -> bool:
    if name not in FUNCTIONS:
        raise Unsupported(f"it uses the processing function {name!r}")
    if not settings:
        raise Unsupported(f"the settings of its {name} are in an object that only MATLAB reads")
    if name == "fixunknowns" and np.size(settings.get("unknown", ())):
        raise Unsupported("it has inputs for missing values (fixunknowns)")
    return name == "fixunknowns" or bool(np.any(settings.get("no_change", 0)))


def _linear(name: str, settings: Settings) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`(x - offset) * gain + target`. Before 2012 only the statistics were kept, and a constant row was left alone."""
    numbers = {key: value.ravel() for key, value in settings.items() if isinstance(value, np.ndarray)}
    target = numbers["ymin" if name == "mapminmax" else "ymean"]
    if "gain" in numbers:
        return numbers["xoffset"], numbers["gain"], target
    if name == "mapminmax":
        offset, gain = numbers["xmin"], (numbers["ymax"] - target) / (numbers["xmax"] - numbers["xmin"])
    else:
        offset, gain = numbers["xmean"], numbers["ystd"] / numbers["xstd"]
    return np.where(np.isfinite(gain), offset, target), np.where(np.isfinite(gain), gain, 1.0), target


def positions(counted_from_one: np.ndarray) -> np.ndarray:
    if (counted_from_one < 1).any():
        raise ValueError("it names a row before the first")
    return counted_from_one.ravel().astype(np.intp) - 1
