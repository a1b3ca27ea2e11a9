"""Pairing a model with the rows that it is to be studied on."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pellucid.data.categories import Indicator, one_hot
from pellucid.data.columns import Array, as_numbers, stands_for
from pellucid.data.dataset import Dataset, dataset
from pellucid.display import counted, listed, quoted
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
    if isinstance(X, Dataset | Mapping):
        labels = X.inputs if isinstance(X, Dataset) else list(X)
    else:
        labels = getattr(X, "column_names", getattr(X, "columns", ()))
    if model.inputs_named or (model.port_names and set(map(str, labels)) >= set(model.inputs)):
        model = replace(model, inputs_named=True)
    elif _needs_its_text(X, len(model.inputs)):
        X = _one_hot(dataset(X, y, sample_weight, groups, sigma=sigma), len(model.inputs))
    data = dataset(X, y, sample_weight, groups, sigma=sigma, inputs=model.inputs, by_name=model.inputs_named)
    if data.inputs_named and not model.inputs_named:
        renamed = dict(zip(model.inputs, data.inputs, strict=True))
        ranges = {renamed[name]: bounds for name, bounds in model.ranges.items()}
        model = replace(model, inputs=data.inputs, inputs_named=True, ranges=ranges)
    if not data.measured or (data.outputs_named and set(data.outputs) <= set(model.outputs)):
        return model, data
    if data.outputs_named:
        return _named_after_targets(model, data)
    _require_a_target_each(model, data)
    return model, replace(data, outputs=model.outputs, outputs_named=model.outputs_named)


def _needs_its_text(X: Any, width: int) -> bool:
    if isinstance(X, Dataset):
        return any(isinstance(name, Indicator) for name in X.inputs)
    numeric = [as_numbers(column) is not None for _, column in X.items()] if isinstance(X, pd.DataFrame) else []
    return sum(numeric) < min(width, len(numeric))


def _one_hot(data: Dataset, width: int) -> Dataset:
    """The rows with their text columns coded as they were for a network of so many inputs."""
    names = one_hot(data.inputs, width)
    if names is None or not any(isinstance(name, Indicator) for name in names):
        return data

    def values(name: str) -> Array:
        if not isinstance(name, Indicator):
            return data.x[:, data.inputs.index(name)]
        pairs = zip(data.inputs, data.x.T, strict=True)
        flags = {own.label: x for own, x in pairs if isinstance(own, Indicator) and own.column == name.column}
        return flags.get(name.label, 1 - np.sum(list(flags.values()), 0))

    baselines = tuple(f"Column {name.column!r} holds " for name in names if isinstance(name, Indicator))
    checks = [check for check in data.checks if not check.startswith(baselines)]
    note = f"To give the network its {width} inputs, the text was coded as by get_dummies: {quoted(names, 20)}."
    return replace(data, x=np.column_stack([*map(values, names)]), inputs=tuple(names), checks=(*checks, note))


def _named_after_targets(model: Model, data: Dataset) -> tuple[Model, Dataset]:
    """Targets that are none of the model's outputs by name stand for the others in order."""
    own = model.outputs if model.outputs_named else ()
    renamed = {found: target for target in data.outputs if (found := stands_for(target, own))}
    if len(renamed) < len(data.outputs):
        _require_a_target_each(model, data)
        spare = [target for target in data.outputs if target not in renamed.values()]
        others = dict(zip([name for name in model.outputs if name not in renamed], spare, strict=True))
        renamed |= others
        if len(own) > 1:
            pairs = listed((f"{target!r} is the model's {name!r}" for name, target in others.items()), 20)
            data = replace(data, checks=(*data.checks, f"By position, {pairs}."))
    return replace(model, outputs=tuple(renamed.get(name, name) for name in model.outputs), outputs_named=True), data


def _require_a_target_each(model: Model, data: Dataset) -> None:
    if len(data.outputs) != len(model.outputs):
        raise PellucidError(
            f"The model has {counted(len(model.outputs), 'output')} ({quoted(model.outputs)}), but the targets are "
            f"{quoted(data.outputs)}. Give one target for each output, or name the targets as the model's outputs."
        )


def _numeric_columns(X: Any) -> int | None:
    if isinstance(X, pd.DataFrame):
        return sum(dtype.kind in "fiub" for dtype in X.dtypes)
    if isinstance(X, Mapping):
        return len(X)
    shape: tuple[int, ...] = getattr(X.x if isinstance(X, Dataset) else X, "shape", ())
    return math.prod(shape[1:]) if shape else None
