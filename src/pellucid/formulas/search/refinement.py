"""Local search from the ladder's formulas with all of its rows, where a small sample no longer tells them apart."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pellucid.formulas.ladder import Ladder, fronts
from pellucid.formulas.search import tuning
from pellucid.formulas.search.fitting import Scored, TreeFitter
from pellucid.formulas.search.grammar import Grammar
from pellucid.formulas.search.local_search import LocalSearch
from pellucid.formulas.search.proposals import FirstGuesses
from pellucid.formulas.search.sample import Sample
from pellucid.formulas.search.space import Space, TreeCandidate
from pellucid.formulas.search.structure import Structure
from pellucid.formulas.search.trees import Sum
from pellucid.formulas.search.tuning import Queue
from pellucid.formulas.search.vocabulary import Vocabulary

_APPROXIMATING_ROWS = 400  # for each unit of effort
_FINALISTS = 8


@dataclass(eq=False)
class Refinement:
    ladder: Ladder
    space: Space
    structure: Structure
    grammar: Grammar

    def compare(self, seed: int) -> None:
        """Near the noise: settles which constants are round, and whether any part is missing or spare."""
        sample, criterion = self.space.sample(self.ladder.problem), self.ladder.criterion
        vocabulary, evidence = self._vocabulary(sample, 300), criterion.evidence
        with self._search(sample, evidence, (Queue(evidence / 8), Queue(evidence)), seed) as search:
            for tree in sorted(self._trees(), key=lambda t: criterion.length(t.cost, t.error, t.constants))[
                :_FINALISTS
            ]:
                for terms in dict.fromkeys([tree.terms, self.space.in_inputs(tree.terms)]):
                    search.consider(terms)
            search.explore(vocabulary, tuning.COMPARING_BUDGET * self.ladder.request.thoroughness)
            search.simplify(vocabulary)

    def tidy(self, terms: Sum) -> None:
        """Rounds and prunes a formula that is exact on all the rows, as it may still have spare parts."""
        fitter = TreeFitter(self.space.sample(self.ladder.problem), self.ladder.criterion.evidence)
        for settled in map(fitter.settle, dict.fromkeys([terms, self.space.in_inputs(terms)])):
            if settled and settled.terms and self.grammar.admits(settled.terms):
                self.ladder.keep([TreeCandidate(settled, self.space)])

    def approximate(self) -> None:
        """With no law in sight: improves the formulas of every length."""
        effort, whole = self.ladder.request.effort, self.space.sample(self.ladder.problem)
        sample = whole.thinned(round(_APPROXIMATING_ROWS * max(effort, 1)), self.ladder.task.seed)
        evidence, vocabulary = min(len(sample) / 2, tuning.APPROXIMATE_EVIDENCE), self._vocabulary(sample, 400)
        queues = Queue(evidence), Queue(evidence, longest=35), Queue(evidence, longest=55), Queue(evidence / 2)
        with self._search(sample, evidence, queues, 0) as search:
            for terms in FirstGuesses(sample, vocabulary, self.structure.likeliest, width=3, depth=6).proposals():
                search.consider(terms)
            search.explore(vocabulary, tuning.APPROXIMATING_BUDGET * effort)

    def _trees(self) -> list[Scored]:
        return [each.tree for each in self.ladder.candidates if isinstance(each, TreeCandidate)]

    def _vocabulary(self, sample: Sample, size: int) -> Vocabulary:
        return Vocabulary.of(sample, self.structure.atoms, self.grammar.functions, size)

    @contextmanager
    def _search(self, sample: Sample, evidence: float, queues: tuple[Queue, ...], seed: int) -> Iterator[LocalSearch]:
        """It starts from the ladder's formulas, and hands its own back even if it is interrupted."""
        ladder, is_whole = self.ladder, sample is self.space.sample(self.ladder.problem)
        search = LocalSearch(sample, self.grammar, self.structure.used, evidence, queues, ladder.task.seed + seed)
        for tree in self._trees():
            if refitted := tree if is_whole else search.fitter.refit(tree.terms):
                search.pool.add(refitted)
        try:
            yield search
        finally:
            found = [TreeCandidate(tree, self.space) for tree in fronts(list(search.pool.members.values()), 3)]
            if is_whole:
                ladder.keep(found)
            else:
                ladder.offer(found)
