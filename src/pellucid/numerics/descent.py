"""L-BFGS on many similar costs at once, each step one batch of tensor operations."""

from collections.abc import Callable

import torch
from torch import Tensor

Costs = Callable[[Tensor, Tensor], Tensor]  # from the numbers of some costs, and a row of weights for each
MOST_STEPS, MEMORY = 40, 12
CONVERGED = 1e-8  # what the next step may promise, over what the first did


def descend_together(costs: Costs, start: Tensor, solve: Callable[[Tensor], Tensor]) -> tuple[Tensor, list[bool]]:
    """The weights reached from each row of `start`, and whether they converged.

    `solve` applies the inverse of a curvature that is near to that of every cost.
    """
    weights, moving = start.clone(), torch.arange(len(start), device=start.device)
    cost, slope = _with_slopes(costs, moving, weights)
    history: list[tuple[Tensor, Tensor, Tensor]] = []  # each move, the change of slope along it, and 1 / their product
    stride, enough = torch.ones_like(cost), CONVERGED * _dots(slope, solve(slope))
    for _ in range(MOST_STEPS):
        move = -_quasi_newton(slope[moving], [tuple(part[moving] for part in each) for each in history], solve)
        going = ~(-_dots(move, slope[moving]) <= enough[moving])[:, 0]
        moving, move = moving[going], move[going] * stride[moving[going]]
        if not len(moving):
            break
        new_cost, new_slope = _with_slopes(costs, moving, weights[moving] + move)
        change = (new_slope - slope[moving]).nan_to_num(0, 0, 0)
        better = new_cost <= cost[moving] * (1 + 1e-14)  # near the minimum, the gain is lost in rounding
        product = _dots(move, change)
        parts = (move, change, torch.where(better & (product > 0), 1 / product, 0))
        update = [part.new_zeros(len(start), part.shape[1]).index_copy_(0, moving, part) for part in parts]
        history = [*history[1 - MEMORY :], (update[0], update[1], update[2])]
        weights[moving] += torch.where(better, move, 0)
        cost[moving] = torch.where(better, new_cost, cost[moving])
        slope[moving] = torch.where(better, new_slope, slope[moving])
        stride[moving] = torch.where(better, (4 * stride[moving]).clamp(max=1), stride[moving] / 4)
    unfinished = set(moving.tolist())
    return weights, [index not in unfinished for index in range(len(start))]


def _with_slopes(costs: Costs, which: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    with torch.enable_grad():
        weights = weights.detach().requires_grad_()
        values = costs(which, weights)
        return values.detach()[:, None], torch.autograd.grad(values.sum(), weights)[0]


def _quasi_newton(slope: Tensor, history: list[tuple[Tensor, ...]], solve: Callable[[Tensor], Tensor]) -> Tensor:
    """Nocedal's two loops: the slope times the inverse of the curvature, as the history has corrected it."""
    shares = []
    for move, change, inverse in reversed(history):
        shares.append(inverse * _dots(move, slope))
        slope = slope - shares[-1] * change
    step = solve(slope)
    for (move, change, inverse), share in zip(history, reversed(shares), strict=True):
        step = step + (share - inverse * _dots(change, step)) * move
    return step


def _dots(left: Tensor, right: Tensor) -> Tensor:
    return (left * right).sum(1, keepdim=True)
