"""The best few of a set of columns, by description length. The rows are first compressed to one for each column.

The search's beam, in `search/pursuit.py`, skims thousands of columns for sets of a few. This is exact among a few
hundred that are nearly collinear.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.linalg.lapack import dgeqrt

from pellucid.data.columns import Array
from pellucid.formulas.criterion import Criterion

BLOCK_ROWS = 5000
DEPENDENT = 1e-11  # a unit column this close to the span of others adds nothing but rounding error


@dataclass(frozen=True, eq=False)
class Subset:
    members: tuple[int, ...]
    error: float
    length: float


class Subsets:
    """Plain monomials are nearly collinear, so no greedy path can be trusted. Both are tried, then mended by swaps."""

    def __init__(self, columns: Array, target: Array, prices: Array, rule: Criterion) -> None:
        """`columns` have unit length, and the square of a residual's length is the error."""
        triangle = np.empty((0, columns.shape[1] + 1))
        for rows in (slice(start, start + BLOCK_ROWS) for start in range(0, len(target), BLOCK_ROWS)):
            stacked = np.empty((len(triangle) + len(target[rows]), triangle.shape[1]), order="F")
            stacked[: len(triangle)] = triangle
            stacked[len(triangle) :, :-1], stacked[len(triangle) :, -1] = columns[rows], target[rows]
            triangle = np.triu(dgeqrt(min(32, *stacked.shape), stacked, overwrite_a=True)[0][: stacked.shape[1]])
        self._columns, self._target, self._prices, self._rule = triangle[:, :-1], triangle[:, -1], prices, rule

    def best(self, superset: list[int]) -> Subset:
        shortest = min(self.shrinking(self.independent(superset)), key=lambda subset: subset.length)
        return min(self._improved(shortest), self._improved(self._scored(())), key=lambda subset: subset.length)

    def shrinking(self, members: tuple[int, ...]) -> list[Subset]:
        """Backward elimination: the set, then the set without its least useful member, and so on down to none."""
        basis, triangle = np.linalg.qr(self._columns[:, members])
        duals, along = _inverse(triangle), basis.T @ self._target
        error, remaining, path = self._scored(members).error, list(members), []
        while remaining:
            path.append(self._scored(tuple(remaining), error))
            directions = duals / np.linalg.norm(duals, axis=1, keepdims=True)
            losses = np.square(directions @ along)
            worst = int(np.argmin(self._rule.misfit(error + losses) - self._prices[remaining]))
            duals = np.delete(duals - np.outer(duals @ directions[worst], directions[worst]), worst, 0)
            error += float(losses[worst])
            del remaining[worst]
        return [*path, self._scored(())]

    def independent(self, members: list[int]) -> tuple[int, ...]:
        """Without each column that the earlier ones span."""
        basis, kept = np.empty((len(self._target), 0)), []
        for member in members:
            column = self._columns[:, member]
            for _ in range(2):
                column = column - basis @ (basis.T @ column)
            if (size := np.linalg.norm(column)) > DEPENDENT:
                basis = np.column_stack([basis, column / size])
                kept.append(member)
        return tuple(kept)

    def _scored(self, members: tuple[int, ...], error: float | None = None) -> Subset:
        if error is None:
            basis = np.linalg.qr(self._columns[:, members])[0]
            error = float(np.sum(np.square(self._target - basis @ (basis.T @ self._target))))
        return Subset(members, error, float(self._rule.length(self._prices[list(members)].sum(), error, len(members))))

    def _improved(self, subset: Subset) -> Subset:
        subset = self._scored(subset.members)
        while True:
            rival = min(map(self._scored, self._moves(subset)), key=lambda moved: moved.length, default=subset)
            if rival.length > subset.length - 1e-6:
                return subset
            subset = rival

    def _moves(self, subset: Subset) -> list[tuple[int, ...]]:
        """The best addition, the best removal and the best swap, each found for all columns at once."""
        members, count, rule = list(subset.members), len(subset.members), self._rule
        basis, triangle = np.linalg.qr(self._columns[:, members])
        spanned = basis.T @ self._columns
        fresh = self._columns - basis @ spanned
        pulls = (self._target - basis @ (basis.T @ self._target)) @ fresh
        left = np.einsum("ij,ij->j", fresh, fresh)
        price = self._prices[members].sum()
        usable = np.where(left > DEPENDENT**2, self._prices, np.inf)
        moves = []
        if count < rule.rows - 2:
            lengths = rule.length(price + usable, subset.error - pulls**2 / (left + 1e-300), count + 1)
            moves += [(*members, int(np.argmin(lengths)))] if np.isfinite(lengths.min()) else []
        if count:
            duals = _inverse(triangle)
            directions = duals / np.linalg.norm(duals, axis=1, keepdims=True)  # what only each member spans
            lost, regained = directions @ (basis.T @ self._target), directions @ spanned
            dropped, rest = subset.error + lost**2, price - self._prices[members]
            worst = int(np.argmin(rule.length(rest, dropped, count - 1)))
            room = left + regained**2
            errors = dropped[:, None] - (pulls + lost[:, None] * regained) ** 2 / (room + 1e-300)
            offered = np.where(room > DEPENDENT**2, self._prices, np.inf)
            offered[:, members] = np.inf
            lengths = rule.length(rest[:, None] + offered, errors, count)
            out, into = divmod(int(np.argmin(lengths)), len(left))
            moves.append(tuple(np.delete(members, worst).tolist()))
            moves += [(*np.delete(members, out).tolist(), into)] if np.isfinite(lengths.min()) else []
        return moves


def validated_subset(columns: Array, target: Array, fitted: int, prices: Array, rule: Criterion) -> Subset:
    """Backward elimination in which only the first `fitted` rows set the coefficients, and all rows judge them."""
    members, path = list(range(columns.shape[1])), []
    basis, triangle = np.linalg.qr(columns[:fitted])
    duals, along = np.linalg.pinv(triangle, rcond=1e-14), target[:fitted] @ basis
    images = columns @ duals  # orthonormal over the fitted rows
    residuals = target - images @ along
    gram, pulls, error = images.T @ images, residuals @ images, float(residuals @ residuals)
    while True:
        path.append(Subset(tuple(members), error, float(rule.length(prices[members].sum(), error, len(members)))))
        if not members:
            return min(path, key=lambda subset: subset.length)
        directions = duals / (np.linalg.norm(duals, axis=1, keepdims=True) + 1e-300)
        lost, spreads = directions @ along, directions @ gram
        errors = error + 2 * lost * (directions @ pulls) + lost**2 * np.einsum("ij,ij->i", spreads, directions)
        worst = int(np.argmin(rule.misfit(errors) - prices[members]))
        error, pulls = float(errors[worst]), pulls + lost[worst] * spreads[worst]
        duals = np.delete(duals - np.outer(duals @ directions[worst], directions[worst]), worst, 0)
        del members[worst]


def _inverse(triangle: Array) -> Array:
    return linalg.solve_triangular(triangle, np.eye(len(triangle)), check_finite=False)
