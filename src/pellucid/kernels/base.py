"""What every method of finding equivalent kernels provides, for one output, on plain arrays."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np

from pellucid.checks import Checks
from pellucid.data.columns import Array, Positions
from pellucid.data.dataset import copies
from pellucid.network.model import Holdout
from pellucid.numerics.blocks import row_blocks
from pellucid.numerics.torch_state import in_default_state

Predict = Callable[[Array], Array]
LEAST_SLACK = 1e-10  # of 1 - leverage


@dataclass(frozen=True, eq=False)
class FittedRows:
    """A trained model beside its rows. Targets and predictions are on the scale that it was trained on."""

    x: Array
    y: Array  # (rows,)
    weights: Array
    predict: Predict
    slips: np.ndarray | None = None  # the rows that training left out, whose weights are next to none

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def fitted(self) -> Array:
        return self.predict(self.x)

    @cached_property
    def copy_codes(self) -> Positions:
        return copies(self.x, self.y)

    @cached_property
    def copies(self) -> Positions:
        """How often each row occurs. Leaving a row out must leave its copies out too."""
        return np.bincount(self.copy_codes)[self.copy_codes]

    @property
    def distinct(self) -> float:
        return float(np.sum(1 / self.copies))

    @property
    def residuals(self) -> Array:
        return self.y - self.fitted


@dataclass(frozen=True, eq=False)
class LeftOut:
    """For each row, under the model fitted without it (or without its group): its residual, and `variance` there."""

    residuals: Array
    variances: Array
    singly: Array | None = None  # for a committee, every member's own residuals, shape (members, rows)


class Kernels(ABC):
    """The smoother S as an operator: `S[i, j]` is the slope of prediction i in target j. Only `kernel` is required."""

    fit: FittedRows
    refits = False  # whether `left_out` trains the model again

    def __init_subclass__(cls) -> None:
        in_default_state(cls)  # results are worked out when they are first asked for

    @abstractmethod
    def kernel(self, x: Array) -> Array:
        """The slope of the prediction at each point in each row's target, shape (points, rows)."""

    @property
    def on_training_rows(self) -> "Kernels":
        """Without any rows that are known not to have trained the model."""
        return self

    @cached_property
    def leverage(self) -> Array:
        return np.concatenate([block[:, rows].diagonal() for rows, block in self._row_blocks()])

    @property
    def dof(self) -> float:
        return float(self.leverage.sum())

    def variance(self, x: Array) -> Array:
        """Of the fitted curve at each point, in units of the noise's variance."""
        blocks = row_blocks(len(x), len(self.fit))
        return np.concatenate([np.square(self.kernel(x[points])) @ (1 / self.fit.weights) for points in blocks])

    def covariance(self, x: Array) -> Array:
        """Of the fitted curve between the points, shape (points, points). Its diagonal is `variance`."""
        scaled = self.kernel(x) / np.sqrt(self.fit.weights)
        return scaled @ scaled.T

    def apply(self, targets: Array) -> Array:
        """`S @ targets`, for targets of shape (rows, any)."""
        return np.concatenate([block @ targets for _, block in self._row_blocks()])

    def pull_back(self, coefficients: Array) -> Array:
        """`S.T @ coefficients`: the kernels of weighted sums of the fitted values, shape (rows, any)."""
        return np.sum([block.T @ coefficients[rows] for rows, block in self._row_blocks()], axis=0)

    def effective_parameters(self) -> dict[str, float]:
        """Counts that are defined through the weights, where there are weights."""
        return {}

    def left_out(self, groups: Positions | None) -> LeftOut:
        """Without refitting. Exact for a linear smoother that least squares defines."""
        if groups is None:
            return leave_rows_out(self.fit.residuals, self.leverage * self.fit.copies, self.fit)
        residuals, variances = np.empty((2, len(groups)))
        for rows in members_of(groups):
            residuals[rows], inflation = self._leave_group_out(rows, self.fit.residuals[rows])
            variances[rows] = np.maximum(inflation - 1, 0) / self.fit.weights[rows]
        return LeftOut(residuals, variances)

    def _leave_group_out(self, rows: Positions, residuals: Array) -> tuple[Array, Array]:
        """`M @ residuals` and the diagonal of M, where `M = (I - S[rows, rows])⁻¹`."""
        inverse = np.linalg.inv((1 + LEAST_SLACK) * np.eye(len(rows)) - self.block(rows))
        return inverse @ residuals, np.asarray(inverse.diagonal(), dtype=np.float64)

    def block(self, rows: Positions) -> Array:
        """`S[rows][:, rows]`."""
        parts = row_blocks(len(rows), len(self.fit))
        return np.concatenate([self.kernel(self.fit.x[rows[part]])[:, rows] for part in parts])

    def _row_blocks(self) -> Iterator[tuple[slice, Array]]:
        return ((rows, self.kernel(self.fit.x[rows])) for rows in row_blocks(len(self.fit), len(self.fit)))


@dataclass(frozen=True, eq=False)
class ExternalNetwork:
    """What the estimate of a network's error needs, where its training measured none."""

    kernels: Callable[[], Kernels]  # the Hessian's at a minimum and else the linearised ones, whatever was asked for
    weights: int
    at_minimum: bool
    made_scaler: bool  # whether its input scaler was fitted to these rows
    seed: int


@dataclass(frozen=True, eq=False)
class KernelEstimate:
    """Kernels, with how they were found."""

    kernels: Kernels
    method: str
    reason: str
    held_out: bool = False  # the rows did not train the model; the kernels then only tell where data is dense
    checks: Checks = ()
    certain: bool = True  # whether it is known which rows trained the model
    holdout: Holdout | None = None  # networks' real errors on new rows, in the fit's units
    external: ExternalNetwork | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Kernels hold closures, and perhaps a user's own lambda, which plain pickle refuses."""
        return _unpickled, (cloudpickle.dumps(vars(self)),)


def _unpickled(fields: bytes) -> KernelEstimate:
    return KernelEstimate(**cloudpickle.loads(fields))


def leave_rows_out(residuals: Array, leverage: Array, fit: FittedRows) -> LeftOut:
    """`leverage` is that of each row together with its copies."""
    slack = np.maximum(1 - leverage, LEAST_SLACK)
    return LeftOut(residuals / slack, np.maximum(leverage, 0) / slack / (fit.weights * fit.copies))


def members_of(groups: Positions) -> Sequence[Positions]:
    return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
