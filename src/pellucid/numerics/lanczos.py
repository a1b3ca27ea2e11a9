"""Lanczos's method: the part of a symmetric matrix's spectrum that one vector can see."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from scipy.linalg import eigh_tridiagonal
from torch import Tensor

from pellucid.numerics.products import symmetric_times


@dataclass(frozen=True, eq=False)
class Ritz:
    """Approximate eigenpairs, largest first. Vector i is `basis.T @ rotation[:, i]`."""

    values: Tensor
    basis: Tensor  # (steps, size)
    rotation: Tensor

    def along(self, vector: Tensor) -> Tensor:
        """The vector's coordinate along each pair's vector."""
        return self.basis @ vector @ self.rotation


def lanczos(matrix: Tensor, start: Tensor, stride: int, most_steps: int) -> Iterator[Ritz]:
    """Ever better pairs, every `stride` steps, until `start` has no more to show. Fully reorthogonalised."""
    steps = min(most_steps, len(start))
    basis = start.new_empty(steps, len(start))
    diagonal: list[float] = []
    beside: list[float] = []
    vector = start / start.norm()
    for step in range(1, steps + 1):
        basis[step - 1] = vector
        vector = symmetric_times(matrix, vector)
        diagonal.append(float(vector @ basis[step - 1]))
        for _ in range(2):
            vector -= (basis[:step] @ vector) @ basis[:step]
        beside.append(float(vector.norm()))
        exhausted = step == steps or beside[-1] <= 1e-14 * max(diagonal)
        if exhausted or step % stride == 0:
            values, rotation = (
                torch.from_numpy(part).flip(-1).to(start.device) for part in eigh_tridiagonal(diagonal, beside[:-1])
            )
            yield Ritz(values.clamp(min=0), basis[:step], rotation)
        if exhausted:
            return
        vector /= beside[-1]
