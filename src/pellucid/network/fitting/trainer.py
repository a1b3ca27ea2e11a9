"""Minimising `Σ sample_weight residual² + Σ decay weight²`, a damped Gauss-Newton or Newton step at a time."""

import math
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
import torch
from torch import Tensor

from pellucid.network.fitting.systems import Dual, Primal, Solve
from pellucid.network.jacobian import Jacobian
from pellucid.network.network import Network
from pellucid.numerics.blocks import row_blocks, tensor
from pellucid.numerics.error_model import ErrorModel, Observations
from pellucid.numerics.samples import some_rows

SINGLE_PRECISION_CONDITION = 1e6  # below this, curvature in float32 gives the same steps in half the time
CURVATURE_ROWS = 16_000  # more rows sharpen the gradient, but hardly change the curvature
PROBE = 0.1  # the fraction of a step over which its bend is measured


@dataclass(frozen=True, eq=False)
class Rows:
    """What one output is trained on."""

    x: Tensor
    y: Tensor  # (rows,)
    root_weights: Tensor  # (rows,), over the unit of the residuals
    sides: Tensor | None = None  # (rows,), -1 where the true value is below `y`, and 1 where it is above
    measured: "Rows | None" = None  # where these are working rows, those that they stand for

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: slice | Tensor) -> "Rows":
        return Rows(
            self.x[rows], self.y[rows], self.root_weights[rows], None if self.sides is None else self.sides[rows]
        )

    def to(self, device: torch.device) -> "Rows":
        return Rows(
            self.x.to(device),
            self.y.to(device),
            self.root_weights.to(device),
            None if self.sides is None else self.sides.to(device),
        )

    def working(self, predicted: Tensor, robust: bool = False) -> "Rows":
        """The least-squares problem that leads on from `predicted`, for censored rows or, if `robust`, heavy tails."""
        own, device = self.measured or self, self.y.device
        sides = None if own.sides is None else own.sides.numpy(force=True)
        rows = Observations(own.y.numpy(force=True), own.root_weights.square().numpy(force=True), sides)
        found = ErrorModel(heavy=robust).working(rows, predicted.numpy(force=True), np.zeros(len(own), bool), robust)
        return Rows(own.x, tensor(found.targets, device), tensor(np.sqrt(found.weights), device), own.sides, own)

    def residuals(self, network: Network) -> Tensor:
        return self.root_weights * (self.y - network(self.x)[:, 0])

    def linearised(self, network: Network) -> tuple[Tensor, Jacobian]:
        """The weighted residuals, and the slopes of the weighted predictions."""
        predicted, jacobian = network.linearise(self.x)
        return self.root_weights * (self.y - predicted), jacobian.scaled(self.root_weights)


@dataclass(eq=False)
class _Position:
    """A network, with what a step from it needs. Only a sample's slopes are kept, so memory is bounded."""

    network: Network
    weights: Tensor
    residuals: Tensor
    pull: Tensor  # Jᵀ residuals, over all rows
    jacobian: Jacobian  # of the sample
    gram: Tensor | None = None


def step_work(rows: int, weights: int, newton: bool = False) -> float:
    side = weights if newton else min(rows, weights)
    products = (rows if newton else min(rows, CURVATURE_ROWS)) * weights * side + side**3 + 300 * rows * weights
    return (2 if newton else 1) * (products + 6e7)


