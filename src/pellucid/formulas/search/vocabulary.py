"""The blocks that a search draws on, enumerated from the grammar in order of description length."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pellucid.data.columns import Array
from pellucid.formulas.search.blocks import Blocks, joined, monomials, pairs, powers, products
from pellucid.formulas.search.curves import shaped
from pellucid.formulas.search.programs import values_of
from pellucid.formulas.search.sample import Sample
from pellucid.formulas.search.trees import Sum

_EXPONENTS = (1.0, -1.0, 2.0, -2.0, 0.5, -0.5, 3.0, -3.0, 4.0, -4.0)


@dataclass(frozen=True, eq=False)
class Vocabulary:
    atoms: Blocks  # the inputs, and groups of them that the network treats as one
    monomials: Blocks
    addends: Blocks  # what may be added to a sum
    factors: Blocks  # what a term may be multiplied by a power of, as logarithms
    functions: tuple[str, ...]

    @classmethod
    def of(cls, sample: Sample, atoms: list[tuple[Sum, float]], functions: tuple[str, ...], size: int) -> Self:
        """`atoms` come with their costs. The larger families have about `size` members each."""
        units = blocks_of([tree for tree, _ in atoms], np.array([cost for _, cost in atoms]), sample).distinct()
        simple = monomials(units, _EXPONENTS, size).distinct()
        sums = pairs(simple, size // 3).distinct()
        few = sums.cheapest(size // 10)
        cores = joined(simple, sums, powers(few, [2.0]), products(simple, few, size // 4)).distinct()
        curves = _curves(units, cores, functions, size, offsets=False)
        bent = joined(curves, powers(joined(few, curves.cheapest(size // 10)), [2.0, -1.0])).distinct()
        mixed = products(simple, joined(bent, few), size), products(curves, curves, size // 3)
        addends = joined(simple, bent, *mixed).distinct()
        factors = joined(units, sums, _curves(units, cores, functions, 2 * size, offsets=True)).distinct()
        return cls(units, simple, addends, factors.logarithms(), functions)


def _curves(atoms: Blocks, cores: Blocks, functions: tuple[str, ...], size: int, offsets: bool) -> Blocks:
    """The atoms have a share of their own, or the many cores would crowd out all but the commonest curves."""
    return joined(shaped(atoms, functions, size // 2, offsets), shaped(cores, functions, size, offsets)).distinct()


def blocks_of(trees: list[Sum], prices: Array, sample: Sample) -> Blocks:
    values = np.array([values_of(tree, sample) for tree in trees]).reshape(len(trees), len(sample))
    return Blocks(values, prices, trees.__getitem__)
