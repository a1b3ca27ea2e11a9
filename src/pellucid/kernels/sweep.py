"""`decay_sweep`: how weight decay trades degrees of freedom against error, as in Burgess's figure 3b."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch

from pellucid.data.dataset import Dataset, require_varying_targets
from pellucid.errors import PellucidError
from pellucid.kernels import network_smoothers
from pellucid.kernels.base import FittedRows
from pellucid.kernels.retraining import predictions, training_rows
from pellucid.kernels.settings import SmootherOptions
from pellucid.network.binding import bind
from pellucid.network.fitting import LARGEST_SYSTEM, check_decay
from pellucid.network.fitting.schedule import settle
from pellucid.network.fitting.trainer import Trainer
from pellucid.network.model import Model
from pellucid.numerics.devices import Device, open_device
from pellucid.numerics.jobs import run_jobs
from pellucid.numerics.scores import rms
from pellucid.numerics.torch_state import in_default_state

DECAYS = np.geomspace(1e-6, 10, 8)


@in_default_state
def decay_sweep(
    model: Any,
    X: Any,
    y: Any,
    decays: Sequence[float] | None = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    n_jobs: int | None = None,
    device: Device = None,
) -> pd.DataFrame:
    """Retrain a copy of the network from its weights at each decay. A row for each: dof, rmse, loo_rmse and gcv.

    `decays` are values of γ, by default eight from 1e-6 to 10.
    With several outputs the columns gain a level, and each output is retrained by itself.
    """
    model, data = bind(model, X, y, sample_weight, groups)
    require_varying_targets(data)
    levels = np.atleast_1d(DECAYS if decays is None else decays).tolist()
    for level in levels:
        check_decay(level)
    if min(len(data), max(len(member.network.weights) for member in model.members)) > LARGEST_SYSTEM:
        raise PellucidError(f"Retraining needs either rows or weights under {LARGEST_SYSTEM:,}. Give fewer rows.")
    tables = {}
    for index, name in enumerate(data.outputs):
        job = partial(_retrained, model.output(name), data.output(index), open_device(device))
        tables[name] = pd.DataFrame(run_jobs("Retraining", job, levels, n_jobs), pd.Index(levels, name="weight_decay"))
    return pd.concat(tables, axis=1) if len(tables) > 1 else tables[data.outputs[0]]


def _retrained(model: Model, data: Dataset, device: torch.device, level: float) -> dict[str, float]:
    members, targets = [], model.links[0].apply(data.y[:, 0])
    for member in (member.to(device) for member in model.members):
        fit = FittedRows(data.x, targets, data.weights, partial(predictions, member.network))
        trainer = Trainer(
            member.network, training_rows(member.network, fit, targets), member.decay_at(level), warm=True
        )
        settle(trainer)
        members.append(replace(member, network=trainer.network, decay=trainer.decay, holdout=None))
    settings = SmootherOptions(rows="training", device=device)
    (found,) = network_smoothers(replace(model, members=tuple(members)), data, settings)
    error = rms(found.fit.residuals, data.weights)
    return {"dof": found.dof, "rmse": error, "loo_rmse": found.loo.rmse, "gcv": found.gcv}
