"""`smoother`: a fitted model as a weighted sum of its targets, and the statistics that follow from that."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pellucid.checks import Concern
from pellucid.data.columns import as_frame, matched
from pellucid.data.dataset import FEWEST_ROWS, Dataset, dataset, require_varying_targets
from pellucid.display import counted
from pellucid.errors import PellucidError
from pellucid.kernels.base import FittedRows, KernelEstimate
from pellucid.kernels.networks import known_rows, network_estimates
from pellucid.kernels.results import Smoother, Smoothers
from pellucid.kernels.settings import SmootherOptions
from pellucid.kernels.subset import SubsetKernels
from pellucid.network.binding import bind
from pellucid.network.links import IDENTITY, Link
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
    rows: Any = "auto",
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
    rows:         Whether these are the model's "training" rows or "held-out" ones, or a mask of the training rows.
                  With "auto" the stated error and the intervals hold either way.
    train:        Your own `train(X, y)`, which returns a model or a function that predicts. It gets nudged targets.
    method:       "hessian" is exact at a minimum of the cost, and "linearised" serves a network at none. "perturb"
                  retrains. "frozen" lets only the output layer move. "auto" chooses, and says what it chose.
    groups:       Rows that share a label are left out together, so that intervals hold for a new group.
    n_jobs:       Workers for retraining and for the rows of a large table. They change the time, never the result.
    device:       "cuda" does a network's algebra on a GPU. Results are NumPy arrays all the same.
    """
    settings = SmootherOptions(method, rows, weight_decay, seed, n_jobs, open_device(device))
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
def network_smoothers(model: Model, data: Dataset, settings: SmootherOptions | None = None) -> list[Smoother]:
    """For a pair from `bind`: a Smoother for each of the data's outputs."""
    require_varying_targets(data)
    settings = settings or SmootherOptions()
    known = known_rows(model, data) if isinstance(settings.rows, str) and settings.rows == "auto" else None
    links = [model.links[model.outputs.index(name)] for name in data.outputs]
    return _smoothers(
        partial(network_estimates, model),
        data,
        settings if known is None else replace(settings, rows=data.scatter(known, False)),
        links,
    )


def _smoothers(
    estimate_kernels: Callable[[Dataset, SmootherOptions], list[KernelEstimate]],
    data: Dataset,
    settings: SmootherOptions,
    links: Sequence[Link],
) -> list[Smoother]:
    """`estimate_kernels` sees rows of one kind. Of mixed rows it gets the training ones."""
    if isinstance(settings.rows, str):
        estimates = estimate_kernels(data, settings)
    elif (trained := data.flags("rows", settings.rows)).all() or not trained.any():
        estimates = estimate_kernels(data, replace(settings, rows="training" if trained.any() else "held-out"))
    elif trained.sum() < FEWEST_ROWS:
        raise PellucidError(
            f"rows marks only {counted(int(trained.sum()), 'usable row')} as training the model, and kernels need "
            f"{FEWEST_ROWS}. Give all the training rows, or none of them."
        )
    else:
        estimates = estimate_kernels(data.take(np.flatnonzero(trained)), replace(settings, rows="training"))
        for index, (estimate, link, y) in enumerate(zip(estimates, links, data.y.T, strict=True)):
            fit = FittedRows(data.x, link.apply(y), data.weights, estimate.kernels.fit.predict)
            estimates[index] = replace(estimate, kernels=SubsetKernels(fit, trained, estimate.kernels))
    return [Smoother(data.output(index), *pair) for index, pair in enumerate(zip(estimates, links, strict=True))]


def _of_regressor(
    model: Any,
    train: Callable[..., Any] | None,
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    settings: SmootherOptions,
) -> list[Smoother]:
    from pellucid.kernels.regressors import regressor_estimates

    if model is not None and not hasattr(model, "predict"):
        model = load(model)
    names: Any = getattr(model, "feature_names_in_", None)
    frame, named = (None, False) if names is None or isinstance(X, Dataset) else as_frame(X, "x")
    if frame is not None and named:  # a text column becomes indicators here, and text again for the model
        data = dataset(matched(frame, list(map(str, names)), True), y, sample_weight, groups)
    else:
        data = dataset(X, y, sample_weight, groups, inputs=None if names is None else tuple(names))
    require_varying_targets(data)

    def estimate_kernels(rows: Dataset, settings: SmootherOptions) -> list[KernelEstimate]:
        unit = 1.0 if sample_weight is None else float(np.ravel(sample_weight)[rows.kept].mean())
        return regressor_estimates(model, train, X, rows, unit, settings)

    return _smoothers(estimate_kernels, data, settings, [IDENTITY] * len(data.outputs))
