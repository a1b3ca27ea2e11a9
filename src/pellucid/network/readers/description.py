"""What a model's file does not hold, and the user supplies: names, scalers, logarithms and ranges."""

import json
import numbers
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pellucid.data.categories import Indicator
from pellucid.display import counted, quoted
from pellucid.errors import PellucidError, require_choice
from pellucid.files import PathLike, as_path
from pellucid.network.links import IDENTITY, LINKS, Link
from pellucid.network.model import Model
from pellucid.network.readers import limits
from pellucid.network.readers.rescaling import Scaler, with_inputs_transformed, with_outputs_transformed
from pellucid.numerics.blocks import tensor

IDAES_KEYS = {
    "input_labels": "inputs",
    "output_labels": "outputs",
    "input_scaler": "x_scale",
    "output_scaler": "y_scale",
    "input_bounds": "ranges",
}

NAMED_BY = {"inputs": ("x_scale", "x_log", "ranges"), "outputs": ("y_scale", "y_log")}


@dataclass(frozen=True)
class Description:
    """The arguments of `load` of the same names. None leaves the model as it is."""

    inputs: Any = None
    outputs: Any = None
    x_scale: Any = None
    y_scale: Any = None
    x_log: Any = None
    y_log: Any = None
    ranges: Any = None
    activation: Any = None

    @property
    def columns(self) -> int | None:
        """The number of inputs, where the names tell it."""
        return len(self.inputs) if isinstance(self.inputs, Sized) and not isinstance(self.inputs, str) else None

    def over(self, info: PathLike | Mapping[str, Any] | None) -> "Description":
        """These settings, with those of a JSON file where these are silent."""
        if info is None:
            return self
        record = info if isinstance(info, Mapping) else _read_json(as_path(info))
        settings = {IDAES_KEYS.get(key, key): value for key, value in record.items()}
        known = [field.name for field in fields(self)]
        if unknown := [key for key in settings if key not in known]:
            raise PellucidError(f"The model's info has {quoted(unknown)}. The keys it may have are {quoted(known)}.")
        for side, keys in NAMED_BY.items():
            if (new := getattr(self, side)) is not None and settings.get(side) is not None:
                renamed = _renaming(_as_names(settings[side]), _as_names(new))
                settings |= {key: _rekeyed(settings[key], renamed) for key in keys if key in settings}
        return Description(**settings | {key: value for key, value in vars(self).items() if value is not None})

    def applied_to(self, model: Model) -> Model:
        if all(value is None for value in vars(self).values()):
            return model
        if (given := self._implied_inputs(model) if self.inputs is None else self.inputs) is not None:
            inputs = _names("inputs", given, model.inputs)
            renamed = dict(zip(model.inputs, inputs, strict=True))
            ranges = {renamed[name]: bounds for name, bounds in model.ranges.items()}
            model = replace(model, inputs=inputs, inputs_named=True, ranges=ranges)
        if self.outputs is not None:
            model = replace(model, outputs=_names("outputs", self.outputs, model.outputs), outputs_named=True)
        x_links, y_links = _links("x_log", self.x_log, model.inputs), _links("y_log", self.y_log, model.outputs)
        if self.x_scale is not None or set(x_links) != {IDENTITY}:
            model = with_inputs_transformed(model, x_links, _scaler("x_scale", self.x_scale, model.inputs))
        if self.y_scale is not None or set(y_links) != {IDENTITY}:
            if any(link != IDENTITY for link in model.links):
                raise PellucidError("This model already undoes a logarithm of its target. Leave out y_scale and y_log.")
            model = with_outputs_transformed(model, y_links, _scaler("y_scale", self.y_scale, model.outputs))
        if self.ranges is not None:
            model = replace(model, ranges={**model.ranges, **_ranges(self.ranges, model.inputs)})
        return model

    def _implied_inputs(self, model: Model) -> Any:
        """A model without names takes those of its scaler, or of a full set of ranges or scales in their order."""
        if model.inputs_named:
            return None
        keyed = (list(setting) for setting in (self.ranges, self.x_scale) if isinstance(setting, Mapping))
        complete = (
            names
            for names in keyed
            if len(names) == len(model.inputs)
            and all(isinstance(name, str) for name in names)
            and set(names) not in (set(model.inputs), {"offset", "factor"})
            and "expected_columns" not in names
        )
        return getattr(self.x_scale, "feature_names_in_", next(complete, None))


def _read_json(path: Path) -> Mapping[str, Any]:
    try:
        limits.DESCRIPTION_BYTES.check(path.stat().st_size)
        record = json.loads(path.read_bytes())
    except limits.TooLarge:
        raise
    except (OSError, ValueError, RecursionError) as error:
        raise PellucidError(f"Cannot read {str(path)!r} as JSON: {error}. Give the model's info file.") from error
    if not isinstance(record, dict):
        raise PellucidError(f'{str(path)!r} is not a JSON object. Write it as {{"inputs": [...], ...}}.')
    return record


