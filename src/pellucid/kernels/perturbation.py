"""Burgess's method: nudge the targets, train again, and see how the predictions move. It needs only a way to train."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import Protocol

import numpy as np

from pellucid.data.columns import Array, Positions
from pellucid.errors import PellucidError
from pellucid.kernels.base import FittedRows, Kernels, Predict
from pellucid.numerics.jobs import run_jobs

MOST_ROWS = 5000  # each takes two trainings
PROBES = 16


class Retrain(Protocol):
    """From other targets for the same rows, shape (trainings, rows), to the models that they train."""

    @property
    def batch(self) -> int:
        """How many trainings are best done together."""

    def __call__(self, targets: Array) -> list[Predict]: ...


@dataclass(frozen=True)
class OneByOne:
    train: Callable[[Array], Predict]
    batch: int = 1

    def __call__(self, targets: Array) -> list[Predict]:
        return [self.train(each) for each in targets]


class Perturbation(Kernels):
    """Central differences. A kernel takes two trainings for each row; a random probe nudges all rows at once."""

    def __init__(self, fit: FittedRows, retrain: Retrain, step: float, seed: int, n_jobs: int | None) -> None:
        self.fit, self._retrain, self._seed, self._n_jobs = fit, retrain, seed, n_jobs
        self._steps, self._batch = step / np.sqrt(fit.weights), max(retrain.batch // 2, 1)

    def kernel(self, x: Array) -> Array:
        if np.array_equal(x, self.fit.x):
            return self._matrix.copy()
        return self._nudge_each(x)

    @cached_property
    def leverage(self) -> Array:
        return self._matrix.diagonal().copy()

    @property
    def probed(self) -> bool:
        """Whether `dof` is an estimate. It is, unless nudging every row costs little more."""
        return len(self.fit) > 8 * PROBES

    @property
    def dof(self) -> float:
        return float(self.probe_traces.mean()) if self.probed else super().dof

    @cached_property
    def probe_traces(self) -> Array:
        """Hutchinson's estimates of the trace, one from each probe."""
        return np.array([(nudge / self._steps**2) @ response(self.fit.x) for nudge, response in self._probes])

    def variance(self, x: Array) -> Array:
        return np.square(self._probed(x)).sum(1)

    def covariance(self, x: Array) -> Array:
        """From every row's kernel where the rows are few, as the probes give only a matrix of low rank."""
        if not self.probed:
            return super().covariance(x)
        responses = self._probed(x)
        return responses @ responses.T

    def apply(self, targets: Array) -> Array:
        return self._matrix @ targets

    def pull_back(self, coefficients: Array) -> Array:
        return self._matrix.T @ coefficients

    def block(self, rows: Positions) -> Array:
        return self._matrix[np.ix_(rows, rows)]

    @cached_property
    def _matrix(self) -> Array:
        return self._nudge_each(self.fit.x)

    @cached_property
    def _probes(self) -> list[tuple[Array, Predict]]:
        nudges = np.random.default_rng(self._seed).choice([-1.0, 1.0], (PROBES, len(self.fit))) * self._steps
        batches = [nudges[start : start + self._batch] for start in range(0, PROBES, self._batch)]
        job = partial(_responses, self._retrain, self.fit.y)
        return list(
            zip(nudges, chain(*run_jobs("Retraining on random probes", job, batches, self._n_jobs)), strict=True)
        )

    def _probed(self, x: Array) -> Array:
        unit = self._steps[0] * np.sqrt(self.fit.weights[0] * PROBES)
        return np.column_stack([response(x) for _, response in self._probes]) / unit

    def _nudge_each(self, x: Array) -> Array:
        rows = len(self.fit)
        if rows > MOST_ROWS:
            raise PellucidError(
                f"Kernels by perturbation would take {2 * rows:,} trainings; the limit is {MOST_ROWS:,} rows. "
                "Ask only for .dof, which uses random probes, or use fewer rows or another method."
            )
        batches = [np.arange(start, min(start + self._batch, rows)) for start in range(0, rows, self._batch)]
        job = partial(_columns, self._retrain, self.fit.y, self._steps, x)
        return np.hstack(run_jobs("Retraining for each row", job, batches, self._n_jobs))


def _responses(retrain: Retrain, y: Array, nudges: Array) -> list[Predict]:
    models = retrain(np.concatenate([y + nudges, y - nudges]))
    return [partial(_half_difference, *pair) for pair in zip(models[: len(nudges)], models[len(nudges) :], strict=True)]


def _half_difference(up: Predict, down: Predict, x: Array) -> Array:
    return (up(x) - down(x)) / 2


def _columns(retrain: Retrain, y: Array, steps: Array, x: Array, rows: Positions) -> Array:
    nudges = steps * (np.arange(len(y)) == rows[:, None])
    return np.column_stack([response(x) for response in _responses(retrain, y, nudges)]) / steps[rows]
