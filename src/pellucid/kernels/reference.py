"""A model's error on new rows, by way of a reference model that is fitted to the given ones.

The reference g is a Gaussian process. Its own error `y - g` at a new row is known from its left-out residuals, and the
gap `g - f` to the model can be had at any point, with no target. Given all that trained f, the first is independent of
the second, so their sum is f's error, whichever of these rows trained it. If f knows more than g, the sum is too large.
"""

from dataclasses import dataclass

import numpy as np

from pellucid.data.columns import Array, Positions
from pellucid.kernels.base import FittedRows
from pellucid.numerics.gaussian_process import GaussianProcess, Matern
from pellucid.numerics.new_points import points_like
from pellucid.numerics.scores import spread

FEWEST_UNITS, TUNING_ROWS = 30, 320  # that choose the length scales
CELL_ROWS = 1200  # a longer table is cut into cells, each with a process of its own, so time is linear in the rows
POINTS = 2000


@dataclass(frozen=True, eq=False)
class ReferenceErrors:
    left_out: Array  # (rows,) the reference's own residuals
    errors: Array  # a sample of the model's errors on new rows, each times the root of its row's weight


def reference(fit: FittedRows, units: Positions, seed: int) -> ReferenceErrors:
    """A new row is one of a new unit: `units` are codes of groups, or of copies."""
    rng, size = np.random.default_rng(seed), spread(fit.y, fit.weights) or 1.0
    centre, sizes = np.average(fit.y, weights=fit.weights), np.array([spread(column) or 1 for column in fit.x.T])
    x, y = (fit.x - fit.x[0]) / sizes, (fit.y - centre) / size
    # The scales are to serve a new unit, so a unit counts as one row, unless that leaves too few.
    codes = units if len(np.unique(units)) >= FEWEST_UNITS else fit.copy_codes
    order, weights = rng.permutation(len(fit)), fit.weights / np.bincount(codes)[codes]
    tuning = order[np.sort(np.unique(codes[order], return_index=True)[1])[:TUNING_ROWS]]
    kernel = Matern.likeliest(x[tuning], y[tuning], fit.weights[tuning])
    left_out, errors = np.empty(len(fit)), []
    for rows in _cells(x * kernel.scales, np.arange(len(fit))):
        process = GaussianProcess(kernel, x[rows], y[rows], weights[rows])
        left_out[rows] = size * process.left_out(units[rows])
        near = np.resize(rng.permutation(len(rows)), POINTS * len(rows) // len(fit) + 1)
        points = _new_rows(fit.x[rows], units[rows], near, kernel.scales / sizes, rng)
        gaps = centre + size * process.predict((points - fit.x[0]) / sizes) - fit.predict(points)
        errors.append((left_out[rows[near]], gaps, np.sqrt(fit.weights[rows[near]])))
    own, gaps, roots = np.hstack(errors)
    tuned = min(len(kernel.scales) + 1, len(tuning) / 4) / len(
        np.unique(codes)
    )  # the scales have seen the rows: Akaike's FPE
    own *= np.sqrt((1 + tuned) / (1 - tuned))
    both = np.r_[(own + gaps) * roots, (own - gaps) * roots]  # either sign is as likely
    return ReferenceErrors(left_out, both[np.isfinite(both)])


def _new_rows(x: Array, units: Positions, near: Positions, scales: Array, rng: np.random.Generator) -> Array:
    """Drawn among one row of each unit, since a new unit lies as far from the others as they do from each other."""
    order = rng.permutation(len(x))
    _, first, codes = np.unique(units[order], return_index=True, return_inverse=True)
    return points_like(x[order[first]], codes[np.argsort(order)][near], rng, scales)


def _cells(z: Array, rows: Positions) -> list[Positions]:
    """The leaves of a k-d tree: each split halves the rows along the input in which they spread most."""
    if len(rows) <= CELL_ROWS:
        return [rows]
    order = np.argsort(z[rows, z[rows].std(0).argmax()], kind="stable")
    return [cell for half in np.array_split(rows[order], 2) for cell in _cells(z, half)]
