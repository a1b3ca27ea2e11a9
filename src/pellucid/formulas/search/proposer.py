"""The search as a proposer: restarts on a few rows each, whose finds the ladder compares on many."""

import math
import multiprocessing
import threading
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from pellucid.data.columns import Array
from pellucid.expressions.evaluation import differentiate
from pellucid.formulas.candidates import Candidate
from pellucid.formulas.derived import outermost
from pellucid.formulas.ladder import Ladder
from pellucid.formulas.search import tuning
from pellucid.formulas.search.compiling import prepare_loops
from pellucid.formulas.search.fitting import Scored
from pellucid.formulas.search.grammar import Grammar
from pellucid.formulas.search.periodogram import waves
from pellucid.formulas.search.proposals import power_law
from pellucid.formulas.search.refinement import Refinement
from pellucid.formulas.search.restarts import Ground, restart, schedule
from pellucid.formulas.search.space import Space, TreeCandidate
from pellucid.formulas.search.structure import Guide, Structure, no_structure, read_structure
from pellucid.formulas.search.trees import Fitted, Sum, Term, scaled, total
from pellucid.numerics.neighbours import DIRECTIONS
from pellucid.progress import tracked

ENOUGH_ROWS = 200  # for neighbours' residuals to show what a formula misses
MOST_WAVES = 3


def brief_search(ladder: Ladder) -> bool:
    """Whether two restarts, with no network, come to a law that nothing is likely to better."""
    search = Search(ladder)
    if terms := power_law(search.space.sample(ladder.problem), len(search.space.names)):
        search.refinement.tidy(terms)
        if ladder.is_exact(ladder.best()):
            return True
    restarts = schedule(ladder.request)
    if not _is_small(ladder):
        return search.settles(restarts[:1], lambda _: ladder.best().error > tuning.FAR) and shows_law(ladder)
    if not search.settles(restarts, lambda done: done >= len(restarts) / 2 and ladder.best().error > tuning.FAR):
        search.refinement.compare(len(restarts) + 1)
        ladder.review()
    return shows_law(ladder)


def shows_law(ladder: Ladder) -> bool:
    """Whether the best formula is so plainly a law that no network need be asked."""
    if ladder.best().error > tuning.FAR:
        return False
    ladder.widen()
    shows_misses = len(ladder.rows) >= ENOUGH_ROWS and len(ladder.task.inputs) <= DIRECTIONS
    is_precise = _is_small(ladder) or (shows_misses and ladder.best().error < tuning.ROUGH)
    return ladder.is_exact(ladder.best()) or (is_precise and ladder.has_clear_law())


def is_plain(candidate: Candidate) -> bool:
    """Whether it is a sum of powers with one constant at most, which nothing is likely to mimic."""
    return isinstance(candidate, TreeCandidate) and candidate.tree.is_flat and candidate.constants <= 1


def _is_small(ladder: Ladder) -> bool:
    """Whether the rows are so few that a network would know less of the law than the search does."""
    return ladder.measured and len(ladder.task.x) <= tuning.SMALL_TABLE


def full_search(ladder: Ladder) -> bool:
    restarts = schedule(ladder.request)
    if _is_small(ladder) and any(isinstance(each, TreeCandidate) for each in ladder.candidates):
        restarts = restarts[:1]  # the others have run without the network, on the same rows
    search, has_memorised = Search(ladder), _hidden_noise(ladder) > tuning.NOISY

    def is_hopeless(done: int) -> bool:
        """In noise, a formula that is still rough is unlikely to become a law."""
        best = ladder.best()
        if best.error <= tuning.ROUGH:
            return False
        if ladder.network_error <= tuning.NOISY:
            return has_memorised and done >= len(restarts) / 2
        if ladder.network_error > tuning.VERY_NOISY and len(ladder.rows) >= ENOUGH_ROWS:
            return done >= len(restarts) / 4 - 1
        return done >= len(restarts) / (2 if search.is_near(best) and ladder.is_law(best) else 4)

    if not search.settles(restarts, is_hopeless):
        if ladder.best().error > tuning.ROUGH and not ladder.is_law(ladder.best()):
            if ladder.measured and ladder.network_error < tuning.NOISY and not has_memorised:
                search.refinement.approximate()
        else:
            search.refinement.compare(len(restarts) + 1)
        ladder.review()
    return ladder.is_exact(ladder.best())


