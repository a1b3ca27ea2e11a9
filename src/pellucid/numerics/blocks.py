"""Dense algebra in blocks, so that memory is bounded by a block and symmetric products are computed once."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from pellucid.numerics.devices import CPU
from pellucid.numerics.products import product, suits_numpy

BLOCK_ELEMENTS = 2**21


def tensor(array: np.ndarray | Tensor | list[float], device: torch.device = CPU) -> Tensor:
    """A float64 copy, so that nothing done to it can reach the caller's array."""
    if isinstance(array, Tensor):
        return array.detach().to(device, torch.float64, copy=True)
    return torch.from_numpy(np.array(array, dtype=np.float64, order="C")).to(device)


def row_blocks(rows: int, width: int) -> list[slice]:
    """Slices of rows such that a block of `width` columns stays small."""
    return blocks_of(slice(0, rows), width)


def blocks_of(rows: slice, width: int) -> list[slice]:
    size = max(BLOCK_ELEMENTS // max(width, 1), 64)
    return [slice(start, min(start + size, rows.stop)) for start in range(rows.start, max(rows.stop, 1), size)]


def sums_by(codes: Tensor, values: Tensor) -> Tensor:
    """On the CPU, since a GPU would add them in another order each time."""
    return torch.bincount(codes.cpu(), values.cpu()).to(values.device)


def panels(size: int) -> list[slice]:
    """Strips of a symmetric matrix, wide enough for a fast product and many enough to skip most of one triangle."""
    count = min(max(size // 100, 1), 10)
    return [slice(start, end) for start, end in pairwise(size * edge // count for edge in range(count + 1))]


def gram(columns: Tensor) -> Tensor:
    """`columns.T @ columns` in little more than half the arithmetic. PyTorch has no symmetric product."""
    if suits_numpy(columns, columns.shape[1]):
        return product(columns.T, columns)
    size = columns.shape[1]
    whole = columns.new_empty(size, size)
    for strip in panels(size):
        whole[strip, : strip.stop] = _inner(columns.T[strip], columns.T[: strip.stop])
        whole[: strip.start, strip] = whole[strip, : strip.start].T
    return whole


def _inner(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right.T`. In float32, oneDNN takes half the time of the default BLAS on AMD processors."""
    if left.dtype == torch.float32 and left.is_cpu and left.numel() > 20_000 and torch.backends.mkldnn.is_available():
        return torch.nn.functional.linear(left.to_mkldnn(), right).to_dense()
    return left @ right.T
