"""Error bars on a formula's constants, given its form.

With G the weighted slopes of the formula in its constants, `A = G (GᵀG)⁻¹` takes residuals to errors of the constants.
Every covariance here is `Aᵀ Ω A`, for a different belief Ω about the residuals.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import fft, sparse, special

from pellucid.data.columns import Array
from pellucid.formulas.constants import Problem
from pellucid.formulas.form import Form
from pellucid.numerics.clusters import Clusters
from pellucid.numerics.dependence import serial_correlation
from pellucid.numerics.scores import rms

ERRORS = ("auto", "classical", "robust", "serial")
NO_ERROR_BARS = (
    "This formula has no error bars, as its constants were not fitted by least squares to more measurements than "
    "there are constants. "
    "Give y, and for a polynomial use method='auto' without `at`."
)
MOST_TESTED = 50_000  # rows, for uneven noise
FEW_SPARE_ROWS = 30
NULL = 1e-13  # a singular value this small, relative to the largest, marks constants that cannot be told apart


@dataclass(frozen=True, eq=False)
class Design:
    """G, decomposed: `A = basis @ to_constants`."""

    basis: Any  # (rows, rank), orthonormal. Both are sparse where constants differ by many labels
    to_constants: Any  # (rank, constants)
    determined: np.ndarray  # (constants,) False where other values of a constant fit just as well

    @classmethod
    def of(cls, slopes: Array) -> "Design":
        sizes = np.abs(slopes).max(0, initial=0)
        sizes[sizes < 1e-290] = 1
        left, values, right = np.linalg.svd(slopes / sizes, full_matrices=False)
        kept = right[values > NULL * values.max(initial=0)]
        rank = len(kept)
        return cls(left[:, :rank], kept / values[:rank, None] / sizes, np.square(kept).sum(0) > 1 - 1e-6)

    @property
    def rank(self) -> int:
        return self.basis.shape[1]

    @property
    def leverage(self) -> Array:
        return (self.basis * self.basis).sum(1)

    @property
    def unit_errors(self) -> Array:
        """Each constant's standard error under noise of size 1."""
        return column_lengths(self.to_constants)

    @property
    def lone_rows(self) -> np.ndarray:
        """Rows that a constant fits all by itself, though there are plenty to share the work."""
        return np.flatnonzero((self.leverage > 0.98) & (self.basis.shape[0] >= 10 + 5 * self.rank))

    @property
    def freedom(self) -> int:
        return self.basis.shape[0] - self.rank


def design_of(form: Form, problem: Problem, held: Collection[str] = ()) -> Design:
    """In the targets' own units, for weights with a mean of 1. Those `held` count as known."""
    known = np.array([name in held for name in form.constants], bool)
    slopes = problem.linearise(form, list(form.constants))[1] * (problem.size * ~known)
    design = _by_label(sparse.csr_array(slopes), form) if form.is_sparse else Design.of(slopes)
    basis = design.basis[: len(problem.x)]  # without the rows that stand for priors
    return replace(design, basis=basis, determined=design.determined | known)


def _by_label(slopes: Any, form: Form) -> Design:
    """Each label's own constants are decomposed on its own rows, and then what they leave of the other columns."""
    labels = max(form.labelled.values(), key=lambda each: len(each.names))
    places = {key: place for place, key in enumerate(form.constants)}
    own = np.array([[places[key] for key in form.keys(name)] for name, by in form.labelled.items() if by == labels]).T
    rest, local = np.setdiff1d(np.arange(len(places)), own), slopes[:, own.ravel()].tocoo()
    codes, compact = np.zeros(slopes.shape[0], np.intp), np.zeros((slopes.shape[0], own.shape[1]))
    codes[local.row], compact[local.row, local.col % own.shape[1]] = local.col // own.shape[1], local.data
    order = np.argsort(codes, kind="stable")
    parts = [Design.of(compact[rows]) for rows in np.split(order, np.searchsorted(codes[order], range(1, len(own))))]
    basis = sparse.csr_array(sparse.block_diag([part.basis for part in parts]))[np.argsort(order)]
    to_own = sparse.csr_array(sparse.block_diag([part.to_constants for part in parts]))
    overlap = basis.T @ slopes[:, rest].toarray()
    last = Design.of(slopes[:, rest].toarray() - basis @ overlap)
    blocks = [[to_own, None], [sparse.csr_array(-last.to_constants @ (to_own.T @ overlap).T), last.to_constants]]
    back, determined = np.argsort(np.r_[own.ravel(), rest]), [*(part.determined for part in parts), last.determined]
    to_constants = sparse.block_array(blocks, format="csr")[:, back]
    return Design(sparse.hstack([basis, last.basis], format="csr"), to_constants, np.concatenate(determined)[back])


def column_lengths(matrix: Any) -> Array:
    return np.sqrt((matrix * matrix).sum(0)) if sparse.issparse(matrix) else np.hypot.reduce(matrix, 0, initial=0)


