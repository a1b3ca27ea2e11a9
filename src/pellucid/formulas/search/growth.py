"""Larger formulas near a given one, screened by linear algebra before any is fitted.

To first order, putting a block b anywhere in a formula adds the column `pull * b` to its Jacobian, where `pull` is
the result's slope at that place. One matrix product then tells, for thousands of blocks, how much error would be left
once all the constants had adjusted.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from operator import itemgetter

import numpy as np

from pellucid.data.columns import Array
from pellucid.formulas.search.blocks import Blocks, joined, powers, products
from pellucid.formulas.search.curves import shaped
from pellucid.formulas.search.programs import Place, TreeProgram, values_of
from pellucid.formulas.search.pursuit import orthonormal
from pellucid.formulas.search.sample import Sample
from pellucid.formulas.search.screening import Probe, shares_left
from pellucid.formulas.search.starts import coefficients, signless_power
from pellucid.formulas.search.trees import (
    ONE,
    Application,
    Fitted,
    Input,
    Sum,
    Term,
    applied,
    bracket,
    cost_of,
    product,
    replaced,
    scaled,
    total,
    without,
)
from pellucid.formulas.search.vocabulary import Vocabulary

_PER_SITE = 3
_VARIANT = 2.0  # nats
_REFUND = 0.6  # the share of a part's cost that its replacement is spared
_LOCAL_BLOCKS = 400
_NOUGHT = Fitted(0.0)

Edit = Callable[[Sum], Iterator[Sum]]  # from a block to the formulas that use it


@dataclass(frozen=True)
class _Site:
    pull: Array
    edit: Edit
    multiplies: bool = False  # whether the block enters by its logarithm
    dropped: range = range(0)  # the steps that the block takes the place of
    restored: Array | float = 0.0  # what they added to the weighted result
    refund: float = 0.0  # and what they cost
    freed: tuple[Array, ...] = ()  # more columns that may adjust
    small: bool = False  # whether only atoms are tried


_Option = tuple[float, _Site, Blocks, int]  # a score, and the member of a family that earns it at a site


class Growth:
    def __init__(self, terms: Sum, sample: Sample, vocabulary: Vocabulary) -> None:
        self.terms, self.sample, self.vocabulary, self.work = terms, sample, vocabulary, 1500.0
        self.program = TreeProgram(terms)
        self.values, self.pulls, self.columns = self.program.linearise(sample, self.program.loose)
        self.residuals = sample.weights * (sample.y - self.values[-1])

    def children(self, additions: int, swaps: int, price: float) -> Iterator[Sum]:
        """The formulas made from the most promising pairs of a place and a block.

        Swaps have a quota of their own: until its rate is fitted, even the right block loses to a polished stand-in.
        price: what a nat weighs against the logarithm of the error.
        """
        if not (np.isfinite(self.columns).all() and np.isfinite(self.residuals).all()):
            return
        parts = self._parts()
        words = self.vocabulary
        local = joined(parts, shaped(parts, words.functions, _LOCAL_BLOCKS, offsets=True)).distinct()
        reused = products(words.monomials, joined(parts, powers(parts, [2.0])), _LOCAL_BLOCKS // 2).distinct()
        sites = [site for site in self._sites() if (swaps if site.dropped else additions)]
        probes = [self._probe(site) for site in sites]
        options: list[_Option] = []
        for families, multiplies, small in (
            ((words.addends, joined(local, reused)), False, False),
            ((words.factors, local.logarithms()), True, False),
            ((words.atoms,), False, True),
        ):
            served = [i for i, site in enumerate(sites) if (site.multiplies, site.small) == (multiplies, small)]
            for family in filter(len, families if served else ()):
                options += self._screen([sites[i] for i in served], [probes[i] for i in served], family, price)
        options.sort(key=itemgetter(0))
        for count, swapping in ((swaps, True), (additions, False)):
            for _, site, family, member in [item for item in options if bool(item[1].dropped) == swapping][:count]:
                yield from site.edit(family.tree(member))

    def _probe(self, site: _Site) -> Probe:
        basis = self._basis
        if site.dropped:
            steps = np.flatnonzero(self.program.loose)
            kept = (steps < site.dropped.start) | (steps >= site.dropped.stop)
            basis = orthonormal(np.vstack([self.columns[kept], *site.freed]))
        return Probe.of(site.pull, basis, self.residuals + site.restored)

    def _screen(self, sites: list[_Site], probes: list[Probe], family: Blocks, price: float) -> Iterator[_Option]:
        self.work += sum(90 + len(family) * len(self.sample) * (len(probe.basis) + 11) / 40_000 for probe in probes)
        scores = shares_left(family, probes) * np.exp(price * family.costs, dtype=np.float32)
        levels = np.log([probe.error for probe in probes]) - [price * site.refund for site in sites]
        places = np.arange(len(sites))
        for rank in range(min(_PER_SITE, len(family))):  # a site's later blocks are often variants of its first
            members = scores.argmin(1)
            best = levels + np.log(scores[places, members]) + rank * _VARIANT * price
            scores[places, members] = np.inf
            for score, site, member in zip(best.tolist(), sites, members.tolist(), strict=True):
                if math.isfinite(score):
                    yield score, site, family, member

    @cached_property
    def _basis(self) -> Array:
        return orthonormal(self.columns)

    def _parts(self) -> Blocks:
        """The formula's own terms and sums, which are cheap to use again or to bend."""
        found: list[tuple[Sum, Array]] = []
        if len(self.terms) > 1:
            found.append((self.terms, self.values[-1]))
        for place in self.program.places.values():
            if place.term.factors:
                found.append(((Term(1.0, place.term.factors),), self.values[place.end] / place.term.scale))
            for (base, _), step in place.powers:
                if isinstance(base, Application):
                    found.append((applied(base.function, base.terms), self.values[self.program.code[step, 2]]))
        values = np.array([values for _, values in found]).reshape(-1, len(self.sample))
        prices = np.array([2.0 + 0.4 * cost_of(tree) for tree, _ in found])
        return Blocks(values, prices, lambda index: found[index][0]).distinct()

    def _sites(self) -> Iterator[_Site]:
        if len(self.terms) > 1:
            whole = Term(1.0, (bracket(self.terms),))
            yield from self._product_sites(whole, self.sample.weights * self.values[-1], total)
        for place in self.program.places.values():
            term, pull = place.term, self.pulls[place.end]
            put, effect = partial(replaced, self.terms, place.path), pull * self.values[place.end]
            if place.path[-1] == 0:
                yield _Site(pull, partial(_added, term, put))
            if term.factors:
                yield from self._product_sites(term, effect, put)
                if len(place.path) > 1 or len(self.terms) > 1:
                    steps = range(place.start, place.end + 1)
                    yield _Site(pull, partial(self._swapped, place, put), False, steps, effect, _REFUND * term.cost)
                yield from self._factor_sites(place, effect, put)

    def _product_sites(self, term: Term, effect: Array, put: Callable[..., Sum]) -> Iterator[_Site]:
        yield _Site(effect, partial(self._corrected, term, put))
        yield _Site(effect, partial(self._multiplied, term, put), multiplies=True)

    def _factor_sites(self, place: Place, effect: Array, put: Callable[..., Sum]) -> Iterator[_Site]:
        start = place.start + 1
        for position, ((base, exponent), step) in enumerate(place.powers):
            rest = Term(place.term.scale, without(place.term.factors, position))
            if isinstance(base, Input):
                pull = np.nan_to_num(effect / self.sample.x[base.column], posinf=0, neginf=0)
                yield _Site(pull, partial(_shifted, rest, base, exponent, put), small=True)
                if base.positive and {"exp", "log"} <= set(self.vocabulary.functions):
                    pull = effect * self.sample.logs[base.column]
                    yield _Site(pull, partial(_in_exponent, rest, base, exponent, put), small=True)
            else:
                restored = effect * exponent * np.log(np.abs(self.values[self.program.code[step, 2]]) + 1e-300)
                freed = tuple(effect * self._log_size(x) for x, _ in rest.factors if isinstance(x, Input) and x.signed)
                edit = partial(self._exchanged, place, rest, put)
                yield _Site(effect, edit, True, range(start, step + 1), restored, _REFUND * base.cost, freed)
            start = step + 1

    def _corrected(self, term: Term, put: Callable[..., Sum], block: Sum) -> Iterator[Sum]:
        """The ways to multiply a term by 1 + c*block, which agree to first order."""
        small = scaled(block, _NOUGHT)
        yield put([term, product(_NOUGHT, [*term.factors, bracket(block)])])
        for exponent in (-1.0, -0.5, 0.5):
            yield put([product(term.scale, [*term.factors, bracket(total([ONE, *small]), exponent)])])
        if "exp" in self.vocabulary.functions:
            yield put([product(term.scale, [*term.factors, (Application("exp", small), 1.0)])])

    def _multiplied(self, term: Term, put: Callable[..., Sum], block: Sum) -> Iterator[Sum]:
        values = values_of(block, self.sample)
        if values.min() > 0 or values.max() < 0:
            positive = block if values.min() > 0 else scaled(block, -1.0)
            yield put([product(term.scale, [*term.factors, bracket(positive, _NOUGHT)])])
        else:
            yield put([product(term.scale, [*term.factors, bracket(block)])])

    def _swapped(self, place: Place, put: Callable[..., Sum], block: Sum) -> Iterator[Sum]:
        """The block in place of the term, scaled and shifted to match it."""
        pull = self.pulls[place.end]
        wanted = self.residuals + pull * self.values[place.end]
        column = pull * values_of(block, self.sample)
        yield put(scaled(block, coefficients(column[None], wanted)[0]))
        scale, shift = coefficients(np.array([column, pull]), wanted)
        yield put([*scaled(block, scale), Term(shift)])

    def _exchanged(self, place: Place, rest: Term, put: Callable[..., Sum], block: Sum) -> Iterator[Sum]:
        """A power of the block in place of one factor, with the term's other powers adjusted to match it."""
        values, old = values_of(block, self.sample), self.values[place.end]
        effect = self.pulls[place.end] * old
        inputs = [base for base, _ in rest.factors if isinstance(base, Input)]
        logs = np.array([np.log(np.abs(values)), np.ones(len(old)), *map(self._log_size, inputs)])
        wanted = self.residuals + effect * np.log(np.abs(old / values_of((rest,), self.sample)))
        exponent, level, *changes = coefficients(logs * effect, wanted)
        adjusted = [
            (x, change if x.positive else float(np.round(change))) for x, change in zip(inputs, changes, strict=True)
        ]
        new = product(
            Fitted(rest.scale * np.exp(level)), [*rest.factors, signless_power(block, values, exponent), *adjusted]
        )
        yield put(scaled((new,), 1.0 if values_of((new,), self.sample) @ old > 0 else -1.0))

    def _log_size(self, base: Input) -> Array:
        return np.log(np.abs(self.sample.x[base.column]) + 1e-300)


def _added(term: Term, put: Callable[..., Sum], block: Sum) -> Iterator[Sum]:
    yield put([term, *scaled(block, _NOUGHT), Term(_NOUGHT)])


def _shifted(rest: Term, base: Input, exponent: float, put: Callable[..., Sum], block: Sum) -> Iterator[Sum]:
    shifted = total([*base.alone, *scaled(block, _NOUGHT), Term(_NOUGHT)])
    yield put([product(rest.scale, [*rest.factors, bracket(shifted, exponent)])])


def _in_exponent(rest: Term, base: Input, exponent: float, put: Callable[..., Sum], block: Sum) -> Iterator[Sum]:
    """x**(p + c*block), which the grammar writes as an exponential."""
    power = total([Term(Fitted(exponent)), *scaled(block, _NOUGHT)])
    argument = product(1.0, [bracket(power), bracket(applied("log", base.alone))])
    yield put([product(rest.scale, [*rest.factors, (Application("exp", (argument,)), 1.0)])])
