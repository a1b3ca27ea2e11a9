"""The course of one network's training: on more and more rows while the decay settles, then down to a minimum."""

import math
from collections import deque
from copy import copy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pellucid.data.columns import Array, Positions
from pellucid.network.fitting.architecture import Architecture, owners
from pellucid.network.fitting.evidence import CAUTIONS, INTERCEPT, Caution, next_decay
from pellucid.network.fitting.trainer import CURVATURE_ROWS, Rows, Trainer
from pellucid.network.graph import Graph
from pellucid.network.network import Network
from pellucid.numerics.blocks import row_blocks
from pellucid.numerics.devices import CPU

FIRST_DECAY = 1e-4  # for each row
NOISELESS = 1e-7  # a decay for each row so small that there is no noise to be cautious of
WARM_UP = 16  # steps before the evidence is heard; sooner, it takes a signal not yet found for noise
UPDATE_EVERY = 3
WINDOW = 6  # steps over which progress is judged
STALL = 0.01  # the share of the cost that they must save
CONVINCING = 18.0  # the gain that earns more caution; Laplace's estimate misses the many mirror images of live units
HOPELESS = 50.0  # a loss of evidence after which more caution is not tried
ROBUST_STEPS = 15
LAST_SHARE = 0.3  # of the work, for training on once the hidden rows have joined
SETTLED_ROWS = 2 * CURVATURE_ROWS  # beyond them, the decay hardly changes
MOST_ROWS_TO_RESTART = 250_000
RUNG_STEPS = 60
MOST_STEPS = 600
MOST_NEWTON_WEIGHTS = 4000

Run = tuple[Trainer, Caution]


@dataclass(frozen=True)
class Budget:
    """Work, as `Trainer.work` counts it, and never seconds: the same input must give the same network."""

    descent: float
    polished: float  # for descent and polish together; a long descent leaves none


SINGLE_BUDGET = Budget(descent=3e11, polished=3e12)


@dataclass(frozen=True, eq=False)
class Trained:
    graph: Graph
    decay: Tensor
    caution: Caution
    work: float  # of the descent alone, which a sibling repeats
    hidden: Positions  # the rows that it saw last
    hidden_errors: Array  # their weighted residuals from before that


@dataclass(frozen=True, eq=False)
class Plan:
    rows: Rows
    folds: np.ndarray | None  # (rows,); member m sees fold m last
    architecture: Architecture
    weight_decay: float | None
    budget: Budget
    seed: int
    device: torch.device


def train(plan: Plan, member: int, sibling: Trained | None = None) -> Trained:
    """Train one network. A `sibling`, already trained on the same plan, spares it the search for a caution.

    It is first trained without its fold, to see how it does on rows that are really new. Approximate leave-one-out
    cannot tell that: the hidden units have adapted to the row that is supposedly left out.
    """
    rng = np.random.default_rng([plan.seed, member])
    graph = plan.architecture.start(plan.rows.x, rng)
    owner, graph = owners(graph).to(plan.device), graph.to(plan.device)
    hidden = np.zeros(len(plan.rows), bool) if plan.folds is None else plan.folds == member % (plan.folds.max() + 1)
    hidden &= hidden.mean() < 0.4
    order = np.lexsort([rng.random(len(hidden)), hidden])
    rows = plan.rows[torch.from_numpy(order)].to(plan.device)
    shown, allowed = int(np.sum(~hidden)), plan.budget.descent * (1 - LAST_SHARE * hidden.any())
    trainer, caution = _through_stages(plan, graph, rows[:shown], owner, sibling, allowed)
    hidden_errors = trainer.residuals[:0]
    if hidden.any():
        trainer.use(rows)
        _reweigh(trainer)
        hidden_errors = trainer.residuals[shown:]
        _descend(trainer, (owner, caution), LAST_SHARE * trainer.work)
    work = trainer.work
    _polish(trainer, plan.budget.polished - work)
    graph = graph.with_weights(trainer.weights).to(CPU)
    return Trained(graph, trainer.decay.cpu(), caution, work, order[shown:], hidden_errors.numpy(force=True))


def resumed(plan: Plan, trained: Trained) -> Trainer:
    network = plan.architecture.trainable(trained.graph.to(plan.device))
    return Trainer(network, plan.rows.to(plan.device), trained.decay.to(plan.device), warm=True, single=True)


def robustly_trained(plan: Plan, trained: Trained, afresh: bool) -> Trainer:
    """Under Student's t, since several slips bend a fit enough to hide each other.

    A network that has grown a spike to reach a slip keeps it, so `afresh` starts from a level one.
    """
    owner, trainer = owners(trained.graph).to(plan.device), resumed(plan, trained)
    if afresh:
        graph = plan.architecture.start(plan.rows.x, np.random.default_rng(plan.seed)).to(plan.device)
        decay = FIRST_DECAY * len(plan.rows) * (owner != INTERCEPT).double()
        trainer = Trainer(plan.architecture.trainable(graph), trainer.rows, decay, single=True)
        _descend(trainer, None, WARM_UP * trainer.step_work(newton=False), robust=True)
    _descend(trainer, (owner, trained.caution), ROBUST_STEPS * (1 + afresh) * trainer.step_work(newton=False), True)
    return trainer


def settle(trainer: Trainer) -> None:
    """Take a trained network to the minimum of another cost."""
    _descend(trainer, None, SINGLE_BUDGET.descent)
    _polish(trainer, SINGLE_BUDGET.polished)


