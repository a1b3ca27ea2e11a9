"""Least squares for a form's constants. Those that enter linearly are solved exactly, at any values of the rest."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy import linalg, sparse

from pellucid.data.columns import Array
from pellucid.expressions.tree import Call, Expression, Symbol
from pellucid.formulas.form import Form
from pellucid.numerics.least_squares import Linearised, minimise
from pellucid.numerics.scores import rms

ROUNDING = 3e-13  # the relative error that float64 arithmetic leaves in a formula which is exactly right


@dataclass(frozen=True, eq=False)
class Problem:
    """Rows to fit. Residuals are weighted, and in units of the targets' size."""

    x: Array
    inputs: Sequence[str]
    targets: Array
    weights: Array

    @cached_property
    def factors(self) -> Array:
        return np.sqrt(self.weights / self.weights.mean()) / self.size

    @cached_property
    def size(self) -> float:
        return rms(self.targets * np.sqrt(self.weights)) / rms(np.sqrt(self.weights)) or 1.0

    def linearise(self, form: Form, names: Sequence[str]) -> Linearised:
        """With a further row for each label that is drawn towards the others."""
        values, slopes = form.linearise(self.x, self.inputs, names)
        with np.errstate(all="ignore"):
            residuals, slopes = self.factors * (self.targets - values), slopes * self.factors[:, None]
        if not any(parameter.prior for parameter in form.parameters.values()):
            return residuals, slopes
        gaps, pulls = priors(form, names)
        stack = sparse.vstack if sparse.issparse(slopes) else lambda parts: np.vstack([parts[0], parts[1].toarray()])
        return np.r_[residuals, gaps / self.size], stack([slopes, pulls / self.size])

    def noise(self, form: Form, freedom: float) -> float:
        """The standard deviation of a row of average weight."""
        return self.error(form) * self.size * (len(self.x) / max(freedom, 1)) ** 0.5

    def error(self, form: Form) -> float:
        """The root mean square residual: infinite where the form is undefined at some row."""
        return float(np.nan_to_num(rms(self.linearise(form, ())[0]), nan=np.inf, posinf=np.inf))

    @cached_property
    def rounding(self) -> float:
        """The share that is left by a formula which is exactly right."""
        return (ROUNDING * max(1.0, self.size / self._variation)) ** 2

    def share(self, values: Array) -> float:
        """Of the weighted variance that these values leave, never below `rounding`. Infinite if any is undefined."""
        with np.errstate(all="ignore"):
            ratio = rms((self.targets - values) * np.sqrt(self.weights)) / rms(np.sqrt(self.weights)) / self._variation
        return ratio * ratio + self.rounding if ratio < 1e150 else np.inf

    @cached_property
    def _variation(self) -> float:
        root = np.sqrt(self.weights)
        return rms((self.targets - np.average(self.targets, weights=self.weights)) * root) / rms(root) or 1.0

    def take(self, rows: np.ndarray) -> "Problem":
        return Problem(self.x[rows], self.inputs, self.targets[rows], self.weights[rows])


def priors(form: Form, names: Sequence[str]) -> tuple[Array, Any]:
    """For each label that is drawn towards the others: its weighted gap, and sparse slopes in the named constants."""
    drawn = [
        (key, weight, prior[0])
        for name, parameter in form.parameters.items()
        if (prior := parameter.prior)
        for key, weight in zip(form.keys(name), prior[1], strict=True)
        if weight
    ]
    places = {name: place for place, name in enumerate(names)}
    rows, columns, weights = np.reshape(
        [(i, places[k], w) for i, (k, w, _) in enumerate(drawn) if k in places], (-1, 3)
    ).T
    slopes = sparse.csr_array((weights, (rows.astype(int), columns.astype(int))), (len(drawn), len(names)))
    return np.array([weight * (centre - form.constants[key]) for key, weight, centre in drawn]), slopes


