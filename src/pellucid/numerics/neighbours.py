"""Each row's nearest others, and points on the way to them."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from pellucid.data.columns import Array, Positions
from pellucid.numerics.samples import spanning_rows

DIRECTIONS = 8  # in which nearness is judged; in more, a tree is no faster than comparing all pairs
NEIGHBOURS = 10
MOST_ROWS = 4000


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


@dataclass(frozen=True, eq=False)
class Segments:
    """Points between neighbouring rows. With correlated inputs they fill much less than the box of the ranges."""

    rows: Array  # distinct
    starts: Positions  # (points,) among `rows`
    ends: Positions
    points: Array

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
        return cls(rows, starts, ends, np.clip(rows[starts] + steps * (rows[ends] - rows[starts]), low, high))
