"""Fitting a formula's constants, and rounding or dropping those that do not earn their place."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pellucid.data.columns import Array
from pellucid.formulas.search import loops, tuning
from pellucid.formulas.search.loops import Flags, Whole
from pellucid.formulas.search.programs import TreeProgram
from pellucid.formulas.search.sample import Sample
from pellucid.formulas.search.trees import Input, Sum, cost_of, count_fitted, key_of

# Round values, zero first, and the nats that each saves. A zero also saves the cost of the part that it removes.
_SCALES = np.array([(0.0, 0.0), (1.0, tuning.FITTED_SCALE), (-1.0, tuning.FITTED_SCALE)])
_EXPONENTS = np.array(
    [(value, tuning.FITTED_EXPONENT - cost) for value, cost in {0.0: 0.0, **tuning.EXPONENTS}.items()]
)
_MOST_CANCELLATION = 100.0  # times the targets' size
_SETBACKS = 3  # roundings that may prove wrong before the rest are left alone


@dataclass(frozen=True, slots=True)
class Scored:
    terms: Sum
    key: str
    cost: float  # nats
    error: float  # the unexplained share of the sample, never below its floor
    constants: int

    @classmethod
    def of(cls, terms: Sum, error: float) -> "Scored":
        return cls(terms, key_of(terms), cost_of(terms), error, count_fitted(terms))

    @property
    def is_flat(self) -> bool:
        """Whether it has no bracket and no function."""
        return all(isinstance(base, Input) for term in self.terms for base, _ in term.factors)


class Descent(NamedTuple):
    error: float
    steps: Whole  # of the free constants
    curvature: Array  # as `loops.descend` leaves it


class TreeFitter:
    """Fits on one sample, and counts the work done in units of roughly a microsecond."""

    def __init__(self, sample: Sample, evidence: float) -> None:
        self.sample, self.evidence, self.work = sample, evidence, 0.0
        self._most_effect = _MOST_CANCELLATION * max(1.0, float(np.linalg.norm(sample.weights * sample.y)))

    def refit(self, terms: Sum) -> Scored | None:
        """The same formula with its fitted constants at their best, or None if it is undefined at some row."""
        program = TreeProgram(terms)
        fit = self.descend(program, program.constants, program.fitted, 30, 1e-6)
        return self._candidate(program, program.constants, program.fitted, fit)

    def settle(
        self,
        terms: Sum,
        spare: tuple[Input, ...] = (),
        patience: int = 10,
        roughness: float = 1,
        worst: float = math.inf,
    ) -> Scored | None:
        """Frees every scale and exponent, fits, then rounds what can be. None if the error stays above `worst`.

        spare: inputs that any term may take in. roughness: rounds as if the rows were this many times fewer.
        """
        program = TreeProgram(terms, spare)
        is_scale = program.code[:, loops.OPERATION] == loops.SCALE
        self.work += 60 + 5 * len(is_scale)
        if not spare:  # a new part finds its size before the exponents move
            self.descend(program, program.constants, program.loose & (program.fitted | is_scale), 4, 1e-2)
        fit = self.descend(program, program.constants, program.loose, patience, 3e-2 / patience)
        if not fit.error < worst:
            return None
        constants, free, fit = self._rounded(program, fit, self.evidence / roughness)
        self.work += 8 * len(is_scale)
        return self._candidate(program, constants, free, fit)

    def descend(self, program: TreeProgram, constants: Array, free: Flags, patience: int, tolerance: float) -> Descent:
        """Changes `constants` in place. The error includes the sample's floor."""
        rows, steps = self.sample, free.nonzero()[0]
        curvature = np.zeros((len(steps) + 2, len(steps)))
        error, evaluations = loops.descend(
            program.code, constants, steps, rows.x, rows.logs, rows.y, rows.weights, patience, tolerance, curvature
        )
        self.work += 10 + evaluations * len(rows) * (len(constants) + len(steps) ** 2 / 20) / 500
        return Descent(error + rows.floor, steps, curvature)

    def _candidate(self, program: TreeProgram, constants: Array, free: Flags, fit: Descent) -> Scored | None:
        """None where huge terms offset each other, as in 1e6*(1 - cos(x/707)): something simpler in disguise."""
        lengths = fit.curvature[-2]
        effects = np.abs(constants[fit.steps] * lengths)[program.code[fit.steps, loops.OPERATION] == loops.SCALE]
        cancels = effects.max(initial=0) > self._most_effect and fit.error > 2 * self.sample.rounding
        if cancels:  # near the zeros of a wave, its frequency has a huge relative effect, and nothing offsets it
            huge = fit.steps[program.code[fit.steps, loops.OPERATION] == loops.SCALE][effects > self._most_effect]
            cancels = not set(huge.tolist()) <= program.frequencies()
        return None if cancels or fit.error == math.inf else Scored.of(program.read(constants, free), fit.error)

    def _rounded(self, program: TreeProgram, fit: Descent, evidence: float) -> tuple[Array, Flags, Descent]:
        """Rounds as many constants at once as a new fit bears out."""
        constants, free = program.constants, program.loose
        barred, setbacks, most = np.zeros_like(free), 0, len(free)
        while setbacks < _SETBACKS:
            rounded, rest = constants.copy(), free.copy()
            saved, first, fixed = loops.round_off(
                program.code, rounded, rest, barred, program.removals, _SCALES, _EXPONENTS,
                fit.steps, fit.curvature, fit.error, evidence, most,
            )  # fmt: skip
            if not fixed:
                break
            trial = self.descend(program, rounded, rest, 8, 3e-3)
            if evidence * math.log(trial.error / fit.error) < saved:
                constants, free, fit = rounded, rest, trial
            elif fixed > 1:
                most = fixed // 2
            else:
                barred[first], setbacks = True, setbacks + 1
        return constants, free, fit
