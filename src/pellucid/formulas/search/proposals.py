"""First formulas, by linear algebra: some function of the target is a short sum of blocks.

Rows are weighted by the slope of the way back to the target, so that the function does not distort the noise.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pellucid.data.columns import Array
from pellucid.expressions.functions import FUNCTIONS
from pellucid.formulas.search.blocks import Blocks, joined
from pellucid.formulas.search.programs import values_of
from pellucid.formulas.search.pursuit import pursue
from pellucid.formulas.search.sample import Sample
from pellucid.formulas.search.starts import coefficients, signless_power
from pellucid.formulas.search.trees import (
    ONE,
    Factor,
    Fitted,
    Input,
    Sum,
    Term,
    applied,
    bracket,
    product,
    scaled,
    total,
)
from pellucid.formulas.search.vocabulary import Vocabulary, blocks_of

_BEYOND = 0.1  # of the range
_PAIRS = 6000  # of blocks tried in full, for each unit of the beam's width
_COMMON = 60  # blocks, likewise, in the small family whose pairs are nearly all tried


@dataclass(frozen=True, eq=False)
class FirstGuesses:
    sample: Sample
    vocabulary: Vocabulary
    inputs: tuple[Input, ...]  # whose powers every product starts with
    width: int
    depth: int

    def proposals(self) -> Iterator[Sum]:
        """The likelier kinds come first."""
        for kind in (self._products, self._roots, self._ratios, self._inverses, self._levels):
            yield from kind(self.sample.y, self.sample.weights)

    def _products(self, y: Array, weights: Array, eagerness: int = 4) -> Iterator[Sum]:
        """log|y| as a sum of logarithms of the inputs and of blocks, and of blocks themselves."""
        words = self.vocabulary
        inputs = blocks_of([base.alone for base in self.inputs], np.zeros(len(self.inputs)), self.sample)
        inputs = inputs.distinct().cheapest(max(0, len(y) // 2 - 1))
        given = joined(_constant(len(y)), inputs.logarithms())
        families = (
            [words.factors, joined(words.factors, words.addends)] if "exp" in words.functions else [words.factors]
        )
        for family in families:
            for members, sizes in self._sparse(family, given, np.log(np.abs(y)), weights * np.abs(y), eagerness):
                factors = [self._power(inputs.tree(index), sizes[1 + index]) for index in range(len(inputs))]
                for member, size in zip(members, sizes[len(given) :], strict=True):
                    if member < len(words.factors):
                        factors.append(self._power(family.tree(member), size))
                    else:
                        factors.append(bracket(applied("exp", scaled(family.tree(member), size))))
                terms = (product(1.0, factors),)
                values = weights * values_of(terms, self.sample)
                yield total(scaled(terms, Fitted(values @ (weights * y) / (values @ values))))

    def _roots(self, y: Array, weights: Array) -> Iterator[Sum]:
        """A power of y as a sum."""
        words, sign = self.vocabulary, 1.0 if (weights * y).sum() > 0 else -1.0
        one_sided = np.square(weights * y)[sign * y < 0].sum() < 0.02 * np.square(weights * y).sum()
        families = words.monomials, words.addends.cheapest(_COMMON * self.width), words.addends
        for power in (1.0, -1.0, 2.0, -2.0, 0.5) if one_sided else (1.0,):
            target = (sign * y) ** power
            slope = weights if power == 1 else np.where(sign * y > 0, np.abs(weights * y / target), 0)
            for family in families if power in (1, -1, 2) else families[::2]:
                for terms in self._sums(family, target, slope):
                    yield total([product(sign, [bracket(terms, 1 / power)])])

    def _ratios(self, y: Array, weights: Array) -> Iterator[Sum]:
        """y = N / (1 + D) as y = N - y D."""
        simple = self.vocabulary.monomials
        family = joined(simple, Blocks(-y * simple.values, simple.costs, simple.tree))
        for members, sizes in self._sparse(family, _constant(len(y)), y, weights):
            above, below = [Term(sizes[0])], [ONE]
            for member, size in zip(members, sizes[1:], strict=True):
                (above if member < len(simple) else below).extend(scaled(family.tree(member), size))
            if len(below) > 1:
                yield (product(1.0, [bracket(total(above)), bracket(total(below), -1.0)]),)

    def _inverses(self, y: Array, weights: Array) -> Iterator[Sum]:
        """y as a function of a sum, for the functions whose range holds y."""
        for function in self.vocabulary.functions:
            if (inverse := FUNCTIONS[function].inverse) is None:
                continue
            target = FUNCTIONS[inverse].value(y)
            reached = np.abs(FUNCTIONS[function].value(target) - y) < 1e-6 * np.abs(y).max()
            if reached.mean() > 0.9 and np.ptp(y) > 0.3:
                slope = np.abs(FUNCTIONS[inverse].slopes(target, y)[0])
                for terms in self._sums(self.vocabulary.addends, target, reached * weights / (slope + 1e-2)):
                    yield applied(function, terms)

    def _levels(self, y: Array, weights: Array) -> Iterator[Sum]:
        """y as a constant just beyond its range, plus a product."""
        brief = replace(self, depth=min(self.depth, 2))
        for level in (y.max() + _BEYOND * np.ptp(y), y.min() - _BEYOND * np.ptp(y)):
            for terms in brief._products(y - level, weights, 0):
                yield total([Term(Fitted(level)), *terms])

    def _sums(self, family: Blocks, target: Array, weights: Array) -> Iterator[Sum]:
        for members, sizes in self._sparse(family, _constant(len(target)), target, weights):
            parts = [scaled(family.tree(member), size) for member, size in zip(members, sizes[1:], strict=True)]
            yield total([Term(sizes[0]), *(term for part in parts for term in part)])

    def _sparse(
        self, family: Blocks, given: Blocks, target: Array, weights: Array, eagerness: int = 1
    ) -> Iterator[tuple[list[int], list[Fitted]]]:
        """Sets of members, each with the coefficients of the given blocks and then its own."""
        usable = np.isfinite(target * weights)
        target, weights = np.where(usable, target, 0), np.where(usable, weights, 0)
        if not (len(family) and np.any(target * weights)):
            return
        weights = weights / weights.max()
        columns, fixed, target = family.values * weights, given.values * weights, target * weights
        depth = min(self.depth, (len(target) - len(given)) // 2)
        firsts = eagerness * _PAIRS * self.width // len(family)
        for members in pursue(columns, family.costs, fixed, target, self.width, depth, firsts):
            yield members, coefficients(np.vstack([fixed, columns[members]]), target)

    def _power(self, terms: Sum, exponent: float) -> Factor:
        return signless_power(terms, values_of(terms, self.sample), exponent)


def power_law(sample: Sample, count: int) -> Sum | None:
    """The product of powers of the first `count` columns that gives the targets, if there is exactly one."""
    logs = np.log(np.abs(np.vstack([np.full(len(sample), math.e), sample.x[:count], sample.y])))
    if not np.isfinite(logs).all() or len(sample) < 2 * len(logs):
        return None
    (level, *exponents), misfit, _, _ = np.linalg.lstsq(logs[:-1].T, logs[-1], rcond=1e-8)
    if not (misfit.size and misfit[0] < 1e-18):  # there is none where the inputs depend on each other
        return None
    parts = zip(sample.inputs, sample.x, map(Fitted, exponents), strict=False)
    terms = (product(Fitted(np.exp(level)), [signless_power(base.alone, x, power) for base, x, power in parts]),)
    return scaled(terms, float(np.sign(values_of(terms, sample)[0] * sample.y[0])))


def _constant(rows: int) -> Blocks:
    return Blocks(np.ones((1, rows)), np.zeros(1), lambda _: (ONE,))
