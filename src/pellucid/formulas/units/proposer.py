"""The search in dimensionless groups, as a proposer."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from operator import sub
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from pellucid.data.columns import Array
from pellucid.expressions.evaluation import evaluate
from pellucid.expressions.tree import Symbol, shifted, substitute
from pellucid.formulas.candidates import Candidate
from pellucid.formulas.constants import Problem
from pellucid.formulas.criterion import Criterion
from pellucid.formulas.derived import DerivedLadder
from pellucid.formulas.form import Form
from pellucid.formulas.ladder import Ladder
from pellucid.formulas.search import tuning
from pellucid.formulas.search.fitting import Scored
from pellucid.formulas.search.proposer import Search, is_plain, shows_law, space_of
from pellucid.formulas.search.reading import from_expression
from pellucid.formulas.search.restarts import schedule
from pellucid.formulas.search.rewrites import shortest, unnested
from pellucid.formulas.search.space import Space, TreeCandidate
from pellucid.formulas.search.structure import Structure
from pellucid.formulas.search.trees import (
    Fitted,
    Input,
    Sum,
    Term,
    bracket,
    composed,
    cost_of,
    count_fitted,
    product,
    surcharge,
    total,
    walk,
)
from pellucid.formulas.search.writing import to_form
from pellucid.formulas.units.conversions import without_cancelling_zeros
from pellucid.formulas.units.groups import Exponents, Groups, groups_of, price

MISSING_SCALE = 0.25  # the share of the error that powers of the inputs must explain, to show a constant with a unit
CHANCE, CHANCE_EACH = 3.0, 1.0  # nats that they may gain by chance: in all, and for each
FULL_BUDGET = 4  # groups, from which the search needs as much work as it does in the inputs


def dimensionless_groups(ladder: Ladder) -> bool:
    """It is given up as soon as the rows show that the law needs a constant with a unit."""
    if (groups := groups_of(ladder.task)) is None:
        return False
    lens = Lens(groups, space_of(ladder))
    inner = DerivedLadder(ladder, lens.rows, lens.lifted)
    search = Search(inner, lens.known)
    inner.offer([TreeCandidate(Scored.of((Term(Fitted(1.0)),), np.inf), search.space)])
    inner.review()
    if groups.groups and not ladder.is_exact(ladder.best()):
        share = min(1.0, (1 + len(groups.groups)) / (1 + FULL_BUDGET))
        restarts = schedule(ladder.request, share)

        def is_hopeless(done: int) -> bool:
            noisy = done >= len(restarts) / 2 and inner.leaves_noise(inner.best())
            return noisy or _lacks_a_scale(ladder, lens, inner.best(), MISSING_SCALE)

        if not search.settles(restarts, is_hopeless):
            search.refinement.compare(len(restarts) + 1)
        inner.review()
    if not ladder.is_exact(ladder.best()) and _lacks_a_scale(ladder, lens, inner.best(), 0.0):
        return False
    if not (ladder.is_exact(ladder.best()) or is_plain(ladder.best())):
        Search(ladder).settles([], lambda _: True)  # some laws are simpler in the inputs, as a weighted mean is
    return shows_law(ladder)


def _lacks_a_scale(ladder: Ladder, lens: "Lens", inner: Candidate, share: float) -> bool:
    """Whether powers of the inputs explain more than this share of what powers of the groups would leave."""
    problem = ladder.problem
    values, x = lens.values(inner, problem), np.abs(problem.x[:, : len(lens.groups.columns)])
    root, logs = np.sqrt(problem.weights), np.log(x + 1e-3 * x.mean(0) + 1e-300)
    pulls, residuals = (
        (values + lens.groups.zero) * root / problem.size,
        (problem.targets - values) * root / problem.size,
    )
    if not np.isfinite(pulls).all():
        return True
    errors, ranks = [], []
    for columns in (logs @ np.array(lens.bases, float).T, logs):
        design = np.column_stack([pulls, pulls[:, None] * columns])
        sizes, _, rank, _ = np.linalg.lstsq(design, residuals)
        errors.append(np.square(residuals - design @ sizes).sum() + 1e-300)
        ranks.append(rank)
    gain = min(ladder.criterion.rows, float(len(x) - ranks[1])) / 2 * np.log(errors[0] / errors[1])
    return bool(errors[1] < (1 - share) * errors[0] and gain > CHANCE + CHANCE_EACH * (ranks[1] - ranks[0]))


@dataclass(frozen=True, eq=False)
class Lens:
    """The way from a table's rows to its groups, and from a formula in the groups back to one in the inputs."""

    groups: Groups
    space: Space  # the outer search's
    _rows: WeakKeyDictionary[Problem, Problem] = field(default_factory=WeakKeyDictionary)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(f"\0{index}" for index in range(max(len(self.groups.groups), 1)))

    @cached_property
    def bases(self) -> tuple[Exponents, ...]:
        """With no group at all, a column of ones stands in."""
        return self.groups.groups or ((Fraction(0),) * len(self.groups.columns),)

    def rows(self, problem: Problem) -> Problem:
        if problem not in self._rows:
            prefactor, *columns = (self._values(each, problem) for each in (self.groups.prefactor, *self.bases))
            weights = problem.weights * np.square(prefactor / np.abs(prefactor).max())
            targets = (problem.targets + self.groups.zero) / prefactor
            self._rows[problem] = Problem(np.column_stack(columns), self.names, targets, weights / weights.mean())
        return self._rows[problem]

    def values(self, inner: Candidate, problem: Problem) -> Array:
        return inner.values(self.rows(problem)) * self._values(self.groups.prefactor, problem) - self.groups.zero

    def known(self, structure: Structure) -> Structure:
        """With the other simple groups and the simplest prefactor, as products of the independent groups."""

        def in_groups(exponents: Iterable[Fraction]) -> Term:
            powers = np.linalg.lstsq(np.array(self.bases, float).T, np.array(list(exponents), float))[0].round(9)
            return product(1.0, zip(structure.prices, powers.tolist(), strict=False))

        others = tuple((in_groups(each),) for each in self.groups.others)
        return replace(
            structure, groups=others, prefactor=in_groups(map(sub, self.groups.plainest, self.groups.prefactor))
        )

    def lifted(self, inner: Candidate) -> Iterator[Candidate]:
        if isinstance(inner, TreeCandidate):
            terms, plain = (
                self.expanded(inner.tree.terms, inner.space),
                all(isinstance(c, Symbol) for c in self.groups.columns),
            )
            if terms is not None and plain and not self.groups.zero and inner.space.unit == self.space.unit:
                yield TreeCandidate(Scored.of(terms, np.inf), self.space)  # which the outer search can build on
            else:
                yield InGroups(inner, self)

    def expanded(self, terms: Sum, inner: Space) -> Sum | None:
        """With the groups multiplied out. None if that would part a fitted exponent into one for each input."""
        known = {name: Input(column, 1.0) for column, name in enumerate(self.names)}
        groups = [self._monomial(each) for each in self.bases]
        columns = [composed(from_expression(column, known), groups) for column in inner.expressions]
        columns = [tuple(Term(float(term.scale), term.factors) for term in column) for column in columns]
        whole = total(
            [product(1.0, [bracket(self._monomial(self.groups.prefactor)), bracket(composed(terms, columns))])]
        )
        return shortest(whole) if count_fitted(whole) <= count_fitted(terms) else None

    def form(self, terms: Sum, inner: Space) -> Form:
        taken = (*self.space.names, self.space.target)
        if inner.unit == 1 and (whole := self.expanded(terms, inner)) is not None:
            form = to_form(unnested(whole), self.groups.columns, taken)
        else:
            form = inner.form(terms, taken)
            written = dict(zip(self.names, map(self.groups.written, self.bases), strict=True))
            form = replace(form, expression=self.groups.times_prefactor(substitute(form.expression, written)))
        return replace(form, expression=without_cancelling_zeros(shifted(form.expression, self.groups.zero)))

    def _monomial(self, exponents: Exponents) -> Sum:
        return (product(1.0, zip(self.space.inputs, map(float, exponents), strict=False)),)

    def _values(self, exponents: Exponents, problem: Problem) -> Array:
        known = dict(zip(problem.inputs, problem.x.T, strict=True))
        return evaluate(self.groups.written(exponents), known, len(problem.x))


