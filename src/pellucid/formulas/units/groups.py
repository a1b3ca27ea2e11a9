"""A table's dimensionless groups (Buckingham, 1914): products of powers of the columns in which the units cancel."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations

import numpy as np

from pellucid.checks import Note
from pellucid.data.columns import Array
from pellucid.data.units import SCALE, Unit, read_unit
from pellucid.display import listed
from pellucid.expressions.printing import text
from pellucid.expressions.tree import ONE, Call, Expression, Symbol, call, multiply, power, shifted, symbols
from pellucid.formulas.form import Form
from pellucid.formulas.search import tuning
from pellucid.formulas.search.trees import exponent_cost
from pellucid.formulas.task import Task
from pellucid.formulas.units.conversions import as_fraction, times
from pellucid.formulas.units.inference import Inference
from pellucid.numerics.samples import spanning_rows

MOST_BASES, MOST_ROWS = 300, 1000
SPREAD = 6.0  # the nats that a prefactor may cost for leaving a target whose logarithm varies e times less
AS_DIFFERENCE = 1.5  # how many times better a target in °C must fit, to be taken for a rise in temperature

Exponents = tuple[Fraction, ...]  # of each input


@dataclass(frozen=True, eq=False)
class Groups:
    """`target + zero = prefactor * f(groups)`. Inputs of unknown unit count as pure numbers."""

    readings: tuple[Expression, ...]  # the inputs, with temperatures from absolute zero
    factors: tuple[float, ...]  # which bring them into units that agree
    zero: float
    prefactor: Exponents  # which leaves the least to explain
    plainest: Exponents  # another that would do
    groups: tuple[Exponents, ...]  # independent, simplest first
    others: tuple[Exponents, ...]  # products of those that are about as simple

    @property
    def columns(self) -> list[Expression]:
        return list(map(times, self.readings, self.factors))

    def written(self, exponents: Exponents, scale: Expression = ONE, rest: Expression = ONE) -> Expression:
        """With its conversions as one number, as they often cancel."""
        above, below = (
            [_power(column, sign * p) for column, p in zip(self.readings, exponents, strict=True) if sign * p > 0]
            for sign in (1, -1)
        )
        over, under = as_fraction(math.prod(each ** float(p) for each, p in zip(self.factors, exponents, strict=True)))
        whole, divisor = multiply([scale, over, *above, rest]), multiply([under, *below])
        return whole if divisor == ONE else call("div", whole, divisor)

    def times_prefactor(self, expression: Expression) -> Expression:
        """A leading constant stays in front."""
        match expression:
            case Call("mul", (first, *others)) if not set(symbols(first)) & set(symbols(multiply(self.readings))):
                return self.written(self.prefactor, first, multiply(others))
        return self.written(self.prefactor, rest=expression)


def groups_of(task: Task) -> Groups | None:
    """None if the units tell nothing, or if no product of the inputs has the target's dimension."""
    units = {name: read_unit(text) for name, text in task.data.units.items()}
    if task.target not in units:
        return None
    names, rows = task.data.inputs, spanning_rows(task.data.x, MOST_ROWS, 0)
    own, target = [units.get(name, Unit({})) for name in names], units[task.target]
    if not any(unit.measure for unit in (*own, target)):
        return None
    readings = [(True, True)]
    if target.zero or any(unit.zero for unit in own):  # a column in °C may be a temperature, or a rise in one
        readings += [(True, False), (False, False)]
    found = (_groups(names, own, target, task.data.x[rows], task.targets[rows], *each) for each in readings)
    return min(filter(None, found), key=lambda pair: pair[0], default=(0, None))[1]


def in_groups(task: Task, form: Form) -> Iterator[Note]:
    """The groups, and whether a formula is a relation among them."""
    if (groups := groups_of(task)) is None:
        return
    target, names = shifted(Symbol(task.target), -groups.zero), [text(groups.written(each)) for each in groups.groups]
    ratio = text(groups.written(tuple(-p for p in groups.prefactor), target))
    said = f"can depend only on {listed(names, 12)}" if names else "must be constant"
    verdict = (
        "The formula is such a relation: its constants are pure numbers."
        if Inference(form, dict.fromkeys(task.inputs, "") | dict(task.data.units), task.target).is_pure
        else "The formula needs a constant with a unit, which stands for something that no column holds."
    )
    yield Note(f"In dimensionless groups, {ratio} {said}. {verdict}", "dimensionless groups")


def price(exponents: Exponents) -> float:
    return sum(tuning.INPUT + exponent_cost(float(p)) for p in exponents if p)