@dataclass(frozen=True, eq=False)
class ErrorBars:
    root: Any  # (any, constants); the covariance is `root.T @ root`, and variances from it are never negative
    freedom: float  # of the t distribution
    method: str  # in plain words

    @classmethod
    def of(cls, shifts: Array, freedom: float, method: str) -> "ErrorBars":
        """From independent shifts of the constants, shape (any, constants)."""
        return cls(np.asarray(np.linalg.qr(shifts, mode="r")), freedom, method)


def error_bars(
    design: Design,
    residuals: Array,
    features: Array,
    clusters: Clusters | None,
    errors: str,
    approximate: bool,
) -> ErrorBars:
    """From weighted residuals, in the order of the rows. `features` are what uneven noise might follow."""
    if design.freedom < 1 or not design.rank:
        return ErrorBars(np.full((1, len(design.determined)), np.nan), 1, "none, as there are no rows to spare")
    noise = rms(residuals) * np.sqrt(len(residuals) / design.freedom)
    if errors != "classical" and not sparse.issparse(design.basis):
        if clusters is not None:
            return _grouped(design, residuals, clusters)
        correlation = serial_correlation(residuals)
        if errors == "serial" or (errors == "auto" and correlation):
            return _serial(design, residuals, correlation)
        steady = len(residuals) > MOST_TESTED and design.leverage.max() < 0.01  # so the sandwich is right either way
        if errors == "robust" or approximate or steady or _uneven(residuals, features):
            left_out = residuals / np.maximum(1 - design.leverage, 1e-3)
            shifts = design.basis * left_out[:, None]
            if errors == "auto" and design.freedom < FEW_SPARE_ROWS:
                return _summed(
                    design, _at_least(shifts, noise), design.freedom, "sandwich (HC3), or classical if larger"
                )
            return _summed(design, shifts, design.freedom, "sandwich (HC3)")
    return ErrorBars(noise * design.to_constants, design.freedom, "classical")


def from_known_errors(design: Design, scattered: ErrorBars, noise: float, chi_square: float, errors: str) -> ErrorBars:
    """Error bars from the stated `noise` of a row of weight 1, unless the scatter shows that it is too small."""
    refuted = special.chdtrc(max(design.freedom, 1), chi_square * design.freedom) < 0.05
    if errors == "classical" or (errors == "auto" and not refuted):
        return ErrorBars(noise * design.to_constants, 1e9, "from the stated measurement errors")
    return scattered


def _summed(design: Design, shifts: Array, freedom: float, method: str) -> ErrorBars:
    """From independent shifts of the fit, each a row of coordinates in the design's basis."""
    return ErrorBars.of(shifts @ design.to_constants, freedom, method)


def _at_least(shifts: Array, noise: float) -> Array:
    """With a spread of `noise` or more in every direction: a few rows may all lie near the curve by chance."""
    _, sizes, directions = np.linalg.svd(shifts, full_matrices=False)
    return np.maximum(sizes, noise)[:, None] * directions


def _grouped(design: Design, residuals: Array, clusters: Clusters) -> ErrorBars:
    """The jackknife over clusters (CR3): how far the constants move when each is left out."""
    basis, count = design.basis, clusters.count
    remaining = np.eye(basis.shape[1]) - np.stack([clusters.totals(basis * column[:, None]) for column in basis.T], 1)
    pulls = clusters.totals(basis * residuals[:, None])
    shifts = np.linalg.solve(remaining + 1e-6 * np.eye(basis.shape[1]), pulls[..., None])[..., 0]
    return _summed(design, shifts * np.sqrt(1 - 1 / count), count - 1, f"sandwich, over {clusters}")


def _serial(design: Design, residuals: Array, correlation: float) -> ErrorBars:
    """Equally weighted cosines (Lazarus, Lewis, Stock and Watson, 2018), as many as stay nearly uncorrelated."""
    rows = len(residuals)
    count = int(min(max(min(0.17 * rows * (1 - correlation), 0.8 * rows ** (2 / 3)), 4), rows - 1))
    slow = fft.dct(design.basis * residuals[:, None], norm="ortho", axis=0)[1 : count + 1]
    freedom = max(count - 1, 1)  # the fit itself absorbs some of the slowest drift
    method = f"sandwich, for neighbouring rows whose residuals correlate at {correlation:.2f}"
    return _summed(design, slow * np.sqrt(rows / freedom), freedom, method)


def _uneven(residuals: Array, features: Array) -> bool:
    """Koenker's test of the squared residuals against each feature's rank and its square, with Bonferroni's bound."""
    squares = np.square(residuals / (rms(residuals) or 1))
    if len(squares) < 12 or squares.std() == 0:
        return False
    squares = (squares - squares.mean()) / squares.std()
    largest = 0.0
    for column in features.T:
        ranks = np.searchsorted(np.sort(column), column) / len(column)
        basis = np.linalg.qr(np.vander(ranks, min(3, len(np.unique(column))), increasing=True))[0]
        largest = max(largest, float(np.square(squares @ basis).sum()))
    return bool(special.chdtrc(2, largest) * features.shape[1] < 0.1)