@dataclass(frozen=True, eq=False)
class InGroups:
    """A formula in the groups, as a candidate of the outer ladder."""

    inner: TreeCandidate
    lens: Lens
    error: float = np.inf
    describes = False

    @cached_property
    def form(self) -> Form:
        return self.lens.form(self.inner.tree.terms, self.inner.space)

    @property
    def key(self) -> Hashable:
        return "groups", self.inner.key

    @cached_property
    def cost(self) -> float:
        """That of writing it out in the inputs."""
        terms, lens = self.inner.tree.terms, self.lens
        if (whole := lens.expanded(terms, self.inner.space)) is not None:
            return (
                cost_of(whole)
                + surcharge(whole)
                - (lens.space.dimensions.refund(whole) if lens.space.dimensions else 0)
            )
        used = [base.column for _, term in walk(terms) for base, _ in term.factors if isinstance(base, Input)]
        spelled = [price(lens.groups.prefactor), *(price(lens.bases[c]) for c in used if c < len(lens.bases))]
        return self.inner.cost + (1 - tuning.IMPLIED) * sum(spelled) - tuning.INPUT * len(spelled[1:])

    @property
    def constants(self) -> int:
        return self.inner.constants

    def values(self, problem: Problem) -> Array:
        return self.lens.values(self.inner, problem)

    def fitted(self, problem: Problem) -> Self | None:
        inner = self.inner.fitted(self.lens.rows(problem))
        return replace(self, inner=inner, error=problem.share(self.lens.values(inner, problem))) if inner else None

    def finished(self, problem: Problem, criterion: Criterion) -> Form:
        return self.lens.form(self.inner.settled(self.lens.rows(problem), criterion), self.inner.space)
