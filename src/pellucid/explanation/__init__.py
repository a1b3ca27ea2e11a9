"""`explain`: a formula for each target, its error on new rows, and how far to trust the network behind it."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pellucid.checks import Concern
from pellucid.data.dataset import Dataset, precisions
from pellucid.data.selection import select_inputs
from pellucid.errors import PellucidError
from pellucid.explanation.accounts import of_network_alone, of_new_network, of_users_network
from pellucid.explanation.results import Account, Explanation
from pellucid.formulas.discovery import Request
from pellucid.formulas.tolerance import Tolerance, check_names
from pellucid.kernels import network_smoothers
from pellucid.kernels.results import Smoother
from pellucid.kernels.settings import SmootherOptions
from pellucid.network.binding import bind
from pellucid.network.fitting import Fitter
from pellucid.network.model import Model
from pellucid.network.readers import load
from pellucid.network.suitability import assess
from pellucid.numerics.devices import Device, open_device
from pellucid.numerics.jobs import each_output


def explain(
    X: Any,
    y: Any = None,
    model: Any = None,
    *,
    rows: Any = "auto",
    tolerance: Tolerance | None = None,
    smooth: bool = False,
    effort: float = 1.0,
    sigma: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
    device: Device = None,
) -> Explanation:
    """Everything at once. Without `model` a network is fitted; without `y` the network alone is described.

    A fifth of the rows is hidden from the fit and the search to measure errors. The results then use all rows.
    `rows` says whether these are the "training" rows of `model` or "held-out" ones, or is a mask, as in
    `smoother`. The other arguments are those of `formula` and `fit`.
    """
    fitter = Fitter(seed, n_jobs, open_device(device))
    settings = SmootherOptions(rows=rows, seed=seed, n_jobs=n_jobs, device=fitter.device)
    model, data = _opened(X, y, model, precisions(sample_weight, sigma), groups)
    request = Request(tolerance, smooth, effort=effort, n_jobs=n_jobs)
    if model is None and not data.measured:
        raise PellucidError("There is nothing to explain. Give targets as y, a network as model, or both.")
    if model is None and not isinstance(rows, str):
        raise PellucidError("A mask of rows says which ones trained a model. Give that model, or leave rows out.")
    names = data.outputs if model is None or data.measured else model.outputs
    check_names(tolerance, names)
    usable: list[str] = []
    if model is not None:
        suitability = assess(model, data)
        usable = np.compress(suitability.usable, names).tolist()
        data = replace(data, checks=(*data.checks, *model.checks, *suitability.checks))
        if not data.measured:
            if not usable:
                raise PellucidError(" ".join(check for check in suitability.checks if isinstance(check, Concern)))
            alone = partial(of_network_alone, model, data, request, seed)
            return Explanation(data, dict(zip(usable, each_output("Explaining", alone, usable, n_jobs), strict=True)))

    found = network_smoothers(model, data.outputs_at(map(names.index, usable)), settings) if model and usable else []
    account = partial(_of_output, model, data, dict(zip(usable, found, strict=True)), request, fitter)
    return Explanation(data, dict(zip(names, each_output("Explaining", account, names, n_jobs), strict=True)))


def _of_output(
    model: Model | None, data: Dataset, smoothers: dict[str, Smoother], request: Request, fitter: Fitter, name: str
) -> Account:
    if model is not None and name in smoothers:
        return of_users_network(model.output(name), smoothers[name], request, fitter.seed)
    account = of_new_network(data.output(data.outputs.index(name)), request, fitter)
    replaced = Concern(f"A new network was fitted to {name!r}, and all results for it come from that one.")
    return account if model is None else replace(account, checks=(replaced, *account.checks))


def _opened(X: Any, y: Any, model: Any, sample_weight: Any, groups: Any) -> tuple[Model | None, Dataset]:
    if model is None:
        return None, select_inputs(X, y, sample_weight, groups)
    model = load(model)
    if model.inputs_named:
        return bind(model, select_inputs(X, y, sample_weight, groups, model_inputs=model.inputs))
    return bind(model, select_inputs(X, y, sample_weight, groups, model_width=len(model.inputs)))
