"""The candidates of all proposers, fitted to the same rows under one error model and compared by one criterion."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from pellucid.data.columns import Array, Positions
from pellucid.errors import PellucidError
from pellucid.expressions.tree import Symbol
from pellucid.formulas.candidates import Candidate, FormCandidate
from pellucid.formulas.complexity import ANOTHER_LABEL, sympy_size
from pellucid.formulas.constants import Problem
from pellucid.formulas.constraints.requirements import Requirements
from pellucid.formulas.criterion import Criterion
from pellucid.formulas.form import Form, constant_names
from pellucid.formulas.readability import is_readable
from pellucid.formulas.request import Request
from pellucid.formulas.reweighting import Measurements
from pellucid.formulas.tameness import LAW_REACH, REACH, Probes
from pellucid.formulas.task import Task
from pellucid.formulas.uncertainty import design_of
from pellucid.numerics.error_model import EVEN, ErrorModel, Likelihood
from pellucid.numerics.neighbours import nearest_rows
from pellucid.numerics.samples import spanning_rows

FIRST_ROWS, MOST_ROWS = 1200, 20_000
NETWORK_ROWS = 24  # a network's errors are smooth: however many rows show them, few are independent
USELESS = 0.98  # a network that leaves this share is no guide
NETWORK_ERROR, MIMICRY = 0.02, 5.0  # how far a network may be from its law, and what mimicking that can gain
FEW_ROWS = 40  # so few that one of them can decide a constant
CHANCE = 25.0  # nats that a far longer formula may gain by chance
LONGEST_LAW, LAW_CONSTANTS = 75.0, {"data": 6, "network": 4}
PRECISE = 0.02  # a law that leaves less than this share needs no approximation beside it
SHORT, MIMICKING = 35.0, 6.0  # nats: a formula taken in at a glance; and what cuts a mimic's error by a factor of e
REVIEWED = 12  # candidates

Ranked = TypeVar("Ranked", bound=Any)


class Ladder:
    """It holds the best so far at every moment, so that the work may be interrupted."""

    def __init__(self, task: Task, request: Request, measured: bool = True) -> None:
        """Unless they are `measured`, a task's targets count as a network's values, whatever its source."""
        self.request, self.errors, self.measured = request, EVEN, measured and task.source == "data"
        self.requirements = Requirements.of(request.shape, task) if request.shape else None
        self.refused: list[Candidate] = []  # for their shape
        self._admitted: dict[Candidate, bool] = {}
        self._done: set[Hashable] = set()
        self._kept: dict[Hashable, Candidate] = {}
        self._wildness: dict[Candidate, float] = {}
        self._reviewed: Hashable = None
        self.use(task, FIRST_ROWS)

    def use(self, task: Task, count: int) -> None:
        """Go on with this many of the task's rows, and with its network if it now has one."""
        rows = spanning_rows(task.x, count, task.seed)
        measurements = Measurements(task.x[rows], task.inputs, task.observations.take(rows))
        if task.model is not None and np.isfinite(network := task.network(measurements.x)).all():
            measurements = replace(measurements, network=network)
        errors, slips = self.errors, np.zeros(len(rows), bool)
        mean = self.best().form.values(measurements.x, task.inputs) if self._kept else measurements.network
        if self.measured and mean is not None and np.isfinite(mean).all():
            found = measurements.scatter(mean, 0, errors if self._kept else None)
            errors, slips = found.errors, found.slips
        else:
            mean = measurements.observations.y
        if self.measured and not self._kept:
            slips = slips | measurements.gross_slips()
        problem = measurements.problem(errors, mean, slips)
        if measurements.network is not None and problem.share(measurements.network) > USELESS:
            measurements = replace(measurements, network=None)
        kept = self._refitted(problem, task)
        if task.model is not getattr(self, "task", task).model:
            vars(self).pop("probes", None)
        self.task, self.rows, self.measurements, self._reviewed = task, rows, measurements, None
        self.problem, self.errors, self._kept = problem, errors, kept
        self.criterion = Criterion(len(rows), True) if self.measured else Criterion(min(NETWORK_ROWS, len(rows)))
        vars(self).pop("_neighbours", None)

    def widen(self) -> None:
        """More rows can tell more formulas apart."""
        if len(self.rows) < min(len(self.task.x), MOST_ROWS):
            self.use(self.task, MOST_ROWS)
            self.review()

    def assume(self, errors: ErrorModel) -> None:
        mean = self.best().values(self.problem)
        problem = self.measurements.problem(errors, mean, self.problem.weights == 0)
        kept = self._refitted(problem, self.task)
        self.problem, self.errors, self._kept = problem, errors, kept

    @property
    def candidates(self) -> list[Candidate]:
        return list(self._kept.values())

    @property
    def network_error(self) -> float:
        """0 where there is no network worth asking, or where it is itself the target."""
        network = self.measurements.network
        return self.problem.share(network) if network is not None and self.measured else 0.0

    def offer(self, proposals: Iterable[Candidate | Form]) -> list[Candidate]:
        """Fits each and keeps it."""
        candidates = (FormCandidate.of(each) if isinstance(each, Form) else each for each in proposals)
        fitted = [found for each in candidates if (found := each.fitted(self.problem))]
        self.keep(fitted)
        return fitted

    def keep(self, candidates: Iterable[Candidate]) -> None:
        """For those that are already fitted to `problem`."""
        for candidate in candidates:
            if candidate.key not in self._kept or candidate.error < self._kept[candidate.key].error:
                self._kept[candidate.key] = candidate

    def first_time(self, step: Hashable) -> bool:
        """For a step that a proposer would gain nothing by taking again."""
        fresh = step not in self._done
        self._done.add(step)
        return fresh

    def dismiss(self, candidate: Candidate) -> None:
        del self._kept[candidate.key]

    def length(self, candidate: Candidate) -> float:
        few = self.measured and len(self.rows) <= FEW_ROWS and not self.is_exact(candidate)
        error = candidate.error * math.sqrt(self.fragility(candidate)) if few else candidate.error
        return self.criterion.length(candidate.cost, error, candidate.constants)

    def best(self) -> Candidate:
        """The shortest description of the rows."""
        best, least = None, math.inf
        for bound, _, candidate in sorted(
            (self.criterion.length(c.cost, c.error, c.constants), index, c) for index, c in enumerate(self.candidates)
        ):
            if bound >= least:
                break
            if (length := self.length(candidate)) < least and self.is_sound(candidate):
                best, least = candidate, length
        if best is None:
            raise PellucidError(
                f"No formula for {self.task.target!r} has all of the shape that you gave. Give less of it."
            )
        return best

    def front(self) -> list[Candidate]:
        """The sound formulas that no other beats in both cost and error, cheapest first."""
        while unsound := [candidate for candidate in fronts(self.candidates) if not self.is_sound(candidate)]:
            for candidate in unsound:
                self.dismiss(candidate)
        return fronts(self.candidates)

    def rungs(self) -> list[Candidate]:
        """The front among the formulas that are tame and readable, which any but a law must be.

        A closed form does not push out one that describes the inputs' effects.
        """
        rungs, least = [], {True: math.inf, False: math.inf}
        for candidate in sorted(self.candidates, key=lambda each: (each.cost, each.error)):
            to_beat = least[True] if candidate.describes else min(least.values())
            if (
                candidate.error < to_beat
                and self.is_sound(candidate)
                and self.is_readable(candidate)
                and self.wildness(candidate) <= 1
            ):
                rungs.append(candidate)
                least[candidate.describes] = candidate.error
        return rungs

    def has_clear_law(self, imprecise: bool = False) -> bool:
        """Whether the best formula is a law that no approximation could rival. An `imprecise` one may leave much noise.

        One that is wild or hard to read must leave very little, and the less the longer it is: it may be a mimic.
        """
        best = self.best()
        if self.is_exact(best) or not self.is_law(best):
            return self.is_exact(best)
        if self.is_readable(best, periodic=True) and self.wildness(best) <= 1:
            return imprecise or best.error < PRECISE
        return best.error < PRECISE * math.exp(-max(self.own_cost(best) - SHORT, 0) / MIMICKING)

    def own_cost(self, candidate: Candidate) -> float:
        """Without its tables by label."""
        return candidate.cost - ANOTHER_LABEL * (candidate.constants - len(candidate.form.symbols))

    def is_readable(self, candidate: Candidate, periodic: bool = False) -> bool:
        return self.is_constant(candidate) or is_readable(candidate.form, self.problem.x, self.task.inputs, periodic)

    def is_constant(self, candidate: Candidate) -> bool:
        return candidate.constants == 1 and isinstance(candidate.form.expression, Symbol)

    @property
    def is_constrained(self) -> bool:
        return self.request.max_size is not None or self.requirements is not None

    def admits(self, form: Form) -> bool:
        """Whether it is what the user asked for."""
        if self.request.max_size is not None and sympy_size(form) > self.request.max_size:
            return False
        return self.requirements is None or self.requirements.seem_met(form)

    def is_exact(self, candidate: Candidate) -> bool:
        return candidate.error < 2 * self.problem.rounding

    def is_law(self, candidate: Candidate) -> bool:
        """Whether the formula is exact, or else short, with longer ones gaining little and only noise left."""
        if self.is_exact(candidate):
            return True
        tabled = candidate.constants - len(candidate.form.symbols)
        most = LAW_CONSTANTS["data" if self.measured else "network"]
        if self.own_cost(candidate) > LONGEST_LAW or candidate.constants - tabled > most:
            return False
        gain = candidate.error / self.front()[-1].error
        chance = CHANCE + max(self.front()[-1].constants - 10 - tabled, 0)
        if not self.measured:
            return candidate.error < NETWORK_ERROR and gain < MIMICRY
        return self.leaves_noise(candidate) and self.criterion.evidence * math.log(gain) < chance

    def leaves_noise(self, candidate: Candidate) -> bool:
        """Whether each row's residual is unlike its nearest neighbour's."""
        residuals = self.residuals(candidate)
        residuals = residuals / (np.abs(residuals).max() or 1)
        likeness = residuals @ residuals[self._neighbours] / (residuals @ residuals + 1e-300)
        return bool(likeness < 0.05 + 2.5 / math.sqrt(len(residuals)))

    def is_sound(self, candidate: Candidate) -> bool:
        """Whether it is admitted, and has no pole near the rows. An exact law may have one of its own."""
        if self.is_constrained and candidate not in self._admitted:
            self._admitted[candidate] = self.admits(candidate.form)
            if self.requirements is not None and self.requirements.broken_by(candidate.form):
                self.refused.append(candidate)
        if not self._admitted.get(candidate, True):
            return False
        return self.is_exact(candidate) or self.wildness(candidate) <= LAW_REACH / REACH

    def wildness(self, candidate: Candidate) -> float:
        if candidate not in self._wildness:
            self._wildness[candidate] = 0.0 if self.is_constant(candidate) else self.probes.wildness(candidate.form)
        return self._wildness[candidate]

    def residuals(self, candidate: Candidate) -> Array:
        return np.sqrt(self.problem.weights) * (self.problem.targets - candidate.values(self.problem))

    def fragility(self, candidate: Candidate) -> float:
        """How many times the error grows when each row is left out in turn: much, if a constant serves one row."""
        residuals, leverage = self.residuals(candidate), design_of(candidate.form, self.problem).leverage
        squares = np.square(residuals / (np.abs(residuals).max() or 1)) + 1e-300
        return float((squares / np.maximum(1 - leverage, 1e-6) ** 2).sum() / squares.sum())

    def review(self) -> None:
        """Chooses the error model anew, and the slips, together with the formula that is likeliest under them."""
        for _ in range(3):
            best = self.best()
            if not self.measured or best.key == self._reviewed or (self.is_exact(best) and self.problem.weights.all()):
                return
            shortlist = dict.fromkeys([best, *self.front()[:REVIEWED]])
            mean, found, candidate = min(map(self._under_slips, shortlist), key=self._total)
            y = self.measurements.observations.y
            starts = [(self.errors, mean), (EVEN, y) if self.errors.power else (ErrorModel.proportional(y), y)]
            trials = (self._under(*start, found.slips, candidate) for start in starts)
            mean, found, _ = min(filter(None, trials), key=self._total, default=(mean, found, candidate))
            errors = replace(found.errors, weighted=self.errors.weighted)
            problem, self._reviewed = self.measurements.problem(errors, mean, found.slips), best.key
            if _differ(problem, self.problem, best.error):
                kept = self._refitted(problem, self.task)
                self.problem, self._kept = problem, kept
            self.errors = errors

    @cached_property
    def probes(self) -> Probes:
        network = None if self.measurements.network is None else self.task.network
        y, sides = self.task.targets, self.task.observations.censoring
        if sides is not None:  # the true values reach further beyond a limit, the more of them lie there
            y = y + sides * np.ptp(y) * 2 * np.count_nonzero(sides) / max(np.sum(sides == 0), 1)
        return Probes(self.task.x, self.task.inputs, y, network)

    @cached_property
    def _neighbours(self) -> Positions:
        return nearest_rows(self.problem.x, 1)[:, 0]

    def _under_slips(self, candidate: Candidate) -> tuple[Array, Likelihood, Candidate]:
        """The candidate with its own slips left out, and its own guesses at the censored rows."""
        rows, known = self.measurements, self.problem.weights == 0
        for _ in range(6):
            mean = candidate.values(self.problem)
            found = rows.scatter(mean, candidate.constants, self.errors)
            if np.array_equal(found.slips, known) and rows.observations.censoring is None:
                break
            known, result = found.slips, candidate.fitted(rows.problem(self.errors, mean, found.slips))
            candidate = result or candidate
        return mean, found, candidate

    def _under(
        self, errors: ErrorModel, mean: Array, slips: np.ndarray, candidate: Candidate
    ) -> tuple[Array, Likelihood, Candidate] | None:
        """The likeliest error model about the candidate, once it is fitted under `errors`."""
        fitted = candidate.fitted(self.measurements.problem(errors, mean, slips))
        if fitted and errors.power:
            fitted = fitted.fitted(self.measurements.problem(errors, fitted.values(self.problem), slips))
        if fitted is None:
            return None
        mean = fitted.values(self.problem)
        return mean, self.measurements.scatter(mean, fitted.constants), fitted

    def _total(self, trial: tuple[Array, Likelihood, Candidate]) -> float:
        _, found, candidate = trial
        return self.criterion.length(candidate.cost, 1.0, candidate.constants) + found.nats

    def _refitted(self, problem: Problem, task: Task) -> dict[Hashable, Candidate]:
        name = next(constant_names((*task.inputs, task.target)))
        level = Form(Symbol(name), {name: float(np.average(problem.targets, weights=problem.weights))})
        if self.requirements and not self.admits(level):
            level = self.requirements.plainest(level.constants[name])
        describing = [each for each in self.candidates if each.describes]  # a closed form that beats them may be wild
        kept = dict.fromkeys([FormCandidate.of(level), *fronts(self.candidates, 3), *fronts(describing, 2)])
        fitted = (each.fitted(problem) for each in kept)
        return {each.key: each for each in sorted(filter(None, fitted), key=lambda each: -each.error)}


def _differ(new: Problem, old: Problem, error: float) -> bool:
    """Whether the weights, or the guesses at censored rows, have moved enough to matter."""
    used = new.weights > 0
    if not np.array_equal(used, old.weights > 0):
        return True
    return bool(np.log(new.weights[used] / old.weights[used]).std() > 0.2 or old.share(new.targets) > 0.003 * error)


def fronts(candidates: Sequence[Ranked], layers: int = 1) -> list[Ranked]:
    """Those that fewer than `layers` others beat in both cost and error, cheapest first."""
    kept, least = [], [math.inf] * layers
    for candidate in sorted(candidates, key=lambda candidate: (candidate.cost, candidate.error)):
        if candidate.error < least[-1]:
            kept.append(candidate)
            least = sorted([*least[:-1], candidate.error])
    return kept
