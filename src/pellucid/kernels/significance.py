"""Tests: whether an input matters, and whether one model beats another."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from pellucid.data.columns import Array, Positions
from pellucid.data.dataset import Dataset
from pellucid.kernels.base import FittedRows, Kernels
from pellucid.kernels.diagnostics import trace_probes
from pellucid.numerics.scores import rms, spread

MOST_ROWS = 20_000
GRID_VALUES = 8  # values of an input over which the model is averaged, to take that input out of it
INTERACTING = 4  # other inputs whose interaction with the tested one is looked for
LEARNED_SHARE = 0.02  # of a test's size, spent on the effect as the model learned it


@dataclass(frozen=True)
class Test:
    """A test of significance. A small `p_value` speaks against `null`."""

    __test__ = False  # not one for pytest
    null: str  # the hypothesis, in words
    statistic: float  # t for a paired test, and F for a nested one
    p_value: float

    def __repr__(self) -> str:
        return f"p = {self.p_value:.3g} for the hypothesis that {self.null} (statistic {self.statistic:.3g})"


def test_inputs(fit: FittedRows, data: Dataset, noise: float, dof: float) -> pd.DataFrame:
    """An added-variable test for each input.

    A network has fitted some of the noise, so the effect that it learned cannot vouch for itself. The test asks instead
    whether fixed curves in the input explain what is left once the other inputs have had their say, through the model
    and through curves of their own. An effect that those curves miss still counts if it is too large to be noise.
    """
    rows = np.sort(np.random.default_rng(0).permutation(len(fit))[:MOST_ROWS])
    x, root = fit.x[rows], np.sqrt(fit.weights[rows])[:, None]
    y, fitted = (values[rows, None] / spread(fit.y) for values in (fit.y, fit.fitted))
    curves = [_curves(column, int(np.clip(len(rows) // (4 * x.shape[1]), 1, 3))) for column in x.T]
    without = np.column_stack([_averaged_over(fit, x, index) for index in range(x.shape[1])]) / spread(fit.y)
    effects = np.array([spread(column, fit.weights[rows]) for column in (fitted - without).T])
    p_values = []
    for index, own in enumerate(curves):
        others = [other for other in np.argsort(-effects, kind="stable") if other != index]
        interacting = [curves[other][:, :1] for other in others[: min(INTERACTING, len(rows) // 50)]]
        products = [a * b for place, a in enumerate(interacting) for b in interacting[:place]]
        rest = without[:, [index]]
        nuisance = _basis(root * np.hstack([np.ones_like(y), rest, *(curves[other] for other in others), *products]))
        tested = np.hstack([own, *(own[:, :1] * other for other in interacting)])
        groups = None if data.groups is None else data.groups[rows]
        fixed = _added_variable(
            _residualised(nuisance, root * y)[:, 0], _residualised(nuisance, root * tested), nuisance, groups
        )
        learned = np.square(_residualised(nuisance, root * (fitted - rest))).sum() / (
            (noise / spread(fit.y)) ** 2 + 1e-300
        )
        cluster = 1 if groups is None else len(groups) / len(np.unique(groups))
        p_learned = special.chdtrc(dof + 1, learned / (3 * cluster))
        p_values.append(min(1.0, fixed / (1 - LEARNED_SHARE), p_learned / LEARNED_SHARE))
    return pd.DataFrame({"effect": effects * spread(fit.y), "p_value": p_values}, index=list(data.inputs))


def paired_test(first: Array, second: Array, groups: Positions | None) -> tuple[float, float]:
    """t and its two-sided p, for two models' weighted left-out residuals having the same mean square."""
    unit = max(rms(first), rms(second)) or 1
    gaps = np.square(first / unit) - np.square(second / unit)
    gaps = gaps if groups is None else np.bincount(groups, gaps)
    statistic = gaps.mean() / (gaps.std(ddof=1) / np.sqrt(len(gaps)) + 1e-12)
    return float(statistic), float(2 * special.stdtr(len(gaps) - 1, -abs(statistic)))


def nested_test(simple: Kernels, rich: Kernels) -> tuple[float, float]:
    """F and its p, for the simple smoother being enough (Cleveland and Devlin, 1988)."""
    probes = trace_probes(len(simple.fit))
    root = np.sqrt(simple.fit.weights)[:, None]

    def residual_form(kernels: Kernels) -> Array:
        """`(I - S)ᵀ (I - S) @ probes`, where every row has the same noise."""
        residuals = probes - root * kernels.apply(probes / root)
        return residuals - kernels.pull_back(root * residuals) / root

    left = residual_form(rich)
    gained = residual_form(simple) - left
    (used, used_shape), (spare, spare_shape) = (
        ((probes * form).sum(), np.square(form).sum()) for form in (gained, left)
    )
    if used < 1e-6 or spare < 1e-6:
        return 0.0, 1.0
    ratio = rms(simple.fit.residuals, simple.fit.weights) / (rms(rich.fit.residuals, rich.fit.weights) + 1e-300)
    statistic = max(ratio * ratio - 1, 0) * spare / used
    return float(statistic), float(special.fdtrc(used**2 / used_shape, spare**2 / spare_shape, statistic))


def _curves(column: Array, degree: int) -> Array:
    """Powers of the input's rank, which no far row can dominate, and the input itself."""
    ranks = pd.Series(column).rank().to_numpy() / len(column) - 0.5
    plain = (column - column.mean()) / (spread(column) or 1)
    return np.column_stack([plain, *(ranks**power for power in range(2, degree + 1))])


def _averaged_over(fit: FittedRows, x: Array, index: int) -> Array:
    total, moved = np.zeros(len(x)), x.copy()
    for value in np.quantile(x[:, index], (np.arange(GRID_VALUES) + 0.5) / GRID_VALUES, method="nearest"):
        moved[:, index] = value
        total += fit.predict(moved)
    return total / GRID_VALUES


def _basis(columns: Array) -> Array:
    left, values, _ = np.linalg.svd(columns, full_matrices=False)
    return left[:, values > 1e-8 * np.sqrt(len(columns))]


def _residualised(basis: Array, columns: Array) -> Array:
    return columns - basis @ (basis.T @ columns)


def _added_variable(left: Array, tested: Array, nuisance: Array, groups: Positions | None) -> float:
    """A score test that holds for uneven or grouped noise."""
    basis = _basis(tested)
    scores = basis * left[:, None]
    if groups is not None and basis.size:
        scores = pd.DataFrame(scores).groupby(groups).sum().to_numpy()
    units, count = scores.shape
    if not 0 < count < units - 1 or nuisance.shape[1] >= len(left) - count:
        return 1.0
    share = float(np.square(_basis(scores / (rms(scores) or 1)).sum(0)).sum()) / units
    share *= 1 - nuisance.shape[1] / len(left)  # residuals are smaller than the noise by what the nuisance took
    return float(special.betaincc(count / 2, (units - count) / 2, min(share, 1.0)))
