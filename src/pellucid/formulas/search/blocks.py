"""Families of small formulas held as rows of values, and the ways to combine families into larger ones.

A family keeps only its cheapest members, and builds a member's tree only when asked.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np

from pellucid.data.columns import Array, Positions
from pellucid.formulas.search import tuning
from pellucid.formulas.search.trees import Sum, bracket, product, scaled, total


@dataclass(frozen=True, eq=False)
class Blocks:
    values: Array  # (blocks, rows)
    costs: Array  # (blocks,)
    tree: Callable[[int], Sum]

    def __len__(self) -> int:
        return len(self.costs)

    def take(self, chosen: Positions) -> "Blocks":
        return Blocks(self.values[chosen], self.costs[chosen], cache(lambda index: self.tree(int(chosen[index]))))

    def cheapest(self, count: int) -> "Blocks":
        return self.take(cheapest(self.costs, count))

    def distinct(self) -> "Blocks":
        """Without members that are undefined, constant, or a multiple of a cheaper one."""
        marks = np.abs(self.values @ _probes(self.values.shape[1]))
        lengths = np.sqrt(np.einsum("ij,ij->i", self.values, self.values))
        varying = marks[:, 0] < (1 - 1e-11) * lengths * np.sqrt(self.values.shape[1])
        usable = np.flatnonzero(varying & (lengths < 1e140) & (lengths > 1e-140))
        usable = usable[np.argsort(self.costs[usable], kind="stable")]
        marks = marks[usable, 1:] / lengths[usable, None]
        return self.take(usable[np.sort(np.unique(np.round(marks, 9) @ [1, 1j], return_index=True)[1])])

    def logarithms(self) -> "Blocks":
        """The values log|block|. The trees stay those of the blocks."""
        sizes = np.abs(self.values)
        np.maximum(sizes, 1e-12 * sizes.max(1, keepdims=True), out=sizes)
        return Blocks(np.log(sizes, out=sizes), self.costs, self.tree)

    @cached_property
    def single(self) -> tuple[Array, Array]:
        """The values, scaled to unit length and in single precision, and their squares."""
        values: Array = np.empty(self.values.shape, np.float32)
        np.multiply(self.values, np.einsum("ij,ij->i", self.values, self.values)[:, None] ** -0.5, out=values)
        values[np.abs(values) < 1e-12] = 0  # subnormal products are slow
        return values, values * values


@lru_cache(8)
def _probes(rows: int) -> Array:
    """A column of ones, and two without pattern."""
    return np.cos(np.outer(np.arange(rows) ** 2, [0.0, 1.0, 2.0]))


def cheapest(prices: Array, count: int) -> Positions:
    """At most `count` positions. A tie at the limit is left out whole, so that the order of columns does not count."""
    prices = np.round(prices, 6)
    limit = np.partition(prices, count)[count] if len(prices) > count else np.inf
    chosen = np.flatnonzero(prices < limit)
    return chosen if len(chosen) else np.flatnonzero(prices < np.inf)[:count]


def joined(*families: Blocks) -> Blocks:
    ends = np.cumsum([len(family) for family in families])

    def tree(index: int) -> Sum:
        which = int(np.searchsorted(ends, index, side="right"))
        return families[which].tree(int(index - ends[which] + len(families[which])))

    return Blocks(np.vstack([f.values for f in families]), np.concatenate([f.costs for f in families]), tree)


def monomials(atoms: Blocks, exponents: Sequence[float], count: int) -> Blocks:
    """Products of powers of the atoms. An atom that changes sign or reaches zero gets only powers that stay finite."""
    options = np.array([0.0, *exponents])
    option_costs = np.array([tuning.EXPONENTS[exponent] for exponent in exponents])
    choices, prices = np.zeros((1, 0), np.int64), np.zeros(1)
    for values, cost in zip(atoms.values, atoms.costs, strict=True):
        barred = ((options % 1 != 0) & (values.min() < 0)) | ((options < 0) & (values.min() <= 0 <= values.max()))
        table = prices[:, None] + np.where(barred, np.inf, [0.0, *(option_costs + cost)])
        kept = cheapest(table.ravel(), count + 1)
        before, option = np.divmod(kept, len(options))
        choices, prices = np.column_stack([choices[before], option]), table.ravel()[kept]
    powers = options[choices[1:]]
    values = np.exp(powers @ np.log(np.abs(atoms.values) + 1e-300))
    if (atoms.values < 0).any():
        values *= 1 - 2 * ((powers @ (atoms.values < 0)).astype(np.int64) & 1)

    def tree(index: int) -> Sum:
        used = [(atom, power) for atom, power in enumerate(powers[index].tolist()) if power]
        return total([product(1.0, [bracket(atoms.tree(atom), power) for atom, power in used])])

    return Blocks(values, prices[1:], tree)


def products(left: Blocks, right: Blocks, count: int) -> Blocks:
    left, right = left.cheapest(count // 4), right.cheapest(count // 2)
    prices = (left.costs[:, None] + right.costs).ravel()
    kept = cheapest(prices, count)
    first, second = np.divmod(kept, max(len(right), 1))

    def tree(index: int) -> Sum:
        return total([product(1.0, [bracket(left.tree(first[index])), bracket(right.tree(second[index]))])])

    return Blocks(left.values[first] * right.values[second], prices[kept], tree)


def pairs(family: Blocks, count: int) -> Blocks:
    """Sums and differences of two members that are of like size: otherwise one would hide the other."""
    family = family.cheapest(count // 4)
    first, second = np.triu_indices(len(family), 1)
    spreads = np.log(family.values.std(1))
    prices = family.costs[first] + family.costs[second] + tuning.TERM
    kept = cheapest(np.where(np.abs(spreads[first] - spreads[second]) < 4, prices, np.inf), count // 2)
    first, second, signs = np.tile(first[kept], 2), np.tile(second[kept], 2), np.repeat([1.0, -1.0], len(kept))

    def tree(index: int) -> Sum:
        return total([*family.tree(first[index]), *scaled(family.tree(second[index]), float(signs[index]))])

    return Blocks(family.values[first] + signs[:, None] * family.values[second], np.tile(prices[kept], 2), tree)


def powers(family: Blocks, exponents: Sequence[float]) -> Blocks:
    """Each member to each power. A negative power of a member that changes sign is left undefined."""
    crossing = (family.values.min(1) * family.values.max(1) <= 0)[:, None]
    values = [np.where(crossing & (exponent < 0), np.nan, family.values**exponent) for exponent in exponents]

    def tree(index: int) -> Sum:
        which, member = divmod(int(index), len(family))
        return total([product(1.0, [bracket(family.tree(member), exponents[which])])])

    return Blocks(np.vstack(values), np.concatenate([family.costs + tuning.EXPONENTS[e] for e in exponents]), tree)
