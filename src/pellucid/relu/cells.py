"""Li's construction (2020, section 3.5): a flat piece on each cell of a grid, gated in two hidden layers.

For each slice of each input, the first layer has three units: how far the input is below the slice, past its start,
and above it. The second layer has a unit for each cell. It takes the second of each triple with the function's slope
at the cell's middle, and the others with a weight that stands for minus infinity, which makes it an AND gate.

Two slips of the paper are mended. A ReLU cannot go below zero, so all pieces are lifted and the output takes the lift
off again. And pieces met twice at a knot, so here each slice starts at the float64 after the end of the one before,
with a gate steep enough to close in that gap.
"""

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from pellucid.data.columns import Array
from pellucid.errors import PellucidError
from pellucid.expressions.calculus import conditions, derivative
from pellucid.expressions.intervals import enclose
from pellucid.expressions.printing import text
from pellucid.expressions.tree import Expression, Number, Symbol, add, negate, rewrite, symbols
from pellucid.relu.budget import NetworkDesign
from pellucid.relu.circuit import Layer
from pellucid.relu.limits import ROUNDOFF, SAFETY, require_room, too_many_units
from pellucid.relu.lowering import Box
from pellucid.relu.nodes import Band
from pellucid.relu.piecewise import comparisons

LEAST_GAP = 1e-200  # next to 0, floats lie closer than any weight could tell apart


@dataclass(frozen=True, eq=False)
class Grid:
    """On each cell the function is within `errors` of `values + slopes @ (x - the cell's lowest corner)`."""

    slices: dict[str, Array]  # for each input that matters, the start and end of each slice, shape (2, slices)
    values: Array  # (cells,)
    slopes: Array  # (inputs, cells)
    errors: Array
    blame: Array  # (inputs,): how much of the error comes of each input's width

    @property
    def units(self) -> int:
        return _units([ends.shape[1] for ends in self.slices.values()])


def choose_grid(expression: Expression, box: Box, tolerance: float, max_units: int) -> Grid:
    """Even slices, as few as meet the tolerance, with a further cut wherever a condition changes."""
    names = [name for name in box if name in symbols(expression)]
    counts = np.ones(len(names))
    while _units(counts.tolist()) <= max_units:
        slices = {name: _slices(expression, name, *box[name], int(n)) for name, n in zip(names, counts, strict=True)}
        if _units([ends.shape[1] for ends in slices.values()]) > max_units:
            break
        grid = _tangents(expression, slices)
        if grid.errors.max() <= tolerance:
            return grid
        growth = np.fmin(np.sqrt(grid.errors.max() / tolerance), 2) ** (grid.blame / grid.blame.max(initial=0))
        counts = np.maximum(np.ceil(counts * growth), counts + (grid.blame == grid.blame.max(initial=0)))
        if not names:
            break
    raise too_many_units(max_units)


def gated_cells(expression: Expression, box: Box, tolerance: float, max_units: int) -> NetworkDesign:
    expression, bands = _with_plain_limits(expression)
    grid = choose_grid(expression, box, tolerance, max_units)
    counts = [ends.shape[1] for ends in grid.slices.values()]
    width, cells = 3 * sum(counts), len(grid.values)
    require_room(width * (cells + len(box)))
    first, first_bias, second = np.zeros((width, len(box))), np.zeros(width), np.zeros((cells, width))
    spans = np.array([box[name][1] - box[name][0] for name in grid.slices])
    swing = (spans @ np.abs(grid.slopes)).max()
    lift = swing - grid.values.min()
    ceiling = 4 * (grid.values.max() + lift + swing) + 1e-100
    for axis, ((name, (starts, ends)), place) in enumerate(zip(grid.slices.items(), _places(counts), strict=True)):
        triples = 3 * (sum(counts[:axis]) + np.arange(counts[axis]))
        first[triples[:, None] + [0, 1, 2], list(box).index(name)] = -1, 1, 1
        first_bias[triples[:, None] + [0, 1, 2]] = np.column_stack([starts, -starts, -ends])
        gates = -ceiling / np.concatenate([[np.inf], starts[1:] - ends[:-1], [np.inf]])  # the outer ones stay open
        for offset, weights in enumerate([gates[place], grid.slopes[axis], gates[place + 1]]):
            second[np.arange(cells), triples[place] + offset] = weights
    layers = (
        Layer(first, first_bias, width),
        Layer(second, grid.values + lift, cells),
        Layer(np.ones((1, cells)), np.array([-lift]), 0),
    )
    near_zero = [name for name, (starts, ends) in grid.slices.items() if (starts[1:] - ends[:-1] <= LEAST_GAP).any()]
    bands += [Band(Symbol(name), LEAST_GAP) for name in near_zero]
    return NetworkDesign(layers if width else (_constant(grid, box),), float(grid.errors.max()), tuple(bands))


