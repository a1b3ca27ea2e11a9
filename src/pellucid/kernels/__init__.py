"""`smoother`: a fitted model as a weighted sum of its targets, and the statistics that follow from that."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pellucid.checks import Concern
from pellucid.data.columns import as_frame, matched
from pellucid.data.dataset import Dataset, dataset, require_varying_targets
from pellucid.errors import PellucidError
from pellucid.kernels.networks import network_choices
from pellucid.kernels.results import Smoother, Smoothers
from pellucid.kernels.settings import Settings
from pellucid.network.binding import bind
from pellucid.network.model import Model
from pellucid.network.readers import NotANetwork, load
from pellucid.network.suitability import mend
from pellucid.numerics.devices import Device, open_device
from pellucid.numerics.torch_state import in_default_state


@in_default_state
def smoother(
    model: Any,
    X: Any,
    y: Any = None,
    weight_decay: float | None = None,
    rows: str = "auto",
    train: Callable[..., Any] | None = None,
    method: str = "auto",
    *,
    sample_weight: Any = None,
    groups: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
    device: Device = None,
) -> Smoother | Smoothers:
    """Equivalent kernels, degrees of freedom, influence and intervals for a trained model.

    model:        Anything that `load` opens, or any fitted scikit-learn regressor.
    weight_decay: γ in the cost `Σ residual² + γ Σ weight²` that trained a network. By default it is inferred.
    rows:         Whether these are the model's "training" rows or "held-out" ones. "auto" finds out.
    train:        Your own `train(X, y)`, which returns a model or a function that predicts. It gets nudged targets.
    method:       "hessian" is exact at a minimum of the cost, and "linearised" serves a network at none. "perturb"
                  retrains. "frozen" lets only the output layer move. "auto" chooses, and says what it chose.
    groups:       Rows that share a label are left out together, so that intervals hold for a new group.
    n_jobs:       Workers for retraining and for the rows of a large table. They change the time, never the result.
    device:       "cuda" does a network's algebra on a GPU. Results are NumPy arrays all the same.
    """
    settings = Settings(method, rows, weight_decay, seed, n_jobs, open_device(device))
    if y is None and not isinstance(X, Dataset):
        raise PellucidError("Kernels and intervals need the measured targets. Give y.")
    if train is not None and not callable(train):
        raise PellucidError(
            "train is not a function. Give one that takes X and y, and returns the model that they train."
        )
    try:
        bound = None if train else bind(model, X, y, sample_weight, groups)
    except NotANetwork:
        bound = None
    if bound is None:
        found = _of_regressor(model, train, X, y, sample_weight, groups, settings)
    else:
        model, data = bound
        model, suitability = mend(model, data)
        concerns = tuple(check for check in suitability.checks if isinstance(check, Concern))
        found = network_smoothers(model, replace(data, checks=(*data.checks, *concerns)), settings)
    return Smoothers.or_only({each.data.outputs[0]: each for each in found})


@in_default_state
def network_smoothers(model: Model, data: Dataset, settings: Settings | None = None) -> list[Smoother]:
    """For a pair from `bind`: a Smoother for each of the data's outputs."""
    require_varying_targets(data)
    return [
        Smoother(data.output(index), choice, model.links[model.outputs.index(data.outputs[index])])
        for index, choice in enumerate(network_choices(model, data, settings or Settings()))
    ]


def _of_regressor(
    model: Any, train: Callable[..., Any] | None, X: Any, y: Any, sample_weight: Any, groups: Any, settings: Settings
) -> list[Smoother]:
    from pellucid.kernels.regressors import regressor_choices

    if model is not None and not hasattr(model, "predict"):
        model = load(model)
    names: Any = getattr(model, "feature_names_in_", None)
    frame, named = (None, False) if names is None or isinstance(X, Dataset) else as_frame(X, "x")
    if frame is not None and named:  # a text column becomes indicators here, and text again for the model
        data = dataset(matched(frame, list(map(str, names)), True), y, sample_weight, groups)
    else:
        data = dataset(X, y, sample_weight, groups, inputs=None if names is None else tuple(names))
    require_varying_targets(data)
    unit = 1.0 if sample_weight is None else float(np.ravel(sample_weight)[data.kept].mean())
    choices = regressor_choices(model, train, X, data, unit, settings)
    return [Smoother(data.output(index), choice) for index, choice in enumerate(choices)]
