"""`load`: a model from any supported framework or file, as a Model."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pellucid.data.matlab import Struct
from pellucid.errors import PellucidError
from pellucid.files import PathLike
from pellucid.network.model import Model
from pellucid.network.readers.description import Description
from pellucid.network.readers.errors import NotANetwork
from pellucid.network.readers.formats import FORMATS, SortedState, model_files, reading, unpack
from pellucid.network.readers.matlab.workspace import read_workspace
from pellucid.network.readers.pytorch.modules import read_exported, read_module
from pellucid.network.readers.pytorch.state import read_state
from pellucid.numerics.torch_state import in_default_state

__all__ = ["NotANetwork", "load", "open_model"]


@in_default_state
def load(
    source: Any,
    activation: Any = None,
    x_scale: Any = None,
    y_scale: Any = None,
    inputs: Any = None,
    outputs: Any = None,
    trust: bool = False,
    *,
    x_log: Any = None,
    y_log: Any = None,
    ranges: Any = None,
    info: PathLike | Mapping[str, Any] | None = None,
) -> Model:
    """Open a trained network in float64, so that it takes and gives the user's units. `source` is never changed.

    source:      A scikit-learn, Keras, PyTorch or ONNX model, or a Model. Or a file: of one of those, of
                 MATLAB's, of PMML, or a spreadsheet of weights.
    activation:  For bare weights: the hidden layers' activation, or a list with one for each layer.
    x_scale:     `(offset, factor)`, if the network saw `(x - offset) / factor`. Each is a number, one for each
                 column, or a dict by name. `{name: (offset, factor)}` and a fitted scaler will do too.
    y_scale:     Likewise, if it was trained on `(y - offset) / factor`.
    inputs, outputs: Names, in the network's order. A table's columns are then matched by name.
    trust:       Allow files that can run code: pickles, TorchScript and exported programs.
    x_log, y_log: Columns whose logarithm was taken before scaling: True or "log10" for all, a list of names,
                 or a dict such as `{"p": "log10"}`.
    ranges:      `{name: (low, high)}`, the range of each input in training.
    info:        A JSON file or dict of these settings, or one that IDAES saved. Arguments take precedence.
    """
    if isinstance(source, str | os.PathLike):
        source, beside = model_files(Path(source).expanduser())
        info = beside if info is None else info
    description = Description(inputs, outputs, x_scale, y_scale, x_log, y_log, ranges, activation).over(info)
    return description.applied_to(_read(source, description.activation, trust, description.columns))


@in_default_state
def open_model(source: Any, columns: int | None) -> Model:
    """`load` for a table of so many columns, which tells the width of a PyTorch module that would take several."""
    return load(source) if isinstance(source, str | os.PathLike) else _read(source, None, False, columns)


def _read(source: Any, activation: Any, trust: bool, columns: int | None) -> Model:
    if not isinstance(source, Path):
        return _from_object(source, activation, columns)
    if not isinstance(trust, bool | np.bool_):  # "no" must not count as yes
        raise PellucidError(f"trust={trust!r} is not True or False. Give one of those.")
    with reading(source), np.errstate(all="ignore"):
        return _from_object(unpack(source, trust), activation, columns)


def _from_object(source: Any, activation: Any, columns: int | None) -> Model:
    if isinstance(source, Struct):
        return read_workspace(source, activation)
    if isinstance(source, Mapping):
        return read_state(source, activation, ordered=not isinstance(source, SortedState))
    model = _from_whole_model(source, columns)
    if activation is None:
        return model
    return replace(model, checks=(*model.checks, "The model names its own activations, so the one given was not used."))


def _from_whole_model(source: Any, columns: int | None) -> Model:
    """Frameworks are told apart without importing them, so that each loads only when it is needed."""
    if isinstance(source, Model):
        return source
    lineage = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(source).__mro__}
    if lineage & {("keras", "Model"), ("tf_keras", "Model"), ("tensorflow", "Model")}:
        from pellucid.network.readers.keras.sources import read_live

        return read_live(source)
    if isinstance(source, torch.nn.Module):
        return Model.of(read_module(source, columns))
    if isinstance(source, torch.export.ExportedProgram):
        return Model.of(read_exported(source))
    if type(source).__name__ == "ModelProto":
        from pellucid.network.readers.onnx.files import read_onnx

        with reading(Path(source.graph.name)), np.errstate(all="ignore"):
            return read_onnx(source)
    if isinstance(getattr(source, "model_", None), Model):
        return source.model_
    if hasattr(source, "fit") and not isinstance(source, type):
        from pellucid.network.readers.scikit.estimators import read_estimator

        return read_estimator(source)
    raise PellucidError(
        f"This {type(source).__name__} is not a model that pellucid opens. Give a trained model or its file: {FORMATS}."
    )
