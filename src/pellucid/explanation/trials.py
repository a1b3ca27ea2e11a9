"""Scoring the formula, the network and a straight line on rows that they have not seen."""

from collections.abc import Sequence

import numpy as np

from pellucid.data.columns import Array
from pellucid.data.dataset import Dataset
from pellucid.display import counted
from pellucid.explanation.results import Trial
from pellucid.formulas.formula import Formula
from pellucid.formulas.task import Finding, Task
from pellucid.formulas.taylor.monomials import polynomial, up_to
from pellucid.kernels.results import Smoother
from pellucid.numerics.scores import score


def straight_line(task: Task) -> Formula:
    count = len(task.data.inputs)
    form = polynomial(
        dict.fromkeys(up_to(1, range(count), count), 0.0), task.data.inputs, np.median(task.x, axis=0).tolist()
    )
    return Formula.fitted(task, Finding(form))


def on_hidden_rows(
    predicted: Sequence[Array], hidden: Sequence[Dataset], data: Dataset, dof: float, caveat: str = ""
) -> Trial:
    """From the predictions for each hidden part of `data`."""
    rows = np.searchsorted(data.kept, np.concatenate([part.kept for part in hidden]))
    basis = counted(len(rows), "held-out row")
    if data.groups is not None:
        basis += f" in {counted(len(np.unique(data.groups[rows])), 'whole group')}"
    if len(hidden) > 1:
        basis += f", from repeating the whole analysis {len(hidden)} times"
    values, measured = np.concatenate(predicted), data.y[rows, 0]
    return Trial(values, measured, score(values, measured, data.weights[rows]), basis + caveat, dof)


def left_out(smoother: Smoother, unit: str = "group", caveat: str = "", among: Dataset | None = None) -> Trial:
    """Where no rows can be hidden: each row predicted as if it had been left out, without refitting."""
    data = smoother.data
    rows = slice(None) if among is None else np.searchsorted(data.kept, among.kept)
    predicted, measured = smoother.left_out_predictions[rows], data.y[rows, 0]
    if smoother.rows == "held-out":
        basis = f"all {counted(len(data), 'row')}, which did not train it"
    elif smoother.rows == "unknown":
        basis = f"{counted(len(data), 'row')} that it may have seen, corrected for that"
        basis += "" if data.groups is None else f" as for a new {unit}"
    elif smoother.rows == "mixed":
        basis = (
            f"the held-out rows, and each training {'row' if data.groups is None else unit} left out by approximation"
        )
    else:
        basis = f"each {'row' if data.groups is None else unit} left out in turn, by approximation"
    basis = basis if among is None else f"the same rows, {basis}"
    dof = smoother.dof if smoother.rests_on_rows else np.nan
    return Trial(predicted, measured, score(predicted, measured, data.weights[rows]), basis + caveat, dof)
