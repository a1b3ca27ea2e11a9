"""The settings that a decision may choose among: those like the rows', with some inputs fixed or limited."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, Protocol

import numpy as np
import pandas as pd

from pellucid.data.categories import Indicator, LabelNumber
from pellucid.data.columns import Array, as_numbers, find_column
from pellucid.data.labels import label_sources, with_numbered_labels
from pellucid.display import quoted
from pellucid.errors import PellucidError
from pellucid.formulas.bands import ConfidenceBand
from pellucid.formulas.decisions.coverage import Coverage, label_codes, used_by
from pellucid.formulas.form import Form
from pellucid.numerics.envelope import Envelope, box_points
from pellucid.numerics.error_model import Mask

MOST_COMBINATIONS = 5000  # of labels


class Known(Protocol):
    @property
    def typical(self) -> Array: ...
    @property
    def band(self) -> ConfidenceBand | None: ...
    @property
    def determined(self) -> np.ndarray: ...
    @property
    def coverage(self) -> Coverage: ...


class Law(Protocol):
    """What a decision needs of a Formula, all of which its file holds."""

    @property
    def target(self) -> str: ...
    @property
    def inputs(self) -> tuple[str, ...]: ...
    @property
    def ranges(self) -> dict[str, tuple[float, float]]: ...
    @property
    def form(self) -> Form: ...
    @property
    def evidence(self) -> Known: ...
    @property
    def error_method(self) -> str: ...


def columns_of(inputs: Sequence[str]) -> list[str]:
    """As the user's table has them, with a text column in the place of its indicators."""
    return list(dict.fromkeys(name.column if isinstance(name, Indicator | LabelNumber) else name for name in inputs))


def band_of(law: Law) -> ConfidenceBand | None:
    """None also if the constants have no error bars."""
    return None if law.error_method.startswith("none") else law.evidence.band


def by_column(law: Law, at: Any) -> dict[str, Any]:
    if not isinstance(at, Mapping | pd.DataFrame | pd.Series | None):
        raise PellucidError("at is not a dict. Give one such as {'speed': 3, 'metal': 'tin'}.")
    given = {} if at is None else at
    if not isinstance(given, Mapping):  # a table may well have other columns
        given = {name: values for name, values in given.items() if name in columns_of(law.inputs)}
    return {find_column(str(name), columns_of(law.inputs)): value for name, value in given.items()}


def as_inputs(law: Law, columns: Mapping[str, Any], rows: int) -> Array:
    """Shape (rows, inputs), from a value or a column for some of the user's columns. The others are typical."""
    x = np.tile(law.evidence.typical, (rows, 1))
    sources, open_columns = label_sources(law.inputs), [labels.column for labels in law.form.labelled.values()]
    for column, given in columns.items():
        values = pd.Series(list(given) if pd.api.types.is_list_like(given) else [given], name=column)
        if len(values) not in (1, rows):
            raise PellucidError(f"at has {len(values):,} values of {column!r}. Give one, or one for each reading.")
        names = sources.get(column, ())
        numbered = with_numbered_labels(values.to_frame(), names, open_columns)
        for name in names:
            made = isinstance(name, LabelNumber) or column in open_columns
            x[:, law.inputs.index(name)] = numbered[name] if made else name.values(values)
        if column in law.inputs and not isinstance(law.inputs[law.inputs.index(column)], LabelNumber):
            if (numbers := as_numbers(values)) is None:
                raise PellucidError(f"at gives {column!r} the value {str(given)[:40]!r}. Give a number.")
            x[:, law.inputs.index(column)] = numbers
    return x


def stated_limits(name: str, given: Any) -> tuple[float, float]:
    """From a number, or from a pair with None for an open end."""
    try:
        first, second = given if pd.api.types.is_list_like(given) else (given, given)
        low, high = -np.inf if first is None else float(first), np.inf if second is None else float(second)
    except (TypeError, ValueError):
        low = high = np.nan
    if not (low <= high and low < np.inf and high > -np.inf):
        raise PellucidError(f"at gives {name!r} the value {str(given)[:40]!r}. Give a number, or a pair (low, high).")
    return low, high


