"""The pairs of inputs where the effect of one depends on the other."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from pellucid.data.association import ranks
from pellucid.data.columns import Array
from pellucid.explanation.effects import Effect, sample_of, siblings, typical_row, with_input
from pellucid.explanation.results import Account
from pellucid.formulas.task import Task
from pellucid.numerics.bins import bin_means, equal_bins
from pellucid.numerics.region import Region
from pellucid.numerics.scores import rms, spread

STRONGEST_INPUTS = 7
FEWEST_RECTANGLES = 20
LEAST_SHARE = 0.02  # of the predictions' spread
LEAST_ERROR_SHARE = 0.25  # of the network's error on new rows, below which an interaction may be noise
LEVELS = (0.1, 0.5, 0.9)
TIED = 0.6  # the rank correlation from which two inputs change together
MOST_BINS = 5
PRICE_OF_LEVELS = 0.2  # of tied inputs, the one that explains about as much with fewer levels is named


@dataclass(frozen=True, eq=False)
class Pair:
    first: Effect
    second: Effect
    strength: float | None  # as in Interaction. None where the rows cannot test the pair
    along_rows: bool = False  # whether `second` changed only as it does in the rows, with the inputs tied to it


@dataclass(frozen=True, eq=False)
class Interaction:
    """The curve of `effect` again at a few levels of `other`. Curves have shape (levels, grid)."""

    effect: Effect
    other: str
    strength: float  # the typical change of the prediction that neither input makes alone, in the target's units
    levels: Array
    network: Array
    formula: Array
    supported: np.ndarray
    points: Array  # (levels, grid, inputs), at which the curves were taken
    tied: tuple[str, ...] = ()  # the inputs that change with `other`, any of which may be the cause


@dataclass(frozen=True, eq=False)
class RowSample:
    task: Task
    x: Array
    region: Region

    @classmethod
    def of(cls, task: Task) -> "RowSample":
        x = sample_of(task.x)
        return cls(task, x, Region(x[:, : len(task.data.inputs)]))

    def index(self, effect: Effect) -> int:
        return self.task.inputs.index(effect.input)

    def inside(self, points: Array) -> np.ndarray:
        return ~self.region.outside(points[:, : len(self.task.data.inputs)])

    def tied(self, effect: Effect) -> tuple[str, ...]:
        scores = ranks(self.x[:, : len(self.task.data.inputs)])
        scores = (scores - scores.mean(0)) / (scores.std(0) + 1e-300)
        close = np.abs(scores.T @ scores[:, self.index(effect)]) > TIED * len(scores)
        return tuple(name for name, tied in zip(self.task.inputs, close, strict=False) if tied and name != effect.input)


def pairs(account: Account) -> list[Pair]:
    """Each pair of strong inputs, except two labels of one column."""
    rows = RowSample.of(account.formula.task)
    strong = [effect for effect in account.effects[:STRONGEST_INPUTS] if effect.importance > _least(account, rows)]
    apart = (p for p in combinations(strong, 2) if rows.index(p[1]) not in siblings(rows.task.inputs, rows.index(p[0])))
    return [_tested(rows, *pair) for pair in apart]


def interactions(account: Account, most: int = 3, tested: Sequence[Pair] | None = None) -> tuple[Interaction, ...]:
    """The strongest first. None is listed for a network that is a sum of functions of one input."""
    rows, found = RowSample.of(account.formula.task), list[Interaction]()
    least = _least(account, rows)

    def rank(pair: Pair) -> float:
        return -(pair.strength or 0) / min(len(pair.second.grid), MOST_BINS) ** (PRICE_OF_LEVELS * pair.along_rows)

    for pair in sorted(pairs(account) if tested is None else tested, key=rank):
        names = {pair.first.input, pair.second.input}
        repeats = any(each.effect.input in names and names & set(each.tied) for each in found)
        if len(found) < most and (pair.strength or 0) > least and not repeats:
            found.append(_curves(account, rows, pair))
    return tuple(found)


def _least(account: Account, rows: RowSample) -> float:
    error = account.trials["network"].score.rmse if "network" in account.trials else 0.0
    return max(LEAST_SHARE * spread(rows.task.network(rows.x)), LEAST_ERROR_SHARE * error)


def _tested(rows: RowSample, first: Effect, second: Effect) -> Pair:
    if (strength := _over_rectangles(rows, rows.index(first), rows.index(second))) is not None:
        return Pair(first, second, strength)
    for free, other in ((first, second), (second, first)):
        if (strength := _along_rows(rows, rows.index(free), rows.index(other))) is not None:
            return Pair(free, other, strength, True)
    return Pair(first, second, None)


def _over_rectangles(rows: RowSample, first: int, second: int) -> float | None:
    """Half the second difference over rectangles whose corners all lie among the rows.

    For independent inputs its mean square is the variance of the pair's interaction.
    """
    x, inputs = rows.x, rows.task.inputs
    for index in (first, second):
        x = with_input(x, inputs, index, x[:, index])
    one = with_input(x, inputs, first, np.roll(x[:, first], 1))
    other, both = (with_input(each, inputs, second, np.roll(x[:, second], 2)) for each in (x, one))
    inside, moves = np.arange(len(x)), (x[:, first] != one[:, first]) & (x[:, second] != other[:, second])
    for corner in (both, one, other):
        inside = inside[rows.inside(corner[inside])]
        if moves[inside].sum() < max(min(FEWEST_RECTANGLES, moves.sum() / 2), 1):  # one with no area shows nothing
            return None
    a, b, c, d = (rows.task.network(corner[inside]) for corner in (x, one, other, both))
    return rms((a - b - c + d)[moves[inside]]) * float(np.sqrt(moves.mean())) / 2


def _along_rows(rows: RowSample, free: int, other: int) -> float | None:
    """For an input that cannot change alone: how the step that the `free` one makes differs between its rows."""
    x, inputs = rows.x, rows.task.inputs
    for shares in ((0.1, 0.9), (0.25, 0.9), (0.1, 0.75), (0.0, 1.0)):
        low, high = np.quantile(x[:, free], shares, method="nearest")
        ends = [with_input(x, inputs, free, end) for end in (low, high)]
        inside = rows.inside(ends[0]) & rows.inside(ends[1])
        if high > low and inside.sum() >= max(FEWEST_RECTANGLES, len(x) / 4) and np.ptp(x[inside, other]):
            steps = rows.task.network(ends[1][inside]) - rows.task.network(ends[0][inside])
            bins = equal_bins(x[inside, other], MOST_BINS)
            return spread(bin_means(steps, bins)[bins]) * spread(x[:, free]) / float(high - low)
    return None


def _curves(account: Account, rows: RowSample, pair: Pair) -> Interaction:
    effect, other = pair.first, pair.second
    if effect.discrete and not (other.discrete or pair.along_rows):
        effect, other = other, effect
    formula, inputs, column = account.formula, rows.task.inputs, rows.x[:, rows.index(other)]
    levels = np.unique(np.quantile(column, LEVELS, method="nearest"))
    if len(levels) < 2 or len(other.grid) <= len(LEVELS):
        levels = np.unique(other.grid[[0, len(other.grid) // 2, -1]])
    slices = []
    for level in levels:
        gaps = np.abs(column - level)
        near = rows.x[gaps <= np.quantile(gaps, 0.05)] if pair.along_rows else rows.x
        points = with_input(np.tile(typical_row(near), (len(effect.grid), 1)), inputs, rows.index(effect), effect.grid)
        slices.append(with_input(points, inputs, rows.index(other), level))
    return Interaction(
        effect,
        other.input,
        pair.strength or 0.0,
        levels,
        np.array([formula.task.network(each) for each in slices]),
        np.array([formula.form.values(each, inputs) for each in slices]),
        np.array([rows.inside(each) for each in slices]),
        np.array(slices),
        rows.tied(other) if pair.along_rows else (),
    )
