"""Nonlinear least squares for a few unknowns, to full precision.

SciPy's solvers stop on the sum of squares, which is flat to rounding while the unknowns still have only half their
digits, and MINPACK's cannot step back from a point where the function is undefined.

The search has a compiled loop of its own, on the normal equations, because it needs thousands of rough fits a second.
Networks have a third, in PyTorch, for their thousands of weights.
"""

from collections.abc import Callable

import numpy as np

from pellucid.data.columns import Array

Linearised = tuple[Array, Array]  # residuals (rows,), and the slopes of the fit in the unknowns (rows, unknowns)
ROUNDING = 1e-13  # relative changes in the sum of squares below this are noise


def minimise(linearise: Callable[[Array], Linearised], start: Array, most_steps: int, tolerance: float = 0.0) -> Array:
    """Levenberg-Marquardt from `start`, which is returned if the residuals are not finite there.

    It stops early once a full step promises less than `tolerance`, as a share of the sum of squares.
    """
    with np.errstate(all="ignore"):
        point, (residuals, slopes) = start, linearise(start)
        cost, damping, scales = residuals @ residuals, 1e-3, np.zeros(len(start))
        best, nearest = start, np.inf
        for _ in range(most_steps):
            scales = np.maximum(
                scales / 2, np.linalg.norm(slopes, axis=0)
            )  # remembering keeps unknowns from running off
            if not (np.isfinite(cost) and np.isfinite(scales).all() and scales.any()):
                return point
            unit = np.where(scales > 0, scales, 1)
            left, values, right = np.linalg.svd(slopes / unit, full_matrices=False)
            along = (left.T @ residuals) * (values > 1e-14 * values[0])
            reachable = along @ along
            if reachable < tolerance * cost:
                return point
            flat = reachable <= 100 * ROUNDING * cost
            if flat:  # the cost no longer guides, so go on for as long as the Gauss-Newton step shrinks
                if not 1e-26 * cost < reachable < nearest:
                    return point if reachable < nearest else best
                best, nearest, damping = point, reachable, min(damping, 1e-30)
            for attempt in range(1, 16):
                trial = point + right.T @ (along * values / (values**2 + damping)) / unit
                trial_residuals, trial_slopes = linearise(trial)
                saved = cost - trial_residuals @ trial_residuals
                if saved > -1e4 * ROUNDING * cost * flat:
                    break
                if flat or np.array_equal(trial, point):
                    return point
                damping = max(damping * 2**attempt, 1e-3 * values[-1] ** 2)
            else:
                return point
            expected = reachable - np.sum((along * damping / (values**2 + damping)) ** 2)
            gain = np.clip(np.nan_to_num(saved / expected), 0, 1)
            damping = max(damping * max(1 / 10, 1 - (2 * gain - 1) ** 3), 1e-32)
            point, residuals, slopes = trial, trial_residuals, trial_slopes
            cost = residuals @ residuals
        return point