def _as_names(given: Any) -> tuple[str, ...]:
    names = tuple(given) if np.iterable(given) and not isinstance(given, str) else (given,)
    return tuple(name if isinstance(name, Indicator) else str(name) for name in names)


def _renaming(old: Sequence[str], new: Sequence[str]) -> dict[str, str]:
    """A name that stays keeps its settings. The others hand theirs to the new names, in order."""
    return dict(zip([name for name in old if name not in new], [name for name in new if name not in old], strict=False))


def _rekeyed(setting: Any, renamed: Mapping[str, str], depth: int = 2) -> Any:
    """Names stand in a setting as keys, in IDAES's one level down, or as a list."""
    if isinstance(setting, Mapping) and depth:
        return {renamed.get(key, key): _rekeyed(value, renamed, depth - 1) for key, value in setting.items()}
    if isinstance(setting, list) and depth == 2:
        return [_rekeyed(name, renamed) if isinstance(name, str) else name for name in setting]
    return renamed.get(setting, setting) if isinstance(setting, str) and depth == 2 else setting


def _names(option: str, given: Any, current: Sequence[str]) -> tuple[str, ...]:
    names = _as_names(given)
    if len(names) != len(current) or len(set(names)) < len(names):
        raise PellucidError(
            f"The model has {counted(len(current), option[:-1])}, but {option}= names {quoted(names) or 'none'}. "
            "Give each a name of its own, in the network's order."
        )
    return names


def _position(option: str, key: Any, names: Sequence[str]) -> int:
    if key in names:
        return names.index(key)
    if isinstance(key, numbers.Integral) and not isinstance(key, bool) and 0 <= int(key) < len(names):
        return int(key)
    raise PellucidError(
        f"{option} mentions {key!r}, but the model's columns are {quoted(names)}. Use those names, "
        "or name the model's columns with inputs= and outputs= (--model-inputs, --model-outputs)."
    )


def _links(option: str, given: Any, names: Sequence[str]) -> tuple[Link, ...]:
    """From True or a base for all columns, the names of those with natural logarithms, or a base by name."""
    if isinstance(given, str) or not np.iterable(given):
        given = [given] if given in names else dict.fromkeys(names, given)
    links = [IDENTITY] * len(names)
    for key, base in given.items() if isinstance(given, Mapping) else [(name, True) for name in given]:
        base = "log" if base is True else base or "identity"
        require_choice(option, base, LINKS)
        links[_position(option, key, names)] = LINKS[base]
    return tuple(links)


def _scaler(option: str, given: Any, names: Sequence[str]) -> Scaler | None:
    if given is None:
        return None
    if hasattr(given, "inverse_transform"):
        from pellucid.network.readers.scikit.transformers import offset_and_factor

        given = offset_and_factor(given, names)
    try:
        if isinstance(given, Mapping):
            by_part = {"offset", "factor"} <= set(given) and ("offset" not in names or "expected_columns" in given)
            given = [given["offset"], given["factor"]] if by_part else _unzipped(given)
        offset, factor = given
        offset, factor = _per_column(option, offset, names, 0.0), _per_column(option, factor, names, 1.0)
    except PellucidError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise PellucidError(
            f"{option} is not an offset and a factor for {counted(len(names), 'column')}. Give (offset, factor), "
            "each one number or one for each column, such that the network saw (value - offset) / factor."
        ) from error
    if len(bad := np.compress(~np.isfinite(offset) | ~np.isfinite(factor) | (factor == 0), names)):
        raise PellucidError(f"{option} is missing, infinite or has a factor of 0 for {quoted(bad)}. Correct it.")
    return offset, factor


def _unzipped(pairs: Mapping[Any, Any]) -> tuple[dict[Any, Any], dict[Any, Any]]:
    return {key: offset for key, (offset, _) in pairs.items()}, {key: factor for key, (_, factor) in pairs.items()}


def _per_column(option: str, given: Any, names: Sequence[str], default: float) -> np.ndarray:
    if isinstance(given, pd.Series) and set(given.index) & set(names):
        given = given.to_dict()
    if not isinstance(given, Mapping):
        return np.broadcast_to(tensor(given).numpy().ravel(), len(names)).copy()
    values = np.full(len(names), default)
    for key, value in given.items():
        values[_position(option, key, names)] = value
    return values


def _ranges(given: Any, names: Sequence[str]) -> dict[str, tuple[float, float]]:
    try:
        pairs = given.items() if isinstance(given, Mapping) else zip(names, given, strict=True)
        bounds = [(key, float(low), float(high)) for key, (low, high) in pairs]
    except (TypeError, ValueError, OverflowError) as error:
        raise PellucidError("ranges is not a (low, high) pair for each input. Give {name: (low, high)}.") from error
    for key, low, high in bounds:
        if not -np.inf < low <= high < np.inf:
            raise PellucidError(f"The range of {key!r} is ({low:g}, {high:g}). Give finite (low, high) bounds.")
    return {names[_position("ranges", key, names)]: (low, high) for key, low, high in bounds}
