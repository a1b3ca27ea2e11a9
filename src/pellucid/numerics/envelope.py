"""Where a table's rows lie, in a few numbers that can be saved and are none of the rows.

It is the part of a polytope around them that also lies in a ball around one of their small clusters.
"""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from pellucid.data.columns import Array
from pellucid.numerics.error_model import Mask
from pellucid.numerics.samples import some_rows, spanning_rows
from pellucid.numerics.scores import spread

MOST_ROWS, MOST_PAIRS, MOST_PATCHES = 20_000, 66, 150
FEWEST_IN_PATCH = 3  # so that no centre is a row
GAP = 6.0  # the volume of the largest gap that chance leaves, over that of a wide one between neighbours
FEW_LEVELS = 10  # of an input that was set, between which it may be set too
SLACK, SLACK_ROWS = 0.3, 5  # a face lies this many deviations beyond the last row, or as far as that many rows span
FLAT, TOUCHING = 1e-6, 1e-7  # in standard deviations: a direction in which the rows do not vary, and rounding
LEAST_SPREAD = 0.01


@dataclass(frozen=True, eq=False)
class Envelope:
    """All but `centre` and `units` are in standardised inputs."""

    centre: Array  # (inputs,)
    units: Array
    axes: Array  # (inputs, inputs): a principal direction in each column
    spreads: Array  # along each of those
    normals: Array  # (faces, inputs): a point is inside where its product with each is from `lows` to `highs`
    lows: Array
    highs: Array
    patches: Array  # (patches, inputs): the centres of balls, in whitened inputs
    radii: Array

    @classmethod
    def of(cls, x: Array) -> "Envelope":
        rows = np.unique(x[spanning_rows(x, MOST_ROWS, 0)], axis=0)
        centre, units = rows.mean(0), np.array([spread(column) or 1 for column in rows.T])
        standard = (rows - centre) / units
        _, sizes, axes = np.linalg.svd(np.vstack([standard, np.zeros((len(units),) * 2)]), full_matrices=False)
        normals = np.vstack([axes, _diagonals(standard.T @ standard / len(rows))])
        along = standard @ normals.T
        lows, highs = -_beyond(-along, along.std(0)), _beyond(along, along.std(0))
        solid = cls(centre, units, axes.T, sizes / len(rows) ** 0.5, normals, lows, highs, rows[:0], rows[:0, 0])
        white = solid._whitened(rows)
        patches, radii = _patches(white, solid._reach(rows, white))
        return replace(solid, patches=patches, radii=radii)

    def margins(self, x: Array) -> Array:
        """How far inside each face, and inside the patch that holds it best. Shape (points, any)."""
        along = (x - self.centre) / self.units @ self.normals.T
        inside = (self.radii - cdist(self._whitened(x), self.patches)).max(1, keepdims=True)
        return np.hstack([along - self.lows, self.highs - along, inside])

    def contains(self, x: Array, off_the_flat: bool = False) -> Mask:
        """With `off_the_flat`, a point need not obey what all rows obey exactly, such as shares that sum to one."""
        margins = self.margins(x)
        if off_the_flat:
            margins = np.delete(margins, np.flatnonzero(np.tile(self.highs - self.lows < 10 * FLAT, 2)), axis=1)
        return np.asarray((margins > -TOUCHING).all(1))

    def points(self, low: Array, high: Array, count: int, rng: np.random.Generator) -> Array:
        """Up to `count` points inside, with each input within its limits. Many lie on the faces."""
        if (middle := self._middle(low, high)) is None:
            return np.empty((0, len(low)))
        fixed, shapes = low == high, self.axes * np.where(self.spreads > FLAT, self.spreads, 0)
        draws = rng.normal(size=(count // 2, len(low)))
        draws -= draws @ np.linalg.pinv(shapes[fixed]) @ shapes[fixed]  # those that leave the fixed inputs alone
        steps = np.vstack(
            [box_points(low, high, count - len(draws), rng) - middle, 1.5 * draws @ shapes.T * self.units]
        )
        steps[:, fixed] = 0
        here, rates = (middle - self.centre) / self.units @ self.normals.T, steps / self.units @ self.normals.T
        rates = np.hstack([np.where(np.abs(rates) > TOUCHING / 10, rates, 0), steps])
        below, above = np.r_[self.lows - here, low - middle], np.r_[self.highs - here, high - middle]
        with np.errstate(all="ignore"):
            shares = np.where(rates == 0, 1, np.where(rates > 0, above, below) / rates).min(1).clip(0, 1)
        shares = shares * np.where(rng.random(count) < 0.3, rng.random(count), 1)
        points = np.unique(np.clip(middle + shares[:, None] * steps, low, high), axis=0)
        return points[self.contains(points)]

    def _middle(self, low: Array, high: Array) -> Array | None:
        """The point of the polytope that is deepest inside it, by a linear program."""
        from scipy.optimize import linprog  # a fifth of a second, which most runs are spared

        normals = np.vstack([self.normals, np.eye(len(low))])
        lows, highs = (
            np.r_[own, (box - self.centre) / self.units] for own, box in ((self.lows, low), (self.highs, high))
        )
        sides = np.c_[np.vstack([normals, -normals]), np.tile(highs - lows, 2)]
        bounds = [(None, None)] * len(low) + [(0, 1)]
        found = linprog(-np.eye(len(low) + 1)[-1], sides, np.r_[highs, -lows] + TOUCHING / 100, bounds=bounds)
        return np.clip(self.centre + self.units * found.x[:-1], low, high) if found.success else None

    def _whitened(self, x: Array) -> Array:
        return (x - self.centre) / self.units @ self.axes / np.maximum(self.spreads, LEAST_SPREAD)

    def _reach(self, rows: Array, white: Array) -> float:
        """How far from the rows a point may be: as far as they are from each other, or between an input's levels."""
        apart = KDTree(white).query(white[:: len(rows) // 500 + 1], k=[min(2, len(rows))])[0]
        halves = [np.diff(each).max(initial=0) / 2 * (len(each) <= FEW_LEVELS) for each in map(np.unique, rows.T)]
        between = np.linalg.norm(self._whitened(self.centre + np.diag(halves)))
        return max(GAP ** (1 / rows.shape[1]) * float(np.quantile(apart, 0.95)), SLACK, 1.1 * float(between))


def _patches(white: Array, reach: float) -> tuple[Array, Array]:
    """The centres of small clusters of rows, by k-means, and radii that hold their rows and `reach` around them."""
    centres = white[some_rows(len(white), int(np.clip(len(white) // 4, 1, MOST_PATCHES)))]
    for _ in range(6):
        nearest = KDTree(centres).query(white)[1]
        counts = np.bincount(nearest)
        kept = counts >= min(FEWEST_IN_PATCH, counts.max())
        centres = np.column_stack([np.bincount(nearest, column) for column in white.T])[kept] / counts[kept, None]
    distances, nearest = KDTree(centres).query(white)
    furthest = np.zeros(len(centres))
    np.maximum.at(furthest, nearest, distances)
    typical = np.bincount(nearest, distances, len(centres)) / np.bincount(nearest, None, len(centres)).clip(1)
    return centres, np.maximum(furthest + SLACK / 3, np.hypot(typical, reach))


def box_points(low: Array, high: Array, count: int, rng: np.random.Generator) -> Array:
    """Random points, many with inputs at their ends. An input that spans decades is also spread over those."""
    shares = (np.argsort(rng.random((count, len(low))), axis=0) + rng.random((count, len(low)))) / max(count, 1)
    wide = (low >= 0) & (high > 20 * low) & (rng.random((count, 1)) < 0.3)
    least = np.where(low > 0, low, high / 1e4)
    with np.errstate(all="ignore"):
        points = np.where(wide, least * (high / least) ** shares, low + shares * (high - low))
    at_end = rng.random(shares.shape) < rng.choice([0, 0.3, 0.9], (count, 1), p=[0.6, 0.3, 0.1])
    return np.clip(np.where(at_end, np.where(rng.random(shares.shape) < 0.5, low, high), points), low, high)


def _diagonals(correlation: Array) -> Array:
    """Directions in the plane of each pair of inputs, or of the most correlated pairs."""
    count = len(correlation)
    pairs = sorted(combinations(range(count), 2), key=lambda pair: -abs(correlation[pair]))[:MOST_PAIRS]
    turns = 2 if count > 6 else 8 if count > 2 else 32
    angles, made = np.pi * np.arange(turns) / turns, np.zeros((len(pairs), turns, count))
    for normals, pair in zip(made, pairs, strict=True):  # evenly spread once the pair's correlation is taken out
        wide, narrow = np.sqrt(1 + np.clip(correlation[pair], -0.9999, 0.9999) * np.array([1, -1]))
        both, apart = np.cos(angles) / wide, np.sin(angles) / narrow
        normals[:, pair] = np.c_[both + apart, both - apart]
    return (made / np.linalg.norm(made, axis=2, keepdims=True)).reshape(-1, count)


def _beyond(along: Array, deviations: Array) -> Array:
    """Where the rows end along each direction: at the last if they end abruptly, and further if they thin out."""
    last = np.sort(np.partition(along, -min(SLACK_ROWS, len(along)), axis=0)[-SLACK_ROWS:], axis=0)
    return last[-1] + np.minimum(last[-1] - last[0], SLACK * deviations)
