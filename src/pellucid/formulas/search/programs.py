"""A formula laid out as steps for the compiled loops, and read back with new constants."""

from typing import NamedTuple

import numpy as np

from pellucid.data.columns import Array
from pellucid.expressions.functions import FUNCTIONS
from pellucid.formulas.search import loops
from pellucid.formulas.search.loops import Flags
from pellucid.formulas.search.sample import Sample
from pellucid.formulas.search.trees import (
    Application,
    Factor,
    Fitted,
    Input,
    Path,
    Sum,
    Term,
    is_plain_logarithm,
    leader,
    product,
    total,
)
from pellucid.formulas.search.tuning import BRACKET


class Place(NamedTuple):
    """Where a term lies in a program. Its steps run from `start`, its scale, to `end`, its value."""

    path: Path
    term: Term
    start: int
    end: int
    powers: list[tuple[Factor, int]]  # each factor, and the step that multiplies by it


class TreeProgram:
    """`spare` inputs enter every term that lacks them with an exponent of 0, which a fit may then move."""

    def __init__(self, terms: Sum, spare: tuple[Input, ...] = ()) -> None:
        self.terms, self._spare = terms, spare
        self.places: dict[Path, Place] = {}
        self._steps: list[tuple[float, ...]] = []
        self._add_sum(terms or (Term(0.0),), (), -1)
        table = np.array(self._steps)
        self.code = table[:, :4].astype(np.int64)
        self.constants, self.removals = table[:, 4].copy(), table[:, 5].copy()
        self.fitted = table[:, 6] > 0  # the constants that are not exact
        self.loose = self.fitted | (table[:, 7] > 0)  # and the exact ones that a fit may question

    def run(self, sample: Sample) -> tuple[Array, Array]:
        """The value of each step, and its slope in its left operand. Each has shape (steps, rows)."""
        values, partials = np.empty((2, len(self.code), len(sample)))
        loops.forward(self.code, self.constants, sample.x, sample.logs, values, partials)
        return values, partials

    def linearise(self, sample: Sample, free: Flags, centred: bool = True) -> tuple[Array, Array, Array]:
        """Each step's value, the weighted result's slope in it, and that result's slopes in the free constants."""
        values, partials = self.run(sample)
        pulls, steps = np.empty_like(values), np.flatnonzero(free)
        columns, centres = np.empty((len(steps), len(sample))), np.empty(len(steps))
        loops.backward(self.code, self.constants, values, partials, sample.weights, pulls)
        loops.jacobian(self.code, steps, sample.logs, values, pulls, columns, centres)
        if not centred:
            columns += centres[:, None] * pulls[steps] * values[steps]
        return values, pulls, columns

    def has_pole(self, values: Array, sample: Sample) -> bool:
        """Whether a divisor changes sign over the rows, or a tangent passes a right angle."""
        for (operation, left, right, _), exponent in zip(self.code.tolist(), self.constants.tolist(), strict=True):
            if operation in (loops.POWER, loops.INPUT_POWER) and exponent < 0:
                divisor = values[right] if operation == loops.POWER else sample.x[right]
                if divisor.min() <= 0 <= divisor.max():
                    return True
            elif operation == loops.TAN and np.ptp(np.round(values[left] / np.pi)):
                return True
        return False

    def frequencies(self) -> set[int]:
        """The steps of the scales that stand alone in a periodic function."""
        return {
            self.places[*path, position, 0].start
            for path, place in self.places.items()
            for position, ((base, _), _) in enumerate(place.powers)
            if isinstance(base, Application)
            and len(base.terms) == 1
            and base.function != BRACKET
            and FUNCTIONS[base.function].period
        }

    def read(self, constants: Array, free: Flags) -> Sum:
        """The formula with these constants, of which the free ones count as fitted."""
        numbers = [
            Fitted(value) if flag else value for value, flag in zip(constants.tolist(), free.tolist(), strict=True)
        ]
        return self._read_sum(len(self.terms), (), numbers)

    def _read_sum(self, count: int, above: Path, numbers: list[float]) -> Sum:
        terms = []
        for index in range(count):
            place = self.places[*above, index]
            factors: list[Factor] = []
            for position, ((base, _), step) in enumerate(place.powers):
                if numbers[step] == 0:
                    continue
                if isinstance(base, Application):
                    base = Application(base.function, self._read_sum(len(base.terms), (*place.path, position), numbers))
                factors.append((base, numbers[step]))
            terms.append(product(numbers[place.start], factors))
        return total(terms)

    def _add_sum(self, terms: Sum, above: Path, lead: int) -> int:
        result = -1
        for index, term in enumerate(terms):
            end = self._add_term(term, (*above, index), index == lead)
            result = self._add(loops.ADD, result, end) if index else end
        return result

    def _add_term(self, term: Term, path: Path, leads: bool) -> int:
        start = end = len(self._steps)
        self._steps.append((loops.SCALE, 0, 0, start, term.scale, term.cost, type(term.scale) is Fitted, not leads))
        factors, powers = term.factors, []
        if self._spare:
            present = [base.key for base, _ in factors]
            factors += tuple((base, 0.0) for base in self._spare if base.key not in present)
        for position, (base, exponent) in enumerate(factors):
            if isinstance(base, Input):
                operation, right = loops.INPUT_POWER, base.column
                loose = base.bendable and (base.positive or exponent > 0)
            else:
                lead = leader(base.terms) if base.function in (BRACKET, "abs") else -1
                operation, right, loose = loops.POWER, self._add_sum(base.terms, (*path, position), lead), False
                if is_plain_logarithm(base):
                    first = self.places[*path, position, 0].powers[0][1]
                    self._steps[first] = (*self._steps[first][:-1], False)
                if base.function != BRACKET:
                    right = self._add(loops.OPERATIONS[base.function], right, 0)
            self._steps.append((operation, end, right, start, exponent, base.cost, type(exponent) is Fitted, loose))
            end = len(self._steps) - 1
            powers.append(((base, exponent), end))
        self.places[path] = Place(path, term, start, end, powers)
        return end

    def _add(self, operation: int, left: int, right: int) -> int:
        self._steps.append((operation, left, right, 0, 0.0, 0.0, False, False))
        return len(self._steps) - 1


def values_of(terms: Sum, sample: Sample) -> Array:
    return TreeProgram(terms).run(sample)[0][-1]
