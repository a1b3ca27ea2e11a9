"""The pairs of inputs where the effect of one depends on the other."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from pellucid.data.columns import Array
from pellucid.explanation.effects import Effect, sample_of, siblings, with_input
from pellucid.explanation.results import Account
from pellucid.formulas.task import Task
from pellucid.numerics.region import Region
from pellucid.numerics.scores import rms, spread

STRONGEST_INPUTS = 6
FEWEST_RECTANGLES = 20
LEAST_SHARE = 0.02  # of the predictions' spread
LEAST_ERROR_SHARE = 0.25  # of the network's error on new rows, below which an interaction may be noise
LEVELS = (0.1, 0.5, 0.9)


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


def interactions(account: Account, most: int = 3) -> tuple[Interaction, ...]:
    """The strongest first. None is listed for a network that is a sum of functions of one input."""
    task, inputs = account.formula.task, account.formula.inputs
    sample = sample_of(task.x)
    region, least = Region(sample), LEAST_SHARE * spread(task.network(sample))
    if "network" in account.trials:
        least = max(least, LEAST_ERROR_SHARE * account.trials["network"].score.rmse)
    strong = [effect for effect in account.effects[:STRONGEST_INPUTS] if effect.importance > least]
    strengths = {
        pair: _strength(task, sample, region, *(inputs.index(effect.input) for effect in pair))
        for pair in combinations(strong, 2)
    }
    pairs = sorted((pair for pair in strengths if strengths[pair] > least), key=lambda pair: -strengths[pair])
    return tuple(_curves(account, pair, strengths[pair], sample, region) for pair in pairs[:most])


def _strength(task: Task, x: Array, region: Region, first: int, second: int) -> float:
    """Half the second difference over rectangles whose corners all lie among the rows.

    For independent inputs its mean square is the variance of the pair's interaction.
    """
    inputs = task.data.inputs
    if second in siblings(inputs, first):
        return 0.0
    for index in (first, second):
        x = with_input(x, inputs, index, x[:, index])
    one = with_input(x, inputs, first, np.roll(x[:, first], 1))
    other, both = (with_input(rows, inputs, second, np.roll(x[:, second], 2)) for rows in (x, one))
    inside = np.arange(len(x))
    for corner in (both, one, other):
        inside = inside[~region.outside(corner[inside])]
        if len(inside) < min(FEWEST_RECTANGLES, len(x) / 2):
            return 0.0
    a, b, c, d = (task.network(corner[inside]) for corner in (x, one, other, both))
    return rms(a - b - c + d) / 2


def _curves(account: Account, pair: tuple[Effect, Effect], strength: float, x: Array, region: Region) -> Interaction:
    effect, other = sorted(pair, key=lambda effect: effect.discrete)
    formula, inputs = account.formula, account.formula.inputs
    held = dict(zip(inputs, x[0], strict=True)) | {each.input: each.held_at for each in account.effects}
    points = np.tile([held[name] for name in inputs], (len(effect.grid), 1))
    points, index = with_input(points, inputs, inputs.index(effect.input), effect.grid), inputs.index(other.input)
    levels = np.unique(np.quantile(x[:, index], LEVELS, method="nearest"))
    if len(levels) < 2 or len(other.grid) <= len(LEVELS):
        levels = np.unique(other.grid[[0, len(other.grid) // 2, -1]])
    slices = [with_input(points, inputs, index, level) for level in levels]
    return Interaction(
        effect,
        other.input,
        strength,
        levels,
        np.array([formula.task.network(each) for each in slices]),
        np.array([formula.form.values(each, inputs) for each in slices]),
        np.array([~region.outside(each) for each in slices]),
    )
