"""Gaussian-process regression with a Matérn 3/2 kernel and a length scale for each input.

After Rasmussen and Williams (2006), sections 5.4.1 and 5.4.2. Inputs and targets come standardised.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, optimize
from scipy.spatial.distance import cdist

from pellucid.data.columns import Array, Positions

MOST_EVALUATIONS = 25  # of the likelihood; the left-out errors settle long before the scales do
FIRST_NUGGET = 0.03
SCALE_BOUNDS, NUGGET_BOUNDS = (-7.0, 3.0), (-18.0, 3.0)  # of their logarithms


@dataclass(frozen=True, eq=False)
class Matern:
    scales: Array  # the inverse of each input's length scale
    nugget: float  # the variance of the noise over that of the signal

    @classmethod
    def likeliest(cls, x: Array, y: Array, weights: Array) -> "Matern":
        """By the marginal likelihood, with a weak prior that draws the scales toward each other."""
        inputs = x.shape[1]
        start = np.r_[np.full(inputs, -np.log(2 * np.sqrt(inputs))), np.log(FIRST_NUGGET)]

        def cost(logs: Array) -> tuple[float, Array]:
            value, slopes = cls(np.exp(logs[:-1]), np.exp(logs[-1])).deviance(x, y, weights)
            moved = (logs - start)[:-1]
            prior = (moved - 0.8 * moved.mean()) / 2
            return value + moved @ prior / 2, slopes + np.r_[prior, 0]

        bounds, options = [SCALE_BOUNDS] * inputs + [NUGGET_BOUNDS], {"maxfun": MOST_EVALUATIONS, "ftol": 1e-4}
        logs = optimize.minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
        return cls(np.exp(logs[:-1]), float(np.exp(logs[-1])))

    def __call__(self, left: Array, right: Array) -> Array:
        return self._with_decay(left, right)[0]

    def deviance(self, x: Array, y: Array, weights: Array) -> tuple[float, Array]:
        """Minus the log likelihood at the best signal variance, and its slopes in the log scales and log nugget."""
        covariance, decay = self._with_decay(x, x)
        precision, log_determinant = _inverse(covariance, self.nugget / weights)
        dual = precision @ y
        square = dual @ y + 1e-300
        precision -= np.outer(dual, dual * len(y) / square)
        in_nugget = self.nugget / 2 * precision.diagonal() @ (1 / weights)
        decay *= precision
        z = x * self.scales
        in_scales = 3 * ((z * (decay @ z)).sum(0) - decay.sum(1) @ np.square(z))
        return (len(y) * np.log(square) + log_determinant) / 2, np.r_[in_scales, in_nugget]

    def _with_decay(self, left: Array, right: Array) -> tuple[Array, Array]:
        distances = cdist(left * (np.sqrt(3) * self.scales), right * (np.sqrt(3) * self.scales))
        decay = np.exp(-distances)
        return (1 + distances) * decay, decay


@dataclass(frozen=True, eq=False)
class GaussianProcess:
    kernel: Matern
    x: Array
    y: Array
    weights: Array

    def predict(self, x: Array) -> Array:
        return self.kernel(x, self.x) @ self._dual

    def left_out(self, units: Positions) -> Array:
        """Each row's residual under the process that has seen no row of the same unit."""
        residuals = self._dual / self._precision.diagonal()
        codes, sizes = np.unique(units, return_counts=True)
        for rows in (np.flatnonzero(units == code) for code in codes[sizes > 1]):
            residuals[rows] = np.linalg.solve(self._precision[np.ix_(rows, rows)], self._dual[rows])
        return residuals

    @cached_property
    def _precision(self) -> Array:
        return _inverse(self.kernel(self.x, self.x), self.kernel.nugget / self.weights)[0]

    @cached_property
    def _dual(self) -> Array:
        return self._precision @ self.y


def _inverse(covariance: Array, noise: Array) -> tuple[Array, float]:
    """Of `covariance + diag(noise)`, with its log determinant. `covariance` is overwritten."""
    covariance[np.diag_indices_from(covariance)] += np.maximum(noise, 1e-10)  # however heavy a row is
    factor = linalg.cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
    log_determinant = 2 * float(np.log(factor.diagonal()).sum())
    lower = linalg.lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    whole = lower + lower.T
    np.fill_diagonal(whole, lower.diagonal())
    return whole, log_determinant
