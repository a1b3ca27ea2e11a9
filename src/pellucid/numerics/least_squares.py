"""Nonlinear least squares for a few unknowns, or for many that each touch few rows, to full precision.

SciPy's solvers stop on the sum of squares, which is flat to rounding while the unknowns still have only half their
digits, and MINPACK's cannot step back from a point where the function is undefined.

The search has a compiled loop of its own, on the normal equations, because it needs thousands of rough fits a second.
Networks have a third, in PyTorch, for their thousands of weights.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from pellucid.data.columns import Array

Linearised = tuple[Array, Any]  # residuals (rows,), and the slopes of the fit in the unknowns (rows, unknowns)
ROUNDING = 1e-13  # relative changes in the sum of squares below this are noise


def minimise(
    linearise: Callable[[Array], Linearised],
    start: Array,
    most_steps: int,
    tolerance: float = 0.0,
    bounds: tuple[Array | float, Array | float] = (-np.inf, np.inf),
    damping: float = 1e-3,
) -> Array:
    """Levenberg-Marquardt from `start`, which is returned if the residuals are not finite there.

    It stops early once a full step promises less than `tolerance`, as a share of the sum of squares.
    An unknown that presses against one of its `bounds` is held there for the step.
    """
    with np.errstate(all="ignore"):
        point = np.clip(start, *bounds)
        residuals, slopes = linearise(point)
        cost, scales = residuals @ residuals, np.zeros(len(start))
        best, nearest = point, np.inf
        for _ in range(most_steps):
            scales = np.maximum(scales / 2, np.sqrt((slopes * slopes).sum(0)))  # memory keeps unknowns from running off
            if not (np.isfinite(cost) and np.isfinite(scales).all() and scales.any()):
                return point
            pulls = residuals @ slopes
            held = ((point <= bounds[0]) & (pulls < 0)) | ((point >= bounds[1]) & (pulls > 0))
            factors = ~held / np.where(scales > 0, scales, 1)
            steps = _steps(slopes * factors, residuals)
            reachable = steps.reachable
            if reachable < tolerance * cost:
                return point
            flat = reachable <= 100 * ROUNDING * cost
            if flat:  # the cost no longer guides, so go on for as long as the Gauss-Newton step shrinks
                if not 1e-26 * cost < reachable < nearest:
                    return point if reachable < nearest else best
                best, nearest, damping = point, reachable, min(damping, 1e-30)
            for attempt in range(1, 16):
                step, expected = steps.damped(damping)
                trial = np.clip(point + step * factors, *bounds)
                trial_residuals, trial_slopes = linearise(trial)
                saved = cost - trial_residuals @ trial_residuals
                if saved > -1e4 * ROUNDING * cost * flat:
                    break
                if flat or np.array_equal(trial, point):
                    return point
                damping = max(damping * 2**attempt, 1e-3 * steps.weakest)
            else:
                return point
            gain = min(max(float(saved / expected), 0.0), 1.0) if expected > 0 else 0.0
            damping = max(damping * max(1 / 10, 1 - (2 * gain - 1) ** 3), 1e-32)
            point, residuals, slopes = trial, trial_residuals, trial_slopes
            cost = residuals @ residuals
        return point


@np.errstate(all="ignore")
def least_on_tangent(residuals: Array, slopes: Any) -> float:
    """The least sum of squares if the fit were linear in the unknowns. Infinite where it is undefined."""
    cost, scales = float(residuals @ residuals), np.sqrt((slopes * slopes).sum(0))
    if not (np.isfinite(cost) and np.isfinite(scales).all()):
        return np.inf
    return cost - _steps(slopes * (1 / np.where(scales > 0, scales, 1)), residuals).reachable if scales.any() else cost


def _steps(slopes: Any, residuals: Array) -> "_Steps | _SparseSteps":
    return (_SparseSteps if sparse.issparse(slopes) else _Steps)(slopes, residuals)


class _Steps:
    """By the singular values, which keep the digits that the normal equations lose."""

    def __init__(self, slopes: Array, residuals: Array) -> None:
        left, self._values, self._right = np.linalg.svd(slopes, full_matrices=False)
        self._along = (left.T @ residuals) * (self._values > 1e-14 * self._values[0])
        self.reachable, self.weakest = float(self._along @ self._along), float(self._values[-1] ** 2)

    def damped(self, damping: float) -> tuple[Array, float]:
        """The step, and what it should save."""
        shares = self._along / (self._values**2 + damping)
        return self._right.T @ (shares * self._values), self.reachable - float(np.sum((shares * damping) ** 2))


class _SparseSteps:
    """By the normal equations, which for unknowns by label take time in proportion to the labels."""

    weakest = 1e-8

    def __init__(self, slopes: Any, residuals: Array) -> None:
        self._normal, self._pulls = (slopes.T @ slopes).tocsc(), residuals @ slopes
        self.reachable = self.damped(0.0)[1]

    def damped(self, damping: float) -> tuple[Array, float]:
        from scipy.sparse.linalg import splu  # a tenth of a second, which most runs are spared

        damping = max(damping, 1e-13)
        matrix = self._normal + damping * sparse.eye_array(len(self._pulls), format="csc")
        step = splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}).solve(self._pulls)
        return step, float(step @ (self._pulls + damping * step))
