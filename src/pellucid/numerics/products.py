"""Large products of float64 tensors through NumPy's BLAS, which is up to twice as fast as PyTorch's on AMD processors.

That is done only where PyTorch is on one thread, as in every job. Two pools of threads would spin in each other's way.
"""

import torch
from scipy.linalg.blas import dsymv
from torch import Tensor

from pellucid.numerics.blas import one_blas_thread

LEAST_WORK = 3e7  # multiplications; for fewer, holding the BLAS to one thread costs more than it saves


def suits_numpy(left: Tensor, columns: int) -> bool:
    """For a product of `left` with so many columns."""
    plain = left.is_cpu and left.dtype == torch.float64 and not left.requires_grad
    return plain and left.numel() * columns > LEAST_WORK and torch.get_num_threads() == 1


def product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right`. If one is the other's transpose, NumPy computes only one triangle."""
    if not suits_numpy(left, right.shape[1]):
        return left @ right
    with one_blas_thread():
        return torch.from_numpy(left.numpy() @ right.numpy())


def symmetric_times(matrix: Tensor, vector: Tensor) -> Tensor:
    """`matrix @ vector`. Memory sets its speed, so reading one triangle halves the time."""
    if not suits_numpy(matrix, len(matrix)):
        return matrix @ vector
    values = matrix.numpy()
    with one_blas_thread():
        return torch.from_numpy(dsymv(1.0, values if values.flags.f_contiguous else values.T, vector.numpy()))
