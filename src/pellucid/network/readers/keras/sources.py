"""Where a Keras model's configuration and weights come from: a live model, an `.h5` file or a `.keras` archive."""

import json
import re
import zipfile
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pellucid.errors import PellucidError
from pellucid.network.model import Model
from pellucid.network.readers import limits
from pellucid.network.readers.comparison import probes, require_agreement
from pellucid.network.readers.keras.hdf5 import Store, opened, texts
from pellucid.network.readers.keras.layers import is_stock_module
from pellucid.network.readers.keras.wiring import Place, leaves, read_config, refused
from pellucid.network.readers.ports import split_among_ports
from pellucid.network.readers.tracing import Unsupported

WEIGHTS = ["kernel", "bias", "gamma", "beta", "moving_mean", "moving_variance", "mean", "variance", "count"]
WEIGHTS_ONLY = "holds weights but no architecture. Save the whole model with model.save('net.keras')."


def read_live(model: Any) -> Model:
    def weights(place: Place) -> list[np.ndarray]:
        layer = model
        for step in place:
            layer = layer.get_layer(step.name)
        named = zip((part.name for part in layer.weights), layer.get_weights(), strict=True)
        return [np.asarray(part, dtype=np.float64) for _, part in sorted(named, key=lambda pair: _rank(pair[0]))]

    try:
        config = json.loads(text := model.to_json())
    except (NotImplementedError, TypeError, ValueError) as error:
        raise PellucidError(
            f"This Keras model cannot describe its layers: {error} Export it to ONNX, and open that."
        ) from error
    base = next(kind for kind in type(model).__mro__ if kind.__name__ == "Layer")
    found = read_config(config, weights, 2 if ".engine." in base.__module__ else 3)
    _require_stock(model)
    if "float16" not in text:  # whose rounding would pass for a difference
        try:
            require_agreement(found.evaluate, partial(_run, model), probes(found.members[0].network))
        except Unsupported as refusal:
            raise refused(str(refusal)) from refusal
    return found


def _run(model: Any, x: np.ndarray) -> np.ndarray:
    shapes = [tuple(port.shape[1:]) for port in model.inputs]
    ports = split_among_ports(x.astype(np.float32), (len(x), shapes, [0] * len(shapes)))
    given = dict(zip(sorted(model.input), ports, strict=True)) if isinstance(getattr(model, "input", 0), dict) else None
    results = leaves(model(given or (ports if len(ports) > 1 else ports[0]), training=False))
    return np.hstack([np.reshape(y.detach().cpu() if hasattr(y, "detach") else y, (len(x), -1)) for y in results])


def _rank(name: str) -> int:
    """Keras may list a layer's frozen weights last, so they are put in order by name."""
    last = re.sub(r"(_\d+)?(:\d+)?$", "", name.rpartition("/")[2])
    return WEIGHTS.index(last) if last in WEIGHTS else len(WEIGHTS)


def _require_stock(model: Any) -> None:
    """Keras 2 describes a custom class or function by its name alone, which may be that of a stock one."""
    for layer in getattr(model, "layers", ()):
        if not all(is_stock_module(part.__module__) for part in (layer, getattr(layer, "activation", layer))):
            raise refused(f"the layer {layer.name!r} is custom code, or its activation is")
        _require_stock(layer)


def read_h5(path: Path) -> Model:
    with opened(path.read_bytes()) as file:
        if "model_config" not in file.attrs:
            raise PellucidError(f"{str(path)!r} is not a Keras model, or {WEIGHTS_ONLY}")
        store = Store(file)

        def weights(place: Place) -> list[np.ndarray]:
            group = f"model_weights/{place[0].name}"
            names = texts(store[group], "weight_names")
            inner = [name for name in names if len(place) == 1 or name.split("/")[-2:-1] == [place[-1].name]]
            return [store.array(f"{group}/{name}") for name in sorted(inner, key=_rank)]

        (config,), (version,) = texts(file, "model_config"), texts(file, "keras_version")
        return read_config(_json(config), weights, int(version[0]))


def read_archive(archive: zipfile.ZipFile) -> Model:
    config, metadata = (_json(archive.read(name)) for name in ("config.json", "metadata.json"))
    with opened(archive.read("model.weights.h5")) as file:
        store = Store(file)
        # Groups are named by class and a rising number, which some versions do not count in ones.
        groups = defaultdict(list)
        for name in store.names:
            if found := re.fullmatch(r"(.*/)?(?:layers|_layer_checkpoint_dependencies)/([a-z_]+?)(?:_(\d+))?", name):
                groups[found[1] or "", found[2].replace("_", "")].append((int(found[3] or 0), name + "/"))

        def weights(place: Place) -> list[np.ndarray]:
            folder = ""
            for step in place:
                peers = sorted(groups[folder, step.kind.lower()])
                if len(peers) != step.peers[step.kind]:
                    raise ValueError(
                        f"it has weights for {len(peers)} of its {step.peers[step.kind]} {step.kind} layers"
                    )
                folder = peers[step.rank][1]
            holders = [f"{folder}vars", *({f"{folder}activation/vars"} & store.names.keys())]
            return [store.array(f"{holder}/{index}") for holder in holders for index in range(len(store[holder]))]

        return read_config(config, weights, int(metadata["keras_version"][0]), stored_once=True)


def _json(text: str | bytes) -> Any:
    limits.DESCRIPTION_BYTES.check(len(text))
    return json.loads(text)
