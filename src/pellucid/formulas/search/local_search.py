"""A best-first walk through formulas on one sample of rows."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from pellucid.formulas.criterion import Criterion
from pellucid.formulas.search.fitting import Scored, TreeFitter
from pellucid.formulas.search.grammar import Grammar
from pellucid.formulas.search.growth import Growth
from pellucid.formulas.search.pool import Pool
from pellucid.formulas.search.rewrites import prunings, restatements, shortest, variations
from pellucid.formulas.search.sample import Sample
from pellucid.formulas.search.trees import Input, Sum, cost_of, key_of
from pellucid.formulas.search.tuning import Queue
from pellucid.formulas.search.vocabulary import Vocabulary

_ADDITIONS, _SWAPS = 10, 8  # blocks tried on each formula
_PRICE = 0.12  # the most that a nat weighs against the logarithm of the error, in screening
_ROUNDING_SAVES = 15.0  # nats, at most, as a rule
_SHORT = 22.0  # nats
_REWRITES_TRIED = 14
_ATTEMPTS = 2  # fits of one formula, each from other starting values
_SIMPLIFICATIONS = 12


class LocalSearch:
    def __init__(
        self,
        sample: Sample,
        grammar: Grammar,
        used: tuple[Input, ...],
        evidence: float,
        queues: tuple[Queue, ...],
        seed: int,
    ) -> None:
        """`evidence` decides which constants are rounded."""
        self.sample, self.grammar = sample, grammar
        self.fitter, self.pool = TreeFitter(sample, evidence), Pool(sample, queues)
        self._spare = tuple(base for base in used if base.positive)
        self._random = np.random.default_rng(seed)
        self._attempts: Counter[str] = Counter()

    @property
    def work(self) -> float:
        return self.fitter.work

    @property
    def exact(self) -> bool:
        return self.pool.least_error < 2 * self.sample.rounding

    def consider(self, terms: Sum, to_beat: float = 0.0) -> None:
        """Fits a formula and keeps it. One with an error below `to_beat` may also take in inputs that it lacks."""
        key = key_of(terms)
        self._attempts[key] += 1
        self.fitter.work += 40
        if self._attempts[key] > _ATTEMPTS or not self.grammar.is_within_reach(terms):
            return
        candidate = self._keep(
            self.fitter.settle(terms, worst=self.pool.hopeless_error(cost_of(terms) - _ROUNDING_SAVES))
        )
        if candidate and candidate.error < to_beat and len(self._spare) > 1 and not self.exact:
            self._keep(self.fitter.settle(candidate.terms, self._spare))

    def explore(self, vocabulary: Vocabulary, budget: float) -> None:
        """Builds on the most promising formulas until the work reaches `budget`, or one is exact."""
        while self.work < budget and not self.exact and (parent := self.pool.next_parent()):
            self._expand(parent, vocabulary)

    def simplify(self, vocabulary: Vocabulary) -> None:
        """Looks for a shorter way to write the best formula, while there is one."""
        seen: set[str] = set()
        criterion = Criterion(2 * self.fitter.evidence)
        for _ in range(_SIMPLIFICATIONS if self.pool.members else 0):
            best = min(self.pool.members.values(), key=lambda tree: criterion.length(tree.cost, tree.error))
            if best.key in seen:
                return
            seen.add(best.key)
            for terms in (*restatements(best.terms), *prunings(best.terms)):
                self.consider(terms)
            if best.cost > _SHORT:
                for terms in Growth(best.terms, self.sample, vocabulary).children(0, 2 * _SWAPS, _PRICE):
                    self.consider(terms)

    def _expand(self, parent: Scored, vocabulary: Vocabulary) -> None:
        growth = Growth(parent.terms, self.sample, vocabulary)
        for terms in growth.children(_ADDITIONS, _SWAPS, min(_PRICE, 2.5 / self.fitter.evidence)):
            self.consider(terms, 0.6 * parent.error)
            if self.exact:
                return
        self.fitter.work += growth.work
        if parent.constants > 1:
            self._keep(self.fitter.settle(parent.terms, patience=60))
            self._keep(self.fitter.settle(parent.terms, roughness=10))
        for rewrites in (
            restatements(parent.terms),
            prunings(parent.terms),
            variations(parent.terms, vocabulary.functions),
        ):
            for terms in self._some(rewrites):
                self.consider(terms, 0.6 * parent.error)

    def _some(self, rewrites: Iterable[Sum]) -> list[Sum]:
        fresh = [terms for terms in rewrites if self._attempts[key_of(terms)] < _ATTEMPTS]
        self.fitter.work += 30 * len(fresh)
        return [fresh[index] for index in self._random.permutation(len(fresh))[:_REWRITES_TRIED]]

    def _keep(self, candidate: Scored | None) -> Scored | None:
        if candidate is None or not candidate.terms:
            return None
        if candidate.key not in self.pool.members and (not candidate.is_flat or len(candidate.terms) > 1):
            self.fitter.work += 3 * candidate.cost
            candidate = Scored.of(shortest(candidate.terms), candidate.error)
        is_allowed = candidate.constants <= max(1, len(self.sample) - 3) and self.grammar.admits(candidate.terms)
        return candidate if is_allowed and self.pool.add(candidate) else None
