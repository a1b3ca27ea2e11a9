"""How the prediction moves with each input while the others stay at a typical row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pellucid.data.categories import Indicator
from pellucid.data.columns import Array
from pellucid.data.labels import label_sources
from pellucid.formulas.formula import Formula
from pellucid.kernels.results import Smoother
from pellucid.numerics.region import Region
from pellucid.numerics.samples import spanning_rows
from pellucid.numerics.scores import spread

POINTS = 60
FEW_VALUES = 8  # an input that repeats no more values is shown at its values alone
SAMPLE = 1000
BAND_LEVEL = 0.95


@dataclass(frozen=True, eq=False)
class Effect:
    """Network and formula along one input, with the others held at a typical row."""

    input: str
    importance: float  # the typical change of the prediction when this input takes another row's value
    held_at: float  # this input's value in the other inputs' curves
    logarithmic: bool  # whether the grid is even in the logarithm
    grid: Array  # the input's values along the curves
    network: Array  # its prediction at each
    formula: Array  # its value at each
    band: tuple[Array, Array] | None  # for the true curve
    supported: np.ndarray  # whether rows lie near each point of the grid, all inputs considered
    labels: tuple[str, ...] = ()  # for a whole column of labels, whose positions are the grid

    @property
    def discrete(self) -> bool:
        return len(self.grid) <= FEW_VALUES or bool(self.labels)


def effects(formula: Formula, smoother: Smoother | None) -> tuple[Effect, ...]:
    """Of each input of the network, the most important first. A column of many labels stays at its typical one."""
    task = formula.task
    sample, count = sample_of(task.x), len(task.data.inputs)
    typical, predicted, region = typical_row(sample), task.network(sample), Region(sample[:, :count])
    found = []
    for index, (name, (low, high)) in enumerate(task.data.ranges.items()):
        swapped = with_input(sample, formula.inputs, index, np.roll(sample[:, index], 1))
        before = predicted
        if siblings(formula.inputs, index):
            before = task.network(with_input(sample, formula.inputs, index, sample[:, index]))
        logarithmic = low > 0 and high > 20 * low and np.median(sample[:, index]) < (low + high) / 4
        grid = np.unique(sample[:, index])
        if len(grid) > min(FEW_VALUES, max(len(sample) / 2, 2)):
            grid = (np.geomspace if logarithmic else np.linspace)(low, high, POINTS)
        points = with_input(np.tile(typical, (len(grid), 1)), formula.inputs, index, grid)
        found.append(
            Effect(
                name,
                spread(task.network(swapped) - before) / np.sqrt(2),
                float(typical[index]),
                bool(logarithmic),
                grid,
                task.network(points),
                formula.form.values(points, formula.inputs),
                None if smoother is None else smoother.interval(points[:, :count], BAND_LEVEL, "mean"),
                ~region.outside(points[:, :count]),
            )
        )
    return tuple(sorted(found, key=lambda effect: -effect.importance))


def by_column(found: Sequence[Effect], formula: Formula, smoother: Smoother | None) -> tuple[Effect, ...]:
    """With one effect for each column of labels, in place of one for each of its indicators."""
    task, sources, merged = formula.task, label_sources(formula.inputs), dict[str, Effect]()
    sample, count = sample_of(task.x), len(task.data.inputs)
    for effect in found:
        if not isinstance(name := effect.input, Indicator):
            merged[name] = effect
        elif name.column not in merged:
            typical, labels = typical_row(sample), sources[name.column][0].labels
            points = with_each_label(typical, formula.inputs, name.column)
            merged[name.column] = Effect(
                name.column,
                effect.importance,
                float(np.argmax((points == typical).all(1))),
                False,
                np.arange(len(labels), dtype=float),
                task.network(points),
                formula.form.values(points, formula.inputs),
                None if smoother is None else smoother.interval(points[:, :count], BAND_LEVEL, "mean"),
                ~Region(sample[:, :count]).outside(points[:, :count]),
                labels,
            )
    return tuple(merged.values())


def points_of(effect: Effect, typical: Array, inputs: Sequence[str]) -> Array:
    """Where its curves were taken, shape (grid, inputs)."""
    if effect.labels:
        return with_each_label(typical, inputs, effect.input)
    return with_input(np.tile(typical, (len(effect.grid), 1)), inputs, inputs.index(effect.input), effect.grid)


def with_each_label(row: Array, inputs: Sequence[str], column: str) -> Array:
    """The row again for each of a column's labels."""
    names = label_sources(inputs)[column]
    points = np.tile(row, (len(names[0].labels), 1))
    for name in names:
        marked = [each == name.label for each in name.labels] if isinstance(name, Indicator) else range(len(points))
        points[:, inputs.index(name)] = marked
    return points


def flag_labels(name: str, inputs: tuple[str, ...]) -> tuple[str, ...]:
    """What an indicator's 0 and 1 stand for, with the column's other indicators at 0. Empty for any other input."""
    if not isinstance(name, Indicator):
        return ()
    marked = {each.label for each in label_sources(inputs)[name.column] if isinstance(each, Indicator)}
    others = [label for label in name.labels if label not in marked]
    return others[0] if len(others) == 1 else "others", name.label


def common_scale(effects: Sequence[Any], targets: Array) -> tuple[float, float]:
    """Limits that hold all the curves and bands, so that steeper means stronger, but no wild swing away from rows."""
    curves = np.concatenate([curve.ravel() for effect in effects for curve in (effect.network, effect.formula)])
    span = float(np.ptp(targets)) or 1.0
    curves = np.clip(curves[np.isfinite(curves)], targets.min() - span / 5, targets.max() + span / 5)
    low, high = curves.min() - span / 2, curves.max() + span / 2
    bands = (end[each.supported] for each in effects for end in getattr(each, "band", None) or ())
    curves = np.concatenate([curves, *(np.clip(end[np.isfinite(end)], low, high) for end in bands)])
    margin = 0.1 * max(np.ptp(curves), 0.5 * span)
    return float(curves.min() - margin), float(curves.max() + margin)


def sample_of(x: Array) -> Array:
    """About `SAMPLE` rows in random order, among them each input's least and greatest value."""
    rng = np.random.default_rng(0)
    return x[rng.permutation(spanning_rows(x, SAMPLE, rng))]


def with_input(x: Array, inputs: Sequence[str], index: int, values: Array | float) -> Array:
    """A copy with one input replaced. A category is set against the baseline, so its column's others are cleared."""
    changed = x.copy()
    changed[:, index] = values
    changed[:, siblings(inputs, index)] = 0
    return changed


def siblings(inputs: Sequence[str], index: int) -> list[int]:
    """The other indicators that come from the same text column."""
    columns = [name.column if isinstance(name, Indicator) else None for name in inputs]
    return [other for other, column in enumerate(columns) if column and column == columns[index] and other != index]


def typical_row(x: Array) -> Array:
    """The row nearest to the middle in rank. The medians themselves may be a mix that never occurs."""
    ordered = np.sort(x, axis=0).T
    ranks = [np.searchsorted(o, c, "left") + np.searchsorted(o, c, "right") for o, c in zip(ordered, x.T, strict=True)]
    return x[np.argmin(np.square(np.array(ranks) / len(x) - 1).sum(0))]
