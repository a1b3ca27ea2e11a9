"""`explain`: a formula for each target, its error on new rows, and how far to trust the network behind it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pellucid.checks import Concern
from pellucid.data.column_units import with_units
from pellucid.data.dataset import Dataset
from pellucid.data.labels import with_labels
from pellucid.data.selection import only, select_inputs
from pellucid.errors import PellucidError
from pellucid.explanation.accounts import Analysis, of_network_alone, of_table
from pellucid.explanation.results import Account, Explanation
from pellucid.formulas.limits import Tolerance
from pellucid.formulas.request import Request
from pellucid.formulas.task import Task
from pellucid.formulas.units.consistency import consistent
from pellucid.formulas.written.rows import given_rows, label_columns
from pellucid.formulas.written.text import written_form
from pellucid.kernels import network_smoothers
from pellucid.kernels.results import Smoother
from pellucid.kernels.settings import SmootherOptions
from pellucid.network.binding import bind
from pellucid.network.fitting import Fitter
from pellucid.network.model import Model
from pellucid.network.readers import load
from pellucid.network.suitability import mend
from pellucid.numerics.devices import Device, open_device
from pellucid.numerics.jobs import each_output


def explain(
    X: Any,
    y: Any = None,
    model: Any = None,
    *,
    rows: Any = "auto",
    form: str | None = None,
    start: Mapping[str, float] | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    units: Mapping[str, str] | None = None,
    shape: Mapping[str, Any] | None = None,
    by: str | Sequence[str] | None = None,
    inputs: Sequence[str] | None = None,
    tolerance: Tolerance | None = None,
    functions: Iterable[str] | None = None,
    max_size: int | None = None,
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
    request = Request("auto", tolerance, functions, smooth, max_size, effort, n_jobs, form, start, bounds, shape)
    given = {"sample_weight": sample_weight, "groups": groups, "sigma": sigma}
    model, data = _opened(only(X, inputs, by), y, model, by, form, inputs is not None, **given)
    data = with_units(data, units, X, model.outputs if model else ())
    if model is None and not data.measured:
        raise PellucidError("There is nothing to explain. Give targets as y, a network as model, or both.")
    if model is None and not isinstance(rows, str):
        raise PellucidError("A mask of rows says which ones trained a model. Give that model, or leave rows out.")
    names = data.outputs if model is None or data.measured else model.outputs
    request.check(data, names)
    if request.form is not None:  # before a network is fitted
        written = written_form(request.form, Task(None, data, names[0], "data"), start, bounds)[0]
        consistent(written, data.units, names[0])
    usable: list[str] = []
    if model is not None:
        model, suitability = mend(model, data)
        usable = np.compress(suitability.usable, names).tolist()
        data = replace(data, checks=(*data.checks, *model.checks, *suitability.checks))
        if not data.measured:
            if not usable:
                raise PellucidError(" ".join(check for check in suitability.checks if isinstance(check, Concern)))
            alone = partial(of_network_alone, model, data, request, seed)
            return Explanation(data, dict(zip(usable, each_output("Explaining", alone, usable, n_jobs), strict=True)))

    found = network_smoothers(model, data.outputs_at(map(names.index, usable)), settings) if model and usable else []
    account = partial(_of_output, model, data, dict(zip(usable, found, strict=True)), request, fitter)
    accounts = each_output("Explaining", account, names, n_jobs)
    if data.missing:
        data = data.take(np.flatnonzero(np.any([np.isin(data.kept, a.formula.task.data.kept) for a in accounts], 0)))
    return Explanation(data, dict(zip(names, accounts, strict=True)))


def _of_output(
    model: Model | None, data: Dataset, smoothers: dict[str, Smoother], request: Request, fitter: Fitter, name: str
) -> Account:
    if model is not None and name in smoothers:
        return of_table(Analysis(request, fitter, (model.output(name), smoothers[name])), smoothers[name].data)
    account = of_table(Analysis(request, fitter), data.output(data.outputs.index(name)))
    replaced = Concern(f"A new network was fitted to {name!r}, and all results for it come from that one.")
    return account if model is None else replace(account, checks=(replaced, *account.checks))


def _opened(
    X: Any, y: Any, model: Any, by: Any, form: str | None, asked_for: bool, **rows: Any
) -> tuple[Model | None, Dataset]:
    read: Any = partial(select_inputs, y=y, asked_for=asked_for, keep_gaps=model is None, **rows)
    if model is None and form is not None:
        return None, given_rows(form, X, y, by, read, **rows)
    if model is None:
        return None, with_labels(X, by, read, False)
    model = load(model)
    known: dict[str, Any] = {"model_inputs": model.inputs} if model.inputs_named else {"model_width": len(model.inputs)}
    model, data = bind(model, read(X, **known))
    return model, with_labels(X, by if form is None else label_columns(form, X, by, data), lambda _: data, True)
