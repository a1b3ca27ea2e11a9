"""A smooth function of one value as a Chebyshev series, each term of which takes one folded square.

    T[2j] = 2 T[j]² - 1        T[2j+1] = (T[j] + T[j+1])² - 1 - T[1] - (T[2j] + T[2j+2]) / 2

Units then grow with the square of the number of digits, where a spline's grow tenfold for every two digits.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev
from scipy.fft import dct

from pellucid.data.columns import Array
from pellucid.relu.circuit import Circuit, Signal, centred, total
from pellucid.relu.limits import ROUNDOFF
from pellucid.relu.squares import share_folds, square
from pellucid.relu.tables import TabulatedFunction, refined

MAX_DEGREE = 128
SAMPLES = 512
GRID_SHARE = 1 / 64
MOST_CELLS = 200_000


@dataclass(frozen=True, eq=False)
class ChebyshevSeries:
    centre: float
    radius: float
    coefficients: Array  # of T[k]((u - centre) / radius), up to an even degree
    folds: dict[int, int]  # for the square in each term that is needed, in the order of wiring
    error: float  # of the series itself
    slope: float  # by how much an error in the argument can grow

    @property
    def appetite(self) -> float:
        return len(self.folds) / np.log(4)

    def wire(self, circuit: Circuit, signal: Signal) -> Signal:
        """For a signal that lies, with its error, within the range that the series was fitted on."""
        terms = {0: Signal() + 1, 1: circuit.hold((signal.computed - self.centre) / self.radius, -1, 1)}
        for degree, folds in self.folds.items():
            half = degree // 2
            if degree % 2:
                term = square(circuit, terms[half] + terms[half + 1], 2, folds) - 1 - terms[1]
                term -= (terms[degree - 1] + terms[degree + 1]) / 2
            else:
                term = square(circuit, terms[half], 1, folds) * 2 - 1
            terms[degree] = circuit.hold(term, -1, 1)
        series = total(terms[degree] * weight for degree, weight in enumerate(self.coefficients.tolist()) if weight)
        constant, swing = self.coefficients[0], np.abs(self.coefficients[1:]).sum()
        held = circuit.hold(series, constant - swing, constant + swing)
        return held.blurred(self.error + self.slope * signal.error)


def fit_polynomial(
    function: TabulatedFunction, low: float, high: float, budget: float, most_units: float
) -> ChebyshevSeries | None:
    """None if no series can be proven within `budget` with fewer than `most_units`."""
    centre, radius = centred(low, high)
    nodes = np.cos(np.pi * (np.arange(SAMPLES) + 0.5) / SAMPLES)
    values = function((centre + radius * nodes).clip(low, high))
    series = dct(values) / SAMPLES
    series[0] /= 2
    series[np.abs(series) < budget / SAMPLES] = 0
    tails = np.abs(series[::-1]).cumsum()[::-1]
    degrees = [degree for degree in range(2, MAX_DEGREE + 1, 2) if tails[degree + 1] < 0.7 * budget][:3]
    units = {n: sum(_folds(series[: n + 1], 0.95 * budget - tails[n + 1]).values()) for n in degrees}
    if not units or min(units.values()) >= most_units:
        return None
    coefficients = series[: min(units, key=units.__getitem__) + 1]
    orders, sizes = np.arange(len(coefficients), dtype=float), np.abs(coefficients)
    bend = chebyshev.chebder(coefficients, 2) / radius / radius

    def gaps(starts: Array, ends: Array) -> Array:
        """How far the series' error can be from its own chord. Markov's inequality bounds the third derivative."""
        widths = ends - starts
        middle = chebyshev.chebval((starts - centre + widths / 2) / radius, bend)
        drift = (widths / radius / 2 + 1e-12) * (orders**6 @ sizes) / 15
        return (np.abs(function.slope.slope.bounds(starts, ends) - middle).max(0) * widths**2 / 8) + (
            drift * (widths / radius) ** 2 / 8
        )

    if not np.isfinite(function.slope.slope(np.array([low, high]))).all():
        return None
    found = refined(low, high, gaps, budget * GRID_SHARE, MOST_CELLS)
    if found is None:
        return None
    grid, gap = found
    misses = np.abs(function.bounds(grid, grid) - chebyshev.chebval((grid - centre) / radius, coefficients))
    error = float(misses.max() + gap + 16 * ROUNDOFF * ((orders + 1) ** 2 @ sizes))  # with Clenshaw's rounding
    slope = float(np.abs(function.slope.bounds(grid[:-1], grid[1:])).max())
    if not (error < 0.9 * budget and np.isfinite(slope)):
        return None
    return ChebyshevSeries(centre, radius, coefficients, _folds(coefficients, 0.98 * (budget - error)), error, slope)


def _folds(coefficients: Array, budget: float) -> dict[int, int]:
    order = [2, *(degree for even in range(4, len(coefficients), 2) for degree in (even, even - 1))]
    effect = np.abs(coefficients)  # of an error in each term, through the sum and through the terms made from it
    for degree in reversed(order):
        effect[degree // 2] += 4 * effect[degree]
        if degree % 2:
            effect[degree // 2 + 1] += 4 * effect[degree]
            effect[[degree - 1, degree + 1]] += effect[degree] / 2
    needed = [degree for degree in order if effect[degree]]
    sizes = np.array([effect[degree] * (4 if degree % 2 else 2) for degree in needed])
    return dict(zip(needed, share_folds(sizes, budget), strict=True))
