"""The values of one input at which a formula gives a reading, with intervals.

An interval holds the values at which the formula's band holds the reading, as in Fieller's method for a line.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pellucid.data.columns import Array, Positions, as_numbers, find_column
from pellucid.data.labels import label_sources
from pellucid.display import counted, quoted
from pellucid.errors import PellucidError, RangeWarning
from pellucid.formulas.decisions.coverage import used_by
from pellucid.formulas.decisions.feasible import Law, as_inputs, band_of, by_column, columns_of, stated_limits
from pellucid.numerics.noise import check_interval

FINEST, COARSEST, BUDGET = 2048, 128, 20_000_000  # points across the range; and in all, where readings differ in `at`
BLOCK = 1_000_000  # points that are held at once
LONGEST_STEP, FURTHEST = 1 / 32, 1000.0  # as shares of the range: within it, and in all


def solve(law: Law, name: str, reading: Any, at: Any, level: float, kind: str) -> pd.DataFrame:
    check_interval(level, kind)
    name, given = find_column(str(name), columns_of(law.inputs)), by_column(law, at)
    if isinstance(at, pd.DataFrame | pd.Series):
        given.pop(name, None)
    low, high = _span(law, name, given)
    readings = _readings(reading, given)
    x = as_inputs(law, given, len(readings))
    along = Along(law, x, law.inputs.index(name), readings.to_numpy(), low, high)
    with np.errstate(all="ignore"):
        rows, values = along.roots()
        lower, upper = (along.interval_end(rows, values, side, level, kind) for side in (-1, 1))
    for labels in set(law.form.labelled.values()):
        if (labels.codes(x, law.inputs) < 0).any():
            said = f"{labels.column!r} has a label that the fit has not seen, which takes the typical constants."
            warnings.warn(said, RangeWarning, stacklevel=3)
    if lacking := int(np.isfinite(readings).sum()) - len(np.unique(rows)):
        said = f"No {name!r} from {low:g} to {high:g} gives {counted(lacking, 'reading')} of {law.target!r}."
        warnings.warn(f"{said} To look further, give limits for it in `at`.", RangeWarning, stacklevel=3)
    return pd.DataFrame({"value": values, "lower": lower, "upper": upper}, readings.index[rows])


def _span(law: Law, name: str, given: dict[str, Any]) -> tuple[float, float]:
    """Where to look. The input's own entry is taken out of `given`."""
    used = columns_of(used_by([law.form], law.inputs))
    if name in label_sources(law.inputs) or name not in used:
        others = [column for column in used if column not in label_sources(law.inputs)]
        raise PellucidError(f"The formula cannot be solved for {name!r}. It varies with {quoted(others) or 'nothing'}.")
    if lacking := [column for column in used if column != name and column not in given]:
        raise PellucidError(f"The formula also depends on {quoted(lacking)}. Give a value for each in `at`.")
    stated = stated_limits(name, given.pop(name, (None, None)))
    low, high = np.where(np.isfinite(stated), stated, law.ranges[name]).tolist()
    if not low < high:
        raise PellucidError(f"{name!r} is to be solved for, but has no room to vary. Give it limits, or none.")
    return low, high


def _readings(reading: Any, given: dict[str, Any]) -> pd.Series:
    """One reading goes with each row of the other inputs, if those are columns."""
    columns = [values for values in given.values() if pd.api.types.is_list_like(values)]
    if np.ndim(reading) == 0:
        index = next((each.index for each in columns if isinstance(each, pd.Series)), None)
        reading = pd.Series([reading] * (max(map(len, columns), default=1) if index is None else len(index)), index)
    series = pd.Series(reading) if np.ndim(reading) == 1 else None
    if series is None or (numbers := as_numbers(series)) is None:
        raise PellucidError("The reading is not a number, or a column of numbers. Give one of those.")
    return pd.Series(numbers, series.index)


