"""The points that a search for terms works on: some of the rows, and perhaps points between them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pellucid.data.columns import Array, Positions
from pellucid.formulas.task import Task
from pellucid.formulas.taylor.prices import PricedTerms
from pellucid.numerics.neighbours import mixtures
from pellucid.numerics.scores import rms, spread

SEARCH_ROWS = 5000
INDEPENDENT_ROWS = {"data": 1000, "network": 100}  # a network's own small errors are smooth too
PROBES = 3000


@dataclass(frozen=True, eq=False)
class Points:
    x: Array
    target: Array  # in multiples of `unit`
    unit: float
    weights: Array  # with mean 1
    ranked: list[int]  # the inputs that vary, the one that moves the network most first
    rule: PricedTerms
    measured: bool

    @classmethod
    def of(cls, task: Task, rows: Positions) -> Self:
        x, targets, weights = task.x[rows], task.targets[rows], task.weights[rows] / task.weights[rows].mean()
        unit = (spread(targets, weights) if np.ptp(targets) else abs(targets[0])) or 1.0
        target, measured, noise, reach = targets / unit, task.source == "data", 0.0, np.ones(x.shape[1])
        if task.model is not None:
            reach = np.nan_to_num(np.abs(task.slopes(x[:500])).mean(0)) * [spread(column) for column in x.T]
            if measured:
                noise = min(rms(np.nan_to_num(target - task.network(x) / unit, nan=1), weights), 1.0) ** 2
        ranked = [int(index) for index in np.argsort(-reach, kind="stable") if np.ptp(x[:, index]) > 0]
        floor = (1e-14 * rms(target, weights)) ** 2 + 1e-28
        noise, smooth_rows = min(1.0, 1.2 * noise) + floor, INDEPENDENT_ROWS[task.source]
        rule = PricedTerms(len(x), True, floor, noise, smooth_rows, inputs=x.shape[1], floor=floor)
        return cls(x, target, unit, weights, ranked, rule, measured)

    def misses(self, error: float) -> bool:
        """Whether a polynomial with this error misses structure that the network found."""
        return error > 1.5 * self.rule.noise + 1e4 * self.rule.floor

    def probes(self, task: Task, leverage: Array) -> tuple[Array, Array]:
        """Points between the rows, most of them beside rows of high leverage, and the network's values there."""
        points = mixtures(self.x, PROBES, np.random.default_rng(task.seed), self.ranked, leverage)
        values = task.network(points) / self.unit
        return points[np.isfinite(values)], values[np.isfinite(values)]

    def extended(self, points: Array, values: Array) -> Self:
        """With probes that weigh as much as the rows. They add no evidence, so the criterion stays as it is."""
        weights = np.concatenate([self.weights, np.full(len(values), len(self.x) / max(len(values), 1))])
        x, target = np.vstack([self.x, points]), np.concatenate([self.target, values])
        return replace(self, x=x, target=target, weights=weights / weights.mean())


def search_rows(task: Task, most: int = SEARCH_ROWS) -> Positions:
    return np.random.default_rng(task.seed).permutation(len(task.x))[:most]
