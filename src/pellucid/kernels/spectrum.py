"""What the targets and a network's predictions look like along the eigenvectors of its tangent kernel K.

Training by gradient descent fits the leading directions first, much as ridge regression does. So they tell how far
training went.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pellucid.data.columns import Array
from pellucid.numerics.blas import one_blas_thread
from pellucid.numerics.lanczos import lanczos

STRIDE, MOST_STEPS = 30, 600
DAMPINGS = np.geomspace(1e-12, 1e2, 561)  # relative to the largest eigenvalue


@dataclass(frozen=True, eq=False)
class Spectrum:
    values: Array  # largest first
    targets: Array  # coordinates along each eigenvector
    fitted: Array

    @property
    def damping(self) -> float:
        """The λ whose `S y` best reconstructs the network's own predictions, which is Burgess's test."""
        dampings = DAMPINGS * self.values[0]
        rebuilt = self.targets * self.values / (self.values + dampings[:, None])
        return float(dampings[np.argmin(np.square(rebuilt - self.fitted).sum(1))])


@dataclass(frozen=True, eq=False)
class Projection:
    """K with the targets and the predictions; or, `of_weights`, JᵀJ with Jᵀ times each of them."""

    gram: Tensor
    vectors: Tensor
    of_weights: bool

    @one_blas_thread()  # once, and not at every step
    def leading(self) -> Spectrum | None:
        """As much of the spectrum as the damping needs. None if K moves no prediction."""
        found, targets = None, self.vectors[0].contiguous()
        if torch.any(targets @ self.gram):
            for ritz in lanczos(self.gram, targets, STRIDE, MOST_STEPS):
                before = found
                found = self._seen(ritz.values, *map(ritz.along, self.vectors))
                solution = ritz.rotation[0] / (ritz.values + found.damping)  # of (K + λI) x = y, in Ritz's basis
                converged = (ritz.rotation[-1] @ solution).abs() < 0.02 * solution.norm()
                if before and converged and abs(np.log(found.damping / before.damping)) < 0.1:
                    break
        return found

    def _seen(self, values: Tensor, *coordinates: Tensor) -> Spectrum:
        kept = values > 1e-13 * values[0]
        lengths = values[kept].sqrt() if self.of_weights else 1
        targets, fitted = ((part[kept] / lengths).numpy(force=True) for part in coordinates)
        return Spectrum(values[kept].numpy(force=True), targets, fitted)