@dataclass(frozen=True, eq=False)
class Feasible:
    """Points have a value for every input of the law. Only those at `places` vary smoothly."""

    law: Law
    at: Mapping[str, Any]  # by column
    beyond: bool = False  # whether stated limits may reach past the rows, or only cut into them

    @cached_property
    def places(self) -> list[int]:
        return [self.law.inputs.index(name) for name in self._coverage.numbers]

    @cached_property
    def stated(self) -> Array:
        """The user's limits, shape (2, places)."""
        names = self._coverage.numbers
        return np.reshape([stated_limits(name, self.at.get(name, (None, None))) for name in names], (-1, 2)).T

    @cached_property
    def choices(self) -> dict[str, list[Any]]:
        """The labels that each text column may take, and the values of each flag."""
        band = band_of(self.law)
        used = used_by([self.law.form, *(rival.form for rival in (band.rivals if band else ()))], self.law.inputs)
        found: dict[str, list[Any]] = {column: list(names[0].labels) for column, names in label_sources(used).items()}
        found |= {name: [0.0, 1.0] for name in self._coverage.flags}
        for column in found.keys() & self.at.keys():
            given = self.at[column]
            wanted = list(given) if pd.api.types.is_list_like(given) else [given]
            if column in self._coverage.flags:
                found[column] = sorted({min(max(end, 0), 1) for end in stated_limits(column, given)})
                continue
            places = LabelNumber.of(column, column, found[column]).values(pd.Series(wanted, dtype=object))
            if not wanted or np.isnan(places).any():
                raise PellucidError(f"at gives {column!r} the value {given!r}. Use {quoted(found[column], 20)}.")
            found[column] = [found[column][int(place)] for place in places]
        return found

    def points(self, count: int, rng: np.random.Generator) -> Array:
        """About `count` of them, and at least 40 for each combination of labels."""
        low, high = self._box
        numbers = self.envelope.points(low, high, count, rng) if self.envelope else box_points(low, high, count, rng)
        combinations = self._combinations(rng)
        each = min(len(numbers), max(count // len(combinations), 40))
        x = np.repeat(combinations, each, axis=0)
        picks = rng.permutation(len(numbers))
        x[:, self.places] = numbers[np.resize(picks, len(x))] if each else 0
        own_low, own_high = self.limits(x)
        with np.errstate(all="ignore"):  # a label that covers only part of a range gets as many points in that part
            shrunk = own_low + np.nan_to_num((x[:, self.places] - low) / (high - low)) * (own_high - own_low)
        x[:, self.places] = np.where(
            (own_low > low) | (own_high < high), np.clip(shrunk, own_low, own_high), x[:, self.places]
        )
        x = x[self.contains(x)]
        if not len(x := x[np.isfinite(self.law.form.values(x, self.law.inputs))]):
            raise PellucidError(
                f"No combination like the rows' has these values of {quoted(self.at)}. Free or widen one of them."
            )
        return x

    def limits(self, x: Array) -> tuple[Array, Array]:
        """For each point's labels. Each has the shape (points, places)."""
        low, high = (np.tile(end, (len(x), 1)) for end in self._box)
        for column, ends in self._coverage.by_label.items():
            codes = label_codes(x, self.law.inputs, column)
            own = np.where((codes >= 0)[:, None, None], ends[codes], self._box)
            own = np.where(np.isfinite(self.stated) & self.beyond, self.stated, own)
            low, high = np.maximum(low, own[:, 0]), np.minimum(high, own[:, 1])
        return low, high

    def contains(self, x: Array, off_the_flat: bool = False) -> Mask:
        numbers, (low, high) = x[:, self.places], self.limits(x)
        inside = np.asarray(((low <= numbers) & (numbers <= high)).all(1))
        return inside & self.envelope.contains(numbers, off_the_flat) if self.envelope else inside

    def table(self, x: Array) -> pd.DataFrame:
        """The points with the user's columns and labels."""
        inputs, sources = self.law.inputs, label_sources(self.law.inputs)
        columns: dict[str, Any] = {}
        for column in columns_of(inputs):
            if column not in sources:
                columns[column] = x[:, inputs.index(column)]
                continue
            labels, marked = sources[column][0].labels, [getattr(name, "label", None) for name in sources[column]]
            unmarked = [label for label in self.choices.get(column, labels) if label not in marked]
            columns[column] = np.array([*labels, *unmarked[:1]], object)[label_codes(x, inputs, column)]
        return pd.DataFrame(columns)

    @cached_property
    def envelope(self) -> Envelope | None:
        """None where the user's limits lead out of the rows, of whose shape nothing can then be kept."""
        low, high = self._box
        return None if ((low < self._ranges[0]) | (high > self._ranges[1])).any() else self._coverage.envelope

    @property
    def _coverage(self) -> Coverage:
        return self.law.evidence.coverage

    @cached_property
    def _ranges(self) -> Array:
        return np.reshape([self.law.ranges[name] for name in self._coverage.numbers], (-1, 2)).T

    @cached_property
    def _box(self) -> Array:
        box = np.array([np.maximum(self._ranges[0], self.stated[0]), np.minimum(self._ranges[1], self.stated[1])])
        box = np.where(np.isfinite(self.stated) & self.beyond, self.stated, box)
        for name in np.compress(box[0] > box[1], self._coverage.numbers).tolist():
            low, high = self.law.ranges[name]
            raise PellucidError(f"The rows have {name!r} only from {low:g} to {high:g}. Give a value or limits there.")
        return box

    def _combinations(self, rng: np.random.Generator) -> Array:
        """A point for each combination of the choices, with any input that does not matter as the user has it."""
        if prod(map(len, self.choices.values())) > MOST_COMBINATIONS:
            picks = [rng.choice(np.array(each, object), MOST_COMBINATIONS) for each in self.choices.values()]
        else:
            picks = list(np.array(list(product(*self.choices.values())), object).T)
        idle: dict[str, Any] = {}
        for column, given in self.at.items():
            if column in label_sources(self.law.inputs):
                idle[column] = list(given)[:1] if pd.api.types.is_list_like(given) else given
            else:
                typical = self.law.evidence.typical[self.law.inputs.index(column)]
                idle[column] = np.clip(typical, *stated_limits(column, given))
        return as_inputs(self.law, idle | dict(zip(self.choices, picks, strict=True)), len(picks[0]) if picks else 1)