def _groups(
    names: Sequence[str], units: Sequence[Unit], target: Unit, x: Array, y: Array, inputs_absolute: bool, absolute: bool
) -> tuple[float, Groups] | None:
    """With how much of the target's logarithm no power law in the groups explains."""
    bases = sorted({base for unit in (*units, target) for base in unit.dimension})
    dimensions = np.array([[unit.dimension.get(base, 0) for unit in (*units, target)] for base in bases], float)
    dimensions = dimensions.reshape(len(bases), len(units) + 1)
    zero = target.zero * absolute
    x, y = x + [unit.zero * inputs_absolute for unit in units], y + zero
    signs = np.where(x.min(0) > 0, 1, np.where(x.max(0) < 0, -1, 0))
    ratios, prefactors = set(), set()
    for solution in _solutions(dimensions[:, :-1], dimensions):
        for column, exponents in enumerate(solution[:-1]):
            ratios.add(_upright([(place == column) - p for place, p in enumerate(exponents or ())], signs))
        prefactors.add(solution[-1])
    logs, size = np.log(np.abs(x) + 1e-6 * np.abs(x).max(0) + 1e-300), np.log(np.abs(y) + 1e-6 * np.abs(y).max())
    usable = [p for p in sorted(filter(None, prefactors)) if _is_defined(p, signs) and x[:, np.array(p, bool)].all()]
    if not usable:
        return None
    prefactor = min(usable, key=lambda p: price(p) + SPREAD * math.log((size - logs @ np.array(p, float)).std() + 0.02))
    groups: list[Exponents] = []
    ranked = sorted(filter(None, ratios), key=lambda each: (round(price(each), 6), each))
    for ratio in ranked:
        if np.linalg.matrix_rank(np.array([*groups, ratio], float)) > len(groups):
            groups.append(ratio)
    others = [ratio for ratio in ranked if ratio not in groups][: 2 * len(groups)]
    readings = tuple(shifted(Symbol(n), -unit.zero * inputs_absolute) for n, unit in zip(names, units, strict=True))
    factors = tuple(_factors(units, target, dimensions))
    powers = logs @ np.array(groups, float).reshape(-1, len(names)).T
    design, left = np.column_stack([np.ones(len(y)), powers, powers**2]), size - logs @ np.array(prefactor, float)
    misfit = float(((left - design @ np.linalg.lstsq(design, left)[0]) * np.abs(y)).std())
    found = Groups(readings, factors, zero, prefactor, min(usable, key=price), tuple(groups), tuple(others))
    return misfit * (1 if absolute else AS_DIFFERENCE), found


def _solutions(dimensions: Array, wanted: Array) -> Iterator[list[Exponents | None]]:
    """For each choice of independent inputs: their powers that give each wanted dimension, or None if none do."""
    count, having = dimensions.shape[1], np.flatnonzero(dimensions.any(0)).tolist()
    rank, rng = np.linalg.matrix_rank(dimensions) if having else 0, np.random.default_rng(0)
    every = combinations(having, rank)
    some = (_independent(dimensions, rng.permutation(having)) for _ in range(MOST_BASES // 3))
    for chosen in every if math.comb(len(having), rank) <= MOST_BASES else some:
        basis = np.array(chosen, np.intp)
        powers, _, found, _ = np.linalg.lstsq(dimensions[:, basis], wanted)
        if found == rank:
            whole, exact = (
                np.zeros((count, wanted.shape[1])),
                np.abs(dimensions[:, basis] @ powers - wanted).sum(0) < 1e-8,
            )
            whole[basis] = powers
            yield [
                tuple(map(_fraction, each.round(9))) if ok else None for each, ok in zip(whole.T, exact, strict=True)
            ]


def _fraction(value: float) -> Fraction:
    return Fraction(int(value)) if value.is_integer() else Fraction(value).limit_denominator(1000)


def _independent(dimensions: Array, order: Sequence[int] | np.ndarray) -> list[int]:
    kept: list[int] = []
    for column in order:
        if dimensions[:, column].any() and np.linalg.matrix_rank(dimensions[:, [*kept, column]]) > len(kept):
            kept.append(column)
    return kept


def _upright(exponents: Sequence[Fraction], signs: Array) -> Exponents | None:
    """With whole exponents, and the cheaper way up that is defined at every row."""
    if not any(exponents):
        return None
    whole = [p * math.lcm(*(p.denominator for p in exponents)) for p in exponents]
    ways = (tuple(sign * p / math.gcd(*map(int, whole)) for p in whole) for sign in (1, -1))
    defined = [way for way in ways if _is_defined(way, signs)]
    return max(defined, key=lambda way: (-round(price(way), 6), way), default=None)


def _is_defined(exponents: Exponents, signs: Array) -> bool:
    """An input that reaches zero cannot divide, and one that is negative has no root."""
    pairs = zip(exponents, signs, strict=True)
    return all(sign > 0 or (p.denominator == 1 and (p >= 0 or sign < 0)) for p, sign in pairs)


def _factors(units: Sequence[Unit], target: Unit, dimensions: Array) -> list[float]:
    """What brings each input into one system of units with the target: as few conversions as may be, and towards SI."""
    logs = np.array([unit.measure.get(SCALE, 0.0) for unit in (*units, target)])
    is_si = np.abs(logs[:-1]) < 1e-9
    order = np.argsort(~is_si, kind="stable").tolist()

    def gaps(first: int) -> Array:
        kept = _independent(dimensions, [len(units), first, *order])
        found = logs - logs[kept] @ np.linalg.lstsq(dimensions[:, kept], dimensions)[0]
        return np.where(np.abs(found) > 1e-9, found, 0)[:-1]

    fewest = min(map(gaps, order), key=lambda each: (np.count_nonzero(each[is_si]), np.count_nonzero(each)))
    return np.exp(fewest).tolist()


def _power(base: Expression, exponent: Fraction) -> Expression:
    return call("sqrt", base) if exponent == Fraction(1, 2) else power(base, exponent)
