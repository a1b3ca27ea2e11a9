"""Where the rows fall into two or three regimes, found with a plain surface in each: a quadratic or a power law."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise, product

import numpy as np

from pellucid.data.columns import Array, Positions
from pellucid.expressions.tree import Expression, Symbol, call
from pellucid.formulas.constants import Problem
from pellucid.formulas.taylor.monomials import scaled_columns, up_to
from pellucid.numerics.samples import some_rows

CUTS, FEWEST_ROWS = 48, 5  # places tried along a quantity; and rows in a regime
LEVEL, LEVEL_SHARE = 1.6, 0.1  # a level stretch has at most this many times the noise, and this share of the rows
MOST_ROWS, ROUNDS = 1300, 8


@dataclass(frozen=True, eq=False)
class Partition:
    regimes: Positions  # of each row, from 0
    values: Array  # of the surfaces, each in its regime
    nats: float
    quantity: Expression | None = None  # along which the regimes follow each other, if they do
    cuts: tuple[float, ...] = ()


class Surfaces:
    """Each kind is linear in its constants, for the target or its logarithm, so a regime needs only sums over rows."""

    def __init__(self, problem: Problem, names: Sequence[str]) -> None:
        self.problem, self.names = problem, names
        x, y = problem.x[:, [list(problem.inputs).index(name) for name in names]], problem.targets
        self.x, count, self._root = x, len(names), np.sqrt(problem.weights / problem.weights.mean()) / problem.size
        tables = [
            scaled_columns(up_to(degree, range(count), count), x - x.mean(0)) for degree in range(3 + (count == 1))
        ]
        self._kinds = [(table, False) for table in tables]
        self._sign = 1.0 if y.sum() > 0 else -1.0
        logs = np.where(x.min(0) > 0, np.log(np.abs(x) + 1e-300), x)
        for z in (x, logs) if (logs != x).any() else (x,):
            self._kinds.append((scaled_columns(up_to(1, range(count), count), z - z.mean(0)), True))
        positive, size = self._sign * y > 0, np.abs(y) + 1e-300
        self._rows = [  # weighted columns, then the target; a row on the wrong side of zero is missed whole
            np.column_stack([table, np.log(size)]) * (self._root * size * positive)[:, None]
            if logarithmic else np.column_stack([table, y]) * self._root[:, None]
            for table, logarithmic in self._kinds
        ]  # fmt: skip
        self._missed = np.square(self._root * y * ~positive)

    def partitions(self, smooth: Array) -> list[Partition]:
        """The best first. `smooth` holds some fit's values: a law that is clipped changes regime at some level."""
        found = [each for quantity, values in self._quantities(smooth) for each in self._along(quantity, values)]
        pairs = sorted((each for each in found if len(each.cuts) == 1), key=lambda each: each.nats)
        crossed = (self._crossing(each.regimes, pick) for each in pairs[:2] for pick in (np.argmin, np.argmax))
        found += filter(None, crossed) if len(self.names) > 1 else ()
        return sorted(found, key=lambda each: each.nats)

    def onsets(self, noise: float) -> Iterator[Partition]:
        """Where the rows stay level, within a share `noise` of their variance, up to some value of an input or from it.

        A law that sets in gently there is no plain surface, so `partitions` would not place it.
        """
        weights, y = np.square(self._root), self.problem.targets
        allowed = LEVEL * noise * np.sum(weights * np.square(y - np.average(y, weights=weights))) / len(y)
        for (name, column), side in product(zip(self.names, self.x.T, strict=True), (1, -1)):
            order = np.argsort(side * column, kind="stable")
            total, first, second = (np.cumsum((weights * (y - y[order[0]]) ** k)[order]) for k in range(3))
            level = np.flatnonzero(second - first**2 / (total + 1e-300) <= allowed * np.arange(len(y)))
            if max(LEVEL_SHARE * len(y), FEWEST_ROWS) <= (count := level.max(initial=0)) <= len(y) - 2 * FEWEST_ROWS:
                cut = float(column[order[count]])
                yield self._fitted((column > cut).astype(np.intp), Symbol(name), (cut,))

    def whole(self) -> Partition:
        return self._fitted(np.zeros(len(self.x), np.intp))

    def _quantities(self, smooth: Array) -> Iterator[tuple[Expression | None, Array]]:
        columns = dict(zip(map(Symbol, self.names), self.x.T, strict=True))
        yield from columns.items()
        for (a, first), (b, second) in combinations(columns.items(), 2):
            yield call("mul", a, b), first * second
            if first.min() > 0 or second.min() > 0:
                yield (call("div", a, b), first / second) if second.min() > 0 else (call("div", b, a), second / first)
            if 0.2 < first.std() / second.std() < 5:
                yield call("add", a, call("neg", b)), first - second
        if len(columns) > 1:
            yield None, smooth

    def _along(self, quantity: Expression | None, values: Array) -> Iterator[Partition]:
        """The best single cut, and the best pair."""
        some = some_rows(len(values), MOST_ROWS)
        order = some[np.argsort(values[some], kind="stable")]
        ordered, count = values[order], len(order)
        gaps = np.flatnonzero(np.diff(ordered) > 0) + 1
        gaps = gaps[(gaps >= FEWEST_ROWS) & (gaps <= count - FEWEST_ROWS)]
        if not len(gaps):
            return
        sums = [
            np.cumsum(np.r_[np.zeros((1, r.shape[1], r.shape[1])), r[order, :, None] * r[order, None]], 0)
            for r in self._rows
        ]
        missed = np.r_[0, np.cumsum(self._missed[order])]

        def squares(starts: Positions, ends: Positions) -> Array:
            left = [
                _left(each[ends] - each[starts]) + (missed[ends] - missed[starts]) * logarithmic
                for each, (_, logarithmic) in zip(sums, self._kinds, strict=True)
            ]
            spare = [
                np.maximum(1 - 2 * table.shape[1] / np.maximum(ends - starts, 1), 1e-9) for table, _ in self._kinds
            ]
            return np.where(ends - starts >= FEWEST_ROWS, np.min(np.divide(left, np.square(spare)), axis=0), np.inf)

        tried = np.unique(gaps[np.linspace(0, len(gaps) - 1, CUTS).astype(int)])
        below, above = squares(0 * tried, tried), squares(tried, 0 * tried + count)
        first, second = (2 * each for each in np.triu_indices((len(tried) + 1) // 2, 1))
        options = [[int(tried[np.argmin(below + above)])]]
        if len(first):
            best = int(np.argmin(below[first] + squares(tried[first], tried[second]) + above[second]))
            options.append([int(tried[first[best]]), int(tried[second[best]])])
        for cuts in options:
            for place in range(len(cuts)):  # among all the gaps nearby, as a jump must be placed exactly
                low, high = [0, *cuts, count][place : place + 3 : 2]
                near = gaps[(np.abs(gaps - cuts[place]) <= 2 * count / CUTS + 1) & (low < gaps) & (gaps < high)]
                cuts[place] = int(near[np.argmin(squares(0 * near + low, near) + squares(near, 0 * near + high))])
            places = tuple(float(ordered[cut - 1] + ordered[cut]) / 2 for cut in cuts)
            if all(b - a >= FEWEST_ROWS for a, b in pairwise([0, *cuts, count])):
                yield self._fitted(np.searchsorted(places, values), quantity, places)

    def _crossing(self, regimes: Positions, pick: Callable[..., Positions]) -> Partition | None:
        """Where the law is the lesser or the greater of two surfaces: fits and assigns the rows in turn."""
        for _ in range(ROUNDS):
            surfaces = [self._surface(regimes == regime, beyond=True)[0] for regime in (0, 1)]
            before, regimes = regimes, pick(surfaces, axis=0)
            if np.bincount(regimes, minlength=2).min() < FEWEST_ROWS:
                return None
            if np.array_equal(before, regimes):
                break
        return self._fitted(regimes)

    def _fitted(
        self, regimes: Positions, quantity: Expression | None = None, cuts: tuple[float, ...] = ()
    ) -> Partition:
        values, constants = (
            np.empty(len(regimes)),
            2.0 * regimes.max() + (quantity is not None and not isinstance(quantity, Symbol)),
        )
        for regime in range(regimes.max() + 1):
            surface, count = self._surface(regimes == regime)
            values[regimes == regime], constants = surface[regimes == regime], constants + count
        error, weights = (
            float(np.square(self._root * (self.problem.targets - values)).sum()),
            self._root[self._root > 0],
        )
        nats = len(regimes) / 2 * math.log(error + 1e-24) + constants * math.log(len(regimes)) - np.log(weights).sum()
        return Partition(regimes, values, nats if math.isfinite(nats) else math.inf, quantity, cuts)

    def _surface(self, rows: np.ndarray, beyond: bool = False) -> tuple[Array, int]:
        """The best surface for some rows, at all rows, and its constants. Only a plain one holds `beyond` them."""
        options = []
        for (table, logarithmic), weighted in zip(self._kinds, self._rows, strict=True):
            if table.shape[1] < rows.sum() and not (beyond and table.shape[1] > len(self.names) + 1):
                values = table @ np.linalg.lstsq(weighted[rows, :-1], weighted[rows, -1])[0]
                values = self._sign * np.exp(values) if logarithmic else values
                error = np.nan_to_num(np.square(self._root * (self.problem.targets - values))[rows].sum(), nan=np.inf)
                options.append(
                    (
                        rows.sum() / 2 * math.log(error + 1e-24) + table.shape[1] * math.log(len(rows)),
                        values,
                        table.shape[1],
                    )
                )
        return min(options, key=lambda option: option[0])[1:]


def _left(sums: Array) -> Array:
    """The residual sum of squares, from a stack of Gram matrices whose last row is the target's."""
    normal, pulls = sums[:, :-1, :-1], sums[:, :-1, -1:]
    ridge = np.eye(normal.shape[1]) * (1e-11 * np.abs(normal).max((1, 2), keepdims=True) + 1e-300)
    return (
        np.maximum(sums[:, -1, -1] - (pulls * np.linalg.solve(normal + ridge, pulls)).sum((1, 2)), 0)
        + 1e-13 * sums[:, -1, -1]
    )
