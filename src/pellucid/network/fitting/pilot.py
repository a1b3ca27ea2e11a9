"""A first network, trained again until it and the rows agree on which of them are slips."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from pellucid.data.columns import Array, Mask
from pellucid.network.fitting.architecture import Architecture
from pellucid.network.fitting.response import Response
from pellucid.network.fitting.schedule import (
    Plan,
    Trained,
    is_noiseless,
    predicted,
    resumed,
    robustly_trained,
    train,
)
from pellucid.network.fitting.specification import Specification
from pellucid.network.fitting.trainer import Trainer
from pellucid.numerics.slips import is_far

SATURATED = 0.4  # the share of its weights that a small network uses, from which a larger one may do better
ROUNDS = 3  # of finding slips and training without them


@dataclass(frozen=True, eq=False)
class Pilot:
    """The first network of its size and link."""

    spec: Specification
    response: Response
    plan: Plan
    trained: Trained

    @cached_property
    def fitted(self) -> Array:
        return predicted(self.trained.graph, self.spec.x).numpy()

    @cached_property
    def dof(self) -> float:
        determined = resumed(self.plan, self.trained).determined()
        return min(len(self.plan.rows), len(self.trained.decay)) if determined is None else float(determined.sum())

    @property
    def is_saturated(self) -> bool:
        """Whether the network's size limits its fit, and not the noise."""
        decay = self.trained.decay
        return self.dof > SATURATED * len(decay) or is_noiseless(decay, len(self.plan.rows))


def without_slips(
    spec: Specification, response: Response, architecture: Architecture, sample: int | None, robust: bool
) -> Pilot:
    cleared = np.zeros(len(response.slips), bool)  # rows that were left out, and turned out to be sound
    for _ in range(ROUNDS):
        plan = spec.plan(response, architecture, sample)
        found = Pilot(spec, response, plan, train(plan, 0))
        slips = response.slips if spec.weight_decay is not None else _slips(found, robust) & ~cleared
        if np.array_equal(slips, response.slips):
            break
        cleared, response = cleared | (response.slips & ~slips), replace(response, slips=slips)
    return found


def _slips(found: Pilot, robust: bool) -> Mask:
    response, x, fitted = found.response, found.spec.x, found.fitted
    misses, known = (response.standardised - fitted) * np.sqrt(response.measured.weights), response.measured.uncensored
    far = is_far(misses, known) & known
    if not (far.any() or response.slips.any()):
        return response.slips
    unseen = response.slips
    if not robust:
        trainer = resumed(found.plan, found.trained)
    else:
        trainer = robustly_trained(found.plan, found.trained, afresh=bool(unseen.any()))
        fitted = predicted(trainer.network, x).numpy(force=True)
        unseen = unseen | is_far((response.standardised - fitted) * np.sqrt(response.measured.weights), known)
    variances = np.zeros(len(x))
    variances[unseen] = _variances(trainer, x[torch.from_numpy(unseen)])
    return response.slips_beside(found.spec.data.x, fitted, variances, found.dof)


def _variances(trainer: Trainer, x: torch.Tensor) -> Array:
    """Of the network's value at each point, over the noise's, by Laplace's approximation."""
    if not len(x) or (solve := trainer.solver(newton=False)) is None:
        return np.zeros(len(x))
    slopes = trainer.network.linearise(x.to(trainer.weights.device))[1].matrix()
    return (slopes * solve(slopes)).sum(1).clamp(min=0).numpy(force=True)