@dataclass(frozen=True, eq=False)
class Along:
    """For each reading, the formula along one input."""

    law: Law
    x: Array  # (readings, inputs)
    place: int
    readings: Array
    low: float
    high: float

    def roots(self) -> tuple[Positions, Array]:
        """Each solution, in order, and which reading it is of."""
        rows, left, right = self._brackets()
        values = _root(self._miss, rows, left, right)
        ends = np.abs([self._miss(each, rows) for each in (left, right)])
        # A change of sign may be a jump or a pole.
        real = np.abs(self._miss(values, rows)) <= 1e-6 * ends.min(0) + 1e-9 * (
            ends.max(0) + np.abs(self.readings[rows])
        )
        return rows[real], np.clip(values[real], self.low, self.high)

    def interval_end(self, rows: Positions, values: Array, side: int, level: float, kind: str) -> Array:
        """Steps out from each solution until the band lets go of the reading. Infinite if it never does."""
        if (band := band_of(self.law)) is None:
            return np.full(len(rows), np.nan)

        def outside(places: Array, which: Positions) -> Array:
            lower, upper = band.bounds(self._points(places, which), self.law.inputs, level, kind)
            return np.maximum(lower - self.readings[which], self.readings[which] - upper)

        width = self.high - self.low
        nudge = side * 1e-6 * width
        step = np.abs(1.2 * outside(values, rows) * nudge / self._miss(values + nudge, rows))
        step = np.clip(np.nan_to_num(step), 1e-12 * width, LONGEST_STEP * width)
        inner, outer, going = values.copy(), np.full(len(rows), side * np.inf), np.arange(len(rows))
        while going.size:
            places = inner[going] + side * step[going]
            for stop in (self.low, self.high, 0.0):  # beyond these the band may close and open again within a step
                places[(inner[going] - stop) * (places - stop) < 0] = stop
            out = ~(outside(places, rows[going]) <= 0)
            outer[going[out]], inner[going[~out]] = places[out], places[~out]
            past = np.maximum(self.low - inner, inner - self.high)
            step = np.minimum(2 * step, np.maximum(LONGEST_STEP * width, past))
            going = going[~out & (past[going] < FURTHEST * width)]
        found = np.isfinite(outer)
        outer[found] = _root(outside, rows[found], inner[found], outer[found], 1e-5)
        return outer

    def _brackets(self) -> tuple[Positions, Array, Array]:
        """The cells of a grid in which the formula crosses a reading. Readings with the same settings share one."""
        shared = bool(np.all((self.x == self.x[:1]) | (np.isnan(self.x) & np.isnan(self.x[:1]))))
        count = FINEST if shared else int(np.clip(BUDGET // len(self.x), COARSEST, FINEST))
        margin = 1e-10 * (self.high - self.low)  # so that a solution at an end is not lost to rounding
        decades = np.geomspace(max(self.low, self.high / 1e9), self.high, count // 4) if self.low >= 0 else ()
        grid = np.unique([self.low - margin, *np.linspace(self.low, self.high, count), *decades, self.high + margin])
        found = [(np.empty(0, np.intp),) * 2]
        curve = self._on(grid, np.arange(min(len(self.x), 1)))
        for start in range(0, len(self.x), size := BLOCK // len(grid)):
            rows = np.arange(start, min(start + size, len(self.x)))
            values, wanted = curve if shared else self._on(grid, rows), self.readings[rows, None]
            below, above = values < wanted, values > wanted
            equal = values == wanted
            crossing = (below[:, :-1] & above[:, 1:]) | (above[:, :-1] & below[:, 1:]) | (equal[:, 1:] & ~equal[:, :-1])
            crossing[:, 0] |= equal[:, 0]
            which, cells = np.divmod(np.flatnonzero(crossing), len(grid) - 1)
            found.append((rows[which], cells))
        rows, cells = map(np.concatenate, zip(*found, strict=True))
        return rows, grid[cells], grid[cells + 1]

    def _on(self, grid: Array, rows: Positions) -> Array:
        """Shape (rows, grid)."""
        points = self._points(np.tile(grid, len(rows)), np.repeat(rows, len(grid)))
        return self.law.form.values(points, self.law.inputs).reshape(len(rows), len(grid))

    def _miss(self, places: Array, rows: Positions) -> Array:
        return self.law.form.values(self._points(places, rows), self.law.inputs) - self.readings[rows]

    def _points(self, places: Array, rows: Positions) -> Array:
        points = self.x.T[:, rows].T  # with each column in one piece
        points[:, self.place] = places
        return points


def _root(
    function: Callable[[Array, Positions], Array], rows: Positions, first: Array, second: Array, precision: float = 0.0
) -> Array:
    """Between each pair of ends. Where the function is undefined it counts as positive."""
    from scipy.optimize.elementwise import find_root  # a fifth of a second, which most runs are spared

    def at(shares: Array, which: Array) -> Array:
        pairs = which.astype(np.intp)
        values = function(first[pairs] * (1 - shares) + second[pairs] * shares, rows[pairs])
        return np.nan_to_num(values, nan=1e300, posinf=1e300, neginf=-1e300)

    if not len(rows):
        return first
    ends = np.zeros(len(rows)), np.ones(len(rows))
    shares = find_root(at, ends, args=(np.arange(len(rows)),), tolerances={"xatol": precision or 1e-14}).x
    return np.where(np.isfinite(shares), first * (1 - shares) + second * shares, first)
