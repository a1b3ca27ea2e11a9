"""Finding a set of monomials that holds the answer, without ever building them all.

Terms here are products of each input's own orthonormal polynomials. A term then shows in the residuals by itself,
wherever the inputs lie and whatever their size, and a set closed under division spans the same space as its monomials.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from pellucid.data.columns import Array
from pellucid.formulas.taylor.monomials import Powers, columns, count_up_to, divisors, raised, up_to
from pellucid.formulas.taylor.prices import PricedTerms

MOST_TERMS = 260
SCREEN_WIDTH = 330  # the screen covers products of two sets of this many terms: order 4 in 24 inputs
BLOCK_CELLS, SCREEN_ROWS = 2**17, 2500  # worked on at a time, to stay in the cache
SHORTLIST = 40
LEADING = 24  # inputs; the others are tried when these gain nothing
SUSPECTS, TELLING = 12, 12.0  # the latter is a chi-square on two degrees of freedom
DIVISOR_PRICE = 1.0  # a term brings its divisors along, which use up the room
GENEROSITY = 0.7  # the share of its price that a term must earn here; the final choice is stricter


def orthonormal_table(column: Array, weights: Array, degree: int) -> Array:
    """The polynomials that are orthonormal over these rows, (degrees, rows), for as far as distinct values allow."""
    z = (column - column.mean()) / (np.ptp(column) or 1)
    table = np.ones((1, len(z)))
    for _ in range(min(degree, len(np.unique(column)) - 1)):
        following = z * table[-1]
        for _ in range(2):
            following = following - (table @ (weights * following) / len(z)) @ table
        size = np.sqrt(np.mean(weights * following**2))
        if size < 1e-7:
            break
        table = np.vstack([table, following / size])
    return table


class TermGrowth:
    """Forward selection in rounds. Each shortlists terms by their correlation with the residuals, then tries those."""

    def __init__(
        self,
        tables: Sequence[Array],
        target: Array,
        weights: Array,
        ranked: Sequence[int],
        order: int,
        rule: PricedTerms,
    ) -> None:
        """`ranked` lists the inputs, the one that the network leans on most first."""
        self._tables, self._ranked, self._order, self._rule = tables, ranked, order, rule
        self._root = np.sqrt(weights / len(weights))[:, None]
        self._most = min(MOST_TERMS, len(target) - 2)
        self._basis, self._residuals = np.empty((len(target), 0)), target * self._root[:, 0]
        self.terms: set[Powers] = set()
        self._take([(0,) * len(tables)])

    @property
    def error(self) -> float:
        return float(self._residuals @ self._residuals)

    def allows(self, powers: Powers) -> bool:
        return sum(powers) <= self._order and all(p < len(t) for p, t in zip(powers, self._tables, strict=True))

    def neighbours(self, among: Sequence[int]) -> set[Powers]:
        """New terms one or two degrees further in one of these inputs. Two, as an even function skips every other."""
        return {
            raised(term, index, by)
            for term in self.terms
            for by in (1, 2)[: self._order - sum(term)]
            for index in among
            if term[index] + by < len(self._tables[index])
        } - self.terms

    def run(self) -> None:
        while self.error > self._rule.floor and any(map(self._round, self._shortlists())):
            pass

    def _shortlists(self) -> Iterator[list[Powers]]:
        """The cheapest to draw up comes first."""
        yield self._nearby(self._ranked[:LEADING])
        yield self._screened()
        if len(self._ranked) > LEADING:
            yield self._nearby(self._ranked[LEADING:])

    def _nearby(self, among: Sequence[int]) -> list[Powers]:
        pool = sorted(self.neighbours(among))
        pull = self._residuals * self._root[:, 0]
        scores = []
        weights, step = np.square(self._root[:, 0]), max(BLOCK_CELLS // len(pull), 1)
        for start in range(0, len(pool), step):
            block = columns(pool[start : start + step], self._tables)
            scores.append(np.square(pull @ block) / (weights @ np.square(block, out=block) + 1e-12))
        return [pool[index] for index in np.argsort(-np.concatenate([[], *scores]), kind="stable")[:SHORTLIST]]

    def _screened(self) -> list[Powers]:
        """Terms that no lower one hints at. Each is a product of two halves, so one matrix product scores them all."""
        found: dict[Powers, float] = {}
        suspects = self._suspects()
        for half in range(1, (self._order + 1) // 2 + 1):
            among = [j for rank, j in enumerate(suspects, 1) if count_up_to(half, rank) <= SCREEN_WIDTH]
            if count_up_to(half + 1, len(among)) <= SCREEN_WIDTH and 2 * half < self._order:
                continue  # the next screen covers this one
            halves = list(filter(self.allows, up_to(half, among, len(self._tables))))
            scores, listed = self._pair_scores(halves), 0
            best = np.flatnonzero(scores >= np.quantile(scores, max(0, 1 - 60 * SHORTLIST / scores.size)))
            for place in best[np.argsort(-scores.ravel()[best], kind="stable")]:
                first, second = divmod(int(place), len(halves))
                powers = tuple(a + b for a, b in zip(halves[first], halves[second], strict=True))
                if powers not in self.terms and powers not in found and self.allows(powers):
                    found[powers], listed = float(scores[first, second]), listed + 1
                    if listed == SHORTLIST:
                        break
        return sorted(found, key=found.__getitem__, reverse=True)[: 2 * SHORTLIST]

    def _pair_scores(self, halves: list[Powers]) -> Array:
        """The squared correlation of each product of two halves with the residuals, in the upper triangle."""
        pulls, sizes = np.zeros((2, len(halves), len(halves)), np.float32)
        pull, step = (self._residuals / np.sqrt(self.error)).astype(np.float32), SCREEN_ROWS
        for rows in (slice(start, start + step) for start in range(0, len(pull), step)):
            block = columns(halves, [table[:, rows] for table in self._tables]) * np.sqrt(self._root[rows])
            block = block.astype(np.float32)
            pulls += block.T @ (block * pull[rows, None])
            block *= block
            sizes += block.T @ block
        return np.triu(np.square(pulls) / (sizes + 1e-12))

    def _suspects(self) -> list[int]:
        """The inputs in the order of the screen. One in a missing product shows in the size of the residuals."""
        squares = np.square(self._residuals / np.sqrt(self.error))
        squares = (squares - squares.mean()) / (np.linalg.norm(squares - squares.mean()) or 1)
        signs = {index: np.square(self._tables[index][1:3] @ squares).sum() for index in self._ranked}
        telling = [j for j in sorted(signs, key=signs.__getitem__, reverse=True)[:SUSPECTS] if signs[j] > TELLING]
        return list(dict.fromkeys([*telling, *self._ranked]))

    def _round(self, shortlist: list[Powers]) -> bool:
        """Take the best of the shortlist for as long as they earn their price. Returns whether any did."""
        fresh, sizes = self._fresh(shortlist)
        prices = GENEROSITY * np.array([self._rule.price(powers) for powers in shortlist])
        prices += DIVISOR_PRICE * np.array([max(len(divisors(powers) - self.terms) - 1, 0) for powers in shortlist])
        took = False
        while shortlist:
            left = np.einsum("ij,ij->j", fresh, fresh)
            gains = np.square(self._residuals @ fresh) / np.maximum(left, 1e-16 * sizes + 1e-300)
            profits = self._rule.misfit(self.error) - self._rule.misfit(self.error - gains) - prices
            best = int(np.argmax(profits))
            if profits[best] <= 0:
                break
            prices[best] = np.inf
            needed = sorted(divisors(shortlist[best]) - self.terms)
            if needed and len(self.terms) + len(needed) <= self._most:
                added = self._take(needed)
                fresh -= added @ (added.T @ fresh)
                took = True
        return took

    def _fresh(self, terms: list[Powers]) -> tuple[Array, Array]:
        """The part of each term that those already taken do not span, and each whole term's square."""
        block = columns(terms, self._tables) * self._root
        sizes = np.einsum("ij,ij->j", block, block)
        for _ in range(2):
            block -= self._basis @ (self._basis.T @ block)
        return block, sizes

    def _take(self, terms: list[Powers]) -> Array:
        block, sizes = self._fresh(terms)
        left, values, _ = np.linalg.svd(block / np.sqrt(sizes + 1e-300), full_matrices=False)
        added = left[:, values > 1e-9]
        self._basis = np.hstack([self._basis, added])
        self._residuals = self._residuals - added @ (added.T @ self._residuals)
        self.terms.update(terms)
        return added
