"""Recognising fitted constants as exact numbers, such as 1/3 and 4*pi, and freeing round ones that are unsure."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import numpy as np

from pellucid.data.columns import Array
from pellucid.formulas.search import loops
from pellucid.formulas.search.fitting import Scored, TreeFitter
from pellucid.formulas.search.loops import Flags
from pellucid.formulas.search.programs import TreeProgram
from pellucid.formulas.search.trees import Sum

_SURE, _LIKELY = 1e-6, 2e-3  # the relative standard errors that any exact number needs, and the commonest ones
_STANDARD_ERRORS = 2.5
# The standard errors up to which a round number stays exact: a scale, and an exponent by its denominator.
_SETTLED_SCALE, _SETTLED_EXPONENT = 0.05, {1: 0.2, 2: 0.08}


@dataclass(frozen=True)
class Exact:
    """ratio * pi**pi, or the square root of that."""

    ratio: Fraction
    pi: int = 0
    rooted: bool = False

    def __float__(self) -> float:
        return (float(self.ratio) * math.pi**self.pi) ** (0.5 if self.rooted else 1)


_COMMONEST = [Exact(Fraction(ratio), pi) for ratio, pi in [(1, 0), (2, 0), (3, 0), (4, 0), (0.5, 0), (1, 1), (2, 1)]]


def exact_number(size: float, tolerance: float = 1e-13) -> Exact | None:
    """The exact number within a relative `tolerance` of a positive value."""
    known, values = _known()
    nearest = int(np.argmin(np.abs(values - size)))
    return known[nearest] if abs(values[nearest] - size) <= tolerance * size else None


def with_settled_numbers(tree: Scored, fitter: TreeFitter, measured: bool) -> Sum:
    """A number is exact where, and only where, it is known too well for its nearness to that value to be chance."""
    program, sample = TreeProgram(tree.terms), fitter.sample
    constants, free, error = program.constants, program.fitted, tree.error
    for step in np.flatnonzero(program.fitted).tolist():
        size = abs(constants[step])
        spread = _standard_error(program, free, step, fitter) * math.sqrt(error / (2 * fitter.evidence)) / (size or 1)
        tolerance = _STANDARD_ERRORS * spread + 1e-11
        number = exact_number(size, tolerance) if spread < _LIKELY else None
        if not (number and _suits(number, spread, program.code[step, loops.OPERATION] == loops.SCALE)):
            continue
        trial, rest = constants.copy(), free.copy()
        trial[step], rest[step] = math.copysign(float(number), trial[step]), False
        after = fitter.descend(program, trial, rest, 20, 1e-6).error
        if after < error * (1 + _STANDARD_ERRORS**2 / fitter.evidence) + sample.rounding / 2:
            constants[:], free, error = trial, rest, after
    for step in _round_numbers(program) if measured and error > 2 * sample.rounding else ():
        trial, more = constants.copy(), free.copy()
        more[step], size = True, abs(constants[step])
        spread = _standard_error(program, more, step, fitter) * math.sqrt(error / (2 * fitter.evidence))
        limit = _SETTLED_EXPONENT.get(Fraction(size).limit_denominator(12).denominator, 0.01)
        limit = _SETTLED_SCALE * size if program.code[step, loops.OPERATION] == loops.SCALE else limit
        # A number that the rows leave wholly free is there only to fix the scale of the others.
        if limit < spread < size and more.sum() <= len(sample) - 3:
            after = fitter.descend(program, trial, more, 20, 1e-6).error
            if after < error and (np.abs(trial - constants) <= np.abs(constants))[more].all():
                constants[:], free, error = trial, more, after
    return program.read(constants, free)


def _round_numbers(program: TreeProgram) -> list[int]:
    """The exact scales that a fit may question, and the exact exponents that show in print."""
    operations, sizes = program.code[:, loops.OPERATION], np.abs(program.constants)
    exponents = np.isin(operations, (loops.POWER, loops.INPUT_POWER)) & (sizes != 1)
    return np.flatnonzero(~program.fitted & (exponents | (program.loose & (operations == loops.SCALE)))).tolist()


def _suits(number: Exact, spread: float, is_scale: bool) -> bool:
    """An exponent may be 5/2 but not pi; a scale may be pi, but reads better as 2.5 than as 5/2."""
    is_ratio = not (number.pi or number.rooted)
    is_decimal = is_ratio and number.ratio.numerator > 1 and number.ratio.denominator in (2, 4, 8)
    return (spread < _SURE or number in _COMMONEST) and (not is_decimal if is_scale else is_ratio)


def _standard_error(program: TreeProgram, free: Flags, step: int, fitter: TreeFitter) -> float:
    """For residuals of unit variance: one over the length of the constant's column outside the others' span."""
    columns = program.linearise(fitter.sample, free, centred=False)[2]
    lengths = np.linalg.norm(columns, axis=1)
    if not (np.isfinite(lengths).all() and lengths.all()):
        return math.inf
    index = int(free[:step].sum())
    last = np.roll(columns / lengths[:, None], -index - 1, axis=0)
    return float(1 / (abs(np.linalg.qr(last.T).R[-1, -1]) * lengths[index]))


@cache
def _known() -> tuple[list[Exact], Array]:
    """Fifths and tenths are left out: people write those as decimals."""
    ratios = [Fraction(above, below) for below in (1, 2, 3, 4, 6, 8) for above in range(1, 13 if below == 1 else 10)]
    numbers = [Exact(ratio) for ratio in [*ratios, Fraction(1, 12), Fraction(1, 16)]]
    numbers += [Exact(ratio, pi) for ratio in ratios for pi in (1, -1, 2, -2)]
    numbers += [
        Exact(Fraction(ratio), pi, True) for ratio, pi in [(2, 0), (3, 0), (0.5, 0), (2, 1), (0.5, -1), (1, -1)]
    ]
    return numbers, np.array([float(number) for number in numbers])
