"""A function of one value as a broken line with few knots: one layer, with a unit for each knot."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import numpy as np

from pellucid.data.columns import Array
from pellucid.relu.circuit import Circuit, Signal, padded, total, unit_scale
from pellucid.relu.limits import ROUNDOFF, beyond_float64, too_many_units
from pellucid.relu.tables import TabulatedFunction, refined

GRID_SHARE = 1 / 256  # of the budget, for what happens between grid points. It gives some 14 cells to a segment
CELLS_PER_UNIT = 24
WIDE = 200


@dataclass(frozen=True, eq=False)
class Spline:
    knots: Array  # with both ends of the range
    values: Array
    error: float

    @property
    def slope(self) -> float:
        """By how much an error in the argument can grow."""
        return float(np.abs(np.diff(self.values) / np.diff(self.knots)).max())

    @property
    def appetite(self) -> float:
        return len(self.knots) / 2

    def wire(self, circuit: Circuit, signal: Signal) -> Signal:
        low, high = self.knots[[0, -1]].tolist()
        signal = circuit.hold(signal, low, high)
        first, last = padded(low, high, signal.error)
        points = [(Fraction(x), Fraction(y)) for x, y in zip(self.knots.tolist(), self.values.tolist(), strict=True)]
        slopes = [(y1 - y0) / (x1 - x0) for (x0, y0), (x1, y1) in pairwise(points)]
        # Hinges open away from the flattest segment, so that steep ones never have to cancel.
        flat = min(range(len(slopes)), key=lambda index: abs(slopes[index]))
        parts = [(signal.computed - points[flat][0]) * slopes[flat] + points[flat][1]]
        scale = unit_scale(high - low)
        rising, falling = signal.computed * scale, signal.computed * -scale
        for index, knot in enumerate(self.knots[1:-1].tolist(), 1):
            hinge, top = (
                (rising - knot * scale, last - knot) if index > flat else (falling + knot * scale, knot - first)
            )
            unit = circuit.rectify(hinge, top * scale, wide=len(slopes) > WIDE)
            parts.append(unit * ((slopes[index] - slopes[index - 1]) / Fraction(scale)))
        result = total(parts).blurred(self.slope * signal.error)
        return circuit.hold(result, self.values.min(), self.values.max()).blurred(self.error)


def estimated_units(function: TabulatedFunction, low: float, high: float, budget: float) -> float:
    """With the best knots, `∫ sqrt|f''| / sqrt(16 budget)` segments."""
    angles = np.linspace(0, np.pi, 1025)
    edges = low + (high - low) * np.sin(angles / 2) ** 2
    bends = np.nan_to_num(np.abs(function.slope.slope((edges[:-1] + edges[1:]) / 2)))
    return float(np.sqrt(bends / (16 * budget)) @ np.diff(edges))


def fit_spline(function: TabulatedFunction, low: float, high: float, budget: float, max_units: int) -> Spline:
    def gaps(starts: Array, ends: Array) -> Array:
        """How far the function can be from its chord. Next to a root the bend is unbounded, but the values are not."""
        gap = np.abs(function.slope.slope.bounds(starts, ends)).max(0) * (ends - starts) ** 2 / 8
        if (doubtful := ~(gap <= budget * GRID_SHARE)).any():
            gap[doubtful] = np.fmin(gap[doubtful], np.ptp(function.bounds(starts[doubtful], ends[doubtful]), axis=0))
        return gap

    found = refined(low, high, gaps, budget * GRID_SHARE, CELLS_PER_UNIT * max_units + 50_000)
    if found is None:
        near_rounding = budget < 1e4 * ROUNDOFF * np.abs(function(np.linspace(low, high, 65))).max()
        raise beyond_float64() if near_rounding else too_many_units(max_units)
    grid, gap = found
    bounds = function.bounds(grid, grid)
    hidden = gap + 16 * ROUNDOFF * (np.abs(bounds).max() + budget)
    room = budget - hidden - np.ptp(bounds, axis=0).max()
    if not room > budget / 4:
        raise beyond_float64()
    knots, values = _threaded(grid, bounds.mean(0), room, max_units)
    return Spline(knots, values, float(np.abs(np.interp(grid, knots, values) - bounds).max() + hidden))


def _threaded(x: Array, y: Array, room: float, max_units: int) -> tuple[Array, Array]:
    """A broken line within `room` of every point, each segment running as far as it can."""
    start = max((y[0], y[0] - room, y[0] + room), key=lambda value: _furthest(x, y, room, 0, value)[0])
    places, values = [0], [start]
    while places[-1] < len(x) - 1:
        if len(places) > max_units + 1:
            raise too_many_units(max_units)
        place, value = _furthest(x, y, room, places[-1], values[-1])
        places.append(place)
        values.append(value)
    return x[places], np.array(values)


def _furthest(x: Array, y: Array, room: float, place: int, value: float) -> tuple[int, float]:
    window = 64
    while True:
        ahead = slice(place + 1, place + 1 + window)
        run, rise = x[ahead] - x[place], y[ahead] - value
        least, most = np.maximum.accumulate((rise - room) / run), np.minimum.accumulate((rise + room) / run)
        reached = max(int((least <= most).sum()), 1)
        if reached < window:
            return place + reached, value + run[reached - 1] * (least[reached - 1] + most[reached - 1]) / 2
        window *= 8