def refit(
    form: Form, problem: Problem, most_steps: int = 200, tolerance: float = 0.0, held: Collection[str] = ()
) -> Form:
    """The nearest least-squares minimum, by variable projection (Golub and Pereyra, 1973). Those `held` stay put."""
    if form.is_sparse:
        return descend(form, problem, most_steps, tolerance, held)
    linear = linear_constants(form, held)
    others = [name for name in form.constants if name not in linear and name not in held]

    def projected(values: Array) -> Linearised:
        solved, basis = solve_linear(form.with_values(others, values), problem, linear)
        residuals, slopes = problem.linearise(solved, others)
        with np.errstate(all="ignore"):
            left = slopes - basis @ (basis.T @ slopes)  # Kaufman's form of the Jacobian
            # Of a constant whose work the linear ones can do, only rounding is left, and it would lead anywhere.
            return residuals, left * (np.abs(left).max(0) > ROUNDING * np.abs(slopes).max(0))

    if others:
        start = np.array([form.constants[name] for name in others])
        form = form.with_values(others, minimise(projected, start, most_steps, tolerance, form.bounds(others)))
    return solve_linear(form, problem, linear)[0]


def descend(form: Form, problem: Problem, most_steps: int, tolerance: float = 0.0, held: Collection[str] = ()) -> Form:
    """Levenberg-Marquardt on all constants at once. Slower than `refit`, but it stays closer to where it starts."""
    names = [name for name in form.constants if name not in held]
    start = np.array([form.constants[name] for name in names])

    def linearised(values: Array) -> Linearised:
        return problem.linearise(form.with_values(names, values), names)

    return form.with_values(names, minimise(linearised, start, most_steps, tolerance, form.bounds(names)))


def solve_linear(form: Form, problem: Problem, linear: Sequence[str]) -> tuple[Form, Array]:
    """The form with the best values of its `linear` constants, and an orthonormal basis for those off a bound."""
    residuals, columns = problem.linearise(form.with_values(linear, np.zeros(len(linear))), linear)
    if not (linear and np.isfinite(residuals).all() and np.isfinite(columns).all()):
        return form, columns[:, :0]
    sizes = np.abs(columns).max(0)
    sizes[sizes < 1e-290] = 1
    left, values, right = linalg.svd(columns / sizes, full_matrices=False, check_finite=False, lapack_driver="gesvd")
    rank = int(np.sum(values > 1e-15 * values[0]))
    with np.errstate(all="ignore"):
        solution = right[:rank].T @ (left[:, :rank].T @ residuals / values[:rank]) / sizes
    if form.parameters and (ends := _pressed(form.bounds(linear), solution, columns, sizes, residuals)).size:
        free = [name for name, end in zip(linear, ends, strict=True) if np.isnan(end)]
        return solve_linear(form.with_values(linear, np.nan_to_num(ends)), problem, free)
    return form.with_values(linear, solution), left[:, :rank]


def _pressed(bounds: tuple[Array, Array], solution: Array, columns: Array, sizes: Array, targets: Array) -> Array:
    """Nothing if the solution is within bounds. Else the bound on which each unknown ends, or NaN if on neither."""
    low, high = bounds
    if not (outside := (solution < low) | (solution > high)).any():
        return solution[:0]
    from scipy.optimize import lsq_linear  # a fifth of a second, which most runs are spared

    with np.errstate(all="ignore"):
        sides = lsq_linear(
            columns / sizes, targets, (low * sizes, np.nextafter(high * sizes, np.inf)), "bvls"
        ).active_mask
    sides = sides if sides.any() else outside * np.sign(solution - low)
    return np.select([sides < 0, sides > 0], [low, high], np.nan)


def linear_constants(form: Form, held: Collection[str] = ()) -> list[str]:
    """A set of constants in which the form is linear, all at once."""
    free = tuple(name for name in form.symbols if name not in held)
    return [key for name in _linear_symbols(form.expression, free) for key in form.keys(name) if key not in held]


@lru_cache(1024)
def _linear_symbols(expression: Expression, names: tuple[str, ...]) -> tuple[str, ...]:
    if _degree(expression, names) <= 1:
        return names
    linear: tuple[str, ...] = ()
    for name in names:
        if _degree(expression, {*linear, name}) <= 1:
            linear += (name,)
    return linear


def _degree(node: Expression, names: Collection[str]) -> int:
    """0 if the node is free of the names, 1 if it is affine in them, and more otherwise."""
    if not isinstance(node, Call):
        return int(isinstance(node, Symbol) and node.name in names)
    degrees = [_degree(argument, names) for argument in node.arguments]
    if node.function in ("add", "neg"):
        return max(degrees)
    if node.function == "mul":
        return sum(degrees)
    if node.function == "where" and not degrees[0]:
        return max(degrees)
    return degrees[0] + 2 * degrees[1] if node.function == "div" else 2 * sum(degrees)