class Trainer:
    """A network of one output on its way downhill. `decay` may be changed between steps.

    anchor: the weights that the decay pulls toward, if not zero.
    warm:   the network is trained already, so steps start undamped.
    single: curvature may be found in float32, which needs a network of trained layers only.
    """

    _picks: slice | Tensor  # the rows whose curvature stands for that of all
    _here: _Position

    def __init__(
        self,
        network: Network,
        rows: Rows,
        decay: Tensor,
        anchor: Tensor | None = None,
        warm: bool = False,
        single: bool = False,
    ) -> None:
        self._anchor, self._single, self.decay = 0.0 if anchor is None else anchor, single, decay
        self.work = 0.0  # spent so far, in floating-point operations and their equivalent in overhead
        self._damping = (1e-14 if warm else 1e-2) * len(rows)
        self._largest = 0.0  # of the last curvature, which foretells the next
        self._start(network, rows)

    def use(self, rows: Rows) -> None:
        self._start(self.network, rows)

    @property
    def network(self) -> Network:
        return self._here.network

    @property
    def weights(self) -> Tensor:
        return self._here.weights

    @property
    def residuals(self) -> Tensor:
        return self._here.residuals

    @property
    def decay(self) -> Tensor:
        return self._decay

    @decay.setter
    def decay(self, decay: Tensor) -> None:
        positive = decay[decay > 0]
        self._decay, self._least_decay = decay, float(positive.min()) if len(positive) else 0.0
        self._metric = (decay / (self._least_decay or 1.0)).clamp(min=1)  # the least stands in where there is none

    def determined(self) -> Tensor | None:
        """For each weight, how far the rows settle it. None where the curvature is too singular to tell."""
        return self._system(damping=0.0).determined()

    def surprise(self) -> float:
        """Minus twice the log evidence, by Laplace's approximation, at the best noise level and up to a constant."""
        return (len(self.rows) - 1) * math.log(self._cost(self._here)) + self._system(damping=0.0).occam()

    def solver(self, newton: bool) -> Solve | None:
        """From a downhill slope to the step for it, by the curvature here. None if that is not positive."""
        return self._system(self._damping, newton).solver(self._damping)

    def step(self, newton: bool = False) -> float:
        """Move to a lower cost, and return the share of the cost saved: zero when no step saves any."""
        system, cost = self._system(self._damping, newton), self._cost(self._here)
        downhill = self._here.pull - self.decay * (self.weights - self._anchor)
        self.work += self.step_work(newton)
        for attempt in range(1, 12):
            solve = system.solver(self._damping)
            if solve is not None:
                move = solve(downhill)
                expected = float(move @ (downhill + self._damping * self._metric * move))
                if 0 <= expected <= 1e-15 * cost:
                    break
                weights = self.weights + move + self._acceleration(solve, move)
                there = self._position(self.network.with_weights(weights), weights)
                saved = cost - self._cost(there)
                if saved > 0 and expected > 0:
                    shrink = max(1 / 5, 1 - (2 * min(saved / expected, 1) - 1) ** 3)  # Nielsen's rule
                    self._damping, self._here = max(self._damping * shrink, 1e-14 * len(self.rows)), there
                    return saved / cost
            self._damping *= 2**attempt
        self._damping = min(self._damping, len(self.rows))
        return 0.0

    def step_work(self, newton: bool) -> float:
        return step_work(len(self.rows), len(self.weights), newton)

    def _start(self, network: Network, rows: Rows) -> None:
        self.rows, self._picks, self._share = rows, slice(None), max(len(rows) / CURVATURE_ROWS, 1)
        if self._share > 1:
            self._picks = torch.from_numpy(some_rows(len(rows), CURVATURE_ROWS)).to(rows.y.device)
        self._sample = rows[self._picks]
        self._here = self._position(network, network.weights)

    def _position(self, network: Network, weights: Tensor) -> _Position:
        residuals, jacobian = self._sample.linearised(network)
        if self._share == 1:
            return _Position(network, weights, residuals, jacobian.transposed_times(residuals), jacobian)
        residuals, pull = torch.empty_like(self.rows.y), torch.zeros_like(weights)
        for rows in row_blocks(len(self.rows), 4 * network.row_size):
            residuals[rows], slopes = self.rows[rows].linearised(network)
            pull += slopes.transposed_times(residuals[rows])
        return _Position(network, weights, residuals, pull, jacobian)

    def _system(self, damping: float, newton: bool = False) -> Primal | Dual:
        here, rows = self._here, self.rows
        if len(self.weights) > len(rows) and not newton:
            return Dual(here.jacobian, self.decay, self._metric)
        limit = SINGLE_PRECISION_CONDITION * (damping + self._least_decay) * self._single
        while here.gram is None or (here.gram.dtype == torch.float32 and not self._largest < limit):
            dtype = torch.float32 if self._largest < limit else torch.float64
            here.gram = here.jacobian.to(dtype).weight_gram().mul_(self._share)
            self._largest = float(here.gram.diagonal().max())
        if not newton:
            return Primal(here.gram, self.decay, self._metric)
        gram, dtype = here.gram, here.gram.dtype
        if self._share > 1:  # Newton's method owes its speed to the true curvature
            blocks = row_blocks(len(rows), self.network.row_size)
            gram = reduce(add, (rows[block].linearised(self.network)[1].to(dtype).weight_gram() for block in blocks))
        pull = (rows.root_weights * here.residuals)[:, None].to(dtype)
        bend = self.network.with_weights(self.weights.to(dtype)).weighted_hessian(rows.x.to(dtype), pull)
        return Primal(gram - bend, self.decay, self._metric)

    def _cost(self, at: _Position) -> float:
        return float(at.residuals @ at.residuals + self.decay @ (at.weights - self._anchor).square())

    def _acceleration(self, solve: Solve, move: Tensor) -> Tensor:
        """Geodesic acceleration (Transtrum and Sethna, 2012), which lets a step follow a curved valley."""
        probed = self._sample.residuals(self.network.with_weights(self.weights + PROBE * move))
        half_bend = ((self.residuals[self._picks] - probed) / PROBE - self._here.jacobian.times(move)) / PROBE
        return -solve(self._share * self._here.jacobian.transposed_times(half_bend))
