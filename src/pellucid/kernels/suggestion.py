"""The new runs that would cut a model's variance most, over the region of its rows."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from pellucid.data.categories import Indicator
from pellucid.data.columns import Array, find_column
from pellucid.data.dataset import Dataset
from pellucid.errors import PellucidError, require_seed
from pellucid.kernels.base import Kernels
from pellucid.numerics.new_points import points_among, points_within
from pellucid.numerics.next_runs import next_runs

REGION_POINTS, CANDIDATES = 500, 1000
MOST_RUNS = 1000


def suggest(
    curves: Sequence[Kernels], data: Dataset, count: int, at: Mapping[str, Any] | None, seed: int
) -> pd.DataFrame:
    """`curves` has the kernels of each output that a run measures."""
    if not isinstance(count, Integral) or not 1 <= int(count) <= MOST_RUNS:
        raise PellucidError(f"count={count!r} is not a number of runs. Give a whole number from 1 to {MOST_RUNS:,}.")
    require_seed(seed)
    rng, (low, high) = np.random.default_rng(seed), input_limits(data.inputs, {} if at is None else at)
    region, candidates = points_among(data.x, REGION_POINTS, rng), points_within(data.x, low, high, CANDIDATES, rng)
    covariances = np.array([curve.covariance(np.r_[region, candidates]) for curve in curves])
    usable = np.isfinite(covariances.diagonal(0, 1, 2)).all(0)  # a model may be undefined between its rows
    if not usable[len(region) :].any():
        raise PellucidError("The model is not finite at any run within these limits. Give limits nearer to the rows.")
    chosen = next_runs(covariances[:, usable][:, :, usable], count, int(usable[: len(region)].sum()))
    runs = labelled(candidates[usable[len(region) :]][chosen], data.inputs)
    return runs.set_axis(pd.RangeIndex(1, count + 1, name="run"))


def input_limits(inputs: Sequence[str], at: Mapping[str, Any]) -> tuple[Array, Array]:
    """Each input's least and greatest value, from a value, a (low, high) pair or a label for some of the columns."""
    if not isinstance(at, Mapping):
        raise PellucidError("at is not a dict. Give one such as {'speed': 3, 'load': (10, 20)}.")
    low, high = np.full(len(inputs), -np.inf), np.full(len(inputs), np.inf)
    columns = [_column(name) for name in inputs]
    for key, value in at.items():
        column = find_column(str(key), list(dict.fromkeys(columns)))
        for place in (place for place, each in enumerate(columns) if each == column):
            low[place], high[place] = _limits(inputs[place], value)
    return low, high


def labelled(x: Array, inputs: Sequence[str]) -> pd.DataFrame:
    """The points as the user's table has them, with each text column in the place of its indicators."""
    columns: dict[str, Any] = {}
    for name, values in zip(inputs, x.T, strict=True):
        if isinstance(name, Indicator):
            baseline = next((label for label in name.labels if label not in _marked(inputs, name.column)), name.label)
            columns[name.column] = np.where(values > 0.5, name.label, columns.get(name.column, baseline))
        else:
            columns[name] = values
    return pd.DataFrame(columns)


def _marked(inputs: Sequence[str], column: str) -> list[str]:
    return [name.label for name in inputs if isinstance(name, Indicator) and name.column == column]


def _column(name: str) -> str:
    return name.column if isinstance(name, Indicator) else name


def _limits(name: str, value: Any) -> tuple[float, float]:
    if isinstance(name, Indicator):
        flags = name.values(pd.Series(value if pd.api.types.is_list_like(value) else [value], dtype=object))
        if len(flags) != 1 or np.isnan(flags[0]):
            raise PellucidError(f"at gives {name.column!r} the value {value!r}. Give one of its labels.")
        return flags[0], flags[0]
    try:
        low, high = (float(end) for end in np.broadcast_to(value, 2))
    except (TypeError, ValueError):
        low = high = np.nan
    if not (low <= high and low < np.inf and high > -np.inf):
        raise PellucidError(f"at gives {name!r} the value {value!r}. Give a number, or a pair (low, high).")
    return low, high
