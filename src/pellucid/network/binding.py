"""Pairing a model with the rows that it is to be studied on."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from pellucid.data.columns import default_names
from pellucid.data.dataset import Dataset, dataset
from pellucid.display import counted, quoted
from pellucid.errors import PellucidError
from pellucid.network.model import Model
from pellucid.network.readers import open_model


def bind(
    model: Any, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None, sigma: Any = None
) -> tuple[Model, Dataset]:
    """The loaded model and the checked rows, with the same inputs in the same order, under the same names.

    The rows' outputs are named as the model's, and may be only some of them. Without `y` they have no columns.
    """
    model = open_model(model, None if isinstance(model, Model) else _numeric_columns(X))
    labels = set(
        map(str, X.inputs if isinstance(X, Dataset) else X if isinstance(X, Mapping) else getattr(X, "columns", ()))
    )
    if not model.inputs_named and labels >= set(model.inputs) and model.inputs != default_names("x", len(model.inputs)):
        model = replace(model, inputs_named=True)  # the names of its ports turn out to be the table's
    data = dataset(X, y, sample_weight, groups, sigma=sigma, inputs=model.inputs, by_name=model.inputs_named)
    if data.inputs_named and not model.inputs_named:
        renamed = dict(zip(model.inputs, data.inputs, strict=True))
        ranges = {renamed[name]: bounds for name, bounds in model.ranges.items()}
        model = replace(model, inputs=data.inputs, inputs_named=True, ranges=ranges)
    if not data.measured or (data.outputs_named and set(data.outputs) <= set(model.outputs)):
        return model, data
    both_named = data.outputs_named and model.outputs_named and len(model.outputs) > 1
    if len(data.outputs) != len(model.outputs) or both_named:
        raise PellucidError(
            f"The model has {counted(len(model.outputs), 'output')} ({quoted(model.outputs)}), but the targets are "
            f"{quoted(data.outputs)}. Give one target for each output, or name the targets as the model's outputs."
        )
    if data.outputs_named:
        return replace(model, outputs=data.outputs, outputs_named=True), data
    return model, replace(data, outputs=model.outputs, outputs_named=model.outputs_named)


def _numeric_columns(X: Any) -> int | None:
    if isinstance(X, pd.DataFrame):
        return sum(dtype.kind in "fiub" for dtype in X.dtypes)
    if isinstance(X, Mapping):
        return len(X)
    shape: tuple[int, ...] = getattr(X.x if isinstance(X, Dataset) else X, "shape", ())
    return math.prod(shape[1:]) if shape else None
