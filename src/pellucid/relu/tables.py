"""A function of one value on a grid so fine that, provably, nothing of note happens between its points."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pellucid.data.columns import Array
from pellucid.expressions.calculus import derivative
from pellucid.expressions.evaluation import evaluate
from pellucid.expressions.intervals import enclose
from pellucid.expressions.tree import Expression, Symbol

ARGUMENT = Symbol("u")
BLOCK = 4096


@dataclass(frozen=True)
class TabulatedFunction:
    expression: Expression  # in ARGUMENT, with no kink or jump written into it

    @cached_property
    def slope(self) -> "TabulatedFunction":
        return TabulatedFunction(derivative(self.expression, ARGUMENT.name))

    def __call__(self, x: Array) -> Array:
        return evaluate(self.expression, {ARGUMENT.name: x}, len(x))

    def bounds(self, starts: Array, ends: Array) -> Array:
        """The least and the greatest value on each cell, shape (2, cells)."""
        blocks = (slice(first, first + BLOCK) for first in range(0, len(starts), BLOCK))
        return np.hstack([enclose(self.expression, {ARGUMENT.name: (starts[b], ends[b])}) for b in blocks])


def refined(
    low: float, high: float, gaps: Callable[[Array, Array], Array], precision: float, most: int
) -> tuple[Array, float] | None:
    """A grid on whose cells `gaps` is within `precision`, and the largest gap. None if it takes over `most` cells.

    A gap is NaN where it is not known. It stays above `precision` only on a cell that is too narrow to divide.
    """
    grid = np.linspace(low, high, 65)
    starts, ends, done, largest = grid[:-1], grid[1:], [np.array([high])], 0.0
    while len(starts):
        gap = np.nan_to_num(gaps(starts, ends), nan=np.inf, posinf=np.inf)
        settled = (gap <= precision) | (ends <= np.nextafter(starts, np.inf))
        done.append(starts[settled])
        largest = max(largest, gap.max(initial=0.0, where=settled))
        starts, ends = starts[~settled], ends[~settled]
        pieces = np.ceil(np.sqrt(gap[~settled] / precision).clip(2, 8)).astype(int)
        if sum(map(len, done)) + pieces.sum() > most:
            return None
        cell = np.repeat(np.arange(len(pieces)), pieces)
        place = np.arange(len(cell)) - np.repeat(pieces.cumsum() - pieces, pieces)
        cuts = np.minimum(starts[cell] + (ends - starts)[cell] * (place / pieces[cell]), ends[cell])
        starts, ends = cuts, np.where(place == pieces[cell] - 1, ends[cell], np.roll(cuts, -1))
    return np.unique(np.concatenate(done)), float(largest)
