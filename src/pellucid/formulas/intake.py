"""From what a user passes to a task for each output."""

from dataclasses import replace
from typing import Any

import numpy as np

from pellucid.data.column_units import with_units
from pellucid.data.dataset import Dataset, dataset, require_varying_targets
from pellucid.data.derived import with_doubts, without_derived
from pellucid.data.labels import with_labels
from pellucid.data.selection import only
from pellucid.errors import PellucidError, require_choice
from pellucid.formulas.request import SOURCES
from pellucid.formulas.task import Task
from pellucid.formulas.written.rows import given_rows, label_columns, target_of


def tasks(
    model: Any,
    X: Any,
    y: Any,
    source: str,
    seed: int,
    by: Any = None,
    units: Any = None,
    form: str | None = None,
    inputs: Any = None,
    **rows: Any,
) -> list[Task]:
    """One for each target, or for each of the model's outputs when there are no targets. `rows` go to `dataset`.

    With the user's own `form` and no model, only the columns that it names are read.
    """
    require_choice("source", source, SOURCES)
    X, chosen = only(X, inputs, by), inputs is not None or isinstance(X, Dataset)
    if model is None:
        if form is None:
            data = with_labels(X, by, lambda rest: dataset(rest, y, **rows, keep_gaps=True), False)
            data = data if chosen else without_derived(data)
        else:
            data = given_rows(form, X, y, by, **rows)
        if not data.measured:
            raise PellucidError("There is nothing to explain. Give targets as y, a network as model, or both.")
    else:
        from pellucid.network.binding import bind  # these load PyTorch, which an evident law is spared
        from pellucid.network.suitability import mend

        model, bound = bind(model, X, y, **rows)
        bound = bound if chosen else with_doubts(bound)
        data = with_labels(X, by if form is None else label_columns(form, X, by, bound), lambda _: bound, True)
    data = with_units(data, units, X, model.outputs if model else ())
    source = source if source != "auto" else "data" if data.measured else "network"
    if source == "data":
        require_varying_targets(data)
    if model is not None:
        model, suitability = mend(model, data)
        data = replace(data, checks=(*data.checks, *suitability.checks))
    found = [
        Task(model and model.output(name), data.output(index), name, source, seed)
        for index, name in enumerate(data.outputs or model.outputs)
    ]
    if form is not None and len(found) == 1:
        found = [replace(found[0], target=target_of(form, data) or found[0].target)]
    for task in found:
        if source == "network" and model is not None and not np.isfinite(task.predictions).all():
            raise PellucidError(
                f"The network's prediction of {task.target!r} is not finite at some rows. "
                "Check its scalers, and that the rows lie where it was trained."
            )
    return found
