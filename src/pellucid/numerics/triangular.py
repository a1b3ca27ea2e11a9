"""Solving with Cholesky's factor L in panels, so that nearly all the work is in `product`.

SciPy's own solves are as fast, but hold the GIL, and so would stop threads from sharing a table's rows.
"""

import torch
from torch import Tensor

from pellucid.numerics.products import product

PANEL = 128


def whitened(factor: Tensor, columns: Tensor) -> Tensor:
    """`L⁻¹ columns`."""
    result = columns.new_empty(columns.shape)
    for panel in _panels(len(factor)):
        rest = columns[panel] - product(factor[panel, : panel.start], result[: panel.start])
        result[panel] = torch.linalg.solve_triangular(factor[panel, panel], rest, upper=False)
    return result


def solved(factor: Tensor, columns: Tensor) -> Tensor:
    """`(L Lᵀ)⁻¹ columns`."""
    result = whitened(factor, columns)
    for panel in reversed(_panels(len(factor))):
        rest = result[panel] - product(factor[panel.stop :, panel].T, result[panel.stop :])
        result[panel] = torch.linalg.solve_triangular(factor[panel, panel].T, rest, upper=True)
    return result


def _panels(size: int) -> list[slice]:
    return [slice(start, start + PANEL) for start in range(0, size, PANEL)]
