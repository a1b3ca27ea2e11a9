"""Cholesky's factor L of a symmetric matrix, and the diagonal of the matrix's inverse."""

import torch
from torch import Tensor

SMALL = 128


def cholesky(matrix: Tensor, diagonal: Tensor | float) -> Tensor | None:
    """Of `matrix + diag(diagonal)`, or None if that is not positive definite."""
    factor = matrix.clone(memory_format=torch.contiguous_format).mT  # in LAPACK's order, so it is factored in place
    factor.diagonal().add_(diagonal)
    failed = matrix.new_zeros((), dtype=torch.int32)
    torch.linalg.cholesky_ex(factor, out=(factor, failed))
    # CUDA reports success for a matrix with NaN. Whatever is not finite reaches the factor's diagonal.
    return None if failed | ~factor.diagonal().isfinite().all() else factor


def inverse_diagonal(factor: Tensor) -> Tensor:
    """Of `(L Lᵀ)⁻¹`, in half the time of the whole inverse."""
    inverse = torch.zeros_like(factor)
    _invert(factor, inverse)
    return inverse.square_().sum(0)


def _invert(factor: Tensor, inverse: Tensor) -> None:
    """By halves. PyTorch's own solve against the identity would not skip the zeros."""
    if len(factor) <= SMALL:
        identity = torch.eye(len(factor), dtype=factor.dtype, device=factor.device)
        inverse.copy_(torch.linalg.solve_triangular(factor, identity, upper=False))
        return
    top, bottom = slice(len(factor) // 2), slice(len(factor) // 2, None)
    _invert(factor[top, top], inverse[top, top])
    _invert(factor[bottom, bottom], inverse[bottom, bottom])
    half = torch.linalg.solve_triangular(factor[top, top], factor[bottom, top], upper=False, left=False)
    inverse[bottom, top] = torch.linalg.solve_triangular(factor[bottom, bottom], half.neg_(), upper=False)