def _hidden_noise(ladder: Ladder) -> float:
    """The share of noise, by the network's median miss on hidden rows. On exact rows it misses only in corners."""
    model = ladder.task.model
    holdout = model.members[0].holdout if model and ladder.measured and len(ladder.rows) >= ENOUGH_ROWS else None
    return float(1.48 * np.median(holdout.quantiles)) ** 2 if holdout else 0.0


def space_of(ladder: Ladder) -> Space:
    """All of a ladder's trees share one."""
    spaces = (each.space for each in ladder.candidates if isinstance(each, TreeCandidate))
    return next(spaces, None) or Space.of(ladder.task, ladder.problem.x)


class Search:
    def __init__(self, ladder: Ladder, known: Callable[[Structure], Structure] = lambda structure: structure) -> None:
        """`known` adds what else is known of how the inputs act."""
        prepare_loops()
        self.ladder, self.space = ladder, space_of(ladder)
        network, x = ladder.measurements.network, ladder.problem.x[:, : len(self.space.names)]
        structure = known(self._structure(None if network is None else Guide(network, ladder.task.slopes(x))))
        self.refinement = Refinement(ladder, self.space, structure, Grammar.of(ladder.request))

    def settles(self, restarts: list[tuning.Restart], is_hopeless: Callable[[int], bool]) -> bool:
        """The stopping rule: restart until the best formula holds out as a law, or until finding one is hopeless."""
        ladder, last, repeats = self.ladder, None, 0
        with closing(self._finds(restarts)) as finds:
            for done, found in enumerate(tracked("Searching for a formula", finds, 1 + len(restarts))):
                self._offer(found)
                if not done:
                    self._add_waves()
                ladder.review()
                if ladder.is_exact(best := ladder.best()) and isinstance(best, TreeCandidate):
                    self.refinement.tidy(best.tree.terms)
                elif self.is_near(best) and not (_is_small(ladder) and best.key == last):
                    self.refinement.compare(done)
                best = ladder.best()
                last, repeats = best.key, repeats + 1 if best.key == last else 0
                if self._holds_out(best, repeats):
                    return True
                if is_hopeless(done):
                    break
        return False

    def is_near(self, best: Candidate) -> bool:
        """Whether so little is left to explain that a few rows cannot tell the better formula from the worse."""
        ladder = self.ladder
        if not ladder.measured:
            return best.error < tuning.ROUGH
        if _is_small(ladder) and not ladder.network_error and outermost(ladder).best().error > tuning.FAR:
            return False  # so few rows cannot show whether that much is noise
        return best.error < tuning.NEAR * ladder.network_error if ladder.network_error else ladder.is_law(best)

    def _holds_out(self, best: Candidate, repeats: int) -> bool:
        """The longer a formula is, the likelier it only mimics the law, and the more restarts it must survive."""
        if self.ladder.is_exact(best):
            return best.cost < tuning.SURELY_SHORTEST or repeats > 1
        needed = 0 if is_plain(best) else 1 if best.constants <= 3 else 2
        if _is_small(self.ladder) and not is_plain(best):  # where each constant buys a better fit
            needed = max(needed, best.constants)
        survived = repeats >= math.ceil(needed * self.ladder.request.effort)
        return survived and self.is_near(best) and self.ladder.is_law(best)

    def _structure(self, guide: Guide | None) -> Structure:
        space, count = self.space, len(self.space.names)
        structure = no_structure(space.inputs[:count])
        if guide is not None:
            guide = Guide(guide.values / space.unit, guide.slopes / space.unit)
            structure = read_structure(self.ladder.problem.x[:, :count], space.inputs[:count], guide, self._weights())
        pairs = zip(space.again, space.inputs[count:], strict=True)
        return replace(
            structure, prices=structure.prices | {new: structure.prices[space.inputs[old]] for (old, _), new in pairs}
        )

    def _guessed_structure(self) -> Structure | None:
        """Without a network, the best formula so far shows which inputs only multiply the rest."""
        ladder = self.ladder
        if ladder.measurements.network is not None or (best := ladder.best()).error > tuning.FAR:
            return None
        known = best.form.known(ladder.problem.x, ladder.problem.inputs)
        guessed = self._structure(
            Guide(*differentiate(best.form.expression, known, len(ladder.rows), self.space.names))
        )
        own = self.refinement.structure  # an input that the formula lacks may be just what it misses
        return replace(guessed, prices=own.prices, groups=(*own.groups, *guessed.groups))

    def _offer(self, found: Iterable[Sum]) -> list[Candidate]:
        return self.ladder.offer(TreeCandidate(Scored.of(terms, math.inf), self.space) for terms in found)

    def _add_waves(self) -> None:
        """Frequencies are too many for a grid. Each that stands out is added to a formula, and to the vocabulary."""
        ladder, refinement = self.ladder, self.refinement
        if "sin" not in refinement.grammar.functions or ladder.is_exact(ladder.best()):
            return
        sample = self.space.sample(ladder.problem)
        level: Sum = (Term(Fitted(np.average(sample.y, weights=sample.weights**2))),)
        starts = [
            each.tree.terms for each in ladder.front()[::-1] if isinstance(each, TreeCandidate) and each.cost < 30
        ]
        for terms in (level, *starts[:1]):
            for _ in range(MOST_WAVES):
                if not (found := waves(terms, sample)):
                    break
                size, wave = found
                longer = self._offer([total([*terms, *scaled(wave, size)])])
                if not (longer and isinstance(longer[0], TreeCandidate)):
                    break
                terms = longer[0].tree.terms
                refinement.structure = replace(refinement.structure, groups=(*refinement.structure.groups, wave))

    def _finds(self, restarts: list[tuning.Restart]) -> Generator[list[Sum], None, None]:
        """In a fixed order, whichever worker ends first. The first result may change how the rows are weighed."""
        n_jobs = self.ladder.request.n_jobs
        seeds = np.random.SeedSequence(self.ladder.task.seed).generate_state(1 + len(restarts)).tolist()
        first = tuning.FIRST_RESTART._replace(budget=tuning.FIRST_RESTART.budget * self.ladder.request.thoroughness)
        yield restart(self._ground(), first, seeds.pop())
        ground = self._ground()
        together = 1 if _in_a_worker() else effective_n_jobs(n_jobs)
        jobs = list(zip(restarts, seeds, strict=True))
        for start in range(0, len(jobs), together):
            if len(batch := jobs[start : start + together]) == 1:
                yield restart(ground, *batch[0])
            else:
                yield from Parallel(n_jobs)(delayed(restart)(ground, *job) for job in batch)

    def _ground(self) -> Ground:
        ladder, sample = self.ladder, self.space.sample(self.ladder.problem)
        network = ladder.measurements.network
        denoised = network is not None and ladder.network_error < 1.2 * ladder.best().error
        smoothed = network / self.space.unit if network is not None and denoised else sample.y
        structure, grammar = self.refinement.structure, self.refinement.grammar
        return Ground(
            sample.x.T,
            sample.y,
            smoothed,
            self._weights(),
            sample.inputs,
            structure,
            grammar,
            self._guessed_structure(),
        )

    def _weights(self) -> Array:
        """For formulas that are still far off, whose errors are some hundredths of the target, plus the noise.

        Equal weights would let the few largest targets decide everything.
        """
        ladder, y = self.ladder, self.ladder.problem.targets
        weights, network = np.sqrt(ladder.problem.weights), ladder.measurements.network
        if ladder.errors.power == 1 and ladder.best().error > tuning.FAR and (y.min() > 0 or y.max() < 0):
            sizes = ladder.errors.sizes(y)  # the fit is too poor to say what size each row should have
            return np.sqrt(ladder.measurements.observations.weights) * (weights > 0) * (sizes.min() / sizes)
        if ladder.errors.power == 1:
            return weights
        fitted = y if network is None else network
        sizes = np.abs(fitted * weights)
        scatter = 1.48 * np.median(np.abs((y - fitted) * weights))
        least = np.hypot(0.3 * np.median(sizes), scatter / 0.03) + 1e-3 * sizes.mean()
        return weights / np.hypot(sizes, least or 1.0)


def _in_a_worker() -> bool:
    """Whoever started it has already shared out the cores."""
    return threading.current_thread() is not threading.main_thread() or multiprocessing.parent_process() is not None
