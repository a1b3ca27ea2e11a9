"""Independent searches, each on its own small sample of the rows, so that they can run in any process."""

from dataclasses import dataclass, replace

import numpy as np

from pellucid.data.columns import Array
from pellucid.formulas.ladder import fronts
from pellucid.formulas.request import Request
from pellucid.formulas.search.compiling import prepare_loops
from pellucid.formulas.search.grammar import Grammar
from pellucid.formulas.search.local_search import LocalSearch
from pellucid.formulas.search.programs import values_of
from pellucid.formulas.search.proposals import FirstGuesses
from pellucid.formulas.search.rewrites import shortest
from pellucid.formulas.search.sample import Sample
from pellucid.formulas.search.structure import Structure
from pellucid.formulas.search.trees import ONE, Input, Sum, bracket, product
from pellucid.formulas.search.tuning import QUEUES, RESTART_EVIDENCE, RESTARTS, Restart
from pellucid.formulas.search.vocabulary import Vocabulary
from pellucid.numerics.blas import one_blas_thread

_NETWORK_FREEDOM = 30  # about how many rows' worth of noise stays in its values
_NOISY = 1e-6  # the network's unexplained share from which its values may serve better than the targets


def schedule(request: Request, share: float = 1.0) -> list[Restart]:
    """The restarts after the first, each with this `share` of its budget."""
    chosen = (RESTARTS[index % len(RESTARTS)] for index in range(max(1, round(request.effort * len(RESTARTS)))))
    return [plan._replace(budget=plan.budget * share * request.thoroughness) for plan in chosen]


@dataclass(frozen=True, eq=False)
class Ground:
    """What all restarts share."""

    x: Array  # (rows, inputs)
    y: Array
    smoothed: Array  # the network's values, or `y` again
    weights: Array
    inputs: tuple[Input, ...]
    structure: Structure
    grammar: Grammar
    guessed: Structure | None = None  # that of the best formula so far, for the restarts that divide

    def sample(self, plan: Restart, seed: int) -> Sample:
        """With noisy targets, the network's values at a few rows carry what all the rows say."""
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(self.weights))[: plan.rows]
        sample = Sample.of(self.x[rows], self.y[rows], self.weights[rows], self.inputs)
        scatter = sample.error_of(self.smoothed[rows])
        if not (plan.denoised and scatter > _NOISY and len(self.y) > 2 * plan.rows):
            return sample
        return replace(sample, y=self.smoothed[rows], floor=scatter * _NETWORK_FREEDOM / len(self.y))


def restart(ground: Ground, plan: Restart, seed: int) -> list[Sum]:
    """The best formulas of each length that one search finds."""
    prepare_loops()
    with one_blas_thread(), np.errstate(all="ignore"):
        sample, structure = ground.sample(plan, seed), (plan.divided and ground.guessed) or ground.structure
        prefactor = structure.prefactor if plan.divided else ONE
        if prefactor.factors:
            divisor, structure = values_of((prefactor,), sample), structure.inside()
            sample = replace(sample, y=sample.y / divisor, weights=sample.weights * np.abs(divisor))
        vocabulary = Vocabulary.of(sample, structure.atoms, ground.grammar.functions, plan.blocks)
        search = LocalSearch(
            sample, ground.grammar, structure.used, min(RESTART_EVIDENCE, len(sample) / 2), QUEUES, seed
        )
        for terms in FirstGuesses(sample, vocabulary, ground.structure.likeliest, plan.width, plan.depth).proposals():
            search.consider(terms)
            if search.exact:
                break
        search.explore(vocabulary, search.work + plan.budget)
        if search.exact:
            search.simplify(vocabulary)
        found = fronts(list(search.pool.members.values()), 1 if search.exact else 3)
        whole = (shortest((product(1.0, [*prefactor.factors, bracket(candidate.terms)]),)) for candidate in found)
        return [terms for terms in whole if ground.grammar.admits(terms)]
