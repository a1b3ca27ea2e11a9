"""Growing a sum of shapes by floating search: add the best step, then exchange or prune what it has outdated."""

import math
from collections.abc import Callable

from pellucid.formulas.shapes.dictionary import Dictionary
from pellucid.formulas.shapes.model import Lesson, Shapes
from pellucid.formulas.shapes.steps import Move, Screening

FITTED = 4  # of the screened steps
STRIDE = 14  # for each so many constants, one more step is taken at a time
ROUGH = 2e-3
LEEWAY = 1.1  # a pruned formula may trail the best of its size by this factor, and still be pruned further


class FloatingSearch:
    """`best` holds the most accurate formula yet found for each number of constants, with its error."""

    def __init__(self, start: Shapes, lesson: Lesson, words: Dictionary, penalty: Callable[[Shapes], float]) -> None:
        """`penalty` multiplies a formula's error, and is infinite for one that is not allowed."""
        self.lesson, self.words, self.penalty = lesson, words, penalty
        self.shapes, self.error = start.fitted(lesson, 8, ROUGH)
        self._prices = [math.inf]
        self.best = {self.shapes.count: (self.shapes, self.error)}

    def least_error(self, most: int) -> float:
        return min((error for count, (_, error) in self.best.items() if count <= most), default=math.inf)

    def grow(self, most: int, worth: float) -> None:
        """Up to `most` constants, or until they cut the logarithm of the error by less than `worth` each."""
        for _ in range(2 * most):
            if self.shapes.count >= most or max(self._prices[-2:]) < worth or not self.error < math.inf:
                return
            before = self.shapes, self.error
            screening = Screening(self.shapes, self.lesson, self.words)
            if not self._add(screening.additions()):
                return
            price = math.log(before[1] / self.error) / (self.shapes.cost - before[0].cost)
            self._prices.append(price)
            self._revise(price)

    def prune(self, most: int) -> None:
        """From the best of up to `most` constants downwards. What later steps have made needless may go first."""
        shapes = min((pair for count, pair in self.best.items() if count <= most), key=lambda pair: pair[1])[0]
        while steps := list(Screening(shapes, self.lesson, self.words).removals()):
            trial, error = self._fitted(max(steps, key=lambda step: step.promise / -step.cost).take(shapes), 3)
            self._note(trial, error)
            smaller = [pair for count, pair in self.best.items() if count <= trial.count]
            shapes = min([(trial, error / LEEWAY), *smaller], key=lambda pair: pair[1])[0]

    def _add(self, steps: list[Move]) -> bool:
        def rate(trial: tuple[Shapes, float]) -> float:
            return math.log(self.error / trial[1] + 1e-300) / (trial[0].cost - self.shapes.cost)

        stride, trials = 1 + self.shapes.count // STRIDE, []
        for step in steps[: 5 * FITTED]:
            trial = self._fitted(step.take(self.shapes), 2)
            if rate(trial) > 0:
                trials.append((trial, step))
            if len(trials) == FITTED:
                break
        if not trials:
            return False
        trials.sort(key=lambda pair: -rate(pair[0]))
        found, error = trials[0][0]
        for trial, step in trials[1:stride]:
            more = self._fitted(step.take(found), 2)
            if math.log(error / more[1] + 1e-300) > 0.6 * rate(trial) * step.cost:
                self._note(found, error)
                found, error = more
        self.shapes, self.error = min(self._fitted(found, 6), (found, error), key=lambda pair: pair[1])
        self._note(self.shapes, self.error)
        return True

    def _revise(self, price: float) -> None:
        """`price` is what the last constant gained, and so what every other must be worth."""
        screening = Screening(self.shapes, self.lesson, self.words)
        for steps in (screening.removals(), screening.exchanges(price)):
            step = max(steps, key=lambda step: step.promise - price * step.cost, default=None)
            if step is None or step.promise - price * step.cost < -price / 2:
                continue
            shapes, error = self._fitted(step.take(self.shapes), 4)
            gain = math.log(self.error / error + 1e-300) - price * (shapes.cost - self.shapes.cost)
            if self._note(shapes, error) and gain > 0:
                self.shapes, self.error = shapes, error
                return

    def _fitted(self, shapes: Shapes, steps: int) -> tuple[Shapes, float]:
        shapes, error = shapes.fitted(self.lesson, steps, ROUGH)
        return shapes, error * self.penalty(shapes)

    def _note(self, shapes: Shapes, error: float) -> bool:
        if better := error < 0.999 * self.best.get(shapes.count, (None, math.inf))[1]:
            self.best[shapes.count] = shapes, error
        return better