def _with_plain_limits(expression: Expression) -> tuple[Expression, list[Band]]:
    """Each condition as one input against one float64, and a band wherever that rounds the limit."""
    plain: dict[Expression, Expression] = {}
    bands = []
    for comparison in comparisons(expression):
        side, limit = sorted(comparison.arguments, key=lambda part: not symbols(part))
        if not symbols(side):
            continue
        if not isinstance(side, Symbol) or symbols(limit):
            raise PellucidError(
                f"Li's cells cannot follow the condition {text(comparison)}. "
                "Compare one input with a number, or use the default method."
            )
        low, high = map(float, enclose(limit, {}))
        if low < high:
            plain[comparison] = rewrite(comparison, {limit: Number(low)}.get)
            bands.append(Band(add([side, negate(limit)]), 2 * (high - low)))
    return rewrite(expression, plain.get), bands


def _constant(grid: Grid, box: Box) -> Layer:
    return Layer(np.zeros((1, len(box))), grid.values, 0)


def _units(counts: list[float]) -> int:
    return int(3 * sum(counts) + math.prod(counts))


def _places(counts: list[int]) -> list[np.ndarray]:
    """For each input, the slice that each cell lies in. NumPy's `unravel_index` stops at 64 inputs."""
    cells = np.arange(math.prod(counts))
    return [cells // math.prod(counts[axis + 1 :]) % count for axis, count in enumerate(counts)]


def _slices(expression: Expression, name: str, low: float, high: float, count: int) -> Array:
    even = np.linspace(low, high, count + 1)[1:-1]
    cuts = np.where(np.abs(even) < 1e-12 * (high - low), 1e-12 * (high - low), even).tolist()
    for comparison in conditions(expression):
        for side, limit in (comparison.arguments, comparison.arguments[::-1]):
            if side == Symbol(name) and not symbols(limit):
                place = enclose(limit, {})
                belongs_above = (comparison.function == "less") == (side is comparison.arguments[0])
                cuts.append(float(_beside(place.high, -1) if belongs_above else place.low))
    ends = np.unique([*(cut for cut in cuts if low <= cut < high), high])
    return np.array([np.minimum(np.append(low, _beside(ends[:-1], 1)), ends), ends])


def _beside(x: Array, direction: int) -> Array:
    neighbour = np.nextafter(x, direction * np.inf)
    return np.where(np.abs(neighbour - x) < LEAST_GAP, x + direction * LEAST_GAP, neighbour)


def _tangents(expression: Expression, slices: dict[str, Array]) -> Grid:
    """Taylor's theorem with the Hessian enclosed on each cell, and the plain enclosure where that fails."""
    names, counts = list(slices), [ends.shape[1] for ends in slices.values()]
    cells, places = math.prod(counts), _places(counts)
    corners = np.array([slices[name][:, place] for name, place in zip(names, places, strict=True)]).reshape(
        -1, 2, cells
    )
    middles = corners.mean(1)
    radii = np.maximum(corners[:, 1] - middles, middles - corners[:, 0])

    def over_cells(part: Expression) -> Array:
        return np.array(enclose(part, dict(zip(names, map(tuple, corners), strict=True)))).reshape(2, -1)

    def at_middles(part: Expression) -> Array:
        bounds = enclose(part, {name: (middle, middle) for name, middle in zip(names, middles, strict=True)})
        return np.array(bounds).reshape(2, -1)

    first = [derivative(expression, name) for name in names]
    gradient = np.array([at_middles(part) for part in first]).reshape(-1, 2, cells)
    bounds = at_middles(expression) + np.array([[-1], [1]]) * (np.ptp(gradient, axis=1) * radii).sum(0)
    blame = np.zeros_like(radii)
    for i, j in combinations_with_replacement(range(len(names)), 2):
        low, high = over_cells(derivative(first[i], names[j])) * radii[i] * radii[j]
        size = np.maximum(-low, high)
        bounds += np.array([np.minimum(low, 0) / 2, np.maximum(high, 0) / 2] if i == j else [-size, size])
        blame[[i, j]] += size
    smooth = np.isfinite(bounds).all(0)
    for comparison in conditions(expression):
        smooth &= np.ptp(over_cells(comparison), axis=0) == 0
    slopes = np.nan_to_num(gradient.mean(1), posinf=0, neginf=0)
    slopes[:, ~smooth & ~(np.abs(slopes * radii).sum(0) <= np.ptp(over_cells(expression), axis=0))] = 0
    tilt = np.abs(slopes * radii).sum(0)
    bounds = np.where(smooth, bounds, over_cells(expression) + np.array([-tilt, tilt]))
    values = bounds.mean(0) - (slopes * (middles - corners[:, 0])).sum(0)
    swing = (np.ptp(corners, axis=(1, 2)) @ np.abs(slopes)).max()
    rounding = 8 * (len(names) + 3) * ROUNDOFF * (np.abs(bounds).max() + swing)
    errors = np.nan_to_num((np.ptp(bounds, axis=0) / 2 + np.nan_to_num(rounding)) * SAFETY, nan=np.inf)
    worst = errors.argmax()
    return Grid(slices, values, slopes, errors, blame[:, worst] + 1e-300 if smooth[worst] else np.ones(len(names)))
