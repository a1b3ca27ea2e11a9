"""Each row's nearest others, and points on the way to them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from pellucid.data.columns import Array, Positions
from pellucid.numerics.samples import spanning_rows
from pellucid.numerics.scores import spread

DIRECTIONS = 8  # in which nearness is judged; in more, a tree is no faster than comparing all pairs
NEIGHBOURS = 10
MOST_ROWS = 4000
FEW_LEVELS, STRAY = 30, 1.5


def nearest_rows(x: Array, count: int, ranked: bool = True, of: Positions | None = None) -> Positions:
    """For each row, or each `of` them, up to `count` others that are about the nearest, or else itself."""
    if ranked:
        ordered = np.sort(x, axis=0).T
        z = np.array(
            [np.searchsorted(o, c) + np.searchsorted(o, c, "right") for o, c in zip(ordered, x.T, strict=True)]
        )
        z = z.T.astype(float)
    else:
        z = (x - x.min(0)) / (np.ptp(x, axis=0) + 1e-300)
        z /= z.std(0) + 1e-300
    if z.shape[1] > DIRECTIONS and len(z) > 1:
        z = z @ np.linalg.eigh(np.cov(z.T))[1][:, -DIRECTIONS:]
    own = np.arange(len(x)) if of is None else of
    near = KDTree(z).query(z[own], list(range(1, min(count + 1, len(x)) + 1)), eps=0.5)[1]
    others = np.where(near == own[:, None], near[:, :1], near)  # a row's twin may come before it
    return others[:, 1:] if len(x) > 1 else others


def mixtures(
    x: Array, count: int, rng: np.random.Generator, ranked: Sequence[int], shares: Array | None = None
) -> Array:
    """Up to `count` points that each mix a row, drawn by its share, with a near one, input by input.

    An input of few levels takes the level of either. Nearness is judged in the first of the `ranked` inputs.
    """
    z = (x - x.mean(0)) / [spread(column) or 1 for column in x.T]
    rows = rng.choice(len(x), count, p=None if shares is None else shares / shares.sum())
    near = nearest_rows(z[:, list(ranked[:DIRECTIONS]) or [0]], NEIGHBOURS, False, rows)
    partners = near[np.arange(count), rng.integers(near.shape[1], size=count)]
    steps, levels = rng.random((count, x.shape[1])), np.array([len(np.unique(column)) for column in x.T])
    steps = np.where(levels > FEW_LEVELS, steps, steps.round())
    # Where inputs are tied to each other, a mixture may break the tie. Mahalanobis's distance shows those.
    variances, axes = np.linalg.eigh(z.T @ z / len(z))
    whitening = axes / np.sqrt(np.maximum(variances, 1e-12))
    distances = np.square((z[rows] + steps * (z[partners] - z[rows])) @ whitening).sum(1)
    own = np.square(z @ whitening).sum(1)
    plausible = distances <= STRAY * np.maximum(np.maximum(own[rows], own[partners]), x.shape[1])
    return np.where(steps == 1, x[partners], x[rows] + steps * (x[partners] - x[rows]))[plausible]


@dataclass(frozen=True, eq=False)
class Segments:
    """Points between neighbouring rows. With correlated inputs they fill much less than the box of the ranges."""

    rows: Array  # distinct
    starts: Positions  # (points,) among `rows`
    ends: Positions
    points: Array
    inside: np.ndarray  # whether a point lies between its two rows, and not past one

    @classmethod
    def among(cls, x: Array, count: int, margin: float = 0.0, fixed: np.ndarray | None = None) -> "Segments":
        """A `margin` reaches that share of the way past a row, within each input's range.

        An input of two values, or one marked as `fixed`, keeps the value of the starting row.
        """
        rng = np.random.default_rng(0)
        rows = np.unique(x[spanning_rows(x, MOST_ROWS, rng)], axis=0)
        low, high = rows.min(0), rows.max(0)
        near = np.hstack([nearest_rows(rows, NEIGHBOURS, ranked) for ranked in (True, False)])
        starts = rng.permutation(max(count, len(rows)))[:count] % len(rows)
        ends = near[starts, rng.integers(near.shape[1], size=count)]
        moving = ~((rows == low) | (rows == high)).all(0) & (True if fixed is None else ~fixed)
        steps = rng.uniform(-margin, 1, (count, 1)) * moving
        return cls(
            rows,
            starts,
            ends,
            np.clip(rows[starts] + steps * (rows[ends] - rows[starts]), low, high),
            steps.min(1) >= 0,
        )
