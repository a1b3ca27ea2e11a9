"""New points that could have come from the same source as a table's rows."""

import numpy as np
from scipy.spatial import KDTree

from pellucid.data.columns import Array, Positions
from pellucid.numerics.region import Region
from pellucid.numerics.scores import spread

NEIGHBOURS = 12  # with fewer, points lie nearer to the rows than new rows do; with more, they stray from them
DRAWS = 10  # for each point that is to lie within limits


def points_like(x: Array, near: Positions, rng: np.random.Generator, scales: Array | None = None) -> Array:
    """One point near each of the rows `near`, drawn from a normal distribution fitted to that row's neighbours.

    So inputs that move together in the rows do so in the points. Each input stays in its range, and one that takes a
    few levels keeps to them. `scales` multiply the inputs in distances; by default they standardise.
    """
    z = (x - x[0]) * (1 / _spreads(x) if scales is None else scales)
    anchors, which = np.unique(near, return_inverse=True)
    count = min(NEIGHBOURS, len(x))
    neighbours = KDTree(z).query(z[anchors], range(1, count + 1))[1][which]
    shares = rng.normal(size=neighbours.shape) / np.sqrt(max(count - 1, 1))
    shares += 1 / count - shares.mean(1, keepdims=True)
    drawn = x[near] + sum(
        share[:, None] * (x[rows] - x[near]) for share, rows in zip(shares.T, neighbours.T, strict=True)
    )
    levels = [np.unique(column) for column in x.T]
    points = np.column_stack([_among(column, own, len(x)) for column, own in zip(drawn.T, levels, strict=True)])
    flags = np.flatnonzero([len(own) == 2 for own in levels])
    high = x.max(0)[flags]
    odd = np.flatnonzero(_contradictory(points[:, flags] == high, x[:, flags] == high))
    points[np.ix_(odd, flags)] = x[np.ix_(near[odd], flags)]
    return points


def points_among(x: Array, count: int, rng: np.random.Generator) -> Array:
    """Points like the rows, spread evenly over them. Where one falls outside their region, its row stands in."""
    near = np.resize(rng.permutation(len(x)), count)
    points = points_like(x, near, rng)
    return np.where(Region(x).outside(points)[:, None], x[near], points)


def points_within(x: Array, low: Array, high: Array, count: int, rng: np.random.Generator) -> Array:
    """Up to `count` distinct points like the rows, with each input within its limits, which may be equal or infinite.

    Where too few lie within them, the nearest are moved in, so that the other inputs suit the limited ones.
    """
    points = points_among(x, count * (DRAWS if np.isfinite([low, high]).any() else 1), rng)
    moved = points.clip(low, high)
    distances = np.linalg.norm((moved - points) / _spreads(x), axis=1)
    nearest = np.argsort(distances, kind="stable")[: np.clip(np.sum(distances == 0), count // 4, count)]
    moved = moved[nearest]
    for index in np.flatnonzero(np.isfinite(high - low) & ((low > x.max(0)) | (high < x.min(0)))):
        moved[:, index] = rng.uniform(low[index], high[index], len(moved))  # no row is there, so try all of it
    return np.unique(moved, axis=0)


def _spreads(x: Array) -> Array:
    return np.array([spread(column) or 1 for column in x.T])


def _among(values: Array, levels: Array, rows: int) -> Array:
    """The nearest level if levels repeat, as settings do, and otherwise the nearest value in their range."""
    if len(levels) > max(rows / 2, 2):
        return values.clip(levels[0], levels[-1])
    return levels[np.searchsorted(levels[:-1] + np.diff(levels) / 2, values)]


def _contradictory(flags: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Whether each point's two-valued inputs break a rule that every row obeys, as two labels of one column would."""
    states, known_states = (np.hstack([each, ~each]).astype(float) for each in (flags, known))
    never_together = known_states.T @ known_states == 0
    totals = known.sum(1)
    return (states @ never_together * states).any(1) | ~np.isin(flags.sum(1), totals)
