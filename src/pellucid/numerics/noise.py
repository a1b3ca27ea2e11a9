"""The size of the noise around a fit, and how it varies from place to place."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from scipy import special

from pellucid.data.columns import Array
from pellucid.errors import PellucidError, require_choice
from pellucid.numerics.scores import rms

FEWEST_ROWS_TO_VARY = 40
MOST_ROWS = 20_000
KNOTS = (0.01, 0.25, 0.5, 0.75, 0.99)  # quantiles of each feature
RIDGES = (1000.0, 100.0, 10.0, 1.0)
EVIDENCE_NEEDED = 8.0  # the drop in penalised deviance that shows uneven noise


def check_interval(level: float, kind: str) -> None:
    require_choice("kind", kind, ("measurement", "mean"))
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise PellucidError(f"level={level!r} is not between 0 and 1. For a 90% interval, give 0.9.")


def t_quantile(level: float, freedom: float) -> float:
    return float(special.stdtrit(max(freedom, 1.0), (1 + level) / 2))


@dataclass(frozen=True, eq=False)
class Noise:
    """The logarithm of the noise is a sum of broken lines, one in each feature, each level outside its rows."""

    size: float  # the standard deviation, where the broken lines sum to zero
    knots: Array  # (features, knots)
    heights: Array  # (features, knots); all zero for even noise
    scores: Array  # each |residual| over the noise that the other rows predict for it, sorted
    freedom: float

    @property
    def varies(self) -> bool:
        return bool(self.heights.any())

    def at(self, features: Array) -> Array:
        """The standard deviation at each row of `features`."""
        lines = (np.interp(column, *line) for column, *line in zip(features.T, self.knots, self.heights, strict=True))
        return self.size * np.exp(sum(map(np.nan_to_num, lines), np.zeros(len(features))))

    def quantile(self, level: float) -> float:
        """The multiple of `at` that holds `level` of new residuals: the scores' own, or Student's if they are few."""
        count = len(self.scores)
        observed = self.scores[min(int(np.ceil(level * (count + 1))), count) - 1]
        beyond = count * (1 - level)
        trust = beyond / (beyond + 4)
        student = t_quantile(level, self.freedom)
        return float(trust * observed + (1 - trust) * student if beyond >= 1 else max(observed, student))


def estimate_noise(residuals: Array, features: Array, freedom: float) -> Noise:
    """From residuals that have the noise's own spread, as studentised ones do. `features` is (rows, any)."""
    if len(residuals) > MOST_ROWS:
        sample = np.random.default_rng(0).choice(len(residuals), MOST_ROWS, replace=False)
        residuals, features = residuals[sample], features[sample]
    knots = np.quantile(features, KNOTS, axis=0).T
    sizes, typical = np.abs(residuals), rms(residuals)
    heights, left_out = np.zeros_like(knots), np.zeros(len(sizes))
    if len(sizes) >= FEWEST_ROWS_TO_VARY and typical > 0:
        heights, left_out = _broken_lines(sizes / typical, features, knots)
    relative = sizes * np.exp(-left_out)
    size = rms(relative)
    return Noise(size, knots, heights, np.sort(relative / (size or 1)), float(freedom))


def _broken_lines(sizes: Array, features: Array, knots: Array) -> tuple[Array, Array]:
    """A ridge-penalised gamma regression of the sizes: its heights, and each row's log size with that row left out.

    With a log link every iteration has the same hat matrix, so one decomposition serves all of them.
    """
    ramps = np.tril(np.ones((len(KNOTS), len(KNOTS) - 1)), -1)  # each rises over one gap between knots
    basis = np.column_stack(
        [np.interp(x, at, ramp) for x, at in zip(features.T, knots, strict=True) for ramp in ramps.T]
    )
    centres = basis.mean(0)
    basis -= centres
    squares, axes = np.linalg.eigh(basis.T @ basis)
    rotated = basis @ axes
    sizes = np.maximum(sizes / sizes.mean(), 1e-3)
    logs, best, found = np.zeros(len(sizes)), -EVIDENCE_NEEDED, None
    for ridge in RIDGES:
        for _ in range(8):
            working = logs + np.minimum(sizes * np.exp(-logs) - 1, 5)  # a lone outlier is not a noisy region
            coefficients = rotated.T @ working / (squares + ridge)
            logs = working.mean() + rotated @ coefficients
        leverage = np.square(rotated) @ (1 / (squares + ridge)) + 1 / len(sizes)
        left_out = logs - leverage / (1 - leverage) * (working - logs)
        ratios = sizes * np.exp(-left_out)
        deviance = 2 * (np.sum(ratios + left_out) - sizes.sum()) / max(ratios.var(), 0.3) + leverage.sum()
        if deviance < best:
            best, found = deviance, (axes @ coefficients, left_out - working.mean())
    if found is None:
        return np.zeros_like(knots), np.zeros(len(sizes))
    rises = found[0].reshape(len(knots), -1)
    return rises @ ramps.T - (rises * centres.reshape(rises.shape)).sum(1, keepdims=True), found[1]
