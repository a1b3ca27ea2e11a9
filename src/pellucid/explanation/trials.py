"""Scoring the formula, the network and a straight line on rows that they have not seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pellucid.data.columns import Array
from pellucid.data.dataset import Dataset
from pellucid.display import counted
from pellucid.formulas.formula import Formula
from pellucid.formulas.support import formula_of
from pellucid.formulas.task import Finding, Task
from pellucid.formulas.taylor.monomials import polynomial, up_to
from pellucid.kernels.results import Smoother
from pellucid.numerics.scores import Score, score


@dataclass(frozen=True, eq=False)
class Trial:
    """One model's predictions for rows that it was not fitted to."""

    predicted: Array
    measured: Array
    score: Score
    basis: str  # which rows, and how they were kept from the model
    dof: float  # the model's degrees of freedom, or NaN


def straight_line(task: Task) -> Formula:
    count = len(task.data.inputs)
    form = polynomial(
        dict.fromkeys(up_to(1, range(count), count), 0.0), task.data.inputs, np.median(task.data.x, axis=0).tolist()
    )
    return formula_of(task, Finding(form))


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
    else:
        basis = f"each {'row' if data.groups is None else unit} left out in turn, by approximation"
    basis = basis if among is None else f"the same rows, {basis}"
    return Trial(predicted, measured, score(predicted, measured, data.weights[rows]), basis + caveat, smoother.dof)