def _through_stages(
    plan: Plan, graph: Graph, rows: Rows, owner: Tensor, sibling: Trained | None, allowed: float
) -> Run:
    """Descend on more and more of the rows. The first member also chooses the caution."""
    sizes, given, decayed = _stages(len(rows), len(owner)), plan.weight_decay, (owner != INTERCEPT).double()
    warm = FIRST_DECAY * sizes[0] if given is None else min(given, FIRST_DECAY * sizes[0])

    def started(size: int) -> Run:
        trainer = Trainer(plan.architecture.trainable(graph), rows[:size], warm * decayed, single=True)
        for _ in range(WARM_UP):
            trainer.step()
        if given is not None:
            trainer.decay = given * decayed
        elif sibling is not None and len(sizes) == 1:
            trainer.decay = sibling.decay.to(plan.device).clamp(min=warm) * decayed
        return trainer, CAUTIONS[0] if sibling is None else sibling.caution

    runs: list[Run] = []
    for stage, size in enumerate(sizes):
        fresh = not runs or (given is None and size <= MOST_ROWS_TO_RESTART and _is_dead(runs[-1][0]))
        runs = [started(size)] if fresh else runs
        settled = given is not None or (size > SETTLED_ROWS and not fresh)
        for trainer, caution in runs:
            trainer.use(rows[:size])
            _descend(trainer, None if settled else (owner, caution), (allowed - trainer.work) / (len(sizes) - stage))
        if fresh and sibling is None and given is None and not is_noiseless(trainer.decay, size):
            runs = _ladder(trainer, owner, min(plan.budget.descent / 6, RUNG_STEPS * trainer.step_work(newton=False)))
        best = _most_evident(runs)
        # A sample favours more caution than all the rows would, so the least gets a second hearing.
        runs = [runs[0], best] if fresh and best is not runs[0] else [best]
    return runs[-1]


def is_noiseless(decay: Tensor, rows: int) -> bool:
    return bool(decay.median() < NOISELESS * rows)


def _is_dead(trainer: Trainer) -> bool:
    """A sample can be too small to show a faint signal, and units that it has switched off never come back."""
    determined = trainer.determined()
    return determined is not None and float(determined.sum()) < 5


def _stages(rows: int, weights: int) -> list[int]:
    """Row counts that grow up to fivefold. Most of the way is found on a sample, where a step is far cheaper."""
    fewest = 500 if weights > rows else max(1200, 2 * weights, min(rows // 16, CURVATURE_ROWS))
    if rows < (4 if weights > rows else 2) * fewest:
        return [rows]
    return np.geomspace(fewest, rows, 1 + math.ceil(math.log(rows / fewest, 5))).round().astype(int).tolist()


def _descend(trainer: Trainer, evidence: tuple[Tensor, Caution] | None, allowance: float, robust: bool = False) -> None:
    """Levenberg-Marquardt until progress stalls. Given owners and a caution, the decay follows the evidence."""
    limit = trainer.work + allowance
    saved: deque[float] = deque(maxlen=WINDOW)
    for step in range(MOST_STEPS):
        if step % UPDATE_EVERY == 0:
            _reweigh(trainer, robust)
        if evidence is not None and step % UPDATE_EVERY == 0 and (determined := trainer.determined()) is not None:
            before = trainer.decay
            trainer.decay = next_decay(before, trainer.weights, determined, trainer.residuals, *evidence)
            if not 1 / 1.3 < float((trainer.decay / before).nanmedian()) < 1.3:
                saved.clear()
        saved.append(trainer.step())
        if (len(saved) == WINDOW and sum(saved) < STALL) or (trainer.work > limit and step >= 2):
            return


def _reweigh(trainer: Trainer, robust: bool = False) -> None:
    if robust or trainer.rows.sides is not None:
        trainer.use(trainer.rows.working(predicted(trainer.network, trainer.rows.x), robust))


def predicted(network: Network, x: Tensor) -> Tensor:
    return torch.cat(
        [network(x[rows].to(network.weights.device))[:, 0] for rows in row_blocks(len(x), network.row_size)]
    )


def _ladder(trainer: Trainer, owner: Tensor, allowance: float) -> list[Run]:
    """The trainer at each rung of caution, until the evidence is hopeless. The climb is not charged to any of them."""
    runs, least = [(copy(trainer), CAUTIONS[0])], trainer.surprise() - CONVINCING
    for caution in CAUTIONS[1:]:
        _descend(trainer, (owner, caution), allowance)
        trainer.work = runs[0][0].work
        runs.append((copy(trainer), caution))
        least = min(least, surprise := trainer.surprise())
        if surprise > least + HOPELESS:
            break
    return runs


def _most_evident(runs: list[Run]) -> Run:
    """The first is the least cautious."""
    return runs[0] if len(runs) == 1 else min(runs, key=lambda run: run[0].surprise() - CONVINCING * (run is runs[0]))


def _polish(trainer: Trainer, allowance: float) -> None:
    """Newton's method at a fixed decay. Gauss-Newton steps only creep toward the minimum that exact kernels need."""
    if not trainer.network.smooth or len(trainer.weights) > MOST_NEWTON_WEIGHTS:
        return
    for _ in range(min(int(allowance / trainer.step_work(newton=True)), MOST_STEPS)):
        if trainer.step(newton=True) < 1e-12:
            return
